//! Text on its way to a forge: it fits, it notifies and closes nothing, and it cannot pass for ours.

use std::sync::LazyLock;

use regex::Regex;

pub(super) const STAMP: &str = "<!-- mendloop ";
/// GitHub allows 256 characters in a title and 65,536 in a body, of which the stamp needs some.
const TITLE_CHARS: usize = 200;
const BODY_BYTES: usize = 60_000;
const CODE_LINE_BYTES: usize = 2000;

/// For titles and commit messages, which have no code spans: a word joiner breaks each mention
/// and each reference to an issue.
pub fn defuse(text: &str) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(\B@|\b_+@)([a-z0-9])|([#!]|\bgh-|/(?:issues|pulls?)/)(\d)")
            .expect("the pattern is valid")
    });
    REFERENCE.replace_all(text, "${1}${3}\u{2060}${2}${4}").into_owned()
}

/// Breaks each "fixes #1" but the one for `issue`. Code spans are no help here: a squash can make a
/// pull request's body a commit's message, which is not Markdown.
pub fn closing_only(issue: Option<u64>, text: &str) -> String {
    static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
        let verbs = "close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?";
        Regex::new(&format!(r"(?i)\b((?:{verbs}):?\s+)(\S*?(?:[#!]|gh-|/(?:issues|pulls?)/))(\d+)"))
            .expect("the pattern is valid")
    });
    let rewrite = |found: &regex::Captures| match &found[2] {
        "#" if found[3].parse().ok() == issue && issue.is_some() => found[0].to_owned(),
        place => format!("{}{place}\u{2060}{}", &found[1], &found[3]),
    };
    CLOSING.replace_all(text, rewrite).into_owned()
}

pub(super) fn title(text: &str) -> String {
    let line = defuse(&text.replace('\0', "").split_whitespace().collect::<Vec<_>>().join(" "));
    let cut: String = line.chars().take(TITLE_CHARS).collect();
    if cut.is_empty() { "Untitled".into() } else { cut.trim_end().to_owned() }
}

pub(super) fn body(text: &str) -> String {
    // Defused, so that it is no stamp even once ours is taken off.
    let text = text.replace('\0', "").replace(STAMP, "<!-- \u{2060}mendloop ");
    if text.len() <= BODY_BYTES { text.trim().to_owned() } else { shorten(&text) }
}

/// A code block that `text` cannot close.
pub fn fence(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    format!("{0}text\n{1}\n{0}", "`".repeat(longest.max(2) + 1), text.trim_end())
}

/// Leaves out whole lines in the middle. What was inside a code block stays inside one.
fn shorten(text: &str) -> String {
    // Each line, with the fence that is open before it and after it.
    let mut lines = Vec::new();
    let mut open = "";
    for line in text.lines() {
        let before = open;
        let start = line.trim_start();
        let sign = if start.starts_with('~') { '~' } else { '`' };
        let (run, rest) = start.split_at(start.len() - start.trim_start_matches(sign).len());
        if open.is_empty() && run.len() >= 3 && !rest.contains('`') {
            open = run;
        } else if run.starts_with(open) && rest.trim().is_empty() {
            open = "";
        }
        let is_code = !before.is_empty() && !open.is_empty();
        let shown = if is_code { line.floor_char_boundary(CODE_LINE_BYTES) } else { line.len() };
        lines.push((before, &line[..shown], open));
    }
    let count = |sizes: &mut dyn Iterator<Item = (&str, &str)>| {
        let mut used = 0;
        let fits = |(line, fence): &(&str, &str)| {
            used += line.len() + 1;
            used + fence.len() < BODY_BYTES / 2 - 100
        };
        sizes.take_while(fits).count()
    };
    let fitting = count(&mut lines.iter().map(|(_, line, after)| (*line, *after)));
    // Once long lines of code are cut, all may fit. The notice still goes before the last line.
    let (head, rest) = lines.split_at(fitting.min(lines.len() - 1));
    let kept = count(&mut rest.iter().rev().map(|(before, line, _)| (*line, *before)));
    let tail = &rest[rest.len() - kept..];
    let gap = [
        head.last().map_or("", |(.., after)| after),
        "\n*Some text is left out, to fit the forge's limit.*\n",
        tail.first().map_or("", |(before, ..)| before),
    ];
    let parts = head.iter().map(|line| line.1).chain(gap).chain(tail.iter().map(|line| line.1));
    parts.collect::<Vec<_>>().join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_mentions_nobody_and_closes_nothing() {
        let said =
            title("@all: fixes #1, a/b#2,\n GH-3 https://x.example/a/b/issues/4 me@x.example C#");
        assert_eq!(
            said.replace('\u{2060}', "^"),
            "@^all: fixes #^1, a/b#^2, GH-^3 https://x.example/a/b/issues/^4 me@x.example C#"
        );
        assert_eq!(title(&"é".repeat(999)).chars().count(), TITLE_CHARS);
    }

    #[test]
    fn a_pull_request_closes_only_its_own_issue_even_from_inside_code() {
        let body =
            "Fixes #1. `closes #12`, Resolved: a/b#1, fix https://x.example/a/b/issues/3, see #4";
        assert_eq!(
            closing_only(Some(1), body).replace('\u{2060}', "^"),
            "Fixes #1. `closes #^12`, Resolved: a/b#^1, fix https://x.example/a/b/issues/^3, see #4"
        );
    }

    #[test]
    fn a_long_body_fits_and_keeps_its_ends_and_its_fences() {
        for log in ["@all ```\n".repeat(30_000), "@é".repeat(90_000), "`".repeat(70_000) + "\n@all"]
        {
            let short = body(&format!("First.\n\n{}\n\nLast.", fence(&log)));
            assert!(short.len() <= BODY_BYTES && short.starts_with("First."));
            assert!(short.ends_with("Last.") && short.contains("left out"));
            let ticks = fence(&log).lines().last().unwrap().to_owned();
            let mut inside = false;
            for line in short.lines() {
                inside ^= line.starts_with(&ticks);
                assert!(inside || !line.contains('@'));
            }
            assert!(!inside);
        }
    }
}
