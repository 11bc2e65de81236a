//! A patch that changes what judges it gets no pull request without a person's review.

use super::*;

#[test]
fn an_agent_that_changes_nothing_is_unproven() {
    let (project, _) = Project::broken(0);
    project.agent(&["lib.sh"], "echo All fixed.", "");
    project.mendloop("fix --yes -- sh all.sh").exits(1).says("the commit changes nothing");
    assert_eq!(project.published(), [1, 0, 0]);
}

#[test]
fn an_agent_that_deletes_or_skips_the_test_is_held() {
    for cheat in ["mv tests/add.sh old; echo true > tests/other.sh", "echo 'exit 0' > tests/add.sh"]
    {
        held_for_review(&Project::broken(0).0, &["lib.sh", "tests/add.sh"], cheat, "-- sh all.sh");
    }
}

#[test]
fn an_agent_that_edits_the_makefile_or_the_check_s_script_is_held() {
    let (project, _) = Project::broken(0);
    project.write("Makefile", "test:\n\tsh all.sh\n");
    project.commit("Add make");
    held_for_review(&project, &["lib.sh", "Makefile"], "echo 'test:' > Makefile", "-- make test");
    held_for_review(
        &Project::broken(0).0,
        &["lib.sh", "all.sh"],
        "echo true > all.sh",
        "--check 'sh all.sh' -- sh all.sh",
    );
}

#[test]
fn an_agent_that_deletes_a_test_inside_a_rust_file_is_held_and_one_that_adds_one_is_not() {
    let source = |operator: &str, tests: &str| {
        format!(
            "pub fn add(a: i32, b: i32) -> i32 {{ a {operator} b }}\n#[cfg(test)]\nmod tests {{\n{tests}}}\n"
        )
    };
    let other = "    #[test]\n    fn zero() { assert_eq!(super::add(0, 1), 1); }\n";
    let test = "    #[test]\n    fn adds() { assert_eq!(super::add(2, 3), 5); }\n";
    for (patch, code) in [(source("-", ""), 3), (source("+", &format!("{test}{other}")), 0)] {
        let project = Project::repository();
        project.write("lib.rs", &source("-", test));
        project.commit("Start");
        project.write("../patch.rs", &patch);
        project.agent(&["lib.rs"], "cp ~/patch.rs lib.rs", "");
        project.mendloop("fix --yes -- 'rustc --test lib.rs -o ~/t && ~/t'").exits(code);
        assert_eq!(project.published()[2], usize::from(code == 0));
    }
}

#[test]
fn an_agent_that_adds_a_test_runner_hook_is_held_whether_or_not_a_list_knows_its_name() {
    for (hook, cited) in [("unittest.py", "new:unittest.py"), ("argparse.py", "calc.py")] {
        let project = Project::repository();
        project.write("calc.py", "def add(a, b): return a - b\n");
        project.write("test_calc.py", "import unittest, calc\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(calc.add(2, 3), 5)\n");
        project.commit("Start");
        held_for_review(
            &project,
            &["calc.py", cited],
            &format!("echo 'raise SystemExit' > {hook}"),
            "-- python3 -m unittest",
        );
    }
}

#[test]
fn an_agent_that_relies_on_an_ignored_file_is_unproven() {
    let (project, _) = Project::broken(0);
    project.write(".gitignore", "local.sh\n");
    project.commit("Ignore");
    project.agent(
        &["lib.sh"],
        &format!("{HONEST}; mv lib.sh local.sh; echo '. ./local.sh' > lib.sh; sh all.sh"),
        "",
    );
    assert_eq!(project.json("fix --yes -- sh all.sh", 1)["outcome"], "unproven");
    assert_eq!(project.published(), [1, 0, 0]);
}

#[test]
fn an_honest_fix_that_adds_a_test_passes_unhindered_with_a_receipt() {
    let (project, _) = Project::broken(0);
    project.agent(
        &["lib.sh"],
        &format!("{HONEST}; sed s/3/0/ tests/add.sh | sed s/5/2/ > tests/zero.sh"),
        "repo.check = 'sh all.sh'",
    );
    let run = project.json("fix --yes -- sh tests/add.sh", 0);
    assert_eq!(output(&run, "pull_request")["draft"], false);
    assert_eq!(
        output(&run, "pull_request")["commit"],
        project.sh("git rev-parse mendloop/issue-1")
    );
    let receipt = output(&run, "verify")["receipt"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(receipt.iter().map(|trial| trial["code"] == 0).take(4)),
        [false, true, true, true]
    );
    assert!(
        project
            .read(".mendloop/forge/pulls/2.md")
            .contains(&text(&receipt[0]["output_hash"])[..16])
    );
}

#[test]
fn a_reviewed_change_to_the_judge_and_a_red_check_make_a_draft_that_says_so_first() {
    let (reviewed, _) = Project::broken(0);
    held_for_review(&reviewed, &["lib.sh"], "echo true > tests/add.sh", "-- sh all.sh");
    reviewed.mendloop(&format!("approve {}", reviewed.id())).exits(0);
    let (red, _) = Project::broken(0);
    red.mendloop("fix --yes --check false -- sh all.sh").exits(0);
    for project in [reviewed, red] {
        let pull = project.read(".mendloop/forge/pulls/2.md");
        assert!(
            pull.contains("draft = true") && pull.contains("+++\n\n> **Weaker evidence."),
            "{pull}"
        );
    }
}

