//! The open sled database, in the process that owns it. Reads are direct; writes go to the writer.

use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::home::Home;
use super::layout::{ClaimRecord, ID_BYTES, Tree, key};
use super::pinned::Pinned;
use super::protocol::{Reply, Request};
use super::writer::{Job, QUEUE, Queued, Writer};
use super::{presence, upkeep};
use crate::changes::ChangeFeed;
use crate::error::blocking;
use crate::{Row, RunId, Scan, StoreError, Timestamp, codec};

const JOURNAL_PAGE_BYTES: usize = 1 << 20;
/// A watch ends after this long, so that the owner forgets callers that have gone.
const WATCH: Duration = Duration::from_secs(20);
/// A caller resends a commit within a minute. Its id is kept far longer.
const REMEMBER_COMMITS: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Database {
    tree: Tree,
    pinned: Pinned,
    queue: mpsc::Sender<Queued>,
    changes: Arc<ChangeFeed>,
}

impl Database {
    /// Opens the database, or returns `None` while another process has it.
    pub(super) fn open(home: &Home) -> Result<Option<Self>, StoreError> {
        let Some(lock) = home.lock()? else { return Ok(None) };
        let Some(opened) = home.open()? else { return Ok(None) };
        let tree = opened.tree.clone();
        let pinned = opened.pinned.clone();
        presence::sweep(&home.folder)?;
        upkeep::forget_commits(&tree, Timestamp::now() - REMEMBER_COMMITS)?;
        let (queue, jobs) = mpsc::channel(QUEUE);
        let changes = Arc::new(ChangeFeed::default());
        let writer = Writer::new(opened, Arc::clone(&changes));
        std::thread::Builder::new()
            .name("store-writer".into())
            .spawn(move || {
                writer.work(jobs);
                drop(lock);
            })
            .map_err(StoreError::at(&home.folder))?;
        Ok(Some(Self { tree, pinned, queue, changes }))
    }

    /// Whether memory may hold what the store's folder does not: a write has failed, or sled's file
    /// was deleted or replaced.
    pub(super) fn has_failed(&self) -> bool {
        self.queue.is_closed() || !self.pinned.is_in_place()
    }

    pub(super) async fn answer(&self, request: Request) -> Result<Reply, StoreError> {
        match request {
            Request::Snapshot(file) => self.submit(Job::Snapshot(file)).await,
            Request::Tidy(before) => {
                let Reply::Packs(packs) = self.submit(Job::ClosePack(before)).await? else {
                    return Err(stopped());
                };
                self.read(move |tree| upkeep::tidy(tree, packs, before).map(|()| Reply::Done)).await
            }
            Request::Commit(commit, holder) => self.submit(Job::Commit(commit, holder)).await,
            Request::News(after) => tokio::select! {
                news = self.changes.news(after, WATCH) => Ok(Reply::News(news)),
                () = self.queue.closed() => Err(stopped()),
            },
            Request::Counters(prefix) => self.read(move |tree| counters(tree, &prefix)).await,
            Request::Claim(run, holder, id) => self.submit(Job::Claim(run, holder, id)).await,
            Request::Watch(run, len) => self.watch(&run, len).await.map(|()| Reply::Done),
            Request::Journal(run, from) => self.read(move |tree| journal(tree, &run, from)).await,
            Request::Scan(scan) => self.read(move |tree| rows(tree, &scan)).await,
            Request::Due(now, limit) => self.read(move |tree| due(tree, now, limit)).await,
            Request::Holder(run) => self.read(move |tree| holder(tree, &run)).await,
            Request::Get(table, name) => {
                self.read(move |tree| Ok(Reply::Row(tree.get(&key::row(table, &name))?.map(Row))))
                    .await
            }
            Request::Counter(name) => {
                self.read(move |tree| tree.read(&key::counter(&name)).map(Reply::Count)).await
            }
        }
    }

    async fn read(
        &self,
        read: impl FnOnce(&Tree) -> Result<Reply, StoreError> + Send + 'static,
    ) -> Result<Reply, StoreError> {
        let tree = self.tree.clone();
        blocking(move || read(&tree)).await
    }

    async fn submit(&self, job: Job) -> Result<Reply, StoreError> {
        let (reply, answer) = oneshot::channel();
        self.queue.send((job, reply)).await.map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }

