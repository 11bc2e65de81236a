//! The kinds of step, one a file: its settings, its output and its `run`.

mod action;
mod agent;
mod approval;
mod cluster;
mod comment;
mod evidence;
mod fetch;
mod intake;
mod issue;
mod memory;
mod outcome;
mod proposal;
mod pull;
mod pull_request;
mod push;
mod quotes;
mod recall;
mod sequence;
mod signal;
mod triage;
mod verify;

use std::sync::Arc;

use mendloop_engine::Kinds;
use mendloop_steps::Project;

/// Every built-in kind, working on `project`.
pub fn kinds(project: &Arc<Project>) -> Kinds {
    let mut kinds = mendloop_steps::kinds(project);
    let project = || Arc::clone(project);
    kinds
        .add(approval::Approval(project()))
        .add(agent::Agent(project()))
        .add(signal::Signal(project()))
        .add(intake::Intake(project()))
        .add(evidence::Evidence(project()))
        .add(triage::Triage(project()))
        .add(proposal::Proposal(project()))
        .add(issue::Issue(project()))
        .add(action::Action(project()))
        .add(verify::Verify(project()))
        .add(pull_request::PullRequest(project()))
        .add(pull::Pull(project()))
        .add(push::Push(project()))
        .add(comment::Comment(project()))
        .add(outcome::Outcome(project()))
        .add(fetch::Fetch(project()))
        .add(quotes::Quotes)
        .add(sequence::Sequence(project()))
        .add(cluster::Cluster(project(), Default::default()))
        .add(recall::Recall(project()))
        .add(memory::Memory(project()))
        .add_variable("incident");
    kinds
}
