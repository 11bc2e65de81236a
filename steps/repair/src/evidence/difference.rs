//! Explains a failure that a fresh checkout does not show, or shows otherwise, by experiment.
//!
//! The checkout is given what the user's has and it lacks: uncommitted changes, untracked files,
//! environment variables. If the failure comes back, halving that list finds what it needs.

use std::path::Path;

use mendloop_adapters::checkout::inherited;
use mendloop_steps::error::{Result, blocking};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::{file_name, words};
use super::likeness::Unsteady;
use super::{CommandResult, Investigation};
use crate::aim::uncommitted;

/// Larger untracked paths are named, and not copied.
const MAX_BYTES: u64 = 64 << 20;
/// How many of a folder's files, nearest its top first, are read for the project's path.
const SEARCHED_FILES: usize = 200;
/// How often the failure must come back, so that a flaky command does not pass for a cause.
const CONFIRMATIONS: usize = 4;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Cause {
    pub(crate) what: String,
    pub(crate) remedy: String,
}

enum Difference {
    Uncommitted(String),
    Untracked(String),
    /// An untracked build that names the project's own path, so a copy of it would lead back there.
    Rooted(String),
    Variable(String, String),
}

impl Difference {
    fn cause(&self) -> Cause {
        let (what, remedy) = match self {
            Self::Uncommitted(path) => (
                format!("your uncommitted change to {path}"),
                "Commit it or undo it, then run the command again.".into(),
            ),
            Self::Untracked(path) => (
                format!("the untracked {path}, which a fresh checkout lacks"),
                format!(
                    "If a build makes it, name that build as `setup` under [repo] in mendloop.toml. If not, commit it, or add copy = [{path:?}] there."
                ),
            ),
            Self::Rooted(path) => (
                format!("the untracked {path}, which a fresh checkout lacks, and which holds absolute paths to your folder"),
                "Have each checkout build its own: put the commands that configure and build it in `setup` under [repo] in mendloop.toml.".into(),
            ),
            Self::Variable(name, _) => (
                format!("the environment variable {name}, which commands in a checkout do not get"),
                format!("Add env = [{name:?}] under [repo] in mendloop.toml."),
            ),
        };
        Cause { what, remedy }
    }
}

impl Investigation<'_> {
    /// What makes the command end as `seen`, and not as `fresh`. `None` means that nothing known does.
    pub(super) async fn explain(
        &self,
        seen: &CommandResult,
        fresh: &CommandResult,
    ) -> Result<Option<Cause>> {
        let env = self.mirror.env;
        env.say("It ends differently on a fresh checkout. Looking for what your checkout adds.");
        // A missing build and a failed test often have one exit code. Only the output tells them apart.
        let by_output = seen.code == fresh.code;
        let shows = |ended: CommandResult| match by_output {
            true => seen.shows(&ended, &Unsteady::new()),
            false => ended.code == seen.code,
        };
        let root = env.project.root.clone();
        let untracked = self.checkout.left_out().to_vec();
        let surveyed = blocking(move || {
            let survey = |path: String| (is_small(&root, &path), is_rooted(&root, &path), path);
            Ok(untracked.into_iter().map(survey).collect::<Vec<_>>())
        });
        let clues = format!("{} {}", self.command.join(" "), fresh.output);
        let mut small = Vec::new();
        let mut large = Vec::new();
        for (is_small, is_rooted, path) in surveyed.await? {
            match (is_small, is_rooted) {
                _ if self.target.own_tests().contains(&path) => {}
                // This is no case for an experiment, which would run or rebuild the user's own build.
                (_, true) if !fresh.code.passed() && words(&clues).contains(file_name(&path)) => {
                    return Ok(Some(Difference::Rooted(path).cause()));
                }
                (true, true) => small.push(Difference::Rooted(path)),
                (true, false) => small.push(Difference::Untracked(path)),
                (false, _) => large.push(path),
            }
        }
        let changed = uncommitted(env).await?;
        let variables = inherited().filter(|(name, _)| {
            !self.checkout.variables.contains_key(name)
                && !name.starts_with("GIT_")
                && !name.starts_with("MENDLOOP_")
                // These change how a failure is printed, and not which failure it is.
                && !(by_output && (name.contains("COLOR") || name == "COLUMNS"))
        });
        let differences: Vec<Difference> = (changed.into_iter().map(Difference::Uncommitted))
            .chain(small)
            .chain(variables.map(|(name, value)| Difference::Variable(name, value)))
            .collect();
        let mut without = 0;
        let mut with = differences.len();
        if differences.is_empty() || !shows(self.run_with(&differences).await?) {
            if !large.is_empty() {
                env.say(format!("Too large to try: the untracked {}.", large.join(", ")));
            }
            return Ok(None);
        }
        while with - without > 1 {
            let middle = without.midpoint(with);
            match shows(self.run_with(&differences[..middle]).await?) {
                true => with = middle,
                false => without = middle,
            }
        }
        // A flaky command would lead the halving anywhere.
        for _ in 0..CONFIRMATIONS {
            if !shows(self.run_with(&differences[..with]).await?) {
                return Ok(None);
            }
        }
        let is_needed = !shows(self.run_with(&differences[..without]).await?);
        Ok(is_needed.then(|| differences[without].cause()))
    }

    /// What the sandbox keeps from the command, if anything. No experiment gives it that: it may be a credential.
    pub(super) async fn blame_sandbox(&self) -> Result<Option<Cause>> {
        self.reset().await?;
        let refusals =
            self.checkout.watch(self.command, &self.target.folder, &self.place()).await?;
        Ok((!refusals.is_empty()).then(|| Cause {
            what: format!("the sandbox, which blocked {}", refusals.what()),
            remedy: refusals.remedy(),
        }))
    }

    async fn run_with(&self, differences: &[Difference]) -> Result<CommandResult> {
        let place = "the base plus what your checkout adds";
        self.checkout.switch(&self.target.base).await?;
        self.checkout.must_set_up(place).await?;
        let mut process = self.checkout.command(self.command, &self.target.folder, place);
        for difference in differences {
            match difference {
                Difference::Uncommitted(path)
                | Difference::Untracked(path)
                | Difference::Rooted(path) => self.checkout.borrow(path).await?,
                Difference::Variable(name, value) => {
                    process.command.env(name, self.checkout.moved(value));
                }
            }
        }
        Ok(process.run(self.mirror.env).await?.into())
    }
}

fn is_small(root: &Path, path: &str) -> bool {
    let files = walkdir::WalkDir::new(root.join(path)).into_iter().flatten();
    let mut sizes = files.flat_map(|file| file.metadata()).map(|file| file.len().max(4096));
    sizes.try_fold(0, |sum, size| Some(sum + size).filter(|sum| *sum <= MAX_BYTES)).is_some()
}

/// Whether a folder has a text file with the project's absolute path in it, as CMake's cache is.
fn is_rooted(root: &Path, path: &str) -> bool {
    let at_depth = |depth| walkdir::WalkDir::new(root.join(path)).min_depth(depth).max_depth(depth);
    let files = (1..=3)
        .flat_map(at_depth)
        .flatten()
        .filter(|file| file.metadata().is_ok_and(|file| file.is_file() && file.len() <= 1 << 20));
    let mut texts =
        files.take(SEARCHED_FILES).flat_map(|file| std::fs::read_to_string(file.path()));
    texts.any(|text| text.contains(&*root.to_string_lossy()))
}
