//! What a Markdown text cites, quotes and states.

mod figures;
mod pdf;
mod wording;

use std::collections::HashMap;
use std::sync::LazyLock;

use html5gum::{DefaultEmitter, Token, Tokenizer};
use mendloop_steps::text::pattern;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

pub(crate) use figures::{Figure, Numbers};
pub(crate) use pdf::pdf_text;
pub(crate) use wording::Wording;

/// Stands for a link in a passage's prose.
const LINK: &str = "\u{fffc}";
/// So few words in quotation marks are a term, and not somebody's statement.
const LONGEST_TERM: usize = 3;

static BARE_URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"https?://[^\s<>"”]*[^\s<>"”.,;:!?)\]]"#));
/// A quotation that is never closed runs to the end of its passage.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:\B"|[“„«「])([^"“”»」]+)(?:["“”»」]|$)|\B['‘](\w.*?)['’]\B"#));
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
    /// Its words outside code.
    prose: String,
    /// It is an item or a row under a paragraph in which the writer speaks for themselves.
    is_own: bool,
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
            None => spans
                .map(|span| span.as_str())
                .filter(|span| Wording::of(span).words() > LONGEST_TERM)
                .collect(),
        };
        all.retain(|quotation| Wording::of(quotation).words() > 0);
        all.into_iter().map(str::trim).collect()
    }

    /// The figures that need a source. A footnote's belong to its citation.
    pub(crate) fn figures(&self) -> Vec<Figure> {
        let needs_none =
            self.defines.is_some() || self.is_heading || (self.is_own && self.cites.is_empty());
        if needs_none { Vec::new() } else { figures::stated(&self.prose) }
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
    let mut list_depth = 0;
    let mut is_introduced_as_own = false;
    let options = Options::ENABLE_FOOTNOTES
        | Options::ENABLE_TABLES
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    for event in Parser::new_ext(markdown, options) {
        let mut words = String::new();
        match &event {
            Event::Start(Tag::Link { dest_url, .. }) => {
                current.cites.push(dest_url.to_string());
                current.prose += LINK;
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
            Event::FootnoteReference(name) => {
                current.footnotes.push(name.to_string());
                // Its mark follows the full stop of its sentence.
                current.prose.insert_str(current.prose.trim_end_matches('.').len(), LINK);
            }
            Event::Start(Tag::List(_) | Tag::Table(_)) => list_depth += 1,
            Event::End(TagEnd::List(_) | TagEnd::Table) => list_depth -= 1,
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
        current.prose += match event {
            Event::Code(_) | Event::End(TagEnd::TableCell) => "; ",
            _ => &words,
        };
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
            if list_depth == 0 {
                is_introduced_as_own = figures::is_own(&current.prose);
            }
            current.is_own = list_depth > 0 && is_introduced_as_own;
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
        passage.prose = BARE_URL.replace_all(&passage.prose, LINK).into_owned();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_s_text_is_what_its_reader_sees() {
        let page = "<p>It&rsquo;s <b>un</b>safe</p><p>here</p><script>secret words</script>";
        assert_eq!(html_text(page, [" "; 2]), "It’s unsafe here\n");
    }

    #[test]
    fn quotations_are_found_in_every_style_with_what_they_cite() {
        let text = "It's \"one a b c\" and “two a b c” in [a](a.md#top), on a 5\" disk.\n\n- the team's 'three isn't a four'[^n]\n\n\
                    See https://b.example/x.\n\n> five\n> six\n\n# End\n\n`\"code a b c\"` and \"open a b [ref]\n\n[^n]: <https://n.example>\n\n[ref]: r.md\n";
        let found: Vec<String> = (passages(text).iter())
            .flat_map(|it| {
                it.quotations().into_iter().map(|quote| format!("{quote}@{}", it.cites[0]))
            })
            .collect();
        let expected = [
            "one a b c@a.md",
            "two a b c@a.md",
            "three isn't a four@https://n.example",
            "five six@https://b.example/x",
            "open a b ref@r.md",
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_quotation_in_html_is_one_and_front_matter_and_scare_quotes_hold_none() {
        let text = "---\ntitle: \"A title of words\"\n---\n\nThe \"free lunch\" is <q>one a b c</q>.\n\n<blockquote>\ntwo a b c\n</blockquote>\n";
        let passages = passages(text);
        assert_eq!(
            Vec::from_iter(passages.iter().flat_map(Passage::quotations)),
            ["one a b c", "two a b c"]
        );
    }

    #[test]
    fn the_writer_s_own_table_needs_no_source_and_their_report_of_a_source_does() {
        let text = "We measured:\n\n| run | time |\n|---|---|\n| cold | 14 s |\n\nOthers say:\n\n- it takes 9 s with `-j 4`\n\nWe read [a](a.md), with its 30%.\n";
        let figures = passages(text).into_iter().flat_map(|passage| passage.figures());
        assert_eq!(Vec::from_iter(figures.map(|figure| figure.written)), ["9", "30"]);
    }
}
