//! Journals, rows, counters and artifacts.

use crate::*;

conformance!(
    a_journal_takes_entries_only_in_sequence,
    a_refused_commit_writes_nothing,
    a_commit_sent_twice_applies_once,
    a_counter_never_passes_its_limit,
    concurrent_updates_are_all_kept,
    scans_page_in_both_directions,
    large_values_and_artifacts_come_back_whole,
    the_store_outlives_either_handle,
    keys_hold_any_text_and_sort_by_their_bytes,
    counters_saturate_list_and_clear,
    a_conflict_names_its_precondition_and_spares_its_neighbours,
    commits_that_cross_each_other_all_land,
    a_long_journal_comes_in_pages,
    an_artifact_is_discarded_only_if_it_was_not_put_again,
    tidying_loses_nothing,
);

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

async fn large_values_and_artifacts_come_back_whole(pair: Pair) {
    let text = "large ".repeat(100_000);
    let mut commit = Commit::default();
    commit.put(Table::Notes, "k", &text).unwrap();
    pair.store.commit(commit).await.unwrap();
    assert_eq!(pair.other.read::<String>(Table::Notes, "k").await.unwrap().unwrap().value, text);

    let file = pair.home.folder.path().join("log");
    std::fs::write(&file, &text).unwrap();
    let artifact = pair.store.put_file(&file).await.unwrap();
    assert_eq!(pair.other.put_bytes(text.clone().into()).await.unwrap(), artifact);
    std::fs::remove_file(file).unwrap();
    assert_eq!(std::fs::read_to_string(pair.other.fetch(&artifact).await.unwrap()).unwrap(), text);
}

async fn the_store_outlives_either_handle(Pair { store, other, home }: Pair) {
    other.commit(increment()).await.unwrap();
    drop(other);
    store.commit(increment()).await.unwrap();
    drop(store);
    assert_eq!(home.open().await.counter("n").await.unwrap(), 2);
}

async fn keys_hold_any_text_and_sort_by_their_bytes(pair: Pair) {
    let long: String = (0..9000).map(|_| fastrand::alphanumeric()).collect();
    let longer = format!("x{long}/more");
    let long = format!("x{long}");
    let keys = ["", "%", "B", "_", "a", "a\0b", "a'; --", &long, &longer, "é"];
    let mut commit = Commit::default();
    for key in keys {
        commit.expect(Table::Notes, key, None);
        commit.put(Table::Notes, key, &key).unwrap();
        commit.write(Write::Add { counter: key.into(), amount: key.len() as i64 });
    }
    pair.store.commit(commit).await.unwrap();
    let found = async |scan| {
        let rows = pair.other.scan(scan).await.unwrap();
        rows.into_iter().map(|(key, _)| key).collect::<Vec<_>>()
    };
    let prefix = |prefix| Scan::prefix(Table::Notes, prefix);
    let all = found(prefix("")).await;
    assert_eq!((&all[..7], all.len(), &all[9][..]), (&keys.map(String::from)[..7], 10, "é"));
    assert_eq!(found(prefix("%")).await, ["%"]);
    assert_eq!(found(Scan { after: Some("a".into()), ..prefix("a") }).await, ["a\0b", "a'; --"]);
    assert_eq!(found(Scan { after: Some("B".into()), ..prefix("a") }).await.len(), 3);
    assert!(found(Scan { after: Some("B".into()), reverse: true, ..prefix("a") }).await.is_empty());
    assert_eq!(found(prefix(&long)).await.len(), 2);
    assert_eq!(found(prefix(&longer)).await, [&longer[..]]);
    assert_eq!(pair.other.read::<String>(Table::Notes, &long).await.unwrap().unwrap().value, long);
    assert_eq!(pair.other.counters(&longer).await.unwrap(), [(longer.clone(), 9006)]);
}

async fn counters_saturate_list_and_clear(pair: Pair) {
    for (counter, amount) in [("a/1", i64::MAX), ("a/1", 5), ("a/2", -3), ("a/3", 1), ("b", 1)] {
        pair.store.commit(writing(Write::Add { counter: counter.into(), amount })).await.unwrap();
    }
    pair.store.commit(writing(Write::Clear { counter: "a/3".into() })).await.unwrap();
    let listed = pair.other.counters("a/").await.unwrap();
    assert_eq!(listed, [("a/1".into(), i64::MAX), ("a/2".into(), -3)]);
}

