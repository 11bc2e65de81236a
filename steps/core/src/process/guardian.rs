//! A small shell that outlives this process by a moment, and ends its steps if it is killed.
//!
//! It reads the live process groups from a pipe, which the kernel closes however we die. Without
//! it, an agent would go on editing and spending until someone resumed its run.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use nix::unistd::Pid;

const SCRIPT: &str = r#"groups=
while read -r line; do groups=$line; done
[ -z "$groups" ] || { kill -s TERM -- $groups; sleep 2; kill -s KILL -- $groups; }"#;

struct Guardian {
    shell: Option<Child>,
    groups: BTreeSet<Pid>,
}

static GUARDIAN: Mutex<Guardian> = Mutex::new(Guardian { shell: None, groups: BTreeSet::new() });

/// Starts or stops guarding a process group.
pub(super) fn guard(group: Pid, guarded: bool) {
    let mut guardian = GUARDIAN.lock().unwrap_or_else(PoisonError::into_inner);
    if guarded {
        guardian.groups.insert(group);
    } else {
        guardian.groups.remove(&group);
    }
    if let Err(cause) = guardian.tell() {
        tracing::warn!(%cause, "if this process is killed, its steps will end only when their run resumes");
        guardian.shell = None;
    }
}

impl Guardian {
    fn tell(&mut self) -> io::Result<()> {
        let shell = match &mut self.shell {
            Some(shell) => shell,
            none => none.insert(
                Command::new("/bin/sh")
                    .args(["-c", SCRIPT, "mendloop-guardian"])
                    .current_dir("/")
                    .process_group(0)
                    .stdin(Stdio::piped())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()?,
            ),
        };
        let line: String =
            self.groups.iter().map(|group| format!("-{group} ")).chain(["\n".into()]).collect();
        shell.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(line.as_bytes())
    }
}
