//! A script stops at its first failure, and at nothing else.

use super::*;

fn passes(project: &Project, script: &str, more: &str) -> bool {
    project.write("w.toml", &format!("[steps.a]\n{more}\nrun = {}", toml::Value::from(script)));
    let ran = project.mendloop("run w.toml");
    assert!(ran.code < 2, "{ran:?}");
    ran.code == 0
}

#[test]
fn a_failed_line_or_pipe_fails_the_step_and_a_writer_that_was_cut_off_does_not() {
    let project = Project::plain();
    let failing = [
        "false | gzip > out\ntouch late",
        "cd nowhere\ntouch late",
        "x=$(false | cat)\ntouch late",
        "f() { false | cat; }\nf\ntouch late",
        "yes | head -1\nfalse\ntouch late",
        "(echo a; exit 3) | grep -c a\ntouch late",
        "yes | head -1 | false",
        "f() { true; }\necho a | grep -q b\ntouch late",
        "f() { true; }\n(echo a; exit 3) | grep -q a\ntouch late",
        "exit 141",
    ];
    for script in failing {
        assert!(!passes(&project, script, "") && !project.root.join("late").exists(), "{script}");
    }
    let passing = [
        "yes | head -1",
        "yes | head -1\necho done",
        "seq 1000000 | grep -q 1",
        "x=$(yes | head -1)\n[ \"$x\" = y ]",
        "if yes | grep -q y; then echo found; else exit 1; fi",
        "yes | grep -q y && touch found\n[ -e found ]",
        "f() { yes | head -1; }\nf\necho done",
        "if yes \\\n | grep -q y; then true; else exit 1; fi",
        "if yes |\n LC_ALL=C /bin/grep y -q; then true; else exit 1; fi",
        "has() { yes | grep -q \"$1\"; }\nif has y; then true; else exit 1; fi",
        "false | cat || true",
        "if false | cat; then exit 1; fi",
    ];
    for script in passing {
        assert!(passes(&project, script, ""), "{script}");
    }
}

#[test]
fn a_shebang_or_a_shell_chooses_the_program() {
    let project = Project::plain();
    assert!(passes(&project, "#!/usr/bin/env python3\nassert [1][0] == 1\n", ""));
    assert!(!passes(&project, "#!/usr/bin/env python3\nraise SystemExit(1)\n", ""));
    assert!(passes(&project, "assert 2 > 1", "shell = 'python3'"));
    assert!(passes(&project, "false | cat; false; true", "shell = 'sh'"));
}

#[test]
fn without_bash_a_script_still_stops_and_doctor_says_what_is_lost() {
    let mut project = Project::repository();
    project.sh("mkdir ~/bin; for p in sh git touch; do ln -s $(which $p) ~/bin; done");
    project.set("PATH", project.home.join("bin"));
    assert!(!passes(&project, "cd nowhere\ntouch late", "") && passes(&project, "touch a", ""));
    project.mendloop("doctor").says("sh -e");
}

#[test]
fn mistakes_around_commands_name_their_remedy() {
    let large = "steps.a.run = 'printf %0200000d 1'\nsteps.b = { needs = 'a', run = 'true', env.ROWS = '{{ steps.a.stdout }}' }";
    Project::with_workflow(large)
        .mendloop("run w.toml")
        .exits(1)
        .says("ROWS")
        .says("MENDLOOP_RUN_DIR");
    let array = "steps.a.run = ['bash', '-c', 'echo ${#all[@]} {{ run.id }}']";
    Project::with_workflow(array).mendloop("check w.toml").exits(2).says("as one string");
}
