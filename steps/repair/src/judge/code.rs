//! Source text in any language, as lines of code with the comments out and the literals marked.
//!
//! It knows quotes, comments and indentation, and no grammar.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::paths::extension;

/// What stands for a literal in a line's shape.
pub(crate) const LITERAL: char = '§';

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:0[xX][\da-fA-F_]+|\d[\d_]*(?:\.\d+)?)"));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z_]\w*"));
/// The first line of a function, with its name.
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(?:def|fn|fun|func|function|sub|proc|define|macro_rules!)\s+(?:\([^)]*\)\s*)?(?:self\.)?(\w+)",
        r"|(\w+)\s*[=:]\s*(?:async\s+)?(?:function\b|lambda\b|\([^)]*\)\s*=>|\w+\s*=>)",
        r"|^(?:[\w<>\[\]*&:,.]+\s+)*\*?(\w+)\s*\([^;]*?\)\s*(?:throws [\w, .]+|const|:\s*[\w<>\[\]]+)?\s*\{",
    ))
});
const KEYWORDS: [&str; 8] = ["if", "for", "while", "switch", "catch", "elsif", "unless", "foreach"];

#[derive(Debug, Clone)]
pub(crate) struct Literal {
    /// Without its quotes.
    pub(crate) value: String,
    pub(crate) is_number: bool,
    /// Where the value is in the whole text.
    pub(crate) at: Range<usize>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Line {
    /// From 1.
    pub(crate) number: usize,
    pub(crate) indent: usize,
    /// Trimmed, and without comments.
    pub(crate) code: String,
    /// The same, with [`LITERAL`] for each literal.
    pub(crate) shape: String,
    pub(crate) literals: Vec<Literal>,
    /// Where it ends in the whole text.
    pub(crate) end: usize,
}

impl Line {
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        NAME.find_iter(&self.shape).map(|name| name.as_str())
    }

    /// The literals within these bytes of the shape.
    pub(crate) fn literals_in(&self, bytes: Range<usize>) -> &[Literal] {
        let before = |end: usize| self.shape[..end].matches(LITERAL).count();
        &self.literals[before(bytes.start)..before(bytes.end)]
    }

    /// The name of the function that starts here.
    pub(crate) fn defines(&self) -> Option<&str> {
        let name = FUNCTION.captures(&self.shape)?.iter().skip(1).flatten().next()?.as_str();
        (!KEYWORDS.contains(&name)).then_some(name)
    }

    /// How many more brackets it opens than it closes.
    pub(crate) fn opens(&self) -> isize {
        let count = |marks: [char; 3]| self.shape.matches(marks).count().cast_signed();
        count(['(', '[', '{']) - count([')', ']', '}'])
    }
}

impl Literal {
    /// Whether any program might have it, whatever its tests are.
    pub(crate) fn is_common(&self) -> bool {
        match self.is_number {
            true => self.value.parse().is_ok_and(|n: f64| [0.0, 1.0, 2.0].contains(&n)),
            false => self.value.trim_start_matches('\\').chars().count() < 2,
        }
    }
}

/// A pattern whose words and digits are ASCII. With all of Unicode's, compiling these takes longer than a proof.
pub(crate) fn pattern(source: &str) -> Regex {
    let classes =
        [(r"\w", "[[:word:]]"), (r"\W", "[[:^word:]]"), (r"\d", "[0-9]"), (r"\b", r"(?-u:\b)")];
    let ascii = classes
        .iter()
        .fold(source.to_owned(), |source, (class, ascii)| source.replace(class, ascii));
    mendloop_steps::text::pattern(&ascii)
}

pub(crate) fn is_shell(path: &str, text: &str) -> bool {
    let interpreter = text.lines().next().filter(|line| line.starts_with("#!"));
    ["sh", "bash", "zsh", "ksh", "bats"].contains(&extension(path))
        || interpreter.is_some_and(|line| line.split_whitespace().any(|word| word.ends_with("sh")))
}

/// The lines that hold code.
pub(crate) fn read(path: &str, text: &str) -> Vec<Line> {
    let comments: &[&str] = match extension(path) {
        "" | "py" | "pyi" | "pyx" | "sh" | "bash" | "zsh" | "ksh" | "bats" | "rb" | "rake"
        | "pl" | "pm" | "t" | "r" | "R" | "ex" | "exs" | "jl" | "nim" | "cr" | "awk" | "tcl"
        | "ps1" => &["#"],
        "sql" | "lua" | "hs" | "elm" => &["--"],
        "clj" | "el" | "lisp" | "scm" | "rkt" => &[";"],
        "erl" | "hrl" => &["%"],
        _ => &["//", "/*"],
    };
    let mut reader = Reader {
        text,
        at: 0,
        comments,
        is_shell: is_shell(path, text),
        has_lifetimes: extension(path) == "rs",
        line: Line { number: 1, ..Line::default() },
        lines: Vec::new(),
    };
    while reader.at < text.len() {
        reader.step();
    }
    reader.end_line();
    reader.lines
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    comments: &'a [&'a str],
    is_shell: bool,
    has_lifetimes: bool,
    line: Line,
    lines: Vec<Line>,
}

