//! mendloop's records, their versioned encoding, and the [`Store`] that holds them.
//!
//! [`LocalStore`] keeps them in a folder. The feature `postgres` adds `PostgresStore`, which several
//! machines can share. Nothing here knows what a workflow means.
//!
//! A store has one write, the [`Commit`], which lands whole or not at all:
//!
//! ```
//! use mendloop_state::{Commit, LocalStore, Store, StoreError, Table};
//!
//! # #[tokio::main] async fn main() -> Result<(), StoreError> {
//! # let folder = tempfile::tempdir().unwrap();
//! let store: &dyn Store = &LocalStore::open(folder.path()).await?;
//! for (name, is_first) in [("one", true), ("another", false)] {
//!     let mut commit = Commit::default();
//!     commit.expect(Table::Notes, "winner", None);
//!     commit.put(Table::Notes, "winner", &name)?;
//!     assert_eq!(store.try_commit(commit).await?, is_first);
//! }
//! # Ok(()) }
//! ```

#![warn(unreachable_pub)]

mod artifact_folder;
mod census;
mod changes;
mod codec;
mod commit;
mod error;
mod local;
mod migrate;
#[cfg(feature = "postgres")]
mod postgres;
mod precondition;
mod record;
mod store;
mod table;
mod transfer;

pub use census::Census;
pub use codec::Row;
pub use commit::{Claim, Commit, Write};
pub use error::StoreError;
pub use local::{LocalStore, Rescue, Rescued};
#[cfg(feature = "postgres")]
pub use postgres::{PostgresAddress, PostgresOptions, PostgresStore};
pub use precondition::Precondition;
pub use record::*;
pub use store::{Claimed, News, Scan, Store, Stored};
pub use table::Table;
pub use transfer::{Tally, TransferError, export, import, is_importing};
