//! Turns logs into redacted, fingerprinted signals.

mod redact;

pub use redact::{REDACTED, RedactingStream, Redactor};
