//! `mendloop incidents`, and what can be done to one.

use mendloop_engine::Period;
use mendloop_repair::intake::{Filter, IncidentView, Status};

use super::{App, Exit, Result, Ui, ui};
use crate::app::history::by_name;
use crate::app::incidents::Search;

const SHOWN: usize = 50;

/// List incidents, the most frequent first; or mute, merge or queue one
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop incidents --status observed")]
pub(super) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only those that are observed, open, fixed, regressed, declined, unresolved, handled, muted or merged
    #[arg(long, value_parser = by_name::<Status>)]
    status: Option<Status>,
    /// Only signals of this kind, such as failure or task
    #[arg(long)]
    kind: Option<String>,
    #[command(flatten)]
    search: Search,
    /// How many [default: 50, or all with --json]
    #[arg(long, short = 'n')]
    limit: Option<usize>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Go on counting an incident, and queue no run for it
    #[command(after_help = "Example: mendloop incidents mute 7c1e --for 7d --note 'their outage'")]
    Mute {
        id: String,
        /// For how long [default: until unmuted]
        #[arg(long = "for", value_name = "PERIOD")]
        period: Option<Period>,
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Let the gate look at an incident again when it next grows
    #[command(after_help = "Example: mendloop incidents unmute 7c1e")]
    Unmute { id: String },
    /// Count incidents as part of another, from their start and from now on
    #[command(after_help = "Example: mendloop incidents merge 7c1e 90ab --into 3fa9")]
    Merge {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        #[arg(long, value_name = "ID")]
        into: String,
    },
    /// Queue an incident's run, whatever the gate says; this ends a mute
    #[command(after_help = "Example: mendloop incidents queue 7c1e && mendloop resume")]
    Queue { id: String },
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let app = ui.app().await?;
        if let Some(action) = self.action {
            let (incident, said) = action.apply(&app).await?;
            return ui.result(&incident, || format!("Incident {} {said}.", incident.id));
        }
        let is_filtered = self.status.is_some() || self.kind.is_some() || self.search.is_given();
        let limit = self.limit.or((!ui.json).then_some(SHOWN));
        let filter = Filter { kind: self.kind, status: self.status, limit };
        let incidents = app.incidents(filter, &self.search).await?;
        let row = |incident: &IncidentView| {
            [
                incident.id.clone(),
                incident.count.to_string(),
                incident.status.to_string(),
                incident.last_seen.map(ui::age).unwrap_or_default(),
                incident.runs.last().map(ToString::to_string).unwrap_or_default(),
                incident.title.clone(),
            ]
        };
        ui.result(&incidents, || match incidents.len() {
            0 if is_filtered => "There is no such incident.".into(),
            0 => "There are no incidents yet. Try `mendloop ingest FILE`.".into(),
            shown => {
                let more =
                    if Some(shown) == limit { "\nThere may be more: raise --limit." } else { "" };
                let header = ["INCIDENT", "COUNT", "STATUS", "SEEN", "RUN", ""];
                ui::table(header, incidents.iter().map(row)) + more
            }
        })
    }
}

impl Action {
    /// The incident afterwards, and what to say of it.
    async fn apply(self, app: &App) -> Result<(IncidentView, String)> {
        let intake = app.intake();
        match self {
            Self::Mute { id, period, note } => {
                let incident = app.mute(&id, app.person(), period, note).await?;
                let until = incident.muted.as_ref().and_then(|mute| mute.until);
                let mut said = "is muted".to_owned();
                said.extend(until.map(|until| format!(" until {until}")));
                said.extend(incident.open_run.iter().map(|run| {
                    format!(". Its run is still open: end it with `mendloop cancel {run}`")
                }));
                Ok((incident, said))
            }
            Self::Unmute { id } => {
                let incident = intake.unmute(&intake.find(&id).await?).await?;
                Ok((incident, "is not muted, and is looked at again when it grows".into()))
            }
            Self::Merge { ids, into } => {
                let into = intake.find(&into).await?;
                let mut parts = Vec::new();
                for id in &ids {
                    parts.push(intake.find(id).await?);
                }
                let mut whole = intake.incident(&into).await?;
                for part in &parts {
                    whole = intake.merge(part, &into).await?;
                }
                let said = format!("now has a count of {}", whole.count);
                Ok((whole, said))
            }
            Self::Queue { id } => {
                let fingerprint = intake.find(&id).await?;
                let was_muted = intake.incident(&fingerprint).await?.muted.is_some();
                let incident = intake.queue(&fingerprint, &app.person()).await?;
                let unmuted = was_muted && incident.muted.is_none();
                let lead = if unmuted { "is no longer muted, and " } else { "" };
                let said = match incident.open_run.as_ref().or(incident.runs.last()) {
                    Some(run) => format!("has run {run}. Go on with `mendloop resume {run}`"),
                    None => "has no run".into(),
                };
                Ok((incident, format!("{lead}{said}")))
            }
        }
    }
}
