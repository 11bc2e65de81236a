//! The forge, where issues and pull requests live: files in the project, GitHub, or Gitea.
//!
//! A look-up that fails is an error, never an empty answer. A write that may or may not have
//! happened says so, and is never repeated without a look first.

pub mod backup;
mod branch;
mod comments;
mod hosted;
mod large_files;
mod local;
mod publish;
mod question;
mod readiness;
mod sources;
mod sweep;
mod text;
mod ticket;

use async_trait::async_trait;
use mendloop_steps::StepEnv;
use mendloop_steps::error::Result;

use crate::hosting::ForgeSettings;
use crate::hosting::settings::ForgeKind;
pub use branch::{Branches, branch_name};
pub use comments::{keep_comment, revisions, vouching};
pub use local::merges::{TRAILER, landing, merge_stamp};
pub use publish::{close_twins, publish, room_for};
pub use question::Question;
pub use readiness::diagnose;
pub use sources::{failed_runs, labelled_issues};
pub use sweep::{Leftover, Sweep};
pub use text::{closing_only, defuse, fence};
pub use ticket::Comment;
pub use ticket::{Check, CheckState, Pull, Shelf, State, Ticket, Word};

/// A write's result. The error is why nobody knows whether it happened.
pub(crate) type Sent<T> = std::result::Result<T, String>;

/// Which pull requests to list. A forge may give more.
#[derive(Clone, Copy)]
pub enum Pulls<'a> {
    Open,
    /// The newest few hundred of those.
    Latest,
    /// The open ones, and ours for these issues.
    For(&'a [u64]),
    /// In any state, and opened after the issue with this number.
    After(u64),
    /// The same, from one branch.
    From(&'a str, u64),
}

/// Lists come lowest number first.
#[async_trait]
pub trait Forge: Send + Sync {
    /// At least mendloop's open issues, and its last few hundred in any state.
    async fn own_issues(&self) -> Result<Vec<Ticket>>;

    /// At least the newest of those.
    async fn latest_own_issues(&self) -> Result<Vec<Ticket>> {
        self.own_issues().await
    }

    /// The open issues on which someone with write access has put `label`.
    async fn labelled(&self, label: &str) -> Result<Vec<Ticket>>;

    async fn pulls(&self, which: Pulls<'_>) -> Result<Vec<Ticket>>;

    async fn read(&self, shelf: Shelf, number: u64) -> Result<Ticket>;

    async fn create(&self, shelf: Shelf, ticket: &Ticket) -> Result<Sent<Ticket>>;

    /// Rewrites the title, the body and the marker.
    async fn edit(&self, shelf: Shelf, ticket: &Ticket) -> Result<()>;

    /// Closes it, and in the same write gives it the ticket's marker, or none.
    async fn close(&self, shelf: Shelf, ticket: &Ticket, reason: &str) -> Result<()>;

    async fn label(&self, issue: u64, labels: &[String]) -> Result<()>;

    /// The comments on an issue or a pull request, oldest first.
    async fn comments(&self, number: u64) -> Result<Vec<Comment>>;

    async fn comment(&self, number: u64, marker: &str, text: &str) -> Result<Sent<()>>;

    /// Gives one of our own comments this text.
    async fn edit_comment(&self, number: u64, comment: &Comment, text: &str) -> Result<()>;

    /// The last time that `label` was put on it, if someone with write access did that.
    async fn labelling(&self, number: u64, label: &str) -> Result<Option<Word>>;

    /// The reviews by people with write access that still ask for changes.
    async fn change_requests(&self, number: u64) -> Result<Vec<Word>>;

    async fn may_write(&self, user: &str) -> Result<bool>;

    async fn checks(&self, commit: &str, with_logs: bool) -> Result<Vec<Check>>;

    /// Merges a pull request if its branch is at exactly `commit`, or says why it has not.
    async fn merge(&self, ticket: &Ticket, commit: &str) -> Result<Sent<()>>;
}

/// The project's forge.
pub fn open<'a>(env: &'a StepEnv<'a>) -> Result<Box<dyn Forge + 'a>> {
    Ok(match env.project.settings::<ForgeSettings>().kind {
        ForgeKind::Local => Box::new(local::Local::new(env)),
        ForgeKind::Github | ForgeKind::Gitea => Box::new(hosted::Hosted::new(env.project)?),
    })
}

pub fn is_local(project: &mendloop_steps::Project) -> bool {
    project.settings::<ForgeSettings>().kind == ForgeKind::Local
}
