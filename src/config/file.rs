//! The configuration file, checked strictly so that every mistake has a line number.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use toml::{Table, Value};

use super::{Options, closest};
use crate::text;

const SECTIONS: [&str; 3] = ["pool", "solo", "puzzle"];

#[derive(Default)]
pub struct File {
    pub name: String,
    table: Table,
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, text) = (path.display().to_string(), text::read_file(path)?);
        ensure!(
            !text.trim_start().starts_with('{'),
            "{name} is JSON, and veinhop reads TOML; start from the pools.toml that comes with it"
        );
        let locate = |error| explain(&name, &text, &error);
        toml::from_str::<Options>(&text).map_err(locate)?;
        let table = toml::from_str(&text).map_err(locate)?;
        Ok(Self { name, table })
    }

    /// The keys that are in no section.
    pub fn general(&self) -> Table {
        self.table.clone().into_iter().filter(|(key, _)| !SECTIONS.contains(&key.as_str())).collect()
    }

    /// Each table of that name.
    pub fn section(&self, name: &str) -> Vec<Table> {
        match self.table.get(name) {
            Some(Value::Array(tables)) => tables.iter().filter_map(Value::as_table).cloned().collect(),
            Some(Value::Table(table)) => vec![table.clone()],
            _ => Vec::new(),
        }
    }
}

/// Does not show the line, as the parser would: it may hold a password.
fn explain(name: &str, text: &str, error: &toml::de::Error) -> anyhow::Error {
    let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
    let (line, column) =
        (before.split('\n').count(), 1 + before.rsplit('\n').next().unwrap_or_default().chars().count());
    let message = error.message().trim();
    let cure = match message.strip_prefix("unknown field ") {
        Some(list) => {
            let mut quoted = list.split('`').skip(1).step_by(2);
            let key = quoted.next().unwrap_or_default();
            let known: Vec<_> = quoted.collect();
            match closest(key, known.iter().copied()) {
                _ if super::layers::keys::<super::PoolOptions>().iter().any(|known| known == key) => {
                    format!("`{key}` belongs to a pool; put it below a [[pool]] line")
                }
                _ if super::layers::keys::<Options>().iter().any(|known| known == key) => {
                    format!("`{key}` applies to the whole program; move it above the first [section]")
                }
                Some(meant) => format!("unknown key `{key}`; did you mean `{meant}`?"),
                None => format!("unknown key `{key}`; the keys here are {}", known.join(", ")),
            }
        }
        None if message == "invalid type: map, expected a sequence" => {
            "write [[pool]], with two brackets on each side".into()
        }
        None => message.into(),
    };
    anyhow!("{name}:{line}:{column}: {cure}")
}
