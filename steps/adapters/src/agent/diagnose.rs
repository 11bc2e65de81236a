//! Finds agents and their credentials by looking. No program is run, and no model is called.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use mendloop_steps::Project;
use mendloop_steps::health::Checkup;
use mendloop_steps::sandbox::{Endpoint, SandboxSettings};

use super::sign_in::SignIn;
use super::{AgentKind, AgentSettings};

const NAME: &str = "agent";

/// The agents whose programs are on `PATH`.
pub fn installed() -> Vec<AgentKind> {
    let known = [AgentKind::Claude, AgentKind::Codex].into_iter();
    known.filter(|kind| on_path(&kind.to_string()).is_some()).collect()
}

/// The shortest way for this project to get a model, as an instruction.
pub fn how_to_set_up(project: &Project) -> String {
    let kind = installed().first().copied().unwrap_or(AgentKind::Claude);
    match project.root.join("mendloop.toml").exists() {
        true => format!("put `kind = \"{kind}\"` under [agent] in mendloop.toml"),
        false => format!("run `mendloop init --agent {kind}`, which sets [agent] in mendloop.toml"),
    }
}

fn is_program(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| is_program(file))
}

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| !value.is_empty())
}

pub fn diagnose(project: &Project) -> Vec<Checkup> {
    let agent = project.settings::<AgentSettings>();
    if agent.kind == AgentKind::Builtin {
        let remedy = match installed().first() {
            Some(kind) => {
                format!("`{kind}` is on PATH: set kind = \"{kind}\" under [agent] in mendloop.toml")
            }
            None => {
                "install Claude Code or Codex, and set `kind` under [agent] in mendloop.toml".into()
            }
        };
        return vec![Checkup::warning(
            NAME,
            "builtin, which can only finish a rename, revert a commit or repeat a remembered fix",
            remedy,
        )];
    }
    let launcher = agent.launcher();
    let program = launcher.first().map_or("", String::as_str);
    let found = match program.contains('/') {
        true => Some(project.root.join(program)).filter(|file| is_program(file)),
        false => on_path(program),
    };
    let script =
        launcher.get(1).filter(|word| [".sh", ".py", ".js"].iter().any(|end| word.ends_with(end)));
    let mut checks =
        vec![match (found, script.filter(|script| !project.root.join(script).exists())) {
            (Some(_), Some(script)) => {
                Checkup::failed(NAME, format!("{script} does not exist"), "correct `agent.command`")
            }
            (Some(file), None) => {
                Checkup::ok(NAME, format!("{}, as {}", agent.kind, file.display()))
            }
            (None, _) => {
                let remedy = match agent.kind {
                    AgentKind::Claude => {
                        "run `npm install -g @anthropic-ai/claude-code`, or set `agent.command`"
                    }
                    AgentKind::Codex => {
                        "run `npm install -g @openai/codex`, or set `agent.command`"
                    }
                    _ => "install it, make it executable, or correct `agent.command`",
                };
                Checkup::failed(
                    NAME,
                    format!("`{program}` is not a program that can be found and run"),
                    remedy,
                )
            }
        }];
    let sign_in = SignIn::of(agent);
    checks.extend(
        sign_in
            .source
            .iter()
            .map(|it| Checkup::ok(NAME, format!("signs in with {it} (not tried)"))),
    );
    checks.extend(sign_in.advice.iter().map(|(what, remedy)| Checkup::warning(NAME, what, remedy)));
    let passed =
        agent.env.iter().flat_map(std::env::var).flat_map(|value| Endpoint::all_in(&value));
    let hosts = sign_in.hosts.iter().chain(&agent.network).cloned().chain(passed);
    let hosts = Vec::from_iter(hosts.map(|host| host.to_string()));
    let sandbox = project.settings::<SandboxSettings>();
    if !hosts.is_empty() {
        checks.push(Checkup::ok(NAME, format!("may reach {}", hosts.join(", "))));
    } else if !sandbox.is_off() && sandbox.network.is_empty() {
        let remedy = "if it calls a model, add network = [\"HOST\"] under [agent], or pass its URL in `agent.env`";
        checks.push(Checkup::warning(NAME, "no model's host is open to it", remedy));
    }
    let wanted =
        agent.env.iter().map(String::as_str).chain(super::settings::secrets_in(&agent.scopes));
    checks.extend(wanted.filter(|name| !is_set(name)).map(|name| {
        Checkup::warning(NAME, format!("{name} is not set"), "export it, or take it out of [agent]")
    }));
    checks
}
