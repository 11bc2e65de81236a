//! Lessons in the store, and their index. A lesson and its postings change in one commit.
//!
//! Each posting is a row of its own, so writers of different lessons never conflict. A posting's
//! key is its list's prefix, then a time that sorts newest first, then the run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::try_join_all;
use mendloop_state::{Commit, Lesson, RunId, Scan, Store, StoreError, Table, Write};

use super::outcome::FLAKY;
use super::words::{Term, Terms, terms};

type Result<T> = std::result::Result<T, StoreError>;

pub(super) const LESSONS: &str = "memory/lessons";
pub(super) const BY_AGE: &str = "all/";
const MAX_POSTINGS: usize = 150;

/// The counter of the lessons that have a word.
pub(super) fn counter(word: &str) -> String {
    format!("memory/word/{word}")
}

pub(super) fn by_term(term: &Term) -> Option<String> {
    match term {
        Term::Word(word) => Some(format!("word/{word}/")),
        Term::Pair(one, other) => Some(format!("pair/{one} {other}/")),
        Term::Spelling(_) => None,
    }
}

pub(super) fn by_fingerprint(fingerprint: &str) -> String {
    format!("fingerprint/{}/", &blake3::hash(fingerprint.as_bytes()).to_hex()[..32])
}

pub(super) fn by_commit(commit: &str) -> String {
    format!("commit/{commit}/")
}

/// Whether a later run could learn anything from it.
pub(super) fn teaches(lesson: &Lesson) -> bool {
    lesson.outcome == FLAKY
        || !lesson.findings.is_empty()
        || [&lesson.pattern, &lesson.cause, &lesson.fix].iter().any(|text| text.is_some())
}

/// A lesson's terms, each with its frequency as BM25F counts it: weighted by field.
pub(super) fn document(lesson: &Lesson) -> Terms {
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    let fields = [
        (format!("{}\n{}", lesson.failure, text(&lesson.detail)), 1.0),
        (text(&lesson.pattern), 1.5),
        (text(&lesson.cause), 0.8),
        (lesson.findings.join("\n"), 0.8),
        (text(&lesson.fix), 0.6),
        (format!("{} {} {}", lesson.outcome, lesson.files.join(" "), text(&lesson.reason)), 0.1),
    ];
    let mut document = Terms::new();
    for (text, field) in fields {
        for (term, weight) in terms(&text) {
            let is_name = term.word().is_some() && weight < 0.5;
            *document.entry(term).or_default() += if is_name { field / 2.0 } else { field };
        }
    }
    document
}

/// The lists that a lesson belongs on.
fn lists(lesson: &Lesson) -> BTreeSet<String> {
    let mut terms: Vec<(Term, f32)> = document(lesson).into_iter().collect();
    // Pairs only find candidates whose words are all common, so the leading fields' are enough.
    terms.retain(|(term, frequency)| term.word().is_some() || *frequency >= 1.0);
    terms.sort_by(|one, other| other.1.total_cmp(&one.1));
    (terms.iter().filter_map(|(term, _)| by_term(term)).take(MAX_POSTINGS))
        .chain(lesson.commit.iter().chain(&lesson.merged_as).map(|commit| by_commit(commit)))
        .chain(teaches(lesson).then(|| by_fingerprint(&lesson.fingerprint)))
        .chain([BY_AGE.to_owned()])
        .collect()
}

