use mendloop_signals::{Options, Rules};

use crate::{TRACEBACK, groups, scan_with};

fn options(rules: &str) -> Options {
    Options { rules: toml::from_str(rules).unwrap(), ..Options::default() }
}

#[test]
fn group_rule_joins_failures_and_its_captures_divide_them() {
    let rules = "[[group]]\nname = 'no $1'\nmatch = 'no (tariff|plan) for'";
    let log =
        "ERROR no tariff for acme\nERROR no tariff for globex\nERROR no plan for acme\nERROR x";
    let report = scan_with(&options(rules), log);
    assert_eq!(groups(&report), [vec![1, 2], vec![3], vec![4]]);
    assert_eq!(report.groups[0].fingerprint.parts()[0].to_string(), "group rule: no tariff");
}

#[test]
fn own_fingerprint_comes_before_a_group_rule() {
    let rules = options("[[group]]\nname = 'all'\nmatch = '.'");
    let report = scan_with(&rules, r#"{"reason":"x","fingerprint":"mine"}"#);
    assert_eq!(report.groups[0].fingerprint.id(), "mine");
}

#[test]
fn ignore_rule_sees_the_trace_and_is_counted_apart() {
    let log = format!("ERROR failed\n{TRACEBACK}\nERROR failed");
    let totals = scan_with(&options("[[ignore]]\nmatch = 'in total'"), log).totals;
    assert_eq!((totals.ignored, totals.failures), (1, 1));
}

#[test]
fn every_condition_must_hold_and_a_field_matches_whole() {
    let rules = options("[[ignore]]\nmatch = 'gone'\nfields = { 'res.status' = '4..' }");
    let log = r#"{"level":50,"msg":"gone","res":{"status":404}}
{"level":50,"msg":"gone","res.status":"410"}
{"level":50,"msg":"gone","res":{"status":4040}}
{"level":50,"msg":"lost","res":{"status":404}}
{"level":50,"msg":"gone"}"#;
    assert_eq!(groups(&scan_with(&rules, log)), [[3], [4], [5]]);
}

#[test]
fn bad_rule_is_refused_with_its_cause() {
    for (rules, cause) in [
        ("[[ignore]]", "would match everything"),
        ("[[ignore]]\nmatch = ''", "`match` is empty"),
        ("[[ignore]]\nmatch = '('", "`match` is not a regular expression"),
        ("[[ignore]]\nfields.env = 'a)|(b'", "`env` is not a regular expression"),
        ("[[ignore]]\npattern = 'x'", "unknown field `pattern`"),
        ("[[group]]\nmatch = 'x'", "needs a `name`"),
    ] {
        let error = toml::from_str::<Rules>(rules).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
