//! The figures that a text states, and whether a source has them. Dates, versions and names are none.

use std::collections::HashMap;
use std::sync::LazyLock;

use mendloop_steps::text::pattern;
use regex::Regex;

use super::LINK;
use crate::memory::{is_filler, stems};

const MONTH: &str = r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)";
const SPELLED: [&str; 13] = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve",
];
/// Units and multiples, each with its spellings. A number in one is not the same number in another.
const MEASURES: [&str; 14] = [
    "% percent",
    "× x times",
    "thousand k",
    "million",
    "billion bn",
    "ms millisecond milliseconds",
    "second seconds sec secs s",
    "minute minutes min mins",
    "hour hours h",
    "day days",
    "kb kib kilobytes",
    "mb mib megabytes",
    "gb gib gigabytes",
    "tb tib terabytes",
];
/// After one of these, `2024 results` names a year and counts nothing.
const BEFORE_YEAR: &str = "in since by of from until to and for before after during the its their";
/// A number's unit is among so many words after it, as in `from 14 to 9 minutes`.
const UNIT_WITHIN: usize = 4;

/// Digits that measure nothing.
static NO_FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        // A date or a time.
        r"\b\d{1,4}[-/]\d\d?[-/]\d{1,4}\b|\b\d\d?:\d\d\b",
        &format!(r"\b\d\d?(?:st|nd|rd|th)? (?:of )?{MONTH}\b|\b{MONTH}\.? \d\d?(?:st|nd|rd|th)?\b"),
        // A version, an ordinal, a reference, or a part of a name such as `p99` or `UTF-8`.
        r"\b\d+(?:\.\d+)+\.[\dx]+\b|\b\d+(?:st|nd|rd|th)\b|\[\d+\]|[#§]\d+|\b[A-Za-z]+[-/_]?\d[\w.]*",
        r"(?i:\b(?:version|release|section|chapter|page|step|table|figure)s? \d[\d.]*)",
    ];
    pattern(&format!("(?-u:{})", shapes.join("|")).replace("[#§]", "(?u:[#§])"))
});
static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?|\p{L}+|[%×,;:()]"));
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.!?]\s+"));
static FIRST_PERSON: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)\b(?:I|[Ww]e|[Oo]urs?|[Mm]y|us)\b"));

#[derive(Debug, PartialEq)]
pub(crate) struct Figure {
    pub(crate) written: String,
    value: f64,
    unit: Option<String>,
}

fn number(word: &str) -> Option<f64> {
    word.starts_with(|c: char| c.is_ascii_digit()).then(|| word.replace(',', "").parse().ok())?
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

fn measure(word: &str) -> Option<&'static str> {
    MEASURES.into_iter().find(|spellings| is_among(spellings, word))?.split(' ').next()
}

fn unit(word: &str) -> Option<String> {
    match measure(word) {
        Some(measure) => Some(measure.into()),
        _ if number(word).is_some() => None,
        _ => stems(word).pop(),
    }
}

/// Whether the writer speaks of their own doings or findings.
pub(super) fn is_own(prose: &str) -> bool {
    FIRST_PERSON.is_match(prose)
}

/// The figures of each sentence but those in which the writer speaks for themselves.
pub(super) fn stated(prose: &str) -> Vec<Figure> {
    let mut figures = Vec::new();
    for sentence in SENTENCE_END.split(prose).filter(|it| it.contains(LINK) || !is_own(it)) {
        let sentence = NO_FIGURE.replace_all(sentence, ";");
        let words: Vec<&str> = WORD.find_iter(&sentence).map(|word| word.as_str()).collect();
        for (place, word) in words.iter().enumerate() {
            let Some(value) = number(word) else { continue };
            let unit = words.get(place + 1).and_then(|next| unit(next));
            let is_ratio = matches!(unit.as_deref(), Some("%" | "×"));
            let counts = unit.is_some()
                && words[place + 1].ends_with('s')
                && place > 0
                && !is_among(BEFORE_YEAR, words[place - 1]);
            let is_year = word.len() == 4 && (1900.0..2100.0).contains(&value) && !counts;
            // `Python 3.12`. At the start of a sentence, a capital alone does not make a name.
            let follows_name =
                place.checked_sub(1).map(|before| words[before]).is_some_and(|before| {
                    before.starts_with(char::is_uppercase)
                        && !is_filler(&before.to_lowercase())
                        && (place > 1 || word.contains('.') || unit.is_none())
                });
            if is_ratio || !(is_year || follows_name) {
                figures.push(Figure { written: (*word).to_owned(), value, unit });
            }
        }
    }
    figures
}

