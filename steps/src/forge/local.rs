//! The forge that needs no account: numbered Markdown files in `.mendloop/forge/`.
//!
//! A file starts with TOML between `+++` lines. A person may edit its `state` and `reason`.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use mendloop_engine::{Problem, StepError};
use tempfile::NamedTempFile;

use super::{Shelf, State, Ticket};
use crate::Project;
use crate::error::{Blame, Result, if_exists};

#[derive(Debug, Clone)]
pub(crate) struct LocalForge {
    repository: PathBuf,
    folder: PathBuf,
}

impl LocalForge {
    pub(crate) fn new(project: &Project) -> Self {
        Self { repository: project.root.clone(), folder: project.data().join("forge") }
    }

    pub(crate) fn branch_for(issue: u64) -> String {
        format!("mendloop/issue-{issue}")
    }

    fn shelf(&self, shelf: Shelf) -> PathBuf {
        self.folder.join(if shelf == Shelf::Issues { "issues" } else { "pulls" })
    }

    pub(crate) fn file(&self, shelf: Shelf, number: u64) -> PathBuf {
        self.shelf(shelf).join(format!("{number}.md"))
    }

    pub(crate) fn url(&self, shelf: Shelf, number: u64) -> String {
        self.file(shelf, number).display().to_string()
    }

    fn numbers(&self, shelf: Shelf) -> Result<Vec<u64>> {
        let (folder, mut numbers) = (self.shelf(shelf), Vec::new());
        for file in if_exists(fs::read_dir(&folder)).at(&folder)?.into_iter().flatten() {
            numbers.extend(
                file.at(&folder)?
                    .file_name()
                    .to_str()
                    .and_then(|name| name.strip_suffix(".md")?.parse::<u64>().ok()),
            );
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// The tickets with this marker, lowest number first.
    pub(super) fn marked(&self, shelf: Shelf, marker: &str) -> Result<Vec<(u64, Ticket)>> {
        let mut found = Vec::new();
        for number in self.numbers(shelf)? {
            found.extend(
                Some((number, self.read(shelf, number)?))
                    .filter(|(_, ticket)| ticket.marker == marker),
            );
        }
        Ok(found)
    }

    pub(crate) fn read(&self, shelf: Shelf, number: u64) -> Result<Ticket> {
        let (path, explain) = (self.file(shelf, number), |problem: Problem| {
            StepError::fatal(format!("{problem}\n{}", problem.hint))
        });
        let text = Problem::read(&path).map_err(explain)?;
        let parts = text.trim_start().strip_prefix("+++").and_then(|rest| rest.split_once("\n+++"));
        let (head, body) =
            parts.ok_or("it must start with its fields between two +++ lines").at(&path)?;
        let lower = |line: &str| {
            if line.trim_start().to_lowercase().starts_with("state") {
                line.to_lowercase()
            } else {
                line.to_owned()
            }
        };
        let head: String = head.split_inclusive('\n').map(lower).collect();
        let ticket: Ticket = Problem::parse(&path.display().to_string(), &head).map_err(explain)?;
        Ok(Ticket { body: body.trim_start().to_owned(), ..ticket })
    }

    pub(super) fn create(&self, shelf: Shelf, ticket: &Ticket) -> Result<()> {
        let mut staged = self.stage(shelf, ticket)?;
        let repository = git2::Repository::open(&self.repository).at(&self.repository)?;
        // Branches outlive `.mendloop/`, so a number whose branch exists is taken.
        let has_branch = |number: &u64| {
            repository.find_branch(&Self::branch_for(*number), git2::BranchType::Local).is_ok()
        };
        let highest = self
            .numbers(Shelf::Issues)?
            .into_iter()
            .chain(self.numbers(Shelf::Pulls)?)
            .max()
            .unwrap_or(0);
        for number in (highest + 1..).filter(|number| !has_branch(number)) {
            match staged.persist_noclobber(self.file(shelf, number)) {
                Ok(_) => break,
                Err(taken) if taken.error.kind() == std::io::ErrorKind::AlreadyExists => {
                    staged = taken.file
                }
                Err(failed) => return Err(failed.error).at(&self.shelf(shelf)),
            }
        }
        self.sync(shelf)
    }

    pub(super) fn replace(&self, shelf: Shelf, number: u64, ticket: &Ticket) -> Result<()> {
        let path = self.file(shelf, number);
        self.stage(shelf, ticket)?.persist(&path).at(&path)?;
        self.sync(shelf)
    }

    /// Ends a ticket, unless it has already ended so.
    pub(crate) fn close(
        &self,
        shelf: Shelf,
        number: u64,
        state: State,
        reason: &str,
    ) -> Result<()> {
        match self.read(shelf, number)? {
            ticket if ticket.state == state => Ok(()),
            ticket => self.replace(
                shelf,
                number,
                &Ticket { state, reason: Some(reason.to_owned()), ..ticket },
            ),
        }
    }

    fn stage(&self, shelf: Shelf, ticket: &Ticket) -> Result<NamedTempFile> {
        let folder = self.shelf(shelf);
        let head = toml::to_string(ticket).at(&folder)?;
        let mut staged = fs::create_dir_all(&folder)
            .and_then(|()| NamedTempFile::new_in(&self.folder))
            .at(&folder)?;
        write!(staged, "+++\n{head}+++\n\n{}", ticket.body)
            .and_then(|()| staged.as_file().sync_all())
            .at(&folder)?;
        Ok(staged)
    }

    fn sync(&self, shelf: Shelf) -> Result<()> {
        File::open(self.shelf(shelf)).and_then(|folder| folder.sync_all()).at(&self.folder)
    }
}
