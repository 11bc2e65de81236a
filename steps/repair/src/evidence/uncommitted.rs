//! Sorts the user's uncommitted work into the reproduction, which a repair takes along and
//! publishes, and the rest, which it leaves out.
//!
//! A test or script that the command or its output names is the reproduction. Any other file has
//! to earn its place by experiment, so that no scratch file ends up in a pull request.

use std::path::Path;

use mendloop_adapters::checkout::{Checkout, is_installed};
use mendloop_adapters::git::{Change, Git, Git2, Objects};
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::repo::RepoSettings;
use mendloop_adapters::target::Target;
use mendloop_engine::StepError;
use mendloop_steps::error::{Blame, Result};
use mendloop_steps::process::Capture;
use mendloop_steps::{Project, StepEnv, inside};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::CommandResult;
use super::carry::paths_of;
use super::history::{file_name, words};
use super::likeness::Unsteady;
use crate::aim::uncommitted;
use crate::judge::{Judge, mix, named_files, secrets};

/// With more doubtful files than this, they are taken or left together.
const ONE_BY_ONE: usize = 12;
/// How far back an edited script is tried, to see whether it can pass at all.
const AGES: [usize; 6] = [1, 4, 16, 64, 256, usize::MAX];
const SCRIPT_BYTES: usize = 6 << 10;
const SCRIPTS: usize = 3;
const SCRIPT_ENDINGS: [&str; 12] =
    ["sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "lua", "R"];

/// Part of the reproduction, for an agent to read.
#[derive(Debug, Serialize)]
pub(super) struct Script {
    path: String,
    /// The file, or the diff for one that the user has edited.
    text: String,
}

fn is_script(path: &str, text: &str) -> bool {
    text.starts_with("#!") || path.rsplit_once('.').is_some_and(|it| SCRIPT_ENDINGS.contains(&it.1))
}

#[derive(Default)]
struct Sorted {
    certain: Vec<Change>,
    doubtful: Vec<Change>,
    /// Tracked files that the command names. Each may be the reproduction, or the program.
    edited: Vec<Change>,
    /// Source files that have tests in them, and changes to their code too.
    mixed: Vec<String>,
}

/// The target with the user's uncommitted reproduction of `seen` in its base, and the tracked
/// files whose uncommitted changes stay left out.
pub async fn with_reproduction(
    target: &Target,
    project: &Project,
    seen: &CommandResult,
    cancel: &CancellationToken,
    say: &(dyn Fn(&str) + Sync),
) -> Result<(Target, Vec<String>)> {
    let env = StepEnv::apart(project, cancel, say);
    let mut edited = uncommitted(&env).await?;
    let judge = Judge::new(project, target)?;
    let named = paths_of(&named_files(target.command.iter().flatten(), project), &target.folder);
    let others = ["ls-files", "-z", "--others", "--exclude-standard"];
    let mut paths = Git::new(&env, &project.root).paths(&others).await?;
    let copied: Vec<String> =
        project.settings::<RepoSettings>().copy.iter().filter_map(|it| inside(it)).collect();
    paths.extend(edited.iter().cloned());
    let aimed = Target { ignored: ignored_scripts(&env, &named).await?, ..target.clone() };
    paths.retain(|path| {
        (judge.is_test(path) || named.contains(path) || path.ends_with(".rs"))
            && !file_name(path).starts_with('.')
            && !copied.iter().any(|copied| Path::new(path).starts_with(copied))
            && !is_installed(&project.root, path)
            && project.root.join(path).is_file()
    });
    if paths.is_empty() {
        return Ok((aimed, edited));
    }
    let mirror = Mirror::holding(&env, &target.base).await?;
    let base = target.base.clone();
    let all = snapshot(&mirror, &target.base, &paths).await?;
    let output = seen.output.clone();
    let sorted = mirror
        .objects(move |objects| {
            sort(objects, &judge, objects.changes(&base, &all)?, &named, &output)
        })
        .await?;
    let mixed = sorted.mixed.clone();
    let tests =
        env.tidy(Experiment { mirror: &mirror, target: &aimed, seen }.choose(sorted)).await?;
    edited.retain(|path| mixed.contains(path) || tests.iter().all(|test| test.path != *path));
    let aimed = mirror.with_tests(&aimed, &target.base, tests).await?;
    if secrets::in_commits(&mirror, &target.base, &aimed.base).await?.is_some() {
        return Err(StepError::fatal(format!(
            "{} would be stored and published, and a secret is in it; let it read that from the environment, and list the variable in `repo.env`",
            aimed.own_tests().join(", ")
        )));
    }
    Ok((aimed, edited))
}

/// The small scripts among `named` that git ignores, and that do not look like a build's output:
/// they stand among tracked files, none of which has their name.
async fn ignored_scripts(env: &StepEnv<'_>, named: &[String]) -> Result<Vec<String>> {
    let root = &env.project.root;
    let git = Git::new(env, &env.project.root);
    let is_small =
        |path: &str| root.join(path).metadata().is_ok_and(|it| it.len() <= 4 * SCRIPT_BYTES as u64);
    let mut scripts = Vec::new();
    for path in named.iter().filter(|path| is_script(path, "") && is_small(path)) {
        let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let stem = |path: &str| path.split('.').next().map(str::to_owned);
        let tracked = git.paths(&["ls-files", "-z", "--", folder]).await?;
        let ignored = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", path];
        if !tracked.is_empty()
            && tracked.iter().all(|other| stem(other) != stem(path))
            && !git.paths(&ignored).await?.is_empty()
        {
            scripts.push(path.clone());
        }
    }
    Ok(scripts)
}

/// A commit in the clone of `base` plus these files of the user's, as git would commit them.
async fn snapshot(mirror: &Mirror<'_>, base: &str, paths: &[String]) -> Result<String> {
    let root = &mirror.env.project.root;
    let folder = tempfile::tempdir_in(&mirror.path).at(&mirror.path)?;
    let git = Git::new(mirror.env, root)
        .with_git_dir(&mirror.path)
        .with_variable("GIT_WORK_TREE", root)
        .with_variable("GIT_INDEX_FILE", folder.path().join("index"));
    git.run(&["read-tree", base]).await?;
    let add = ["update-index", "--add", "--replace", "-z", "--stdin"];
    git.pipe(&add, paths.join("\0").into_bytes()).await?;
    let base = base.to_owned();
    let tree = git.run(&["write-tree"]).await?;
    mirror.objects(move |objects| objects.commit_tree(&base, &tree, "Uncommitted")).await
}

fn sort(
    objects: &Objects,
    judge: &Judge,
    changes: Vec<Change>,
    named: &[String],
    output: &str,
) -> Git2<Sorted> {
    let mentioned = words(output);
    let mut sorted = Sorted::default();
    for change in changes {
        let path = &change.path;
        let text = objects.text(change.new)?;
        let is_named = named.contains(path);
        if judge.is_test(path) {
            match text.is_some() && (is_named || mentioned.contains(file_name(path))) {
                true => sorted.certain.push(change),
                false => sorted.doubtful.push(change),
            }
        } else if path.ends_with(".rs") && change.old.is_some() {
            let tests = mix(objects, &change, false)?;
            let code = |entry| {
                Git2::Ok(objects.text(entry)?.map(|it| it.split_whitespace().collect::<String>()))
            };
            let has_code = code(tests.new)? != code(change.new)?;
            sorted.mixed.extend(has_code.then(|| path.clone()));
            sorted.doubtful.extend((tests.new != change.old).then_some(if has_code {
                tests
            } else {
                change
            }));
        } else if let Some(text) = text.filter(|_| is_named) {
            match change.old {
                Some(_) => sorted.edited.push(change),
                None if is_script(path, &text) => sorted.certain.push(change),
                None => sorted.doubtful.push(change),
            }
        }
    }
    Ok(sorted)
}

struct Experiment<'a> {
    mirror: &'a Mirror<'a>,
    target: &'a Target,
    seen: &'a CommandResult,
}

