//! Where signals are read from: files that are named on the command line, and live sources.

pub(crate) mod file;

use mendloop_steps::intake::Intake;

use crate::app::App;

impl App {
    pub(crate) fn intake(&self) -> Intake<'_> {
        Intake::new(&self.engine, &self.project)
    }
}
