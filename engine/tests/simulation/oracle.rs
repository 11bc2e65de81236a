//! The rules, checked against what reaches the disk and what steps really do. It keeps its own
//! simple account of each run, and shares no code with the engine's fold.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Arguments;

use mendloop_state::{Awaited, Entry, Event, RunId, StepEvent};

use crate::generate::Shape;
use crate::world::Tally;

#[derive(Clone, Copy, PartialEq, Debug, Default)]
enum Fate {
    #[default]
    Open,
    Begun,
    Passed,
    Spoiled,
}

#[derive(Default)]
struct Instance {
    name: String,
    /// The workflow's step that it is, or is an item of.
    step: usize,
    fate: Fate,
    /// Starts on disk that no code has acted on yet.
    unspent: u32,
    approved: bool,
    /// Goes up when it is made void.
    generation: u32,
    items: std::ops::Range<usize>,
}

struct Account {
    shape: usize,
    instances: Vec<Instance>,
    /// Void items, which a newer definition no longer numbers.
    retired: Vec<Instance>,
    is_running: BTreeSet<usize>,
    /// Starts after a cancel, which need no slot even if a retry then revives the run.
    cleaning_up: BTreeSet<usize>,
    is_cancelled: bool,
}

#[derive(Default)]
pub struct Oracle {
    /// `main`, then `child`.
    pub shapes: Vec<Shape>,
    pub tally: Tally,
    pub broken: Vec<String>,
    /// Kept only when a single seed is replayed.
    pub history: Option<Vec<String>>,
    runs: BTreeMap<RunId, Account>,
    ticks: BTreeSet<String>,
    spawned: BTreeSet<RunId>,
    /// The effects outside, by key, and whose each is.
    effects: BTreeMap<String, (RunId, String)>,
}

impl Oracle {
    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub fn note(&mut self, line: Arguments) {
        if let Some(history) = &mut self.history {
            history.push(line.to_string());
        }
    }

    pub fn require(&mut self, holds: bool, rule: Arguments) {
        if !holds {
            self.broken.push(rule.to_string());
            self.note(format_args!("BROKEN: {rule}"));
        }
    }

    /// A step's code has begun to run.
    pub fn acts(&mut self, run: &RunId, name: &str, key: &str) {
        self.note(format_args!("{run} {name} runs with key {key:.6}"));
        let instances = self
            .runs
            .get_mut(run)
            .into_iter()
            .flat_map(|account| account.retired.iter_mut().chain(&mut account.instances));
        let spent = instances
            .filter(|instance| instance.name == name && instance.unspent > 0)
            .last()
            .map(|instance| instance.unspent -= 1);
        self.require(
            spent.is_some(),
            format_args!("{run} {name} ran before its start was on disk"),
        );
    }

    /// A step makes its outside effect, unless one has its key. So an instance's effects converge on
    /// one only if its key is steady, and different instances need different keys.
    pub fn effect(&mut self, run: &RunId, name: &str, key: &str) {
        let ours = (run.clone(), name.to_owned());
        let is_ours = *self.effects.entry(key.to_owned()).or_insert_with(|| ours.clone()) == ours;
        self.require(is_ours, format_args!("{run} {name} has another step's key"));
        let made = self.effects.values().filter(|owner| **owner == ours).count() as u32;
        let generations = self.runs[run]
            .instances
            .iter()
            .chain(&self.runs[run].retired)
            .filter(|instance| instance.name == name)
            .map(|instance| instance.generation + 1)
            .sum();
        self.require(made <= generations, format_args!("{run} {name} has made its effect twice"));
    }

