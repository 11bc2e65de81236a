//! `action`: the agent edits in the repair's worktree, and code makes the commit.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::agent::{AgentKind, AgentSettings, Call};
use mendloop_adapters::budget::BudgetSettings;
use mendloop_adapters::checkout::Worktree;
use mendloop_adapters::forge;
use mendloop_adapters::git::{Objects, short};
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::{Conclusion, Context, Hold, Step, StepError};
use mendloop_state::Artifact;
use mendloop_steps::error::{Blame, Result};
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::judge::{Judge, secrets};
use crate::proof::{Notes, strays};
use crate::work::Work;

/// The slot that a run holds from its action to its proof.
pub(super) const BUILDING: &str = "`budget.building`";

pub(super) struct Action(pub(super) Arc<Project>);

/// Has the agent edit the repair's worktree, and commits the result. The output has `commit`,
/// `branch`, `worktree`, `diff`, the agent's closing `account`, and `can_vary`: whether another try
/// could give another patch. An agent that gives up ends the run as `gave-up`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The `target` of an `intake` step.
    target: Target,
    /// The `branch` of an `issue` step.
    branch: String,
    /// What the agent is told.
    prompt: String,
    /// What the agent gets of `agent.scopes`, besides `repo:write`.
    #[serde(default)]
    scopes: Vec<String>,
    /// The commit's message. The agent's account replaces all but its first line.
    message: String,
    /// A change to try first, with no model call. If it comes back, the agent takes over.
    prepared: Option<Prepared>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`prepared` is a commit, or a patch's artifact")]
