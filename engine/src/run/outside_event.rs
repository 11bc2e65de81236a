//! Outside events. Each is taken by one waiting step, whether it comes before the wait or during it.

use mendloop_state::{Awaited, Event, Json, Timestamp};
use serde_json::Value;

use super::{Phase, Run};
use crate::EngineError;

const MAX_UNREAD: usize = 1000;

#[derive(Debug)]
pub(super) struct OutsideEvent {
    name: String,
    data: Value,
    at: Timestamp,
}

impl Run {
    /// The event that records an outside one.
    pub(super) fn post(&self, name: &str, data: &Value) -> Result<Event, EngineError> {
        super::check_size(data).map_err(|cause| EngineError::refused(cause, "send less"))?;
        if self.unread.len() >= MAX_UNREAD {
            let cause = format!(
                "run {} has {MAX_UNREAD} events that no step has taken, which is the limit",
                self.id
            );
            return Err(EngineError::refused(
                cause,
                "check the event's name against the workflow's `wait` steps",
            ));
        }
        Ok(Event::Received { name: name.to_owned(), data: Json(data.clone()) })
    }

    pub(super) fn receive(&mut self, name: &str, data: &Value, at: Timestamp) {
        self.unread.push(OutsideEvent { name: name.to_owned(), data: data.clone(), at });
        let last = self.unread.len() - 1;
        if let Some(step) =
            self.index.listening.iter().copied().find(|step| self.wants(*step, &self.unread[last]))
        {
            self.deliver(step, at);
        }
    }

    /// Gives a waiting step the oldest event that it waits for, if there is one.
    pub(super) fn deliver(&mut self, step: usize, at: Timestamp) {
        if let Some(position) = self.unread.iter().position(|event| self.wants(step, event)) {
            self.steps[step].instance.received = Some(self.unread.remove(position).data);
            self.enter(step, Phase::Pending, at);
        }
    }

    fn wants(&self, step: usize, event: &OutsideEvent) -> bool {
        let Phase::Waiting(wait) = self.phase(step) else { return false };
        matches!(&wait.on, Awaited::Event { name, deadline } if *name == event.name && deadline.is_none_or(|deadline| event.at <= deadline))
    }
}
