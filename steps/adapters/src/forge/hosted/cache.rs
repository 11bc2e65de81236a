//! The forge's last answers, for conditional requests. GitHub does not count one that is answered "unchanged".

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use mendloop_steps::Project;
use serde::{Deserialize, Serialize};

const LIFE: Duration = Duration::from_hours(7 * 24);
const SWEEP_EVERY: u64 = 1000;

static WRITTEN: AtomicU64 = AtomicU64::new(0);

#[derive(Serialize, Deserialize)]
pub(super) struct Cached {
    pub etag: String,
    pub link: Option<String>,
    pub body: String,
}

/// One address's place. The forge judges an entry afresh for each token, so it needs no owner.
pub(super) struct Entry(PathBuf);

impl Entry {
    pub(super) fn of(project: &Project, url: &str) -> Self {
        Self(project.data().join("forge-cache").join(&blake3::hash(url.as_bytes()).to_hex()[..32]))
    }

    pub(super) async fn read(&self) -> Option<Cached> {
        serde_json::from_slice(&tokio::fs::read(&self.0).await.ok()?).ok()
    }

    /// An answer that holds a secret is not kept. One that cannot be kept only costs a request.
    pub(super) async fn write(&self, project: &Project, cached: &Cached) {
        let folder = self.0.with_file_name("");
        let is_safe = project.redactor.redact(&cached.body) == cached.body;
        let Some(bytes) =
            serde_json::to_vec(cached).ok().filter(|_| is_safe && project.data().exists())
        else {
            return;
        };
        let file = self.0.clone();
        let written = tokio::task::spawn_blocking(move || {
            std::fs::create_dir_all(&folder)?;
            if WRITTEN.fetch_add(1, Ordering::Relaxed).is_multiple_of(SWEEP_EVERY) {
                let is_old = |entry: &std::fs::DirEntry| {
                    entry
                        .metadata()
                        .and_then(|it| it.modified())
                        .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > LIFE))
                };
                folder
                    .read_dir()?
                    .flatten()
                    .filter(is_old)
                    .try_for_each(|entry| std::fs::remove_file(entry.path()))?;
            }
            let staged = tempfile::NamedTempFile::new_in(&folder)?;
            std::fs::write(&staged, bytes)?;
            staged.persist(file).map(drop).map_err(std::io::Error::from)
        });
        if let Ok(Err(cause)) = written.await {
            tracing::debug!(%cause, "cannot keep the forge's answer");
        }
    }
}
