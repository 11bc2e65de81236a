//! Finds lessons by their words: postings give candidates, and BM25 ranks those.
//!
//! A query reads a bounded number of rows, however many lessons there are.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::try_join_all;
use mendloop_state::{Lesson, RunId, Store, StoreError};
use schemars::JsonSchema;
use serde::Serialize;

use super::index;
use super::words::{Term, Terms, gist, rarity, terms};

const K1: f32 = 2.5;
const B: f32 = 0.3;
const USUAL_LENGTH: f32 = 15.0;
/// One shared word that is no term of art may be chance.
const LONE_WORD: f32 = 0.55;
/// For a lesson that is about other kinds of failure than the query.
const OTHER_KIND: f32 = 0.75;
const UNSEEN_LESSONS: usize = 30;
/// The least score that is worth a run's attention.
const THRESHOLD: f32 = 0.75;

const MAX_LISTS: usize = 32;
const POSTINGS_READ: usize = 200;
/// Of a list that is too long to read whole, which says little anyway.
const NEWEST_READ: usize = 40;
const CANDIDATES: usize = 40;

/// A lesson that answers a query.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Found {
    #[serde(flatten)]
    pub lesson: Lesson,
    /// Its BM25 score over the square root of the query's weight. Zero if there was no query.
    pub score: f32,
    /// The stems, and kinds of failure, that it shares with the query.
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
    let mut found = ranked(store, query, limit.max(CANDIDATES), false).await?;
    found.truncate(limit);
    Ok(found)
}

/// The lessons that are close enough to a failure's text to suggest, one for each fingerprint.
pub async fn similar(store: &Arc<dyn Store>, failure: &str) -> Result<Vec<Found>, StoreError> {
    let mut found = ranked(store, &gist(failure), CANDIDATES, true).await?;
    let mut seen = HashSet::new();
    found.retain(|found| found.score >= THRESHOLD && seen.insert(found.lesson.fingerprint.clone()));
    Ok(found)
}

/// A text's terms, weighted by how rare they are among the lessons, and those too common to read whole.
async fn weigh(store: &Arc<dyn Store>, text: &str) -> Result<(Terms, BTreeSet<Term>), StoreError> {
    let plain = terms(text);
    let all = store.counter(index::LESSONS).await?;
    let words: Vec<&str> = plain.keys().filter_map(Term::word).collect();
    let names: Vec<String> = words.iter().map(|word| index::counter(word)).collect();
    let counting: Vec<_> = names.iter().map(|name| store.counter(name)).collect();
    let counts: HashMap<&str, i64> = words.into_iter().zip(try_join_all(counting).await?).collect();
    let rare = |word: &str| {
        rarity(counts.get(word).map_or(0, |count| *count as usize), all as usize, UNSEEN_LESSONS)
    };
    let weighted = plain.iter().map(|(term, weight)| {
        let rarity = match term {
            Term::Word(word) => rare(word),
            Term::Pair(one, other) => rare(one).max(rare(other)),
            Term::Spelling(_) => 1.0,
        };
        (term.clone(), weight * rarity)
    });
    let is_common =
        |word: &str| counts.get(word).is_some_and(|count| *count > POSTINGS_READ as i64);
    let common = plain.keys().filter(|term| term.word().is_some_and(is_common));
    Ok((weighted.collect(), common.cloned().collect()))
}

async fn ranked(
    store: &Arc<dyn Store>,
    text: &str,
    candidates: usize,
    only_teaching: bool,
) -> Result<Vec<Found>, StoreError> {
    let (query, common) = weigh(store, text).await?;
    let list = |(term, weight): (&Term, &f32)| {
        let depth = if common.contains(term) { NEWEST_READ } else { POSTINGS_READ };
        Some((index::by_term(term)?, *weight, depth.max(candidates)))
    };
    let mut lists: Vec<(String, f32, usize)> = query.iter().filter_map(list).collect();
    lists.sort_by(|one, other| other.1.total_cmp(&one.1));
    lists.truncate(MAX_LISTS);
    let reads: Vec<_> =
        lists.iter().map(|(list, _, depth)| index::postings(store, list.clone(), *depth)).collect();
    let read = try_join_all(reads).await?;

    let mut votes: HashMap<RunId, f32> = HashMap::new();
    for (postings, (_, weight, depth)) in read.into_iter().zip(lists) {
        // A short list was read whole and says more. Within a list, the newer wins a tie.
        let vote = weight * (1.0 + (depth as f32 / postings.len().max(1) as f32).ln());
        for (age, (run, teaches)) in postings.into_iter().enumerate() {
            if teaches || !only_teaching {
                *votes.entry(run).or_default() += vote * (1.0 - 0.01 * age as f32 / depth as f32);
            }
        }
    }
    let mut votes = Vec::from_iter(votes);
    votes.sort_by(|one, other| other.1.total_cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
    let runs: Vec<RunId> = votes.into_iter().take(candidates).map(|(run, _)| run).collect();

    let lessons = index::load(store, &runs).await?;
    let mut found: Vec<Found> = lessons.into_iter().map(|lesson| judge(&query, lesson)).collect();
    found.sort_by(|one, other| {
        other.score.total_cmp(&one.score).then(other.lesson.at.cmp(&one.lesson.at))
    });
    Ok(found)
}

fn mass(terms: &Terms) -> f32 {
    terms.iter().filter(|(term, _)| term.word().is_some()).map(|(_, weight)| weight).sum()
}

fn judge(query: &Terms, lesson: Lesson) -> Found {
    let document = index::document(&lesson);
    let saturation = K1 * (1.0 - B + B * mass(&document) / USUAL_LENGTH);
    let mut sum = 0.0;
    let mut matched = Vec::new();
    let mut has_term_of_art = false;
    for (term, weight) in query {
        if let Some(frequency) = document.get(term) {
            sum += weight * frequency * (K1 + 1.0) / (frequency + saturation);
            matched.extend(term.word().map(str::to_owned));
            has_term_of_art |= term.is_term_of_art();
        }
    }
    if matched.len() == 1 && !has_term_of_art {
        sum *= LONE_WORD;
    }
    // A kind that rests on a name alone weighs less than a word.
    let names_a_kind = query.iter().any(|(term, weight)| term.is_kind() && *weight > 1.0);
    let kinds: Vec<&Term> = document.keys().filter(|term| term.is_kind()).collect();
    if names_a_kind && !kinds.is_empty() && !kinds.iter().any(|kind| query.contains_key(kind)) {
        sum *= OTHER_KIND;
    }
    Found { lesson, score: sum / mass(query).max(1.0).sqrt(), matched }
}
