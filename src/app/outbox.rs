//! What people are to be told. A message is queued in the commit that makes it true, once for each target, and a
//! server sends it.

use mendloop_state::{Commit, Json, RunId, Table, Timestamp};
use serde::{Deserialize, Serialize};

use super::App;
use super::inbox::Question;
use crate::config::Event;
use crate::failure::Result;

pub(crate) const PREFIX: &str = "outbox/";
const DETAIL_CHARS: usize = 1500;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Message {
    /// The same for each try at sending it.
    pub id: String,
    pub at: Timestamp,
    pub event: Event,
    pub workflow: String,
    pub run: Option<RunId>,
    pub step: Option<String>,
    pub waiting_for: Option<String>,
    pub outcome: Option<String>,
    pub subject: Option<String>,
    /// What follows the workflow's name in the first line.
    pub headline: String,
    /// From logs and models.
    pub detail: String,
    /// A command.
    pub next: String,
}

/// A message in one target's queue.
#[derive(Serialize, Deserialize)]
pub(crate) struct Queued {
    pub message: Message,
    pub attempts: u32,
    /// The end of a server's lease, or of the pause after a failure.
    pub not_before: Timestamp,
    /// The target has refused this very message, so those behind it need not wait.
    pub is_refused: bool,
}

impl Queued {
    pub(crate) fn write(&self, commit: &mut Commit, key: &str) -> Result<()> {
        Ok(commit.put(Table::Notes, key, &Json(serde_json::to_value(self)?))?)
    }
}

impl Message {
    /// `cause` is whatever tells this occasion from any other.
    pub(crate) fn new(event: Event, workflow: &str, cause: &str, headline: String) -> Self {
        Self {
            id: blake3::hash(format!("{event} {cause}").as_bytes()).to_hex()[..32].to_owned(),
            at: Timestamp::now(),
            event,
            workflow: workflow.into(),
            run: None,
            step: None,
            waiting_for: None,
            outcome: None,
            subject: None,
            headline,
            detail: String::new(),
            next: "mendloop workflows".into(),
        }
    }

    pub(crate) fn of_question(question: &Question) -> Self {
        let run = &question.run;
        let what = run.waiting_for.as_deref().unwrap_or("a decision");
        Self {
            id: question.identity(),
            run: Some(run.id.clone()),
            step: Some(question.step.clone()),
            waiting_for: run.waiting_for.clone(),
            subject: Some(question.subject.clone()),
            detail: Vec::from_iter(
                run.title.as_deref().into_iter().chain([question.reason.trim()]),
            )
            .join("\n\n"),
            next: question.next.clone(),
            ..Self::new(
                Event::Question,
                &run.workflow,
                "",
                format!("run {} waits for {what} at {}", run.id, question.step),
            )
        }
    }
}

impl App {
    /// Adds a message to the queue of each target that takes it. `place` orders those of one commit.
    pub(crate) fn post(
        &self,
        commit: &mut Commit,
        mut message: Message,
        place: usize,
    ) -> Result<()> {
        let detail = self.project.redactor.redact(message.detail.trim()).into_owned();
        message.detail = detail
            .chars()
            .take(DETAIL_CHARS)
            .chain(detail.chars().nth(DETAIL_CHARS).map(|_| '…'))
            .collect();
        let queued =
            Queued { message, attempts: 0, not_before: Timestamp::default(), is_refused: false };
        let Message { at, id, event, .. } = &queued.message;
        for target in self.config.notify.targets().iter().filter(|target| target.takes(*event)) {
            queued.write(
                commit,
                &format!("{PREFIX}{}/{:015}-{place:04}-{id}", target.id(), at.millis()),
            )?;
        }
        Ok(())
    }
}
