//! What the sandbox shows the commands of one checkout, besides the system and the toolchains.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use git2::Repository;
use mendloop_steps::Project;
use mendloop_steps::sandbox::Cell;

use super::environment::{CARGO_BUILDS, OWN_PROGRAM, PYTHON_HOOK};
use super::supplies::Supplies;
use crate::repo::RepoSettings;
use crate::target::Target;

const SCRIPTS: [&str; 10] = ["sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php"];

/// For a folder that holds none of the project.
pub(super) fn bare(project: &Project, slot: &Path, root: &Path) -> Cell {
    Cell {
        private: slot.join("own"),
        writable: vec![root.to_owned(), slot.join(CARGO_BUILDS)],
        readable: vec![slot.join(OWN_PROGRAM), slot.join(PYTHON_HOOK)],
        repository: Repository::open(&project.root).ok().map(|it| it.commondir().to_owned()),
        passed: project.settings::<RepoSettings>().env.clone(),
        ..Cell::default()
    }
}

/// Adds what the project's own commands need from outside the checkout.
pub(super) fn supply(cell: &mut Cell, project: &Project, target: &Target, supplies: &Supplies) {
    let venvs = supplies.lasting.iter().map(|path| project.root.join(path));
    cell.programs.extend(venvs.chain(supplies.outside.clone()).filter_map(|venv| python_of(&venv)));
    let setup = &project.settings::<RepoSettings>().setup;
    let lines = target.command.iter().flatten().chain(&target.check).chain(setup);
    let words = Vec::from_iter(
        lines.flat_map(|line| line.split([' ', '\n', ';', '"', '\'']).chain([line.as_str()])),
    );
    let named = words.iter().filter(|word| !is_made(word, &words)).filter_map(|word| program(word));
    cell.programs.extend(named.filter(|it| !it.starts_with(&project.root)));
    if let Ok(repository) = crate::git::open(&project.root) {
        submodules_objects(&repository, &mut cell.readable);
    }
}

/// Where the interpreter of a virtual environment is installed. This reads the user's own, never a copy.
fn python_of(venv: &Path) -> Option<PathBuf> {
    let settings = std::fs::read_to_string(venv.join("pyvenv.cfg")).ok()?;
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    pairs.find(|(key, _)| key.trim() == "home").map(|(_, folder)| folder.trim().into())
}

/// Whether the commands first write this file and then use it, as in `cc -o /tmp/t t.c && /tmp/t`.
/// The user's own stale one must not stand in its way.
fn is_made(file: &str, words: &[&str]) -> bool {
    let Some(first) = words.iter().position(|word| *word == file) else { return false };
    let is_output = first > 0 && ["-o", "--output", "--outfile", ">"].contains(&words[first - 1]);
    is_output && words[first + 1..].contains(&file)
}

/// The program or script that a word of a command names. Any other file takes `sandbox.read`.
fn program(word: &str) -> Option<PathBuf> {
    let file = match word.strip_prefix("~/").or(word.strip_prefix("$HOME/")) {
        Some(rest) => std::env::home_dir()?.join(rest),
        None => Some(PathBuf::from(word)).filter(|path| path.is_absolute())?,
    };
    let about = file.metadata().ok().filter(|about| about.is_file())?;
    let is_script = file.extension().is_some_and(|end| SCRIPTS.iter().any(|known| end == *known));
    (is_script || about.permissions().mode() & 0o111 != 0).then_some(file)
}

/// A checkout's submodules borrow these.
fn submodules_objects(repository: &Repository, found: &mut Vec<PathBuf>) {
    if repository.workdir().is_some_and(|root| root.join(".gitmodules").exists()) {
        for inner in repository.submodules().into_iter().flatten().flat_map(|module| module.open())
        {
            found.push(inner.commondir().join("objects"));
            submodules_objects(&inner, found);
        }
    }
}
