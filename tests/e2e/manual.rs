//! The manual is true of the binary: its TOML is valid, its commands exist and its links lead somewhere.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::project::{MENDLOOP, Project};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let docs = Path::new(ROOT).join("docs").read_dir().unwrap().map(|page| page.unwrap().path());
    let pages = docs.chain(["README.md", "CONTRIBUTING.md"].map(|name| Path::new(ROOT).join(name)));
    pages
        .filter(|page| page.extension().unwrap() == "md")
        .map(|page| (page.clone(), std::fs::read_to_string(page).unwrap()))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Each command's help, in the order of `mendloop --help`.
fn helps(project: &Project) -> Vec<(String, String)> {
    let help = project.mendloop("--help").exits(0).stdout;
    let listed = help
        .lines()
        .take_while(|line| *line != "Options:")
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    listed
        .map(|name| (name.to_owned(), project.mendloop(&format!("{name} --help")).exits(0).stdout))
        .collect()
}

#[test]
fn every_toml_example_is_a_valid_workflow_or_configuration() {
    let mut checked = 0;
    let mut wrong = Vec::new();
    for (page, text) in pages() {
        // Test cases are run with the workflow that they belong to.
        for block in blocks(&text, "toml").filter(|block| !block.contains("[[case]]")) {
            let project = Project::plain();
            project.write(
                if block.contains("[steps.") { "workflows/example.toml" } else { "mendloop.toml" },
                block,
            );
            let ran = project.mendloop("check");
            wrong.extend((ran.code != 0).then(|| format!("{}: {}", page.display(), ran.stderr)));
            checked += 1;
        }
    }
    assert!(checked > 20 && wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_command_that_the_manual_shows_exists_with_its_flags() {
    let helps: BTreeMap<String, String> = helps(&Project::plain()).into_iter().collect();
    let mut wrong = Vec::new();
    for (page, text) in pages() {
        for line in blocks(&text, "sh")
            .flat_map(str::lines)
            .filter_map(|line| line.strip_prefix("mendloop "))
        {
            let mut words =
                line.split_whitespace().take_while(|word| !["--", "#", "|"].contains(word));
            let help = helps.get(words.next().unwrap());
            let is_known = |help: &String| {
                help.contains("Commands:")
                    || words.filter(|word| word.starts_with("--")).all(|flag| help.contains(flag))
            };
            wrong.extend(
                (!help.is_some_and(is_known)).then(|| format!("{}: {line}", page.display())),
            );
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    let mut wrong = Vec::new();
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            wrong.extend(
                (!target.exists() || !(heading.is_empty() || has_heading()))
                    .then(|| format!("{}: {link}", page.display())),
            );
        }
    }
    assert_eq!(wrong, [""; 0]);
}

/// The part of a page that follows its mark is made by the program.
#[track_caller]
fn is_current(page: &str, made: &str) {
    const MARK: &str = "<!-- generated -->\n\n";
    let page = Path::new(ROOT).join(page);
    let text = std::fs::read_to_string(&page).unwrap();
    let wanted = format!("{}{MARK}{made}", text.split_once(MARK).unwrap().0);
    if std::env::var_os("MENDLOOP_WRITE_DOCS").is_some() {
        return std::fs::write(&page, wanted).unwrap();
    }
    assert!(text == wanted, "run this test with MENDLOOP_WRITE_DOCS=1");
}

#[test]
fn the_reference_of_commands_is_current_and_each_has_an_example() {
    let project = Project::plain();
    for (name, help) in helps(&project) {
        assert!(
            help.contains(&format!("mendloop {name}")) && help.contains("Example"),
            "{name} has no example"
        );
    }
    is_current("docs/commands.md", &format!("```text\n{}```\n", project.mendloop("--help").stdout));
}

#[test]
fn the_references_of_keys_are_current_and_say_what_each_means() {
    for (page, command) in
        [("docs/configuration.md", "keys"), ("docs/workflow-keys.md", "keys --workflow")]
    {
        let made = Project::plain().mendloop(command).exits(0).stdout;
        assert_eq!(
            Vec::from_iter(made.lines().filter(|line| line.trim_end().ends_with("):"))),
            [""; 0]
        );
        is_current(page, &made);
    }
}

#[test]
fn each_message_in_troubleshooting_is_one_that_the_program_has() {
    let program = std::fs::read(MENDLOOP).unwrap();
    let page = std::fs::read_to_string(Path::new(ROOT).join("docs/troubleshooting.md")).unwrap();
    let messages = Vec::from_iter(
        page.lines().filter_map(|line| line.strip_prefix("| `")?.split("` |").next()),
    );
    let is_missing = |message: &&&str| {
        !regex::bytes::Regex::new(&regex::escape(message)).unwrap().is_match(&program)
    };
    assert_eq!(Vec::from_iter(messages.iter().filter(is_missing)), [&""; 0]);
    assert!(messages.len() > 10);
}

#[test]
fn completions_name_the_commands() {
    Project::plain().mendloop("completions bash").exits(0).says("resume");
}
