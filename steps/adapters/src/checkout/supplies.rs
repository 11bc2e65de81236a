//! What a checkout needs besides the commit: the dependencies that the user has installed.

use std::path::{Path, PathBuf};

use mendloop_engine::StepError;
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv, inside};

use super::copy::without_dots;
use crate::git::Git;
use crate::repo::RepoSettings;
use crate::target::Target;

/// Untracked files that an install writes, and without which the code does not load or resolve.
const INSTALLED: [&str; 8] = [
    "node_modules",
    "_version.py",
    "__version__.py",
    "Cargo.lock",
    "Gemfile.lock",
    "uv.lock",
    "poetry.lock",
    "pdm.lock",
];

/// Paths are from the project's root, but for `outside`.
#[derive(Debug, Clone, Default)]
pub(super) struct Supplies {
    /// Dependencies and `repo.cache`: copied once, and kept when the checkout changes commit.
    pub(super) lasting: Vec<String>,
    /// `repo.copy`: copied again for each commit.
    pub(super) files: Vec<String>,
    /// Virtual environments elsewhere that the commands would use.
    pub(super) outside: Vec<PathBuf>,
    /// Every other untracked or ignored path.
    pub(super) left_out: Vec<String>,
}

fn is_venv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

/// Whether a path is in something that a tool installed or keeps as its cache.
pub fn is_installed(root: &Path, path: &str) -> bool {
    Path::new(path).ancestors().filter(|part| part.file_name().is_some()).any(|part| {
        INSTALLED.iter().chain(&["__pycache__"]).any(|name| part.ends_with(name))
            || is_venv(&root.join(part))
            || root.join(part).join("CACHEDIR.TAG").exists()
    })
}

impl Supplies {
    /// Where the user's dependencies are. Build caches are not among them: those are meant to change.
    pub(super) fn installed(&self, project: &Project) -> Vec<PathBuf> {
        let caches: Vec<String> =
            project.settings::<RepoSettings>().cache.iter().flat_map(|it| inside(it)).collect();
        let is_within = |path: &String, other: &String| Path::new(path).starts_with(other);
        let own = self.lasting.iter().filter(|path| {
            !caches.iter().any(|cache| is_within(path, cache) || is_within(cache, path))
                && !self.lasting.iter().any(|other| other != *path && is_within(path, other))
        });
        own.map(|path| project.root.join(path)).chain(self.outside.clone()).collect()
    }

    pub(super) async fn survey(env: &StepEnv<'_>, target: &Target) -> Result<Self> {
        let root = &env.project.root;
        let repo = env.project.settings::<RepoSettings>();
        let configured =
            |paths: &[String]| paths.iter().filter_map(|path| inside(path)).collect::<Vec<_>>();
        let mut files = configured(&repo.copy);
        let cache = configured(&repo.cache);
        files.extend(configured(&target.ignored).into_iter().filter(|it| root.join(it).exists()));
        if let Some(missing) = files.iter().find(|file| !root.join(file).exists()) {
            return Err(StepError::fatal(format!(
                "`repo.copy` names {missing}, which does not exist; create it, or take it off the list"
            )));
        }
        let untracked = Git::new(env, root)
            .paths(&["ls-files", "-z", "--others", "--directory", "--no-empty-directory"])
            .await?;
        let (mut lasting, mut left_out): (Vec<String>, Vec<String>) =
            untracked.into_iter().partition(|path| {
                let name = path.rsplit('/').next().unwrap_or(path);
                INSTALLED.contains(&name)
                    || name.ends_with(".egg-info")
                    || is_venv(&root.join(path))
            });
        left_out
            .retain(|path| path != ".mendloop" && !files.contains(path) && !cache.contains(path));
        lasting.extend(cache);

        let mut outside = Vec::new();
        for venv in venvs_in_use(target, root) {
            match venv.strip_prefix(root) {
                Ok(path) => lasting.push(path.to_string_lossy().into_owned()),
                Err(_) if !outside.contains(&venv) && !root.starts_with(&venv) => {
                    outside.push(venv)
                }
                Err(_) => {}
            }
        }
        lasting.retain(|path| !path.is_empty() && root.join(path).exists());
        lasting.sort();
        lasting.dedup();
        Ok(Self { lasting, files, outside, left_out })
    }
}

/// The active virtual environment, the first on `PATH`, and any that the commands name.
fn venvs_in_use(target: &Target, root: &Path) -> Vec<PathBuf> {
    let variable = |name: &str| target.toolchain.get(name).map_or("", String::as_str);
    let on_path = std::env::split_paths(variable("PATH"))
        .filter_map(|bin| Some(bin.parent()?.to_owned()))
        .find(|folder| is_venv(folder));
    let command = target.command.iter().flatten().map(|text| (root.join(&target.folder), text));
    let check = target.check.iter().map(|text| (root.to_owned(), text));
    let named = command.chain(check).flat_map(|(folder, text)| {
        // `join` leaves an absolute path as it is.
        let programs = text.split([' ', '"', '\'']).map(move |word| folder.join(word));
        programs.filter_map(|program| Some(without_dots(program.parent()?.parent()?)))
    });
    let all = [PathBuf::from(variable("VIRTUAL_ENV"))].into_iter().chain(on_path).chain(named);
    all.filter(|folder| folder.is_absolute() && is_venv(folder)).collect()
}

/// Node looks in every `node_modules` above a file. One above the checkouts must not lead to the project.
pub(super) fn refuse_leaks(checkout: &Path, project: &Path) -> Result<()> {
    let above = checkout
        .ancestors()
        .skip(1)
        .map(|folder| folder.join("node_modules"))
        .filter(|folder| folder.is_dir());
    let mut packages =
        above.flat_map(|folder| walkdir::WalkDir::new(folder).max_depth(2)).flatten();
    // The checkout's own copy is found first, where there is one.
    let is_hidden = |link: &Path| {
        link.iter()
            .skip_while(|part| *part != "node_modules")
            .fold(project.to_owned(), |path, part| path.join(part))
            .exists()
    };
    let leak = packages.find(|package| {
        package.path_is_symlink()
            && package.path().canonicalize().is_ok_and(|real| real.starts_with(project))
            && !is_hidden(package.path())
    });
    leak.map_or(Ok(()), |leak| {
        Err(StepError::fatal(format!(
            "{} links to the project, so a command in a checkout would load your files and not the checkout's; \
             set XDG_STATE_HOME to a folder with no node_modules above it",
            leak.path().display()
        )))
    })
}
