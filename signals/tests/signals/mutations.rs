//! Seeded properties that hold for any bytes, tried on damaged copies of good input.
//! `MENDLOOP_FUZZ` runs more of them.

use std::ops::Range;

use fastrand::Rng;
use mendloop_signals::{Event, Failure, MAX_RECORD, Options, Reader, Redactor, webhook};
use serde_json::{Value, json};

use crate::{captured, events, events_with, redaction, webhooks};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\r\n", " ", "\t", "\"", "'", "`", "\\", "[", "]", "{", "}", "(", ")", ":", "::", "=", "|",
    "...", "://", "@", "é", "订", "│ ", "\u{feff}", "\0", "\x1b[", "0", "503", "ERROR ", "at ",
    "Caused by: ", "password=", "token: ", "10:00:00 ",
];

fn seeds(rounds: u64) -> Range<u64> {
    0..std::env::var("MENDLOOP_FUZZ").map_or(rounds, |more| more.parse().unwrap())
}

fn damaged(rng: &mut Rng, good: &[u8]) -> Vec<u8> {
    let mut bytes = good.to_vec();
    for _ in 0..rng.usize(1..=2 + good.len() / 40) {
        let start = rng.usize(..=bytes.len());
        let span = start..bytes.len().min(start + rng.usize(..12));
        let from = rng.usize(..good.len());
        match rng.u8(..6) {
            0 => drop(bytes.drain(span)),
            1 => bytes.insert(start, rng.u8(..)),
            2 => drop(bytes.splice(span, good[from..].iter().copied().take(40))),
            3 => drop(bytes.splice(span, PIECES[rng.usize(..PIECES.len())].bytes())),
            _ => drop(bytes.splice(start..start, PIECES[rng.usize(..PIECES.len())].bytes())),
        }
    }
    bytes
}

/// A damaged stretch of a log, for each seed.
fn damaged_logs(rounds: u64) -> impl Iterator<Item = (u64, Rng, Vec<u8>)> {
    let mut logs: Vec<_> = captured().into_iter().map(|(_, log)| log).collect();
    logs.push(include_str!("../cases/records.txt").to_owned());
    logs.push(include_str!("../cases/consoles.txt").to_owned());
    logs.push(include_str!("../cases/consoles.txt").replace('\n', "\n#12 3.4 "));
    logs.push(include_str!("../cases/messages.txt").replace('\n', "\nERROR "));
    seeds(rounds).map(move |seed| {
        let mut rng = Rng::with_seed(seed);
        let log = logs[rng.usize(..logs.len())].as_bytes();
        let stretch = &log[rng.usize(..log.len())..];
        let log = damaged(&mut rng, &stretch[..stretch.len().min(2500)]);
        // The first bytes of an input name its encoding and its format.
        (seed, rng, [b"up\n", &log[..]].concat())
    })
}

#[test]
fn any_bytes_are_read_the_same_however_they_arrive() {
    for (seed, mut rng, log) in damaged_logs(1500) {
        let options = Options { all: rng.bool(), ..Options::default() };
        let mut reader = Reader::new(options.clone());
        let mut seen = Vec::new();
        for piece in log.chunks(rng.usize(1..200)) {
            reader.push(piece, |event| seen.push(event));
        }
        let totals = reader.finish(|event| seen.push(event));
        assert_eq!(seen, events_with(&options, &log), "seed {seed}");
        assert_eq!(seen.len() as u64, totals.failures + totals.problems, "seed {seed}");
        for event in seen {
            if let Event::Failure(failure) = event {
                assert!((1..=totals.lines).contains(&failure.line), "seed {seed}");
                assert!(failure.signal.reason.len() <= MAX_RECORD, "seed {seed}");
                assert!(!failure.title().contains(char::is_control), "seed {seed}");
            }
        }
    }
}

#[test]
fn reader_that_resumes_loses_nothing_and_repeats_nothing() {
    let logs = captured();
    for seed in seeds(200) {
        let mut rng = Rng::with_seed(seed);
        let (name, log) = &logs[rng.usize(..logs.len())];
        let mut first = Reader::new(Options::default());
        let mut seen = Vec::new();
        first.push(&log.as_bytes()[..rng.usize(..log.len())], |event| seen.push(event));
        let position = first.complete();
        let mut second = Reader::resume(Options::default(), position);
        second.push(&log.as_bytes()[position.offset as usize..], |event| seen.push(event));
        second.finish(|event| seen.push(event));
        assert_eq!(seen, events(log), "{name}, seed {seed}");
    }
}

#[test]
fn configured_secret_is_hidden_among_any_bytes() {
    const SECRET: &str = "blueHorse42";
    let redactor = Redactor::new([SECRET.to_owned()]);
    let options = Options { redactor: redactor.clone(), all: true, ..Options::default() };
    for (seed, mut rng, mut log) in damaged_logs(600) {
        for _ in 0..5 {
            let at = rng.usize(1..=log.len());
            log.splice(at..at, SECRET.bytes());
        }
        assert!(!format!("{:?}", events_with(&options, &log)).contains(SECRET), "seed {seed}");
        let clean = redaction::streamed(&redactor, &log, || rng.usize(1..99));
        assert!(!redactor.holds_configured(&clean), "seed {seed}");
    }
}

#[test]
fn redactor_takes_any_text_and_its_stream_agrees_with_it() {
    let redactor = Redactor::default();
    for seed in seeds(3000) {
        let mut rng = Rng::with_seed(seed);
        let place = redaction::PLACES[rng.usize(..redaction::PLACES.len())];
        let good = place.replace('§', &redaction::random_secret(&mut rng));
        let text = String::from_utf8_lossy(&damaged(&mut rng, good.as_bytes())).into_owned();
        let streamed = redaction::streamed(&redactor, text.as_bytes(), || rng.usize(1..9));
        assert_eq!(
            String::from_utf8_lossy(&streamed),
            redactor.redact(&text),
            "seed {seed}: {text:?}"
        );
    }
}

/// Replaces one value, at any depth, with one of another type.
fn retype(rng: &mut Rng, value: &mut Value) {
    let children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    match rng.choice(children).filter(|_| rng.u8(..8) > 0) {
        Some(child) => retype(rng, child),
        None => {
            let others =
                [json!(null), json!(-1e300), json!(""), json!("é\n"), json!([[]]), json!({})];
            *value = rng.choice(others).unwrap();
        }
    }
}

#[test]
fn any_body_is_refused_or_gives_signals_that_can_be_filed() {
    let mut accepted = 0;
    for seed in seeds(1500) {
        let mut rng = Rng::with_seed(seed);
        let own = json!([{"reason": "x", "attempt": 1, "time": 1, "files_touched": ["a"]}]);
        let mut body = rng.choice([webhooks::event(), webhooks::alerts(), own]).unwrap();
        retype(&mut rng, &mut body);
        let mut body =
            if rng.bool() { webhooks::envelope(&body) } else { body.to_string() }.into_bytes();
        if rng.bool() {
            body = damaged(&mut rng, &body);
        }
        let sentry = webhook::sentry(&body).map(|envelope| envelope.signals);
        let read = [sentry, webhook::alertmanager(&body), webhook::signals(&body)];
        for signal in read.into_iter().flatten().flatten() {
            let filed = Failure::from_signal(&signal, &Options::default());
            assert!(matches!(filed, Ok(Some(_))), "seed {seed}: {filed:?}");
            accepted += 1;
        }
    }
    assert!(accepted > 0);
}
