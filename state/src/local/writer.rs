//! The one thread that writes. Whatever has queued up shares a batch and a sync.
//!
//! sled's `flush` does not reach the disk on Linux, so the writer syncs sled's file itself before
//! it acknowledges anything.

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::home::Opened;
use super::layout::{ClaimRecord, INLINE, INLINE_BYTES, PACKED, Tree, decode_or_default, key};
use super::mark::Progress;
use super::packs::Packer;
use super::presence::Holder;
use super::protocol::Reply;
use crate::changes::ChangeFeed;
use crate::{
    Claim, Claimed, Commit, Precondition, Row, RunId, StoreError, Timestamp, Write, codec,
};

pub(super) const QUEUE: usize = 1024;

pub(super) enum Job {
    Commit(Commit, Holder),
    Claim(RunId, Holder, Uuid),
    Snapshot(std::path::PathBuf),
    ClosePack(Timestamp),
}

pub(super) type Queued = (Job, oneshot::Sender<Result<Reply, StoreError>>);

/// Keys and their packed values, or `None` to delete.
type Changes = HashMap<Vec<u8>, Option<Vec<u8>>>;

pub(super) struct Writer {
    store: Opened,
    packer: Packer,
    feed: Arc<ChangeFeed>,
}

impl Writer {
    pub(super) fn new(store: Opened, feed: Arc<ChangeFeed>) -> Self {
        Self { packer: Packer::new(store.tree.values.clone()), store, feed }
    }

    pub(super) fn work(mut self, mut queue: mpsc::Receiver<Queued>) {
        let mut jobs = Vec::new();
        while queue.blocking_recv_many(&mut jobs, QUEUE) > 0 {
            // These go first, while no value is staged in the pack that they close.
            jobs.sort_by_key(|(job, _)| !matches!(job, Job::ClosePack(_)));
            let Opened { tree, progress, .. } = &mut self.store;
            let mut group = Group {
                tree,
                progress,
                packer: &mut self.packer,
                accepted: Changes::new(),
                current: Changes::new(),
            };
            let answers: Vec<_> = jobs.iter().map(|(job, _)| group.stage(job)).collect();
            let changes = group.accepted;
            // A claim needs no sync: after a power cut its holder is dead anyway.
            let sync = jobs.iter().any(|(job, _)| matches!(job, Job::Commit(..)));
            let written = self.write(changes, sync);
            if written.is_err() {
                // After a failed write, sled's memory and the disk may differ, so this owner takes
                // no more.
                queue.close();
            }
            for ((job, reply), answer) in jobs.drain(..).zip(answers) {
                let answer = written.clone().and(answer);
                // Only now, so that nobody hears of a change that a crash could still take back.
                if let (Job::Commit(commit, _), Ok(_)) = (job, &answer) {
                    commit.touched().for_each(|run| self.feed.announce(run));
                }
                // The caller may have gone; its commit stands all the same.
                drop(reply.send(answer));
            }
            if written.is_err() {
                // A job that was being sent as the queue closed would otherwise never be answered.
                while queue.blocking_recv().is_some() {}
                return;
            }
        }
    }

    fn write(&mut self, mut changes: Changes, sync: bool) -> Result<(), StoreError> {
        let progress = &mut self.store.progress;
        if sync && !changes.is_empty() {
            progress.at = Timestamp::now();
            let is_entry =
                |(key, value): &(&Vec<u8>, &Option<_>)| key[0] == b'j' && value.is_some();
            let lone = changes.iter().next().filter(is_entry).filter(|_| changes.len() == 1);
            progress.entry = lone.map(|(key, _)| key.clone());
            if progress.entry.is_none() {
                progress.batched = progress.commits;
                changes.insert(
                    key::PROGRESS.into(),
                    Some([&[INLINE], &codec::encode(progress)?[..]].concat()),
                );
            }
        }
        let Opened { tree, file, pinned, mark, progress } = &self.store;
        self.packer.sync().map_err(StoreError::at(&tree.values))?;
        apply(&tree.db, changes)
            .and_then(|()| tree.db.flush())
            .map_err(|cause| tree.blame(cause))?;
        if sync {
            self.reserve();
            file.sync_data()
                .and_then(|()| progress.mark(mark))
                .map_err(StoreError::at(&tree.home))?;
        }
        match pinned.is_in_place() {
            true => Ok(()),
            false => Err(super::replaced(&tree.home)),
        }
    }

