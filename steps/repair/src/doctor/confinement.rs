//! What the sandbox enforces on this machine. Reads and writes are tried, on files made for that.

use std::fs;
use std::path::Path;

use mendloop_adapters::checkout::Checkout;
use mendloop_adapters::target::Target;
use mendloop_steps::StepEnv;
use mendloop_steps::error::{Blame, Result};
use mendloop_steps::sandbox::{Layers, Mode, SandboxSettings};
use tempfile::NamedTempFile;

use super::Checkup;

const NAME: &str = "sandbox";
/// Prints the name of each thing that it manages to do.
const PROBE: &str = r#"(echo >> "$1") && echo project
(read -r _ < "$2") && echo store
chmod 644 "$1" && echo modes
kill -0 "$3" && echo signals
true"#;

pub(super) async fn examine(env: &StepEnv<'_>) -> Result<Vec<Checkup>> {
    let settings = env.project.settings::<SandboxSettings>();
    let layers = Layers::of(settings);
    if !layers.any() {
        let harm = "an agent can change your files, read your tokens and approve its own runs";
        let elsewhere =
            "use Linux with Landlock on, or keep agents to a machine that holds nothing else";
        return Ok(vec![match (settings.is_off(), settings.mode) {
            (true, _) => Checkup::warning(
                NAME,
                format!("off: {harm}"),
                "remove `sandbox.mode` and MENDLOOP_SANDBOX",
            ),
            (_, Mode::Required) => {
                Checkup::failed(NAME, "required, and this machine has none", elsewhere)
            }
            _ => Checkup::warning(NAME, format!("this machine has none: {harm}"), elsewhere),
        }]);
    }
    let managed = probe(env).await?;
    let refused = |what: &str| !managed.lines().any(|line| line == what);
    let landlock = |version| layers.landlock.is_some_and(|have| have >= version);
    let kernel = |version: u32| format!("use a newer kernel, with Landlock ABI {version} or later");
    let namespace =
        "allow unprivileged user namespaces, and leave `sandbox.namespace` on".to_owned();
    let claims = [
        (
            refused("project"),
            "write to the project, its git hooks or its git configuration",
            kernel(3),
        ),
        (refused("store"), "read the store or its tokens, and so approve a run", kernel(3)),
        (layers.namespace && refused("modes"), "change the project's file modes", namespace),
        (
            landlock(3),
            "write outside the checkout, temporary folders and package caches",
            kernel(3),
        ),
        (refused("signals"), "signal your other processes", kernel(6)),
        (
            landlock(9),
            "use your Unix sockets, such as Docker's or ssh-agent's, which can undo the rest",
            kernel(9),
        ),
    ];
    let names = layers.landlock.map(|version| format!("Landlock (ABI {version})"));
    let names = names.into_iter().chain(layers.namespace.then(|| "a mount namespace".into()));
    let mut checks = vec![Checkup::ok(NAME, names.collect::<Vec<_>>().join(" and "))];
    checks.extend(claims.map(|(is_enforced, what, remedy)| match is_enforced {
        true => Checkup::ok(NAME, format!("enforced: an agent cannot {what}")),
        false => Checkup::warning(NAME, format!("not enforced: an agent can {what}"), remedy),
    }));
    let open =
        "never enforced: an agent can use the network, and read your files that are not hidden";
    checks.push(Checkup::ok(NAME, open));
    Ok(checks)
}

async fn probe(env: &StepEnv<'_>) -> Result<String> {
    let decoy = |folder: &Path| {
        let file = NamedTempFile::with_prefix_in(".mendloop-doctor-", folder).at(folder)?;
        fs::write(&file, "decoy\n").at(folder).map(|()| file)
    };
    let files = [decoy(&env.project.root)?, decoy(&env.project.data())?];
    let paths = files.iter().map(|file| file.path().display().to_string());
    let argv = ["/bin/sh", "-c", PROBE, "probe"].map(String::from).into_iter().chain(paths);
    let argv: Vec<String> = argv.chain([std::process::id().to_string()]).collect();
    let target = Target::default();
    let finished = Checkout::empty(env, &target).await?.process(&argv, "").run(env).await?;
    match finished.exit.passed() {
        true => Ok(finished.stdout.text()),
        false => Err(mendloop_engine::StepError::fatal(format!(
            "a shell in the sandbox ended with {}{}; check [sandbox] in mendloop.toml",
            finished.exit,
            finished.last_words()
        ))),
    }
}
