//! A project in a temporary folder, with a home of its own, and ways to run mendloop in it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

pub const MENDLOOP: &str = env!("CARGO_BIN_EXE_mendloop");
/// Lets commands keep their notes in the home folder.
pub const NOTES: &str = "sandbox.write = ['~']\n";

pub struct Project {
    _temp: tempfile::TempDir,
    /// Holds the project, and whatever must be outside it.
    pub home: PathBuf,
    pub root: PathBuf,
    pub folder: PathBuf,
    pub env: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{:.6000}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

#[track_caller]
pub fn step<'a>(run: &'a Value, name: &str) -> &'a Value {
    run["steps"].as_array().unwrap().iter().find(|step| step["name"] == name).unwrap()
}

#[track_caller]
pub fn output<'a>(run: &'a Value, name: &str) -> &'a Value {
    &step(run, name)["output"]
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

#[track_caller]
pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_alive(pid: &str) -> bool {
    let state = Ran::of(Command::new("ps").args(["-o", "stat=", "-p", pid.trim()])).stdout;
    !state.trim().is_empty() && !state.contains('Z')
}

/// Whether the sandbox can use a mount namespace on this machine.
pub fn has_namespaces() -> bool {
    static HAS: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        let tried = Command::new("unshare").args(["-Urm", "true"]).output();
        tried.is_ok_and(|tried| tried.status.success())
    });
    *HAS
}

/// A process that is killed when the test ends, however it does.
pub struct Background(pub Child);

