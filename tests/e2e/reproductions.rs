//! The user's reproduction is taken as it is: uncommitted, untracked or only just committed.

use serde_json::Value;

use crate::project::*;

const NEW_TEST: &str =
    "    def test_negative(self):\n        self.assertEqual(calc.add(2, -3), -1)\n";

/// A library whose `add` broke for negative numbers. A later commit added a feature and its test.
fn library() -> (Project, String) {
    let project = Project::repository();
    project.write(".gitignore", "__pycache__\n");
    project.write("calc.py", "def add(a, b):\n    return a + b\n");
    project.write("tests/__init__.py", "");
    project.write(
        "tests/test_calc.py",
        "import unittest\nimport calc\n\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(calc.add(2, 3), 5)\n",
    );
    project.commit("Start");
    project.pad(1);
    project.write("calc.py", "def add(a, b):\n    return a + abs(b)\n");
    let culprit = project.commit("Tidy add");
    project.write("more.py", "def double(a):\n    return 2 * a\n");
    append(
        &project,
        "    def test_double(self):\n        import more\n        self.assertEqual(more.double(2), 4)\n",
    );
    project.commit("Add double");
    project.pad(2);
    (project, culprit)
}

fn append(project: &Project, test: &str) {
    project.write("tests/test_calc.py", &(project.read("tests/test_calc.py") + test));
}

fn culprit(run: &Value) -> &Value {
    &output(run, "evidence")["bisection"]["culprit"]["commit"]
}

const COMMANDS: [&str; 3] = [
    "python3 -m unittest tests.test_calc.T.test_negative",
    "python3 -m unittest -k negative",
    "python3 -m unittest",
];

#[test]
fn an_uncommitted_test_in_an_existing_file_finds_the_culprit_and_is_in_the_pull_request() {
    for command in COMMANDS {
        let (project, expected) = library();
        append(&project, NEW_TEST);
        project.write("tests/test_scratch.py", "# Not yet.\n");
        project.sh("echo '# mine' >> more.py");
        let before = project.sh("git status --porcelain; git diff");
        let ran = project.mendloop(&format!("--json fix --yes -- {command}")).exits(0);
        assert_eq!(*culprit(&ran.says("left out: more.py.").json()), expected, "{command}");
        assert_eq!(project.sh("git status --porcelain; git diff"), before);
        let published = project.sh("git diff --name-only main mendloop/issue-1");
        assert_eq!(published, "calc.py\ntests/test_calc.py");
    }
}

#[test]
fn a_new_row_is_carried_with_its_table_whose_commit_is_not_blamed() {
    let (project, expected) = library();
    project.write("other.py", "");
    append(
        &project,
        "ROWS = [\n    (1, 1, 2),\n]\nclass U(unittest.TestCase):\n    def test_rows(self):\n        for a, b, c in ROWS:\n            self.assertEqual(calc.add(a, b), c)\n",
    );
    project.commit("Add a table, and other code");
    project.sh(r"sed -i 's/^    (1, 1, 2),/&\n    (2, -3, -1),/' tests/test_calc.py");
    assert_eq!(*culprit(&project.json("fix -- python3 -m unittest", 3)), expected);
}

#[test]
fn the_commit_that_only_added_the_test_is_never_blamed() {
    for (later, command) in COMMANDS.iter().enumerate() {
        let (project, expected) = library();
        append(&project, NEW_TEST);
        project.write("CHANGES.md", "A test.\n");
        project.commit("Show the bug");
        project.pad(later);
        assert_eq!(*culprit(&project.json(&format!("fix -- {command}"), 3)), expected, "{command}");
    }
}

#[test]
fn a_script_is_carried_whether_it_is_untracked_ignored_committed_or_edited() {
    let script = "import calc\nassert calc.add(2, -3) == -1\n";
    for (prepare, published) in [
        ("true", "calc.py\nshow.py"),
        ("echo show.py >> .git/info/exclude", "calc.py"),
        ("git add show.py; git commit -qm Show", "calc.py"),
        (
            "mv show.py ..; echo pass > show.py; git add .; git commit -qm Stub; mv ../show.py .",
            "calc.py\nshow.py",
        ),
        (
            "mv show.py ..; echo pass > show.py; git add .; git commit -qm Stub; mv ../show.py .; git commit -qam Show",
            "calc.py",
        ),
    ] {
        let (project, expected) = library();
        project.write("show.py", script);
        project.sh(prepare);
        let run = project.json("fix --yes -- python3 show.py", 0);
        assert_eq!(*culprit(&run), expected, "{prepare}");
        assert_eq!(
            project.sh("git diff --name-only main mendloop/issue-1"),
            published,
            "{prepare}"
        );
        assert_eq!(output(&run, "evidence")["scripts"][0]["path"], "show.py");
    }
}

#[test]
fn an_uncommitted_edit_that_breaks_the_program_is_left_out_and_named() {
    let (project, _) = library();
    project.sh("echo 'raise KeyError' >> more.py");
    project.mendloop("fix -- python3 more.py").exits(1).says("your uncommitted change to more.py");
}

#[test]
fn a_new_test_inside_a_rust_file_is_taken_without_the_edits_to_its_code() {
    let project = Project::repository();
    let source = |code: &str, test: &str| {
        format!(
            "pub fn add(a: i32, b: i32) -> i32 {{\n    {code}\n}}\n\n#[cfg(test)]\nmod tests {{\n{test}}}\n"
        )
    };
    project.write("lib.rs", &source("a + b", ""));
    project.commit("Start");
    project.write("lib.rs", &source("a + b.abs()", ""));
    let expected = project.commit("Tidy add");
    let test = "    #[test]\n    fn negative() { assert_eq!(super::add(2, -3), -1); }\n";
    project.write("lib.rs", &source("a + b.abs() // Mine.", test));
    let ran = project.mendloop("--json fix --yes -- 'rustc --test lib.rs -o ~/t && ~/t'").exits(0);
    assert_eq!(*culprit(&ran.says("left out: lib.rs").json()), expected);
    assert_eq!(project.sh("git show mendloop/issue-1:lib.rs"), source("a + b", test).trim());
}

#[test]
fn a_repair_with_the_user_s_test_outlives_the_clone_and_a_moved_base_and_merges_as_it_says() {
    let (project, _) = Project::broken(1);
    project.sh("sed s/3/4/ tests/add.sh | sed s/5/6/ > tests/new.sh");
    project.agent(&["lib.sh"], crate::repairs::HONEST, "repo.check = 'true'");
    project.mendloop("fix -- sh tests/new.sh").exits(3);
    project.sh("rm -r ~/.local/state/mendloop");
    project.mendloop(&format!("approve {}", project.id())).exits(0);
    project
        .sh("echo 'add() { echo $(($1 - $2)); } # Sums.' > lib.sh; git commit -qm Comment lib.sh");
    let said = project.mendloop("resume").exits(0).stdout;
    project.sh(said.lines().find_map(|line| line.strip_prefix("  Merge it:")).unwrap());
    assert_eq!(project.json("resume", 0)[0]["outcome"], "merged");
    project.sh("git ls-files --error-unmatch tests/new.sh; sh tests/new.sh");
}

#[test]
fn a_secret_in_an_uncommitted_test_is_refused_before_anything_is_stored() {
    let (project, _) = Project::broken(0);
    let token = format!("ghp_{}", "a1B2c3D4e".repeat(4));
    project.write("tests/new.sh", &format!("key={token}\nsh tests/add.sh\n"));
    project.mendloop("fix --yes -- sh tests/new.sh").exits(2).says("a secret is in it");
    assert_eq!(project.json("runs", 0), serde_json::json!([]));
}
