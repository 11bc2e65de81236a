//! What agents have used. It is kept in the store's counters, so every worker sees the same sums.

use std::fmt;
use std::ops::Add;
use std::sync::Arc;
use std::time::Duration;

use mendloop_state::{Commit, Incident, RunId, Store, StoreError, Table, Timestamp, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Cost, time and tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Usage {
    /// In US dollars.
    pub cost: f64,
    /// How long agents ran.
    pub seconds: f64,
    /// Without those that were read from a cache.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub calls: u64,
}

/// Whose usage is meant.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Account<'a> {
    Run(&'a RunId),
    /// The UTC day that holds this time.
    Day(Timestamp),
    /// By its fingerprint.
    Incident(&'a str),
}

/// What a run's agents have used, over all of its attempts.
pub async fn usage(store: &Arc<dyn Store>, run: &RunId) -> Result<Usage, StoreError> {
    spent(store, Account::Run(run)).await
}

/// What has been charged to an account.
pub async fn spent(store: &Arc<dyn Store>, account: Account<'_>) -> Result<Usage, StoreError> {
    Ledger::of(store, account).await?.read(store).await
}

pub(super) const COST: &str = "microdollars";
pub(super) const TIME: &str = "milliseconds";
const COUNTERS: [&str; 6] = [COST, TIME, "input", "cached", "output", "calls"];
/// More than any call uses, and small enough that no sum of reported figures overflows.
const MOST: i64 = 1 << 44;

/// An account's counters, by the prefix of their names.
pub(super) struct Ledger(String);

impl Ledger {
    pub(super) async fn of(
        store: &Arc<dyn Store>,
        account: Account<'_>,
    ) -> Result<Self, StoreError> {
        Ok(Self(match account {
            Account::Run(run) => format!("usage/run/{run}/"),
            Account::Day(time) => format!("usage/day/{:.10}/", time.to_string()),
            // A command is known by its words alone, so each time that it breaks is a failure of its own.
            Account::Incident(command) if command.starts_with("cmd-") => {
                let incident = store.read::<Incident>(Table::Incidents, command).await?;
                let recurrence = incident.map_or(0, |incident| incident.value.recurrence);
                format!("usage/incident/{command}/{recurrence}/")
            }
            Account::Incident(fingerprint) => format!("usage/incident/{fingerprint}/"),
        }))
    }

    pub(super) fn counter(&self, name: &str) -> String {
        format!("{}{name}", self.0)
    }

    pub(super) async fn read(&self, store: &Arc<dyn Store>) -> Result<Usage, StoreError> {
        let counters = store.counters(&self.0).await?;
        let [cost, time, input_tokens, cached_tokens, output_tokens, calls] =
            COUNTERS.map(|name| {
                let found = counters.iter().find(|(counter, _)| *counter == self.counter(name));
                found.map_or(0, |(_, count)| (*count).max(0) as u64)
            });
        let cost = cost as f64 / 1e6;
        let seconds = time as f64 / 1e3;
        Ok(Usage { cost, seconds, input_tokens, cached_tokens, output_tokens, calls })
    }

    /// Moves a call's share of the account from `was` to `is`, which is less if an estimate was high.
    pub(super) fn charge(&self, commit: &mut Commit, was: Usage, is: Usage) {
        for (name, (was, is)) in COUNTERS.into_iter().zip(was.counts().into_iter().zip(is.counts()))
        {
            if is != was {
                commit.write(Write::Add { counter: self.counter(name), amount: is - was });
            }
        }
    }
}

pub(super) fn microdollars(cost: f64) -> i64 {
    (cost * 1e6).round() as i64
}

impl Usage {
    fn counts(self) -> [i64; 6] {
        let whole = |count: u64| i64::try_from(count).unwrap_or(MOST);
        [
            microdollars(self.cost),
            (self.seconds * 1e3) as i64,
            whole(self.input_tokens),
            whole(self.cached_tokens),
            whole(self.output_tokens),
            whole(self.calls),
        ]
        .map(|count| count.clamp(0, MOST))
    }

    /// The cost and tokens that were added after `earlier`.
    pub(super) fn since(self, earlier: Self) -> Self {
        Self {
            cost: (self.cost - earlier.cost).max(0.0),
            input_tokens: self.input_tokens.saturating_sub(earlier.input_tokens),
            cached_tokens: self.cached_tokens.saturating_sub(earlier.cached_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
            ..Self::default()
        }
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cost: self.cost + other.cost,
            seconds: self.seconds + other.seconds,
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            cached_tokens: self.cached_tokens.saturating_add(other.cached_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            calls: self.calls.saturating_add(other.calls),
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cost, input_tokens, cached_tokens, output_tokens, calls, .. } = self;
        let time = humantime::format_duration(Duration::from_secs(self.seconds.round() as u64));
        write!(f, "${cost:.2} and {time} in {calls} call{}", if *calls == 1 { "" } else { "s" })?;
        match input_tokens | cached_tokens | output_tokens {
            0 => Ok(()),
            _ => write!(
                f,
                " ({input_tokens} tokens in, {cached_tokens} cached, {output_tokens} out)"
            ),
        }
    }
}
