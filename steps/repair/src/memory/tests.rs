//! The index and the ranking, on a real store.

#[path = "../../benches/labelled.rs"]
mod labelled;

use std::sync::Arc;

use labelled::{Set, lesson};
use mendloop_state::{Lesson, LocalStore, Scan, Store, Table};

use super::{forget, keep, search, similar};

async fn store_of(lessons: &[Lesson]) -> (tempfile::TempDir, Arc<dyn Store>) {
    let folder = tempfile::tempdir().unwrap();
    let store: Arc<dyn Store> = Arc::new(LocalStore::open(folder.path()).await.unwrap());
    keep(&store, lessons).await.unwrap();
    (folder, store)
}

fn lessons(set: &Set) -> Vec<Lesson> {
    set.patterns().iter().enumerate().map(|(number, it)| lesson(number, it.texts())).collect()
}

#[tokio::test]
async fn recurrences_find_their_lesson_and_unrelated_failures_find_none() {
    let set = Set::read();
    let (_folder, store) = store_of(&lessons(&set)).await;
    let mut results = Vec::new();
    for (name, part) in [("tuning", &set.tuning), ("held out", &set.held_out)] {
        let mut missed = Vec::new();
        let mut invented = Vec::new();
        let mut related = 0;
        for (query, wanted) in part.queries() {
            let found = similar(&store, query).await.unwrap();
            let is_there = found.iter().take(3).any(|it| it.lesson.pattern.as_deref() == wanted);
            related += usize::from(wanted.is_some());
            missed.extend((wanted.is_some() && !is_there).then_some(query));
            invented.extend((wanted.is_none() && !found.is_empty()).then_some(query));
        }
        eprintln!("{name}: missed {missed:#?} of {related}; invented {invented:#?}");
        results.push((missed.len(), invented.len()));
    }
    // The figures in docs/memory.md.
    assert!(matches!(results[..], [(0, ..=7), (..=22, ..=2)]), "{results:?}");
}

#[tokio::test]
async fn one_lesson_alone_is_recalled_for_its_pattern_and_for_nothing_else() {
    let set = Set::read();
    let (_folder, store) = store_of(&lessons(&set)[..1]).await;
    for query in &set.tuning.lesson[0].recurrences {
        assert_eq!(similar(&store, query).await.unwrap().len(), 1, "{query}");
    }
    for query in set.tuning.unrelated.iter().chain(&set.held_out.unrelated) {
        assert!(similar(&store, query).await.unwrap().is_empty(), "{query}");
    }
}

#[tokio::test]
async fn a_changed_lesson_is_found_by_its_new_words_and_a_forgotten_one_leaves_no_posting() {
    let first = lesson(1, ["gearbox jammed", "jam", "grit", "clean"].map(String::from));
    let (_folder, store) = store_of(std::slice::from_ref(&first)).await;
    keep(&store, &[Lesson { failure: "piston jammed".into(), ..first.clone() }]).await.unwrap();
    for (query, hits) in [("gearbox", 0), ("pistons", 1), ("jam", 1), ("", 1)] {
        assert_eq!(search(&store, query, 5).await.unwrap().len(), hits, "{query}");
    }
    assert!(forget(&store, &first.run).await.unwrap());
    assert!(store.scan(Scan::prefix(Table::Terms, "")).await.unwrap().is_empty());
    assert!(store.counters("memory/").await.unwrap().iter().all(|(_, count)| *count == 0));
}
