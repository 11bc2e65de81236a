//! Gives a checkout's files the bytes that they have in the user's folder.
//!
//! Git's settings do not say that: they may have changed since the files were checked out. So line endings
//! are learned from the files, and the clone is set to make the same. The user's filters run in the user's
//! folder, since a filter's command may name a script that an agent has edited.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use mendloop_steps::error::{Blame, Result, if_exists};

use super::Mirror;
use crate::git::Git;

const SETTINGS: &str = "conversion";
const ATTRIBUTES: &str = "info/attributes";

#[derive(Default)]
pub(crate) struct Conversion {
    /// Unchanged files that no setting is sure to make again, each with its line in the user's index.
    copied: HashMap<String, String>,
}

/// A line of `git ls-files --eol`.
struct Endings<'a> {
    path: &'a str,
    stored: &'a str,
    shown: &'a str,
    attribute: &'a str,
}

impl<'a> Endings<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (facts, path) = line.split_once('\t')?;
        let (stored, rest) = facts.strip_prefix("i/")?.split_once("w/")?;
        let (shown, attribute) = rest.split_once("attr/")?;
        Some(Self { path, stored: stored.trim(), shown: shown.trim(), attribute: attribute.trim() })
    }

    /// Whether it is one of those whose endings `core.autocrlf` decides.
    fn follows_setting(&self) -> bool {
        self.stored == "lf" && self.attribute != "-text" && !self.attribute.contains("eol=")
    }

    /// The attributes that give it the user's endings, if the rule for all would not.
    fn exception(&self, is_crlf: bool) -> Option<String> {
        let gets_crlf =
            if self.follows_setting() { is_crlf } else { self.attribute.contains("eol=crlf") };
        let wanted = match (self.stored, self.shown, gets_crlf) {
            ("lf", "lf", true) => "text eol=lf",
            ("lf", "crlf", false) => "text eol=crlf",
            ("lf", "mixed", _) => "text",
            _ => return None,
        };
        let plain: String = self
            .path
            .chars()
            .flat_map(|c| r"\*?[".contains(c).then_some('\\').into_iter().chain([c]))
            .collect();
        Some(format!("{} {wanted}\n", quoted(&format!("/{plain}"))))
    }
}

/// As git's configuration and attributes read a string.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

/// The user's filters as settings. Git LFS runs in our repository, which keeps a fix's content.
fn filters(root: &Path, settings: &[(String, String)]) -> String {
    let root = root.to_string_lossy().replace('\'', r"'\''").replace('%', "%%");
    let filter = |(name, value): &(String, String)| {
        let (filter, key) = name.strip_prefix("filter.")?.rsplit_once('.')?;
        let is_command = key != "required" && !value.is_empty();
        let start = if is_command && filter != "lfs" {
            format!("unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd '{root}' || exit; ")
        } else {
            String::new()
        };
        Some(format!("[filter {}]\n{key} = {}\n", quoted(filter), quoted(&(start + value))))
    };
    settings.iter().filter_map(filter).collect()
}

fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = file.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    staged.write_all(bytes)?;
    staged.persist(file).map(drop).map_err(io::Error::from)
}

