//! The store in PostgreSQL, shared by any number of processes on any number of machines.
//!
//! The database does all the coordination. While it cannot be reached, every call waits.

mod address;
mod artifacts;
mod batch;
mod key;
mod lease;
mod link;
mod listener;
mod migrate;
mod parameter;
mod snapshot;
mod tls;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    Artifact, Claim, Claimed, Commit, Entry, News, Precondition, Row, RunId, Scan, Store,
    StoreError, Table, Timestamp, Write, codec,
};
pub use address::PostgresAddress;
use artifacts::Artifacts;
use lease::Leases;
use link::{Link, column};
use listener::Listener;
use writer::Writer;

/// As `mendloop.admitted` takes it.
const FORMAT: i32 = codec::FORMAT as i32;
/// Most steps end before their watch has cost a query.
const FIRST_LOOK: Duration = Duration::from_millis(100);
/// How often a watch looks for what no notification told it, and how many times.
const WATCH_POLL: (Duration, usize) = (Duration::from_secs(5), 4);
/// Nobody is notified of a lease that runs out, so a worker looks this often.
const NEWS_POLL: Duration = Duration::from_secs(1);

/// How a [`PostgresStore`] behaves.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PostgresOptions {
    /// How long a silent process keeps its claims.
    pub lease: Duration,
    /// The pool's size. Commits, the lease and notifications each take one more.
    pub connections: usize,
    /// Whether opening waits for a database that is down, as every later call does.
    pub wait_to_open: bool,
    /// Once it fires, calls stop waiting for a database that is down.
    pub give_up: CancellationToken,
}

impl Default for PostgresOptions {
    fn default() -> Self {
        let lease = Duration::from_secs(30);
        let give_up = CancellationToken::new();
        Self { lease, connections: 4, wait_to_open: false, give_up }
    }
}

/// A store in the `mendloop` schema of a PostgreSQL database.
pub struct PostgresStore {
    link: Link,
    writer: Writer,
    leases: Leases,
    listener: Arc<Listener>,
    artifacts: Artifacts,
}

impl PostgresStore {
    /// Connects, and creates or migrates the schema. Copies of artifacts go in the folder `copies`.
    pub async fn open(
        address: PostgresAddress,
        copies: &Path,
        options: PostgresOptions,
    ) -> Result<Self, StoreError> {
        let PostgresOptions { lease, connections, wait_to_open, give_up } = options;
        let link = Link::new(address, connections.max(1), wait_to_open, give_up)?;
        migrate::migrate(&link).await?;
        link.learn_isolation().await?;
        let listener = Arc::new(Listener::new(link.address().clone()));
        let store = Self {
            writer: Writer::start(link.apart()?, Arc::clone(&listener)),
            leases: Leases::new(link.apart()?, lease),
            artifacts: Artifacts::open(link.clone(), copies.to_owned())?,
            listener,
            link,
        };
        crate::migrate::finish(&store).await?;
        Ok(store)
    }
}

