//! Work on the whole tree: copying it out, and dropping what it no longer needs.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use super::layout::{ID_BYTES, PACKED, SPILLED, Tree, key};
use super::packs::Packed;
use crate::transfer::Item;
use crate::{Commit, RunId, StoreError, Table, Timestamp, codec};

/// Only the writer's thread may call this: no commit can then fall between two of its reads.
pub(super) fn snapshot(tree: &Tree, path: &Path) -> Result<(), StoreError> {
    // The caller made the file, and has removed it if it has given up.
    let file = File::options().write(true).truncate(true).open(path);
    let mut file = BufWriter::new(file.map_err(StoreError::at(path))?);
    for pair in tree.db.iter() {
        let (key, value) = pair.map_err(|cause| tree.blame(cause))?;
        if let Some(item) = item(&key, &tree.unpack(&value)?)? {
            file.write_all(&item.frame()?).map_err(StoreError::at(path))?;
        }
    }
    file.flush().map_err(StoreError::at(path))
}

/// The reverse of [`key`]. Claims and applied commits belong to this store alone.
pub(super) fn item(key: &[u8], value: &[u8]) -> Result<Option<Item>, StoreError> {
    let damaged = || StoreError::Damaged("a key has no known form".into());
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let run = |bytes| RunId::parse(&text(bytes)).ok_or_else(damaged);
    Ok(Some(match key {
        [b'j', rest @ ..] => {
            let (id, position) = rest.split_last_chunk().ok_or_else(damaged)?;
            let entry = value.get(ID_BYTES..).unwrap_or_default();
            Item::Entry(run(id)?, u64::from_be_bytes(*position), entry.to_vec())
        }
        [b'r', table, name @ ..] => {
            Item::Row(Table::at(usize::from(*table))?, text(name), value.to_vec())
        }
        [b'n', name @ ..] => Item::Counter(text(name), codec::decode(value)?),
        [b't', id @ ..] => {
            Item::Timer(run(id)?, codec::decode::<Option<Timestamp>>(value)?.ok_or_else(damaged)?)
        }
        _ => return Ok(None),
    }))
}

pub(super) fn forget_commits(tree: &Tree, before: Timestamp) -> Result<(), StoreError> {
    let old = key::APPLIED.to_vec()..key::applied(Commit::first_id_at(before));
    let forgotten = tree.db.range(old).keys().try_for_each(|key| tree.db.remove(key?).map(drop));
    forgotten.map_err(StoreError::at(&tree.home))
}

/// Drops large values that no key names. `packs` are closed, so no new key can name a value in one.
pub(super) fn tidy(tree: &Tree, packs: Vec<PathBuf>, before: Timestamp) -> Result<(), StoreError> {
    forget_commits(tree, before)?;
    let mut unused: HashSet<String> =
        tree.overflow.older(before)?.into_iter().map(|file| file.hash).collect();
    let mut packs: HashMap<_, (u64, Vec<_>)> =
        packs.into_iter().map(|pack| (pack, Default::default())).collect();
    for value in tree.db.iter().values() {
        if unused.is_empty() && packs.is_empty() {
            break;
        }
        let value = value.map_err(|cause| tree.blame(cause))?;
        match &value[..] {
            [SPILLED, hash @ ..] => drop(unused.remove(&*String::from_utf8_lossy(hash))),
            [PACKED, place @ ..] => {
                let packed: Packed = codec::decode(place)?;
                unused.remove(blake3::Hash::from(packed.hash).to_hex().as_str());
                if let Some((used, values)) = packs.get_mut(&packed.path(&tree.values)) {
                    *used += packed.len as u64;
                    values.push(value);
                }
            }
            _ => {}
        }
    }
    for (pack, (used, values)) in packs {
        // What is left in a pack that is mostly waste moves to files of its own.
        if pack.metadata().is_ok_and(|about| about.len() >= 2 * used)
            && values
                .iter()
                .all(|value| tree.unpack(value).and_then(|it| tree.overflow.put_bytes(&it)).is_ok())
        {
            std::fs::remove_file(&pack).map_err(StoreError::at(&pack))?;
        }
    }
    unused.iter().try_for_each(|hash| tree.overflow.discard(hash, before))
}
