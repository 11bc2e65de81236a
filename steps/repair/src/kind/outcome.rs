//! `outcome`: waits for a pull request to be merged or closed, and ends the run with that.
//!
//! Meanwhile it sends a conflict or a failed check back, and merges if the policy says so. It does
//! neither once a person has added to the branch.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mendloop_adapters::checkout::Worktree;
use mendloop_adapters::forge::{self, Branches, Check, CheckState, Forge, Shelf, State, Ticket};
use mendloop_adapters::git::short;
use mendloop_adapters::hosting::ForgeSettings;
use mendloop_adapters::mirror::Mirror;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_state::{Awaited, Stop, Timestamp, Watched};
use mendloop_steps::error::Result;
use mendloop_steps::process::Capture;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::incident;
use crate::work::{Published, Work};

const POLL: Duration = Duration::from_secs(300);
const LOG_BYTES: usize = 64 << 10;

pub(super) struct Outcome(pub(super) Arc<Project>);

/// Waits for a pull request to be merged or closed, and ends the run so. The output is `{state,
/// reason, merged_as}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The pull request's number.
    number: u64,
    /// The incident that the outcome settles.
    fingerprint: Option<String>,
    /// The `recurrence` of an `intake` step.
    #[serde(default)]
    recurrence: u32,
    /// How often a conflict or a failed check takes the step's `redo`, which must allow as many.
    #[serde(default)]
    send_back: usize,
}

#[derive(Serialize)]
struct Output {
    state: State,
    reason: String,
    /// The commit of the target branch that brought the fix in.
    merged_as: Option<String>,
}

/// Where an open pull request stands.
enum Standing {
    /// With a line for its reviewer.
    Waits(String),
    Green,
    /// Another action may cure it, on this base if there is one.
    Broken {
        outcome: &'static str,
        why: String,
        log: String,
        onto: Option<String>,
    },
}

#[async_trait]
impl Step for Outcome {
    type Settings = Settings;
    const NAME: &'static str = "outcome";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let env = StepEnv::of_step(&self.0, context);
        let mut work = Work::load(context).await?;
        let forge = forge::open(&env)?;
        let mirror = Mirror::open(&env).await?;
        let mut ticket = forge.read(Shelf::Pulls, settings.number).await?;
        let mut remark = String::new();
        if let Some(ours) =
            work.published.clone().filter(|ours| ours.number == ticket.number && ticket.is_open())
        {
            work.sent_back.retain(|key| *key != context.key());
            match inspect(&*forge, &mirror, &ticket, &ours).await? {
                Standing::Waits(why) => remark = why,
                Standing::Broken { outcome, why, log, onto }
                    if work.sent_back.len() < settings.send_back
                        && !mirror.has_foreign(&ours.commit, &[&ours.base]).await? =>
                {
                    work.sent_back.push(context.key());
                    onto.inspect(|onto| work.move_to(&ours.aimed, onto));
                    work.save(context).await?;
                    let stop = Stop { outcome: outcome.into(), unmet: vec![why], next: None };
                    return Ok(Conclusion::Stop {
                        stop,
                        output: json!({"raw_output": log}),
                        redo: true,
                    });
                }
                Standing::Broken { why, .. } => remark = format!("It needs a person: {why}."),
                Standing::Green => {
                    if let Err(why) = forge.merge(&ticket, &ours.commit).await? {
                        remark = format!("It could not be merged: {why}.");
                    }
                    ticket = forge.read(Shelf::Pulls, settings.number).await?;
                }
            }
        }
        if ticket.is_open() {
            let remark = self.0.redactor.redact(&remark);
            let summary =
                how_to_merge(&self.0, &ticket, &remark, &in_the_way(&mirror, &work).await?);
            return Ok(Conclusion::wait(
                "merge",
                summary,
                Awaited::Watch(Watched::Person, Timestamp::now() + POLL),
            ));
        }

