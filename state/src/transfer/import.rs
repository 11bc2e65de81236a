//! Fills a store from an export. The whole file is checked before anything is written.
//!
//! Every write is safe to repeat, so an import that was cut short is simply run again. Runs become
//! live and due in the last commit, so no worker meets half of one.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::fs::File;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use uuid::Uuid;

use super::line::{self, Line};
use super::{IMPORTED, Item, Tally, TransferError};
use crate::error::blocking;
use crate::{Commit, Row, RunId, Scan, Store, StoreError, Table, codec};

const COMMIT_BYTES: usize = 1 << 20;
const COMMIT_WRITES: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Imported {
    export: Uuid,
    whole: bool,
}

/// Whether an import into `store` has begun and not ended.
pub async fn is_importing(store: &Arc<dyn Store>) -> Result<bool, StoreError> {
    let imported = store.read::<Imported>(Table::Notes, IMPORTED).await?;
    Ok(imported.is_some_and(|imported| !imported.value.whole))
}

/// Puts the export in `file` into a store that has no history of its own. A second import of the
/// same export changes nothing. The folder `scratch` holds one artifact at a time, and gets the
/// export's files, whose paths must start with `files_under`.
pub async fn import(
    store: &Arc<dyn Store>,
    scratch: &Path,
    files_under: &str,
    file: &Path,
) -> Result<Tally, TransferError> {
    let mut check = Reader::open(file, files_under).await?;
    let export = check.id;
    let earlier = store.read::<Imported>(Table::Notes, IMPORTED).await?;
    let same = earlier.as_ref().filter(|earlier| earlier.value.export == export);
    if same.is_none() && has_history(store).await? {
        return Err(TransferError::Occupied);
    }
    while check.next().await?.is_some() {}
    if same.is_some_and(|earlier| earlier.value.whole) {
        return Ok(check.tally);
    }

    let mut begin = Commit::default();
    begin.expect(Table::Notes, IMPORTED, earlier.as_ref().map(|earlier| &earlier.row));
    begin.put(Table::Notes, IMPORTED, &Imported { export, whole: false })?;
    store.commit(begin).await?;
    // A second import that is still writing when this one ends must not undo what workers do next.
    let begun = Row(codec::encode(&Imported { export, whole: false })?);
    let guarded = || {
        let mut commit = Commit::default();
        commit.expect(Table::Notes, IMPORTED, Some(&begun));
        commit
    };

    let mut reader = Reader::open(file, files_under).await?;
    let blame = StoreError::at(scratch);
    let staged = tempfile::tempdir_in(scratch).map_err(&blame)?;
    let mut next = guarded();
    let mut last = guarded();
    let mut bytes = 0;
    while let Some(part) = reader.next().await? {
        match part {
            Part::Item(item) if !item.travels() => {}
            Part::Item(item) if item.starts_a_run() => drop(item.write(&mut last)),
            Part::Item(item) => bytes += item.write(&mut next),
            Part::File(path, bytes) => {
                let file = scratch.join(path);
                blocking(move || place(&file, &bytes).map_err(StoreError::at(&file))).await?;
            }
            Part::Piece { bytes, is_last } => {
                add_piece(store, &staged.path().join("artifact"), &bytes, is_last).await?;
            }
        }
        if bytes > COMMIT_BYTES || next.writes.len() >= COMMIT_WRITES {
            store.commit(std::mem::replace(&mut next, guarded())).await?;
            bytes = 0;
        }
    }
    store.commit(next).await?;
    last.put(Table::Notes, IMPORTED, &Imported { export, whole: true })?;
    store.commit(last).await?;
    Ok(reader.tally)
}

