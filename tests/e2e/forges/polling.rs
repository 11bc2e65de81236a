//! The forge as a live source.

use serde_json::json;

use super::site::Site;
use crate::incidents::{incidents, only, runs};
use crate::repairs::HONEST;

#[test]
fn a_failed_actions_run_is_counted_once_however_often_it_is_polled() {
    let site = Site::github();
    site.configure(HONEST, "[[source]]\nkind = 'actions'\nreproduce = 'sh tests/add.sh'");
    let fake = site.host().fake.as_ref().unwrap();
    let commit = site.sh("git rev-parse HEAD");
    fake.hub().run("main", &commit, "push", "success", "");
    site.mendloop("serve --once").exits(0);
    assert!(incidents(&site).is_empty());

    for count in [1, 2] {
        fake.hub().run("main", &commit, "push", "failure", "add is wrong\n");
        site.mendloop("serve --once").exits(0);
        site.mendloop("serve --once").exits(0);
        assert_eq!((only(&site)["count"].clone(), runs(&site)), (json!(count), 1));
    }
    assert_eq!(site.latest()["waiting_for"], "approval");
}

fn a_labelled_issue_is_one_task(site: Site) {
    site.configure(HONEST, "[[source]]\nkind = 'issues'");
    site.open_issue("writer", "Not for the bot", "", None);
    site.open_issue("writer", "Adding is off", "It subtracts.", Some("writer"));
    for _ in 0..2 {
        site.mendloop("serve --once").exits(0);
        let task = only(&site);
        assert_eq!((&task["title"], &task["count"]), (&json!("Adding is off"), &json!(1)));
        assert_eq!((&site.latest()["workflow"], runs(&site)), (&json!("task"), 1));
    }
}

super::on_forges!([local, github, gitea][a_labelled_issue_is_one_task]);
