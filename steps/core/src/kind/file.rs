//! `read` and `write`: a text file of the project, in and out of a run.

use std::io::Write as _;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Problem, Step, StepError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::error::{Blame, Result, blocking, if_exists};
use crate::{Project, inside};

const MAX_READ_BYTES: usize = 1 << 20;

pub(super) struct Read(pub(super) Arc<Project>);

/// Reads a UTF-8 file of up to 1 MiB, and redacts it. The output is `{text, name, folder, hash}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reading {
    /// Absolute, or from the project's root.
    path: String,
}

#[async_trait]
impl Step for Read {
    type Settings = Reading;
    const NAME: &'static str = "read";

    async fn run(&self, Reading { path }: Reading, _: &Context) -> Result<Conclusion> {
        let whole = self.0.root.join(&path);
        let text = blocking(move || {
            Problem::read(&whole).map_err(|problem| StepError::fatal(problem.to_string()))
        })
        .await?;
        if text.len() > MAX_READ_BYTES {
            return Err(StepError::fatal(format!("{path} is over the limit of 1 MiB")));
        }
        let text = self.0.redactor.redact(&text);
        let path = Path::new(&path);
        Ok(Conclusion::Done(json!({
            "text": text,
            "name": path.file_name().unwrap_or_default().to_string_lossy(),
            "folder": path.parent().unwrap_or(path).to_string_lossy(),
            "hash": blake3::hash(text.as_bytes()).to_hex().as_str(),
        })))
    }
}

pub(super) struct Write(pub(super) Arc<Project>);

/// Writes a file inside the project, whole or not at all. The output is `{path}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Writing {
    /// From the project's root. Missing folders are made.
    path: String,
    /// What it is to hold.
    text: String,
    /// Whether a file with other text may be replaced. Otherwise the step fails.
    #[serde(default)]
    overwrite: bool,
}

#[async_trait]
impl Step for Write {
    type Settings = Writing;
    const NAME: &'static str = "write";

    async fn run(&self, settings: Writing, context: &Context) -> Result<Conclusion> {
        let root = self.0.root.clone();
        let path = blocking(move || write(&root, &settings)).await?;
        context.say(format!("Wrote {path}."));
        Ok(Conclusion::Done(json!({"path": path})))
    }
}

fn write(root: &Path, Writing { path, text, overwrite }: &Writing) -> Result<String> {
    let outside = || StepError::fatal(format!("`{path}` is not a path inside the project"));
    let relative = inside(path).ok_or_else(outside)?;
    let file = root.join(&relative);
    let folder = file.parent().unwrap_or(root);
    // A link may lead out of the project, whatever the path looks like.
    let real = folder.ancestors().find_map(|folder| folder.canonicalize().ok());
    if !real.is_some_and(|real| real.starts_with(root)) {
        return Err(outside());
    }
    match if_exists(std::fs::read(&file)).at(&file)? {
        Some(old) if old == text.as_bytes() => return Ok(relative),
        Some(_) if !overwrite => {
            return Err(StepError::fatal(format!(
                "{relative} exists and holds other text; move it away, then retry"
            )));
        }
        _ => {}
    }
    let save = || {
        std::fs::create_dir_all(folder)?;
        let usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mode = file.metadata().map_or(usual, |old| old.permissions());
        let mut staged = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        staged.write_all(text.as_bytes())?;
        staged.as_file().sync_all()?;
        staged.persist(&file)?;
        std::fs::File::open(folder)?.sync_all()
    };
    save().at(&file).map(|()| relative)
}
