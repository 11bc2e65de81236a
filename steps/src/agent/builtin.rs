//! The agent that needs no model: it proposes, and makes, the revert of the bisected commit.

use super::Report;
use crate::Target;
use crate::error::Result;
use crate::evidence::{Bisection, Reverted, revert};
use crate::git::{Change, Mirror, short};
use crate::proof::Judge;

const FEW_FILES: usize = 5;
const MANY_FILES: usize = 25;

/// The report, and the commit that carries it out if it is ready.
pub(crate) async fn triage(
    mirror: &Mirror<'_>,
    target: &Target,
    bisection: Option<&Bisection>,
) -> Result<(Report, Option<String>)> {
    let needs_model = |summary: &str, why: String| {
        let ambiguities = vec![format!("the repair needs a model, because {why}")];
        Ok((Report { summary: summary.to_owned(), ambiguities, ..Report::default() }, None))
    };
    let finding = bisection.map_or("There was no bisection.", |bisection| &bisection.finding);
    let Some(culprit) = bisection.and_then(|bisection| bisection.culprit.as_ref()) else {
        return needs_model(finding, "the builtin agent has no commit to revert".into());
    };
    if bisection.is_some_and(|bisection| bisection.reverted == Some(Reverted::Fails)) {
        return needs_model(finding, "the command still fails with that commit reverted".into());
    }
    let (judge, base, commit) =
        (Judge::new(mirror.bench.project, target)?, target.base.clone(), culprit.commit.clone());
    let reverted = mirror.objects(move |objects| match revert(objects, &judge, &base, &commit)? {
        Ok(reverted) => Ok(Ok((objects.changes(&base, &reverted)?, reverted))),
        Err(why) => Ok(Err(why)),
    });
    let (changes, reverted): (Vec<Change>, String) = match reverted.await? {
        Ok(reverted) => reverted,
        Err(why) => return needs_model(finding, why),
    };
    let (id, commands) =
        (short(&culprit.commit), target.command_line().into_iter().chain(target.check.clone()));
    let verification: Vec<String> = commands.collect();
    let report = Report {
        ready: true,
        summary: format!("Revert \"{}\"", culprit.subject),
        root_cause: format!(
            "The command fails since commit {} ({}).",
            culprit.commit, culprit.subject
        ),
        proposed_fix: format!(
            "Revert {id}, and keep the tests as they are. Whatever else {id} was meant to do is undone too."
        ),
        pattern: "regression from one commit".into(),
        files: changes
            .iter()
            .map(|change| Report::cite(&change.path, change.old.is_none()))
            .collect(),
        constraints: vec!["No test changes.".into()],
        acceptance: verification.iter().map(|command| format!("`{command}` passes.")).collect(),
        verification,
        risk: match changes.len() {
            files if files <= FEW_FILES => "low",
            files if files <= MANY_FILES => "medium",
            _ => "high",
        }
        .into(),
        ambiguities: Vec::new(),
        scopes: vec!["repo:write".into()],
    };
    Ok((report, Some(reverted)))
}
