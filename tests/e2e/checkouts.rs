//! A command exercises mendloop's checkout and nothing else, and never changes the user's.

use crate::project::*;

/// Breaks `file`, buries that, and expects the repair to name the commit and prove its revert.
#[track_caller]
fn repairs(project: &Project, file: &str, command: &str) {
    project.commit("Start");
    project.write(file, &project.read(file).replace("a + b", "a - b"));
    let culprit = project.commit("Break");
    project.pad(2);
    let run = project.json(&format!("fix --yes -- {command}"), 0);
    assert_eq!(output(&run, "evidence")["bisection"]["culprit"]["commit"], culprit);
    assert_eq!(output(&run, "verify")["proof"], "reproduced");
    assert_eq!(project.sh("git status --porcelain"), "");
    assert_ne!(
        Ran::of(project.command("sh").args(["-c", command])).code,
        0,
        "the user's checkout was changed"
    );
}

fn python() -> Project {
    let project = Project::repository();
    project.write(".gitignore", ".venv\n__pycache__\n");
    project.write("src/calc.py", "def add(a, b): return a + b\n");
    project.write("tests/check.py", "import calc\nassert calc.add(2, 3) == 5\n");
    project
}

#[test]
fn an_editable_install_imports_from_the_checkout() {
    for venv in [".venv", "../elsewhere"] {
        let mut project = python();
        project.sh(&format!("python3 -m venv --without-pip {venv}; echo $PWD/src > $(echo {venv}/lib/*/site-packages)/__editable__.calc.pth"));
        let venv = project.root.join(venv).canonicalize().unwrap();
        project.set("PATH", format!("{}/bin:{}", venv.display(), std::env::var("PATH").unwrap()));
        project.set("VIRTUAL_ENV", venv);
        repairs(&project, "src/calc.py", "python tests/check.py");
    }
}

#[test]
fn stale_bytecode_is_not_run() {
    // Every commit's source gets the same size and time, which is all that Python compares.
    let command = "sh -c 'rm -rf ~/app/src/__pycache__; touch -t 202001010000 src/calc.py; PYTHONPATH=src python3 tests/check.py'";
    repairs(&python(), "src/calc.py", command);
}

#[test]
fn a_workspace_link_in_node_modules_leads_to_the_checkout() {
    let project = Project::repository();
    project.write(".gitignore", "node_modules\n");
    project.write("packages/calc/index.sh", "add() { a=$1 b=$2; echo $((a + b)); }\n");
    project.write("test.sh", ". ./node_modules/calc/index.sh; [ $(add 2 3) = 5 ]\n");
    project.sh("mkdir node_modules; ln -s $PWD/packages/calc node_modules/calc");
    repairs(&project, "packages/calc/index.sh", "sh test.sh");
    let worktree = output(&project.latest(), "action")["worktree"].clone();
    assert!(!text(&worktree).starts_with(project.root.to_str().unwrap()));
}

#[test]
fn a_shared_cargo_target_dir_is_not_shared_with_checkouts() {
    let mut project = Project::repository();
    project.set("CARGO_TARGET_DIR", project.home.join("shared-target"));
    project.write(".gitignore", "Cargo.lock\n");
    project.write("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n[workspace]\n");
    project.write("src/main.rs", "fn main() { let (a, b) = (2, 3); assert_eq!(a + b, 5); }\n");
    repairs(&project, "src/main.rs", "cargo run -q --offline");
}

#[test]
fn checkouts_inside_the_project_are_refused_with_the_remedy() {
    let (mut project, _) = Project::broken(0);
    project.set("XDG_STATE_HOME", project.root.join("state"));
    project.mendloop("fix -- sh all.sh").exits(1).says("set XDG_STATE_HOME");
}