    pub fn witness(&mut self, run: &RunId, entry: &Entry) {
        self.count("commit");
        for event in &entry.events {
            self.note(format_args!("{} {run} {event:?}", entry.at));
            match event {
                Event::Created(created) => self.create(run, &created.trigger.0),
                Event::Step(position, event) => self.step(run, *position as usize, event),
                Event::Redone { from, .. } => {
                    self.count("redo");
                    self.void(run, &[*from]);
                }
                Event::Retried { from, .. } => {
                    self.void(run, from);
                    self.account(run).is_cancelled = false;
                }
                Event::CancelRequested => {
                    self.count("cancel");
                    self.account(run).is_cancelled = true;
                }
                Event::TimedOut => {
                    self.count("timeout");
                    self.account(run).is_cancelled = true;
                }
                Event::Redefined(_) => self.renumber(run),
                Event::Received { .. } => self.count("event"),
                Event::Queued(_) => self.count("queued"),
                Event::Ended(_) => {
                    let is_over = self.runs[run]
                        .instances
                        .iter()
                        .all(|instance| matches!(instance.fate, Fate::Passed | Fate::Spoiled));
                    self.require(is_over, format_args!("{run} ended with a step unfinished"));
                }
                _ => {}
            }
        }
    }

    /// A newer definition has the same steps, and numbers the items that still count anew.
    fn renumber(&mut self, run: &RunId) {
        self.count("redefinition");
        let account = self.runs.get_mut(run).unwrap();
        let steps = self.shapes[account.shape].steps.len();
        let mut items = Vec::from_iter(account.instances.drain(steps..).map(Some));
        for step in 0..steps {
            let first = account.instances.len();
            let own = account.instances[step].items.clone();
            account.instances.extend(own.flat_map(|item| items[item - steps].take()));
            account.instances[step].items = first..account.instances.len();
        }
        account.retired.extend(items.into_iter().flatten());
        account.cleaning_up.clear();
    }

    fn account(&mut self, run: &RunId) -> &mut Account {
        self.runs.get_mut(run).unwrap()
    }

    fn create(&mut self, run: &RunId, trigger: &serde_json::Value) {
        let shape = usize::from(trigger["parent"].is_object());
        if shape == 1 {
            self.count("child");
            self.require(
                self.spawned.contains(run),
                format_args!("{run} is a child that no parent recorded"),
            );
        } else if let Some(tick) = trigger["tick"].as_str() {
            self.count("tick");
            let is_first = self.ticks.insert(tick.to_owned());
            self.require(is_first, format_args!("the tick {tick} started a second run"));
        }
        let instances = (0..self.shapes[shape].steps.len())
            .map(|step| Instance { name: format!("s{step}"), step, ..Instance::default() })
            .collect();
        self.runs.insert(
            run.clone(),
            Account {
                shape,
                instances,
                retired: Vec::new(),
                is_running: BTreeSet::new(),
                cleaning_up: BTreeSet::new(),
                is_cancelled: false,
            },
        );
    }

    fn step(&mut self, run: &RunId, position: usize, event: &StepEvent) {
        match event {
            StepEvent::Started | StepEvent::Expanded(_) => self.check_start(run, position),
            StepEvent::Succeeded { .. } => {
                let account = &self.runs[run];
                let instance = &account.instances[position];
                let may_pass = instance.approved
                    || self.shapes[account.shape].steps[instance.step].kind != "ask";
                self.require(
                    may_pass,
                    format_args!("{run} step {position} passed without its approval"),
                );
            }
            StepEvent::Spawned(child) => drop(self.spawned.insert(child.clone())),
            StepEvent::Retrying { .. } => self.count("retry"),
            StepEvent::Decided(_) => self.count("approval"),
            StepEvent::Waiting { wait, .. } if wait.what == "poll" => self.count("poll"),
            StepEvent::Skipped { .. } if self.runs[run].is_running.contains(&position) => {
                self.count("skip")
            }
            StepEvent::Waiting { wait, .. } if matches!(wait.on, Awaited::Time(_)) => {
                self.count("timer")
            }
            _ => {}
        }
        let account = &self.runs[run];
        let may_fail = self.shapes[account.shape].steps[account.instances[position].step].may_fail;
        if may_fail && matches!(event, StepEvent::Failed { .. }) {
            self.count("tolerated");
        }
        let account = self.account(run);
        let first = account.instances.len();
        let instance = &mut account.instances[position];
        match event {
            StepEvent::Saved(_) | StepEvent::Spawned(_) => return,
            StepEvent::Started => {
                instance.fate = Fate::Begun;
                instance.unspent += 1;
                account.is_running.insert(position);
                match account.is_cancelled {
                    true => account.cleaning_up.insert(position),
                    false => account.cleaning_up.remove(&position),
                };
                return;
            }
            StepEvent::Decided(decision) => instance.approved = decision.approved,
            StepEvent::Succeeded { .. }
            | StepEvent::Gathered
            | StepEvent::Skipped { blocked: false } => instance.fate = Fate::Passed,
            StepEvent::Failed { .. } if may_fail => instance.fate = Fate::Passed,
            StepEvent::Failed { .. }
            | StepEvent::Stopped { .. }
            | StepEvent::Cancelled
            | StepEvent::Skipped { .. } => instance.fate = Fate::Spoiled,
            StepEvent::Expanded(items) => {
                let count = items.0.as_array().unwrap().len();
                instance.fate = Fate::Begun;
                instance.items = first..first + count;
                account.instances.extend((0..count).map(|n| Instance {
                    name: format!("s{position}[{n}]"),
                    step: position,
                    ..Instance::default()
                }));
                return self.count("fan-out");
            }
            _ => {}
        }
        account.is_running.remove(&position);
    }

