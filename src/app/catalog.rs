//! Finds workflows: a file, the project's `workflows/`, or those built in.
//!
//! A project's file replaces the built-in of the same name, a prompt as well as a workflow.
//! Files are read again when they change, and a broken edit keeps the last good workflow.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use include_dir::{Dir, include_dir};
use mendloop_engine::{Definition, EngineError, Kinds, Library, Problem, Workflow};
use mendloop_steps::Project;
use tokio::runtime::{Handle, RuntimeFlavor};

use super::{Failure, Result};
use crate::config::Config;
use crate::config::workflows::{is_toml, secrets_in, toml_files};

pub(crate) static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/workflows");

/// Clones share what has been compiled.
#[derive(Clone)]
pub(crate) struct Catalog {
    project: Arc<Project>,
    pub folder: PathBuf,
    pub kinds: Kinds,
    compiled: Arc<Mutex<BTreeMap<Place, Compiled>>>,
}

/// Where a workflow that has a name comes from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Own(PathBuf),
    BuiltIn(String),
}

/// Each file that a workflow was made from, or would be if it existed, as it was before it was read.
type Stamp = Arc<Vec<(PathBuf, Version)>>;
type Version = Option<(u64, u64, i64, i64)>;

fn version(path: &Path) -> Version {
    path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

#[derive(Clone)]
struct Compiled {
    stamp: Stamp,
    latest: Result<Arc<Workflow>, Problem>,
    good: Option<Arc<Workflow>>,
}

/// One of the project's workflow files as it stands.
pub(crate) struct OwnFile {
    pub path: PathBuf,
    pub problem: Option<Problem>,
    /// Its last good version.
    pub good: Option<Arc<Workflow>>,
}

pub(crate) fn built_in(path: &str) -> Option<&'static str> {
    BUILT_IN.get_file(path)?.contents_utf8()
}

/// A file in `folder`, or else the built-in one of that name.
fn read(folder: &Path, name: &str) -> Result<String, Problem> {
    let path = folder.join(name);
    built_in(name)
        .filter(|_| !path.exists())
        .map_or_else(|| Problem::read(&path), |text| Ok(text.into()))
}

/// Does file work in place, once the thread's other tasks have been handed to another.
fn aside<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

pub(crate) fn namesake(file: &str, name: &str) -> Problem {
    let cause = format!("an earlier file also has the name `{name}`, so this one is not used");
    Problem::in_file(file, cause, "give each workflow its own `name`")
}

impl Catalog {
    /// That of the project that the current folder is in. It needs no store.
    pub(crate) fn here() -> Result<Self> {
        Ok(Self::new(&Config::here()?))
    }

    pub(crate) fn new(Config { project, workflows, .. }: &Config) -> Self {
        let kinds = mendloop_repair::kinds(project);
        Self {
            folder: workflows.clone(),
            project: Arc::clone(project),
            kinds,
            compiled: Arc::default(),
        }
    }

    /// The workflow that a path or a name means.
    pub(crate) fn find(&self, wanted: &str) -> Result<Arc<Workflow>> {
        let path = Path::new(wanted);
        if is_toml(path) || wanted.contains('/') {
            return self.load(path);
        }
        match self.named(wanted)? {
            Some(workflow) => Ok(workflow),
            None if path.is_file() => self.load(path),
            None => Err(Failure::input(
                format!("there is no workflow `{wanted}`"),
                format!("give a file, or one of: {}", Vec::from_iter(self.names()).join(", ")),
            )),
        }
    }

    /// The project's workflow of this name, or else the built-in one.
    fn named(&self, name: &str) -> Result<Option<Arc<Workflow>>, Problem> {
        let file = format!("{name}.toml");
        let own = self.folder.join(&file);
        let says_name = |path: &PathBuf| {
            let table = Problem::read(path).ok().and_then(|text| text.parse::<toml::Table>().ok());
            table.is_some_and(|table| table.get("name").and_then(toml::Value::as_str) == Some(name))
        };
        // Nearly always, one look at one file will do.
        let own = match own.exists() && !name.starts_with('.') {
            true => Some(own),
            false => aside(|| self.own_files().into_iter().find(says_name)),
        };
        let place =
            own.map(Place::Own).or_else(|| BUILT_IN.get_file(&file).map(|_| Place::BuiltIn(file)));
        let compiled = place.map(|place| self.current(&place));
        compiled.map(|compiled| compiled.good.map_or(compiled.latest, Ok)).transpose()
    }

    pub(crate) fn load(&self, path: &Path) -> Result<Arc<Workflow>> {
        Ok(Arc::new(self.read(path)?))
    }

    /// Compiles a file afresh.
    pub(crate) fn read(&self, path: &Path) -> Result<Workflow, Problem> {
        self.read_noting(path, &|_| ())
    }

    /// `note` hears of each file before it is read.
    fn read_noting(&self, path: &Path, note: &dyn Fn(PathBuf)) -> Result<Workflow, Problem> {
        note(path.to_owned());
        let folder = path.parent().unwrap_or(Path::new(""));
        let origin = path.canonicalize().ok().and_then(|real| {
            Some(real.strip_prefix(&self.project.root).ok()?.to_str()?.to_owned())
        });
        let text = Problem::read(path)?;
        secrets_in(&text, &self.project.root)
            .into_iter()
            .for_each(|secret| self.project.hide(secret));
        let definition = Definition::new(&path.display().to_string(), text, |name| {
            note(folder.join(name));
            read(folder, name)
        })?;
        let workflow = Workflow::compile(definition.with_origin(origin), &self.kinds)?;
        workflow
            .warnings()
            .iter()
            .for_each(|warning| tracing::warn!("{warning}\n  {}", warning.hint));
        Ok(workflow)
    }

