//! Reads a whole file, or stdin, for `scan` and `ingest`.
//!
//! A log is known by how it begins, and not by its name. So a copy, a rotated or compressed one,
//! and one that has grown are the same log, and only the records that are new in them count.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use mendloop_repair::intake::{Feed, Mark, Occurrence, Origin, Source};
use mendloop_signals::{Event, Failure as Failed, Options, Problem, Rules, Totals};
use mendloop_steps::Project;
use tokio_util::bytes::Bytes;

use super::{Failure, Result};

/// A batch ends at this many failures, or once this much has been read for it.
pub(crate) const BATCH_FAILURES: usize = 2000;
const BATCH_BYTES: u64 = 4 << 20;
const HEAD_BYTES: usize = 64 << 10;

/// A file that is named on the command line, and is known to be readable.
pub(crate) struct Input {
    pub name: String,
    /// `None` is stdin.
    path: Option<PathBuf>,
    /// A request's body, which stands in for stdin.
    body: Option<Bytes>,
}

/// What [`Input::read`] yields.
pub(crate) enum Piece {
    Batch(Vec<Occurrence>),
    Problem(Problem),
}

impl Input {
    /// Checks every path before any is read.
    pub(crate) fn all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        paths.iter().map(|path| Self::new(path)).collect()
    }

    pub(crate) fn of_body(name: String, body: Bytes) -> Self {
        Self { name, path: None, body: Some(body) }
    }

    fn new(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self { name: "stdin".into(), path: None, body: None });
        }
        let name = path.display().to_string();
        let unreadable = |cause| {
            Failure::input(format!("cannot read {name}: {cause}"), "give a file, or `-` for stdin")
        };
        let found = path.metadata().map_err(unreadable)?;
        if found.is_dir() {
            let hint = format!("name the files in it, as in {}", path.join("*.log").display());
            return Err(Failure::input(format!("{name} is a folder"), hint));
        } else if found.is_file() {
            // A pipe can be opened only once.
            File::open(path).map_err(unreadable)?;
        }
        Ok(Self { name, path: Some(path.to_owned()), body: None })
    }

    pub(crate) fn open(&self) -> io::Result<Box<dyn Read>> {
        Ok(match (&self.path, &self.body) {
            (Some(path), _) => Box::new(File::open(path)?),
            (None, Some(body)) => Box::new(io::Cursor::new(body.clone())),
            (None, None) => Box::new(io::stdin()),
        })
    }

    /// That of the source called `named`, or else of the log source whose glob has this file.
    pub(crate) fn origin(&self, project: &Project, named: Option<&str>) -> Result<Origin> {
        let sources = project.settings::<Vec<Source>>();
        if let Some(name) = named {
            let source = sources.iter().find(|source| source.name == name);
            return source.map(Source::origin).ok_or_else(|| {
                let hint = "give the `name` of a [[source]] in mendloop.toml";
                Failure::input(format!("there is no source `{name}`"), hint)
            });
        }
        let real = self.path.as_ref().and_then(|path| path.canonicalize().ok());
        let has_it = |source: &&Source| match &source.feed {
            Feed::Log { path, .. } if real.is_some() => {
                matching(project, path).any(|found| found.canonicalize().ok() == real)
            }
            _ => false,
        };
        let source = Some(project.redactor.redact(&self.name).into_owned());
        Ok(sources
            .iter()
            .find(has_it)
            .map_or(Origin { source, ..Origin::default() }, Source::origin))
    }

    pub(super) fn broke_off(&self, cause: &io::Error) -> Failure {
        let hint = "what came before the break is counted; read the whole file once you have it";
        Failure::input(format!("{} breaks off: {cause}", self.name), hint)
    }

    /// Reads to the end. If it breaks off, what came before the break has been yielded.
    pub(crate) fn read(
        &self,
        mut options: Options,
        mut sink: impl FnMut(Piece),
    ) -> io::Result<Totals> {
        // Applied here, so that a new ignore rule cannot change which failure is a log's first.
        let rules = Rules { ignore: std::mem::take(&mut options.rules.ignore), group: Vec::new() };
        let seen = Passing::default();
        let mut log = None;
        let mut batch = Vec::new();
        let mut began_at = 0;
        let mut ignored = 0;
        let mut line = None;
        let mut nth = 0;
        let input = Watched { input: mendloop_signals::unpacked(self.open()?)?, seen: &seen };
        let totals = mendloop_signals::read(input, &options, |event| match event {
            Event::Problem(problem) => sink(Piece::Problem(problem)),
            Event::Failure(failure) => {
                let log = log.get_or_insert_with(|| identity(&seen.head.borrow(), &failure));
                nth = if line.replace(failure.line) == Some(failure.line) { nth + 1 } else { 0 };
                if rules.ignores(&failure.signal) {
                    ignored += 1;
                    return;
                }
                batch.push(Occurrence {
                    mark: Some(Mark::in_log(log, &failure, nth)),
                    failure: *failure,
                });
                if batch.len() == BATCH_FAILURES || seen.bytes.get() - began_at > BATCH_BYTES {
                    began_at = seen.bytes.get();
                    sink(Piece::Batch(std::mem::take(&mut batch)));
                }
            }
        });
        sink(Piece::Batch(batch));
        totals.map(|mut totals| {
            totals.failures -= ignored;
            totals.ignored = ignored;
            totals
        })
    }
}

