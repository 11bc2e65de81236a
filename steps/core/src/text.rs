//! Reading text that a program or a person wrote.

use mendloop_state::Json;
use regex::Regex;
use serde::de::Error as _;
use serde_json::Value;

const MAX_JSON_DEPTH: usize = 64;

/// JSON, with or without a BOM, that is shallow enough to store.
pub fn json(text: &str) -> serde_json::Result<Value> {
    let value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    if Json::deeper_than(&value, MAX_JSON_DEPTH) {
        let cause = format!("it is nested more than {MAX_JSON_DEPTH} deep");
        return Err(serde_json::Error::custom(cause));
    }
    Ok(value)
}

/// A pattern that is written in the source.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Text as a code span that it cannot close.
pub fn quoted(text: &str) -> String {
    format!("`{}`", text.replace('`', "'").replace(char::is_control, " "))
}

/// Whether a variable's or a field's name says that it holds a secret.
pub fn names_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    ["KEY", "TOKEN", "SECRET", "PASSWORD"]
        .iter()
        .any(|word| name.split('_').any(|it| it.ends_with(word)))
}
