//! Finishes a rename: a commit gave a file, command, function or key a new name, and missed some
//! users of the old one. This only makes candidates. The failing command decides between them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use mendloop_adapters::git::{Change, Git2, Objects, edits};
use mendloop_steps::text::pattern;
use regex::Regex;

use crate::evidence::is_prose;
use crate::judge::Judge;
use crate::judge::paths::{extension, stem};

const MAX_RENAMES: usize = 4;
const MAX_FILE_BYTES: usize = 1 << 20;
/// A commit that changes more names than this is a rewrite.
const MAX_PAIRS: usize = 200;

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+(?:-+\w+)*"));
/// A name of several words, or a file's, is unlikely to mean anything else in the repository.
static DISTINCTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[[:alnum:]][_./-]+\w|[a-z][A-Z]"));

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rename {
    pub(super) old: String,
    pub(super) new: String,
}

/// One line that still has an old name.
#[derive(Debug, Clone)]
pub(super) struct Use {
    pub(super) file: Change,
    line: usize,
    pub(super) rename: Rename,
    /// It may mean something else, so it changes only if the command needs that.
    pub(super) is_doubtful: bool,
}

impl Rename {
    fn of(old: &str, new: &str) -> Option<Self> {
        let is_name = |name: &str| name.len() > 1 && name.contains(char::is_alphabetic);
        (old != new && is_name(old) && is_name(new))
            .then(|| Self { old: old.into(), new: new.into() })
    }

    pub(super) fn is_distinctive(&self) -> bool {
        DISTINCTIVE.is_match(&self.old)
    }

    fn apply(&self, line: &str) -> String {
        let mut renamed = String::new();
        let mut copied = 0;
        for start in places(line, &self.old) {
            renamed.extend([&line[copied..start], &self.new]);
            copied = start + self.old.len();
        }
        renamed + &line[copied..]
    }
}

/// Where a text has a name whole, and not as part of a longer one.
pub(super) fn places<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = usize> + 'a {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(name).map(|(start, _)| start).filter(move |start| {
        let before = &text[..*start];
        let after = &text[start + name.len()..];
        !before.strip_suffix('-').unwrap_or(before).ends_with(in_word)
            && !after.strip_prefix('-').unwrap_or(after).starts_with(in_word)
    })
}

/// What a commit renamed: files by git's own judgment, and names by lines that differ only in them.
fn renames(objects: &Objects, commit: &str) -> Git2<Vec<Rename>> {
    let parent = format!("{commit}^");
    let mut found = Vec::new();
    for (old, new) in objects.moves(&parent, commit)? {
        let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let stem = |path: &str| name(path).split('.').next().unwrap_or_default().to_owned();
        found.extend([Rename::of(&old, &new), Rename::of(&name(&old), &name(&new))]);
        found.push(Rename::of(&stem(&old), &stem(&new)));
    }
    for change in objects.changes(&parent, commit)?.iter().filter(|it| !is_prose(&it.path)) {
        let Some((old, new)) = objects.text(change.old)?.zip(objects.text(change.new)?) else {
            continue;
        };
        let old_lines = Vec::from_iter(old.lines());
        let new_lines = Vec::from_iter(new.lines());
        let known: BTreeSet<&str> = NAME.find_iter(&old).map(|name| name.as_str()).collect();
        for (from, to) in edits(&old, &new)? {
            for before in old_lines[from].iter().take(50) {
                let shape = NAME.replace_all(before, "");
                let alike = new_lines[to.clone()]
                    .iter()
                    .take(50)
                    .filter(|it| NAME.replace_all(it, "") == shape);
                for after in alike {
                    let pairs = NAME.find_iter(before).zip(NAME.find_iter(after));
                    let pairs: BTreeSet<_> = pairs
                        .map(|(old, new)| (old.as_str(), new.as_str()))
                        .filter(|it| it.0 != it.1)
                        .collect();
                    // A name that the file had before is another thing, and not a new name for this one.
                    if pairs.len() <= 2 && pairs.iter().all(|(_, new)| !known.contains(new)) {
                        found.extend(pairs.into_iter().map(|(old, new)| Rename::of(old, new)));
                    }
                }
            }
        }
    }
    let mut seen = BTreeSet::new();
    Ok(found
        .into_iter()
        .flatten()
        .filter(|it| seen.insert(it.old.clone()))
        .take(MAX_PAIRS)
        .collect())
}

