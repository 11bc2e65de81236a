//! What the measurements share: a project, the engine over it, and a line of the table.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use mendloop_engine::{Definition, Engine, Workflow};
use mendloop_state::LocalStore;
use mendloop_steps::{Project, Settings};
use reqwest::{Client, Method, RequestBuilder};
use tempfile::TempDir;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub const NO_OP: &str = "uses = 'set'";
pub const STEPS: usize = 9;

/// A workflow of `count` steps, each after the last.
pub fn chain(count: usize, step: &str) -> String {
    let needs = |n: usize| if n == 0 { String::new() } else { format!("needs = ['s{}']\n", n - 1) };
    (0..count).map(|n| format!("[steps.s{n}]\n{step}\n{}", needs(n))).collect()
}

/// A project whose one workflow is `w`.
pub struct Folder(TempDir);

impl Folder {
    pub fn with(workflow: &str) -> Result<Self> {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        // This marks the project's root, which would otherwise be mendloop's own repository.
        std::fs::create_dir(folder.path().join(".git"))?;
        std::fs::create_dir(folder.path().join("workflows"))?;
        std::fs::write(folder.path().join("workflows/w.toml"), workflow)?;
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The real executor, kinds and store, as the program wires them.
    pub async fn engine(&self) -> Result<(Engine, Arc<Workflow>)> {
        let mut settings = Settings::new();
        settings.insert(mendloop_adapters::hosting::ForgeSettings::default());
        let project = Arc::new(Project::new(self.path().to_owned(), settings, Vec::new()));
        let kinds = mendloop_repair::kinds(&project);
        let data = project.data();
        let workflow =
            Workflow::compile(Definition::read(&self.path().join("workflows/w.toml"))?, &kinds)?;
        let store = Arc::new(LocalStore::open(&data.join("store")).await?);
        Ok((Engine::new(store, kinds, data.join("spool"), Box::new(|_, _| ())), Arc::new(workflow)))
    }

    pub fn mendloop(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mendloop"));
        command.args(arguments).current_dir(self.path()).env_remove("MENDLOOP_STORE");
        command
    }

    pub fn serve(&self) -> Result<Server> {
        let log = self.path().join("serve.log");
        let mut command = self.mendloop(&["serve", "--listen", "127.0.0.1:0", "--slots", "64"]);
        let mut server = Server {
            process: command.stderr(std::fs::File::create(&log)?).spawn()?,
            url: String::new(),
            token: self.path().join(".mendloop/token"),
        };
        while server.url.is_empty() {
            if server.process.try_wait()?.is_some() {
                return Err(std::fs::read_to_string(&log)?.into());
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
            let mut lines =
                BufReader::new(std::fs::File::open(&log)?).lines().map_while(std::io::Result::ok);
            server.url = lines
                .find_map(|line| {
                    Some(line.split_once("Listening on ")?.1.trim_end_matches('.').to_owned())
                })
                .unwrap_or_default();
        }
        Ok(server)
    }
}

pub struct Server {
    pub process: Child,
    url: String,
    token: PathBuf,
}

impl Server {
    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        #[expect(deprecated, reason = "it is the provider that the program installs")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let request =
            Client::builder().no_proxy().build()?.request(method, format!("{}{path}", self.url));
        Ok(request.bearer_auth(std::fs::read_to_string(&self.token)?.trim()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).expect("the server is ours to end");
    }
}

/// How many seconds a command takes. It must succeed.
pub fn time(command: &mut Command) -> Result<f64> {
    let began = Instant::now();
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
    status
        .success()
        .then(|| began.elapsed().as_secs_f64())
        .ok_or_else(|| format!("{command:?}: {status}").into())
}

/// Takes the measurements in turns, so that a slow spell hits all alike, and gives their medians.
pub fn medians<const N: usize>(
    rounds: usize,
    mut measure: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let mut all = (0..rounds).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|n| {
        all.sort_by(|a, b| a[n].total_cmp(&b[n]));
        all[rounds / 2][n]
    }))
}

/// A process's peak resident memory in MiB.
pub fn peak_memory(process: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let kib = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(kib.ok_or("there is no VmHWM")?.parse::<f64>()? / 1024.0)
}

pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

pub fn row(measure: &str, ours: f64, (name, theirs): (&str, f64), target: Target) {
    let ratio = ours / theirs;
    let verdict = |met: bool| if met { "yes" } else { "**no**" };
    let (target, met) = match target {
        Target::AtLeast(least) => (format!("≥ {least}"), verdict(ratio >= least)),
        Target::AtMost(most) => (format!("≤ {most}"), verdict(ratio <= most)),
        Target::None => Default::default(),
    };
    let show = |figure: f64| {
        format!(
            "{figure:.*}",
            if figure >= 100.0 {
                0
            } else if figure >= 10.0 {
                1
            } else {
                2
            }
        )
    };
    println!(
        "| {measure} | {} | {name}: {} | {} | {target} | {met} |",
        show(ours),
        show(theirs),
        show(ratio)
    );
}
