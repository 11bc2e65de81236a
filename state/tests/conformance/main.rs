//! What every `Store` must do, tried on the owner of a local store, on a caller of its socket, and
//! on the PostgreSQL server that `MENDLOOP_TEST_POSTGRES` names.

macro_rules! conformance {
    ($($case:ident),* $(,)?) => {
        mod sled { $(#[tokio::test] async fn $case() { super::$case(crate::Pair::local().await).await })* }
        mod socket { $(#[tokio::test] async fn $case() { super::$case(crate::Pair::caller().await).await })* }
        mod postgres { $(#[tokio::test] #[ignore = "needs PostgreSQL"] async fn $case() {
            super::$case(crate::Pair::at(crate::Home::postgres()).await).await
        })* }
    };
}

mod claims;
mod database;
mod local;
mod postgres;
mod records;
mod transfer;

use std::sync::Arc;
use std::time::Duration;

use database::Database;
use mendloop_state::*;
use tempfile::TempDir;

/// Where a store is.
struct Home {
    folder: TempDir,
    database: Option<Database>,
}

impl Home {
    fn postgres() -> Self {
        Self { database: Some(Database::create()), folder: TempDir::new().unwrap() }
    }

    async fn open(&self) -> Arc<dyn Store> {
        self.open_with(PostgresOptions::default()).await.unwrap()
    }

    async fn open_with(&self, options: PostgresOptions) -> Result<Arc<dyn Store>, StoreError> {
        let Some(database) = &self.database else {
            return Ok(Arc::new(LocalStore::open(self.folder.path()).await?));
        };
        // Each handle has a folder of its own, as on another machine.
        let copies = self.folder.path().join(RunId::random().as_str());
        let address = PostgresAddress::parse(&database.url, None).unwrap();
        Ok(Arc::new(PostgresStore::open(address, &copies, options).await?))
    }
}

/// Two handles on one store.
struct Pair {
    store: Arc<dyn Store>,
    other: Arc<dyn Store>,
    home: Home,
}

impl Pair {
    async fn at(home: Home) -> Self {
        Self { store: home.open().await, other: home.open().await, home }
    }

    async fn local() -> Self {
        Self::at(Home { folder: TempDir::new().unwrap(), database: None }).await
    }

    async fn caller() -> Self {
        let Self { store, other, home } = Self::local().await;
        Self { store: other, other: store, home }
    }
}

fn append(run: &RunId, len: u64) -> Commit {
    let mut commit = Commit::default();
    let entry = Entry { at: Timestamp::from_millis(len), events: vec![Event::Paused] };
    commit.append(run, len, &entry).unwrap();
    commit
}

fn writing(write: Write) -> Commit {
    let mut commit = Commit::default();
    commit.write(write);
    commit
}

fn increment() -> Commit {
    writing(Write::Add { counter: "n".into(), amount: 1 })
}

fn refused(result: Result<(), StoreError>) -> bool {
    matches!(result, Err(StoreError::Conflict(_)))
}

async fn granted(store: &Arc<dyn Store>, run: &RunId) -> Claim {
    match store.claim(run).await.unwrap() {
        Claimed::Granted(claim) => claim,
        held => panic!("{held:?}"),
    }
}

/// Starts a journal, and sets its timer.
fn due_at(run: &RunId, millis: u64) -> Commit {
    let mut commit = append(run, 0);
    commit.write(Write::Timer { run: run.clone(), due: Some(Timestamp::from_millis(millis)) });
    commit
}

fn under(claim: &Claim, mut commit: Commit) -> Commit {
    commit.under(claim);
    commit
}

async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let met = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), met).await.expect("it never happened");
}

/// A time after all that came before, and before all that follows, on a file system's coarse clock.
async fn a_moment_between() -> Timestamp {
    tokio::time::sleep(Duration::from_millis(30)).await;
    let moment = Timestamp::now();
    tokio::time::sleep(Duration::from_millis(30)).await;
    moment
}
