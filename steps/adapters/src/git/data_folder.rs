//! Keeps a project's data in its git folder, where `git clean` does not reach, with `.mendloop` as a link.
//!
//! There it also moves with the project, is copied with it, and is absent from a new clone.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mendloop_steps::Project;
use mendloop_steps::error::{Blame, Result, if_exists};

const NAME: &str = "mendloop";
const EXCLUDED: &str = "/.mendloop";
/// Holds the root of the project that the folder belongs to, if it is outside that root.
const OWNER: &str = "project";

/// Makes the project's data folder, or takes over the `.mendloop` that is there.
pub fn settle_data(project: &Project) -> Result<()> {
    let shown = project.shown_data();
    let Some((git_dir, common)) = git_folders(&project.root) else {
        return in_plain_sight(&shown).at(&shown);
    };
    let lock = File::open(&git_dir).and_then(|folder| folder.lock().map(|()| folder));
    let _lock = lock.at(&git_dir)?;
    let folder = own_folder(&git_dir, &project.root).at(&git_dir)?;
    match take_over(&shown, &folder) {
        // `.mendloop` is a mount, or the repository is not ours to write to.
        Err(cause)
            if !folder.exists()
                && matches!(
                    cause.kind(),
                    ErrorKind::CrossesDevices
                        | ErrorKind::ResourceBusy
                        | ErrorKind::ReadOnlyFilesystem
                        | ErrorKind::PermissionDenied
                ) =>
        {
            return in_plain_sight(&shown).at(&shown);
        }
        taken => taken.at(&shown)?,
    }
    exclude(&common.join("info/exclude")).at(&common)?;
    if !folder.starts_with(&project.root) {
        fs::write(folder.join(OWNER), project.root.as_os_str().as_bytes()).at(&folder)?;
    }
    project.keep_data_in(folder)
}

/// The repository's own folder, and the one that it shares with its other worktrees.
fn git_folders(root: &Path) -> Option<(PathBuf, PathBuf)> {
    let dot_git = root.join(".git");
    if dot_git.join("HEAD").exists() {
        return Some((dot_git.clone(), dot_git));
    }
    let repository = git2::Repository::open(root).ok()?;
    Some((repository.path().into(), repository.commondir().into()))
}

/// A copy of a linked worktree names the same git folder as its original, which has the usual name.
fn own_folder(git_dir: &Path, root: &Path) -> io::Result<PathBuf> {
    let usual = git_dir.join(NAME);
    let copy =
        git_dir.join(format!("{NAME}-{:.12}", blake3::hash(root.as_os_str().as_bytes()).to_hex()));
    let owner = if_exists(fs::read(usual.join(OWNER)))?
        .map(|path| PathBuf::from(std::ffi::OsStr::from_bytes(&path)));
    let is_another_s = owner.is_some_and(|owner| owner != root && owner.join(".git").exists());
    Ok(if !git_dir.starts_with(root) && (is_another_s || copy.exists()) { copy } else { usual })
}

/// Leaves `folder` with the data, and `shown` absent or leading to it.
fn take_over(shown: &Path, folder: &Path) -> io::Result<()> {
    match (if_exists(shown.symlink_metadata())?, shown.canonicalize()) {
        (None, _) => {}
        (_, Ok(real)) if folder.canonicalize().is_ok_and(|own| own == real) => {}
        (Some(about), _) if about.is_dir() => merge(shown, folder)?,
        // The user's own link, to another disk perhaps. A copy of it outlives `git clean`.
        (_, Ok(real)) if !real.with_file_name("HEAD").exists() => {
            if folder.symlink_metadata().is_ok_and(|about| about.is_dir()) {
                return Err(io::Error::other(format!(
                    "it leads away from {}; move that aside, or remove the link",
                    folder.display()
                )));
            }
            if_exists(fs::remove_file(folder))?;
            std::os::unix::fs::symlink(real, folder)?;
        }
        (Some(about), Err(cause))
            if about.is_symlink() && !shown.read_link()?.iter().any(|part| part == ".git") =>
        {
            return Err(cause);
        }
        // Ours, from where the project was copied or moved from.
        (Some(about), _) if about.is_symlink() => fs::remove_file(shown)?,
        _ => return Err(ErrorKind::NotADirectory.into()),
    }
    fs::create_dir_all(folder)
}

/// Moves a folder into place. If both are there, as after `git clean` and a `mkdir`, nothing is overwritten.
fn merge(from: &Path, to: &Path) -> io::Result<()> {
    if to.symlink_metadata().is_err() {
        fs::rename(from, to)?;
        return File::open(to.with_file_name("."))?.sync_all();
    }
    if !from.is_dir() && fs::read(from)? == fs::read(to)? {
        return fs::remove_file(from);
    }
    let clash = [from.join("store"), to.join("store")];
    let clash = if from.is_dir() { clash } else { [from.into(), to.into()] };
    if let [one, other] = &clash
        && one.exists()
        && other.exists()
    {
        let [one, other] = clash.map(|path| path.display().to_string());
        return Err(io::Error::other(format!(
            "there is both {one} and {other}; move one of them away"
        )));
    }
    for entry in from.read_dir()? {
        let name = entry?.file_name();
        merge(&from.join(&name), &to.join(name))?;
    }
    fs::remove_dir(from)
}

fn exclude(file: &Path) -> io::Result<()> {
    let listed = if_exists(fs::read(file))?.unwrap_or_default();
    if String::from_utf8_lossy(&listed).lines().any(|line| line == EXCLUDED) {
        return Ok(());
    }
    file.parent().into_iter().try_for_each(fs::create_dir_all)?;
    write!(File::options().create(true).append(true).open(file)?, "\n{EXCLUDED}\n")
}

/// A plain folder, which ignores itself in case the project gets a repository.
fn in_plain_sight(folder: &Path) -> io::Result<()> {
    let ignore = folder.join(".gitignore");
    if ignore.metadata().is_ok_and(|file| file.len() > 0) {
        return Ok(());
    }
    fs::create_dir_all(folder).and_then(|()| fs::write(ignore, "*\n"))
}
