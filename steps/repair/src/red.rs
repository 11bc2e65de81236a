//! Red pull requests: which to take up, whose code may be run, and whether one has moved on.

use std::collections::BTreeMap;
use std::sync::Arc;

use mendloop_adapters::forge::{self, Branches, CheckState, Forge, Pulls, Shelf, Ticket};
use mendloop_adapters::git::short;
use mendloop_adapters::hosting::ForgeSettings;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::StepError;
use mendloop_signals::Signal;
use mendloop_state::{Store, Table};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use tokio_util::sync::CancellationToken;

use crate::intake::{Feed, Source};

/// The marker of the one comment.
const VERDICT: &str = "verdict";

pub fn fingerprint(number: u64, head: &str) -> String {
    format!("pull-{number}-{}", short(head))
}

fn is_listed(project: &Project, author: &str) -> bool {
    let is_same = |name: &String| {
        [name, author]
            .map(|it| it.trim_end_matches("[bot]").to_lowercase())
            .windows(2)
            .all(|it| it[0] == it[1])
    };
    project.settings::<Vec<Source>>().iter().any(
        |source| matches!(&source.feed, Feed::Pulls { authors, .. } if authors.iter().any(is_same)),
    )
}

/// Whether a pull request's code may be run at `head`.
///
/// A writer's word is for the head at which it was first seen, so what is pushed afterwards needs another.
pub(crate) async fn may_run(
    forge: &dyn Forge,
    project: &Project,
    store: &Arc<dyn Store>,
    pull: &Ticket,
    head: &str,
) -> Result<bool> {
    // Only an app with write access can have made a branch of the repository's own.
    if !pull.is_fork
        && (pull.author.ends_with("[bot]")
            || is_listed(project, &pull.author)
            || forge.may_write(&pull.author).await?)
    {
        return Ok(true);
    }
    let words = forge::vouching(forge, pull, &project.settings::<ForgeSettings>().label).await?;
    if words.is_empty() {
        return Ok(false);
    }
    let bind = |heads: &mut BTreeMap<String, String>| {
        heads.extend(Vec::from_iter(
            words
                .iter()
                .filter(|word| !heads.contains_key(&word.id))
                .map(|word| (word.id.clone(), head.into())),
        ));
    };
    let heads =
        store.update(Table::Notes, &format!("vouched for pull {}", pull.number), bind).await?;
    Ok(words.iter().any(|word| heads[&word.id] == head))
}

/// Where it is now. The API can lag behind a push, and git cannot.
pub(crate) async fn head_of(mirror: &Mirror<'_>, pull: &Ticket) -> Result<Option<String>> {
    match &pull.pull {
        Some(ends) if !pull.is_fork => Branches::new(mirror)?.tip(&ends.branch).await,
        _ => Ok(pull.head.clone()),
    }
}

/// The same, by its number.
pub async fn present_head(project: &Project, number: u64) -> Result<String> {
    let cancel = CancellationToken::new();
    let env = StepEnv::apart(project, &cancel, &|_| ());
    let pull = forge::open(&env)?.read(Shelf::Pulls, number).await?;
    Ok(head_of(&Mirror::open(&env).await?, &pull).await?.or(pull.head).unwrap_or_default())
}

/// Ends the run if it heals a pull request that is no longer as it was.
pub(crate) async fn refuse_if_moved(
    forge: &dyn Forge,
    mirror: &Mirror<'_>,
    target: &Target,
) -> Result<()> {
    let Some(number) = target.pull.as_ref().map(|pull| pull.number) else { return Ok(()) };
    let pull = forge.read(Shelf::Pulls, number).await?;
    if !pull.is_open() {
        return Err(StepError::stop(
            "nothing-to-do",
            format!("#{number} is no longer open"),
            "There is nothing left to heal.",
        ));
    }
    match head_of(mirror, &pull).await? {
        Some(head) if head == target.base => Ok(()),
        _ => Err(StepError::stop(
            "moved",
            format!("#{number} has moved on from {}", short(&target.base)),
            format!(
                "If it is still red, a server starts again, and so does `mendloop fix --pr {number}`."
            ),
        )),
    }
}

/// A signal for each red pull request that has the label or one of `authors`, with the command of its first
/// failed check that has one. The comment on one that has turned green is brought up to date.
pub async fn look(
    project: &Project,
    store: &Arc<dyn Store>,
    commands: &BTreeMap<String, String>,
) -> Result<Vec<(Signal, String)>> {
    let cancel = CancellationToken::new();
    let env = StepEnv::apart(project, &cancel, &|_| ());
    let forge = forge::open(&env)?;
    let label = &project.settings::<ForgeSettings>().label;
    let command_for = |check: &str| {
        let matches =
            |name: &String| glob::Pattern::new(name).is_ok_and(|name| name.matches(check));
        commands.get(check).or_else(|| {
            Some(
                commands
                    .iter()
                    .filter(|(name, _)| matches(name))
                    .max_by_key(|(name, _)| name.len())?
                    .1,
            )
        })
    };
    let mut found = Vec::new();
    for pull in forge.pulls(Pulls::Open).await? {
        let is_wanted = pull.is_open()
            && pull.marker.is_none()
            && (pull.has_label(label) || is_listed(project, &pull.author));
        let Some(head) = pull.head.as_deref().filter(|_| is_wanted) else { continue };
        let checks = forge.checks(head, false).await?;
        let mut failed = checks.iter().filter(|check| check.state == CheckState::Failed);
        if let Some((check, command)) =
            failed.find_map(|check| Some((&check.name, command_for(&check.name)?)))
            && may_run(&*forge, project, store, &pull, head).await?
        {
            let mut signal = Signal::new(format!(
                "The check \"{check}\" fails on #{}: {}",
                pull.number, pull.title
            ));
            signal.kind = Some("pull-request".into());
            signal.fingerprint = Some(fingerprint(pull.number, head));
            signal.id.clone_from(&signal.fingerprint);
            signal.extra.insert("pull".into(), pull.number.into());
            found.push((signal, command.clone()));
        } else if !checks.is_empty()
            && checks
                .iter()
                .all(|check| matches!(check.state, CheckState::Passed | CheckState::Skipped))
            && forge
                .comments(pull.number)
                .await?
                .iter()
                .any(|it| it.marker.as_deref() == Some(VERDICT) && !it.text.contains(short(head)))
        {
            forge::keep_comment(
                &*forge,
                project,
                pull.number,
                VERDICT,
                &format!("Its checks pass at {}.", short(head)),
            )
            .await?;
        }
    }
    Ok(found)
}
