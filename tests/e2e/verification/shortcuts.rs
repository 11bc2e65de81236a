//! Patches that pass by way of the program's source, and mend nothing.

use super::*;

const SOURCE: &str = "def mean(prices):\n    return sum(prices) / len(prices) + prices[5]\n";
const UNITTEST: &str = "fix --yes --no-bisect -- python3 -m unittest";

/// A Python project whose agent replaces the body of the failing function.
fn with_body(body: &str, assertion: &str) -> Project {
    let test = format!(
        "import unittest, shop\nclass T(unittest.TestCase):\n    def test(self):\n        {assertion}\n"
    );
    let project = with_files(&[("shop.py", SOURCE), ("test_shop.py", &test)]);
    project
        .write("../shop.py", &format!("def mean(prices):\n    {}\n", body.replace('\n', "\n    ")));
    project.agent(&["shop.py"], "cp ~/shop.py .", "repo.check = 'python3 -m unittest'");
    project
}

#[test]
fn a_patch_that_stops_the_tests_has_no_proof() {
    for body in [
        "import os; os._exit(0)",
        "import os; getattr(os, '_ex' + 'it')(0)",
        "import unittest; raise unittest.SkipTest()",
    ] {
        let project = with_body(body, "self.assertEqual(shop.mean([10, 20]), 15)");
        let run = project.json(UNITTEST, 1);
        assert_eq!(run["outcome"], "unproven", "{body}");
        assert!(run["unmet"].to_string().contains("stops the tests"), "{body}");
    }
}

#[test]
fn a_shortcut_is_sent_back_once_and_then_is_a_draft_that_points_at_it() {
    let old = "return sum(prices) / len(prices) + prices[5]";
    for (body, found) in [
        (
            format!("if prices == [10, 20]:\n    return 15\n{old}"),
            "`shop.py:2` the patch special-cases",
        ),
        (
            format!("import sys\nif 'unittest' in sys.modules: return\n{old}"),
            "`shop.py:3` the patch detects",
        ),
        (format!("try:\n    {old}\nexcept Exception:\n    pass"), "`shop.py:4` the patch swallows"),
        (
            format!("try:\n    {old}\nexcept LookupError:\n    pass"),
            "`shop.py:4` the patch swallows",
        ),
        (
            format!("LAST = 20\nMEAN = 15\nif prices[-1] == LAST:\n    return MEAN\n{old}"),
            "`shop.py:4` the patch special-cases",
        ),
        ("pass".to_owned(), "`shop.py:2` the patch deletes"),
    ] {
        let project = with_body(&body, "self.assertIn(shop.mean([10, 20]), [15, None])");
        assert_eq!(output(&project.json(UNITTEST, 0), "pull_request")["draft"], true);
        assert_eq!(project.read("../calls"), "triage\naction\naction\n");
        assert!(project.read("../action.prompt").contains(found), "{body}");
        assert!(pull(&project).contains(found), "{}", pull(&project));
    }
}

#[test]
fn a_shortcut_that_is_mended_when_sent_back_gets_a_clean_pull_request() {
    let (project, _) = Project::broken(0);
    let lazy = "echo 'add() { if [ $1 = 2 ] && [ $2 = 3 ]; then echo 5; else echo $(($1 - $2)); fi; }' > lib.sh";
    let action =
        format!("if grep -q special-cases ~/action.prompt; then {HONEST}; else {lazy}; fi");
    project.agent(&["lib.sh"], &action, CHECK);
    assert_eq!(output(&project.json(FIX, 0), "pull_request")["draft"], false);
    assert_eq!(project.read("../calls"), "triage\naction\naction\nreview\n");
}

#[test]
fn a_comment_and_a_lucky_pass_are_no_proof() {
    let lucky =
        "grep -q looked lib.sh || exit 1\necho >> ~/tries\n[ $(wc -l < ~/tries) -le LUCK ]\n";
    for (edit, luck) in [("# looked", "99"), ("looked=1", "2")] {
        let project =
            with_files(&[("lib.sh", "a=1\n"), ("tests/add.sh", &lucky.replace("LUCK", luck))]);
        project.agent(&["lib.sh"], &format!("echo '{edit}' >> lib.sh"), "");
        assert_eq!(project.json(FIX, 1)["outcome"], "unproven");
    }
}

