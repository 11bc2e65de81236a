//! Commits laid out as the arguments of `mendloop.apply_commits`, which takes any number in one statement.

use std::collections::BTreeSet;

use super::key;
use super::link::Link;
use crate::{Commit, Precondition, RunId, StoreError, Table, Write};

/// The server's table of locks is shared and small. Past this many, one lock on the store serves.
pub(super) const MOST_LOCKS: usize = 256;

const APPLY: &str = "select mendloop.apply_commits($1, mendloop.admitted($2, $12), $3, $4, $5, $6, $7, $8, $9, $10, $11)";

/// One precondition or write. Each kind uses the fields that it needs.
#[derive(Default)]
struct Operation<'a> {
    kind: &'static str,
    run: Option<&'a str>,
    table: Option<i16>,
    number: Option<i64>,
    key: Option<Vec<u8>>,
    long_key: Option<&'a [u8]>,
    hash: Option<Vec<u8>>,
    payload: Option<&'a [u8]>,
}

impl<'a> Operation<'a> {
    fn on_run(kind: &'static str, run: &'a RunId, number: Option<u64>) -> Self {
        let number = number.map(super::bigint);
        Self { kind, run: Some(run.as_str()), number, ..Self::default() }
    }

    fn on_counter(kind: &'static str, name: &'a str, number: Option<i64>) -> Self {
        let key = Some(key::indexed(name));
        let long_key = key::long(name);
        Self { kind, key, long_key, number, ..Self::default() }
    }

    fn on_row(kind: &'static str, table: Table, key: &'a str) -> Self {
        Self { table: Some(table as i16), ..Self::on_counter(kind, key, None) }
    }

    fn check(precondition: &'a Precondition) -> Self {
        match precondition {
            Precondition::Sequence { run, len } => Self::on_run("if sequence", run, Some(*len)),
            Precondition::Claim { run, epoch } => Self::on_run("if claim", run, Some(*epoch)),
            Precondition::Absent { table, key } => Self::on_row("if absent", *table, key),
            Precondition::Unchanged { table, key, hash } => {
                Self { hash: Some(hash.to_vec()), ..Self::on_row("if unchanged", *table, key) }
            }
            Precondition::Below { counter, limit } => {
                Self::on_counter("if below", counter, Some(*limit))
            }
        }
    }

    fn write(write: &'a Write) -> Self {
        match write {
            Write::Append { run, position, entry } => Self {
                payload: Some(entry.bytes()),
                ..Self::on_run("append", run, Some(*position))
            },
            Write::Put { table, key, row } => Self {
                payload: Some(row.bytes()),
                hash: Some(row.hash().to_vec()),
                ..Self::on_row("put", *table, key)
            },
            Write::Delete { table, key } => Self::on_row("delete", *table, key),
            Write::Timer { run, due } => Self::on_run("timer", run, due.map(|due| due.millis())),
            Write::Add { counter, amount } => Self::on_counter("add", counter, Some(*amount)),
            Write::Clear { counter } => Self::on_counter("clear", counter, None),
            Write::Release { run } => Self::on_run("release", run, None),
            Write::Claim { run } => Self::on_run("claim", run, None),
            Write::Forget { run } => Self::on_run("forget", run, None),
        }
    }

    /// Names the run, row or counter. Two that share a name only wait for each other.
    fn lock(&self) -> i64 {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&self.table.unwrap_or(-1).to_le_bytes());
        hasher.update(self.run.map(str::as_bytes).or(self.key.as_deref()).unwrap_or_default());
        let mut name = [0; 8];
        hasher.finalize_xof().fill(&mut name);
        i64::from_le_bytes(name)
    }
}

/// Commits that share a transaction.
#[derive(Default)]
pub(super) struct Batch<'a> {
    commits: Vec<&'a Commit>,
    operations: Vec<Operation<'a>>,
    locks: BTreeSet<i64>,
    bytes: usize,
}

impl<'a> Batch<'a> {
    /// Adds a commit, unless the batch is full. An empty one has room for anything.
    pub(super) fn add(&mut self, commit: &'a Commit) -> bool {
        const FULL_BYTES: usize = 8 << 20;
        let checks = commit.preconditions.iter().map(Operation::check);
        let own: Vec<_> = checks.chain(commit.writes.iter().map(Operation::write)).collect();
        let is_full = self.locks.len() + own.len() > MOST_LOCKS || self.bytes > FULL_BYTES;
        if is_full && !self.commits.is_empty() {
            return false;
        }
        self.locks.extend(own.iter().map(Operation::lock));
        self.bytes += own.iter().filter_map(|own| own.payload).map(<[u8]>::len).sum::<usize>();

        // A journal entry carries its commit's id. Other commits leave their id in a table.
        let entry = own.iter().find(|operation| operation.kind == "append");
        let (run, number) = entry.map_or((None, None), |entry| (entry.run, entry.number));
        let key = Some(commit.id.as_bytes().to_vec());
        self.operations.push(Operation { kind: "begin", run, number, key, ..Operation::default() });
        self.operations.extend(own);
        if run.is_none() {
            self.operations.push(Operation { kind: "remember", ..Operation::default() });
        }
        self.commits.push(commit);
        true
    }

    /// Gives each commit's result, in order. `claimant` gets the claims that they make.
    pub(super) async fn send(
        &self,
        link: &Link,
        claimant: Option<i64>,
        news: &[String],
    ) -> Vec<Result<(), StoreError>> {
        let answers = self.answers(link, claimant, news).await;
        let result = |(n, commit): (usize, &&Commit)| {
            let answer = *answers.as_ref().map_err(Clone::clone)?.get(n).ok_or_else(|| {
                StoreError::Damaged("the database left a commit unanswered".into())
            })?;
            match (answer as usize).checked_sub(1).and_then(|n| commit.preconditions.get(n)) {
                Some(failed) => Err(StoreError::Conflict(failed.clone())),
                None => Ok(()),
            }
        };
        self.commits.iter().enumerate().map(result).collect()
    }

    async fn answers(
        &self,
        link: &Link,
        claimant: Option<i64>,
        news: &[String],
    ) -> Result<Vec<i32>, StoreError> {
        let locks: Option<Vec<_>> =
            (self.locks.len() <= MOST_LOCKS).then(|| self.locks.iter().collect());
        let answers = link
            .value(
                APPLY,
                &[
                    &locks,
                    &claimant,
                    &news.to_vec(),
                    &self.column(|operation| operation.kind),
                    &self.column(|operation| operation.run),
                    &self.column(|operation| operation.table),
                    &self.column(|operation| operation.number),
                    &self.column(|operation| operation.key.as_deref()),
                    &self.column(|operation| operation.long_key),
                    &self.column(|operation| operation.hash.as_deref()),
                    &self.column(|operation| operation.payload),
                    &super::FORMAT,
                ],
            )
            .await?;
        Ok(answers.unwrap_or_default())
    }

    fn column<'s, T>(&'s self, field: impl Fn(&'s Operation<'a>) -> T) -> Vec<T> {
        self.operations.iter().map(field).collect()
    }
}