impl Reader<'_> {
    fn step(&mut self) {
        let rest = &self.text[self.at..];
        let before = self.text[..self.at].chars().next_back().unwrap_or('\n');
        let next = rest.chars().next().unwrap_or('\n');
        let in_word = before.is_alphanumeric() || before == '_' || before == '$';
        if next == '\n' {
            self.end_line();
            self.at += 1;
        } else if let Some(length) = self.comment(rest, before) {
            self.at += length;
        } else if let Some((quote, length)) = self.string(rest) {
            let is_docstring = quote == 3 && self.line.code.trim().is_empty();
            match is_docstring {
                true => self.at += length,
                false => self.literal(length, quote),
            }
        } else if next.is_ascii_digit() && !in_word {
            self.literal(NUMBER.find(rest).map_or(1, |number| number.end()), 0);
        } else {
            self.line.code.push(next);
            self.line.shape.push(if next == LITERAL { '?' } else { next });
            self.at += next.len_utf8();
        }
    }

    fn comment(&self, rest: &str, before: char) -> Option<usize> {
        let mark = self.comments.iter().find(|mark| rest.starts_with(**mark))?;
        let is_code = (self.at == 0 && rest.starts_with("#!"))
            || matches!(before, '$' | '\\')
            || (self.is_shell && !before.is_whitespace());
        match *mark {
            _ if is_code => None,
            "/*" => rest.find("*/").map(|end| end + 2),
            _ => Some(rest.find('\n').unwrap_or(rest.len())),
        }
    }

    /// The length of its quote, and its whole length.
    fn string(&self, rest: &str) -> Option<(usize, usize)> {
        let quote =
            ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find(|it| rest.starts_with(it))?;
        let inner = &rest[quote.len()..];
        let mut is_escaped = false;
        let (end, _) = inner.char_indices().find(|&(at, c)| {
            let ends = !is_escaped && inner[at..].starts_with(quote);
            is_escaped = c == '\\' && !is_escaped;
            ends || (c == '\n' && ["\"", "'"].contains(&quote))
        })?;
        let value = &inner[..end];
        let is_code = (self.is_shell && (quote == "`" || (quote == "\"" && value.contains('$'))))
            || (self.is_shell && quote == "\"" && self.line.shape.matches('"').count() % 2 == 1)
            || (self.has_lifetimes
                && quote == "'"
                && value.trim_start_matches('\\').chars().count() > 1);
        (inner[end..].starts_with(quote) && !is_code)
            .then_some((quote.len(), end + 2 * quote.len()))
    }

    fn literal(&mut self, length: usize, quote: usize) {
        let at = self.at + quote..self.at + length - quote;
        let value = self.text[at.clone()].to_owned();
        let is_number = NUMBER.find(&value).is_some_and(|number| number.end() == value.len());
        self.line.code.extend(self.text[self.at..self.at + length].split('\n'));
        self.line.shape.push(LITERAL);
        self.line.literals.push(Literal { value, is_number, at });
        self.at += length;
    }

    fn end_line(&mut self) {
        let mut line = std::mem::take(&mut self.line);
        let began = std::mem::replace(&mut line.end, self.at);
        self.line.number = line.number + self.text[began..self.at].matches('\n').count() + 1;
        self.line.end = self.text.len().min(self.at + 1);
        line.indent = line.code.len() - line.code.trim_start().len();
        line.code = line.code.trim().to_owned();
        line.shape = line.shape.trim().to_owned();
        if !line.code.is_empty() {
            self.lines.push(line);
        }
    }
}

/// The lines that `lines[at]` is indented under, innermost first.
pub(crate) fn headers(lines: &[Line], at: usize) -> impl Iterator<Item = usize> {
    let mut indent = lines.get(at).map_or(0, |line| line.indent);
    (0..at.min(lines.len())).rev().filter(move |&above| {
        let is_header = lines[above].indent < indent && lines[above].names().next().is_some();
        if is_header {
            indent = lines[above].indent;
        }
        is_header
    })
}

/// `lines[at]`, and what is indented under it.
pub(crate) fn block(lines: &[Line], at: usize) -> &[Line] {
    let is_inside = |line: &&Line| line.indent > lines[at].indent || line.shape == "{";
    &lines[at..=at + lines[at + 1..].iter().take_while(is_inside).count()]
}

/// Where the function starts that `lines[at]` is in.
pub(crate) fn function(lines: &[Line], at: usize) -> Option<usize> {
    let mut outwards = [at].into_iter().chain(headers(lines, at));
    outwards.find(|&line| lines.get(line).is_some_and(|line| line.defines().is_some()))
}

/// Whether `text` has `word` with no letter or digit on either side.
pub(crate) fn mentions(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    !word.is_empty()
        && text.match_indices(word).any(|(at, _)| {
            !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shapes(path: &str, text: &str) -> Vec<(usize, String)> {
        read(path, text).into_iter().map(|line| (line.number, line.shape)).collect()
    }

    #[test]
    fn comments_go_and_literals_are_marked_in_each_family_of_languages() {
        for (path, text, number, shape) in [
            ("a.py", "'''Doc\nmore'''\nx1 = f('#', 2.5)  # why\n", 3, "x1 = f(§, §)"),
            ("a.js", "/* a\n b */\n// c\nf(`a\nb`, \"\\\"\")", 4, "f(§, §)"),
            ("a.rs", "fn f<'a>(x: &'a str) { 'c' }", 1, "fn f<'a>(x: &'a str) { § }"),
            (
                "a.sh",
                "[ \"$(f 3)\" = \"$#\" ] || echo 'no' # c",
                1,
                "[ \"$(f §)\" = \"$#\" ] || echo §",
            ),
        ] {
            assert_eq!(shapes(path, text), [(number, shape.to_owned())]);
        }
    }

    #[test]
    fn any_text_can_be_read_and_each_literal_is_where_it_is_said_to_be() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces =
            ["\"", "'", "'''", "`", "\\", "\n", "#", "/*", "*/", "é", "§", "1", "٣", " ", "$"];
        for _ in 0..2000 {
            let text: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for line in ["a.py", "a.rs", "a.sh"].iter().flat_map(|path| read(path, &text)) {
                let literals = line.literals_in(0..line.shape.len());
                assert!(literals.iter().all(|it| text[it.at.clone()] == it.value), "{text:?}");
            }
        }
    }
}
