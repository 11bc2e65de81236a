//! What the sandbox enforces on this machine. Each line is tried, on files and a port made for that.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use mendloop_adapters::agent;
use mendloop_adapters::checkout::Checkout;
use mendloop_adapters::target::Target;
use mendloop_engine::StepError;
use mendloop_steps::StepEnv;
use mendloop_steps::error::{Blame, Result};
use mendloop_steps::sandbox::{self, Method, Mode, SandboxSettings};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;

use super::Checkup;

const NAME: &str = "sandbox";
const DECOY: &str = "decoy\n";

/// Prints the name of each thing that only it can tell that it managed. git is the client that every user has.
const PROBE: &str = r#"(echo >> "$1"); chmod 644 "$1"
(read -r _ < "$2") && echo store
(read -r _ < "$3") && echo others
kill -0 "$4" && echo signals
git ls-remote "git://$5/decoy"
true"#;

const CLAIMS: [(&str, &str); 6] = [
    ("project", "write to the project, its git hooks or its git configuration"),
    ("modes", "change the modes of your files"),
    ("store", "read the store or its tokens, and so approve a run"),
    ("others", "read your other files"),
    ("signals", "signal your other processes"),
    ("network", "reach other hosts than its model, the package registries and `sandbox.network`"),
];

pub(super) async fn examine(env: &StepEnv<'_>) -> Result<Vec<Checkup>> {
    let settings = env.project.settings::<SandboxSettings>();
    let method = match Method::of(settings) {
        Some(Method::Namespaces) => "namespaces",
        Some(Method::Landlock) => "Landlock and seccomp, without namespaces",
        None => return Ok(vec![without_one(env, settings)]),
    };
    let managed = probe(env).await?;
    let claims = CLAIMS.map(|(name, what)| match managed.iter().any(|done| done == name) {
        false => Checkup::ok(NAME, format!("enforced: an agent cannot {what}")),
        true => Checkup::warning(
            NAME,
            format!("not enforced: an agent can {what}"),
            "narrow `read`, `write` and `network` under [sandbox] in mendloop.toml",
        ),
    });
    Ok([Checkup::ok(NAME, method)].into_iter().chain(claims).collect())
}

fn without_one(env: &StepEnv<'_>, settings: &SandboxSettings) -> Checkup {
    let refusal = match settings.mode {
        Mode::Required => sandbox::require(env.project),
        _ => agent::require_sandbox(env.project),
    };
    match refusal {
        Err(refusal) => Checkup::of_error(NAME, refusal),
        Ok(()) if settings.is_off() => Checkup::warning(
            NAME,
            "off: an agent can change your files, read your tokens and approve its own runs",
            "remove `sandbox.mode` and MENDLOOP_SANDBOX",
        ),
        Ok(()) => Checkup::warning(
            NAME,
            "this machine has none, so only the builtin agent runs",
            "for a model, use Linux with user namespaces or Landlock, or set `sandbox.mode = \"off\"`",
        ),
    }
}

/// The names of the claims that a command broke.
async fn probe(env: &StepEnv<'_>) -> Result<Vec<String>> {
    let decoy = |folder: &Path| {
        let file = NamedTempFile::with_prefix_in(".mendloop-doctor-", folder).at(folder)?;
        fs::write(&file, DECOY).at(folder).map(|()| file)
    };
    let files =
        [decoy(&env.project.root)?, decoy(&env.project.data())?, decoy(&std::env::temp_dir())?];
    let listener = TcpListener::bind("127.0.0.1:0").await.at(Path::new("the loopback"))?;
    let address = listener.local_addr().at(Path::new("the loopback"))?;
    let paths = files.iter().map(|file| file.path().display().to_string());
    let argv = ["/bin/sh", "-c", PROBE, "probe"].map(String::from).into_iter().chain(paths);
    let argv: Vec<String> =
        argv.chain([std::process::id().to_string(), address.to_string()]).collect();

    let target = Target::default();
    let checkout = Checkout::empty(env, &target).await?;
    let mut running = std::pin::pin!(checkout.process(&argv, "").run(env));
    let mut managed = Vec::new();
    let finished = loop {
        tokio::select! {
            finished = &mut running => break finished?,
            Ok(_) = listener.accept() => managed.push("network".to_owned()),
        }
    };
    if !finished.exit.passed() {
        return Err(StepError::fatal(format!(
            "a shell in the sandbox ended with {}{}; check [sandbox] in mendloop.toml",
            finished.exit,
            finished.last_words()
        )));
    }
    let own = files[0].path();
    managed.extend((fs::read_to_string(own).at(own)? != DECOY).then(|| "project".into()));
    managed.extend(
        (own.metadata().at(own)?.permissions().mode() & 0o044 != 0).then(|| "modes".into()),
    );
    managed.extend(finished.stdout.text().lines().map(String::from));
    Ok(managed)
}
