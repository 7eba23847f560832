//! A node's JSON-RPC, for a test to script.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{listen, veinhop};

/// Serves `answer(method, params)`, and returns the port. Its addresses are scripts in hex.
pub fn node(answer: impl Fn(&str, &Value) -> Value + Send + Sync + 'static) -> u16 {
    let ((listener, port), answer) = (listen(), Arc::new(answer));
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || serve(socket, &*answer));
        }
    });
    port
}

fn serve(mut socket: TcpStream, answer: &impl Fn(&str, &Value) -> Value) -> Option<()> {
    let mut reader = BufReader::new(&socket);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
    let request: Value = serde_json::from_reader(reader.take(length)).ok()?;
    let result = match request["method"].as_str()? {
        "validateaddress" => json!({"isvalid": true, "scriptPubKey": request["params"][0]}),
        method => answer(method, &request["params"]),
    };
    // me:secret
    let status = if head.iter().any(|line| line.ends_with("Basic bWU6c2VjcmV0")) { 200 } else { 401 };
    let body = json!({"result": result, "error": null});
    socket.write_all(format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}").as_bytes()).ok()
}

/// One hash in 256 makes a block of it. `extra` adds fields, or replaces them.
pub fn template(extra: Value) -> Value {
    let mut template = json!({
        "version": 2, "previousblockhash": "11".repeat(32), "transactions": [], "coinbasevalue": 50, "curtime": 1,
        "height": 9, "bits": "2000ffff", "target": format!("{:0<64}", "00ffff"), "rules": ["csv", "!segwit"],
        "masternode": [], "masternode_payments_started": false, "weightlimit": 4_000_000,
    });
    template.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    template
}

pub fn solo(port: u16) -> Command {
    paying(port, &format!("76a914{}88ac", "22".repeat(20)))
}

pub fn paying(port: u16, address: &str) -> Command {
    veinhop(&format!("-a sha3d -o http://me:secret@127.0.0.1:{port} --coinbase-addr {address}"))
}
