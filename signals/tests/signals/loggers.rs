//! Logs captured from real loggers and runtimes. `../logs/README.md` says what is in them.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::{captured, failures, fingerprints, groups, scan};

/// These logs do not hold what it takes to tell their five bugs apart.
const INEXACT: &[&str] = &["php-monolog-json", "python-ecs", "python-rich"];

#[test]
fn each_bug_is_one_group_across_two_releases() {
    for (name, log) in captured() {
        let report = scan(&log);
        assert_eq!((report.totals.failures, report.totals.problems), (10, 0), "{name}");
        let mut lines = groups(&report).concat();
        lines.sort();
        let expected: Vec<_> = (0..5).map(|bug| vec![lines[bug], lines[bug + 5]]).collect();
        assert_eq!(groups(&report) == expected, !INEXACT.contains(&name.as_str()), "{name}");
    }
}

#[test]
fn title_names_the_root_cause_and_the_function_that_raised_it() {
    let logs = captured();
    for (name, bug, kind, function) in [
        ("python-default", 0, "AttributeError", "buyer_city"),
        ("python-default", 2, "FileNotFoundError", "tariff"),
        ("python-groups", 2, "FileNotFoundError", "tariff"),
        ("python-loguru", 3, "AttributeError", "seller_city"),
        ("python-structlog-dict", 2, "FileNotFoundError", "tariff"),
        ("python-structlog-rich", 2, "FileNotFoundError", "tariff"),
        ("python-ecs", 0, "AttributeError", "buyer_city"),
        ("node-pino", 0, "TypeError", "buyerCity"),
        ("node-rejection", 2, "Error: ENOENT", "tariff"),
        ("node-winston-simple", 3, "TypeError", "sellerCity"),
        ("java-log4j", 2, "java.nio.file.NoSuchFileException", "shop.Shop.tariff"),
        ("java-log4j-json", 2, "java.nio.file.NoSuchFileException", "shop.Shop.tariff"),
        ("java-print", 1, "shop.Shop$Declined", "shop.Shop.quote"),
        ("go-http", 0, "panic: runtime error", "main.buyerCity"),
        ("ruby-uncaught", 0, "NoMethodError", "buyer_city"),
        ("ruby-logger", 3, "NoMethodError: undefined method", "seller_city"),
        ("php-uncaught", 0, "Error: Call to a member", "buyerCity"),
        ("dotnet-console", 1, "System.Net.Http.HttpRequestException", "Shop.Orders.Quote"),
        ("dotnet-uncaught", 2, "System.IO.DirectoryNotFoundException", "Shop.Orders.Tariff"),
    ] {
        let (_, log) = logs.iter().find(|(log, _)| log == name).unwrap();
        let failure = &failures(log)[bug];
        let title = failure.title();
        assert!(title.starts_with(kind), "{name}: {title}");
        assert!(title.ends_with(&format!("(in {function})")), "{name}: {title}");
        assert!(failure.evidence, "{name}");
    }
}

#[test]
fn postgres_error_keeps_its_statement() {
    let (_, log) = captured().into_iter().find(|(name, _)| name == "postgresql").unwrap();
    assert!(failures(log)[0].sample().contains("STATEMENT:  insert into users"));
}

#[test]
fn no_envelope_changes_a_fingerprint() {
    const TIME: &str = "2026-03-02T10:00:00.123456789Z";
    let envelopes: [fn(&str) -> String; 7] = [
        |line| json!({"log": format!("{line}\n"), "stream": "stderr", "time": TIME}).to_string(),
        |line| json!({"MESSAGE": line, "PRIORITY": "6", "_PID": "7"}).to_string(),
        |line| format!("{TIME} stderr F {line}"),
        |line| format!("{TIME} {line}"),
        |line| format!("web-1  | {line}"),
        |line| format!("[pod/web-0/app] {line}"),
        |line| format!("Mar  2 10:00:00 host shop[7]: {line}"),
    ];
    for (name, log) in captured() {
        let expected = fingerprints(&log);
        for wrap in envelopes {
            let wrapped: String = log.lines().map(|line| wrap(line) + "\n").collect();
            assert_eq!(fingerprints(wrapped), expected, "{name} in {}", wrap("…"));
        }
    }
}

#[test]
fn no_way_of_saving_changes_a_fingerprint() {
    let gzip = |text: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text).unwrap();
        encoder.finish().unwrap()
    };
    for (name, log) in captured() {
        let expected = fingerprints(&log);
        let (front, back) = log.as_bytes().split_at(log.len() / 2);
        let utf16 = format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let coloured: String = log.lines().map(|line| format!("\x1b[31m{line}\x1b[0m\n")).collect();
        for (way, bytes) in [
            ("CRLF", log.replace('\n', "\r\n").into_bytes()),
            ("CR", log.replace('\n', "\r").into_bytes()),
            ("a BOM", format!("\u{feff}{log}").into_bytes()),
            ("blank lines", log.replace('\n', "\n\n").into_bytes()),
            ("no last line end", log.trim_end().into()),
            ("colour", coloured.into_bytes()),
            ("UTF-16", utf16),
            ("two gzip members", [gzip(front), gzip(back)].concat()),
        ] {
            assert_eq!(fingerprints(bytes), expected, "{name} with {way}");
        }
    }
}
