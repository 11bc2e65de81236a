//! The commits that a bisection tried on its last line, for a picture of the search.

use std::sync::Arc;

use mendloop_steps::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bisect::{Bisector, Trail};
use super::search::Mark;

/// Of a longer search, those nearest to where it ended are kept.
const MOST: usize = 30;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Landmark {
    commit: String,
    subject: String,
    /// How many commits it is behind the line's newest.
    back: usize,
    result: Seen,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Seen {
    Passed,
    Failed,
    /// It failed in another way.
    Skipped,
}

impl Bisector<'_> {
    /// Newest first. A line starts at a commit that is known to fail.
    pub(super) async fn landmarks(&self, trail: &Trail) -> Result<Vec<Landmark>> {
        let mut marks = trail.marks.clone();
        marks.entry(0).or_insert(Mark::Bad);
        let mut marks = Vec::from_iter(marks);
        marks.sort_by_key(|(back, _)| back.abs_diff(trail.bounds.bad));
        marks.truncate(MOST);
        marks.sort_by_key(|(back, _)| *back);
        let line = Arc::clone(&trail.line);
        let read = self.objects(move |objects, _| {
            let landmark = |(back, mark): (usize, Mark)| {
                let commit = line.commits[back].clone();
                let found = objects.commit(&commit)?;
                let subject = String::from_utf8_lossy(found.summary_bytes().unwrap_or_default());
                let result = match mark {
                    Mark::Good => Seen::Passed,
                    Mark::Bad => Seen::Failed,
                    Mark::Skipped => Seen::Skipped,
                };
                Ok(Landmark { subject: subject.into_owned(), commit, back, result })
            };
            marks.into_iter().map(landmark).collect()
        });
        let mut landmarks: Vec<Landmark> = read.await?;
        let redactor = &self.trials.case.mirror.env.project.redactor;
        for landmark in &mut landmarks {
            landmark.subject = format!("{:.200}", redactor.redact(&landmark.subject));
        }
        Ok(landmarks)
    }
}
