//! What a caller may ask of the store's owner: the `Store`, and nothing else.
//!
//! Every request is safe to send twice.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::presence::Holder;
use crate::{Claimed, Commit, Row, RunId, Scan, Table, Timestamp};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Request {
    Hello,
    Commit(Commit),
    Journal(RunId, u64),
    Watch(RunId, u64),
    Get(Table, String),
    Scan(Scan),
    Counter(String),
    Due(Timestamp, usize),
    /// The id tells this request, sent again, from a second one by the same holder.
    Claim(RunId, Holder, Uuid),
    Holder(RunId),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    Done,
    Journal(Vec<Row>),
    Row(Option<Row>),
    Rows(Vec<(String, Row)>),
    Count(i64),
    Runs(Vec<RunId>),
    Claimed(Claimed),
    Holder(Option<String>),
}
