//! `veinhop-kale`, called and read as the homestead farmer does.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Process, eventually, run};

const ENTROPY: &str = "AAAA0ModrFpYOVOmaws1PLeLy3K1YYmu0mr41hVD3KM=";
const FARMER: &str = "GAP6IN53IE2QMPVAZTKLCTVVHVL5WCNXQIOFNNKADS2UTJKF2ERW4I4B";

fn kale(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_veinhop-kale"));
    command.args(arguments.split(' '));
    command
}

/// From the first `{` to the next `}`.
fn solution(arguments: &str) -> Value {
    let output = run(&mut kale(&format!(
        "{arguments} --max-threads 1 --batch-size undefined --device undefined --verbose --platform x"
    )))
    .output;
    let start = output.find('{').unwrap();
    serde_json::from_str(&output[start..=start + output[start..].find('}').unwrap()]).unwrap()
}

#[test]
fn the_output_is_kale_miner_s() {
    let ended = run(&mut kale(&format!("61234 {ENTROPY} 0 4 {FARMER} --max-threads 1")));
    let hash = "000027251de288923eeb9e316ff576a304d71ecfce27ae532c6e58a1a328b679";
    assert_eq!((ended.status, ended.output), (0, format!("{{\n  \"hash\": \"{hash}\",\n  \"nonce\": 90445\n}}\n")));
}

#[test]
fn published_solutions_are_found() {
    // From FredericRezeau/kale-miner's README.
    let readme = "37 AAAAAAn66y/43JP7M02rwTmONZoWOmu1OPYz/bmzJ8o= 20495217909 8 GBQHTQ7NTSKHVTSVM6EHUO3TU4P4BK2TAAII25V2TT2Q6OWXUJWEKALE";
    assert_eq!(
        solution(readme),
        json!({"hash": "0000000099be0037e5a48324959cb9dd10965ae59511cfd1996f9b917aad9980", "nonce": 20495217910_u64})
    );
    // From kalepail/KALE-sc's tests, where the farmer is a contract.
    let contract = format!("0 {}= 26423569 6 C{}ITA4", "A".repeat(43), "A".repeat(51));
    assert_eq!(
        solution(&contract),
        json!({"hash": "000000e9acb451f7830969e9aab5edb9c2f28c4e70096e723b75f303fbdcad11", "nonce": 26428569})
    );
}

#[test]
fn it_counts_up_from_the_start_and_takes_more_zeros_than_asked() {
    let cases = [
        (
            "AAAAm4i3h8XjuJNERN5R1Jm9+4h7/n0mZLXbV61dHM0= 0 3 GCR7WOEF2EZ6HMRKQK3US5ZOORRWZZ7GS3NAQKY5P3OY2BH7SRBUGDKZ",
            445,
        ),
        (
            "AAAAmr463YLDM3zwrANQT0wf89Y4F5th6tB7yFPH8Co= 4294967196 3 GA6RK7FJIRDWIBPSSP3JTNHHBWZUK7QJKKSNOEAPYZI4AUHKAXQX4PBY",
            4294968482,
        ),
        (
            "AAAAYd2Fgmr733kO8kRPa0PzjU5xu/AfJkWVxP7xHD0= 0 1 GBOY5CJFJ4UAZKE3HLTMTOAFVP7LIA7YQ273PSC2K5IWD2ZCQBZYGHCI",
            0,
        ),
        (&format!("{ENTROPY} {} 0 {FARMER}", u64::MAX), u64::MAX),
    ];
    for (arguments, nonce) in cases {
        assert_eq!(solution(&format!("61234 {arguments}"))["nonce"], nonce);
    }
}

#[test]
fn it_shows_its_rate_and_prints_no_result_when_terminated() {
    let mut miner = Process::start(&mut kale(&format!("1 {ENTROPY} 0 30 {FARMER} --max-threads 1 --verbose")));
    let rate =
        eventually("a rate", || Some(miner.output().split_once("[CPU] Hash Rate: ")?.1.split_once('\n')?.0.to_owned()));
    assert!(
        [" H/s", " KH/s", " MH/s"]
            .iter()
            .any(|unit| rate.strip_suffix(unit).is_some_and(|number| number.parse::<f64>().is_ok()))
    );
    assert!(!miner.signal("TERM").output.contains('{'));
}

#[test]
fn bad_input_is_refused_and_a_secret_key_is_never_echoed() {
    let secret = format!("S{}SU2", "A".repeat(52));
    let cases = [
        (format!("1 {ENTROPY} 0 1 {}", FARMER.replace("4B", "4C")), "checksum"),
        (format!("1 AAAA 0 1 {FARMER}"), "must have 32"),
        (format!("1 {ENTROPY} -1 1 {FARMER}"), "NONCE"),
        (format!("1 {ENTROPY} 0 1"), "usage"),
        (format!("1 {ENTROPY} 0 1 {secret}"), "secret key"),
        (format!("1 {secret} 0 1 {FARMER} --verbose"), "ENTROPY"),
        (format!("1 {ENTROPY} 0 1 {FARMER} --max-threads {secret}"), "--max-threads"),
    ];
    for (arguments, words) in cases {
        let ended = run(&mut kale(&arguments));
        assert!(
            ended.status == 1 && ended.output.is_empty() && ended.log.contains(words) && !ended.log.contains(&secret),
            "{}",
            ended.log
        );
    }
}
