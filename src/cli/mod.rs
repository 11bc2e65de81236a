//! The command line, one file a command: parse, call a use case, print.

mod backfill;
mod check;
mod ci;
mod completions;
mod crontab;
mod decide;
mod demo;
mod doctor;
mod exit;
mod export;
mod fix;
mod gc;
mod graph;
mod help;
mod import;
mod inbox;
mod incidents;
mod ingest;
mod init;
mod keys;
mod logs;
mod man;
mod mcp;
mod memory;
mod new;
mod next;
mod rerun;
mod rescue;
mod reset;
mod resume;
mod retry;
mod run;
mod runs;
mod scan;
mod schedule;
mod schema_text;
mod send;
mod serve;
mod show;
mod stats;
mod steps;
mod stop;
mod test;
mod token;
mod ui;
mod verify;
mod why;
mod workflows;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches, Parser};
use tokio::net::TcpListener;

use crate::app::App;
use crate::failure::{Failure, Result};
use exit::Exit;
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

/// Runs the command that the arguments name. `serve` and `mcp` hand over to the other front ends.
pub(crate) fn main(
    http: impl AsyncFnOnce(Arc<App>, TcpListener, bool) -> Result<()>,
    mcp: impl AsyncFnOnce(App) -> Result<()>,
) -> ExitCode {
    let cli = Cli::from_arg_matches(&help::grouped(Cli::command()).get_matches())
        .unwrap_or_else(|cause| cause.exit());
    let ui = Ui::new(cli.json, cli.verbose, cli.log_json);
    let result = tokio::runtime::Runtime::new().map_err(Failure::broken).and_then(|runtime| {
        let result = runtime.block_on(cli.command.run(&ui, http, mcp));
        // A question at the terminal may still be blocked on stdin.
        runtime.shutdown_background();
        result
    });
    let exit = result.unwrap_or_else(|failure| ui.fail(&failure));
    ui::spinner::clear();
    ExitCode::from(exit as u8)
}

#[derive(clap::Subcommand)]
enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Fix(crate::app::repair::Repair),
    Ci(ci::Args),
    Run(run::Args),
    Resume(resume::Args),
    Serve(serve::Args),
    Workflows(workflows::Args),
    Schedule(schedule::Args),
    Backfill(backfill::Args),
    Crontab(crontab::Args),
    Rerun(rerun::Args),
    Send(send::Args),
    Next(next::Args),
    Reset(reset::Args),
    Doctor(doctor::Args),
    Inbox(inbox::Args),
    /// Approve what a run waits for, and drive it on
    #[command(after_help = "Example: mendloop approve 3fa9 --note 'checked with the team'")]
    Approve(decide::Args),
    /// Reject what a run waits for, which ends it
    #[command(after_help = "Example: mendloop reject 3fa9 --note 'the test is wrong'")]
    Reject(decide::Args),
    Retry(retry::Args),
    /// Let a run's current steps finish, and start no more
    #[command(after_help = "Example: mendloop pause 3fa9")]
    Pause(stop::Args),
    /// End a run and its processes; its `always` steps still run
    #[command(after_help = "Example: mendloop cancel 3fa9")]
    Cancel(stop::Args),
    Verify(verify::Args),
    Runs(runs::Args),
    Show(show::Args),
    Logs(logs::Args),
    Scan(scan::Args),
    Ingest(ingest::Args),
    Incidents(incidents::Args),
    Why(why::Args),
    Memory(memory::Args),
    Stats(stats::Args),
    New(new::Args),
    Steps(steps::Args),
    Keys(keys::Args),
    Check(check::Args),
    Test(test::Args),
    Graph(graph::Args),
    Completions(completions::Args),
    Man(man::Args),
    Export(export::Args),
    Import(import::Args),
    Gc(gc::Args),
    #[command(name = "store")]
    Rescue(rescue::Args),
    Token(token::Args),
    Mcp(mcp::Args),
}

impl Command {
    async fn run(
        self,
        ui: &Ui,
        http: impl AsyncFnOnce(Arc<App>, TcpListener, bool) -> Result<()>,
        mcp: impl AsyncFnOnce(App) -> Result<()>,
    ) -> Result<Exit> {
        use Command::*;
        match self {
            Demo(args) => args.run(ui).await,
            Init(args) => args.run(ui).await,
            Fix(repair) => fix::run(repair, ui).await,
            Ci(args) => Box::pin(args.run(ui)).await,
            Run(args) => args.run(ui).await,
            Resume(args) => args.run(ui).await,
            Serve(args) => args.run(ui, http).await,
            Workflows(args) => args.run(ui).await,
            Backfill(args) => args.run(ui).await,
            Crontab(args) => args.run(ui),
            Schedule(args) => args.run(ui),
            Rerun(args) => args.run(ui).await,
            Send(args) => args.run(ui).await,
            Next(args) => args.run(ui).await,
            Reset(args) => args.run(ui).await,
            Doctor(args) => args.run(ui).await,
            Inbox(args) => args.run(ui).await,
            Approve(args) => args.run(ui, true).await,
            Reject(args) => args.run(ui, false).await,
            Retry(args) => args.run(ui).await,
            Pause(args) => args.pause(ui).await,
            Cancel(args) => args.cancel(ui).await,
            Verify(args) => args.run(ui).await,
            Runs(args) => args.run(ui).await,
            Show(args) => args.run(ui).await,
            Logs(args) => args.run(ui).await,
            Scan(args) => args.run(ui),
            Ingest(args) => args.run(ui).await,
            Incidents(args) => args.run(ui).await,
            Why(args) => args.run(ui).await,
            Memory(args) => args.run(ui).await,
            Stats(args) => args.run(ui).await,
            New(args) => args.run(ui),
            Steps(args) => args.run(ui),
            Keys(args) => args.run(ui),
            Man(args) => args.run(ui),
            Check(args) => args.run(ui),
            Test(args) => args.run(ui).await,
            Graph(args) => args.run(ui),
            Completions(args) => args.run(),
            Export(args) => args.run(ui).await,
            Import(args) => args.run(ui).await,
            Gc(args) => args.run(ui).await,
            Rescue(args) => args.run(ui).await,
            Token(args) => args.run(ui).await,
            Mcp(args) => args.run(ui, mcp).await,
        }
    }
}
