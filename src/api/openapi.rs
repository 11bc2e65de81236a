//! An operation, and the OpenAPI description of them all.
//!
//! A request's schema comes from the type that its handler reads. Answers are described in
//! `answers.toml`, and the tests hold every answer that they get against it.

use std::sync::Arc;

use axum::Json;
use axum::handler::Handler;
use axum::routing::{self, MethodRouter};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::Server;
use super::access::Access;
use super::paging::Paging;
use super::refusal::Answer;
use super::routes::operations;
use crate::failure::Failure;

pub(super) struct Operation {
    pub(super) path: &'static str,
    pub(super) name: &'static str,
    pub(super) access: Access,
    pub(super) is_slow: bool,
    pub(super) handler: MethodRouter<Arc<Server>>,
    method: &'static str,
    parameters: Vec<Value>,
    description: Value,
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn json_of(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

impl Operation {
    fn new(
        method: &'static str,
        path: &'static str,
        access: Access,
        handler: MethodRouter<Arc<Server>>,
    ) -> Self {
        let parameters =
            path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameter = |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
        let description = json!({
            "x-roles": access.roles(),
            "security": if access == Access::Anyone { json!([]) } else { json!([{"token": []}]) },
            "responses": {"default": {"description": "Refused", "content": json_of(reference("Refusal"))}},
        });
        let parameters = parameters.map(parameter).collect();
        Self { path, name: "", access, is_slow: false, handler, method, parameters, description }
    }

    pub(super) fn get<T: 'static>(
        path: &'static str,
        access: Access,
        handler: impl Handler<T, Arc<Server>>,
    ) -> Self {
        Self::new("get", path, access, routing::get(handler))
    }

    pub(super) fn post<T: 'static>(
        path: &'static str,
        access: Access,
        handler: impl Handler<T, Arc<Server>>,
    ) -> Self {
        Self::new("post", path, access, routing::post(handler))
    }

    pub(super) fn delete<T: 'static>(
        path: &'static str,
        access: Access,
        handler: impl Handler<T, Arc<Server>>,
    ) -> Self {
        Self::new("delete", path, access, routing::delete(handler))
            .answers("204", json!({"description": "Done"}))
    }

    pub(super) fn named(mut self, name: &'static str, summary: &str) -> Self {
        self.description["operationId"] = name.into();
        self.description["summary"] = summary.into();
        Self { name, ..self }
    }

    pub(super) fn query<T: JsonSchema>(mut self) -> Self {
        let schema = schema_of::<T>();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let required =
                schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            self.parameters
                .push(json!({"name": name, "in": "query", "required": required, "schema": field}));
        }
        self
    }

    pub(super) fn body<T: JsonSchema>(mut self) -> Self {
        let schema = schema_of::<T>();
        let required = schema.get("required").is_some();
        self.description["requestBody"] = json!({"required": required, "content": json_of(schema)});
        self
    }

    /// Its body is in a format of someone else's, or has several forms.
    pub(super) fn takes(mut self, kind: &str, description: &str) -> Self {
        self.description["requestBody"] =
            json!({"required": true, "description": description, "content": {kind: {}}});
        self
    }

    /// It does long work while its caller waits.
    pub(super) fn slow(self) -> Self {
        Self { is_slow: true, ..self }
    }

    /// It takes an `Idempotency-Key`.
    pub(super) fn keyed(mut self) -> Self {
        let schema = json!({"type": "string", "minLength": 1, "maxLength": 255});
        self.parameters.push(json!({"name": "Idempotency-Key", "in": "header", "schema": schema}));
        self
    }

    fn answers(mut self, status: &str, response: Value) -> Self {
        self.description["responses"][status] = response;
        self
    }

    pub(super) fn gives(self, schema: &str) -> Self {
        self.answers("200", json!({"description": "Done", "content": json_of(reference(schema))}))
    }

    pub(super) fn creates(self, schema: &str) -> Self {
        let created = json!({"description": "Stored", "content": json_of(reference(schema))});
        self.gives(schema).answers("201", created)
    }

    pub(super) fn list_of(self, schema: &str) -> Self {
        let list = json!({"type": "array", "items": reference(schema)});
        self.answers("200", json!({"description": "Done", "content": json_of(list)}))
    }

    pub(super) fn page_of(self, schema: &str) -> Self {
        let mut paged = self.list_of(schema).query::<Paging>();
        paged.description["responses"]["200"]["headers"] = json!({
            "Link": {"description": "The next page, as rel=\"next\". The last page has none.", "schema": {"type": "string"}},
        });
        paged
    }

    pub(super) fn text(self, kind: &str) -> Self {
        self.answers(
            "200",
            json!({"description": "Done", "content": {kind: {"schema": {"type": "string"}}}}),
        )
    }
}

pub(super) async fn document() -> Answer<Json<Value>> {
    let schemas: Value = toml::from_str(include_str!("answers.toml")).map_err(Failure::broken)?;
    let mut paths = Map::new();
    for mut op in operations() {
        op.description["parameters"] = op.parameters.into();
        paths.entry(op.path).or_insert_with(|| json!({}))[op.method] = op.description;
    }
    Ok(Json(json!({
        "openapi": "3.1.0",
        "info": {"title": "mendloop", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas,
        },
    })))
}
