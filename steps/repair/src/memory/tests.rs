//! The index and the ranking, on a real store.

use std::collections::BTreeSet;
use std::sync::Arc;

use mendloop_state::{Commit, Lesson, LocalStore, RunId, Scan, Store, Table, Timestamp, Write};

use super::{Found, excerpt, forget, gist, keep, search, similar};

fn lesson(number: u64, failure: &str, output: &str) -> Lesson {
    let run = RunId::parse(&format!("{number:012x}")).unwrap();
    Lesson {
        fingerprint: number.to_string(),
        failure: failure.into(),
        detail: Some(gist(output)),
        text: Some(excerpt(output)),
        fix: Some("Mend it".into()),
        ..Lesson::new(run, Timestamp::from_millis(number))
    }
}

async fn store_of(lessons: &[Lesson]) -> (tempfile::TempDir, Arc<dyn Store>) {
    let folder = tempfile::tempdir().unwrap();
    let store: Arc<dyn Store> = Arc::new(LocalStore::open(folder.path()).await.unwrap());
    keep(&store, lessons).await.unwrap();
    (folder, store)
}

fn numbers(found: Vec<Found>) -> Vec<u64> {
    found.iter().map(|found| found.lesson.at.millis()).collect()
}

async fn keys(store: &Arc<dyn Store>) -> Vec<String> {
    let rows = store.scan(Scan::prefix(Table::Terms, "")).await.unwrap();
    rows.into_iter().map(|(key, _)| key).collect()
}

#[tokio::test]
async fn a_report_is_recalled_by_the_middle_of_its_body() {
    let body = format!(
        "Seen twice.\nThe ledger compactor drops tombstones during rotation.\n{}",
        "Thanks for looking.\n".repeat(9)
    );
    let (_folder, store) =
        store_of(&[lesson(1, "Rows come back", &body), lesson(2, "Slow start", "")]).await;
    assert_eq!(numbers(search(&store, "tombstone", 3).await.unwrap()), [1]);
    let again = "Deleted rows come back after a rotation\nIs the compactor losing tombstones?";
    assert_eq!(numbers(similar(&store, again).await.unwrap()), [1]);
}

#[tokio::test]
async fn the_place_of_an_error_counts_for_more_than_its_data() {
    let trace = |function: &str, tenant: &str| {
        format!(
            "Traceback (most recent call last):\n  File \"/srv/shop.py\", line 3, in {function}\n    go()\nLookupError: no row for /data/{tenant}"
        )
    };
    let lessons = [("price", "a1"), ("tax", "b2")].into_iter().zip(1..);
    let lessons =
        lessons.map(|((function, tenant), n)| lesson(n, "LookupError", &trace(function, tenant)));
    let (_folder, store) = store_of(&lessons.collect::<Vec<_>>()).await;
    assert_eq!(numbers(similar(&store, &trace("price", "b2")).await.unwrap()), [1, 2]);
}

#[tokio::test]
async fn what_all_outputs_of_a_tool_share_recalls_nothing() {
    let output = |complaint: &str| {
        format!(
            "===== test session starts =====\nplatform linux -- Python 3.12.1, runner-8.0\nrootdir: /srv/shop\nplugins: cover-4.1, speed-2.2\ncollected 31 items\n{complaint}\n"
        )
    };
    let first = output("ConnectionError: the broker refused the handshake");
    let (_folder, store) = store_of(&[lesson(1, "make test fails", &first)]).await;
    for other in [&output("ZeroDivisionError: division by zero"), "error: the disk is full", ""] {
        assert!(similar(&store, other).await.unwrap().is_empty(), "{other}");
    }
    let again = output("ConnectionError: handshake refused by broker 2");
    assert_eq!(numbers(similar(&store, &again).await.unwrap()), [1]);
}

#[tokio::test]
async fn a_lesson_that_teaches_nothing_is_searched_and_not_recalled() {
    let (_folder, store) =
        store_of(&[Lesson { fix: None, ..lesson(1, "gearbox jammed", "") }]).await;
    assert_eq!(search(&store, "gearbox jammed", 3).await.unwrap().len(), 1);
    assert!(similar(&store, "gearbox jammed").await.unwrap().is_empty());
}

#[tokio::test]
async fn the_oldest_lesson_is_found_by_common_words_and_forgotten_ones_leave_no_posting() {
    let failure = |number: u64| {
        ["valve jammed", "valve leaks", "piston jammed"][(number.min(1) + number % 2) as usize]
    };
    let lessons: Vec<Lesson> = (0..600).map(|number| lesson(number, failure(number), "")).collect();
    let (_folder, store) = store_of(&lessons).await;
    assert_eq!(numbers(search(&store, "jammed valves", 1).await.unwrap()), [0]);

    keep(&store, &[lesson(0, "gearbox worn", "")]).await.unwrap();
    for (query, hits) in [("gearbox", 1), ("valve", 299), ("jam", 300), ("", 600)] {
        assert_eq!(search(&store, query, 1000).await.unwrap().len(), hits, "{query}");
    }
    for lesson in &lessons {
        assert!(forget(&store, &lesson.run).await.unwrap());
    }
    assert_eq!(keys(&store).await, ["totals"]);
}

#[tokio::test]
async fn lessons_that_are_stored_at_once_are_all_found() {
    let (_folder, store) = store_of(&[]).await;
    let lessons: Vec<_> = (0..8).map(|number| [lesson(number, "valve jammed", "")]).collect();
    futures_util::future::try_join_all(lessons.iter().map(|one| keep(&store, one))).await.unwrap();
    assert_eq!(search(&store, "valve", 10).await.unwrap().len(), 8);
}

#[tokio::test]
async fn an_earlier_release_s_index_is_replaced_at_the_first_search() {
    let (_folder, store) = store_of(&[]).await;
    let old = Lesson { text: None, ..lesson(0, "gearbox jammed", "") };
    let lists = BTreeSet::from(["all/", "word/gearbox/", "pair/gearbox jam/"]);
    let mut commit = Commit::default();
    commit.put(Table::Lessons, old.run.as_str(), &old).unwrap();
    commit.put(Table::Terms, &format!("lists/{}", old.run), &lists).unwrap();
    for list in lists {
        commit.put(Table::Terms, &format!("{list}ffffffffffff{}", old.run), &true).unwrap();
    }
    for counter in ["memory/lessons", "memory/word/gearbox"] {
        commit.write(Write::Add { counter: counter.into(), amount: 1 });
    }
    store.commit(commit).await.unwrap();

    assert_eq!(numbers(search(&store, "gearbox", 3).await.unwrap()), [0]);
    assert_eq!(store.counters("memory/").await.unwrap(), [("memory/lessons".into(), 1)]);
    assert!(forget(&store, &old.run).await.unwrap());
    assert_eq!(keys(&store).await, ["totals"]);
}
