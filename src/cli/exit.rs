//! Exit codes.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    Waiting = 3,
    Interrupted = 130,
}

impl Exit {
    /// The exit of a command that did several things.
    pub(crate) fn worst(all: impl IntoIterator<Item = Self>) -> Self {
        let order = [Self::Done, Self::Waiting, Self::Failed, Self::BadInput, Self::Interrupted];
        let rank = |exit: &Self| order.iter().position(|other| other == exit);
        all.into_iter().max_by_key(rank).unwrap_or(Self::Done)
    }
}
