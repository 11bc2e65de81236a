use mendloop_signals::{MAX_DEPTH, MAX_LINE, MAX_RECORD, ProblemKind};
use serde_json::json;

use crate::{TRACEBACK, failure_of, failures, fingerprints, problems, scan};

#[test]
fn long_line_of_text_is_cut_and_the_next_is_read() {
    let log = format!("ERROR {}\nERROR next", "word ".repeat(MAX_LINE / 4));
    assert_eq!(problems(&log), [(1, ProblemKind::LineCut), (1, ProblemKind::RecordCut)]);
    let [long, next] = &failures(&log)[..] else { panic!("two failures") };
    assert!(long.sample().len() <= MAX_RECORD && long.sample().contains("[… cut …]"));
    assert_eq!((next.line, next.signal.reason.as_str()), (2, "next"));
}

#[test]
fn line_of_json_is_read_up_to_the_limit_and_refused_past_it() {
    let line = |len: usize| format!(r#"{{"reason":"x"{}}}"#, " ".repeat(len - 14));
    assert_eq!(failures(line(MAX_LINE)).len(), 1);
    let log = format!("{}\n{}", line(MAX_LINE + 1), line(20));
    assert_eq!(problems(&log), [(1, ProblemKind::LineRefused)]);
    assert_eq!(failures(&log).len(), 1);
}

#[test]
fn long_trace_loses_its_middle_and_keeps_its_fingerprint() {
    let frame = "\n  File \"/usr/lib/python3/json.py\", line 1, in walk\n    walk(item)";
    let log = TRACEBACK.replacen("last):", &format!("last):{}", frame.repeat(20_000)), 1);
    assert_eq!(problems(&log), [(1, ProblemKind::RecordCut)]);
    assert!(failures(&log)[0].sample().len() <= MAX_RECORD);
    assert_eq!(fingerprints(&log), fingerprints(TRACEBACK));
}

#[test]
fn json_is_read_up_to_the_deepest_level_and_refused_past_it() {
    let nested = |depth: usize| {
        format!(r#"{{"reason":"x","data":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1))
    };
    assert_eq!(failures(nested(MAX_DEPTH)).len(), 1);
    assert_eq!(problems(nested(MAX_DEPTH + 1)), [(1, ProblemKind::TooDeep)]);
    assert_eq!(problems(nested(100_000)), [(1, ProblemKind::TooDeep)]);
}

#[test]
fn posted_signal_is_cut_too() {
    let failure = failure_of(json!({"reason": "é".repeat(MAX_RECORD)}));
    assert!(failure.signal.reason.len() <= MAX_RECORD && failure.title().len() < 200);
}

#[test]
fn all_problems_are_counted_and_a_hundred_are_kept() {
    let report = scan("{\"cut\n".repeat(250));
    assert_eq!((report.totals.problems, report.problems.len()), (250, 100));
}
