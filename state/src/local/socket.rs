//! The private socket between the store's owner and its callers.
//!
//! A connection opens with the token from the owner's address file, which only its user can read,
//! and then carries one request at a time. Both ends must have the same format: each message starts with it.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::codec::{Framed, LengthDelimitedCodec};
use uuid::Uuid;

use super::database::Database;
use super::pinned::Pinned;
use super::protocol::{Reply, Request};
use crate::{StoreError, codec};

const ADDRESS_FILE: &str = "owner";
/// The shortest limit on a socket's path among Unix systems is 103 bytes.
const MAX_SOCKET_PATH: usize = 100;

#[derive(Serialize, Deserialize)]
pub(super) struct Address {
    pub pid: u32,
    /// Absent when the socket is in the store's folder, so that a copied project has its own.
    elsewhere: Option<PathBuf>,
    token: Uuid,
    /// The owner's. Format 1 did not say.
    format: Option<u8>,
    /// The inode of the store's folder. A copy of that has this file too, and another owner or none.
    folder: Option<u64>,
}

impl Address {
    pub(super) fn read(home: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(home.join(ADDRESS_FILE))?)?)
    }

    fn socket(&self, home: &Path) -> PathBuf {
        self.elsewhere.as_deref().unwrap_or(home).join("socket")
    }
}

pub(super) struct Connection(Framed<UnixStream, LengthDelimitedCodec>);

impl Connection {
    fn new(stream: UnixStream) -> Self {
        Self(LengthDelimitedCodec::builder().max_frame_length(codec::MAX_BYTES).new_framed(stream))
    }

    /// The inner error is an owner that is there, and of another release.
    pub(super) async fn open(home: &Path) -> io::Result<Result<Self, StoreError>> {
        let address = Address::read(home)?;
        if address.folder.is_some_and(|folder| home.metadata().is_ok_and(|it| it.ino() != folder)) {
            return Err(io::ErrorKind::NotFound.into());
        }
        let stream = UnixStream::connect(address.socket(home)).await?;
        // A sandboxed process can write in /tmp, and must not get the token by posing as the owner.
        if address.elsewhere.is_some() && stream.peer_cred()?.pid() != Some(address.pid as i32) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(match address.format.unwrap_or(1) {
            codec::FORMAT => {
                let mut connection = Self::new(stream);
                connection.send(&address.token).await.map(|()| Ok(connection))?
            }
            found if found > codec::FORMAT => {
                Err(StoreError::Newer { found, known: codec::FORMAT })
            }
            _ => Err(StoreError::Refused(format!(
                "process {} has the store open, and is an older mendloop; stop it, and upgrade it",
                address.pid
            ))),
        })
    }

    /// The outer error means that the owner has gone, and that the request's fate is unknown.
    pub(super) async fn call(
        &mut self,
        request: &Request,
    ) -> io::Result<Result<Reply, StoreError>> {
        self.send(request).await?;
        self.receive().await
    }

    async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let bytes = codec::encode(message).map_err(io::Error::other)?;
        self.0.send(tokio_util::bytes::Bytes::from(bytes)).await
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let frame = self.0.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        codec::decode(&frame).map_err(io::Error::other)
    }
}

/// Serves the database until it is dropped.
pub(super) struct Server {
    task: AbortHandle,
    socket: PathBuf,
    pinned: Pinned,
    _folder: Option<TempDir>,
}

impl Server {
    pub(super) fn start(home: &Path, database: Arc<Database>) -> io::Result<Self> {
        let fits = home.join("socket").as_os_str().len() <= MAX_SOCKET_PATH;
        let private = || {
            let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            tempfile::Builder::new().prefix("mendloop-").permissions(permissions).tempdir_in("/tmp")
        };
        let folder = (!fits).then(private).transpose()?;
        let address = Address {
            pid: std::process::id(),
            elsewhere: folder.as_ref().map(|folder| folder.path().to_owned()),
            token: Uuid::new_v4(),
            format: Some(codec::FORMAT),
            folder: Some(home.metadata()?.ino()),
        };
        let socket = address.socket(home);
        remove(&socket);
        let listener = UnixListener::bind(&socket)?;
        let mut staged = tempfile::NamedTempFile::new_in(home)?;
        staged.write_all(&serde_json::to_vec(&address)?)?;
        staged.persist(home.join(ADDRESS_FILE))?;
        let task = tokio::spawn(accept(listener, database, address.token)).abort_handle();
        Ok(Self {
            task,
            pinned: Pinned::new(socket.clone(), &socket.metadata()?),
            socket,
            _folder: folder,
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.pinned.is_in_place() {
            remove(&self.socket);
        }
        self.task.abort();
    }
}

fn remove(socket: &Path) {
    if let Err(cause) = std::fs::remove_file(socket) {
        tracing::trace!(%cause, "no socket to remove");
    }
}

async fn accept(listener: UnixListener, database: Arc<Database>, token: Uuid) {
    let mut callers = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    callers.spawn(serve(Connection::new(stream), Arc::clone(&database), token));
                }
                Err(cause) => {
                    tracing::warn!(%cause, "cannot accept a caller of the store");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
            Some(ended) = callers.join_next() => tracing::trace!(?ended, "a caller left"),
        }
    }
}

async fn serve(mut caller: Connection, database: Arc<Database>, token: Uuid) -> io::Result<()> {
    let greeting = caller.0.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
    if codec::decode::<Uuid>(&greeting).map_err(io::Error::other)?.as_u128() != token.as_u128() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let known = greeting[0];
    if known != codec::FORMAT {
        // This error has had the same bytes in every format, so any caller can read it under its own.
        let refusal = Err::<Reply, _>(StoreError::Newer { found: codec::FORMAT, known });
        let mut bytes = codec::encode(&refusal).map_err(io::Error::other)?;
        bytes[0] = known;
        caller.0.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        return caller.0.send(tokio_util::bytes::Bytes::from(bytes)).await;
    }
    loop {
        let request = caller.receive().await?;
        if database.has_failed() {
            return Ok(());
        }
        match database.answer(request).await {
            // This process is exiting, or letting the store go. The caller asks the next owner.
            Err(StoreError::Unreachable(_)) => return Ok(()),
            answer => caller.send(&answer).await?,
        }
    }
}
