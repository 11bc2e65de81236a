//! What follows when a step comes back: its gate, a retry, a redo, a wait or its end.

use std::sync::Arc;

use mendloop_state::{Awaited, Decision, Event, Json, StepEvent, Stop, Wait};
use serde_json::{Value, json};

use super::REJECTED;
use super::transition::Transition;
use crate::template::Expression;
use crate::workflow::Interrupted;
use crate::{Conclusion, StepError};

const MAX_INTERRUPTIONS: u32 = 10;
const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// Below the store's limit, because a redo's feedback wraps the output.
const MAX_OUTPUT_DEPTH: usize = Json::MAX_DEPTH - 10;

/// Refuses a value that is too large or too deep for the journal.
pub(crate) fn check_size(value: &Value) -> Result<(), String> {
    if Json::deeper_than(value, MAX_OUTPUT_DEPTH) {
        Err(format!("the value nests deeper than the limit of {MAX_OUTPUT_DEPTH} levels"))
    } else if value.to_string().len() > MAX_OUTPUT_BYTES {
        Err("the value is over the limit of 16 MiB; pass large data in a file".into())
    } else {
        Ok(())
    }
}

impl Conclusion {
    /// The outcome of a step that a person turned down.
    pub fn rejection(decision: &Decision) -> Stop {
        let note = decision.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        Stop {
            outcome: REJECTED.into(),
            unmet: vec![format!("rejected by {}{note}", decision.by)],
            next: None,
        }
    }
}

