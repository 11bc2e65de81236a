//! mendloop's records, their versioned encoding, and the [`Store`] that holds them.
//!
//! Nothing here knows what a workflow means.

#![warn(unreachable_pub)]

mod artifact;
mod board;
mod codec;
mod commit;
mod error;
mod local;
mod postgres;
mod record;
mod store;
mod transfer;

pub use artifact::Artifact;
pub use commit::{Commit, Precondition, Write};
pub use error::StoreError;
pub use local::LocalStore;
pub use postgres::{PostgresAddress, PostgresOptions, PostgresStore};
pub use record::*;
pub use store::{Claim, Claimed, News, Row, Scan, Store, Stored, Table};
pub use transfer::{Tally, TransferError, export, import, is_importing};
