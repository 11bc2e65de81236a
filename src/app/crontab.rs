//! Turns a crontab into workflows, one for each job.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use mendloop_steps::text::names_secret;
use serde::Serialize;
use toml::Value;

use super::catalog::Catalog;
use crate::failure::{Failure, Result};

/// These say how a program is run, and not what it is for.
const WRAPPERS: [&str; 16] = [
    "cd", "env", "test", "[", "sh", "bash", "python", "python3", "node", "php", "nice", "ionice",
    "flock", "timeout", "sudo", "command",
];

#[derive(Default, Serialize)]
pub(crate) struct Converted {
    pub workflows: Vec<Job>,
    /// What was not carried over, or means something else here.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Job {
    pub name: String,
    pub line: usize,
    pub text: String,
}

/// What earlier lines have set.
#[derive(Default)]
struct Preamble<'a> {
    variables: BTreeMap<&'a str, &'a str>,
    comment: Option<&'a str>,
    zone: Option<&'a str>,
    shell: Option<&'a str>,
}

/// The first `count` words, and the rest as it is written.
fn fields(line: &str, count: usize) -> Option<(Vec<&str>, &str)> {
    (0..count).try_fold((Vec::new(), line), |(mut words, rest), _| {
        let (word, rest) = rest.split_once(char::is_whitespace)?;
        words.push(word);
        Some((words, rest.trim_start()))
    })
}

/// In a system's crontab, each job `has_user` after its times. `zone` is the one that cron ran in.
pub(crate) fn convert(
    catalog: &Catalog,
    text: &str,
    has_user: bool,
    zone: Option<&str>,
) -> Result<Converted> {
    let mut converted = Converted::default();
    let mut preamble = Preamble { zone, ..Preamble::default() };
    let mut names = BTreeSet::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        let mut note = |what: String| converted.notes.push(format!("Line {number}: {what}."));
        if line.is_empty() || line.starts_with('#') {
            preamble.comment =
                Some(line.trim_start_matches('#').trim()).filter(|it| !it.is_empty());
        } else if line.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && let Some((name, value)) = line.split_once('=')
        {
            preamble.set(name.trim(), value.trim()).into_iter().for_each(&mut note);
        } else if line.to_lowercase().starts_with("@reboot") {
            note("@reboot is no schedule, and was left out; make it a service".into());
        } else {
            let wrong = |cause: &str, hint: &str| {
                Failure::input(
                    format!("line {number}: {cause}"),
                    format!("nothing was written; {hint}"),
                )
            };
            let times = if line.starts_with('@') { 1 } else { 5 };
            let (words, command) =
                fields(line, times + usize::from(has_user)).ok_or_else(|| {
                    wrong(
                        "this is neither a job nor a variable",
                        "a job is five times and a command",
                    )
                })?;
            words.get(times).into_iter().for_each(|user| {
                note(format!("it ran as {user}, and will run as whoever serves it"))
            });
            let script = script(command);
            let stem = name_for(&script);
            let numbered = (2..).map(|n: usize| format!("{stem}-{n}"));
            let name = [stem.clone()]
                .into_iter()
                .chain(numbered)
                .find(|it| !catalog.is_built_in(it) && names.insert(it.clone()));
            let text = preamble.workflow(&words[..times].join(" "), &script);
            catalog.draft(&text).map_err(|problem| wrong(&problem.cause, &problem.hint))?;
            converted.workflows.push(Job { name: name.unwrap_or(stem), line: number, text });
            preamble.comment = None;
        }
    }
    Ok(converted)
}

fn is_secret(name: &str, value: &str) -> bool {
    let line = format!("{name}={value}");
    names_secret(name) || mendloop_signals::Redactor::default().redact(&line) != line
}

impl<'a> Preamble<'a> {
    /// Gives a note, if there is something to say.
    fn set(&mut self, name: &'a str, value: &'a str) -> Option<String> {
        let bare = ['"', '\'']
            .into_iter()
            .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote))
            .unwrap_or(value);
        self.comment = None;
        match name {
            "MAILTO" | "MAILFROM" => {
                return Some(format!("{name} was left out; set [notify] in mendloop.toml"));
            }
            "CRON_TZ" => self.zone = Some(bare),
            "SHELL" => {
                self.shell = Some(bare).filter(|it| !it.ends_with("/sh") && !it.ends_with("/bash"))
            }
            _ => drop(self.variables.insert(name, bare)),
        }
        is_secret(name, bare).then(|| {
            format!("{name} is declared a secret and not written; set it where mendloop runs")
        })
    }

    fn workflow(&self, times: &str, script: &str) -> String {
        let (secrets, plain): (Vec<_>, Vec<_>) =
            self.variables.iter().partition(|(name, value)| is_secret(name, value));
        let secrets = Vec::from_iter(secrets.into_iter().map(|(name, _)| *name));
        // A variable's value is a template here, and was plain text there.
        let literal = |value: &str| {
            if value.contains('{') { value.replace('{', "{{ '{' }}") } else { value.to_owned() }
        };
        let variables = plain
            .into_iter()
            .map(|(name, value)| (format!("env.{}", key(name)), Some(literal(value).into())));
        let head = [
            ("description".to_owned(), self.comment.map(Value::from)),
            ("on.cron".into(), Some(times.into())),
            ("on.timezone".into(), self.zone.map(Value::from)),
            ("secrets".into(), (!secrets.is_empty()).then(|| secrets.into())),
        ];
        let step = [
            (
                "\n[steps.job]\ncwd".to_owned(),
                Some(self.variables.get("HOME").map_or("~".into(), |home| literal(home)).into()),
            ),
            ("shell".into(), self.shell.map(Value::from)),
            ("run".into(), Some(script.into())),
        ];
        head.into_iter().chain(variables).chain(step).fold(
            String::new(),
            |mut text, (key, value): (_, Option<Value>)| {
                value
                    .into_iter()
                    .for_each(|value| writeln!(text, "{key} = {value}").unwrap_or_default());
                text
            },
        )
    }
}

fn key(name: &str) -> String {
    if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        name.into()
    } else {
        Value::from(name).to_string()
    }
}

/// To cron, a bare `%` ends the command, and what follows is its input, with a line for each further one.
fn script(command: &str) -> String {
    let escaped = command.replace("\\%", "\0");
    let whole = match escaped.split_once('%') {
        Some((command, input)) => format!(
            "{{ {command}\n}} <<'END_OF_INPUT'\n{}\nEND_OF_INPUT",
            input.trim_end_matches('%').replace('%', "\n")
        ),
        None => escaped,
    };
    whole.replace('\0', "%")
}

/// The first program that says what the job is for.
fn name_for(script: &str) -> String {
    let commands = script.lines().next().unwrap_or_default().split(['&', '|', ';', '(', '{']);
    let stem = |word: &'_ str| {
        word.trim_matches(['"', '\''])
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .split('.')
            .next()
            .unwrap_or_default()
            .to_lowercase()
    };
    let program = |command: &str| {
        let words = command.split_whitespace().filter(|word| {
            !word.starts_with(['-', '>', '<', '$'])
                && !word.contains('=')
                && !word.ends_with(".lock")
        });
        let mut words = words.map(stem).peekable();
        words.peek().filter(|first| !["cd", "test", "[", "command"].contains(&first.as_str()))?;
        words.find(|word| {
            word.starts_with(|c: char| c.is_ascii_alphabetic())
                && !WRAPPERS.contains(&word.as_str())
        })
    };
    let name = commands.into_iter().find_map(program).unwrap_or_else(|| "job".into());
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(60).collect()
}
