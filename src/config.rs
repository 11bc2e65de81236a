//! `mendloop.toml`, which is optional and lives at the project's root.

use std::path::Path;
use std::sync::Arc;

use mendloop_engine::Problem;
use mendloop_steps::agent::AgentSettings;
use mendloop_steps::forge::ForgeSettings;
use mendloop_steps::intake::{IntakeSettings, Source};
use mendloop_steps::{
    ApprovalSettings, BudgetSettings, FetchSettings, Project, RepoSettings, Settings,
};
use serde::Deserialize;

use crate::api::{ApiSettings, tokens::OWNER_VARIABLE};
use crate::failure::{Failure, Result};
use crate::notify::NotifySettings;
use crate::retention::RetentionSettings;
use crate::store::StoreSettings;
use crate::trouble::RunsSettings;

pub(crate) const FILE: &str = "mendloop.toml";

/// Their values are secrets whether or not the configuration says so.
const TOKENS: [&str; 3] = ["GITHUB_TOKEN", "GH_TOKEN", "GITEA_TOKEN"];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct File {
    repo: RepoSettings,
    agent: AgentSettings,
    sandbox: mendloop_steps::SandboxSettings,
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
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Redact {
    /// Environment variables whose values are secrets.
    env: Vec<String>,
}

/// A project with its configuration read and checked.
pub(crate) struct Config {
    pub(crate) project: Arc<Project>,
    pub(crate) api: ApiSettings,
    pub(crate) notify: NotifySettings,
    pub(crate) store: StoreSettings,
    pub(crate) retention: RetentionSettings,
    pub(crate) runs: RunsSettings,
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
        let path = root.join(FILE);
        let (name, text) = match path.symlink_metadata() {
            Ok(_) => (path.display().to_string(), Problem::read(&path)?),
            Err(_) => Default::default(),
        };
        let file: File = Problem::parse(&name, &text)?;
        let settings = Settings {
            repo: file.repo,
            agent: file.agent,
            sandbox: file.sandbox,
            forge: file.forge,
            approval: file.approval,
            budget: file.budget,
            intake: file.intake,
            signals: file.signals,
            sources: file.source,
            fetch: file.fetch,
        };
        let mistake = settings.mistake().or(file.store.mistake()).or(file.retention.mistake());
        if let Some((key, cause, hint)) = mistake {
            return Err(Problem::in_file(&name, cause, hint).at_key(&text, &key).into());
        }
        let names = file
            .redact
            .env
            .iter()
            .map(String::as_str)
            .chain(TOKENS)
            .chain(settings.agent.secrets());
        let names = names.chain([OWNER_VARIABLE]).chain(file.notify.webhook_env.as_deref());
        let secrets = names.filter_map(|name| std::env::var(name).ok());
        let secrets = secrets.chain(file.store.secrets()).collect();
        Ok(Self {
            project: Arc::new(Project::new(root.to_owned(), settings, secrets)),
            api: file.api,
            notify: file.notify,
            store: file.store,
            retention: file.retention,
            runs: file.runs,
        })
    }
}

pub(crate) fn current_folder() -> Result<std::path::PathBuf> {
    std::env::current_dir().map_err(Failure::at(Path::new("the current folder")))
}
