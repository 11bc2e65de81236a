use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{TRACEBACK, failure_of, fingerprints, only_failure, scan};

fn id(signal: Value) -> String {
    failure_of(signal).fingerprint.to_string()
}

#[test]
fn messages_differ_by_their_words_and_codes_and_never_by_their_data() {
    let mut seen = HashMap::new();
    for paragraph in include_str!("../cases/messages.txt").split("\n\n").skip(1) {
        let of = |line| failure_of(json!({"reason": line})).fingerprint;
        let first = of(paragraph.lines().next().unwrap());
        for line in paragraph.lines() {
            assert_eq!(of(line), first, "{line}");
        }
        assert_eq!(seen.insert(first.to_string(), paragraph), None, "{paragraph}");
    }
}

#[test]
fn same_failure_from_25_runs_is_one_group() {
    let signal = |n: u32| {
        let signal = json!({
            "reason": format!("run r-{n} timed out"), "id": n, "run_id": format!("r-{n}"),
            "task_id": n, "attempt": n, "time": 1_772_445_600 + n, "release": format!("1.{n}"),
            "workflow_id": "nightly", "stage_id": "fetch", "host": format!("10.0.0.{n}"),
        });
        format!("{signal}\n")
    };
    let report = scan((0..25).map(signal).collect::<String>());
    let [group] = &report.groups[..] else { panic!("{report:#?}") };
    assert_eq!((group.count, group.more_samples.len()), (25, 2));
    assert_eq!(
        (group.first_time, group.last_time),
        (Some(1_772_445_600_000), Some(1_772_445_624_000))
    );
}

#[test]
fn each_structured_field_of_the_error_counts() {
    for field in ["kind", "workflow_id", "stage_id", "error_kind", "tool_name", "status", "code"] {
        let with = |value| id(json!({"reason": "failed", field: value}));
        assert_ne!(with("401"), with("503"), "{field}");
    }
    let nested = |status| id(json!({"reason": "failed", "err": {"response": {"status": status}}}));
    assert_ne!(nested(401), nested(503));
}

#[test]
fn status_in_a_wrapper_counts_and_its_other_words_do_not() {
    let logged = |message| id(json!({"reason": message, "detail": TRACEBACK}));
    assert_eq!(logged("no total for acme"), logged("no total for globex"));
    assert_ne!(logged("upstream returned 401"), logged("upstream returned 503"));
}

#[test]
fn trace_differs_by_type_message_and_function_but_not_by_line_or_folder() {
    let changed = |old, new| fingerprints(TRACEBACK.replace(old, new)) != fingerprints(TRACEBACK);
    assert!(changed("KeyError", "IndexError") && changed(": 'price'", ": 'tax'"));
    assert!(changed("in total", "in invoice") && changed("shop.py", "mail.py"));
    assert!(!changed("line 9", "line 70") && !changed("/app", "/srv/releases/2"));
    assert!(!changed("return row", "yield line"));
}

#[test]
fn error_raised_while_handling_another_counts_too() {
    let chain = |kind| {
        let between = "During handling of the above exception, another exception occurred:";
        fingerprints(format!("{TRACEBACK}\n\n{between}\n\n{}", TRACEBACK.replace("KeyError", kind)))
    };
    assert_eq!(chain("TypeError").len(), 1);
    assert_ne!(chain("TypeError"), chain("OSError"));
}

#[test]
fn own_fingerprint_is_used_as_given_or_divides_the_computed_one() {
    assert_eq!(id(json!({"reason": "a", "fingerprint": "db-down"})), "db-down");
    let divided = |reason, by| {
        id(json!({"reason": reason, "fingerprint": format!("{{{{ default }}}} {by}")}))
    };
    assert_eq!(divided("row 1 failed", "eu"), divided("row 2 failed", "eu"));
    assert_ne!(divided("failed", "eu"), divided("failed", "us"));
    assert_ne!(divided("failed", "eu"), divided("stalled", "eu"));
}

#[test]
fn numbers_in_a_task_are_part_of_the_request() {
    let task = |limit| id(json!({"kind": "task", "reason": format!("Raise the limit to {limit}")}));
    assert_ne!(task(50), task(100));
}

#[test]
fn evidence_is_a_trace_or_a_field_that_describes_the_error() {
    assert!(!only_failure("2026-03-02 10:00:00 ERROR shop.cart - failed").evidence);
    assert!(only_failure("level=error msg=failed status=503").evidence);
    assert!(only_failure(TRACEBACK).evidence);
}

#[test]
fn normal_form_fixed_space_and_generated_name_do_not_count() {
    let of = |reason: &str| id(json!({"reason": reason}));
    assert_eq!(of("the caf\u{e9} is shut"), of("the cafe\u{301}\u{a0}is\u{202f}shut"));
    let through = |proxy: &str| {
        fingerprints(format!(
            "java.lang.ClassCastException: {proxy} is no Jug\n\tat pots.Pot.fill(Pot.java:3)\n\tat {proxy}.fill(Unknown Source)"
        ))
    };
    for library in ["HibernateProxy", "ByteBuddy", "MockitoMock"] {
        assert_eq!(
            through(&format!("pots.Pot${library}$abCDefGH")),
            through(&format!("pots.Pot${library}$ZyxWvuTs"))
        );
    }
}

/// Stored incidents are found by this id, so a change to it needs a new version.
#[test]
fn fingerprint_is_stable_and_explains_itself() {
    let fingerprint = only_failure(TRACEBACK).fingerprint;
    assert_eq!(fingerprint.id(), "v1-f3ecdc9aa22daa8b");
    let expected = [
        "root cause: KeyError",
        "application frames, innermost first: total (shop.py)",
        "root cause's masked message: price",
    ];
    assert_eq!(Vec::from_iter(fingerprint.parts().iter().map(ToString::to_string)), expected);
}

#[test]
fn order_of_the_input_changes_no_group() {
    let messages = include_str!("../cases/messages.txt").lines().skip(1).filter(|l| !l.is_empty());
    let mut lines: Vec<_> = messages.map(|line| format!("ERROR {line}\n")).collect();
    let counted = |lines: &[String]| {
        Vec::from_iter(scan(lines.concat()).groups.into_iter().map(|g| (g.fingerprint, g.count)))
    };
    let expected = counted(&lines);
    let mut rng = Rng::with_seed(1);
    for _ in 0..10 {
        rng.shuffle(&mut lines);
        assert_eq!(counted(&lines), expected);
    }
}
