//! `mendloop export`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use mendloop_state::{Tally, TransferError, export};
use tokio::fs::File;
use tokio::io::AsyncReadExt;

use crate::app::App;
use crate::failure::{Exit, Failure, Result};
use crate::ui::Ui;

const EXPORT_BEGINS: &[u8] = br#"{"mendloop_export""#;

/// Write the whole store as JSON lines, as it stands at one moment
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop export backup.jsonl")]
pub(crate) struct Args {
    /// Where to [default: stdout]
    file: Option<PathBuf>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = App::here(ui).await?.catch_signals()?;
        // Dropped in good order, it removes its unfinished file.
        let exported = app.shutdown.run_until_cancelled(self.export(&app)).await;
        exported.map_or(Ok(Exit::Interrupted), |exported| exported.map(|()| Exit::Done))
    }

    async fn export(self, app: &App) -> Result<()> {
        let ui = &app.ui;
        match self.file.filter(|file| file != Path::new("-")) {
            Some(file) => {
                let tally = to_file(app, &file).await?;
                ui.result(&tally, || format!("Exported to {} ({tally}).", file.display()))?;
            }
            None => match export(app.store(), &app.project.data(), tokio::io::stdout()).await {
                Err(TransferError::Unsent(cause)) if cause.kind() == ErrorKind::BrokenPipe => {}
                exported => ui.say(format!("Exported ({}).", exported?)),
            },
        }
        Ok(())
    }
}

/// The file takes its name only when it is whole and on disk, so a failure spares the last backup.
async fn to_file(app: &App, file: &Path) -> Result<Tally> {
    let refuse = |cause: String| {
        let hint = "name a file in a folder that you can write to, or none for stdout";
        Failure::input(format!("cannot export to {}: {cause}", file.display()), hint)
    };
    if file.metadata().is_ok_and(|about| !about.is_file()) {
        return Err(refuse("it is not a regular file".into()));
    }
    let mut head = Vec::new();
    if let Ok(old) = File::open(file).await {
        old.take(EXPORT_BEGINS.len() as u64)
            .read_to_end(&mut head)
            .await
            .map_err(Failure::at(file))?;
    }
    if !head.is_empty() && head != EXPORT_BEGINS {
        return Err(refuse("it holds something other than an export".into()));
    }
    let real = file.canonicalize().or_else(|_| std::path::absolute(file));
    let real = real.map_err(|cause| refuse(cause.to_string()))?;
    let folder = real.parent().unwrap_or(&real);
    let entries = File::open(folder).await.map_err(|cause| refuse(cause.to_string()))?;
    let staged = tempfile::NamedTempFile::new_in(folder);
    let (written, staged) = staged.map_err(|cause| refuse(cause.kind().to_string()))?.into_parts();
    let mut written = File::from_std(written);
    let tally = export(app.store(), &app.project.data(), &mut written).await?;
    written.sync_all().await.map_err(Failure::at(file))?;
    staged.persist(&real).map_err(Failure::at(file))?;
    entries.sync_all().await.map_err(Failure::at(folder))?;
    Ok(tally)
}
