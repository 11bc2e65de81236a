//! Finds and ends everything that a step started.
//!
//! A process belongs to a step if it is in the step's group or session, has its tag in the environment,
//! or descends from one that does. So neither `setsid` nor `env -i` alone gets a process away.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use mendloop_engine::StepError;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid, getsid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::error::Result;

/// Holds the tags of every step above a process, separated by spaces.
pub(super) const TAG: &str = "MENDLOOP_PROCESS";

/// How long a process gets between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
const GIVE_UP: Duration = Duration::from_secs(6);

/// A process id with its start time, which tells it from a later process with that id.
type Member = (sysinfo::Pid, u64);

/// Ends the processes that `leader` leads and those whose tag starts with `tag`, and waits until they are gone.
pub(super) fn end(tag: &str, leader: Option<Pid>) -> Result<()> {
    let began = Instant::now();
    let mut asked = HashSet::new();
    loop {
        let members = find(tag, leader, &asked);
        let Some((survivor, _)) = members.iter().next() else {
            return Ok(());
        };
        if began.elapsed() > GIVE_UP {
            return Err(StepError::fatal(format!(
                "process {survivor} will not end; end it, then resume"
            )));
        }
        for member in members {
            let overdue = began.elapsed() > GRACE;
            if asked.insert(member) || overdue {
                let signal = if overdue { Signal::SIGKILL } else { Signal::SIGTERM };
                let sent = kill(Pid::from_raw(member.0.as_u32() as i32), signal);
                tracing::debug!(pid = %member.0, %signal, ?sent, "ending a step's process");
            }
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn find(tag: &str, leader: Option<Pid>, known: &HashSet<Member>) -> HashSet<Member> {
    let mut system = System::new();
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let all = system.processes();
    let member = |process: &sysinfo::Process| (process.pid(), process.start_time());
    let belongs = |process: &&sysinfo::Process| {
        let tags = process
            .environ()
            .iter()
            .find_map(|pair| pair.to_str()?.strip_prefix(TAG)?.strip_prefix('='));
        known.contains(&member(process))
            || leader.is_some_and(|leader| {
                let id = Some(Pid::from_raw(process.pid().as_u32() as i32));
                [getpgid(id), getsid(id)].contains(&Ok(leader))
            })
            || tags.is_some_and(|tags| tags.split(' ').any(|other| other.starts_with(tag)))
    };
    let roots: HashSet<sysinfo::Pid> =
        all.values().filter(belongs).map(sysinfo::Process::pid).collect();
    let descends = |process: &&sysinfo::Process| {
        let line = std::iter::successors(Some(*process), |child| all.get(&child.parent()?));
        line.take(all.len()).any(|ancestor| roots.contains(&ancestor.pid()))
    };
    all.values()
        .filter(|process| {
            process.status() != ProcessStatus::Zombie
                && process.pid().as_u32() != std::process::id()
        })
        .filter(descends)
        .map(member)
        .collect()
}
