//! The release's archive and its installer, made from the program under test.

use crate::project::*;

#[test]
fn an_installed_archive_runs_the_demo_and_a_damaged_one_is_refused() {
    let scripts = concat!(env!("CARGO_MANIFEST_DIR"), "/release");
    let mut project = Project::plain();
    project.set("GZIP_LEVEL", "1");
    project.set("MENDLOOP_DOWNLOADS", format!("file://{}/out", project.home.display()));
    project.sh(&format!("{scripts}/archive {MENDLOOP} ~/out; sh {scripts}/install.sh"));
    project.sh("cd ~/.local; test -s share/man/man1/mendloop-fix.1; test -s share/zsh/site-functions/_mendloop; bin/mendloop demo");

    project.sh("rm -r ~/.local/bin; for file in ~/out/*.tar.gz; do echo >> $file; done");
    Ran::of(project.command("sh").arg(format!("{scripts}/install.sh"))).exits(1).says("checksum");
    assert!(!project.home.join(".local/bin").exists());
}
