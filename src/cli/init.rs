//! `mendloop init`.

use std::io::{ErrorKind, Write};

use mendloop_adapters::agent::{self, AgentKind};
use mendloop_steps::Project;

use super::{Exit, Failure, Result, Ui};
use crate::config;

const TEMPLATE: &str = include_str!("init.toml");
const KIND: &str = "# kind = \"claude\"";

/// Write a commented mendloop.toml, unless there is one
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop init --agent claude")]
pub(super) struct Args {
    /// The agent to configure; without it, those on PATH are offered
    #[arg(long, value_parser = ["builtin", "claude", "codex"])]
    agent: Option<String>,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let path = Project::find_root(&config::current_folder()?).join(config::FILE);
        let found = agent::installed();
        let chosen = match self.agent {
            None if ui.can_ask() && !path.exists() => offer(ui, &found).await?,
            given => given,
        };
        let text = match &chosen {
            Some(kind) => {
                TEMPLATE.replacen(KIND, &format!("{:17}", format!("kind = \"{kind}\"")), 1)
            }
            None => TEMPLATE.to_owned(),
        };
        let created = match std::fs::File::create_new(&path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
        {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => false,
            written => written.map(|()| true).map_err(Failure::at(&path))?,
        };
        let file = path.display().to_string();
        let agent = chosen.filter(|_| created);
        let result =
            serde_json::json!({"file": file, "created": created, "agent": agent, "agents": found});
        ui.result(&result, || {
            let offers = found.iter().filter(|_| agent.is_none()).map(|kind| {
                format!("\n`{kind}` is on PATH. To use it, set kind = \"{kind}\" under [agent].")
            });
            let outcome = if created {
                format!("Wrote {file}. Set `check` in it, then run `mendloop doctor`.")
            } else {
                format!("{file} exists, and was left as it is.")
            };
            outcome + &offers.collect::<String>()
        })
    }
}

/// A model costs money, so none is chosen without a yes.
async fn offer(ui: &Ui, found: &[AgentKind]) -> Result<Option<String>> {
    for kind in found {
        let answer = ui.ask(&format!("`{kind}` is on PATH. Use it for repairs? [y/N] ")).await?;
        if matches!(answer.as_str(), "y" | "yes") {
            return Ok(Some(kind.to_string()));
        }
    }
    Ok(None)
}
