//! Why a use case could not do its job. Each front end turns that into an exit code or a status.

use mendloop_engine::{EngineError, Problem, StepError};
use mendloop_state::{StoreError, TransferError};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Whose fault a failure is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// Not the caller's, as all the others are.
    Machine,
    Input,
    /// What they named does not exist.
    Missing,
    /// It does not allow that as it stands now.
    Conflict,
    /// The request is well formed, and what it holds cannot be used.
    Unusable,
}

impl Fault {
    /// Says which mistake of the caller's it is. The machine's stays the machine's.
    pub(crate) fn of(self, error: impl Into<Failure>) -> Failure {
        match error.into() {
            failure @ Failure { fault: Self::Machine, .. } => failure,
            failure => Failure { fault: self, ..failure },
        }
    }

    pub(crate) fn because(self, cause: impl ToString, hint: impl ToString) -> Failure {
        Failure { fault: self, cause: cause.to_string(), hint: Some(hint.to_string()) }
    }
}

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("{cause}")]
pub(crate) struct Failure {
    pub fault: Fault,
    pub cause: String,
    #[help]
    pub hint: Option<String>,
}

impl Failure {
    /// The user's mistake.
    pub(crate) fn input(cause: impl ToString, hint: impl ToString) -> Self {
        Fault::Input.because(cause, hint)
    }

    /// The machine's.
    pub(crate) fn broken(cause: impl ToString) -> Self {
        Self { fault: Fault::Machine, cause: cause.to_string(), hint: None }
    }

    /// For `map_err`: blames a file.
    pub(crate) fn at<E: std::fmt::Display>(path: &std::path::Path) -> impl Fn(E) -> Self {
        move |cause| Self::broken(format!("{}: {cause}", path.display()))
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::input(&problem, &problem.hint)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        let hint = match error {
            StoreError::Lost(_) => Some(
                "Stop every mendloop in this project, and put the store back if you moved it. Or choose:\n  \
                 mendloop store check     say what is wrong\n  \
                 mendloop store salvage   copy what can be read into a new store\n  \
                 mendloop store accept    go on with the store as it is, such as an older copy\n  \
                 mendloop store reset     set it aside and start afresh; `mendloop import` then restores a backup",
            ),
            StoreError::Damaged(_) => Some(
                "`mendloop store check` lists what is damaged, and `mendloop store salvage` keeps the rest",
            ),
            _ => None,
        };
        Self { hint: hint.map(String::from), ..Self::broken(error) }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::broken(error)
    }
}

/// Outside a run, a step's work fails on what the user gave it. Its message has the way out.
impl From<StepError> for Failure {
    fn from(error: StepError) -> Self {
        Self { fault: Fault::Input, ..Self::broken(error) }
    }
}

impl From<EngineError> for Failure {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Workflow(problem) => problem.into(),
            EngineError::Store(error) => error.into(),
            EngineError::Refused { cause, hint } => Self::input(cause, hint),
            other => Self::broken(other),
        }
    }
}

impl From<TransferError> for Failure {
    fn from(error: TransferError) -> Self {
        match error {
            TransferError::Invalid { .. } => Self::input(
                format!("cannot import: {error}"),
                "nothing was imported; give it the whole of what `mendloop export` wrote, uncompressed",
            ),
            TransferError::Store(error) => error.into(),
            TransferError::Occupied => Self::input(
                error,
                "nothing was imported; use a new database, or move .mendloop/store away first",
            ),
            other => Self::broken(other),
        }
    }
}
