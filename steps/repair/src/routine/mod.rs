//! Finds the runs of commands in a history that are most worth automating, and what varies in them.

mod recurring;

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use mendloop_steps::text::pattern;
use regex::Regex;
use serde::Serialize;

use recurring::{Item, Occurrence, Recurring, recurring};

/// What it takes to type `mendloop run routine-abcdef`, and ` --input value1=` for each parameter.
const TYPED_TO_RUN: usize = 27;
const TYPED_FOR_INPUT: usize = 16;

/// What zsh, fish and the `history` command put before a command.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:: \d+:\d+;|- cmd: |\s*\d+\*?\s+(?:\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)?\s+)?)")
});
static NO_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:#|$)|^  (?:when|paths):|^    - "));
static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s])+"#));
/// A word that the shell takes as it stands: quoted text, or a plain word that has a digit.
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:'[^']*'|"[^"$`\\]*"|[\w./:@%+,-]*\d[\w./:@%+,-]*)$"#));
static CHANGES_SHELL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|[;&|]\s*)(?:(?:cd|pushd|popd|export|unset|source|\.|set|umask)(?:\s|$)|\w+=\S*\s*$)",
    )
});

/// A recurring run of commands.
#[derive(Debug, Serialize)]
pub(crate) struct Routine {
    /// The same for the same commands, whatever their parameters.
    pub(crate) id: String,
    pub(crate) times: usize,
    /// How many fewer characters would have been typed, had it been a workflow.
    pub(crate) saved: usize,
    /// For `sh`, each parameter in them as a variable.
    pub(crate) commands: Vec<String>,
    pub(crate) parameters: Vec<Parameter>,
    /// One of them changes its shell, as `cd` does, so they must run in one.
    pub(crate) shares_shell: bool,
    /// The line on which each occurrence starts.
    pub(crate) lines: Vec<usize>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Parameter {
    name: String,
    variable: String,
    /// Its value in each occurrence.
    values: Vec<String>,
}

/// A command: its line number and its words.
type Command<'a> = (usize, Vec<&'a str>);

/// The commands of a shell's history, or of JSON lines that have a `command` or an `action`.
pub(crate) fn commands(history: &str) -> Vec<(usize, String)> {
    let mut commands = Vec::<(usize, String)>::new();
    let mut goes_on = false;
    for (number, line) in history.trim_start_matches('\u{feff}').lines().enumerate() {
        let record = serde_json::from_str::<serde_json::Map<String, serde_json::Value>>(line);
        let text = match (&record, commands.last_mut()) {
            (Ok(record), _) => match record.get("command").or(record.get("action")) {
                Some(serde_json::Value::String(command)) => command.clone(),
                _ => continue,
            },
            (_, Some((_, last))) if goes_on => {
                goes_on = line.ends_with('\\');
                *last += line.trim_end_matches('\\');
                continue;
            }
            _ if NO_COMMAND.is_match(line) => continue,
            _ => PREFIX.replace(line, "").into_owned(),
        };
        goes_on = text.ends_with('\\');
        commands.push((number + 1, text.trim_start().trim_end_matches('\\').to_owned()));
    }
    commands
}

/// A word's part that stays, and the value that may differ next time, if it has one.
fn split(position: usize, word: &str) -> (&str, Option<&str>) {
    let named = word
        .find('=')
        .filter(|at| word[..*at].chars().all(|c| c.is_alphanumeric() || "-_".contains(c)));
    let start = named.map_or(0, |at| at + 1);
    // In a variable, the shell would not expand it.
    let home = if word[start..].starts_with("~/") { 2 } else { 0 };
    let (name, value) = word.split_at(start + home);
    let is_argument = (position > 0 || named.is_some()) && !value.starts_with('-');
    if is_argument && VALUE.is_match(value) { (name, Some(value)) } else { (word, None) }
}

fn shape(words: &[&str]) -> String {
    let part = |(position, word): (usize, &&str)| match split(position, word) {
        (name, Some(_)) => format!("{name}\0 "),
        (word, None) => format!("{word} "),
    };
    words.iter().enumerate().map(part).collect()
}

/// The routines of a history, the one that saves the most typing first. None is mostly made of
/// the commands of earlier ones.
pub(crate) struct Routines<'a> {
    commands: Vec<Command<'a>>,
    items: Vec<Item>,
    candidates: Vec<Recurring>,
    /// The shapes of the commands in the routines so far.
    given: HashSet<usize>,
}

fn typed((_, words): &Command) -> usize {
    words.iter().map(|word| word.len() + 1).sum()
}

