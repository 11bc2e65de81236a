//! Rewrites the user's paths as a checkout's, so that nothing in the checkout leads back out.

use std::ops::Range;
use std::path::Path;

const HOME: [&str; 5] = ["~", "$HOME", "${HOME}", "\"$HOME\"", "\"${HOME}\""];
/// How many parts of a path are tried for a link.
const DEEPEST: usize = 32;

/// Folders, and where their copies are. The longest match wins.
#[derive(Debug, Clone, Default)]
pub struct Moves(Vec<(String, String)>);

impl Moves {
    pub fn add(&mut self, from: &Path, to: &Path) {
        self.0.push((
            from.to_string_lossy().trim_end_matches('/').to_owned(),
            to.to_string_lossy().into_owned(),
        ));
        self.0.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
    }

    /// Moves the paths that spell one of the folders out.
    pub(crate) fn apply(&self, text: &str) -> String {
        rewrite(text, |start| {
            let (from, to) = self.folder_of(&text[start..]).filter(|_| begins_path(text, start))?;
            Some((start..start + from.len(), to.clone()))
        })
    }

    /// Also moves the paths that get there through a link, or from `~` or `$HOME`.
    pub fn follow(&self, text: &str) -> String {
        let home = std::env::home_dir().unwrap_or_default();
        self.apply(&rewrite(text, |start| self.real_path(text, start, &home)))
    }

    fn folder_of(&self, path: &str) -> Option<&(String, String)> {
        self.0.iter().find(|(from, _)| {
            !from.is_empty()
                && path.strip_prefix(from).is_some_and(|rest| !rest.starts_with(in_name))
        })
    }

    /// The shortest part of the path at the slash `start` that leads into one of the folders.
    fn real_path(&self, text: &str, start: usize, home: &Path) -> Option<Rewrite> {
        let lead = HOME.into_iter().find(|lead| text[..start].ends_with(lead)).unwrap_or_default();
        let first = start - lead.len();
        let path = &text[start..];
        // What these lead to depends on which process asks.
        let is_own = lead.is_empty() && ["/dev/", "/proc/"].iter().any(|it| path.starts_with(it));
        if is_own || !begins_path(text, first) || self.folder_of(&text[first..]).is_some() {
            return None;
        }
        let top = if lead.is_empty() { Path::new("/") } else { home };
        let ends = path.match_indices(|c| !in_name(c)).map(|(end, _)| end).chain([path.len()]);
        ends.take(DEEPEST).find_map(|end| {
            let real = top.join(path[..end].trim_start_matches('/')).canonicalize().ok()?;
            let real = real.into_os_string().into_string().ok()?;
            self.folder_of(&real).map(|_| (first..start + end, real))
        })
    }
}

/// A part of a text, and what takes its place.
type Rewrite = (Range<usize>, String);

/// Asks at each slash whether something there is to be replaced.
fn rewrite(text: &str, at_slash: impl Fn(usize) -> Option<Rewrite>) -> String {
    let mut rewritten = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices('/') {
        if let Some((old, new)) = at_slash(start).filter(|(old, _)| old.start >= copied) {
            rewritten.extend([&text[copied..old.start], &new]);
            copied = old.end;
        }
    }
    rewritten + &text[copied..]
}

fn in_name(c: char) -> bool {
    c.is_alphanumeric() || "._-+~".contains(c)
}

/// `/app` in `/srv/app` is another folder, but `-I/app` is a flag and a path.
fn begins_path(text: &str, start: usize) -> bool {
    let word = text[..start].rsplit(|c| !in_name(c)).next().unwrap_or_default();
    word.is_empty() || (word.len() == 2 && word.starts_with('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_folders_move_and_each_moves_once() {
        let mut moves = Moves::default();
        moves.add(Path::new("/app"), Path::new("/new/app"));
        moves.add(Path::new("/app/env"), Path::new("/venv"));
        assert_eq!(moves.apply("/app/bin:/app/env/bin:/app"), "/new/app/bin:/venv/bin:/new/app");
        assert_eq!(moves.apply("cc -I/app/h 'file:///app'"), "cc -I/new/app/h 'file:///new/app'");
        assert_eq!(moves.apply("/app2 /app-old /srv/app ./app"), "/app2 /app-old /srv/app ./app");
    }
}
