//! `issue`: publishes one issue for a marker, however often it runs, or takes up an existing one.

use std::sync::Arc;

use async_trait::async_trait;
use mendloop_adapters::forge::{self, Forge, Pulls, Shelf, State, Ticket, publish};
use mendloop_adapters::hosting::ForgeSettings;
use mendloop_engine::{Conclusion, Context, Step, StepError};
use mendloop_steps::error::Result;
use mendloop_steps::{Project, StepEnv};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MARKER_BYTES: usize = 500;

pub(super) struct Issue(pub(super) Arc<Project>);

/// Publishes one issue, however often it runs. The output has `number`, `url`, `marker`, `branch`,
/// `pull_request` and `declined`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The same marker always gives the same issue.
    marker: String,
    /// One line.
    #[serde(default)]
    title: String,
    /// Markdown. Put text from logs and models through the `fence`, `code` or `prose` filter.
    #[serde(default)]
    body: String,
    /// Beside `forge.label`.
    #[serde(default)]
    labels: Vec<String>,
    /// An existing issue to take up. Its text is left as it is.
    number: Option<u64>,
    /// Once the marker's issue is closed or its fix is merged, open the next. Otherwise the run ends.
    #[serde(default)]
    recurs: bool,
    /// Go on although a person has closed an earlier pull request for it.
    #[serde(default)]
    again: bool,
}

#[derive(Serialize)]
pub(super) struct Output {
    pub(super) number: u64,
    url: String,
    /// With its recurrence, for the pull request.
    marker: String,
    /// The branch for its fix.
    branch: String,
    /// Our open pull request for it.
    pull_request: Option<u64>,
    /// Our pull requests for it that were closed without merging.
    declined: Vec<u64>,
}

#[async_trait]
impl Step for Issue {
    type Settings = Settings;
    const NAME: &'static str = "issue";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion> {
        let env = StepEnv::of_step(&self.0, context);
        let issue = settings.publish(&*forge::open(&env)?, &self.0, context).await?;
        context.say(format!("Issue #{} is at {}", issue.number, issue.url));
        Conclusion::done(&issue)
    }
}

/// A marker is written out as it is, so it cannot be redacted or cut.
pub(super) fn check_marker(marker: &str, project: &Project) -> Result<()> {
    if marker.trim().is_empty() || marker.len() > MARKER_BYTES || marker.contains(char::is_control)
    {
        return Err(StepError::fatal(format!(
            "`marker` must be one line of 1 to {MARKER_BYTES} bytes"
        )));
    }
    match project.redactor.holds_configured(marker.as_bytes()) {
        true => Err(StepError::fatal("`marker` holds a configured secret")),
        false => Ok(()),
    }
}

impl Settings {
    pub(super) async fn publish(
        &self,
        forge: &dyn Forge,
        project: &Project,
        context: &Context,
    ) -> Result<Output> {
        check_marker(&self.marker, project)?;
        let stem = forge::branch_name(&StepEnv::of_step(project, context), "issue-").await?;
        let issue = match self.number {
            Some(number) => forge.read(Shelf::Issues, number).await?,
            None if self.title.trim().is_empty() => {
                return Err(StepError::fatal(
                    "an issue needs a `title`, or the `number` of an existing one",
                ));
            }
            None => {
                let marker = match self.recurs {
                    true => self.current_marker(forge, &stem, context).await?,
                    false => self.marker.clone(),
                };
                let mut wanted = Ticket::new(project, &marker, &self.title, &self.body);
                for label in
                    [&project.settings::<ForgeSettings>().label].into_iter().chain(&self.labels)
                {
                    if !wanted.has_label(label) {
                        wanted.labels.push(project.redactor.redact(label).into_owned());
                    }
                }
                publish(forge, &wanted, &[], context).await?
            }
        };
        let branch = format!("{stem}{}", issue.number);
        let history = History::of(forge, &issue, &stem).await?;
        if let Some(merged) = history.first(State::Merged) {
            let done = format!("#{} was dealt with by pull request #{merged}", issue.number);
            return Err(StepError::stop(
                "nothing-to-do",
                done,
                "Open a new issue for what is left.",
            ));
        }
        self.respect_refusal(&history, context)?;
        if !issue.is_open() {
            return Err(closed(&issue, "Reopen it", context));
        }
        let missing: Vec<String> =
            self.labels.iter().filter(|label| !issue.has_label(label)).cloned().collect();
        if self.number.is_some() && !missing.is_empty() {
            forge.label(issue.number, &missing).await?;
        }
        Ok(Output {
            number: issue.number,
            marker: issue.marker.unwrap_or_else(|| self.marker.clone()),
            branch,
            url: issue.url,
            pull_request: history.first(State::Open),
            declined: history.numbers(State::Closed).collect(),
        })
    }

    /// The marker with its recurrence. The forge has the count, so it outlives the store.
    async fn current_marker(
        &self,
        forge: &dyn Forge,
        stem: &str,
        context: &Context,
    ) -> Result<String> {
        let issues = forge.own_issues().await?;
        let prefix = format!("{}/", self.marker);
        let recurrence =
            |issue: &Ticket| issue.marker.as_ref()?.strip_prefix(&prefix)?.parse::<u32>().ok();
        let counted = issues.iter().rev().filter_map(|issue| Some((recurrence(issue)?, issue)));
        let Some((latest, issue)) = counted.max_by_key(|(recurrence, _)| *recurrence) else {
            return Ok(format!("{prefix}0"));
        };
        let history = History::of(forge, issue, stem).await?;
        let is_fixed = history.first(State::Merged).is_some();
        if !is_fixed {
            self.respect_refusal(&history, context)?;
            if !self.again
                && !issue.is_open()
                && matches!(issue.reason.as_deref(), Some("not planned" | "duplicate"))
            {
                return Err(closed(issue, "Reopen it", context));
            }
        }
        let is_over = is_fixed || (!issue.is_open() && history.first(State::Open).is_none());
        Ok(format!("{prefix}{}", latest.saturating_add(is_over.into())))
    }

    fn respect_refusal(&self, history: &History, context: &Context) -> Result<()> {
        match history.0.iter().rfind(|pull| pull.state == State::Closed) {
            Some(pull) if !self.again && history.first(State::Open).is_none() => Err(closed(
                pull,
                "Reopen it, or say with `--note TEXT` what to do differently",
                context,
            )),
            _ => Ok(()),
        }
    }
}

/// Ends the run because a person has closed `ticket`.
pub(super) fn closed(ticket: &Ticket, way_out: &str, context: &Context) -> StepError {
    let what = if ticket.pull.is_some() { "pull request" } else { "issue" };
    StepError::stop(
        "closed",
        format!("{what} #{} was closed, and is not opened again: {}", ticket.number, ticket.url),
        format!("{way_out}, and run `mendloop retry {}`.", context.run()),
    )
}

/// Our pull requests for one issue.
struct History(Vec<Ticket>);

impl History {
    async fn of(forge: &dyn Forge, issue: &Ticket, stem: &str) -> Result<Self> {
        let branch = format!("{stem}{}", issue.number);
        let mut pulls = forge.pulls(Pulls::From(&branch, issue.number)).await?;
        pulls.retain(|pull| pull.marker.is_some());
        Ok(Self(pulls))
    }

    fn numbers(&self, state: State) -> impl Iterator<Item = u64> {
        self.0.iter().filter(move |pull| pull.state == state).map(|pull| pull.number)
    }

    fn first(&self, state: State) -> Option<u64> {
        self.numbers(state).next()
    }
}
