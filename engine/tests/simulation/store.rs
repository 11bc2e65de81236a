//! The store's model in memory, slow enough for races, and shown to the oracle commit by commit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use mendloop_state::{
    Artifact, Claim, Claimed, Commit, Entry, News, Precondition, Row, RunId, Scan, Store,
    StoreError, Table, Timestamp, Write,
};

use crate::world::{Process, State};

type Result<T> = std::result::Result<T, StoreError>;

#[derive(Default)]
pub struct Disk {
    pub journals: BTreeMap<RunId, Vec<Row>>,
    commits: u64,
    census: BTreeMap<String, i64>,
    rows: BTreeMap<(u8, String), Row>,
    timers: BTreeMap<RunId, Timestamp>,
    /// Each claim's epoch and holder.
    claims: BTreeMap<RunId, (u64, Option<u64>)>,
    /// How long a journal was when a process first let go of it.
    pub left: BTreeMap<(u64, RunId), usize>,
}

impl State {
    fn holds(&self, precondition: &Precondition) -> bool {
        let row = |table: &Table, key: &String| self.disk.rows.get(&(*table as u8, key.clone()));
        match precondition {
            Precondition::Sequence { run, len } => {
                self.disk.journals.get(run).map_or(0, Vec::len) as u64 == *len
            }
            Precondition::Claim { run, epoch } => {
                matches!(self.disk.claims.get(run), Some((current, Some(_))) if current == epoch)
            }
            Precondition::Absent { table, key } => row(table, key).is_none(),
            Precondition::Unchanged { table, key, hash } => {
                row(table, key).is_some_and(|row| blake3::hash(row.bytes()) == *hash)
            }
            other => unreachable!("the engine does not use {other:?}"),
        }
    }

    fn apply(&mut self, write: &Write, process: u64) {
        let disk = &mut self.disk;
        match write.clone() {
            Write::Append { run, entry, .. } => {
                self.oracle.witness(&run, &entry.decode().unwrap());
                disk.journals.entry(run).or_default().push(entry);
            }
            Write::Put { table, key, row } => drop(disk.rows.insert((table as u8, key), row)),
            Write::Delete { table, key } => drop(disk.rows.remove(&(table as u8, key))),
            Write::Timer { run, due: Some(due) } => drop(disk.timers.insert(run, due)),
            Write::Timer { run, due: None } => drop(disk.timers.remove(&run)),
            Write::Claim { run } => drop(disk.claims.insert(run, (1, Some(process)))),
            Write::Release { run } => disk.claims.entry(run).or_default().1 = None,
            Write::Add { counter, amount } => {
                let group = counter.rsplit('/').next().unwrap().to_owned();
                let count = disk.census.entry(group).or_default();
                *count += amount;
                assert!(*count >= 0, "{counter} is below zero");
            }
            other => unreachable!("the engine does not use {other:?}"),
        }
    }

    fn holder(&self, run: &RunId) -> Option<u64> {
        self.disk.claims.get(run)?.1.filter(|holder| self.alive.contains(holder))
    }
}

#[async_trait]
impl Store for Process {
    fn now(&self) -> Timestamp {
        self.world.now()
    }

    fn fresh_id(&self) -> RunId {
        RunId::parse(&format!("{:012x}", self.world.roll(1 << 48))).unwrap()
    }

    async fn commit(&self, commit: Commit) -> Result<()> {
        self.world.pause(3).await;
        self.may_crash().await;
        {
            let mut state = self.world.state();
            let (preconditions, writes) = commit.parts();
            if let Some(unmet) =
                preconditions.iter().find(|precondition| !state.holds(precondition))
            {
                return Err(StoreError::Conflict(unmet.clone()));
            }
            writes.iter().for_each(|write| state.apply(write, self.id));
            state.disk.commits += 1;
            if let Some(Write::Release { run }) =
                writes.iter().find(|write| matches!(write, Write::Release { .. }))
            {
                let len = state.disk.journals[run].len();
                state.disk.left.entry((self.id, run.clone())).or_insert(len);
            }
        }
        self.world.changed.notify_waiters();
        self.may_crash().await;
        self.world.pause(3).await;
        Ok(())
    }