/// Nobody changes a habit to save less than it takes to call the workflow, so that counts for nothing.
fn saved(times: usize, typed: usize, parameters: usize) -> usize {
    let each = typed.saturating_sub(TYPED_TO_RUN + TYPED_FOR_INPUT * parameters);
    if each < TYPED_TO_RUN { 0 } else { times * each }
}

impl<'a> Routines<'a> {
    /// Those that recur at least `times` times. Commands that start with one of `ignored` are passed
    /// over, and no routine spans a `barrier`.
    pub(crate) fn find(
        history: &'a [(usize, String)],
        times: usize,
        ignored: &[String],
        barrier: impl Fn(&str) -> bool,
    ) -> Self {
        let mut commands = Vec::<Command>::new();
        let mut items = Vec::new();
        let mut known = HashMap::new();
        let mut number = |key: String| {
            let unique = known.len();
            *known.entry(key).or_insert(unique)
        };
        for (line, text) in history {
            let words: Vec<&str> = WORD.find_iter(text).map(|word| word.as_str()).collect();
            let is_alone = !text.contains(['|', ';', '&', '>']);
            let starts =
                |start: &String| words.starts_with(&Vec::from_iter(start.split_whitespace()));
            if words.is_empty() || (is_alone && ignored.iter().any(starts)) {
                continue;
            }
            // The same line again is a second try.
            if commands.last().is_some_and(|(_, last)| *last == words) {
                continue;
            }
            let is_usable = shlex::split(text).is_some() && !text.contains('\n') && !barrier(text);
            items.push(Item {
                shape: number(if is_usable { shape(&words) } else { format!("\0{line}") }),
                program: number(words[0].to_owned()),
                may_stray: is_usable && !CHANGES_SHELL.is_match(text),
            });
            commands.push((*line, words));
        }
        let promise = |all: &[Occurrence]| {
            let whole: usize = all[0].places().map(|place| typed(&commands[place])).sum();
            saved(all.len(), whole, 0)
        };
        let candidates = recurring(&items, times, promise);
        Self { commands, items, candidates, given: HashSet::new() }
    }
}

impl Iterator for Routines<'_> {
    type Item = Routine;

    fn next(&mut self) -> Option<Routine> {
        self.candidates.retain(|(_, all)| {
            let is_new = |place: &usize| !self.given.contains(&self.items[*place].shape);
            2 * all[0].places().filter(is_new).count() > all[0].places().count()
        });
        let worth = |it: &Routine| {
            (
                it.saved,
                it.times * it.commands.len(),
                it.commands.len(),
                std::cmp::Reverse(it.lines[0]),
            )
        };
        let mut best = None::<(Routine, Occurrence)>;
        for (promise, all) in &self.candidates {
            if best.as_ref().is_some_and(|(best, _)| *promise < best.saved) {
                break;
            }
            let commands =
                |it: &Occurrence| it.places().map(|place| &self.commands[place]).collect();
            let routine = describe(&all.iter().map(commands).collect::<Vec<_>>());
            if best.as_ref().is_none_or(|(best, _)| worth(&routine) > worth(best)) {
                best = Some((routine, all[0]));
            }
        }
        let (routine, first) = best?;
        self.given.extend(first.places().map(|place| self.items[place].shape));
        Some(routine)
    }
}

