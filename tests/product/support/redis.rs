//! Real `redis-server` processes on loopback.

use std::process::Command;

use redis::{Connection, FromRedisValue, RedisResult};
use tempfile::TempDir;

use super::{Process, free_port, until};

pub const PASSWORD: &str = "correct-horse";

/// Keeps no data on disk, so a restart empties it.
pub struct Node {
    pub port: u16,
    options: String,
    process: Option<Process>,
    folder: TempDir,
}

impl Node {
    pub fn start(options: &str) -> Self {
        let mut node =
            Self { port: free_port(), options: options.into(), process: None, folder: TempDir::new().unwrap() };
        node.restart();
        node
    }

    pub fn restart(&mut self) {
        self.kill();
        let options = format!("--bind 127.0.0.1 --port {} --requirepass {PASSWORD} {}", self.port, self.options);
        let mut server = Command::new("redis-server");
        server.args(options.split_whitespace()).args(["--save", ""]).current_dir(&self.folder);
        self.process = Some(Process::start(&mut server));
        until("redis-server", || self.connect().is_ok());
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn url(&self) -> String {
        format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    pub fn connect(&self) -> RedisResult<Connection> {
        redis::Client::open(self.url())?.get_connection()
    }

    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        let words: Vec<_> = command.split_whitespace().collect();
        redis::cmd(words[0]).arg(&words[1..]).query(&mut self.connect().unwrap()).unwrap()
    }
}

pub fn single() -> Vec<Node> {
    vec![Node::start("")]
}

pub fn cluster() -> Vec<Node> {
    let buses = [(); 3].map(|()| free_port());
    let nodes = buses.map(|bus| Node::start(&format!("--cluster-enabled yes --cluster-port {bus}")));
    for (node, slots) in nodes.iter().zip(["0 5460", "5461 10922", "10923 16383"]) {
        node.ask::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
        node.ask::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", nodes[0].port, buses[0]));
    }
    until("the cluster", || nodes.iter().all(|node| node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok")));
    nodes.into()
}
