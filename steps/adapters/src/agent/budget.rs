//! Holds agents to `[budget]`.
//!
//! A call is admitted by a commit that lands only while each counter is below its limit. It is then
//! charged as it runs, so neither a crash nor a second worker gets around a limit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mendloop_engine::{Context, StepError};
use mendloop_state::{Commit, Precondition, Store, StoreError, Timestamp};
use mendloop_steps::error::Result;

use super::usage::{COST, Ledger, TIME, microdollars};
use super::{Account, Usage, spent};
use crate::budget::{Allowance, BudgetSettings};

const DAY_MILLIS: u64 = 24 * 3600 * 1000;

/// Why no new repair of this incident can call an agent now, if its budget or the day's is spent.
pub async fn over_budget(
    store: &Arc<dyn Store>,
    budget: &BudgetSettings,
    fingerprint: &str,
) -> std::result::Result<Option<String>, StoreError> {
    for account in [Account::Incident(fingerprint), Account::Day(Timestamp::now())] {
        if let Some(reason) = Limit::on(budget, account).reached(spent(store, account).await?) {
            return Ok(Some(reason));
        }
    }
    Ok(None)
}

struct Limit {
    name: &'static str,
    allowance: Allowance,
}

impl Limit {
    fn on(budget: &BudgetSettings, account: Account) -> Self {
        let (name, allowance) = match account {
            Account::Run(_) => ("run", budget.run),
            Account::Day(_) => ("day", budget.day),
            Account::Incident(_) => ("incident", budget.incident),
        };
        Self { name, allowance }
    }

    fn reached(&self, used: Usage) -> Option<String> {
        let Allowance { cost, time } = self.allowance;
        let cost = cost.filter(|cost| microdollars(used.cost) >= microdollars(*cost));
        let time = time.filter(|time| (used.seconds * 1e3).round() as u128 >= time.0.as_millis());
        let how = match (cost, time) {
            (Some(cost), _) => format!("${:.2} of ${cost:.2}", used.cost),
            (None, time) => format!("all {} of the agent's time", time?),
        };
        Some(format!("`budget.{}` is spent ({how})", self.name))
    }

    /// The same as [`Self::reached`], for the store to check.
    fn guard(&self, ledger: &Ledger, commit: &mut Commit) {
        let Allowance { cost, time } = self.allowance;
        let millis = time.map(|time| i64::try_from(time.0.as_millis()).unwrap_or(i64::MAX));
        for (name, limit) in [(COST, cost.map(microdollars)), (TIME, millis)] {
            if let Some(limit) = limit {
                commit.require(Precondition::Below { counter: ledger.counter(name), limit });
            }
        }
    }
}

/// What a call may still use.
pub(super) struct Left {
    pub(super) cost: Option<f64>,
    pub(super) time: Duration,
}

/// A budget that is used up.
pub(super) struct Spent {
    reason: String,
    /// When a day's budget begins again.
    renews: Option<Timestamp>,
}

impl Spent {
    pub(super) fn waits(&self) -> bool {
        self.renews.is_some()
    }

    /// A day's budget makes the step wait. Any other ends the run.
    pub(super) fn into_error(self, context: &Context) -> StepError {
        let reason = self.reason;
        let run = context.run();
        match self.renews {
            Some(at) => {
                let summary = format!(
                    "The agent waits until {at}, because {reason}.\n\
                     Next: run `mendloop resume {run}` then, or after raising the limit."
                );
                StepError::poll("budget", summary, at)
            }
            None => {
                let next = format!("Raise it in mendloop.toml, then run `mendloop retry {run}`.");
                StepError::stop("over-budget", reason, next)
            }
        }
    }
}

/// Charges one call of an agent to its run, its incident and the day.
pub(super) struct Meter<'a> {
    context: &'a Context,
    budget: &'a BudgetSettings,
    incident: Option<&'a str>,
    began: Instant,
    charged: Usage,
}

impl<'a> Meter<'a> {
    pub(super) fn new(
        context: &'a Context,
        budget: &'a BudgetSettings,
        incident: Option<&'a str>,
    ) -> Self {
        Self { context, budget, incident, began: Instant::now(), charged: Usage::default() }
    }

    async fn accounts(&self) -> Result<Vec<(Ledger, Limit)>> {
        let all = [Account::Run(self.context.run())]
            .into_iter()
            .chain(self.incident.map(Account::Incident))
            .chain([Account::Day(Timestamp::now())]);
        let mut accounts = Vec::new();
        for account in Vec::from_iter(all) {
            let ledger = Ledger::of(self.context.store(), account).await?;
            accounts.push((ledger, Limit::on(self.budget, account)));
        }
        Ok(accounts)
    }

    /// Counts the call, unless a budget is spent.
    pub(super) async fn admit(&mut self) -> Result<std::result::Result<Left, Spent>> {
        let one = Usage { calls: 1, ..Usage::default() };
        let attempt = async |mut commit| -> Result<_> {
            let left = self.left().await?;
            for (ledger, limit) in self.accounts().await?.iter().filter(|_| left.is_ok()) {
                limit.guard(ledger, &mut commit);
                ledger.charge(&mut commit, self.charged, one);
            }
            Ok((commit, left))
        };
        let left = self.context.store().transact(attempt).await?;
        if left.is_ok() {
            self.began = Instant::now();
            self.charged = one;
        }
        Ok(left)
    }

    /// Brings the charge up to `used` and to the time so far.
    pub(super) async fn charge(&mut self, used: Usage) -> Result<()> {
        let now = Usage { seconds: self.began.elapsed().as_secs_f64(), calls: 1, ..used };
        let mut commit = Commit::default();
        for (ledger, _) in self.accounts().await? {
            ledger.charge(&mut commit, self.charged, now);
        }
        self.context.store().commit(commit).await?;
        self.charged = now;
        Ok(())
    }

    /// What is left of the tightest budgets, after every worker's charges.
    pub(super) async fn left(&self) -> Result<std::result::Result<Left, Spent>> {
        let mut left = Left { cost: None, time: Duration::MAX };
        for (ledger, limit) in self.accounts().await? {
            let used = ledger.read(self.context.store()).await?;
            if let Some(reason) = limit.reached(used) {
                let midnight = (Timestamp::now().millis() / DAY_MILLIS + 1) * DAY_MILLIS;
                let renews = (limit.name == "day").then(|| Timestamp::from_millis(midnight));
                return Ok(Err(Spent { reason, renews }));
            }
            let Allowance { cost, time } = limit.allowance;
            let cost = cost.map(|cost| cost - used.cost).filter(|cost| cost.is_finite());
            left.cost = left.cost.into_iter().chain(cost).reduce(f64::min);
            let time =
                time.map(|time| time.0.saturating_sub(Duration::from_secs_f64(used.seconds)));
            left.time = left.time.min(time.unwrap_or(Duration::MAX));
        }
        Ok(Ok(left))
    }

    pub(super) fn charged(&self) -> Usage {
        self.charged
    }
}
