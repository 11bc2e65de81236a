//! `proposal`: turns a report into what a person approves, with the facts for the coder-ready gate.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::agent::{AgentSettings, WRITE};
use mendloop_adapters::target::Target;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_state::RunId;
use mendloop_steps::Project;
use mendloop_steps::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::incident;
use crate::judge::Judge;
use crate::proof::Notes;
use crate::report::Report;

pub(super) struct Proposal(pub(super) Arc<Project>);

/// Turns a triage report into what a person approves. The output is the report, with `paths`,
/// `protected`, `missing_scopes` and `open_repair`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The `target` of an `intake` step.
    target: Target,
    /// The `fingerprint` of an `intake` step.
    fingerprint: String,
    /// The output of a `triage` step.
    report: Report,
    /// What the action needs of `agent.scopes`, besides `repo:write` and what the report asks for.
    #[serde(default)]
    scopes: Vec<String>,
}

#[derive(Serialize)]
struct Output {
    #[serde(flatten)]
    report: Report,
    /// `files` as plain paths.
    paths: Vec<String>,
    /// Those of them that the proof cannot rest on.
    protected: Vec<String>,
    /// Scopes that the action needs, and `agent.scopes` does not grant.
    missing_scopes: Vec<String>,
    open_repair: Option<RunId>,
}

#[async_trait]
impl Step for Proposal {
    type Settings = Settings;
    const NAME: &'static str = "proposal";
    const GATE: bool = true;

    async fn run(
        &self,
        Settings { target, fingerprint, mut report, scopes }: Settings,
        context: &Context,
    ) -> Result<Conclusion> {
        let judge = Judge::new(&self.0, &target)?;
        let paths = report.paths();
        Notes::propose(context, &paths).await?;
        report.scopes.extend(scopes.into_iter().chain([WRITE.into()]));
        report.scopes.sort();
        report.scopes.dedup();
        Conclusion::done(&Output {
            protected: paths
                .iter()
                .filter(|path| judge.protects(path).is_some())
                .cloned()
                .collect(),
            missing_scopes: self.0.settings::<AgentSettings>().missing(&report.scopes),
            open_repair: incident::take(context.store(), &fingerprint, context.run()).await?.1,
            paths,
            report,
        })
    }
}
