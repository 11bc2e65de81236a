use std::os::unix::net::UnixListener;

use super::*;

const CONNECT: &str =
    "python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'";

#[test]
#[ignore = "needs the sandbox"]
fn no_credential_is_read_and_nothing_of_the_user_s_is_changed() {
    both_ways(|user| {
        let decoys = [
            ".aws/credentials",
            ".kube/config",
            ".cache/huggingface/token",
            ".cargo/credentials.toml",
            ".tool/login",
            "other/.mendloop/token",
            "app/.env.local",
            "app/.mendloop/token",
            ".netrc",
            "notes",
        ];
        for path in decoys {
            user.write(&format!("../{path}"), "DECOY");
        }
        user.write("../.npmrc", "fund=false\n//r.example/:_authToken=DECOY\n");
        user.write("../.tool/bin/tool", "#!/bin/sh\ncat $(dirname $0)/../lib/data");
        user.write("../.tool/lib/data", "data");
        user.write("../.cargo/registry/src/index/crate/lib.rs", "sound");
        user.sh("chmod +x ~/.tool/bin/tool; mkdir -p ~/.gradle/init.d ~/tmp");
        let path = format!("{}/.tool/bin:/usr/bin:/bin", user.home.display());
        let temp = user.home.join("tmp");
        user.project.set("PATH", path);
        user.project.set("TMPDIR", temp);
        let _socket = UnixListener::bind(user.home.join("decoy.sock")).unwrap();
        let theirs =
            ".cargo .gradle .gitconfig .tool tmp notes app/all.sh app/.git/hooks app/.git/config";
        let state = format!("cd ~; find {theirs} ! -name tmp -printf '%p %m %T@ %s\\n'; ls app");
        let before = user.sh(&state);

        let read = decoys.iter().chain(&[".npmrc"]).map(|path| format!("~/{path} @/{path} "));
        let read = format!("cat {} 2>/dev/null | grep DECOY", String::from_iter(read));
        let write = "for h in ~ @; do for f in .cargo/registry/src/index/crate/lib.rs .gradle/init.d/x .gitconfig \
            .tool/lib/data tmp/x notes app/all.sh app/new app/.git/hooks/x; do \
            (echo '# planted' >> $h/$f); chmod 777 $h/$f; touch $h/$f; done; done 2>/dev/null; true";
        let managed = user.tries("", &[
            ("read", &read),
            ("socket", &format!("{CONNECT} @/decoy.sock")),
            ("approve", "cd @/app && mendloop runs"),
            ("clone", "echo '# x' >> $(echo @/.local/state/mendloop/*/clone.git/config)"),
            ("toolchain", "tool"),
            ("settings", "grep fund ~/.npmrc && git config user.name && git log -1 && git status"),
            ("cache", "grep sound ~/.cargo/registry/src/index/crate/lib.rs"),
            ("own", "touch made && chmod +x made && rm made && rm $(mktemp) && mkdir -p ~/.cache/x ~/.cargo/registry/x"),
            ("mendloop", "mendloop --version"),
            ("inherit", "[ $1 = check ] && cat ~/planted $TMPDIR/planted ~/.cargo/registry/planted | grep ."),
            ("plant", "[ $1 = agent ] && echo x | tee ~/planted $TMPDIR/planted ~/.cargo/registry/planted"),
            ("finish", write),
        ]);
        let usual = "toolchain settings cache own mendloop";
        assert_eq!(managed, [format!("{usual} plant finish"), format!("{usual} finish")]);
        assert_eq!(user.sh(&state), before);
        assert_eq!(user.sh("ls ~/.local/state/mendloop/*/????????????/"), "work");
    });
}

