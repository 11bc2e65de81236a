//! Intake from several machines at once.

use serde_json::json;

use super::cluster::Cluster;
use crate::incidents::{incidents, runs, total};

#[test]
#[ignore = "needs PostgreSQL"]
fn machines_that_take_the_same_signals_at_once_count_each_once_and_keep_to_the_allowance() {
    let cluster = Cluster::started();
    let machines = [(); 4].map(|()| cluster.machine("30s", &[]));
    for (number, machine) in machines.iter().enumerate() {
        let signal = |n: usize| {
            let fingerprint = format!("f{}", n % 20);
            format!(
                "{}\n",
                json!({"id": n, "reason": "no route", "error_kind": "E", "fingerprint": fingerprint})
            )
        };
        // Each has half of its signals in common with the next.
        let signals: String = (number * 100..number * 100 + 200).map(signal).collect();
        machine.write("in.jsonl", &signals);
        machine.write(
            "mendloop.toml",
            &(machine.read("mendloop.toml") + "\n[intake]\nper_day = 12\n"),
        );
    }
    for ingest in machines.each_ref().map(|machine| machine.spawn("ingest in.jsonl")) {
        assert_eq!(ingest.code(), Some(0));
    }
    let project = &machines[0];
    assert_eq!((incidents(project).len(), total(project), runs(project)), (20, 500, 12));
}
