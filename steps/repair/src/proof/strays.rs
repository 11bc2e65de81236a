//! New files that are no part of the fix: what an agent leaves lying about.

use std::path::Path;

use mendloop_adapters::checkout::Written;
use mendloop_adapters::git::{Git2, Objects};

use crate::judge::Judge;
use crate::judge::code::mentions;
use crate::judge::paths::{extension, file_name, is_source};
use crate::judge::sources::uses;

/// Those of the `new` paths that are not proposed, are no tests, and are not used by the rest of
/// the patch. `written` has every file that the patch writes.
pub(crate) fn strays(
    objects: &Objects,
    judge: &Judge,
    base: &str,
    proposed: &[String],
    new: &[String],
    written: &[Written],
) -> Git2<Vec<String>> {
    let tree = objects.commit(base)?.tree()?;
    // A fixture goes beside others of its kind, or in a folder of its own among the tests.
    let fits_in = |path: &str| {
        let folder = Path::new(path).parent().unwrap_or(Path::new(""));
        let others = tree.get_path(folder).and_then(|entry| objects.0.find_tree(entry.id()));
        let is_like = |entry: git2::TreeEntry| {
            !extension(path).is_empty()
                && extension(&String::from_utf8_lossy(entry.name_bytes())) == extension(path)
        };
        others.map_or(folder.components().count() > 1, |others| others.iter().any(is_like))
    };
    let text = |path: &str| {
        let file = written.iter().find(|file| file.path == path);
        file.and_then(|file| str::from_utf8(&file.bytes).ok())
    };
    let is_wanted = |path: &&String| {
        proposed.contains(path)
            || (judge.is_test(path)
                && (is_source(path, text(path))
                    || fits_in(path)
                    || ["bats", "feature", "robot"].contains(&extension(path))))
    };
    let mut strays: Vec<&String> = new.iter().filter(|path| !is_wanted(path)).collect();
    let is_used = |path: &str, strays: &[&String]| {
        let kept = written.iter().filter(|file| !strays.contains(&&file.path));
        kept.filter_map(|file| Some((&file.path, text(&file.path)?))).any(|(user, code)| {
            let was =
                tree.get_path(user.as_ref()).and_then(|entry| objects.0.find_blob(entry.id()));
            let was = was
                .map(|blob| String::from_utf8_lossy(blob.content()).into_owned())
                .unwrap_or_default();
            match is_source(path, text(path)) {
                true => {
                    is_source(user, Some(code)) && uses(user, code, path) && !uses(user, &was, path)
                }
                false => judge.is_test(path) && mentions(code, file_name(path)),
            }
        })
    };
    while let Some(used) = strays.iter().position(|path| is_used(path, &strays)) {
        strays.remove(used);
    }
    Ok(strays.into_iter().cloned().collect())
}
