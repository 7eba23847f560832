//! Solo mining against a real litecoind.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::litecoin::Node;
use crate::support::{Process, eventually, listen, run, until, veinhop};

/// The wallet makes no such address, so this one has the curve's generator as its key.
const BECH32M: &str = "rltc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqsyzyjh";

fn solo(node: &Node, port: u16, address: &str) -> Command {
    let mut command =
        veinhop(&format!("-a scrypt -o http://127.0.0.1:{port} --coinbase-addr {address} --json --cookie"));
    command.arg(node.cookie());
    command
}

/// Stops the miner, and returns how many blocks it found. The node must have refused none.
fn finish(mut miner: Process) -> u64 {
    let ended = miner.signal("TERM");
    assert_eq!((ended.status, &ended.json()["rejected"]), (0, &0.into()), "{}", ended.log);
    ended.json()["blocks"].as_u64().unwrap()
}

fn coinbase(node: &Node, height: u64) -> Value {
    node.block(height)["tx"][0].take()
}

#[test]
#[ignore = "needs litecoind"]
fn a_hundred_blocks_in_a_row_with_mweb_and_transactions_pay_each_kind_of_address() {
    let node = Node::with_mweb();
    for address in [node.address("legacy"), node.address("p2sh-segwit"), node.address("bech32"), BECH32M.into()] {
        let waiting =
            [node.pay(&node.address("bech32")), node.pay(&node.address("legacy")), node.pay(&node.address("mweb"))];
        let before = node.height();
        let miner = Process::start(&mut solo(&node, node.port, &address));
        node.reach(before + 100);
        assert!(finish(miner) >= 100);

        // The node keeps a template for some seconds, so not always in the very first block.
        for id in waiting {
            assert!(node.ask(&format!("gettransaction {id}"))["confirmations"].as_u64() > Some(0));
        }
        for height in [before + 1, before + 50, before + 100] {
            let block = node.block(height);
            assert!(block["mweb"].is_object());
            assert_eq!(block["tx"][0]["vout"][0]["scriptPubKey"]["addresses"][0], address);
        }
    }
}

#[test]
#[ignore = "needs litecoind"]
fn a_node_that_is_not_ready_is_waited_for_and_low_heights_are_written_as_the_node_writes_them() {
    let node = Node::fresh();
    let miner = Process::start(solo(&node, node.port, &node.address("legacy")).args(["-R", "0.2"]));
    miner.wait_for("is not connected");
    node.connect();
    miner.wait_for("in initial sync");
    node.generate(1);
    node.reach(130);
    finish(miner);

    let heights = [2, 16, 17, 127, 128, 129];
    let scripts = || heights.map(|height| coinbase(&node, height)["vin"][0]["coinbase"].as_str().unwrap().to_owned());
    let ours = scripts();
    node.ask(&format!("invalidateblock {}", node.hash(2)));
    node.generate(130);
    for (ours, theirs) in ours.iter().zip(scripts()) {
        // The node follows the height with its extranonce, a push of one byte.
        assert!(ours.starts_with(&theirs[..theirs.len() - 4]) && *ours != theirs, "{ours} and {theirs}");
    }
}

#[test]
#[ignore = "needs litecoind"]
fn an_address_that_this_chain_cannot_pay_is_refused_before_any_hashing() {
    let node = Node::fresh();
    let others = ["ltc1qqqqsyqcyq5rqwzqfpg9scrgwpugpzysn3s44dy", "1BitcoinEaterAddressDontSendf59kuE"];
    for address in others {
        run(&mut solo(&node, node.port, address)).assert_refused("not an address on this node's chain");
    }
    run(&mut solo(&node, node.port, &node.address("mweb"))).assert_refused("a block cannot pay");
}

