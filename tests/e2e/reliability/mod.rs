//! Evidence that nothing acknowledged is lost: kills, faults of the machine, syncs and old stores.

mod faults;
mod kills;
mod saved_store;
mod syncs;

use crate::project::Project;

/// Whether a command works here. If not, says that the test is left out.
fn can(project: &Project, command: &str) -> bool {
    let works = project.command("sh").args(["-c", command]).output().unwrap().status.success();
    if !works {
        eprintln!("left out: `{command}` does not work on this machine");
    }
    works
}
