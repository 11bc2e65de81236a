//! Finds lessons by their terms, with BM25.
//!
//! A query reads whole lists, the shortest first, up to a bound. So an old lesson is found as easily
//! as a new one, and only the terms that say least are ever left out.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::try_join_all;
use mendloop_state::{Lesson, Store, StoreError, Table};
use schemars::JsonSchema;
use serde::Serialize;

use super::index;
use super::postings::{self, List, Posting};
use super::words::{self, PART};

/// Okapi BM25's usual constants: for a term's frequency in a lesson, for length, and for its frequency in the query.
const K1: f32 = 1.2;
const B: f32 = 0.75;
const K3: f32 = 8.0;
/// So many more lessons are taken to lack each term, so that among a few lessons every term counts.
const UNSEEN_LESSONS: f32 = 30.0;
/// The least that the telling terms of a failure must score for a lesson to be worth a run's attention.
const THRESHOLD: f32 = 2.0;
const MAX_POSTINGS: u32 = 300_000;
const CANDIDATES: usize = 20;

/// A lesson that answers a query.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Found {
    #[serde(flatten)]
    pub lesson: Lesson,
    /// Its BM25 score over the square root of the query's weight. Zero if there was no query.
    pub score: f32,
    /// The stems and names that it shares with the query, the rarest first.
    pub matched: Vec<String>,
}

/// The lessons that best match a person's words. With no words, the newest.
pub async fn search(
    store: &Arc<dyn Store>,
    query: &str,
    limit: usize,
) -> Result<Vec<Found>, StoreError> {
    if query.trim().is_empty() {
        let newest = index::listed(store, index::BY_AGE.into(), limit).await?.into_iter();
        let plain = |lesson| Found { lesson, score: 0.0, matched: Vec::new() };
        return Ok(newest.map(plain).collect());
    }
    ranked(store, query, limit, false).await
}

/// The lessons that are close enough to a failure's text to suggest, one for each fingerprint.
pub async fn similar(store: &Arc<dyn Store>, failure: &str) -> Result<Vec<Found>, StoreError> {
    let mut found = ranked(store, failure, CANDIDATES, true).await?;
    let mut seen = HashSet::new();
    found.retain(|found| seen.insert(found.lesson.fingerprint.clone()));
    Ok(found)
}

/// One term of a query.
struct Term<'a> {
    text: &'a str,
    weight: f32,
    /// It is from the lines that say what went wrong, and not from what every such output has.
    tells: bool,
    postings: Vec<Posting>,
}

async fn ranked(
    store: &Arc<dyn Store>,
    text: &str,
    limit: usize,
    is_recall: bool,
) -> Result<Vec<Found>, StoreError> {
    index::upgrade(store).await?;
    let totals = postings::totals(store).await?;
    if totals.lessons == 0 {
        return Ok(Vec::new());
    }
    let (query, telling) = words::query(text);
    let reads: Vec<_> = query.keys().map(|term| List::of(store, term)).collect();
    let mut lists: Vec<_> = query.iter().zip(try_join_all(reads).await?).collect();
    lists.sort_by_key(|(_, list)| list.count);

    let all = totals.lessons as f32 + UNSEEN_LESSONS;
    let idf = |having: u32| ((all + 1.0) / (having.max(1) as f32 + 0.5)).ln().max(0.0);
    let mut terms = Vec::new();
    let mut reads = Vec::new();
    let mut read = 0;
    for ((text, frequency), list) in lists {
        if read > 0 && read + list.count > MAX_POSTINGS {
            break;
        }
        read += list.count;
        let frequency = *frequency as f32;
        // A term that one lesson has weighs 1, so the threshold means the same at any size.
        let weight = idf(list.count) / idf(1) * frequency * (K3 + 1.0) / (frequency + K3);
        terms.push(Term { text, weight, tells: telling.contains_key(text), postings: Vec::new() });
        reads.push(list.whole(store, text));
    }
    for (term, postings) in terms.iter_mut().zip(try_join_all(reads).await?) {
        term.postings = postings;
    }

    let best = best(&terms, &totals, limit, is_recall);
    let reads: Vec<_> =
        best.iter().map(|(number, score)| found(store, &terms, *number, *score)).collect();
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

/// The numbers and scores of the best lessons. The one that changed last wins a tie.
fn best(
    terms: &[Term],
    totals: &postings::Totals,
    limit: usize,
    is_recall: bool,
) -> Vec<(u32, f32)> {
    let usual_length = totals.length as f32 / totals.lessons as f32;
    // For each lesson, and for the query itself: the sum over all terms, and over those that tell.
    let mut sums = vec![(0.0, 0.0); totals.next as usize];
    let mut whole = (0.0, 0.0);
    for term in terms {
        let add = |sum: &mut (f32, f32), score: f32| {
            sum.0 += score;
            sum.1 += if term.tells { score } else { 0.0 };
        };
        add(&mut whole, term.weight);
        for posting in term.postings.iter().filter(|posting| posting.teaches || !is_recall) {
            let frequency = f32::from(posting.frequency);
            let saturation = K1 * (1.0 - B + B * f32::from(posting.length) / usual_length);
            if let Some(sum) = sums.get_mut(posting.number as usize) {
                add(sum, term.weight * frequency * (K1 + 1.0) / (frequency + saturation));
            }
        }
    }
    let scale = whole.0.max(1.0).sqrt();
    let least = if is_recall { THRESHOLD * whole.1.max(1.0).sqrt() } else { 0.0 };
    let mut best: Vec<(u32, f32)> = (0..)
        .zip(sums)
        .filter(|(_, sum)| sum.0 > 0.0 && sum.1 >= least)
        .map(|(number, sum)| (number, sum.0 / scale))
        .collect();
    let order =
        |one: &(u32, f32), other: &(u32, f32)| other.1.total_cmp(&one.1).then(other.0.cmp(&one.0));
    if best.len() > limit {
        best.select_nth_unstable_by(limit, order);
        best.truncate(limit);
    }
    best.sort_by(order);
    best
}

async fn found(
    store: &Arc<dyn Store>,
    terms: &[Term<'_>],
    number: u32,
    score: f32,
) -> Result<Option<Found>, StoreError> {
    let Some(run) = postings::run_of(store, number).await? else {
        return Ok(None);
    };
    let stored = store.read::<Lesson>(Table::Lessons, run.as_str()).await?;
    let matched = (terms.iter().filter(|term| !term.text.starts_with(PART)))
        .filter(|term| {
            term.postings.binary_search_by_key(&number, |posting| posting.number).is_ok()
        })
        .map(|term| term.text.to_owned())
        .collect();
    Ok(stored.map(|stored| Found { lesson: stored.value, score, matched }))
}
