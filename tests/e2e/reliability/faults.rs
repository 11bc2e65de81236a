//! The machine's own faults. Each gets a clear message, and the work goes on once it is gone.

use mendloop_state::{Commit, LocalStore, RunId, Store, Table, Write};

use crate::project::{MENDLOOP, Project, Ran, text};

const ASKS: &str =
    "[steps.ask]\nuses = 'approval'\n[steps.after]\nneeds = ['ask']\nrun = 'echo >> after'";

/// Runs a script with mounts of its own, in which `m` is mendloop.
fn with_mounts(project: &Project, script: &str) -> Ran {
    let script = format!("m() {{ '{MENDLOOP}' \"$@\"; }}\n{script}");
    Ran::of(project.command("unshare").args(["-rm", "sh", "-c", &script]))
}

const FILLS: &str = "[steps.before]\nrun = 'echo >> before'\n\
    [steps.fill]\nneeds = ['before']\nrun = 'if mkdir once 2>&-; then cat /dev/zero > .mendloop/filler 2>&- || true; fi; seq 9999'\n\
    [steps.after]\nneeds = ['fill']\nrun = 'echo >> after'";
const SMALL_DISK: &str = "mkdir .mendloop; mount -t tmpfs -o size=16m none .mendloop";

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_is_named_and_the_run_goes_on_when_there_is_room() {
    let project = Project::with_workflow(FILLS);
    // The disk may refuse the step's log, which fails the step, or the commit after it.
    let script = format!(
        "{SMALL_DISK}; m run w.toml; echo first $?; rm .mendloop/filler\n\
         m resume; test -e after || m retry $(m runs | awk 'NR == 2 {{ print $1 }}')"
    );
    let ran = with_mounts(&project, &script);
    ran.exits(0).says("No space left on device").says("first 1");
    assert_eq!([project.read("before"), project.read("after")], ["\n", "\n"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_server_outlives_a_full_disk() {
    let project = Project::plain();
    project.write("workflows/w.toml", &format!("on.every = '1s'\n{FILLS}"));
    let script = format!(
        "{SMALL_DISK}; '{MENDLOOP}' serve --listen 127.0.0.1:0 2> log & server=$!\n\
 await() {{ n=0; until \"$@\" || [ $((n += 1)) -gt 600 ]; do sleep 0.1; done; }}\n\
 await grep -q 'No space left' log; rm .mendloop/filler; await test -e after; kill $server; wait $server; cat log"
    );
    let ran = with_mounts(&project, &script);
    let ran = ran.says("No space left on device").says("Stopped.");
    assert!(!project.read("after").is_empty(), "{ran:?}");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_read_only_folder_is_named_and_nothing_is_acknowledged() {
    let project = Project::with_workflow(ASKS);
    project.mendloop("run w.toml").exits(3);
    let approve = format!("approve {}", project.id());
    let ran =
        with_mounts(&project, &format!("mount --bind -o ro .mendloop .mendloop; m {approve}"));
    ran.exits(1).says("mendloop/store").says("Read-only file system");
    project.mendloop(&approve).exits(0);
}

#[tokio::test]
async fn a_damaged_record_is_named_and_does_not_stop_other_runs() {
    let project = Project::with_workflow(ASKS);
    let ids = [(); 3].map(|()| text(&project.json("run w.toml", 3)["id"]).to_owned());
    project.mendloop(&format!("approve --no-wait {}", ids.join(" "))).exits(0);
    let store: std::sync::Arc<dyn Store> =
        std::sync::Arc::new(LocalStore::open(&project.root.join(".mendloop/store")).await.unwrap());
    let mut commit = Commit::default();
    let run = RunId::parse(&ids[0]).unwrap();
    let not_an_entry = store.get(Table::Runs, &ids[0]).await.unwrap().unwrap();
    commit.write(Write::Append { run, position: 1, entry: not_an_entry });
    commit.put_raw(Table::Runs, &ids[1], vec![1, 255, 255]);
    store.commit(commit).await.unwrap();
    drop(store);
    tokio::task::yield_now().await;

    project.mendloop("resume").exits(1).says("damaged").says(&ids[0]).says(&ids[1]);
    assert_eq!(project.json(&format!("show {}", ids[2]), 0)["status"], "succeeded");
    project.mendloop("runs").exits(0).says(&ids[2]);
}

#[test]
fn a_store_from_a_later_release_is_refused_and_left_as_it_is() {
    let project = Project::with_workflow(ASKS);
    project.mendloop("run w.toml").exits(3);
    let format = project.read(".mendloop/store/format");
    let sum = || project.sh("cat .mendloop/store/sled/db | cksum");
    let before = sum();
    project.write(".mendloop/store/format", "200\n");
    project.mendloop("resume").exits(1).says("format 200").says("upgrade mendloop");
    assert_eq!(sum(), before);
    project.write(".mendloop/store/format", &format);
    project.mendloop("resume").exits(3);
}

#[test]
fn a_very_long_path_and_a_stale_socket_are_no_obstacle() {
    let mut project = Project::plain();
    project.root = project.root.join("long-name".repeat(20)).join("x".repeat(200));
    project.folder = project.root.clone();
    project.write("w.toml", "[steps.hang]\nrun = 'if mkdir once; then echo > hung; sleep 60; fi'");
    let owner = project.spawn("run w.toml");
    project.await_file("hung");
    assert_eq!(project.latest()["status"], "running");
    drop(owner);
    project.write(".mendloop/store/socket", "stale");
    project.mendloop("resume").exits(0);
}

#[test]
fn a_deleted_worktree_and_stale_git_locks_do_not_stop_a_repair() {
    for damage in [
        "rm -rf \"$(cat ../worktree)\"",
        "for clone in $(find ../.local -name HEAD -type f); do touch $clone.lock $(dirname $clone)/index.lock; done",
    ] {
        let (project, _) = Project::broken(1);
        project.agent(&["lib.sh"], "if mkdir \"$HOME/once\"; then pwd > \"$HOME/worktree\"; sleep 60; fi; echo 'add() { echo $(($1 + $2)); }' > lib.sh", "");
        let fixing = project.spawn("fix --yes -- sh tests/add.sh");
        project.await_file("../worktree");
        drop(fixing);
        project.sh(damage);
        project.mendloop("resume").exits(0);
        assert_eq!(project.published(), [1, 1, 1]);
    }
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_that_jumps_neither_strands_a_run_nor_repeats_a_step() {
    let project = Project::with_workflow(ASKS);

    let at = |offset: &str, arguments: &str| {
        Ran::of(
            project
                .command("faketime")
                .env("DONT_FAKE_MONOTONIC", "1")
                .args(["-f", offset, MENDLOOP])
                .args(arguments.split(' ')),
        )
    };
    at("+400d", "run w.toml").exits(3);
    project.mendloop(&format!("approve --no-wait {}", project.id())).exits(0);
    project.mendloop("serve --once").exits(0);
    assert_eq!(project.read("after"), "\n");

    project.write("nap.toml", "[steps.nap]\nuses = 'sleep'\nwith.duration = '3h'\n[steps.after]\nneeds = ['nap']\nrun = 'echo >> woke'");
    project.mendloop("run nap.toml").exits(3);
    for (offset, woke) in [("-5h", ""), ("+4h", "\n"), ("-5h", "\n")] {
        at(offset, "serve --once").exits(0);
        assert_eq!(project.read("woke"), woke);
    }
}
