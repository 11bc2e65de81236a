//! Follows the logs that a glob names, through rotation and restarts.
//!
//! All of a source's cursors are one row, which moves in the same commit as the signals.

mod cursor;
mod log_file;
mod part;
mod survey;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mendloop_repair::intake::{self, Occurrence};
use mendloop_signals::Failure as Failed;
use serde_json::Value;

use super::{Place, Watcher, blocking};
use crate::failure::{Failure, Result};
use cursor::Cursor;
use log_file::FileId;
use part::Patience;
use survey::Survey;

/// How long a log must be quiet before its last record is taken to have ended.
const QUIET: Duration = Duration::from_secs(2);
const QUIET_ONCE: Duration = Duration::from_millis(250);
/// The longest that one record is waited for, in a file that never goes quiet.
const LONGEST_HOLD: Duration = Duration::from_secs(15);

/// For each file, the offset of a record that is being waited for, and since when.
#[derive(Default)]
pub(super) struct Holding(HashMap<FileId, (u64, Instant)>);

impl Watcher<'_> {
    pub(super) async fn tail(&mut self, glob: &str, from_end: bool) -> Result<()> {
        self.read_logs(glob, from_end).await?;
        if self.once && !self.holding.0.is_empty() {
            tokio::time::sleep(QUIET_ONCE).await;
            self.read_logs(glob, from_end).await?;
        }
        Ok(())
    }

    async fn read_logs(&mut self, glob: &str, from_end: bool) -> Result<()> {
        let Place { value, mut stored } = self.place::<Vec<Cursor>>().await?;
        let project = Arc::clone(&self.app.project);
        let glob = glob.to_owned();
        let mut survey =
            match blocking(move || Survey::take(&project, &glob, from_end, value)).await? {
                Err(cause) if cause.kind() == ErrorKind::Interrupted => return Ok(()),
                taken => taken.map_err(Failure::broken)?,
            };
        self.holding.0.retain(|id, _| survey.logs.iter().any(|(file, _)| file.id == *id));
        for at in 0..survey.logs.len() {
            if !self.read_log(&mut survey, at, &mut stored).await? {
                return Ok(());
            }
        }
        self.keep(Vec::new(), &survey, &mut stored).await?;
        for error in &survey.errors {
            self.report_error(error).await;
        }
        Ok(())
    }

    /// Reads one log to its end. `false` means that this look is over.
    async fn read_log(
        &mut self,
        survey: &mut Survey,
        at: usize,
        stored: &mut Option<Value>,
    ) -> Result<bool> {
        let file = survey.logs[at].0.clone();
        let mut open = None;
        let options = Arc::new(intake::options(&self.app.project));
        while survey.logs[at].1.done != Some(file.stamp()) && !self.app.shutdown.is_cancelled() {
            let (file_now, mut cursor) = survey.logs[at].clone();
            let patience = self.patience(file.id, &cursor);
            let options = Arc::clone(&options);
            let read = blocking(move || {
                let Some(mut text) = open.map_or_else(|| file_now.open(), |text| Ok(Some(text)))?
                else {
                    return Ok(None);
                };
                let part = part::read(&mut text, &file_now, &mut cursor, &options, patience)?;
                std::io::Result::Ok(Some((text, cursor, part)))
            });
            let (text, cursor, part) = match read.await? {
                Ok(Some(read)) => read,
                Ok(None) => break,
                Err(cause) => {
                    survey.errors.push(format!("{}: {cause}", file.path.display()));
                    break;
                }
            };
            let offset = cursor.position.offset;
            match self.holding.0.get(&file.id) {
                Some((held, _)) if part.holds && *held == offset => {}
                _ if part.holds => drop(self.holding.0.insert(file.id, (offset, Instant::now()))),
                _ => drop(self.holding.0.remove(&file.id)),
            }
            open = Some(text);
            survey.logs[at].1 = cursor;
            if !self.keep(part.failures, survey, stored).await? {
                return Ok(false);
            }
            for problem in part.problems.iter().take(10) {
                tracing::warn!("{}: {problem}", file.path.display());
            }
            if !part.more {
                break;
            }
        }
        Ok(!self.app.shutdown.is_cancelled())
    }

    fn patience(&self, file: FileId, cursor: &Cursor) -> Patience {
        let (quiet, longest) =
            if self.once { (QUIET_ONCE, QUIET_ONCE) } else { (QUIET, LONGEST_HOLD) };
        let held =
            self.holding.0.get(&file).filter(|(offset, _)| *offset == cursor.position.offset);
        Patience { quiet, is_over: held.is_some_and(|(_, since)| since.elapsed() >= longest) }
    }

    /// Stores failures with the cursors that are past them. `false` if another server was first.
    async fn keep(
        &mut self,
        failures: Vec<Failed>,
        survey: &Survey,
        stored: &mut Option<Value>,
    ) -> Result<bool> {
        let delivery = self.moving(stored, &survey.cursors())?;
        if delivery.offset.as_ref().is_some_and(|offset| offset.from == *stored) {
            return Ok(true);
        }
        let batch = failures.into_iter().map(|failure| Occurrence { failure, mark: None });
        let receipt = self.app.intake().store(batch.collect(), delivery).await?;
        self.note(&receipt);
        Ok(!receipt.overtaken)
    }
}
