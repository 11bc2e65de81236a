//! `serve`: schedules, reloading, stopping and restarting.

use nix::sys::signal::Signal;

use crate::project::{Background, Project, text, wait_for};

/// A server whose progress goes to `~/serve.log`, so that no pipe fills.
pub fn serve(project: &Project, flags: &str) -> Background {
    let log = std::fs::File::options()
        .create(true)
        .append(true)
        .open(project.home.join("serve.log"))
        .unwrap();
    let mut command = project.command(crate::project::MENDLOOP);
    command.args(["serve", "--listen", "127.0.0.1:0"]).args(flags.split_whitespace()).stderr(log);
    Background(command.spawn().unwrap())
}

fn scheduled(on: &str, steps: &str) -> Project {
    let project = Project::plain();
    project.write("workflows/job.toml", &format!("on.every = '1s'\n{on}\n{steps}"));
    project
}

const NOTE_TICK: &str =
    "[steps.note]\nenv.TICK = '{{ tick }}'\nrun = 'echo $TICK $MENDLOOP_RUN >> ticks'\n";

fn await_lines(project: &Project, file: &str, more: usize) {
    let before = project.read(file).lines().count();
    wait_for(file, || project.read(file).lines().count() >= before + more);
}

#[test]
fn each_tick_starts_one_run_with_its_own_time_across_kills_and_zones() {
    let mut project = scheduled("on.missed = 'all'\non.overlap = 'allow'", NOTE_TICK);
    for zone in ["Asia/Tokyo", "America/Lima", "UTC"] {
        project.set("TZ", zone);
        let _twins = [serve(&project, ""), serve(&project, "")];
        await_lines(&project, "ticks", 2);
    }
    let last = project.read("ticks");
    wait_for("a missed tick", || {
        project.mendloop("serve --once").exits(0).code == 0 && project.read("ticks") != last
    });
    let lines: std::collections::BTreeSet<String> =
        project.read("ticks").lines().map(str::to_owned).collect();
    let times: Vec<_> =
        lines.iter().map(|line| humantime::parse_rfc3339(&line[..20]).unwrap()).collect();
    assert!(
        times.windows(2).all(|pair| pair[1].duration_since(pair[0]).unwrap().as_secs() == 1),
        "{lines:#?}"
    );
    assert_eq!(project.json("runs --limit 1000", 0).as_array().unwrap().len(), times.len());
}

#[test]
fn a_run_that_waits_for_a_person_does_not_hold_up_the_next_tick() {
    let project = scheduled(
        "",
        &format!(
            "{NOTE_TICK}[steps.ask]\nuses = 'approval'\nneeds = ['note']\n[steps.after]\nneeds = ['ask']\nrun = 'echo $PPID > driver'"
        ),
    );
    let server = serve(&project, "");
    await_lines(&project, "ticks", 3);
    let first = text(&project.json("inbox", 0)[0]["id"]).to_owned();
    project.mendloop(&format!("approve {first}")).exits(0).says("The server");
    assert_eq!(project.await_file("driver").trim(), server.0.id().to_string());
}

#[test]
fn a_broken_edit_keeps_the_last_good_workflow_and_a_good_one_replaces_it() {
    let project = scheduled("", NOTE_TICK);
    let _server = serve(&project, "");
    await_lines(&project, "ticks", 1);
    project.write("workflows/job.toml", "on.every = '1s'\n[steps.note]\nrn = 'true'");
    wait_for("the notice", || {
        project.read("../serve.log").contains("job.toml:3: unknown key `rn`")
    });
    await_lines(&project, "ticks", 2);
    project.write("workflows/job.toml", "on.every = '1s'\n[steps.note]\nrun = 'echo > new'");
    project.await_file("new");
}

#[test]
fn sigterm_lets_a_running_step_finish_and_starts_no_other() {
    let project = scheduled(
        "",
        "[steps.slow]\nrun = 'echo >> began; until [ -e go ]; do sleep 0.02; done'\n[steps.next]\nneeds = ['slow']\nrun = 'echo >> next'",
    );
    let server = serve(&project, "--grace 1m --log-json");
    project.await_file("began");
    server.signal(Signal::SIGTERM);
    wait_for("the notice", || project.read("../serve.log").contains("Stopping."));
    project.write("go", "");
    assert_eq!(server.code(), Some(0));
    assert_eq!(project.read("next"), "");
    assert!(
        project
            .read("../serve.log")
            .lines()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok())
    );
    project.mendloop("resume").exits(0);
    assert_eq!((project.read("began"), project.read("next")), ("\n".into(), "\n".into()));
}

#[test]
fn a_run_submitted_while_a_server_recovers_runs_once_and_in_its_own_process() {
    let project = Project::with_workflow("[steps.note]\nrun = 'echo $MENDLOOP_RUN $WHO >> ran'");
    let _server = serve(&project, "");
    let commands: Vec<_> = (0..8)
        .map(|n| {
            let mut command = project.command(crate::project::MENDLOOP);
            command.args(["run", "w.toml", "--key", &(n / 2).to_string()]).env("WHO", "cli");
            Background(
                command
                    .stdout(std::process::Stdio::null())
                    .stderr(std::process::Stdio::null())
                    .spawn()
                    .unwrap(),
            )
        })
        .collect();
    commands.into_iter().for_each(|command| assert_eq!(command.code(), Some(0)));
    assert_eq!(
        project.read("ran").lines().map(|line| line.ends_with(" cli")).collect::<Vec<_>>(),
        [true; 4]
    );
}

#[test]
fn doctor_warns_of_a_schedule_until_something_serves_it() {
    let project = scheduled("", NOTE_TICK);
    let is_warned = || project.mendloop("doctor --quick").stdout.contains("nothing serves job");
    assert!(is_warned());
    let _server = serve(&project, "");
    await_lines(&project, "ticks", 1);
    assert!(!is_warned());
}

#[test]
fn schedule_previews_times_and_a_bad_line_is_placed() {
    let project = Project::with_workflow(
        "on.cron = '30 2 * * *'\non.timezone = 'america/new_york'\n[steps.a]\nrun = 'true'",
    );
    let ran =
        project.mendloop("schedule w.toml --from 2027-03-13T00:00:00-05:00 --count 2").exits(0);
    assert_eq!(ran.stdout, "2027-03-13T07:30:00Z\n2027-03-14T07:00:00Z\n");
    project.write("w.toml", "\non.cron = '0 25 * * *'\n[steps.a]\nrun = 'true'");
    project.mendloop("check w.toml").exits(2).says("w.toml:2: `25` is not a valid hour");
}
