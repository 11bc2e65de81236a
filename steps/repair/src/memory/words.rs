//! Text to terms: stems, whole names, and what a failure's fingerprint is made of.

use std::collections::{BTreeMap, BTreeSet};

use mendloop_signals::{Fingerprint, PartKind, Rules, Signal};
use mendloop_state::Lesson;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

use super::gist::{excerpt, gist, title};

/// How often a word of a title counts, and a part of a fingerprint.
const LEADING: u32 = 3;
const MAX_TERM_BYTES: usize = 100;
/// Starts the term for a part of a fingerprint, and no word.
pub(super) const PART: char = '#';

/// English function words, in order. Among a few texts, nothing else shows that they say nothing.
const FILLERS: &[&str] = &[
    "a", "about", "an", "and", "any", "are", "as", "at", "be", "been", "but", "by", "can", "could",
    "do", "does", "for", "from", "had", "has", "have", "how", "i", "if", "in", "into", "is", "it",
    "its", "me", "my", "no", "not", "of", "on", "or", "our", "please", "should", "so", "such",
    "than", "that", "the", "their", "then", "there", "these", "they", "this", "to", "too", "us",
    "was", "we", "were", "what", "when", "where", "which", "why", "will", "with", "would", "you",
    "your",
];

/// Each term, with how often it counts.
pub(super) type Terms = BTreeMap<String, u32>;

/// Whether a word in lower case is a function word.
pub(crate) fn is_filler(word: &str) -> bool {
    FILLERS.binary_search(&word).is_ok()
}

/// Of a script that is written without spaces.
fn stands_alone(letter: char) -> bool {
    ('\u{3040}'..='\u{9fff}').contains(&letter)
}

/// Splits at punctuation, where camelCase starts a new word, and after a number.
fn split(text: &str) -> Vec<String> {
    let mut words = Vec::<String>::new();
    let mut letters = text.chars().peekable();
    let mut before = ' ';
    while let Some(letter) = letters.next() {
        let lower_follows = letters.peek().is_some_and(|next| next.is_lowercase());
        let begins = !before.is_alphanumeric()
            || (letter.is_uppercase() && (!before.is_uppercase() || lower_follows))
            || (before.is_numeric() && !letter.is_numeric())
            || stands_alone(letter)
            || stands_alone(before);
        match words.last_mut() {
            _ if !letter.is_alphanumeric() => {}
            Some(word) if !begins => word.extend(letter.to_lowercase()),
            _ => words.push(letter.to_lowercase().collect()),
        }
        before = letter;
    }
    words
}

fn stem(word: &str) -> Option<String> {
    let counts = !is_filler(word) && word.len() <= MAX_TERM_BYTES;
    counts.then(|| Stemmer::create(Algorithm::English).stem(word).into_owned())
}

/// The stems of a text's words.
pub(crate) fn stems(text: &str) -> Vec<String> {
    split(&text.nfkc().collect::<String>()).iter().filter_map(|word| stem(word)).collect()
}

/// Counts a text's words. `OrderBook.java` is also `orderbook`, and `orderbook.java`.
fn add(terms: &mut Terms, text: &str, weight: u32) {
    let mut count = |term: String| *terms.entry(term).or_default() += weight;
    let text: String = text.nfkc().collect();
    for name in text.split(|c: char| !c.is_alphanumeric() && !"_.-".contains(c)) {
        let name = name.trim_matches(['.', '-']);
        if name.contains(['.', '-']) && name.len() <= MAX_TERM_BYTES {
            count(name.to_lowercase());
        }
        for identifier in name.split(['.', '-']) {
            let words = split(identifier);
            if identifier.contains(stands_alone) {
                words.windows(2).filter_map(|pair| stem(&pair.concat())).for_each(&mut count);
            } else if words.len() > 1 {
                stem(&words.concat()).into_iter().for_each(&mut count);
            }
            words.iter().filter_map(|word| stem(word)).for_each(&mut count);
        }
    }
}

/// The type of the error, its message without data, its codes, and where it was raised.
fn parts(title: &str, text: &str) -> BTreeSet<String> {
    let signal = Signal { detail: Some(text.to_owned()), ..Signal::new(title) };
    let fingerprint = Fingerprint::of(&signal, &Rules::default());
    let part = |part: &mendloop_signals::Part| {
        let value = match part.kind {
            PartKind::Frames | PartKind::LibraryFrames => part.value.split(" < ").next()?,
            PartKind::RootCause | PartKind::CauseMessage | PartKind::Message | PartKind::Code => {
                &part.value
            }
            _ => return None,
        };
        Some(format!("{PART}{}", &blake3::hash(value.as_bytes()).to_hex()[..16]))
    };
    fingerprint.parts().iter().filter_map(part).collect()
}

fn of_failure(title: &str, text: &str) -> Terms {
    let mut terms: Terms = parts(title, text).into_iter().map(|part| (part, LEADING)).collect();
    add(&mut terms, title, LEADING);
    add(&mut terms, text.trim_start().strip_prefix(title).unwrap_or(text), 1);
    terms
}

/// The terms of a failure or a search, and those of them that say what went wrong.
pub(super) fn query(text: &str) -> (Terms, Terms) {
    let mut terms = of_failure(title(text), &excerpt(text));
    let mut telling = terms.clone();
    telling.retain(|term, _| term.starts_with(PART));
    add(&mut telling, title(text), 1);
    add(&mut telling, &gist(text), 1);
    // The middle of a long output may hold its complaints.
    for term in telling.keys() {
        terms.entry(term.clone()).or_insert(1);
    }
    (terms, telling)
}

/// The terms of a lesson.
pub(super) fn document(lesson: &Lesson) -> Terms {
    let text = excerpt(lesson.text.as_ref().or(lesson.detail.as_ref()).map_or("", String::as_str));
    let title = title(&lesson.failure);
    let rest = lesson.failure.trim_start().strip_prefix(title).unwrap_or(&lesson.failure);
    let mut terms = of_failure(title, &format!("{rest}\n{text}"));
    add(&mut terms, lesson.pattern.as_deref().unwrap_or_default(), LEADING);
    let cut_out =
        lesson.detail.iter().flat_map(|gist| gist.lines()).filter(|it| !text.contains(it));
    let said =
        [&lesson.cause, &lesson.fix, &lesson.reason].into_iter().flatten().map(String::as_str);
    let lists = [&lesson.findings, &lesson.files].map(|list| excerpt(&list.join("\n")));
    for field in
        cut_out.chain(said).chain(lists.iter().map(String::as_str)).chain([&*lesson.outcome])
    {
        add(&mut terms, field, 1);
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        let mut terms = Terms::new();
        add(&mut terms, text, 1);
        terms.into_keys().collect()
    }

    #[test]
    fn a_name_counts_whole_and_by_its_words() {
        assert!(FILLERS.is_sorted());
        assert_eq!(
            words("in src/OrderBook.java."),
            ["book", "java", "order", "orderbook", "orderbook.java", "src"]
        );
        assert_eq!(words("order_books"), words("OrderBook"));
        assert_eq!(words("cafe\u{301}"), words("Café"));
        assert_eq!(words("文件夹").len(), 5);
    }
}
