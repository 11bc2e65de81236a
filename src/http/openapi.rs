//! An operation, and the OpenAPI description of them all.
//!
//! What an operation takes and gives is read from its handler's signature, so the two cannot differ.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{NoContent, Response};
use axum::routing::{MethodRouter, on};
use axum::{Extension, Json};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::access::Access;
use super::answer::Created;
use super::paging::Page;
use super::request::{Asked, At, Body, Given, Key, LONGEST_KEY, Sieved, TheRun};
use super::{Answer, Api, Refusal, Server};
use crate::app::tokens::Caller;

pub(super) struct Operation {
    pub path: &'static str,
    pub name: &'static str,
    pub access: Access,
    pub is_slow: bool,
    pub handler: MethodRouter<Arc<Server>>,
    method: Method,
    /// What no type says.
    written: Value,
    describe: fn(&mut Entry),
}

/// An operation's entry in the description, as it is being filled in.
pub(super) struct Entry<'a> {
    fields: Value,
    parameters: Vec<Value>,
    /// Gathers the answers' schemas, which operations share by name.
    schemas: &'a mut SchemaGenerator,
}

impl Entry<'_> {
    fn answer<T: JsonSchema>(&mut self, status: &str, description: &str) {
        let content = json_of(self.schemas.subschema_for::<T>().to_value());
        self.fields["responses"][status] = json!({"description": description, "content": content});
    }
}

fn json_of(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn request_schema<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// A handler's parameter or answer, which adds to the entry what it means for a caller.
pub(super) trait Described {
    fn describe(_: &mut Entry) {}
}

impl Described for Api {}
impl Described for Uri {}
impl Described for HeaderMap {}
impl Described for Extension<Caller> {}
impl Described for Option<Extension<Caller>> {}
impl Described for TheRun {}
impl<T> Described for At<T> {}
/// See [`Operation::takes`].
impl Described for Body {}
impl Described for Sieved {}
/// See [`Operation::gives`].
impl Described for Response {}

impl<T: JsonSchema> Described for Asked<T> {
    fn describe(entry: &mut Entry) {
        let schema = request_schema::<T>();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let required =
                schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            entry
                .parameters
                .push(json!({"name": name, "in": "query", "required": required, "schema": field}));
        }
    }
}

impl<T: JsonSchema> Described for Given<T> {
    fn describe(entry: &mut Entry) {
        let schema = request_schema::<T>();
        let required = schema.get("required").is_some();
        entry.fields["requestBody"] = json!({"required": required, "content": json_of(schema)});
    }
}

impl Described for Key {
    fn describe(entry: &mut Entry) {
        let schema = json!({"type": "string", "minLength": 1, "maxLength": LONGEST_KEY});
        entry.parameters.push(json!({"name": "Idempotency-Key", "in": "header", "schema": schema}));
    }
}

impl<T: Described> Described for Answer<T> {
    fn describe(entry: &mut Entry) {
        T::describe(entry);
    }
}

impl<T: JsonSchema> Described for Json<T> {
    fn describe(entry: &mut Entry) {
        entry.answer::<T>("200", "Done");
    }
}

impl<T: JsonSchema> Described for Created<T> {
    fn describe(entry: &mut Entry) {
        entry.answer::<T>("200", "Done");
        entry.answer::<T>("201", "Stored");
    }
}

impl<T: JsonSchema> Described for Page<T> {
    fn describe(entry: &mut Entry) {
        entry.answer::<Vec<T>>("200", "Done");
        entry.fields["responses"]["200"]["headers"]["Link"] = json!({
            "description": "The next page, as rel=\"next\". The last page has none.",
            "schema": {"type": "string"},
        });
    }
}

impl Described for NoContent {
    fn describe(entry: &mut Entry) {
        entry.fields["responses"]["204"]["description"] = "Done".into();
    }
}

/// A handler whose parameters and answer are all [`Described`].
pub(super) trait Signature<Parameters> {
    fn describe(entry: &mut Entry);
}

/// For as many parameters as are named, and for each smaller number.
macro_rules! signatures {
    ($($parameter:ident)*) => {
        impl<F: Fn($($parameter),*) -> R, R: Future<Output: Described>, $($parameter: Described),*> Signature<($($parameter,)*)> for F {
            fn describe(entry: &mut Entry) {
                $($parameter::describe(entry);)*
                R::Output::describe(entry);
            }
        }
        signatures!(@fewer $($parameter)*);
    };
    (@fewer $($first:ident $($rest:ident)*)?) => { $(signatures!($($rest)*);)? };
}
signatures!(A B C D E G);

/// An operation, described by its handler's types.
pub(super) fn operation<H: Handler<T, Arc<Server>> + Signature<P>, T: 'static, P>(
    method: Method,
    path: &'static str,
    access: Access,
    handler: H,
    name: &'static str,
    summary: &str,
) -> Operation {
    let handler = on(method.clone().try_into().expect("axum routes this method"), handler);
    let written = json!({
        "operationId": name,
        "summary": summary,
        "x-roles": access.roles(),
        "security": if access == Access::Anyone { json!([]) } else { json!([{"token": []}]) },
    });
    Operation {
        path,
        name,
        access,
        is_slow: false,
        handler,
        method,
        written,
        describe: H::describe,
    }
}

impl Operation {
    /// Its body is in a format of someone else's, or has several forms.
    pub(super) fn takes(mut self, kind: &str, description: &str) -> Self {
        self.written["requestBody"] =
            json!({"required": true, "description": description, "content": {kind: {}}});
        self
    }

    /// Its answer is streamed or written by hand, as this media type.
    pub(super) fn gives(mut self, kind: &str) -> Self {
        let shape = if kind == "application/json" { "object" } else { "string" };
        self.written["responses"]["200"] =
            json!({"description": "Done", "content": {kind: {"schema": {"type": shape}}}});
        self
    }

    /// It does long work while its caller waits.
    pub(super) fn slow(self) -> Self {
        Self { is_slow: true, ..self }
    }
}

pub(super) fn document(operations: Vec<Operation>) -> Value {
    let mut settings = SchemaSettings::draft2020_12().for_serialize();
    settings.definitions_path = "/components/schemas".into();
    let mut schemas = settings.into_generator();
    let mut paths = Value::Null;
    for op in operations {
        let names = op.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameter = |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
        let mut entry = Entry {
            fields: op.written,
            parameters: names.map(parameter).collect(),
            schemas: &mut schemas,
        };
        entry.answer::<Refusal>("default", "Refused");
        (op.describe)(&mut entry);
        entry.fields["parameters"] = entry.parameters.into();
        paths[op.path][op.method.as_str().to_lowercase()] = entry.fields;
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "mendloop", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas.definitions(),
        },
    })
}
