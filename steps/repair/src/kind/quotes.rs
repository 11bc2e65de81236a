//! `quotes`: checks, with no model, that each quotation and figure is in the source that it cites.

use std::collections::HashMap;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Step};
use mendloop_state::Artifact;
use mendloop_steps::error::{Blame, Result, blocking};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::citation::{Figure, Numbers, Passage, Wording, address, passages};

/// Fewer words than this are in almost any source, and support nothing.
const LEAST_WORDS: usize = 3;
const SHOWN_CHARS: usize = 200;

pub(super) struct Quotes;

/// Checks quotations and figures against saved sources. Only case, spacing, punctuation and marked
/// omissions may differ. The output has `found` (the `claims` whose quotation is real), and three lists of
/// sentences: `invented` (quotations and figures that their source lacks), `uncited` (passages with a figure and no link) and `unread` (sources).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The `sources` of one or more `fetch` steps.
    sources: Vec<Source>,
    /// Each a `claim` with the `source` and the `quote` that support it.
    #[serde(default)]
    claims: Vec<Claim>,
    /// Markdown. Each quotation and figure in it must be in a source that its own passage links to.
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

/// The sources that were read, by their URLs.
type Saved = HashMap<String, (Wording, Numbers)>;

/// Says which figures of a passage are in none of its sources, if all of those were read.
fn misstated(passage: &Passage, saved: &Saved) -> Option<String> {
    let sources: Vec<_> = passage.cites.iter().map(|url| saved.get(url)).collect::<Option<_>>()?;
    let mut figures = passage.figures();
    figures.retain(|figure| !sources.iter().any(|(_, numbers)| numbers.has(figure)));
    let figures = Vec::from_iter(figures.into_iter().map(|figure| figure.written)).join(", ");
    (!figures.is_empty() && !sources.is_empty()).then(|| {
        format!(
            "{} does not give the figure {figures}: {}",
            passage.cites.join(" or "),
            shown(&passage.text)
        )
    })
}

fn check(settings: Settings, saved: &Saved) -> Output {
    let mut output = Output::default();
    let fault = |quote: &str, cites: &[String]| {
        let is_there =
            cites.iter().filter_map(|url| saved.get(url)).any(|(source, _)| source.holds(quote));
        (!is_there).then(|| match cites {
            [] => format!("“{}” cites no source", shown(quote)),
            _ => format!("“{}” is not in {}", shown(quote), cites.join(" or ")),
        })
    };
    for claim in settings.claims {
        let fault = match Wording::quoted_words(&claim.quote) {
            ..LEAST_WORDS => Some(format!("no passage is quoted for: {}", shown(&claim.claim))),
            _ => fault(&claim.quote, &[address(&claim.source).to_owned()]),
        };
        match fault {
            Some(fault) => output.invented.push(fault),
            None => output.found.push(claim),
        }
    }
    let passages = passages(&settings.text);
    // A summary may repeat a figure that is cited elsewhere.
    let cited: Vec<Figure> =
        passages.iter().filter(|it| !it.cites.is_empty()).flat_map(Passage::figures).collect();
    for passage in passages {
        let faults = passage.quotations().into_iter().filter_map(|it| fault(it, &passage.cites));
        match faults.collect::<Vec<_>>() {
            faults if faults.is_empty() => output.invented.extend(misstated(&passage, saved)),
            faults => output.invented.extend(faults),
        }
        if passage.cites.is_empty()
            && passage.figures().iter().any(|figure| !cited.contains(figure))
        {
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
                let text = std::fs::read_to_string(&file).at(&file)?;
                saved.insert(url, (Wording::of(&text), Numbers::of(&text)));
            }
            Ok(check(settings, &saved))
        });
        Conclusion::done(&output.await?)
    }
}
