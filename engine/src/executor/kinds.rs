//! The kinds of step that an engine knows, by name.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use mendloop_state::RunId;
use serde_json::{Value, json};
use serde_path_to_error::Segment;

use crate::workflow::{Kind, Performer, Vocabulary};
use crate::{Conclusion, Context, Step, StepError};

/// Each value that is written out costs another pass over the settings.
const MAX_WRITTEN_OUT: usize = 200;

type Sweep =
    dyn Fn(RunId) -> Pin<Box<dyn Future<Output = Result<(), StepError>> + Send>> + Send + Sync;

/// The registry of step kinds.
#[derive(Clone, Default)]
pub struct Kinds {
    vocabulary: Vocabulary,
    steps: BTreeMap<&'static str, Arc<dyn AnyStep>>,
    sweeps: Vec<Arc<Sweep>>,
}

impl Deref for Kinds {
    type Target = Vocabulary;

    fn deref(&self) -> &Vocabulary {
        &self.vocabulary
    }
}

impl Kinds {
    /// Adds a kind, or replaces the one of the same name.
    pub fn add<S: Step>(&mut self, step: S) -> &mut Self {
        let kind = Kind {
            name: S::NAME,
            is_gate: S::GATE,
            is_pure: S::PURE,
            takes_secrets: S::SECRETS,
            time_limit: S::TIME_LIMIT,
            schema: LazyLock::new(|| schemars::schema_for!(S::Settings).to_value()),
            check: |settings| {
                let parsed = serde_path_to_error::deserialize::<_, S::Settings>(settings);
                parsed
                    .map(drop)
                    .map_err(|error| (error.path().to_string(), error.inner().to_string()))
            },
        };
        self.vocabulary.kinds.insert(S::NAME, Arc::new(kind));
        self.steps.insert(S::NAME, Arc::new(step));
        self
    }

    /// Lets templates read this field of a run's trigger, as a variable of the same name.
    pub fn add_variable(&mut self, name: &'static str) -> &mut Self {
        self.vocabulary.variables.push(name);
        self
    }

    /// Gives each run a folder in this one, as `run.dir`. A step makes it, and it goes if the run leaves it empty.
    pub fn keep_run_folders_in(&mut self, folder: std::path::PathBuf) -> &mut Self {
        self.vocabulary.folders = Some(folder);
        self
    }

    pub(super) fn clear_folder(&self, run: &RunId) {
        if let Some(all) = &self.vocabulary.folders {
            let removed = std::fs::remove_dir(all.join(run.as_str()));
            tracing::trace!(%run, ?removed, "a run has ended");
        }
    }

    /// Adds work to do when a run's last driver died, before any of its steps starts again.
    pub fn on_recovery<F>(
        &mut self,
        sweep: impl Fn(RunId) -> F + Send + Sync + 'static,
    ) -> &mut Self
    where
        F: Future<Output = Result<(), StepError>> + Send + 'static,
    {
        self.sweeps.push(Arc::new(move |run| Box::pin(sweep(run))));
        self
    }

    pub(crate) async fn recover(&self, run: &RunId) -> Result<(), StepError> {
        for sweep in &self.sweeps {
            sweep(run.clone()).await?;
        }
        Ok(())
    }

    /// Does a step's work, or has it done by what takes its place.
    pub(super) async fn run(
        &self,
        settings: Value,
        context: &Context,
    ) -> Result<Conclusion, StepError> {
        let plan = &context.workflow.steps[context.planned];
        let kind = &plan.kind;
        match &plan.performer {
            Performer::Itself => {}
            Performer::Broken(why) => {
                return Err(StepError::fatal(format!("this mendloop cannot run the step: {why}")));
            }
            Performer::HeldBack => {
                context.say(format!("{} is held back.", context.name()));
                return Ok(Conclusion::Done(settings));
            }
            Performer::StandIn(answer) => {
                (kind.check)(&settings).map_err(|(path, cause)| wrong(path, cause))?;
                match answer(context.name(), kind.name, &settings) {
                    Some(answer) => return answer,
                    None if kind.is_pure => {}
                    None => return Ok(Conclusion::Done(json!({}))),
                }
            }
        }
        let unknown =
            || StepError::fatal(format!("this engine has no kind of step `{}`", kind.name));
        self.steps.get(kind.name).ok_or_else(unknown)?.run_with(settings, context).await
    }
}

/// A [`Step`] with its settings' type erased.
#[async_trait]
trait AnyStep: Send + Sync {
    async fn run_with(&self, settings: Value, context: &Context) -> Result<Conclusion, StepError>;
}

#[async_trait]
impl<S: Step> AnyStep for S {
    async fn run_with(&self, settings: Value, context: &Context) -> Result<Conclusion, StepError> {
        self.run(parse_rendered::<S>(settings)?, context).await
    }
}

fn wrong(path: impl std::fmt::Display, cause: String) -> StepError {
    StepError::fatal(format!("`with.{path}` is wrong: {cause}"))
}

/// A template that is one expression keeps its value's type. Where text is wanted, it is written out.
fn parse_rendered<S: Step>(mut settings: Value) -> Result<S::Settings, StepError> {
    let mut tries = 0..MAX_WRITTEN_OUT;
    loop {
        let error = match serde_path_to_error::deserialize(&settings) {
            Ok(parsed) => return Ok(parsed),
            Err(error) => error,
        };
        let path = error.path();
        let cause = error.inner().to_string();
        let found = path.iter().try_fold(&mut settings, |value, segment| match segment {
            Segment::Seq { index } => value.get_mut(index),
            Segment::Map { key } => value.get_mut(key),
            _ => None,
        });
        let wants_text = cause.ends_with("expected a string") && tries.next().is_some();
        match found.filter(|value| wants_text && !value.is_null() && !value.is_string()) {
            Some(value) => *value = value.to_string().into(),
            None => return Err(wrong(path, cause)),
        }
    }
}
