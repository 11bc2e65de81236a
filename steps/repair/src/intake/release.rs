//! Whether an occurrence after a fix is a regression, or only news of the time before it.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use git2::Oid;
use mendloop_adapters::checkout::Checkout;
use mendloop_adapters::git::Objects;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::repo::RepoSettings;
use mendloop_adapters::target::Target;
use mendloop_signals::Signal;
use mendloop_state::{Fix, Origin, Table, Timestamp};
use mendloop_steps::error::Result;
use mendloop_steps::{StepEnv, process};
use tokio_util::sync::CancellationToken;

use super::{Feed, Intake, IntakeSettings, Source, tally};
use crate::aim;

/// A sender over HTTP does not wait for ever.
const CALLER_S_PATIENCE: Duration = Duration::from_secs(20);

/// What is known so far: whether a release holds a commit, and whether a command still fails with a commit.
#[derive(Default)]
pub(super) struct Releases(HashMap<(String, String), Option<bool>>, HashMap<String, bool>);

impl Releases {
    /// Whether `fix` should have prevented this occurrence.
    pub(super) async fn is_regression(
        &mut self,
        intake: Intake<'_>,
        fix: &Fix,
        signal: &Signal,
        origin: &Origin,
        at: Timestamp,
    ) -> bool {
        // A time in whole seconds stands for any moment of that second.
        let latest = at.millis() + if at.millis().is_multiple_of(1000) { 999 } else { 0 };
        if latest < fix.at.millis() {
            return false;
        }
        let Some(release) = signal.release.as_deref().map(tally::name) else {
            let is_deployed =
                at.since(fix.at) >= intake.project.settings::<IntakeSettings>().deploy_within.0;
            return is_deployed || self.still_fails(intake, fix, origin).await;
        };
        let failed_before = fix.releases.contains(&release);
        let Some(commit) = fix.commit.clone() else {
            return !failed_before;
        };
        let question = (release, commit);
        if !self.0.contains_key(&question) {
            self.0.insert(question.clone(), holds(&intake.project.root, question.clone()).await);
        }
        self.0[&question].unwrap_or(!failed_before)
    }

    /// Whether the source's own command fails on the base with the fix in it. What cannot be tried does not.
    async fn still_fails(&mut self, intake: Intake<'_>, fix: &Fix, origin: &Origin) -> bool {
        let Some((command, merged)) = origin.reproduce.as_ref().zip(fix.commit.as_ref()) else {
            return false;
        };
        let question = format!("{merged} {command}");
        if !self.1.contains_key(&question) {
            let fails = try_on_base(intake, origin, command, merged).await;
            self.1.insert(
                question.clone(),
                fails
                    .inspect_err(|cause| tracing::warn!(%cause, "cannot try a fix on the base"))
                    .unwrap_or(false),
            );
        }
        self.1[&question]
    }
}

/// Each commit is tried once.
async fn try_on_base(
    intake: Intake<'_>,
    origin: &Origin,
    command: &str,
    merged: &str,
) -> Result<bool> {
    let project = intake.project;
    let cancel = CancellationToken::new();
    let env = StepEnv::apart(project, &cancel, &|_| ());
    let mirror = Mirror::holding(&env, merged).await?;
    let branch = project.settings::<RepoSettings>().base.clone().unwrap_or_else(|| "HEAD".into());
    let head = Objects::with(&project.root, move |objects| objects.find(&branch))
        .await?
        .map_or(merged.into(), |id| id.to_string());
    mirror.fetch(&head).await?;
    let base = if mirror.descends(&head, merged).await? { head } else { merged.into() };
    let key = format!("tried on the base/{}", blake3::hash(command.as_bytes()));
    let store = intake.engine.store();
    if let Some(known) =
        store.read::<(String, bool)>(Table::Notes, &key).await?.filter(|it| it.value.0 == base)
    {
        return Ok(known.value.1);
    }
    let target = Target { base, command: Some(process::script(command)), ..aim::blank(project) };
    let trial = env.tidy(async {
        let checkout = Checkout::fresh(&mirror, &target, &target.base).await?;
        checkout.must_set_up("the base").await?;
        let exit = checkout.run(&process::script(command), "", "the base").await?.exit;
        Ok(!exit.passed() && !exit.is_inconclusive())
    });
    let is_http = project
        .settings::<Vec<Source>>()
        .iter()
        .any(|it| matches!(it.feed, Feed::Http) && Some(&it.name) == origin.source.as_ref());
    let give_up = async {
        tokio::time::sleep(CALLER_S_PATIENCE).await;
        cancel.cancel();
        std::future::pending().await
    };
    let fails = tokio::select! {
        fails = trial => fails.or_else(|cause| if cancel.is_cancelled() { Ok(false) } else { Err(cause) })?,
        never = give_up, if is_http => never,
    };
    store
        .update(Table::Notes, &key, |known: &mut (String, bool)| {
            *known = (target.base.clone(), fails)
        })
        .await?;
    Ok(fails)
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
