//! Which one of a commit's updates to dependencies broke the command.
//!
//! Manifests and lock files agree on one thing: what they say of a package is under its name, or in
//! a list item that starts with or holds that name. So one rule undoes an update in all of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use mendloop_adapters::git::{Change, Git2, Objects, short};
use mendloop_steps::error::Result;
use mendloop_steps::text::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::bisect::Bisector;
use super::history::file_name;
use super::search::{self, Bounds, Mark, Marks};

const JSON: [&str; 3] = ["package.json", "package-lock.json", "npm-shrinkwrap.json"];
const TOML: [&str; 4] = ["Cargo.toml", "Cargo.lock", "pyproject.toml", "uv.lock"];
/// These are noticed, but an update in them is not singled out.
#[rustfmt::skip]
const OTHERS: [&str; 12] = [
    "pnpm-lock.yaml", "bun.lockb", "go.mod", "go.sum", "Gemfile", "Pipfile", "setup.py", "setup.cfg",
    "composer.json", "pom.xml", "build.gradle", "build.gradle.kts",
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Update {
    name: String,
    /// Empty for a package that is new, as `to` is for one that is gone.
    from: String,
    to: String,
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = |text: &str| if text.is_empty() { "none".into() } else { quoted(text) };
        write!(f, "{} from {} to {}", quoted(&self.name), version(&self.from), version(&self.to))
    }
}

fn is_requirements(path: &str) -> bool {
    (path.ends_with(".txt") || path.ends_with(".in"))
        && ["requirements", "constraints"].iter().any(|word| path.contains(word))
}

/// Whether a file says which dependencies to install.
pub(super) fn declares(path: &str) -> bool {
    let name = file_name(path);
    is_requirements(path)
        || name.ends_with(".lock")
        || [&JSON[..], &TOML, &OTHERS].concat().contains(&name)
}

/// A manifest as JSON. A requirements file is `{dependencies: [line]}`.
fn parse(path: &str, text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}');
    match file_name(path) {
        name if JSON.contains(&name) => serde_json::from_str(text).ok(),
        name if TOML.contains(&name) => toml::from_str(text).ok(),
        _ if is_requirements(path) => {
            let joined = text.replace("\r\n", "\n").replace("\\\n", " ");
            Some(serde_json::json!({"dependencies": joined.lines().collect::<Vec<_>>()}))
        }
        _ => None,
    }
}

fn print(path: &str, document: &Value) -> Option<String> {
    match file_name(path) {
        name if JSON.contains(&name) => serde_json::to_string_pretty(document).ok(),
        name if TOML.contains(&name) => toml::to_string(document).ok(),
        _ => {
            let lines = document["dependencies"].as_array()?.iter().filter_map(Value::as_str);
            Some(lines.flat_map(|line| [line, "\n"]).collect())
        }
    }
}

