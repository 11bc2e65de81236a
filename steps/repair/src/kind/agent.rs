//! `agent`: asks the configured agent a question. Its output is the answer, once that fits the schema.
//!
//! The agent has a shell in a folder that is thrown away, so nothing that it edits lasts.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::agent::{AgentKind, AgentSettings, Call, Schema};
use mendloop_adapters::checkout::{Checkout, inherited};
use mendloop_adapters::git::Objects;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::repo::RepoSettings;
use mendloop_adapters::target::Target;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_state::Artifact;
use mendloop_steps::error::{Blame, Result};
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) struct Agent(pub(super) Arc<Project>);

/// Asks the configured agent a question, in a folder that is thrown away. The output is its answer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// What the agent is told.
    prompt: String,
    /// A JSON Schema for an object, as a table or as text. Without one, the output is `{text}`.
    schema: Option<Value>,
    /// `MENDLOOP_ROLE` for a `command` agent. The default is the step's name.
    role: Option<String>,
    /// What the agent needs of `agent.scopes`, such as `network` or `secret:NAME`.
    #[serde(default)]
    scopes: Vec<String>,
    /// Whether the agent gets a checkout of the project, as it does by default, or an empty folder.
    checkout: Option<bool>,
    /// The `sources` of `fetch` steps. The whole text of each is put in the agent's folder, as its `file`.
    #[serde(default)]
    sources: Vec<Source>,
    /// The outcome with which the run ends if no model is configured. Without it, the step fails.
    without_model: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Source {
    #[schemars(with = "Option<serde_json::Value>")]
    artifact: Option<Artifact>,
}

#[async_trait]
impl Step for Agent {
    type Settings = Settings;
    const NAME: &'static str = "agent";
    const GATE: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let env = StepEnv::of_step(&self.0, context);
        if let Some(outcome) = &settings.without_model
            && matches!(self.0.settings::<AgentSettings>().kind, AgentKind::Builtin)
        {
            let next = format!(
                "Set [agent] in mendloop.toml, then run `mendloop retry {}`.",
                context.run()
            );
            return Err(StepError::stop(
                outcome,
                format!("`{}` needs a model", context.name()),
                next,
            ));
        }
        Call::require(&env, &settings.scopes)?;
        let schema = settings.schema.as_ref().map(Schema::new).transpose()?;
        let answering = async {
            let base = if settings.checkout == Some(false) { None } else { base(&self.0).await? };
            let toolchain = inherited().filter(|(name, _)| name == "PATH").collect();
            let target =
                Target { base: base.clone().unwrap_or_default(), toolchain, ..Target::default() };
            let mirror;
            let checkout = match &base {
                Some(base) => {
                    mirror = Mirror::holding(&env, base).await?;
                    Checkout::fresh(&mirror, &target, base).await?
                }
                None => Checkout::empty(&env, &target).await?,
            };
            for artifact in settings.sources.iter().filter_map(|source| source.artifact.as_ref()) {
                let saved = context.store().fetch(artifact).await?;
                let file = checkout.root.join(super::fetch::file_name(artifact));
                let text = tokio::fs::read(&saved).await.at(&saved)?;
                tokio::fs::write(&file, text).await.at(&file)?;
            }
            let role = settings.role.as_deref().unwrap_or(context.name());
            let call = Call::new(&env, context, &checkout, role).with_scopes(&settings.scopes);
            let misfit = match answer(&call, &settings.prompt, schema.as_ref()).await? {
                Ok(answer) => return Ok(answer),
                Err(misfit) => misfit,
            };
            env.say("The answer is invalid. Asking once more.");
            answer(&call, &Call::correction(&settings.prompt, &[misfit]), schema.as_ref())
                .await?
                .map_err(|misfit| {
                    StepError::new(format!("the agent's answer is invalid: {misfit}"))
                })
        };
        env.tidy(answering).await.map(Conclusion::Done)
    }
}

/// `repo.base` or else `HEAD`, if the project is a repository with a commit.
async fn base(project: &Project) -> Result<Option<String>> {
    if !project.root.join(".git").exists() {
        return Ok(None);
    }
    let revision = project.settings::<RepoSettings>().base.clone();
    Objects::with(&project.root, move |objects| match revision {
        Some(revision) => Ok(Some(objects.commit(&revision)?.id().to_string())),
        None => Ok(objects.find("HEAD")?.map(|commit| commit.to_string())),
    })
    .await
}

async fn answer(
    call: &Call<'_>,
    prompt: &str,
    schema: Option<&Schema>,
) -> Result<std::result::Result<Value, String>> {
    match schema {
        Some(schema) => call.ask(prompt, schema).await,
        None => Ok(call.tell(prompt).await?.map(|text| json!({"text": text}))),
    }
}
