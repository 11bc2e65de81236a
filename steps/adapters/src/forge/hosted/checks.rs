//! A hosted forge's CI: check runs, commit statuses, and Actions' runs, jobs and logs.

use std::collections::HashSet;
use std::sync::atomic::Ordering;

use mendloop_signals::Signal;
use mendloop_state::Timestamp;
use mendloop_steps::error::Result;
use mendloop_steps::process::Capture;
use serde::Deserialize;
use serde_json::Value;

use super::client::Listing;
use super::{Hosted, wire};
use crate::forge::{Check, CheckState};
use crate::hosting::address::unavailable;
use crate::hosting::settings::safe_url;
use crate::hosting::token::{DEADLINE, root};

const LOG_BYTES: usize = 32 << 10;
/// A matrix fails in many jobs at once, and their logs say the same.
const MOST_LOGS: usize = 3;

/// A check run, or a run, job or step of Actions.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    id: u64,
    name: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
    html_url: Option<String>,
    /// The rest is of a check run only,
    app: Value,
    output: Value,
    check_suite: Value,
    /// of a job,
    steps: Option<Vec<Job>>,
    /// and of a run, for which Forgejo has names of its own.
    path: Option<String>,
    workflow_id: Value,
    event: Option<String>,
    #[serde(alias = "commit_sha")]
    head_sha: Option<String>,
    #[serde(alias = "prettyref")]
    head_branch: Option<String>,
    #[serde(alias = "updated")]
    updated_at: Option<String>,
    completed_at: Option<String>,
}

impl Job {
    fn verdict(&self) -> CheckState {
        // Forgejo has the conclusion as the status.
        let status = self.status.as_deref();
        match if status == Some("completed") { self.conclusion.as_deref() } else { status } {
            Some("success") => CheckState::Passed,
            Some("failure" | "timed_out" | "startup_failure") => CheckState::Failed,
            Some("neutral" | "skipped") => CheckState::Skipped,
            _ => CheckState::Pending,
        }
    }

    /// Whether `other` is a later try at the same. Two workflows may each have a job of one name, and a
    /// failure of one is not mended by the other.
    fn gives_way_to(&self, other: &Self) -> bool {
        let is_twin = other.id > self.id
            && other.name() == self.name()
            && other.app["slug"] == self.app["slug"];
        let is_elsewhere = other.check_suite["id"] != self.check_suite["id"]
            || other.workflow() != self.workflow()
            || other.event != self.event;
        is_twin
            && (matches!(self.conclusion.as_deref(), Some("cancelled" | "stale")) || !is_elsewhere)
    }

    fn newest(mut all: Vec<Self>) -> Vec<Self> {
        let stale = Vec::from_iter(
            all.iter()
                .filter(|one| all.iter().any(|other| one.gives_way_to(other)))
                .map(|it| it.id),
        );
        all.retain(|job| !stale.contains(&job.id));
        all
    }

    fn name(&self) -> &str {
        self.name.as_deref().or(self.workflow()).unwrap_or("a check")
    }

    /// A run's workflow file.
    fn workflow(&self) -> Option<&str> {
        self.path.as_deref().or(self.workflow_id.as_str())?.split('@').next()
    }
}

#[derive(Deserialize)]
struct Status {
    context: String,
    /// GitHub's word, and then Gitea's.
    state: Option<String>,
    status: Option<String>,
    description: Option<String>,
    target_url: Option<String>,
}

impl From<Status> for Check {
    fn from(status: Status) -> Self {
        let state = match status.state.or(status.status).as_deref() {
            Some("success") => CheckState::Passed,
            Some("failure" | "error") => CheckState::Failed,
            Some("skipped") => CheckState::Skipped,
            _ => CheckState::Pending,
        };
        let said: Vec<String> = status.description.into_iter().chain(status.target_url).collect();
        Self { name: status.context, state, log: said.join("\n") }
    }
}

