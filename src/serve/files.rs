//! Watches the workflow files. Each one's last good version is kept in the store, so that a broken edit and a
//! restart do not end its schedule, and each bad version is told once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mendloop_engine::{Library, Problem, Workflow};
use mendloop_state::{Commit, Json, Scan, Table};

use crate::app::App;
use crate::app::catalog::OwnFile;
use crate::app::outbox::Message;
use crate::app::schedules::GOOD;
use crate::config::Event;
use crate::failure::Result;

const TOLD: &str = "broken/";

pub(super) struct Files<'a> {
    app: &'a App,
    /// What has been said, so that each thing is said when it becomes true.
    said: BTreeSet<String>,
    /// What each file was at the last look, and whether the store knows.
    seen: BTreeMap<String, (Version, bool)>,
    has_looked: bool,
}

#[derive(Clone)]
enum Version {
    Good(Arc<Workflow>),
    /// With a hash of the text and of the mistake.
    Bad(String),
    Gone,
}

impl Version {
    fn of(file: &OwnFile) -> Self {
        match (&file.problem, &file.good) {
            (None, Some(good)) => Self::Good(Arc::clone(good)),
            (problem, _) => {
                let cause = problem.as_ref().map_or("", |problem| &problem.cause);
                let text = std::fs::read(&file.path).unwrap_or_default();
                Self::Bad(
                    blake3::Hasher::new()
                        .update(&text)
                        .update(cause.as_bytes())
                        .finalize()
                        .to_string(),
                )
            }
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Good(one), Self::Good(other)) => Arc::ptr_eq(one, other),
            (Self::Bad(one), Self::Bad(other)) => one == other,
            (one, other) => matches!((one, other), (Self::Gone, Self::Gone)),
        }
    }
}

impl<'a> Files<'a> {
    pub(super) fn new(app: &'a App) -> Self {
        Self { app, said: BTreeSet::new(), seen: BTreeMap::new(), has_looked: false }
    }

    /// Counts what is wrong. After the first look, a file must be broken or gone at two in a row, since an editor
    /// that saves it may leave it so for a moment.
    pub(super) async fn look(&mut self) -> Result<usize> {
        let name = |file: &OwnFile| {
            file.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
        };
        let files =
            BTreeMap::from_iter(self.app.catalog.own().into_iter().map(|file| (name(&file), file)));
        let mut names = BTreeSet::from_iter(files.keys().chain(self.seen.keys()).cloned());
        if !self.has_looked {
            let kept = self.app.store().scan(Scan::prefix(Table::Notes, GOOD)).await?;
            names.extend(kept.into_iter().map(|(key, _)| key[GOOD.len()..].to_owned()));
        }
        for name in names {
            let file = files.get(&name);
            let version = file.map_or(Version::Gone, Version::of);
            let before = self
                .seen
                .get(&name)
                .filter(|(before, _)| before.is(&version))
                .map(|(_, is_stored)| *is_stored);
            let is_steady =
                before.is_some() || !self.has_looked || matches!(version, Version::Good(_));
            if is_steady && before != Some(true) {
                self.store(&name, &version, file).await?;
            }
            self.seen.insert(name, (version, is_steady));
        }
        self.has_looked = true;
        Ok(self.say_news())
    }

    async fn store(&self, name: &str, version: &Version, file: Option<&OwnFile>) -> Result<()> {
        let store = self.app.store();
        let good_key = format!("{GOOD}{name}");
        let told_key = format!("{TOLD}{name}");
        if let Some(file) = file {
            self.app.fall_back(file).await?;
        }
        let attempt = async |mut commit: Commit| {
            let kept: Option<Json> = store.read_for(&mut commit, Table::Notes, &good_key).await?;
            let told: Option<String> = store.read_for(&mut commit, Table::Notes, &told_key).await?;
            match (version, file.and_then(|file| file.problem.as_ref())) {
                (Version::Bad(hash), _) if told.as_ref() == Some(hash) => {}
                (Version::Bad(hash), Some(problem)) => {
                    commit.put(Table::Notes, &told_key, hash)?;
                    self.app.post(&mut commit, broken(name, hash, problem, kept.is_some()), 0)?;
                }
                (Version::Good(workflow), _) => {
                    let now = Json(serde_json::to_value(workflow.definition())?);
                    let has_secret =
                        self.app.project.redactor.holds_configured(now.0.to_string().as_bytes());
                    if kept.as_ref() != Some(&now) && !has_secret {
                        commit.put(Table::Notes, &good_key, &now)?;
                    }
                }
                _ => commit.delete(Table::Notes, &good_key),
            }
            if told.is_some() && !matches!(version, Version::Bad(_)) {
                commit.delete(Table::Notes, &told_key);
            }
            Ok((commit, ()))
        };
        store.transact(attempt).await
    }

    fn say_news(&mut self) -> usize {
        let problems = self.app.catalog.problems();
        let broken = problems.iter().map(|problem| {
            format!(
                "{problem}\n  {} Until then, its last good version is used, if there was one.",
                problem.hint
            )
        });
        let scheduled = self.app.catalog.all().into_iter().filter_map(|workflow| {
            Some(format!("{} is scheduled: {}.", workflow.name(), workflow.schedule()?))
        });
        let now: BTreeSet<String> = broken.chain(scheduled).collect();
        now.difference(&self.said).for_each(|news| self.app.say(news));
        self.said = now;
        problems.len()
    }
}

fn broken(file: &str, hash: &str, problem: &Problem, has_good: bool) -> Message {
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let fate = if has_good { "its last good version goes on" } else { "it cannot run" };
    let cause = format!("{file} {hash} {}", mendloop_state::Timestamp::now());
    Message {
        detail: format!("{problem}\n{}", problem.hint),
        next: "mendloop check".into(),
        ..Message::new(
            Event::Broken,
            stem,
            &cause,
            format!("has a mistake in its file, and {fate}"),
        )
    }
}
