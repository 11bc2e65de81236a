//! Templates and conditions: minijinja with strict undefined values.
//!
//! Only text from a workflow's own files is ever compiled. A value is rendered once, so whatever
//! it holds stays text.

mod absent;
mod cut;
mod dates;
mod tripwire;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use regex::Regex;
use serde_json::Value;

pub(crate) use absent::no_tick;
pub(crate) use cut::scope;

/// The variables that a template sees.
pub(crate) type Scope = minijinja::Value;

static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
    jinja.set_syntax(syntax.build().expect("the default delimiters are valid"));
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_auto_escape_callback(|_| AutoEscape::None);
    jinja.set_debug(true);
    jinja.set_formatter(|out, _, value| Ok(out.write_str(&text(value))?));
    for (name, filter) in [
        ("fence", fence as fn(&str) -> String),
        ("code", code),
        ("prose", prose),
        ("toml", toml_string),
    ] {
        jinja.add_filter(name, move |value: &Scope| match value.is_undefined() {
            true => Err(minijinja::Error::from(minijinja::ErrorKind::UndefinedError)),
            false => Ok(filter(&text(value))),
        });
    }
    jinja.add_filter("date", dates::date);
    jinja.add_filter("shift", dates::shift);
    jinja.add_test("none", absent::is_none);
    jinja
});

