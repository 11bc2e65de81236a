//! What authors and editors are told of workflow files. All of it comes from the types that read them.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::file::WorkflowFile;
use super::gate::GateFile;
use super::{Kind, Vocabulary};
use crate::EngineError;
use crate::problem::suggest;

/// One kind of step.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct About {
    pub name: &'static str,
    /// Whether it takes `with.rules`.
    pub gate: bool,
    /// The JSON Schema of its own settings. Its `description` is the kind's.
    pub settings: Value,
}

impl Vocabulary {
    /// Every kind, by name.
    pub fn about(&self) -> Vec<About> {
        let about =
            |it: &Arc<Kind>| About { name: it.name, gate: it.is_gate, settings: it.schema.clone() };
        self.kinds.values().map(about).collect()
    }

    /// One kind, or a refusal that suggests the nearest name.
    pub fn about_one(&self, name: &str) -> Result<About, EngineError> {
        self.about().into_iter().find(|kind| kind.name == name).ok_or_else(|| {
            EngineError::refused(
                format!("there is no kind of step `{name}`"),
                suggest(name, self.names()),
            )
        })
    }

    /// The JSON Schema of a workflow file that uses these kinds.
    pub fn workflow_schema(&self) -> Value {
        let mut schema = schemars::schema_for!(WorkflowFile).to_value();
        let mut cases = Vec::new();
        let mut names = Vec::new();
        for About { name, gate, mut settings } in self.about() {
            if gate {
                add_gate(&mut settings);
            }
            allow_templates(&mut settings, name);
            if let Some(fields) = settings.as_object_mut() {
                fields.remove("$schema");
                let defined = fields.remove("$defs").unwrap_or_default();
                for (own, definition) in defined.as_object().into_iter().flatten() {
                    schema["$defs"][format!("{name}.{own}")] = definition.clone();
                }
            }
            names.push(name);
            cases.push(json!({
                "if": {"properties": {"uses": {"const": name}}, "required": ["uses"]},
                "then": {"properties": {"with": settings}},
            }));
        }
        let step = &mut schema["$defs"]["StepFile"];
        step["properties"]["uses"]["enum"] = names.into();
        step["allOf"] = cases.into();
        schema["title"] = "A mendloop workflow".into();
        schema
    }
}

fn add_gate(settings: &mut Value) {
    let gate = schemars::schema_for!(GateFile).to_value();
    for part in ["properties", "$defs"] {
        for (key, value) in gate[part].as_object().into_iter().flatten() {
            settings[part][key] = value.clone();
        }
    }
}

/// Lets a template stand for any value, and points references at the kind's own definitions.
fn allow_templates(schema: &mut Value, kind: &str) {
    let Some(fields) = schema.as_object_mut() else { return };
    let or_template = |schema: &mut Value| {
        allow_templates(schema, kind);
        let description = schema.get("description").cloned();
        *schema = json!({"anyOf": [schema.take(), {"type": "string", "pattern": r"\{[{%]"}]});
        if let Some(description) = description {
            schema["description"] = description;
        }
    };
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("$ref", Value::String(target)) => {
                *target = target.replace("$defs/", &format!("$defs/{kind}."))
            }
            ("properties", Value::Object(all)) => all.values_mut().for_each(or_template),
            ("items" | "additionalProperties", one @ Value::Object(_)) => or_template(one),
            ("$defs", Value::Object(all)) => {
                all.values_mut().for_each(|it| allow_templates(it, kind))
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(all)) => {
                all.iter_mut().for_each(|it| allow_templates(it, kind));
            }
            _ => {}
        }
    }
}