/// Reads what a source may give again, so that a record with a time counts once.
pub(crate) fn read_timed(
    source: &str,
    text: &[u8],
    options: &Options,
) -> Result<(Vec<Occurrence>, Vec<Problem>)> {
    let mut batch = Vec::new();
    let mut problems = Vec::new();
    let mut twins = HashMap::<u64, u64>::new();
    let sink = |event| match event {
        Event::Problem(problem) => problems.push(problem),
        Event::Failure(failure) => {
            let nth = twins.entry(failure.digest).and_modify(|nth| *nth += 1).or_default();
            batch.push(Occurrence {
                mark: Mark::in_time(source, &failure, *nth),
                failure: *failure,
            });
        }
    };
    mendloop_signals::read(text, options, sink).map_err(Failure::broken)?;
    Ok((batch, problems))
}

/// The files that a source's glob names. A relative one starts at the project's root.
pub(crate) fn matching(project: &Project, glob: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let root = glob::Pattern::escape(&project.root.to_string_lossy());
    let paths = glob::glob(&Path::new(&root).join(glob).to_string_lossy()).into_iter().flatten();
    let data = [project.data(), project.shown_data()];
    let readable = |path: glob::GlobResult| {
        path.inspect_err(|cause| tracing::debug!(%cause, "cannot look for logs there")).ok()
    };
    paths
        .filter_map(readable)
        .filter(move |path| path.is_file() && !data.iter().any(|data| path.starts_with(data)))
}

/// The globs of log sources that match no file. That may be a typo, or a log that is yet to come.
pub(crate) fn unmatched(project: &Project) -> impl Iterator<Item = &str> {
    project.settings::<Vec<Source>>().iter().filter_map(|source| match &source.feed {
        Feed::Log { path, .. } if matching(project, path).next().is_none() => Some(&**path),
        _ => None,
    })
}

/// What makes this log this log: the lines before its first failure, and that failure.
fn identity(head: &[u8], first: &Failed) -> String {
    let mut hasher = blake3::Hasher::new();
    let before = usize::try_from(first.line.saturating_sub(1)).unwrap_or(usize::MAX);
    for line in head.split_inclusive(|byte| *byte == b'\n').take(before) {
        hasher.update(line);
    }
    hasher.update(&first.digest.to_le_bytes()).finalize().to_hex()[..16].to_owned()
}

/// The first bytes that have been read, and how many in all.
#[derive(Default)]
struct Passing {
    head: RefCell<Vec<u8>>,
    bytes: Cell<u64>,
}

struct Watched<'a> {
    input: Box<dyn Read>,
    seen: &'a Passing,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(buffer)?;
        let mut head = self.seen.head.borrow_mut();
        let room = HEAD_BYTES - head.len();
        head.extend(&buffer[..len.min(room)]);
        self.seen.bytes.set(self.seen.bytes.get() + len as u64);
        Ok(len)
    }
}
