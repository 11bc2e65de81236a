//! mendloop's records, their versioned encoding, and the [`Store`] that holds them.
//!
//! Nothing here knows what a workflow means.

mod artifact;
mod board;
mod codec;
mod commit;
mod error;
mod local;
mod record;
mod store;

pub use artifact::Artifact;
pub use commit::{Commit, Precondition, Write};
pub use error::StoreError;
pub use local::LocalStore;
pub use record::*;
pub use store::{Claim, Claimed, News, Row, Scan, Store, Stored, Table};
