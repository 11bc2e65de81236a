//! Runs a program for a step. Every process that mendloop starts comes through here, so that none
//! outlives its step and none can fill the memory.

mod capture;
mod guardian;
mod output;
mod tree;

use std::ffi::OsStr;
use std::fmt;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use mendloop_engine::StepError;
use mendloop_state::RunId;
use nix::sys::signal::{SigHandler, Signal, killpg, signal};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

use crate::StepEnv;
use crate::error::{Result, blocking};
use crate::sandbox::{self, Cell, Confined, Refusals};
pub use capture::Capture;
use output::Output;

const STDOUT_BYTES: usize = 1 << 20;
const DATA_BYTES: usize = 256 << 20;
/// How long a child that was left in the background may keep the pipes open.
const LINGER: Duration = Duration::from_secs(1);

/// How a process ended. It is `null` in JSON for a timeout, and 128 + n for signal n.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Exit(pub Option<i32>);

impl Exit {
    pub fn passed(self) -> bool {
        self.0 == Some(0)
    }

    /// Whether this says that the command could not run, rather than that it failed.
    pub fn is_inconclusive(self) -> bool {
        matches!(self.0, None | Some(125..=127))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(code) => write!(f, "exit code {code}"),
            None => f.write_str("a timeout"),
        }
    }
}

pub struct Finished {
    pub exit: Exit,
    /// Why the program never started, if it did not.
    pub unstarted: Option<String>,
    pub stdout: Capture,
    pub stderr: Capture,
    /// The head and tail of both streams, redacted.
    pub excerpt: String,
    /// BLAKE3 of both streams, redacted.
    pub hash: String,
    pub took: Duration,
    pub refusals: Refusals,
}

impl Finished {
    /// The last lines of output, and what the sandbox blocked, to end an error with.
    pub fn last_words(&self) -> String {
        let last: Vec<&str> = self.excerpt.trim_end().lines().rev().take(10).collect();
        last.iter()
            .rev()
            .map(|line| format!("\n{}", &line[..line.floor_char_boundary(300)]))
            .chain([self.refusals.note()])
            .collect()
    }
}

/// Hears each chunk of stdout (0) and stderr (1), and gives what to log in its place.
pub(crate) type Listener = Arc<dyn Fn(usize, &[u8]) -> Vec<u8> + Send + Sync>;

pub struct Process {
    pub command: Command,
    pub input: Vec<u8>,
    /// More input, as it comes. Its stdin stays open until this ends.
    pub replies: Option<tokio::sync::mpsc::Receiver<Vec<u8>>>,
    pub timeout: Option<Duration>,
    /// A line for the log, before the output.
    pub heading: Option<String>,
    /// Its stdout is for mendloop to read, so it is kept whole and is not logged.
    pub is_data: bool,
    /// Set if it runs in the sandbox.
    pub cell: Option<Cell>,
    pub listener: Option<Listener>,
    /// Ends it as a timeout would.
    pub stop: CancellationToken,
}

/// Kills a process group when dropped, whatever became of the future that ran it.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        if killpg(self.0, Signal::SIGKILL).is_ok() {
            tracing::debug!(group = %self.0, "ended what a command left running");
        }
        guardian::guard(self.0, false);
    }
}

impl Process {
    pub fn new(argv: &[impl AsRef<OsStr>], folder: &Path) -> Self {
        let mut command = Command::new(argv.first().map_or(OsStr::new(""), AsRef::as_ref));
        command.args(argv.iter().skip(1)).current_dir(folder);
        Self {
            command,
            input: Vec::new(),
            replies: None,
            timeout: None,
            heading: None,
            is_data: false,
            cell: None,
            listener: None,
            stop: CancellationToken::new(),
        }
    }

