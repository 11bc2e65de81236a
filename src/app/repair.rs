//! Repairs a failing command, or goes on with the repair that it already has.

use std::path::Path;

use mendloop_adapters::target::Target;
use mendloop_engine::{Engine, Request, RunView};
use mendloop_repair::aim;
use mendloop_repair::evidence::{CommandResult, with_reproduction};
use mendloop_repair::incident::open_repair;
use mendloop_state::{Incident, RunId, Table};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::ask_check::{self, Person};
use super::{App, Failure, Result, brief};

const LISTED: usize = 20;

/// Run a command, and repair it if it fails; called again, it resumes that repair
#[derive(clap::Args, Default)]
#[command(after_help = "Example: mendloop fix --check 'make lint' -- pytest -x")]
pub(crate) struct Repair {
    /// What must also pass on the fix [default: repo.check]
    #[arg(long, value_name = "CMD")]
    pub check: Option<String>,
    /// The branch or commit to repair [default: HEAD]; with --pr, where to read the configuration [default: the main branch]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Say whose fault this red pull request is, and repair it if it is its own
    #[arg(long, value_name = "N", conflicts_with_all = ["good", "no_bisect"])]
    pub pr: Option<u64>,
    /// A commit on which the command passed, to shorten the bisection
    #[arg(long, value_name = "REV", conflicts_with = "no_bisect")]
    good: Option<String>,
    /// Do not look for the commit that broke it
    #[arg(long)]
    no_bisect: bool,
    /// Run the command until it fails, up to N times; for a failure that does not always show
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub repeat: Option<u32>,
    /// Approve the proposal without asking; a patch that changes its judge still waits
    #[arg(long, short)]
    pub yes: bool,
    /// The failing command; a single argument with spaces goes to `sh -c`
    #[arg(required = true, last = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Repair {
    /// That of `command`, with nobody to ask.
    pub(crate) fn approved(command: &[&str]) -> Self {
        Self {
            yes: true,
            command: command.iter().map(|word| (*word).to_owned()).collect(),
            ..Self::default()
        }
    }

    /// Takes the repair as far as it can go. There is none if the command passes.
    pub(crate) async fn run(
        &self,
        person: &impl Person,
        app: &App,
        folder: &Path,
    ) -> Result<Option<RunView>> {
        if let Some(number) = self.pr {
            return Box::pin(self.heal(
                person,
                app,
                number,
                self.commands(app, folder, aim::blank(&app.project))?,
                Map::new(),
            ))
            .await
            .map(Some);
        }
        let mut target =
            self.commands(app, folder, aim::at(&app.project, self.base.as_deref()).await?)?;
        let good = match &self.good {
            Some(revision) => Some(aim::known_good(&target, &app.project, revision).await?),
            None => None,
        };
        let incident =
            app.store().read::<Incident>(Table::Incidents, &target.fingerprint()).await?;
        if let Some(incident) = incident
            && let Some(open) = open_repair(app.store(), &incident.value).await?
        {
            if !self.is_worth_resuming(app, &open, &target).await? {
                return Ok(None);
            }
            app.say(format!(
                "Resuming run {open}. To start afresh, first run `mendloop cancel {open}`."
            ));
            let run = self.follow(person, app, &open).await?;
            // After a merge, the question is again whether the command passes.
            if !run.good {
                return Ok(Some(run));
            }
            app.say(format!("Run {open} ended with its fix merged."));
        }

        let line =
            app.project.redactor.redact(&target.command_line().unwrap_or_default()).into_owned();
        let mut seen = None;
        if self.is_checked_out(app, &target).await {
            app.say(format!("Running `{line}`."));
            let Some(failure) = CommandResult::here(&app.project, &target, &app.shutdown).await?
            else {
                return Ok(None);
            };
            let said: String =
                failure.last_lines().map(|line| format!("\n{:10}| {}", "", brief(line))).collect();
            app.say(format!("It ends with {}.{said}", failure.ending()));
            let say = |sentence: &str| app.say(sentence);
            let edited;
            (target, edited) =
                with_reproduction(&target, &app.project, &failure, &app.shutdown, &say).await?;
            if !target.own_tests().is_empty() {
                let tests = target.own_tests().join(", ");
                say(&format!(
                    "Taking your uncommitted {tests} along. The pull request will include that."
                ));
            }
            if !edited.is_empty() {
                let more = edited.len().saturating_sub(LISTED);
                let more = if more > 0 { format!(" and {more} more") } else { String::new() };
                let listed = edited[..edited.len().min(LISTED)].join(", ");
                say(&format!("Your uncommitted changes are left out: {listed}{more}."));
            }
            seen = Some(failure);
        }
        if target.check.is_none() && !self.yes {
            target.check = ask_check::ask(app, person, &target).await?;
        }
        let inputs = [
            ("title", json!(line)),
            ("target", json!(target)),
            ("seen", json!(seen)),
            ("yes", json!(self.yes)),
            ("bisect", json!(!self.no_bisect)),
            ("good", json!(good)),
        ];
        let inputs = inputs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let run = start(app, "repair", &target.fingerprint(), inputs).await?;
        app.say(format!("Repairing it as run {run}."));
        self.follow(person, app, &run).await.map(Some)
    }

