//! The parts of a long output that are worth remembering.

use std::sync::LazyLock;

use mendloop_steps::text::pattern;
use regex::Regex;

const GIST_LINES: usize = 6;
const GIST_LINE_CHARS: usize = 300;
const EXCERPT_BYTES: usize = 5000;

static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)error|exception|fail|fatal|panic|denied|refused|cannot|unknown|not found|no such|assert|^E ",
    )
});
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(at |File "|Traceback |note: run with |[0-9]+: +\S+$)"#));

/// The few lines of an output or a trace that say what went wrong.
pub(crate) fn gist(text: &str) -> String {
    let lines: Vec<&str> = (text.lines().map(str::trim))
        .filter(|line| line.contains(char::is_alphabetic) && !FRAME.is_match(line))
        .collect();
    let mut kept: Vec<&str> = Vec::new();
    for (position, line) in lines.iter().enumerate() {
        // A complaint that ends in a colon goes on in the next line.
        let complains = |line: &str| COMPLAINT.is_match(line);
        let goes_on = position.checked_sub(1).map(|before| lines[before]);
        if complains(line) || goes_on.is_some_and(|line| line.ends_with(':') && complains(line)) {
            kept.push(line);
        }
    }
    if kept.is_empty() || lines.len() <= GIST_LINES / 2 {
        kept = lines[lines.len().saturating_sub(GIST_LINES)..].to_vec();
    }
    kept.dedup();
    if kept.len() > GIST_LINES {
        kept.drain(GIST_LINES / 2..kept.len() - GIST_LINES / 2);
    }
    let short = |line: &&str| line.chars().take(GIST_LINE_CHARS).collect::<String>();
    kept.iter().map(short).collect::<Vec<_>>().join("\n")
}

/// The first line, unless that is a banner or the start of a trace.
pub(super) fn title(text: &str) -> &str {
    let line = text.trim_start().lines().next().unwrap_or_default();
    let is_banner = line.chars().take(3).all(|c| c.is_ascii_punctuation());
    if is_banner || FRAME.is_match(line) {
        ""
    } else {
        &line[..line.floor_char_boundary(GIST_LINE_CHARS)]
    }
}

/// A text, or the head and the tail of a long one. An excerpt is its own excerpt.
pub(crate) fn excerpt(text: &str) -> String {
    const CUT: &str = "\n[…]\n";
    if text.len() <= EXCERPT_BYTES {
        return text.to_owned();
    }
    let half = (EXCERPT_BYTES - CUT.len()) / 2;
    let head = &text[..text.floor_char_boundary(half)];
    let tail = &text[text.ceil_char_boundary(text.len() - half)..];
    [head, CUT, tail].concat()
}

/// Whether two gists are one symptom: the same words, whatever their numbers and folders.
pub(super) fn same_symptom(one: &str, other: &str) -> bool {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        (text.split_whitespace().filter_map(|chunk| chunk.rsplit('/').next()))
            .flat_map(|name| name.split(|c: char| !c.is_alphanumeric()))
            .filter(|word| !word.is_empty() && !word.contains(char::is_numeric))
    }
    words(one).eq(words(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gist_is_the_complaints_without_frames_or_progress() {
        let output = "collecting\nrunning a\nrunning b\nTraceback (most recent call last):\n  File \"a/error.py\", line 1\n    go()\nKeyError: 'x'\nthread 'a' panicked at a.rs:1:\nno rows\ndone";
        assert_eq!(gist(output), "KeyError: 'x'\nthread 'a' panicked at a.rs:1:\nno rows");
    }

    #[test]
    fn a_symptom_ignores_numbers_and_folders_but_not_names() {
        assert!(same_symptom(
            "/a/t.py: test_add failed in 3s",
            "/b/c/t.py: test_add failed in 41s"
        ));
        assert!(!same_symptom("test_add failed", "test_sub failed"));
    }
}
