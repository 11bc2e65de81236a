//! The kinds of step that an engine knows, by name.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};

use mendloop_state::RunId;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::{Conclusion, Context, Step, StepError};

/// Each value that is written out costs another pass over the settings.
const MAX_WRITTEN_OUT: usize = 200;

type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
type Sweep = dyn Fn(RunId) -> Boxed<'static, Result<(), StepError>> + Send + Sync;

/// The registry of step kinds.
#[derive(Clone, Default)]
pub struct Kinds {
    by_name: BTreeMap<&'static str, Arc<dyn Kind>>,
    sweeps: Vec<Arc<Sweep>>,
}

impl Kinds {
    /// Adds a kind, or replaces the one of the same name.
    pub fn add<S: Step>(&mut self, step: S) -> &mut Self {
        self.by_name.insert(S::NAME, erase(step));
        self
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

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<dyn Kind>> {
        self.by_name.get(name)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().copied()
    }

    pub(crate) async fn recover(&self, run: &RunId) -> Result<(), StepError> {
        for sweep in &self.sweeps {
            sweep(run.clone()).await?;
        }
        Ok(())
    }
}

/// A [`Step`] with its settings' type erased.
pub(crate) trait Kind: Send + Sync {
    fn name(&self) -> &'static str;
    fn is_gate(&self) -> bool;
    fn is_pure(&self) -> bool;
    fn takes_secrets(&self) -> bool;
    fn time_limit(&self) -> Option<&'static str>;
    fn schema(&self) -> &Value;
    /// On a mistake, gives the dotted path to it and what it is.
    fn check(&self, settings: &Value) -> Result<(), (String, String)>;
    fn run<'a>(
        &'a self,
        settings: Value,
        context: &'a Context,
    ) -> Boxed<'a, Result<Conclusion, StepError>>;
}

struct Typed<S> {
    step: S,
    schema: OnceLock<Value>,
}

pub(crate) fn erase<S: Step>(step: S) -> Arc<dyn Kind> {
    Arc::new(Typed { step, schema: OnceLock::new() })
}

fn parse<S: Step>(settings: &Value) -> Result<S::Settings, (String, String)> {
    serde_path_to_error::deserialize(settings)
        .map_err(|error| (error.path().to_string(), error.into_inner().to_string()))
}

/// A template that is one expression keeps its value's type. Where text is wanted, it is written out.
fn parse_rendered<S: Step>(mut settings: Value) -> Result<S::Settings, StepError> {
    let mut tries = 0..MAX_WRITTEN_OUT;
    loop {
        let error = match serde_path_to_error::deserialize(&settings) {
            Ok(parsed) => return Ok(parsed),
            Err(error) => error,
        };
        let (path, cause) = (error.path(), error.inner().to_string());
        let found = path.iter().try_fold(&mut settings, |value, segment| match segment {
            Segment::Seq { index } => value.get_mut(index),
            Segment::Map { key } => value.get_mut(key),
            _ => None,
        });
        let wants_text = cause.ends_with("expected a string") && tries.next().is_some();
        match found.filter(|value| wants_text && !value.is_null() && !value.is_string()) {
            Some(value) => *value = value.to_string().into(),
            None => return Err(StepError::fatal(format!("`with.{path}` is wrong: {cause}"))),
        }
    }
}

impl<S: Step> Kind for Typed<S> {
    fn name(&self) -> &'static str {
        S::NAME
    }

    fn is_gate(&self) -> bool {
        S::GATE
    }

    fn is_pure(&self) -> bool {
        S::PURE
    }

    fn takes_secrets(&self) -> bool {
        S::SECRETS
    }

    fn time_limit(&self) -> Option<&'static str> {
        S::TIME_LIMIT
    }

    fn schema(&self) -> &Value {
        self.schema.get_or_init(|| schemars::schema_for!(S::Settings).to_value())
    }

    fn check(&self, settings: &Value) -> Result<(), (String, String)> {
        parse::<S>(settings).map(drop)
    }

    fn run<'a>(
        &'a self,
        settings: Value,
        context: &'a Context,
    ) -> Boxed<'a, Result<Conclusion, StepError>> {
        Box::pin(async move { self.step.run(parse_rendered::<S>(settings)?, context).await })
    }
}
