//! Explains a failure that a fresh checkout does not show, by experiment.
//!
//! The checkout is given what the user's has and it lacks: uncommitted changes, untracked files,
//! environment variables. If the failure comes back, halving that list finds what it needs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Investigation, Sighting};
use crate::checkout::inherited;
use crate::error::{Result, blocking};
use crate::target::uncommitted;

/// Larger untracked paths are named, and not copied.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Cause {
    pub(crate) what: String,
    pub(crate) remedy: String,
}

enum Difference {
    Uncommitted(String),
    Untracked(String),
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
    pub(super) async fn explain(&self, seen: &Sighting, fresh: &Sighting) -> Result<Option<Cause>> {
        let bench = self.mirror.bench;
        bench.say("It ends differently on a fresh checkout. Looking for what your checkout adds.");
        // A missing build and a failed test often have one exit code. Only the output tells them apart.
        let by_output = seen.code == fresh.code;
        let shows = |ended: Sighting| match by_output {
            true => ended.resembles(seen),
            false => ended.code == seen.code,
        };
        let (root, untracked) = (bench.project.root.clone(), self.checkout.left_out().to_vec());
        let is_small = move |path: &String| {
            let mut sizes = walkdir::WalkDir::new(root.join(path))
                .into_iter()
                .flatten()
                .flat_map(|file| file.metadata());
            sizes
                .try_fold(0, |sum, file| {
                    Some(sum + file.len().max(4096)).filter(|sum| *sum <= MAX_BYTES)
                })
                .is_some()
        };
        let (small, large): (Vec<_>, Vec<_>) =
            blocking(move || Ok(untracked.into_iter().partition(is_small))).await?;
        // If the base fails too, it is worth repairing whatever the user has edited since.
        let changed = if by_output { Vec::new() } else { uncommitted(bench).await? };
        let variables = inherited().filter(|(name, _)| {
            !self.checkout.variables.contains_key(name)
                && !name.starts_with("GIT_")
                && !name.starts_with("MENDLOOP_")
                // These change how a failure is printed, and not which failure it is.
                && !(by_output && (name.contains("COLOR") || name == "COLUMNS"))
        });
        let differences: Vec<Difference> = (changed.into_iter().map(Difference::Uncommitted))
            .chain(small.into_iter().map(Difference::Untracked))
            .chain(variables.map(|(name, value)| Difference::Variable(name, value)))
            .collect();
        let (mut without, mut with) = (0, differences.len());
        if differences.is_empty() || !shows(self.run_with(&differences).await?) {
            if !large.is_empty() {
                bench.say(format!("Too large to try: the untracked {}.", large.join(", ")));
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
        // A flaky command would lead the halving anywhere, so both sides must hold a second time.
        let holds = shows(self.run_with(&differences[..with]).await?)
            && !shows(self.run_with(&differences[..without]).await?);
        Ok(holds.then(|| differences[without].cause()))
    }

    async fn run_with(&self, differences: &[Difference]) -> Result<Sighting> {
        let place = "the base plus what your checkout adds";
        self.checkout.switch(&self.target.base).await?;
        self.checkout.must_set_up(place).await?;
        let mut process = self.checkout.command(self.command, &self.target.folder, place);
        for difference in differences {
            match difference {
                Difference::Uncommitted(path) | Difference::Untracked(path) => {
                    self.checkout.borrow(path).await?
                }
                Difference::Variable(name, value) => {
                    process.command.env(name, self.checkout.moved(value));
                }
            }
        }
        Ok(process.run(self.mirror.bench).await?.into())
    }
}