async fn has_history(store: &Arc<dyn Store>) -> Result<bool, StoreError> {
    for table in [Table::Runs, Table::Incidents, Table::Lessons] {
        if !store.scan(Scan { limit: 1, ..Scan::prefix(table, "") }).await?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whole and on disk. A file that is there already stays as it is.
fn place(file: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let Some(folder) = file.parent().filter(|_| !file.exists()) else { return Ok(()) };
    std::fs::create_dir_all(folder)?;
    let staged = tempfile::NamedTempFile::new_in(folder)?;
    std::fs::write(&staged, bytes)?;
    staged.as_file().sync_all()?;
    staged.persist(file)?;
    std::fs::File::open(folder)?.sync_all()
}

async fn add_piece(
    store: &Arc<dyn Store>,
    path: &Path,
    bytes: &[u8],
    is_last: bool,
) -> Result<(), StoreError> {
    let blame = StoreError::at(path);
    let mut file = File::options().create(true).append(true).open(path).await.map_err(&blame)?;
    file.write_all(bytes).await.map_err(&blame)?;
    file.flush().await.map_err(&blame)?;
    if is_last {
        store.put_file(path).await?;
        tokio::fs::remove_file(path).await.map_err(&blame)?;
    }
    Ok(())
}

enum Part {
    Item(Item),
    File(String, Vec<u8>),
    Piece { bytes: Vec<u8>, is_last: bool },
}

/// Reads an export, and refuses whatever an export would not hold.
struct Reader<'a> {
    path: &'a Path,
    file: BufReader<File>,
    line: u64,
    id: Uuid,
    format: u8,
    files_under: &'a str,
    tally: Tally,
    last_entry: Option<(RunId, u64)>,
    artifact: blake3::Hasher,
}

impl<'a> Reader<'a> {
    async fn open(path: &'a Path, files_under: &'a str) -> Result<Self, TransferError> {
        let file = File::open(path).await.map_err(StoreError::at(path))?;
        let file = BufReader::with_capacity(1 << 18, file);
        let mut reader = Self {
            path,
            file,
            line: Default::default(),
            id: Default::default(),
            format: codec::FORMAT,
            files_under,
            tally: Default::default(),
            last_entry: Default::default(),
            artifact: Default::default(),
        };
        match reader.line(4096).await {
            Ok(Some(Line::MendloopExport { format, .. })) if format > codec::FORMAT => {
                Err(StoreError::Newer { found: format, known: codec::FORMAT }.into())
            }
            Ok(Some(Line::MendloopExport { id, format, .. })) => Ok(Self { id, format, ..reader }),
            Err(TransferError::Store(error)) => Err(error.into()),
            _ => Err(reader.invalid("this is not the start of a mendloop export")),
        }
    }

    fn invalid(&self, cause: impl ToString) -> TransferError {
        TransferError::Invalid { line: self.line.max(1), cause: cause.to_string() }
    }

    /// The next line that is not blank.
    async fn line(&mut self, longest: usize) -> Result<Option<Line>, TransferError> {
        loop {
            let mut bytes = Vec::new();
            let read = (&mut self.file).take(longest as u64).read_until(b'\n', &mut bytes).await;
            if read.map_err(StoreError::at(self.path))? == 0 {
                return Ok(None);
            }
            self.line += 1;
            if bytes.len() == longest {
                return Err(self.invalid(format!("it is longer than {longest} bytes")));
            }
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            if !text.is_empty() {
                return serde_json::from_slice(text).map(Some).map_err(|cause| {
                    self.invalid(cause.to_string().replace(" at line 1 column ", " at column "))
                });
            }
        }
    }

    async fn next(&mut self) -> Result<Option<Part>, TransferError> {
        let item = match self.line(2 * codec::MAX_BYTES).await? {
            None => return Err(self.invalid("the export was cut short here")),
            Some(Line::MendloopExport { .. }) => return Err(self.invalid("a second export begins")),
            Some(Line::End(told)) => return self.end(told).await.map(|()| None),
            Some(Line::Artifact { hash, size, bytes }) => {
                return self.piece(&hash, size, bytes.0).map(Some);
            }
            Some(Line::File { path, bytes }) => {
                let is_plain = |name: &str| !matches!(name, "" | "." | "..");
                if !path.split('/').all(is_plain) || !path.starts_with(self.files_under) {
                    return Err(self.invalid(format!("`{path}` is no place for a file")));
                }
                self.tally.files += 1;
                return Ok(Some(Part::File(path, bytes.0)));
            }
            Some(Line::Entry { run, position, entry }) => {
                let mut bytes = line::stored(&entry).map_err(|why| self.invalid(why))?;
                // It means what it meant in the format that exported it.
                bytes[0] = self.format;
                Item::Entry(run, position, bytes)
            }
            Some(Line::RawEntry { run, position, bytes }) => Item::Entry(run, position, bytes.0),
            Some(Line::Row { table, key, bytes }) => Item::Row(table, key, bytes.0),
            Some(Line::Counter { name, value }) => Item::Counter(name, value),
            Some(Line::Timer { run, due }) => Item::Timer(run, due),
        };
        if let Item::Entry(run, ..) | Item::Timer(run, _) = &item
            && RunId::parse(run.as_str()).is_none()
        {
            return Err(self.invalid(format!("`{run}` is not a run's id")));
        }
        if let Item::Entry(run, position, _) = &item {
            let before = position.checked_sub(1).map(|before| (run.clone(), before));
            if before.is_some() && before != self.last_entry {
                return Err(self.invalid(format!("run {run} lacks the entry before {position}")));
            }
            self.last_entry = Some((run.clone(), *position));
        }
        self.tally.count(&item);
        Ok(Some(Part::Item(item)))
    }

    fn piece(&mut self, hash: &str, size: u64, bytes: Vec<u8>) -> Result<Part, TransferError> {
        let is_last = self.artifact.update(&bytes).count() >= size;
        if is_last {
            if std::mem::take(&mut self.artifact).finalize().to_hex().as_str() != hash {
                return Err(self.invalid(format!("artifact {hash} does not match its hash")));
            }
            self.tally.artifacts += 1;
        }
        Ok(Part::Piece { bytes, is_last })
    }

    async fn end(&mut self, told: Tally) -> Result<(), TransferError> {
        if told != self.tally {
            return Err(self.invalid(format!("it should hold {told}; it holds {}", self.tally)));
        }
        match self.line(4096).await? {
            Some(_) => Err(self.invalid("it comes after the end of the export")),
            None => Ok(()),
        }
    }
}
