//! What every `Store` must do, tried on the owner of a local store and on a caller of its socket.

use std::sync::Arc;

use mendloop_state::*;
use tempfile::TempDir;

/// Two handles on one store.
struct Pair {
    store: Arc<dyn Store>,
    other: Arc<dyn Store>,
    folder: TempDir,
}

async fn open(folder: &TempDir) -> Arc<dyn Store> {
    Arc::new(LocalStore::open(folder.path()).await.unwrap())
}

async fn owner() -> Pair {
    let folder = TempDir::new().unwrap();
    Pair { store: open(&folder).await, other: open(&folder).await, folder }
}

async fn caller() -> Pair {
    let Pair { store, other, folder } = owner().await;
    Pair { store: other, other: store, folder }
}

macro_rules! conformance {
    ($($case:ident),* $(,)?) => {
        mod sled { $(#[tokio::test] async fn $case() { super::$case(super::owner().await).await })* }
        mod socket { $(#[tokio::test] async fn $case() { super::$case(super::caller().await).await })* }
    };
}

conformance!(
    a_journal_takes_entries_only_in_sequence,
    a_refused_commit_writes_nothing,
    a_commit_sent_twice_applies_once,
    a_counter_never_passes_its_limit,
    concurrent_updates_are_all_kept,
    a_claim_has_one_holder_and_fences_the_last,
    scans_page_in_both_directions,
    a_run_has_one_timer,
    a_watch_sees_another_handle_append,
    large_values_and_artifacts_come_back_whole,
    the_store_outlives_either_handle,
);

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

async fn a_journal_takes_entries_only_in_sequence(pair: Pair) {
    let run = RunId::random();
    assert!(refused(pair.store.commit(append(&run, 1)).await));
    pair.store.commit(append(&run, 0)).await.unwrap();
    assert!(refused(pair.store.commit(append(&run, 0)).await));
    pair.other.commit(append(&run, 1)).await.unwrap();
    assert_eq!(pair.store.journal(&run, 0).await.unwrap().len(), 2);
    assert_eq!(pair.store.journal(&run, 1).await.unwrap()[0].at.millis(), 1);
}

async fn a_refused_commit_writes_nothing(pair: Pair) {
    let run = RunId::random();
    let keyed = |len| {
        let mut commit = append(&run, len);
        commit.expect(Table::Keys, "k", None);
        commit.put(Table::Keys, "k", &len).unwrap();
        commit
    };
    pair.store.commit(keyed(0)).await.unwrap();
    assert!(refused(pair.store.commit(keyed(1)).await));
    assert_eq!(pair.store.journal(&run, 0).await.unwrap().len(), 1);
    assert_eq!(pair.store.read::<u64>(Table::Keys, "k").await.unwrap().unwrap().value, 0);
}

async fn a_commit_sent_twice_applies_once(pair: Pair) {
    let mut with_entry = append(&RunId::random(), 0);
    with_entry.write(Write::Add { counter: "n".into(), amount: 10 });
    for commit in [increment(), with_entry] {
        pair.store.commit(commit.clone()).await.unwrap();
        pair.other.commit(commit).await.unwrap();
    }
    assert_eq!(pair.store.counter("n").await.unwrap(), 11);
}

async fn a_counter_never_passes_its_limit(pair: Pair) {
    let tries = (0..64).map(|_| {
        let mut commit = increment();
        commit.require(Precondition::Below { counter: "n".into(), limit: 5 });
        pair.store.commit(commit)
    });
    let results = futures_util::future::join_all(tries).await;
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 5);
    assert_eq!(pair.store.counter("n").await.unwrap(), 5);
}

async fn concurrent_updates_are_all_kept(pair: Pair) {
    let handles = [&pair.store, &pair.other].into_iter().cycle().take(16);
    let updates = handles.map(|store| store.update(Table::Offsets, "k", |n: &mut u32| *n += 1));
    let results = futures_util::future::try_join_all(updates).await.unwrap();
    assert_eq!(results.into_iter().max(), Some(16));
}

async fn a_claim_has_one_holder_and_fences_the_last(Pair { store, other, folder: _folder }: Pair) {
    let run = RunId::random();
    let first = granted(&store, &run).await;
    assert!(!first.inherited);
    assert!(matches!(other.claim(&run).await, Ok(Claimed::Held(_))));
    assert!(matches!(store.claim(&run).await, Ok(Claimed::Held(_))));
    drop(store);

    assert_eq!(other.holder(&run).await.unwrap(), None);
    let second = granted(&other, &run).await;
    assert!(second.inherited);
    let mut stale = append(&run, 0);
    stale.under(&first);
    assert!(refused(other.commit(stale).await));

    other.commit(writing(Write::Release { run: run.clone() })).await.unwrap();
    assert!(!granted(&other, &run).await.inherited);
}

async fn scans_page_in_both_directions(pair: Pair) {
    let mut commit = Commit::default();
    for n in 0..2500u32 {
        commit.put(Table::Keys, &format!("a{n:04}"), &n).unwrap();
    }
    commit.put(Table::Keys, "b", &9999u32).unwrap();
    commit.put(Table::Live, "a", &9999u32).unwrap();
    pair.store.commit(commit).await.unwrap();
    let all = Scan::prefix(Table::Keys, "a");
    assert_eq!(pair.store.list::<u32>(all.clone()).await.unwrap(), (0..2500).collect::<Vec<_>>());
    let last = Scan { reverse: true, limit: 1200, ..all };
    assert_eq!(pair.store.list::<u32>(last).await.unwrap(), (1300..2500).rev().collect::<Vec<_>>());
}

async fn a_run_has_one_timer(pair: Pair) {
    let (a, b, c) = (RunId::random(), RunId::random(), RunId::random());
    for (run, due) in [(&a, Some(5)), (&b, Some(20)), (&c, Some(1)), (&a, Some(30)), (&c, None)] {
        let timer = Write::Timer { run: run.clone(), due: due.map(Timestamp::from_millis) };
        pair.store.commit(writing(timer)).await.unwrap();
    }
    assert_eq!(pair.store.due(Timestamp::from_millis(19), 9).await.unwrap(), []);
    assert_eq!(pair.store.due(Timestamp::from_millis(30), 9).await.unwrap(), [b, a]);
}

async fn a_watch_sees_another_handle_append(pair: Pair) {
    let run = RunId::random();
    let watch = async {
        pair.store.watch(&run, 0).await.unwrap();
        pair.store.journal(&run, 0).await.unwrap().len()
    };
    let (seen, committed) = tokio::join!(watch, pair.other.commit(append(&run, 0)));
    committed.unwrap();
    assert_eq!(seen, 1);
}

async fn large_values_and_artifacts_come_back_whole(pair: Pair) {
    let text = "large ".repeat(100_000);
    let mut commit = Commit::default();
    commit.put(Table::Lessons, "k", &text).unwrap();
    pair.store.commit(commit).await.unwrap();
    assert_eq!(pair.other.read::<String>(Table::Lessons, "k").await.unwrap().unwrap().value, text);
    let unsynced = std::fs::read_dir(pair.folder.path().join("sled/blobs")).unwrap();
    assert_eq!(unsynced.count(), 0);

    let file = pair.folder.path().join("log");
    std::fs::write(&file, &text).unwrap();
    let artifact = pair.store.put_file(&file).await.unwrap();
    assert_eq!(pair.other.put_bytes(text.clone().into()).await.unwrap(), artifact);
    std::fs::remove_file(file).unwrap();
    assert_eq!(std::fs::read_to_string(pair.other.fetch(&artifact).await.unwrap()).unwrap(), text);
}

async fn the_store_outlives_either_handle(Pair { store, other, folder }: Pair) {
    other.commit(increment()).await.unwrap();
    drop(other);
    store.commit(increment()).await.unwrap();
    drop(store);
    assert_eq!(open(&folder).await.counter("n").await.unwrap(), 2);
}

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
    let (owner, caller) = (open(&folder).await, open(&folder).await);
    caller.commit(increment()).await.unwrap();
    assert_eq!(owner.counter("n").await.unwrap(), 1);
}
