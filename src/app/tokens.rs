//! Who may call the API. The store holds only hashes, so reading it gives nobody a token.
//!
//! The owner's token is the root of the console's links and sessions: replacing it ends them all.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{Store, Table, Timestamp};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{App, Failure, Result};
use crate::config::OWNER_VARIABLE;

const NAMED: &str = "api/tokens";
const LINKS: &str = "api/links";
const SESSIONS: &str = "api/sessions";
const URL: &str = "api/url";
const LINK_LIFE: Duration = Duration::from_secs(60 * 60);
const SESSION_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Of links, and of sessions. Past it, the oldest ends.
const KEPT: usize = 20;
const SHORTEST_TOKEN: usize = 16;
const LONGEST_NAME: usize = 64;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    /// May do everything, which includes running commands
    Owner,
    /// May read, approve and reject
    Approver,
    /// May read
    Reader,
    /// May only submit signals
    Source,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Whoever holds a token.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Caller {
    pub name: String,
    pub role: Role,
}

/// A token as it is stored.
#[derive(Clone, Serialize, Deserialize)]
struct Grant {
    hash: [u8; 32],
    caller: Caller,
    created: Timestamp,
}

impl Grant {
    /// `Hash` compares in constant time.
    fn is(&self, hash: blake3::Hash) -> bool {
        hash == self.hash
    }

    fn is_younger(&self, life: Duration) -> bool {
        Timestamp::now().since(self.created) < life
    }
}

/// A project's tokens.
pub(crate) struct Keys {
    store: Arc<dyn Store>,
    owner: Caller,
    owner_hash: blake3::Hash,
}

impl Keys {
    /// Makes the owner's token if there is none yet.
    pub(crate) fn open(app: &App) -> Result<Self> {
        let file = app.project.data().join("token");
        let (token, place) = match std::env::var(OWNER_VARIABLE) {
            Ok(token) => (token, OWNER_VARIABLE.to_owned()),
            Err(_) => (read_or_create(&file)?, file.display().to_string()),
        };
        Ok(Self {
            store: Arc::clone(app.store()),
            owner: Caller { name: app.person(), role: Role::Owner },
            owner_hash: hash_given(&token, &place)?,
        })
    }

    /// Who holds `token`, if it is good. A link's is good only for [`Self::sign_in`].
    pub(crate) async fn caller(&self, token: &str) -> Result<Option<Caller>> {
        let hash = blake3::hash(token.as_bytes());
        if hash == self.owner_hash {
            return Ok(Some(self.owner.clone()));
        }
        if let Some(named) = self.grants(NAMED).await?.into_iter().find(|grant| grant.is(hash)) {
            return Ok(Some(named.caller));
        }
        Ok(self.pass(SESSIONS, SESSION_LIFE, token).await?.map(|grant| grant.caller))
    }

    /// Makes a named token. This is the only time that it can be seen.
    pub(crate) async fn add(&self, caller: Caller) -> Result<String> {
        let name = &caller.name;
        let is_plain = |c: char| c.is_alphanumeric() || " .@_-'".contains(c);
        if name.trim().is_empty()
            || name.chars().count() > LONGEST_NAME
            || !name.chars().all(is_plain)
        {
            let hint = format!("use up to {LONGEST_NAME} letters, digits, spaces and . @ _ - '");
            return Err(Failure::input(format!("`{name}` cannot be a token's name"), hint));
        }
        let token = random()?;
        let hash = blake3::hash(token.as_bytes());
        let grant = Grant { hash: hash.into(), caller: caller.clone(), created: Timestamp::now() };
        let add = |grants: &mut Vec<Grant>| {
            if !grants.iter().any(|other| same_name(&other.caller.name, name)) {
                grants.push(grant.clone());
            }
        };
        match self.store.update(Table::Notes, NAMED, add).await?.iter().any(|grant| grant.is(hash))
        {
            true => Ok(token),
            false => Err(Failure::input(
                format!("there is already a token named `{name}`"),
                "choose another name, or first run `mendloop token remove` on that one",
            )),
        }
    }

    pub(crate) async fn remove(&self, name: &str) -> Result<()> {
        if self.take(NAMED, |grant| same_name(&grant.caller.name, name)).await? {
            Ok(())
        } else {
            Err(Failure::input(
                format!("there is no token named `{name}`"),
                "`mendloop token list` lists them",
            ))
        }
    }

    /// The named tokens, and when each was made.
    pub(crate) async fn list(&self) -> Result<Vec<(Caller, Timestamp)>> {
        let grants = self.grants(NAMED).await?;
        Ok(grants.into_iter().map(|grant| (grant.caller, grant.created)).collect())
    }

