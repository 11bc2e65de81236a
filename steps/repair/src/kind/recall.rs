//! `recall`: asks memory, and for a repair tries the patch that worked before.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::{Target, incident_of};
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::memory::patch::{Remembered, replay};
use crate::memory::{self, Question, later};

pub(super) struct Recall(pub(super) Arc<Project>);

/// Finds earlier lessons. Its output has `text` (the lines that it went by), `same` (lessons with this fingerprint), `similar` (up to
/// three others, each with a `score`), `refused` (each `run`, `fix`, `reason`, `built` and `patch` that a person
/// turned down), `flaky` (a run, or none) and `remembered` (for `triage`).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The message, trace or question to find similar lessons for.
    text: String,
    /// The default is the incident's.
    fingerprint: Option<String>,
    /// The `target` of an `intake` step whose failure is confirmed. With it, an earlier fix is
    /// marked `reverted` or `regressed`, and its patch is tried.
    target: Option<Target>,
}

#[derive(Serialize)]
struct Output {
    text: String,
    #[serde(flatten)]
    recall: memory::Recall,
    remembered: Option<Remembered>,
}

#[async_trait]
impl Step for Recall {
    type Settings = Settings;
    const NAME: &'static str = "recall";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let store = context.store();
        let mut remembered = None;
        let question = Question {
            run: context.run(),
            fingerprint: settings.fingerprint.as_deref().or(incident_of(context)),
            text: &settings.text,
            base: settings.target.as_ref().map(|target| target.base.as_str()),
        };
        if let Some(target) = &settings.target
            && !question.earlier(store).await?.is_empty()
        {
            later::notice_reverts(store, &self.0).await?;
            later::notice_regression(store, &self.0, &question, target.head()).await?;
            let env = StepEnv::of_step(&self.0, context);
            let mirror = Mirror::aimed_at(&env, target).await?;
            remembered = env.tidy(replay(&mirror, target, &question, context)).await?;
        }
        let recall = question.recall(store).await?;
        for lesson in recall.same.iter().chain(recall.similar.iter().map(|found| &found.lesson)) {
            let about = lesson.pattern.as_ref().unwrap_or(&lesson.failure);
            context.say(format!("Recalled run {} ({}): {about}", lesson.run, lesson.outcome));
        }
        Conclusion::done(&Output { text: memory::gist(&settings.text), recall, remembered })
    }
}
