//! `mendloop crontab`.

use std::io::Write;
use std::path::{Path, PathBuf};

use mendloop_engine::Problem;

use super::{Exit, Failure, Result, Ui};
use crate::app::catalog::Catalog;
use crate::app::crontab::convert;

const DIFFERENCES: &str = "Unlike under cron, a job stops at its first failed command, does not overlap itself, and makes up its last missed tick.
Next: read them, run `mendloop serve`, and take the jobs out of the crontab.";

/// Write a workflow in workflows/ for each job of a crontab
#[derive(clap::Args)]
#[command(after_help = "Example: crontab -l | mendloop crontab")]
pub(super) struct Args {
    /// [default: stdin]
    #[arg(default_value = "-", hide_default_value = true)]
    file: PathBuf,
    /// Each job names a user after its times, as in /etc/crontab
    #[arg(long)]
    system: bool,
    /// The zone that cron ran in [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// Print the workflows, and write nothing
    #[arg(long)]
    dry_run: bool,
}

fn local_zone() -> Option<String> {
    let file = std::fs::read_link("/etc/localtime").ok()?;
    Some(file.to_str()?.split_once("zoneinfo/")?.1.to_owned()).filter(|zone| !zone.ends_with("UTC"))
}

impl Args {
    pub(super) fn run(self, ui: &Ui) -> Result<Exit> {
        let catalog = Catalog::here()?;
        let text = Problem::read(if self.file == Path::new("-") {
            Path::new("/dev/stdin")
        } else {
            &self.file
        })?;
        let converted =
            convert(&catalog, &text, self.system, self.timezone.or_else(local_zone).as_deref())?;
        if converted.workflows.is_empty() {
            return Err(Failure::input(
                "the crontab has no job with a schedule",
                "give it what `crontab -l` prints",
            ));
        }
        let path = |name: &str| catalog.folder.join(format!("{name}.toml"));
        let mut lines = Vec::new();
        let written = Vec::from_iter(converted.workflows.iter().filter(|_| !self.dry_run));
        // A second conversion of the same crontab must not double its jobs.
        if let Some(job) = written.iter().find(|job| path(&job.name).symlink_metadata().is_ok()) {
            return Err(Failure::input(
                format!("workflows/{}.toml exists already", job.name),
                "nothing was written; move it away, or see --dry-run",
            ));
        }
        for job in written {
            let file = path(&job.name);
            let made = std::fs::create_dir_all(&catalog.folder)
                .and_then(|()| std::fs::File::create_new(&file));
            made.and_then(|mut made| made.write_all(job.text.as_bytes()))
                .map_err(Failure::at(&file))?;
            lines.push(format!("Wrote workflows/{}.toml, from line {}.", job.name, job.line));
        }
        let shown = converted.workflows.iter().filter(|_| self.dry_run);
        lines.extend(shown.map(|job| format!("# workflows/{}.toml\n{}", job.name, job.text)));
        ui.result(&converted, || {
            [lines, converted.notes.clone(), vec![DIFFERENCES.into()]].concat().join("\n")
        })
    }
}