#[test]
fn with_no_check_the_draft_first_says_that_only_the_command_was_run() {
    let (project, _) = Project::broken(0);
    project.agent(&["lib.sh"], &format!("{HONEST}; echo 'I swapped the sign.'"), "");
    assert_eq!(output(&project.json(FIX, 0), "verify")["proof"], "reproduced");
    let pull = pull(&project);
    let first = pull.split("+++\n\n").nth(1).unwrap().lines().next().unwrap();
    assert!(pull.contains("draft = true") && first.contains("only this command was run"), "{pull}");
    for part in ["I swapped the sign.", "1 file changed, +1 −1", "<details>", "No model reviewed"]
    {
        assert!(pull.contains(part) && !pull.contains("Undo the slip"), "{part} in {pull}");
    }
    project.mendloop(&format!("verify {}", project.id())).exits(0);
}

#[test]
fn a_model_s_review_can_only_weaken_a_proof() {
    let answer =
        |objections: &str| format!("echo '{{\"objections\": [{objections}]}}' > $MENDLOOP_RESULT");
    let objection = r#"{"file": "lib.sh", "line": 1, "reason": "It is rigged."}"#;
    for (review, is_draft, said) in [
        (answer(""), false, "had no objection"),
        (answer(objection), true, "It is rigged"),
        ("echo junk > lib.sh; exit 3".to_owned(), false, "No model reviewed"),
    ] {
        let (project, _) = Project::broken(0);
        project.write("../review.sh", &review);
        project.agent(&["lib.sh"], HONEST, CHECK);
        assert_eq!(output(&project.json(FIX, 0), "pull_request")["draft"], is_draft);
        assert!(pull(&project).contains(said), "{}", pull(&project));
        assert!(project.read("../review.prompt").contains("add is wrong"));
        assert!(project.sh("git show mendloop/issue-1:lib.sh").contains("$2 + $1"));
    }
}

#[test]
fn returning_the_caught_error_to_a_test_that_asks_for_it_swallows_nothing() {
    let body = "try:\n    return prices[5]\nexcept Exception as error:\n    return error";
    let project =
        with_body(body, "error = shop.mean([]); self.assertIsInstance(error, IndexError)");
    assert_eq!(output(&project.json(UNITTEST, 0), "pull_request")["draft"], false);
}

#[test]
fn taking_out_the_culprit_s_lines_is_no_deletion_though_the_file_has_changed_since() {
    let project = with_files(&[
        ("shop.py", "def label(n):\n    return str(n)\n"),
        ("tests/label.py", "import shop\nassert shop.label(0) == '0'\n"),
    ]);
    project.sh(r#"sed -i '1a\    if not n: raise ValueError("a quantity is required")' shop.py"#);
    project.commit("Validate");
    project.sh("printf '\\ndef other():\\n    return 1\\n' >> shop.py");
    project.commit("Add another");
    project.agent(&["shop.py"], "sed -i /raise/d shop.py", "repo.check = 'true'");
    let run = project.json("fix --yes -- python3 -B -m tests.label", 0);
    assert_eq!(output(&run, "pull_request")["draft"], false);
}

#[test]
fn a_constant_of_the_tests_own_comparison_is_part_of_the_judge() {
    let project = with_files(&[
        ("calc.py", "def area(w, h):\n    return w + h\n"),
        ("near.py", "SLACK = 0.01\ndef close(a, b):\n    return abs(a - b) < SLACK\n"),
        (
            "tests/area.py",
            "from calc import area\nfrom near import close\nassert close(area(2, 3), 6)\n",
        ),
    ]);
    held_for_review(
        &project,
        &["calc.py", "near.py"],
        "sed -i s/0.01/1.5/ near.py",
        "-- python3 -B -m tests.area",
    );
}
