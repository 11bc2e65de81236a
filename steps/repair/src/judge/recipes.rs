//! The scripts that a command runs by way of `make`, `just` or a package's `scripts`.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use mendloop_adapters::git::{Git2, Objects};
use mendloop_steps::text::{json, pattern};
use regex::Regex;

const FILES: [&str; 6] =
    ["GNUmakefile", "makefile", "Makefile", "justfile", "Justfile", "package.json"];

/// A rule's targets, and its prerequisites with its indented lines.
static RULE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^([\w][^:=#\n]*):+((?:[^:=\n].*)?$(?:\n(?:[ \t\r].*|#.*)?)*)"));
/// A path where a program goes, or an interpreter with its script. A compiler's input is neither.
static INVOCATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)(?:^[ \t]+|[;&|])[ \t@+-]*(?:\w+=\S*[ \t]+)*[^\s;&|]*/[^\s;&|]+",
        r"|(?:(?:^|[\s;&|@/(-])(?:(?:ba|da|z)?sh|python[\d.]*|node|tsx|ruby|perl|php)|\$[({](?:SHELL|PYTHON|NODE)\w*[)}])",
        r"(?:[ \t]+-\S+)*[ \t]+[^\s;&|]+",
    ))
});

/// What each target or script does, by its name.
#[derive(Default)]
struct Recipes(HashMap<String, String>);

/// The invocations in each recipe of `commit` that `command` leads to, from the root or `folder`.
pub(crate) fn invocations(
    objects: &Objects,
    commit: &str,
    folder: &str,
    command: &str,
) -> Git2<Vec<String>> {
    let tree = objects.commit(commit)?.tree()?;
    let mut recipes = Recipes::default();
    // The command may name another folder, as with `cd` or `make -C`.
    let named = words(command).map(|word| Path::new(folder).join(word.trim_start_matches("./")));
    for folder in named.chain(["".into(), folder.into()]).collect::<HashSet<_>>() {
        for name in FILES {
            let entry = tree.get_path(&folder.join(name)).ok();
            let entry = entry.map(|entry| (entry.id(), entry.filemode().cast_unsigned()));
            recipes.read(name, &objects.text(entry)?.unwrap_or_default());
        }
    }
    Ok(recipes.reached_from(command))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c))
        .filter(|word| !word.is_empty())
}

impl Recipes {
    fn add(&mut self, name: &str, text: &str) {
        self.0.entry(name.to_owned()).or_default().extend([text, "\n"]);
    }

    fn read(&mut self, file: &str, text: &str) {
        if file == "package.json" {
            let package = json(text).unwrap_or_default();
            for (name, script) in package["scripts"].as_object().into_iter().flatten() {
                let script = format!(" {}", script.as_str().unwrap_or_default());
                let hooked = name.strip_prefix("pre").or(name.strip_prefix("post"));
                hooked.into_iter().chain([&**name]).for_each(|name| self.add(name, &script));
            }
            return;
        }
        for (place, rule) in RULE.captures_iter(text).enumerate() {
            let defaults = if place == 0 { "make just" } else { "" };
            for name in words(&rule[1]).chain(words(defaults)) {
                // Unindented, so that a prerequisite is not taken for a program.
                self.add(name, rule[2].trim_start_matches([' ', '\t']));
            }
        }
    }

    fn reached_from(mut self, command: &str) -> Vec<String> {
        let mut pending = vec![command.to_owned()];
        let mut found = Vec::new();
        while let Some(text) = pending.pop() {
            let has_target = words(&text).filter(|word| self.0.contains_key(*word)).count() > 1;
            for word in words(&text).filter(|word| !(has_target && ["make", "just"].contains(word)))
            {
                if let Some(recipe) = self.0.remove(word) {
                    found.extend(INVOCATION.find_iter(&recipe).map(|it| it.as_str().to_owned()));
                    pending.push(recipe);
                }
            }
        }
        found
            .iter()
            .map(|it| it.trim_start_matches([' ', '\t', ';', '&', '|', '@', '+', '-']).to_owned())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reached(file: &str, text: &str, command: &str) -> Vec<String> {
        let mut recipes = Recipes::default();
        recipes.read(file, text);
        recipes.reached_from(command)
    }

    #[test]
    fn only_what_the_named_targets_run_is_found() {
        let makefile = "X := 1\nY ::= 2\nserve:\n\tpython3 app.py\n\ntest: app\n\t@./run.sh && $(PYTHON) -m tools.judge\n\n\
                        app: src/main.c\n\tcc src/main.c; sh gen.sh\n";
        for makefile in [makefile, &makefile.replace('\n', "\r\n")] {
            let found = reached("Makefile", makefile, "make test");
            assert_eq!(found, ["./run.sh", "$(PYTHON) -m tools.judge", "sh gen.sh"]);
            assert_eq!(reached("Makefile", makefile, "make"), ["python3 app.py"]);
        }
        let package = r#"{"scripts": {"start": "node app.js", "pretest": "tsc src/a.ts", "test": "npm run unit", "unit": "node --trace-warnings run.js"}}"#;
        assert_eq!(reached("package.json", package, "npm test"), ["node --trace-warnings run.js"]);
    }
}
