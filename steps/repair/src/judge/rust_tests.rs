//! Finds the test blocks in a Rust source file, and swaps one version's for another's.
//!
//! Functions' bodies are not parsed, so a mistake or an old edition's syntax in one hides no test.

use std::ops::Range;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Attribute, Item, Meta, Token};

const MAX_DEPTH: usize = 64;
/// The parser recurses at most once a token. Stack that it does not touch costs nothing.
const STACK_PER_TOKEN: usize = 32 << 10;

/// An item under `#[cfg(test)]` or `#[test]`, with its attributes.
#[derive(Debug)]
pub(crate) struct Block {
    /// The names of the items around it, and its own. Empty parents mean the top level.
    pub(crate) name: (String, String),
    /// Zero-based.
    pub(crate) lines: Range<usize>,
}

/// The outermost test blocks, or `None` if the text is not Rust or is nested too deeply.
pub(crate) fn blocks(source: &str) -> Option<Vec<Block>> {
    let lex =
        |count: &mut usize| outline(source.trim_start_matches('\u{feff}').parse().ok()?, 0, count);
    let mut count = MAX_DEPTH;
    lex(&mut count);
    // The lexer keeps every text that it has seen, for spans that we no longer hold.
    proc_macro2::extra::invalidate_current_thread_spans();
    let search = || {
        let mut search = Search::default();
        search.visit_file(&syn::parse2(lex(&mut 0)?).ok()?);
        Some(search.found)
    };
    let thread = std::thread::Builder::new().stack_size(count * STACK_PER_TOKEN);
    std::thread::scope(|scope| thread.spawn_scoped(scope, search).ok()?.join().ok()?)
}

/// The tokens without the bodies of functions. It counts those that are left.
fn outline(tokens: TokenStream, depth: usize, count: &mut usize) -> Option<TokenStream> {
    let mut in_function = false;
    let outlined = tokens.into_iter().map(|mut token| {
        *count += 1;
        match &mut token {
            TokenTree::Ident(word) => in_function |= word == "fn",
            TokenTree::Punct(mark) => in_function &= mark.as_char() != ';',
            TokenTree::Group(group) => {
                let is_body =
                    group.delimiter() == Delimiter::Brace && std::mem::take(&mut in_function);
                let inner = if is_body { TokenStream::new() } else { group.stream() };
                let span = group.span();
                *group = Group::new(group.delimiter(), outline(inner, depth + 1, count)?);
                group.set_span(span);
            }
            TokenTree::Literal(_) => {}
        }
        Some(token)
    });
    if depth > MAX_DEPTH { None } else { outlined.collect() }
}

#[derive(Default)]
struct Search {
    parents: String,
    found: Vec<Block>,
}

impl Visit<'_> for Search {
    fn visit_item(&mut self, item: &Item) {
        let head = |input: ParseStream| {
            let attributes = Attribute::parse_outer(input)?;
            input.parse::<syn::Visibility>()?;
            Ok((attributes, input.parse::<TokenStream>()?))
        };
        let Ok((attributes, rest)) = head.parse2(item.to_token_stream()) else { return };
        let name = match item {
            Item::Fn(function) => format!("fn {}", function.sig.ident),
            _ => {
                let words = rest.into_iter().filter(|token| matches!(token, TokenTree::Ident(_)));
                Vec::from_iter(words.take(2).map(|word| word.to_string())).join(" ")
            }
        };
        if attributes.iter().any(|attribute| marks_test(&attribute.meta)) {
            let lines = item.span().start().line - 1..item.span().end().line;
            return self.found.push(Block { name: (self.parents.clone(), name), lines });
        }
        let above = self.parents.len();
        self.parents += &format!("{name}/");
        visit::visit_item(self, item);
        self.parents.truncate(above);
    }

    /// Some tests are items inside a macro, such as `proptest!`.
    fn visit_macro(&mut self, call: &syn::Macro) {
        if let Ok(items) = call.parse_body() {
            self.visit_file(&items);
        }
    }
}

