//! The source files and tests of one commit, to ask who uses what.

use std::collections::BTreeMap;

use git2::{ObjectType, TreeWalkMode, TreeWalkResult};
use mendloop_adapters::git::{Git2, Objects};

use super::Judge;
use super::code::{self, mentions};
use super::paths::{extension, file_name, is_source, stem};

/// A larger file is generated, or data.
const FILE_BYTES: usize = 512 << 10;
const ALL_BYTES: usize = 128 << 20;

/// Each file's text, by its path.
#[derive(Default)]
pub(crate) struct Sources {
    code: BTreeMap<String, String>,
    /// The small text files that are not code.
    pub(crate) data: BTreeMap<String, String>,
}

/// Every file of a commit, with its blob.
pub(crate) fn files(objects: &Objects, commit: &str) -> Git2<Vec<(String, git2::Oid)>> {
    let mut files = Vec::new();
    objects.commit(commit)?.tree()?.walk(TreeWalkMode::PreOrder, |folder, entry| {
        if entry.kind() == Some(ObjectType::Blob) {
            let name = String::from_utf8_lossy(entry.name_bytes());
            files.push((format!("{folder}{name}"), entry.id()));
        }
        TreeWalkResult::Ok
    })?;
    Ok(files)
}

/// A file's content. A missing file and a submodule have none.
pub(crate) fn bytes(objects: &Objects, entry: Option<(git2::Oid, u32)>) -> Git2<Vec<u8>> {
    match entry.filter(|(_, mode)| *mode != u32::from(git2::FileMode::Commit)) {
        Some((id, _)) => Ok(objects.0.find_blob(id)?.content().to_vec()),
        None => Ok(Vec::new()),
    }
}

impl Sources {
    pub(crate) fn of(objects: &Objects, commit: &str) -> Git2<Self> {
        let mut sources = Self::default();
        let mut room = [ALL_BYTES, ALL_BYTES / 16];
        let odb = objects.0.odb()?;
        for (path, id) in files(objects, commit)? {
            let could_be_source = is_source(&path, Some("#!")) || extension(&path) == "bats";
            let limit = if could_be_source { FILE_BYTES } else { FILE_BYTES / 16 };
            let room = &mut room[usize::from(!could_be_source)];
            if odb.read_header(id)?.0 > limit.min(*room) {
                continue;
            }
            if let Ok(text) = String::from_utf8(objects.0.find_blob(id)?.content().to_vec()) {
                *room -= text.len();
                match is_source(&path, Some(&text)) || extension(&path) == "bats" {
                    true => sources.code.insert(path, text),
                    false => sources.data.insert(path, text),
                };
            }
        }
        Ok(sources)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.code.iter().map(|(path, text)| (path.as_str(), text.as_str()))
    }

    pub(crate) fn tests(&self, judge: &Judge) -> impl Iterator<Item = (&str, &str)> {
        self.iter().filter(|(path, _)| judge.is_test(path))
    }

    /// The other files whose code names this one.
    pub(crate) fn users(&self, path: &str) -> impl Iterator<Item = (&str, &str)> {
        self.iter().filter(move |(other, text)| *other != path && uses(other, text, path))
    }
}

/// Whether a file's code names `used`: a script by its file's name, and a module as it is imported.
pub(crate) fn uses(path: &str, text: &str, used: &str) -> bool {
    let name = match stem(used) {
        _ if extension(used) == "sh" => file_name(used),
        "__init__" | "index" | "mod" => used.rsplit('/').nth(1).unwrap_or(stem(used)),
        stem => stem,
    };
    mentions(text, name) && code::read(path, text).iter().any(|line| mentions(&line.code, name))
}
