//! What a caller may ask of the store's owner: the `Store`, and nothing else.
//!
//! Every request is safe to send twice.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::presence::Holder;
use crate::{Claimed, Commit, News, Row, RunId, Scan, Table, Timestamp};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Request {
    /// The holder gets any claim that the commit makes.
    Commit(Commit, Holder),
    Counters(String),
    News(Option<u64>),
    Journal(RunId, u64),
    Watch(RunId, u64),
    Get(Table, String),
    Scan(Scan),
    Counter(String),
    Due(Timestamp, usize),
    /// The id tells this request, sent again, from a second one by the same holder.
    Claim(RunId, Holder, Uuid),
    Holder(RunId),
    Snapshot(std::path::PathBuf),
    Tidy(Timestamp),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    Done,
    Journal(Vec<Row>),
    Row(Option<Row>),
    Rows(Vec<(String, Row)>),
    Count(i64),
    Counts(Vec<(String, i64)>),
    News(News),
    Runs(Vec<RunId>),
    Claimed(Claimed),
    Holder(Option<String>),
    Packs(Vec<std::path::PathBuf>),
}
