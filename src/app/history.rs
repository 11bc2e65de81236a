//! Finds runs, newest first, a page at a time. A page's cost does not grow with the history.

use futures_util::{StreamExt, TryStreamExt, stream};
use mendloop_state::{Row, RunId, RunStatus, RunSummary, Scan, Table, Timestamp};
use schemars::JsonSchema;
use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, de::DeserializeOwned};

use super::{App, moment};
use crate::failure::{Failure, Result};

/// How many runs one page looks at. A filter that few runs match gives short pages, not slow ones.
const LOOKED_AT: usize = 5000;
const BATCH: usize = 500;
const READS_AT_ONCE: usize = 16;

#[derive(Default, Deserialize, JsonSchema, clap::Args)]
pub(crate) struct Filter {
    /// Only runs with this status: pending, running, waiting, paused, succeeded, failed or cancelled
    #[arg(long, value_parser = by_name::<RunStatus>)]
    #[schemars(with = "Option<String>")]
    status: Option<RunStatus>,
    /// Only runs of this workflow
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// Only runs that began since this time, or within this period, such as 2027-03-13 or 24h
    #[arg(long, value_name = "TIME|PERIOD", value_parser = moment::time_or_age)]
    #[serde(default, deserialize_with = "moment::read")]
    #[schemars(with = "Option<String>")]
    since: Option<Timestamp>,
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

    fn admits(&self, run: &RunSummary) -> bool {
        self.status.is_none_or(|status| status == run.status)
            && self.workflow.as_ref().is_none_or(|name| *name == run.workflow)
    }
}
