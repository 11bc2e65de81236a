//! The store's one write: a set of changes that land together, or not at all.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Entry, Precondition, Row, RunId, StoreError, Table, Timestamp, codec};

/// An atomic write. Sending the same commit twice applies it once.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Commit {
    pub(crate) id: Uuid,
    pub(crate) preconditions: Vec<Precondition>,
    pub(crate) writes: Vec<Write>,
}

/// The sole right to execute a run, until it is released or its holder dies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub run: RunId,
    pub epoch: u64,
    /// The last holder died with it, and may have left processes behind.
    pub inherited: bool,
}

/// One change in a commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Write {
    Append {
        run: RunId,
        position: u64,
        entry: Row,
    },
    Put {
        table: Table,
        key: String,
        row: Row,
    },
    Delete {
        table: Table,
        key: String,
    },
    /// Sets or clears the time at which the run next needs driving.
    Timer {
        run: RunId,
        due: Option<Timestamp>,
    },
    Add {
        counter: String,
        amount: i64,
    },
    Release {
        run: RunId,
    },
    /// Gives the committer the first claim on a run that this commit creates.
    Claim {
        run: RunId,
    },
    /// Deletes a run's journal, timer and claim.
    Forget {
        run: RunId,
    },
    /// Deletes a counter.
    Clear {
        counter: String,
    },
}

impl Default for Commit {
    fn default() -> Self {
        Self {
            // Ordered by time, so that old ids are cheap to forget.
            id: Uuid::now_v7(),
            preconditions: Vec::new(),
            writes: Vec::new(),
        }
    }
}

impl Commit {
    /// The ids of commits that were made before `time` sort below this one.
    pub(crate) fn first_id_at(time: Timestamp) -> Uuid {
        uuid::Builder::from_unix_timestamp_millis(time.millis(), &[0; 10]).into_uuid()
    }

    /// Adds a precondition.
    pub fn require(&mut self, precondition: Precondition) {
        self.preconditions.push(precondition);
    }

    /// Adds a change.
    pub fn write(&mut self, write: Write) {
        self.writes.push(write);
    }

    /// Appends to a journal that must have exactly `len` entries so far.
    pub fn append(&mut self, run: &RunId, len: u64, entry: &Entry) -> Result<(), StoreError> {
        self.require(Precondition::Sequence { run: run.clone(), len });
        self.write(Write::Append {
            run: run.clone(),
            position: len,
            entry: Row(codec::encode(entry)?),
        });
        Ok(())
    }

    /// Sets a row, whatever it held.
    pub fn put<T: Serialize>(
        &mut self,
        table: Table,
        key: &str,
        value: &T,
    ) -> Result<(), StoreError> {
        let row =
            Row(if table.grows() { codec::encode_named(value)? } else { codec::encode(value)? });
        self.write(Write::Put { table, key: key.to_owned(), row });
        Ok(())
    }

    /// Requires that a row is still as it was read: `None` for absent.
    pub fn expect(&mut self, table: Table, key: &str, read: Option<&Row>) {
        let key = key.to_owned();
        self.require(match read {
            Some(row) => Precondition::Unchanged { table, key, hash: row.hash() },
            None => Precondition::Absent { table, key },
        });
    }

    /// Sets a row to bytes that [`Row::bytes`] gave.
    pub fn put_raw(&mut self, table: Table, key: &str, bytes: Vec<u8>) {
        self.write(Write::Put { table, key: key.to_owned(), row: Row(bytes) });
    }

    /// Deletes a row, if there is one.
    pub fn delete(&mut self, table: Table, key: &str) {
        self.write(Write::Delete { table, key: key.to_owned() });
    }

    /// Makes a run due now. The row reaches a driver that is just about to set the timer itself.
    pub fn wake(&mut self, run: &RunId, now: Timestamp) -> Result<(), StoreError> {
        self.write(Write::Timer { run: run.clone(), due: Some(now) });
        self.put(Table::WakeUps, run.as_str(), &now)
    }

    /// What must hold, and what changes: for a store to apply.
    pub fn parts(&self) -> (&[Precondition], &[Write]) {
        (&self.preconditions, &self.writes)
    }

    /// Whether it would change nothing.
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// Claims a run that this commit creates. The claim stands once the commit has landed.
    pub fn claim_new(&mut self, run: &RunId) -> Claim {
        self.write(Write::Claim { run: run.clone() });
        Claim { run: run.clone(), epoch: 1, inherited: false }
    }

    /// The runs whose journals or timers it changes.
    pub(crate) fn touched(&self) -> impl Iterator<Item = &RunId> {
        self.writes.iter().filter_map(|write| match write {
            Write::Append { run, .. } | Write::Timer { run, due: Some(_) } => Some(run),
            _ => None,
        })
    }

    /// Fences the commit: it lands only while `claim` stands.
    pub fn under(&mut self, claim: &Claim) {
        self.require(Precondition::Claim { run: claim.run.clone(), epoch: claim.epoch });
    }
}