impl Hosted<'_> {
    pub(super) async fn checks_of(&self, commit: &str, with_logs: bool) -> Result<Vec<Check>> {
        let path = format!("commits/{commit}/status");
        let statuses: Vec<Status> =
            self.client.list(Listing::of(&path, &[]).under("statuses")).await?;
        let mut checks: Vec<Check> = statuses.into_iter().map(Check::from).collect();
        let has_failed = checks.iter().any(|check| check.state == CheckState::Failed);
        let jobs = match self.client.is_gitea() {
            // Gitea's Actions report as statuses, so its jobs are read only for their logs.
            true if has_failed && with_logs => self.jobs_of(commit, true).await?,
            true => Vec::new(),
            false => {
                let path = format!("commits/{commit}/check-runs");
                let runs =
                    self.client.list_if_seen(Listing::of(&path, &[]).under("check_runs"), true);
                match runs.await? {
                    Some(runs) => Job::newest(runs),
                    // A fine-grained personal token cannot read check runs.
                    None => {
                        self.is_blind.store(true, Ordering::Relaxed);
                        self.jobs_of(commit, false).await?
                    }
                }
            }
        };
        let mut logs = 0;
        for job in jobs {
            let said = ["title", "summary", "text"].map(|part| job.output[part].as_str());
            let mut log = said.into_iter().flatten().collect::<Vec<_>>().join("\n");
            // A check run of Actions has its job's id.
            let is_job = job.steps.is_some() || job.app["slug"] == "github-actions";
            if job.verdict() == CheckState::Failed && is_job && with_logs && logs < MOST_LOGS {
                log = self.log(job.id).await?.unwrap_or(log);
                logs += 1;
            }
            checks.push(Check { name: job.name().to_owned(), state: job.verdict(), log });
        }
        Ok(checks)
    }

    /// A commit's jobs, and each of its runs that says more than its jobs do.
    async fn jobs_of(&self, commit: &str, optional: bool) -> Result<Vec<Job>> {
        let query = [("head_sha", commit)];
        let runs = self
            .client
            .list_if_seen(Listing::of("actions/runs", &query).under("workflow_runs"), optional);
        let mut runs: Vec<Job> = runs.await?.unwrap_or_default();
        runs.retain(|run| run.head_sha.as_deref() == Some(commit));
        let mut all = Vec::new();
        for run in Job::newest(runs) {
            let jobs = self.jobs(&run).await?;
            all.extend(
                Some(run).filter(|run| jobs.iter().all(|job| job.verdict() != run.verdict())),
            );
            all.extend(jobs);
        }
        Ok(all)
    }

    async fn jobs(&self, run: &Job) -> Result<Vec<Job>> {
        let path = format!("actions/runs/{}/jobs", run.id);
        let jobs = self.client.list_if_seen(Listing::of(&path, &[]).under("jobs"), true).await?;
        let as_job = |job: Job| Job { steps: job.steps.or(Some(Vec::new())), ..job };
        Ok(jobs.unwrap_or_default().into_iter().map(as_job).collect())
    }

    /// The head and tail of a job's log, redacted, unless it has expired or is hidden.
    async fn log(&self, job: u64) -> Result<Option<String>> {
        let reply = self.client.get(&format!("actions/jobs/{job}/logs")).await?;
        let mut redacting = self.client.project.redactor.stream();
        let mut safe = Vec::new();
        let mut kept = Capture::new(LOG_BYTES);
        match reply.header("location").map(safe_url) {
            _ if reply.status.is_success() => redacting.push(reply.body.as_bytes(), &mut safe),
            // Another host has it, so it is fetched without the token.
            Some(Ok(url)) if reply.status.is_redirection() => {
                let lost = |cause: reqwest::Error| {
                    unavailable(format!(
                        "cannot fetch the log of job {job}: {}",
                        root(&cause.without_url())
                    ))
                };
                let client =
                    mendloop_steps::web::client().timeout(DEADLINE * 5).build().map_err(lost)?;
                let mut download = client.get(url).send().await.map_err(lost)?;
                if download.status().is_client_error() {
                    return Ok(None);
                }
                download.error_for_status_ref().map_err(lost)?;
                while let Some(chunk) = download.chunk().await.map_err(lost)? {
                    redacting.push(&chunk, &mut safe);
                    kept.push(&std::mem::take(&mut safe));
                }
            }
            _ => return Ok(None),
        }
        redacting.finish(&mut safe);
        kept.push(&safe);
        Ok(Some(kept.text()))
    }

    /// The failed jobs of each workflow's latest verdict on `branch`, if that came after `since`.
    pub(in crate::forge) async fn failures(
        &self,
        branch: &str,
        since: Timestamp,
    ) -> Result<Vec<Signal>> {
        #[derive(Deserialize)]
        struct Runs {
            workflow_runs: Option<Vec<Job>>,
        }
        let size = if self.client.is_gitea() { ("limit", "50") } else { ("per_page", "100") };
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("branch", branch), size])
            .finish();
        let runs: Runs =
            self.client.parse(self.client.get(&format!("actions/runs?{query}")).await?)?;
        let mut runs = runs.workflow_runs.unwrap_or_default();
        // A stranger's pull request can come from a branch with the base's name.
        runs.retain(|run| {
            matches!(run.verdict(), CheckState::Passed | CheckState::Failed)
                && !run.event.as_deref().unwrap_or_default().starts_with("pull_request")
// Forgejo does not pick by branch.
&& run.head_branch.as_deref().is_none_or(|own| own == branch)
// No patch to the project mends mendloop's own workflow.
&& !run.name().eq_ignore_ascii_case("mendloop") && !run.workflow().is_some_and(|file| file.contains("mendloop."))
        });
        runs.sort_by_key(|run| std::cmp::Reverse(run.id));
        let mut workflows = HashSet::new();
        let mut signals = Vec::new();
        for run in &runs {
            let workflow = run.workflow().unwrap_or(run.name());
            let ended = wire::time(run.updated_at.as_deref().or(run.completed_at.as_deref()));
            if !workflows.insert(workflow)
                || run.verdict() != CheckState::Failed
                || ended.is_some_and(|ended| ended <= since)
            {
                continue;
            }
            let has_failed = |job: &&Job| job.verdict() == CheckState::Failed;
            let jobs = self.jobs(run).await?;
            // Forgejo lists no jobs, and a run that could not start has none.
            let has_jobs = jobs.iter().any(|job| has_failed(&job));
            for job in
                jobs.iter().filter(has_failed).take(MOST_LOGS).chain((!has_jobs).then_some(run))
            {
                let step = job.steps.iter().flatten().find(has_failed).map(Job::name);
                let identity = serde_json::json!([workflow, job.name(), step]).to_string();
                let place = step.map(|step| format!(" at \"{step}\"")).unwrap_or_default();
                signals.push(Signal {
                    id: Some(format!("{}-{}", if has_jobs { "job" } else { "run" }, job.id)),
                    fingerprint: Some(format!(
                        "ci-{}",
                        &blake3::hash(identity.as_bytes()).to_hex()[..16]
                    )),
                    source: Some("forge".into()),
                    time: ended.map(|ended| ended.to_string().into()),
                    release: run.head_sha.clone(),
                    detail: if has_jobs {
                        self.log(job.id).await?
                    } else {
                        Some("The forge gives no log of it.".into())
                    },
                    artifact_refs: job.html_url.clone().map(|url| vec![url.into()]),
                    retry_exhausted: Some(true),
                    ..Signal::new(format!("The job \"{}\" of {workflow} fails{place}", job.name()))
                });
            }
        }
        Ok(signals)
    }
}
