//! One step after a failed job of GitHub's or Gitea's Actions. It needs nothing from an earlier job: what it has
//! published is found again by its marker.

use std::path::Path;

use mendloop_adapters::forge::{Ticket, fence};
use mendloop_adapters::git::Git;
use mendloop_adapters::hosting::Remote;
use mendloop_adapters::target::Target;
use mendloop_engine::RunView;
use mendloop_repair::aim;
use mendloop_steps::{Project, StepEnv};
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::App;
use super::ask_check::Nobody;
use super::output::Diff;
use super::repair::{Repair, start};
use crate::config::Config;
use crate::failure::{Failure, Result};

const SHOWN_DIFF_CHARS: usize = 50_000;

/// What set the failed job off.
pub(crate) struct Job {
    name: String,
    event: Value,
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).map_err(|_| {
        Failure::input(
            format!("{name} is not set"),
            "run this in a job of GitHub's or Gitea's Actions",
        )
    })
}

impl Job {
    pub(crate) fn here() -> Result<Self> {
        let event = mendloop_engine::Problem::read(Path::new(&variable("GITHUB_EVENT_PATH")?))?;
        Ok(Self { name: variable("GITHUB_EVENT_NAME")?, event: serde_json::from_str(&event)? })
    }

    fn pull(&self) -> Option<&Value> {
        Some(&self.event["pull_request"]).filter(|pull| pull.is_object())
    }

    fn is_fork(&self) -> bool {
        self.pull().is_some_and(|pull| {
            pull["head"]["repo"]["full_name"] != pull["base"]["repo"]["full_name"]
        })
    }

    fn branch(&self) -> Option<String> {
        let pushed = || Some(variable("GITHUB_REF").ok()?.strip_prefix("refs/heads/")?.to_owned());
        self.pull().map_or_else(pushed, |pull| Some(pull["head"]["ref"].as_str()?.into()))
    }

    /// Why there is nothing to do, if there is not.
    pub(crate) fn objection(&self) -> Option<&'static str> {
        match self.branch() {
            // With these events the job has the repository's secrets, and the code may be anyone's.
            _ if self.name == "workflow_run" || (self.is_fork() && self.name != "pull_request") => {
                Some(
                    "This event could run a fork's code beside the repository's secrets. Put the step in the workflow that failed.",
                )
            }
            None => Some("This job is of neither a branch nor a pull request."),
            Some(branch) if Ticket::is_our_branch(&branch) => {
                Some("This branch is mendloop's own, so it gets no repair.")
            }
            Some(_) => None,
        }
    }

    /// Fetches the history, and reads the configuration from the base. The job's own forge is the default.
    pub(crate) async fn config(&self, agent: Option<&str>) -> Result<Config> {
        let api = variable("GITHUB_API_URL")?;
        let kind = if api.ends_with("/api/v1") { "gitea" } else { "github" };
        let mut defaults = toml::Table::try_from(
            json!({"forge": {"kind": kind, "api": api, "repo": variable("GITHUB_REPOSITORY")?}}),
        )
        .map_err(Failure::broken)?;
        let base = self.pull().and_then(|pull| pull["base"]["sha"].as_str());
        fetch_history(&Config::only(&defaults)?.project, base).await?;
        defaults.extend(agent.map(|kind| {
            ("agent".into(), toml::Table::from_iter([("kind".to_owned(), kind.into())]).into())
        }));
        Config::of_base(Some(base.unwrap_or("HEAD")), defaults)
    }

    pub(crate) async fn repair(
        &self,
        app: &App,
        repair: &Repair,
        folder: &Path,
    ) -> Result<RunView> {
        let target = repair.commands(app, folder, aim::blank(&app.project))?;
        let inputs =
            |pairs: Value| Map::from_iter(pairs.as_object().cloned().into_iter().flatten());
        if let Some(number) = self.pull().and_then(|pull| pull["number"].as_u64()) {
            return repair
                .heal(
                    &Nobody,
                    app,
                    number,
                    target,
                    inputs(json!({"vouched": true, "writes": !self.is_fork()})),
                )
                .await;
        }
        let target = Target {
            base: variable("GITHUB_SHA")?,
            branch: self.branch().unwrap_or_default(),
            ..target
        };
        let run = start(
            app,
            "repair",
            &target.fingerprint(),
            inputs(json!({"title": target.command_line(), "target": target, "yes": true})),
        )
        .await?;
        repair.follow(&Nobody, app, &run).await
    }
}

/// A job's checkout has one commit.
async fn fetch_history(project: &Project, base: Option<&str>) -> Result<()> {
    let cancel = CancellationToken::new();
    let env = StepEnv::apart(project, &cancel, &|_| ());
    let git = Git::new(&env, &project.root);
    let Some(remote) = Remote::of(project)? else { return Ok(()) };
    if git.run(&["rev-parse", "--is-shallow-repository"]).await? == "true" {
        remote.deepen(git.clone(), &git.run(&["rev-parse", "HEAD"]).await?).await?;
    }
    if let Some(base) = base {
        remote.fetch(git, base).await?;
    }
    Ok(())
}

/// The job's summary, in Markdown. A fix that could not be published is in it.
pub(crate) async fn summary(app: &App, run: &RunView) -> String {
    let output = |step: &str| {
        run.steps.iter().find(|it| it.name == step).map_or(&Value::Null, |it| &it.output)
    };
    let told = output("verdict")["text"].as_str().or(output("draft")["text"].as_str());
    let mut parts = vec!["## mendloop".to_owned(), told.unwrap_or_default().into()];
    let waits = run.waits.iter().map(|wait| &wait.summary);
    let why = Vec::from_iter(run.error.iter().chain(&run.unmet).chain(waits).map(String::as_str))
        .join("\n");
    match (output("pull_request")["url"].as_str(), output("push")["commit"].as_str()) {
        (Some(url), _) => parts.push(format!("**The fix is in {url}.**")),
        (_, Some(commit)) => parts.push(format!("**The fix was pushed as {commit}.**")),
        _ => {
            parts.extend(["**No fix was published.**".into(), fence(&why)]);
            parts.extend(
                app.diff(run, Diff::Patch, None)
                    .await
                    .map(|(diff, _)| fence(&format!("{diff:.SHOWN_DIFF_CHARS$}"))),
            );
        }
    }
    app.project.redactor.redact(&parts.join("\n\n")).into_owned()
}
