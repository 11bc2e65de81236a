//! Finds runs, newest first, a page at a time. A page's cost does not grow with the history.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use mendloop_state::{Row, RunId, RunStatus, RunSummary, Scan, Table, Timestamp};
use schemars::JsonSchema;
use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{App, moment, search};
use crate::failure::{Failure, Result};

/// How many runs one page looks at. A filter that few runs match gives short pages, not slow ones.
const LOOKED_AT: usize = 5000;
const BATCH: usize = 500;
const READS_AT_ONCE: usize = 16;
const NO_OUTCOME: &str = "none";

#[derive(Default, Deserialize, JsonSchema, clap::Args)]
pub(crate) struct Filter {
    /// Only runs with this status: pending, running, waiting, paused, succeeded, failed or cancelled
    #[arg(long, value_parser = by_name::<RunStatus>)]
    #[schemars(with = "Option<String>")]
    status: Option<RunStatus>,
    /// Only runs with this outcome, such as merged, rejected or unproven; or with none
    #[arg(long, value_name = "WORD")]
    outcome: Option<String>,
    /// Only runs of this workflow
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// Only runs that began since this time, or within this period, such as 2027-03-13 or 24h
    #[arg(long, value_name = "TIME|PERIOD", value_parser = moment::time_or_age)]
    #[serde(default, deserialize_with = "moment::read")]
    #[schemars(with = "Option<String>")]
    since: Option<Timestamp>,
    /// Only runs that began before this time, or longer ago than this period
    #[arg(long, value_name = "TIME|PERIOD", value_parser = moment::time_or_age)]
    #[serde(default, deserialize_with = "moment::read")]
    #[schemars(with = "Option<String>")]
    before: Option<Timestamp>,
    /// Only runs with each of these words in their title or workflow, or at the start of their id
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
}

/// How many runs a filter finds in the whole history.
#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Totals {
    runs: usize,
    /// How many have each outcome, whichever status or outcome was asked for.
    outcomes: BTreeMap<String, usize>,
}

/// A status, or any other word that JSON has in lower case.
pub(crate) fn by_name<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    T::deserialize(StrDeserializer::new(&text.to_lowercase()))
}

impl Filter {
    pub(super) fn of_workflow(name: &str) -> Self {
        Self { workflow: Some(name.into()), ..Self::default() }
    }

    /// Up to `limit` runs past the cursor `after`, and the next cursor unless that is all.
    pub(crate) async fn page(
        &self,
        app: &App,
        mut after: Option<String>,
        limit: usize,
    ) -> Result<(Vec<RunSummary>, Option<String>)> {
        let is_live = self.status.is_some_and(|status| !status.is_finished());
        let table = if is_live { Table::Live } else { Table::History };
        // A key starts with its run's time, so the newer ones need not be looked at.
        after = after.or(self.before.map(|before| format!("{:015}", before.millis())));
        let mut runs = Vec::new();
        for _ in 0..LOOKED_AT / BATCH {
            let scan = Scan {
                after: after.clone(),
                reverse: true,
                limit: BATCH,
                ..Scan::prefix(table, "")
            };
            let rows = app.store().scan(scan).await?;
            let is_last = rows.len() < BATCH;
            let read = |(key, row): (String, Row)| async move {
                Ok::<_, Failure>((key, app.engine.summary(&row.decode::<RunId>()?).await?))
            };
            let mut read = stream::iter(rows.into_iter().map(read).collect::<Vec<_>>())
                .buffered(READS_AT_ONCE);
            while let Some((key, run)) = read.try_next().await? {
                if run.as_ref().zip(self.since).is_some_and(|(run, since)| run.created < since) {
                    return Ok((runs, None));
                }
                if runs.len() == limit {
                    return Ok((runs, after));
                }
                runs.extend(run.filter(|run| self.admits(run)));
                after = Some(key);
            }
            if is_last {
                return Ok((runs, None));
            }
        }
        Ok((runs, after))
    }

    /// The newest `limit` runs, however far back they are.
    pub(crate) async fn latest(&self, app: &App, limit: usize) -> Result<Vec<RunSummary>> {
        let (mut runs, mut after) = self.page(app, None, limit).await?;
        while after.is_some() && runs.len() < limit {
            let (more, next) = self.page(app, after, limit - runs.len()).await?;
            runs.extend(more);
            after = next;
        }
        Ok(runs)
    }

    /// Unlike a page, this reads every run's index row.
    pub(crate) async fn totals(&self, app: &App) -> Result<Totals> {
        let mut totals = Totals::default();
        let mut rows = app.store().rows(Scan::prefix(Table::Runs, ""));
        while let Some((_, row)) = rows.try_next().await? {
            // A page leaves a damaged row out too, and reports it.
            let Ok(run) = row.decode::<RunSummary>() else { continue };
            if self.covers(&run) {
                totals.runs += usize::from(self.stands_so(&run));
                if let Some(outcome) = run.outcome {
                    *totals.outcomes.entry(outcome).or_default() += 1;
                }
            }
        }
        Ok(totals)
    }

    fn admits(&self, run: &RunSummary) -> bool {
        self.stands_so(run) && self.covers(run)
    }

    fn stands_so(&self, run: &RunSummary) -> bool {
        let outcome = run.outcome.as_deref().unwrap_or(NO_OUTCOME);
        self.status.is_none_or(|status| status == run.status)
            && self.outcome.as_deref().is_none_or(|wanted| wanted == outcome)
    }

    /// All but its status and its outcome.
    fn covers(&self, run: &RunSummary) -> bool {
        let texts = [run.workflow.as_str(), run.title.as_deref().unwrap_or_default()];
        self.workflow.as_ref().is_none_or(|name| *name == run.workflow)
            && self.since.is_none_or(|since| since <= run.created)
            && self.before.is_none_or(|before| run.created < before)
            && self.search.as_ref().is_none_or(|words| search::finds(words, run.id.as_str(), texts))
    }
}
