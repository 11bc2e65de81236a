//! Gets a request to the database, wherever that is now: here, in another process, or nowhere yet.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::database::Database;
use super::home::Home;
use super::pinned::Pinned;
use super::protocol::{Reply, Request};
use super::socket::{Address, Connection, Server};
use crate::StoreError;
use crate::error::blocking;

/// How long an owner may stay silent. It is longer than a watch.
const PATIENCE: Duration = Duration::from_secs(60);
const IDLE_CONNECTIONS: usize = 16;

pub(super) struct Link {
    home: Home,
    presence: Pinned,
    owned: Mutex<Option<(Server, Arc<Database>)>>,
    idle: Mutex<Vec<Connection>>,
}

impl Link {
    pub(super) fn new(home: Home, presence: Pinned) -> Self {
        Self { home, presence, owned: Mutex::default(), idle: Mutex::default() }
    }

    pub(super) async fn call(&self, request: Request) -> Result<Reply, StoreError> {
        // Counted in tries and not by the clock, which runs on while this process is suspended.
        const PAUSE: Duration = Duration::from_millis(10);
        let mut cause = io::Error::from(io::ErrorKind::TimedOut);
        for _ in 0..PATIENCE.as_millis() / PAUSE.as_millis() {
            // Whatever is there now is another store, which knows nothing of this process's claims.
            if !self.presence.is_in_place() {
                return Err(super::replaced(&self.home.folder));
            }
            if let Some(database) = self.database().await {
                return database.answer(request).await;
            }
            match tokio::time::timeout(PATIENCE, self.call_owner(&request)).await {
                Ok(Ok(answer)) => return answer,
                Ok(Err(gone)) => cause = gone,
                Err(_) => break,
            }
            self.idle.lock().await.clear();
            let mut owned = self.owned.lock().await;
            if owned.is_none() {
                match self.take_over().await {
                    Ok(taken) => *owned = Some(taken),
                    Err(Some(error)) => return Err(error),
                    Err(None) => {
                        drop(owned);
                        tokio::time::sleep(PAUSE).await;
                    }
                }
            }
        }
        let owner = Address::read(&self.home.folder)
            .map_or("another process".into(), |owner| format!("process {}", owner.pid));
        Err(StoreError::Unreachable(format!(
            "{owner} holds the store and does not answer ({cause}); if it is suspended, continue or end it"
        )))
    }

    /// The database, if this process has it. One whose write has failed is let go, to be opened
    /// again from what is on disk: sled refuses all work after such a failure.
    async fn database(&self) -> Option<Arc<Database>> {
        let mut owned = self.owned.lock().await;
        if let Some((_, failed)) = owned.take_if(|(_, database)| database.has_failed()) {
            // sled flushes as it closes, which on a broken folder may take any time.
            std::thread::spawn(move || drop(failed));
        }
        owned.as_ref().map(|(_, database)| Arc::clone(database))
    }

    async fn call_owner(&self, request: &Request) -> io::Result<Result<Reply, StoreError>> {
        let idle = self.idle.lock().await.pop();
        let mut connection = match idle {
            Some(connection) => connection,
            None => match Connection::open(&self.home.folder).await? {
                Ok(connection) => connection,
                Err(refusal) => return Ok(Err(refusal)),
            },
        };
        let answer = connection.call(request).await?;
        let mut idle = self.idle.lock().await;
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(connection);
        }
        Ok(answer)
    }

    /// `Err(None)` means that another process got there first.
    async fn take_over(&self) -> Result<(Server, Arc<Database>), Option<StoreError>> {
        let home = self.home.clone();
        let database = Arc::new(blocking(move || Database::open(&home)).await?.ok_or(None)?);
        let server = Server::start(&self.home.folder, Arc::clone(&database))
            .map_err(StoreError::at(&self.home.folder))?;
        tracing::debug!(store = %self.home.folder.display(), "this process owns the store");
        Ok((server, database))
    }
}
