//! Runs that leave no trace in the project's store.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use mendloop_engine::{Drive, Engine, RunView, Start, Workflow};
use mendloop_state::{LocalStore, Store};
use serde_json::{Map, Value};
use tempfile::TempDir;

use super::catalog::Catalog;
use super::{Failure, Result};

/// A store that is deleted with this value.
pub(super) struct Scratch<'a> {
    pub catalog: &'a Catalog,
    store: Arc<dyn Store>,
    folder: TempDir,
}

impl<'a> Scratch<'a> {
    pub(super) async fn open(catalog: &'a Catalog) -> Result<Self> {
        let folder = tempfile::tempdir().map_err(Failure::broken)?;
        Ok(Self { catalog, store: Arc::new(LocalStore::open(folder.path()).await?), folder })
    }

    /// An engine runs the very workflow that it is given, so each run has its own. It is silent,
    /// because its progress would differ from one time to the next.
    pub(super) async fn run(&self, workflow: Workflow, start: Start) -> Result<RunView> {
        let workflow = workflow.with_run_folders_in(self.folder.path().join("runs"));
        let spool = self.folder.path().join("spool");
        let engine = Engine::new(
            Arc::clone(&self.store),
            self.catalog.kinds.clone(),
            spool,
            Box::new(|_, _| ()),
        );
        Ok(engine.run(&Arc::new(workflow), start, &Drive::default()).await?.run.view())
    }
}

/// Runs only the steps that are safe to repeat, of which `wanted` must be some, and names them.
/// The others are held back, and give their `outputs`.
pub(crate) async fn rerun(
    catalog: &Catalog,
    file: &Path,
    start: Start,
    outputs: &Map<String, Value>,
    wanted: &[String],
) -> Result<(RunView, BTreeSet<String>)> {
    let (workflow, running) = catalog.read(file)?.rehearsal(outputs);
    if let Some(step) = wanted.iter().find(|step| !running.contains(*step)) {
        let hint = "it must exist, have `rerun = true`, and read only outputs that are rerun or given with --outputs";
        return Err(Failure::input(format!("`{step}` would not run"), hint));
    }
    Ok((Scratch::open(catalog).await?.run(workflow, start).await?, running))
}
