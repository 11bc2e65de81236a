//! Lessons in the store, and the lists that find them. A lesson and its lists change in one commit.
//!
//! The lists by age, fingerprint and commit have a row for each lesson. Its key is the list's prefix,
//! then a time that sorts newest first, then the run. The lists by word are [`super::postings`].

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::try_join_all;
use mendloop_state::{Commit, Lesson, RunId, Scan, Store, StoreError, Table, Write};

use super::outcome::FLAKY;
use super::postings::Editor;
use super::words::document;

type Result<T> = std::result::Result<T, StoreError>;

pub(super) const LESSONS: &str = "memory/lessons";
pub(super) const BY_AGE: &str = "all/";
/// An earlier release had a row here for each lesson, with its lists, and a row for each posting.
const OLD_LISTS: &str = "lists/";
const OLD_COUNTERS: &str = "memory/word/";
const UPGRADED_AT_ONCE: usize = 200;

pub(super) fn by_fingerprint(fingerprint: &str) -> String {
    format!("fingerprint/{}/", &blake3::hash(fingerprint.as_bytes()).to_hex()[..32])
}

pub(super) fn by_commit(commit: &str) -> String {
    format!("commit/{commit}/")
}

/// Whether a later run could learn anything from it.
fn teaches(lesson: &Lesson) -> bool {
    lesson.outcome == FLAKY
        || !lesson.findings.is_empty()
        || [&lesson.pattern, &lesson.cause, &lesson.fix].iter().any(|text| text.is_some())
}

/// The lists that a lesson belongs on, apart from those of its words.
fn lists(lesson: &Lesson) -> BTreeSet<String> {
    (lesson.commit.iter().chain(&lesson.merged_as).map(|commit| by_commit(commit)))
        .chain(teaches(lesson).then(|| by_fingerprint(&lesson.fingerprint)))
        .chain([BY_AGE.to_owned()])
        .collect()
}

fn key(list: &str, lesson: &Lesson) -> String {
    format!("{list}{:012x}{}", (1 << 48) - 1 - lesson.at.millis(), lesson.run)
}

/// Replaces the lessons of different runs, each by what `new` makes of its place and its old lesson,
/// in one commit. Gives how many there were.
async fn replace(
    store: &Arc<dyn Store>,
    runs: &[RunId],
    mut new: impl FnMut(usize, Option<Lesson>) -> Option<Lesson> + Send,
) -> Result<usize> {
    loop {
        let mut commit = Commit::default();
        let mut editor = Editor::open(store, &mut commit).await?;
        let mut existed = 0;
        let mut lessons = Vec::new();
        for (place, run) in runs.iter().enumerate() {
            let old = store.read_for::<Lesson>(&mut commit, Table::Lessons, run.as_str()).await?;
            let mut posted = old.as_ref().map(lists).unwrap_or_default();
            let old_lists = format!("{OLD_LISTS}{run}");
            if let Some(stored) = store.read::<BTreeSet<String>>(Table::Terms, &old_lists).await? {
                posted.extend(stored.value);
                commit.delete(Table::Terms, &old_lists);
            }
            if let Some(old) = &old {
                posted.iter().for_each(|list| commit.delete(Table::Terms, &key(list, old)));
                editor.remove(&mut commit, run).await?;
                commit.delete(Table::Lessons, run.as_str());
                existed += 1;
            }
            lessons.extend(new(place, old));
        }
        for lesson in &lessons {
            for list in lists(lesson) {
                commit.put(Table::Terms, &key(&list, lesson), &teaches(lesson))?;
            }
            editor.add(&mut commit, &lesson.run, &document(lesson), teaches(lesson)).await?;
            commit.put(Table::Lessons, lesson.run.as_str(), lesson)?;
        }
        editor.close(&mut commit)?;
        let amount = lessons.len() as i64 - existed as i64;
        commit.write(Write::Add { counter: LESSONS.into(), amount });
        if store.try_commit(commit).await? {
            return Ok(existed);
        }
    }
}

/// Indexes anew the lessons that an earlier release indexed. It may be cut short and run again.
pub(super) async fn upgrade(store: &Arc<dyn Store>) -> Result<()> {
    loop {
        let scan = Scan { limit: UPGRADED_AT_ONCE, ..Scan::prefix(Table::Terms, OLD_LISTS) };
        let rows = store.scan(scan).await?;
        let runs = rows.iter().filter_map(|(key, _)| RunId::parse(&key[OLD_LISTS.len()..]));
        let runs: Vec<RunId> = runs.collect();
        if runs.is_empty() {
            return Ok(());
        }
        let mut commit = Commit::default();
        for (counter, _) in store.counters(OLD_COUNTERS).await? {
            commit.write(Write::Clear { counter });
        }
        if !commit.is_empty() {
            store.commit(commit).await?;
        }
        replace(store, &runs, |_, lesson| lesson).await?;
    }
}

/// Replaces a run's lesson by what `new` makes of it, and gives whether there was one.
pub(crate) async fn change(
    store: &Arc<dyn Store>,
    run: &RunId,
    mut new: impl FnMut(Option<Lesson>) -> Option<Lesson> + Send,
) -> Result<bool> {
    Ok(replace(store, std::slice::from_ref(run), |_, old| new(old)).await? > 0)
}

/// Stores lessons of different runs in one commit, in place of any that those runs had.
pub async fn keep(store: &Arc<dyn Store>, lessons: &[Lesson]) -> Result<()> {
    let runs: Vec<RunId> = lessons.iter().map(|lesson| lesson.run.clone()).collect();
    replace(store, &runs, |place, _| Some(lessons[place].clone())).await.map(drop)
}

/// Deletes a run's lesson, and gives whether there was one.
pub async fn forget(store: &Arc<dyn Store>, run: &RunId) -> Result<bool> {
    change(store, run, |_| None).await
}

/// A few of the lessons whose run's id starts with `prefix`.
pub async fn lesson(store: &Arc<dyn Store>, prefix: &str) -> Result<Vec<Lesson>> {
    store.list(Scan { limit: 5, ..Scan::prefix(Table::Lessons, &prefix.to_lowercase()) }).await
}

/// The lessons of these runs, less any that was forgotten meanwhile.
async fn load(store: &Arc<dyn Store>, runs: &[RunId]) -> Result<Vec<Lesson>> {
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
    let rows = store.scan(Scan { limit, ..Scan::prefix(Table::Terms, &list) }).await?;
    let run = |(key, _): (String, _)| {
        let run = key.get(list.len() + 12..).and_then(RunId::parse);
        run.ok_or_else(|| StoreError::Damaged(format!("`{key}` names no run")))
    };
    load(store, &rows.into_iter().map(run).collect::<Result<Vec<_>>>()?).await
}
