//! The kinds of step, one a file: its settings, its output and its `run`.

mod action;
mod agent;
mod approval;
mod check;
mod cluster;
mod evidence;
mod fetch;
mod file;
mod gate;
mod http;
mod intake;
mod issue;
mod memory;
mod outcome;
mod proposal;
mod pull_request;
mod quotes;
mod recall;
mod run;
mod sequence;
mod set;
mod signal;
mod sleep;
mod triage;
mod verify;
mod wait;
mod workflow;

use std::sync::Arc;

use mendloop_engine::Kinds;

use crate::Project;

/// Every built-in kind, working on `project`.
pub fn kinds(project: &Arc<Project>) -> Kinds {
    let (mut kinds, project) = (Kinds::default(), || Arc::clone(project));
    let swept = project();
    kinds
        .add(run::Run(project()))
        .add(set::Set)
        .add(gate::Gate)
        .add(approval::Approval(project()))
        .add(sleep::Sleep)
        .add(agent::Agent(project()))
        .add(signal::Signal(project()))
        .add(wait::Wait)
        .add(http::Http(project()))
        .add(workflow::Workflow)
        .add(intake::Intake(project()))
        .add(evidence::Evidence(project()))
        .add(triage::Triage(project()))
        .add(proposal::Proposal(project()))
        .add(issue::Issue(project()))
        .add(action::Action(project()))
        .add(verify::Verify(project()))
        .add(pull_request::PullRequest(project()))
        .add(outcome::Outcome(project()))
        .add(file::Read(project()))
        .add(file::Write(project()))
        .add(fetch::Fetch(project()))
        .add(quotes::Quotes)
        .add(sequence::Sequence(project()))
        .add(check::Check)
        .add(cluster::Cluster(project()))
        .add(recall::Recall(project()))
        .add(memory::Memory(project()))
        .on_recovery(move |run| {
            let project = Arc::clone(&swept);
            async move { crate::bench::recover(&project, &run).await }
        });
    kinds
}
