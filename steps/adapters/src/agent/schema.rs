//! The form that an answer must have. Whatever an agent says of its answer, it is checked here.

use mendloop_engine::StepError;
use mendloop_signals::Redactor;
use mendloop_steps::error::Result;
use serde_json::{Value, json};

use super::settings::SECRET;

pub(super) const ANSWER_BYTES: usize = 256 << 10;

pub struct Schema {
    pub(super) json: Value,
    validator: jsonschema::Validator,
}

impl Schema {
    /// Takes a JSON Schema for an object, or the text of one.
    pub fn new(written: &Value) -> Result<Self> {
        let invalid = |cause: String| StepError::fatal(format!("`with.schema` is wrong: {cause}"));
        let mut json = match written {
            Value::String(text) => mendloop_steps::text::json(text)
                .map_err(|cause| invalid(format!("it is not JSON: {cause}")))?,
            other => other.clone(),
        };
        let not_object = || invalid("an answer is an object, so its `type` is \"object\"".into());
        let keywords = json.as_object_mut().ok_or_else(not_object)?;
        if *keywords.entry("type").or_insert("object".into()) != "object" {
            return Err(not_object());
        }
        let validator =
            jsonschema::validator_for(&json).map_err(|cause| invalid(cause.to_string()))?;
        if let Some(keywords) = json.as_object_mut() {
            // Agents refuse the name of a draft that they do not know.
            keywords.shift_remove("$schema");
        }
        Ok(Self { json, validator })
    }

    /// The answer in an agent's text, or why there is none that fits.
    pub(super) fn read(&self, text: &str) -> std::result::Result<Value, String> {
        if text.len() > ANSWER_BYTES {
            return Err("the answer is over the limit of 256 KiB".into());
        }
        let mut answer = mendloop_steps::text::json(text)
            .or_else(|cause| {
                last_fence(text).map_or(Err(cause), |inner| mendloop_steps::text::json(&inner))
            })
            .map_err(|cause| format!("the answer is not JSON: {cause}"))?;
        self.drop_stand_in_nulls(&mut answer);
        let misfits: Vec<String> = (self.validator.iter_errors(&answer).take(10))
            .map(|misfit| {
                format!("{:.300} (at \"{}\")", misfit.to_string(), misfit.instance_path())
            })
            .collect();
        if misfits.is_empty() { Ok(answer) } else { Err(misfits.join("; ")) }
    }

    /// A field that is null where the schema allows no null stands for one that is left out.
    fn drop_stand_in_nulls(&self, answer: &mut Value) {
        let nulls: Vec<String> = (self.validator.iter_errors(answer))
            .filter(|misfit| misfit.instance().is_null())
            .map(|misfit| misfit.instance_path().to_string())
            .collect();
        for (parent, name) in nulls.iter().filter_map(|pointer| pointer.rsplit_once('/')) {
            if let Some(Value::Object(fields)) = answer.pointer_mut(parent) {
                fields.shift_remove(&name.replace("~1", "/").replace("~0", "~"));
            }
        }
    }

    /// The schema in the subset that OpenAI's strict mode takes, if it can be put so: every field
    /// is required, an optional one may be null, and no other is allowed.
    pub(super) fn strict(&self) -> Option<Value> {
        strict(&self.json)
    }
}

/// Redacts an answer, but for a scope such as `secret:DEPLOY_KEY`, which only looks like a secret.
pub(super) fn redact_answer(redactor: &Redactor, answer: &mut Value) {
    let is_name = |name: &str| {
        name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
            && redactor.redact(name) == name
    };
    let asked = answer["scopes"].as_array().cloned().unwrap_or_default();
    redactor.redact_json(answer);
    let scopes = answer.get_mut("scopes").and_then(Value::as_array_mut).into_iter().flatten();
    for (scope, asked) in scopes.zip(asked) {
        if asked.as_str().and_then(|scope| scope.strip_prefix(SECRET)).is_some_and(is_name) {
            *scope = asked;
        }
    }
}

/// What the last Markdown code block holds. No line of JSON can look like a fence.
fn last_fence(text: &str) -> Option<String> {
    let lines: Vec<&str> = text.lines().collect();
    let mut parts = lines.rsplitn(3, |line| line.trim_start().starts_with("```"));
    let _after = parts.next()?;
    let inner = parts.next()?;
    let _before = parts.next()?;
    Some(inner.join("\n"))
}

fn strict(schema: &Value) -> Option<Value> {
    // Other keywords are left out here, and still checked in the answer.
    let mut narrowed = json!({"type": schema.get("type")?.as_str()?});
    for keyword in ["description", "enum"] {
        if let Some(value) = schema.get(keyword) {
            narrowed[keyword] = value.clone();
        }
    }
    if schema["type"] == "array" {
        narrowed["items"] = strict(schema.get("items")?)?;
    } else if schema["type"] == "object" {
        let fields = schema.get("properties")?.as_object()?;
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        narrowed["properties"] = json!({});
        for (name, field) in fields {
            narrowed["properties"][name] = match required.iter().any(|other| other == name) {
                true => strict(field)?,
                false => json!({"anyOf": [strict(field)?, {"type": "null"}]}),
            };
        }
        narrowed["required"] = fields.keys().cloned().collect();
        narrowed["additionalProperties"] = false.into();
    }
    Some(narrowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema() -> Schema {
        let item = json!({"type": "object", "properties": {"note": {"type": "string"}}});
        let fields = json!({"n": {"type": "integer", "minimum": 1}, "all": {"type": "array", "items": item}});
        Schema::new(&json!({"required": ["n"], "properties": fields})).unwrap()
    }

    #[test]
    fn an_answer_to_the_strict_form_fits_the_original() {
        let answer = json!({"n": 2, "all": [{"note": null}]});
        let strict = schema().strict().unwrap();
        assert!(jsonschema::is_valid(&strict, &answer));
        assert!(!jsonschema::is_valid(&strict, &json!({"n": 2})));
        assert_eq!(schema().read(&answer.to_string()), Ok(json!({"n": 2, "all": [{}]})));
        assert!(schema().read(r#"{"n": 0}"#).unwrap_err().contains("minimum"));
        assert!(schema().read(r#"{"n": null}"#).unwrap_err().contains("required"));
    }

    #[test]
    fn a_free_form_object_has_no_strict_form() {
        let schema = Schema::new(&json!({"properties": {"any": {"type": "object"}}})).unwrap();
        assert_eq!(schema.strict(), None);
    }

    #[test]
    fn an_answer_may_be_in_the_last_code_fence() {
        let two = "```sh\nls\n```\nSo:\n```\n{\"n\": 1, \"m\": \"```\"}\n```\nDone.";
        assert_eq!(schema().read(two), Ok(json!({"n": 1, "m": "```"})));
        assert_eq!(schema().read("Here:\r\n```json\r\n{\"n\": 1}\r\n```\r\n"), Ok(json!({"n": 1})));
        assert!(schema().read("I could not.").unwrap_err().contains("not JSON"));
    }
}
