//! Secrets that a patch adds. One that the base holds already is not the patch's doing.

use mendloop_adapters::checkout::Written;
use mendloop_adapters::git::{Git2, Objects};
use mendloop_adapters::mirror::Mirror;
use mendloop_signals::Redactor;
use mendloop_steps::error::Result;

use super::{edit, sources};

/// Why these files may not be committed on `base`, if they hold a secret that it does not.
pub(crate) async fn in_files(
    mirror: &Mirror<'_>,
    base: &str,
    files: Vec<Written>,
) -> Result<Option<String>> {
    let redactor = mirror.env.project.redactor.clone();
    let base = base.to_owned();
    mirror.objects(move |objects| first_new(objects, &redactor, &base, &files)).await
}

/// The same for a commit, and for each commit that leads to it.
pub(crate) async fn in_commits(
    mirror: &Mirror<'_>,
    base: &str,
    commit: &str,
) -> Result<Option<String>> {
    let commits = [base, commit].map(str::to_owned);
    let files = mirror.objects(move |objects| {
        let mut files = Vec::new();
        for step in objects.first_parents(&commits[1], Some(&commits[0]))? {
            for change in objects.changes(&commits[0], &step.to_string())? {
                files.push(Written {
                    bytes: sources::bytes(objects, change.new)?,
                    path: change.path,
                });
            }
        }
        Ok(files)
    });
    in_files(mirror, base, files.await?).await
}

fn first_new(
    objects: &Objects,
    redactor: &Redactor,
    base: &str,
    files: &[Written],
) -> Git2<Option<String>> {
    let tree = objects.commit(base)?.tree()?;
    for Written { path, bytes } in files {
        for secret in redactor.certain(bytes) {
            let value = &bytes[secret.clone()];
            let own = tree.get_path(path.as_ref()).map(|entry| entry.id()).into_iter();
            let holds = |id| {
                objects
                    .0
                    .find_blob(id)
                    .is_ok_and(|blob| memchr::memmem::find(blob.content(), value).is_some())
            };
            if own.into_iter().any(holds)
                || sources::files(objects, base)?.into_iter().any(|(_, id)| holds(id))
            {
                continue;
            }
            let kind = if redactor.holds_configured(value) {
                "a configured secret"
            } else {
                "a token or key of a known format"
            };
            let line = 1 + memchr::memchr_iter(b'\n', &bytes[..secret.start]).count();
            let place = redactor.redact(path);
            return Ok(Some(format!(
                "the patch adds {kind} at `{place}:{line}`, and was not stored; take it out, and read it from the environment"
            )));
        }
    }
    Ok(None)
}

/// The added lines that only look as if they held a secret, as `path:line`.
pub(crate) async fn guesses(mirror: &Mirror<'_>, base: &str, commit: &str) -> Result<Vec<String>> {
    let redactor = mirror.env.project.redactor.clone();
    let commits = [base, commit].map(str::to_owned);
    let found = mirror.objects(move |objects| {
        let mut places = Vec::new();
        for change in objects.changes(&commits[0], &commits[1])? {
            let new = objects.text(change.new)?.unwrap_or_default();
            let lines: Vec<&str> = new.lines().collect();
            let hunks = edit::hunks(&sources::bytes(objects, change.old)?, new.as_bytes())?;
            let mut added = hunks.into_iter().flat_map(|hunk| hunk.new);
            let guessed = added.find(|&at| redactor.redact(lines[at]) != lines[at]);
            places.extend(guessed.map(|at| format!("{}:{}", change.path, at + 1)));
        }
        Ok(places)
    });
    found.await
}
