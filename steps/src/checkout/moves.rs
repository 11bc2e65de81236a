//! Rewrites the user's paths as a checkout's, so that nothing in the checkout leads back out.

use std::path::Path;

/// Folders, and where their copies are. The longest match wins.
#[derive(Debug, Clone, Default)]
pub(super) struct Moves(Vec<(String, String)>);

impl Moves {
    pub(super) fn add(&mut self, from: &Path, to: &Path) {
        self.0.push((
            from.to_string_lossy().trim_end_matches('/').to_owned(),
            to.to_string_lossy().into_owned(),
        ));
        self.0.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
    }

    pub(super) fn apply(&self, text: &str) -> String {
        let in_name = |c: char| c.is_alphanumeric() || "._-+~".contains(c);
        let (mut moved, mut copied) = (String::new(), 0);
        for (start, _) in text.match_indices('/') {
            let word = text[..start].rsplit(|c| !in_name(c)).next().unwrap_or_default();
            // `/app` in `/srv/app` is another folder, but `-I/app` is a flag and a path.
            let begins_path = word.is_empty() || (word.len() == 2 && word.starts_with('-'));
            let is_here = |(from, _): &&(String, String)| {
                !from.is_empty()
                    && text[start..]
                        .strip_prefix(from)
                        .is_some_and(|rest| !rest.starts_with(in_name))
            };
            if let Some((from, to)) =
                self.0.iter().find(is_here).filter(|_| begins_path && start >= copied)
            {
                moved.extend([&text[copied..start], to]);
                copied = start + from.len();
            }
        }
        moved + &text[copied..]
    }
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
