//! What a repair is aimed at: a commit, a branch, and the commands that judge it.

use std::collections::BTreeMap;

use mendloop_engine::StepError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bench::Bench;
use crate::error::Result;
use crate::git::{Git, Objects, OwnTests};
use crate::{Project, forge, process};

/// The variables that choose which tools a command finds. A run keeps them, so that resuming it
/// from a shell without the virtual environment cannot change a verdict.
const TOOLCHAIN: [&str; 8] = [
    "PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYTHONPATH",
    "PYENV_VERSION",
    "NODE_PATH",
    "RUSTUP_TOOLCHAIN",
    "CARGO_TARGET_DIR",
];

/// Fixed when a repair starts, and passed from step to step.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Target {
    /// The commit to repair: the branch's, or that plus the user's uncommitted tests.
    pub base: String,
    /// The branch that the fix is for.
    pub branch: String,
    /// The failing command, if one is known.
    pub command: Option<Vec<String>>,
    /// Where that command runs, from the root.
    pub folder: String,
    pub check: Option<String>,
    /// How often to run the command in wait of a failure that does not always show.
    #[serde(default)]
    pub repeat: Option<usize>,
    pub(crate) toolchain: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) tests: Option<OwnTests>,
    /// Scripts that the command names and git ignores. Like `repo.copy`, they are never committed.
    #[serde(default)]
    pub(crate) ignored: Vec<String>,
}

impl Target {
    /// Aims at `revision`, or else at `HEAD`, with no failing command yet.
    ///
    /// With a hosted forge, the checkout must be clean and the base must be the remote's.
    pub async fn at(project: &Project, revision: Option<&str>) -> Result<Self> {
        let root = project.root.display().to_string();
        if !project.root.join(".git").exists() {
            return Err(StepError::fatal(format!(
                "{root} is not in a git repository; run `git init` and commit your files, or try `mendloop demo`"
            )));
        }
        let wanted = revision.map(str::to_owned);
        let found = Objects::with(&project.root, move |objects| {
            let head = objects.0.find_reference("HEAD")?;
            let current =
                head.symbolic_target_bytes().and_then(|name| name.strip_prefix(b"refs/heads/"));
            let named = wanted
                .clone()
                .filter(|name| objects.0.find_branch(name, git2::BranchType::Local).is_ok());
            let branch = named.or(current.map(|name| String::from_utf8_lossy(name).into_owned()));
            Ok((objects.find(wanted.as_deref().unwrap_or("HEAD"))?, branch))
        });
        let (base, branch) = found.await.map_err(|cause| match cause.to_string() {
            cause if cause.contains("extension") || cause.contains("object format") => StepError::fatal(format!(
                "{cause}; mendloop cannot read reftable or SHA-256 repositories, so use a clone in git's default format"
            )),
            _ => cause,
        })?;
        let base = base.ok_or_else(|| match revision {
            Some(revision) => StepError::fatal(format!(
                "`{revision}` is not a commit in {root}; see `git log --oneline`"
            )),
            None => StepError::fatal(format!(
                "the repository at {root} has no commits; commit your files first"
            )),
        })?;
        let branch = branch.or_else(|| project.settings.repo.base.clone()).ok_or_else(|| {
            StepError::fatal("HEAD is on no branch, so a fix has nowhere to go; run `git switch -c NAME`, or pass --base BRANCH")
        })?;
        let is_named = revision == Some(branch.as_str());
        let base = forge::agreed_base(project, &branch, base.to_string(), is_named).await?;
        let toolchain = TOOLCHAIN
            .iter()
            .filter_map(|name| Some(((*name).to_owned(), std::env::var(name).ok()?)))
            .collect();
        Ok(Self {
            base,
            branch,
            command: None,
            folder: String::new(),
            check: project.settings.repo.check.clone(),
            toolchain,
            repeat: None,
            tests: None,
            ignored: Vec::new(),
        })
    }

    /// The branch's own commit, which the pull request starts from.
    pub fn head(&self) -> &str {
        self.tests.as_ref().map_or(&self.base, |tests| &tests.parent)
    }

    /// The user's uncommitted tests that the base has.
    pub fn own_tests(&self) -> &[String] {
        self.tests.as_ref().map_or(&[], |tests| &tests.paths)
    }

    /// Resolves `revision` as a commit before the base, for a bisection to start from.
    pub async fn known_good(&self, project: &Project, revision: &str) -> Result<String> {
        let (base, wanted) = (self.base.clone(), revision.to_owned());
        let found = Objects::with(&project.root, move |objects| match objects.find(&wanted)? {
            Some(good) => Ok(objects
                .0
                .graph_descendant_of(objects.commit(&base)?.id(), good)?
                .then_some(good)),
            None => Ok(None),
        });
        found.await?.map(|good| good.to_string()).ok_or_else(|| {
            StepError::fatal(format!(
                "`{revision}` is not an earlier commit of {}; name one, or leave --good out",
                self.branch
            ))
        })
    }

    /// The identity of a failing command: the same command, folder and branch are the same failure.
    pub fn fingerprint(&self) -> String {
        let identity = serde_json::json!([self.command, self.folder, self.branch]);
        format!("cmd-{}", &blake3::hash(identity.to_string().as_bytes()).to_hex()[..16])
    }

    /// The failing command as a person would type it.
    pub fn command_line(&self) -> Option<String> {
        self.command.as_deref().map(process::display)
    }
}

/// The tracked files that differ from `HEAD` in the user's checkout.
pub(crate) async fn uncommitted(bench: &Bench<'_>) -> Result<Vec<String>> {
    // Not `git diff`, which rewrites the user's index even without optional locks.
    let status = [
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=no",
        "--ignore-submodules",
    ];
    let lines = Git::new(bench, &bench.project.root).paths(&status).await?;
    Ok(lines.iter().filter_map(|line| line.get(3..)).map(str::to_owned).collect())
}
