//! The git program, with hooks, prompts and background maintenance turned off.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mendloop_engine::StepError;
use mendloop_steps::StepEnv;
use mendloop_steps::error::Result;
use mendloop_steps::process::Process;

use super::AUTHOR;

const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// An agent has edited some of these trees, so nothing in them may choose a program to run.
const CONFIG: [&str; 6] = [
    "core.splitIndex=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.version=2",
];

/// Set when mendloop is called from a git hook, and would point git at the wrong repository.
const INHERITED: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
];

/// The user's repository, to Git LFS in ours.
pub(crate) const LFS_REMOTE: &str = "mendloop-lfs";

/// Git LFS takes files from the user's repository, and leaves a pointer for any it lacks.
/// It must not ask the server in a checkout's `.lfsconfig`, which an agent can write.
fn lfs_settings(root: &Path) -> Result<[String; 5]> {
    let url = url::Url::from_file_path(root)
        .map_err(|()| StepError::fatal(format!("{} is no absolute path", root.display())))?;
    Ok([
        format!("remote.{LFS_REMOTE}.url={url}"),
        format!("remote.lfsdefault={LFS_REMOTE}"),
        format!("lfs.url={url}"),
        format!("lfs.pushurl={url}"),
        "lfs.skipdownloaderrors=true".into(),
    ])
}

#[derive(Clone)]
pub struct Git<'a> {
    env: &'a StepEnv<'a>,
    folder: PathBuf,
    git_dir: Option<PathBuf>,
    variables: Vec<(String, OsString)>,
}

impl<'a> Git<'a> {
    pub fn new(env: &'a StepEnv<'a>, folder: &Path) -> Self {
        Self { env, folder: folder.to_owned(), git_dir: None, variables: Vec::new() }
    }

    /// Names the repository outright, so that no `.git` in the folder can redirect git.
    pub fn with_git_dir(self, git_dir: &Path) -> Self {
        Self { git_dir: Some(git_dir.to_owned()), ..self }
    }

    pub fn with_variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.to_owned(), value.into()));
        self
    }

    /// Adds settings through the environment, where `ps` does not show them, after the user's own.
    pub(crate) fn with_config(mut self, config: &[(String, String)]) -> Self {
        let own = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok());
        let own: usize = own.unwrap_or(0);
        for (position, (key, value)) in (own..).zip(config) {
            self = self
                .with_variable(&format!("GIT_CONFIG_KEY_{position}"), key)
                .with_variable(&format!("GIT_CONFIG_VALUE_{position}"), value);
        }
        self.with_variable("GIT_CONFIG_COUNT", (own + config.len()).to_string())
    }

    /// Runs git, and gives its stdout without the last newline.
    pub async fn run(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.pipe(args, Vec::new()).await?)
            .trim_end_matches('\n')
            .to_owned())
    }

    /// The settings whose names start in one of these ways, in git's order.
    pub(crate) async fn settings(&self, starts: &[&str]) -> Result<Vec<(String, String)>> {
        let listed = self.run(&["config", "--list", "-z"]).await?;
        let pairs = listed
            .split_terminator('\0')
            .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
        let wanted = pairs.filter(|(name, _)| starts.iter().any(|start| name.starts_with(start)));
        Ok(wanted.map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// Runs git with `-z` among `args`, and gives the paths that it lists.
    pub async fn paths(&self, args: &[&str]) -> Result<Vec<String>> {
        let listed = self.run(args).await?;
        Ok(listed
            .split_terminator('\0')
            .map(|path| path.trim_end_matches('/').to_owned())
            .collect())
    }

    /// The tracked files that differ from `HEAD`.
    pub async fn uncommitted(&self) -> Result<Vec<String>> {
        // Not `git diff`, which rewrites the user's index even without optional locks.
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=no",
            "--ignore-submodules",
        ];
        let lines = self.paths(&status).await?;
        Ok(lines.iter().filter_map(|line| line.get(3..)).map(str::to_owned).collect())
    }

    pub async fn pipe(&self, args: &[&str], input: Vec<u8>) -> Result<Vec<u8>> {
        let mut argv: Vec<OsString> = vec![
            "git".into(),
            "--no-replace-objects".into(),
            "--no-optional-locks".into(),
            "--literal-pathspecs".into(),
        ];
        argv.extend(self.git_dir.iter().flat_map(|git_dir| ["--git-dir".into(), git_dir.into()]));
        if self.git_dir.is_some() {
            let lfs = lfs_settings(&self.env.project.root)?;
            argv.extend(lfs.into_iter().flat_map(|setting| ["-c".into(), setting.into()]));
        }
        argv.extend(
            CONFIG
                .iter()
                .flat_map(|setting| ["-c", setting])
                .chain(args.iter().copied())
                .map(OsString::from),
        );
        let mut process = Process {
            input,
            timeout: Some(TIMEOUT),
            is_data: true,
            ..Process::new(&argv, &self.folder)
        };
        for name in INHERITED {
            process.command.env_remove(name);
        }
        process.command.envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            // The formats that git2 can read, whatever the user's default.
            ("GIT_DEFAULT_REF_FORMAT", "files"),
            ("GIT_DEFAULT_HASH", "sha1"),
            ("GIT_COMMITTER_NAME", AUTHOR.0),
            ("GIT_COMMITTER_EMAIL", AUTHOR.1),
        ]);
        process.command.envs(self.variables.iter().cloned());
        let finished = process.run(self.env).await?;
        match (finished.unstarted, finished.stdout.whole()) {
            (Some(why), _) => Err(StepError::fatal(why)),
            (None, Some(stdout)) if finished.exit.passed() => Ok(stdout.to_vec()),
            _ => Err(StepError::fatal(format!(
                "`git {}` ended with {} in {}: {}",
                args.first().unwrap_or(&""),
                finished.exit,
                self.folder.display(),
                finished.stderr.text().trim()
            ))),
        }
    }
}
