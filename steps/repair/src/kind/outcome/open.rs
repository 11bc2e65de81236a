//! What an open pull request of ours needs: a merge, a person, or another action.

use mendloop_adapters::forge::{self, Branches, Check, CheckState, Forge, Ticket, Word};
use mendloop_adapters::git::short;
use mendloop_adapters::hosting::ForgeSettings;
use mendloop_adapters::mirror::Mirror;
use mendloop_steps::error::Result;
use mendloop_steps::process::Capture;

use crate::work::Published;

const LOG_BYTES: usize = 64 << 10;

/// Where an open pull request stands.
pub(super) enum Standing {
    /// With a line for its reviewer.
    Waits(String),
    Green,
    /// People with write access ask for changes.
    Asked(Vec<Word>),
    /// Another action may cure it, on this base if there is one.
    Broken {
        outcome: &'static str,
        why: String,
        log: String,
        onto: Option<String>,
    },
}

pub(super) async fn inspect(
    forge: &dyn Forge,
    mirror: &Mirror<'_>,
    ticket: &Ticket,
    ours: &Published,
    revised: &[&String],
) -> Result<Standing> {
    let policy = mirror.env.project.settings::<ForgeSettings>();
    let branches = Branches::new(mirror)?;
    let Some(pull) = ticket.pull.as_ref().filter(|pull| pull.into == ours.into) else {
        return Ok(Standing::Waits(
            "It has another base now, so it is left to its reviewers.".into(),
        ));
    };
    // The API can lag behind a push, and git cannot.
    if branches.tip(&pull.branch).await?.as_ref() != Some(&ours.commit) {
        let left =
            "Its branch is no longer at the verified commit, so it is left to its reviewers.";
        return Ok(Standing::Waits(left.into()));
    }
    let mut asked = match forge::revisions(forge, ticket.number).await {
        Ok(asked) => asked,
        Err(cause) => return Ok(Standing::Waits(format!("Its reviews cannot be read: {cause}."))),
    };
    let is_blocked = asked.iter().any(|word| word.id.starts_with("review"));
    asked.retain(|word| !revised.contains(&&word.id));
    if !asked.is_empty() {
        return Ok(Standing::Asked(asked));
    }
    mirror.fetch(&ours.base).await?;
    if let Some(tip) = branches.tip(&ours.into).await?.filter(|tip| *tip != ours.base) {
        let Published { base, commit, .. } = ours.clone();
        let theirs = tip.clone();
        if mirror
            .objects(move |objects| objects.merged_tree(&base, &theirs, &commit))
            .await?
            .is_none()
        {
            let why = format!(
                "{} has moved to {}, and the fix conflicts with it",
                ours.into,
                short(&tip)
            );
            let log = "The worktree is now on the new base, with each conflict marked. `git status` lists them.";
            return Ok(Standing::Broken {
                outcome: "conflict",
                why,
                log: log.into(),
                onto: Some(tip),
            });
        }
    }
    let checks = match forge.checks(&ours.commit, true).await {
        Ok(checks) => checks,
        Err(cause) => return Ok(Standing::Waits(format!("Its checks cannot be read: {cause}."))),
    };
    let failed: Vec<&Check> =
        checks.iter().filter(|check| check.state == CheckState::Failed).collect();
    if !failed.is_empty() {
        let redactor = &mirror.env.project.redactor;
        let mut log = Capture::new(LOG_BYTES);
        for check in &failed {
            log.push(redactor.redact(&format!("==> {}\n{}\n", check.name, check.log)).as_bytes());
        }
        let names: Vec<&str> = failed.iter().take(10).map(|check| &*check.name).collect();
        let why = redactor.redact(&format!("its checks fail: {}", names.join(", "))).into_owned();
        return Ok(Standing::Broken { outcome: "checks-failed", why, log: log.text(), onto: None });
    }
    let has_passed = |name: Option<&String>| {
        checks.iter().any(|check| {
            check.state == CheckState::Passed && name.is_none_or(|name| *name == check.name)
        })
    };
    let hindrance = match policy.checks.iter().find(|name| !has_passed(Some(name))) {
        _ if !policy.auto_merge => return Ok(Standing::Waits(String::new())),
        _ if is_blocked => "a review still asks for changes".to_owned(),
        _ if ours.draft || pull.draft => "it is a draft".to_owned(),
        _ if checks.iter().any(|check| check.state == CheckState::Pending) => {
            "its checks have not finished".into()
        }
        _ if !has_passed(None) => "no check has passed on it, and no checks is not green".into(),
        Some(name) => format!("the check `{name}` has not passed"),
        None => return Ok(Standing::Green),
    };
    Ok(Standing::Waits(format!("It is not merged automatically, because {hindrance}.")))
}