    /// Whether running the command here says anything about the target.
    async fn is_checked_out(&self, app: &App, target: &Target) -> bool {
        self.base.is_none()
            || aim::at(&app.project, None).await.is_ok_and(|head| head.base == target.base)
    }

    /// An open repair keeps the base and the check that it started with, and both may be out of date.
    async fn is_worth_resuming(&self, app: &App, open: &RunId, target: &Target) -> Result<bool> {
        let run = app.view(open).await?;
        let Ok(started) = Target::deserialize(&run.inputs["target"]) else {
            return Ok(true);
        };
        if self.check.is_some() && started.check != target.check {
            return Err(Failure::input(
                format!("run {open} is already repairing this command, with another check"),
                format!(
                    "leave --check out to go on with it, or first run `mendloop cancel {open}`"
                ),
            ));
        }
        // Once there is a patch, the branch may have moved because that was merged.
        let has_patch = run.steps.iter().any(|step| step.name == "verify" && step.attempts > 0);
        if started.head() == target.base || has_patch {
            return Ok(true);
        }
        app.say(format!(
            "{} has moved since run {open} began at {:.10}.",
            target.branch,
            started.head()
        ));
        let passes = self.is_checked_out(app, target).await
            && CommandResult::here(&app.project, target, &app.shutdown).await?.is_none();
        if passes {
            app.say(format!("That run is no longer needed: `mendloop cancel {open}` ends it."));
        }
        Ok(!passes)
    }

    /// Gives `target` this repair's commands.
    pub(super) fn commands(&self, app: &App, folder: &Path, mut target: Target) -> Result<Target> {
        if self.check.as_ref().is_some_and(|check| check.trim().is_empty()) {
            return Err(Failure::input("--check is empty", "give a command, or leave it out"));
        }
        target.command = Some(match &self.command[..] {
            [script] if script.contains(char::is_whitespace) && !folder.join(script).is_file() => {
                vec!["sh".into(), "-c".into(), script.clone()]
            }
            // `NAME=value program`, as a shell takes it.
            argv @ [first, _, ..] if first.contains('=') && !folder.join(first).exists() => {
                ["env".to_owned()].into_iter().chain(argv.iter().cloned()).collect()
            }
            argv => argv.to_vec(),
        });
        let inside = folder.strip_prefix(&app.project.root).map_err(Failure::at(folder))?;
        target.folder = inside.to_string_lossy().into_owned();
        target.repeat = self.repeat.map(|times| times as usize);
        target.check = self.check.clone().or(target.check);
        for text in self.command.iter().chain(&self.check) {
            app.refuse_secret("the command", text)?;
        }
        Ok(target)
    }

    /// Drives the run, and answers its questions for as long as there is someone to ask.
    pub(super) async fn follow(
        &self,
        person: &impl Person,
        app: &App,
        id: &RunId,
    ) -> Result<RunView> {
        loop {
            let run = app.resume(id, &app.how()).await?;
            let Some(wait) = run.waits.iter().find(|wait| wait.subject.is_some()) else {
                return Ok(run);
            };
            let (approved, by) = if self.yes && wait.what == "approval" {
                (true, "policy: --yes".to_owned())
            } else if let Some(approved) = person.approves(&wait.summary).await? {
                (approved, app.person())
            } else {
                return Ok(run);
            };
            let step = Some(wait.step.clone());
            let subject = wait.subject.clone();
            app.steer(id, Request::Decide { approved, by, note: None, step, subject }, None)
                .await?;
        }
    }
}

/// Starts a repair and gives it the incident in one commit, so that two callers share one run.
pub(super) async fn start(
    app: &App,
    workflow: &str,
    fingerprint: &str,
    inputs: Map<String, Value>,
) -> Result<RunId> {
    let workflow = app.catalog.find(workflow)?;
    let attempt = async |mut commit| {
        let stored = app.store().read_for(&mut commit, Table::Incidents, fingerprint).await?;
        let mut incident = stored.unwrap_or_else(|| Incident::new(fingerprint));
        if let Some(open) = open_repair(app.store(), &incident).await? {
            return Ok((commit, open));
        }
        let trigger = json!({"incident": {"fingerprint": fingerprint}});
        let run = app.engine.stage(&mut commit, &workflow, inputs.clone(), trigger).await?;
        // A server would run it in its own environment, and not in the caller's.
        Engine::reserve(&mut commit, &run);
        incident.give_to(&run);
        commit.put(Table::Incidents, fingerprint, &incident)?;
        Ok((commit, run))
    };
    app.store().transact(attempt).await
}