impl Transition<'_> {
    pub(super) fn conclude(&mut self, step: usize, result: Result<Conclusion, StepError>) {
        let result =
            result.or_else(|mut error| error.early.take().map(|early| *early).ok_or(error));
        let fits = match &result {
            Ok(Conclusion::Skip) => Ok(()),
            Ok(
                Conclusion::Done(output)
                | Conclusion::Stop { output, .. }
                | Conclusion::Wait { output, .. },
            )
            | Err(StepError { output, .. }) => check_size(output).map_err(StepError::fatal),
        };
        match fits.and_then(|()| self.poll(step, result)).and_then(|done| self.judge(step, done)) {
            Ok(Conclusion::Skip) => self.record(step, StepEvent::Skipped { blocked: false }),
            Ok(Conclusion::Done(output)) => {
                self.record(step, StepEvent::Succeeded { output: Json(output) })
            }
            Ok(Conclusion::Wait { wait, output }) => {
                self.record(
                    step,
                    StepEvent::Waiting { wait: Box::new(wait), output: Json(output) },
                );
            }
            Ok(Conclusion::Stop { stop, output, redo }) => {
                if !(redo && self.redo(step, &stop.unmet.join("\n"), &output)) {
                    self.record(
                        step,
                        StepEvent::Stopped { stop: Box::new(stop), output: Json(output) },
                    );
                }
            }
            Err(error) => self.fail(step, error),
        }
    }

    /// Has a step that polls look again later, unless its output is as wanted. What is polled is often not
    /// there yet, so a failed look is only a "not yet", and the condition may even ask for it.
    fn poll(
        &self,
        step: usize,
        result: Result<Conclusion, StepError>,
    ) -> Result<Conclusion, StepError> {
        let (poll, output, error) = match (&self.run.plan(step).poll, &result) {
            (Some(poll), Ok(Conclusion::Done(output))) => (poll, output, None),
            (Some(poll), Err(error)) if error.retryable || !error.output.is_null() => {
                (poll, &error.output, Some(error))
            }
            _ => return result,
        };
        let holds = |until: &Expression| until.holds(&self.run.scope(Some(step), Some(output)));
        let why = match (
            poll.until.as_ref().filter(|_| !output.is_null()).map(|until| (until, holds(until))),
            error,
        ) {
            (Some((_, Ok(true))), _) | (None, None) => return Ok(Conclusion::Done(output.clone())),
            (_, Some(error)) => error.message.to_string(),
            (Some((until, Ok(false))), None) => format!("`{}` is not true", until.source()),
            (Some((_, Err(cause))), None) => cause,
        };
        let why = self.run.workflow.secrets.hide(why);
        let deadline = self.run.steps[step].instance.started.unwrap_or(self.now) + poll.deadline.0;
        if deadline <= self.now {
            return Err(StepError::fatal(format!(
                "gave up polling after {}: {why}",
                poll.deadline
            ))
            .with_output(output.clone()));
        }
        let next = self.now + poll.every.max(error.map(|error| error.pause).unwrap_or_default());
        Ok(Conclusion::wait("poll", why, Awaited::Time(next.min(deadline))))
    }

    /// Puts a finished step's output to its gate, if it has one.
    fn judge(&self, step: usize, conclusion: Conclusion) -> Result<Conclusion, StepError> {
        let (gate, mut output) = match (&self.run.plan(step).gate, conclusion) {
            (Some(gate), Conclusion::Done(output)) => (gate, output),
            (_, other) => return Ok(other),
        };
        let verdict = gate.judge(&self.run.scope(Some(step), Some(&output)), &mut output);
        Ok(
            match verdict
                .map_err(|cause| StepError::fatal(format!("a rule cannot be checked: {cause}")))?
            {
                None => Conclusion::Done(output),
                Some(stop) if gate.review => {
                    let subject = blake3::hash(output.to_string().as_bytes()).to_string();
                    let lines: Vec<String> = stop
                        .unmet
                        .iter()
                        .map(|rule| format!("Unmet: {rule}"))
                        .chain(stop.next)
                        .collect();
                    let wait = Wait {
                        what: "review".into(),
                        summary: lines.join("\n"),
                        on: Awaited::Review { subject },
                    };
                    Conclusion::Wait { wait, output }
                }
                Some(stop) => Conclusion::Stop { stop, output, redo: true },
            },
        )
    }

    fn fail(&mut self, step: usize, error: StepError) {
        let StepError { message, output, retryable, pause, .. } = error;
        let message = self.run.workflow.secrets.hide(message.into());
        let retry = self.run.plan(step).retry;
        let state = &self.run.steps[step];
        let failures = state.instance.failures + 1;
        if retryable && failures < retry.attempts && !self.run.halts(step) {
            // The jitter comes from a hash, which keeps the transition pure.
            let seed = blake3::hash(format!("{}/{step}/{}", self.run.id, state.starts).as_bytes());
            let at = self.now + retry.pause(failures, seed.as_bytes()[0]).max(pause);
            self.record(step, StepEvent::Retrying { error: message, at });
        } else if !(retryable && self.redo(step, &message, &output)) {
            self.record(step, StepEvent::Failed { error: message, output: Json(output) });
        }
    }

    /// Sends the run back, if the step has a `redo` with turns left. An item leaves that to its step.
    pub(super) fn redo(&mut self, step: usize, reason: &str, output: &Value) -> bool {
        let workflow = Arc::clone(&self.run.workflow);
        let redos = self.run.steps[step].redos;
        let ending = self.run.cancels > 0 || self.run.stop().is_some();
        let Some(redo) = workflow
            .steps
            .get_index(step)
            .and_then(|(_, plan)| plan.redo)
            .filter(|redo| redos < redo.times && !ending)
        else {
            return false;
        };
        let feedback = json!({"step": workflow.step_name(step), "count": redos + 1, "reason": reason, "output": output});
        self.emit(Event::Redone {
            from: redo.from as u32,
            by: step as u32,
            feedback: Json(feedback),
        });
        true
    }

    pub(super) fn interrupt(&mut self, step: usize) {
        self.record(step, StepEvent::Interrupted);
        if self.run.steps[step].instance.interruptions >= MAX_INTERRUPTIONS {
            let error = format!("interrupted {MAX_INTERRUPTIONS} times in a row");
            self.record(step, StepEvent::Failed { error, output: Json::default() });
        } else if self.run.plan(step).interrupted == Interrupted::Ask {
            let summary = "The step was interrupted, and is not safe to repeat. Check what it did, then \
                approve to run it again, or reject to end the run.";
            let wait =
                Wait { what: "interrupted".into(), summary: summary.into(), on: Awaited::Repeat };
            self.record(step, StepEvent::Waiting { wait: Box::new(wait), output: Json::default() });
        }
    }

    pub(super) fn pass_review(&mut self, step: usize, decision: &Decision) {
        let mut output = self.run.steps[step].instance.output.clone();
        if let Some(fields) = output.as_object_mut() {
            fields.insert("review".into(), json!(decision));
        }
        self.record(step, StepEvent::Succeeded { output: Json(output) });
    }

    pub(super) fn reject(&mut self, step: usize, decision: &Decision) {
        let output = Json(self.run.steps[step].instance.output.clone());
        self.record(
            step,
            StepEvent::Stopped { stop: Box::new(Conclusion::rejection(decision)), output },
        );
    }
}
