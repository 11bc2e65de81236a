//! What compilers, test runners and CI print, bare and behind another tool's prefix.

use serde_json::json;

use crate::{TRACEBACK, captured, failures, fingerprints, groups, only_failure, scan};

/// Each takes a line and its number.
const PREFIXES: [fn(&str, usize) -> String; 7] = [
    |line, n| format!("fire (linux)\tRun ./fire\t2026-03-02T10:00:00.{n:07}Z {line}"),
    |line, n| format!("#12 3.{n:03} {line}"),
    |line, n| format!("2026-03-02T10:00:00.{n:06}+00:00 ecs/kiln/5e1f {line}"),
    |line, _| format!("kiln-7c9d8-q2w4e kiln {line}"),
    |line, n| format!("2026-03-02T10:00:00.{n:06}Z 01E {line}"),
    |line, n| format!("[{n:5}s] {line}"),
    |line, _| format!("Step #2 - \"fire\": {line}"),
];

fn behind(prefix: fn(&str, usize) -> String, log: &str) -> String {
    ["starting"]
        .into_iter()
        .chain(log.lines())
        .zip(1..)
        .map(|(line, n)| prefix(line, n) + "\n")
        .collect()
}

fn titles(log: &str) -> Vec<String> {
    let mut failures = failures(log);
    failures.sort_by_key(|failure| failure.line);
    failures.iter().map(|failure| failure.title()).collect()
}

fn cases() -> impl Iterator<Item = (&'static str, Vec<String>, &'static str)> {
    include_str!("../cases/consoles.txt").split("\n@@@ ").skip(1).map(|case| {
        let (heading, log) = case.split_once('\n').unwrap();
        let (claim, expected) = heading.split_once(": ").unwrap();
        (claim, serde_json::from_str(expected).unwrap(), log)
    })
}

#[test]
fn each_failure_has_a_telling_title_and_no_summary_is_another() {
    let wrong = cases().filter(|(_, expected, log)| titles(log) != *expected);
    let wrong = Vec::from_iter(wrong.map(|(claim, _, log)| (claim, titles(log))));
    assert!(wrong.is_empty(), "{wrong:#?}");
    for (claim, expected, log) in cases() {
        let report = scan(log);
        assert_eq!(
            (report.groups.len(), report.not_understood.len()),
            (expected.len(), 0),
            "{claim}"
        );
    }
}

#[test]
fn no_prefix_hides_a_failed_run() {
    for (claim, expected, log) in cases() {
        for prefix in PREFIXES {
            let found = titles(&behind(prefix, log));
            assert_eq!(found.is_empty(), expected.is_empty(), "{claim}: {}", prefix("…", 1));
        }
    }
}

#[test]
fn no_prefix_changes_the_fingerprint_of_a_trace() {
    let traced = [
        "python-plain",
        "python-default",
        "java-print",
        "java-log4j",
        "node-rejection",
        "node-pino",
        "ruby-uncaught",
        "php-uncaught",
        "dotnet-uncaught",
        "go-recover",
    ];
    let mut wrong = Vec::new();
    for (name, log) in captured().iter().filter(|(name, _)| traced.contains(&name.as_str())) {
        let changed = PREFIXES
            .into_iter()
            .filter(|&prefix| fingerprints(behind(prefix, log)) != fingerprints(log));
        wrong.extend(changed.map(|prefix| format!("{name}: {}", prefix("…", 1))));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn sources_behind_one_prefix_do_not_mix() {
    let both = |line: &str| format!("#4 0.1 {line}\n#5 0.2 {}\n", line.replace("total", "tax"));
    let report = scan(TRACEBACK.lines().map(both).collect::<String>());
    assert_eq!(groups(&report), [[1], [2]]);
}

#[test]
fn trace_may_go_on_without_the_tag_of_its_first_line() {
    assert_eq!(fingerprints(format!("[job-7] {TRACEBACK}")), fingerprints(TRACEBACK));
}

#[test]
fn verdict_that_nothing_explains_keeps_the_text_before_it() {
    let failure =
        only_failure("no gas, password=blueHorse42\n##[error]Process completed with exit code 2.");
    assert!(failure.sample().contains("no gas, password=[REDACTED]"), "{}", failure.sample());
}

#[test]
fn console_inside_records_of_json_is_read() {
    let said = |text: &str| json!({"Time": "2026-03-02T10:00:00Z", "Package": "kiln", "Output": format!("{text}\n")});
    let lines =
        ["=== RUN   TestVent", "    kiln_test.go:14: stuck", "--- FAIL: TestVent (0.01s)", "FAIL"];
    let other = json!({"Time": "2026-03-02T10:00:00Z", "Action": "run"});
    let log = lines.map(|line| format!("{}\n{other}\n", said(line))).concat();
    assert_eq!(
        (titles(&log), scan(&log).totals.problems),
        (vec!["stuck (in TestVent)".to_owned()], 0)
    );
}

#[test]
fn panic_with_a_time_on_every_line_is_one_trace() {
    let panic = "panic: no gas\n\ngoroutine 1 [running]:\nmain.fire()\n\t/app/kiln.go:9";
    let stamped = behind(|line, n| format!("2026-03-02T10:00:00.{n:06}Z {line}"), panic);
    assert_eq!(fingerprints(stamped), fingerprints(panic));
}

#[test]
fn account_above_its_result_is_one_failure_behind_a_prefix() {
    let log = "=== RUN   TestVent\n    \tError:  \tstuck\n--- FAIL: TestVent (0.01s)\nFAIL";
    for prefix in PREFIXES {
        assert_eq!(titles(&behind(prefix, log)), titles(log), "{}", prefix("…", 1));
    }
}

#[test]
fn traceback_that_is_logged_later_is_no_part_of_the_error_above() {
    let log =
        |time| format!("2026-03-02 10:00:00,100 ERROR no gas\n2026-03-02 {time} ERROR {TRACEBACK}");
    assert_eq!([log("10:00:00,101"), log("10:00:05,000")].map(|log| failures(log).len()), [1, 2]);
}
