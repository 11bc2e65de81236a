//! Whether work can start: the token, its access, the checkout, and the base against its remote.

use std::time::Duration;

use mendloop_engine::StepError;
use mendloop_state::Timestamp;
use tokio_util::sync::CancellationToken;

use super::hosted::Hosted;
use super::settings::ForgeKind;
use super::{Forge, Pulls, Remote};
use crate::bench::Bench;
use crate::doctor::{Check, Health};
use crate::error::Result;
use crate::git::{Git, Objects, short};
use crate::proof::Judge;
use crate::{Project, Target, target};

const LOOK_AGAIN: Duration = Duration::from_secs(300);

/// The commit of `branch` to repair. On a hosted forge it must be the remote's, from a clean
/// checkout: a pull request would otherwise carry unpushed commits, or a proof would be of old code.
pub(crate) async fn agreed_base(
    project: &Project,
    branch: &str,
    base: String,
    is_named: bool,
) -> Result<String> {
    let Some(remote) = Remote::of(project)? else {
        return Ok(base);
    };
    let cancel = CancellationToken::new();
    let bench = Bench::apart(project, &cancel, &|_| ());
    // In a run this is a wait, so nothing is lost and the run goes on once it is put right.
    let unready = |why: String| StepError::poll("checkout", why, Timestamp::now() + LOOK_AGAIN);
    let follows = is_named && project.settings.forge.follow_remote;
    let mut edited = if follows { Vec::new() } else { target::uncommitted(&bench).await? };
    // A new test is taken along, and the configuration is read from the user's folder anyway.
    let judge = Judge::new(project, &Target::default())?;
    edited.retain(|path| {
        let text = || std::fs::read_to_string(project.root.join(path)).unwrap_or_default();
        let has_tests = judge.is_test(path) || (path.ends_with(".rs") && text().contains("test]"));
        !has_tests && path != "mendloop.toml"
    });
    if let Some(first) = edited.first() {
        let more = if edited.len() > 1 {
            format!(" and {} more", edited.len() - 1)
        } else {
            String::new()
        };
        return Err(unready(format!(
            "the checkout has uncommitted changes ({first}{more}); commit and push them, or run `git stash`"
        )));
    }
    let Some(tip) = remote.tip(Git::new(&bench, &project.root), branch).await? else {
        return Err(unready(format!(
            "the forge has no branch {branch}; run `git push -u origin {branch}`"
        )));
    };
    if tip == base || follows {
        return Ok(tip);
    }
    let (ours, theirs) = (base.clone(), tip.clone());
    let is_ahead = Objects::with(&project.root, move |objects| {
        objects.find(&theirs)?.map_or(Ok(false), |theirs| objects.contains(ours.parse()?, theirs))
    });
    let way_out = match is_ahead.await? {
        true => format!("git push origin {branch}"),
        false => format!("git switch {branch} && git pull origin {branch}"),
    };
    Err(unready(format!(
        "{branch} is at {} here and at {} on the forge; run `{way_out}`",
        short(&base),
        short(&tip)
    )))
}

/// An error's message has its way out after its last semicolon.
fn check(name: &'static str, result: Result<String>) -> Check {
    const ELSE: &str = "check `[forge]` in mendloop.toml, and that the forge is up";
    match result.map_err(|error| error.to_string()) {
        Ok(detail) => Check::ok(name, detail),
        Err(error) => {
            let (cause, remedy) = error.rsplit_once("; ").unwrap_or((&error, ELSE));
            Check::failed(name, cause, remedy)
        }
    }
}

/// Checks the forge, with reads only. It stops at a fault that the later checks would repeat.
pub(crate) async fn diagnose(project: &Project) -> Vec<Check> {
    if super::is_local(project) {
        let folder = project.data().join("forge");
        return vec![check("forge", Ok(format!("local, in {}", folder.display())))];
    }
    let forge = match Hosted::new(project) {
        Ok(forge) => forge,
        Err(error) => return vec![check("forge", Err(error))],
    };
    let address = forge.address();
    let user = forge.me().await.map(|me| {
        let me = me.map(|me| format!(", as {me}")).unwrap_or_default();
        format!("{} on {}{me}", address.repo, address.api)
    });
    let mut checks = vec![check("forge", user)];
    if checks[0].status == Health::Ok {
        checks.push(check("access", access(&forge).await));
        let base = Target::at(project, project.settings.repo.base.as_deref()).await;
        let agrees = |target: Target| {
            format!("{} is at {} on the forge", target.branch, short(&target.base))
        };
        checks.push(check("remote", base.map(agrees)));
    }
    checks
}

async fn access(forge: &Hosted<'_>) -> Result<String> {
    let (address, repository) = (forge.address(), forge.repository().await?);
    let (repo, is_gitea) = (&address.repo, address.kind == ForgeKind::Gitea);
    let scopes = match is_gitea {
        true => "write:repository, write:issue and read:user",
        false => {
            "write on Contents, Issues and Pull requests, and read on Actions and Commit statuses"
        }
    };
    let fault = match &repository.permissions {
        _ if repository.archived == Some(true) => "is archived; unarchive it",
        _ if repository.has_issues == Some(false) => {
            "has issues turned off; turn them on in its settings"
        }
        Some(may) if !may.push => "is read-only for the token's user; give that user write access",
        Some(may) if is_gitea && !may.admin => {
            "tells only its administrators who may write, which labels and approvals rest on; make the token's user one"
        }
        _ => {
            let reads = async { forge.own_issues().await.and(forge.pulls(Pulls::Open).await) };
            return match reads.await {
                Ok(_) => Ok(format!(
                    "its user can write; a read cannot show that the token has {scopes}"
                )),
                Err(cause) => Err(StepError::fatal(format!("{cause}; the token needs {scopes}"))),
            };
        }
    };
    Err(StepError::fatal(format!("{repo} {fault}")))
}
