//! The way that an issue or a pull request is made exactly once.

use std::time::Duration;

use mendloop_engine::{Context, StepError};
use mendloop_state::Timestamp;
use mendloop_steps::Project;
use mendloop_steps::error::Result;

use super::{Forge, Pulls, Shelf, Ticket};
use crate::budget::BudgetSettings;
use crate::hosting::address::unavailable;

pub(super) const TRIES: u32 = 3;
/// How long a request whose result is unknown gets to land, before the next look.
pub(super) const SETTLE: Duration = Duration::from_secs(1);
const BUDGET_POLL: Duration = Duration::from_secs(300);

/// Sees that exactly one ticket has this marker and this text, apart from those in `past`.
///
/// An earlier start may have made it and died before saying so, and its request may even land
/// late. So: record the intent, look, act, look again, and keep only the lowest number.
pub async fn publish(
    forge: &dyn Forge,
    wanted: &Ticket,
    past: &[u64],
    context: &Context,
) -> Result<Ticket> {
    let intent = serde_json::json!({"publishing": wanted.marker});
    if context.checkpoint()? == Some(intent.clone()) {
        tokio::time::sleep(SETTLE).await;
    }
    context.save(&intent).await?;
    let mut made = None::<Ticket>;
    let mut doubt = String::new();
    let mut tries = 0;
    loop {
        let mut found = match &wanted.pull {
            Some(pull) => forge.pulls(Pulls::From(&pull.branch, pull.issue.unwrap_or(0))).await?,
            None => forge.own_issues().await?,
        };
        found.retain(|other| other.marker == wanted.marker && !past.contains(&other.number));
        // A forge's lists can lag behind its writes.
        let lags = |made: &Ticket| found.iter().all(|other| other.number != made.number);
        found.extend(made.take().filter(lags));
        found.sort_by_key(|ticket| ticket.number);
        if let Some(first) = found.first() {
            close_twins(forge, first, &found).await?;
            return refresh(forge, first, wanted).await;
        }
        if tries == TRIES {
            return Err(unavailable(doubt));
        }
        tries += 1;
        match forge.create(shelf(wanted), wanted).await? {
            Ok(ticket) => made = Some(ticket),
            Err(why) => {
                context.say(format!("{why}. Looking whether it happened."));
                tokio::time::sleep(SETTLE * tries).await;
                doubt = why;
            }
        }
    }
}

fn shelf(ticket: &Ticket) -> Shelf {
    if ticket.pull.is_some() { Shelf::Pulls } else { Shelf::Issues }
}

/// Gives a ticket the wanted text. What a person has closed stays as it is.
async fn refresh(forge: &dyn Forge, found: &Ticket, wanted: &Ticket) -> Result<Ticket> {
    let Ticket { title, body, pull, .. } = wanted.clone();
    if !found.is_open() || (&found.title, &found.body, &found.pull) == (&title, &body, &pull) {
        return Ok(found.clone());
    }
    let edited = Ticket { title, body, pull, ..found.clone() };
    forge.edit(shelf(wanted), &edited).await?;
    Ok(edited)
}

/// Closes later tickets with the same marker. They lose it, so none is taken for a person's no.
pub async fn close_twins(forge: &dyn Forge, kept: &Ticket, all: &[Ticket]) -> Result<()> {
    let is_twin =
        |other: &&Ticket| other.is_open() && other.marker.is_some() && other.marker == kept.marker;
    for twin in all.iter().filter(is_twin).filter(|twin| twin.number > kept.number) {
        let twin = Ticket { marker: None, ..twin.clone() };
        let reason = format!("a duplicate of #{}", kept.number);
        forge.close(shelf(kept), &twin, &reason).await?;
    }
    Ok(())
}

/// Makes the step wait until `budget.open_pull_requests` allows a pull request from `branch`.
pub async fn room_for(forge: &dyn Forge, project: &Project, branch: &str) -> Result<()> {
    let limit = project.settings::<BudgetSettings>().open_pull_requests;
    let mut open = forge.pulls(Pulls::Latest).await?;
    open.retain(|ticket| ticket.is_open() && ticket.marker.is_some());
    if open.len() < limit || open.iter().any(|ticket| ticket.is_from(branch)) {
        return Ok(());
    }
    let numbers: Vec<String> = open.iter().map(|ticket| format!("#{}", ticket.number)).collect();
    let summary = format!(
        "`budget.open_pull_requests` is {limit}, and these are open: {}. Merge or close one, then run `mendloop resume`.",
        numbers.join(", ")
    );
    Err(StepError::poll("budget", summary, Timestamp::now() + BUDGET_POLL))
}
