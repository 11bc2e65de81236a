//! Checks an exchange with the fake GitHub against GitHub's published OpenAPI description.
//!
//! A request must be whole. The fake's replies may leave fields out, but may invent none.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::http::{Request, Response};

const VARIABLE: &str = "MENDLOOP_TEST_GITHUB_OPENAPI";

/// Without it, the tests on the fake still test mendloop, and only the fake itself goes unchecked.
static DESCRIPTION: LazyLock<Option<Value>> = LazyLock::new(|| {
    let file = std::env::var_os(VARIABLE)?;
    Some(serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap())
});

fn resolve<'a>(description: &'a Value, item: &'a Value) -> &'a Value {
    item["$ref"]
        .as_str()
        .map_or(item, |place| resolve(description, description.pointer(&place[1..]).unwrap()))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn check(path: &str, request: &Request, response: &Response) -> Result<(), String> {
    let Some(description) = &*DESCRIPTION else { return Ok(()) };
    let method = request.method.to_lowercase();
    let parts = path.split('/').collect::<Vec<_>>();
    let matches = |template: &str| {
        template.split('/').count() == parts.len()
            && template
                .split('/')
                .zip(&parts)
                .all(|(wanted, part)| wanted.starts_with('{') || wanted == *part)
    };
    let operations = description["paths"].as_object().unwrap().iter();
    let (_, item) = (operations
        .filter(|(template, item)| matches(template) && item[&method].is_object()))
    .min_by_key(|(template, _)| template.matches('{').count())
    .ok_or("there is no such operation")?;
    let operation = &item[&method];
    for (name, value) in request.parameters() {
        let mut known =
            list(&operation["parameters"]).iter().map(|known| resolve(description, known));
        let known = known.find(|known| known["name"] == *name && known["in"] == "query");
        let schema = &known.ok_or(format!("there is no parameter {name}"))?["schema"];
        fits(
            description,
            schema,
            &value.parse::<u64>().map_or(json!(value), |number| json!(number)),
            true,
        )?;
    }
    if !request.body.is_empty() {
        let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
        fits(description, schema, &request.json(), true)
            .map_err(|why| format!("the request: {why}"))?;
    }
    match resolve(description, &operation["responses"][response.status.to_string()]) {
        // GitHub documents these once, for all operations.
        Value::Null if matches!(response.status, 401 | 403 | 410) => Ok(()),
        Value::Null => Err(format!("it never answers {}", response.status)),
        _ if response.body.is_empty() => Ok(()),
        reply => {
            let body = serde_json::from_slice(&response.body).unwrap();
            fits(description, &reply["content"]["application/json"]["schema"], &body, false)
        }
    }
}

fn fits(description: &Value, schema: &Value, value: &Value, whole: bool) -> Result<(), String> {
    let schema = resolve(description, schema);
    let fits = |schema, value| fits(description, schema, value, whole);
    if value.is_null() && schema["nullable"] == true {
        return Ok(());
    }
    if let [whole, ..] = list(&schema["allOf"]) {
        // In these operations, the later parts only add optional fields.
        return fits(whole, value);
    }
    let mut choices = list(&schema["oneOf"]).iter().chain(list(&schema["anyOf"])).peekable();
    if choices.peek().is_some() && schema["properties"].is_null() {
        return choices
            .find_map(|choice| fits(choice, value).ok())
            .ok_or(format!("{value} fits no choice"));
    }
    if schema["enum"].is_array() && !list(&schema["enum"]).contains(value) {
        return Err(format!("{value} is not among {}", schema["enum"]));
    }
    match (schema["type"].as_str(), value) {
        (Some("object"), Value::Object(fields)) => {
            let is_missing = |name: &&Value| whole && !fields.contains_key(name.as_str().unwrap());
            if let Some(name) = list(&schema["required"]).iter().find(is_missing) {
                return Err(format!("{name} is missing"));
            }
            fields.iter().try_for_each(|(name, value)| match &schema["properties"][name] {
                Value::Null => Err(format!("there is no field {name}")),
                field => fits(field, value).map_err(|why| format!("{name}: {why}")),
            })
        }
        (Some("array"), Value::Array(items)) => {
            items.iter().try_for_each(|item| fits(&schema["items"], item))
        }
        (Some("string"), Value::String(_))
        | (Some("integer" | "number"), Value::Number(_))
        | (Some("boolean"), Value::Bool(_)) => Ok(()),
        (wanted, _) => Err(format!("{value} is not of the type {wanted:?}")),
    }
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn the_check_refuses_what_github_does_not_describe() {
    crate::needs::variable(VARIABLE);
    let issue = |body: Value, status, reply: Value| {
        let method = "POST".into();
        let body = body.to_string().into();
        let request =
            Request { method, body, path: "".into(), query: "".into(), headers: [].into() };
        check("/repos/a/b/issues", &request, &Response::json(status, reply))
    };
    assert_eq!(issue(json!({"title": "t"}), 201, json!({"number": 1})), Ok(()));
    for (body, status, reply, why) in [
        (json!({"body": "b"}), 201, json!({}), "is missing"),
        (json!({"title": "t", "tags": []}), 201, json!({}), "no field tags"),
        (json!({"title": "t"}), 200, json!({}), "never answers"),
        (json!({"title": "t"}), 201, json!({"number": "1"}), "not of the type"),
    ] {
        assert!(issue(body, status, reply).unwrap_err().contains(why), "{why}");
    }
}