impl Experiment<'_> {
    async fn choose(
        &self,
        Sorted { certain, doubtful, edited, .. }: Sorted,
    ) -> Result<Vec<Change>> {
        if doubtful.is_empty() && edited.is_empty() {
            return Ok(certain);
        }
        self.mirror.env.say("Finding which of your uncommitted files the failure needs.");
        let checkout = Checkout::fresh(self.mirror, self.target, &self.target.base).await?;
        if self.shows(&checkout, &certain).await? {
            return Ok(certain);
        }
        let mut tests = [certain.clone(), doubtful].concat();
        if tests.len() == certain.len() || !self.shows(&checkout, &tests).await? {
            tests.extend(edited.iter().cloned());
            // A script that passes on some commit tests the project. One that never does is itself broken.
            if edited.is_empty()
                || !self.shows(&checkout, &tests).await?
                || !self.ever_passes(&checkout, &tests).await?
            {
                return Ok(certain);
            }
        }
        let doubts = certain.len()..tests.len();
        for position in doubts.clone().rev().filter(|_| (2..=ONE_BY_ONE).contains(&doubts.len())) {
            let without = [&tests[..position], &tests[position + 1..]].concat();
            if without.len() > certain.len() && self.shows(&checkout, &without).await? {
                tests = without;
            }
        }
        Ok(tests)
    }

    /// Whether the base plus these changes shows all of the user's failure.
    async fn shows(&self, checkout: &Checkout<'_>, changes: &[Change]) -> Result<bool> {
        for _ in 0..self.target.repeat.unwrap_or(1) {
            let run = self.run(checkout, &self.target.base, changes).await?;
            if !run.code.passed() {
                return Ok(self.seen.shows(&run, &Unsteady::new()) && run.has_reports_of(self.seen));
            }
        }
        Ok(false)
    }

    async fn ever_passes(&self, checkout: &Checkout<'_>, changes: &[Change]) -> Result<bool> {
        let base = self.target.base.clone();
        let history =
            self.mirror.objects(move |objects| objects.first_parents(&base, None)).await?;
        let mut ages: Vec<usize> = AGES.iter().map(|age| (history.len() - 1).min(*age)).collect();
        ages.dedup();
        for age in ages {
            if self.run(checkout, &history[age].to_string(), changes).await?.code.passed() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn run(
        &self,
        checkout: &Checkout<'_>,
        commit: &str,
        changes: &[Change],
    ) -> Result<CommandResult> {
        let place = "a checkout with some of your uncommitted files";
        let commit = commit.to_owned();
        let changes = changes.to_vec();
        let staged =
            self.mirror.objects(move |objects| objects.transplant(&commit, &changes, place));
        checkout.switch(&staged.await?).await?;
        if let Some(failed) = checkout.set_up(place).await? {
            return Ok(failed.into());
        }
        let command = self.target.command.as_deref().unwrap_or_default();
        Ok(checkout.run(command, &self.target.folder, place).await?.into())
    }
}

/// The text of the reproduction: the user's own tests, and then the scripts that the command names.
pub(super) async fn scripts(mirror: &Mirror<'_>, target: &Target) -> Result<Vec<Script>> {
    let project = mirror.env.project;
    let mut texts = Vec::new();
    for path in target.own_tests().iter().take(SCRIPTS) {
        let head = target.head().to_owned();
        let wanted = path.clone();
        let show = match mirror.objects(move |objects| objects.has_path(&head, &wanted)).await? {
            true => ["diff-tree", "--patch", target.head(), &target.base, "--", path].join("\0"),
            false => format!("cat-file\0blob\0{}:{path}", target.base),
        };
        texts.push((path.clone(), mirror.git().run(&Vec::from_iter(show.split('\0'))).await?));
    }
    let words = target.command.iter().flatten().skip(1).flat_map(|word| word.split_whitespace());
    let is_outside =
        |word: &&str| word.starts_with('/') && !Path::new(word).starts_with(&project.root);
    let outside = words.filter(is_outside).filter(|word| is_script(word, ""));
    for path in outside.chain(target.ignored.iter().map(String::as_str)).collect::<Vec<_>>() {
        if let Ok(text) = tokio::fs::read_to_string(project.root.join(path)).await {
            texts.push((path.to_owned(), text));
        }
    }
    let named = paths_of(&named_files(target.command.iter().flatten(), project), &target.folder);
    for path in named.into_iter().filter(|path| !target.own_tests().contains(path)) {
        let base = target.base.clone();
        let wanted = path.clone();
        let text =
            mirror.objects(move |objects| objects.text(objects.entry(&base, &wanted)?)).await?;
        // The agent can open a long file, and its head and tail would say little.
        let text = text.filter(|text| text.len() <= SCRIPT_BYTES && is_script(&path, text));
        texts.extend(text.map(|text| (path, text)));
    }
    texts.dedup();
    let shown = texts.into_iter().take(SCRIPTS).map(|(path, text)| {
        let mut shown = Capture::new(SCRIPT_BYTES);
        shown.push(project.redactor.redact(&text).as_bytes());
        Script { path, text: shown.text() }
    });
    Ok(shown.collect())
}
