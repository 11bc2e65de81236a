//! Groups the failures of log files, and prints them as JSON.
//!
//! `cargo run -p mendloop-signals --example scan -- [--all] [--lines] FILE…`

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use mendloop_signals::{Options, Scan};
use serde_json::json;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let given = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let options = Options { all: given("--all"), ..Options::default() };
    let mut scan = Scan::new(given("--lines"));
    for path in arguments.iter().filter(|a| !a.starts_with("--") && *a != "scan") {
        scan.read(path, File::open(path)?, &options)?;
    }
    let report = scan.finish();
    for (path, problem) in &report.problems {
        eprintln!("{path}: {problem}");
    }
    let mut out = BufWriter::new(io::stdout().lock());
    write!(out, r#"{{"failures":{},"groups":["#, report.totals.failures)?;
    for (at, group) in report.groups.iter().enumerate() {
        let parts = group.fingerprint.parts().iter().map(ToString::to_string);
        let group = json!({
            "fingerprint": group.fingerprint.id(),
            "parts": parts.collect::<Vec<_>>(),
            "count": group.count,
            "title": group.title,
            "sample": group.sample(),
            "lines": group.lines,
        });
        write!(out, "{}\n{group}", if at > 0 { "," } else { "" })?;
    }
    writeln!(out, "]}}")?;
    Ok(out.flush()?)
}
