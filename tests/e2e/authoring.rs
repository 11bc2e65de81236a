//! Writing a workflow: `new`, `steps`, the schema, `check` and `test`.

use serde_json::Value;

use crate::project::*;

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn built_ins(folder: &str) -> Vec<String> {
    let files = std::fs::read_dir(format!("{REPOSITORY}/{folder}")).unwrap().flatten();
    files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.into()))
        .collect()
}

#[test]
fn a_new_workflow_checks_passes_its_cases_and_runs() {
    let project = Project::plain();
    project.mendloop("test").exits(2).says("mendloop new");
    project.mendloop("new mine").exits(0).says("workflows/tests/mine.toml");
    project.mendloop("check").exits(0).says("`mine` is valid");
    project.mendloop("test").exits(0).says("2 passed, 0 failed");
    assert!(!project.root.join(".mendloop").exists());
    project.mendloop("run mine").exits(3).says("Report 1 files?");
    project.mendloop("new mine").exits(2).says("exists already");
    project.mendloop("new ../mine").exits(2).says("letters");
    project.mendloop("new other --from repiar").exits(2).says("repair");
}

#[test]
fn every_built_in_can_be_copied_fits_the_schema_and_passes_its_cases() {
    let project = Project::plain();
    let schema = jsonschema::validator_for(&project.json("steps --schema", 0)).unwrap();
    let errors = |text: &str| {
        let workflow: Value = toml::from_str(text).unwrap();
        schema.iter_errors(&workflow).map(|error| error.to_string()).collect::<Vec<_>>()
    };
    for name in built_ins("workflows") {
        project.mendloop(&format!("new my-{name} --from {name}")).exits(0);
        project
            .mendloop(&format!("check my-{name}"))
            .exits(0)
            .says(&format!("`my-{name}` is valid"));
        assert_eq!(errors(&project.read(&format!("workflows/my-{name}.toml"))), [""; 0], "{name}");
    }
    project.mendloop("test").exits(0);
    project.mendloop(&format!("test {}", built_ins("workflows/tests").join(" "))).exits(0);
    for wrong in [
        "uses = 'aproval'",
        "uses = 'approval'\nwith.sumary = 'a'",
        "uses = 'write'\nwith = { path = 'a', text = '', overwrite = 'yes' }",
    ] {
        assert!(!errors(&format!("[steps.a]\n{wrong}")).is_empty(), "{wrong}");
    }
}

#[test]
fn check_finds_a_mistake_beside_a_template() {
    for (with, said) in [
        (
            "uses = 'write'\nwith = { path = '{{ run.id }}', text = '', overwrite = 'yes' }",
            "expected a boolean",
        ),
        (
            "uses = 'write'\nwith = { path = '{{ run.id }}', text = '', overwite = true }",
            "did you mean `overwrite`?",
        ),
        (
            "uses = 'http'\nwith = { url = '{{ run.id }}', expect = ['{{ 200 }}', 'ok'] }",
            "with.expect.1",
        ),
        (
            "uses = 'quotes'\nwith = { sources = [{ url = '{{ run.id }}', error = 3 }], rules = [] }",
            "expected a string",
        ),
    ] {
        Project::with_workflow(&format!("[steps.a]\n{with}\n"))
            .mendloop("check w.toml")
            .exits(2)
            .says(said)
            .says("w.toml:3");
    }
}

#[test]
fn a_case_has_no_effect_and_says_how_it_went_wrong() {
    let project = Project::with_workflow(
        "secrets = ['KEY']\non.signal = 'ping'\n\
         [steps.touch]\nrun = 'touch ran'\nenv.KEY = '{{ secrets.KEY }}'\nfor_each = [1, 2]\n\
         [steps.nap]\nuses = 'sleep'\nneeds = ['touch']\nwith.duration = '{{ steps.touch[1].stdout }}'\n",
    );
    let test = |case: &str| {
        project
            .write("cases.toml", &format!("workflow = 'w.toml'\n[[case]]\nname = 'it'\n{case}\n"));
        project.mendloop("test cases.toml")
    };
    let naps = "outputs.'touch[1]'.stdout = '9h'";
    test(&format!("{naps}\nexpect.path = ['touch', 'nap']\nexpect.with.nap.duration = '9h'"))
        .exits(0);
    test(&format!("{naps}\nexpect.path = ['touch']"))
        .exits(1)
        .says(r#"the path is ["touch", "nap"]"#);
    test(&format!("{naps}\nexpect.outcome = 'done'")).exits(1).says("the outcome is none");
    test(&format!("{naps}\nexpect.with.nap.duration = '1h'"))
        .exits(1)
        .says(r#"with.nap.duration is "9h""#);
    test("expect.outcome = 'none'").exits(1).says("is not a duration");
    test("signal.reason = 'a'\nexpect.outcome = 'none'").exits(1).says("does not start it");
    test("outputs.tuoch.code = 0\nexpect.outcome = 'none'").exits(2).says("did you mean `touch`?");
    test("expect = {}").exits(2).says("expects nothing");
    assert!(!project.root.join("ran").exists());
}

#[test]
fn the_reference_of_step_kinds_is_current() {
    let project = Project::plain();
    assert!(
        project.mendloop("steps --markdown").exits(0).stdout == include_str!("../../docs/steps.md"),
        "run `cargo run -- steps --markdown > docs/steps.md`"
    );
    project.mendloop("steps qoutes").exits(2).says("did you mean `quotes`?");
    project.mendloop("steps write").exits(0).says("with.path (string, required)");
}

#[test]
fn the_guide_s_workflow_works_as_it_is_printed() {
    let guide = include_str!("../../docs/workflows.md");
    let block = |language: &str, nth: usize| {
        guide.split(&format!("```{language}\n")).nth(nth).unwrap().split("```").next().unwrap()
    };
    let project = Project::repository();
    project.write("requirements.txt", "httpkit==2.0\n");
    project.commit("Start");
    project.mendloop("new advisory").exits(0);
    project.write("workflows/advisory.toml", block("toml", 1));
    project.write("workflows/tests/advisory.toml", block("toml", 2));
    assert!(block("toml", 1).lines().count() < 50);
    crate::pipelines::script(&project, block("sh", 1))
        .exits(3)
        .says("2 passed")
        .says("upgrade httpkit==2.0?");
    project.mendloop(&format!("approve {}", project.id())).exits(0);
    assert!(project.read(".mendloop/forge/issues/1.md").contains("Upgrade httpkit"));
    assert_eq!(project.json("memory httpkit", 0)[0]["outcome"], "filed");
}
