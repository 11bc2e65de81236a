//! `outcome`: waits for a pull request to be merged or closed, and ends the run with that.
//!
//! Meanwhile it sends a conflict, a failed check or a writer's request back, and merges if the policy says so. It does
//! neither once a person has added to the branch.

mod closed;
mod open;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mendloop_adapters::checkout::Worktree;
use mendloop_adapters::forge::{self, Forge, Shelf, State, Ticket};
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_state::{Awaited, Stop, Table, Timestamp, Watched};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::work::{Published, Work};
use crate::{incident, red};
use open::{Standing, inspect};

const POLL: Duration = Duration::from_secs(300);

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
    /// How often a conflict or a failed check takes the step's `redo`. Unless this is 0, so does each request of a writer's.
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
        let steps = context.engine().load(context.run()).await?.view().steps;
        let target = steps.iter().find_map(|step| Target::deserialize(&step.output["target"]).ok());
        if let Some(target) = target.as_ref().filter(|_| ticket.is_open())
            && let Err(moved) = red::refuse_if_moved(&*forge, &mirror, target).await
        {
            // Its own merge moves the branch too.
            ticket = forge.read(Shelf::Pulls, settings.number).await?;
            if ticket.is_open() {
                if moved.is_stop() {
                    forge
                        .close(
                            Shelf::Pulls,
                            &Ticket { marker: None, ..ticket },
                            "what it was made for has moved on",
                        )
                        .await?;
                }
                return Err(moved);
            }
        }
        // Each request that was sent back, with the instance of this step that did.
        let revised_key = format!("revised/{}", context.run());
        let revised =
            context.store().read::<BTreeMap<String, String>>(Table::Notes, &revised_key).await?;
        let revised = revised.map(|stored| stored.value).unwrap_or_default();
        let revised = Vec::from_iter(
            revised.iter().filter(|(_, by)| **by != context.key()).map(|(id, _)| id),
        );
        if let Some(ours) =
            work.published.clone().filter(|ours| ours.number == ticket.number && ticket.is_open())
        {
            work.sent_back.retain(|key| *key != context.key());
            match inspect(&*forge, &mirror, &ticket, &ours, &revised).await? {
                Standing::Asked(words) if settings.send_back > 0 && context.has_redo() => {
                    let note = |all: &mut BTreeMap<String, String>| {
                        all.extend(words.iter().map(|word| (word.id.clone(), context.key())))
                    };
                    context.store().update(Table::Notes, &revised_key, note).await?;
                    let said = Vec::from_iter(
                        words.iter().map(|word| format!("{}: {:.8000}", word.by, word.text)),
                    )
                    .join("\n\n");
                    let said = self.0.redactor.redact(&said);
                    let stop = Stop {
                        outcome: "changes-requested".into(),
                        unmet: vec!["a maintainer asks for changes".into()],
                        next: None,
                    };
                    return Ok(Conclusion::Stop {
                        stop,
                        output: json!({"raw_output": said, "is_request": true}),
                        redo: true,
                    });
                }
                Standing::Asked(_) => {
                    remark = "Changes were asked for, and no agent is left to make them.".into()
                }
                Standing::Waits(why) => remark = why,
                Standing::Broken { outcome, why, log, onto }
                    if work.sent_back.len() < settings.send_back
                        && context.has_redo()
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

        // On the local forge a person who writes a reason has said no. Only a deleted branch leaves it open.
        let is_refused = forge::is_local(&self.0)
            && !ticket.reason.as_ref().is_some_and(|it| it.ends_with("was deleted"));
        if let Some(ours) =
            work.published.as_ref().filter(|_| ticket.state == State::Closed && !is_refused)
            && let Some(commit) = closed::landed(&mirror, ours, target.as_ref(), context).await?
        {
            ticket =
                Ticket { state: State::Merged, merged_as: Some(commit), reason: None, ..ticket };
            if forge::is_local(&self.0) {
                forge.edit(Shelf::Pulls, &ticket).await?;
            }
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
