//! Recall's quality beside BM25's, and its latency:
//! `cargo bench -p mendloop-repair --bench recall -- [--gitbugs FOLDER] [--loghub FOLDER] [--lessons N]`.

mod baseline;
mod sets;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use mendloop_repair::memory::{self, Found};
use mendloop_state::{Lesson, LocalStore, RunId, Store, Timestamp};

use baseline::Bm25;
use sets::Set;

/// Loghub's systems that have nothing to do with Hadoop.
const UNRELATED: [&str; 4] = ["Apache", "BGL", "Linux", "OpenStack"];

fn option(name: &str) -> Option<String> {
    std::env::args().skip_while(|argument| argument != name).nth(1)
}

async fn store_of(texts: &[String]) -> (tempfile::TempDir, Arc<dyn Store>) {
    let folder = tempfile::tempdir().unwrap();
    let store: Arc<dyn Store> = Arc::new(LocalStore::open(folder.path()).await.unwrap());
    let lesson = |(text, number): (&String, u64)| {
        let run = RunId::parse(&format!("{number:012x}")).unwrap();
        Lesson {
            fingerprint: number.to_string(),
            failure: text.lines().next().unwrap_or_default().into(),
            text: Some(text.clone()),
            // Without a fix it would teach nothing, and never be recalled.
            fix: Some(String::new()),
            ..Lesson::new(run, Timestamp::from_millis(number))
        }
    };
    for (batch, first) in texts.chunks(2000).zip((0..).step_by(2000)) {
        memory::keep(&store, &Vec::from_iter(batch.iter().zip(first..).map(lesson))).await.unwrap();
    }
    (folder, store)
}

/// Prints how often a right lesson is among the first `top`.
async fn compare(name: &str, sets: &[Set], top: usize) {
    let numbers =
        |found: Vec<Found>| Vec::from_iter(found.iter().map(|it| it.lesson.at.millis() as usize));
    let mut hits = [0; 4];
    for set in sets {
        let (_folder, store) = store_of(&set.lessons).await;
        let [plain, stemmed] = [false, true].map(|stems| Bm25::of(&set.lessons, stems));
        for (query, wanted) in &set.queries {
            let searched = numbers(memory::search(&store, query, top).await.unwrap());
            let recalled = numbers(memory::similar(&store, query).await.unwrap());
            for (hits, ranking) in
                hits.iter_mut().zip([plain.rank(query), stemmed.rank(query), searched, recalled])
            {
                *hits +=
                    usize::from(ranking.iter().take(top).any(|number| wanted.contains(number)));
            }
        }
    }
    let lessons: usize = sets.iter().map(|set| set.lessons.len()).sum();
    let queries: usize = sets.iter().map(|set| set.queries.len()).sum();
    let [plain, stemmed, searched, recalled] =
        hits.map(|hits| format!("{hits} ({:.0}%)", 100.0 * hits as f64 / queries as f64));
    println!("{name}: {lessons} lessons, {queries} queries, top {top}");
    println!("  BM25 {plain}, stemmed BM25 {stemmed}, search {searched}, recall {recalled}");
}

/// Times the set's queries among `size` lessons, each a title and ten lines drawn from all of its own.
async fn time(set: &Set, size: usize) {
    let mut random = fastrand::Rng::with_seed(1);
    let titles: Vec<&str> = set.lessons.iter().filter_map(|text| text.lines().next()).collect();
    let lines: Vec<&str> = set.lessons.iter().flat_map(|text| text.lines()).collect();
    let mut draw = |from: &[&str]| format!("{:.300}\n", from[random.usize(..from.len())]);
    let text = |_| draw(&titles) + &String::from_iter((0..10).map(|_| draw(&lines)));
    let (_folder, store) = store_of(&Vec::from_iter((0..size).map(text))).await;
    let mut times = Vec::new();
    for (query, _) in &set.queries {
        let began = Instant::now();
        memory::similar(&store, query).await.unwrap();
        times.push(began.elapsed());
    }
    times.sort_unstable();
    let [median, slowest] = [times.len() / 2, times.len() - 1].map(|place| times[place]);
    println!("Among {size} lessons: median {median:.1?}, slowest {slowest:.1?}");
}

#[tokio::main]
async fn main() {
    let [gitbugs, loghub] = ["--gitbugs", "--loghub"].map(|name| option(name).map(PathBuf::from));
    let size = option("--lessons").map_or(100_000, |size| size.parse().expect("it is a number"));
    compare("Captured failures", &sets::captured(), 1).await;
    if let Some(folder) = &loghub {
        compare("Loghub", &[sets::loghub(folder, |_| true)], 1).await;
    }
    let Some(folder) = gitbugs else {
        return println!("Give --gitbugs for duplicate reports and for times.");
    };
    let reports = [sets::gitbugs(&folder)];
    compare("Hadoop's duplicate reports", &reports, 3).await;
    if let Some(folder) = &loghub {
        let (_folder, store) = store_of(&reports[0].lessons).await;
        let messages = sets::loghub(folder, |system| UNRELATED.contains(&system)).lessons;
        let mut silent = 0;
        for message in &messages {
            silent += usize::from(memory::similar(&store, message).await.unwrap().is_empty());
        }
        println!("  {silent} of {} messages of other systems recall none of them", messages.len());
    }
    time(&reports[0], size).await;
}
