//! The sets of rows that a store has.

use serde::{Deserialize, Serialize};

/// A set of rows. Its position in this list is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Table {
    /// Run id to [`crate::RunSummary`].
    Runs,
    /// Creation time and run id to [`RunId`], for every run.
    History,
    /// The same for unfinished runs only, so that start-up never reads history.
    Live,
    /// Workflow and idempotency key to [`RunId`].
    Keys,
    /// Fingerprint to [`crate::Incident`].
    Incidents,
    /// Run id to [`crate::Lesson`].
    Lessons,
    /// A source's name to how far it has been read.
    Offsets,
    /// Who holds, and who waits for, each place under a concurrency limit.
    Slots,
    /// A workflow's name to its last tick.
    Schedules,
    /// Occurrences that were already counted.
    Seen,
    /// Which lessons have which words.
    Terms,
    /// Runs that were woken, and have not yet looked at what they wait for.
    #[serde(rename = "Mail")] // Its name in exports.
    WakeUps,
    /// Small facts that belong to no other table, under a prefix for each use.
    Notes,
    /// The unfinished runs that are pending, and those that ask a person, by age: see [`crate::Census`].
    Census,
}

impl Table {
    /// Every table.
    pub const ALL: [Self; 14] = [
        Self::Runs,
        Self::History,
        Self::Live,
        Self::Keys,
        Self::Incidents,
        Self::Lessons,
        Self::Offsets,
        Self::Slots,
        Self::Schedules,
        Self::Seen,
        Self::Terms,
        Self::WakeUps,
        Self::Notes,
        Self::Census,
    ];

    /// Whether its records are stored with the names of their fields, so that they can gain more.
    pub(crate) fn grows(self) -> bool {
        matches!(self, Self::Incidents | Self::Lessons)
    }
}
