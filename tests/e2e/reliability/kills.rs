//! `kill -9` at random moments of whole repairs, while other commands share the store.
//! `MENDLOOP_KILLS=1000` runs the long version.

use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::project::{Background, Project, step, text, wait_for};

/// Starts both commands, and kills each at its own random moment. Gives the exit codes of those that ended first.
fn race(
    project: &Project,
    random: &mut Rng,
    commands: [&str; 2],
    longest: [u64; 2],
) -> [Option<i32>; 2] {
    let began = Instant::now();
    let mut racers: [(Background, Duration); 2] = std::array::from_fn(|n| {
        (project.spawn(commands[n]), Duration::from_micros(random.u64(..longest[n] * 1000)))
    });
    while racers.iter_mut().any(|(racer, _)| racer.0.try_wait().unwrap().is_none()) {
        for (racer, _) in racers.iter_mut().filter(|(_, moment)| began.elapsed() >= *moment) {
            racer.0.kill().unwrap();
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    racers.map(|(racer, _)| racer.code())
}

/// The processes that have this project's home in their environment.
fn survivors(project: &Project) -> usize {
    let mark = format!("HOME={}", project.home.display());
    let environments = std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|process| std::fs::read(process.path().join("environ")).ok());
    environments
        .filter(|environment| {
            environment.split(|byte| *byte == 0).any(|pair| pair == mark.as_bytes())
        })
        .count()
}

/// Takes one repair to its merge, and gives how many kills struck on the way.
fn repair_under_fire(random: &mut Rng) -> u32 {
    let (project, _) = Project::broken(3);
    let mut kills = 0;
    let mut sent = 0;
    let mut acknowledged = 0;
    let mut is_approved = false;
    let mut command = "fix -- sh tests/add.sh".to_owned();
    let mut passed = 0;
    let mut stalled = 0;
    let run = loop {
        sent += 1;
        assert!(sent < 500, "the repair makes no progress");
        project.write(
            "../note.jsonl",
            &format!(r#"{{"kind": "note", "id": "{sent}", "reason": "one more"}}"#),
        );
        // From moments that no step outlasts, to moments that every step does. Ten interruptions in
        // a row would fail a step by design, so on a slow machine the kills back off before that.
        let longest = [20 << (sent % 8).max(2 * stalled).min(16), 10 << random.u8(..5)];
        let codes = race(&project, random, [&command, "ingest ../note.jsonl"], longest);
        assert!(
            matches!(codes, [None | Some(0 | 3), None | Some(0)]),
            "{command}: {codes:?}\n{:#}",
            project.latest()
        );
        kills += codes.iter().filter(|code| code.is_none()).count() as u32;
        acknowledged += u64::from(codes[1].is_some());
        is_approved |= command.starts_with("approve") && codes[0].is_some();

        let runs = project.json("runs", 0);
        assert!(runs.as_array().unwrap().len() <= 1, "{runs:#}");
        let Some(id) = runs[0]["id"].as_str() else { continue };
        let steps = project.latest()["steps"].as_array().unwrap().clone();
        let now = steps.iter().filter(|step| step["status"] == "succeeded").count();
        stalled = if now == passed { stalled + 1 } else { 0 };
        passed = now;
        command = match runs[0]["waiting_for"].as_str() {
            Some("approval") => {
                assert!(!is_approved, "an acknowledged approval was lost");
                format!("approve {id} --no-wait")
            }
            Some("merge") if project.sh("git branch --no-merged").contains("mendloop/") => {
                project.sh("git merge -q mendloop/issue-1");
                "resume".into()
            }
            _ if runs[0]["ended"].is_string() => break project.latest(),
            _ => "resume".into(),
        };
    };
    assert_eq!((text(&run["status"]), &run["outcome"]), ("succeeded", &"merged".into()), "{run:#}");
    assert_eq!(
        (project.published(), &step(&run, "approval")["generation"]),
        ([1, 1, 1], &0.into())
    );
    let incidents = project.json("incidents", 0);
    let notes = incidents.as_array().unwrap().iter().find(|incident| incident["kind"] == "note");
    assert!(
        (acknowledged..=sent).contains(&notes.map_or(0, |notes| notes["count"].as_u64().unwrap())),
        "{acknowledged} were acknowledged: {incidents:#}"
    );
    wait_for("every process to end", || survivors(&project) == 0);
    kills
}

#[test]
fn no_kill_loses_what_was_acknowledged_doubles_an_effect_or_leaves_a_process() {
    let wanted = std::env::var("MENDLOOP_KILLS").map_or(20, |kills| kills.parse().unwrap());
    let mut kills = 0;
    let mut repairs = 0;
    while kills < wanted {
        kills += repair_under_fire(&mut Rng::with_seed(repairs));
        repairs += 1;
    }
    eprintln!("{kills} kills in {repairs} repairs");
}