fn guarded<T>(scope: &Scope, render: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    tripwire::unless_tripped(render).map_err(|error| absent::explain(error, scope))
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static SUBSCRIPT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^|[^.\w])(steps|inputs)\[\s*['"]([^'"]+)['"]\s*\]"#));
/// A comment, or else the code in a tag, whose strings may hold anything.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?s)\{#.*?#\}|\{[{%]((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^"'])*?)[%}]\}"#)
});
/// A code span, or a name such as `__init__` that Markdown would take for emphasis.
static CODE_SPAN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"`([^`]+)`|\b((?:\w+[./])*__\w+__(?:\.\w+)*)\b"));
static MARKUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\\`*\[\]<>&~|]|^[-+#=]"));
/// Underscores inside a word are no markup.
static UNDERSCORES: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b_+|_+\b"));
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[@#!]|(?i:gh-)|:/"));

/// Text as it is, and anything else as JSON.
fn text(value: &Scope) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None if value.is_undefined() => String::new(),
        None => serde_json::to_string(value).unwrap_or_else(|_| value.to_string()),
    }
}

fn ticks_around(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

/// A Markdown code block that the text cannot close.
fn fence(text: &str) -> String {
    let ticks = ticks_around(text, 3);
    format!("{ticks}text\n{}\n{ticks}", text.trim_end())
}

/// A TOML string that the text cannot close.
fn toml_string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// A Markdown code span that the text cannot close.
fn code(text: &str) -> String {
    let ticks = ticks_around(text, 1);
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{}{pad}{ticks}", text.replace(['\r', '\n'], " "))
}

/// One Markdown paragraph that is only words and code spans: no markup, link, mention or reference.
fn prose(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let plain = |words: &str| {
        let escaped = MARKUP.replace_all(words, r"\$0");
        let escaped =
            UNDERSCORES.replace_all(&escaped, |run: &regex::Captures| r"\_".repeat(run[0].len()));
        // A forge finds these after it has removed the escapes. A word joiner hides them.
        REFERENCE.replace_all(&escaped, "$0\u{2060}").into_owned()
    };
    let mut paragraph = String::new();
    let mut copied = 0;
    for span in CODE_SPAN.captures_iter(&line) {
        let whole = span.get_match();
        let before = &line[copied..span.get_match().start()];
        if !before.is_empty() || copied == 0 {
            paragraph.extend([
                plain(before),
                code(span.get(1).or(span.get(2)).map_or("", |it| it.as_str())),
            ]);
            copied = whole.end();
        }
    }
    paragraph + &plain(&line[copied..])
}

fn describe(error: &minijinja::Error) -> String {
    match error.detail() {
        Some(detail) => format!("{}: {detail}", error.kind()),
        None => error.kind().to_string(),
    }
}

/// Adds the dotted names that `source` reads, counting `steps['a']` as `steps.a`.
fn collect(source: &str, found: impl IntoIterator<Item = String>, names: &mut BTreeSet<String>) {
    names.extend(found);
    if source.contains('[') {
        names.extend(
            SUBSCRIPT.captures_iter(source).map(|name| format!("{}.{}", &name[1], &name[2])),
        );
    }
}

/// minijinja looks a filter up only when it is applied, which may be hours into a run.
fn check_filters(code: &str) -> Result<(), String> {
    static FILTER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\|\s*([\w.]+)"#));
    let exists = |name: &str| {
        let test = JINJA.compile_expression_owned(format!("'{name}' is filter"));
        test.and_then(|test| test.eval(())).is_ok_and(|found| found.is_true())
    };
    let mut names = FILTER.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str()));
    names
        .find(|name| !exists(name))
        .map_or(Ok(()), |name| Err(format!("there is no filter `{name}`")))
}

/// A minijinja expression that is known to compile.
#[derive(Debug, Clone)]
pub(crate) struct Expression(String);

impl Expression {
    pub(crate) fn compile(source: &str, names: &mut BTreeSet<String>) -> Result<Self, String> {
        let compiled =
            JINJA.compile_expression_owned(source.to_owned()).map_err(|e| describe(&e))?;
        if source.contains('|') {
            check_filters(source)?;
        }
        collect(source, compiled.undeclared_variables(true), names);
        Ok(Self(source.trim().to_owned()))
    }

    pub(crate) fn source(&self) -> &str {
        &self.0
    }

    fn evaluate(&self, scope: &Scope) -> Result<Scope, String> {
        let value = JINJA
            .compile_expression_owned(self.0.clone())
            .and_then(|compiled| compiled.eval(scope.clone()))
            .map_err(|error| format!("in `{}`: {}", self.0, describe(&error)))?;
        if value.is_undefined() {
            return Err(format!("`{}` is undefined", self.0));
        }
        Ok(value)
    }

    pub(crate) fn holds(&self, scope: &Scope) -> Result<bool, String> {
        guarded(scope, || self.evaluate(scope).map(|value| value.is_true()))
    }
}

/// A value from a workflow file, whose strings may be templates.
#[derive(Debug, Clone)]
pub(crate) enum Template {
    Literal(Value),
    Text(String),
    /// A string that is one `{{ … }}` and nothing else, which keeps its value's type.
    Typed(Expression),
    List(Vec<Template>),
    Map(Vec<(String, Template)>),
}

impl Template {
    /// Compiles a string whose result is always text.
    pub(crate) fn text(source: &str, names: &mut BTreeSet<String>) -> Result<Self, String> {
        if !source.contains("{{") && !source.contains("{%") {
            return Ok(Self::Literal(source.into()));
        }
        let compiled = JINJA.template_from_str(source).map_err(|error| match error.line() {
            Some(line) if source.contains('\n') => {
                format!("{} (its line {line})", describe(&error))
            }
            _ => describe(&error),
        })?;
        if source.contains('|') && !source.contains("endraw") {
            TAG.captures_iter(source)
                .filter_map(|tag| tag.get(1))
                .try_for_each(|tag| check_filters(tag.as_str()))?;
        }
        collect(source, compiled.undeclared_variables(true), names);
        Ok(Self::Text(source.to_owned()))
    }

    pub(crate) fn typed(source: &str, names: &mut BTreeSet<String>) -> Result<Self, String> {
        let inner = source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        match inner
            .filter(|inner| !inner.contains("{{"))
            .map(|inner| Expression::compile(inner, names))
        {
            Some(Ok(expression)) => Ok(Self::Typed(expression)),
            _ => Self::text(source, names),
        }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Self> {
        let Self::Map(pairs) = self else { return None };
        pairs.iter().find(|(key, _)| key == name).map(|(_, field)| field)
    }

    /// The value, if it holds no template.
    pub(crate) fn literal(&self) -> Option<Value> {
        match self {
            Self::Literal(value) => Some(value.clone()),
            Self::Text(_) | Self::Typed(_) => None,
            Self::List(items) => items.iter().map(Self::literal).collect(),
            Self::Map(pairs) => {
                pairs.iter().map(|(key, item)| Some((key, item.literal()?))).collect()
            }
        }
    }

    pub(crate) fn render(&self, scope: &Scope) -> Result<Value, String> {
        guarded(scope, || match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::Text(source) => {
                JINJA.render_str(source, scope.clone()).map(Value::from).map_err(|error| {
                    let line = source.lines().nth(error.line().unwrap_or(1).saturating_sub(1));
                    format!("in `{}`: {}", line.unwrap_or_default().trim(), describe(&error))
                })
            }
            Self::Typed(expression) => {
                serde_json::to_value(expression.evaluate(scope)?).map_err(|error| error.to_string())
            }
            Self::List(items) => items.iter().map(|item| item.render(scope)).collect(),
            Self::Map(pairs) => {
                pairs.iter().map(|(key, item)| Ok((key, item.render(scope)?))).collect()
            }
        })
    }

    pub(crate) fn render_text(&self, scope: &Scope) -> Result<String, String> {
        self.render(scope).map(|value| match value {
            Value::String(text) => text,
            other => other.to_string(),
        })
    }
}

/// Whether minijinja itself provides `name`, as it does `range`.
pub(crate) fn is_global(name: &str) -> bool {
    JINJA.globals().any(|(global, _)| global == name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn render(source: &str) -> Result<Value, String> {
        let values =
            json!({"n": 3, "yes": true, "list": [1, "a"], "trap": "{{ n }}", "log": "a\n````\nb"});
        Template::typed(source, &mut BTreeSet::new())?.render(&scope(&json!({"v": values})))
    }

    #[test]
    fn a_lone_expression_keeps_its_type_and_text_gets_json() {
        assert_eq!(render("{{ v.list }}"), Ok(json!([1, "a"])));
        assert_eq!(render("{{ v.n }} {{ v.yes }} {{ v.list }}\n"), Ok(json!("3 true [1,\"a\"]\n")));
    }

    #[test]
    fn a_value_is_rendered_once() {
        assert_eq!(render("<{{ v.trap }}>"), Ok(json!("<{{ n }}>")));
    }

    #[test]
    fn undefined_is_an_error_wherever_it_stands() {
        for source in [
            "{{ v.no }}",
            "a {{ v.no }}",
            "{{ v.no > 0 }}",
            "{{ v.no != 'x' }}",
            "{{ not v.no }}",
            "{{ v.no | fence }}",
        ] {
            assert!(render(source).unwrap_err().contains("undefined"), "{source}");
        }
    }

    #[test]
    fn prose_keeps_code_spans_and_nothing_else() {
        assert_eq!(prose("Call `f(@x)`\n in a_b."), "Call `f(@x)` in a_b.");
        assert_eq!(prose("Add a.__contains__, not __x."), r"Add `a.__contains__`, not \_\_x.");
        assert_eq!(
            prose("@all fixes #1 <!-- ``` [a](b)").replace('\u{2060}', "^"),
            r"@^all fixes #^1 \<!^-- \`\`\` \[a\](b)"
        );
    }

    #[test]
    fn fenced_text_cannot_close_its_fence() {
        assert_eq!(render("{{ v.log | fence }}"), Ok(json!("`````text\na\n````\nb\n`````")));
    }
}
