//! Live sources: logs that are written and rotated, a polled command, and the forge.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::incidents::{incidents, ingest, only, runs, total};
use crate::project::*;
use crate::serving::serve;

/// A project that counts what `source` yields, and queues no run for it.
fn watching(source: &str) -> Project {
    let project = Project::plain();
    project.write("mendloop.toml", &format!("[intake]\nper_day = 0\n[[source]]\n{source}\n"));
    project.sh("mkdir logs");
    project
}

fn logs(glob: &str) -> Project {
    watching(&format!("kind = 'log'\npath = '{glob}'\nevery = '20ms'"))
}

fn open(project: &Project, path: &str) -> File {
    File::options().create(true).append(true).open(project.root.join(path)).unwrap()
}

fn record(number: usize) -> String {
    format!(
        "2026-03-01 10:00:00,000 INFO shop: order {number}\n\
         2026-03-01 10:00:00,001 ERROR shop: order {number} failed\n\
         Traceback (most recent call last):\n  File \"/srv/shop.py\", line 2, in unit_price\n    \
         return total / quantity\nZeroDivisionError: division by zero\n"
    )
}

fn log(project: &Project, path: &str, numbers: std::ops::Range<usize>) {
    open(project, path).write_all(numbers.map(record).collect::<String>().as_bytes()).unwrap();
}

#[track_caller]
fn counts(project: &Project, expected: u64) {
    project.mendloop("serve --once").exits(0);
    assert_eq!(total(project), expected);
}

/// Rotates as logrotate does: by renaming, or by copying and truncating.
fn rotate(project: &Project, copies: bool) {
    let path = |age: usize| project.root.join(format!("logs/app.log.{age}"));
    for age in (1..(1..).find(|age| !path(*age).exists()).unwrap()).rev() {
        std::fs::rename(path(age), path(age + 1)).unwrap();
    }
    let live = project.root.join("logs/app.log");
    if copies {
        std::fs::copy(&live, path(1)).unwrap();
        File::create(&live).unwrap();
    } else {
        std::fs::rename(&live, path(1)).unwrap();
    }
}

#[test]
fn a_log_that_is_written_and_rotated_while_the_server_is_killed_20_times_is_counted_exactly() {
    let project = logs("logs/*.log");
    counts(&project, 0);
    let is_over = AtomicBool::new(false);
    let write = || {
        let mut random = fastrand::Rng::with_seed(5);
        let mut written = 0;
        while !is_over.load(Ordering::Relaxed) {
            let text = record(written);
            let mut file = open(&project, "logs/app.log");
            let (first, rest) = text.as_bytes().split_at(random.usize(..text.len()));
            file.write_all(first).unwrap();
            std::thread::sleep(Duration::from_millis(random.u64(..12)));
            file.write_all(rest).unwrap();
            written += 1;
            if random.usize(..25) == 0 {
                rotate(&project, random.bool());
            }
        }
        written as u64
    };
    let written = std::thread::scope(|scope| {
        let writer = scope.spawn(write);
        let kills = scope.spawn(|| {
            let mut random = fastrand::Rng::with_seed(6);
            for kill in 0..20 {
                let before = total(&project);
                let _servers = Vec::from_iter((0..=kill % 2).map(|_| serve(&project, "")));
                wait_for("progress", || total(&project) > before);
                std::thread::sleep(Duration::from_millis(random.u64(..60)));
            }
        });
        let killed = kills.join();
        is_over.store(true, Ordering::Relaxed);
        killed.unwrap();
        writer.join().unwrap()
    });
    assert!(project.root.join("logs/app.log.3").exists());
    counts(&project, written);
    assert_eq!(only(&project)["count"], written);
}

#[test]
fn reading_goes_on_through_every_kind_of_rotation_whichever_files_the_glob_names() {
    let rotations = [
        "mv app.log app.log.1",
        "cp app.log app.log.1; : > app.log",
        "gzip -c app.log > app.log.1.gz; rm app.log",
        "gzip -c app.log > app.log-20260301.gz; : > app.log",
        "mv app.log app-2026-03-01.bak",
    ];
    for glob in ["logs/app.log", "logs/*"] {
        for rotation in rotations {
            let project = logs(glob);
            log(&project, "logs/app.log", 0..10);
            counts(&project, 10);
            log(&project, "logs/app.log", 10..13);
            project.sh(&format!("cd logs; {rotation}"));
            // The new log is already longer than the old one was.
            log(&project, "logs/app.log", 13..40);
            counts(&project, 40);
            counts(&project, 40);
        }
    }
}

#[test]
fn a_copy_is_not_read_twice_even_if_its_original_was_read_further() {
    let project = logs("logs/app.log*");
    log(&project, "logs/app.log", 0..10);
    project.sh("cp logs/app.log logs/app.log.1");
    log(&project, "logs/app.log", 10..12);
    counts(&project, 12);
    project.write("logs/app.log", &record(12));
    counts(&project, 13);
    // With no copy, what was not read is gone, and reading goes on from the new start.
    project.write("logs/app.log", &(record(20) + &record(21)));
    counts(&project, 15);
}

