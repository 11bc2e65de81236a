//! `mendloop.toml`, which is optional and lives at the project's root.

mod api;
mod base;
mod notify;
mod retention;
mod runs;
mod store;
pub(crate) mod workflows;

use std::path::Path;
use std::sync::Arc;

use mendloop_adapters::agent::AgentSettings;
use mendloop_adapters::budget::BudgetSettings;
use mendloop_adapters::hosting::ForgeSettings;
use mendloop_adapters::repo::RepoSettings;
use mendloop_engine::{Hook, Problem};
use mendloop_repair::intake::{IntakeSettings, Source};
use mendloop_repair::settings::{ApprovalSettings, FetchSettings};
use mendloop_steps::{Project, Settings};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::failure::{Failure, Result};
pub(crate) use api::ApiSettings;
pub(crate) use notify::{Event, Format, NotifySettings, Target};
use retention::RetentionSettings;
use runs::RunsSettings;
use store::StoreSettings;
pub(crate) use store::local_paths;

pub(crate) const FILE: &str = "mendloop.toml";

/// The variable that stands in for the owner's token file.
pub(crate) const OWNER_VARIABLE: &str = "MENDLOOP_TOKEN";

/// Their values are secrets whether or not the configuration says so.
const TOKENS: [&str; 4] =
    [mendloop_adapters::hosting::APP_KEY, "GITHUB_TOKEN", "GH_TOKEN", "GITEA_TOKEN"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct File {
    repo: RepoSettings,
    agent: AgentSettings,
    sandbox: mendloop_steps::sandbox::SandboxSettings,
    forge: ForgeSettings,
    budget: BudgetSettings,
    fetch: FetchSettings,
    approval: ApprovalSettings,
    redact: Redact,
    intake: IntakeSettings,
    signals: mendloop_signals::Rules,
    source: Vec<Source>,
    api: ApiSettings,
    notify: NotifySettings,
    store: StoreSettings,
    retention: RetentionSettings,
    runs: RunsSettings,
}

/// `[redact]`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Redact {
    /// Variables whose values must reach no store, log, prompt or forge.
    env: Vec<String>,
}

/// A project with its configuration read and checked.
pub(crate) struct Config {
    pub project: Arc<Project>,
    /// The folder with the project's workflows and prompts.
    pub workflows: std::path::PathBuf,
    pub api: ApiSettings,
    pub notify: NotifySettings,
    pub store: StoreSettings,
    pub retention: RetentionSettings,
    pub runs: RunsSettings,
}

impl Config {
    /// The project that the current folder is in.
    pub(crate) fn here() -> Result<Self> {
        Self::around(&current_folder()?)
    }

    /// The project that `folder` is in, with the store that the environment chooses.
    pub(crate) fn around(folder: &Path) -> Result<Self> {
        let mut config = Self::of(Project::find_root(folder))?;
        config.store.heed_environment();
        Ok(config)
    }

    pub(crate) fn of(root: &Path) -> Result<Self> {
        mendloop_adapters::git::admit(root)?;
        let (name, text) = read(root)?;
        Self::written(root, root, &name, &text)
    }

    /// The project at `root`, as `text` configures it, with the workflows under `files`.
    fn written(root: &Path, files: &Path, name: &str, text: &str) -> Result<Self> {
        let file: File = Problem::parse(name, text)?;
        let mistakes = [
            file.agent.mistake(),
            file.forge.mistake(),
            Source::mistake(&file.source),
            file.repo.mistake(),
            file.sandbox.mistake(),
            file.budget.mistake(),
            file.store.mistake(),
            file.retention.mistake(),
            file.notify.mistake(),
        ];
        if let Some((key, cause, hint)) = mistakes.into_iter().flatten().next() {
            return Err(Problem::in_file(name, cause, hint).at_key(text, &key).into());
        }
        let names = file.redact.env.iter().map(String::as_str).chain(TOKENS);
        let addresses = file.notify.variables();
        let names = names
            .chain([OWNER_VARIABLE, Hook::SECRET_ENV])
            .chain(addresses.iter().map(String::as_str));
        let secrets = names.filter_map(|name| std::env::var(name).ok());
        let secrets = secrets
            .chain(file.agent.secrets())
            .chain(file.store.secrets())
            .chain(workflows::secrets(files))
            .collect();
        let mut settings = Settings::new();
        settings.insert(file.repo);
        settings.insert(file.agent);
        settings.insert(file.sandbox);
        settings.insert(file.forge);
        settings.insert(file.approval);
        settings.insert(file.budget);
        settings.insert(file.intake);
        settings.insert(file.signals);
        settings.insert(file.source);
        settings.insert(file.fetch);
        Ok(Self {
            project: Arc::new(Project::new(root.to_owned(), settings, secrets)),
            workflows: files.join(workflows::FOLDER),
            api: file.api,
            notify: file.notify,
            store: file.store,
            retention: file.retention,
            runs: file.runs,
        })
    }
}

pub(crate) fn schema() -> serde_json::Value {
    schemars::schema_for!(File).to_value()
}

/// The name and the text of a folder's configuration. A missing one is empty.
fn read(folder: &Path) -> Result<(String, String)> {
    let path = folder.join(FILE);
    Ok(match path.symlink_metadata() {
        Ok(_) => (path.display().to_string(), Problem::read(&path)?),
        Err(_) => Default::default(),
    })
}

pub(crate) fn current_folder() -> Result<std::path::PathBuf> {
    std::env::current_dir().map_err(Failure::at(Path::new("the current folder")))
}
