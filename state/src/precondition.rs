//! What a commit may depend on.

use serde::{Deserialize, Serialize};

use crate::{RunId, Table};

/// What must hold for a commit to land.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Precondition {
    /// The run's journal has exactly `len` entries.
    Sequence {
        run: RunId,
        len: u64,
    },
    /// Nobody has claimed the run since `epoch`, and that claim is not released.
    Claim {
        run: RunId,
        epoch: u64,
    },
    Absent {
        table: Table,
        key: String,
    },
    /// The row still holds the bytes that have this hash.
    Unchanged {
        table: Table,
        key: String,
        hash: [u8; 32],
    },
    Below {
        counter: String,
        limit: i64,
    },
}
