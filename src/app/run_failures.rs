//! Runs report their own failures. A run that fails for good leaves a note in the commit that ends
//! it; each note becomes one signal, whose repair is judged by rerunning that workflow.

use mendloop_engine::{EngineError, Run, RunView, StepStatus, StepView};
use mendloop_repair::intake::{Delivery, Origin};
use mendloop_signals::Signal;
use mendloop_state::{RunStatus, StoreError, Timestamp};
use serde_json::{Map, Value, json};

use super::App;
use crate::failure::Result;

const AT_ONCE: usize = 100;
/// A rerun gets its inputs on its command line, where the system limits one argument to 128 KiB.
const MAX_COMMAND_BYTES: usize = 64 << 10;
const OUTPUT_CHARS: usize = 4000;

/// Reports the failures that nobody has reported yet, and says how many there were.
pub(crate) async fn report_failures(app: &App) -> Result<usize> {
    let unreported = app.engine.unreported(AT_ONCE).await?;
    for (key, id) in &unreported {
        match app.engine.load(id).await {
            Ok(run) if app.config.runs.report_failures => report_failure(app, key, &run).await?,
            Ok(_) => {}
            Err(EngineError::Store(cause)) if !matches!(cause, StoreError::Damaged(_)) => {
                return Err(cause.into());
            }
            Err(cause) => {
                tracing::warn!(run = %id, %cause, "a failed run cannot be read, so it is not reported")
            }
        }
        app.engine.reported(key).await?;
    }
    Ok(unreported.len())
}

async fn report_failure(app: &App, key: &str, run: &Run) -> Result<()> {
    let view = run.view();
    let failed =
        view.steps.iter().find(|step| step.status == StepStatus::Failed && !step.tolerated);
    // A run's timeout cancels the step that hung.
    let hung = || {
        view.steps
            .iter()
            .find(|step| step.status == StepStatus::Cancelled && step.started.is_some())
    };
    // A run that was retried meanwhile has neither.
    let Some(step) = failed.or_else(hung).filter(|_| view.summary.status == RunStatus::Failed)
    else {
        return Ok(());
    };
    let instance = step.items.iter().find(|item| item.status == StepStatus::Failed).unwrap_or(step);
    let mut fields = about(run, &view, step, instance);
    fields["artifact_refs"] = app
        .engine
        .logs(run, Some(&instance.name))
        .await?
        .iter()
        .map(|log| json!(log.file))
        .collect();
    // What the command said of itself may add to this, but cannot pose as another run or kind.
    for (name, value) in instance.output["failure"].as_object().into_iter().flatten() {
        if !["id", "kind", "run_id", "workflow_id", "stage_id"].contains(&name.as_str()) {
            fields[name] = value.clone();
        }
    }
    let mut signal = Signal::try_from(fields).or_else(|cause| {
        let mut fields = about(run, &view, step, instance);
        fields["validation_errors"] = json!([format!("in MENDLOOP_FAILURE: {cause}")]);
        serde_json::from_value(fields)
    })?;
    let origin = Origin {
        run: Some(run.id().clone()),
        reproduce: rerun_command(run, &view, &step.name),
        source: None,
    };
    // Whoever started it by hand saw it fail, and may well be writing it. No workflow takes this kind.
    if run.trigger()["by_hand"] == true && origin.reproduce.is_none() {
        signal.kind = Some("manual".into());
    }
    submit(app, signal, origin, key).await
}

/// Every field of a signal that a failed step can tell.
fn about(run: &Run, view: &RunView, step: &StepView, instance: &StepView) -> Value {
    let error = instance.error.as_ref().or(view.error.as_ref()).map_or("", String::as_str);
    let output = &instance.output;
    let (cause, last_words) = error.split_once('\n').unwrap_or((error, ""));
    let tail = |name: &str| {
        let text = output[name].as_str().filter(|text| !text.is_empty())?;
        Some(&text[text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_CHARS))..])
    };
    let last_line = telling_line(last_words).map(|line| format!(": {line}")).unwrap_or_default();
    let error_kind = match (output["code"].as_i64(), output["status"].as_i64()) {
        _ if cause.starts_with("timed out") => "timeout".into(),
        (Some(code), _) => format!("exit-{code}"),
        (_, Some(status)) => format!("http-{status}"),
        _ => "error".into(),
    };
    let facts = run.workflow().step_facts(&step.name);
    json!({
    "reason": format!("{} failed at {} with {cause}{last_line}", view.summary.workflow, step.name),
    "time": view.summary.ended, "source": "mendloop", "severity": "error",
    "detail": tail("stderr").or(Some(last_words)).filter(|detail| !detail.is_empty()),
    "workflow_id": view.summary.workflow, "run_id": run.id(), "stage_id": step.name, "task_id": instance.name,
    "agent_role": matches!(facts.kind, "triage" | "action" | "agent").then_some(facts.kind),
    "attempt": instance.attempts, "max_attempts": facts.attempts, "retry_exhausted": true,
    "error_kind": error_kind, "tool_name": facts.program,
    "expected_output": output["code"].is_number().then_some("exit code 0"),
    "actual_output": tail("stdout").or(tail("body")),
    "suggested_next_action": format!("read `mendloop logs {0} {1}`, then run `mendloop retry {0}`", run.id(), step.name),
    })
}

