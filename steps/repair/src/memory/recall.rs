//! What memory has to say about one failure: by its fingerprint first, then by similarity.

use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{Lesson, RunId, Store, StoreError, Timestamp};
use serde::Serialize;

use super::gist::{gist, same_symptom};
use super::outcome::{CLOSED, FLAKY, REJECTED};
use super::{Found, index, similar};

/// After this long a flaky failure is looked at afresh.
const FLAKY_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const SHOWN: usize = 3;
const READ: usize = 100;

/// A failure to recall.
pub(crate) struct Question<'a> {
    /// The run that asks. Its own lesson is no answer.
    pub(crate) run: &'a RunId,
    pub(crate) fingerprint: Option<&'a str>,
    /// Its message, trace or output.
    pub(crate) text: &'a str,
    /// The commit that fails.
    pub(crate) base: Option<&'a str>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Recall {
    /// The newest lessons that have this fingerprint.
    pub(crate) same: Vec<Lesson>,
    /// The closest that have another.
    pub(crate) similar: Vec<Found>,
    /// Fixes for this fingerprint that a person turned down.
    pub(crate) refused: Vec<Refused>,
    /// The run that lately found this very failure to be flaky.
    pub(crate) flaky: Option<RunId>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Refused {
    run: RunId,
    fix: String,
    reason: String,
    /// It was the patch that they saw, so the same words may yet lead to a better one.
    built: bool,
    /// The hash of that patch.
    patch: Option<String>,
}

pub(super) fn was_refused(lesson: &Lesson) -> bool {
    [REJECTED, CLOSED].contains(&lesson.outcome.as_str())
}

impl Question<'_> {
    /// Every other run's lesson that has this fingerprint, newest first.
    pub(crate) async fn earlier(&self, store: &Arc<dyn Store>) -> Result<Vec<Lesson>, StoreError> {
        let Some(fingerprint) = self.fingerprint else {
            return Ok(Vec::new());
        };
        let mut lessons = index::listed(store, index::by_fingerprint(fingerprint), READ).await?;
        lessons.retain(|lesson| lesson.run != *self.run);
        Ok(lessons)
    }

    /// Whether a lesson with this fingerprint is about this very failure.
    ///
    /// A command's fingerprint is the same whatever makes it fail, so its output must agree too.
    pub(super) fn repeats(&self, lesson: &Lesson) -> bool {
        if !lesson.fingerprint.starts_with("cmd-") {
            return true;
        }
        match (gist(self.text), &lesson.detail) {
            (now, Some(then)) if !now.is_empty() => same_symptom(&now, then),
            _ => self.base.is_some() && self.base == lesson.base.as_deref(),
        }
    }

    pub(crate) async fn recall(&self, store: &Arc<dyn Store>) -> Result<Recall, StoreError> {
        let mut same = self.earlier(store).await?;
        let refused = same.iter().filter(|lesson| was_refused(lesson)).filter_map(|lesson| {
            let reason = lesson.reason.clone().unwrap_or_else(|| lesson.outcome.clone());
            Some(Refused {
                run: lesson.run.clone(),
                fix: lesson.fix.clone()?,
                reason,
                built: lesson.patch.is_some(),
                patch: lesson.patch.as_ref().map(|patch| patch.hash.clone()),
            })
        });
        let refused = refused.collect();
        let flaky = (same.iter().find(|lesson| self.repeats(lesson)))
            .filter(|lesson| lesson.outcome == FLAKY)
            .filter(|lesson| Timestamp::now().since(lesson.at) < FLAKY_FOR)
            .map(|lesson| lesson.run.clone());
        same.truncate(SHOWN);

        let mut similar = similar(store, self.text).await?;
        similar.retain(|Found { lesson, .. }| {
            lesson.run != *self.run && Some(lesson.fingerprint.as_str()) != self.fingerprint
        });
        similar.truncate(SHOWN);
        Ok(Recall { same, similar, refused, flaky })
    }
}
