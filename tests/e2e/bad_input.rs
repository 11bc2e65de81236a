//! Bad input gets its place, its cause and a way out. Files as people save them just work.

use crate::project::*;

#[test]
fn a_broken_workflow_gets_file_line_cause_and_hint_before_anything_runs() {
    for (second_line, cause, hint) in [
        ("steps.b = { run = 'x', neds = [] }", "unknown key `neds`", "did you mean `needs`"),
        ("steps.b = { run = 'x', needs = ['frist'] }", "no step `frist`", "did you mean `first`"),
        ("steps.b = { run = 'x', needs = ['b'] }", "cycle", "redo"),
        ("steps.b = { run = ['{{ steps.first.code }}'] }", "not upstream", "`needs`"),
        ("steps.b = { run = ['{{ inputs.x }}'] }", "no input `x`", "declare"),
        ("steps.b = { run = ['{{ 1 + }}'] }", "does not compile", "literal"),
        ("steps.b = { run = ['{{ 1 | fense }}'] }", "no filter `fense`", "filters"),
        ("steps.b = { run = ['{{ run.idd }}'] }", "`run` has no `idd`", "did you mean `id`"),
        ("steps.b = { uses = 'slep' }", "no kind of step `slep`", "did you mean `sleep`"),
        (
            "steps.b = { uses = 'sleep', with.duraton = '1s' }",
            "unknown key `duraton`",
            "`duration`",
        ),
        ("steps.b = { run = 'x', timeout = 30 }", "not a duration", "\"30s\""),
        ("steps.b = { run = 'x', timeout = '5M' }", "minutes or months", "write `m`"),
        ("steps.b.run = echo", "string", "quotes"),
    ] {
        let project =
            Project::with_workflow(&format!("steps.first.run = 'touch ran'\n{second_line}\n"));
        for command in ["check w.toml", "run w.toml"] {
            project.mendloop(command).exits(2).says("w.toml:2").says(cause).says(hint);
        }
        assert!(!project.root.join("ran").exists());
    }
}

#[test]
fn a_broken_configuration_gets_the_same() {
    let project = Project::plain();
    project.write("mendloop.toml", "[repo]\nchek = 'make'\n");
    project.mendloop("runs").exits(2).says("mendloop.toml:2").says("did you mean `check`");
    project.write("mendloop.toml", "\n[agent]\nkind = 'command'\n");
    project.mendloop("check").exits(2).says("mendloop.toml:3").says("needs a command");
}

#[test]
fn crlf_a_bom_and_blank_lines_change_nothing() {
    let project = Project::with_workflow(
        "\u{feff}\r\n[steps.a]\r\n\r\nrun = '''\r\necho one\r\necho two\r\n'''\r\n",
    );
    project.write("mendloop.toml", "\u{feff}[repo]\r\ntimeout = '5 Minutes'\r\n");
    assert_eq!(output(&project.json("run w.toml", 0), "a")["stdout"], "one\ntwo\n");
}

#[test]
fn deep_nesting_is_refused_and_does_not_overflow_the_stack() {
    let deep = format!("{}1{}", "[".repeat(50_000), "]".repeat(50_000));
    for with in [deep.clone(), format!("'{{{{ {deep} }}}}'")] {
        Project::with_workflow(&format!("steps.a = {{ uses = 'set', with.x = {with} }}"))
            .mendloop("check w.toml")
            .exits(2);
    }
}

#[test]
fn a_missing_or_empty_repository_and_a_missing_command_get_the_way_out() {
    let plain = Project::plain();
    plain.mendloop("fix -- false").exits(2).says("git init");
    assert!(!plain.root.join(".mendloop").exists());
    Project::repository().mendloop("fix -- false").exits(2).says("no commits");
    let (project, _) = Project::broken(0);
    project.mendloop("fix -- no-such-tool").exits(2).says("no such command is on PATH");
    project.mendloop("fix -- 'no-such-tool -x'").exits(2).says("no such command is on PATH");
    project.mendloop("fix --check 'mkae test' -- sh all.sh").exits(1).says("starts with `mkae`");
    project.mendloop("fix -- ./all.sh").exits(2).says("chmod +x");
    project.mendloop("fix --base nope -- false").exits(2).says("`nope` is not a commit");
    project.mendloop("show 12x").exits(2).says("mendloop runs");
    project.mendloop("run nope").exits(2).says("repair");
}

#[test]
fn init_writes_a_configuration_whose_every_line_is_valid_and_overwrites_nothing() {
    let project = Project::repository();
    project.mendloop("init").exits(0);
    let lines = project.read("mendloop.toml");
    let is_setting = |line: &&str| line.contains(" = ") || line.starts_with('[');
    let enabled =
        lines.lines().map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line));
    let enabled = Vec::from_iter(enabled).join("\n");
    project.write("mendloop.toml", &enabled);
    project.mendloop("check").exits(0);
    project.mendloop("init").exits(0).says("left as it is");
    assert_eq!(project.read("mendloop.toml"), enabled);
}

#[test]
fn a_command_may_start_with_a_variable_and_its_last_lines_are_shown() {
    let (project, _) = Project::broken(0);
    project.mendloop("fix --yes -- MODE=strict sh all.sh").exits(0).says("| add is wrong");
}

#[test]
fn an_open_repair_is_not_resumed_with_another_check_or_after_a_fix_by_hand() {
    let (project, _) = Project::broken(0);
    project.mendloop("fix -- sh all.sh").exits(3);
    project.mendloop("fix --check true -- sh all.sh").exits(2).says("with another check");
    project.pad(1);
    project.mendloop("fix -- sh all.sh").exits(3).says("main has moved");
    project.sh("git checkout -q HEAD~2 lib.sh; git commit -qam Mend");
    project.mendloop("fix --yes -- sh all.sh").exits(0).says("no longer needed");
    assert_eq!(project.published(), [0, 0, 0]);
}

#[test]
fn an_export_replaces_only_an_export() {
    let project = Project::plain();
    project.write("app.py", "print(1)\n");
    project.mendloop("export app.py").exits(2).says("other than an export");
    assert_eq!(project.read("app.py"), "print(1)\n");
    project.mendloop("export all.jsonl").exits(0);
    project.mendloop("export all.jsonl").exits(0);
}

#[test]
fn a_source_that_gives_nothing_says_why() {
    let project = Project::plain();
    project.write("mendloop.toml", "[[source]]\nkind = 'log'\npath = '*.log'");
    project.mendloop("serve --once").exits(0).says("No file matches the source *.log");
    std::fs::write(project.root.join("a.log"), b"\xff\xfeE\0\n\0").unwrap();
    project.mendloop("serve --once").exits(1).says("UTF-16");
}
