//! How far one log has been read, and how to know that log again under any name.
//!
//! A cursor holds hashes and no text, because a log's text may hold secrets.

use std::io;
use std::path::PathBuf;

use mendloop_signals::Position;
use mendloop_state::Timestamp;
use serde::{Deserialize, Serialize};

use super::log_file::{EDGE, FileId, LogFile};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// Where the log last was. A name that is not UTF-8 is only approximated.
    pub path: String,
    /// `None` once that file holds something else.
    pub id: Option<FileId>,
    /// Every record before it is stored, and none after it.
    pub position: Position,
    /// Where a record starts that is stored, and yet may have lines past the position.
    pub context: Option<Position>,
    /// The position is inside a line, whose rest is to be skipped.
    pub mid_line: bool,
    /// The file's stamp when it had been read to its end.
    pub done: Option<(u64, u64)>,
    /// Since when no file has been this log.
    pub lost: Option<Timestamp>,
    first_line: u64,
    /// Of the first, and of the last, `EDGE` bytes before the position.
    head: u64,
    tail: u64,
}

fn hash(bytes: &[u8]) -> u64 {
    let mut start = [0; 8];
    start.copy_from_slice(&blake3::hash(bytes).as_bytes()[..8]);
    u64::from_le_bytes(start)
}

fn first_line(head: &[u8]) -> u64 {
    hash(head.split(|byte| *byte == b'\n').next().unwrap_or_default())
}

impl Cursor {
    pub(super) fn at_start(file: &LogFile) -> Self {
        let nothing = hash(&[]);
        Self {
            path: file.path.to_string_lossy().into_owned(),
            id: Some(file.id),
            position: Position::default(),
            context: None,
            mid_line: false,
            done: None,
            lost: None,
            first_line: nothing,
            head: nothing,
            tail: nothing,
        }
    }

    /// Past all that a file holds now. A packed file never grows, so it needs no position.
    pub(super) fn at_end(file: &LogFile) -> io::Result<Self> {
        let mut cursor = Self { done: Some(file.stamp()), ..Self::at_start(file) };
        if let Some(mut text) = file.open()?.filter(|_| !file.gzip) {
            let start = file.len.saturating_sub(EDGE as u64);
            let tail = text.part(start, (file.len - start) as usize)?;
            let head = &file.head[..file.head.len().min(tail.len())];
            cursor.position.offset = start + tail.len() as u64;
            cursor.mid_line = tail.last().is_some_and(|byte| *byte != b'\n');
            cursor.first_line = first_line(head);
            cursor.head = hash(head);
            cursor.tail = hash(&tail);
        }
        Ok(cursor)
    }

    pub(super) fn place(&self) -> PathBuf {
        PathBuf::from(&self.path)
    }

    /// The same cursor, in the file that its log now is.
    pub(super) fn moved_to(self, file: &LogFile) -> Self {
        let done = self.done.filter(|_| self.id == Some(file.id));
        let Self { path, id, .. } = Self::at_start(file);
        Self { path, id, done, lost: None, ..self }
    }

    /// How many bytes before the position are known.
    pub(super) fn edge(&self) -> usize {
        self.position.offset.min(EDGE as u64) as usize
    }

    /// Where a read must start, so that it can be checked.
    pub(super) fn overlap_start(&self) -> u64 {
        self.position.offset - self.edge() as u64
    }

    /// Whether a read from [`Self::overlap_start`] is of this log.
    pub(super) fn fits(&self, part: &[u8]) -> bool {
        part.get(..self.edge()).is_some_and(|before| hash(before) == self.tail)
    }

    /// Moves to `position`, which lies in `part`, a read from [`Self::overlap_start`].
    pub(super) fn advance(&mut self, part: &[u8], position: Position) {
        let start = self.overlap_start();
        let before = self.position;
        let read = &part[..(position.offset - start) as usize];
        self.position = position;
        self.tail = hash(&read[read.len() - self.edge()..]);
        if before.offset < EDGE as u64 {
            let edge = &read[..self.edge()];
            self.head = hash(edge);
            self.first_line = first_line(edge);
        }
    }

    fn has_head_of(&self, file: &LogFile) -> bool {
        file.head.get(..self.edge()).is_some_and(|head| hash(head) == self.head)
    }

    /// Whether the file holds what was read, and so goes on from here.
    pub(super) fn goes_on_in(&self, file: &LogFile) -> io::Result<bool> {
        if self.id == Some(file.id) && self.done == Some(file.stamp()) {
            return Ok(true);
        } else if !self.has_head_of(file) {
            return Ok(false);
        }
        let renamed = || io::Error::from(io::ErrorKind::Interrupted);
        let part = file.open()?.ok_or_else(renamed)?.part(self.overlap_start(), self.edge())?;
        Ok(self.fits(&part))
    }

    /// Whether the file is a copy of this log that was made before the last of it was read.
    pub(super) fn has_passed(&self, file: &LogFile) -> bool {
        let begins_alike = if file.head.len() < self.edge() {
            first_line(&file.head) == self.first_line
        } else {
            self.has_head_of(file)
        };
        let is_shorter = file.gzip || file.len < self.position.offset;
        begins_alike && is_shorter && file.is_named_after(&self.place())
    }
}
