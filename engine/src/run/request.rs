//! What a person may ask of a run. A request needs no claim: it only adds an event, which
//! whoever drives the run then acts on.

use mendloop_state::{Awaited, Decision, Event, StepEvent, Timestamp};

use super::{Phase, Run};
use crate::EngineError;

/// A person's request.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Request {
    /// Answers `step`, or else the first step that waits for a person. With `subject`, the answer
    /// counts only if the step still shows what has that hash.
    Decide {
        approved: bool,
        by: String,
        note: Option<String>,
        step: Option<String>,
        subject: Option<String>,
    },
    /// Delivers an outside event to the step that waits for it, now or later.
    Send {
        event: String,
        data: serde_json::Value,
    },
    Pause,
    Resume,
    Cancel,
    /// Runs again whatever did not pass, and `from` if given, with all that follows.
    Retry {
        from: Option<String>,
        note: Option<String>,
    },
}

impl Run {
    /// The event that grants `request`, or `None` if the run is already as it asks.
    pub(crate) fn consider(
        &self,
        request: &Request,
        now: Timestamp,
    ) -> Result<Option<Event>, EngineError> {
        let stored = match request {
            Request::Send { data, .. } => data,
            Request::Decide { note, .. } | Request::Retry { note, .. } => &note.clone().into(),
            _ => &serde_json::Value::Null,
        };
        if self.workflow.secrets.are_in(stored) {
            let cause = "this holds one of the workflow's secrets, and would be stored";
            return Err(EngineError::refused(cause, "leave the secret out"));
        }
        match request {
            Request::Retry { from, note } => self.retry(from.as_deref(), note.clone()).map(Some),
            Request::Resume => Ok((self.paused && self.ended.is_none()).then_some(Event::Resumed)),
            _ if self.ended.is_some() => Err(EngineError::refused(
                format!("run {} has already ended ({})", self.id, self.status()),
                format!("see `mendloop show {}`", self.id),
            )),
            Request::Pause => Ok((!self.paused && self.cancels == 0).then_some(Event::Paused)),
            Request::Cancel => Ok(Some(Event::CancelRequested)),
            Request::Send { event, data } => self.post(event, data).map(Some),
            Request::Decide { approved, by, note, step, subject: seen } => {
                let (step, subject) = self.question(step.as_deref())?;
                if let Phase::Waiting(wait) = self.phase(step)
                    && let Awaited::Answer { deadline: Some(deadline), .. } = wait.on
                    && deadline < now
                {
                    let cause = format!("it is too late to decide: the deadline was {deadline}");
                    let hint = format!(
                        "`mendloop resume {0}` ends the run, and `mendloop retry {0}` then asks again",
                        self.id
                    );
                    return Err(EngineError::refused(cause, hint));
                }
                if seen.as_ref().is_some_and(|seen| *seen != subject) {
                    let hint = format!("read it again with `mendloop show {}`", self.id);
                    return Err(EngineError::refused(
                        "what waits for a decision has changed since it was shown",
                        hint,
                    ));
                }
                let decision = Decision {
                    approved: *approved,
                    by: by.clone(),
                    at: now,
                    note: note.clone(),
                    subject,
                };
                Ok(Some(Event::Step(step as u32, StepEvent::Decided(Box::new(decision)))))
            }
        }
    }

    /// The step that a decision is for, and the hash of what it shows.
    fn question(&self, named: Option<&str>) -> Result<(usize, String), EngineError> {
        let named = named.map(|name| self.find(name)).transpose()?;
        let mut open = self.waits().filter(|(step, _)| {
            named.is_none_or(|named| named == *step || named == self.planned(*step))
                && !self.halts(*step)
        });
        open.find_map(|(step, wait)| Some((step, subject(&wait.on)?))).ok_or_else(|| {
            let place = named.map(|step| format!(" at `{}`", self.name(step))).unwrap_or_default();
            let cause = format!("run {} is not waiting for a decision{place}", self.id);
            EngineError::refused(cause, "`mendloop inbox` lists the runs that are")
        })
    }

    fn retry(&self, from: Option<&str>, note: Option<String>) -> Result<Event, EngineError> {
        if from.is_none() && self.workflow.good_outcomes.is_some() && self.view().good {
            return Err(EngineError::refused(
                format!("run {} has ended well", self.id),
                "to run a step again all the same, name it with --from STEP",
            ));
        }
        // A step that did not pass always goes again, so `from` cannot jump over a gate.
        // Of a `for_each`, only the items that did not pass do.
        let spoils = |step: usize| self.spoils(step);
        let unpassed =
            (0..self.steps.len()).filter(|step| spoils(*step) && !self.items(*step).any(spoils));
        let named = from.map(|name| self.find(name)).transpose()?;
        let from: Vec<u32> = named.into_iter().chain(unpassed).map(|step| step as u32).collect();
        // A newer definition may have dropped the step that failed, and a timeout may have met none.
        let has_failed = matches!(self.ended, Some((mendloop_state::RunStatus::Failed, _)));
        if from.is_empty() && !has_failed {
            return Err(EngineError::refused(
                format!("no step of run {} has failed or stopped", self.id),
                "name a step with --from STEP, or go on with `mendloop resume`",
            ));
        }
        Ok(Event::Retried { from, note })
    }
}

/// The hash that a decision on this wait records, if it is a wait for a person.
pub(super) fn subject(on: &Awaited) -> Option<String> {
    match on {
        Awaited::Decision { subject }
        | Awaited::Review { subject }
        | Awaited::Answer { subject, .. } => Some(subject.clone()),
        Awaited::Repeat => Some(String::new()),
        _ => None,
    }
}
