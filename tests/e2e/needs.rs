//! Outside programs. A test that needs one is ignored, and fails if it is run without it.

/// A variable that `.ci/run` sets when it has installed or started the program.
#[track_caller]
pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: see .ci/with/"))
}
