//! Text to weighted terms: stems, their meanings, pairs of neighbours, and kinds of failure.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use mendloop_steps::text::pattern;
use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};

/// A path, a quoted word or a snake_case name differs between recurrences of one pattern.
const NAME: f32 = 0.35;
const VAGUE: f32 = 0.55;
const TERM_OF_ART: f32 = 1.6;
const KIND: f32 = 2.0;
/// For spelling a meaning in the same way.
const SPELLING: f32 = 0.3;
const PAIR: f32 = 0.5;

const LONGEST_PHRASE: usize = 4;
const MAX_WORDS: usize = 200;
const MAX_WORD_CHARS: usize = 30;
const GIST_LINES: usize = 6;
const GIST_LINE_CHARS: usize = 300;

static IS_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"[a-z0-9]_[a-z]|[a-zA-Z0-9]/[a-zA-Z0-9]|^['"`].*['"`]$"#));
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)error|exception|fail|fatal|panic|denied|refused|cannot|unknown|not found|no such|assert|^E ",
    )
});
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(at |File "|Traceback |note: run with |[0-9]+: +\S+$)"#));

/// What a cue can name though it is no word.
static SHAPES: LazyLock<[(String, Regex); 3]> = LazyLock::new(|| {
    [
        ("uppername", r"(?-u)\b[A-Z][A-Z0-9]+_[A-Z0-9_]+\b"),
        ("floattail", r"\.[0-9]*(0{7}[1-9]|9{7})"),
        ("carriagereturn", r"\\r['\x22]|\^M"),
    ]
    .map(|(name, source)| (stem(name), pattern(source)))
});

#[derive(Default)]
struct Vocabulary {
    /// A phrase's stems to those of its meaning, which are none for a word to skip.
    meanings: HashMap<String, Vec<String>>,
    weights: HashMap<String, f32>,
    alternatives: Vec<Vec<Term>>,
}

impl Vocabulary {
    /// The meanings of both files, with those of `own` winning, and the weights of `own`.
    fn read(other: &str, own: &str) -> Self {
        let stems = |phrase: &str| phrase.split_whitespace().map(stem).collect::<Vec<_>>();
        let mut vocabulary = Self::default();
        for file in [other, own] {
            vocabulary = Self { meanings: vocabulary.meanings, ..Self::default() };
            let lines = file.lines().filter(|line| !line.starts_with('#'));
            for (meaning, spellings) in lines.filter_map(|line| line.split_once(':')) {
                let spellings = spellings.split(',').map(|spelling| stems(spelling).join(" "));
                match meaning {
                    "-" => vocabulary.weights.extend(spellings.map(|it| (it, VAGUE))),
                    "+" => vocabulary.weights.extend(spellings.map(|it| (it, TERM_OF_ART))),
                    "|" => vocabulary.alternatives.push(spellings.map(Term::Word).collect()),
                    _ => vocabulary.meanings.extend(spellings.map(|it| (it, stems(meaning)))),
                }
            }
        }
        vocabulary
    }
}

const FAILURE_WORDS: &str = include_str!("vocabulary.txt");
const REQUEST_WORDS: &str = include_str!("vocabulary-requests.txt");
static FAILURES: LazyLock<Vocabulary> = LazyLock::new(|| {
    // What is only courtesy in a request, such as `functionality`, has the stem of a telling word.
    let mut vocabulary = Vocabulary::read(REQUEST_WORDS, FAILURE_WORDS);
    let own = Vocabulary::read("", FAILURE_WORDS).meanings;
    vocabulary.meanings.retain(|phrase, meaning| !meaning.is_empty() || own.contains_key(phrase));
    vocabulary
});
static REQUESTS: LazyLock<Vocabulary> =
    LazyLock::new(|| Vocabulary::read(FAILURE_WORDS, REQUEST_WORDS));

/// A kind of failure, and the parts that a text must all have. A part is a choice of phrases.
struct Cue {
    kind: &'static str,
    parts: Vec<Vec<String>>,
}

/// The cues in `failure-kinds.txt`.
#[derive(Default)]
struct Kinds {
    cues: Vec<Cue>,
    /// Each phrase, and each start of one, to the cues whose first part it fulfils.
    phrases: HashMap<String, Vec<usize>>,
}

static KINDS: LazyLock<Kinds> = LazyLock::new(|| Kinds::read(include_str!("failure-kinds.txt")));

impl Kinds {
    fn read(file: &'static str) -> Self {
        let phrase = |text| split(text).iter().map(|word| stem(word)).collect::<Vec<_>>().join(" ");
        let mut kinds = Self::default();
        let lines = file.lines().filter(|line| !line.starts_with('#'));
        for (kind, cues) in lines.filter_map(|line| line.split_once(':')) {
            for cue in cues.split(',') {
                let parts: Vec<Vec<String>> =
                    cue.split('&').map(|part| part.split('|').map(phrase).collect()).collect();
                for phrase in parts.iter().flatten() {
                    for (end, _) in phrase.match_indices(' ').chain([(phrase.len(), "")]) {
                        kinds.phrases.entry(phrase[..end].to_owned()).or_default();
                    }
                }
                for phrase in &parts[0] {
                    kinds.phrases.entry(phrase.clone()).or_default().push(kinds.cues.len());
                }
                kinds.cues.push(Cue { kind, parts });
            }
        }
        kinds
    }

    /// The kinds that a text speaks of, each with how surely: one word in a name may be chance.
    fn of(
        &self,
        text: &str,
        stems: &[String],
        weights: &[f32],
        terms: &Terms,
    ) -> HashMap<&'static str, f32> {
        let mut found: HashMap<&str, f32> = HashMap::new();
        let mut note = |phrase: &str, sure: f32| {
            let (phrase, _) = self.phrases.get_key_value(phrase)?;
            let known = found.entry(phrase).or_default();
            *known = known.max(sure);
            Some(())
        };
        for (start, (first, weight)) in stems.iter().zip(weights).enumerate() {
            let mut phrase = first.clone();
            let mut sure = *weight;
            let mut rest = stems[start + 1..].iter();
            while let (Some(()), Some(next)) = (note(&phrase, sure), rest.next()) {
                (phrase, sure) = (phrase + " " + next, 1.0);
            }
        }
        for (word, weight) in terms.iter().filter_map(|(term, weight)| Some((term.word()?, weight)))
        {
            note(word, weight / FAILURES.weights.get(word).unwrap_or(&1.0));
        }
        for (name, _) in SHAPES.iter().filter(|(_, shape)| shape.is_match(text)) {
            note(name, 1.0);
        }

        let mut kinds: HashMap<&str, f32> = HashMap::new();
        for cue in
            found.keys().flat_map(|phrase| &self.phrases[*phrase]).map(|cue| &self.cues[*cue])
        {
            let best = |part: &Vec<String>| {
                part.iter()
                    .filter_map(|phrase| found.get(phrase.as_str()))
                    .fold(0.0, |a, b| b.max(a))
            };
            let sure = cue.parts.iter().map(best).fold(1.0, f32::min);
            if sure > kinds.get(cue.kind).copied().unwrap_or_default() {
                kinds.insert(cue.kind, sure);
            }
        }
        kinds
    }
}

fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(&word.to_lowercase()).into_owned()
}

/// One unit of meaning.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Term {
    Word(String),
    /// Neighbouring words, in alphabetical order.
    Pair(String, String),
    /// How a word of the vocabulary was written.
    Spelling(String),
}

impl Term {
    pub(super) fn word(&self) -> Option<&str> {
        match self {
            Self::Word(word) => Some(word),
            _ => None,
        }
    }

    /// Only a kind of failure has a hyphen, since texts are split there.
    pub(super) fn is_kind(&self) -> bool {
        self.word().is_some_and(|word| word.contains('-'))
    }

    pub(super) fn is_term_of_art(&self) -> bool {
        self.is_kind()
            || self
                .word()
                .and_then(|word| FAILURES.weights.get(word))
                .is_some_and(|weight| *weight > 1.0)
    }
}

/// Terms, each with how much it says about its text.
pub(super) type Terms = BTreeMap<Term, f32>;

/// Splits at punctuation, and where camelCase or a number starts a new word.
fn split(chunk: &str) -> Vec<String> {
    let letters: Vec<char> = chunk.chars().take(20 * MAX_WORD_CHARS).collect();
    let mut words = vec![String::new()];
    for (position, letter) in letters.iter().enumerate() {
        let before = position.checked_sub(1).map_or(' ', |before| letters[before]);
        let lower_follows = letters.get(position + 1).is_some_and(|next| next.is_lowercase());
        // Scripts without spaces are compared a character at a time, and by pairs of them.
        let stands_alone = |letter: char| ('\u{3040}'..='\u{9fff}').contains(&letter);
        if !before.is_alphanumeric()
            || (letter.is_uppercase() && (!before.is_uppercase() || lower_follows))
            || stands_alone(*letter)
            || stands_alone(before)
        {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_alphanumeric()) {
            word.push(*letter);
        }
    }
    words.retain(|word| !word.is_empty() && word.chars().count() <= MAX_WORD_CHARS);
    words
}

