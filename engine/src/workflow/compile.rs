//! Checks a workflow as a whole: its names, its graph, and what refers to what.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use indexmap::IndexMap;

use super::file::{ConcurrencyFile, Run, StepFile, WorkflowFile};
use super::graph::Graph;
use super::settings::Compiler;
use super::{
    Concurrency, Definition, ForEach, Performer, Poll, Redo, Secrets, StepPlan, Tenure, Workflow,
};
use crate::problem::suggest;
use crate::schedule::Overlap;
use crate::{Period, Problem, Schedule, Vocabulary};

const MAX_STEPS: usize = 20_000;
const DEFAULT_PARALLEL: usize = 16;

impl Workflow {
    /// Checks a definition against the known kinds of step.
    pub fn compile(definition: Definition, kinds: &Vocabulary) -> Result<Self, Problem> {
        let file = Problem::parse(&definition.file, &definition.text)?;
        Self::build(definition, file, kinds)
    }

    pub(super) fn build(
        definition: Definition,
        file: WorkflowFile,
        kinds: &Vocabulary,
    ) -> Result<Self, Problem> {
        let variables = [&["signal", "tick", "event"], &kinds.variables[..]].concat();
        let whole = Compiler::new(&definition, &file, &variables, &[]);
        if file.steps.is_empty() {
            let hint = "add one, such as [steps.hello] with run = \"echo hello\"";
            return Err(whole.problem(&["name"], "the workflow has no steps", hint));
        }
        if let Some((name, _)) = file.steps.get_index(MAX_STEPS) {
            let cause = format!(
                "the workflow has {} steps, and the limit is {MAX_STEPS}",
                file.steps.len()
            );
            whole.refuse(&["steps", name], cause, "split it into several workflows")?;
        }
        let stem = Path::new(&definition.file).file_stem().unwrap_or_default().to_string_lossy();
        let name = file.name.clone().unwrap_or_else(|| stem.into_owned());
        if name.is_empty() || name.len() > 100 || name.contains(char::is_control) {
            whole.refuse(
                &["name"],
                "this is not a usable name",
                "use one line of up to 100 bytes",
            )?;
        }

        let mut warnings = Vec::new();
        let widest = file
            .steps
            .values()
            .filter_map(|step| step.parallel)
            .map(usize::from)
            .fold(DEFAULT_PARALLEL, usize::max);
        let parallel = file.parallel.map_or(widest, usize::from);
        let mut steps = IndexMap::new();
        let mut needs = Vec::new();
        let mut references = Vec::new();
        for (index, (name, step)) in file.steps.iter().enumerate() {
            let mut compiler = Compiler::new(&definition, &file, &variables, &["steps", name]);
            needs.push(step_needs(&compiler, name, step)?);
            if warnings.is_empty() {
                warnings.extend(compiler.braces_in_script(step));
            }
            let plan = match plan(&mut compiler, step, kinds, parallel) {
                Err(problem) if definition.is_stored => StepPlan::broken(step, problem.to_string()),
                plan => plan?,
            };
            steps.insert(name.clone(), plan);
            references
                .extend(compiler.references.into_iter().map(|(source, key)| (source, index, key)));
        }
        super::handlers::add_needs(&file, &mut needs);
        let name_of = |step: usize| file.steps.get_index(step).map_or("", |(name, _)| name);
        let graph = Graph::new(&needs).map_err(|cycle| {
            let mut names: Vec<&str> = cycle.iter().take(12).map(|step| name_of(*step)).collect();
            names.extend((cycle.len() > names.len()).then_some("…"));
            let cause =
                format!("the steps form a cycle: {} needs {}", names.join(" needs "), names[0]);
            whole.problem(
                &["steps", names[0], "needs"],
                cause,
                "remove one of these needs; to go back, use `redo`",
            )
        })?;
        let stray = graph
            .find_not_upstream(references.iter().map(|(source, reader, _)| (*source, *reader)));
        if let Some((source, reader, key)) =
            references.iter().find(|(source, reader, _)| Some((*source, *reader)) == stray)
        {
            let source = name_of(*source);
            let reader = name_of(*reader);
            let key: Vec<&str> = key.iter().map(String::as_str).collect();
            let cause = format!("`{reader}` refers to `{source}`, which is not upstream of it");
            whole.refuse(
                &key,
                cause,
                format!(
                    "add \"{source}\" to the `needs` of `{reader}`, or refer to an earlier step"
                ),
            )?;
        }

        let mut whole = whole;
        let title =
            file.title.as_ref().map(|title| whole.before_steps(&["title"], title)).transpose()?;
        let concurrency = file
            .concurrency
            .as_ref()
            .map(|written| concurrency(&mut whole, written))
            .transpose()?;
        // Whoever starts it, a run of a scheduled workflow takes its turn.
        let takes_turns = file.on.is_scheduled() && file.on.overlap != Overlap::Allow;
        let concurrency = concurrency.or(takes_turns.then_some(Concurrency {
            limit: 1,
            key: None,
            tenure: Tenure::WhileBusy,
        }));
        let schedule = if definition.is_stored { None } else { triggers(&whole, &file, &name)? };
        if file.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
            whole.refuse(&["timeout"], "`timeout` is zero", "leave it out for no limit")?;
        }
        for (name, input) in &file.inputs {
            input
                .mistake()
                .into_iter()
                .try_for_each(|(cause, hint)| whole.refuse(&["inputs", name], cause, hint))?;
        }
        Ok(Self {
            name,
            lost: None,
            description: file.description,
            warnings,
            triggers: file.on,
            schedule,
            inputs: file.inputs,
            title,
            parallel,
            variables,
            concurrency,
            timeout: file.timeout,
            folders: kinds.folders.clone(),
            secrets: Secrets {
                may_be_in_file: !file.env_file.is_empty(),
                ..Secrets::from_environment(&file.secrets)
            },
            good_outcomes: file.good_outcomes,
            steps,
            graph,
            definition,
        })
    }
}

