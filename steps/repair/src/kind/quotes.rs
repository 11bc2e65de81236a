//! `quotes`: checks, with no model, that each quoted passage is in the source that it cites.

use std::collections::HashMap;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_state::Artifact;
use mendloop_steps::error::{Blame, Result, blocking};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::citation::{Wording, address, passages};

/// Fewer words than this are in almost any source, and support nothing.
const LEAST_WORDS: usize = 3;
const SHOWN_CHARS: usize = 200;

pub(super) struct Quotes;

/// Checks quotations against saved sources, word for word. Only case, spacing and punctuation may
/// differ. The output has `found` (the `claims` whose quotation is real), and three lists of
/// sentences: `invented`, `uncited` (passages with a figure and no link) and `unread` (sources).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The `sources` of one or more `fetch` steps.
    sources: Vec<Source>,
    /// Each a `claim` with the `source` and the `quote` that support it.
    #[serde(default)]
    claims: Vec<Claim>,
    /// Markdown. Each quotation in it must be in a source that its own passage links to.
    #[serde(default)]
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Source {
    url: String,
    #[schemars(with = "Option<serde_json::Value>")]
    artifact: Option<Artifact>,
    error: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Claim {
    claim: String,
    source: String,
    quote: String,
}

#[derive(Default, Serialize)]
struct Output {
    found: Vec<Claim>,
    invented: Vec<String>,
    uncited: Vec<String>,
    unread: Vec<String>,
}

fn shown(text: &str) -> String {
    text.trim().chars().take(SHOWN_CHARS).collect()
}

fn check(settings: Settings, saved: &HashMap<String, Wording>) -> Output {
    let mut output = Output::default();
    let fault = |quote: &str, cites: &[String]| {
        let wording = Wording::of(quote);
        let is_there =
            cites.iter().filter_map(|url| saved.get(url)).any(|source| source.holds(&wording));
        (!is_there).then(|| match cites {
            [] => format!("“{}” cites no source", shown(quote)),
            _ => format!("“{}” is not in {}", shown(quote), cites.join(" or ")),
        })
    };
    for claim in settings.claims {
        let fault = match Wording::of(&claim.quote).words() {
            ..LEAST_WORDS => Some(format!("no passage is quoted for: {}", shown(&claim.claim))),
            _ => fault(&claim.quote, &[address(&claim.source).to_owned()]),
        };
        match fault {
            Some(fault) => output.invented.push(fault),
            None => output.found.push(claim),
        }
    }
    for passage in passages(&settings.text) {
        let faults = passage.quotations().into_iter().filter_map(|it| fault(it, &passage.cites));
        output.invented.extend(faults);
        if passage.cites.is_empty() && passage.has_figure() {
            output.uncited.push(format!("a figure has no source: {}", shown(&passage.text)));
        }
        for url in passage.cites.iter().filter(|url| !saved.contains_key(*url)) {
            let source = settings.sources.iter().find(|source| source.url == *url);
            let why = source.and_then(|source| source.error.as_deref());
            output
                .unread
                .push(format!("{url} was not read: {}", why.unwrap_or("it was not fetched")));
        }
    }
    for list in [&mut output.invented, &mut output.unread] {
        list.sort();
        list.dedup();
    }
    output
}

#[async_trait]
impl Step for Quotes {
    type Settings = Settings;
    const NAME: &'static str = "quotes";
    const GATE: bool = true;

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let mut files = Vec::new();
        for source in &settings.sources {
            if let Some(artifact) = &source.artifact {
                files.push((source.url.clone(), context.store().fetch(artifact).await?));
            }
        }
        let output = blocking(move || {
            let mut saved = HashMap::new();
            for (url, file) in files {
                saved.insert(url, Wording::of(&std::fs::read_to_string(&file).at(&file)?));
            }
            Ok(check(settings, &saved))
        });
        Conclusion::done(&output.await?)
    }
}
