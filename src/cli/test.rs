//! `mendloop test`.

use super::{Exit, Result, Ui};
use crate::app::cases::{self, CaseResult};
use crate::app::catalog::Catalog;

/// Try workflows against their test cases, with no model and no outside effect
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop test request")]
pub(super) struct Args {
    /// Files of cases, or workflows' names [default: every file in workflows/tests/]
    #[arg(value_name = "FILE|NAME")]
    files: Vec<String>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let results = cases::test(&Catalog::here()?, self.files).await?;

        let failed = results.iter().filter(|result| !result.passed).count();
        let line = |CaseResult { workflow, case, passed, faults }: &CaseResult| {
            let faults: String = faults.iter().map(|fault| format!("        {fault}\n")).collect();
            format!("{:8}{workflow}: {case}\n{faults}", if *passed { "ok" } else { "FAILED" })
        };
        let lines: String = results.iter().map(line).collect();
        ui.result(&results, || {
            format!("{lines}{} passed, {failed} failed.", results.len() - failed)
        })?;
        Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
    }
}