fn bigint(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

#[async_trait]
impl Store for PostgresStore {
    async fn commit(&self, commit: Commit) -> Result<(), StoreError> {
        let mut claimed = Vec::new();
        let mut ended = Vec::new();
        for write in &commit.writes {
            match write {
                Write::Claim { run } => claimed.push(run.clone()),
                Write::Release { run } | Write::Forget { run } => {
                    ended.push((run.clone(), fence(&commit, run)));
                }
                _ => {}
            }
        }
        let lease = if claimed.is_empty() { None } else { Some(self.leases.current().await?) };
        let result = self.writer.commit(commit, lease.as_ref().map(|lease| lease.holder)).await;
        match (&result, lease) {
            (Ok(()), lease) => {
                for (run, lease) in claimed.iter().zip(lease.iter().cycle()) {
                    self.leases.cover(run, 1, lease);
                }
                ended.iter().for_each(|(run, epoch)| self.leases.uncover(run, *epoch));
            }
            (Err(StoreError::Conflict(Precondition::Claim { run, epoch })), _) => {
                self.leases.uncover(run, Some(*epoch));
            }
            _ => {}
        }
        result
    }

    async fn journal(&self, run: &RunId, from: u64) -> Result<Vec<Entry>, StoreError> {
        // A page ends with the entry that takes it past a mebibyte.
        const PAGE: &str = "
            select entry from (
                select position, entry, sum(length(entry)) over (order by position) - length(entry) as before
                from mendloop.journal where run = $1 and position >= $2 and position < $2 + 1000
            ) page where before < 1048576 order by position";
        let rows = self.link.query(PAGE, &[&run.as_str(), &bigint(from).min(i64::MAX / 2)]).await?;
        rows.iter().map(|row| crate::migrate::entry(column(row, 0)?)).collect()
    }

    async fn watch(&self, run: &RunId, len: u64) -> Result<(), StoreError> {
        const HAS: &str = "select from mendloop.journal where run = $1 and position = $2";
        let Listener { changes, began, .. } = &*self.listener;
        let mut changed = changes.watch(run, FIRST_LOOK);
        let mut listening = began.notified();
        for _ in 0..=WATCH_POLL.1 {
            tokio::select! {
                () = changed => {}
                () = listening => {}
            }
            // Before the look, so that no change falls between the two.
            changed = changes.watch(run, WATCH_POLL.0);
            listening = began.notified();
            self.listener.start();
            if !self.link.query(HAS, &[&run.as_str(), &bigint(len)]).await?.is_empty() {
                break;
            }
        }
        Ok(())
    }

    async fn get(&self, table: Table, key: &str) -> Result<Option<Row>, StoreError> {
        const GET: &str = "select value from mendloop.rows where tab = $1 and key = $2";
        Ok(self.link.value(GET, &[&(table as i16), &key::indexed(key)]).await?.map(Row))
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<(String, Row)>, StoreError> {
        let (mut first, mut past_last) = key::range(&scan.prefix);
        match scan.after.as_deref().map(key::indexed) {
            Some(after) if scan.reverse => past_last = past_last.min(after),
            Some(after) => first = first.max([&after[..], &[0]].concat()),
            None => {}
        }
        let sql = format!(
            "select coalesce(long_key, key), value from mendloop.rows
        where tab = $1 and key >= $2 and key < $3
            and ($4::bytea is null or substr(long_key, 1, length($4)) = $4)
        order by key {} limit $5",
            if scan.reverse { "desc" } else { "asc" }
        );
        let table = scan.table as i16;
        let long = key::long(&scan.prefix);
        let limit = bigint(scan.limit);
        let rows = self.link.query(&sql, &[&table, &first, &past_last, &long, &limit]).await?;
        rows.iter().map(|row| Ok((key::read(row, 0)?, Row(column(row, 1)?)))).collect()
    }

    async fn counter(&self, name: &str) -> Result<i64, StoreError> {
        const GET: &str = "select value from mendloop.counters where key = $1";
        Ok(self.link.value(GET, &[&key::indexed(name)]).await?.unwrap_or(0))
    }

    async fn counters(&self, prefix: &str) -> Result<Vec<(String, i64)>, StoreError> {
        const SCAN: &str = "
            select coalesce(long_key, key), value from mendloop.counters
            where key >= $1 and key < $2 order by key";
        let (first, past_last) = key::range(prefix);
        let rows = self.link.query(SCAN, &[&first, &past_last]).await?;
        let counter = |row| Ok((key::read(row, 0)?, column(row, 1)?));
        let mut counters: Vec<_> = rows.iter().map(counter).collect::<Result<_, StoreError>>()?;
        counters.retain(|(name, _)| name.starts_with(prefix));
        Ok(counters)
    }

    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<RunId>, StoreError> {
        const DUE: &str = "
            select id from mendloop.runs
            where due <= $1 and (holder is null or holder <> all(array(select id from mendloop.live_holders)))
            order by due, id limit $2";
        let rows = self.link.query(DUE, &[&bigint(now.millis()), &bigint(limit)]).await?;
        rows.iter().map(|row| key::run(row, 0)).collect()
    }

    async fn claim_due(&self, now: Timestamp, limit: usize) -> Result<Vec<Claim>, StoreError> {
        const CLAIM: &str = "select id, epoch, inherited from mendloop.claim_due_runs($1, $2, mendloop.admitted($3, $6), $4, $5)";
        if limit == 0 {
            return Ok(Vec::new());
        }
        let lease = self.leases.current().await?;
        let request = Uuid::new_v4().as_bytes().to_vec();
        let now = bigint(now.millis());
        let limit = bigint(limit);
        let holder = lease.holder;
        let request = &request;
        let sent = AtomicBool::new(false);
        let claim = |client: deadpool_postgres::Client| {
            let resent = sent.swap(true, Ordering::Relaxed);
            async move {
                self.link
                    .send(client, CLAIM, &[&now, &limit, &holder, request, &resent, &FORMAT])
                    .await
            }
        };
        let granted = |row| {
            let run = key::run(row, 0)?;
            let epoch = column::<i64>(row, 1)? as u64;
            self.leases.cover(&run, epoch, &lease);
            Ok(Claim { run, epoch, inherited: column(row, 2)? })
        };
        let rows = self.link.call(claim).await?;
        rows.iter().map(granted).collect()
    }

    async fn lost(&self, claim: &Claim) {
        self.leases.lost(claim).await;
    }

    async fn news(&self, after: Option<u64>) -> Result<News, StoreError> {
        self.listener.start();
        Ok(self.listener.changes.news(after, NEWS_POLL).await)
    }

    async fn claim(&self, run: &RunId) -> Result<Claimed, StoreError> {
        const CLAIM: &str = "select granted, orphaned, held_by from mendloop.claim_run($1, mendloop.admitted($2, $4), $3)";
        let lease = self.leases.current().await?;
        let request = Uuid::new_v4().as_bytes().to_vec();
        let rows =
            self.link.query(CLAIM, &[&run.as_str(), &lease.holder, &request, &FORMAT]).await?;
        let row =
            rows.first().ok_or_else(|| StoreError::Damaged("a claim had no answer".into()))?;
        if let Some(holder) = column(row, 2)? {
            return Ok(Claimed::Held(holder));
        }
        let epoch = column::<i64>(row, 0)? as u64;
        self.leases.cover(run, epoch, &lease);
        Ok(Claimed::Granted(Claim { run: run.clone(), epoch, inherited: column(row, 1)? }))
    }

    async fn holder(&self, run: &RunId) -> Result<Option<String>, StoreError> {
        const HOLDER: &str = "
            select name from mendloop.live_holders
            where id = (select holder from mendloop.runs where id = $1)";
        self.link.value(HOLDER, &[&run.as_str()]).await
    }

    async fn put_file(&self, file: &Path) -> Result<Artifact, StoreError> {
        self.artifacts.put_file(file).await
    }

    async fn put_bytes(&self, bytes: Vec<u8>) -> Result<Artifact, StoreError> {
        self.artifacts.put_bytes(bytes).await
    }

    async fn fetch(&self, artifact: &Artifact) -> Result<PathBuf, StoreError> {
        self.artifacts.fetch(artifact).await
    }

    async fn artifacts(&self, before: Timestamp) -> Result<Vec<Artifact>, StoreError> {
        self.artifacts.older(before).await
    }

    async fn discard(&self, artifact: &Artifact, before: Timestamp) -> Result<(), StoreError> {
        self.artifacts.discard(&artifact.hash, before).await
    }

    async fn snapshot(&self, file: &Path) -> Result<(), StoreError> {
        snapshot::snapshot(&self.link, file).await
    }

    async fn tidy(&self, before: Timestamp) -> Result<(), StoreError> {
        const TIDY: &str = "
            with forgotten as (delete from mendloop.applied where id < $1)
            delete from mendloop.holders where id not in (select id from mendloop.live_holders)";
        self.link.query(TIDY, &[&Commit::first_id_at(before).as_bytes().as_slice()]).await?;
        self.artifacts.tidy(before).await
    }
}

/// The epoch of the claim on `run` that a commit is made under.
fn fence(commit: &Commit, run: &RunId) -> Option<u64> {
    commit.preconditions.iter().find_map(|precondition| match precondition {
        Precondition::Claim { run: fenced, epoch } if fenced == run => Some(*epoch),
        _ => None,
    })
}

fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
