//! The general kinds of step, one a file: its settings, its output and its `run`.

mod check;
mod file;
mod gate;
mod http;
mod run;
mod set;
mod sleep;
mod wait;
mod workflow;

use std::sync::Arc;

use mendloop_engine::Kinds;
use mendloop_state::RunId;

use crate::Project;
use crate::error::Result;
use crate::step_env::{SCRATCH, remove_folder};
pub use run::env_file::variables_in;
pub use run::shell::has_bash;

/// The general kinds, working on `project`.
pub fn kinds(project: &Arc<Project>) -> Kinds {
    let mut kinds = Kinds::default();
    let project = || Arc::clone(project);
    let swept = project();
    kinds
        .keep_run_folders_in(project().run_files())
        .add(run::Run(project()))
        .add(set::Set)
        .add(gate::Gate)
        .add(sleep::Sleep)
        .add(wait::Wait)
        .add(http::Http(project()))
        .add(workflow::Workflow)
        .add(file::Read(project()))
        .add(file::Write(project()))
        .add(check::Check)
        .on_recovery(move |run| {
            let project = Arc::clone(&swept);
            async move { recover(&project, &run).await }
        });
    kinds
}

/// Ends the processes, and removes the scratch folders, that a dead driver left behind.
async fn recover(project: &Project, run: &RunId) -> Result<()> {
    crate::process::end_run(run).await?;
    match project.run_folder(run) {
        Ok(folder) => remove_folder(&folder.join(SCRATCH)).await,
        // Without a state folder, no checkout was ever made.
        Err(_) => Ok(()),
    }
}
