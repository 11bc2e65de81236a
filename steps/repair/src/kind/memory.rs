//! `memory`: stores the run's lesson. One that it stored before keeps only its history.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::checkout::end_trials;
use mendloop_adapters::target::incident_of;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_state::{Artifact, Lesson, RunSummary, Table, Timestamp};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::memory;

/// A lesson is read at each recall, so each of its texts and lists is cut to these lengths.
const MAX_CHARS: usize = 4000;
const MAX_ITEMS: usize = 200;

pub(super) struct Memory(pub(super) Arc<Project>);

/// Stores the run's lesson. Give the step `always = true`, so that bad outcomes are kept too, and
/// give each value from another step a `default`. Its output is the lesson.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Learned {
    /// What the run was about, in one line.
    failure: String,
    /// What became of it. `rejected` and `closed` mark its `fix` as turned down.
    outcome: String,
    /// What later runs recall it by. The default is the incident's.
    fingerprint: Option<String>,
    /// The output, the trace or the report. The lines that say what went wrong are kept, and 5 kB of it for searching.
    detail: Option<String>,
    /// Why it ended so.
    reason: Option<String>,
    /// A short, reusable name for the kind of mistake.
    pattern: Option<String>,
    /// Why it happened.
    cause: Option<String>,
    /// What was proposed.
    fix: Option<String>,
    /// The proposal's risk.
    risk: Option<String>,
    /// The files that it touched.
    files: Option<Vec<String>>,
    /// The commit that failed.
    base: Option<String>,
    /// The verified commit.
    commit: Option<String>,
    /// The commit that merged it.
    merged_as: Option<String>,
    /// The `patch` of a `verify` step.
    #[schemars(with = "Option<serde_json::Value>")]
    patch: Option<Artifact>,
    /// How it was verified.
    proof: Option<String>,
    /// Who approved it.
    approver: Option<String>,
    /// Statements that the run validated.
    findings: Option<Vec<String>>,
    /// Artifacts that they rest on, which are kept for as long as the lesson is.
    #[schemars(with = "Option<Vec<serde_json::Value>>")]
    sources: Option<Vec<Artifact>>,
}

impl Learned {
    pub(super) async fn store(self, project: &Project, context: &Context) -> Result<Lesson> {
        // A lesson is stored when the pull request opens, and however the run ends.
        end_trials(&StepEnv::of_step(project, context)).await;
        let store = context.store();
        let run = context.run();
        let now = Timestamp::now();
        let clean = |text: Option<String>| {
            let text = text.filter(|text| !text.trim().is_empty())?;
            Some(project.redactor.redact(text.trim()).chars().take(MAX_CHARS).collect::<String>())
        };
        let clean_all = |texts: Option<Vec<String>>| {
            texts
                .into_iter()
                .flatten()
                .filter_map(|text| clean(Some(text)))
                .take(MAX_ITEMS)
                .collect()
        };
        let summary = store.read::<RunSummary>(Table::Runs, run.as_str()).await?.map(|it| it.value);
        let fingerprint = (self.fingerprint.filter(|given| !given.is_empty()))
            .or(incident_of(context).map(str::to_owned));
        let reason = clean(self.reason);
        let output = self.detail.map(|text| project.redactor.redact(text.trim()).into_owned());
        let usage = mendloop_adapters::agent::usage(store, run).await?;
        let mut lesson = Lesson {
            began: summary.as_ref().map_or(now, |summary| summary.created),
            workflow: summary.map(|summary| summary.workflow).unwrap_or_default(),
            fingerprint: fingerprint.unwrap_or_else(|| format!("run-{run}")),
            failure: clean(Some(self.failure)).unwrap_or_default(),
            detail: clean(output.as_deref().map(memory::gist)),
            text: output.as_deref().map(memory::excerpt).filter(|text| !text.is_empty()),
            pattern: clean(self.pattern),
            cause: clean(self.cause),
            fix: clean(self.fix),
            risk: clean(self.risk),
            files: clean_all(self.files),
            base: self.base,
            commit: self.commit,
            merged_as: self.merged_as,
            patch: self.patch,
            proof: self.proof,
            approver: self.approver,
            cost: (usage.cost > 0.0).then_some(usage.cost),
            findings: clean_all(self.findings),
            sources: self.sources.unwrap_or_default(),
            ..Lesson::new(run.clone(), now)
        };
        let fresh = lesson.clone();
        let stored = memory::change(store, run, |old| {
            lesson = match old {
                Some(Lesson { at, outcome, reason, history, .. }) => {
                    Lesson { at, outcome, reason, history, ..fresh.clone() }
                }
                None => fresh.clone(),
            };
            lesson.turn(now, &self.outcome, reason.clone());
            Some(lesson.clone())
        });
        stored.await?;
        Ok(lesson)
    }
}

#[async_trait]
impl Step for Memory {
    type Settings = Learned;
    const NAME: &'static str = "memory";

    async fn run(&self, learned: Learned, context: &Context) -> Result<Conclusion> {
        Conclusion::done(&learned.store(&self.0, context).await?)
    }
}
