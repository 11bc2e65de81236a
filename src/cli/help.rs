//! The first page of `--help`, with the commands grouped by job. clap has only one list for them.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 8] = [
    ("Get started", &["demo", "init", "doctor"]),
    ("Repair a failure", &["fix", "verify", "next", "ci", "memory", "stats", "reset"]),
    ("Run and schedule jobs", &["run", "serve", "workflows", "schedule", "backfill", "crontab"]),
    (
        "Follow and steer runs",
        &[
            "inbox", "runs", "show", "logs", "approve", "reject", "resume", "retry", "pause",
            "cancel", "send",
        ],
    ),
    ("Read logs and signals", &["scan", "ingest", "incidents", "why"]),
    ("Write workflows", &["new", "check", "test", "steps", "keys", "graph", "rerun"]),
    ("Keep the data", &["export", "import", "gc", "store"]),
    ("Connect other programs", &["token", "mcp", "completions", "man"]),
];

pub(super) fn grouped(program: Command) -> Command {
    let styles = program.get_styles();
    let [heading, name] = [styles.get_header(), styles.get_literal()];
    let mut page = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (title, names) in GROUPS {
        let _ = writeln!(page, "\n{heading}{title}:{heading:#}");
        for command in names.iter().filter_map(|name| program.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(page, "  {name}{:12}{name:#} {about}", command.get_name());
        }
    }
    let _ = write!(page, "\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    program.help_template(page)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn each_command_is_in_one_group() {
        let program = crate::cli::Cli::command();
        let mut all = Vec::from_iter(program.get_subcommands().map(clap::Command::get_name));
        let mut grouped = super::GROUPS.map(|(_, names)| names).concat();
        all.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(all, grouped);
    }
}
