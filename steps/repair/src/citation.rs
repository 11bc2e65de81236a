//! What a Markdown text cites and quotes, and whether a source really holds a quotation.

use std::collections::HashMap;
use std::sync::LazyLock;

use html5gum::{DefaultEmitter, Token, Tokenizer};
use mendloop_steps::text::pattern;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

static BARE_URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"https?://[^\s<>"”]*[^\s<>"”.,;:!?)\]]"#));
/// A quotation that is never closed runs to the end of its passage.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:\B"|[“„«「])([^"“”»」]+)(?:["“”»」]|$)|\B['‘](\w.*?)['’]\B"#));
/// A word, a number with its sign and unit, or a symbol that changes a figure's meaning.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"-?\d+(?:[.,]\d+)*|[\p{L}\p{M}--\p{Han}\p{Hiragana}\p{Katakana}]+|[\p{L}\p{Sc}%<>≤≥]")
});
/// Elements that can stand inside a word. Any other parts two words.
const INLINE: [&str; 8] = ["a", "b", "i", "em", "strong", "span", "code", "mark"];

/// A paragraph, a list item, a heading, a table's row or a block quotation.
#[derive(Debug, Default)]
pub(crate) struct Passage {
    pub(crate) text: String,
    /// Its links. A block quotation that has none takes those of its neighbours.
    pub(crate) cites: Vec<String>,
    pub(crate) is_heading: bool,
    /// For a block quotation, its words outside links.
    quoted: Option<String>,
    footnotes: Vec<String>,
    /// The footnote that it is part of.
    defines: Option<String>,
}

impl Passage {
    /// Whatever it presents as somebody else's words.
    pub(crate) fn quotations(&self) -> Vec<&str> {
        let spans =
            QUOTED.captures_iter(&self.text).filter_map(|found| found.get(1).or(found.get(2)));
        let mut all: Vec<&str> = match &self.quoted {
            Some(whole) => vec![whole],
            None => spans.map(|span| span.as_str()).collect(),
        };
        all.retain(|quotation| TOKEN.is_match(quotation));
        all.into_iter().map(str::trim).collect()
    }

    /// Whether it states a figure. A footnote's figures belong to its citation.
    pub(crate) fn has_figure(&self) -> bool {
        self.defines.is_none() && !self.is_heading && self.text.contains(char::is_numeric)
    }
}

/// A source as it is fetched: a fragment names a place in it, not another source.
pub(crate) fn address(link: &str) -> &str {
    link.split('#').next().unwrap_or(link).trim()
}

/// The passages of a text, outside its code blocks.
pub(crate) fn passages(markdown: &str) -> Vec<Passage> {
    let mut passages = Vec::new();
    let mut current = Passage::default();
    let mut quote_depth = 0;
    let mut in_link = false;
    let mut in_code = false;
    let mut footnote = None;
    let options = Options::ENABLE_FOOTNOTES
        | Options::ENABLE_TABLES
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    for event in Parser::new_ext(markdown, options) {
        let mut words = String::new();
        match &event {
            Event::Start(Tag::Link { dest_url, .. }) => {
                current.cites.push(dest_url.to_string());
                in_link = true;
            }
            Event::End(TagEnd::Link) => in_link = false,
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            // Only at the top is it front matter, which readers do not see.
            Event::Start(Tag::MetadataBlock(_)) => in_code = passages.is_empty(),
            Event::End(TagEnd::CodeBlock | TagEnd::MetadataBlock(_)) => in_code = false,
            Event::Start(Tag::BlockQuote(_)) => quote_depth += 1,
            Event::End(TagEnd::BlockQuote(_)) => quote_depth -= 1,
            Event::Start(Tag::Heading { .. }) => current.is_heading = true,
            Event::Start(Tag::FootnoteDefinition(name)) => footnote = Some(name.to_string()),
            Event::End(TagEnd::FootnoteDefinition) => footnote = None,
            Event::FootnoteReference(name) => current.footnotes.push(name.to_string()),
            Event::Text(text) if !in_code => words = text.to_string(),
            Event::Html(html) | Event::InlineHtml(html) => {
                words = html_text(html, ["“", "”"]);
            }
            Event::Code(code) => words = code.replace(['"', '\''], ""),
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::TableCell) => {
                words = " ".into()
            }
            _ => {}
        }
        current.text += &words;
        if quote_depth > 0 && !in_link {
            *current.quoted.get_or_insert_default() += &words;
        }
        if let Event::Start(Tag::List(_))
        | Event::End(
            TagEnd::Paragraph
            | TagEnd::Heading(_)
            | TagEnd::Item
            | TagEnd::TableHead
            | TagEnd::TableRow
            | TagEnd::HtmlBlock
            | TagEnd::BlockQuote(_),
        ) = event
        {
            passages.push(Passage { defines: footnote.clone(), ..std::mem::take(&mut current) });
        }
    }
    passages.retain(|passage| !passage.text.trim().is_empty() || !passage.cites.is_empty());
    resolve(&mut passages);
    passages
}