    /// Lengthens sled's file to the end of its last segment, as sled's own recovery does. A sync is
    /// then not also a change of the file's size, which costs a commit of the file system's journal.
    fn reserve(&self) {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{FallocateFlags, SeekFrom, fallocate, seek};
            const SEGMENT: u64 = 512 << 10;
            // Unlike `set_len`, this cannot cut off what one of sled's threads has just written.
            let reserved =
                seek(&self.store.file, SeekFrom::End(0)).and_then(|len| match len % SEGMENT {
                    0 => Ok(()),
                    used => {
                        fallocate(&self.store.file, FallocateFlags::empty(), len, SEGMENT - used)
                    }
                });
            if let Err(cause) = reserved {
                tracing::trace!(%cause, "cannot reserve room, so syncs are slower");
            }
        }
    }
}

/// Most commits are one journal entry. That is atomic by itself, and a batch costs sled a second write.
fn apply(db: &sled::Db, changes: Changes) -> sled::Result<()> {
    let mut batch = sled::Batch::default();
    let is_single = changes.len() == 1;
    for (key, value) in changes {
        match value {
            Some(value) if is_single => return db.insert(key, value).map(drop),
            Some(value) => batch.insert(key, value),
            None => batch.remove(key),
        }
    }
    db.apply_batch(batch)
}

/// The tree as it will be once the jobs staged so far are written.
struct Group<'a> {
    tree: &'a Tree,
    progress: &'a mut Progress,
    packer: &'a mut Packer,
    accepted: Changes,
    /// Those of the job in hand. They are kept apart so that a job that fails leaves nothing behind.
    current: Changes,
}

