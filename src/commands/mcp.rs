//! `mendloop mcp`.

use std::path::PathBuf;

use rmcp::ServiceExt;

use crate::app::App;
use crate::config::Config;
use crate::failure::{Exit, Failure, Result};
use crate::mcp::Tools;
use crate::ui::Ui;

/// Let a coding agent report signals and read memory, incidents and runs, over MCP on stdio
#[derive(clap::Args)]
#[command(
    after_help = "Example, in an agent's MCP settings: {\"command\": \"mendloop\", \"args\": [\"mcp\"]}"
)]
pub(crate) struct Args {
    /// A folder of the project, for a client that starts its servers elsewhere
    #[arg(default_value = ".")]
    dir: PathBuf,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let folder = self.dir.canonicalize().map_err(|cause| {
            Failure::input(
                format!("{}: {cause}", self.dir.display()),
                "name a folder of the project",
            )
        })?;
        let app = App::open(ui, Config::around(&folder)?).await?;
        if ui.can_ask() {
            ui.say("Waiting for an MCP client on stdin. An agent starts this command by itself.");
        }
        let session = Tools(app).serve(rmcp::transport::stdio()).await.map_err(|cause| {
            Failure::input(
                format!("no MCP session began: {cause}"),
                "let an MCP client start this command",
            )
        })?;
        session.waiting().await.map_err(Failure::broken)?;
        Ok(Exit::Done)
    }
}
