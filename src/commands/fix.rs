//! `mendloop fix`.

use std::path::Path;

use mendloop_engine::{Engine, Request, RunView};
use mendloop_state::{Commit, Incident, RunId, StoreError, Table};
use mendloop_steps::{Sighting, Target, open_repair};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::resume::resume;
use crate::app::App;
use crate::config::{self, Config};
use crate::failure::{Exit, Failure, Result};
use crate::ui::{Ui, brief};

const LISTED: usize = 20;

/// Run a command, and repair it if it fails; called again, it resumes that repair
#[derive(clap::Args, Default)]
#[command(after_help = "Example: mendloop fix --check 'make lint' -- pytest -x")]
pub(crate) struct Args {
    /// What must also pass on the fix [default: repo.check]
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// The branch or commit to repair [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// A commit on which the command passed, to shorten the bisection
    #[arg(long, value_name = "REV", conflicts_with = "no_bisect")]
    good: Option<String>,
    /// Do not look for the commit that broke it
    #[arg(long)]
    no_bisect: bool,
    /// Run the command until it fails, up to N times; for a failure that does not always show
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    repeat: Option<u32>,
    /// Approve the proposal without asking; a patch that changes its judge still waits
    #[arg(long, short)]
    yes: bool,
    /// The failing command; a single argument with spaces goes to `sh -c`
    #[arg(required = true, last = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Args {
    pub(super) fn approved(command: &[&str]) -> Self {
        Self {
            yes: true,
            command: command.iter().map(|word| (*word).to_owned()).collect(),
            ..Self::default()
        }
    }

    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let config = Config::here()?;
        // Before anything is created in a folder that cannot be repaired.
        Target::at(&config.project, self.base.as_deref()).await?;
        let app = App::open(ui, config).await?.catch_signals()?;
        match self.repair(&app, &config::current_folder()?).await {
            Ok(Some(run)) => app.report(&run),
            Ok(None) => {
                let nothing = json!({
                    "id": null, "workflow": "repair", "status": "succeeded",
                    "waiting_for": null, "outcome": "nothing-to-do", "steps": [],
                });
                ui.result(&nothing, || match self.repeat {
                    Some(times) => format!("The command passed {times} times. There is nothing to fix."),
                    None => "The command passes. There is nothing to fix.\nIf it fails only some of the time, add --repeat 100.".into(),
                })?;
                Ok(Exit::Done)
            }
            Err(_) if app.shutdown.is_cancelled() => Ok(Exit::Interrupted),
            Err(failure) => Err(failure),
        }
    }

    /// Takes the repair as far as it can go. There is none if the command passes.
    pub(super) async fn repair(&self, app: &App, folder: &Path) -> Result<Option<RunView>> {
        let mut target = self.aim(app, folder).await?;
        let good = match &self.good {
            Some(revision) => Some(target.known_good(&app.project, revision).await?),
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
            app.ui.say(format!(
                "Resuming run {open}. To start afresh, first run `mendloop cancel {open}`."
            ));
            let run = self.follow(app, &open).await?;
            // After a merge, the question is again whether the command passes.
            if !run.good {
                return Ok(Some(run));
            }
            app.ui.say(format!("Run {open} ended with its fix merged."));
        }

        let line =
            app.project.redactor().redact(&target.command_line().unwrap_or_default()).into_owned();
        let mut seen = None;
        if self.is_checked_out(app, &target).await {
            app.ui.say(format!("Running `{line}`."));
            let Some(failure) = Sighting::here(&app.project, &target, &app.shutdown).await? else {
                return Ok(None);
            };
            let said: String =
                failure.last_lines().map(|line| format!("\n{:10}| {}", "", brief(line))).collect();
            app.ui.say(format!("It ends with {}.{said}", failure.ending()));
            let say = |sentence: &str| app.ui.say(sentence);
            let edited;
            (target, edited) =
                target.with_reproduction(&app.project, &failure, &app.shutdown, &say).await?;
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
        if target.check.is_none() && !self.yes && app.ui.can_ask() {
            target.check = super::ask_check::ask(app, &target).await?;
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
        let run = start(app, &target.fingerprint(), inputs).await?;
        app.ui.say(format!("Repairing it as run {run}."));
        self.follow(app, &run).await.map(Some)
    }

    /// Whether running the command here says anything about the target.
    async fn is_checked_out(&self, app: &App, target: &Target) -> bool {
        self.base.is_none()
            || Target::at(&app.project, None).await.is_ok_and(|head| head.base == target.base)
    }

    /// An open repair keeps the base and the check that it started with, and both may be out of date.
    async fn is_worth_resuming(&self, app: &App, open: &RunId, target: &Target) -> Result<bool> {
        let run = app.engine.load(open).await?.view();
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
        app.ui.say(format!(
            "{} has moved since run {open} began at {:.10}.",
            target.branch,
            started.head()
        ));
        let passes = self.is_checked_out(app, target).await
            && Sighting::here(&app.project, target, &app.shutdown).await?.is_none();
        if passes {
            app.ui.say(format!("That run is no longer needed: `mendloop cancel {open}` ends it."));
        }
        Ok(!passes)
    }

    async fn aim(&self, app: &App, folder: &Path) -> Result<Target> {
        if self.check.as_ref().is_some_and(|check| check.trim().is_empty()) {
            return Err(Failure::input("--check is empty", "give a command, or leave it out"));
        }
        let mut target = Target::at(&app.project, self.base.as_deref()).await?;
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
        let inside = folder.strip_prefix(app.project.root()).map_err(Failure::at(folder))?;
        target.folder = inside.to_string_lossy().into_owned();
        target.repeat = self.repeat.map(|times| times as usize);
        target.check = self.check.clone().or(target.check);
        for text in self.command.iter().chain(&self.check) {
            app.refuse_secret("the command", text)?;
        }
        Ok(target)
    }

    /// Drives the run, and answers its questions for as long as there is someone to ask.
    async fn follow(&self, app: &App, id: &RunId) -> Result<RunView> {
        loop {
            let run = resume(app, id, &app.how()).await?;
            let Some(wait) = run.waits.iter().find(|wait| wait.subject.is_some()) else {
                return Ok(run);
            };
            let (approved, by) = if self.yes && wait.what == "approval" {
                (true, "policy: --yes".to_owned())
            } else if app.ui.can_ask() {
                let Some(approved) = ask(app, &wait.summary).await? else {
                    return Ok(run);
                };
                (approved, app.person())
            } else {
                return Ok(run);
            };
            let (step, subject) = (Some(wait.step.clone()), wait.subject.clone());
            app.engine
                .request(id, &Request::Decide { approved, by, note: None, step, subject })
                .await?;
        }
    }
}

/// A person's yes or no, or `None` if they would rather decide later.
async fn ask(app: &App, summary: &str) -> Result<Option<bool>> {
    const QUESTION: &str = "Approve? [y]es, [n]o, or Enter to decide later: ";
    let mut question = format!("\n{}\n\n{QUESTION}", summary.trim_end());
    loop {
        let answer = app.shutdown.run_until_cancelled(app.ui.ask(&question)).await.transpose()?;
        match answer.as_deref() {
            Some("y" | "yes") => return Ok(Some(true)),
            Some("n" | "no") => return Ok(Some(false)),
            Some("") | None => return Ok(None),
            Some(_) => question = QUESTION.into(),
        }
    }
}

/// Starts a repair and gives it the incident in one commit, so that two callers share one run.
async fn start(app: &App, fingerprint: &str, inputs: Map<String, Value>) -> Result<RunId> {
    let workflow = app.catalog.find("repair")?;
    loop {
        let (stored, mut commit) =
            (app.store().read(Table::Incidents, fingerprint).await?, Commit::default());
        commit.expect(Table::Incidents, fingerprint, stored.as_ref().map(|stored| &stored.row));
        let mut incident = stored.map_or_else(|| Incident::new(fingerprint), |stored| stored.value);
        if let Some(open) = open_repair(app.store(), &incident).await? {
            return Ok(open);
        }
        let run = app
            .engine
            .stage(
                &mut commit,
                &workflow,
                inputs.clone(),
                json!({"incident": {"fingerprint": fingerprint}}),
            )
            .await?;
        // A server would run it in its own environment, and not in the caller's.
        Engine::reserve(&mut commit, &run);
        incident.give_to(&run);
        commit.put(Table::Incidents, fingerprint, &incident)?;
        match app.store().commit(commit).await {
            Err(StoreError::Conflict(_)) => {}
            result => return Ok(result.map(|()| run)?),
        }
    }
}
