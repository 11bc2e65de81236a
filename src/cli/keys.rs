//! `mendloop keys`.

use serde_json::Value;

use super::schema_text::{description, forms, type_of};
use super::{Exit, Result, Ui};
use crate::app::catalog::Catalog;

/// List every key of mendloop.toml, or of a workflow
#[derive(clap::Args)]
#[command(
    after_help = "With --json it prints their JSON Schema.\nExample: mendloop keys --workflow"
)]
pub(super) struct Args {
    /// Those of a workflow
    #[arg(long)]
    workflow: bool,
}

impl Args {
    pub(super) fn run(self, ui: &Ui) -> Result<Exit> {
        let schema = if self.workflow {
            Catalog::here()?.kinds.workflow_schema()
        } else {
            crate::config::schema()
        };
        ui.result(&schema, || {
            let mut lines = Vec::new();
            list("", &schema, &schema, &mut lines);
            lines.join("\n").trim().into()
        })
    }
}

/// The tables that a value may be or hold, each with what follows the value's own name.
fn tables<'a>(value: &'a Value, root: &'a Value) -> Vec<(&'static str, &'a Value)> {
    let within = |form: &'a Value| {
        [("", form), ("", &form["items"]), (".NAME", &form["additionalProperties"])]
    };
    let all = forms(value, root).into_iter().flat_map(within);
    let all = all
        .flat_map(|(suffix, inner)| forms(inner, root).into_iter().map(move |form| (suffix, form)));
    all.filter(|(_, form)| form["properties"].is_object()).collect()
}

fn list(prefix: &str, table: &Value, root: &Value, lines: &mut Vec<String>) {
    for (name, value) in table["properties"].as_object().into_iter().flatten() {
        let inner = tables(value, root);
        let default = &value["default"];
        let is_empty = default.is_null()
            || *default == false
            || default.as_array().is_some_and(Vec::is_empty)
            || default.as_object().is_some_and(|it| it.is_empty());
        let default = toml::Value::try_from(default)
            .ok()
            .filter(|_| !is_empty)
            .map(|it| format!(", default `{it}`"));
        match description(value) {
            // A table at the top says nothing that its keys do not.
            about if about.is_empty() && prefix.is_empty() => {
                lines.push(format!("\n## `{name}`\n"))
            }
            about => {
                // The kinds of step have a page of their own.
                let kind = if name == "uses" { "string".into() } else { type_of(value, root) };
                lines.push(format!(
                    "- `{prefix}{name}` ({kind}{}): {about}",
                    default.unwrap_or_default()
                ));
            }
        }
        for (suffix, table) in inner {
            list(&format!("{prefix}{name}{suffix}."), table, root, lines);
        }
    }
}
