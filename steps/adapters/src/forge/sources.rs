//! Signals from the forge: issues that ask for a change, and CI runs that failed.

use std::sync::LazyLock;

use mendloop_signals::Signal;
use mendloop_state::Timestamp;
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use regex::Regex;
use tokio_util::sync::CancellationToken;

use super::hosted::Hosted;
use super::{Pulls, State, Ticket};
use crate::hosting::ForgeSettings;
use crate::repo::RepoSettings;

/// Starts the marker of an issue that is itself a request. The task's fingerprint follows.
pub(super) const TASK: &str = "task/";

/// The open issues that have `forge.label` and no pull request, oldest first, as `task` signals.
///
/// Each call gives the same signals with the same ids. A repair's own issue is not among them.
pub async fn labelled_issues(project: &Project) -> Result<Vec<Signal>> {
    let cancel = CancellationToken::new();
    let env = StepEnv::apart(project, &cancel, &|_| ());
    let forge = super::open(&env)?;
    let mut issues = forge.labelled(&project.settings::<ForgeSettings>().label).await?;
    issues.retain(|issue| issue.marker.as_ref().is_none_or(|marker| marker.starts_with(TASK)));
    if issues.is_empty() {
        return Ok(Vec::new());
    }
    let pulls =
        forge.pulls(Pulls::For(&Vec::from_iter(issues.iter().map(|issue| issue.number)))).await?;
    issues.retain(|issue| !pulls.iter().any(|pull| answers(pull, issue.number)));
    let signal = |issue: Ticket| {
        let own = issue.marker.as_ref().and_then(|marker| marker.strip_prefix(TASK));
        let mut signal = Signal {
            kind: Some("task".into()),
            id: Some(format!("issue-{}", issue.number)),
            fingerprint: Some(own.map_or(format!("issue-{}", issue.number), str::to_owned)),
            source: Some("forge".into()),
            detail: Some(project.redactor.redact(&issue.body).into_owned())
                .filter(|body| !body.is_empty()),
            ..Signal::new(project.redactor.redact(&issue.title))
        };
        signal.extra.insert("issue".into(), issue.number.into());
        signal
    };
    Ok(issues.into_iter().map(signal).collect())
}

/// Whether this is our pull request for the issue, in any state, or a person's open one.
fn answers(pull: &Ticket, issue: u64) -> bool {
    static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)\b")
            .expect("the pattern is valid")
    });
    match pull.marker {
        Some(_) => Ticket::branches_for(issue).iter().any(|branch| pull.is_from(branch)),
        None => {
            pull.state == State::Open
                && CLOSES.captures_iter(&pull.body).any(|found| found[1] == issue.to_string())
        }
    }
}

/// The failed jobs of each Actions workflow whose latest run on the base failed after `since`.
pub async fn failed_runs(project: &Project, since: Timestamp) -> Result<Vec<Signal>> {
    if super::is_local(project) {
        return Ok(Vec::new());
    }
    let forge = Hosted::new(project)?;
    let branch = match project.settings::<RepoSettings>().base.clone() {
        Some(base) => Some(base),
        None => forge.repository().await?.default_branch,
    };
    forge.failures(&branch.unwrap_or_default(), since).await
}
