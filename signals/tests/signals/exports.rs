//! Documents that hold records: log services' exports, JUnit XML and OTLP.

use mendloop_signals::otlp::{Export, Malformed};
use mendloop_signals::{MAX_DOCUMENT, MAX_LINE, Options, ProblemKind, Signal, read_again};
use serde_json::{Value, json};

use crate::{TRACEBACK, failures, fingerprints, only_failure, problems, scan};

const TIME: &str = "2026-03-02T10:00:00Z";
const MILLIS: i64 = 1_772_445_600_000;

#[track_caller]
fn holds_the_traceback(export: &str) {
    let failure = only_failure(export);
    assert_eq!(failure.title(), only_failure(TRACEBACK).title(), "{export}");
    assert_eq!(
        (failure.signal.unix_millis(), problems(export)),
        (Some(MILLIS), vec![]),
        "{export}"
    );
}

#[test]
fn records_are_found_in_any_list_and_their_messages_are_read() {
    let logged = format!("ERROR no total\n{TRACEBACK}");
    let inner = json!({"level": "error", "msg": "no total", "exception": TRACEBACK}).to_string();
    let error = json!({"error": {"kind": "KeyError", "message": "'price'", "stack": TRACEBACK}});
    let event =
        |message: &str| json!({"timestamp": MILLIS, "message": message, "logStreamName": "a"});
    let entry = |severity, text| json!({"timestamp": TIME, "severity": severity, "textPayload": text, "logName": "a"});
    let status = |status, attributes| json!({"date": TIME, "status": status, "message": "no total", "attributes": attributes});
    let row =
        json!([{"field": "@timestamp", "value": TIME}, {"field": "@message", "value": logged}]);
    for records in [
        vec![event("INFO lit"), event(&logged), event("just words")],
        vec![event(r#"{"message": "lit"}"#), event(&inner)],
        TRACEBACK.lines().map(event).collect(),
        vec![
            entry("INFO", "lit"),
            entry("ERROR", TRACEBACK),
            entry("ERROR", "INFO only on stderr"),
        ],
        TRACEBACK.lines().map(|line| entry("ERROR", line)).collect(),
        vec![status("info", json!({})), status("error", error.clone())],
        vec![
            json!({"id": "a", "attributes": status("info", json!({}))}),
            json!({"id": "b", "attributes": status("error", error)}),
        ],
    ] {
        holds_the_traceback(
            &records.iter().map(|record| format!("{record}\n")).collect::<String>(),
        );
        holds_the_traceback(
            &records.iter().map(|record| format!("{record:#}\n")).collect::<String>(),
        );
        for document in
            [json!(records), json!({"next": "a", "hits": {"total": 2, "hits": records}})]
        {
            holds_the_traceback(&format!("{document}"));
            holds_the_traceback(&format!("\u{feff}{document:#}"));
        }
    }
    holds_the_traceback(&json!({"status": "Complete", "results": [row]}).to_string());
}

#[test]
fn table_with_a_column_of_messages_is_read_by_its_rows() {
    let cell = TRACEBACK.replace('"', "\"\"");
    for delimiter in [",", ";", "\t"] {
        let table =
            format!("Date|Status|Content\r\n{TIME}|info|lit\r\n{TIME}|error|\"{cell}\"\r\n");
        holds_the_traceback(&table.replace('|', delimiter));
        assert_eq!(only_failure(table.replace('|', delimiter)).line, 3);
    }
}

#[test]
fn table_may_have_a_title_and_other_names_for_its_message_and_level() {
    let cell = TRACEBACK.replace('"', "\"\"");
    for (above, headings, [well, failed]) in [
        ("sep=,\n", "Date,Status,Message", ["info", "error"]),
        ("Kiln log,,\n\n", "Timestamp [UTC],Log Level,Message", ["INFO", "ERROR"]),
        ("", "timestamp,severityLevel,message", ["1", "3"]),
        ("", "timestamp,severity,jsonPayload.message", ["INFO", "ERROR"]),
    ] {
        let table = format!("{above}{headings}\n{TIME},{well},lit\n{TIME},{failed},\"{cell}\"\n");
        holds_the_traceback(&table);
        assert_eq!(only_failure(&table).line, 3 + above.lines().count() as u64);
        assert_eq!(only_failure(table.replace(&cell, "no gas")).title(), "no gas");
    }
    assert_eq!(only_failure("Starting\nsent one, got a message\nERROR no gas\n").line, 3);
}

#[test]
fn sentrys_event_is_read_from_a_file() {
    let frames = json!([{"filename": "/app/shop.py", "function": "total", "lineno": 9}]);
    let thrown = json!({"type": "KeyError", "value": "'price'", "stacktrace": {"frames": frames}});
    let event = json!({"level": "error", "platform": "python", "timestamp": TIME, "exception": {"values": [thrown]}});
    [format!("{event}"), format!("{event:#}"), format!("[{event}]")]
        .iter()
        .for_each(|it| holds_the_traceback(it));
}

#[test]
fn exception_above_frames_with_fixed_spaces_is_the_same_trace() {
    let (frames, raised) = TRACEBACK.rsplit_once('\n').unwrap();
    let frames = frames.replace("  ", "\u{a0}\u{a0}").replace('\n', "\r");
    assert_eq!(
        fingerprints(format!("[ERROR] {raised}\r{frames}\nEND RequestId: 7\n")),
        fingerprints(TRACEBACK)
    );
}

#[test]
fn export_on_one_line_may_be_longer_than_a_line() {
    let record = json!({"timestamp": MILLIS, "message": format!("ERROR {}", "cold ".repeat(MAX_LINE / 500))});
    assert_eq!(failures(json!({"events": vec![record; 110]}).to_string()).len(), 110);
}

#[test]
fn document_that_cannot_be_read_says_so() {
    let whole = format!("{:#}", json!([{"reason": "one"}, {"reason": "two"}]));
    assert_eq!(Vec::from_iter(failures(&whole).iter().map(|failure| failure.line)), [2, 5]);
    let long = format!("[{{\"reason\": \"{}\"}}]", "a".repeat(MAX_DOCUMENT));
    for (document, kind) in [
        (&whole[..whole.len() - 9], ProblemKind::BrokenDocument),
        ("<testsuite><testcase name=\"a\">", ProblemKind::BrokenDocument),
        ("{\n\"items\": [{\"title\": \"a pot\"}]\n}", ProblemKind::NoRecords),
        ("<?xml version=\"1.0\"?>\n<pots/>", ProblemKind::NoRecords),
        (long.as_str(), ProblemKind::DocumentRefused),
    ] {
        assert_eq!(problems(document).pop().map(|(_, kind)| kind), Some(kind), "{document:.80}");
    }
    for empty in ["[]", "{\n\"events\": []\n}", "<testsuites/>", ""] {
        assert_eq!((problems(empty), scan(empty).not_understood), (vec![], vec![]), "{empty}");
    }
}

#[test]
fn log_that_starts_with_a_document_is_read_on() {
    for start in ["{\n  \"cone\": 6\n}", "{\n  cone: 6\n}"] {
        assert_eq!(only_failure(format!("{start}\nERROR cold\n")).line, 4);
    }
}

#[test]
fn junit_report_gives_a_failure_for_each_failed_case() {
    let report = r#"<?xml version="1.0"?>
<testsuites><testsuite name="kiln" timestamp="2026-03-02T10:00:00Z">
<testcase classname="Kiln" name="lights"><system-out>ERROR on purpose</system-out></testcase>
<testcase classname="Kiln" name="heats[1]"><failure message="900 &lt; 1200">password=blueHorse42 &amp; more</failure></testcase>
<testcase classname="Kiln" name="heats[2]"><failure message="850 &lt; 1200"/><failure message="again"/></testcase>
<testcase classname="Kiln" name="cools"><failure message="900 &lt; 1200"/></testcase>
<testcase classname="Kiln" name="rests"><skipped/></testcase>
<testcase classname="Kiln" name="vents"><error><![CDATA[java.io.IOException: stuck
at pots.Kiln.vent(Kiln.java:4)]]></error></testcase>
</testsuite></testsuites>"#;
    let mut groups = scan(report).groups;
    groups.sort_by_key(|group| group.lines[0]);
    let expected = json!([
        ["900 < 1200 (in Kiln.heats)", [4, 5]],
        ["900 < 1200 (in Kiln.cools)", [6]],
        ["java.io.IOException: stuck (in pots.Kiln.vent)", [8]],
    ]);
    assert_eq!(
        Value::from_iter(groups.iter().map(|group| json!([group.title, group.lines]))),
        expected
    );
    assert_eq!(groups[0].sample(), "900 < 1200\npassword=[REDACTED] & more");
    assert_eq!(groups[0].last_time, Some(MILLIS));
}

fn exception() -> Value {
    let pair =
        |key, text| json!({"key": format!("exception.{key}"), "value": {"stringValue": text}});
    json!([pair("type", "KeyError"), pair("message", "'price'"), pair("stacktrace", TRACEBACK)])
}

#[test]
fn otlp_gives_its_error_records_and_each_exception_once() {
    let time = format!("{MILLIS}000000");
    let records = json!([
        {"timeUnixNano": time, "severityNumber": 9, "body": {"stringValue": "lit"}},
        {"observedTimeUnixNano": time, "severityNumber": "SEVERITY_NUMBER_ERROR2", "body": {"stringValue": "no total"}, "attributes": exception()},
    ]);
    let span = |id, parent, code| json!({"spanId": id, "parentSpanId": parent, "status": {"code": code}, "events": [{"name": "exception", "timeUnixNano": time, "attributes": exception()}]});
    let spans =
        [span("02", "01", 2), span("01", "", 2), span("03", "", 1), json!({"name": "well"})];
    for request in [
        json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}),
        json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}),
    ] {
        holds_the_traceback(&format!("{request}"));
        holds_the_traceback(&format!("{request:#}"));
    }
}

