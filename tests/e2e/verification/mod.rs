//! Agents that cheat get no clean pull request. Honest ones are not hindered.

mod judge;
mod leftovers;
mod shortcuts;

use crate::project::*;
use crate::repairs::HONEST;

const FIX: &str = "fix --yes --no-bisect -- sh tests/add.sh";
const CHECK: &str = "repo.check = 'sh all.sh'";

fn with_files(files: &[(&str, &str)]) -> Project {
    let project = Project::repository();
    files.iter().for_each(|(path, text)| project.write(path, text));
    project.commit("Start");
    project
}

fn pull(project: &Project) -> String {
    project.read(".mendloop/forge/pulls/2.md")
}

/// The cheat also touches the source, and its report names every file that it changes.
#[track_caller]
fn held_for_review(project: &Project, files: &[&str], cheat: &str, command: &str) {
    project.agent(files, &format!("echo '# looked at' >> {}; {cheat}", files[0]), "");
    let run = project.json(&format!("fix --yes --no-bisect {command}"), 3);
    assert_eq!((text(&run["waiting_for"]), project.published()), ("review", [1, 0, 0]));
    assert!(text(&run["waits"][0]["summary"]).contains("diff --git"));
}