    /// Records where the console is, and gives a link to it.
    pub(crate) async fn announce(&self, url: &str) -> Result<String> {
        self.store.update(Table::Notes, URL, |known: &mut String| *known = url.into()).await?;
        self.link().await
    }

    /// Where the console was last served.
    pub(crate) async fn url(store: &Arc<dyn Store>) -> Result<Option<String>> {
        Ok(store.read(Table::Notes, URL).await?.map(|stored| stored.value))
    }

    /// A link that signs the owner in. It works once and not for long, because servers' output
    /// ends up in logs. Its secret is in the fragment, which browsers do not send.
    pub(crate) async fn link(&self) -> Result<String> {
        let url = Self::url(&self.store).await?.ok_or_else(|| {
            Failure::input("this project has not been served yet", "run `mendloop serve`")
        })?;
        Ok(format!("{url}/#ticket={}", self.issue(LINKS, LINK_LIFE).await?))
    }

    /// Spends a link's ticket on a session's token.
    pub(crate) async fn sign_in(&self, ticket: &str) -> Result<Option<String>> {
        // Reading first keeps a wrong guess from costing a write.
        let is_good = self.pass(LINKS, LINK_LIFE, ticket).await?.is_some()
            && self.take(LINKS, |grant| grant.is(self.rooted(ticket))).await?;
        Ok(if is_good { Some(self.issue(SESSIONS, SESSION_LIFE).await?) } else { None })
    }

    /// Ends the session that has this token, if one does.
    pub(crate) async fn sign_out(&self, token: &str) -> Result<()> {
        self.take(SESSIONS, |grant| grant.is(self.rooted(token))).await.map(drop)
    }

    fn rooted(&self, token: &str) -> blake3::Hash {
        blake3::keyed_hash(self.owner_hash.as_bytes(), token.as_bytes())
    }

    async fn grants(&self, row: &str) -> Result<Vec<Grant>> {
        Ok(self.store.read(Table::Notes, row).await?.map(|stored| stored.value).unwrap_or_default())
    }

    async fn pass(&self, row: &str, life: Duration, token: &str) -> Result<Option<Grant>> {
        let hash = self.rooted(token);
        let grants = self.grants(row).await?;
        Ok(grants.into_iter().find(|grant| grant.is(hash) && grant.is_younger(life)))
    }

    async fn issue(&self, row: &str, life: Duration) -> Result<String> {
        let token = random()?;
        let hash = self.rooted(&token).into();
        let grant = Grant { hash, caller: self.owner.clone(), created: Timestamp::now() };
        let add = |grants: &mut Vec<Grant>| {
            grants.retain(|other| other.is_younger(life));
            grants.insert(0, grant.clone());
            grants.truncate(KEPT);
        };
        self.store.update(Table::Notes, row, add).await?;
        Ok(token)
    }

    /// Removes the grants that are `wanted`, and says whether there were any.
    async fn take(&self, row: &str, wanted: impl Fn(&Grant) -> bool) -> Result<bool> {
        let mut found = false;
        let remove = |grants: &mut Vec<Grant>| {
            found = grants.iter().any(&wanted);
            grants.retain(|grant| !wanted(grant));
        };
        self.store.update(Table::Notes, row, remove).await?;
        Ok(found)
    }
}

/// The hash of a token that a person may have chosen.
fn hash_given(token: &str, place: &str) -> Result<blake3::Hash> {
    let token = token.trim_start_matches('\u{feff}').trim();
    if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Failure::input(
            format!(
                "{place} must hold a token of {SHORTEST_TOKEN} or more ASCII characters, without spaces"
            ),
            "`openssl rand -hex 20` makes one",
        ));
    }
    Ok(blake3::hash(token.as_bytes()))
}

fn same_name(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

/// Only word characters, so that it can be the key in a Sentry DSN.
fn random() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Failure::broken)?;
    Ok(format!("mendloop_{}", &blake3::Hash::from_bytes(bytes).to_hex()[..40]))
}

/// The file appears whole, readable by its owner alone, and the first of two racing servers wins.
fn read_or_create(file: &Path) -> Result<String> {
    if let Some(folder) = file.parent().filter(|_| !file.exists()) {
        let mut staged = tempfile::NamedTempFile::new_in(folder).map_err(Failure::at(folder))?;
        writeln!(staged, "{}", random()?)
            .and_then(|()| staged.as_file().sync_all())
            .map_err(Failure::at(file))?;
        if let Err(lost) = staged.persist_noclobber(file)
            && lost.error.kind() != ErrorKind::AlreadyExists
        {
            return Err(Failure::at(file)(lost.error));
        }
    }
    std::fs::read_to_string(file).map_err(Failure::at(file))
}
