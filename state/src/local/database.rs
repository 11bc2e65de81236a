//! The open sled database, in the process that owns it. Reads are direct; writes go to the writer.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::layout::{ClaimRecord, ID_BYTES, Tree, key};
use super::protocol::{Reply, Request};
use super::writer::{Job, QUEUE, Queued, Writer};
use super::{presence, upkeep};
use crate::changes::ChangeFeed;
use crate::error::blocking;
use crate::{Row, RunId, Scan, StoreError, Timestamp, codec};

const CACHE_BYTES: u64 = 8 << 20;
const JOURNAL_PAGE_BYTES: usize = 1 << 20;
/// A watch ends after this long, so that the owner forgets callers that have gone.
const WATCH: Duration = Duration::from_secs(20);
/// A caller resends a commit within a minute. Its id is kept far longer.
const REMEMBER_COMMITS: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Database {
    tree: Tree,
    queue: mpsc::Sender<Queued>,
    changes: Arc<ChangeFeed>,
}

impl Database {
    /// Opens the database, or returns `None` while another process has it.
    pub(super) fn open(home: &Path) -> Result<Option<Self>, StoreError> {
        let lock = File::create(home.join("lock")).map_err(StoreError::at(home))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(cause)) => return Err(StoreError::at(home)(cause)),
        }
        let folder = home.join("sled");
        let config =
            sled::Config::new().path(&folder).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        let is_new = check_format(home)?;
        if is_new && folder.join("db").metadata().is_ok_and(|file| file.len() > 0) {
            return Err(StoreError::Damaged(format!("{} has no `format` file", home.display())));
        }
        if is_new {
            create(home).map_err(StoreError::at(home))?;
        }
        let db = match config.open() {
            Ok(db) => db,
            // The last owner is still closing it. Only the text tells this error from others.
            Err(cause) if cause.to_string().contains("could not acquire lock") => return Ok(None),
            Err(cause) => return Err(StoreError::at(&folder)(cause)),
        };
        if is_new {
            File::open(&folder)
                .and_then(|folder| folder.sync_all())
                .map_err(StoreError::at(&folder))?;
        }
        let tree = Tree::new(db, home)?;
        presence::sweep(home)?;
        upkeep::forget_commits(&tree, Timestamp::now() - REMEMBER_COMMITS)?;

        let (queue, jobs) = mpsc::channel(QUEUE);
        let changes = Arc::new(ChangeFeed::default());
        let file =
            File::options().write(true).open(folder.join("db")).map_err(StoreError::at(&folder))?;
        let writer = Writer { tree: tree.clone(), file, feed: Arc::clone(&changes) };
        std::thread::Builder::new()
            .name("store-writer".into())
            .spawn(move || {
                writer.work(jobs);
                drop(lock);
            })
            .map_err(StoreError::at(home))?;
        Ok(Some(Self { tree, queue, changes }))
    }

    /// Whether a write has failed, after which memory may hold what the disk does not.
    pub(super) fn has_failed(&self) -> bool {
        self.queue.is_closed()
    }

    pub(super) async fn answer(&self, request: Request) -> Result<Reply, StoreError> {
        if self.has_failed() {
            return Err(stopped());
        }
        match request {
            Request::Hello => Ok(Reply::Done),
            Request::Snapshot(file) => self.submit(Job::Snapshot(file)).await,
            Request::Tidy(before) => {
                self.read(move |tree| upkeep::tidy(tree, before).map(|()| Reply::Done)).await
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

/// Refuses a newer store before sled touches it. Returns whether there is no store yet.
fn check_format(home: &Path) -> Result<bool, StoreError> {
    let path = home.join("format");
    match fs::read_to_string(&path).map(|text| text.trim().parse::<u8>()) {
        Ok(Ok(codec::FORMAT)) => Ok(false),
        Ok(Ok(found)) if found > codec::FORMAT => {
            Err(StoreError::Newer { found, known: codec::FORMAT })
        }
        Ok(_) => Err(StoreError::Damaged(format!("{} holds no known format", path.display()))),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(true),
        Err(cause) => Err(StoreError::at(&path)(cause)),
    }
}

fn create(home: &Path) -> std::io::Result<()> {
    fs::create_dir_all(home.join("sled"))?;
    let mut staged = tempfile::NamedTempFile::new_in(home)?;
    writeln!(staged, "{}", codec::FORMAT)?;
    staged.as_file().sync_all()?;
    staged.persist(home.join("format"))?;
    File::open(home)?.sync_all()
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
            let (key, value) = pair.map_err(StoreError::at(&tree.home))?;
            Ok((
                String::from_utf8_lossy(&key[name_starts..]).into_owned(),
                Row(tree.unpack(&value)?),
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
        let run = codec::decode(&tree.unpack(&value.map_err(StoreError::at(&tree.home))?)?)?;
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
        let (name, value) = pair.map_err(StoreError::at(&tree.home))?;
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
