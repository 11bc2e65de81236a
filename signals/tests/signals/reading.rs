use std::io::{ErrorKind, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use mendloop_signals::{Event, Options, ProblemKind, Reader, Redactor, Scan, SignalError, read};
use serde_json::json;

use crate::{TRACEBACK, events_with, failures, groups, only_failure, problems, scan, scan_with};

#[test]
fn records_start_and_group_where_each_case_says() {
    for case in include_str!("../cases/records.txt").split("\n=== ").skip(1) {
        let (heading, log) = case.split_once('\n').unwrap();
        let (claim, expected) = heading.rsplit_once(": ").unwrap();
        let expected: Vec<Vec<u64>> = serde_json::from_str(expected).unwrap();
        let report = scan(log);
        assert_eq!(groups(&report), expected, "{claim}");
        assert_eq!(report.problems, [], "{claim}");
    }
}

#[test]
fn record_gives_its_message_trace_level_and_time() {
    let log = format!("2026-03-02T10:00:00.5+01:00 ERROR shop.cart - no total\n{TRACEBACK}");
    let signal = only_failure(log).signal;
    assert_eq!(signal.reason, "no total");
    assert_eq!(signal.detail.as_deref(), Some(TRACEBACK));
    assert_eq!(signal.severity.as_deref(), Some("error"));
    assert_eq!(signal.extra["logger"], "shop.cart");
    assert_eq!(signal.unix_millis(), Some(1_772_442_000_500));
}

#[test]
fn time_is_read_in_each_spelling() {
    for log in [
        r#"{"level":50,"msg":"x","time":1772445600000}"#,
        r#"{"level":"error","msg":"x","ts":1772445600.0}"#,
        r#"{"level":"ERROR","message":"x","instant":{"epochSecond":1772445600}}"#,
        r#"{"MESSAGE":"x","PRIORITY":"3","__REALTIME_TIMESTAMP":"1772445600000000"}"#,
        r#"{"log":"ERROR x\n","stream":"stderr","time":"2026-03-02T10:00:00Z"}"#,
        "time=2026-03-02T12:00:00+02:00 level=error msg=x",
        "2026-03-02 10:00:00.000 UTC [7] ERROR:  x",
        "[2026-03-02 10:00:00 +0000] [7] [ERROR] x",
        "Mar  2 11:00:00 host shop[7]: 2026-03-02T10:00:00Z ERROR x",
    ] {
        assert_eq!(only_failure(log).signal.unix_millis(), Some(1_772_445_600_000), "{log}");
    }
    let java =
        |space| only_failure(format!("Mar 02, 2026 1:00:00{space}PM shop.Cart total\nSEVERE: x"));
    assert_eq!(
        java('\u{202f}').signal.unix_millis().unwrap(),
        java(' ').signal.unix_millis().unwrap()
    );
    let time = |line: &str| only_failure(line).signal.unix_millis().unwrap();
    for spelt in [
        "Wed, 25 Mar 2026 15:28:43",
        "3/25/2026 03:28:43 PM",
        "25/03/2026 15:28:43",
        "25.03.2026 15:28:43,000",
        "March 25, 2026 15:28:43",
    ] {
        assert_eq!(
            time(&format!("{spelt} ERROR x")),
            time("2026-03-25 15:28:43 ERROR x"),
            "{spelt}"
        );
    }
    assert_eq!(
        time("Mar  2 11:00:00 host shop[7]: ERROR x"),
        time("E0302 11:00:00.000000 7 a.go:1] x")
    );
}

#[test]
fn output_after_a_crash_is_not_part_of_it() {
    assert_eq!(only_failure(format!("{TRACEBACK}\nrestarting\nready\n")).sample(), TRACEBACK);
}

#[test]
fn digest_follows_the_record_and_not_its_place() {
    let digests = |log: &str| Vec::from_iter(failures(log).iter().map(|failure| failure.digest));
    let at = |second| format!("Mar  2 11:00:0{second} host shop[7]: ERROR x\n");
    assert_eq!(digests(&at(1)), digests(&format!("up\n{}", at(1))));
    assert_ne!(digests(&at(1)), digests(&at(2)));
}

#[test]
fn signal_keeps_all_its_fields() {
    let signal = json!({
        "reason": "no answer", "kind": "failure", "id": "a", "time": "2026-03-02T10:00:00Z",
        "source": "ci", "severity": "low", "fingerprint": "f", "release": "1.2", "detail": "d",
        "workflow_id": "w", "run_id": "r", "task_id": "t", "stage_id": "s", "agent_role": "coder",
        "attempt": 2, "max_attempts": 3, "retry_exhausted": false, "error_kind": "timeout",
        "expected_output": {"rows": 1}, "actual_output": [], "tool_name": "fetch",
        "artifact_refs": ["a.txt"], "files_touched": ["b.rs"], "validation_errors": [{"at": 1}],
        "suggested_next_action": "retry", "team": {"name": "shop"},
    });
    assert_eq!(serde_json::to_value(only_failure(signal.to_string()).signal).unwrap(), signal);
}

#[test]
fn attempt_may_be_written_as_text_or_with_a_point() {
    let signal = only_failure(r#"{"reason":"x","attempt":"2","max_attempts":3.0}"#).signal;
    assert_eq!((signal.attempt, signal.max_attempts), (Some(2), Some(3)));
}

#[test]
fn crash_after_a_progress_bar_is_found() {
    assert_eq!(only_failure(format!("10%\r20%\r{TRACEBACK}")).sample(), TRACEBACK);
}

#[test]
fn bad_line_is_reported_by_number_and_the_rest_is_read() {
    let log = r#"{"reason":"one"}
{"reason":"cut
oops
{"kind":"task"}
{"reason":"two","attempt":"many"}
{"title":"three"}"#;
    let wrong = SignalError::WrongType { field: "attempt".into(), expected: "a whole number" };
    let expected = [
        (2, ProblemKind::BadJson { column: 14 }),
        (3, ProblemKind::NotJson),
        (4, ProblemKind::BadSignal(SignalError::NoReason)),
        (5, ProblemKind::BadSignal(wrong)),
    ];
    assert_eq!(problems(log), expected);
    assert_eq!(Vec::from_iter(failures(log).iter().map(|failure| failure.line)), [1, 6]);
}

#[test]
fn json_document_cannot_be_followed_and_says_so() {
    let mut seen = Vec::new();
    Reader::new(Options::default()).push(b"[\n", |event| seen.push(event));
    assert!(matches!(&seen[..], [Event::Problem(it)] if it.kind == ProblemKind::JsonDocument));
}

#[test]
fn input_is_understood_if_any_line_is_a_record() {
    assert_eq!(scan("the glaze ran\nand ran\n").not_understood, ["log"]);
    for log in ["the glaze ran\nINFO lit", "2026-03-02 10:00:00 lit", "4 passed in 0.1s"] {
        assert!(scan(log).not_understood.is_empty(), "{log}");
    }
}

#[test]
fn date_that_could_be_two_is_settled_by_any_other_or_said_to_be_ambiguous() {
    let failed = "02/03/2026 10:00:00 ERROR cold\n";
    for (other, meant) in [("25/02/2026", "2026-03-02"), ("02/25/2026", "2026-02-03")] {
        let other = format!("{other} 10:00:00 INFO lit\n");
        let meant = only_failure(format!("{meant} 10:00:00 ERROR cold")).signal.unix_millis();
        for log in [format!("{other}{failed}"), format!("{failed}INFO lit\n{other}")] {
            assert_eq!((only_failure(&log).signal.unix_millis(), problems(&log)), (meant, vec![]));
        }
    }
    assert_eq!(problems(failed.repeat(3)), [(1, ProblemKind::AmbiguousDate)]);
    assert_eq!(failures(failed.repeat(3)).len(), 3);
    assert_eq!(problems("03/03/2026 10:00:00 ERROR cold"), []);
}

#[test]
fn year_of_two_digits_is_found_by_the_other_dates() {
    for (other, meant) in
        [("04/04/21", "2021-04-03"), ("03/04/22", "2003-04-21"), ("03/25/21", "2021-03-04")]
    {
        let failed = "03/04/21 10:00:00 ERROR cold\n";
        let last = if other == "04/04/21" { "13/04/21" } else { other };
        let log = format!("{failed}{other} 10:00:00 INFO lit\n{last} 11:00:00 INFO lit\n");
        let expected = only_failure(format!("{meant} 10:00:00 ERROR cold")).signal.unix_millis();
        assert_eq!((only_failure(&log).signal.unix_millis(), problems(&log)), (expected, vec![]));
        assert_eq!(problems(failed), [(1, ProblemKind::AmbiguousDate)]);
    }
}

#[test]
fn header_without_a_level_splits_no_group() {
    let log = "[03.02 10:00:00] kiln.exe - lit
[03.02 10:00:01] wheel.exe *64 - lit
71 shed east 1772445600 lit
- 1772445600 shed Mar 2 10:00:00 shed/shed kiln(gas)[7]: lit
Mar  2 10:00:00 shed launcher[1]: org.pots.kiln: lit
shelf is lit";
    let report = scan_with(&Options { all: true, ..Options::default() }, log);
    assert_eq!(groups(&report), [vec![1, 2, 3, 4, 5], vec![6]]);
}

#[test]
fn other_compression_is_refused_with_the_remedy() {
    let error = read(&b"\x28\xb5\x2f\xfd...."[..], &Options::default(), drop).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidData);
    assert!(error.to_string().contains("zstdcat"), "{error}");
}

#[test]
fn gzip_that_breaks_off_is_an_error_and_its_records_still_count() {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all("ERROR disk full\n".repeat(10_000).as_bytes()).unwrap();
    let whole = encoder.finish().unwrap();
    let mut scan = Scan::new(false);
    assert!(scan.read("log", &whole[..whole.len() - 4], &Options::default()).is_err());
    assert_eq!(scan.finish().totals.failures, 10_000);
}

#[test]
fn invalid_utf8_is_replaced() {
    assert_eq!(only_failure(b"ERROR caf\xe9 closed\n").signal.reason, "caf\u{fffd} closed");
    assert_eq!(only_failure(b"{\"level\":50,\"msg\":\"\xff\"}").signal.reason, "\u{fffd}");
}

#[test]
fn log_that_was_truncated_under_its_writer_is_read_after_the_hole() {
    let log = [&[0; 4096][..], br#"{"level":50,"msg":"disk full"}"#].concat();
    assert_eq!(only_failure(log).signal.reason, "disk full");
}

#[test]
fn line_that_its_envelope_split_is_joined() {
    let record = json!({"level": "error", "msg": "x ".repeat(10_000)}).to_string();
    let (front, back) = record.split_at(16 << 10);
    let docker = |log: &str| json!({"log": log, "stream": "stdout"}).to_string();
    let time = "2026-03-02T10:00:00Z";
    for log in [
        format!("{}\n{}", docker(front), docker(&format!("{back}\n"))),
        format!("{time} stdout P {front}\n{time} stderr F other\n{time} stdout F {back}"),
    ] {
        assert_eq!(only_failure(log).signal.reason.matches('x').count(), 10_000);
    }
}

#[test]
fn record_is_held_until_it_ends_or_the_input_goes_quiet() {
    let mut reader = Reader::new(Options::default());
    let mut seen = Vec::new();
    reader.push(format!("INFO up\n{TRACEBACK}\nINFO ha").as_bytes(), |event| seen.push(event));
    assert_eq!((seen.len(), reader.complete().offset), (0, 8));
    reader.flush(|event| seen.push(event));
    assert!(matches!(&seen[..], [Event::Failure(failure)] if failure.line == 2));
    assert_eq!(reader.complete().lines, 5);
}

#[test]
fn all_counts_every_record_and_takes_an_ordinary_status_for_a_variable() {
    let log = "INFO got status 200\nINFO got status 404\nERROR no status 401\nERROR no status 503";
    let report = scan_with(&Options { all: true, ..Options::default() }, log);
    assert_eq!(groups(&report), [vec![1, 2], vec![3], vec![4]]);
}

#[test]
fn no_secret_leaves_the_reader_in_any_field() {
    let redactor = Redactor::new(["blue-horse-42".to_owned()]);
    let key = format!(
        "-----BEGIN {0} KEY-----\nblueHorse42blueHorse42blue\n-----END {0} KEY-----",
        "PRIVATE"
    );
    let each_line = |header: &str| key.lines().map(|line| format!("{header} {line}\n")).collect();
    for log in [
        "ERROR db.password: blueHorse42".to_owned(),
        "2026-03-02 10:00:00 ERROR blue-horse-42.worker - failed".to_owned(),
        "level=error msg=failed api_key=blueHorse42".to_owned(),
        r#"{"log":"ERROR x\n","stream":"stdout","time":"blue-horse-42"}"#.to_owned(),
        r#"{"level":50,"msg":"x","req":{"headers":{"authorization":"blueHorse42"}}}"#.to_owned(),
        r#"{"reason":"x","fingerprint":"blue-horse-42","blue\u002dhorse-42":1}"#.to_owned(),
        r#"error: x {"password":"blueHorse42","stack":"Error: x\n    at f (/a.js:1:1)"}"#
            .to_owned(),
        "ERROR password=\x1b[1mblueHorse42\x1b[0m".to_owned(),
        r#"{"level":50,"msg":"sent blue\u001b[0m-horse-42"}"#.to_owned(),
        format!("{TRACEBACK} {key}"),
        format!("INFO loaded {key}"),
        each_line("2026-03-02 10:00:00 ERROR"),
    ] {
        let options = Options { redactor: redactor.clone(), all: true, ..Options::default() };
        let seen = format!("{:?}", events_with(&options, &log)).to_lowercase();
        assert!(seen.contains("redacted") && !seen.contains("horse"), "{log}\n{seen}");
    }
}
