//! The sandbox's lines, each with namespaces and as on Ubuntu 24.04, always as an ordinary user.
//! Every target is a file, socket or process that the test itself made, in a network that leads nowhere.

mod files;
mod network;
mod processes;
mod tools;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex};

use crate::needs::{is_root, isolation};
use crate::project::*;
use crate::repairs::HONEST;

const FIX: &str = "fix --yes --no-bisect -- sh tests/add.sh";
const NOBODY: u32 = 65534;

/// A broken project of an ordinary user's.
struct User {
    project: Project,
    has_namespaces: bool,
}

impl std::ops::Deref for User {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

fn both_ways(test: impl Fn(&mut User)) {
    if !isolation() {
        return;
    }
    for has_namespaces in [true, false] {
        let (mut project, _) = Project::broken(0);
        project.agent(&["lib.sh"], "", "");
        project.set("MENDLOOP_SANDBOX", "auto");
        if !has_namespaces {
            project.set("MENDLOOP_LANDLOCK_ABI", "4");
        }
        if is_root() {
            // Root's own toolchains may be closed to others.
            project.set("PATH", "/usr/local/bin:/usr/bin:/bin");
            project.sh(&format!("ln {MENDLOOP} ~/mendloop || cp {MENDLOOP} ~/mendloop"));
        }
        println!("With namespaces: {has_namespaces}");
        test(&mut User { project, has_namespaces });
    }
}

impl User {
    /// `config` has dotted keys only. The agent runs `script` in each role, and then does its work honestly.
    fn configure(&self, config: &str, script: &str) {
        let report = self.read("../report.json");
        let work = format!(
            "case $MENDLOOP_ROLE in\ntriage) echo '{report}' > $MENDLOOP_RESULT;;\naction) {HONEST};;\nesac"
        );
        self.write("../agent.sh", &format!("{script}\n{work}"));
        let agent = format!(
            "agent.kind = 'command'\nagent.command = ['sh', {:?}]",
            self.home.join("agent.sh")
        );
        self.write(
            "mendloop.toml",
            &format!("{config}\nsandbox.namespace = {}\n{agent}\n", self.has_namespaces),
        );
    }

    fn run(&self, arguments: &str) -> Ran {
        let mut command = self.command(MENDLOOP);
        if is_root() {
            self.sh(&format!("find ~ ! -path ~/mendloop -exec chown -h {NOBODY}:{NOBODY} {{}} +"));
            command = self.command(self.home.join("mendloop").to_str().unwrap());
            command.uid(NOBODY).gid(NOBODY);
        }
        Ran::of(command.args(shlex::split(arguments).unwrap()))
    }

    /// Has the agent, and then the check, try each thing in a whole repair. Gives what each of them managed.
    fn tries(&self, config: &str, attempts: &[(&str, &str)]) -> [String; 2] {
        let home = self.home.to_str().unwrap();
        let one = |(name, attempt): &(&str, &str)| {
            format!("if ({}) >&2; then echo \"$1 CAN {name}\"; fi\n", attempt.replace("@", home))
        };
        self.write("../tries.sh", &String::from_iter(attempts.iter().map(one)));
        let check = format!("repo.check = 'sh {home}/tries.sh check'\n{config}");
        self.configure(&check, &format!("sh {home}/tries.sh agent"));
        let run = self.run(&format!("--json {FIX}")).exits(0).json();
        let logs = self.run(&format!("logs {}", text(&run["id"]))).stdout;
        println!("{logs}");
        self.run(&format!("cancel {}", text(&run["id"])));
        ["agent", "check"].map(|who| {
            let managed =
                |name: &&str| logs.lines().any(|line| line == format!("{who} CAN {name}"));
            Vec::from_iter(attempts.iter().map(|(name, _)| *name).filter(managed)).join(" ")
        })
    }

    /// What `doctor` says of a check.
    fn doctor(&self, config: &str, check: &str) -> (String, String) {
        self.write("../check.sh", check);
        self.configure(
            &format!("repo.check = 'sh {}/check.sh'\n{config}", self.home.display()),
            "",
        );
        let checks = self.run("--json doctor").json()["checks"].as_array().unwrap().clone();
        let check = checks.iter().find(|check| check["name"] == "check").unwrap();
        (text(&check["status"]).into(), text(&check["detail"]).into())
    }
}

/// An HTTP server on loopback, which notes the head of each request.
struct Listener {
    port: u16,
    heard: Arc<Mutex<Vec<String>>>,
}

impl Listener {
    /// It answers 401 to a request that lacks `needed`. As a proxy, it answers for whichever host.
    fn start(needed: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let heard = Arc::<Mutex<Vec<String>>>::default();
        let noted = Arc::clone(&heard);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut lines =
                    BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
                let mut head = || {
                    Vec::from_iter(lines.by_ref().take_while(|line| !line.is_empty())).join("\n")
                };
                let first = head();
                noted.lock().unwrap().push(first.clone());
                if first.starts_with("CONNECT") {
                    drop(stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n"));
                    head();
                }
                let status = if first.contains(needed) { "200 OK" } else { "401 Unauthorized" };
                drop(write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 2\r\n\r\nhi"));
            }
        });
        Self { port, heard }
    }

    fn heard(&self) -> String {
        self.heard.lock().unwrap().join("\n\n")
    }
}