    async fn journal(&self, run: &RunId, from: u64) -> Result<Vec<Entry>> {
        self.world
            .state()
            .disk
            .journals
            .get(run)
            .into_iter()
            .flatten()
            .skip(from as usize)
            .map(Row::decode)
            .collect()
    }

    async fn watch(&self, run: &RunId, len: u64) -> Result<()> {
        if self.world.state().disk.journals[run].len() as u64 <= len {
            self.world.changed.notified().await;
        }
        Ok(())
    }

    async fn get(&self, table: Table, key: &str) -> Result<Option<Row>> {
        Ok(self.world.state().disk.rows.get(&(table as u8, key.to_owned())).cloned())
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<(String, Row)>> {
        assert!(!scan.reverse && scan.after.is_none());
        let state = self.world.state();
        let rows = state.disk.rows.range((scan.table as u8, scan.prefix.clone())..);
        let rows = rows.take_while(|((table, key), _)| {
            *table == scan.table as u8 && key.starts_with(&scan.prefix)
        });
        Ok(rows.take(scan.limit).map(|((_, key), row)| (key.clone(), row.clone())).collect())
    }

    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<RunId>> {
        let state = self.world.state();
        let due =
            state.disk.timers.iter().filter(|(run, at)| **at <= now && state.holder(run).is_none());
        let mut due: Vec<_> = due.map(|(run, at)| (*at, run.clone())).collect();
        due.sort();
        Ok(due.into_iter().take(limit).map(|(_, run)| run).collect())
    }

    async fn news(&self, after: Option<u64>) -> Result<News> {
        let cursor = || self.world.state().disk.commits;
        if after == Some(cursor()) {
            self.world.changed.notified().await;
        }
        Ok(News { cursor: cursor(), runs: Vec::new() })
    }

    async fn claim(&self, run: &RunId) -> Result<Claimed> {
        self.live().await;
        let mut state = self.world.state();
        if let Some(holder) = state.holder(run) {
            return Ok(Claimed::Held(holder.to_string()));
        }
        let (epoch, holder) = state.disk.claims.entry(run.clone()).or_default();
        *epoch += 1;
        Ok(Claimed::Granted(Claim {
            run: run.clone(),
            epoch: *epoch,
            inherited: holder.replace(self.id).is_some(),
        }))
    }

    async fn holder(&self, run: &RunId) -> Result<Option<String>> {
        Ok(self.world.state().holder(run).map(|holder| holder.to_string()))
    }

    /// Only definitions are stored, and each process has those in its engine's cache.
    async fn put_bytes(&self, bytes: Vec<u8>) -> Result<Artifact> {
        Ok(Artifact { hash: blake3::hash(&bytes).to_string(), size: bytes.len() as u64 })
    }

    async fn snapshot(&self, _: &Path) -> Result<()> {
        unreachable!("nothing is exported")
    }

    async fn tidy(&self, _: Timestamp) -> Result<()> {
        unreachable!("nothing is collected")
    }

    async fn counter(&self, _: &str) -> Result<i64> {
        unreachable!("the engine keeps no counters")
    }

    async fn counters(&self, _: &str) -> Result<Vec<(String, i64)>> {
        unreachable!("the engine keeps no counters")
    }

    async fn put_file(&self, _: &Path) -> Result<Artifact> {
        unreachable!("these steps write no logs")
    }

    async fn fetch(&self, _: &Artifact) -> Result<PathBuf> {
        unreachable!("these steps write no logs")
    }

    async fn artifacts(&self, _: Timestamp) -> Result<Vec<Artifact>> {
        unreachable!("nothing is collected")
    }

    async fn discard(&self, _: &Artifact, _: Timestamp) -> Result<()> {
        unreachable!("nothing is collected")
    }
}
