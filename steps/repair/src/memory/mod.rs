//! Memory: lessons, the index over them, and what a new run recalls from them.
//!
//! Only an equal fingerprint ever changes what a run does. Similarity only suggests.

mod gist;
mod index;
pub(crate) mod later;
pub(crate) mod patch;
mod postings;
mod rank;
mod recall;
mod stats;
#[cfg(test)]
mod tests;
mod words;

pub use index::{forget, keep, lesson};
pub use later::notice_reverts;
pub use rank::{Found, search, similar};
pub use stats::{Funnel, Stats, stats};

pub(crate) use gist::{excerpt, gist};
pub(crate) use index::change;
pub(crate) use recall::{Question, Recall};
pub(crate) use words::{is_filler, stems};

/// The outcomes that memory gives a meaning to.
mod outcome {
    pub(super) const PR_OPEN: &str = "pr-open";
    pub(super) const MERGED: &str = "merged";
    pub(super) const CLOSED: &str = "closed";
    pub(super) const REJECTED: &str = "rejected";
    pub(super) const REVERTED: &str = "reverted";
    pub(super) const REGRESSED: &str = "regressed";
    pub(super) const FLAKY: &str = "flaky";
    pub(super) const FAILED: &str = "failed";
    pub(super) const OBSERVED: &str = "observed";
}
