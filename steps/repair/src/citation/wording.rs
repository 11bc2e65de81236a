//! Whether a source really holds a quotation.

use std::sync::LazyLock;

use mendloop_steps::text::pattern;
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

/// A word, a number with its sign and unit, or a symbol that changes a figure's meaning.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"-?\d+(?:[.,]\d+)*|[\p{L}\p{M}--\p{Han}\p{Hiragana}\p{Katakana}]+|[\p{L}\p{Sc}%<>≤≥]")
});
/// An ellipsis, or the quoter's own words in square brackets.
static OMISSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[[^\]]*\]|…|\. ?\. ?\."));
/// The most letters that an omission may stand for, which is about a paragraph.
const LONGEST_OMISSION: usize = 600;

/// A text's words and figures, without its case, spacing and punctuation.
///
/// Words are not kept apart, because a PDF breaks them at the end of a line.
pub(crate) struct Wording {
    letters: String,
    /// Where each word starts.
    starts: Vec<usize>,
}

impl Wording {
    pub(crate) fn of(text: &str) -> Self {
        let text = text.nfkc().collect::<String>().to_lowercase();
        let text = text.replace(['–', '−', '‐'], "-").replace('\u{ad}', "");
        let mut letters = String::new();
        let mut starts = Vec::new();
        for token in TOKEN.find_iter(&text).map(|token| token.as_str()) {
            if letters.ends_with(char::is_numeric) && token.starts_with(char::is_numeric) {
                letters.push(' ');
            }
            starts.push(letters.len());
            letters += token;
        }
        Self { letters, starts }
    }

    pub(crate) fn words(&self) -> usize {
        self.starts.len()
    }

    /// How many words a quotation takes from its source.
    pub(crate) fn quoted_words(quotation: &str) -> usize {
        OMISSION.split(quotation).map(|piece| Self::of(piece).words()).sum()
    }

    fn is_between_words(&self, at: usize) -> bool {
        self.starts.binary_search(&at).is_ok()
            || matches!(self.letters.as_bytes().get(at), None | Some(b' '))
    }

    /// Whether all of `quotation` is in it: whole words in a row, but for the omissions that it marks.
    pub(crate) fn holds(&self, quotation: &str) -> bool {
        self.holds_in_order([quotation].into_iter())
            || self.holds_in_order(OMISSION.split(quotation))
    }

    fn holds_in_order<'a>(&self, pieces: impl Iterator<Item = &'a str>) -> bool {
        // Where the pieces so far can end.
        let mut ends = None::<Vec<usize>>;
        for piece in pieces.map(Self::of).filter(|piece| piece.words() > 0) {
            let follows = |start: &usize| {
                ends.as_ref().is_none_or(|ends| {
                    let before = &ends[..ends.partition_point(|end| end <= start)];
                    before.last().is_some_and(|end| start - end <= LONGEST_OMISSION)
                })
            };
            let starts = memchr::memmem::find_iter(self.letters.as_bytes(), &piece.letters);
            let found = (starts.filter(|start| self.is_between_words(*start)).filter(follows))
                .map(|start| start + piece.letters.len())
                .filter(|end| self.is_between_words(*end))
                .collect();
            ends = Some(found);
        }
        ends.is_some_and(|ends| !ends.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotation_may_differ_in_case_spacing_punctuation_and_marked_omissions_only() {
        let filler = "and so on ".repeat(100);
        let source = Wording::of(&format!(
            "It’s unsafe above 12.5%,\n and fell by −3 in the ﬁrst tri-\nal {filler} the end"
        ));
        for real in [
            "it's UNSAFE above 12.5% and fell by -3",
            "the first trial",
            "it's unsafe … and fell",
            "[The load] fell by -3 [...] first trial...",
        ] {
            assert!(source.holds(real), "{real}");
        }
        for invented in [
            "safe above 12.5%",
            "above 125%",
            "above 12",
            "fell by 3",
            "it's above",
            "and fell … unsafe",
            "unsafe … the end",
            "[all made up]",
        ] {
            assert!(!source.holds(invented), "{invented}");
        }
    }
}
