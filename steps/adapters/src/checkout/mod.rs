//! A checkout: one commit's files, with its own copy of the user's dependencies.
//!
//! A command that runs in one exercises that checkout and nothing else, and has no path back to
//! the user's files or environment.

mod cell;
mod copy;
mod environment;
mod moves;
mod repository;
mod setup;
mod slot;
mod stock;
mod supplies;
mod worktree;

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use mendloop_steps::StepEnv;
use mendloop_steps::error::{Blame, Result, blocking, if_exists};
use mendloop_steps::process::{self, Finished, Process};
use mendloop_steps::sandbox::{Cell, Method, Refusals};
use mendloop_steps::step_env::remove_folder;

use crate::git::Git;
use crate::mirror::{CLONE, Conversion, Mirror};
use crate::repo::RepoSettings;
use crate::target::{Target, incident_of};
pub use environment::inherited;
pub use moves::Moves;
use repository::Loan;
use slot::Lease;
pub use slot::end_trials;
use stock::Stock;
use supplies::Supplies;
pub use supplies::is_installed;
pub use worktree::{Worktree, Written};

/// mendloop's own repository for a throwaway checkout, out of its commands' reach.
const GIT_DIR: &str = "git";
const LEDGERS: &str = "stock";

pub struct Checkout<'a> {
    env: &'a StepEnv<'a>,
    target: &'a Target,
    /// Holds the checkout and its private files.
    pub(crate) slot: PathBuf,
    pub root: PathBuf,
    pub variables: environment::Variables,
    moves: Moves,
    supplies: Supplies,
    conversion: Conversion,
    /// Whether it is a worktree of the clone, and not a throwaway.
    is_linked: bool,
    /// The dependencies that each trial gets as the user has them.
    stock: Arc<Mutex<Vec<Stock>>>,
    /// Its `signs_in` is for `repo.setup` alone.
    cell: Cell,
    /// What a set-up with the registries' credentials installed, which a later one could not.
    installed: Vec<String>,
    _lease: Option<Lease>,
}

impl<'a> Checkout<'a> {
    /// Lays out a checkout in `slot`, without any of the project's files yet.
    async fn plan(env: &'a StepEnv<'a>, target: &'a Target, slot: &Path) -> Result<Self> {
        Self::plan_with(env, target, slot, Supplies::survey(env, target).await?)
    }

    fn plan_with(
        env: &'a StepEnv<'a>,
        target: &'a Target,
        slot: &Path,
        supplies: Supplies,
    ) -> Result<Self> {
        let project = env.project;
        fs::create_dir_all(slot).at(slot)?;
        let slot = slot.canonicalize().at(slot)?;
        // Some projects depend on their folder's name.
        let root = slot.join("tree").join(project.name());
        supplies::refuse_leaks(&root, &project.root)?;
        let mut moves = Moves::default();
        moves.add(&project.root, &root);
        for path in &supplies.lasting {
            // If it is a link, its launchers name the real folder.
            moves.add(
                &project.root.join(path).canonicalize().at(&project.root.join(path))?,
                &root.join(path),
            );
        }
        for (n, venv) in supplies.outside.iter().enumerate() {
            moves.add(venv, &venv_copy(&slot, n));
        }
        let variables = environment::build(project, target, &slot, &root, &moves)?;
        let mut cell = Cell { signs_in: target.is_trusted(), ..cell::bare(project, &slot, &root) };
        cell::supply(&mut cell, project, target, &supplies);
        cell.writable.extend((0..supplies.outside.len()).map(|n| venv_copy(&slot, n)));
        cell.readable.extend(
            [project.workshop()?.join(CLONE), slot.join(GIT_DIR)].map(|it| it.join("objects")),
        );
        Ok(Self {
            cell,
            installed: Vec::new(),
            conversion: Conversion::default(),
            env,
            target,
            slot,
            root,
            variables,
            moves,
            supplies,
            is_linked: true,
            stock: Arc::default(),
            _lease: None,
        })
    }