/// The terms of a failure, a lesson or a search, with the kinds of failure that it speaks of.
pub(super) fn terms(text: &str) -> Terms {
    let (stems, weights) = weighted_stems(text);
    let mut terms = terms_by(&FAILURES, &stems, &weights);
    let kinds = KINDS.of(text, &stems, &weights, &terms);
    terms.extend(kinds.into_iter().map(|(kind, sure)| (Term::Word(kind.into()), KIND * sure)));
    terms
}

/// The words of a question or a request.
pub(super) fn request_words(text: &str) -> Terms {
    let (stems, weights) = weighted_stems(text);
    let mut terms = terms_by(&REQUESTS, &stems, &weights);
    terms.retain(|term, _| term.word().is_some());
    terms
}

/// Whether two requests name different alternatives, such as `import` and `export`.
pub(super) fn are_at_odds(one: &Terms, other: &Terms) -> bool {
    REQUESTS.alternatives.iter().any(|words| {
        let mut named = words.iter().filter(|word| one.contains_key(word)).peekable();
        named.peek().is_some()
            && !named.any(|word| other.contains_key(word))
            && words.iter().any(|word| other.contains_key(word))
    })
}

fn weighted_stems(text: &str) -> (Vec<String>, Vec<f32>) {
    let words = text.split_whitespace().flat_map(|chunk| {
        let is_name = IS_NAME.is_match(chunk.trim_matches(|c| ".,:;()[]{}".contains(c)));
        split(chunk).into_iter().map(move |word| (stem(&word), if is_name { NAME } else { 1.0 }))
    });
    words.take(MAX_WORDS).unzip()
}

fn terms_by(vocabulary: &Vocabulary, stems: &[String], weights: &[f32]) -> Terms {
    let mut terms = Terms::new();
    let mut add = |term: Term, weight: f32| {
        let known = terms.entry(term).or_default();
        *known = known.max(weight);
    };
    let mut position = 0;
    let mut previous = None::<(&String, f32)>;
    while position < stems.len() {
        let own = &stems[position..=position];
        let weight = weights[position];
        let phrase = (1..=LONGEST_PHRASE).rev().find_map(|length| {
            let spelling = stems.get(position..position + length)?.join(" ");
            Some((length, vocabulary.meanings.get_key_value(&spelling)?))
        });
        let (length, meaning): (usize, &[String]) = match phrase {
            Some((length, (spelling, meaning))) => {
                if !meaning.is_empty() {
                    add(Term::Spelling(spelling.clone()), weight * SPELLING);
                }
                (length, meaning)
            }
            None if own[0].len() == 1 || own[0].contains(|c: char| c.is_ascii_digit()) => (1, &[]),
            None => (1, own),
        };
        for word in meaning {
            add(Term::Word(word.clone()), weight * vocabulary.weights.get(word).unwrap_or(&1.0));
            if let Some((other, lesser)) = previous.filter(|(other, _)| *other != word) {
                let pair = Term::Pair(other.min(word).clone(), other.max(word).clone());
                add(pair, PAIR * weight.min(lesser));
            }
            previous = Some((word, weight));
        }
        position += length;
    }
    terms
}

/// How much a word tells texts apart, from 0 to 1, when `having` of `all` texts have it.
///
/// `unseen` more texts are taken to lack it, so that among a few texts every word counts. A word
/// in under one text in thirty counts fully, so a threshold means the same at any size.
pub(super) fn rarity(having: usize, all: usize, unseen: usize) -> f32 {
    (((all + unseen) as f32 / having.max(1) as f32).ln() / 30f32.ln()).clamp(0.01, 1.0)
}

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

/// Whether two gists are one symptom: the same words, whatever their numbers and folders.
pub(super) fn same_symptom(one: &str, other: &str) -> bool {
    let words = |text: &str| -> Vec<String> {
        let names = text.split_whitespace().filter_map(|chunk| chunk.rsplit('/').next());
        names.flat_map(split).filter(|word| !word.contains(char::is_numeric)).collect()
    };
    words(one) == words(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        terms(text).keys().filter_map(Term::word).map(str::to_owned).collect()
    }

    #[test]
    fn spellings_of_one_meaning_give_the_same_words() {
        assert_eq!(words("ToolNotFoundError"), words("no such tools"));
        assert_eq!(words("HTTP 429 at 10:31:07"), words("http: throttled"));
        assert_eq!(words("文件不存在").len(), 5);
    }

    #[test]
    fn wordings_with_no_word_in_common_are_one_kind_of_failure() {
        for text in ["ENOSPC", "the partition is full", "node has DiskPressure"] {
            assert!(words(text).contains(&"disk-full".to_owned()), "{text}");
        }
        assert!(!words("the queue is full").contains(&"disk-full".to_owned()));
        assert!(KINDS.cues.iter().all(|cue| Term::Word(cue.kind.into()).is_kind()));
        assert!(!KINDS.phrases.contains_key(""));
    }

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
