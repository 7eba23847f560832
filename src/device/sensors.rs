//! Temperature, power and fan, through NVML. It only reads.

use std::sync::OnceLock;

use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use serde::Serialize;

use super::Device;

/// Each is absent where the card has no such sensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Readings {
    pub celsius: Option<u32>,
    pub watts: Option<f64>,
    pub fan_percent: Option<u32>,
    pub core_mhz: Option<u32>,
    pub memory_mhz: Option<u32>,
}

pub trait Sensors: Send + Sync {
    fn read(&self, device: &Device) -> Readings;
}

/// Opens the library when a GPU is first read.
#[derive(Default)]
pub struct NvidiaSensors(OnceLock<Option<Nvml>>);

impl NvidiaSensors {
    fn nvml(&self) -> Option<&Nvml> {
        let complain = |error: &_| tracing::warn!("no GPU sensors, and so no thermal pause: {error}");
        self.0.get_or_init(|| Nvml::init().inspect_err(complain).ok()).as_ref()
    }

    pub fn driver_version(&self) -> Option<String> {
        self.nvml()?.sys_driver_version().ok()
    }
}

impl Sensors for NvidiaSensors {
    fn read(&self, device: &Device) -> Readings {
        // NVML and CUDA number the cards differently.
        let card = device.pci_id.as_deref().and_then(|pci_id| self.nvml()?.device_by_pci_bus_id(pci_id).ok());
        let Some(card) = card else { return Readings::default() };
        Readings {
            celsius: card.temperature(TemperatureSensor::Gpu).ok(),
            watts: card.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1000.0),
            fan_percent: card.fan_speed(0).ok(),
            core_mhz: card.clock_info(Clock::SM).ok(),
            memory_mhz: card.clock_info(Clock::Memory).ok(),
        }
    }
}