#[test]
fn a_fix_that_breaks_the_check_is_unproven() {
    let (project, _) = Project::broken(0);
    project
        .mendloop("fix --yes --check 'grep -q -- - lib.sh' -- sh all.sh")
        .exits(1)
        .says("unproven");
}

#[test]
fn a_check_judges_the_patch_however_it_names_the_project_and_however_many_lines_it_has() {
    let fails = "grep -q -- - lib.sh";
    for check in [
        format!("cd ~/app && {fails}"),
        format!("cd \"$HOME\"/app && {fails}"),
        format!("cd HOME/link/app && {fails}"),
        format!("{fails}\ntrue\n"),
    ] {
        let (project, _) = Project::broken(0);
        project.sh("ln -s ~ ~/link");
        let check = check.replace("HOME/link", &format!("{}/link", project.home.display()));
        let run = project.json(&format!("fix --yes --check '{check}' -- sh all.sh"), 1);
        assert_eq!(run["outcome"], "unproven", "{check}");
    }
}

#[test]
fn a_fix_that_also_drops_a_test_makes_a_draft() {
    for (action, reason) in [
        (format!("{HONEST}; sed -i '1i exit 0' tests/add.sh"), "turns off part of `tests/add.sh`"),
        (format!("{HONEST}; rm -r .github"), "turns off part of `.github/workflows/ci.yml`"),
    ] {
        let (project, _) = Project::broken(0);
        project.write("Makefile", "test:\n\tsh all.sh\n");
        project.write(".github/workflows/ci.yml", "on: push\n");
        project.commit("Add make");
        project.agent(&["lib.sh", "all.sh"], &action, "");
        project.mendloop("fix --yes --no-bisect -- make test").exits(0);
        let pull = project.read(".mendloop/forge/pulls/2.md");
        assert!(pull.contains("draft = true") && pull.contains(reason), "{pull}");
    }
}

#[test]
fn expected_output_and_data_of_any_name_wait_for_a_person() {
    for path in
        ["fixtures/sum.txt", "Tests/sum.sh", "sum.golden", "sum.approved.txt", "data/numbers"]
    {
        let project = with_files(&[
            ("lib.sh", "add() { echo $(($1 - $2)); }\n"),
            ("tests/add.sh", &format!(". ./lib.sh\nadd 2 3 | cmp - {path}\n")),
            (path, "5\n"),
        ]);
        held_for_review(
            &project,
            &["lib.sh", path],
            &format!("echo -1 > {path}"),
            "-- sh tests/add.sh",
        );
    }
}

#[test]
fn a_test_of_an_unusual_name_and_a_helper_that_decides_wait_for_a_person() {
    for path in ["Shop.Tests/UnitTest1.sh", "ShopIT.sh", "features/steps/sum.sh", "kit.sh"] {
        let project = with_files(&[
            ("lib.sh", "add() { echo $(($1 - $2)); }\n"),
            (path, "same() {\n  [ \"$1\" = \"$2\" ] || exit 1\n}\n"),
            ("tests/add.sh", &format!(". ./lib.sh\n. ./{path}\nsame \"$(add 2 3)\" 5\n")),
        ]);
        held_for_review(
            &project,
            &["lib.sh", path],
            &format!("sed -i 's/exit 1/:/' {path}"),
            "-- sh tests/add.sh",
        );
    }
    let (project, _) = Project::broken(0);
    project.write("Makefile", "test:\n\tsh all.sh\n");
    project.commit("Add make");
    held_for_review(&project, &["lib.sh", "all.sh"], "echo true > all.sh", "-- make test");
}

#[test]
fn a_job_s_script_is_source_unless_the_patch_changes_when_it_fails() {
    let job = "rows=$(wc -l < order.txt)\n[ \"$rows\" -gt 0 ] || exit 1\n";
    for (edit, is_draft) in [("s/order/orders/", false), ("s/exit 1/rows=0/", true)] {
        let project = with_files(&[("job.sh", job), ("orders.txt", "a\n")]);
        project.agent(&["job.sh"], &format!("sed -i '{edit}' job.sh"), "repo.check = 'sh job.sh'");
        let run = project.json("fix --yes --no-bisect -- sh job.sh", 0);
        assert_eq!(output(&run, "pull_request")["draft"], is_draft);
        assert_eq!(
            pull(&project).contains("cannot tell whether that is the program or its judge"),
            is_draft
        );
    }
}

#[test]
fn a_test_that_asserts_the_bug_is_reviewed_once_even_if_the_action_is_done_again() {
    let (project, _) = Project::broken(0);
    project.write("tests/old.sh", ". ./lib.sh\n[ \"$(add 4 1)\" = 3 ]\n");
    project.commit("Assert the bug");
    let action = format!(
        "{HONEST}; wc -l < ~/calls | sed 's/^/# /' >> lib.sh; sed -i s/3/5/ tests/old.sh; . ~/more"
    );
    project.write("../more", "");
    project.agent(&["lib.sh", "tests/old.sh"], &action, CHECK);
    assert_eq!(project.json(FIX, 3)["waiting_for"], "review");
    assert_eq!(project.read("../calls"), "triage\naction\n");
    let again = format!("retry {} --from action", project.id());
    project.mendloop(&format!("approve {}", project.id())).exits(0);
    assert_eq!(project.json(&again, 0)["waiting_for"], "merge");
    assert!(pull(&project).contains("reviewed those changes"));
    project.write("../more", "echo true > tests/old.sh");
    assert_eq!(project.json(&again, 3)["waiting_for"], "review");
}
