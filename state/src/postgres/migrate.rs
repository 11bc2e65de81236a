//! Brings a database's schema up to this release's version, however many processes start at once.

use tokio_postgres::{GenericClient, IsolationLevel};

use super::link::Link;
use super::parameter::{Parameters, typed};
use crate::{StoreError, Table, codec, migrate};

/// One that has been released never changes. There is one for each format, even if it is empty.
const MIGRATIONS: [&str; codec::FORMAT as usize] =
    [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];

const PREPARE: &str = "
    do $$ begin
        if to_regnamespace('mendloop') is null then create schema mendloop; end if;
    end $$;
    create table if not exists mendloop.migrations (
        version integer primary key,
        applied timestamptz not null default now()
    )";

pub(super) async fn migrate(link: &Link) -> Result<(), StoreError> {
    const LOCK: &str = "set local idle_in_transaction_session_timeout = '30s'; select pg_advisory_xact_lock(1835363940, 0)";
    const BEGIN_UPGRADE: &str =
        "insert into mendloop.rows values ($1, $2, null, $3, $4) on conflict do nothing";
    let upgrade = &migrate::beginning()?;
    let found = link
        .call(|mut client| async move {
            let found = version(&**client).await?;
            if found >= MIGRATIONS.len() {
                return Ok(found);
            }
            let transaction = client
                .build_transaction()
                .isolation_level(IsolationLevel::ReadCommitted)
                .start()
                .await?;
            transaction.batch_execute(LOCK).await?;
            transaction.batch_execute(PREPARE).await?;
            let found = version(&*transaction).await?;
            for (version, migration) in (1i32..).zip(MIGRATIONS).skip(found) {
                transaction.batch_execute(migration).await?;
                let record = "insert into mendloop.migrations values ($1)";
                transaction.query_typed(record, &typed(&[&version])).await?;
            }
            if (1..MIGRATIONS.len()).contains(&found) {
                // Commits that are under way end first, and none lands between here and the new functions.
                transaction.batch_execute("select pg_advisory_xact_lock(1835363940, 1)").await?;
                let row: Parameters = &[
                    &(Table::Notes as i16),
                    &migrate::UPGRADE.as_bytes(),
                    &upgrade.hash().to_vec(),
                    &upgrade.bytes(),
                ];
                transaction.query_typed(BEGIN_UPGRADE, &typed(row)).await?;
            }
            transaction.commit().await?;
            Ok(found)
        })
        .await?;
    if found > MIGRATIONS.len() {
        let found = u8::try_from(found).unwrap_or(u8::MAX);
        return Err(StoreError::Newer { found, known: MIGRATIONS.len() as u8 });
    }
    Ok(())
}

async fn version(client: &impl GenericClient) -> Result<usize, tokio_postgres::Error> {
    let exists = "select to_regclass('mendloop.migrations') is not null";
    if !client.query_typed(exists, &[]).await?[0].try_get::<_, bool>(0)? {
        return Ok(0);
    }
    let latest = "select coalesce(max(version), 0) from mendloop.migrations";
    Ok(client.query_typed(latest, &[]).await?[0].try_get::<_, i32>(0)? as usize)
}