pub(super) enum Prepared {
    Commit(String),
    Patch(#[schemars(with = "serde_json::Value")] Artifact),
}

#[derive(Serialize)]
struct Output<'a> {
    commit: String,
    /// The target's base, or the newer one that a conflict led to.
    base: &'a str,
    branch: String,
    worktree: String,
    /// A git bundle of the commit.
    bundle: Option<&'a Artifact>,
    /// Whether it is the prepared change.
    prepared: bool,
    /// Whether doing the action again could give another patch.
    can_vary: bool,
    account: Option<&'a str>,
    /// The head and tail of the patch, redacted.
    diff: String,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    parent: String,
    stage: Stage,
    /// The work came over from another base.
    moved: bool,
    /// What the agent said at its end.
    #[serde(default)]
    account: Option<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Stage {
    /// The worktree is yet to be put on the new base, with this commit's changes.
    Moving(Option<String>),
    Editing,
    /// A crash from here on does not call the agent again.
    Edited {
        prepared: bool,
    },
}

#[async_trait]
impl Step for Action {
    type Settings = Settings;
    const NAME: &'static str = "action";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let env = StepEnv::of_step(&self.0, context);
        mendloop_adapters::agent::require_sandbox(&self.0)?;
        let mut work = Work::load(context).await?;
        let saved = context.checkpoint::<Checkpoint>()?;
        let can_vary = self.0.settings::<AgentSettings>().kind != AgentKind::Builtin;
        if work.last.is_none()
            && saved.is_none()
            && settings.target.pull.as_ref().is_none_or(|pull| !pull.is_fork)
        {
            // A patch that could not be published would only grow stale.
            forge::room_for(&*forge::open(&env)?, &self.0, &settings.branch).await?;
        }
        context
            .take_slot(BUILDING, self.0.settings::<BudgetSettings>().building, Hold::WhileActive)
            .await?;
        let mirror = Mirror::aimed_at(&env, &settings.target).await?;
        crate::red::refuse_if_moved(&*forge::open(&env)?, &mirror, &settings.target).await?;
        let target = work.aim(&mirror, &settings.target).await?;
        work.restore(&mirror, context).await?;
        let was_there = Worktree::find(&mirror)?.is_some();
        let (worktree, checkout) = Worktree::open(&mirror, &target, &settings.branch).await?;
        let mut checkpoint = match saved {
            Some(saved) if was_there => saved,
            _ => begin(&mirror, &worktree, &work, &target.base).await?,
        };
        let untried =
            settings.prepared.as_ref().filter(|it| !can_vary || !work.tried.contains(it.id()));
        if !matches!(checkpoint.stage, Stage::Edited { .. }) {
            let prepared = match untried {
                Some(prepared) => prepared.commit(&mirror, &target.base, context).await?,
                None => None,
            };
            context.save(&checkpoint).await?;
            if let Stage::Moving(carried) = &checkpoint.stage {
                env.say(format!("Moving the work onto {}.", short(&target.base)));
                worktree
                    .move_onto(&target.base, carried.as_deref().filter(|_| prepared.is_none()))
                    .await?;
                checkpoint.stage = Stage::Editing;
                context.save(&checkpoint).await?;
            }
            env.say(format!("Editing in {}.", worktree.root().display()));
            match &prepared {
                Some(commit) => worktree.apply(&target.base, commit).await?,
                None if can_vary => {
                    checkpoint.account = Call::new(&env, context, &checkout, "action")
                        .with_scopes(&settings.scopes)
                        .work(&settings.prompt)
                        .await?;
                    if let Some(reason) = checkpoint.account.as_deref().and_then(reason_to_give_up)
                    {
                        return Err(gave_up(format!("the agent gave up: {reason}"), context));
                    }
                }
                None => {
                    return Err(StepError::fatal(
                        "the builtin agent has no patch that applies; set [agent] in mendloop.toml, or retry with --from triage",
                    ));
                }
            }
            if checkpoint.moved {
                refuse_conflicts(&worktree, &target.base).await?;
            }
            checkpoint.stage = Stage::Edited { prepared: prepared.is_some() };
            context.save(&checkpoint).await?;
        }
        let account = checkpoint.account.as_deref();
        let message = match account.zip(settings.message.lines().next()) {
            Some((account, subject)) => format!("{subject}\n\n{account}"),
            None => settings.message,
        };
        let message = forge::defuse(&self.0.redactor.redact(&message));
        let message = format!("{}\n\n{}{}", message.trim_end(), forge::TRAILER, context.run());
        let is_prepared = checkpoint.stage == Stage::Edited { prepared: true };
        let mut notes = Notes::load(context).await?;
        let proposed = notes.proposed.clone().filter(|_| !is_prepared);
        notes.withheld = sift(&mirror, &worktree, &target, &checkpoint.parent, proposed).await?;
        let commit = match notes.withheld {
            Some(_) => worktree.head().await?,
            None => worktree.commit(&checkpoint.parent, &message).await?,
        };
        notes.by_agent = (!is_prepared).then(|| commit.clone());
        notes.save(context).await?;
        let did_nothing =
            commit == target.base && notes.withheld.is_none() && worktree.strays()?.is_empty();
        if let Some(account) = account.filter(|_| did_nothing) {
            let why = format!("the commit changes nothing, and the agent says: {account}");
            return Err(gave_up(why, context));
        }
        work.tried.extend(untried.map(|prepared| prepared.id().clone()));
        work.keep(&mirror, context, &target.base, &commit).await?;
        env.say(format!("{} is at {}.", settings.branch, short(&commit)));
        Conclusion::done(&Output {
            diff: mirror.excerpt(&target.base, &commit).await?,
            account,
            commit,
            base: &target.base,
            branch: settings.branch,
            worktree: worktree.root().display().to_string(),
            bundle: work.bundle(),
            prepared: is_prepared,
            can_vary,
        })
    }
}

/// Leaves stray files out of the next commit. Says why there can be none, if the rest holds a secret.
async fn sift(
    mirror: &Mirror<'_>,
    worktree: &Worktree<'_>,
    target: &Target,
    parent: &str,
    proposed: Option<Vec<String>>,
) -> Result<Option<String>> {
    let (new, mut written) = worktree.written(parent).await?;
    let judge = Judge::new(mirror.env.project, target)?;
    let parent = parent.to_owned();
    let sifted = mirror.objects(move |objects| {
        let left_out = match proposed {
            Some(proposed) => strays(objects, &judge, &parent, &proposed, &new, &written)?,
            None => Vec::new(),
        };
        written.retain(|file| !left_out.contains(&file.path));
        Ok((left_out, written))
    });
    let (left_out, kept) = sifted.await?;
    worktree.leave_out(&left_out)?;
    secrets::in_files(mirror, &target.base, kept).await
}

