//! What only the local store has to do.

use crate::*;

#[tokio::test]
async fn a_newer_store_is_refused_untouched() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("format"), "9\n").unwrap();
    let refusal = LocalStore::open(folder.path()).await.err().unwrap();
    assert!(refusal.to_string().contains("upgrade mendloop"), "{refusal}");
    assert!(!folder.path().join("sled").exists());
}

#[tokio::test]
async fn a_path_too_long_for_a_socket_is_still_shared() {
    let folder = tempfile::Builder::new().prefix(&"long".repeat(40)).tempdir().unwrap();
    let pair = Pair::at(Home { folder, database: None }).await;
    let owner = &pair.store;
    let caller = &pair.other;
    caller.commit(increment()).await.unwrap();
    assert_eq!(owner.counter("n").await.unwrap(), 1);
}

#[tokio::test]
async fn large_values_are_in_synced_files_which_go_when_they_are_replaced() {
    let pair = Pair::local().await;
    for text in ["old ", "new "] {
        let set = |row: &mut String| *row = text.repeat(100_000);
        pair.store.update(Table::Notes, "k", set).await.unwrap();
        // A tidy closes the pack, so the next value starts another.
        pair.store.tidy(mendloop_state::Timestamp::default()).await.unwrap();
    }
    let files = |name| std::fs::read_dir(pair.home.folder.path().join(name)).unwrap().count();
    assert_eq!((files("sled/blobs"), files("values")), (0, 2));
    pair.store.tidy(a_moment_between().await).await.unwrap();
    assert_eq!(files("values"), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn callers_see_nothing_of_an_owner_that_exits_in_the_middle_of_their_requests() {
    for _ in 0..30 {
        let folder = TempDir::new().unwrap();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let path = folder.path().to_owned();
        let owner =
            runtime.spawn(async move { LocalStore::open(&path).await }).await.unwrap().unwrap();
        let caller = LocalStore::open(folder.path()).await.unwrap();
        let reads = futures_util::future::try_join_all((0..32).map(|_| async {
            for _ in 0..20 {
                caller.counters("").await?;
            }
            Ok::<_, mendloop_state::StoreError>(())
        }));
        let exit = async {
            caller.counters("").await.unwrap();
            runtime.shutdown_background();
            drop(owner);
        };
        tokio::join!(reads, exit).0.unwrap();
    }
}