impl Conversion {
    /// Looks at the user's files, and sets the clone and its worktrees up to match.
    pub(crate) async fn learn(mirror: &Mirror<'_>) -> Result<Self> {
        let root = &mirror.env.project.root;
        let theirs = Git::new(mirror.env, root);
        let listed = theirs.paths(&["ls-files", "-z", "--eol"]).await?;
        let mut files = Vec::from_iter(listed.iter().filter_map(|line| Endings::parse(line)));
        let settings = theirs.settings(&["filter.", "core.autocrlf"]).await?;
        let filters = filters(root, &settings);
        let is_plain = |file: &Endings| file.stored == file.shown || file.shown.is_empty();
        let has_own_filter = settings
            .iter()
            .any(|(name, _)| name.starts_with("filter.") && !name.starts_with("filter.lfs."));
        let mut copied = HashMap::new();
        if has_own_filter || !files.iter().all(is_plain) {
            let changed = HashSet::<String>::from_iter(theirs.uncommitted().await?);
            files.retain(|file| !changed.contains(file.path));
            let paths = String::from_iter(files.iter().flat_map(|file| [file.path, "\0"]));
            let answers =
                theirs.pipe(&["check-attr", "-z", "--stdin", "filter"], paths.into()).await?;
            let answers = String::from_utf8_lossy(&answers);
            let is_filtered = answers
                .split('\0')
                .skip(2)
                .step_by(3)
                .map(|filter| !["unspecified", "unset", "lfs"].contains(&filter));
            let odd = files
                .iter()
                .zip(is_filtered)
                .filter(|(file, is_filtered)| *is_filtered || file.shown == "mixed");
            let odd = HashSet::<&str>::from_iter(odd.map(|(file, _)| file.path));
            let staged = theirs.paths(&["ls-files", "-z", "--stage"]).await?;
            let entries = staged
                .iter()
                .filter(|line| line.starts_with("100"))
                .filter_map(|line| line.split_once('\t'));
            copied.extend(
                entries
                    .filter(|(_, path)| odd.contains(path))
                    .map(|(entry, path)| (path.into(), entry.into())),
            );
        }
        let count = |shown: &str| {
            files.iter().filter(|file| file.follows_setting() && file.shown == shown).count()
        };
        let is_crlf = count("crlf") > count("lf");
        // Where the user's git takes CRs out of what they commit, so does ours.
        let strips = settings
            .iter()
            .rfind(|(name, _)| name == "core.autocrlf")
            .is_some_and(|(_, value)| value != "false");
        let autocrlf = if is_crlf {
            "true"
        } else if strips {
            "input"
        } else {
            "false"
        };
        let own = root.join(theirs.run(&["rev-parse", "--git-path", ATTRIBUTES]).await?);
        let mut attributes = if_exists(fs::read(&own)).at(&own)?.unwrap_or_default();
        attributes.push(b'\n');
        attributes.extend(
            String::from_iter(files.iter().filter_map(|file| file.exception(is_crlf))).bytes(),
        );
        let config =
            format!("[core]\nautocrlf = {autocrlf}\neol = lf\nsafecrlf = false\n{filters}");
        let _lock = mirror.lock().await?;
        replace(&mirror.path.join(SETTINGS), config.as_bytes())
            .and_then(|()| replace(&mirror.path.join(ATTRIBUTES), &attributes))
            .and_then(|()| Self::include(mirror, &mirror.path))
            .at(&mirror.path)?;
        Ok(Self { copied })
    }

    fn include(mirror: &Mirror<'_>, git_dir: &Path) -> io::Result<()> {
        let file = git_dir.join("config");
        let line = format!(
            "[include]\npath = {}\n",
            quoted(&mirror.path.join(SETTINGS).to_string_lossy())
        );
        let config = fs::read_to_string(&file)?;
        if config.contains(&line) { Ok(()) } else { replace(&file, (config + &line).as_bytes()) }
    }

    /// Sets a checkout's own repository up as the clone is.
    pub(crate) fn lend(mirror: &Mirror<'_>, git_dir: &Path) -> io::Result<()> {
        replace(&git_dir.join(ATTRIBUTES), &fs::read(mirror.path.join(ATTRIBUTES))?)?;
        Self::include(mirror, git_dir)
    }

    /// After `git` has checked a commit out at `root`: copies those odd files that it has as the user does.
    pub(crate) async fn finish(&self, git: &Git<'_>, project: &Path, root: &Path) -> Result<()> {
        if self.copied.is_empty() {
            return Ok(());
        }
        let mut copied = String::new();
        for line in git.paths(&["ls-files", "-z", "--stage"]).await? {
            if let Some((entry, path)) = line.split_once('\t')
                && self.copied.get(path).is_some_and(|own| own == entry)
            {
                if_exists(fs::copy(project.join(path), root.join(path))).at(&root.join(path))?;
                copied.extend([path, "\0"]);
            }
        }
        // Git takes a file of another size for changed, until it has read it again.
        git.pipe(&["update-index", "-z", "--stdin"], copied.into()).await.map(drop)
    }
}
