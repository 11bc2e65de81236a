//! The labelled set, for the benchmark and for the test of recall's quality.

use mendloop_state::{Lesson, RunId, Timestamp};
use serde::Deserialize;

pub(crate) struct Set {
    pub tuning: Part,
    pub held_out: Part,
}

#[derive(Deserialize)]
pub(crate) struct Part {
    pub lesson: Vec<Pattern>,
    pub unrelated: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct Pattern {
    pub pattern: String,
    failure: String,
    cause: String,
    fix: String,
    pub recurrences: Vec<String>,
}

impl Set {
    pub(crate) fn read() -> Self {
        let [tuning, held_out] =
            [include_str!("recall.toml"), include_str!("recall-held-out.toml")]
                .map(|text| toml::from_str(text).expect("the set is valid"));
        Self { tuning, held_out }
    }

    pub(crate) fn patterns(&self) -> Vec<&Pattern> {
        self.tuning.lesson.iter().chain(&self.held_out.lesson).collect()
    }
}

impl Part {
    /// Each query, with the pattern that it should find, if any.
    pub(crate) fn queries(&self) -> Vec<(&str, Option<&str>)> {
        (self.lesson.iter())
            .flat_map(|it| it.recurrences.iter().map(|text| (text.as_str(), Some(&*it.pattern))))
            .chain(self.unrelated.iter().map(|text| (text.as_str(), None)))
            .collect()
    }
}

/// The `number`th lesson: merged, and later than those before it.
pub(crate) fn lesson(number: usize, [failure, pattern, cause, fix]: [String; 4]) -> Lesson {
    let run = RunId::parse(&format!("{number:012x}")).expect("it has twelve digits");
    let mut lesson = Lesson::new(run, Timestamp::from_millis(number as u64));
    lesson.turn(lesson.at, "merged", None);
    let pattern = Some(pattern);
    let cause = Some(cause);
    let fix = Some(fix);
    Lesson { fingerprint: number.to_string(), failure, pattern, cause, fix, ..lesson }
}

impl Pattern {
    pub(crate) fn texts(&self) -> [String; 4] {
        [&self.failure, &self.pattern, &self.cause, &self.fix].map(String::clone)
    }
}
