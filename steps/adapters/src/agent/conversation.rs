//! What one step instance keeps of its talk with an agent, so that it goes on after a crash or a wait.
//!
//! It is a folder and not a checkpoint, because the agent's own record is on this machine too.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use mendloop_engine::Context;
use mendloop_steps::Project;
use mendloop_steps::error::{Blame, Result, if_exists};
use serde::{Deserialize, Serialize};

use super::Usage;
use super::sign_in::Home;

const STATE: &str = "state.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    /// The agent's own name for the conversation.
    pub(super) session: Option<String>,
    /// The total that the agent last reported for it.
    pub(super) reported: Usage,
    /// What has been charged since, by estimate, for starts that were cut short.
    pub(super) estimated: Usage,
    /// Rate limits in a row.
    pub(super) limits: u32,
}

pub(super) struct Conversation(PathBuf);

impl Conversation {
    pub(super) fn of(project: &Project, context: &Context) -> Result<Self> {
        Ok(Self(project.run_folder(context.run())?.join(format!("talk-{:.12}", context.key()))))
    }

    /// Makes the folder if it is new, and gives what was last saved.
    pub(super) fn open(&self) -> Result<State> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(self.shared()).at(&self.0)?;
        let saved = if_exists(fs::read(self.0.join(STATE))).at(&self.0)?;
        // What a power cut left unreadable only costs a fresh start.
        Ok(saved.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
    }

    pub(super) fn save(&self, state: &State) -> Result<()> {
        let staged = self.give("state.new", &serde_json::to_string(state)?)?;
        fs::rename(staged, self.0.join(STATE)).at(&self.0)
    }

    /// The part that the agent may write to.
    pub(super) fn shared(&self) -> PathBuf {
        self.0.join("agent")
    }

    /// Writes a file that the agent can read and cannot change.
    pub(super) fn give(&self, name: &str, text: &str) -> Result<String> {
        let file = self.0.join(name);
        fs::write(&file, text).at(&file)?;
        Ok(file.to_string_lossy().into_owned())
    }

    /// All of it, which the agent may read.
    pub(super) fn folder(&self) -> &Path {
        &self.0
    }

    /// Makes the shared part a home for the program, with links to the user's login and to copies of their
    /// settings. Their own must stay out of reach, since it names programs that their next session would run.
    pub(super) fn furnish(&self, home: &Home) -> Result<()> {
        let mut files = vec![home.login.clone()];
        for (name, text) in &home.settings {
            files.push(self.give(name, text)?.into());
        }
        for file in files.iter().filter(|file| file.exists()) {
            let link = self.shared().join(file.file_name().unwrap_or_default());
            if link.symlink_metadata().is_err() {
                symlink(file, &link).at(&link)?;
            }
        }
        Ok(())
    }

    /// A program that renews a login may replace the link, and the old login then stops working.
    pub(super) fn return_login(&self, home: &Home) -> Result<()> {
        let link = self.shared().join(home.login.file_name().unwrap_or_default());
        let own = Some(&home.login).filter(|own| own.is_file());
        let renewed = read_agent_file(&link, 1 << 20).ok();
        match (own, renewed.filter(|text| serde_json::from_str::<serde_json::Value>(text).is_ok()))
        {
            (Some(own), Some(text)) => {
                fs::write(own, text).and_then(|()| fs::remove_file(&link)).at(own)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn remove(&self) {
        if let Err(cause) = mendloop_steps::step_env::remove_tree(&self.0) {
            tracing::warn!(%cause, "cannot remove a finished conversation");
        }
    }
}

/// Opens a file that an agent wrote. A link could lead to what the agent may not read, and a pipe
/// would never end, so both are refused.
pub(super) fn open_agent_file(path: &Path) -> io::Result<File> {
    let flags = nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK;
    let file = File::options().read(true).custom_flags(flags).open(path)?;
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(io::Error::other("it is not a plain file")),
    }
}

/// Reads such a file, up to one byte past `limit`.
pub(super) fn read_agent_file(path: &Path, limit: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    open_agent_file(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