async fn a_conflict_names_its_precondition_and_spares_its_neighbours(pair: Pair) {
    let runs: Vec<RunId> = (0..40).map(|_| RunId::random()).collect();
    let commits = runs.iter().zip(0..).map(|(run, n)| {
        let mut commit = append(run, 0);
        commit.require(Precondition::Below { counter: "n".into(), limit: n % 2 });
        pair.store.commit(commit)
    });
    let results = futures_util::future::join_all(commits).await;
    for (n, (run, result)) in runs.iter().zip(results).enumerate() {
        let failed = matches!(result, Err(StoreError::Conflict(Precondition::Below { .. })));
        assert_eq!(failed, n % 2 == 0);
        assert_eq!(pair.other.journal(run, 0).await.unwrap().len(), n % 2);
    }
}

async fn commits_that_cross_each_other_all_land(pair: Pair) {
    let cross = async |store: &Arc<dyn Store>, names: [&str; 2]| {
        for _ in 0..50 {
            let mut commit = Commit::default();
            for name in names {
                commit.write(Write::Add { counter: name.into(), amount: 1 });
            }
            store.commit(commit).await.unwrap();
        }
    };
    tokio::join!(cross(&pair.store, ["a", "b"]), cross(&pair.other, ["b", "a"]));
    assert_eq!(pair.store.counters("").await.unwrap(), [("a".into(), 100), ("b".into(), 100)]);
}

async fn a_long_journal_comes_in_pages(pair: Pair) {
    let run = RunId::random();
    let note = Some("x".repeat(400_000));
    let entry = Entry { at: Timestamp::now(), events: vec![Event::Retried { from: vec![], note }] };
    for len in 0..7 {
        let mut commit = Commit::default();
        commit.append(&run, len, &entry).unwrap();
        pair.store.commit(commit).await.unwrap();
    }
    for (from, len) in [(0, 3), (3, 3), (6, 1), (7, 0)] {
        assert!(pair.other.journal(&run, from).await.unwrap() == vec![entry.clone(); len]);
    }
}

async fn an_artifact_is_discarded_only_if_it_was_not_put_again(pair: Pair) {
    let bytes: Vec<u8> = (0..2_500_000u32).map(|n| (n % 251) as u8).collect();
    let large = pair.store.put_bytes(bytes.clone()).await.unwrap();
    let empty = pair.store.put_bytes(Vec::new()).await.unwrap();
    assert_eq!(std::fs::read(pair.other.fetch(&empty).await.unwrap()).unwrap(), b"");
    assert_eq!(pair.other.artifacts(Timestamp::from_millis(1)).await.unwrap(), []);
    let before = a_moment_between().await;
    assert_eq!(pair.other.artifacts(before).await.unwrap().len(), 2);

    pair.store.put_bytes(bytes.clone()).await.unwrap();
    for artifact in [&large, &empty] {
        pair.other.discard(artifact, before).await.unwrap();
    }
    assert!(pair.other.fetch(&empty).await.is_err());
    assert!(std::fs::read(pair.other.fetch(&large).await.unwrap()).unwrap() == bytes);
}

async fn tidying_loses_nothing(pair: Pair) {
    for text in ["old ", "new "] {
        let set = |row: &mut String| *row = text.repeat(5000);
        pair.store.update(Table::Notes, "k", set).await.unwrap();
    }
    let run = RunId::random();
    let before = a_moment_between().await;
    let claim = granted(&pair.store, &run).await;
    let recent = increment();
    pair.store.commit(recent.clone()).await.unwrap();
    pair.other.tidy(before).await.unwrap();

    pair.store.commit(recent).await.unwrap();
    assert_eq!(pair.store.counter("n").await.unwrap(), 1);
    pair.store.commit(under(&claim, append(&run, 0))).await.unwrap();
    let row = pair.store.read::<String>(Table::Notes, "k").await.unwrap().unwrap();
    assert!(row.value == "new ".repeat(5000));
}
