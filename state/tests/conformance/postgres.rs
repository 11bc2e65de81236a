//! What only the PostgreSQL store has to do: migrations, leases and outages.

use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};

use crate::database::psql;
use crate::*;

impl Home {
    fn sql(&self, sql: &str) -> String {
        psql(&self.database.as_ref().unwrap().url, sql)
    }

    /// Ends every connection to the database, and lets new ones in or not.
    fn cut(&self, admit: bool) {
        let Database { name, server, .. } = self.database.as_ref().unwrap();
        psql(server, &format!("alter database {name} allow_connections {admit}"));
        let end = "select pg_terminate_backend(pid) from pg_stat_activity";
        psql(server, &format!("{end} where datname = '{name}'"));
    }

    async fn open_with_lease(&self, lease: Duration) -> Arc<dyn Store> {
        let mut options = PostgresOptions::default();
        options.lease = lease;
        self.open_with(options).await.unwrap()
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn workers_that_start_together_migrate_once() {
    let home = Home::postgres();
    let stores = join_all((0..8).map(|_| home.open())).await;
    try_join_all(stores.iter().map(|store| store.commit(increment()))).await.unwrap();
    assert_eq!(stores[0].counter("n").await.unwrap(), 8);

    home.sql("insert into mendloop.migrations values (99)");
    let refusal = home.open_with(PostgresOptions::default()).await.err().unwrap();
    assert!(matches!(refusal, StoreError::Newer { found: 99, .. }), "{refusal}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn concurrent_commits_share_a_transaction() {
    let home = Home::postgres();
    let store = home.open().await;
    try_join_all((0..100).map(|_| store.commit(append(&RunId::random(), 0)))).await.unwrap();
    let transactions = home.sql("select count(distinct xmin::text) from mendloop.journal");
    assert!(transactions.parse::<u32>().unwrap() <= 5, "{transactions}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lease_runs_out_on_the_databases_clock_and_its_claims_are_fenced() {
    let home = Home::postgres();
    let store = home.open_with_lease(Duration::from_secs(6)).await;
    let run = RunId::random();
    let claim = granted(&store, &run).await;
    let mut lost = store.lost(&claim);
    assert!((&mut lost).now_or_never().is_none());
    home.sql("update mendloop.holders set lease = '0'");

    assert!(refused(store.commit(under(&claim, append(&run, 0))).await));
    lost.await;

    let again = granted(&store, &run).await;
    assert!(again.inherited && store.lost(&again).now_or_never().is_none());
    store.commit(under(&again, append(&run, 0))).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn in_an_outage_a_commit_waits_and_a_claim_is_given_up() {
    let home = Home::postgres();
    let store = home.open_with_lease(Duration::from_secs(2)).await;
    let claim = granted(&store, &RunId::random()).await;
    home.cut(false);
    let mut commit = store.commit(increment());
    tokio::select! {
        result = &mut commit => panic!("it was answered with {result:?}"),
        () = store.lost(&claim) => {}
    }
    home.cut(true);
    commit.await.unwrap();
    assert_eq!(store.counter("n").await.unwrap(), 1);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn commits_whose_connections_are_cut_apply_once() {
    let home = Home::postgres();
    let store = home.open().await;
    let stop = tokio_util::sync::CancellationToken::new();
    let lanes = (0..8).map(|_| {
        let store = Arc::clone(&store);
        let stop = stop.clone();
        tokio::spawn(async move {
            let mut acknowledged = 0;
            while !stop.is_cancelled() {
                store.commit(increment()).await.unwrap();
                acknowledged += 1;
            }
            acknowledged
        })
    });
    let lanes: Vec<_> = lanes.collect();
    (0..10).for_each(|_| home.cut(true));
    stop.cancel();
    let acknowledged: i64 = try_join_all(lanes).await.unwrap().into_iter().sum();
    assert!(acknowledged > 0);
    assert_eq!(store.counter("n").await.unwrap(), acknowledged);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_damaged_artifact_is_not_handed_out() {
    let home = Home::postgres();
    let store = home.open().await;
    let artifact = store.put_bytes(b"right".into()).await.unwrap();
    home.sql("update mendloop.chunks set bytes = 'wrong'");
    assert!(matches!(store.fetch(&artifact).await, Err(StoreError::Damaged(_))));
}
