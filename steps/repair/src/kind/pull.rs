//! `pull`: aims a repair at the head of someone's pull request, if its code may be run.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::forge::{self, Branches, Pulls, Shelf};
use mendloop_adapters::git::short;
use mendloop_adapters::hosting::ForgeSettings;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::{RedPull, Target};
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv, process, sandbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{aim, red};

pub(super) struct Pull(pub(super) Arc<Project>);

/// Aims at the head of a pull request. One from a fork or a stranger ends the run as `needs-word`, until someone
/// with write access has asked for it. The output has `target`, `number`, `url`, `title`, `branch` and `marker` for
/// its fix, `offered` (our pull request for this head), `own_commits` and `push_fixes`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The pull request's number.
    #[schemars(required)]
    number: Option<u64>,
    /// The failing command, for `sh -c`.
    command: Option<String>,
    /// What `mendloop fix` has of the target already: its commands and its folder.
    target: Option<Target>,
    /// Its code has been run here anyway, as in the job that failed.
    #[serde(default)]
    is_vouched: bool,
}

#[derive(Serialize)]
struct Output {
    target: Target,
    number: u64,
    url: String,
    title: String,
    branch: String,
    marker: String,
    offered: Option<u64>,
    /// How many of its last commits are mendloop's.
    own_commits: usize,
    push_fixes: bool,
}

#[async_trait]
impl Step for Pull {
    type Settings = Settings;
    const NAME: &'static str = "pull";
    const GATE: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let Settings { number, command, target, is_vouched } = settings;
        let number =
            number.ok_or_else(|| StepError::fatal("no pull request was named; give its number"))?;
        let target = target.unwrap_or_else(|| Target {
            command: command.as_deref().map(process::script),
            ..aim::blank(&self.0)
        });
        let env = StepEnv::of_step(&self.0, context);
        let forge = forge::open(&env)?;
        let mut ticket = forge.read(Shelf::Pulls, number).await?;
        let Some(ends) =
            ticket.pull.clone().filter(|_| ticket.is_open() && target.command.is_some())
        else {
            let why = if ticket.is_open() {
                "no command is known to fail on it".into()
            } else {
                format!("#{number} is not open")
            };
            return Err(StepError::stop(
                "nothing-to-do",
                why,
                "Name an open pull request: `mendloop fix --pr N -- COMMAND`.",
            ));
        };
        sandbox::require(&self.0)?;
        let mirror = Mirror::open(&env).await?;
        let on_branch = red::head_of(&mirror, &ticket).await?;
        // One that was pushed for review has no branch here, and is taken as a fork's.
        ticket.is_fork |= on_branch.is_none();
        let gone = |what: &str| StepError::fatal(format!("the {what} of #{number} is gone"));
        let head = on_branch.or(ticket.head.clone()).ok_or_else(|| gone("branch"))?;
        let policy = self.0.settings::<ForgeSettings>();
        if !is_vouched && !red::may_run(&*forge, &self.0, context.store(), &ticket, &head).await? {
            return Err(StepError::stop(
                "needs-word",
                format!(
                    "#{number} is from a fork or a stranger, and nobody with write access has asked for it at {}",
                    short(&head)
                ),
                format!(
                    "Read it. Then comment `/mendloop fix` on it, or put the label `{}` on it, and start again.",
                    policy.label
                ),
            ));
        }
        mirror.fetch(&head).await?;
        let tip = Branches::new(&mirror)?.tip(&ends.into).await?.ok_or_else(|| gone("base"))?;
        let commits = [head.clone(), tip.clone()];
        let history = mirror.objects(move |objects| {
            let fork_point =
                objects.0.merge_base(commits[0].parse()?, commits[1].parse()?)?.to_string();
            let own = objects.first_parents(&commits[0], Some(&fork_point))?;
            Ok((
                own.into_iter().take_while(|id| objects.is_ours(*id).unwrap_or(false)).count(),
                fork_point,
            ))
        });
        let (own_commits, fork_point) = history.await?;
        let is_writer_s =
            !ticket.is_fork && forge.may_write(&ticket.author).await.is_ok_and(|may| may);
        let branch = forge::branch_name(&env, &red::fingerprint(number, &head)).await?;
        let marker = format!("heal/{}", red::fingerprint(number, &head));
        let ours = forge.pulls(Pulls::From(&branch, number)).await?;
        let pull = Some(RedPull {
            number,
            into: ends.into,
            tip,
            fork_point,
            is_fork: ticket.is_fork,
            is_writer_s,
        });
        Conclusion::done(&Output {
            target: Target { base: head, branch: ends.branch, pull, ..target },
            offered: ours.iter().find(|it| it.marker.as_ref() == Some(&marker)).map(|it| it.number),
            title: self.0.redactor.redact(&ticket.title).into_owned(),
            url: ticket.url,
            push_fixes: policy.push_fixes,
            number,
            branch,
            marker,
            own_commits,
        })
    }
}
