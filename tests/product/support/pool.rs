//! The server's end of a Stratum connection, for a test to script.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

pub struct Connection {
    pub socket: TcpStream,
    reader: BufReader<TcpStream>,
}

impl Connection {
    pub fn accept(listener: &TcpListener) -> Self {
        Self::new(listener.accept().unwrap().0)
    }

    pub fn new(socket: TcpStream) -> Self {
        socket.set_nodelay(true).unwrap();
        Self { reader: BufReader::new(socket.try_clone().unwrap()), socket }
    }

    /// `None` once the miner has gone.
    pub fn read(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.reader.read_line(&mut line).ok().filter(|_| line.ends_with('\n'))?;
        Some(serde_json::from_str(&line).unwrap())
    }

    pub fn send(&self, line: impl std::fmt::Display) {
        send(&self.socket, line);
    }

    /// Returns the user and the password.
    pub fn log_in(&mut self) -> Option<Value> {
        let subscription = self.read()?;
        self.send(json!({"id": subscription["id"], "result": [[], EXTRANONCE, 4]}));
        let login = self.read()?;
        self.send(json!({"id": login["id"], "result": true}));
        Some(login["params"].clone())
    }

    pub fn share(&mut self) -> Option<Value> {
        std::iter::from_fn(|| self.read()).find(|message| message["method"] == "mining.submit")
    }
}

pub const EXTRANONCE: &str = "0a0b0c0d";

/// A miner that has gone is noticed when reading.
pub fn send(mut socket: &TcpStream, line: impl std::fmt::Display) {
    let _ = socket.write_all(format!("{line}\n").as_bytes());
}

/// The parameters of a job whose work depends on its id.
pub fn job(id: &str, clean: bool) -> Value {
    json!([id, "11".repeat(32), hex::encode(id), "ff", [], "20000000", "1900ffff", "65a0f000", clean])
}

pub fn call(method: &str, params: Value) -> Value {
    json!({"id": null, "method": method, "params": params})
}

/// For keccakc.
pub fn difficulty_of(hashes: u32) -> f64 {
    f64::from(hashes) / f64::from(1 << 24)
}
