//! What a run printed and what it changed. Either may be huge, so they are read in parts.

use std::io::{self, SeekFrom};
use std::path::Path;

use mendloop_adapters::git;
use mendloop_engine::RunView;
use mendloop_state::Artifact;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, Take};

use super::App;
use crate::failure::{Failure, Fault, Result};

const MAX_DIFF: usize = 2 << 20;

/// `patch` is what was verified, `prepared` is what triage has ready, and `culprit` is the commit
/// that broke it.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Diff {
    #[default]
    Patch,
    Prepared,
    Culprit,
}

/// How a step's output refers to a change.
#[derive(Deserialize)]
#[serde(untagged)]
enum Held {
    Patch(Artifact),
    Commit(String),
}

impl Held {
    fn hash(&self) -> &str {
        match self {
            Self::Patch(Artifact { hash, .. }) | Self::Commit(hash) => hash,
        }
    }
}

impl App {
    /// A change as redacted text, and whether it was cut short. With `hash`, it is that one or none.
    pub(crate) async fn diff(
        &self,
        run: &RunView,
        of: Diff,
        hash: Option<&str>,
    ) -> Result<(String, bool)> {
        let field = match of {
            Diff::Patch => "/patch",
            Diff::Prepared => "/prepared",
            Diff::Culprit => "/bisection/culprit/commit",
        };
        let mut said = run.steps.iter().rev().filter_map(|step| step.output.pointer(field));
        let held = said.find_map(|value| Held::deserialize(value).ok());
        let text = match held.filter(|held| hash.is_none_or(|hash| hash == held.hash())) {
            Some(Held::Patch(patch)) => Some(
                read_part(&self.store().fetch(&patch).await?, |_| 0, MAX_DIFF as u64 + 1).await?.0,
            ),
            Some(Held::Commit(id)) => {
                git::show(&self.project, &id, MAX_DIFF + 1).await.map_err(Failure::broken)?
            }
            None => None,
        };
        let mut text = text.ok_or_else(|| {
            let id = &run.summary.id;
            let hint = format!("see how far it got with `mendloop show {id}`");
            Fault::Missing.because(format!("run {id} has no such diff"), hint)
        })?;
        let is_cut = text.len() > MAX_DIFF;
        if is_cut {
            // Half a line could be half a secret, which the redactor would not know.
            text.truncate(text[..MAX_DIFF].iter().rposition(|byte| *byte == b'\n').unwrap_or(0));
        }
        let text = self.project.redactor.redact(&String::from_utf8_lossy(&text)).into_owned();
        Ok((text, is_cut))
    }
}

/// Up to `limit` bytes of a file, from where `start` says for its size, and that size.
/// What a running step writes after that is left for the next reading.
pub(crate) async fn open_part(
    path: &Path,
    start: impl FnOnce(u64) -> u64,
    limit: u64,
) -> Result<(Take<File>, u64)> {
    let opened = async {
        let mut file = File::open(path).await?;
        let size = file.metadata().await?.len();
        let offset = file.seek(SeekFrom::Start(start(size).min(size))).await?;
        io::Result::Ok((file.take(limit.min(size - offset)), size))
    };
    opened.await.map_err(Failure::at(path))
}

/// The same, in memory.
pub(crate) async fn read_part(
    path: &Path,
    start: impl FnOnce(u64) -> u64,
    limit: u64,
) -> Result<(Vec<u8>, u64)> {
    let (mut part, size) = open_part(path, start, limit).await?;
    let mut bytes = Vec::new();
    part.read_to_end(&mut bytes).await.map_err(Failure::at(path))?;
    Ok((bytes, size))
}