#[test]
fn fix_works_from_a_subfolder_on_a_feature_branch_and_leaves_edits_alone() {
    let (mut project, _) = Project::broken(0);
    project.sh("git switch -qc feature; git branch -qf main HEAD~; echo '# mine' >> all.sh");
    project.folder = project.root.join("tests");
    let ran = project.mendloop(
        "--json fix --yes --check 'sh all.sh' -- 'test -e add.sh && cd .. && sh tests/add.sh'",
    );
    let run = ran.exits(0).says("uncommitted changes are left out: all.sh").json();
    assert_eq!(output(&run, "pull_request")["into"], "feature");
    assert_eq!(
        project.sh("git diff --name-only feature mendloop/issue-1; git status --porcelain"),
        "lib.sh\n M all.sh"
    );
}

#[test]
fn a_failure_that_needs_an_untracked_file_shows_both_outputs_and_the_cause() {
    let project = Project::repository();
    project.write(".gitignore", ".env\n");
    project.write(
        "job.sh",
        "if grep -qs strict .env; then echo too strict; exit 1; fi; echo all good\n",
    );
    project.commit("Start");
    project.write(".env", "MODE=strict\n");
    project.write("scratch.txt", "");
    project
        .mendloop("fix -- sh job.sh")
        .exits(1)
        .says("not-reproduced")
        .says("too strict")
        .says("all good")
        .says("copy = [\".env\"]");
    project.agent(&["job.sh"], "echo true > job.sh", "repo.copy = ['.env']");
    project.mendloop("fix --yes -- sh job.sh").exits(0);
    assert_eq!(project.sh("git diff --name-only main mendloop/issue-1"), "job.sh");
}

#[test]
fn a_failure_that_needs_a_variable_names_it() {
    let (mut project, _) = Project::broken(0);
    project.set("APP_MODE", "strict");
    project.mendloop("fix -- 'test -z \"$APP_MODE\"'").exits(1).says("env = [\"APP_MODE\"]");
}

#[test]
fn a_missing_build_with_the_same_exit_code_is_not_taken_for_the_failure() {
    let (project, culprit) = Project::broken(2);
    project.sh("echo dist >> .git/info/exclude; mkdir dist; cp lib.sh dist");
    let fix = "fix --yes -- '[ -e dist/lib.sh ] || { echo cannot load; exit 1; }; cd dist; sh ../tests/add.sh'";
    project
        .mendloop(fix)
        .exits(1)
        .says("not-reproduced")
        .says("the untracked dist")
        .says("`setup`");
    project.write("mendloop.toml", "repo.setup = 'mkdir dist && cp *.sh dist'");
    let run = project.json(fix, 0);
    assert_eq!(output(&run, "evidence")["bisection"]["culprit"]["commit"], culprit);
}

#[test]
fn a_virtual_environment_that_the_command_names_by_a_relative_path_is_copied() {
    let project = python();
    project.write(".gitignore", ".tox\n__pycache__\n");
    project.sh("python3 -m venv --without-pip .tox/py; echo $PWD/src > $(echo .tox/py/lib/*/site-packages)/calc.pth");
    repairs(&project, "src/calc.py", ".tox/py/bin/python tests/check.py");
}

