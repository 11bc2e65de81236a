//! Checks a project's set-up by trying it, and says how to mend what is wrong.

mod confinement;

use mendloop_adapters::checkout::Checkout;
use mendloop_adapters::git::{self, short};
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::repo::RepoSettings;
use mendloop_adapters::target::Target;
use mendloop_adapters::{agent, forge};
use mendloop_steps::error::Result;
use mendloop_steps::health::Checkup;
use mendloop_steps::{Project, StepEnv, process};
use tokio_util::sync::CancellationToken;

use crate::aim;

/// Checks git, the base, the forge, the agent, the sandbox and, unless `quick`, the check command.
pub async fn examine(
    project: &Project,
    quick: bool,
    cancel: &CancellationToken,
    say: &(dyn Fn(&str) + Sync),
) -> Vec<Checkup> {
    let env = StepEnv::apart(project, cancel, say);
    let mut checks = vec![git::diagnose(&env).await];
    let target = aim::at(project, project.settings::<RepoSettings>().base.as_deref()).await;
    checks.push(match &target {
        Ok(target) => Checkup::ok("base", format!("{} at {}", target.branch, short(&target.base))),
        Err(cause) => Checkup::of_error("base", cause),
    });
    checks.extend(forge::diagnose(project).await);
    // On a hosted forge, a base is found only if the remote agrees with it.
    if let (Ok(target), Some("access")) = (&target, checks.last().map(|check| check.name)) {
        let agrees = format!("{} is at {} on the forge", target.branch, short(&target.base));
        checks.push(Checkup::ok("remote", agrees));
    }
    checks.extend(agent::diagnose(project));
    match env.tidy(confinement::examine(&env)).await {
        Ok(found) => checks.extend(found),
        Err(cause) => checks.push(Checkup::of_error("sandbox", cause)),
    }
    checks.extend(match (&project.settings::<RepoSettings>().check, &target) {
        (None, _) => Some(Checkup::warning(
            "check",
            "there is no check command, so only a failing command can prove a fix",
            "set `check` under [repo] in mendloop.toml",
        )),
        (Some(check), _) if quick => Some(Checkup::ok("check", format!("`{check}` (not run)"))),
        (Some(check), Ok(target)) => {
            let tried = env.tidy(try_check(&env, target, check)).await;
            Some(tried.unwrap_or_else(|cause| Checkup::of_error("check", cause)))
        }
        (Some(_), Err(_)) => None,
    });
    for check in &mut checks {
        check.detail = project.redactor.redact(&check.detail).into_owned();
    }
    checks
}

/// Runs the check as verification will: on a fresh checkout, in the sandbox.
async fn try_check(env: &StepEnv<'_>, target: &Target, check: &str) -> Result<Checkup> {
    env.say(format!("Running `{check}` on a fresh checkout of {}.", target.branch));
    let mirror = Mirror::holding(env, &target.base).await?;
    let checkout = Checkout::fresh(&mirror, target, &target.base).await?;
    checkout.must_set_up("the base").await?;
    let mut finished = checkout.run(&process::script(check), "", "the base").await?;
    if finished.exit.0.is_some_and(|code| code != 0) && finished.refusals.is_empty() {
        finished.refusals = checkout.watch(&process::script(check), "", "the base").await?;
    }
    let ending = format!("`{check}` ends with {}:{}", finished.exit, finished.last_words());
    Ok(if finished.exit.passed() {
        Checkup::ok("check", format!("`{check}` passes on a fresh checkout"))
    } else if finished.exit.is_inconclusive() {
        Checkup::failed(
            "check",
            ending,
            "correct `repo.check`, install what it runs, or raise `repo.timeout`",
        )
    } else {
        let remedy = "if it passes in your own checkout, name what it lacks in `repo.setup`, `repo.copy`, \
                      `repo.env` or [sandbox]; otherwise repair it with `mendloop fix`";
        Checkup::warning("check", ending, remedy)
    })
}
