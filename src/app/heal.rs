//! Heals a red pull request, or goes on with the run that does.

use mendloop_adapters::target::Target;
use mendloop_engine::RunView;
use mendloop_repair::red;
use serde_json::{Map, Value, json};

use super::ask_check::Person;
use super::repair::{Repair, start};
use super::{App, Failure, Result};

/// A branch that moves more often than this is being worked on.
const STARTS: usize = 3;

impl Repair {
    /// Starts again if the head moves meanwhile. `inputs` are further ones for the workflow.
    pub(super) async fn heal(
        &self,
        person: &impl Person,
        app: &App,
        number: u64,
        target: Target,
        mut inputs: Map<String, Value>,
    ) -> Result<RunView> {
        inputs.extend(
            [("pull", json!(number)), ("target", json!(target)), ("yes", json!(self.yes))]
                .map(|(name, value)| (name.to_owned(), value)),
        );
        let mut starts = 0;
        loop {
            starts += 1;
            let head = red::present_head(&app.project, number).await.map_err(Failure::from)?;
            // A run for an earlier head learns that it has moved, and withdraws what it has offered.
            for earlier in app
                .engine
                .unfinished()
                .await?
                .iter()
                .filter(|run| run.workflow == "heal" && run.title == Some(format!("#{number}")))
            {
                if earlier.waiting_for.as_deref() == Some("merge") {
                    app.resume(&earlier.id, &app.how()).await?;
                }
            }
            let id = start(app, "heal", &red::fingerprint(number, &head), inputs.clone()).await?;
            app.say(format!("Looking into #{number} as run {id}."));
            let run = self.follow(person, app, &id).await?;
            if run.summary.outcome.as_deref() != Some("moved") || starts == STARTS {
                return Ok(run);
            }
        }
    }
}
