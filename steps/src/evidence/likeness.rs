//! Whether two runs of a command look like the same failure.
//!
//! This only chooses which experiment to make next. No proof, and no commit's blame, rests on it.

use std::collections::BTreeSet;

use super::Sighting;

impl Sighting {
    /// Roughly the same failure: where this is false, a repair may be stopped.
    pub(super) fn resembles(&self, other: &Self) -> bool {
        self.shares(other, 75)
    }

    /// Closely the same. A runner that prints a test's source makes any two of its failures resemble.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        self.shares(other, 90)
    }

    /// The same exit code, and this share of the shorter output's lines are in the longer one.
    fn shares(&self, other: &Self, percent: usize) -> bool {
        let (ours, theirs) = (wording(&self.output), wording(&other.output));
        let (shared, fewer) = (ours.intersection(&theirs).count(), ours.len().min(theirs.len()));
        self.code == other.code
            && ours.is_empty() == theirs.is_empty()
            && shared * 100 >= fewer * percent
    }
}

/// Each line's letters, less the words that hold a path or a number: those vary from run to run.
fn wording(output: &str) -> BTreeSet<String> {
    let varies = |word: &str| word.contains(|c: char| c == '/' || c.is_ascii_digit());
    let letters = |line: &str| -> String {
        let words = line.split_whitespace().filter(|word| !varies(word));
        words.flat_map(str::chars).filter(|c| c.is_alphabetic()).collect()
    };
    output.lines().map(letters).filter(|line| !line.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::Exit;

    fn alike(one: &str, other: &str) -> bool {
        let [one, other] =
            [one, other].map(|output| Sighting { code: Exit(Some(1)), output: output.into() });
        one.resembles(&other)
    }

    #[test]
    fn paths_times_and_a_build_s_chatter_make_no_difference_and_another_error_does() {
        let failure = "...F\n/app/a.py:7: in add\nexpected five\n1 failed in 0.31s\n";
        assert!(alike(failure, "Compiling\n..F\n/b/a.py:9: in add\nexpected five\n1 failed in 2s"));
        assert!(!alike(failure, "/app/a.py:1: in import\nno module named b\n1 failed in 0.1s"));
        assert!(alike("", "\n") && !alike("", "no such file"));
    }
}
