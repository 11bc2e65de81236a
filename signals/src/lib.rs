//! Turns logs into redacted, fingerprinted signals.
//!
//! [`read`] and [`Reader`] yield a [`Failure`] for each failed record of a log, and [`Scan`] counts
//! them by [`Fingerprint`]. [`Failure::from_json`] does the same for one [`Signal`], and
//! [`webhook`] reads signals from the bodies that other systems post.

#![warn(unreachable_pub)]

mod failure;
mod fingerprint;
mod limits;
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
pub use limits::{MAX_DEPTH, MAX_LINE, MAX_RECORD};
pub use read::{
    Event, Options, Position, Problem, ProblemKind, Reader, Totals, is_gzip, read, unpacked,
};
pub use redact::{REDACTED, RedactingStream, Redactor};
pub use rules::{GroupRule, IgnoreRule, Rules};
pub use scan::{Group, Report, Scan};
pub use signal::{Signal, SignalError};
