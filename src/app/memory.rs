//! What past runs taught. Every reading first looks for reverts, which change a lesson's outcome.

use mendloop_adapters::agent::{self, Account};
use mendloop_repair::memory::{self, Found, Stats};
use mendloop_state::{Lesson, Timestamp};

use super::App;
use crate::failure::{Fault, Result};

impl App {
    pub(crate) async fn notice_reverts(&self) -> Result<()> {
        Ok(memory::notice_reverts(self.store(), &self.project).await?)
    }

    /// The best matches first, or the newest if `query` is empty.
    pub(crate) async fn search_memory(&self, query: &str, limit: usize) -> Result<Vec<Found>> {
        self.notice_reverts().await?;
        Ok(memory::search(self.store(), query, limit).await?)
    }

    /// The lesson of the one run whose id starts with `prefix`.
    pub(crate) async fn lesson(&self, prefix: &str) -> Result<Lesson> {
        self.notice_reverts().await?;
        let mut lessons = memory::lesson(self.store(), prefix).await?;
        match lessons.len() {
            1 if !prefix.is_empty() => Ok(lessons.remove(0)),
            0 | 1 => Err(Fault::Missing.because(
                format!("there is no lesson of a run `{prefix}`"),
                "`mendloop memory` lists them",
            )),
            _ => {
                let ids: Vec<&str> = lessons.iter().map(|lesson| lesson.run.as_str()).collect();
                let hint = format!("give more of the id: {}", ids.join(", "));
                Err(Fault::Missing.because(format!("several runs start with `{prefix}`"), hint))
            }
        }
    }

    /// Deletes that lesson, and gives it.
    pub(crate) async fn forget(&self, prefix: &str) -> Result<Lesson> {
        let lesson = self.lesson(prefix).await?;
        memory::forget(self.store(), &lesson.run).await?;
        Ok(lesson)
    }

    pub(crate) async fn stats(&self, since: Option<Timestamp>) -> Result<Stats> {
        self.notice_reverts().await?;
        Ok(memory::stats(&self.engine, since).await?)
    }

    /// What agents have cost since midnight UTC, in US dollars.
    pub(crate) async fn spent_today(&self) -> Result<f64> {
        Ok(agent::spent(self.store(), Account::Day(Timestamp::now())).await?.cost)
    }
}
