//! A workflow's `env_file`: lines of `NAME=value`. Nothing in a value is expanded, since passwords have `$` in them.

use std::collections::BTreeMap;
use std::path::Path;

use mendloop_engine::{Problem, StepError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::Result;
use crate::text::names_secret;

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct EnvFile {
    paths: Vec<String>,
    /// The workflow's `secrets`, and those of them that the step cannot do without.
    secrets: Vec<String>,
    needed: Vec<String>,
}

impl EnvFile {
    /// The variables, and the values among them that are secrets.
    pub(super) fn read(&self, root: &Path) -> Result<(BTreeMap<String, String>, Vec<String>)> {
        let mut variables = BTreeMap::new();
        for path in &self.paths {
            let text = Problem::read(&root.join(path))
                .map_err(|cause| StepError::fatal(format!("`env_file`: {cause}")))?;
            // The line itself may be a secret.
            variables.extend(parse(&text).map_err(|line| {
                StepError::fatal(format!("{path}:{line}: this is not NAME=value, with the whole value in quotes or none of it"))
            })?);
        }
        let is_set =
            |name: &&String| variables.contains_key(*name) || std::env::var_os(name).is_some();
        if let Some(name) = self.needed.iter().find(|name| !is_set(name)) {
            return Err(StepError::fatal(format!(
                "the secret {name} is neither in the environment nor in `env_file`"
            )));
        }
        let secret =
            variables.iter().filter(|(name, _)| self.secrets.contains(name) || names_secret(name));
        let secrets = secret.map(|(_, value)| value.clone()).collect();
        Ok((variables, secrets))
    }
}

/// The variables of a file, if it can be read.
pub fn variables_in(file: &Path) -> Vec<(String, String)> {
    Problem::read(file).ok().and_then(|text| parse(&text).ok()).unwrap_or_default()
}

/// The error is a line's number.
fn parse(text: &str) -> std::result::Result<Vec<(String, String)>, usize> {
    let mut pairs = Vec::new();
    let mut lines = (1..).zip(text.lines());
    while let Some((number, line)) = lines.next() {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (name, value) = line.split_once('=').ok_or(number)?;
        let exported = name.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t']));
        let name = exported.unwrap_or(name).trim();
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(number);
        }
        let Some(quote @ ('"' | '\'')) = value.trim_start().chars().next() else {
            let end = [" #", "\t#"].iter().filter_map(|comment| value.find(comment)).min();
            pairs.push((name.into(), value[..end.unwrap_or(value.len())].trim().into()));
            continue;
        };
        let mut unquoted = String::new();
        let mut rest = value.trim_start()[1..].chars();
        loop {
            match rest.next() {
                // A shell's way to have a quote in single quotes.
                Some('\'') if quote == '\'' && rest.as_str().starts_with(r"\''") => {
                    unquoted.extend(rest.nth(2));
                }
                Some(c) if c == quote => break,
                Some('\\') if quote == '"' => match rest.next() {
                    Some('n') => unquoted.push('\n'),
                    Some(c @ ('"' | '\\' | '$')) => unquoted.push(c),
                    other => unquoted.extend(['\\'].into_iter().chain(other)),
                },
                Some(c) => unquoted.push(c),
                None => {
                    unquoted.push('\n');
                    rest = lines.next().ok_or(number)?.1.chars();
                }
            }
        }
        if rest.find(|c| !c.is_whitespace()).is_some_and(|c| c != '#') {
            return Err(number);
        }
        pairs.push((name.into(), unquoted));
    }
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_are_read_as_people_write_them() {
        let text = "# Notes\n\nexport A=1 # one\nB = two words\nC='pa$s#x'\nD=\"a\\n\\\"b\nc\"\nE=\nF=a=b#c";
        let values =
            Vec::from_iter(super::parse(text).unwrap().into_iter().map(|(_, value)| value));
        assert_eq!(values, ["1", "two words", "pa$s#x", "a\n\"b\nc", "", "a=b#c"]);
        assert_eq!([super::parse("A=1\noops"), super::parse("A='open")], [Err(2), Err(1)]);
        let pairs = super::parse("export\tA='it'\\''s' # so\nB=b\t# no").unwrap();
        assert_eq!(pairs, [("A".into(), "it's".into()), ("B".into(), "b".into())]);
        assert_eq!(super::parse(r#"A="{"a":1}""#), Err(1));
    }
}
