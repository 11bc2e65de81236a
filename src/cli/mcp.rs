//! `mendloop mcp`.

use std::path::PathBuf;

use super::{Exit, Failure, Result, Ui};
use crate::app::App;
use crate::config::Config;

/// Let a coding agent report signals and read memory, incidents and runs, over MCP on stdio
#[derive(clap::Args)]
#[command(
    after_help = "Example, in an agent's MCP settings: {\"command\": \"mendloop\", \"args\": [\"mcp\"]}"
)]
pub(super) struct Args {
    /// A folder of the project, for a client that starts its servers elsewhere
    #[arg(default_value = ".")]
    dir: PathBuf,
}

impl Args {
    pub(super) async fn run(
        self,
        ui: &Ui,
        mcp: impl AsyncFnOnce(App) -> Result<()>,
    ) -> Result<Exit> {
        let folder = self.dir.canonicalize().map_err(|cause| {
            Failure::input(
                format!("{}: {cause}", self.dir.display()),
                "name a folder of the project",
            )
        })?;
        let app = ui.open(Config::around(&folder)?).await?;
        if ui.can_ask() {
            ui.say("Waiting for an MCP client on stdin. An agent starts this command by itself.");
        }
        mcp(app).await?;
        Ok(Exit::Done)
    }
}
