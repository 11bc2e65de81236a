//! A fix that changes a file in Git LFS is published with that file's content.

use super::site::{FIX, Site};
use crate::project::Ran;

const AGENT: &str = "echo 'add() { echo $(($2 $(cat sign.bin) $1)); }' > lib.sh; echo + > sign.bin";
const SHOW: &str = "show origin/mendloop/issue-1:sign.bin | git lfs smudge sign.bin";

/// A fix that rests on a data file waits for a review.
fn approve(site: &Site) -> Ran {
    site.configure(AGENT, "");
    site.mendloop(FIX).exits(3).says("sign.bin (added");
    site.mendloop(&format!("approve {}", site.id()))
}

/// Git LFS is set up for the project alone, and not in the user's global settings.
fn repair(site: &Site) {
    site.git("lfs install --local");
    site.push("main", "git lfs track sign.bin >/dev/null");
    site.pull();
    site.sh("git lfs install --local");
    approve(site).exits(0);
    assert!(site.git("show origin/mendloop/issue-1:sign.bin").contains("oid sha256:"));
}

#[test]
#[ignore = "needs git-lfs"]
fn the_local_forge_gets_the_content() {
    let site = Site::local();
    repair(&site);
    site.merge(2, "mendloop/issue-1");
    assert_eq!(site.read("sign.bin"), "+\n");
}

#[test]
#[ignore = "needs Gitea and git-lfs"]
fn gitea_gets_the_content() {
    let site = Site::gitea();
    repair(&site);
    assert_eq!(site.git(SHOW), "+");
}

#[test]
#[ignore = "needs git-lfs"]
fn the_project_s_own_server_gets_the_content_and_while_it_is_down_nothing_is_pushed() {
    let site = Site::github();
    site.git("lfs install --local");
    let server = "git config -f .lfsconfig lfs.url file://$HOME/server";
    site.push("main", &format!("git lfs track sign.bin >/dev/null; {server}"));
    site.pull();
    site.sh("git lfs install --local");
    approve(&site);
    assert_eq!((site.pulls().len(), &*site.git("branch -r --list '*mendloop*'")), (0, ""));
    site.sh("git init -q --bare ../server");
    site.mendloop("resume").exits(0);
    assert_eq!(site.git(SHOW), "+");
}
