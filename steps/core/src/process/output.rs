//! Drains a process's pipes as it runs: into the step's log, and into bounded captures.

use std::io;
use std::path::{Path, PathBuf};

use mendloop_signals::{RedactingStream, Redactor};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdout};

use super::Listener;
use super::capture::Capture;

const STDERR_BYTES: usize = 128 << 10;
/// Small enough to go in a prompt or an issue.
const EXCERPT_BYTES: usize = 12 << 10;
const LOG_BYTES: u64 = 2 << 30;

pub(super) struct Output {
    /// Stdout, then stderr, as the process wrote them.
    pub(super) streams: [Capture; 2],
    /// Both together, redacted.
    pub(super) excerpt: Capture,
    pub(super) hasher: blake3::Hasher,
    pub(super) listener: Option<Listener>,
    redacting: Option<[RedactingStream; 2]>,
    log: Option<PathBuf>,
    file: Option<File>,
    logged: u64,
}

impl Output {
    /// Without a redactor, the output is data for the program: it is captured and nothing more.
    pub(super) fn new(
        stdout_limit: usize,
        redactor: Option<&Redactor>,
        log: Option<&Path>,
    ) -> Self {
        Self {
            streams: [Capture::new(stdout_limit), Capture::new(STDERR_BYTES)],
            excerpt: Capture::new(EXCERPT_BYTES),
            hasher: blake3::Hasher::new(),
            listener: None,
            redacting: redactor.map(|redactor| [redactor.stream(), redactor.stream()]),
            log: log.map(Path::to_owned),
            file: None,
            logged: 0,
        }
    }

    /// Reads both pipes until they close.
    pub(super) async fn drain(
        &mut self,
        mut stdout: ChildStdout,
        mut stderr: ChildStderr,
    ) -> io::Result<()> {
        let [mut out, mut err] = [(); 2].map(|()| Vec::with_capacity(64 << 10));
        let mut open = [true; 2];
        while open != [false; 2] {
            let (stream, read) = tokio::select! {
                read = stdout.read_buf(&mut out), if open[0] => (0, read?),
                read = stderr.read_buf(&mut err), if open[1] => (1, read?),
            };
            open[stream] = read > 0;
            let chunk = if stream == 0 { &mut out } else { &mut err };
            self.push(stream, chunk).await?;
            chunk.clear();
        }
        Ok(())
    }

    pub(super) async fn push(&mut self, stream: usize, chunk: &[u8]) -> io::Result<()> {
        self.streams[stream].push(chunk);
        let retold = self.listener.as_ref().map(|listener| listener(stream, chunk));
        let chunk = retold.as_deref().unwrap_or(chunk);
        let mut clean = Vec::new();
        if let Some(redacting) = &mut self.redacting {
            redacting[stream].push(chunk, &mut clean);
        }
        self.keep(&clean).await
    }

    pub(super) async fn finish(&mut self) -> io::Result<()> {
        let mut clean = Vec::new();
        self.redacting.take().into_iter().flatten().for_each(|stream| stream.finish(&mut clean));
        self.keep(&clean).await?;
        match &mut self.file {
            Some(file) => file.flush().await,
            None => Ok(()),
        }
    }

    async fn keep(&mut self, clean: &[u8]) -> io::Result<()> {
        self.excerpt.push(clean);
        self.hasher.update(clean);
        self.write_log(clean).await
    }

    pub(super) async fn write_log(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(path) =
            self.log.as_ref().filter(|_| !bytes.is_empty() && self.logged <= LOG_BYTES)
        else {
            return Ok(());
        };
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                none.insert(File::options().create(true).append(true).mode(0o600).open(path).await?)
            }
        };
        file.write_all(bytes).await?;
        self.logged += bytes.len() as u64;
        if self.logged > LOG_BYTES {
            file.write_all("\n[… the log stops here, at its limit of 2 GiB …]\n".as_bytes())
                .await?;
        }
        Ok(())
    }
}
