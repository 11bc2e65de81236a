//! What a workflow file may name. It describes kinds of step, and cannot run them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde_json::Value;

/// The part of [`Kinds`](crate::Kinds) that workflows are checked against.
#[derive(Clone, Default)]
pub struct Vocabulary {
    pub(crate) kinds: BTreeMap<&'static str, Arc<Kind>>,
    /// The fields of a trigger that templates see, besides the engine's own.
    pub(crate) variables: Vec<&'static str>,
    pub(crate) folders: Option<std::path::PathBuf>,
}

impl Vocabulary {
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.kinds.keys().copied()
    }
}

/// What a [`Step`](crate::Step) says of itself.
pub(crate) struct Kind {
    pub name: &'static str,
    pub is_gate: bool,
    pub is_pure: bool,
    pub takes_secrets: bool,
    pub time_limit: Option<&'static str>,
    pub schema: LazyLock<Value>,
    pub check: fn(&Value) -> Result<(), Mistake>,
}

/// The dotted path to a mistake in a step's settings, and what it is.
type Mistake = (String, String);
