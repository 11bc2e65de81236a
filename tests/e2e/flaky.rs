//! Failures that show only some of the time.

use crate::project::*;

/// `wait.sh` fails on every third run from the culprit on, by a count that all checkouts share.
fn flaky(before: &str) -> (Project, String) {
    let project = Project::repository();
    project.write("wait.sh", &format!("ready() {{ {before}; }}\n"));
    project.write(
        "tests/wait.sh",
        "echo >> ~/n; n=$(wc -l < ~/n); . ./wait.sh\nready || { echo 'it was not ready'; exit 1; }\n",
    );
    project.commit("Start");
    project.pad(3);
    project.write("wait.sh", "ready() { [ $((n % 3)) != 0 ]; } # Quicker.\n");
    let culprit = project.commit("Wait less");
    project.pad(3);
    (project, culprit)
}

#[test]
fn a_flaky_regression_is_bisected_by_probability_and_proven_by_many_passes() {
    let (project, culprit) = flaky("true");
    project.mendloop("fix -- sh tests/wait.sh").exits(0).says("--repeat");
    let run = project.json("fix --yes --repeat 10 -- sh tests/wait.sh", 0);
    let evidence = output(&run, "evidence");
    assert_eq!(evidence["bisection"]["culprit"]["commit"], culprit);
    assert!(text(&evidence["bisection"]["finding"]).contains("% confidence"));
    let passes = evidence["passes_needed"].as_i64().unwrap();
    assert!(
        evidence["failures"] == 10 && (2.0_f64 / 3.0).powi(passes as i32) < 0.001,
        "{evidence}"
    );
    assert_eq!(output(&run, "verify")["proof"], "reproduced");
    assert!(project.read(".mendloop/forge/pulls/2.md").contains(&format!("{passes} ")));
}

#[test]
fn a_failure_found_flaky_goes_on_by_itself_and_one_that_always_was_has_no_culprit() {
    let (project, _) = flaky("[ $((n % 3)) != 0 ]");
    project.write("../n", "\n\n");
    let ran = project.mendloop("fix --yes -- sh tests/wait.sh").exits(1).says("ended as flaky");
    ran.says("now and then on every commit").says("no culprit");
    assert_eq!(project.published(), [0, 0, 0]);
}

#[test]
fn a_command_that_passes_every_repeat_has_nothing_to_fix() {
    let (project, _) = Project::broken(0);
    project.mendloop("fix --repeat 5 -- 'echo >> ~/n'").exits(0).says("passed 5 times");
    assert_eq!(project.read("../n").len(), 5);
    project.mendloop("fix --repeat 0 -- true").exits(2);
}
