//! Whether git will do: its version, and whether it trusts the project's repository.

use std::path::Path;
use std::process::{Command, Stdio};

use mendloop_engine::StepError;
use mendloop_steps::StepEnv;
use mendloop_steps::error::Result;
use mendloop_steps::health::Checkup;

use super::Git;

/// The first that takes settings from the environment, and can be kept from the user's own.
const OLDEST: [u32; 2] = [2, 32];

pub async fn diagnose(env: &StepEnv<'_>) -> Checkup {
    let wanted = format!("install git {}.{} or later", OLDEST[0], OLDEST[1]);
    let said = match Git::new(env, &env.project.root).run(&["version"]).await {
        Ok(said) => said,
        Err(cause) => return Checkup::failed("git", cause, &wanted),
    };
    let version =
        Vec::from_iter(said.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok()).take(2));
    if version[..] < OLDEST[..] {
        Checkup::failed("git", format!("{said} is too old"), &wanted)
    } else {
        Checkup::ok("git", said)
    }
}

/// Lets git decide about a repository that another user owns. git2 knows only some forms of `safe.directory`.
/// It must be called before any other thread uses git2.
pub fn admit(root: &Path) -> Result<()> {
    let is_foreign =
        || git2::Repository::open(root).is_err_and(|error| error.code() == git2::ErrorCode::Owner);
    let owner =
        |path: &Path| path.metadata().map(|it| std::os::unix::fs::MetadataExt::uid(&it)).ok();
    let owners = [owner(root), owner(&root.join(".git"))];
    if owners[1].is_none() || owners == [Some(nix::unistd::geteuid().as_raw()); 2] || !is_foreign()
    {
        return Ok(());
    }
    let asked = Command::new("git")
        .args(["rev-parse", "--git-dir"])
        .current_dir(root)
        .stdin(Stdio::null())
        .output();
    if !asked.is_ok_and(|asked| asked.status.success()) {
        let root = root.display();
        return Err(StepError::fatal(format!(
            "{root} belongs to another user, so git does not trust it; if you do, run `git config --global --add safe.directory {root}`"
        )));
    }
    // SAFETY: no other thread uses git2 yet. This process opens only that repository, its submodules and its own clones.
    unsafe { git2::opts::set_verify_owner_validation(false) }
        .map_err(|cause| StepError::fatal(cause.message()))
}
