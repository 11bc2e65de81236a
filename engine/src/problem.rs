//! A mistake in a TOML file: where it is, what it is, and what to do about it.

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use toml::de::{DeTable, DeValue};

const MAX_FILE_BYTES: u64 = 16 << 20;
const SHOWN_CHARS: usize = 160;

/// A mistake in a workflow or a configuration.
#[derive(Debug, Clone, Serialize, thiserror::Error, JsonSchema)]
#[non_exhaustive]
pub struct Problem {
    pub file: String,
    pub line: Option<usize>,
    pub cause: String,
    pub hint: String,
    #[serde(skip)]
    excerpt: Box<str>,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => {
                write!(f, "{}:{line}: {}\n  {line} | {}", self.file, self.cause, self.excerpt)
            }
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

impl Problem {
    /// A problem with a file as a whole.
    pub fn in_file(file: &str, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            file: file.to_owned(),
            line: None,
            cause: cause.into(),
            hint: hint.into(),
            excerpt: "".into(),
        }
    }

    /// Reads a file that a person wrote. Its line ends become `\n`, which scripts in it need.
    pub fn read(path: &Path) -> Result<String, Self> {
        let file = path.display().to_string();
        let mut text = String::new();
        std::fs::File::open(path)
            .and_then(|source| source.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
            .map_err(|cause| {
                Self::in_file(&file, cause.to_string(), "it must be a readable file in UTF-8")
            })?;
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(Self::in_file(&file, "the file is over the limit of 16 MiB", "split it"));
        }
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }

    /// Parses TOML into a type, and places any mistake.
    pub fn parse<T: DeserializeOwned>(file: &str, text: &str) -> Result<T, Self> {
        toml::from_str(text).map_err(|error| {
            let (cause, hint) = explain(error.message());
            Self::in_file(file, cause, hint).at_span(text, error.span())
        })
    }

    /// Places the problem at a key, or as near to it as the file goes.
    pub fn at_key(self, text: &str, path: &[&str]) -> Self {
        let root = DeTable::parse(text).map(|table| DeValue::Table(table.into_inner()));
        let mut span = None;
        let mut value = root.as_ref().ok();
        for part in path {
            let next = value.and_then(|value| match part.parse::<usize>() {
                Ok(index) if value.is_array() => value.get(index),
                _ => value.get(*part),
            });
            span = next.map(|next| next.span()).or(span);
            value = next.map(|next| next.get_ref());
        }
        self.at_span(text, span)
    }

    fn at_span(mut self, text: &str, span: Option<Range<usize>>) -> Self {
        if let Some(before) = span.and_then(|span| text.get(..span.start)) {
            let index = before.matches('\n').count();
            self.line = Some(index + 1);
            self.excerpt =
                text.lines().nth(index).unwrap_or_default().chars().take(SHOWN_CHARS).collect();
        }
        self
    }
}

/// Splits one of serde's messages into a cause and a hint.
pub(crate) fn explain(message: &str) -> (String, String) {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split(" `").next(), quoted.next()) {
        (Some("unknown field"), Some(key)) => {
            (format!("unknown key `{key}`"), suggest(key, quoted))
        }
        (Some("unknown variant"), Some(value)) => {
            (format!("unknown value `{value}`"), suggest(value, quoted))
        }
        (Some("missing field"), Some(key)) => {
            (format!("missing key `{key}`"), format!("add `{key}`"))
        }
        _ => (
            message.trim().to_owned(),
            "correct this line; in TOML, text needs quotes and a key appears once".into(),
        ),
    }
}

/// A hint for a name that is not one of `known`.
pub(crate) fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    let name = name.to_lowercase();
    let nearest = known.iter().map(|other| (strsim::osa_distance(&name, other), other)).min();
    match nearest {
        Some((distance, other)) if distance <= 1 + name.len() / 4 => {
            format!("did you mean `{other}`?")
        }
        Some(_) => {
            let more = if known.len() > LISTED { ", …" } else { "" };
            format!("choose from {}{more}", known[..known.len().min(LISTED)].join(", "))
        }
        None => "there are none to choose from; remove it".into(),
    }
}