/// Adds to `commit` what turns one run's lesson into `new`, and gives whether it had one.
async fn stage(
    store: &Arc<dyn Store>,
    commit: &mut Commit,
    counts: &mut BTreeMap<String, i64>,
    run: &RunId,
    new: impl FnOnce(Option<Lesson>) -> Option<Lesson>,
) -> Result<bool> {
    let stored = store.read::<Lesson>(Table::Lessons, run.as_str()).await?;
    commit.expect(Table::Lessons, run.as_str(), stored.as_ref().map(|stored| &stored.row));
    let old = stored.map(|stored| stored.value);
    let own = format!("lists/{run}");
    let key = |list: &str, lesson: &Lesson| {
        format!("{list}{:012x}{run}", (1 << 48) - 1 - lesson.at.millis())
    };
    let mut count = |list: &str, amount: i64| {
        let word = list.strip_prefix("word/").map(|word| counter(word.trim_end_matches('/')));
        if let Some(name) = word.or((list == BY_AGE).then(|| LESSONS.to_owned())) {
            *counts.entry(name).or_default() += amount;
        }
    };
    if let Some(old) = &old {
        // Read back and not worked out again, because the vocabulary may have changed since.
        let posted = store.read::<BTreeSet<String>>(Table::Terms, &own).await?;
        for list in posted.map(|stored| stored.value).unwrap_or_default() {
            commit.delete(Table::Terms, &key(&list, old));
            count(&list, -1);
        }
    }
    let existed = old.is_some();
    match new(old) {
        Some(lesson) => {
            let lists = lists(&lesson);
            for list in &lists {
                commit.put(Table::Terms, &key(list, &lesson), &teaches(&lesson))?;
                count(list, 1);
            }
            commit.put(Table::Terms, &own, &lists)?;
            commit.put(Table::Lessons, run.as_str(), &lesson)?;
        }
        None => {
            commit.delete(Table::Terms, &own);
            commit.delete(Table::Lessons, run.as_str());
        }
    }
    Ok(existed)
}

/// Gives `false` if another writer got in between.
async fn land(
    store: &Arc<dyn Store>,
    mut commit: Commit,
    counts: BTreeMap<String, i64>,
) -> Result<bool> {
    for (counter, amount) in counts.into_iter().filter(|(_, amount)| *amount != 0) {
        commit.write(Write::Add { counter, amount });
    }
    store.try_commit(commit).await
}

/// Replaces a run's lesson by what `new` makes of it, and gives whether there was one.
pub(crate) async fn change(
    store: &Arc<dyn Store>,
    run: &RunId,
    mut new: impl FnMut(Option<Lesson>) -> Option<Lesson> + Send,
) -> Result<bool> {
    loop {
        let (mut commit, mut counts) = Default::default();
        let existed = stage(store, &mut commit, &mut counts, run, &mut new).await?;
        if land(store, commit, counts).await? {
            return Ok(existed);
        }
    }
}

/// Stores lessons of different runs in one commit, in place of any that those runs had.
pub async fn keep(store: &Arc<dyn Store>, lessons: &[Lesson]) -> Result<()> {
    loop {
        let (mut commit, mut counts) = Default::default();
        for lesson in lessons {
            stage(store, &mut commit, &mut counts, &lesson.run, |_| Some(lesson.clone())).await?;
        }
        if land(store, commit, counts).await? {
            return Ok(());
        }
    }
}

/// Deletes a run's lesson, and gives whether there was one.
pub async fn forget(store: &Arc<dyn Store>, run: &RunId) -> Result<bool> {
    change(store, run, |_| None).await
}

/// A few of the lessons whose run's id starts with `prefix`.
pub async fn lesson(store: &Arc<dyn Store>, prefix: &str) -> Result<Vec<Lesson>> {
    store.list(Scan { limit: 5, ..Scan::prefix(Table::Lessons, &prefix.to_lowercase()) }).await
}

/// The newest runs on a list, each with whether its lesson [`teaches`].
pub(super) async fn postings(
    store: &Arc<dyn Store>,
    list: String,
    limit: usize,
) -> Result<Vec<(RunId, bool)>> {
    let rows = store.scan(Scan { limit, ..Scan::prefix(Table::Terms, &list) }).await?;
    let posting = |(key, row): (String, mendloop_state::Row)| {
        let run = key.get(list.len() + 12..).and_then(RunId::parse);
        let run = run.ok_or_else(|| StoreError::Damaged(format!("`{key}` names no run")))?;
        Ok((run, row.decode()?))
    };
    rows.into_iter().map(posting).collect()
}

/// The lessons of these runs, less any that was forgotten meanwhile.
pub(super) async fn load(store: &Arc<dyn Store>, runs: &[RunId]) -> Result<Vec<Lesson>> {
    let reads: Vec<_> =
        runs.iter().map(|run| store.read::<Lesson>(Table::Lessons, run.as_str())).collect();
    Ok(try_join_all(reads).await?.into_iter().flatten().map(|stored| stored.value).collect())
}

/// The newest lessons on a list.
pub(super) async fn listed(
    store: &Arc<dyn Store>,
    list: String,
    limit: usize,
) -> Result<Vec<Lesson>> {
    let runs: Vec<RunId> =
        postings(store, list, limit).await?.into_iter().map(|(run, _)| run).collect();
    load(store, &runs).await
}
