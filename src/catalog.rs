//! Finds workflows: a file, the project's `workflows/`, or those built in.
//!
//! A project's file replaces the built-in of the same name, a prompt as well as a workflow.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use mendloop_engine::{Definition, Kinds, Problem, Workflow};
use mendloop_steps::Project;

use crate::failure::{Failure, Result};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/workflows");

pub(crate) struct Catalog {
    folder: PathBuf,
    kinds: Kinds,
}

fn built_in(name: &str) -> Option<String> {
    Some(BUILT_IN.get_file(name)?.contents_utf8()?.to_owned())
}

/// A file in `folder`, or else the built-in one of that name.
fn read(folder: &Path, name: &str) -> std::result::Result<String, Problem> {
    let path = folder.join(name);
    built_in(name).filter(|_| !path.exists()).map_or_else(|| Problem::read(&path), Ok)
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

impl Catalog {
    pub(crate) fn new(project: &Arc<Project>) -> Self {
        Self { folder: project.root().join("workflows"), kinds: mendloop_steps::kinds(project) }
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
    fn named(&self, name: &str) -> Result<Option<Arc<Workflow>>> {
        let file = format!("{name}.toml");
        let says_name = |path: &&PathBuf| {
            let table = Problem::read(path).ok().and_then(|text| text.parse::<toml::Table>().ok());
            table.is_some_and(|table| table.get("name").and_then(toml::Value::as_str) == Some(name))
        };
        let files = self.own_files();
        if let Some(own) =
            files.iter().find(|path| path.ends_with(&file)).or_else(|| files.iter().find(says_name))
        {
            return self.load(own).map(Some);
        }
        built_in(&file).map(|text| self.compile(&file, text, &self.folder)).transpose()
    }

    pub(crate) fn load(&self, path: &Path) -> Result<Arc<Workflow>> {
        let folder = path.parent().unwrap_or(Path::new(""));
        self.compile(&path.display().to_string(), Problem::read(path)?, folder)
    }

    fn compile(&self, file: &str, text: String, folder: &Path) -> Result<Arc<Workflow>> {
        let definition = Definition::new(file, text, |name| read(folder, name))?;
        Ok(Arc::new(Workflow::compile(definition, &self.kinds)?))
    }

    /// The project's `workflows/*.toml`.
    pub(crate) fn own_files(&self) -> Vec<PathBuf> {
        let files = self.folder.read_dir().into_iter().flatten().flatten().map(|file| file.path());
        Vec::from_iter(files.filter(|path| is_toml(path)).collect::<BTreeSet<_>>())
    }

    fn names(&self) -> BTreeSet<String> {
        let paths = BUILT_IN.files().map(|file| file.path().to_owned()).chain(self.own_files());
        paths.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())).collect()
    }
}
