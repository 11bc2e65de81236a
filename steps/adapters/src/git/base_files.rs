//! A copy of some of the base's files, for a folder that has another commit checked out.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{FileMode, Oid};
use mendloop_engine::StepError;
use mendloop_steps::error::{Blame, Result};

use super::{Git2, Objects, open};

const MAIN_BRANCHES: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

pub struct BaseFiles {
    pub folder: PathBuf,
    /// The paths at which the checked-out commit differs from the base.
    pub changed: Vec<String>,
    copied: Vec<String>,
}

impl BaseFiles {
    /// There is none if `HEAD` is in the base's history, or is the user's own branch of that name.
    pub fn unless_checked_out(
        root: &Path,
        base: Option<&str>,
        wanted: &[&str],
    ) -> Result<Option<Self>> {
        let objects = Objects(open(root).at(root)?);
        let names = base.map_or(MAIN_BRANCHES.to_vec(), |base| vec![base]);
        let Some(commit) = names.iter().find_map(|name| objects.find(name).ok()?) else {
            return Err(StepError::fatal(format!(
                "{} is no commit here; name the pull request's base with --base",
                names.join(" or ")
            )));
        };
        let head = objects.0.head().at(root)?;
        let is_own_main = base.is_none()
            && head.is_branch()
            && head.shorthand().is_ok_and(|name| MAIN_BRANCHES.contains(&name));
        if is_own_main
            || head.target().is_some_and(|head| objects.contains(commit, head).unwrap_or(false))
        {
            return Ok(None);
        }
        let folder = objects.0.path().join("mendloop-base").join(commit.to_string());
        let is_wanted = |path: &str| {
            wanted.iter().any(|it| Path::new(path).starts_with(it)) && !path.contains("..")
        };
        let mut copied = Vec::new();
        for (path, content) in
            plain_files(&objects, commit).at(root)?.into_iter().filter(|(path, _)| is_wanted(path))
        {
            let file = folder.join(&path);
            let blob = objects.0.find_blob(content).at(&file)?;
            fs::create_dir_all(file.with_file_name(""))
                .and_then(|()| fs::write(&file, blob.content()))
                .at(&file)?;
            copied.push(path);
        }
        let changed = objects
            .changes(&commit.to_string(), "HEAD")
            .at(root)?
            .into_iter()
            .map(|change| change.path)
            .collect();
        Ok(Some(Self { folder, changed, copied }))
    }

    /// Whether either commit has it. Otherwise a file of that name in the folder is the user's own.
    pub fn is_tracked(&self, path: &str) -> bool {
        self.copied.iter().chain(&self.changed).any(|own| own == path)
    }
}

fn plain_files(objects: &Objects, commit: Oid) -> Git2<Vec<(String, Oid)>> {
    let is_plain =
        |mode: u32| [FileMode::Blob, FileMode::BlobExecutable].map(u32::from).contains(&mode);
    let files = objects.files(&commit.to_string())?.into_iter();
    Ok(files
        .filter_map(|file| Some((file.path, file.new.filter(|(_, mode)| is_plain(*mode))?.0)))
        .collect())
}
