//! Repositories as people have git set up.

use crate::project::*;
use crate::repairs::HONEST;

const FIX: &str = "fix --yes -- sh tests/add.sh";

fn ready() -> (Project, String) {
    let (project, culprit) = Project::broken(2);
    project.sh("echo mendloop.toml >> .git/info/exclude");
    project.agent(&["lib.sh"], HONEST, "repo.check = 'true'");
    (project, culprit)
}

#[track_caller]
fn repairs(project: &Project, command: &str, culprit: &str) {
    let run = project.json(command, 0);
    assert_eq!(output(&run, "evidence")["bisection"]["culprit"]["commit"], culprit);
    assert_eq!(project.sh("git diff --name-only main mendloop/issue-1"), "lib.sh");
}

#[test]
fn a_partial_clone_with_a_split_index_is_repaired() {
    let (project, culprit) = ready();
    project.sh(
        "git config uploadpack.allowFilter true; cd ..; mv app whole; git clone -q --filter=blob:none file://$PWD/whole app
        cp whole/mendloop.toml app; cd app; git config core.splitIndex true; git update-index --split-index
        git rev-list --objects --missing=print HEAD | grep -q '^?'",
    );
    repairs(&project, FIX, &culprit);
}

#[test]
fn commits_are_signed_with_a_key_that_the_sandbox_hides() {
    let (project, culprit) = ready();
    project.sh(
        "mkdir ~/.ssh; ssh-keygen -q -N '' -t ed25519 -f ~/.ssh/id; echo \"* $(cat ~/.ssh/id.pub)\" > ~/signers
        git config --global gpg.format ssh; git config --global user.signingkey ~/.ssh/id
        git config gpg.ssh.allowedSignersFile ~/signers; git config commit.gpgsign true",
    );
    repairs(&project, FIX, &culprit);
    project.sh("git verify-commit mendloop/issue-1");
}

#[test]
fn a_checkout_has_the_bytes_of_the_user_s_folder() {
    let set_ups = [
        // A fresh clone would have CRLF, and the folder does not.
        "git config --global core.autocrlf true",
        // One file of the folder has CRLF, and the other does not.
        "git config core.autocrlf true; rm data.txt; git checkout data.txt",
        "git config filter.loud.smudge 'tr a-z A-Z'; git config filter.loud.clean 'tr A-Z a-z'
        echo 'data.txt filter=loud' > .git/info/attributes; rm data.txt; git checkout data.txt",
    ];
    for set_up in set_ups {
        let project = Project::repository();
        project.write("data.txt", "one\ntwo\n");
        project.write("lib.sh", "add() { echo $(($1 + $2)); }\n");
        project.commit("Start");
        project.write("lib.sh", "add() { echo $(($1 - $2)); }\n");
        let culprit = project.commit("Tidy add");
        project.sh(&format!(
            "echo mendloop.toml >> .git/info/exclude; {set_up}\ncp data.txt ~/wanted"
        ));
        project.agent(&["lib.sh"], HONEST, "repo.check = 'true'");
        repairs(
            &project,
            "fix --yes -- 'cmp data.txt ~/wanted && . ./lib.sh && [ $(add 2 3) = 5 ]'",
            &culprit,
        );
    }
}

#[test]
#[ignore = "needs root, to give the repository to another user"]
fn another_user_s_repository_is_used_only_if_git_trusts_it() {
    let (project, culprit) = ready();
    let chown = if crate::needs::is_root() { "chown" } else { "sudo chown" };
    project.sh(&format!("chmod -R a+rwX .; {chown} 12345 . .git"));
    project.mendloop(FIX).says("safe.directory");
    project.sh("git config --global safe.directory '*'");
    repairs(&project, FIX, &culprit);
}

#[test]
fn doctor_refuses_a_git_that_is_too_old() {
    let (mut project, _) = ready();
    project.write("../bin/git", &format!("#!/bin/sh\ncase \"$*\" in *version) echo git version 2.31.8;; *) exec {} \"$@\";; esac\n", project.sh("which git")));
    project.sh("chmod +x ~/bin/git");
    project
        .set("PATH", format!("{}/bin:{}", project.home.display(), std::env::var("PATH").unwrap()));
    project.mendloop("doctor").exits(1).says("git 2.32 or later");
}
