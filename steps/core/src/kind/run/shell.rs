//! Which program runs a script: the step's `shell`, the script's `#!` line, or else a bash that stops at the
//! first line or pipe that fails.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Blame, Result};
use crate::text::pattern;

/// Linux takes no argument over 128 KiB.
const LONGEST_ARGUMENT: usize = 120 << 10;
/// The status of a script's last pipe is the script's, even where the traps let it pass.
const EPILOGUE: &str = "_mendloop_status=$?; [[ $_mendloop_status${_mendloop_cut-} = 141yes ]] || exit $_mendloop_status";

static EARLY_READER: LazyLock<Regex> = LazyLock::new(|| {
    let early = r"-[a-zA-Z]*[qml]|--quiet|--silent|--max-count";
    pattern(&format!(
        r"\|\s*(\w+=\S*\s+)*(\S*/)?(head\b|(?<grep>[ef]?grep)\s+([^|;&]*\s)?({early}))"
    ))
});
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m-u)\w *\(\)\s*\{|^\s*function "));
static CONDITION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)&&|\|\||\b(if|elif|while|until)\s|!\s"));
static FORGIVEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\|\|\s*(true\b|:)"));

pub fn has_bash() -> bool {
    static HAS: LazyLock<bool> = LazyLock::new(|| {
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .any(|it| it.join("bash").is_file())
    });
    *HAS
}

/// The command for a script. It may write the script to `file`.
pub(super) fn command(script: &str, shell: &[String], file: &Path) -> Result<Vec<String>> {
    let words = |words: &[&str]| Vec::from_iter(words.iter().map(|word| (*word).to_owned()));
    let shell = match shell {
        [line] => shlex::split(line).unwrap_or_else(|| shell.to_vec()),
        _ => shell.to_vec(),
    };
    let shebang = script.trim_start().strip_prefix("#!").and_then(|rest| rest.lines().next());
    let (mut argv, text) = match (&shell[..], shebang) {
        // As the kernel reads it: a program, and the rest as one argument.
        ([], Some(line)) => (
            words(&Vec::from_iter(line.trim().splitn(2, [' ', '\t']).map(str::trim))),
            script.trim_start().to_owned(),
        ),
        ([], None) if !has_bash() => (words(&["sh", "-e", "-c"]), script.to_owned()),
        (own, _) if own.is_empty() || own == ["bash"] => {
            (words(&["bash", "-e", "-o", "pipefail", "-c"]), strict(script))
        }
        ([only], _) if only == "sh" => (words(&["sh", "-c"]), script.to_owned()),
        _ => (shell.clone(), script.to_owned()),
    };
    let takes_text = argv.last().is_some_and(|last| last == "-c");
    if takes_text && text.len() <= LONGEST_ARGUMENT {
        argv.push(text);
    } else {
        std::fs::write(file, text).at(file)?;
        argv.truncate(argv.len() - usize::from(takes_text));
        argv.push(file.to_string_lossy().into_owned());
    }
    Ok(argv)
}

fn strict(script: &str) -> String {
    let start = "shopt -s inherit_errexit 2>/dev/null || :;";
    if !script.contains('|') {
        // Otherwise bash becomes its last command, which then leads a process group and cannot `setsid`.
        return format!("{start} {script}\n\nexit");
    }
    let conditions = Vec::from_iter(conditions(script).iter().map(usize::to_string)).join(" ");
    let traps =
        include_str!("pipes.bash").lines().filter(|line| !line.starts_with('#')).map(str::trim);
    format!(
        "{start} _mendloop_conditions='{conditions}'; {} {script}\n{EPILOGUE}",
        Vec::from_iter(traps).join(" ")
    )
}

/// The numbers of the lines whose pipe decides something, and has a reader that may stop early.
fn conditions(script: &str) -> Vec<usize> {
    let has_function = FUNCTION.is_match(script);
    let lines = Vec::from_iter((1..).zip(script.lines()));
    let goes_on = |line: &str| line.trim_end().ends_with(['\\', '|']) || line.ends_with("&&");
    let mut numbers = Vec::new();
    for lines in lines.split_inclusive(|(_, line)| !goes_on(line)) {
        let text =
            String::from_iter(lines.iter().flat_map(|(_, it)| [it.trim_end_matches('\\'), " "]));
        let Some(reader) = EARLY_READER.captures(&text) else { continue };
        // A function that ends with `grep -q` is called as a condition, from some other line.
        let may_be_called = has_function && reader.name("grep").is_some() && !text.contains("$(");
        if (may_be_called || CONDITION.is_match(&text)) && !FORGIVEN.is_match(&text) {
            numbers.extend(lines.iter().map(|(number, _)| number));
        }
    }
    numbers
}
