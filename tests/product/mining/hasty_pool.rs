//! A pool whose jobs are shorter than one hash.

use crate::support::pool::{Connection, call, job};
use crate::support::{Process, listen, until, veinhop};

#[test]
fn the_user_is_told_when_new_jobs_void_every_scan() {
    let (listener, port) = listen();
    let miner = Process::start(&mut veinhop(&format!("-a scrypt:131072 -o 127.0.0.1:{port} -u me")));
    let mut pool = Connection::accept(&listener);
    pool.log_in();
    let mut number = 0;
    until("the warning", || {
        number += 1;
        pool.send(call("mining.notify", job(&number.to_string(), true)));
        miner.log().contains("cpu: new jobs keep coming before it can finish a hash")
    });
}
