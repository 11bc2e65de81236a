//! Whether an occurrence after a fix is a regression, or only news of the time before it.

use std::collections::HashMap;
use std::path::Path;

use git2::Oid;
use mendloop_adapters::git::Objects;
use mendloop_signals::Signal;
use mendloop_state::{Fix, Timestamp};

use super::tally;

/// What the repository has said so far: whether a release holds a commit.
#[derive(Default)]
pub(super) struct Releases(HashMap<(String, String), Option<bool>>);

impl Releases {
    /// Whether `fix` should have prevented this occurrence.
    pub(super) async fn is_regression(
        &mut self,
        repository: &Path,
        fix: &Fix,
        signal: &Signal,
        at: Timestamp,
    ) -> bool {
        // A time in whole seconds stands for any moment of that second.
        let latest = at.millis() + if at.millis().is_multiple_of(1000) { 999 } else { 0 };
        if latest < fix.at.millis() {
            return false;
        }
        let Some(release) = signal.release.as_deref().map(tally::name) else {
            return true;
        };
        let failed_before = fix.releases.contains(&release);
        let Some(commit) = fix.commit.clone() else {
            return !failed_before;
        };
        let question = (release, commit);
        if !self.0.contains_key(&question) {
            self.0.insert(question.clone(), holds(repository, question.clone()).await);
        }
        self.0[&question].unwrap_or(!failed_before)
    }
}

/// `None` if the release is no commit or tag that the repository knows.
async fn holds(repository: &Path, (release, commit): (String, String)) -> Option<bool> {
    let answer = Objects::with(repository, move |objects| {
        let Some(released) = resolve(objects, &release) else {
            return Ok(None);
        };
        // A commit's whole history is here, so a fix that is not here is not in it.
        let fixed = objects.find(&commit)?;
        fixed.map_or(Ok(false), |fixed| objects.contains(released, fixed)).map(Some)
    });
    answer.await.inspect_err(|cause| tracing::warn!(%cause, "cannot look a release up")).ok()?
}

/// Reads `1.4.2`, `v1.4.2`, `shop@1.4.2`, `1.4.2+9f3c2ab` and a commit's hash. A branch moves, so
/// it is no release; and a sender's text is never taken for a revision expression.
fn resolve(objects: &Objects, release: &str) -> Option<Oid> {
    let version = release.rsplit('@').next()?;
    let (number, build) = version.split_once('+').unwrap_or((version, version));
    let hashed = || {
        let is_hash = build.len() >= 7 && build.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then(|| objects.0.find_commit_by_prefix(build).ok())?
    };
    let tagged = |name: &str| {
        objects.0.find_reference(&format!("refs/tags/{name}")).ok()?.peel_to_commit().ok()
    };
    let found = tagged(release).or_else(hashed).or_else(|| tagged(number));
    found.or_else(|| tagged(&format!("v{number}"))).map(|commit| commit.id())
}