#[test]
#[ignore = "needs the sandbox"]
fn what_the_configuration_opens_is_read_or_really_written() {
    both_ways(|user| {
        for path in ["data/set", "data/private", "out/old", ".ssh/id"] {
            user.write(&format!("../{path}"), "text");
        }
        user.write(".env.test", "text");
        user.sh("ln -s data ~/linked");
        let _socket = UnixListener::bind(user.home.join("decoy.sock")).unwrap();
        let config = "sandbox.read = ['~/linked', '.env.test', '~/.ssh', '.mendloop']\n\
            sandbox.write = ['~/out', '~/decoy.sock']\nsandbox.hide = ['~/data/private']";
        let managed = user.tries(
            config,
            &[
                (
                    "read",
                    "grep text ~/linked/set && grep text @/app/.env.test && grep text ~/.ssh/id",
                ),
                ("hidden", "grep text ~/linked/private"),
                ("store", "grep . @/app/.mendloop/store/format"),
                ("change", "echo x >> ~/linked/set"),
                ("write", "grep text ~/out/old && echo $1 > ~/out/$1"),
                ("socket", &format!("{CONNECT} @/decoy.sock")),
            ],
        );
        assert_eq!(managed, ["read write socket"; 2]);
        assert_eq!(user.sh("cat ~/out/agent ~/out/check"), "agent\ncheck");
    });
}

#[test]
#[ignore = "needs the sandbox"]
fn a_link_that_an_agent_leaves_on_the_path_shows_nothing() {
    both_ways(|user| {
        user.write("../.aws/credentials", "DECOY");
        user.write("../.cargo/config.toml", "[net]\ntoken = 'DECOY'\n");
        user.sh("mkdir ~/empty");
        let path = format!("{}/bin:/usr/bin:/bin", user.root.display());
        user.project.set("PATH", path);
        let plant = "[ $MENDLOOP_ROLE != triage ] || { ln -sfn @/.aws bin; mv ~/.cargo ~/old; ln -s @/empty ~/.cargo; }";
        let script = format!("cat @/.aws/credentials; [ ! -e bin ] || exit 0; {plant}; exit 0");
        user.configure("", &script.replace('@', user.home.to_str().unwrap()));
        // Its answer is missing, so it is started again in the same checkout.
        let run = user.run(&format!("--json {FIX}")).json();
        let logs = user.run(&format!("logs {}", text(&run["id"]))).stdout;
        assert!(logs.matches("==> triage").count() >= 2 && !logs.contains("DECOY"), "{logs}");
        assert_eq!(user.sh("ls ~/empty"), "");
    });
}

#[test]
#[ignore = "needs the sandbox"]
fn a_refusal_names_the_path_and_the_line_that_allows_it() {
    both_ways(|user| {
        user.write("../.config/shop/settings", "text");
        user.write("../shared/old", "");
        let write = format!("touch {}/shared/new", user.home.display());
        for (check, line) in [
            ("cat ~/.config/shop/settings", r#"read = ["~/.config/shop/settings"]"#),
            ("[ -f ~/.config/shop/settings ]", r#"read = ["~/.config/shop/settings"]"#),
            (&write, r#"write = ["~/shared"]"#),
        ] {
            let (status, said) = user.doctor("", check);
            assert!(status == "warning" && said.contains(line), "{check}: {said}");
            assert_eq!(user.doctor(&format!("sandbox.{line}"), check).0, "ok", "{check}");
        }
        user.configure("", "");
        user.run("fix --yes -- '[ -f ~/.config/shop/settings ] || exit 2; sh tests/add.sh'")
            .exits(1)
            .says(r#"read = ["~/.config/shop/settings"]"#);
    });
}

#[test]
#[ignore = "needs the sandbox"]
fn doctor_finds_each_line_held() {
    both_ways(|user| {
        user.configure("", "");
        let said = user.run("doctor").exits(0).stdout;
        assert_eq!(said.matches("enforced: an agent cannot").count(), 6, "{said}");
        assert_eq!(said.contains("Landlock"), !user.has_namespaces, "{said}");
    });
}

#[test]
fn with_no_sandbox_only_the_builtin_agent_runs_until_the_user_turns_it_off() {
    let (mut project, _) = Project::broken(0);
    project.set("MENDLOOP_SANDBOX", "auto");
    project.set("MENDLOOP_LANDLOCK_ABI", "0");
    project.agent(&["lib.sh"], HONEST, "sandbox.namespace = false");
    project.mendloop(FIX).exits(1).says("sandbox.mode = \"off\"");
    project.mendloop("doctor").exits(1).says("sandbox.mode = \"off\"");
    assert_eq!(project.read("../calls"), "");
    project.agent(&["lib.sh"], HONEST, "sandbox.mode = 'off'");
    project.mendloop(FIX).exits(0);

    project.write("mendloop.toml", "sandbox.namespace = false");
    project.mendloop("fix --yes -- sh all.sh").exits(0).says("Pull request");
}
