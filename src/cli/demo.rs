//! `mendloop demo`: the ordinary repair loop, on a repository that `demo.sh` builds.

use std::path::{Path, PathBuf};

use super::Exit;
use super::ui::Ui;
use crate::app::ask_check::Nobody;
use crate::app::repair::Repair;
use crate::config::Config;
use crate::failure::{Failure, Result};

/// Show the whole repair loop on a sample repository
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop demo")]
pub(super) struct Args {
    /// A new or empty folder for it [default: a temporary one]
    dir: Option<PathBuf>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let root = self.folder()?;
        ui.say(format!(
            "Building a repository whose nightly job is broken, in {}.",
            root.display()
        ));
        shell(&root, include_str!("demo.sh"), "").await?;
        let app = ui.open(Config::of(&root)?).await?.catch_signals()?;

        ui.say("$ mendloop fix --yes -- sh jobs/nightly.sh");
        let run = Repair::approved(&["sh", "jobs/nightly.sh"]).run(&Nobody, &app, &root).await?;
        let run = run.ok_or_else(|| Failure::broken("the demo's job should have failed"))?;
        let said = |step: &str, field: &str| {
            let output = &run.steps.iter().find(|other| other.name == step)?.output;
            output.pointer(field)?.as_str()
        };
        let Some(branch) = said("pull_request", "/branch") else {
            return ui.report(&app, &run);
        };
        ui.say(format!("$ git merge {branch}"));
        shell(&root, "git merge --quiet --ff-only \"$1\" && sh jobs/nightly.sh", branch).await?;
        ui.say("$ mendloop resume");
        let ended = app.resume(&run.summary.id, &app.how()).await?;
        if !ended.good {
            return ui.report(&app, &ended);
        }
        ui.result(&ended, || {
            let [culprit, proof, issue, pull] = [
                said("evidence", "/bisection/culprit/subject"),
                said("verify", "/proof"),
                said("issue", "/url"),
                said("pull_request", "/url"),
            ]
            .map(Option::unwrap_or_default);
            let fix = said("proposal", "/summary").unwrap_or_default();
            let id = &run.summary.id;
let root = root.display();
            format!(
                "The nightly job passes again. The fix is merged, and its lesson is stored.\n\n  \
                 Broken by:     {culprit}\n  Fix:           {fix}\n  Proof:         {proof}\n  Issue:         {issue}\n  Pull request:  {pull}\n\n\
                 Look around:\n  cd {root}\n  git show\n  mendloop show {id}\n  mendloop verify {id}\n  mendloop memory\n\n\
                 Then, in your own repository: mendloop fix -- COMMAND"
            )
        })?;
        Ok(Exit::Done)
    }

    fn folder(self) -> Result<PathBuf> {
        let folder = match self.dir {
            Some(folder) => folder,
            None => tempfile::tempdir().map_err(Failure::broken)?.keep().join("mendloop-demo"),
        };
        let unusable = |cause: String| {
            Failure::input(format!("{}: {cause}", folder.display()), "name a new or empty folder")
        };
        let listing = std::fs::create_dir_all(&folder).and_then(|()| folder.read_dir());
        if listing.map_err(|cause| unusable(cause.to_string()))?.next().is_some() {
            return Err(unusable("the folder is not empty".into()));
        }
        folder.canonicalize().map_err(Failure::at(&folder))
    }
}

/// Runs a script that no git configuration of the user's can change.
async fn shell(folder: &Path, script: &str, argument: &str) -> Result<()> {
    let mut command = tokio::process::Command::new("sh");
    command.args(["-ec", script, "demo", argument]).current_dir(folder).env_clear();
    command
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1");
    let output = command.output().await.map_err(Failure::at(Path::new("sh")))?;
    match output.status.success() {
        true => Ok(()),
        false => Err(Failure::broken(format!(
            "the demo, which needs git and sh, failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ))),
    }
}
