//! Brings a database's schema up to this release's version, however many processes start at once.

use tokio_postgres::GenericClient;

use super::link::Link;
use crate::StoreError;

/// One that has been released never changes. Its version is its place in this list, from 1.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];

const PREPARE: &str = "
    do $$ begin
        if to_regnamespace('mendloop') is null then create schema mendloop; end if;
    end $$;
    create table if not exists mendloop.migrations (
        version integer primary key,
        applied timestamptz not null default now()
    )";

pub(super) async fn migrate(link: &Link) -> Result<(), StoreError> {
    let found = link
        .call(|mut client| async move {
            let found = version(&**client).await?;
            if found >= MIGRATIONS.len() {
                return Ok(found);
            }
            let transaction = client.transaction().await?;
            transaction.batch_execute("select pg_advisory_xact_lock(1835363940, 0)").await?;
            transaction.batch_execute(PREPARE).await?;
            let found = version(&*transaction).await?;
            for (version, migration) in (1i32..).zip(MIGRATIONS).skip(found) {
                transaction.batch_execute(migration).await?;
                let record = "insert into mendloop.migrations values ($1)";
                transaction.execute(record, &[&version]).await?;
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
    if !client.query_one(exists, &[]).await?.try_get::<_, bool>(0)? {
        return Ok(0);
    }
    let latest = "select coalesce(max(version), 0) from mendloop.migrations";
    Ok(client.query_one(latest, &[]).await?.try_get::<_, i32>(0)? as usize)
}
