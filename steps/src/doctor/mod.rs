//! Checks a project's set-up by trying it, and says how to mend what is wrong.

mod confinement;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::bench::Bench;
use crate::checkout::Checkout;
use crate::error::Result;
use crate::git::{Git, Mirror, short};
use crate::{Project, Target, agent, forge, process};

/// One thing that was checked.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Check {
    pub name: &'static str,
    pub status: Health,
    pub detail: String,
    pub remedy: Option<String>,
}

/// How a check came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// Repairs will work, with less proof or less protection.
    Warning,
    Failed,
}

impl Check {
    /// All is well.
    pub fn ok(name: &'static str, detail: impl ToString) -> Self {
        Self { name, status: Health::Ok, detail: detail.to_string(), remedy: None }
    }

    /// Something could be better.
    pub fn warning(name: &'static str, detail: impl ToString, remedy: impl ToString) -> Self {
        Self { status: Health::Warning, remedy: Some(remedy.to_string()), ..Self::ok(name, detail) }
    }

    /// Something will stop a repair.
    pub fn failed(name: &'static str, detail: impl ToString, remedy: impl ToString) -> Self {
        Self { status: Health::Failed, ..Self::warning(name, detail, remedy) }
    }

    /// From an error, which by custom ends in its remedy.
    fn of_error(name: &'static str, error: impl ToString) -> Self {
        let error = error.to_string();
        match error.split_once("; ") {
            Some((cause, remedy)) => Self::failed(name, cause, remedy),
            None => Self::failed(name, error, "mend that, then run `mendloop doctor` again"),
        }
    }
}

/// Checks git, the base, the forge, the agent, the sandbox and, unless `quick`, the check command.
pub async fn examine(
    project: &Project,
    quick: bool,
    cancel: &CancellationToken,
    say: &(dyn Fn(&str) + Sync),
) -> Vec<Check> {
    let bench = Bench::apart(project, cancel, say);
    let mut checks = vec![match Git::new(&bench, &project.root).run(&["version"]).await {
        Ok(version) => Check::ok("git", version),
        Err(cause) => Check::failed("git", cause, "install git"),
    }];
    let target = Target::at(project, project.settings.repo.base.as_deref()).await;
    checks.push(match &target {
        Ok(target) => Check::ok("base", format!("{} at {}", target.branch, short(&target.base))),
        Err(cause) => Check::of_error("base", cause),
    });
    // The forge's check of the base would only repeat a fault that was just found.
    let of_forge = forge::diagnose(project).await.into_iter();
    checks.extend(of_forge.filter(|check| check.name != "remote" || target.is_ok()));
    checks.extend(agent::diagnose(project));
    match bench.tidy(confinement::examine(&bench)).await {
        Ok(found) => checks.extend(found),
        Err(cause) => checks.push(Check::of_error("sandbox", cause)),
    }
    checks.extend(match (&project.settings.repo.check, &target) {
        (None, _) => Some(Check::warning(
            "check",
            "there is no check command, so only a failing command can prove a fix",
            "set `check` under [repo] in mendloop.toml",
        )),
        (Some(check), _) if quick => Some(Check::ok("check", format!("`{check}` (not run)"))),
        (Some(check), Ok(target)) => {
            let tried = bench.tidy(try_check(&bench, target, check)).await;
            Some(tried.unwrap_or_else(|cause| Check::of_error("check", cause)))
        }
        (Some(_), Err(_)) => None,
    });
    for check in &mut checks {
        check.detail = project.redactor.redact(&check.detail).into_owned();
    }
    checks
}

/// Runs the check as verification will: on a fresh checkout, in the sandbox.
async fn try_check(bench: &Bench<'_>, target: &Target, check: &str) -> Result<Check> {
    bench.say(format!("Running `{check}` on a fresh checkout of {}.", target.branch));
    let mirror = Mirror::holding(bench, &target.base).await?;
    let checkout = Checkout::fresh(&mirror, target, &target.base).await?;
    checkout.must_set_up("the base").await?;
    let finished = checkout.run(&process::script(check), "", "the base").await?;
    let ending = format!("`{check}` ends with {}:{}", finished.exit, finished.last_words());
    Ok(if finished.exit.passed() {
        Check::ok("check", format!("`{check}` passes on a fresh checkout"))
    } else if finished.exit.is_inconclusive() {
        Check::failed(
            "check",
            ending,
            "correct `repo.check`, install what it runs, or raise `repo.timeout`",
        )
    } else {
        let remedy = "if it passes in your own checkout, name what it lacks in `repo.setup`, `repo.copy`, \
                      `repo.env` or `sandbox.write`; otherwise repair it with `mendloop fix`";
        Check::warning("check", ending, remedy)
    })
}