    async fn watch(&self, run: &RunId, len: u64) -> Result<(), StoreError> {
        let changed = self.changes.watch(run, WATCH);
        let Tree { db, home, .. } = &self.tree;
        if !db.contains_key(key::entry(run, len)).map_err(StoreError::at(home))? {
            tokio::select! { () = changed => {}, () = self.queue.closed() => {} }
        }
        Ok(())
    }
}

fn stopped() -> StoreError {
    StoreError::Unreachable("the store could not be written, and must be opened again".into())
}

fn journal(tree: &Tree, run: &RunId, from: u64) -> Result<Reply, StoreError> {
    let mut page = Vec::new();
    let mut bytes = 0;
    // By position and not by scan, which could see a later entry without an earlier one.
    while bytes < JOURNAL_PAGE_BYTES
        && let Some(value) = tree.get(&key::entry(run, from + page.len() as u64))?
    {
        bytes += value.len();
        page.push(Row(value.get(ID_BYTES..).unwrap_or_default().to_vec()));
    }
    Ok(Reply::Journal(page))
}

fn rows(tree: &Tree, scan: &Scan) -> Result<Reply, StoreError> {
    let first = key::row(scan.table, &scan.prefix);
    // Keys are UTF-8, in which no byte is 0xff.
    let past_last = [&first[..], &[0xff]].concat();
    let range = match scan.after.as_ref().map(|after| key::row(scan.table, after)) {
        Some(after) if scan.reverse => {
            (Bound::Included(first), Bound::Excluded(after.min(past_last)))
        }
        Some(after) if after >= first => (Bound::Excluded(after), Bound::Excluded(past_last)),
        _ => (Bound::Included(first), Bound::Excluded(past_last)),
    };
    let mut found = tree.db.range(range);
    let name_starts = key::row(scan.table, "").len();
    std::iter::from_fn(|| if scan.reverse { found.next_back() } else { found.next() })
        .take(scan.limit)
        .map(|pair| {
            let (key, value) = pair.map_err(|cause| tree.blame(cause))?;
            Ok((
                String::from_utf8_lossy(&key[name_starts..]).into_owned(),
                // One that is damaged comes empty, and fails only whoever decodes it.
                Row(tree
                    .unpack(&value)
                    .or_else(|cause| if cause.may_pass() { Err(cause) } else { Ok(Vec::new()) })?),
            ))
        })
        .collect::<Result<_, _>>()
        .map(Reply::Rows)
}

fn due(tree: &Tree, now: Timestamp, limit: usize) -> Result<Reply, StoreError> {
    let range = key::DUE.to_vec()..key::due(now + Duration::from_millis(1), "");
    let mut runs = Vec::new();
    let mut alive = Vec::new();
    for value in tree.db.range(range).values() {
        if runs.len() == limit {
            break;
        }
        let run = codec::decode(&tree.unpack(&value.map_err(|cause| tree.blame(cause))?)?)?;
        match tree.read::<ClaimRecord>(&key::claim(&run))?.held {
            Some((holder, _)) if alive.contains(&holder) => {}
            Some((holder, _)) if holder.is_alive(&tree.home)? => alive.push(holder),
            _ => runs.push(run),
        }
    }
    Ok(Reply::Runs(runs))
}

fn counters(tree: &Tree, prefix: &str) -> Result<Reply, StoreError> {
    let counter = |pair: sled::Result<(sled::IVec, sled::IVec)>| {
        let (name, value) = pair.map_err(|cause| tree.blame(cause))?;
        let name = String::from_utf8_lossy(&name[key::counter("").len()..]).into_owned();
        Ok((name, codec::decode(&tree.unpack(&value)?)?))
    };
    tree.db
        .scan_prefix(key::counter(prefix))
        .map(counter)
        .collect::<Result<_, _>>()
        .map(Reply::Counts)
}

fn holder(tree: &Tree, run: &RunId) -> Result<Reply, StoreError> {
    Ok(Reply::Holder(match tree.read::<ClaimRecord>(&key::claim(run))?.held {
        Some((holder, _)) if holder.is_alive(&tree.home)? => Some(holder.to_string()),
        _ => None,
    }))
}
