//! Drops what intake keeps only so as not to count something twice, or too often in one day.

use std::sync::Arc;

use mendloop_state::{Commit, Seen, Store, StoreError, Table, Timestamp, Write};

use super::rows::each_row;

const IN_A_COMMIT: usize = 100;

pub(super) async fn expire(store: &Arc<dyn Store>, before: Timestamp) -> Result<(), StoreError> {
    let mut old = Vec::new();
    each_row(store, Table::Seen, |key, row| {
        // A log can be read again from its start at any time.
        if !key.starts_with("log/") && row.decode::<Seen>()?.at < before {
            old.push((key.to_owned(), row.clone()));
        }
        Ok(())
    })
    .await?;
    for some in old.chunks(IN_A_COMMIT) {
        let mut commit = Commit::default();
        for (key, row) in some {
            commit.expect(Table::Seen, key, Some(row));
            commit.delete(Table::Seen, key);
        }
        // If one was added to meanwhile, the others go next time.
        store.try_commit(commit).await?;
    }

    let mut commit = Commit::default();
    let first_kept = format!("intake/{:.10}", before.to_string());
    for (counter, _) in store.counters("intake/").await? {
        if counter < first_kept {
            commit.write(Write::Clear { counter });
        }
    }
    if commit.is_empty() { Ok(()) } else { store.commit(commit).await }
}