#[test]
fn half_a_line_waits_for_its_end_and_one_past_the_limit_is_skipped() {
    let project = logs("logs/*.log");
    let mut file = open(&project, "logs/app.log");
    write!(file, "{}\n{{\"level\":50,\"msg\":\"no ro", json!({"level": 50, "msg": "no route"}))
        .unwrap();
    counts(&project, 1);
    writeln!(file, "ute\"}}").unwrap();
    counts(&project, 2);
    writeln!(file, "{}\n{}", "x".repeat(5 << 20), json!({"level": 50, "msg": "no route"})).unwrap();
    project.mendloop("serve --once").exits(0).says("line 3: skipped");
    assert_eq!(only(&project)["count"], 3);
}

#[test]
fn older_rotations_are_left_and_from_end_skips_only_what_was_there_first() {
    let project = logs("logs/*.log");
    log(&project, "logs/app.log.1", 0..5);
    log(&project, "logs/app.log", 5..7);
    counts(&project, 2);

    let project = watching("kind = 'log'\npath = 'logs/*.log'\nfrom = 'end'");
    log(&project, "logs/app.log", 0..5);
    counts(&project, 0);
    log(&project, "logs/app.log", 5..6);
    log(&project, "logs/later.log", 6..8);
    counts(&project, 3);
}

#[test]
fn mendloops_own_output_in_a_watched_log_starts_no_repair() {
    let project = Project::plain();
    project.write(
        "mendloop.toml",
        "[intake]\nthreshold = 1\nevidence = false\n[[source]]\nkind = 'log'\npath = '*.log'\n",
    );
    // Its own stderr is never read, whatever is in it.
    log(&project, "serve.log", 0..3);
    let mut server = project.command(MENDLOOP);
    Ran::of(server.args(["serve", "--once"]).stderr(open(&project, "serve.log"))).exits(0);
    project.sh("rm serve.log");

    // Through a pipe or a journal, its lines are known by their look.
    let traced = json!({"level": "ERROR", "message": "cannot drive a run", "target": "mendloop_repair::intake"});
    let own = format!(
        "[   4.3s] ValueError: bad\n2026-03-01T10:00:00.000000Z ERROR mendloop::serve: cannot tick\n{traced}\n"
    );
    project.write("piped.log", &own);
    counts(&project, 0);
    assert_eq!(runs(&project), 0);
    log(&project, "piped.log", 0..1);
    project.mendloop("serve --once");
    assert!(
        incidents(&project)
            .iter()
            .any(|incident| text(&incident["title"]).contains("ZeroDivision"))
    );
}

#[test]
fn a_source_that_keeps_failing_is_one_notice_and_no_repair() {
    let project = Project::plain();
    project.write("mendloop.toml", "[[source]]\nkind = 'command'\nname = 'queue'\ncommand = 'echo down at $(date +%N) >&2; exit 7'\n");
    let polls = [(); 3].map(|()| project.mendloop("serve --once").exits(1).says("exit code 7"));
    assert_eq!(polls.map(|poll| poll.stderr.contains("said once")), [true, false, false]);
    let notice = only(&project);
    assert_eq!(
        (&notice["kind"], &notice["count"], runs(&project)),
        (&json!("notice"), &json!(3), 0)
    );
}

#[test]
fn repairs_that_fail_on_mendloops_own_set_up_are_one_notice_and_no_repair() {
    // Outside a repository, no repair can start.
    let project = Project::plain();
    let crash = |reason| json!({"reason": reason, "error_kind": "Crash", "retry_exhausted": true});
    ingest(&project, ["no route", "full disk", "bad total"].map(crash));
    let said = [(); 2].map(|()| project.mendloop("serve --once").stderr).concat();
    assert_eq!(said.matches("said once").count(), 1, "{said}");
    let notices = project.json("incidents --kind notice", 0);
    assert_eq!((notices.as_array().unwrap().len(), &notices[0]["count"]), (1, &json!(3)));
    assert_eq!((incidents(&project).len(), runs(&project)), (4, 3));
}

#[test]
fn a_polled_command_counts_a_record_with_a_time_or_an_id_once_and_any_other_each_time() {
    let project = watching("kind = 'command'\ncommand = 'echo $MENDLOOP_SINCE >> since; cat out'");
    project.write("out", &(record(1) + &record(1)));
    counts(&project, 2);
    project.write("out", &(record(1) + &record(1) + &record(2)));
    counts(&project, 3);
    project.write(
        "out",
        &format!("{:#}", json!([{"reason": "stuck", "id": "7"}, {"reason": "still down"}])),
    );
    counts(&project, 5);
    counts(&project, 6);
    let since = project.read("since");
    assert!(since.lines().count() == 4 && since.lines().is_sorted_by(|a, b| a < b), "{since}");
}

#[test]
fn a_mistake_in_a_source_is_named() {
    for (source, said) in [
        ("kind = 'log'", "needs a `path`"),
        ("kind = 'tail'\npath = 'a'", "choose from log"),
        ("kind = 'log'\npath = 'a/***'", "not a glob"),
        ("kind = 'command'\ncommand = 'x'\npath = 'a'", "only for a source of kind `log`"),
        ("kind = 'command'\ncommand = []", "needs a `command`"),
        ("kind = 'actions'\n[[source]]\nkind = 'actions'", "two sources are called"),
    ] {
        watching(source).mendloop("incidents").exits(2).says(said).says("mendloop.toml:");
    }
}
