//! A database that the first release wrote.

use super::cluster::Cluster;
use crate::project::Ran;
use crate::reliability::upgrades::{released_repair, take_to_its_merge};

#[test]
#[ignore = "needs PostgreSQL"]
fn its_repair_goes_on_to_a_merge_and_its_workers_are_told_to_upgrade() {
    let cluster = Cluster::started();
    let mut project = released_repair();
    let url = cluster.url();
    project
        .sh(&format!("rm -r .mendloop && psql -Xq -v ON_ERROR_STOP=1 -f .git/postgres.sql {url}"));
    project.set("MENDLOOP_STORE", &url);
    take_to_its_merge(&project);
    for call in [
        "claim_due(9e15::bigint, 1, 1, '', false)",
        "claim('000000000000', 1, '')",
        "apply(null, 1, null, null, null, null, null, null, null, null, null)",
    ] {
        let sql = format!("select * from mendloop.{call}");
        Ran::of(project.command("psql").args(["-Xc", &sql, &url]))
            .exits(1)
            .says("upgrade mendloop");
    }
}
