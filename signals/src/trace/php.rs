//! PHP's numbered traces. Each line names a function and the file that it was called from.

use super::{Frame, Thrown, Trace, thrown};

pub(super) fn parse(text: &str) -> Option<Trace<'_>> {
    if !text.contains("\n#0 ") {
        return None;
    }
    let mut chain: Vec<Thrown> = Vec::new();
    let mut file = "";
    for line in text.lines() {
        if let Some((caller, function)) = call(line) {
            if chain.is_empty() {
                chain.push(Thrown::default());
            }
            chain.last_mut()?.frames.push(Frame {
                file: "",
                function,
                library: file.contains("/vendor/"),
            });
            file = caller;
        } else if let Some((mut thrown, place)) = head(line) {
            file = place.rsplit_once(':').map_or(place, |(file, _)| file);
            thrown.frames.push(Frame { file, function: "", library: file.contains("/vendor/") });
            // PHP prints the root cause first, and Monolog last.
            let previous = line.starts_with("[previous exception]");
            chain.insert(if previous { 0 } else { chain.len() }, thrown);
        }
    }
    Trace::of(chain)
}

fn head(line: &str) -> Option<(Thrown<'_>, &str)> {
    if let Some((_, object)) = line.split_once("[object] (") {
        let (kind, rest) = object.split_once("(code: ")?;
        let (message, place) = rest.split_once("): ")?.1.rsplit_once(" at ")?;
        return Some((Thrown::new(kind, message), place));
    }
    let (said, place) = line.rsplit_once(" in ")?;
    let uncaught = said.split_once("Uncaught ").map(|(_, rest)| rest);
    let thrown = match uncaught.or(said.strip_prefix("Next ")) {
        Some(said) => thrown::known(said),
        None => thrown::within(said)?,
    };
    Some((thrown, place))
}

/// `#0 /app/index.php(12): Cart->total(3)` is the calling file and the function.
fn call(line: &str) -> Option<(&str, &str)> {
    let (number, rest) = line.strip_prefix('#')?.split_once(' ')?;
    number.parse::<u32>().ok()?;
    let (caller, function) = rest.split_once(": ")?;
    let function = function.split('(').next()?;
    // Since PHP 8.4 a closure's name holds its file and line.
    Some((caller, function.split("{closure:").next()?))
}
