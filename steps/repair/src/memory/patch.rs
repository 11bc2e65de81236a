//! Tries a patch that was merged before on a failure that has returned.

use std::sync::Arc;

use mendloop_adapters::checkout::Checkout;
use mendloop_adapters::git::{Git2, Objects, short};
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::Context;
use mendloop_state::{Artifact, Lesson, Store};
use mendloop_steps::error::{Blame, Result};
use mendloop_steps::process;
use serde::Serialize;

use super::Question;
use super::outcome::{MERGED, REVERTED};
use super::recall::was_refused;
use crate::report::Report;

const TRIED: usize = 3;

/// A proposal that needs no model, and the commit that carries it out.
#[derive(Debug, Serialize)]
pub(crate) struct Remembered {
    report: Report,
    commit: String,
}

async fn read(store: &Arc<dyn Store>, patch: &Artifact) -> Result<Vec<u8>> {
    let path = store.fetch(patch).await?;
    tokio::fs::read(&path).await.at(&path)
}

/// A commit on `base` with the change that `patch` made to `origin`, if that merges cleanly.
fn carry(objects: &Objects, patch: &[u8], origin: &str, base: &str) -> Git2<Option<String>> {
    let origin = if objects.find(origin)?.is_some() { origin } else { base };
    let before = objects.commit(origin)?.tree()?;
    let now = objects.commit(base)?.tree()?;
    let applied = git2::Diff::from_buffer(patch)
        .and_then(|diff| objects.0.apply_to_tree(&before, &diff, None));
    let Ok(mut applied) = applied else {
        return Ok(None);
    };
    let after = objects.0.find_tree(applied.write_tree_to(&objects.0)?)?;
    let mut merged = objects.0.merge_trees(&before, &now, &after, None)?;
    if merged.has_conflicts() {
        return Ok(None);
    }
    let commit = objects.commit_index(base, &mut merged, "A remembered patch")?;
    Ok((!objects.same_tree(base, &commit)?).then_some(commit))
}

/// Finds a patch that was merged for this fingerprint, still applies, and cures the failure now.
pub(crate) async fn replay<'a>(
    mirror: &'a Mirror<'a>,
    target: &'a Target,
    question: &Question<'_>,
    context: &Context,
) -> Result<Option<Remembered>> {
    let store = context.store();
    let mut tried = Vec::new();
    let earlier = question.earlier(store).await?;
    for (age, lesson) in earlier.iter().enumerate() {
        let Some(patch) = lesson.patch.as_ref().filter(|_| lesson.reached(MERGED).is_some()) else {
            continue;
        };
        let is_refused =
            earlier[..age].iter().any(|newer| was_refused(newer) && newer.fix == lesson.fix);
        if is_refused || tried.contains(&patch) || tried.len() == TRIED {
            continue;
        }
        tried.push(patch);
        let patch = read(store, patch).await?;
        let base = target.base.clone();
        let origin = lesson.base.clone().unwrap_or_else(|| base.clone());
        let carried =
            mirror.objects(move |objects| match carry(objects, &patch, &origin, &base)? {
                Some(commit) => Ok(Some((objects.changes(&base, &commit)?, commit))),
                None => Ok(None),
            });
        let Some((changes, commit)) = carried.await? else {
            mirror.env.say(format!("The patch of run {} no longer applies.", lesson.run));
            continue;
        };
        mirror.env.say(format!("Trying the patch of run {}.", lesson.run));
        if cures(mirror, target, &commit).await? {
            let files = changes.iter().map(|it| Report::cite(&it.path, it.old.is_none())).collect();
            return Ok(Some(Remembered { report: report(lesson, target, files), commit }));
        }
        mirror.env.say("It does not cure this failure.");
    }
    Ok(None)
}

/// A quick try that spares a person a proposal that cannot work. It is no proof.
async fn cures<'a>(mirror: &'a Mirror<'a>, target: &'a Target, commit: &str) -> Result<bool> {
    let place = format!("the remembered patch ({})", short(commit));
    let checkout = Checkout::patched(mirror, target, commit).await?;
    if checkout.set_up(&place).await?.is_some() {
        return Ok(false);
    }
    let failing = target.command.clone().map(|command| (command, target.folder.as_str()));
    let check = target.check.as_deref().map(|check| (process::script(check), ""));
    match failing.or(check) {
        Some((command, folder)) => Ok(checkout.run(&command, folder, &place).await?.exit.passed()),
        None => Ok(false),
    }
}

fn report(lesson: &Lesson, target: &Target, files: Vec<String>) -> Report {
    let verification: Vec<String> =
        target.command_line().into_iter().chain(target.check.clone()).collect();
    let mut risk = lesson.risk.clone().unwrap_or_else(|| "medium".into());
    let mut summary = format!("Apply the fix of run {} again", lesson.run);
    // Somebody may have had a reason, so no policy for low risks should wave it through.
    if lesson.outcome == REVERTED {
        summary += ", although it was reverted";
        risk = if risk == "low" { "medium".into() } else { risk };
    }
    Report {
        ready: true,
        root_cause: format!(
            "The fix of run {} is no longer in place. The cause then: {}",
            lesson.run,
            lesson.cause.as_deref().map_or("not recorded", first_cause)
        ),
        proposed_fix: lesson.fix.clone().unwrap_or_else(|| summary.clone()),
        pattern: lesson.pattern.clone().unwrap_or_default(),
        acceptance: verification.iter().map(|command| format!("`{command}` passes.")).collect(),
        scopes: vec!["repo:write".into()],
        summary,
        files,
        verification,
        risk,
        ..Report::default()
    }
}

/// The cause without the preamble that an earlier replay gave it.
fn first_cause(cause: &str) -> &str {
    cause.rsplit("The cause then: ").next().unwrap_or(cause)
}