        let is_merged = ticket.state == State::Merged;
        let reason = self.0.redactor.redact(&reason(&*forge, &ticket).await?).into_owned();
        if let Some(issue) = ticket.pull.as_ref().and_then(|pull| pull.issue).filter(|_| is_merged)
        {
            // A forge closes it only on a merge into the default branch.
            let issue = forge.read(Shelf::Issues, issue).await?;
            if issue.is_open() {
                forge.close(Shelf::Issues, &issue, &format!("fixed by #{}", ticket.number)).await?;
            }
        }
        if let Some(fingerprint) = &settings.fingerprint {
            if is_merged {
                incident::fixed(context.store(), fingerprint, ticket.merged_as.as_deref()).await?;
            }
            incident::settle(context.store(), fingerprint, settings.recurrence).await?;
        }
        if let Some((worktree, ours)) =
            Worktree::find(&mirror)?.zip(work.published).filter(|_| is_merged)
            && worktree.head().await? == ours.commit
            && !worktree.has_unsaved_edits().await?
        {
            worktree.remove().await?;
        }
        let stop = match is_merged {
            true => Stop { outcome: "merged".into(), unmet: Vec::new(), next: None },
            false => Stop {
                outcome: "closed".into(),
                unmet: vec![reason.clone()],
                next: Some(format!(
                    "It is not opened again. Ask for another fix with `mendloop retry {} --from issue --note TEXT`.",
                    context.run()
                )),
            },
        };
        Ok(Conclusion::Stop {
            stop,
            output: serde_json::to_value(Output {
                state: ticket.state,
                reason,
                merged_as: ticket.merged_as,
            })?,
            redo: false,
        })
    }
}

async fn inspect(
    forge: &dyn Forge,
    mirror: &Mirror<'_>,
    ticket: &Ticket,
    ours: &Published,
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
    let checks = match forge.checks(&ours.commit).await {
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

/// How it was merged, or why it was closed: the last word of someone with write access.
async fn reason(forge: &dyn Forge, ticket: &Ticket) -> Result<String> {
    match (ticket.state, &ticket.merged_as, &ticket.reason) {
        (_, Some(commit), _) => return Ok(format!("merged as {commit}")),
        // A person's word, for a merge that was too reworked to recognise.
        (State::Merged, ..) => return Ok("marked as merged".into()),
        (.., Some(reason)) => return Ok(reason.clone()),
        _ => {}
    }
    for comment in forge.comments(ticket.number).await?.iter().rev().take(10) {
        // The reason only adds to the lesson, so a writer who cannot be confirmed is passed over.
        if comment.marker.is_none() && forge.may_write(&comment.by).await.is_ok_and(|may| may) {
            return Ok(comment.text.trim().chars().take(2000).collect());
        }
    }
    Ok("closed without a reason".into())
}

/// The user's uncommitted tests that the pull request has too. Git will not merge over them.
async fn in_the_way(mirror: &Mirror<'_>, work: &Work) -> Result<Vec<String>> {
    let Some(Published { aimed, .. }) = work.published.clone().filter(|it| it.aimed != it.base)
    else {
        return Ok(Vec::new());
    };
    let tests = mirror.objects(move |objects| match objects.find(&aimed)? {
        Some(id) if objects.is_ours(id)? => objects.changes(&format!("{aimed}^"), &aimed),
        _ => Ok(Vec::new()),
    });
    Ok(tests.await?.into_iter().map(|change| change.path).collect())
}

fn how_to_merge(project: &Project, ticket: &Ticket, remark: &str, own: &[String]) -> String {
    let stash = match shlex::try_join(own.iter().map(String::as_str)) {
        Ok(paths) if !own.is_empty() => format!("git stash -u -- {paths} && "),
        _ => String::new(),
    };
    let pull = ticket.pull.clone().unwrap_or_default();
    let branch = &pull.branch;
    let into = shlex::try_quote(&pull.into).unwrap_or_default();
    let draft = if pull.draft { " as a draft, because its evidence is weaker" } else { "" };
    let opening =
        format!("Pull request #{} is open{draft}: {}\n{remark}", ticket.number, ticket.url);
    let ways = match forge::is_local(project) {
        true => format!(
            "  See the fix:  git diff {into}...{branch}\n  Merge it:     {stash}git switch {into} && git merge {branch}\n  Drop it:      git branch -D {branch}\nThen"
        ),
        false => "Merge or close it there. Then".into(),
    };
    format!("{}\n{ways} `mendloop resume` records what you did.", opening.trim_end())
}
