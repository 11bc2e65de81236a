//! Turns logs into redacted, fingerprinted signals.
//!
//! [`read`] and [`Reader`] yield a [`Failure`] for each failed record of a log, and [`Scan`] counts
//! them by [`Fingerprint`]. [`Failure::from_json`] does the same for one [`Signal`], and
//! [`webhook`] reads signals from the bodies that other systems post.
//!
//! ```
//! use mendloop_signals::{Options, Scan};
//!
//! let log = "2027-03-13 02:00:01 INFO started\n\
//!            2027-03-13 02:00:02 ERROR order 17 has no price\n\
//!            2027-03-13 02:00:03 ERROR order 52 has no price\n";
//! let mut scan = Scan::new(false);
//! scan.read("shop.log", log.as_bytes(), &Options::default())?;
//! let groups = scan.finish().groups;
//! assert_eq!((groups.len(), groups[0].count), (1, 2));
//! # Ok::<(), std::io::Error>(())
//! ```

#![warn(unreachable_pub)]

mod colours;
mod failure;
mod fingerprint;
mod limits;
mod options;
pub mod otlp;
mod read;
mod redact;
mod rules;
mod scan;
mod signal;
mod time;
mod trace;
pub mod webhook;

pub use failure::Failure;
pub use fingerprint::{Fingerprint, Part, PartKind};
pub use limits::{MAX_DEPTH, MAX_DOCUMENT, MAX_LINE, MAX_RECORD};
pub use options::Options;
pub use read::{
    Event, Position, Problem, ProblemKind, Reader, Totals, is_gzip, read, read_again, unpacked,
};
pub use redact::{REDACTED, RedactingStream, Redactor};
pub use rules::{GroupRule, IgnoreRule, Rules};
pub use scan::{Group, Report, Scan};
pub use signal::{Signal, SignalError};
