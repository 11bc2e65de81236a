//! `pull_request`: puts the verified commit on its branch, and opens one pull request for it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mendloop_adapters::forge::{self, Branches, Forge, Pull, Pulls, State, Ticket};
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::{Conclusion, Context, Hold, Step, StepError};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::action::BUILDING;
use super::issue::{check_marker, closed};
use super::memory::Learned;
use crate::judge::secrets;
use crate::red;
use crate::work::{Published, Work};

/// Held from counting the open pull requests to opening one.
const OPENING: &str = "opening a pull request";

pub(super) struct PullRequest(pub(super) Arc<Project>);

/// Pushes a verified commit, and opens one pull request. The output has `number`, `url`, `branch`
/// and `commit`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The `target` of an `intake` step.
    target: Target,
    /// The same marker and branch always give the same pull request.
    marker: String,
    /// The one issue that a merge closes.
    issue: Option<u64>,
    /// The `branch` of an `issue` step.
    branch: String,
    /// The `commit` of a `verify` step.
    commit: String,
    /// One line.
    title: String,
    /// Markdown. Put text from logs and models through the `fence`, `code` or `prose` filter.
    body: String,
    /// Opens it as a draft, which is never merged by policy.
    #[serde(default)]
    draft: bool,
    /// Closed pull requests that do not stand in the way of a different patch.
    #[serde(default)]
    despite: Vec<u64>,
    /// Stored at once, since the real outcome may be weeks away.
    lesson: Option<Learned>,
}

#[derive(Serialize)]
struct Output {
    number: u64,
    url: String,
    marker: String,
    #[serde(flatten)]
    pull: Pull,
}

#[async_trait]
impl Step for PullRequest {
    type Settings = Settings;
    const NAME: &'static str = "pull_request";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let Settings { target, marker, draft, issue, branch, commit, despite, .. } = settings;
        check_marker(&marker, &self.0)?;
        context.free_slot(BUILDING).await?;
        let env = StepEnv::of_step(&self.0, context);
        let mut work = Work::load(context).await?;
        let forge = forge::open(&env)?;
        let mirror = Mirror::aimed_at(&env, &target).await?;
        red::refuse_if_moved(&*forge, &mirror, &target).await?;
        let base = work.aim(&mirror, &target).await?.head().to_owned();
        work.restore(&mirror, context).await?;
        if let Some(why) = secrets::in_commits(&mirror, &base, &commit).await? {
            return Err(StepError::fatal(format!("nothing is pushed, because {why}")));
        }
        let patch_id = mirror.patch_id(mirror.patch(&base, &commit).await?).await?;
        let pull = Pull { draft, issue, branch, into: target.branch, base, commit, patch_id };
        let wanted = Ticket {
            pull: Some(pull.clone()),
            ..Ticket::new(
                &self.0,
                &marker,
                &settings.title,
                &forge::closing_only(issue, &settings.body),
            )
        };
        await_turn(context).await?;
        let opened = open(&*forge, &mirror, &wanted, &pull, &despite, context).await;
        context.free_slot(OPENING).await?;
        let Ticket { number, url, state, pull: theirs, .. } = opened?;
        // If a person merged it while its action was being done again, that is the commit that counts.
        let pull = theirs.filter(|_| state == State::Merged).unwrap_or(pull);
        let Pull { into, base, commit, .. } = pull.clone();
        work.published = Some(Published { number, into, aimed: target.base, base, commit, draft });
        work.save(context).await?;
        if let Some(issue) = issue {
            // A request for the issue that seemed lost has had time to land by now.
            let issues = forge.latest_own_issues().await?;
            if let Some(kept) = issues.iter().find(|kept| kept.number == issue) {
                forge::close_twins(&*forge, kept, &issues).await?;
            }
        }
        if let Some(lesson) = settings.lesson {
            lesson.store(&self.0, context).await?;
        }
        Conclusion::done(&Output { number, url, marker, pull })
    }
}

/// The slot is held for seconds, so staying for it is quicker than being woken.
async fn await_turn(context: &Context) -> Result<()> {
    for _ in 0..40 {
        if context.take_slot(OPENING, 1, Hold::WhileActive).await.is_ok() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    context.take_slot(OPENING, 1, Hold::WhileActive).await
}

async fn open(
    forge: &dyn Forge,
    mirror: &Mirror<'_>,
    wanted: &Ticket,
    pull: &Pull,
    despite: &[u64],
    context: &Context,
) -> Result<Ticket> {
    let mut earlier = forge.pulls(Pulls::From(&pull.branch, pull.issue.unwrap_or(0))).await?;
    earlier.retain(|ticket| ticket.marker == wanted.marker);
    if let Some(merged) = earlier.iter().find(|ticket| ticket.state == State::Merged) {
        return Ok(merged.clone());
    }
    let (open, declined): (Vec<Ticket>, Vec<Ticket>) =
        earlier.into_iter().partition(Ticket::is_open);
    if open.is_empty() {
        let is_same =
            |ticket: &Ticket| ticket.pull.as_ref().is_some_and(|old| old.patch_id == pull.patch_id);
        if let Some(refusal) =
            declined.iter().find(|ticket| is_same(ticket) || !despite.contains(&ticket.number))
        {
            return Err(closed(
                refusal,
                "To propose it after all, reopen that or take its marker off",
                context,
            ));
        }
        forge::room_for(forge, mirror.env.project, &pull.branch).await?;
    }
    Branches::new(mirror)?.push(pull).await?;
    let past: Vec<u64> = declined.iter().map(|ticket| ticket.number).collect();
    forge::publish(forge, wanted, &past, context).await
}
