//! Puts a JSON Schema into the words of TOML, for the reference pages.

use serde_json::Value;

pub(super) fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn list<'a>(schema: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    schema[key].as_array().into_iter().flatten()
}

/// Each form that a value may take, with references followed.
pub(super) fn forms<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.get(1..)?));
    let inner = Vec::from_iter(
        target.into_iter().chain(list(schema, "anyOf")).chain(list(schema, "oneOf")),
    );
    if inner.is_empty() {
        vec![schema]
    } else {
        inner.into_iter().flat_map(|it| forms(it, root)).collect()
    }
}

pub(super) fn type_of(schema: &Value, root: &Value) -> String {
    let mut names = Vec::new();
    for form in forms(schema, root) {
        let values = Vec::from_iter(
            list(form, "enum").chain(form.get("const")).filter(|value| !value.is_null()),
        );
        let types = list(form, "type").chain([&form["type"]]).filter_map(Value::as_str);
        names.extend(values.iter().map(|value| format!("`{value}`")));
        names.extend(types.filter(|name| values.is_empty() && *name != "null").map(
            |name| match name {
                _ if *form == root["$defs"]["Period"] => "period".into(),
                "object" => "table".into(),
                "array" => match type_of(&form["items"], root) {
                    one if one.contains(['`', ' ']) => format!("array of {one}"),
                    one if one == "any" => "array".into(),
                    one => format!("{one}s"),
                },
                other => other.to_owned(),
            },
        ));
    }
    if names.is_empty() { "any".into() } else { names.join(" or ") }
}
