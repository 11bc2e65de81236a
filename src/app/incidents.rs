//! Incidents. Listing, merging and queueing them are [`Intake`]'s own.

use mendloop_engine::Period;
use mendloop_repair::intake::{IncidentView, Intake, Mute, Why};
use mendloop_state::Timestamp;

use super::App;
use crate::failure::{Fault, Result};

impl App {
    pub(crate) fn intake(&self) -> Intake<'_> {
        Intake::new(&self.engine, &self.project)
    }

    /// The fingerprint that an incident's id or its start, or one of its runs' ids, means.
    pub(crate) async fn find_incident(&self, wanted: &str) -> Result<String> {
        self.intake().find(wanted).await.map_err(|error| Fault::Missing.of(error))
    }

    pub(crate) async fn why(&self, wanted: &str) -> Result<Why> {
        Ok(self.intake().why(&self.find_incident(wanted).await?).await?)
    }

    /// Mutes an incident for a time, or for ever.
    pub(crate) async fn mute(
        &self,
        wanted: &str,
        by: String,
        period: Option<Period>,
        note: Option<String>,
    ) -> Result<IncidentView> {
        let at = Timestamp::now();
        let mute =
            Mute { by, at, until: period.map(|period| at + period.0), note: self.note(note) };
        let muted = self.intake().mute(&self.find_incident(wanted).await?, mute).await;
        muted.map_err(|error| Fault::Conflict.of(error))
    }
}
