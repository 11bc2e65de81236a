//! What all simulated processes share: the clock, the dice, the disk and the oracle.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use mendloop_state::Timestamp;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::oracle::Oracle;
use crate::store::Disk;

/// How often each kind of thing happened.
pub type Tally = BTreeMap<&'static str, u64>;

#[derive(Debug, Clone, Copy)]
pub enum Crashes {
    Random,
    At(u64),
    Never,
}

pub struct World {
    began: Instant,
    state: Mutex<State>,
    /// Fires at each commit. A `watch` channel would wake its receivers in a random order.
    pub changed: Notify,
}

pub struct State {
    pub random: Rng,
    pub crashes: Crashes,
    pub disk: Disk,
    pub oracle: Oracle,
    pub alive: BTreeSet<u64>,
    processes: u64,
}

impl World {
    pub fn new(random: Rng, crashes: Crashes, oracle: Oracle) -> Arc<Self> {
        let state = State {
            random,
            crashes,
            oracle,
            disk: Disk::default(),
            alive: BTreeSet::new(),
            processes: 0,
        };
        Arc::new(Self { began: Instant::now(), state: Mutex::new(state), changed: Notify::new() })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::from_millis(1_800_000_000_001) + self.began.elapsed()
    }

    pub fn roll(&self, sides: u64) -> u64 {
        self.state().random.u64(..sides)
    }

    /// Lets up to `millis` pass, so that others get in between.
    pub async fn pause(&self, millis: u64) {
        tokio::time::sleep(Duration::from_millis(self.roll(millis + 1))).await;
    }
}

/// One process. Once it has died, nothing that it still tries has any effect.
#[derive(Clone)]
pub struct Process {
    pub world: Arc<World>,
    pub id: u64,
    pub death: CancellationToken,
}

impl Process {
    pub fn start(world: &Arc<World>) -> Self {
        let mut state = world.state();
        state.processes += 1;
        let id = state.processes;
        state.alive.insert(id);
        Self { world: Arc::clone(world), id, death: CancellationToken::new() }
    }

    pub fn die(&self) {
        self.world.state().alive.remove(&self.id);
        self.death.cancel();
    }

    /// Never returns in a process that is dead.
    pub async fn live(&self) {
        if self.death.is_cancelled() {
            std::future::pending::<()>().await;
        }
    }

    /// A point at which the process may be killed.
    pub async fn may_crash(&self) {
        self.live().await;
        let crashes = {
            let mut state = self.world.state();
            let crashes = state.crashes;
            let point = state.oracle.tally.get("point").copied().unwrap_or(0);
            let strikes = match crashes {
                Crashes::Random => state.random.u8(..25) == 0,
                Crashes::At(chosen) => chosen == point,
                Crashes::Never => return,
            };
            state.oracle.count("point");
            if strikes {
                state.oracle.count("crash");
                state.oracle.note(format_args!("process {} dies", self.id));
            }
            strikes
        };
        if crashes {
            self.die();
        }
        self.live().await;
    }
}
