//! A line under the progress that shows, on a terminal, for how long the current work has gone on.
//! Whatever is printed next takes its place.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn replace(spinner: Option<ProgressBar>) {
    let shown =
        std::mem::replace(&mut *SHOWN.lock().unwrap_or_else(PoisonError::into_inner), spinner);
    if let Some(shown) = shown {
        shown.finish_and_clear();
    }
}

pub(super) fn show() {
    if io::stderr().is_terminal() {
        let style =
            ProgressStyle::with_template("{spinner} {elapsed}").expect("the template is valid");
        let spinner = ProgressBar::new_spinner().with_style(style);
        spinner.enable_steady_tick(Duration::from_millis(120));
        replace(Some(spinner));
    }
}

pub(crate) fn clear() {
    replace(None);
}
