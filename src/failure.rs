//! How a command ends: its exit code and, if it could not do its job, the cause and a hint.

use mendloop_engine::{EngineError, Problem, StepError};
use mendloop_state::StoreError;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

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

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("{cause}")]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    pub(crate) cause: String,
    #[help]
    pub(crate) hint: Option<String>,
}

impl Failure {
    /// The user's mistake.
    pub(crate) fn input(cause: impl ToString, hint: impl ToString) -> Self {
        Self { exit: Exit::BadInput, cause: cause.to_string(), hint: Some(hint.to_string()) }
    }

    /// The machine's.
    pub(crate) fn broken(cause: impl ToString) -> Self {
        Self { exit: Exit::Failed, cause: cause.to_string(), hint: None }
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
        Self::broken(error)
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
        Self { exit: Exit::BadInput, ..Self::broken(error) }
    }
}

impl From<EngineError> for Failure {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Workflow(problem) => problem.into(),
            EngineError::Refused { cause, hint } => Self::input(cause, hint),
            other => Self::broken(other),
        }
    }
}
