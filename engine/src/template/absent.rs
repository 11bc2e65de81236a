//! `tick` in a run that no schedule started. A template may ask whether it is there, and fails if it uses it.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr};

use super::Scope;
use super::tripwire::trip;

const ADVICE: &str = "this run has no `tick`, since no schedule started it; \
    give it one with `mendloop run NAME --tick TIME`, or write `tick or run.created`";

#[derive(Debug)]
struct NoTick;

impl Object for NoTick {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        false
    }

    fn render(self: &Arc<Self>, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        trip(ADVICE.into());
        Ok(())
    }
}

pub(crate) fn no_tick() -> Scope {
    Scope::from_object(NoTick)
}

/// The test `none`.
pub(super) fn is_none(value: &Scope) -> bool {
    value.is_none() || value.downcast_object_ref::<NoTick>().is_some()
}

/// Adds the advice to an error that may be about it.
pub(super) fn explain(error: String, scope: &Scope) -> String {
    let is_absent =
        scope.get_attr("tick").is_ok_and(|tick| tick.downcast_object_ref::<NoTick>().is_some());
    if is_absent && error.contains("tick") && !error.contains(ADVICE) {
        format!("{error}; {ADVICE}")
    } else {
        error
    }
}