/// What follows `GIVE UP:` at the start of a line, which is how the prompt says to.
fn reason_to_give_up(account: &str) -> Option<&str> {
    let (before, reason) = account.split_once("GIVE UP:")?;
    let line = before.rsplit('\n').next()?;
    line.trim_matches([' ', '*', '#', '`'])
        .is_empty()
        .then(|| reason.trim_matches([' ', '*', '\n']))
}

fn gave_up(why: String, context: &Context) -> StepError {
    let run = context.run();
    let next = format!(
        "Answer it with `mendloop retry {run} --note TEXT`, or add `--from triage` for another plan."
    );
    StepError::stop("gave-up", why, next)
}

impl Prepared {
    /// A commit of the clone as a stored patch, which any machine can apply. No secret is stored.
    pub(super) async fn of(
        mirror: &Mirror<'_>,
        base: &str,
        commit: String,
        context: &Context,
    ) -> Result<Self> {
        let patch = mirror.patch(base, &commit).await?;
        Ok(match mirror.env.project.redactor.certain(&patch).is_empty() {
            true => Self::Patch(context.store().put_bytes(patch).await?),
            false => Self::Commit(commit),
        })
    }

    fn id(&self) -> &String {
        match self {
            Self::Commit(id) | Self::Patch(Artifact { hash: id, .. }) => id,
        }
    }

    /// A commit that makes the change on `base`, unless it does not apply or is on another machine.
    async fn commit(
        &self,
        mirror: &Mirror<'_>,
        base: &str,
        context: &Context,
    ) -> Result<Option<String>> {
        match self {
            Self::Commit(commit) if mirror.has(commit).await? => {
                Ok(mirror.descends(commit, base).await?.then(|| commit.clone()))
            }
            Self::Commit(_) => Ok(None),
            Self::Patch(patch) => {
                let file = context.store().fetch(patch).await?;
                mirror.commit_patch(base, tokio::fs::read(&file).await.at(&file)?).await
            }
        }
    }
}

/// Decides what the next commit goes on. A failed try of ours is replaced; anything else is built upon.
async fn begin(
    mirror: &Mirror<'_>,
    worktree: &Worktree<'_>,
    work: &Work,
    base: &str,
) -> Result<Checkpoint> {
    let head = worktree.head().await?;
    if !mirror.descends(&head, base).await? {
        let old = work.last.as_ref().map_or(&head, |last| &last.base);
        if mirror.has_foreign(&head, &[old]).await? {
            return Err(StepError::fatal(format!(
                "the base has moved, and {} has your own commits; rebase them onto {base} there, then retry",
                worktree.root().display()
            )));
        }
        let carried = Some(worktree.commit(old, "The work so far").await?).filter(|all| all != old);
        return Ok(Checkpoint {
            parent: base.to_owned(),
            stage: Stage::Moving(carried),
            moved: true,
            account: None,
        });
    }
    let id = head.clone();
    let is_published = head == base
        || work.published.as_ref().is_some_and(|published| published.commit == head)
        || Objects::with(&mirror.env.project.root, move |objects| objects.find(&id))
            .await?
            .is_some();
    let parent = mirror.objects(move |objects| match objects.commit(&head)? {
        commit if !is_published && objects.is_ours(commit.id())? => {
            Ok(commit.parent_id(0)?.to_string())
        }
        _ => Ok(head),
    });
    Ok(Checkpoint { parent: parent.await?, stage: Stage::Editing, moved: false, account: None })
}

/// Tests do not notice a conflict's marks in a file that they never read.
async fn refuse_conflicts(worktree: &Worktree<'_>, base: &str) -> Result<()> {
    let marked = [
        "diff",
        "--no-ext-diff",
        "--no-textconv",
        "--name-only",
        "-z",
        "-G^(<<<<<<<|>>>>>>>) ",
        base,
    ];
    match worktree.git().paths(&marked).await?.join(", ") {
        files if files.is_empty() => Ok(()),
        files => Err(StepError::new(format!("the agent left a conflict unresolved in {files}"))),
    }
}
