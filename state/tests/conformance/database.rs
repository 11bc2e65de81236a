//! A database for one test, on the server that `MENDLOOP_TEST_POSTGRES` names.

use std::process::Command;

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
    pub fn create() -> Self {
        let server = std::env::var(SERVER).unwrap_or_else(|_| panic!("{SERVER} is not set"));
        let name = format!("test_{}", mendloop_state::RunId::random());
        psql(&server, &format!("create database {name}"));
        Self { url: format!("{server}/{name}"), name, server }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            psql(&self.server, &format!("drop database {} with (force)", self.name));
        }
    }
}
