//! The whole store as JSON lines, out and in.

use std::path::Path;

use mendloop_adapters::forge::backup;
use mendloop_state::{Rescue, StoreError, Tally, TransferError};
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use super::{App, Failure, Result};
use crate::config::{Config, local_paths};

const EXPORT_BEGINS: &[u8] = br#"{"mendloop_export""#;

/// Writes the store as it stands at one moment, and the local forge.
pub(crate) async fn export(
    app: &App,
    to: impl AsyncWrite + Unpin + Send,
) -> Result<Tally, TransferError> {
    let data = app.project.data();
    let unread = |cause: String| StoreError::Io { path: data.clone(), cause };
    let scratch = tempfile::tempdir_in(&data).map_err(|cause| unread(cause.to_string()))?;
    let files = async {
        backup::files(&app.project, scratch.path()).await.map_err(|cause| unread(cause.to_string()))
    };
    mendloop_state::export(app.store(), &data, files, to).await
}

/// The file takes its name only when it is whole and on disk, so a failure spares the last backup.
pub(crate) async fn export_to_file(app: &App, file: &Path) -> Result<Tally> {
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
    let tally = export(app, &mut written).await?;
    written.sync_all().await.map_err(Failure::at(file))?;
    staged.persist(&real).map_err(Failure::at(file))?;
    entries.sync_all().await.map_err(Failure::at(folder))?;
    Ok(tally)
}

/// Fills the empty store of the current folder's project from a file, or from stdin for `-`.
pub(crate) async fn import(path: &Path) -> Result<Tally> {
    let unreadable = |cause: std::io::Error| {
        let hint = "name a file that `mendloop export` wrote";
        Failure::input(format!("cannot read {}: {cause}", path.display()), hint)
    };
    let stream: Option<Box<dyn AsyncRead + Unpin + Send>> = if path == Path::new("-") {
        Some(Box::new(tokio::io::stdin()))
    } else {
        let file = File::open(path).await.map_err(unreadable)?;
        if path.is_file() { None } else { Some(Box::new(file)) }
    };
    let config = Config::here()?;
    let [folder, mark] = local_paths(&config.project)?;
    // Whoever imports has moved the old store away on purpose.
    if config.store.address()?.is_none() && !folder.exists() {
        Rescue::begin(&folder, &mark)?.accept()?;
    }
    let store = config.store.open_as_it_is(&config.project, &CancellationToken::new()).await?;
    let data = config.project.data();
    // An export is read twice, which a pipe does not allow.
    let copy = tempfile::NamedTempFile::new_in(&data).map_err(Failure::at(&data))?;
    let file = match stream {
        Some(mut stream) => {
            let mut to = File::create(&copy).await.map_err(Failure::at(&data))?;
            tokio::io::copy(&mut stream, &mut to).await.map_err(unreadable)?;
            to.flush().await.map_err(Failure::at(&data))?;
            copy.path()
        }
        None => path,
    };
    let tally = mendloop_state::import(&store, &data, backup::FILES_UNDER, file).await?;
    backup::restore_branches(&config.project).await.map_err(|cause| Failure {
        hint: Some("all else was imported; fetch the commits that they start from, and run the same import again".into()),
        ..Failure::broken(format!("cannot restore the branches of the local pull requests: {cause}"))
    })?;
    Ok(tally)
}
