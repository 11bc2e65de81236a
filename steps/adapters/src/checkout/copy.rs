//! Copies an installed folder into a checkout, pointing its links and launchers at the checkout.
//!
//! These are real copies, never hard links, so that nothing done to one reaches the user's. The
//! standard library clones the data where the file system can.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use mendloop_steps::error::{Blame, Result, if_exists};
use walkdir::WalkDir;

use super::moves::Moves;

const LAUNCHER_BYTES: u64 = 1 << 20;

pub(super) fn copy(from: &Path, to: &Path, moves: &Moves) -> Result<()> {
    if let Some(parent) = to.parent() {
        fs::create_dir_all(parent).at(parent)?;
    }
    for entry in WalkDir::new(from) {
        let source = entry.at(from)?.into_path();
        let is_top = source == from;
        let relative = source.strip_prefix(from).at(&source)?;
        let copy = if is_top { to.to_owned() } else { to.join(relative) };
        // A link at the top is followed: `.venv` is often a link to the real one.
        let metadata = if is_top { source.metadata() } else { source.symlink_metadata() };
        copy_one(&source, &metadata.at(&source)?, &copy, moves).at(&source)?;
    }
    Ok(())
}

pub(super) fn copy_one(
    source: &Path,
    metadata: &fs::Metadata,
    copy: &Path,
    moves: &Moves,
) -> io::Result<()> {
    if metadata.is_dir() {
        return fs::create_dir_all(copy);
    }
    // What an earlier copy left may be read-only, or a link that a write would follow.
    if_exists(fs::remove_file(copy))?;
    if metadata.is_symlink() {
        let target = without_dots(&source.with_file_name("").join(fs::read_link(source)?));
        std::os::unix::fs::symlink(moves.apply(&target.to_string_lossy()), copy)
    } else if !metadata.is_file() {
        Ok(())
    } else if metadata.len() <= LAUNCHER_BYTES
        && holds_paths(source)
        && let Ok(text) = String::from_utf8(fs::read(source)?)
    {
        fs::write(copy, moves.apply(&text))?;
        fs::set_permissions(copy, metadata.permissions())
    } else {
        fs::copy(source, copy)?;
        // Build tools and Python's bytecode cache judge freshness by this time.
        File::open(copy)?.set_modified(metadata.modified()?)
    }
}

/// Whether installers write absolute paths in such a file: launchers, and editable installs' hooks.
fn holds_paths(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    file.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with(".bin"))
        || (name.contains("editable") && name.ends_with(".py"))
        || [".pth", ".egg-link", "direct_url.json"].iter().any(|end| name.ends_with(end))
}

pub(super) fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
        plain
    })
}
