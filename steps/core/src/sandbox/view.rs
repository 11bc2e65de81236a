//! The files as a command sees them. Only what a rule names exists, and the deepest rule holds.
//!
//! Every rule is on a real path. A link on the way to one is a rule of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::refusals::Refusal;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
    Device,
    Hidden,
    /// An empty folder of the command's own takes its place.
    Private,
    /// It is read, and writes go elsewhere. [`super::places::CACHES`] explains the number.
    Cache(usize),
    /// A file with this text takes its place.
    Text(String),
    /// To this real path.
    Link(PathBuf),
}

#[derive(Debug, Default)]
pub(super) struct View {
    pub rules: BTreeMap<PathBuf, Access>,
    /// Holds what takes the place of private folders and caches.
    pub private: PathBuf,
}

impl View {
    /// Sets the rule for a path that exists, and gives its real path.
    pub(super) fn set(&mut self, path: &Path, access: Access) -> Option<PathBuf> {
        let real = self.reach(path)?;
        self.rules.insert(real.clone(), access);
        Some(real)
    }

    /// Makes a path readable, unless it has a rule of its own or is already shown.
    pub(super) fn show(&mut self, path: &Path) -> Option<PathBuf> {
        let real = self.reach(path)?;
        if !self.shows(&real) {
            self.rules.entry(real.clone()).or_insert(Access::Read);
        }
        Some(real)
    }

    /// Adds the links that lead to a path.
    pub(super) fn reach(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        for step in path.ancestors().filter(|_| real != path) {
            let Ok(next) = step.read_link() else { continue };
            let link = step.parent()?.canonicalize().ok()?.join(step.file_name()?);
            let next = link.parent()?.join(next);
            if self.rules.insert(link, Access::Link(step.canonicalize().ok()?)).is_none() {
                self.reach(&next);
            }
        }
        Some(real)
    }

    pub(super) fn rule_over(&self, real: &Path) -> Option<(&PathBuf, &Access)> {
        real.ancestors().find_map(|above| self.rules.get_key_value(above))
    }

    /// Whether the user's own file is there.
    pub(super) fn shows(&self, real: &Path) -> bool {
        let access = self.rule_over(real).map(|(_, access)| access);
        matches!(access, Some(Access::Read | Access::Write | Access::Cache(_)))
    }

    pub(super) fn below<'a>(
        &'a self,
        real: &'a Path,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a Access)> {
        let from = self.rules.range(real.to_owned()..).skip_while(move |(path, _)| *path == real);
        from.take_while(move |(path, _)| path.starts_with(real))
    }

    /// The folder that keeps a command's writes to a private folder or a cache. None is inside another,
    /// so no link that a command makes is on the way to one.
    pub(super) fn stand_in(&self, real: &Path) -> PathBuf {
        self.private.join(&blake3::hash(real.as_os_str().as_encoded_bytes()).to_hex()[..8])
    }

    /// What the configuration would have to allow, if the user can do this and a command cannot.
    pub(super) fn refusal(&self, path: &Path, writes: bool) -> Option<Refusal> {
        let path = if writes && !path.exists() { path.parent()? } else { path };
        let real = path.canonicalize().ok()?;
        let is_on_the_way = !self.shows(&real) && self.below(&real).next().is_some();
        if is_on_the_way || ["/proc", "/sys"].iter().any(|kernel| real.starts_with(kernel)) {
            return None;
        }
        match self.rule_over(&real) {
            Some((_, Access::Write | Access::Device | Access::Cache(_) | Access::Text(_))) => None,
            Some((own, Access::Private)) if *own == real => None,
            _ if writes => Some(Refusal::Write(real)),
            Some((_, Access::Read)) => None,
            _ => Some(Refusal::Read(real)),
        }
    }
}