    /// An empty folder, with a checkout's environment and sandbox.
    pub async fn empty(env: &'a StepEnv<'a>, target: &'a Target) -> Result<Self> {
        let slot = env.scratch()?;
        let moves = Moves::default();
        remove_folder(&slot).await?;
        let root = slot.join("tree");
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&root).at(&root)?;
        let variables = environment::build(env.project, target, &slot, &root, &moves)?;
        let supplies = Supplies::default();
        Ok(Self {
            cell: cell::bare(env.project, &slot, &root),
            installed: Vec::new(),
            conversion: Conversion::default(),
            env,
            target,
            slot,
            root,
            variables,
            moves,
            supplies,
            is_linked: false,
            stock: Arc::default(),
            _lease: None,
        })
    }

    /// A new checkout of `commit`, in place of the last one. Nothing that was done there is left.
    ///
    /// It is a repository of its own that borrows the clone's objects, so a command can do what it
    /// likes to its refs and configuration.
    pub async fn fresh(mirror: &'a Mirror<'a>, target: &'a Target, commit: &str) -> Result<Self> {
        let env = mirror.env;
        let supplies = Supplies::survey(env, target).await?;
        let sources = supplies.installed(env.project);
        // Only a repair's last steps remove the run's folder, and only dependencies are worth keeping.
        let is_repair = env.log.is_some() && (target.command.is_some() || target.check.is_some());
        let lease = if is_repair && !sources.is_empty() { Lease::take(env)? } else { None };
        let slot = lease.as_ref().map_or_else(|| env.scratch(), |lease| Ok(lease.0.clone()))?;
        let planned = Self::plan_with(env, target, &slot, supplies)?;
        let slot = planned.slot.clone();
        let moves = planned.moves.clone();
        let stock = blocking(move || {
            let ledgers = slot.join(LEDGERS);
            let copies = sources.iter().map(|it| moves.apply(&it.to_string_lossy()).into());
            let kept: Vec<PathBuf> = copies.chain([ledgers.clone()]).collect();
            stock::clear(&slot, &kept).and_then(|()| fs::create_dir_all(&ledgers)).at(&slot)?;
            sources.iter().map(|source| Stock::open(source, &ledgers, &moves)).collect()
        });
        let stock = Arc::new(Mutex::new(stock.await?));
        let variables =
            environment::build(env.project, target, &planned.slot, &planned.root, &planned.moves)?;
        let conversion = Conversion::learn(mirror).await?;
        let checkout =
            Self { is_linked: false, conversion, stock, variables, _lease: lease, ..planned };
        fs::create_dir_all(&checkout.root).at(&checkout.root)?;
        Git::new(mirror.env, &checkout.root).run(&["init", "--quiet", "--template="]).await?;
        let git_dir = checkout.slot.join(GIT_DIR);
        let tags = mirror
            .git()
            .pipe(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"], Vec::new())
            .await?;
        let objects = mirror.path.join("objects");
        fs::rename(checkout.root.join(".git"), &git_dir)
            .and_then(|()| {
                fs::write(
                    git_dir.join("objects/info/alternates"),
                    objects.as_os_str().as_encoded_bytes(),
                )
            })
            .and_then(|()| fs::write(git_dir.join("packed-refs"), tags))
            .and_then(|()| Conversion::lend(mirror, &git_dir))
            .and_then(|()| {
                if_exists(fs::copy(mirror.path.join("shallow"), git_dir.join("shallow")))
            })
            .at(&git_dir)?;
        checkout.check_out(commit).await?;
        Ok(checkout)
    }

    /// Makes this a clean checkout of `commit`. Only build caches stay, and what `repo.setup` installed.
    pub async fn switch(&self, commit: &str) -> Result<()> {
        if self.env.project.settings::<RepoSettings>().setup.is_none() {
            let stock = Arc::clone(&self.stock);
            let moves = self.moves.clone();
            blocking(move || {
                let mut stock = stock.lock().unwrap_or_else(PoisonError::into_inner);
                stock.iter_mut().try_for_each(|stock| stock.restore(&moves))
            })
            .await?;
        }
        self.check_out(commit).await
    }

    async fn check_out(&self, commit: &str) -> Result<()> {
        let slot = self.slot.clone();
        let root = self.root.clone();
        let git_dir = self.slot.join(GIT_DIR);
        let git = Git::new(self.env, &root).with_git_dir(&git_dir);
        repository::remove(&root.join(".git")).at(&root)?;
        git.run(&["checkout", "--quiet", "--force", "--no-recurse-submodules", "--detach", commit])
            .await?;
        let kept: Vec<String> = self.lasting().map(|path| exclusion(&path)).collect();
        git.run(
            &["clean", "--quiet", "-ffdx"]
                .into_iter()
                .chain(kept.iter().map(String::as_str))
                .collect::<Vec<_>>(),
        )
        .await?;
        self.furnish(&git).await?;
        blocking(move || repository::lend(&git_dir, &slot, &root)).await
    }

    /// From here on, an editable install finds its package wherever the commit has it.
    pub fn follow_moves(&self) -> Result<()> {
        let mark = self.slot.join(environment::PYTHON_HOOK).join("follow-moves");
        // It lists the modules as they are now, since the sandbox hides the user's own folder.
        let files =
            walkdir::WalkDir::new(&self.root).max_depth(5).into_iter().filter_entry(|entry| {
                !self.supplies.lasting.iter().any(|path| entry.path() == self.root.join(path))
            });
        let modules = files.flatten().filter_map(|file| {
            let path = file.path().strip_prefix(&self.root).ok()?.to_str()?.strip_suffix(".py")?;
            Some(format!("{}\n", path.trim_end_matches("/__init__")))
        });
        fs::write(&mark, String::from_iter(modules)).at(&mark)
    }

    /// Gives a worktree's commands a repository that they can write to, until the loan ends.
    pub(crate) fn lend_repository(&self) -> Result<Loan> {
        if self.is_linked { Loan::begin(&self.slot, &self.root) } else { Ok(Loan::default()) }
    }

    /// The failure that work here is charged to.
    pub(crate) fn incident(&self, context: &mendloop_engine::Context) -> Option<String> {
        let command = || self.target.command.as_ref().map(|_| self.target.fingerprint());
        incident_of(context).map(str::to_owned).or_else(command)
    }

    /// What a clean-up leaves: the copied dependencies, and Cargo's builds of its own.
    fn lasting(&self) -> impl Iterator<Item = String> {
        let crates = Path::new(&self.target.folder)
            .ancestors()
            .filter(|folder| self.root.join(folder).join("Cargo.toml").exists());
        let builds = crates.map(|folder| folder.join("target").to_string_lossy().into_owned());
        self.supplies.lasting.iter().chain(&self.installed).cloned().chain(builds)
    }

    /// Adds the submodules, and whichever supplies are not there yet.
    async fn furnish(&self, git: &Git<'_>) -> Result<()> {
        self.conversion.finish(git, &self.env.project.root, &self.root).await?;
        if self.root.join(".gitmodules").exists() {
            self.add_submodules(git, Path::new("")).await?;
        }
        let inside = self
            .supplies
            .lasting
            .iter()
            .chain(&self.supplies.files)
            .map(|path| self.env.project.root.join(path));
        let sources: Vec<PathBuf> = inside.chain(self.supplies.outside.clone()).collect();
        let moves = self.moves.clone();
        blocking(move || {
            sources.iter().try_for_each(|source| {
                let copy = PathBuf::from(moves.apply(&source.to_string_lossy()));
                if copy.symlink_metadata().is_ok() {
                    Ok(())
                } else {
                    copy::copy(source, &copy, &moves)
                }
            })
        })
        .await
    }

    /// Checks out each submodule that the user has, from their copy, so that no network is needed.
    async fn add_submodules(&self, git: &Git<'_>, within: &Path) -> Result<()> {
        for line in git.paths(&["ls-files", "-z", "--stage"]).await? {
            let Some((commit, path)) =
                line.strip_prefix("160000 ").and_then(|rest| rest.split_once(" 0\t"))
            else {
                continue;
            };
            let path = within.join(path);
            let source = self.env.project.root.join(&path);
            let copy = self.root.join(&path);
            if source.join(".git").exists() {
                remove_folder(&copy).await?;
                let clone = [
                    "clone",
                    "--quiet",
                    "--shared",
                    "--no-checkout",
                    "--",
                    &source.to_string_lossy(),
                    &path.to_string_lossy(),
                ];
                Git::new(self.env, &self.root).run(&clone).await?;
                let git = Git::new(self.env, &copy);
                git.run(&["checkout", "--quiet", "--detach", commit]).await?;
                Box::pin(self.add_submodules(&git, &path)).await?;
            }
        }
        Ok(())
    }

    /// The untracked and ignored paths of the user's checkout that this one lacks.
    pub fn left_out(&self) -> &[String] {
        &self.supplies.left_out
    }

    /// Makes a path here as it is in the user's checkout, even if that is absent.
    pub async fn borrow(&self, path: &str) -> Result<()> {
        let source = self.env.project.root.join(path);
        let copy = self.root.join(path);
        let moves = self.moves.clone();
        blocking(move || {
            if !copy.is_dir() {
                if_exists(fs::remove_file(&copy)).at(&copy)?;
            }
            if source.exists() { copy::copy(&source, &copy, &moves) } else { Ok(()) }
        })
        .await
    }

    /// A process in `folder` of this checkout, with its environment and sandbox. `argv` is taken as it is.
    pub fn process(&self, argv: &[String], folder: &str) -> Process {
        let mut process = Process::new(argv, &self.root.join(folder));
        process.command.env_clear().envs(&self.variables);
        process.cell = Some(Cell { signs_in: false, ..self.cell.clone() });
        process
    }

    /// Text in which paths that name the project name this checkout.
    pub fn moved(&self, text: &str) -> String {
        self.moves.follow(text)
    }

    /// One of the project's commands, aimed at this checkout. `place` heads its output in the log.
    pub fn command(&self, argv: &[String], folder: &str, place: &str) -> Process {
        let moved: Vec<String> = argv.iter().map(|word| self.moved(word)).collect();
        let heading = Some(format!("{place}: {}", process::display(argv)));
        let timeout = Some(self.env.project.settings::<RepoSettings>().timeout.0);
        Process { heading, timeout, ..self.process(&moved, folder) }
    }

    pub async fn run(&self, argv: &[String], folder: &str, place: &str) -> Result<Finished> {
        self.run_process(self.command(argv, folder, place)).await
    }

    /// Runs a command that has failed once more, to learn what the sandbox keeps from it. Nothing more is allowed.
    pub async fn watch(&self, argv: &[String], folder: &str, place: &str) -> Result<Refusals> {
        if Method::of(self.env.project.settings()).is_none() {
            return Ok(Refusals::default());
        }
        let mut process = self.command(argv, folder, &format!("{place}, watched"));
        process.cell.iter_mut().for_each(|cell| cell.is_watched = true);
        Ok(self.run_process(process).await?.refusals)
    }

    async fn run_process(&self, process: Process) -> Result<Finished> {
        let loan = self.lend_repository()?;
        let finished = process.run(self.env).await?;
        loan.end().map(|()| finished)
    }
}

fn venv_copy(slot: &Path, n: usize) -> PathBuf {
    slot.join(format!("venv{n}"))
}

/// The argument that makes git ignore exactly this path.
fn exclusion(path: &str) -> String {
    let escaped: String = path
        .chars()
        .flat_map(|c| r"\*?[ ".contains(c).then_some('\\').into_iter().chain([c]))
        .collect();
    format!("--exclude=/{escaped}")
}