/// A package's name as every tool would match it.
fn normal(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// The package that a key is for. What npm nests below a package goes with that package.
fn of_key(key: &str) -> String {
    normal(key.split("node_modules/").nth(1).unwrap_or(key).trim_end_matches('/'))
}

/// The package that a list's item is for, and what else its text says.
fn of_item(item: &Value) -> Option<(String, &str)> {
    let text = item.as_str().or(item["name"].as_str())?.trim();
    let end = text.find(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).unwrap_or(text.len());
    text.starts_with(char::is_alphanumeric).then(|| (normal(&text[..end]), &text[end..]))
}

/// Whether what is under this key lists packages.
fn lists_packages(key: &str) -> bool {
    key.ends_with("ependencies") || ["package", "packages", "dependency-groups"].contains(&key)
}

/// Every version or requirement that a document gives for each package.
fn versions(value: &Value, is_listing: bool, found: &mut BTreeMap<String, BTreeSet<String>>) {
    let mut note = |name: String, entry: &Value, text: Option<&str>| {
        let pinned = ["version", "rev", "tag", "path"].iter().find_map(|key| entry[key].as_str());
        let words = text.map(|text| text.split([';', '#']).next().unwrap_or(text));
        let version = pinned.or(words.and_then(|words| words.split(" --").next()));
        let version =
            version.map(|it| it.trim().trim_start_matches("==")).filter(|it| !it.is_empty());
        found.entry(name).or_default().extend(version.map(str::to_owned));
    };
    match value {
        Value::Array(items) if is_listing => {
            for (item, (name, rest)) in items.iter().filter_map(|it| Some((it, of_item(it)?))) {
                note(name, item, Some(rest));
            }
        }
        // In Cargo.toml, `package` is the project itself.
        Value::Object(entries) if is_listing && !value["name"].is_string() => {
            for (key, entry) in entries.iter().filter(|(key, _)| !key.is_empty()) {
                note(of_key(key), entry, entry.as_str());
            }
            entries.values().filter(|it| it.is_array()).for_each(|it| versions(it, true, found));
        }
        Value::Object(entries) => {
            entries.iter().for_each(|(key, inner)| versions(inner, lists_packages(key), found));
        }
        _ => {}
    }
}

/// `new`, with all that it says of the packages in `undone` as `old` has it.
fn undo(old: &Value, new: &Value, undone: &BTreeSet<String>, is_listing: bool) -> Value {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let is_undone = |key: &String| is_listing && undone.contains(&of_key(key));
            let kept = new.iter().filter(|(key, _)| !is_undone(key)).map(|(key, value)| {
                let is_listing = is_listing || lists_packages(key);
                let undone = old.get(key).map(|old| undo(old, value, undone, is_listing));
                (key.clone(), undone.unwrap_or_else(|| value.clone()))
            });
            let back = old.iter().filter(|(key, _)| is_undone(key));
            kept.chain(back.map(|(key, value)| (key.clone(), value.clone()))).collect()
        }
        (Value::Array(old), Value::Array(new)) if is_listing => {
            let name = |item| of_item(item).map(|(name, _)| name);
            let is_undone = |item: &&Value| of_item(item).is_some_and(|it| undone.contains(&it.0));
            let kept = new.iter().filter(|item| !is_undone(item)).map(|item| {
                let before = old
                    .iter()
                    .find(|it| name(*it) == name(item) && it["version"] == item["version"]);
                before.map_or_else(|| item.clone(), |before| undo(before, item, undone, true))
            });
            kept.chain(old.iter().filter(is_undone).cloned()).collect()
        }
        _ => new.clone(),
    }
}

/// The manifests and lock files that a commit changes, before and after.
struct Manifests(Vec<(Change, Value, Value)>);

impl Manifests {
    fn of(objects: &Objects, commit: &str) -> Git2<Self> {
        let mut manifests = Vec::new();
        for change in objects.changes(&format!("{commit}^"), commit)? {
            if declares(&change.path) {
                let read =
                    |entry| Git2::Ok(objects.text(entry)?.and_then(|it| parse(&change.path, &it)));
                let both = read(change.old)?.zip(read(change.new)?);
                manifests.extend(both.map(|(old, new)| (change, old, new)));
            }
        }
        // Lock files first: theirs are the exact versions.
        manifests.sort_by_key(|(change, ..)| !change.path.contains("lock"));
        Ok(Self(manifests))
    }

    /// In an order in which they can be undone: a package before those that only it brought along.
    fn updates(&self) -> Vec<Update> {
        let mut updates: Vec<Update> = Vec::new();
        let mut declared = BTreeSet::new();
        for (change, old, new) in &self.0 {
            let [old, new] = [old, new].map(|document| {
                let mut found = BTreeMap::new();
                versions(document, false, &mut found);
                found
            });
            for name in old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name))
            {
                let [from, to] = [&old, &new].map(|side| {
                    Vec::from_iter(side.get(name).into_iter().flatten().cloned()).join(", ")
                });
                if updates.iter().all(|update| update.name != *name) {
                    updates.push(Update { name: name.clone(), from, to });
                }
                declared.extend((!change.path.contains("lock")).then(|| name.clone()));
            }
        }
        updates.sort_by_key(|it| {
            (!it.to.is_empty(), it.from.is_empty(), !declared.contains(&it.name))
        });
        updates
    }

    /// `onto` with these updates undone.
    fn without(&self, objects: &Objects, onto: &str, updates: &[Update]) -> Git2<String> {
        let undone = updates.iter().map(|update| update.name.clone()).collect();
        let mut changes = Vec::new();
        for (change, old, new) in &self.0 {
            if let Some((text, (_, mode))) =
                print(&change.path, &undo(old, new, &undone, false)).zip(change.new)
            {
                changes.push(change.to(Some((objects.0.blob(text.as_bytes())?, mode))));
            }
        }
        objects.derive(onto, &changes, "Some updates undone")
    }
}