    fn compile(&self, place: &Place, note: &dyn Fn(PathBuf)) -> Result<Workflow, Problem> {
        match place {
            Place::Own(path) => self.read_noting(path, note),
            Place::BuiltIn(file) => {
                let definition =
                    Definition::new(file, built_in(file).unwrap_or_default().into(), |name| {
                        note(self.folder.join(name));
                        read(&self.folder, name)
                    })?;
                Workflow::compile(definition, &self.kinds)
            }
        }
    }

    /// Compiles text as if it were a file in the project's `workflows/`.
    pub(crate) fn draft(&self, text: &str) -> Result<Workflow, Problem> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Workflow::compile(
            Definition::new("draft.toml", text, |name| read(&self.folder, name))?,
            &self.kinds,
        )
    }

    fn current(&self, place: &Place) -> Compiled {
        let mut all = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all.get(place);
        if let Some(known) =
            known.filter(|known| known.stamp.iter().all(|(path, was)| version(path) == *was))
        {
            return known.clone();
        }
        let stamp = RefCell::new(Vec::new());
        let note = |path: PathBuf| stamp.borrow_mut().push((path.clone(), version(&path)));
        let latest = aside(|| self.compile(place, &note)).map(Arc::new);
        let good = latest.as_ref().ok().cloned().or_else(|| known?.good.clone());
        let compiled = Compiled { stamp: Arc::new(stamp.take()), latest, good };
        all.insert(place.clone(), compiled.clone());
        compiled
    }

    /// The project's workflows, then the built-in ones that have no file of their name there.
    fn everything(&self) -> Vec<Compiled> {
        let own = aside(|| self.own_files());
        let built_in = BUILT_IN
            .files()
            .map(|file| file.path())
            .filter(|path| is_toml(path) && !own.iter().any(|own| own.ends_with(path)));
        let built_in: Vec<Place> =
            built_in.map(|path| Place::BuiltIn(path.display().to_string())).collect();
        own.into_iter().map(Place::Own).chain(built_in).map(|place| self.current(&place)).collect()
    }

    /// What is wrong with the workflows as they are on disk now.
    pub(crate) fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut names = BTreeSet::new();
        for compiled in self.everything() {
            problems.extend(compiled.latest.map_or_else(Some, |workflow| self.stranger(&workflow)));
            if let Some(workflow) = compiled.good
                && let Some(file) = workflow.origin()
                && !names.insert(workflow.name().to_owned())
            {
                problems.push(namesake(file, workflow.name()));
            }
        }
        problems
    }

    /// The first workflow that this one names, and that does not exist.
    pub(crate) fn stranger(&self, workflow: &Workflow) -> Option<Problem> {
        let (name, key) = workflow
            .relatives()
            .into_iter()
            .find(|(name, _)| matches!(self.named(name), Ok(None)))?;
        let hint = format!("choose from {}", Vec::from_iter(self.names()).join(", "));
        Some(workflow.definition().problem_at(&key, format!("there is no workflow `{name}`"), hint))
    }

    pub(crate) fn own(&self) -> Vec<OwnFile> {
        let read = |path: PathBuf| {
            let Compiled { latest, good, .. } = self.current(&Place::Own(path.clone()));
            OwnFile { path, problem: latest.err(), good }
        };
        aside(|| self.own_files()).into_iter().map(read).collect()
    }

    /// What is wrong now with the file that a workflow came from.
    pub(crate) fn problem_of(&self, workflow: &Workflow) -> Option<Problem> {
        self.current(&Place::Own(self.project.root.join(workflow.origin()?))).latest.err()
    }

    /// Gives a broken file the last good version that an earlier process had.
    pub(crate) fn fall_back(&self, path: &Path, definition: Definition) -> Result<(), Problem> {
        let workflow = Arc::new(Workflow::compile(definition, &self.kinds)?);
        let mut all = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = all.get_mut(&Place::Own(path.to_owned())) {
            known.good.get_or_insert(workflow);
        }
        Ok(())
    }

    /// What a run's workflow would be if it were started now.
    pub(crate) fn latest(&self, workflow: &Workflow) -> Result<Arc<Workflow>> {
        let file = Path::new(workflow.definition().file());
        match workflow.origin() {
            Some(origin) => self.load(&self.project.root.join(origin)),
            None if file.parent().is_some_and(|folder| folder != Path::new("")) => self.load(file),
            None => self.find(workflow.name()),
        }
    }

    /// A file of such a name would replace a built-in workflow.
    pub(crate) fn is_built_in(&self, name: &str) -> bool {
        built_in(&format!("{name}.toml")).is_some()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        !name.contains('/') && !matches!(self.named(name), Ok(None))
    }

    /// The project's `workflows/*.toml`.
    pub(crate) fn own_files(&self) -> Vec<PathBuf> {
        toml_files(&self.folder)
    }

    fn names(&self) -> BTreeSet<String> {
        let paths = BUILT_IN.files().map(|file| file.path().to_owned()).chain(self.own_files());
        paths.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())).collect()
    }
}

impl Library for Catalog {
    fn all(&self) -> Vec<Arc<Workflow>> {
        let mut names = BTreeSet::new();
        let good = self.everything().into_iter().filter_map(|compiled| compiled.good);
        good.filter(|workflow| names.insert(workflow.name().to_owned())).collect()
    }

    fn find(&self, name: &str) -> Result<Arc<Workflow>, EngineError> {
        let named = if name.contains('/') { None } else { self.named(name)? };
        named.map_or_else(|| self.all().find(name), Ok)
    }
}
