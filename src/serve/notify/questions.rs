//! Finds the runs that wait for a person, and puts each question in the outbox once.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use mendloop_state::{Commit, RunId, Scan, Table, Timestamp};

use crate::app::outbox::Message;
use crate::app::{App, inbox};
use crate::failure::Result;

const PREFIX: &str = "notices/";
/// The store's news is only a hint, so every unfinished run is looked at this often.
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// Whether a question has gone out, after how many tries, and when.
type Mark = (bool, u32, Timestamp);

pub(super) struct Questions<'a> {
    app: &'a App,
    cursor: Option<u64>,
    swept: Option<Instant>,
}

impl<'a> Questions<'a> {
    pub(super) fn new(app: &'a App) -> Self {
        Self { app, cursor: None, swept: None }
    }

    /// Waits for runs to change, and looks at them.
    pub(super) async fn next(&mut self) -> Result<()> {
        let news = self.app.store().news(self.cursor).await?;
        self.cursor = Some(news.cursor);
        if self.swept.is_none_or(|swept| swept.elapsed() > SWEEP_EVERY) {
            self.sweep().await?;
            self.swept = Some(Instant::now());
        }
        self.look_at(news.runs).await;
        Ok(())
    }

    /// Finds what the news missed, and drops the marks of runs that have ended.
    pub(super) async fn sweep(&self) -> Result<()> {
        // Marks first: a run that starts between the two reads then has none to lose.
        let marks = self.app.store().scan(Scan::prefix(Table::Notes, PREFIX)).await?;
        let unfinished = self.app.engine.unfinished().await?;
        let live: HashSet<&str> = unfinished.iter().map(|run| run.id.as_str()).collect();
        let mut commit = Commit::default();
        for (key, _) in marks
            .iter()
            .filter(|(key, _)| !key.split('/').nth(1).is_some_and(|run| live.contains(run)))
        {
            commit.delete(Table::Notes, key);
        }
        if !commit.is_empty() {
            self.app.store().commit(commit).await?;
        }
        self.look_at(unfinished.into_iter().filter(inbox::is_worth_telling).map(|run| run.id))
            .await;
        Ok(())
    }

    /// One run's failure must not silence the others. The next sweep comes back to it.
    async fn look_at(&self, runs: impl IntoIterator<Item = RunId>) {
        for run in runs {
            if let Err(cause) = self.post(&run).await {
                tracing::warn!(%run, %cause, "cannot notify");
            }
        }
    }

    async fn post(&self, run: &RunId) -> Result<()> {
        let app = self.app;
        if !app.engine.summary(run).await?.is_some_and(|run| inbox::is_worth_telling(&run)) {
            return Ok(());
        }
        let questions = inbox::news_of(&app.view(run).await?);
        let attempt = async |mut commit| {
            for (place, question) in questions.iter().enumerate() {
                let key = format!("{PREFIX}{run}/{}", question.identity());
                let mark: Option<Mark> =
                    app.store().read_for(&mut commit, Table::Notes, &key).await?;
                if mark.is_none_or(|(is_out, ..)| !is_out) {
                    commit.put::<Mark>(Table::Notes, &key, &(true, 1, Timestamp::now()))?;
                    app.post(&mut commit, Message::of_question(question), place)?;
                }
            }
            Ok((commit, ()))
        };
        app.store().transact(attempt).await
    }
}
