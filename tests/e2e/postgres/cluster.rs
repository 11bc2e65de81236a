//! A PostgreSQL server for one test, which may stop and restart it.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::project::{Project, Ran};

const PROGRAMS: &str = "MENDLOOP_TEST_POSTGRES_BIN";
const NOBODY: u32 = 65534;

pub struct Cluster {
    programs: PathBuf,
    folder: tempfile::TempDir,
    /// PostgreSQL refuses to run as root.
    user: Option<u32>,
    pub port: u16,
}

impl Cluster {
    pub fn create() -> Self {
        let programs = crate::needs::variable(PROGRAMS);
        let folder = tempfile::tempdir().unwrap();
        let user = (folder.path().metadata().unwrap().uid() == 0).then_some(NOBODY);
        chown(folder.path(), user, user).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let cluster = Self { programs: programs.into(), folder, user, port };
        cluster.run("initdb", "--no-sync -A trust -U postgres -E UTF8 --locale=C").exits(0);
        let place = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''";
        cluster.put("postgresql.auto.conf", &format!("{place}\nport = {port}\n"));
        cluster
    }

    pub fn started() -> Self {
        let cluster = Self::create();
        cluster.start();
        cluster
    }

    fn run(&self, program: &str, arguments: &str) -> Ran {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(self.folder.path()).env_clear().env("PGDATA", "data");
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        Ran::of(command.args(arguments.split(' ')))
    }

    /// Writes one of the server's files, for its eyes only.
    pub fn put(&self, name: &str, text: &str) {
        let path = self.folder.path().join("data").join(name);
        std::fs::write(&path, text).unwrap();
        chown(&path, self.user, self.user).unwrap();
        std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))
            .unwrap();
    }

    pub fn start(&self) {
        self.run("pg_ctl", "start -w -t 120 -l log").exits(0);
    }

    /// Ends the server with no checkpoint, so that it must recover from its log.
    pub fn crash(&self) {
        self.run("pg_ctl", "stop -w -m immediate").exits(0);
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let mut psql = Command::new(Path::new(&self.programs).join("psql"));
        Ran::of(psql.args(["-XqAt", "-c", sql, &self.url()])).exits(0).stdout.trim().to_owned()
    }

    /// A folder and a home of its own, as on another machine, that uses this database.
    pub fn machine(&self, lease: &str, workflows: &[(&str, &str)]) -> Project {
        let project = Project::plain();
        project
            .write("mendloop.toml", &format!("[store]\nurl = '{}'\nlease = '{lease}'", self.url()));
        for (name, text) in workflows {
            project.write(&format!("workflows/{name}.toml"), text);
        }
        project
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.run("pg_ctl", "stop -w -m immediate");
    }
}
