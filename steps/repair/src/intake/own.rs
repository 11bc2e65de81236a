//! Keeps mendloop from feeding on itself: on its own output, its own troubles, or its own runs.

use std::sync::LazyLock;

use mendloop_signals::Signal;
use mendloop_state::RunId;
use mendloop_steps::Project;
use regex::Regex;

use super::{FAILURE, Intake, NOTICE, Result, Submitted};

/// A line of progress, or of tracing with one of mendloop's crates as its target.
static OWN_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\[[ \d]{4,}\.\ds\] |^mendloop(_(state|engine|signals|steps|adapters|repair))?(::\w+)*(: |$)")
        .expect("the pattern is valid")
});

/// Recognises what mendloop printed, and what a command printed in one of mendloop's checkouts.
pub(super) struct Output {
    checkouts: Option<String>,
}

impl Output {
    pub(super) fn of(project: &Project) -> Self {
        Self { checkouts: project.workshop().ok().map(|folder| folder.display().to_string()) }
    }

    pub(super) fn has(&self, signal: &Signal) -> bool {
        let loggers =
            ["logger", "target"].iter().filter_map(|key| signal.extra.get(*key)?.as_str());
        let mut texts = signal.detail.iter().chain([&signal.reason]);
        signal.kind() == FAILURE
            && (loggers.chain([signal.reason.as_str()]).any(|text| OWN_LINE.is_match(text))
                || (self.checkouts.as_ref())
                    .is_some_and(|folder| texts.any(|text| text.contains(folder))))
    }
}

/// Tells of each of mendloop's own troubles the first time that it is seen.
pub(super) fn tell(submitted: &Submitted) {
    for notice in submitted.incidents.iter().filter(|filed| filed.new && filed.kind == NOTICE) {
        let title = &notice.title;
        let id = &notice.id;
        tracing::warn!("{title} (said once; `mendloop why {id}` counts the repeats)");
    }
}

impl Intake<'_> {
    /// A repair or a task that fails is mendloop's own trouble, which no patch to the project can cure.
    pub(super) async fn is_repair(self, run: Option<&RunId>) -> Result<bool> {
        let Some(run) = run else {
            return Ok(false);
        };
        if self.engine.summary(run).await?.is_none() {
            return Ok(false);
        }
        // A renamed copy counts too.
        let run = self.engine.load(run).await?;
        let workflow = run.workflow();
        Ok(["repair", "task"].contains(&workflow.name())
            || workflow.step_names().any(|step| workflow.step_facts(step).kind == "verify"))
    }

    /// The depth of a signal from `run`. It is read from the store, so no sender can reset it.
    pub(super) async fn depth_after(self, run: Option<&RunId>) -> Result<u32> {
        let Some(run) = run else {
            return Ok(0);
        };
        let depth = self.trigger_of(run).await?["incident"]["depth"].as_u64();
        Ok(u32::try_from(depth.unwrap_or(0) + 1).unwrap_or(u32::MAX))
    }
}
