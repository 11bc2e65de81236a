//! A log file as it was at one moment, and reading parts of it, packed or not.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};

/// How many bytes at a file's start, and before a cursor, show that it is still the same log.
pub(super) const EDGE: usize = 1024;

/// What stays the same when a file is renamed. An inode alone is soon used again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FileId {
    inode: u64,
    pub born: Option<u64>,
}

/// How a file came to be looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    /// The source's glob names it.
    Named,
    /// It has such a file's name with a rotation's suffix.
    Rotated,
    /// It is near one. It is read only if it goes on where a cursor stopped.
    Beside,
}

#[derive(Debug, Clone)]
pub(super) struct LogFile {
    pub path: PathBuf,
    pub found: Found,
    pub id: FileId,
    /// On disk, so not a packed file's text.
    pub len: u64,
    pub modified: SystemTime,
    pub gzip: bool,
    /// The first bytes of its text.
    pub head: Vec<u8>,
}

fn nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

impl FileId {
    fn of(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), born: metadata.created().ok().map(nanos) }
    }
}

/// Whether this process's own stdout or stderr goes to that file.
fn is_own_output(file: &Metadata) -> bool {
    let own =
        [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    let mut own = own.into_iter().filter_map(|stream| File::from(stream.ok()?).metadata().ok());
    own.any(|own| (own.dev(), own.ino()) == (file.dev(), file.ino()))
}

impl LogFile {
    /// `None` if it has gone, is not to be read, or is still being packed.
    pub(super) fn look(path: &Path, found: Found) -> io::Result<Option<Self>> {
        let mut file = match File::open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let metadata = file.metadata()?;
        let mut head = Vec::new();
        file.by_ref().take(EDGE as u64).read_to_end(&mut head)?;
        let (false, Ok(gzip)) = (is_own_output(&metadata), mendloop_signals::is_gzip(&head)) else {
            return Ok(None);
        };
        if gzip {
            file.rewind()?;
            head.clear();
            if MultiGzDecoder::new(file).take(EDGE as u64).read_to_end(&mut head).is_err() {
                return Ok(None);
            }
        }
        if found == Found::Named && matches!(head[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(io::Error::other("it is UTF-16, which only `scan` and `ingest` read"));
        }
        let id = FileId::of(&metadata);
        let len = metadata.len();
        let modified = metadata.modified()?;
        Ok(Some(Self { path: path.to_owned(), found, id, len, modified, gzip, head }))
    }

    /// Changes whenever the file does.
    pub(super) fn stamp(&self) -> (u64, u64) {
        (self.len, nanos(self.modified))
    }

    /// Whether its name is that one's with something added, as in `app.log.1`.
    pub(super) fn is_named_after(&self, other: &Path) -> bool {
        let [own, other] = [&*self.path, other].map(|path| path.as_os_str().as_encoded_bytes());
        own.len() > other.len() && own.starts_with(other)
    }

    /// `None` if another file has taken its name.
    pub(super) fn open(&self) -> io::Result<Option<Text>> {
        let file = match File::open(&self.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        Ok((FileId::of(&file.metadata()?) == self.id).then(|| {
            if self.gzip {
                Text::Packed { rest: Box::new(MultiGzDecoder::new(file)), at: 0, held: Vec::new() }
            } else {
                Text::Plain(file)
            }
        }))
    }
}

/// An open file's text.
pub(super) enum Text {
    Plain(File),
    /// `held` is what was last read, which starts at byte `at`.
    Packed {
        rest: Box<MultiGzDecoder<File>>,
        at: u64,
        held: Vec<u8>,
    },
}

impl Text {
    /// Up to `len` bytes from `start`, which is never before an earlier call's.
    pub(super) fn part(&mut self, start: u64, len: usize) -> io::Result<Vec<u8>> {
        match self {
            Self::Plain(file) => {
                let mut part = Vec::new();
                file.seek(SeekFrom::Start(start))?;
                file.take(len as u64).read_to_end(&mut part)?;
                Ok(part)
            }
            Self::Packed { rest, at, held } => {
                let passed = start - *at;
                let from_held = passed.min(held.len() as u64);
                held.drain(..from_held as usize);
                io::copy(&mut rest.take(passed - from_held), &mut io::sink())?;
                *at = start;
                rest.take(len.saturating_sub(held.len()) as u64).read_to_end(held)?;
                Ok(held[..len.min(held.len())].to_vec())
            }
        }
    }
}
