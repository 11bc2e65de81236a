//! The simulation's kinds of step. Each tells the oracle when it starts.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use mendloop_engine::{Conclusion, Context, Kinds, Step, StepError};
use mendloop_state::{Awaited, Store, Timestamp};
use serde_json::{Map, Value, json};

use crate::world::Process;

type Outcome = Result<Conclusion, StepError>;

thread_local! {
/// The live processes, so that a step can find its own by its store.
pub static PROCESSES: std::cell::RefCell<Vec<Arc<Process>>> = const { std::cell::RefCell::new(Vec::new()) };
}

pub static KINDS: LazyLock<Kinds> = LazyLock::new(|| {
    let mut kinds = Kinds::default();
    kinds.add(Work).add(Nap).add(Ask).add(Listen).add(Call);
    kinds
});

async fn begin(context: &Context) -> Arc<Process> {
    let is_ours = |process: &&Arc<Process>| {
        std::ptr::addr_eq(Arc::as_ptr(process), Arc::as_ptr(context.store()))
    };
    let process = PROCESSES.with_borrow(|all| all.iter().find(is_ours).cloned()).unwrap();
    process.live().await;
    process.world.state().oracle.acts(context.run(), context.name(), &context.key());
    process
}

macro_rules! kind {
    ($kind:ident, $name:literal, $run:ident) => {
        struct $kind;

        #[async_trait]
        impl Step for $kind {
            type Settings = Map<String, Value>;
            const NAME: &'static str = $name;

            async fn run(&self, settings: Self::Settings, context: &Context) -> Outcome {
                let process = begin(context).await;
                let concluded = $run(&process, context).await;
                let may_skip = $name == "work" && settings["skips"] == true && concluded.is_ok();
                if may_skip && process.world.roll(8) == 0 {
                    Ok(Conclusion::Skip)
                } else {
                    concluded
                }
            }
        }
    };
}

kind!(Work, "work", work);
kind!(Nap, "nap", nap);
kind!(Ask, "ask", ask);
kind!(Listen, "listen", listen);
kind!(Call, "call", call);

/// Has an outside effect, as mendloop's own steps do: it records the intent, looks, acts, and
/// records the result.
async fn work(process: &Process, context: &Context) -> Outcome {
    let world = &process.world;
    if context.checkpoint::<String>()?.as_deref() != Some("done") {
        context.save(&"intended").await?;
        process.may_crash().await;
        world.state().oracle.effect(context.run(), context.name(), &context.key());
        process.may_crash().await;
        context.save(&"done").await?;
    }
    tokio::select! {
    biased;
    () = context.cancellation().cancelled() => return Err(StepError::fatal("ended early")),
    () = world.pause(200) => {}
    }
    match world.roll(20) {
        0..=2 => Err(StepError::new("it may pass next time")),
        3 => Err(StepError::stop("empty", "there is nothing", "wait")),
        _ => Ok(Conclusion::Done(json!({"roll": world.roll(100)}))),
    }
}

async fn nap(process: &Process, context: &Context) -> Outcome {
    let until: Timestamp = context
        .checkpoint()?
        .unwrap_or_else(|| process.now() + Duration::from_millis(process.world.roll(3000)));
    if until <= process.now() {
        return Ok(Conclusion::Done(Value::Null));
    }
    context.save(&until).await?;
    Ok(Conclusion::wait("timer", "napping".into(), Awaited::Time(until)))
}

async fn ask(_: &Process, context: &Context) -> Outcome {
    Ok(match context.decision() {
        Some(decision) if decision.approved => Conclusion::Done(json!(decision)),
        Some(decision) => Conclusion::Stop {
            stop: Conclusion::rejection(decision),
            output: Value::Null,
            redo: false,
        },
        None => Conclusion::wait(
            "approval",
            "may it?".into(),
            Awaited::Decision { subject: context.key() },
        ),
    })
}

async fn listen(_: &Process, context: &Context) -> Outcome {
    Ok(match context.received() {
        Some(data) => Conclusion::Done(data.clone()),
        None => Conclusion::wait(
            "event",
            "listening".into(),
            Awaited::Event { name: "go".into(), deadline: None },
        ),
    })
}

async fn call(_: &Process, context: &Context) -> Outcome {
    context.child("child", None, Map::new()).await
}
