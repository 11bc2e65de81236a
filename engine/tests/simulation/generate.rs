//! Random workflows, as TOML for the engine and as plain data for the oracle.

use std::collections::BTreeSet;

use fastrand::Rng;

#[derive(Clone)]
pub struct Shape {
    pub text: String,
    pub steps: Vec<Node>,
    pub concurrency: Option<usize>,
}

#[derive(Clone)]
pub struct Node {
    pub kind: &'static str,
    pub needs: BTreeSet<usize>,
    pub always: bool,
    pub may_fail: bool,
    /// How many of its items may be under way.
    pub parallel: usize,
}

impl Shape {
    /// These steps and all that follows them. Steps need only earlier ones.
    pub fn downstream(&self, mut steps: BTreeSet<usize>) -> BTreeSet<usize> {
        for (step, node) in self.steps.iter().enumerate() {
            if !node.needs.is_disjoint(&steps) {
                steps.insert(step);
            }
        }
        steps
    }
}

/// `main`, which may have a schedule and may call `child`. Only one that `is_rich` has timeouts, polls, handlers,
/// skips and failures that do not count.
pub fn shape(random: &mut Rng, name: &str, is_rich: bool) -> Shape {
    let mut more = Rng::with_seed(!random.get_seed());
    let mut one_in = |count: u8| is_rich && more.u8(..count) == 0;
    let is_main = name == "main";
    let concurrency = (random.u8(..4) == 0).then(|| random.usize(1..=2));
    let mut text = format!("name = '{name}'\nparallel = {}\n", random.usize(1..=4));
    text.extend(
        concurrency
            .map(|limit| format!("concurrency = {{ limit = {limit}, hold = {} }}\n", !one_in(2))),
    );
    text.extend(one_in(3).then_some("timeout = '1500ms'\n"));
    if is_main && random.u8(..3) == 0 {
        let missed = ["latest", "all", "none"][random.usize(..3)];
        let overlap = ["skip", "queue", "allow"][random.usize(..3)];
        text += &format!("on = {{ every = '2s', missed = '{missed}', overlap = '{overlap}' }}\n");
    }
    let mut steps = Vec::new();
    for step in 0..random.usize(1..=if is_main { 6 } else { 3 }) {
        let kind = match random.u8(..12) {
            0 => "nap",
            1 | 2 => "ask",
            3 => "listen",
            4 | 5 if is_main => "call",
            _ => "work",
        };
        let needs: BTreeSet<usize> = (0..step).filter(|_| random.bool()).collect();
        let mut node = Node {
            kind,
            always: random.u8(..8) == 0,
            may_fail: one_in(4),
            needs,
            parallel: random.usize(1..=2),
        };
        let names: Vec<String> = node.needs.iter().map(|need| format!("s{need}")).collect();
        text += &format!(
            "[steps.s{step}]\nuses = '{kind}'\nneeds = {names:?}\nalways = {}\n",
            node.always
        );
        let options = [
            (3, "retry = { attempts = 3, backoff = '200ms' }".to_owned()),
            (
                5,
                format!(
                    "for_each = {:?}\nparallel = {}",
                    vec![0; random.usize(..4)],
                    node.parallel
                ),
            ),
            (8, "timeout = '150ms'".into()),
            (12, "interrupted = 'ask'".into()),
            (14, "if = 'false'".into()),
        ]
        .into_iter()
        .chain(names.first().map(|from| (3, format!("redo = {{ from = '{from}', times = 2 }}"))));
        text.extend(
            options.filter(|(one_in, _)| random.u8(..*one_in) == 0).map(|(_, line)| line + "\n"),
        );
        let handles = !node.needs.is_empty() && one_in(6);
        node.always |= handles;
        text += &format!(
            "on_failure = {handles}\ncontinue_on_error = {}\nwith.skips = {is_rich}\n",
            node.may_fail
        );
        text.extend(
            (kind == "work" && one_in(3)).then_some(
                "poll = { until = 'this.roll > 50', every = '300ms', deadline = '1s' }\n",
            ),
        );
        steps.push(node);
    }
    Shape { text, steps, concurrency }
}
