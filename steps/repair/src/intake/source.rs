//! `[[source]]`: where signals come from. A `Source` value is always valid.

use std::collections::BTreeMap;
use std::time::Duration;

use mendloop_engine::Period;
use mendloop_steps::{Mistake, process};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Origin;

/// `[[source]]`: what a server watches.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "Written")]
#[non_exhaustive]
pub struct Source {
    /// Its place is stored under this name.
    pub name: String,
    /// A command for `sh -c` that fails while this source's failures are there.
    pub reproduce: Option<String>,
    /// How often it is looked at.
    pub every: Duration,
    pub feed: Feed,
}

/// What a source reads.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Feed {
    /// Files that match a glob. With `from_end`, what they hold at the very first look is skipped.
    Log { path: String, from_end: bool },
    /// A command's stdout.
    Command { argv: Vec<String>, timeout: Duration },
    /// Failed runs of GitHub Actions.
    Actions,
    /// Open issues with `forge.label`, as tasks.
    Issues,
    /// Red pull requests that have `forge.label` or one of these authors, and the command for each check.
    Pulls { authors: Vec<String>, commands: BTreeMap<String, String> },
    /// Requests that carry the source token of the same name.
    Http,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Log,
    Command,
    Actions,
    Issues,
    Pulls,
    Http,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Beginning {
    Start,
    End,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a command for `sh -c`, or a list of its words")]
enum CommandLine {
    Script(String),
    Words(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Written {
    /// What it reads.
    kind: Kind,
    /// Its place is stored under this. The default is its path, command or kind.
    name: Option<String>,
    /// A command for `sh -c` that fails while this source's failures are there.
    reproduce: Option<String>,
    /// The default is 1s for `log`, 1m for `command`, 2m for `pulls`, and otherwise 5m.
    every: Option<Period>,
    /// For `log`, a glob.
    path: Option<String>,
    /// For `log`, `end` skips what is there at the very first look.
    from: Option<Beginning>,
    /// For `command`, a script or its words.
    command: Option<CommandLine>,
    /// For `command`. The default is 1m.
    timeout: Option<Period>,
    /// For `pulls`, whose pull requests need no label.
    authors: Option<Vec<String>>,
    /// For `pulls`, the command for each check's name or glob.
    commands: Option<BTreeMap<String, String>>,
}

fn needed(key: &str, value: Option<String>) -> Result<String, String> {
    let value = value.filter(|value| !value.trim().is_empty());
    value.ok_or_else(|| format!("this source needs a `{key}` that is not empty"))
}

impl Written {
    fn refuse_foreign_keys(&self) -> Result<(), String> {
        let keys = [
            ("path", self.path.is_some(), Kind::Log, "log"),
            ("from", self.from.is_some(), Kind::Log, "log"),
            ("command", self.command.is_some(), Kind::Command, "command"),
            ("authors", self.authors.is_some(), Kind::Pulls, "pulls"),
            ("commands", self.commands.is_some(), Kind::Pulls, "pulls"),
            ("timeout", self.timeout.is_some(), Kind::Command, "command"),
        ];
        match keys.into_iter().find(|(_, given, kind, _)| *given && *kind != self.kind) {
            Some((key, _, _, kind)) => {
                Err(format!("`{key}` is only for a source of kind `{kind}`"))
            }
            None => Ok(()),
        }
    }
}

impl TryFrom<Written> for Source {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        written.refuse_foreign_keys()?;
        let (feed, name, seconds) = match written.kind {
            Kind::Log => {
                let path = needed("path", written.path)?;
                glob::Pattern::new(&path)
                    .map_err(|cause| format!("`{path}` is not a glob: {}", cause.msg))?;
                let from_end = written.from == Some(Beginning::End);
                (Feed::Log { path: path.clone(), from_end }, path, 1)
            }
            Kind::Command => {
                let argv = match written.command {
                    Some(CommandLine::Script(script)) => process::script(&script),
                    Some(CommandLine::Words(words)) => words,
                    None => Vec::new(),
                };
                let name = needed("command", Some(process::display(&argv)))?;
                let timeout = written.timeout.map_or(Duration::from_secs(60), |period| period.0);
                (Feed::Command { argv, timeout }, name, 60)
            }
            Kind::Actions => (Feed::Actions, "actions".into(), 300),
            Kind::Issues => (Feed::Issues, "issues".into(), 300),
            Kind::Pulls => {
                let for_all = written.reproduce.clone().map(|command| ("*".into(), command));
                let commands =
                    BTreeMap::from_iter(written.commands.into_iter().flatten().chain(for_all));
                if commands.is_empty() {
                    return Err(
                        "this source needs `commands`, such as { test = \"make test\" }".into()
                    );
                }
                (
                    Feed::Pulls { authors: written.authors.unwrap_or_default(), commands },
                    "pulls".into(),
                    120,
                )
            }
            Kind::Http => (Feed::Http, String::new(), 1),
        };
        let every = written.every.map_or(Duration::from_secs(seconds), |period| period.0);
        if every < Duration::from_millis(10) {
            return Err("`every` must be at least 10ms".into());
        }
        let reproduce = written.reproduce.map(|command| needed("reproduce", Some(command)));
        let name = needed("name", written.name.or(Some(name)))?;
        Ok(Self { name, reproduce: reproduce.transpose()?, every, feed })
    }
}

impl Source {
    /// What intake is told of this source's signals.
    pub fn origin(&self) -> Origin {
        Origin { source: Some(self.name.clone()), reproduce: self.reproduce.clone(), run: None }
    }

    pub fn mistake(sources: &[Self]) -> Option<Mistake> {
        let is_second = |(at, source): &(usize, &Self)| {
            sources[..*at].iter().any(|earlier| earlier.name == source.name)
        };
        let (_, second) = sources.iter().enumerate().find(is_second)?;
        let cause = format!("two sources are called `{}`", second.name);
        Some((["source", "name"], cause, "give each its own `name`"))
    }
}
