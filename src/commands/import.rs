//! `mendloop import`.

use std::path::{Path, PathBuf};

use mendloop_state::{TransferError, import};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::failure::{Exit, Failure, Result};
use crate::ui::Ui;

/// Fill an empty store from an export
#[derive(clap::Args)]
#[command(
    after_help = "Example: MENDLOOP_STORE=postgres://db/mendloop mendloop import backup.jsonl"
)]
pub(crate) struct Args {
    /// What `mendloop export` wrote [default: stdin]
    #[arg(default_value = "-", hide_default_value = true)]
    file: PathBuf,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let unreadable = |cause: std::io::Error| {
            let hint = "name a file that `mendloop export` wrote";
            Failure::input(format!("cannot read {}: {cause}", self.file.display()), hint)
        };
        let stream: Option<Box<dyn AsyncRead + Unpin + Send>> = if self.file == Path::new("-") {
            Some(Box::new(tokio::io::stdin()))
        } else {
            let file = tokio::fs::File::open(&self.file).await.map_err(unreadable)?;
            if self.file.is_file() { None } else { Some(Box::new(file)) }
        };
        let config = Config::here()?;
        let store = config.store.open_as_it_is(&config.project, &CancellationToken::new()).await?;
        let data = config.project.data();
        // An export is read twice, which a pipe does not allow.
        let copy = tempfile::NamedTempFile::new_in(&data).map_err(Failure::at(&data))?;
        let file = match stream {
            Some(mut stream) => {
                let mut to = tokio::fs::File::create(&copy).await.map_err(Failure::at(&data))?;
                tokio::io::copy(&mut stream, &mut to).await.map_err(unreadable)?;
                to.flush().await.map_err(Failure::at(&data))?;
                copy.path()
            }
            None => &self.file,
        };
        let tally = import(&store, &data, file).await?;
        ui.result(&tally, || format!("Imported ({tally})."))?;
        Ok(Exit::Done)
    }
}

impl From<TransferError> for Failure {
    fn from(error: TransferError) -> Self {
        match error {
            TransferError::Invalid { .. } => Self::input(
                format!("cannot import: {error}"),
                "nothing was imported; give it the whole of what `mendloop export` wrote, uncompressed",
            ),
            TransferError::Occupied => Self::input(
                error,
                "nothing was imported; use a new database, or move .mendloop/store away first",
            ),
            other => Self::broken(other),
        }
    }
}
