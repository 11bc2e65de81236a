//! `mendloop serve`.

use std::num::NonZeroUsize;
use std::sync::Arc;

use mendloop_engine::Period;
use tokio::net::TcpListener;

use super::{App, Exit, Failure, Result, Ui};
use crate::serve::Server;

/// Run schedules, sources and queued runs, and serve the API and the console
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop serve --listen 127.0.0.1:7411")]
pub(super) struct Args {
    /// Where the API listens; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7411")]
    listen: String,
    /// Do what is due and exit, without listening
    #[arg(long, conflicts_with = "listen")]
    once: bool,
    /// How many runs to drive at once
    #[arg(long, value_name = "N", default_value = "32")]
    slots: NonZeroUsize,
    /// After SIGTERM, how long running steps get to finish before they are ended
    #[arg(long, value_name = "PERIOD", default_value = "10s")]
    grace: Period,
}

impl Args {
    pub(super) async fn run(
        self,
        ui: &Ui,
        http: impl AsyncFnOnce(Arc<App>, TcpListener, bool) -> Result<()>,
    ) -> Result<Exit> {
        ui.name_runs();
        let mut config = crate::config::Config::here()?;
        config.store.wait_to_open = !self.once;
        let app = Arc::new(ui.open(config).await?.catch_signals()?);
        let server = Server::new(&app, self.slots.get(), self.grace.0);
        if self.once {
            let (runs, errors) = server.once().await?;
            ui.report_all(&app, &runs)?;
            return Ok(if errors == 0 { Exit::Done } else { Exit::Failed });
        }
        let listener = TcpListener::bind(&self.listen).await.map_err(|cause| {
            Failure::input(
                format!("cannot listen on {}: {cause}", self.listen),
                "give another address, such as --listen 127.0.0.1:0",
            )
        })?;
        // JSON lines are kept and shipped, and the sign-in link is as good as the owner's token.
        server.serve(http(Arc::clone(&app), listener, !ui.log_json)).await?;
        Ok(Exit::Done)
    }
}
