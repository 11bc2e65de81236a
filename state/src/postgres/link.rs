//! Gets a request to the database, and sends it again until the database is there to answer.
//!
//! Every request is safe to send twice. Each is one statement, so a process that freezes holds no
//! lock that others wait for. None prepares a statement or changes a session, so a pooler may stand between.

use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deadpool_postgres::{Client, Manager, Pool, PoolError, Runtime};
use tokio::time::Instant;
use tokio_postgres::types::FromSql;
use tokio_postgres::{Error, Row};
use tokio_util::sync::CancellationToken;

use super::parameter::{Parameters, typed};
use super::{PostgresAddress, describe};
use crate::StoreError;

/// How long a request goes on trying when nobody wants to wait for an outage to end.
const BRIEFLY: Duration = Duration::from_secs(5);
const CONNECT: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) struct Link {
    pool: Pool,
    shared: Arc<Shared>,
}

struct Shared {
    address: PostgresAddress,
    give_up: CancellationToken,
    /// Until then a refusal is a mistake in the address, and afterwards it is an outage.
    has_answered: AtomicBool,
    waits_for_first_answer: bool,
    is_down: AtomicBool,
    reads_committed: AtomicBool,
}

impl Link {
    pub(super) fn new(
        address: PostgresAddress,
        connections: usize,
        waits_for_first_answer: bool,
        give_up: CancellationToken,
    ) -> Result<Self, StoreError> {
        let shared = Shared {
            address,
            give_up,
            has_answered: Default::default(),
            waits_for_first_answer,
            is_down: Default::default(),
            reads_committed: Default::default(),
        };
        Self::pooled(Arc::new(shared), connections)
    }

    /// The same database over one connection that nothing else can keep busy.
    pub(super) fn apart(&self) -> Result<Self, StoreError> {
        Self::pooled(Arc::clone(&self.shared), 1)
    }

    fn pooled(shared: Arc<Shared>, connections: usize) -> Result<Self, StoreError> {
        let PostgresAddress { config, tls } = shared.address.clone();
        let pool = Pool::builder(Manager::new(config, tls))
            .max_size(connections)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(CONNECT))
            .build()
            .map_err(|cause| StoreError::Refused(cause.to_string()))?;
        Ok(Self { pool, shared })
    }

    pub(super) fn address(&self) -> &PostgresAddress {
        &self.shared.address
    }

    pub(super) async fn query(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, StoreError> {
        self.call(|client| self.send(client, sql, parameters)).await
    }

    pub(super) async fn send(
        &self,
        client: Client,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, Error> {
        let parameters = typed(parameters);
        let query = client.query_typed(sql, &parameters);
        if self.shared.reads_committed.load(Ordering::Relaxed) {
            return query.await;
        }
        // All three are sent before any answer is awaited.
        let begin = client.batch_execute("begin isolation level read committed");
        let (began, rows, ended) =
            tokio::join!(biased; begin, query, client.batch_execute("commit"));
        began.and(rows).and_then(|rows| ended.map(|()| rows))
    }

    /// A commit reads after it has locked, so it needs this level. It is nearly always the default.
    pub(super) async fn learn_isolation(&self) -> Result<(), StoreError> {
        let ask = "select current_setting('default_transaction_isolation') = 'read committed'";
        self.shared
            .reads_committed
            .store(self.value(ask, &[]).await? == Some(true), Ordering::Relaxed);
        Ok(())
    }

    /// The first column of the first row, if there is a row.
    pub(super) async fn value<T: for<'a> FromSql<'a>>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Option<T>, StoreError> {
        self.query(sql, parameters).await?.first().map(|row| column(row, 0)).transpose()
    }

    pub(super) async fn call<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: impl Fn(Client) -> F,
    ) -> Result<T, StoreError> {
        let Shared { address, give_up, has_answered, is_down, .. } = &*self.shared;
        let began = Instant::now();
        let mut pause = Duration::from_millis(10);
        loop {
            let (cause, may_pass) = match self.pool.get().await {
                Ok(client) => match request(client).await {
                    Ok(answer) => {
                        has_answered.store(true, Ordering::Relaxed);
                        if is_down.swap(false, Ordering::Relaxed) {
                            tracing::warn!("the database at {address} answers again");
                        }
                        return Ok(answer);
                    }
                    Err(error) => (describe(&error), may_pass(&error)),
                },
                Err(PoolError::Backend(error)) => {
                    (describe(&error), may_pass(&error) || has_answered.load(Ordering::Relaxed))
                }
                Err(other) => (other.to_string(), true),
            };
            if !may_pass {
                return Err(StoreError::Refused(format!(
                    "cannot use the database at {address}: {cause}"
                )));
            }
            let waits = self.shared.waits_for_first_answer || has_answered.load(Ordering::Relaxed);
            if (!waits || give_up.is_cancelled()) && began.elapsed() > BRIEFLY {
                return Err(StoreError::Unreachable(format!(
                    "cannot reach the database at {address}: {cause}"
                )));
            }
            if waits && !is_down.swap(true, Ordering::Relaxed) {
                tracing::warn!("waiting for the database at {address}: {cause}");
            }
            // After a failover, the idle connections lead to a server that no longer takes writes.
            drop(self.pool.retain(|_, _| false));
            tokio::time::sleep(pause.mul_f32(0.5 + fastrand::f32())).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, StoreError> {
    row.try_get(index).map_err(|cause| StoreError::Damaged(describe(&cause)))
}

/// Whether the same request may succeed later with nothing changed on our side.
fn may_pass(error: &Error) -> bool {
    // A lost connection, a rolled-back transaction, a lack of resources, a shutdown, a standby,
    // a transaction left idle, and a lock that was not had in time.
    const PASSING: [&str; 7] = ["08", "40", "53", "57", "25006", "25P03", "55P03"];
    match (error.code(), error.source().and_then(|cause| cause.downcast_ref::<io::Error>())) {
        (Some(state), _) => PASSING.iter().any(|class| state.code().starts_with(class)),
        // These two are how a bad certificate and a message that cannot be sent arrive.
        (None, Some(cause)) => {
            !matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput)
        }
        (None, None) => error.is_closed(),
    }
}
