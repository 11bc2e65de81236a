//! The local forge's folder. A ticket is Markdown that starts with TOML between `+++` lines, and a
//! person may edit any of it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use mendloop_engine::{Problem, StepError};
use mendloop_steps::Project;
use mendloop_steps::error::{Blame, Result, if_exists};
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::forge::{Shelf, Ticket};

#[derive(Debug, Clone)]
pub(super) struct Files {
    repository: PathBuf,
    pub(super) folder: PathBuf,
    /// The same, as people know it.
    shown: PathBuf,
}

fn explain(problem: Problem) -> StepError {
    StepError::fatal(format!("{problem}\n{}", problem.hint))
}

impl Files {
    pub(super) fn new(project: &Project) -> Self {
        Self {
            repository: project.root.clone(),
            folder: project.data().join("forge"),
            shown: project.shown_data().join("forge"),
        }
    }

    fn shelf(&self, shelf: Shelf) -> PathBuf {
        self.folder.join(if shelf == Shelf::Issues { "issues" } else { "pulls" })
    }

    fn file(&self, shelf: Shelf, number: u64) -> PathBuf {
        self.shelf(shelf).join(format!("{number}.md"))
    }

    fn numbers(&self, shelf: Shelf) -> Result<Vec<u64>> {
        let folder = self.shelf(shelf);
        let mut numbers = Vec::new();
        for file in if_exists(fs::read_dir(&folder)).at(&folder)?.into_iter().flatten() {
            let name = file.at(&folder)?.file_name();
            numbers.extend(
                name.to_str().and_then(|name| name.strip_suffix(".md")?.parse::<u64>().ok()),
            );
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub(super) fn all(&self, shelf: Shelf) -> Result<Vec<Ticket>> {
        self.numbers(shelf)?.into_iter().map(|number| self.read(shelf, number)).collect()
    }

    pub(super) fn read(&self, shelf: Shelf, number: u64) -> Result<Ticket> {
        let path = self.file(shelf, number);
        let text = Problem::read(&path).map_err(explain)?;
        let url =
            self.shown.join(path.strip_prefix(&self.folder).unwrap_or(&path)).display().to_string();
        let parts = text.trim_start().strip_prefix("+++").and_then(|rest| rest.split_once("\n+++"));
        let (head, body) =
            parts.ok_or("it must start with its fields between two +++ lines").at(&path)?;
        let lower = |line: &str| match line.trim_start().to_lowercase().starts_with("state") {
            true => line.to_lowercase(),
            false => line.to_owned(),
        };
        let head: String = head.trim_end().split_inclusive('\n').map(lower).collect();
        let ticket: Ticket = Problem::parse(&url, &head).map_err(explain)?;
        if shelf == Shelf::Pulls
            && ticket.pull.as_ref().is_none_or(|pull| {
                ticket.marker.is_some() && (pull.base.is_empty() || pull.commit.is_empty())
            })
        {
            return Err("it has lost a field that names its branch or its commit").at(&path);
        }
        Ok(Ticket { number, url, body: body.trim().to_owned(), ..ticket })
    }

    pub(super) fn create(&self, shelf: Shelf, ticket: &Ticket) -> Result<Ticket> {
        let mut staged = self.stage(&self.shelf(shelf), &self.render(ticket)?)?;
        let repository = git2::Repository::open(&self.repository).ok();
        // Branches outlive `.mendloop/`, so a number whose branch exists is taken.
        let has_branch = |number| {
            let is_there = |name: &String| {
                repository.iter().any(|it| it.find_branch(name, git2::BranchType::Local).is_ok())
            };
            Ticket::branches_for(number).iter().any(is_there)
        };
        let taken = [self.numbers(Shelf::Issues)?, self.numbers(Shelf::Pulls)?].concat();
        let mut number = taken.into_iter().max().unwrap_or(0);
        loop {
            number += 1;
            if has_branch(number) {
                continue;
            }
            match staged.persist_noclobber(self.file(shelf, number)) {
                Ok(_) => return sync(&self.shelf(shelf)).and_then(|()| self.read(shelf, number)),
                Err(taken) if taken.error.kind() == std::io::ErrorKind::AlreadyExists => {
                    staged = taken.file
                }
                Err(failed) => return Err(failed.error).at(&self.shelf(shelf)),
            }
        }
    }

    pub(super) fn replace(&self, shelf: Shelf, ticket: &Ticket) -> Result<()> {
        self.write(&self.file(shelf, ticket.number), &self.render(ticket)?)
    }

    /// A TOML file beside the tickets. A missing one is empty.
    pub(super) fn table<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let path = self.folder.join(name);
        let text =
            if path.exists() { Problem::read(&path).map_err(explain)? } else { String::new() };
        Problem::parse(&path.display().to_string(), &text).map_err(explain)
    }

    pub(super) fn write(&self, path: &Path, text: &str) -> Result<()> {
        let folder = path.parent().unwrap_or(&self.folder);
        self.stage(folder, text)?.persist(path).at(path)?;
        sync(folder)
    }

    fn render(&self, ticket: &Ticket) -> Result<String> {
        let head = toml::to_string(ticket).at(&self.folder)?;
        Ok(format!("+++\n{head}+++\n\n{}\n", ticket.body))
    }

    fn stage(&self, folder: &Path, text: &str) -> Result<NamedTempFile> {
        let mut staged = fs::create_dir_all(folder)
            .and_then(|()| NamedTempFile::new_in(&self.folder))
            .at(folder)?;
        staged.write_all(text.as_bytes()).and_then(|()| staged.as_file().sync_all()).at(folder)?;
        Ok(staged)
    }
}

fn sync(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).at(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_pass_for_fields_and_a_damaged_file_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let project =
            Project::new(folder.path().to_owned(), Default::default(), Default::default());
        let files = Files::new(&project);
        let body = "+++\nmarker = \"other\"\n+++";
        let made =
            files.create(Shelf::Issues, &Ticket::new(&project, "m", "a\n+++\nb", body)).unwrap();
        assert_eq!((made.number, made.marker.as_deref(), &*made.body), (1, Some("m"), body));
        fs::write(files.file(Shelf::Issues, 1), "+++\nstate = \n+++\n").unwrap();
        assert!(files.all(Shelf::Issues).unwrap_err().to_string().contains("1.md"));
    }
}
