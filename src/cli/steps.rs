//! `mendloop steps`.

use mendloop_engine::About;
use serde_json::Value;

use super::schema_text::{description, type_of};
use super::{Exit, Result, Ui, ui};
use crate::app::catalog::Catalog;

const PREAMBLE: &str = "# Kinds of step

`mendloop steps --markdown` writes this page from the code. A step names its kind in `uses`, and
gives its settings in `with`, where any value may be a template. A gate also takes `rules`,
`outcome`, `next` and `review`: see [Writing a workflow](workflows.md#gates).
";

/// List the kinds of step, or one kind's settings
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop steps cluster")]
pub(super) struct Args {
    /// The kind to describe
    kind: Option<String>,
    /// Print the JSON Schema of a workflow file, for an editor
    #[arg(long, conflicts_with_all = ["kind", "markdown"])]
    schema: bool,
    /// Print every kind's reference
    #[arg(long, conflicts_with = "kind")]
    markdown: bool,
}

impl Args {
    pub(super) fn run(self, ui: &Ui) -> Result<Exit> {
        let kinds = Catalog::here()?.kinds;
        let all = kinds.about();
        if self.schema {
            let schema = kinds.workflow_schema();
            ui.result(&schema, || format!("{schema:#}"))
        } else if self.markdown {
            ui.result(&all, || PREAMBLE.to_owned() + &all.iter().map(markdown).collect::<String>())
        } else if let Some(name) = &self.kind {
            let kind = kinds.about_one(name)?;
            ui.result(&kind, || plain(&kind))
        } else {
            let row = |kind: &About| {
                let about = description(&kind.settings);
                let first = about.split(". ").next().unwrap_or_default().trim_end_matches('.');
                [kind.name.to_owned(), first.to_owned()]
            };
            let more = "`mendloop steps KIND` shows one kind's settings and output.";
            ui.result(&all, || {
                format!("{}\n\n{more}", ui::table(["KIND", "DOES"], all.iter().map(row)))
            })
        }
    }
}

/// Each setting's name, type and meaning. Those of `run` are the engine's, and not an author's.
fn settings(kind: &About) -> Vec<[String; 3]> {
    let schema = &kind.settings;
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    let properties = schema["properties"].as_object().filter(|_| kind.name != "run");
    let row = |(name, property): (&String, &Value)| {
        let need = if required.iter().any(|key| key == name) { ", required" } else { "" };
        [name.clone(), type_of(property, schema) + need, description(property)]
    };
    properties.into_iter().flatten().map(row).collect()
}

fn introduction(kind: &About) -> String {
    let gate = if kind.gate { "\nIt is a gate." } else { "" };
    format!("{}{gate}\n", kind.settings["description"].as_str().unwrap_or_default())
}

fn plain(kind: &About) -> String {
    let entry = |[name, kind, about]: [String; 3]| format!("\nwith.{name} ({kind})\n    {about}");
    introduction(kind) + &settings(kind).into_iter().map(entry).collect::<String>()
}

fn markdown(kind: &About) -> String {
    let row = |[name, kind, about]: [String; 3]| format!("- `{name}` ({kind}): {about}\n");
    let rows: String = settings(kind).into_iter().map(row).collect();
    format!("\n## `{}`\n\n{}\n{rows}", kind.name, introduction(kind)).trim_end().to_owned() + "\n"
}
