//! Checks what a `with` table says outright, where templates hide the rest until the step runs.

use serde_json::{Value, json};

use super::Kind;
use crate::template::Template;

/// The first mistake in `settings`: its dotted path, and what it is.
///
/// Each value is put to the kind alone, so one that is a template cannot hide a later one.
pub(super) fn mistake(settings: &Template, kind: &Kind) -> Option<(String, String)> {
    match settings.literal() {
        Some(whole) => (kind.check)(&whole).err(),
        None => alone(settings, &|value| value, 0, kind),
    }
}

/// `place` puts a value where `template` stands, `depth` levels down in otherwise empty settings.
fn alone(
    template: &Template,
    place: &dyn Fn(Value) -> Value,
    depth: usize,
    kind: &Kind,
) -> Option<(String, String)> {
    let known = match template {
        Template::Map(pairs) if template.literal().is_none() => {
            return pairs.iter().find_map(|(key, item)| {
                alone(item, &|value| place(json!({key: value})), depth + 1, kind)
            });
        }
        Template::List(items) if template.literal().is_none() => {
            return items.iter().enumerate().find_map(|(position, item)| {
                let (path, cause) = alone(item, &|value| place(json!([value])), depth + 1, kind)?;
                Some((path.replacen("[0]", &format!("[{position}]"), 1), cause))
            });
        }
        _ => template.literal(),
    };
    let (path, cause) = (kind.check)(&place(known.clone().unwrap_or_default())).err()?;
    // A complaint about a table above it may be only that its other keys were left out.
    let reaches = path.split(['.', '[']).filter(|part| !part.is_empty()).count() >= depth;
    (cause.starts_with("unknown field") || (known.is_some() && reaches)).then_some((path, cause))
}
