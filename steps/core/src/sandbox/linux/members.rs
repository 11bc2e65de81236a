//! The processes of one sandbox, and their limits.
//!
//! Each carries a mark that no fork, exec or new session removes: a random hard limit on file locks, which
//! Linux keeps and does not apply. The filter refuses to change it.

use std::io;
use std::time::Duration;

use nix::libc;
use rustix::process::{Pid, Resource, Rlimit, Signal, getpgid, getrlimit, kill_process, setrlimit};

use crate::sandbox::SandboxSettings;
use crate::sandbox::refusals::{Ledger, Refusal};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// The kernel's own limit counts threads. It only has to hold a fork bomb until the next look.
const THREADS_A_PROCESS: u64 = 8;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    processes: u64,
    memory: u64,
    file_size: u64,
    /// Of the whole user, who may have this machine's every task already.
    tasks: u64,
}

impl Limits {
    pub(super) fn of(settings: &SandboxSettings) -> Self {
        let machine = rustix::system::sysinfo();
        let memory = machine.totalram as u64 * u64::from(machine.mem_unit);
        Self {
            processes: settings.max_processes,
            memory: settings.max_memory.map_or(memory / 10 * 9, |size| size.0),
            file_size: settings.max_file_size.0,
            tasks: settings
                .max_processes
                .saturating_mul(THREADS_A_PROCESS)
                .saturating_add(machine.procs.into()),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Members(u64);

impl Members {
    pub(super) fn new() -> Self {
        Self(fastrand::u64(1 << 32..1 << 62))
    }

    /// Makes this process the first.
    pub(super) fn join(self, limits: Limits) -> rustix::io::Result<()> {
        let lower = |resource, limit: u64| {
            let limit = Some(getrlimit(resource).maximum.map_or(limit, |own| own.min(limit)));
            setrlimit(resource, Rlimit { current: limit, maximum: limit })
        };
        setrlimit(Resource::Locks, Rlimit { current: Some(self.0), maximum: Some(self.0) })?;
        lower(Resource::Fsize, limits.file_size)?;
        lower(Resource::Nproc, limits.tasks)
    }

    /// Whether this process or thread is one.
    pub(super) fn has(self, id: Pid) -> bool {
        let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call writes to `limit` alone.
        unsafe {
            libc::prlimit64(id.as_raw_pid(), libc::RLIMIT_LOCKS, std::ptr::null(), &mut limit)
        };
        limit.rlim_max == self.0
    }

    /// A group is never split between a sandbox and the outside, since a sandbox is a session.
    pub(super) fn has_group(self, group: Pid) -> bool {
        self.all().into_iter().any(|member| getpgid(Some(member)) == Ok(group))
    }

    fn all(self) -> Vec<Pid> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids =
            entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        ids.filter(|id| self.has(*id)).collect()
    }

    /// One may fork meanwhile, so this goes on until it finds no new one.
    pub(super) fn kill(self) {
        let mut killed = std::collections::HashSet::new();
        loop {
            let new = Vec::from_iter(self.all().into_iter().filter(|id| killed.insert(*id)));
            if new.is_empty() {
                return;
            }
            for id in new {
                let sent = kill_process(id, Signal::KILL);
                tracing::debug!(?id, ?sent, "ending a confined process");
            }
        }
    }

    /// Kills them all once they are too many, or use too much memory.
    pub(super) async fn hold_to(self, limits: Limits, ledger: Ledger) -> io::Result<()> {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let ledger = ledger.clone();
            tokio::task::spawn_blocking(move || {
                let all = self.all();
                let passed = match all.len() as u64 > limits.processes {
                    true => "max_processes",
                    false
                        if all.iter().filter_map(|id| own_memory(*id)).sum::<u64>()
                            > limits.memory =>
                    {
                        "max_memory"
                    }
                    false => return,
                };
                ledger.note(Refusal::Limit(passed));
                self.kill();
            })
            .await?;
        }
    }
}

/// What is resident and backed by no file. An address space is no measure: sanitisers reserve terabytes.
fn own_memory(id: Pid) -> Option<u64> {
    let counts = std::fs::read_to_string(format!("/proc/{}/statm", id.as_raw_pid())).ok()?;
    let mut pages = counts.split(' ').skip(1).flat_map(str::parse::<u64>);
    Some(pages.next()?.saturating_sub(pages.next()?) * rustix::param::page_size() as u64)
}