fn concurrency(whole: &mut Compiler, written: &ConcurrencyFile) -> Result<Concurrency, Problem> {
    Ok(match written {
        ConcurrencyFile::Limit(limit) => {
            Concurrency { limit: limit.get(), key: None, tenure: Tenure::Throughout }
        }
        ConcurrencyFile::Keyed { limit, key, hold } => Concurrency {
            tenure: if *hold == Some(false) { Tenure::WhileActive } else { Tenure::Throughout },
            limit: limit.map_or(1, usize::from),
            key: key
                .as_ref()
                .map(|key| whole.before_steps(&["concurrency", "key"], key))
                .transpose()?,
        },
    })
}

fn triggers(
    whole: &Compiler,
    file: &WorkflowFile,
    name: &str,
) -> Result<Option<Schedule>, Problem> {
    let after = file.on.workflow.as_ref();
    if after.is_some_and(|after| after.name == name) {
        whole.refuse(
            &["on", "workflow"],
            "the workflow would follow itself for ever",
            "use `on.every`",
        )?;
    }
    if let Some(status) =
        after.and_then(|after| after.status.iter().find(|status| !status.is_finished()))
    {
        let hint = "choose from succeeded, failed and cancelled";
        whole.refuse(&["on", "workflow"], format!("no run ends as {status}"), hint)?;
    }
    let schedule = Schedule::of(&file.on)
        .map_err(|(key, cause, hint)| whole.problem(&["on", key], cause, hint))?;
    match file.inputs.iter().find(|(_, input)| file.on.is_unattended() && input.is_required()) {
        Some((name, _)) => whole
            .refuse(
                &["inputs", name],
                format!("a scheduled or triggered run has nobody to give it the input `{name}`"),
                "give the input a `default`",
            )
            .map(|()| None),
        None => Ok(schedule),
    }
}

fn step_needs(
    compiler: &Compiler,
    name: &str,
    step: &StepFile,
) -> Result<BTreeSet<usize>, Problem> {
    let usable = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if name.is_empty() || name.len() > 100 || !name.chars().all(usable) {
        let hint = "use up to 100 letters, digits, `_` and `-`";
        compiler.refuse(&[], format!("`{name}` is not a usable name for a step"), hint)?;
    }
    let find = |(position, need): (usize, &String)| {
        compiler.find_step(&["needs", &position.to_string()], need)
    };
    step.needs.iter().enumerate().map(find).collect()
}