/// Undoes more and more of the culprit's updates, and bisects to the one that makes the difference.
/// Gives several if some cannot be installed apart, and none if it is not an update at all.
pub(super) async fn isolate(bisector: &mut Bisector<'_>, culprit: &str) -> Result<Vec<Update>> {
    let id = culprit.to_owned();
    let manifests = bisector.objects(move |objects, _| Manifests::of(objects, &id)).await?;
    let manifests = std::sync::Arc::new(manifests);
    let updates = manifests.updates();
    let weights = vec![1.0; updates.len() + 1];
    let mut marks = Marks::new();
    let mut next = (!updates.is_empty()).then_some(updates.len());
    while let Some(count) = next {
        let manifests = manifests.clone();
        let undone = updates[..count].to_vec();
        let id = culprit.to_owned();
        let carried = bisector.carried.clone();
        let staged = bisector.objects(move |objects, reproduction| {
            manifests.without(objects, &reproduction.stage(objects, &id, &carried)?, &undone)
        });
        let staged = staged.await?;
        let place = format!("{} without {count} of its {} updates", short(culprit), updates.len());
        let mark = match bisector.trials.settle(&staged, &place).await? {
            Some(tally) if tally.passes() => Mark::Good,
            Some(tally) if tally.fails() => Mark::Bad,
            Some(_) => Mark::Skipped,
            None => break,
        };
        marks.insert(count, mark);
        next = Bounds::of(&marks).good.and_then(|_| {
            search::toward_edge(&weights, &marks).or_else(|| search::among_skips(&weights, &marks))
        });
    }
    let Bounds { bad, good } = Bounds::of(&marks);
    Ok(good.map_or(Vec::new(), |good| updates[bad..good].to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `text` has `A` and `B` for the versions of two packages. Both are updated, and the first undone.
    fn undoes_one(path: &str, text: &str) {
        let at = |a: &str, b: &str| parse(path, &text.replace('A', a).replace('B', b)).unwrap();
        let old = at("1.0.0", "3.0.0");
        let new = at("2.0.0", "4.0.0");
        let listed = |document: &Value| {
            let mut found = BTreeMap::new();
            versions(document, false, &mut found);
            found
        };
        let changed = listed(&new).into_iter().filter(|(name, now)| listed(&old)[name] != *now);
        assert_eq!(Vec::from_iter(changed.map(|(name, _)| name)), ["left-pad", "right"], "{path}");
        let printed = print(path, &undo(&old, &new, &["left-pad".into()].into(), false)).unwrap();
        assert_eq!(listed(&parse(path, &printed).unwrap()), listed(&at("1.0.0", "4.0.0")));
        assert!(!printed.contains("2.0.0") && !printed.contains("3.0.0"), "{printed}");
    }

    #[test]
    fn one_update_is_undone_wherever_a_manifest_or_a_lock_file_mentions_it() {
        undoes_one(
            "requirements/dev.txt",
            "\u{feff}# pins\r\nLeft_Pad==A \\\r\n --hash=x\r\nright==B\r\n-e .\r\n",
        );
        undoes_one(
            "package.json",
            r#"{"dependencies": {"left-pad": "^A"}, "devDependencies": {"right": "B"}}"#,
        );
        undoes_one(
            "package-lock.json",
            r#"{"packages": {"": {"dependencies": {"left-pad": "^A", "right": "B"}},
                "node_modules/left-pad": {"version": "A"}, "node_modules/right": {"version": "B"}}}"#,
        );
        undoes_one(
            "Cargo.toml",
            "[package]\nname = 'x'\nversion = 'B'\n[dependencies]\nleft_pad = 'A'\nright = { version = 'B' }",
        );
        undoes_one(
            "pyproject.toml",
            "project.dependencies = ['left-pad>=A']\ndependency-groups.dev = ['right==B']",
        );
        undoes_one(
            "uv.lock",
            "[[package]]\nname = 'x'\nversion = '0'\nmetadata.requires-dist = [{ name = 'left-pad', specifier = '==A' }]\n\
             [[package]]\nname = 'left-pad'\nversion = 'A'\n[[package]]\nname = 'right'\nversion = 'B'",
        );
    }
}
