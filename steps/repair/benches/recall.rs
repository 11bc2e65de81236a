//! Recall's quality and latency: `cargo bench -p mendloop-steps --bench recall [-- LESSONS]`.
//!
//! The labelled lessons are the oldest. The rest are made of words drawn with Zipf's law from a
//! vocabulary in which every tenth word is one of the set's, so queries meet long posting lists.

mod labelled;

use std::sync::Arc;
use std::time::{Duration, Instant};

use mendloop_repair::memory;
use mendloop_state::{Lesson, LocalStore, Scan, Store, Table};

use labelled::{Set, lesson};

const VOCABULARY: usize = 20_000;

fn vocabulary(set: &Set, random: &mut fastrand::Rng) -> Vec<String> {
    let text = set.patterns().iter().flat_map(|it| it.texts()).collect::<Vec<_>>().join(" ");
    let mut real: Vec<&str> = text.split(|c: char| !c.is_alphabetic()).collect();
    real.sort_unstable();
    real.dedup();
    random.shuffle(&mut real);
    let word = |rank: usize| match real.get(rank / 10).filter(|_| rank.is_multiple_of(10)) {
        Some(word) => (*word).to_owned(),
        None => (0..7).map(|_| random.lowercase()).collect(),
    };
    (0..VOCABULARY).map(word).collect()
}

/// Prints each part's quality, and gives each query's time, shortest first.
async fn measure(store: &Arc<dyn Store>, set: &Set) -> Vec<Duration> {
    let mut times = Vec::new();
    for (name, part) in [("tuning", &set.tuning), ("held out", &set.held_out)] {
        let [mut first, mut three, mut related, mut silent, mut unrelated, mut searched] = [0; 6];
        for (query, wanted) in part.queries() {
            let began = Instant::now();
            let found = memory::similar(store, query).await.unwrap();
            times.push(began.elapsed());
            let rank = found.iter().position(|it| it.lesson.pattern.as_deref() == wanted);
            first += usize::from(rank == Some(0));
            three += usize::from(rank.is_some_and(|rank| rank < 3));
            let listed = memory::search(store, query, 3).await.unwrap();
            searched += usize::from(listed.iter().any(|it| it.lesson.pattern.as_deref() == wanted));
            related += usize::from(wanted.is_some());
            silent += usize::from(wanted.is_none() && found.is_empty());
            unrelated += usize::from(wanted.is_none());
        }
        println!(
            "  {name}: first {first}/{related}, top three {three}/{related}, unrelated with no answer {silent}/{unrelated}; top three of a search {searched}/{related}"
        );
    }
    times.sort_unstable();
    times
}

#[tokio::main]
async fn main() {
    let wanted = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(100_000);
    let set = Set::read();
    let mut random = fastrand::Rng::with_seed(1);
    let folder = tempfile::tempdir().unwrap();
    let words = vocabulary(&set, &mut random);
    let store: Arc<dyn Store> = Arc::new(LocalStore::open(folder.path()).await.unwrap());
    let mut text = |length: usize| {
        let word = |_| words[(VOCABULARY as f64).powf(random.f64()) as usize - 1].as_str();
        (0..length).map(word).collect::<Vec<_>>().join(" ")
    };

    let patterns = set.patterns();
    let mut stored = 0;
    for size in [patterns.len(), wanted / 100, wanted] {
        while stored < size {
            let make = |number: usize| match patterns.get(number) {
                Some(pattern) => lesson(number, pattern.texts()),
                None => lesson(number, [6, 3, 9, 4].map(&mut text)),
            };
            let batch: Vec<Lesson> = (stored..size.min(stored + 500)).map(make).collect();
            memory::keep(&store, &batch).await.unwrap();
            stored += batch.len();
        }
        println!("{stored} lessons");
        let times = measure(&store, &set).await;
        let began = Instant::now();
        store.list::<Lesson>(Scan::prefix(Table::Lessons, "")).await.unwrap();
        let all = began.elapsed();
        let median = times[times.len() / 2];
        println!(
            "  recall: median {median:.1?}, p99 {:.1?}, slowest {:.1?}; reading every lesson: {all:.1?} ({:.1} times the median)",
            times[times.len() * 99 / 100],
            times[times.len() - 1],
            all.as_secs_f64() / median.as_secs_f64(),
        );
    }
}
