//! `examples/calculator`, through its Makefile, with a scripted agent in the model's place.

use super::proxy::Fault;
use super::site::Site;
use crate::project::*;

super::on_forges!([local, github, gitea][the_small_loop_survives_crashes_and_lost_replies]);

/// Knows the three tasks. While `~/stall` exists, it stops halfway through its edit.
const AGENT: &str = r#"
case $(cat "$HOME/action.prompt") in
  *"Refuse division"*) name=zero; sign=/; code='lambda a, b: a / b if b else float("zero")'; test='self.assertRaises(ValueError, calculate, 1, "/", 0)';;
  *"Add modulo"*) name=modulo; sign=%; code=operator.mod; test='self.assertEqual(calculate(7, "%", 4), 3)';;
  *) name=power; sign=^; code=operator.pow; test='self.assertEqual(calculate(2, "^", 10), 1024)';;
esac
[ -e test_$name.py ] && echo kept > ~/kept
printf 'import unittest\nfrom calculator import calculate\nclass T(unittest.TestCase):\n  def test(self): %s\n' "$test" > test_$name.py
if [ -e ~/stall ]; then echo > ~/stalled; sleep 600; fi
git show HEAD:calculator.py | awk -v line="    \"$sign\": $code," '/^}/ { print line } { print }' > new.py
mv new.py calculator.py
"#;

fn the_small_loop_survives_crashes_and_lost_replies(site: Site) {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/calculator");
    site.push("main", &format!("git rm -rq .; cp -r {example}/. .; rm mendloop.toml"));
    site.pull();
    // The example's own configuration, with this forge and this agent.
    let own = std::fs::read_to_string(format!("{example}/mendloop.toml")).unwrap();
    let mut config: toml::Table = own.parse().unwrap();
    config.retain(|table, _| table != "agent" && table != "forge");
    site.agent(&["calculator.py"], AGENT, &format!("{config}\n[forge]\n{}", site.forge));
    let make = |target: &str| {
        Ran::of(site.command("make").args([target, &format!("MENDLOOP={MENDLOOP}")]))
    };
    let crash_after = |request: &str, command: &str| {
        if let Some(host) = &site.host {
            host.proxy.inject(request, 1, Fault::Hold);
            host.proxy.kill(site.spawn(command));
        }
    };
    let lose = |request: &str| {
        site.host.iter().for_each(|host| host.proxy.inject(request, 1, Fault::LoseReply))
    };

    site.mendloop("ingest tasks.jsonl").exits(0);
    crash_after("POST /issues", "next --until issue");
    lose("POST /issues");
    make("setup").exits(0);
    make("setup").exits(0);
    let titles: Vec<String> = site.issues().into_iter().map(|issue| issue.title).collect();
    assert_eq!(titles, ["Refuse division by zero", "Add modulo", "Add power"]);
    assert_eq!(site.read("../calls"), "");

    site.write("../stall", "");
    let interrupted = site.spawn("next");
    site.await_file("../stalled");
    drop(interrupted);
    site.sh("rm ../stall");
    crash_after("POST /pulls", "next --until pull_request");
    make("loop").exits(0);
    assert_eq!((&*site.states(), &*site.read("../kept")), ("open open open / open", "kept\n"));
    assert!(site.pulls()[0].body.contains("regression-test"));

    lose("POST /pulls");
    make("loop").exits(0);
    site.merge(4, "mendloop/issue-1");
    // The second pull request now conflicts, and is done again before the third task.
    make("loop").exits(0).says("Moving the work onto");
    assert_eq!(site.states(), "closed open open / merged open open");
    site.merge(5, "mendloop/issue-2");
    site.mendloop("resume").exits(0);
    assert_eq!(site.sh("make -s check; python3 calculator.py 7 % 4"), "3");

    if site.host.is_some() {
        site.sh("rm -rf .git/mendloop");
        let calls = site.read("../calls");
        make("setup").exits(0);
        make("loop").exits(0);
        assert_eq!(
            (&*site.states(), site.read("../calls")),
            ("closed closed open / merged merged open", calls)
        );
    } else {
        make("loop").exits(0).says("nothing to do");
    }

    site.open_issue("writer", "A person's own", "", None);
    make("reset").says("Close issue #3: Add power").says("Nothing was changed");
    assert_eq!(site.states(), "closed closed open open / merged merged open");
    site.mendloop("reset --yes").exits(0).says("Delete branch mendloop/issue-3");
    assert_eq!(site.git("branch -r --list '*mendloop*'"), "");
    make("setup").exits(0);
    assert_eq!(site.states(), "closed closed closed open open / merged merged closed");
}