#[test]
fn submodules_within_submodules_are_checked_out() {
    let project = Project::repository();
    project.write("../inner/data", "5\n");
    project.sh("git config --global protocol.file.allow always
         (cd ../inner; git init -q; git add .; git commit -qm Data)
         (git init -q ../middle; cd ../middle; git submodule -q add ../inner; git commit -qm Inner)
         git submodule -q add ../middle; git submodule -q update --init --recursive");
    project.write("job.sh", "a=2 b=3; [ $((a + b)) = \"$(cat middle/inner/data)\" ]\n");
    repairs(&project, "job.sh", "sh job.sh");
}

#[test]
#[ignore = "needs git-lfs"]
fn files_in_git_lfs_come_from_the_user_s_repository() {
    let project = Project::repository();
    project.sh("git lfs install --skip-repo; git lfs track sum.bin; echo 5 > sum.bin");
    project.sh("git config -f .lfsconfig lfs.url file://$HOME/no-such-server");
    project.write("job.sh", "a=2 b=3; [ $((a + b)) = \"$(cat sum.bin)\" ]\n");
    repairs(&project, "job.sh", "sh job.sh");
}

#[test]
fn a_variable_that_only_colours_the_output_is_no_cause() {
    let (mut project, _) = Project::broken(0);
    project.set("FORCE_COLOR", "1");
    project
        .write("../run.sh", "sh all.sh >/dev/null || { echo ${FORCE_COLOR:+[31m}failed; exit 1; }");
    project.mendloop("fix --yes -- 'sh ~/run.sh'").exits(0);
}

#[test]
fn an_editable_install_is_followed_to_where_the_package_was_before_it_moved() {
    let mut project = python();
    project.sh("mkdir calc; mv src/calc.py calc/__init__.py");
    project.commit("Start");
    project.sh("sed -i 's/a + b/a - b/' calc/__init__.py");
    let culprit = project.commit("Break");
    project.sh("git mv calc src; git commit -qm Move; python3 -m venv --without-pip .venv");
    project.sh("echo $PWD/src > $(echo .venv/lib/*/site-packages)/__editable__.calc.pth");
    let found =
        project.mendloop("--json fix -- env PYTHONPATH=src:. python3 tests/check.py").json();
    assert_eq!(output(&found, "evidence")["bisection"]["culprit"]["commit"], culprit);
    project.set(
        "PATH",
        format!("{}/.venv/bin:{}", project.root.display(), std::env::var("PATH").unwrap()),
    );
    let found = project.mendloop("--json fix -- python tests/check.py").json();
    assert_eq!(output(&found, "evidence")["bisection"]["culprit"]["commit"], culprit);
}

#[test]
fn a_build_folder_that_holds_absolute_paths_gets_a_setup_line_and_no_copy() {
    let (project, _) = Project::broken(1);
    project.sh(
        "echo build >> .git/info/exclude; mkdir build; echo \"cd $PWD; sh all.sh\" > build/run",
    );
    let ran =
        project.mendloop("fix -- sh build/run").exits(1).says("absolute paths").says("`setup`");
    assert!(!ran.stdout.contains("copy"), "{ran:?}");
}

#[test]
fn a_checkout_that_fails_in_another_way_has_not_reproduced_the_failure() {
    let (project, _) = Project::broken(1);
    project.write("tests/if.sh", "[ -e .git/ours ] || { echo 'error: this is a stranger'; exit 2; }\nsh tests/add.sh || exit 2\n");
    project.commit("Wrap");
    project.write(".git/ours", "");
    project
        .mendloop("fix --yes -- sh tests/if.sh")
        .exits(1)
        .says("not-reproduced")
        .says("in another way");
}

#[test]
fn dependencies_are_copied_once_and_no_trial_sees_what_another_or_the_agent_did_to_them() {
    let (project, culprit) = Project::broken(3);
    project.sh("echo node_modules >> .git/info/exclude; mkdir -p node_modules/a node_modules/b
         for file in a/same a/edited b/deleted; do echo clean > node_modules/$file; done");
    let spoil = "cd node_modules; cp -p a/edited ../time; echo dirty > a/edited; touch -r ../time a/edited; rm b/deleted ../time; mkdir .cache; cd ..";
    let look = "{ ls -A node_modules; cat node_modules/*/*; stat -c %z node_modules/a/same; } | cksum >> ~/seen";
    project.write(
        "../run.sh",
        &format!("if [ -n \"$MENDLOOP_CHECKOUT\" ]; then {look}; {spoil}; fi; sh tests/add.sh"),
    );
    project.agent(&["lib.sh"], crate::repairs::HONEST, "");
    project.write("../agent.sh", &format!("{spoil}\n{}", project.read("../agent.sh")));
    let run = project.json("fix --yes -- 'sh ~/run.sh'", 0);
    assert_eq!(output(&run, "evidence")["bisection"]["culprit"]["commit"], culprit);
    assert_eq!(project.sh("sort -u ~/seen | wc -l; cat node_modules/a/edited"), "1\nclean");
    assert_eq!(project.sh("find ~/.local/state -name same | grep -vc /work/ || true"), "0");
}