fn describe(occurrences: &[Vec<&Command>]) -> Routine {
    let mut commands = Vec::new();
    let mut parameters = Vec::<Parameter>::new();
    let mut typed = 0;
    for (step, (_, words)) in occurrences[0].iter().enumerate() {
        let mut script = Vec::new();
        for (position, word) in words.iter().enumerate() {
            let value = |occurrence: &Vec<&Command>| {
                shlex::split(split(position, occurrence[step].1[position]).1?)?.pop()
            };
            let values: Vec<String> = occurrences.iter().filter_map(value).collect();
            if values.iter().all(|value| *value == values[0]) {
                typed += word.len() + 1;
                script.push((*word).to_owned());
                continue;
            }
            typed += split(position, word).0.len() + 1;
            let place = parameters.iter().position(|known| known.values == values);
            let number = place.unwrap_or(parameters.len()) + 1;
            let name = format!("value{number}");
            let variable = format!("VALUE{number}");
            script.push(format!("{}\"${variable}\"", split(position, word).0));
            parameters.extend(place.is_none().then_some(Parameter { name, variable, values }));
        }
        commands.push(script.join(" "));
    }
    Routine {
        id: blake3::hash(commands.join("\n").as_bytes()).to_hex()[..12].to_owned(),
        times: occurrences.len(),
        saved: saved(occurrences.len(), typed, parameters.len()),
        shares_shell: commands.iter().any(|command| CHANGES_SHELL.is_match(command)),
        lines: occurrences.iter().map(|occurrence| occurrence[0].0).collect(),
        commands,
        parameters,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routines(history: &str) -> Vec<Routine> {
        Routines::find(&commands(history), 3, &["ls".into()], |text| text.contains("secret"))
            .collect()
    }

    fn routine(history: &str) -> Option<Routine> {
        routines(history).into_iter().next()
    }

    #[test]
    fn a_long_routine_with_strays_comes_before_a_short_habit_and_no_part_of_either_follows() {
        let habit = |n: usize| format!("git add -A\ngit commit -m 'edit {n}'\ngit push\n");
        let release = [
            "docker build --pull -t shop/web .",
            "docker push shop/web",
            "kubectl -n shop rollout restart deploy/web",
        ];
        let mut history = String::new();
        for (week, (place, stray)) in
            [(1, "date"), (2, "df -h"), (1, "uptime")].into_iter().enumerate()
        {
            let mut commands = release.to_vec();
            commands.insert(place, stray);
            history.extend((0..20).map(|n| habit(20 * week + n)));
            history +=
                &format!("cd {0}\n{1}\ncd ../{0}\n", "a".repeat(week + 1), commands.join("\n"));
        }
        let found = routines(&history);
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| (it.commands.len(), it.times))),
            [(3, 3), (3, 60)]
        );
        assert_eq!(found[0].commands, release);
    }

    #[test]
    fn a_habit_on_either_side_of_a_routine_is_no_part_of_it() {
        let habit = |n: usize| format!("git add -A\ngit commit -m 'edit {n}'\ngit push\n");
        let backup =
            ["pg_dump --no-owner shop > /var/shop.sql", "rsync /var/shop.sql vault:/backups/"];
        let week =
            |n: usize| String::from_iter((4 * n..4 * n + 4).map(habit)) + &backup.join("\n") + "\n";
        let history = String::from_iter((0..3).map(week)) + &habit(12);
        assert_eq!(routine(&history).unwrap().commands, backup);
    }

    #[test]
    fn a_step_that_always_differs_or_that_changes_the_shell_is_no_stray() {
        for steps in
            [["git switch a", "git switch b", "git switch c"], ["cd a", "export B=b", "cd c"]]
        {
            let days = steps.map(|step| format!("pull\n{step}\nship\n"));
            let found = routines(&days.join("cd ..\n"));
            assert!(
                found.iter().all(|it| !it.commands.join(";").contains("pull;ship")),
                "{found:?}"
            );
        }
    }

    #[test]
    fn a_routine_is_found_in_every_format_with_what_varies_as_a_parameter() {
        let formats: [fn(&str) -> String; 5] = [
            |command| format!("#1700000000\r\n{command}\r\n"),
            |command| format!(": 1700000000:0;{command}\n"),
            |command| format!("- cmd: {command}\n  when: 1700000000\n"),
            |command| format!("  41  {command}\n"),
            |command| format!("{}\n", serde_json::json!({"action": command})),
        ];
        for format in formats {
            let day = |day: u8| {
                [
                    format!("vi note{}", "s".repeat(day.into())),
                    format!("pull --day=0{day} s3 2>&1"),
                    "ls -l".into(),
                    format!("send '0{day}' \"to  all\""),
                ]
            };
            let found =
                routine(&(1..=4).flat_map(day).map(|it| format(&it)).collect::<String>()).unwrap();
            assert_eq!(
                found.commands,
                ["pull --day=\"$VALUE1\" s3 2>&1", "send \"$VALUE1\" \"to  all\""]
            );
            assert_eq!((found.times, &found.parameters[0].values[3][..]), (4, "04"));
        }
    }

    #[test]
    fn a_path_in_the_home_folder_varies_after_its_tilde() {
        let found =
            routine(&String::from_iter((1..=3).map(|day| format!("pull\nsend ~/d{day}.csv\n"))));
        assert_eq!(found.unwrap().commands, ["pull", "send ~/\"$VALUE1\""]);
    }

    #[test]
    fn a_cycle_is_one_routine_and_a_retry_a_rare_sequence_or_a_secret_is_none() {
        let found = routine(&"cd app\nmake\nship\n".repeat(13)).unwrap();
        assert_eq!((found.commands.len(), found.times, found.shares_shell), (3, 13, true));
        for history in
            ["make\n".repeat(9), "a\nb\n".repeat(2), "a\nlogin secret\n".repeat(5), String::new()]
        {
            assert!(routine(&history).is_none(), "{history}");
        }
    }
}
