//! For each term, the lessons that have it. These are rows of the store, and so alike on every store.
//!
//! A lesson gets a new, higher number each time that it is indexed, so a list only grows at its end.
//! That end is in the term's own row, and what came before is in blocks. Every writer expects the row
//! of totals, which stands for all the others.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use futures_util::future::try_join_all;
use mendloop_state::{Commit, RunId, Scan, Store, StoreError, Table};
use serde::{Deserialize, Serialize};

use super::words::Terms;

type Result<T> = std::result::Result<T, StoreError>;

const TOTALS: &str = "totals";
/// So many fit in a value that sled keeps inline.
const BLOCK: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Totals {
    /// Every lesson's number is lower.
    pub(super) next: u32,
    pub(super) lessons: u32,
    /// The sum of their lengths.
    pub(super) length: u64,
}

/// All that BM25 needs to know of one term in one lesson.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Posting {
    pub(super) number: u32,
    pub(super) frequency: u8,
    pub(super) length: u16,
    /// Whether a later run could learn anything from the lesson.
    pub(super) teaches: bool,
}

/// A term's own row.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct List {
    pub(super) count: u32,
    newest: Vec<Posting>,
}

/// How a lesson was indexed. A later release may find other terms in it.
#[derive(Serialize, Deserialize)]
struct Indexed {
    number: u32,
    length: u16,
    terms: Vec<String>,
}

fn list_key(term: &str) -> String {
    format!("term/{term}")
}

/// No term has a space.
fn blocks_of(term: &str) -> String {
    format!("block/{term} ")
}

fn block_key(term: &str, first: u32) -> String {
    format!("{}{first:08x}", blocks_of(term))
}

fn indexed_key(run: &RunId) -> String {
    format!("indexed/{run}")
}

fn number_key(number: u32) -> String {
    format!("number/{number:08x}")
}

pub(super) async fn totals(store: &Arc<dyn Store>) -> Result<Totals> {
    Ok(store.read(Table::Terms, TOTALS).await?.map(|stored| stored.value).unwrap_or_default())
}

/// The run whose lesson has this number, unless it has changed meanwhile.
pub(super) async fn run_of(store: &Arc<dyn Store>, number: u32) -> Result<Option<RunId>> {
    Ok(store.read(Table::Terms, &number_key(number)).await?.map(|stored| stored.value))
}

impl List {
    pub(super) async fn of(store: &Arc<dyn Store>, term: &str) -> Result<Self> {
        let stored = store.read(Table::Terms, &list_key(term)).await?;
        Ok(stored.map(|stored| stored.value).unwrap_or_default())
    }

    /// All of its postings, by their numbers.
    pub(super) async fn whole(self, store: &Arc<dyn Store>, term: &str) -> Result<Vec<Posting>> {
        if self.count as usize == self.newest.len() {
            return Ok(self.newest);
        }
        let blocks: Vec<Vec<Posting>> =
            store.list(Scan::prefix(Table::Terms, &blocks_of(term))).await?;
        let mut all = blocks.concat();
        // A writer may have made a block of the newest since they were read.
        let last = all.last().map(|posting| posting.number);
        all.extend(self.newest.into_iter().filter(|posting| Some(posting.number) > last));
        Ok(all)
    }
}

/// The changes of one commit. Every removal comes before the first addition.
pub(super) struct Editor<'a> {
    store: &'a Arc<dyn Store>,
    totals: Totals,
    lists: HashMap<String, List>,
    blocks: HashMap<String, Vec<Posting>>,
}

impl<'a> Editor<'a> {
    pub(super) async fn open(store: &'a Arc<dyn Store>, commit: &mut Commit) -> Result<Self> {
        let totals = store.read_for(commit, Table::Terms, TOTALS).await?.unwrap_or_default();
        Ok(Self { store, totals, lists: HashMap::new(), blocks: HashMap::new() })
    }

    async fn load(&mut self, terms: &[String]) -> Result<()> {
        let missing: Vec<&String> =
            terms.iter().filter(|term| !self.lists.contains_key(*term)).collect();
        let reads: Vec<_> = missing.iter().map(|term| List::of(self.store, term)).collect();
        let lists = try_join_all(reads).await?;
        self.lists.extend(missing.into_iter().cloned().zip(lists));
        Ok(())
    }

    pub(super) async fn remove(&mut self, commit: &mut Commit, run: &RunId) -> Result<()> {
        let Some(stored) = self.store.read::<Indexed>(Table::Terms, &indexed_key(run)).await?
        else {
            return Ok(());
        };
        let Indexed { number, length, terms } = stored.value;
        commit.delete(Table::Terms, &indexed_key(run));
        commit.delete(Table::Terms, &number_key(number));
        // If another writer has got in between, these are wrong, and the commit does not land.
        self.totals.lessons = self.totals.lessons.saturating_sub(1);
        self.totals.length = self.totals.length.saturating_sub(length.into());
        self.load(&terms).await?;
        for term in terms {
            let after = Some(block_key(&term, number + 1));
            let scan = Scan {
                after,
                reverse: true,
                limit: 1,
                ..Scan::prefix(Table::Terms, &blocks_of(&term))
            };
            let list = self.lists.entry(term).or_default();
            list.count = list.count.saturating_sub(1);
            if let Ok(place) = list.newest.binary_search_by_key(&number, |posting| posting.number) {
                list.newest.remove(place);
            } else if let Some((key, row)) = self.store.scan(scan).await?.pop() {
                let block = match self.blocks.entry(key) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => place.insert(row.decode()?),
                };
                block.retain(|posting| posting.number != number);
            }
        }
        Ok(())
    }

    pub(super) async fn add(
        &mut self,
        commit: &mut Commit,
        run: &RunId,
        terms: &Terms,
        teaches: bool,
    ) -> Result<()> {
        let number = self.totals.next;
        let length = u16::try_from(terms.values().sum::<u32>()).unwrap_or(u16::MAX);
        self.totals.next += 1;
        self.totals.lessons += 1;
        self.totals.length += u64::from(length);
        let indexed = Indexed { number, length, terms: terms.keys().cloned().collect() };
        commit.put(Table::Terms, &indexed_key(run), &indexed)?;
        commit.put(Table::Terms, &number_key(number), run)?;
        self.load(&indexed.terms).await?;
        for (term, frequency) in terms {
            let frequency = u8::try_from(*frequency).unwrap_or(u8::MAX);
            let list = self.lists.entry(term.clone()).or_default();
            list.count += 1;
            list.newest.push(Posting { number, frequency, length, teaches });
            if list.newest.len() == BLOCK {
                let key = block_key(term, list.newest[0].number);
                self.blocks.insert(key, std::mem::take(&mut list.newest));
            }
        }
        Ok(())
    }

    pub(super) fn close(self, commit: &mut Commit) -> Result<()> {
        for (term, list) in self.lists {
            match list.count {
                0 => commit.delete(Table::Terms, &list_key(&term)),
                _ => commit.put(Table::Terms, &list_key(&term), &list)?,
            }
        }
        for (key, block) in self.blocks {
            match block.len() {
                0 => commit.delete(Table::Terms, &key),
                _ => commit.put(Table::Terms, &key, &block)?,
            }
        }
        commit.put(Table::Terms, TOTALS, &self.totals)
    }
}