impl Background {
    /// Reads its progress up to a line that has `text`. The rest is left in the pipe.
    pub fn until(&mut self, text: &str) -> Option<String> {
        let progress = BufReader::with_capacity(1, self.0.stderr.as_mut().unwrap());
        progress.lines().map_while(Result::ok).find(|line| line.contains(text))
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id() as i32), signal).unwrap();
    }

    pub fn code(mut self) -> Option<i32> {
        self.0.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

impl Project {
    /// A folder that is not a repository.
    pub fn plain() -> Self {
        let temp = tempfile::tempdir().unwrap();
        let home = temp.path().canonicalize().unwrap();
        let root = home.join("app");
        fs::create_dir(&root).unwrap();
        fs::write(home.join(".gitconfig"), "[user]\nname = Tester\nemail = tester@localhost\n")
            .unwrap();
        Self { _temp: temp, folder: root.clone(), home, root, env: Vec::new() }
    }

    pub fn repository() -> Self {
        let project = Self::plain();
        project.sh("git init -q -b main");
        project
    }

    /// A project with this workflow in `w.toml`.
    pub fn with_workflow(workflow: &str) -> Self {
        let project = Self::plain();
        project.write("w.toml", workflow);
        project
    }

    /// A shell library whose `add` broke `later` commits ago. Gives that commit too.
    pub fn broken(later: usize) -> (Self, String) {
        let project = Self::repository();
        project.write("lib.sh", "add() { echo $(($1 + $2)); }\n");
        project.write(
            "tests/add.sh",
            ". ./lib.sh\n[ \"$(add 2 3)\" = 5 ] || { echo 'add is wrong'; exit 1; }\n",
        );
        project.write("all.sh", "for t in tests/*.sh; do sh \"$t\" || exit 1; done\n");
        project.commit("Start");
        project.write("lib.sh", "add() { echo $(($1 - $2)); }\n");
        let culprit = project.commit("Tidy add");
        project.pad(later);
        (project, culprit)
    }

    /// Adds commits that change nothing of note.
    pub fn pad(&self, commits: usize) {
        self.sh(&format!("i=0; while [ $i -lt {commits} ]; do i=$((i+1)); echo $i >> notes; git add notes; git commit -qm \"Note $i\"; done"));
    }

    /// Configures an agent that reports `files` and then runs `action`. Its calls are listed in `~/calls`.
    pub fn agent(&self, files: &[&str], action: &str, more_config: &str) {
        let report = json!({
            "ready": true, "summary": "Fix it", "root_cause": "A slip.", "proposed_fix": "Undo the slip.",
            "pattern": "slip", "files": files, "constraints": [], "acceptance": ["It passes."],
            "verification": ["the tests"], "risk": "low", "ambiguities": [], "scopes": [],
        });
        self.write("../report.json", &report.to_string());
        self.write("../agent.sh", &format!(
            "cat > \"$HOME/$MENDLOOP_ROLE.prompt\"\necho $MENDLOOP_ROLE >> \"$HOME/calls\"\n\
             if [ $MENDLOOP_ROLE = triage ]; then exec cp \"$HOME/report.json\" \"$MENDLOOP_RESULT\"; fi\n\
             if [ $MENDLOOP_ROLE = review ]; then [ ! -e ~/review.sh ] || . ~/review.sh; exit; fi\n{action}\n"
        ));
        let script = self.home.join("agent.sh");
        let notes = if more_config.contains("sandbox") { "" } else { NOTES };
        self.write(
            "mendloop.toml",
            &format!(
                "{notes}{more_config}\n[agent]\nkind = 'command'\ncommand = ['sh', {script:?}]\n"
            ),
        );
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.env.push((name.into(), value.as_ref().display().to_string()));
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// A file's text, which is empty if it does not exist.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    pub fn commit(&self, message: &str) -> String {
        self.sh(&format!("git add -A && git commit -qm '{message}' && git rev-parse HEAD"))
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let real_home = std::env::home_dir().unwrap();
        command.current_dir(&self.folder).env_clear().stdin(Stdio::null());
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        // Where the toolchains that the tests use are.
        for (name, default) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            command
                .env(name, std::env::var_os(name).map_or(real_home.join(default), PathBuf::from));
        }
        command.envs(std::env::var_os("RUSTUP_TOOLCHAIN").map(|name| ("RUSTUP_TOOLCHAIN", name)));
        // Tests keep their notes in the home folder, which Landlock alone cannot open without the project in it.
        command.envs((!has_namespaces()).then_some(("MENDLOOP_SANDBOX", "off")));
        command.envs(self.env.iter().cloned());
        command
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Ran::of(self.command("sh").current_dir(&self.root).args(["-ec", script]))
            .exits(0)
            .stdout
            .trim()
            .to_owned()
    }

    /// Runs mendloop with arguments written as for a shell.
    pub fn mendloop(&self, arguments: &str) -> Ran {
        Ran::of(self.command(MENDLOOP).args(shlex::split(arguments).unwrap()))
    }

    #[track_caller]
    pub fn json(&self, arguments: &str, code: i32) -> Value {
        self.mendloop(&format!("--json {arguments}")).exits(code).json()
    }

    pub fn spawn(&self, arguments: &str) -> Background {
        let mut command = self.command(MENDLOOP);
        command.args(shlex::split(arguments).unwrap()).stdout(Stdio::null()).stderr(Stdio::piped());
        Background(command.spawn().unwrap())
    }

    /// The newest run's id.
    pub fn id(&self) -> String {
        text(&self.json("runs", 0)[0]["id"]).to_owned()
    }

    /// The newest run.
    pub fn latest(&self) -> Value {
        self.json(&format!("show {}", self.id()), 0)
    }

    /// Waits for a file to have a line, and gives its text.
    pub fn await_file(&self, path: &str) -> String {
        wait_for(path, || self.read(path).ends_with('\n'));
        self.read(path)
    }

    /// How many issues, repair branches and pull requests the local forge has.
    pub fn published(&self) -> [usize; 3] {
        let count = |shelf: &str| {
            self.root.join(".mendloop/forge").join(shelf).read_dir().map_or(0, Iterator::count)
        };
        [count("issues"), self.sh("git branch --list 'mendloop/*'").lines().count(), count("pulls")]
    }

    /// Whether anything that mendloop has stored holds this text.
    pub fn has_stored(&self, text: &str) -> bool {
        Ran::of(
            self.command("grep")
                .args(["-rqaF", "-D", "skip", "--", text])
                .arg(self.root.join(".mendloop/")),
        )
        .code
            == 0
    }
}