/// For each rename that `culprit` may have left unfinished, the lines of `base` that it missed.
/// Tests are left alone: one that uses the old name may be there to keep it working.
pub(super) fn missed(
    objects: &Objects,
    judge: &Judge,
    base: &str,
    culprit: &str,
) -> Git2<Vec<Vec<Use>>> {
    let renames = renames(objects, culprit)?;
    let mut uses = vec![Vec::new(); renames.len()];
    let changed = objects.changes(&format!("{culprit}^"), culprit)?;
    let files = if renames.is_empty() { Vec::new() } else { objects.files(base)? };
    for file in files.iter().filter(|file| !judge.is_test(&file.path) && !is_prose(&file.path)) {
        let text = objects.text(file.new)?.filter(|text| text.len() <= MAX_FILE_BYTES);
        let text = text.unwrap_or_default();
        let mut taken = BTreeSet::new();
        let is_stranger = || {
            !["json", "yaml", "yml"].contains(&extension(&file.path))
                && !changed.iter().any(|it| it.path == file.path || text.contains(stem(&it.path)))
        };
        for (rename, uses) in renames.iter().zip(&mut uses).filter(|it| text.contains(&it.0.old)) {
            // A file that defines the old name means its own by it.
            let keyword = "def|fn|func|function|class|struct|sub|let|var|const";
            let defines =
                format!(r"(?m)\b(?:{keyword})\s+{0}\b|^{0}\(\)\s*\{{", regex::escape(&rename.old));
            if Regex::new(&defines).is_ok_and(|defines| defines.is_match(&text)) {
                continue;
            }
            for (line, words) in text.lines().enumerate() {
                // A line with both names is an alias, or says that one replaced the other.
                let has = |name: &str| places(words, name).next().is_some();
                if has(&rename.old)
                    && (!has(&rename.new) || rename.old.contains(&rename.new))
                    && taken.insert((
                        line,
                        rename.new.rsplit('/').next().and_then(|it| it.split('.').next()),
                    ))
                {
                    // Code that knows nothing of the renamed file may write that key for another reader.
                    let writes = |quote| words.contains(&format!("{quote}{}{quote}:", rename.old));
                    let is_doubtful = !rename.is_distinctive()
                        || (['"', '\''].into_iter().any(writes) && is_stranger());
                    uses.push(Use {
                        file: file.clone(),
                        line,
                        rename: rename.clone(),
                        is_doubtful,
                    });
                }
            }
        }
    }
    uses.retain(|uses| !uses.is_empty());
    uses.sort_by_key(|uses| !uses[0].rename.is_distinctive());
    uses.truncate(MAX_RENAMES);
    Ok(uses)
}

/// A commit on `base` in which these lines have the new names.
pub(super) fn finish(objects: &Objects, base: &str, uses: &[Use]) -> Git2<String> {
    let mut changes: Vec<Change> = Vec::new();
    for Use { file, .. } in uses {
        let Some((text, (_, mode))) = objects.text(file.new)?.zip(file.new) else { continue };
        if changes.iter().all(|change| change.path != file.path) {
            let lines = text.split_inclusive('\n').enumerate().map(|(number, line)| {
                let here = uses.iter().filter(|it| it.line == number && it.file.path == file.path);
                here.fold(line.to_owned(), |line, it| it.rename.apply(&line))
            });
            let blob = objects.0.blob(lines.collect::<String>().as_bytes())?;
            changes.push(file.to(Some((blob, mode))));
        }
    }
    objects.derive(base, &changes, "Finish a rename")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_name_is_replaced() {
        let rename = Rename::of("dry-run", "preview").unwrap();
        assert_eq!(
            rename.apply("x --dry-run no-dry-run dry-runs"),
            "x --preview no-dry-run dry-runs"
        );
    }
}