fn marks_test(attribute: &Meta) -> bool {
    let name = attribute.path().segments.last().map(|last| last.ident.to_string());
    match name.unwrap_or_default().as_str() {
        "cfg" => needs_test(attribute),
        name => name.ends_with("test") || name.starts_with("test_"),
    }
}

/// Whether a `cfg` holds only in tests: `test`, or an `all(…)` that has it.
fn needs_test(condition: &Meta) -> bool {
    match condition {
        Meta::List(list) if list.path.is_ident("cfg") || list.path.is_ident("all") => {
            let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
            parts.is_ok_and(|parts| parts.iter().any(needs_test))
        }
        other => other.path().is_ident("test"),
    }
}

/// `code` with its test blocks replaced by those of `tests`.
pub(crate) fn graft(code: &str, tests: &str) -> Option<String> {
    let own = blocks(code)?;
    let mut wanted = blocks(tests)?;
    let code: Vec<&str> = code.split_inclusive('\n').collect();
    let tests: Vec<&str> = tests.split_inclusive('\n').collect();
    let mut grafted = String::new();
    let mut copied = 0;
    let add = |grafted: &mut String, block: Block| {
        if !grafted.is_empty() && !grafted.ends_with('\n') {
            grafted.push('\n');
        }
        grafted.push_str(&tests[block.lines].concat());
    };
    for block in own {
        grafted.push_str(&code[copied..block.lines.start.max(copied)].concat());
        copied = block.lines.end;
        if let Some(position) = wanted.iter().position(|other| other.name == block.name) {
            add(&mut grafted, wanted.remove(position));
        }
    }
    grafted.push_str(&code[copied..].concat());
    for block in wanted.into_iter().filter(|block| block.name.0.is_empty()) {
        grafted.push('\n');
        add(&mut grafted, block);
    }
    Some(grafted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_found_through_strings_comments_and_modules() {
        let source = "//! Doc.\n#[cfg(test)]\nuse a::{b};\n/* #[test] fn no() {} */\n#[cfg(not(test))]\nfn f() { \"}\"; }\nmod m {\n  /// Doc.\n  #[tokio::test]\n  async fn t() {}\n}\n#[cfg(all(unix, test))]\nmod tests {\n  #[test] fn u() {}\n}\n";
        let found: Vec<_> = blocks(source)
            .unwrap()
            .into_iter()
            .map(|block| (block.name.0 + &block.name.1, block.lines))
            .collect();
        assert_eq!(
            found,
            [("use a".into(), 1..3), ("mod m/fn t".into(), 7..10), ("mod tests".into(), 11..15)]
        );
    }

    #[test]
    fn a_test_in_a_macro_is_found_and_no_nesting_overflows_the_stack() {
        let found = blocks("proptest! {\n#[test]\nfn p() { old syntax }\n}").unwrap();
        assert_eq!(found[0].lines, 1..3);
        assert!(blocks(&format!("const A: u8 = {}1;", "!".repeat(5000))).unwrap().is_empty());
        assert!(
            blocks(&format!("type A = {}u8{};", "V<u8, ".repeat(500), ">".repeat(500))).is_some()
        );
        assert!(
            blocks(&format!("const A: u8 = {}1{};", "(".repeat(5000), ")".repeat(5000))).is_none()
        );
    }

    #[test]
    fn a_graft_keeps_the_code_and_takes_the_other_tests() {
        let old = "fn f() { 1 }\n#[cfg(test)]\nmod tests { fn old() {} }\n";
        let new = "fn f() { 2 }\n#[cfg(test)]\nmod tests { fn new() {} }\n#[test]\nfn extra() {}\n";
        assert_eq!(
            graft(new, old).unwrap(),
            "fn f() { 2 }\n#[cfg(test)]\nmod tests { fn old() {} }\n"
        );
        assert_eq!(
            graft(old, new).unwrap(),
            "fn f() { 1 }\n#[cfg(test)]\nmod tests { fn new() {} }\n\n#[test]\nfn extra() {}\n"
        );
    }
}
