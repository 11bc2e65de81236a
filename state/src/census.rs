//! How many unfinished runs stand how, kept up in the commits that move them. Reading it costs the
//! same however many there are.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::{Commit, RunId, RunStatus, RunSummary, Scan, Store, StoreError, Table, Write};

pub(crate) const COUNTERS: &str = "census/";
const ASKING: &str = "asking";
const PENDING: &str = "pending";

/// Each count is the sum of several counters, so that workers on one database seldom wait for the same.
static SHARE: LazyLock<u8> = LazyLock::new(|| fastrand::u8(..32));

/// The counts at about one moment.
#[derive(Debug, Default)]
pub struct Census(BTreeMap<String, i64>);

/// The groups that a run is counted in.
fn groups(run: &RunSummary) -> Vec<String> {
    let asking = run.needs_person.then(|| ASKING.to_owned());
    let all = [run.status.to_string()].into_iter().chain(asking);
    all.filter(|_| !run.status.is_finished()).collect()
}

impl Commit {
    /// Sets a run's index row, and moves it in the census from how it stood `before`.
    pub fn put_summary(
        &mut self,
        before: Option<&RunSummary>,
        run: &RunSummary,
    ) -> Result<(), StoreError> {
        let was = before.map(groups).unwrap_or_default();
        let is = groups(run);
        let left = was.iter().filter(|group| !is.contains(group)).map(|group| (group, -1));
        let joined = is.iter().filter(|group| !was.contains(group)).map(|group| (group, 1));
        for (group, amount) in left.chain(joined) {
            self.write(Write::Add { counter: format!("{COUNTERS}{}/{group}", *SHARE), amount });
            let key = format!("{group}/{}", run.age_key());
            match group.as_str() {
                ASKING | PENDING if amount > 0 => self.put(Table::Census, &key, &run.id)?,
                ASKING | PENDING => self.delete(Table::Census, &key),
                _ => {}
            }
        }
        self.put(Table::Runs, run.id.as_str(), run)
    }
}

impl Census {
    /// Reads the counts.
    pub async fn take(store: &dyn Store) -> Result<Self, StoreError> {
        let mut census = Self::default();
        for (name, count) in store.counters(COUNTERS).await? {
            *census.0.entry(name.rsplit('/').next().unwrap_or_default().into()).or_default() +=
                count;
        }
        Ok(census)
    }

    /// How many unfinished runs have this status.
    pub fn having(&self, status: RunStatus) -> usize {
        self.count(&status.to_string())
    }

    /// How many wait for a person's decision.
    pub fn asking(&self) -> usize {
        self.count(ASKING)
    }

    fn count(&self, group: &str) -> usize {
        self.0.get(group).and_then(|count| usize::try_from(*count).ok()).unwrap_or(0)
    }

    /// The oldest `limit` runs that wait for a decision.
    pub async fn oldest_asking(store: &dyn Store, limit: usize) -> Result<Vec<RunId>, StoreError> {
        store.list(Scan { limit, ..Scan::prefix(Table::Census, ASKING) }).await
    }

    /// The oldest run that has work to do and is not at it.
    pub async fn oldest_pending(store: &dyn Store) -> Result<Option<RunId>, StoreError> {
        Ok(store.list(Scan { limit: 1, ..Scan::prefix(Table::Census, PENDING) }).await?.pop())
    }
}
