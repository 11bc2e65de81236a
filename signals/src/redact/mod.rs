//! Removes secrets from text. Each finder reports spans of the original, and overlapping spans are
//! replaced together, so that one finder's replacement cannot leave part of another's secret behind.

mod assignment;
mod configured;
mod patterns;
mod private_key;
mod stream;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use serde_json::Value;

use configured::Configured;
use private_key::KeyBlock;
pub use stream::RedactingStream;

fn compile(patterns: &[impl AsRef<str>]) -> Regex {
    Regex::builder()
        .syntax(syntax::Config::new().unicode(false).utf8(false))
        // The patterns start in too many ways for a prefilter, and need room for their states.
        .configure(
            Regex::config().utf8_empty(false).auto_prefilter(false).hybrid_cache_capacity(8 << 20),
        )
        .build_many(patterns)
        .expect("the built-in patterns are valid")
}

/// What stands in a secret's place.
pub const REDACTED: &str = "[REDACTED]";

/// A secret, and where the text that gave it away starts.
struct Span {
    context: usize,
    secret: Range<usize>,
}

impl Span {
    fn bare(secret: Range<usize>) -> Self {
        Self { context: secret.start, secret }
    }
}

/// Hides well-known kinds of secret, and the values that it is configured with.
#[derive(Clone, Default)]
pub struct Redactor {
    configured: Arc<Configured>,
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl Redactor {
    /// A redactor that also hides `secrets`: as written, URL-encoded, JSON-escaped or in base64.
    /// Values under four bytes are left out, since they occur in any text.
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        Self { configured: Arc::new(Configured::new(secrets)) }
    }

    /// Hides every known kind of secret, and the configured ones.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace_in(text, &self.spans(text.as_bytes(), &mut KeyBlock::default()))
    }

    /// Hides only the configured secrets: for values that a later step consumes.
    pub fn redact_configured<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut spans = Vec::new();
        self.configured.find(text.as_bytes(), &mut spans);
        replace_in(text, &merged(spans))
    }

    /// Whether `bytes` hold a configured secret in any spelling.
    pub fn holds_configured(&self, bytes: &[u8]) -> bool {
        self.configured.is_in(bytes)
    }

    /// Where `bytes` hold what is surely a secret: a configured one, a token of a known format or a
    /// private key. A value that only follows a name such as `password` is a guess, and is left out.
    pub fn certain(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        patterns::find_issued(bytes, &mut spans);
        self.configured.find(bytes, &mut spans);
        spans.into_iter().map(|span| span.secret).collect()
    }

    /// Redacts every string and key, and hides whole values under keys such as `password`.
    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.redact_in_place(text),
            Value::Number(number) if self.holds_configured(number.to_string().as_bytes()) => {
                *value = REDACTED.into();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => {
                // `{"name": "DB_PASSWORD", "value": "…"}`
                if (fields.get("name").and_then(Value::as_str))
                    .is_some_and(patterns::names_a_secret)
                    && let Some(value) = fields.get_mut("value")
                {
                    hide(value);
                }
                *fields = std::mem::take(fields)
                    .into_iter()
                    .map(|(mut key, mut value)| {
                        if patterns::names_a_secret(&key) {
                            hide(&mut value);
                        }
                        self.redact_json(&mut value);
                        self.redact_in_place(&mut key);
                        (key, value)
                    })
                    .collect();
            }
            _ => {}
        }
    }

    /// A redactor for output that arrives in pieces.
    pub fn stream(&self) -> RedactingStream {
        RedactingStream::new(self.clone())
    }

    pub(crate) fn redact_in_place(&self, text: &mut String) {
        if let Cow::Owned(clean) = self.redact(text) {
            *text = clean;
        }
    }

    fn spans(&self, text: &[u8], key: &mut KeyBlock) -> Vec<Span> {
        let mut spans = Vec::new();
        patterns::find(text, key, &mut spans);
        self.configured.find(text, &mut spans);
        merged(spans)
    }
}

fn hide(value: &mut Value) {
    match value {
        Value::String(text) if text.is_empty() => {}
        Value::String(_) | Value::Number(_) => *value = REDACTED.into(),
        Value::Array(items) => items.iter_mut().for_each(hide),
        Value::Object(fields) => fields.values_mut().for_each(hide),
        Value::Null | Value::Bool(_) => {}
    }
}

fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| span.secret.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.secret.start <= kept.secret.end;
        if overlaps {
            kept.secret.end = kept.secret.end.max(next.secret.end);
            kept.context = kept.context.min(next.context);
        }
        overlaps
    });
    spans
}

fn replace_in<'a>(text: &'a str, spans: &[Span]) -> Cow<'a, str> {
    if spans.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut out = Vec::with_capacity(text.len());
    write_replaced(text.as_bytes(), spans, &mut out);
    Cow::Owned(String::from_utf8_lossy(&out).into_owned())
}

fn write_replaced(text: &[u8], spans: &[Span], out: &mut Vec<u8>) {
    let mut at = 0;
    for span in spans {
        out.extend_from_slice(&text[at..span.secret.start]);
        out.extend_from_slice(REDACTED.as_bytes());
        at = span.secret.end;
    }
    out.extend_from_slice(&text[at..]);
}
