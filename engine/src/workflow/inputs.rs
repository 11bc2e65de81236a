//! A workflow's inputs: what it declares, and what a run is given.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

use super::Workflow;

use crate::EngineError;
use crate::problem::suggest;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { default = \"eu\" }, or {} for a required input"
)]
pub(super) struct Input {
    /// Its value, unless one is given.
    #[schemars(with = "Option<Value>")]
    default: Option<toml::Value>,
    /// `false` makes an input without a default `none`.
    required: Option<bool>,
    /// The default is that of `default`.
    #[serde(rename = "type")]
    declared: Option<Type>,
    /// The only values that it takes.
    #[schemars(with = "Option<Vec<Value>>")]
    choices: Option<Vec<toml::Value>>,
    /// What it is for.
    description: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Type {
    String,
    Number,
    Boolean,
    Array,
    Object,
}

impl Type {
    fn of(value: &Value) -> Self {
        match value {
            Value::Number(_) => Self::Number,
            Value::Bool(_) => Self::Boolean,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
            Value::String(_) | Value::Null => Self::String,
        }
    }
}

impl Input {
    fn wanted(&self) -> Type {
        let example = self.default.iter().chain(self.choices.iter().flatten()).next();
        self.declared.or(example.map(|it| Type::of(&to_json(it)))).unwrap_or(Type::String)
    }

    fn choices(&self) -> Option<Vec<Value>> {
        self.choices.as_ref().map(|choices| choices.iter().map(to_json).collect())
    }

    /// The cause and a hint.
    pub(super) fn mistake(&self) -> Option<(&'static str, &'static str)> {
        let choices = self.choices()?;
        if choices.is_empty() || choices.iter().any(|choice| Type::of(choice) != self.wanted()) {
            return Some((
                "`choices` must be values of the input's type",
                "write them as [\"eu\", \"us\"]",
            ));
        }
        let default = self.default.as_ref().map(to_json)?;
        (!choices.contains(&default))
            .then_some(("the default is not among the `choices`", "add it there"))
    }

    pub(super) fn is_required(&self) -> bool {
        self.default.is_none() && self.required != Some(false)
    }

    /// Takes a given value. Text is read as JSON where the input is not a string.
    fn accept(&self, name: &str, given: Value) -> Result<Value, EngineError> {
        let wanted = self.wanted();
        let value = match (&given, wanted) {
            (Value::String(_), Type::String) => given,
            (Value::String(text), Type::Boolean) => text.to_lowercase().parse().unwrap_or(given),
            // People write `.5` and `+2`, which JSON does not allow.
            (Value::String(text), Type::Number) => {
                let whole = || text.trim().parse::<i64>().ok().map(Value::from);
                let fraction = || Number::from_f64(text.trim().parse().ok()?).map(Value::Number);
                text.parse().ok().or_else(whole).or_else(fraction).unwrap_or(given)
            }
            (Value::String(text), _) => text.parse().unwrap_or(given),
            _ => given,
        };
        if let Some(choices) = self.choices().filter(|choices| !choices.contains(&value)) {
            let choices = Vec::from_iter(choices.iter().map(Value::to_string)).join(", ");
            return Err(EngineError::refused(
                format!("input `{name}` cannot be {value}"),
                format!("choose from {choices}"),
            ));
        }
        if Type::of(&value) == wanted {
            return Ok(value);
        }
        let wanted = format!("{wanted:?}").to_lowercase();
        Err(EngineError::refused(
            format!("input `{name}` has the type {wanted}, and {value} does not"),
            "write it as JSON: 3, true, [\"a\"] or {\"a\": 1}",
        ))
    }
}

/// An input as a form needs to know it.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Input")]
pub struct InputView {
    name: String,
    r#type: Type,
    required: bool,
    default: Option<Value>,
    choices: Option<Vec<Value>>,
    description: Option<String>,
}

impl Workflow {
    /// `[{name, type, required, default, choices, description}]`, for a form that starts a run.
    pub fn inputs(&self) -> Vec<InputView> {
        let describe = |(name, input): (&String, &Input)| InputView {
            name: name.clone(),
            r#type: input.wanted(),
            required: input.is_required(),
            default: input.default.as_ref().map(to_json),
            choices: input.choices(),
            description: input.description.clone(),
        };
        self.inputs.iter().map(describe).collect()
    }

    pub(crate) fn has_input(&self, name: &str) -> bool {
        self.inputs.contains_key(name)
    }

    /// Whether a run's value for an input is other than it would have been by default.
    pub fn is_given(&self, name: &str, value: &Value) -> bool {
        self.inputs
            .get(name)
            .and_then(|input| input.default.as_ref())
            .map(to_json)
            .unwrap_or_default()
            != *value
    }

    /// Every input's value, from what was given and the defaults.
    pub(crate) fn resolve_inputs(
        &self,
        mut given: Map<String, Value>,
    ) -> Result<Value, EngineError> {
        if let Some(name) = given.keys().find(|name| !self.inputs.contains_key(*name)) {
            let hint = suggest(name, self.inputs.keys().map(String::as_str));
            return Err(EngineError::refused(
                format!("`{}` has no input `{name}`", self.name),
                hint,
            ));
        }
        let resolve = |(name, input): (&String, &Input)| {
            let value = match (given.remove(name).filter(|value| !value.is_null()), &input.default)
            {
                (Some(value), _) => input.accept(name, value)?,
                (None, Some(default)) => to_json(default),
                (None, None) if !input.is_required() => Value::Null,
                (None, None) => {
                    let about = input
                        .description
                        .as_ref()
                        .map(|text| format!(" ({text})"))
                        .unwrap_or_default();
                    let cause = format!("`{}` needs the input `{name}`{about}", self.name);
                    return Err(EngineError::refused(cause, format!("add --input {name}=VALUE")));
                }
            };
            Ok((name.clone(), value))
        };
        self.inputs.iter().map(resolve).collect()
    }
}

/// A TOML value as JSON, in which a date is text.
pub(super) fn to_json(value: &toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Boolean(flag) => (*flag).into(),
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.iter().map(to_json).collect(),
        toml::Value::Table(table) => table.iter().map(|(key, item)| (key, to_json(item))).collect(),
    }
}
