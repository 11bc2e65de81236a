//! A database for one test, on the server that `MENDLOOP_TEST_POSTGRES` names.

use std::io::Write;
use std::process::Command;
use std::sync::Once;

const SERVER: &str = "MENDLOOP_TEST_POSTGRES";

pub struct Database {
    pub name: String,
    pub server: String,
    pub url: String,
}

#[track_caller]
pub fn psql(url: &str, sql: &str) -> String {
    let ran = Command::new("psql").args(["-XqAt", "-c", sql, url]).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8_lossy(&ran.stdout).trim().to_owned()
}

impl Database {
    /// `None` means that the test is left out.
    pub fn create() -> Option<Self> {
        static SAID: Once = Once::new();
        let Ok(server) = std::env::var(SERVER) else {
            // The test harness would hide what `eprintln!` prints.
            let notice = format!("Left out: the tests on PostgreSQL, as {SERVER} is not set.\n");
            SAID.call_once(|| std::io::stderr().write_all(notice.as_bytes()).unwrap());
            return None;
        };
        let name = format!("test_{}", mendloop_state::RunId::random());
        psql(&server, &format!("create database {name}"));
        Some(Self { url: format!("{server}/{name}"), name, server })
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            psql(&self.server, &format!("drop database {} with (force)", self.name));
        }
    }
}