    /// Runs it to its end. A cancel is an error; any exit code, and a timeout, are results.
    pub async fn run(mut self, env: &StepEnv<'_>) -> Result<Finished> {
        let began = Instant::now();
        let mut output = match self.is_data {
            true => Output::new(DATA_BYTES, None, None),
            false => Output::new(STDOUT_BYTES, Some(&env.project.redactor), env.log),
        };
        output.listener = self.listener.clone();
        let confined =
            self.cell.as_ref().map(|cell| sandbox::confine(env.project, cell, &mut self.command));
        let confined = confined.transpose()?.flatten();
        let unlogged =
            |cause: io::Error| StepError::fatal(format!("cannot keep a command's output: {cause}"));
        if let Some(heading) = &self.heading {
            let heading = format!("\n==> {}\n", env.project.redactor.redact(heading));
            output.write_log(heading.as_bytes()).await.map_err(unlogged)?;
        }
        let tag = format!("{}/{:08x}", env.run, fastrand::u32(..));
        let (exit, unstarted) = match self.spawn(&tag) {
            Ok(child) => {
                confined.iter().try_for_each(Confined::attend).map_err(sandbox::unconfined)?;
                (self.supervise(child, tag, &mut output, env).await?, None)
            }
            Err(cause) => {
                if let Some(refusal) = sandbox::refusal(&cause) {
                    return Err(refusal);
                }
                let why = self.why_unstarted(&cause);
                output.push(1, format!("{why}\n").as_bytes()).await.map_err(unlogged)?;
                (Exit(Some(if cause.kind() == ErrorKind::NotFound { 127 } else { 126 })), Some(why))
            }
        };
        output.finish().await.map_err(unlogged)?;
        let took = began.elapsed();
        let excerpt = output.excerpt.text();
        let refusals =
            confined.map(|confined| confined.finish(Some(&*excerpt).filter(|_| !exit.passed())));
        let refusals = refusals.unwrap_or_default().redacted(&env.project.redactor);
        if !refusals.is_empty() {
            output
                .write_log(format!("{}\n", refusals.note()).as_bytes())
                .await
                .map_err(unlogged)?;
            output.finish().await.map_err(unlogged)?;
        }
        let [stdout, stderr] = output.streams;
        let hash = output.hasher.finalize().to_string();
        Ok(Finished { exit, unstarted, stdout, stderr, excerpt, hash, took, refusals })
    }

