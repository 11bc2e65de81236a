//! What the sandbox kept from a command, and the line of configuration that would allow it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use mendloop_signals::Redactor;

use super::endpoint::{Endpoint, LOCALHOST, WEB_PORTS};

const MOST: usize = 20;
/// A program looks for many files that it does not need. The last before it gave up say most.
const LAST_PATHS: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Refusal {
    Host(Endpoint),
    Read(PathBuf),
    Write(PathBuf),
    /// By its key.
    Limit(&'static str),
}

/// Collects refusals from whichever thread makes them.
#[derive(Clone, Default)]
pub(super) struct Ledger(Arc<Mutex<Vec<Refusal>>>);

impl Ledger {
    pub(super) fn note(&self, refusal: Refusal) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|earlier| *earlier != refusal);
        let kind = std::mem::discriminant(&refusal);
        let alike =
            Vec::from_iter((0..all.len()).filter(|at| std::mem::discriminant(&all[*at]) == kind));
        if alike.len() >= if matches!(refusal, Refusal::Host(_)) { MOST } else { LAST_PATHS } {
            all.remove(alike[0]);
        }
        all.push(refusal);
    }

    pub(super) fn close(&self, home: &Path) -> Refusals {
        let shown = |path: PathBuf| match path.strip_prefix(home) {
            Ok(rest) => Path::new("~").join(rest).display().to_string(),
            Err(_) => path.display().to_string(),
        };
        let mut refusals = Refusals::default();
        for refusal in self.0.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
            let (key, entry) = match refusal {
                Refusal::Host(Endpoint { host, port }) => {
                    let port = port.filter(|port| host == LOCALHOST || !WEB_PORTS.contains(port));
                    ("network", Endpoint { host, port }.to_string())
                }
                Refusal::Read(path) => ("read", shown(path)),
                Refusal::Write(path) => ("write", shown(path)),
                Refusal::Limit(key) => (key, String::new()),
            };
            if !refusals.0.contains(&(key, entry.clone())) {
                refusals.0.push((key, entry));
            }
        }
        refusals
    }
}

/// Each is a key of `[sandbox]`, and the entry that it lacks. A limit has no entry.
#[derive(Debug, Clone, Default)]
pub struct Refusals(Vec<(&'static str, String)>);

impl Refusals {
    /// A command chooses what it asks for, and could spell a secret so.
    pub(crate) fn redacted(self, redactor: &Redactor) -> Self {
        Self(self.0.into_iter().map(|(key, entry)| (key, redactor.redact(&entry).into())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hosts(&self) -> Vec<String> {
        self.entries("network").cloned().collect()
    }

    fn entries(&self, key: &str) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |(own, _)| *own == key).map(|(_, entry)| entry)
    }

    /// What follows "the sandbox blocked".
    pub fn what(&self) -> String {
        let one = |(key, entry): &(&str, String)| match *key {
            "network" => format!("the host {entry}"),
            "read" => format!("reading {entry}"),
            "write" => format!("writing to {entry}"),
            limit => format!("going past `sandbox.{limit}`"),
        };
        Vec::from_iter(self.0.iter().map(one)).join(", ")
    }

    pub fn remedy(&self) -> String {
        let lists = ["read", "write", "network"].into_iter().filter_map(|key| {
            let entries = Vec::from_iter(self.entries(key));
            (!entries.is_empty()).then(|| format!("add {key} = {entries:?}"))
        });
        let limits = self.0.iter().filter(|(_, entry)| entry.is_empty());
        let steps = Vec::from_iter(lists.chain(limits.map(|(key, _)| format!("raise {key}"))));
        format!("To allow that, {} under [sandbox] in mendloop.toml.", steps.join(" and "))
    }

    /// A line to end an error or a log with. It is empty if nothing was refused.
    pub fn note(&self) -> String {
        match self.is_empty() {
            true => String::new(),
            false => format!("\nThe sandbox blocked {}. {}", self.what(), self.remedy()),
        }
    }
}
