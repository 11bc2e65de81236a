//! Incidents. Merging and queueing them are [`Intake`]'s own.

use mendloop_engine::Period;
use mendloop_repair::intake::{Filter, IncidentView, Intake, Mute, Why};
use mendloop_state::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{App, moment, search};
use crate::failure::{Fault, Result};

#[derive(Deserialize, JsonSchema, clap::Args)]
pub(crate) struct Search {
    /// Only those with each of these words in their title, source or releases, or at the start of their id
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Only those last seen since this time, or within this period, such as 2027-03-13 or 24h
    #[arg(long, value_name = "TIME|PERIOD", value_parser = moment::time_or_age)]
    #[serde(default, deserialize_with = "moment::read")]
    #[schemars(with = "Option<String>")]
    since: Option<Timestamp>,
    /// Only those first seen before this time, or longer ago than this period
    #[arg(long, value_name = "TIME|PERIOD", value_parser = moment::time_or_age)]
    #[serde(default, deserialize_with = "moment::read")]
    #[schemars(with = "Option<String>")]
    before: Option<Timestamp>,
}

impl Search {
    pub(crate) fn is_given(&self) -> bool {
        self.search.is_some() || self.since.is_some() || self.before.is_some()
    }

    fn admits(&self, incident: &IncidentView) -> bool {
        let IncidentView { id, title, source, releases, first_seen, last_seen, .. } = incident;
        let texts = [title].into_iter().chain(source).chain(releases).map(String::as_str);
        let is_named = |words: &String| {
            words.trim() == incident.fingerprint || search::finds(words, id, texts)
        };
        self.since.is_none_or(|since| last_seen.is_some_and(|last| since <= last))
            && self.before.is_none_or(|before| first_seen.is_some_and(|first| first < before))
            && self.search.as_ref().is_none_or(is_named)
    }
}

impl App {
    /// The most frequent first.
    pub(crate) async fn incidents(
        &self,
        mut filter: Filter,
        search: &Search,
    ) -> Result<Vec<IncidentView>> {
        // A limit counts what the search leaves.
        let limit = filter.limit.take_if(|_| search.is_given()).unwrap_or(usize::MAX);
        let all = self.intake().incidents(&filter).await?;
        Ok(all.into_iter().filter(|incident| search.admits(incident)).take(limit).collect())
    }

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
