//! Finds and withdraws what mendloop has published. Only what carries its marker is touched.

use std::collections::BTreeMap;

use mendloop_state::RunId;
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::sources::TASK;
use super::{Branches, Pulls, Shelf, Ticket};
use crate::checkout::Worktree;
use crate::git::Objects;
use crate::mirror::Mirror;
use crate::repo::RepoSettings;

const REASON: &str = "withdrawn by `mendloop reset`";

/// An open issue or pull request of mendloop's.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Leftover {
    pub number: u64,
    pub title: String,
    pub url: String,
    pub marker: String,
}

/// What a reset would close and delete.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Sweep {
    pub issues: Vec<Leftover>,
    pub pull_requests: Vec<Leftover>,
    /// Each with the commit that it is at.
    pub branches: BTreeMap<String, String>,
    /// Branches of ours that stay, because a person has committed to them.
    pub kept: Vec<String>,
}

fn leftovers(tickets: &[Ticket]) -> Vec<Leftover> {
    let open = tickets.iter().filter(|ticket| ticket.is_open()).cloned();
    let listed = open.filter_map(|Ticket { number, title, url, marker, .. }| {
        Some(Leftover { number, title, url, marker: marker? })
    });
    listed.collect()
}

impl Sweep {
    /// Looks, and changes nothing.
    pub async fn find(project: &Project, cancel: &CancellationToken) -> Result<Self> {
        let env = StepEnv::apart(project, cancel, &|_| ());
        let forge = super::open(&env)?;
        let issues = forge.own_issues().await?;
        let pulls = forge.pulls(Pulls::After(0)).await?;
        let mut sweep = Self {
            issues: leftovers(&issues),
            pull_requests: leftovers(&pulls),
            ..Self::default()
        };
        // A branch can be there without its pull request, after a crash.
        let mut ours: BTreeMap<String, Option<&str>> = sweep
            .issues
            .iter()
            .flat_map(|issue| Ticket::branches_for(issue.number))
            .map(|branch| (branch, None))
            .collect();
        let marked = pulls.iter().filter(|ticket| ticket.marker.is_some());
        ours.extend(
            marked
                .filter_map(|ticket| ticket.pull.as_ref())
                .map(|pull| (pull.branch.clone(), Some(&*pull.into))),
        );
        let head = Objects::with(&project.root, |objects| objects.find("HEAD"));
        let Some(head) = (if ours.is_empty() { None } else { head.await? }) else {
            return Ok(sweep);
        };
        let mirror = Mirror::holding(&env, &head.to_string()).await?;
        let branches = Branches::new(&mirror)?;
        for (branch, into) in ours {
            let Some(tip) = branches.tip(&branch).await? else { continue };
            let base = match into.or(project.settings::<RepoSettings>().base.as_deref()) {
                Some(into) => branches.tip(into).await?,
                None => Some(head.to_string()),
            };
            if mirror.has_foreign(&tip, &base.iter().collect::<Vec<_>>()).await? {
                sweep.kept.push(branch);
            } else {
                sweep.branches.insert(branch, tip);
            }
        }
        Ok(sweep)
    }

    /// The open issues and pull requests.
    pub fn tickets(&self) -> impl Iterator<Item = &Leftover> {
        self.pull_requests.iter().chain(&self.issues)
    }

    /// The fingerprints of the tasks among them.
    pub fn tasks(&self) -> impl Iterator<Item = &str> {
        self.tickets().filter_map(|ticket| ticket.marker.strip_prefix(TASK))
    }

    /// Closes and deletes it all. What is closed loses its marker, so it is no person's refusal.
    pub async fn carry_out(&self, project: &Project, cancel: &CancellationToken) -> Result<()> {
        let env = StepEnv::apart(project, cancel, &|_| ());
        let forge = super::open(&env)?;
        // Issues go last: while one is open, its branch is found again after a crash.
        for (shelf, tickets) in [(Shelf::Pulls, &self.pull_requests), (Shelf::Issues, &self.issues)]
        {
            for (branch, tip) in self.branches.iter().filter(|_| shelf == Shelf::Issues) {
                Branches::new(&Mirror::holding(&env, tip).await?)?.delete(branch, tip).await?;
            }
            for listed in tickets {
                let ticket = forge.read(shelf, listed.number).await?;
                if ticket.is_open() && ticket.has_marker(&listed.marker) {
                    forge.close(shelf, &Ticket { marker: None, ..ticket }, REASON).await?;
                }
            }
        }
        Ok(())
    }

    /// Removes a run's worktree, unless it holds a person's commits or unsaved edits. Then it says where.
    pub async fn remove_worktree(
        project: &Project,
        run: &RunId,
        cancel: &CancellationToken,
    ) -> Result<Option<String>> {
        let mut env = StepEnv::apart(project, cancel, &|_| ());
        env.run = run.clone();
        let mirror = Mirror::open(&env).await?;
        let Some(worktree) = Worktree::find(&mirror)? else {
            return Ok(None);
        };
        if worktree.holds_work().await? {
            return Ok(Some(worktree.root().display().to_string()));
        }
        worktree.remove().await.map(|()| None)
    }
}