/// The last line of output, unless that is only a task runner saying that its command failed.
fn telling_line(output: &str) -> Option<&str> {
    const CLOSINGS: [&str; 12] = [
        "make: ",
        "make[",
        "npm ERR!",
        "npm error",
        "error Command failed",
        "info Visit",
        "ELIFECYCLE",
        "error: Recipe",
        "task: Failed",
        "exit status",
        "note: run with `RUST_BACKTRACE",
        "Node.js v",
    ];
    let mut lines = output.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_closing = |line: &&str| CLOSINGS.iter().any(|closing| line.starts_with(closing));
    lines.clone().rfind(|line| !is_closing(line)).or_else(|| lines.next_back())
}

/// The command that runs the workflow again in a checkout, if the step that failed allows it.
fn rerun_command(run: &Run, view: &RunView, step: &str) -> Option<String> {
    let workflow = run.workflow();
    workflow.rerunnable().find(|name| *name == step)?;
    let mut argv: Vec<String> =
        ["mendloop", "rerun", workflow.origin()?, "--step", step].map(String::from).into();
    for (name, value) in
        view.inputs.as_object()?.iter().filter(|(name, value)| workflow.is_given(name, value))
    {
        argv.extend([
            "--input".into(),
            format!("{name}={}", value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
        ]);
    }
    let read = workflow.rehearsal_reads();
    let passed = view
        .steps
        .iter()
        .filter(|step| read.contains(step.name.as_str()) && step.status == StepStatus::Succeeded);
    let outputs: Map<String, Value> =
        passed.map(|step| (step.name.clone(), step.output.clone())).collect();
    if !outputs.is_empty() {
        argv.extend(["--outputs".into(), Value::from(outputs).to_string()]);
    }
    if let Some(tick) = run.trigger()["tick"].as_str() {
        argv.extend(["--tick".into(), tick.into()]);
    }
    shlex::try_join(argv.iter().map(String::as_str))
        .ok()
        .filter(|command| command.len() <= MAX_COMMAND_BYTES)
}

/// Reports each wait that has lasted too long, once. Sleeps are meant to last, and what an incident's
/// own run waits for is in the inbox already.
pub(crate) async fn report_blocked(app: &App) -> Result<()> {
    let is_overdue =
        |since: Timestamp| Timestamp::now().since(since) >= app.config.runs.blocked_after.0;
    let unfinished = app.engine.unfinished().await?;
    for summary in
        unfinished.iter().filter(|run| run.status == RunStatus::Waiting && is_overdue(run.created))
    {
        let run = match app.engine.load(&summary.id).await {
            Ok(run) => run,
            Err(cause) => {
                tracing::warn!(run = %summary.id, %cause, "cannot tell whether the run is blocked");
                continue;
            }
        };
        let waits = run
            .view()
            .waits
            .into_iter()
            .filter(|_| !run.trigger()["incident"]["fingerprint"].is_string());
        for wait in waits
            .filter(|wait| wait.until.is_none() && wait.what != "child" && is_overdue(wait.since))
        {
            let signal = serde_json::from_value(json!({
            "kind": "blocked", "source": "mendloop", "severity": "warning", "error_kind": wait.what,
            "reason": format!("{} is blocked at {} ({})", summary.workflow, wait.step, wait.what), "detail": wait.summary,
            "workflow_id": summary.workflow, "run_id": summary.id, "stage_id": wait.step,
            "suggested_next_action": format!("see `mendloop show {}`", summary.id),
            }))?;
            let key = format!("blocked/{}/{}/{}", summary.id, wait.step, wait.since.millis());
            submit(
                app,
                signal,
                Origin { run: Some(summary.id.clone()), ..Origin::default() },
                &key,
            )
            .await?;
        }
    }
    Ok(())
}

async fn submit(app: &App, signal: Signal, origin: Origin, key: &str) -> Result<()> {
    let submitted = app
        .intake()
        .submit(vec![signal], Delivery { origin, key: Some(key.to_owned()), offset: None })
        .await?;
    for incident in &submitted.incidents {
        let repair = incident
            .open_run
            .as_ref()
            .map(|run| format!(", which run {run} is for"))
            .unwrap_or_default();
        app.say(format!(
            "This is incident {}{repair}: {}",
            incident.id,
            super::brief(&incident.title)
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::telling_line;

    #[test]
    fn a_failure_is_named_by_its_cause_and_not_by_its_task_runner() {
        let output =
            "cc -o a a.c\ncc: no space left\nmake[1]: *** [a] Error 1\nmake: *** [all] Error 2\n";
        assert_eq!(telling_line(output), Some("cc: no space left"));
        assert_eq!(
            telling_line("make: *** No rule to make target"),
            Some("make: *** No rule to make target")
        );
    }
}
