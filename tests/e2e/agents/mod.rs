//! Agents, their budgets and their sandbox.

mod acp;
mod budgets;
mod confinement;
mod faults;
mod model;
mod real;
mod setup;
mod step;

use serde_json::Value;

use crate::project::*;

const FIX: &str = "fix --yes --no-bisect -- sh tests/add.sh";

/// A broken project whose agent runs `script` in every role, and then reports or repairs honestly.
/// `config` goes before `[agent]`, and `agent` into it.
fn scripted(script: &str, config: &str, agent: &str) -> Project {
    let (project, _) = Project::broken(0);
    project.agent(&["lib.sh"], crate::repairs::HONEST, config);
    let logged = "echo $MENDLOOP_ROLE >> \"$HOME/calls\"\n";
    let whole = project.read("../agent.sh").replace(logged, &format!("{logged}{script}\n"));
    project.write("../agent.sh", &whole);
    project.write("mendloop.toml", &format!("{}{agent}\n", project.read("mendloop.toml")));
    project
}

fn calls(project: &Project) -> Vec<String> {
    project.read("../calls").lines().map(String::from).collect()
}

fn usage(project: &Project) -> Value {
    project.latest()["usage"].clone()
}

fn reconfigure(project: &Project, old: &str, new: &str) {
    let config = project.read("mendloop.toml");
    assert!(config.contains(old), "no {old:?} in {config}");
    project.write("mendloop.toml", &config.replace(old, new));
}