impl Group<'_> {
    fn stage(&mut self, job: &Job) -> Result<Reply, StoreError> {
        self.current.clear();
        let reply = match job {
            Job::Commit(commit, holder) => self.commit(commit, holder).map(|()| Reply::Done)?,
            Job::Snapshot(file) => {
                super::upkeep::snapshot(self.tree, file).map(|()| Reply::Done)?
            }
            Job::ClosePack(before) => {
                Reply::Packs(self.packer.older(*before).map_err(StoreError::at(&self.tree.values))?)
            }
            Job::Claim(run, holder, request) => Reply::Claimed(self.claim(run, holder, *request)?),
        };
        self.accepted.extend(self.current.drain());
        Ok(reply)
    }

    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        match self.current.get(key).or_else(|| self.accepted.get(key)) {
            Some(staged) => staged.as_deref().map(|value| self.tree.unpack(value)).transpose(),
            None => self.tree.get(key),
        }
    }

    /// Unlike [`Self::get`], this reads no large value.
    fn has(&self, key: &[u8]) -> Result<bool, StoreError> {
        match self.current.get(key).or_else(|| self.accepted.get(key)) {
            Some(staged) => Ok(staged.is_some()),
            None => self.tree.db.contains_key(key).map_err(|cause| self.tree.blame(cause)),
        }
    }

    fn read<T: DeserializeOwned + Default>(&self, key: &[u8]) -> Result<T, StoreError> {
        decode_or_default(self.get(key)?)
    }

    fn set(&mut self, key: Vec<u8>, value: &[u8]) -> Result<(), StoreError> {
        let stored = if value.len() <= INLINE_BYTES {
            [&[INLINE], value].concat()
        } else {
            let packed = self.packer.add(value).map_err(StoreError::at(&self.tree.values))?;
            [&[PACKED], &codec::encode(&packed)?[..]].concat()
        };
        self.current.insert(key, Some(stored));
        Ok(())
    }

    fn commit(&mut self, commit: &Commit, holder: &Holder) -> Result<(), StoreError> {
        // A journal entry carries its commit's id. Other commits leave their id under its own key.
        let entry = commit.writes.iter().find_map(|write| match write {
            Write::Append { run, position, .. } => Some(key::entry(run, *position)),
            _ => None,
        });
        let trace = entry.clone().unwrap_or_else(|| key::applied(commit.id));
        if self.get(&trace)?.is_some_and(|value| value.starts_with(commit.id.as_bytes())) {
            return Ok(());
        }
        for precondition in &commit.preconditions {
            if !self.holds(precondition)? {
                return Err(StoreError::Conflict(precondition.clone()));
            }
        }
        if entry.is_none() {
            self.set(trace, commit.id.as_bytes())?;
        }
        commit.writes.iter().try_for_each(|write| self.apply(commit.id, holder, write))?;
        self.progress.commits += 1;
        self.progress.runs += commit
            .writes
            .iter()
            .filter(|write| matches!(write, Write::Append { position: 0, .. }))
            .count() as u64;
        Ok(())
    }

    fn holds(&self, precondition: &Precondition) -> Result<bool, StoreError> {
        Ok(match precondition {
            Precondition::Sequence { run, len } => {
                !self.has(&key::entry(run, *len))?
                    && (*len == 0 || self.has(&key::entry(run, len - 1))?)
            }
            Precondition::Claim { run, epoch } => {
                let claim: ClaimRecord = self.read(&key::claim(run))?;
                claim.epoch == *epoch && claim.held.is_some()
            }
            Precondition::Absent { table, key } => self.get(&key::row(*table, key))?.is_none(),
            Precondition::Unchanged { table, key, hash } => {
                self.get(&key::row(*table, key))?.is_some_and(|value| Row(value).hash() == *hash)
            }
            Precondition::Below { counter, limit } => {
                self.read::<i64>(&key::counter(counter))? < *limit
            }
        })
    }

    fn apply(&mut self, commit: Uuid, holder: &Holder, write: &Write) -> Result<(), StoreError> {
        match write {
            Write::Append { run, position, entry } => {
                self.set(key::entry(run, *position), &[commit.as_bytes(), &entry.0[..]].concat())
            }
            Write::Put { table, key, row } => self.set(key::row(*table, key), &row.0),
            Write::Delete { table, key } => {
                self.current.insert(key::row(*table, key), None);
                Ok(())
            }
            Write::Timer { run, due } => self.set_timer(run, *due),
            Write::Add { counter, amount } => {
                let key = key::counter(counter);
                let sum = self.read::<i64>(&key)?.saturating_add(*amount);
                self.set(key, &codec::encode(&sum)?)
            }
            Write::Claim { run } => self.claim(run, holder, commit).map(drop),
            Write::Clear { counter } => {
                self.current.insert(key::counter(counter), None);
                Ok(())
            }
            Write::Forget { run } => {
                for entry in (0..).map(|position| key::entry(run, position)) {
                    if !self.has(&entry)? {
                        break;
                    }
                    self.current.insert(entry, None);
                }
                self.current.insert(key::claim(run), None);
                self.set_timer(run, None)
            }
            Write::Release { run } => {
                let key = key::claim(run);
                let claim = ClaimRecord { held: None, ..self.read(&key)? };
                self.set(key, &codec::encode(&claim)?)
            }
        }
    }

    fn set_timer(&mut self, run: &RunId, due: Option<Timestamp>) -> Result<(), StoreError> {
        if let Some(old) = self.read::<Option<Timestamp>>(&key::timer(run))? {
            self.current.insert(key::due(old, run.as_str()), None);
            self.current.insert(key::timer(run), None);
        }
        if let Some(at) = due {
            self.set(key::timer(run), &codec::encode(&due)?)?;
            self.set(key::due(at, run.as_str()), &codec::encode(run)?)?;
        }
        Ok(())
    }

    fn claim(
        &mut self,
        run: &RunId,
        holder: &Holder,
        request: Uuid,
    ) -> Result<Claimed, StoreError> {
        let mut record: ClaimRecord = self.read(&key::claim(run))?;
        match &record.held {
            Some((_, earlier)) if *earlier == request => {}
            Some((other, _)) if other.is_alive(&self.tree.home)? => {
                return Ok(Claimed::Held(other.to_string()));
            }
            dead => {
                record = ClaimRecord {
                    epoch: record.epoch + 1,
                    inherited: dead.is_some(),
                    held: Some((holder.clone(), request)),
                };
                self.set(key::claim(run), &codec::encode(&record)?)?;
            }
        }
        Ok(Claimed::Granted(Claim {
            run: run.clone(),
            epoch: record.epoch,
            inherited: record.inherited,
        }))
    }
}
