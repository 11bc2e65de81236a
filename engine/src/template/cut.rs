//! Outputs of which a part was cut short. Such an output has `truncated = true`, and lists those fields
//! under `cut`. A template that reads one fails, however it gets there and whatever it does next.

use std::sync::Arc;

use minijinja::value::{Enumerator, Object, Serde};
use serde_json::Value;

use super::Scope;
use super::tripwire::trip;

#[derive(Debug)]
struct Partial {
    fields: Scope,
    cut: Vec<Value>,
}

impl Object for Partial {
    fn get_value(self: &Arc<Self>, key: &Scope) -> Option<Scope> {
        if let Some(name) = key.as_str().filter(|name| self.cut.iter().any(|cut| cut == name)) {
            trip(format!(
                "a template reads a step's `{name}`, which was too large to keep and is cut short; \
                 have that step write it to a file, and pass on the file's path"
            ));
        }
        self.fields.get_item(key).ok().filter(|field| !field.is_undefined())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.fields.try_iter().into_iter().flatten().collect())
    }
}

fn cut_of(value: &Value) -> Option<&Vec<Value>> {
    value.get("cut")?.as_array().filter(|_| value["truncated"] == true)
}

fn has_cut(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_cut),
        Value::Object(fields) => cut_of(value).is_some() || fields.values().any(has_cut),
        _ => false,
    }
}

/// A value as templates see it.
pub(crate) fn scope(value: &Value) -> Scope {
    match (value, cut_of(value)) {
        (_, Some(cut)) => {
            Scope::from_object(Partial { fields: Serde(value).into(), cut: cut.clone() })
        }
        (Value::Array(items), _) if has_cut(value) => items.iter().map(scope).collect(),
        (Value::Object(fields), _) if has_cut(value) => {
            Scope::from_pairs(fields.iter().map(|(name, field)| (name.as_str(), scope(field))))
        }
        _ => Serde(value).into(),
    }
}
