//! Lets a value fail the rendering that reads it. The reader of a field or of a value's text cannot.

use std::cell::Cell;

thread_local! {
    static TRIPPED: Cell<Option<String>> = const { Cell::new(None) };
}

pub(super) fn trip(why: String) {
    TRIPPED.set(Some(why));
}

pub(super) fn unless_tripped<T>(render: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    TRIPPED.take();
    let rendered = render();
    TRIPPED.take().map_or(rendered, Err)
}