#[test]
#[ignore = "needs litecoind"]
fn mining_goes_on_with_the_new_cookie_after_the_node_restarts() {
    let mut node = Node::with_mweb();
    let miner = Process::start(solo(&node, node.port, &node.address("bech32")).args(["-R", "0.2"]));
    let before = node.height();
    node.reach(before + 5);
    node.stop();
    node.start();
    let restarted = node.height();
    node.connect();
    node.reach(restarted + 20);
    let found = finish(miner);
    assert_eq!(found, node.height() - before);
}

/// Passes requests on to the node, but for blocks while `blocked` is set.
fn gate(node_port: u16, blocked: Arc<AtomicBool>) -> u16 {
    let (listener, port) = listen();
    let relay = move |mut miner: TcpStream, blocked: Arc<AtomicBool>| -> std::io::Result<()> {
        let mut node = TcpStream::connect(("127.0.0.1", node_port))?;
        let (mut answers, mut back) = (node.try_clone()?, miner.try_clone()?);
        std::thread::spawn(move || {
            (std::io::copy(&mut answers, &mut back).ok(), back.shutdown(std::net::Shutdown::Both))
        });
        let mut request = [0; 1 << 16];
        loop {
            let length = miner.read(&mut request)?;
            if length == 0
                || (blocked.load(Ordering::Relaxed)
                    && String::from_utf8_lossy(&request[..length]).contains("submitblock"))
            {
                return node.shutdown(std::net::Shutdown::Both);
            }
            node.write_all(&request[..length])?;
        }
    };
    std::thread::spawn(move || {
        for miner in listener.incoming().flatten() {
            let blocked = blocked.clone();
            std::thread::spawn(move || relay(miner, blocked));
        }
    });
    port
}

#[test]
#[ignore = "needs litecoind"]
fn a_block_survives_a_restart_of_the_node_or_of_the_miner_between_finding_and_sending() {
    let mut node = Node::with_mweb();
    let (blocked, folder) = (Arc::new(AtomicBool::new(false)), TempDir::new().unwrap());
    let (port, address) = (gate(node.port, blocked.clone()), node.address("legacy"));
    let start = |node: &Node| Process::start(solo(node, port, &address).arg("--block-dir").arg(folder.path()));

    for miner_dies in [false, true] {
        blocked.store(true, Ordering::Relaxed);
        let (height, mut miner) = (node.height() + 1, start(&node));
        let file = miner.wait_for("a block waits in ").split(" until").next().unwrap().to_owned();
        let block = eventually("the block's file", || std::fs::read_to_string(&file).ok());

        node.stop();
        if miner_dies {
            miner.signal("KILL");
            miner = start(&node);
        }
        blocked.store(false, Ordering::Relaxed);
        node.start();
        // Without a peer the node gives no new work, so this block is all that there is.
        node.reach(height);
        assert_eq!(node.ask(&format!("getblock {} 0", node.hash(height))), block);
        until("the file to go", || !std::fs::exists(&file).unwrap());
        finish(miner);
        node.connect();
    }
}

#[test]
#[ignore = "needs litecoind"]
fn a_node_can_back_up_a_pool_and_be_set_in_the_file() {
    let (node, folder) = (Node::with_mweb(), TempDir::new().unwrap());
    let (listener, pool_port) = listen();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let entry = format!(
        "algo = 'scrypt'\nurl = 'http://127.0.0.1:{}'\ncookie = '{}'\ncoinbase_addr = '{}'",
        node.port,
        node.cookie().display(),
        node.address("legacy")
    );
    let pool = format!("[[pool]]\nalgo = 'keccak'\nurl = '127.0.0.1:{pool_port}'\nuser = 'me'");
    for file in [format!("mode = 'solo'\n[solo]\n{entry}"), format!("{pool}\n[[pool]]\n{entry}")] {
        std::fs::write(folder.path().join("pools.toml"), file).unwrap();
        let (before, miner) = (node.height(), Process::start(veinhop("--json").current_dir(&folder)));
        node.reach(before + 3);
        assert!(finish(miner) >= 3);
    }
}
