//! The commands, one a file.

mod ask_check;
mod check;
mod completions;
mod decide;
mod demo;
pub(crate) mod doctor;
mod export;
mod fix;
mod gc;
mod graph;
mod import;
mod inbox;
mod incidents;
pub(crate) mod ingest;
mod init;
mod logs;
mod mcp;
mod memory;
mod new;
mod next;
mod rerun;
pub(crate) mod reset;
mod resume;
mod retry;
mod run;
mod runs;
pub(crate) mod scan;
mod schedule;
mod send;
mod serve;
mod show;
mod stats;
mod steps;
mod stop;
mod test;
mod token;
mod verify;
mod why;

use crate::failure::{Exit, Result};
use crate::ui::Ui;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Fix(fix::Args),
    Run(run::Args),
    Resume(resume::Args),
    Serve(serve::Args),
    Schedule(schedule::Args),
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
    Check(check::Args),
    Test(test::Args),
    Graph(graph::Args),
    Completions(completions::Args),
    Export(export::Args),
    Import(import::Args),
    Gc(gc::Args),
    Token(token::Args),
    Mcp(mcp::Args),
}

impl Command {
    pub(crate) async fn run(self, ui: &Ui) -> Result<Exit> {
        match self {
            Self::Demo(args) => args.run(ui).await,
            Self::Init(args) => args.run(ui).await,
            Self::Fix(args) => args.run(ui).await,
            Self::Run(args) => args.run(ui).await,
            Self::Resume(args) => args.run(ui).await,
            Self::Serve(args) => args.run(ui).await,
            Self::Schedule(args) => args.run(ui),
            Self::Rerun(args) => args.run(ui).await,
            Self::Send(args) => args.run(ui).await,
            Self::Next(args) => args.run(ui).await,
            Self::Reset(args) => args.run(ui).await,
            Self::Doctor(args) => args.run(ui).await,
            Self::Inbox(args) => args.run(ui).await,
            Self::Approve(args) => args.run(ui, true).await,
            Self::Reject(args) => args.run(ui, false).await,
            Self::Retry(args) => args.run(ui).await,
            Self::Pause(args) => args.pause(ui).await,
            Self::Cancel(args) => args.cancel(ui).await,
            Self::Verify(args) => args.run(ui).await,
            Self::Runs(args) => args.run(ui).await,
            Self::Show(args) => args.run(ui).await,
            Self::Logs(args) => args.run(ui).await,
            Self::Scan(args) => args.run(ui),
            Self::Ingest(args) => args.run(ui).await,
            Self::Incidents(args) => args.run(ui).await,
            Self::Why(args) => args.run(ui).await,
            Self::Memory(args) => args.run(ui).await,
            Self::Stats(args) => args.run(ui).await,
            Self::New(args) => args.run(ui),
            Self::Steps(args) => args.run(ui),
            Self::Check(args) => args.run(ui),
            Self::Test(args) => args.run(ui).await,
            Self::Graph(args) => args.run(ui),
            Self::Completions(args) => args.run(),
            Self::Export(args) => args.run(ui).await,
            Self::Import(args) => args.run(ui).await,
            Self::Gc(args) => args.run(ui).await,
            Self::Token(args) => args.run(ui).await,
            Self::Mcp(args) => args.run(ui).await,
        }
    }
}
