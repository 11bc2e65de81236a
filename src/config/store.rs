//! `[store]`: which store a project uses, and opening it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mendloop_adapters::agent::AgentSettings;
use mendloop_adapters::repo::RepoSettings;
use mendloop_engine::Period;
use mendloop_state::{LocalStore, PostgresAddress, PostgresOptions, PostgresStore, Store};
use mendloop_steps::{Mistake, Project};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, Result};

const VARIABLE: &str = "MENDLOOP_STORE";
const PASSWORD: &str = "PGPASSWORD";
/// In place of a URL, the store in the project's folder.
const LOCAL: &str = "sled";
const LEASES: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(3600);

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct StoreSettings {
    /// A `postgres://` URL. The default is `sled`, in the project.
    url: Option<String>,
    /// How long a silent worker keeps its runs, from 1s to 1h. The default is 30s.
    lease: Option<Period>,
    /// The pool's size. The default is 4, and a worker opens up to three more.
    connections: Option<usize>,
    /// The value of [`VARIABLE`], which comes before `url`.
    #[serde(skip)]
    chosen: Option<String>,
    /// Whether to wait for a database that is down at the start, as a server does.
    #[serde(skip)]
    pub wait_to_open: bool,
}

/// The project's own store, and the mark of how far that has got. The data folder is then in place.
pub(crate) fn local_paths(project: &Project) -> Result<[PathBuf; 2]> {
    mendloop_adapters::git::settle_data(project).map_err(Failure::broken)?;
    Ok(["store", "store.mark"].map(|name| project.data().join(name)))
}

impl StoreSettings {
    pub(crate) fn mistake(&self) -> Option<Mistake> {
        if self.lease.is_some_and(|lease| !LEASES.contains(&lease.0)) {
            let cause = "a lease must be between 1s and 1h".into();
            return Some((["store", "lease"], cause, "the default is \"30s\""));
        }
        if self.connections.is_some_and(|count| !(1..=100).contains(&count)) {
            let cause = "there must be between 1 and 100 connections".into();
            return Some((["store", "connections"], cause, "the default is 4"));
        }
        None
    }

    pub(crate) fn heed_environment(&mut self) {
        let chosen = std::env::var_os(VARIABLE).map(|url| url.to_string_lossy().into_owned());
        self.chosen = chosen.filter(|url| !url.trim().is_empty());
    }

    /// What would give the database's password away in a step's output.
    pub(crate) fn secrets(&self) -> Vec<String> {
        // A shorter one may well be a word, such as `postgres`, that cannot be hidden everywhere.
        const DISTINCT: usize = 10;
        let given = std::env::var(PASSWORD).ok();
        let mut secrets = Vec::new();
        for url in std::env::var(VARIABLE).iter().chain(&self.url) {
            let own = PostgresAddress::parse(url, None).ok().map(|address| address.password());
            let (password, setting) = match (own, &given) {
                (Some(Some(own)), _) => (own, url.clone()),
                (Some(None), Some(given)) => (given.clone(), format!("{PASSWORD}={given}")),
                _ => continue,
            };
            secrets.push(setting);
            secrets.extend((password.len() >= DISTINCT).then_some(password));
        }
        secrets
    }

    /// The database, unless the store is the project's own.
    pub(crate) fn address(&self) -> Result<Option<PostgresAddress>> {
        let source = if self.chosen.is_some() { VARIABLE } else { "`store.url`" };
        let url = self.chosen.as_ref().or(self.url.as_ref());
        let parse = |url: &String| {
            PostgresAddress::parse(url, std::env::var(PASSWORD).ok().as_deref()).map_err(|cause| {
                Failure::input(
                    format!("cannot use {source}: {cause}"),
                    format!("write postgres://USER@HOST/DATABASE, or `{LOCAL}` for the default"),
                )
            })
        };
        url.filter(|url| !url.trim().eq_ignore_ascii_case(LOCAL)).map(parse).transpose()
    }

    /// Opens the store, whatever state an import has left it in. Once `give_up` fires, its calls
    /// no longer wait for a database that is down.
    pub(crate) async fn open_as_it_is(
        &self,
        project: &Project,
        give_up: &CancellationToken,
    ) -> Result<Arc<dyn Store>> {
        let address = self.address()?;
        let [folder, mark] = local_paths(project)?;
        let Some(address) = address else {
            return Ok(Arc::new(LocalStore::open_marked(&folder, &mark).await?));
        };
        let is_the_stores = std::env::var(PASSWORD).ok() == address.password();
        let agent: &AgentSettings = project.settings();
        let listed = project.settings::<RepoSettings>().env.iter().chain(&agent.env);
        let mut passed_on = listed.map(String::as_str).chain(agent.granted_variables());
        if is_the_stores && address.password().is_some() && passed_on.any(|name| name == PASSWORD) {
            return Err(Failure::input(
                format!(
                    "{PASSWORD} opens the store, and mendloop.toml passes it on to agents' code"
                ),
                format!("put the store's password in {VARIABLE}, and use another for your tests"),
            ));
        }
        let mut options = PostgresOptions::default();
        options.lease = self.lease.map_or(options.lease, |lease| lease.0);
        options.connections = self.connections.unwrap_or(options.connections);
        options.wait_to_open = self.wait_to_open;
        options.give_up = give_up.clone();
        Ok(Arc::new(PostgresStore::open(address, &project.data().join("copies"), options).await?))
    }

    pub(crate) async fn open(
        &self,
        project: &Project,
        give_up: &CancellationToken,
    ) -> Result<Arc<dyn Store>> {
        let store = self.open_as_it_is(project, give_up).await?;
        if mendloop_state::is_importing(&store).await? {
            let hint = "wait for it, or run the same `mendloop import` again if it was cut short";
            return Err(Failure {
                hint: Some(hint.into()),
                ..Failure::broken("an import into this store has not finished")
            });
        }
        Ok(store)
    }
}
