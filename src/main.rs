//! The `mendloop` program: configuration, wiring and the command line.

mod api;
mod app;
mod cases;
mod catalog;
mod commands;
mod config;
mod failure;
mod history;
mod inbox;
mod mcp;
mod notify;
mod retention;
mod serve;
mod source;
mod steering;
mod store;
mod trouble;
mod ui;

use std::process::ExitCode;

use clap::Parser;

use commands::Command;
use failure::Failure;
use ui::Ui;

/// Turns failures into proven repairs, with durable workflows.
#[derive(Parser)]
#[command(
    version,
    after_help = "Start with `mendloop demo`, then `mendloop fix -- COMMAND` in your own repository.\n\
                  Exit codes: 0 done, 1 failed or no fix, 2 bad usage or input, 3 waiting for a person."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as one JSON document
    #[arg(long, global = true)]
    json: bool,
    /// Trace to stderr; twice for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Write progress and tracing to stderr as JSON lines
    #[arg(long, global = true)]
    log_json: bool,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    // This fails only if a provider is already installed.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but needs no CMake to build"
    )]
    drop(rustls::crypto::ring::default_provider().install_default());
    let ui = Ui::new(cli.json, cli.verbose, cli.log_json);
    let result = tokio::runtime::Runtime::new().map_err(Failure::broken).and_then(|runtime| {
        let result = runtime.block_on(cli.command.run(&ui));
        // A question at the terminal may still be blocked on stdin.
        runtime.shutdown_background();
        result
    });
    let exit = result.unwrap_or_else(|failure| ui.fail(&failure));
    ui::spinner::clear();
    ExitCode::from(exit as u8)
}
