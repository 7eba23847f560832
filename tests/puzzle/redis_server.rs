//! Real `redis-server` processes on loopback.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use redis::{Connection, FromRedisValue, RedisResult};
use tempfile::TempDir;

use crate::worker::eventually;

pub const PASSWORD: &str = "correct-horse";

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Keeps no data on disk, so a restart empties it.
pub struct Node {
    pub port: u16,
    options: String,
    process: Option<Child>,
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
        server.args(options.split_whitespace()).args(["--save", ""]).current_dir(&self.folder).stdout(Stdio::null());
        self.process = Some(server.spawn().expect("redis-server is installed"));
        eventually("redis-server answered", || self.connect().is_ok());
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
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

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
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
    eventually("the cluster formed", || {
        nodes.iter().all(|node| node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok"))
    });
    nodes.into()
}
