//! Finds a source's files, and works out which cursor is in which after any rotation.
//!
//! A log is followed by its file while that holds what was read, and otherwise by its content:
//! that is how it is found in the copy of a truncated file, or in a packed one.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mendloop_state::Timestamp;
use mendloop_steps::Project;

use super::cursor::Cursor;
use super::log_file::{Found, LogFile};
use crate::app::input::matching;

/// What rotation adds to a name: `.1`, `.2.gz`, `-20260301`, `.old`.
const SUFFIXES: [&str; 2] = ["[._-][0-9]*", ".old"];
/// How long a cursor whose log has gone is kept, in case its disk comes back.
const LOST_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const LOST_KEPT: usize = 200;
/// How long after a truncation a short copy may still turn up.
const COPY_WITHIN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Survey {
    /// The oldest first.
    pub logs: Vec<(LogFile, Cursor)>,
    pub lost: Vec<Cursor>,
    /// A sentence for each file that could not be read.
    pub errors: Vec<String>,
    /// Files that have no cursor yet.
    files: Vec<LogFile>,
    looked_at: HashSet<PathBuf>,
}

impl Survey {
    /// `cursors` is `None` at the source's very first look. An error that is `Interrupted` means
    /// that a rotation is going on.
    pub(super) fn take(
        project: &Project,
        glob: &str,
        from_end: bool,
        cursors: Option<Vec<Cursor>>,
    ) -> io::Result<Self> {
        let mut survey = Self::default();
        let is_first = cursors.is_none();
        survey.look_at(matching(project, glob), Found::Named);
        for suffix in SUFFIXES {
            survey.look_at(matching(project, &format!("{glob}{suffix}")), Found::Rotated);
        }
        let cursors = cursors.unwrap_or_default();
        survey.look_at(
            cursors.iter().map(Cursor::place).filter(|path| path.is_file()),
            Found::Beside,
        );
        let mut left = survey.follow_files(cursors)?;
        if left.iter().any(|cursor| cursor.lost.is_none()) {
            let just_lost = left.iter().filter(|cursor| cursor.lost.is_none());
            let beside: Vec<_> = just_lost.flat_map(|cursor| neighbours(&cursor.place())).collect();
            survey.look_at(beside.into_iter(), Found::Beside);
            left = survey.follow_files(left)?;
        }
        survey.files.sort_by_key(|file| file.modified);
        for cursor in left.into_iter().filter(|cursor| cursor.position.offset > 0) {
            survey.follow_content(cursor)?;
        }
        survey.begin_new(is_first, from_end)?;
        survey.logs.sort_by_key(|(file, _)| file.modified);
        survey.lost.sort_by_key(|cursor| std::cmp::Reverse(cursor.lost));
        survey.lost.truncate(LOST_KEPT);
        Ok(survey)
    }

    /// Every cursor, in an order that does not change by itself.
    pub(super) fn cursors(&self) -> Vec<Cursor> {
        let mut cursors: Vec<_> = self.logs.iter().map(|(_, cursor)| cursor.clone()).collect();
        cursors.sort_by(|a, b| a.path.cmp(&b.path));
        cursors.extend(self.lost.iter().cloned());
        cursors
    }

    fn look_at(&mut self, paths: impl Iterator<Item = PathBuf>, found: Found) {
        for path in paths {
            if !self.looked_at.insert(path.clone()) {
                continue;
            }
            match LogFile::look(&path, found) {
                // A link, or a rename in the middle of the look, shows one file twice.
                Ok(Some(file)) if self.all_files().all(|other| other.id != file.id) => {
                    self.files.push(file)
                }
                Err(cause) if found != Found::Beside => {
                    self.errors.push(format!("{}: {cause}", path.display()));
                }
                _ => {}
            }
        }
    }

    fn all_files(&self) -> impl Iterator<Item = &LogFile> {
        self.files.iter().chain(self.logs.iter().map(|(file, _)| file))
    }

    /// Gives each cursor its own file, under whatever name, and returns those that have none.
    fn follow_files(&mut self, cursors: Vec<Cursor>) -> io::Result<Vec<Cursor>> {
        let mut left = Vec::new();
        for mut cursor in cursors {
            match self.files.iter().position(|file| Some(file.id) == cursor.id) {
                Some(at) if cursor.goes_on_in(&self.files[at])? => self.pair(at, cursor),
                Some(_) => {
                    cursor.id = None;
                    left.push(cursor);
                }
                None => left.push(cursor),
            }
        }
        Ok(left)
    }

    fn follow_content(&mut self, mut cursor: Cursor) -> io::Result<()> {
        for at in 0..self.files.len() {
            if cursor.goes_on_in(&self.files[at])? {
                self.pair(at, cursor);
                return Ok(());
            }
        }
        let now = Timestamp::now();
        let passed = self.files.iter().position(|file| cursor.has_passed(file));
        let lost = cursor.lost.unwrap_or(now);
        match passed.filter(|_| now.since(lost) < COPY_WITHIN) {
            Some(at) => self.pair(at, Cursor::at_end(&self.files[at])?),
            None if now.since(lost) < LOST_FOR => {
                cursor.lost = Some(lost);
                self.lost.push(cursor);
            }
            None => {}
        }
        Ok(())
    }

    fn pair(&mut self, at: usize, cursor: Cursor) {
        let file = self.files.remove(at);
        let cursor = cursor.moved_to(&file);
        self.logs.push((file, cursor));
    }

    fn begin_new(&mut self, is_first: bool, from_end: bool) -> io::Result<()> {
        let is_new = |file: &&LogFile| file.found != Found::Beside && !self.is_copy(file);
        let new: Vec<LogFile> = self.files.iter().filter(is_new).cloned().collect();
        for file in new {
            let cursor = if is_first && (from_end || file.found == Found::Rotated) {
                Cursor::at_end(&file)?
            } else {
                Cursor::at_start(&file)
            };
            self.logs.push((file, cursor));
        }
        Ok(())
    }

    /// A copy, perhaps unfinished, of a file that is still there. It is left until that one has
    /// been truncated or removed, and then takes over its cursor.
    fn is_copy(&self, file: &LogFile) -> bool {
        self.all_files().filter(|original| file.is_named_after(&original.path)).any(|original| {
            let common = file.head.len().min(original.head.len());
            let is_alike = common > 0 && file.head[..common] == original.head[..common];
            file.head.is_empty() || (is_alike && file.id.born >= original.id.born)
        })
    }
}

/// The files in a log's folder whose names start as its own does.
fn neighbours(log: &Path) -> Vec<PathBuf> {
    let name = log.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split('.').next().unwrap_or_default();
    let entries =
        log.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let alike = entries.filter(|entry| entry.file_name().to_string_lossy().contains(stem));
    alike.map(|entry| entry.path()).filter(|path| path.is_file()).collect()
}
