//! The user's own grouping and ignore rules. A `Rules` value is always valid.

use std::collections::BTreeMap;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Signal;

/// `[signals]`: rules that group or ignore signals.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// The first rule that matches names the group.
    pub group: Vec<GroupRule>,
    /// These are tried before any group rule.
    pub ignore: Vec<IgnoreRule>,
}

/// Puts every signal that it matches in one group. `$1` in the name stands for a capture.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "Written")]
pub struct GroupRule {
    name: String,
    condition: Condition,
}

/// Drops every signal that it matches.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "Written")]
pub struct IgnoreRule(Condition);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Written {
    /// For `group`, its name, where `$1` stands for a capture.
    name: Option<String>,
    /// A regular expression for the message and trace.
    #[serde(rename = "match")]
    text: Option<String>,
    /// One for the whole value of each of these fields.
    #[serde(default)]
    fields: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
struct Condition {
    text: Option<Regex>,
    fields: Vec<(String, Regex)>,
}

impl Rules {
    /// Whether an ignore rule matches.
    pub fn ignores(&self, signal: &Signal) -> bool {
        self.ignore.iter().any(|rule| rule.0.holds(signal))
    }

    pub(crate) fn group_of(&self, signal: &Signal) -> Option<String> {
        let rule = self.group.iter().find(|r| r.condition.holds(signal))?;
        let sample = signal.sample();
        let mut name = String::new();
        match (rule.condition.text.as_ref()).and_then(|text| text.captures(&sample)) {
            Some(captures) => captures.expand(&rule.name, &mut name),
            None => name.clone_from(&rule.name),
        }
        Some(name)
    }
}

impl Condition {
    fn new(written: &Written) -> Result<Self, String> {
        if written.text.is_none() && written.fields.is_empty() {
            return Err("a rule needs `match` or `fields`, or it would match everything".into());
        }
        let fields = written.fields.iter().map(|(key, pattern)| {
            compile(key, pattern)?;
            Ok((key.clone(), compile(key, &format!("^(?:{pattern})$"))?))
        });
        let text = written.text.as_ref().map(|text| compile("match", text));
        Ok(Self { text: text.transpose()?, fields: fields.collect::<Result<_, String>>()? })
    }

    fn holds(&self, signal: &Signal) -> bool {
        if (self.text.as_ref()).is_some_and(|text| !text.is_match(&signal.sample())) {
            return false;
        }
        if self.fields.is_empty() {
            return true;
        }
        let json = serde_json::to_value(signal).expect("a signal has only string keys");
        self.fields.iter().all(|(path, pattern)| {
            let nested = || path.split('.').try_fold(&json, |value, key| value.get(key));
            match json.get(path).or_else(nested) {
                Some(Value::String(text)) => pattern.is_match(text),
                Some(other) => pattern.is_match(&other.to_string()),
                None => false,
            }
        })
    }
}

fn compile(key: &str, pattern: &str) -> Result<Regex, String> {
    if pattern.is_empty() {
        return Err(format!("`{key}` is empty"));
    }
    Regex::new(pattern).map_err(|error| format!("`{key}` is not a regular expression: {error}"))
}

impl TryFrom<Written> for GroupRule {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let condition = Condition::new(&written)?;
        let name = written.name.filter(|name| !name.trim().is_empty());
        let name = name.ok_or("a group rule needs a `name`")?;
        Ok(Self { name, condition })
    }
}

impl TryFrom<Written> for IgnoreRule {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        Condition::new(&written).map(Self)
    }
}