fn plan(
    compiler: &mut Compiler,
    step: &StepFile,
    kinds: &Vocabulary,
    parallel: usize,
) -> Result<StepPlan, Problem> {
    if let Some(cause) = &step.unreadable {
        return Err(compiler.problem(&[], cause, ""));
    }
    let uses = match (&step.uses, &step.run) {
        (None, None) => {
            return Err(compiler.problem(
                &[],
                "the step has neither `run` nor `uses`",
                "give it a command or a kind",
            ));
        }
        (Some(uses), Some(_)) if uses != "run" => {
            return Err(compiler.problem(
                &["uses"],
                "the step has both `run` and `uses`",
                "keep one",
            ));
        }
        (uses, _) => uses.as_deref().unwrap_or("run"),
    };
    let kind = kinds.kinds.get(uses).ok_or_else(|| {
        compiler.problem(
            &["uses"],
            format!("there is no kind of step `{uses}`"),
            suggest(uses, kinds.names()),
        )
    })?;
    if step.retry.attempts == 0 {
        compiler.refuse(
            &["retry"],
            "`attempts` is 0",
            "it counts the first attempt, so use 1 or more",
        )?;
    }
    if step.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
        compiler.refuse(&["timeout"], "`timeout` is zero", "leave it out for no limit")?;
    }
    if let Some(key) = kind.time_limit.filter(|_| step.timeout.is_some()) {
        let cause = format!("`timeout` limits work, and a step that uses `{uses}` only waits");
        compiler.refuse(&["timeout"], cause, format!("use `with.{key}`"))?;
    }
    if step.parallel.is_some() && step.for_each.is_none() {
        compiler.refuse(
            &["parallel"],
            "only a `for_each` step has `parallel`",
            "to limit the whole run, move it above the steps",
        )?;
    }
    let items = step.for_each.as_ref().map(|items| compiler.items(items)).transpose()?;
    compiler.has_item = items.is_some();
    let condition =
        step.whole_condition().map(|source| compiler.expression(&["if"], &source)).transpose()?;
    if !step.is_always() && step.awaits_trouble() {
        let cause = "this step can never run: its `if` waits for a failure or a stop, after which only `always` steps start";
        compiler.refuse(&["if"], cause, "add `always = true`, or write `on_failure = true`")?;
    }
    if step.on_failure && compiler.is_alone() {
        compiler.refuse(
            &["on_failure"],
            "there is no other step that could fail",
            "add the step that does the work",
        )?;
    }
    if step.poll.as_ref().and_then(|poll| poll.every).is_some_and(|every| every.0.is_zero()) {
        compiler.refuse(&["poll", "every"], "`every` is zero", "give a pause such as \"5s\"")?;
    }
    let for_each = items.map(|items| ForEach {
        items,
        parallel: step.parallel.map_or(parallel, usize::from),
        filters: compiler.reads.item,
        is_matrix: step.for_each.as_ref().is_some_and(toml::Value::is_table),
    });
    let poll = step.poll.as_ref().map(|poll| {
        Ok::<_, Problem>(Poll {
            until: poll
                .until
                .as_ref()
                .map(|until| compiler.about_this(&["poll", "until"], until))
                .transpose()?,
            every: poll.every.map_or(Duration::from_secs(10), |every| every.0),
            deadline: poll.deadline.unwrap_or(Period(Duration::from_hours(1))),
        })
    });
    let poll = poll.transpose()?;
    let (settings, gate) = match kind.name {
        "run" => (compiler.command(step)?, None),
        _ => compiler.settings(step, kind.as_ref())?,
    };
    let reads = std::mem::take(&mut compiler.reads);
    let redo = step.redo.as_ref().map(|redo| {
        compiler.refer(&["redo", "from"], &redo.from).map(|from| Redo { from, times: redo.times })
    });
    Ok(StepPlan {
        performer: Performer::Itself,
        kind: kind.clone(),
        settings,
        gate,
        condition,
        reads,
        always: step.is_always(),
        continue_on_error: step.continue_on_error,
        poll,
        retry: step.retry,
        timeout: step.timeout,
        redo: redo.transpose()?,
        interrupted: step.interrupted,
        for_each,
        rerun: step.rerun,
        program: step.run.as_ref().and_then(|run| match run {
            Run::Script(script) => script.split_whitespace().next().map(str::to_owned),
            Run::Argv(argv) => argv.first().cloned(),
        }),
    })
}