/// Turns bare URLs, footnotes and a quotation's neighbours into `cites`.
fn resolve(passages: &mut [Passage]) {
    let mut footnotes: HashMap<String, Vec<String>> = HashMap::new();
    for passage in &mut *passages {
        passage.cites.extend(BARE_URL.find_iter(&passage.text).map(|url| url.as_str().to_owned()));
        passage.cites = passage.cites.iter().map(|link| address(link).to_owned()).collect();
        passage.cites.retain(|link| !link.is_empty() && !link.starts_with("mailto:"));
        for text in [&mut passage.text].into_iter().chain(&mut passage.quoted) {
            *text = BARE_URL.replace_all(text, "").into_owned();
        }
        if let Some(name) = &passage.defines {
            footnotes.entry(name.clone()).or_default().extend(passage.cites.clone());
        }
    }
    for passage in &mut *passages {
        let noted = passage.footnotes.iter().filter_map(|name| footnotes.get(name)).flatten();
        passage.cites.extend(noted.cloned());
    }
    for place in 0..passages.len() {
        if passages[place].quoted.is_some() && passages[place].cites.is_empty() {
            let around = passages[place.saturating_sub(1)..].iter().take(2 + place.min(1));
            passages[place].cites = around.flat_map(|passage| passage.cites.clone()).collect();
        }
    }
}

/// What a reader of an HTML page sees, with these marks around each quotation.
pub(crate) fn html_text(html: &str, [open, close]: [&str; 2]) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut seen = String::new();
    let mut is_hidden = false;
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        let (name, is_start) = match token {
            Token::StartTag(tag) => (tag.name, true),
            Token::EndTag(tag) => (tag.name, false),
            Token::String(text) if !is_hidden => {
                seen += &String::from_utf8_lossy(&text);
                continue;
            }
            _ => continue,
        };
        match &*String::from_utf8_lossy(&name) {
            "script" | "style" => is_hidden = is_start,
            "q" | "blockquote" => seen += if is_start { open } else { close },
            name if INLINE.contains(&name) => {}
            _ => seen += " ",
        }
    }
    let lines = seen.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ") + "\n");
    lines.filter(|line| line.len() > 1).collect()
}

/// A text's words and figures, without its case, spacing and punctuation.
pub(crate) struct Wording(String);

impl Wording {
    pub(crate) fn of(text: &str) -> Self {
        let text = text.to_lowercase().replace(['–', '−', '‑'], "-").replace('\u{ad}', "");
        Self(TOKEN.find_iter(&text).fold(" ".into(), |all, token| all + token.as_str() + " "))
    }

    pub(crate) fn words(&self) -> usize {
        self.0.split_whitespace().count()
    }

    /// Whether all of `passage` is in it, whole words in a row.
    pub(crate) fn holds(&self, passage: &Self) -> bool {
        self.0.contains(&passage.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotation_may_differ_in_case_spacing_and_punctuation_and_in_nothing_else() {
        let page = "<p>It&rsquo;s <b>un</b>safe above 12.5%,\n and fell by &minus;3.</p><script>secret words here</script>";
        let source = Wording::of(&html_text(page, [" "; 2]));
        assert!(source.holds(&Wording::of("it's UNSAFE above 12.5% and fell by -3")));
        for invented in [
            "safe above 12.5%",
            "above 125%",
            "above 12",
            "fell by 3",
            "it's … above",
            "secret words here",
        ] {
            assert!(!source.holds(&Wording::of(invented)), "{invented}");
        }
    }

    #[test]
    fn quotations_are_found_in_every_style_with_what_they_cite() {
        let text = "It's \"one\" and “two” in [a](a.md#top), on a 5\" disk.\n\n- the team's 'three isn't four'[^n]\n\n\
                    See https://b.example/x.\n\n> five\n> six\n\n# End\n\n`\"code\"` and \"open [ref]\n\n[^n]: <https://n.example>\n\n[ref]: r.md\n";
        let found: Vec<String> = (passages(text).iter())
            .flat_map(|it| {
                it.quotations().into_iter().map(|quote| format!("{quote}@{}", it.cites[0]))
            })
            .collect();
        let expected = [
            "one@a.md",
            "two@a.md",
            "three isn't four@https://n.example",
            "five six@https://b.example/x",
            "open ref@r.md",
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_quotation_in_html_is_one_and_front_matter_holds_none() {
        let text = "---\ntitle: \"A title\"\n---\n\nIt says <q>one</q>.\n\n<blockquote>\ntwo\n</blockquote>\n";
        let passages = passages(text);
        assert_eq!(Vec::from_iter(passages.iter().flat_map(Passage::quotations)), ["one", "two"]);
    }
}