    fn check_start(&mut self, run: &RunId, position: usize) {
        let account = &self.runs[run];
        let instance = &account.instances[position];
        let shape = &self.shapes[account.shape];
        let node = &shape.steps[instance.step];
        let fate = |position: usize| account.instances[position].fate;
        let is_met = |need: &usize| {
            fate(*need) == Fate::Passed || (node.always && fate(*need) == Fate::Spoiled)
        };
        let others = account.instances[instance.step]
            .items
            .clone()
            .filter(|item| *item != position && fate(*item) == Fate::Begun);
        let rules = [
            (matches!(instance.fate, Fate::Open | Fate::Begun), "runs again after it finished"),
            (!account.is_running.contains(&position), "starts while it is running"),
            (node.needs.iter().all(is_met), "starts before what it needs has passed"),
            (node.always || !account.is_cancelled, "starts after a cancel"),
            (others.count() < node.parallel, "passes its limit on items"),
        ];
        for (holds, rule) in rules {
            self.require(holds, format_args!("{run} step {position} {rule}"));
        }

        let shape = self.runs[run].shape;
        let rivals = self
            .runs
            .iter()
            .filter(|(id, other)| {
                *id != run
                    && other.shape == shape
                    && !other.is_cancelled
                    && !other.is_running.is_subset(&other.cleaning_up)
            })
            .count();
        let has_room = self.runs[run].is_cancelled
            || self.shapes[shape].concurrency.is_none_or(|limit| rivals < limit);
        self.require(has_room, format_args!("{run} passes its workflow's concurrency limit"));
    }

    fn void(&mut self, run: &RunId, from: &[u32]) {
        let account = self.runs.get_mut(run).unwrap();
        let shape = &self.shapes[account.shape];
        let (steps, items): (BTreeSet<usize>, BTreeSet<usize>) = from
            .iter()
            .map(|position| *position as usize)
            .partition(|position| *position < shape.steps.len());
        let reopened: BTreeSet<usize> =
            items.iter().map(|item| account.instances[*item].step).collect();
        let following =
            (0..shape.steps.len()).filter(|step| !shape.steps[*step].needs.is_disjoint(&reopened));
        let voided = shape.downstream(steps.into_iter().chain(following).collect());
        for (position, instance) in account.instances.iter_mut().enumerate() {
            if voided.contains(&instance.step) || items.contains(&position) {
                let is_retired = position != instance.step && voided.contains(&instance.step);
                instance.fate = if is_retired { Fate::Passed } else { Fate::Open };
                instance.approved = false;
                instance.items = 0..0;
                instance.generation += 1;
                account.is_running.remove(&position);
            } else if reopened.contains(&position) {
                instance.fate = Fate::Begun;
            }
        }
    }
}
