//! Finds the test blocks in a Rust source file, and swaps one version's for another's.
//!
//! It reads tokens and not lines, so braces in strings and tests in comments cannot mislead it.

use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const MAX_DEPTH: usize = 32;
const ITEMS: [&str; 11] = [
    "mod",
    "fn",
    "use",
    "impl",
    "struct",
    "enum",
    "const",
    "static",
    "type",
    "trait",
    "macro_rules",
];

/// An item under `#[cfg(test)]` or `#[test]`, with its attributes.
#[derive(Debug)]
pub(super) struct Block {
    /// The names of the items around it, and its own. Empty parents mean the top level.
    pub(super) name: (String, String),
    /// Zero-based.
    pub(super) lines: Range<usize>,
}

/// The outermost test blocks, or `None` if the text is not Rust.
pub(super) fn blocks(source: &str) -> Option<Vec<Block>> {
    let mut found = Vec::new();
    let lexed = source
        .trim_start_matches('\u{feff}')
        .parse()
        .map(|tokens| search(tokens, "", 0, &mut found));
    // The lexer keeps every text that it has seen, for spans that we no longer hold.
    proc_macro2::extra::invalidate_current_thread_spans();
    lexed.ok().map(|()| found)
}

fn is_braced(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

fn is(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn search(tokens: TokenStream, parents: &str, depth: usize, found: &mut Vec<Block>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let ends_item = |token: &TokenTree, next: &TokenTree| {
        is(token, ';') || (is_braced(token) && !is(next, ';'))
    };
    for mut item in tokens.chunk_by(|token, next| !ends_item(token, next)) {
        // `#![…]` belongs to the module, not to its first item.
        while let [hash, bang, TokenTree::Group(_), rest @ ..] = item
            && is(hash, '#')
            && is(bang, '!')
        {
            item = rest;
        }
        let (mut body, mut is_test) = (item, false);
        while let [hash, TokenTree::Group(attribute), rest @ ..] = body
            && is(hash, '#')
        {
            (body, is_test) = (rest, is_test || marks_test(attribute.stream()));
        }
        let words = body
            .iter()
            .take_while(|token| !is_braced(token))
            .filter(|token| matches!(token, TokenTree::Ident(_)));
        let words: Vec<String> = words
            .map(ToString::to_string)
            .skip_while(|word| !ITEMS.contains(&word.as_str()))
            .take(2)
            .collect();
        match (item.first(), item.last()) {
            (Some(first), Some(last)) if is_test && !words.is_empty() => {
                let lines = first.span().start().line - 1..last.span().end().line;
                found.push(Block { name: (parents.to_owned(), words.join(" ")), lines });
            }
            (_, Some(TokenTree::Group(group))) if depth < MAX_DEPTH => {
                search(group.stream(), &format!("{parents}{}/", words.join(" ")), depth + 1, found);
            }
            _ => {}
        }
    }
}

fn marks_test(attribute: TokenStream) -> bool {
    let mut path = String::new();
    for token in attribute {
        match token {
            TokenTree::Ident(word) => path = word.to_string(),
            TokenTree::Group(condition) if path == "cfg" => {
                return needs_test(condition.stream(), 0);
            }
            TokenTree::Punct(punct) if punct.as_char() == ':' => {}
            _ => break,
        }
    }
    path.ends_with("test") || path.starts_with("test_")
}

/// Whether a `cfg` holds only in tests: `test`, or an `all(…)` that has it.
fn needs_test(condition: TokenStream, depth: usize) -> bool {
    let tokens: Vec<TokenTree> = condition.into_iter().collect();
    tokens.split(|token| is(token, ',')).any(|part| match part {
        [TokenTree::Ident(word)] => word == "test",
        [TokenTree::Ident(word), TokenTree::Group(inner)] => {
            word == "all" && depth < MAX_DEPTH && needs_test(inner.stream(), depth + 1)
        }
        _ => false,
    })
}

/// `code` with its test blocks replaced by those of `tests`.
pub(super) fn graft(code: &str, tests: &str) -> Option<String> {
    let (own, mut wanted) = (blocks(code)?, blocks(tests)?);
    let (code, tests): (Vec<&str>, Vec<&str>) =
        (code.split_inclusive('\n').collect(), tests.split_inclusive('\n').collect());
    let (mut grafted, mut copied) = (String::new(), 0);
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
    fn a_graft_keeps_the_code_and_takes_the_other_tests() {
        let old = "fn f() { 1 }\n#[cfg(test)]\nmod tests { old }\n";
        let new = "fn f() { 2 }\n#[cfg(test)]\nmod tests { new }\n#[test]\nfn extra() {}\n";
        assert_eq!(graft(new, old).unwrap(), "fn f() { 2 }\n#[cfg(test)]\nmod tests { old }\n");
        assert_eq!(
            graft(old, new).unwrap(),
            "fn f() { 1 }\n#[cfg(test)]\nmod tests { new }\n\n#[test]\nfn extra() {}\n"
        );
    }
}
