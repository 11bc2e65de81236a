//! The forge, where issues and pull requests live, and the way that each is made exactly once.

mod branch;
mod local;
mod settings;

use mendloop_engine::Context;
use serde::{Deserialize, Serialize};

use crate::error::Result;
pub(crate) use branch::{Fate, fate, push};
pub(crate) use local::LocalForge;
pub use settings::ForgeSettings;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shelf {
    Issues,
    Pulls,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Open,
    Closed,
    Merged,
}

/// An issue or a pull request.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub(crate) title: String,
    pub(crate) state: State,
    /// Says which repair it belongs to. It derives from the failure, never from the run.
    pub(crate) marker: String,
    /// A person's reason for closing it.
    pub(crate) reason: Option<String>,
    #[serde(flatten)]
    pub(crate) pull: Option<Pull>,
    #[serde(skip)]
    pub(crate) body: String,
}

/// What only a pull request has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Pull {
    pub(crate) draft: bool,
    pub(crate) issue: u64,
    pub(crate) branch: String,
    pub(crate) into: String,
    pub(crate) base: String,
    pub(crate) commit: String,
}

impl Ticket {
    /// An open ticket, with its text redacted and its title on one line.
    pub(crate) fn new(
        project: &crate::Project,
        marker: &str,
        title: &str,
        body: &str,
        pull: Option<Pull>,
    ) -> Self {
        let title = project
            .redactor
            .redact(title)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .chars()
            .take(200)
            .collect();
        Self {
            title,
            state: State::Open,
            marker: marker.to_owned(),
            reason: None,
            pull,
            body: project.redactor.redact(body).into_owned(),
        }
    }
}

/// Sees that exactly one ticket has this marker and this text, and gives its number.
///
/// An earlier start may have made it and died before saying so, and its request may even land
/// late. So: record the intent, look, act, look again, and keep only the lowest number.
pub(crate) async fn publish(
    forge: &LocalForge,
    shelf: Shelf,
    ticket: Ticket,
    context: &Context,
) -> Result<u64> {
    context.save(&serde_json::json!({"publishing": ticket.marker})).await?;
    let forge = forge.clone();
    crate::error::blocking(move || converge(&forge, shelf, &ticket)).await
}

fn converge(forge: &LocalForge, shelf: Shelf, ticket: &Ticket) -> Result<u64> {
    loop {
        let mut found = forge.marked(shelf, &ticket.marker)?.into_iter();
        let Some((number, first)) = found.next() else {
            forge.create(shelf, ticket)?;
            continue;
        };
        // What a person has closed stays closed.
        if first.state == State::Open {
            forge.replace(shelf, number, ticket)?;
        }
        for (twin, _) in found {
            forge.close(shelf, twin, State::Closed, &format!("a duplicate of #{number}"))?;
        }
        return Ok(number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forge() -> (tempfile::TempDir, LocalForge, Ticket) {
        let folder = tempfile::tempdir().unwrap();
        git2::Repository::init(folder.path()).unwrap();
        let project =
            crate::Project::new(folder.path().to_owned(), Default::default(), Default::default());
        (
            folder,
            LocalForge::new(&project),
            Ticket::new(&project, "m", "a\n+++\nb", "+++\nmarker = \"other\"\n+++\n", None),
        )
    }

    #[test]
    fn a_late_twin_is_closed_and_the_lowest_number_kept() {
        let (_folder, forge, ticket) = forge();
        forge.create(Shelf::Issues, &ticket).unwrap();
        forge.create(Shelf::Issues, &ticket).unwrap();
        assert_eq!(converge(&forge, Shelf::Issues, &ticket).unwrap(), 1);
        let states: Vec<_> = forge
            .marked(Shelf::Issues, "m")
            .unwrap()
            .iter()
            .map(|(number, ticket)| (*number, ticket.state))
            .collect();
        assert_eq!(states, [(1, State::Open), (2, State::Closed)]);
        assert!(forge.marked(Shelf::Issues, "other").unwrap().is_empty());
    }

    #[test]
    fn a_failed_look_up_is_an_error_and_creates_nothing() {
        let (_folder, forge, ticket) = forge();
        converge(&forge, Shelf::Issues, &ticket).unwrap();
        std::fs::write(forge.file(Shelf::Issues, 1), "+++\nstate = \n+++\n").unwrap();
        assert!(converge(&forge, Shelf::Issues, &ticket).unwrap_err().to_string().contains("1.md"));
        assert!(!forge.file(Shelf::Issues, 2).exists());
    }
}
