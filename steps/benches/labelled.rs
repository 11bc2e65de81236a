//! The labelled set in `recall.toml`, for the benchmark and for the test of recall's quality.

use mendloop_state::{Lesson, RunId, Timestamp};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Set {
    pub lesson: Vec<Pattern>,
    pub unrelated: Unrelated,
}

#[derive(Deserialize)]
pub struct Pattern {
    pub held_out: bool,
    pub pattern: String,
    failure: String,
    cause: String,
    fix: String,
    pub recurrences: Vec<String>,
}

#[derive(Deserialize)]
pub struct Unrelated {
    pub tuning: Vec<String>,
    pub held_out: Vec<String>,
}

impl Set {
    pub fn read() -> Self {
        toml::from_str(include_str!("recall.toml")).expect("the set is valid")
    }

    /// For one part of the set: each query, with the pattern that it should find, if any.
    pub fn queries(&self, held_out: bool) -> Vec<(&str, Option<&str>)> {
        let patterns = self.lesson.iter().filter(|pattern| pattern.held_out == held_out);
        let unrelated = if held_out { &self.unrelated.held_out } else { &self.unrelated.tuning };
        patterns
            .flat_map(|it| it.recurrences.iter().map(|text| (text.as_str(), Some(&*it.pattern))))
            .chain(unrelated.iter().map(|text| (text.as_str(), None)))
            .collect()
    }
}

/// The `number`th lesson: merged, and later than those before it.
pub fn lesson(number: usize, [failure, pattern, cause, fix]: [String; 4]) -> Lesson {
    let run = RunId::parse(&format!("{number:012x}")).expect("it has twelve digits");
    let mut lesson = Lesson::new(run, Timestamp::from_millis(number as u64));
    lesson.turn(lesson.at, "merged", None);
    let (pattern, cause, fix) = (Some(pattern), Some(cause), Some(fix));
    Lesson { fingerprint: number.to_string(), failure, pattern, cause, fix, ..lesson }
}

impl Pattern {
    pub fn texts(&self) -> [String; 4] {
        [&self.failure, &self.pattern, &self.cause, &self.fix].map(String::clone)
    }
}