    fn spawn(&mut self, tag: &str) -> io::Result<Child> {
        let tags = std::env::var(tree::TAG)
            .map_or_else(|_| tag.to_owned(), |above| format!("{above} {tag}"));
        let stdin = if self.input.is_empty() { Stdio::null() } else { Stdio::piped() };
        self.command
            .env(tree::TAG, tags)
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if self.cell.is_some() {
            // A session has no terminal to read from, or to type into.
            // SAFETY: setsid is async-signal-safe, and the closure touches no memory.
            unsafe { self.command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
        } else {
            // With no `pre_exec`, this is a posix_spawn, whose cost does not grow with our memory.
            refuse_prompts();
            self.command.process_group(0);
        }
        tracing::debug!(program = ?self.command.as_std().get_program(), tag, "starting a process");
        match self.command.spawn() {
            // Only the fork's way of starting it hands a script with no #! line to the shell.
            Err(cause) if cause.raw_os_error() == Some(nix::libc::ENOEXEC) => {
                // SAFETY: the closure does nothing.
                unsafe { self.command.pre_exec(|| Ok(())) }.spawn()
            }
            spawned => spawned,
        }
    }

    fn why_unstarted(&self, cause: &io::Error) -> String {
        let command = self.command.as_std();
        let program = command.get_program().to_string_lossy();
        let folder = command.get_current_dir().unwrap_or(Path::new("."));
        let why = match cause.kind() {
            ErrorKind::NotFound if !folder.is_dir() => format!("the folder {} does not exist", folder.display()),
            ErrorKind::NotFound if !program.contains('/') => "no such command is on PATH; install it, or give its path".into(),
            ErrorKind::NotFound if folder.join(&*program).exists() => "the interpreter in its #! line does not exist; check that line, and that it does not end in CRLF".into(),
            ErrorKind::NotFound => format!("there is no such file in {}", folder.display()),
            ErrorKind::PermissionDenied => "it is not executable; run `chmod +x` on it".into(),
            _ => cause.to_string(),
        };
        format!("cannot run `{program}`: {why}")
    }

    async fn supervise(
        &mut self,
        mut child: Child,
        tag: String,
        output: &mut Output,
        env: &StepEnv<'_>,
    ) -> Result<Exit> {
        let broken =
            |cause: io::Error| StepError::fatal(format!("cannot follow a command: {cause}"));
        let (Some(id), Some(stdout), Some(stderr)) =
            (child.id(), child.stdout.take(), child.stderr.take())
        else {
            return Err(broken(ErrorKind::BrokenPipe.into()));
        };
        let group = Group(Pid::from_raw(id as i32));
        guardian::guard(group.0, true);
        let stdin = child.stdin.take();
        let mut input = Some(std::mem::take(&mut self.input));
        let mut replies = self.replies.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                while let Some(bytes) = input.take() {
                    if let Err(cause) = stdin.write_all(&bytes).await {
                        tracing::debug!(%cause, "the command did not read all of its input");
                    } else if let Some(replies) = &mut replies {
                        input = replies.recv().await;
                    }
                }
            }
            std::future::pending::<()>().await;
        };
        let (closed, pipes_closed) = tokio::sync::watch::channel(false);
        let drain = async {
            output.drain(stdout, stderr).await.map_err(broken)?;
            closed.send_replace(true);
            std::future::pending::<Result<Option<std::process::ExitStatus>>>().await
        };
        let await_pipes = || async {
            tokio::time::timeout(LINGER, pipes_closed.clone().wait_for(|closed| *closed))
                .await
                .is_ok()
        };
        let watch = async {
            let status = tokio::select! {
                status = child.wait() => Some(status.map_err(broken)?),
                () = tokio::time::sleep(self.timeout.unwrap_or_default()), if self.timeout.is_some() => None,
                () = env.cancel.cancelled() => None,
                () = self.stop.cancelled() => None,
            };
            if status.is_none() || !await_pipes().await {
                let leader = group.0;
                blocking(move || tree::end(&tag, Some(leader))).await?;
                await_pipes().await;
            }
            Ok(status)
        };
        let status = tokio::select! {
            status = watch => status,
            failed = drain => failed,
            () = feed => Ok(None),
        }?;
        if status.is_none() && env.cancel.is_cancelled() {
            output.finish().await.map_err(broken)?;
            return Err(StepError::fatal("the command was ended early"));
        }
        Ok(Exit(
            status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))),
        ))
    }
}

/// A process outside the terminal's foreground group is stopped when it asks for a password, and
/// would hang. One that inherits these signals ignored gets an error at once.
fn refuse_prompts() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for stop in [Signal::SIGTTIN, Signal::SIGTTOU] {
            // SAFETY: no handler is installed, so no code of ours runs in a signal.
            if let Err(cause) = unsafe { signal(stop, SigHandler::SigIgn) } {
                tracing::warn!(%cause, "a command that prompts at the terminal may hang");
            }
        }
    });
}

/// Ends every process that any step of a run left behind.
pub(crate) async fn end_run(run: &RunId) -> Result<()> {
    let tag = format!("{run}/");
    blocking(move || tree::end(&tag, None)).await
}

/// A command as a person would type it.
pub fn display(argv: &[String]) -> String {
    match argv {
        [shell, flag, script] if shell == "sh" && ["-c", "-ec"].contains(&&**flag) => {
            script.clone()
        }
        _ => shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_else(|_| argv.join(" ")),
    }
}

/// A script of several lines ends at the first that fails. Otherwise only its last would count.
pub fn script(text: &str) -> Vec<String> {
    ["sh", if text.trim().contains('\n') { "-ec" } else { "-c" }, text].map(String::from).into()
}

/// What tells a step's process which instance it is.
pub fn step_variables(context: &mendloop_engine::Context) -> [(&'static str, String); 4] {
    [
        ("MENDLOOP_RUN", context.run().to_string()),
        ("MENDLOOP_STEP", context.name().to_owned()),
        ("MENDLOOP_STEP_KEY", context.key()),
        ("MENDLOOP_ATTEMPT", context.attempt().to_string()),
    ]
}