/// The numbers of a source.
#[derive(Default)]
pub(crate) struct Numbers {
    /// Each with the measure that directly follows it.
    all: Vec<(f64, Option<&'static str>)>,
    /// Those that each word closely follows.
    before: HashMap<String, Vec<f64>>,
    /// The words that directly follow some number.
    units: std::collections::HashSet<String>,
}

impl Numbers {
    pub(crate) fn of(source: &str) -> Self {
        let mut numbers = Self::default();
        let words: Vec<&str> = WORD.find_iter(source).map(|word| word.as_str()).collect();
        for (place, word) in words.iter().enumerate() {
            let spelled = || SPELLED.iter().position(|it| it.eq_ignore_ascii_case(word));
            let Some(value) = number(word).or_else(|| spelled().map(|it| it as f64)) else {
                continue;
            };
            numbers.all.push((value, words.get(place + 1).and_then(|next| measure(next))));
            for (distance, next) in words[place + 1..].iter().take(UNIT_WITHIN).enumerate() {
                let Some(unit) = unit(next) else { continue };
                numbers.units.extend((distance == 0).then(|| unit.clone()));
                numbers.before.entry(unit).or_default().push(value);
            }
        }
        numbers
    }

    /// Whether it has the figure, or one that rounds to it; and with its unit, if it uses that unit at all.
    pub(crate) fn has(&self, figure: &Figure) -> bool {
        let unit = figure.unit.as_ref().filter(|unit| self.units.contains(*unit));
        let decimals = figure.written.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let slack = 0.5 / 10f64.powi(decimals as i32);
        let is_near = |number: &f64| (number - figure.value).abs() <= slack;
        let is_measured = figure.unit.as_deref().and_then(measure).is_some();
        match unit.and_then(|unit| self.before.get(unit)) {
            Some(numbers) => numbers.iter().any(is_near),
            None => self
                .all
                .iter()
                .any(|(number, other)| is_near(number) && !(is_measured && other.is_some())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_versions_names_and_the_writer_s_own_numbers_are_no_figures() {
        for text in [
            "Written on 2026-03-04 at 10:30, and revised on 5 March 2026 and May 7th.",
            "Python 3.12 and v2.1 need release 4, or else 1.2.3 with HTTP/2, p99 and UTF-8 (§4).",
            "It moved to PostgreSQL 16 in 2024, as the 2025 results show.",
            "We run 40 workers. Our bill fell by 12%.",
        ] {
            assert_eq!(stated(text), [], "{text}");
        }
        let figures = stated("We looked. About 1,200 teams pay $5.50, and Redis 40% less.");
        assert_eq!(Vec::from_iter(figures.iter().map(|it| it.value)), [1200.0, 5.5, 40.0]);
    }

    #[test]
    fn a_figure_may_be_rounded_and_may_not_be_borrowed_from_another_unit() {
        let source = Numbers::of(
            "In four weeks, 40 teams cut builds from 14 to 9 minutes, or by 35.7 percent.",
        );
        let has = |text: &str| source.has(&stated(text)[0]);
        assert!(["36%", "14 minutes", "4 weeks", "40 groups"].into_iter().all(has));
        assert!(!["40%", "35.2%", "8 minutes", "41 groups"].into_iter().any(has));
        let source = Numbers::of("It earned $4.2 million from 1,240 shops, each in 250 ms.");
        let has = |text: &str| source.has(&stated(text)[0]);
        assert!(["$4.2M", "4.2 million", "250 milliseconds"].into_iter().all(has));
        assert!(!["$4.2 billion", "250 seconds", "it has 2000 shops"].into_iter().any(has));
    }
}
