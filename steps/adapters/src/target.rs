//! What a repair is aimed at: a commit, a branch, and the commands that judge it.

use std::collections::BTreeMap;

use mendloop_steps::process;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Fixed when a repair starts, and passed from step to step.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    pub toolchain: BTreeMap<String, String>,
    #[serde(default)]
    pub tests: Option<OwnTests>,
    /// Scripts that the command names and git ignores. Like `repo.copy`, they are never committed.
    #[serde(default)]
    pub ignored: Vec<String>,
    /// Set if `base` is the head of someone's pull request, and `branch` is its branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull: Option<RedPull>,
}

/// A pull request that is being healed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RedPull {
    pub number: u64,
    /// The branch that it goes into, and where that is now.
    pub into: String,
    pub tip: String,
    /// The last commit that the two have in common.
    pub fork_point: String,
    pub is_fork: bool,
    /// Someone with write access has opened it, from a branch of the repository's own.
    pub is_writer_s: bool,
}

/// The user's uncommitted tests, as a patch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OwnTests {
    /// The branch's commit that they are added to.
    pub(crate) parent: String,
    pub(crate) paths: Vec<String>,
    /// In Base64, since a test need not be UTF-8.
    pub(crate) patch: String,
    /// The commit as git stores it, if it is signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) signed: Option<String>,
}

impl Target {
    /// The branch's own commit, which the pull request starts from.
    pub fn head(&self) -> &str {
        self.tests.as_ref().map_or(&self.base, |tests| &tests.parent)
    }

    /// The user's uncommitted tests that the base has.
    pub fn own_tests(&self) -> &[String] {
        self.tests.as_ref().map_or(&[], |tests| &tests.paths)
    }

    /// The identity of a failing command: the same command, folder and branch are the same failure.
    pub fn fingerprint(&self) -> String {
        let identity = serde_json::json!([self.command, self.folder, self.branch]);
        format!("cmd-{}", &blake3::hash(identity.to_string().as_bytes()).to_hex()[..16])
    }

    /// Whether its commits may be given the registries' credentials.
    pub(crate) fn is_trusted(&self) -> bool {
        self.pull.as_ref().is_none_or(|pull| pull.is_writer_s)
    }

    /// The failing command as a person would type it.
    pub fn command_line(&self) -> Option<String> {
        self.command.as_deref().map(process::display)
    }
}

/// The fingerprint of the incident that set a step's run off, if one did.
pub fn incident_of(context: &mendloop_engine::Context) -> Option<&str> {
    context.trigger()["incident"]["fingerprint"].as_str()
}
