//! What happens to a run when its drive or its store fails for a moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use mendloop_engine::{Conclusion, Context, Drive, Engine, Kinds, Start, Step, StepError};
use mendloop_state::{LocalStore, RunStatus, StoreError};
use tokio::sync::Notify;

/// Its first start hangs or meets an outage, and its second passes.
#[derive(Default)]
struct Shaky {
    starts: AtomicU32,
    hanging: Arc<Notify>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Settings {
    hangs: bool,
}

#[async_trait::async_trait]
impl Step for Shaky {
    type Settings = Settings;
    const NAME: &'static str = "shaky";

    async fn run(&self, settings: Settings, context: &Context) -> Result<Conclusion, StepError> {
        if self.starts.fetch_add(1, Ordering::Relaxed) > 0 {
            return Conclusion::done(&context.attempt());
        } else if settings.hangs {
            self.hanging.notify_one();
            context.cancellation().cancelled().await;
        }
        Err(StoreError::Unreachable("the owner does not answer".into()).into())
    }
}

#[tokio::test]
async fn neither_an_outage_nor_a_dropped_drive_costs_a_step_its_attempt() {
    for hangs in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let step = Shaky::default();
        let hanging = Arc::clone(&step.hanging);
        let mut kinds = Kinds::default();
        kinds.add(step);
        let store = Arc::new(LocalStore::open(folder.path()).await.unwrap());
        let engine = Engine::new(store, kinds, folder.path().join("spool"), Box::new(|_, _| ()));
        let text = format!("steps.a = {{ uses = 'shaky', with.hangs = {hangs} }}");
        let run = engine
            .start(&Arc::new(engine.compile("w", text).unwrap()), Start::default())
            .await
            .unwrap();
        let how = Drive { follow: true, ..Drive::default() };
        tokio::select! {
            driven = engine.drive(&run, &how) => assert!(driven.is_ok() && !hangs),
            () = hanging.notified() => {}
        }
        let run = engine.drive(&run, &how).await.unwrap().run;
        assert_eq!((run.status(), run.output("a").unwrap()), (RunStatus::Succeeded, &1.into()));
    }
}
