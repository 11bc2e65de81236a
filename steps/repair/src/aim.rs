//! Chooses the commit and the branch that a repair is aimed at.

use std::time::Duration;

use mendloop_adapters::git::{Git, Objects, short};
use mendloop_adapters::hosting::{ForgeSettings, Remote};
use mendloop_adapters::repo::RepoSettings;
use mendloop_adapters::target::Target;
use mendloop_engine::StepError;
use mendloop_state::Timestamp;
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use tokio_util::sync::CancellationToken;

use crate::judge::Judge;

/// The variables that choose which tools a command finds. A run keeps them, so that resuming it
/// from a shell without the virtual environment cannot change a verdict.
const TOOLCHAIN: [&str; 8] = [
    "PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYTHONPATH",
    "PYENV_VERSION",
    "NODE_PATH",
    "RUSTUP_TOOLCHAIN",
    "CARGO_TARGET_DIR",
];

const LOOK_AGAIN: Duration = Duration::from_secs(300);

/// Aims at `revision`, or else at `HEAD`, with no failing command yet.
///
/// With a hosted forge, the checkout must be clean and the base must be the remote's.
pub async fn at(project: &Project, revision: Option<&str>) -> Result<Target> {
    let root = project.root.display().to_string();
    if !project.root.join(".git").exists() {
        return Err(StepError::fatal(format!(
            "{root} is not in a git repository; run `git init` and commit your files, or try `mendloop demo`"
        )));
    }
    let wanted = revision.map(str::to_owned);
    let found = Objects::with(&project.root, move |objects| {
        let head = objects.0.find_reference("HEAD")?;
        let current =
            head.symbolic_target_bytes().and_then(|name| name.strip_prefix(b"refs/heads/"));
        let named = wanted
            .clone()
            .filter(|name| objects.0.find_branch(name, git2::BranchType::Local).is_ok());
        let branch = named.or(current.map(|name| String::from_utf8_lossy(name).into_owned()));
        Ok((objects.find(wanted.as_deref().unwrap_or("HEAD"))?, branch))
    });
    let (base, branch) = found.await.map_err(|cause| match cause.to_string() {
            cause if cause.contains("extension") || cause.contains("object format") => StepError::fatal(format!(
                "{cause}; mendloop cannot read reftable or SHA-256 repositories, so use a clone in git's default format"
            )),
            _ => cause,
        })?;
    let base = base.ok_or_else(|| match revision {
        Some(revision) => StepError::fatal(format!(
            "`{revision}` is not a commit in {root}; see `git log --oneline`"
        )),
        None => StepError::fatal(format!(
            "the repository at {root} has no commits; commit your files first"
        )),
    })?;
    let branch = branch.or_else(|| project.settings::<RepoSettings>().base.clone()).ok_or_else(|| {
            StepError::fatal("HEAD is on no branch, so a fix has nowhere to go; run `git switch -c NAME`, or pass --base BRANCH")
        })?;
    let is_named = revision == Some(branch.as_str());
    let base = agreed_base(project, &branch, base.to_string(), is_named).await?;
    Ok(Target { base, branch, ..blank(project) })
}

/// With the project's check and this process's tools, and aimed at nothing yet.
pub fn blank(project: &Project) -> Target {
    let toolchain = TOOLCHAIN
        .iter()
        .filter_map(|name| Some(((*name).to_owned(), std::env::var(name).ok()?)))
        .collect();
    Target {
        check: project.settings::<RepoSettings>().check.clone(),
        toolchain,
        ..Target::default()
    }
}

/// Resolves `revision` as a commit before the base, for a bisection to start from.
pub async fn known_good(target: &Target, project: &Project, revision: &str) -> Result<String> {
    let base = target.base.clone();
    let wanted = revision.to_owned();
    let found = Objects::with(&project.root, move |objects| match objects.find(&wanted)? {
        Some(good) => {
            Ok(objects.0.graph_descendant_of(objects.commit(&base)?.id(), good)?.then_some(good))
        }
        None => Ok(None),
    });
    found.await?.map(|good| good.to_string()).ok_or_else(|| {
        StepError::fatal(format!(
            "`{revision}` is not an earlier commit of {}; name one, or leave --good out",
            target.branch
        ))
    })
}

/// The commit of `branch` to repair. On a hosted forge it must be the remote's, from a clean
/// checkout: a pull request would otherwise carry unpushed commits, or a proof would be of old code.
async fn agreed_base(
    project: &Project,
    branch: &str,
    base: String,
    is_named: bool,
) -> Result<String> {
    let Some(remote) = Remote::of(project)? else {
        return Ok(base);
    };
    let cancel = CancellationToken::new();
    let env = StepEnv::apart(project, &cancel, &|_| ());
    // In a run this is a wait, so nothing is lost and the run goes on once it is put right.
    let unready = |why: String| StepError::poll("checkout", why, Timestamp::now() + LOOK_AGAIN);
    let follows = is_named && project.settings::<ForgeSettings>().follow_remote;
    let mut edited = if follows { Vec::new() } else { uncommitted(&env).await? };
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
    let Some(tip) = remote.tip(Git::new(&env, &project.root), branch).await? else {
        return Err(unready(format!(
            "the forge has no branch {branch}; run `git push -u origin {branch}`"
        )));
    };
    if tip == base || follows {
        return Ok(tip);
    }
    let ours = base.clone();
    let theirs = tip.clone();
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

/// The tracked files that differ from `HEAD` in the user's checkout.
pub(crate) async fn uncommitted(env: &StepEnv<'_>) -> Result<Vec<String>> {
    Git::new(env, &env.project.root).uncommitted().await
}