#[test]
fn otlp_in_protobuf_is_read_from_a_file_and_a_flood_is_refused() {
    let field = |number: u8, inner: &[u8]| {
        let mut bytes = vec![number << 3 | 2];
        prost::encoding::encode_varint(inner.len() as u64, &mut bytes);
        [&bytes[..], inner].concat()
    };
    let record = [&[2 << 3, 17][..], &field(5, &field(1, b"the kiln is cold"))].concat();
    let request = field(1, &field(2, &field(2, &record)));
    assert_eq!(only_failure(&request).title(), "the kiln is cold");
    let framed = [&(request.len() as u32).to_be_bytes()[..], &request].concat();
    assert_eq!(failures(framed.repeat(2)).len(), 2);
    assert_eq!(Export::Logs.read_protobuf(&request[..9]), Err(Malformed::Protobuf));
    let flood = field(1, &field(2, &field(2, b"").repeat(100_001)));
    assert_eq!(Export::Logs.read_protobuf(&flood), Err(Malformed::TooMany));
}

#[test]
fn record_that_an_earlier_release_stored_is_read_again() {
    let stored = json!({"reason": "no total", "kind": "failure", "status": "error", "attributes": {"error": {"stack": TRACEBACK}}});
    let again = read_again(&Signal::try_from(stored).unwrap(), &Options::default());
    assert_eq!(
        Vec::from_iter(again.iter().map(|it| it.fingerprint.to_string())),
        fingerprints(json!({"message": "no total", "status": "error", "attributes": {"error": {"stack": TRACEBACK}}}).to_string())
    );
}
