//! A workflow's graph for people: as text, as Mermaid, or as data.

use schemars::JsonSchema;
use serde::Serialize;

use super::Workflow;

/// A step in its workflow's graph.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Node {
    pub name: String,
    pub kind: &'static str,
    /// A step needs only steps of earlier stages.
    stage: usize,
    pub needs: Vec<String>,
    /// It runs after a failure or a cancel too.
    always: bool,
}

impl Workflow {
    /// The steps in stages: each stage needs only earlier ones, so its steps can run side by side.
    fn stages(&self) -> Vec<(usize, usize)> {
        let mut stage = vec![0; self.steps.len()];
        for step in self.graph.order() {
            stage[step] = 1 + self.graph.needs(step).map(|need| stage[need]).max().unwrap_or(0);
        }
        let mut stages: Vec<(usize, usize)> = stage.into_iter().zip(0..).collect();
        stages.sort_unstable();
        stages
    }

    pub(crate) fn need_names(&self, step: usize) -> Vec<&str> {
        let mut needs: Vec<usize> = self.graph.needs(step).collect();
        needs.sort_unstable();
        needs.into_iter().map(|need| self.step_name(need)).collect()
    }

    /// One line a step, numbered by stage.
    pub fn to_text(&self) -> String {
        let width = self.step_names().map(str::len).max().unwrap_or(0);
        let mut text = format!("{}\n", self.name);
        for (stage, step) in self.stages() {
            let plan = &self.steps[step];
            let needs = self.need_names(step);
            let notes = [
                Some(format!("({})", plan.kind.name)),
                (!needs.is_empty()).then(|| format!("needs {}", needs.join(", "))),
                plan.condition.as_ref().map(|condition| format!("if {}", condition.source())),
                plan.always.then(|| "always".to_owned()),
                plan.continue_on_error.then(|| "may fail".to_owned()),
                plan.poll.as_ref().map(|_| "polls".to_owned()),
                plan.redo.map(|redo| {
                    format!("redo from {} up to {} times", self.step_name(redo.from), redo.times)
                }),
            ];
            let notes: Vec<String> = notes.into_iter().flatten().collect();
            text += &format!("{stage:>3}  {:width$}  {}\n", self.step_name(step), notes.join("  "));
        }
        text
    }

    /// A Mermaid flowchart. Nodes are numbered, because a step may be named `end` or `graph`.
    pub fn to_mermaid(&self) -> String {
        let mut text = String::from("flowchart TD\n");
        for (step, (name, plan)) in self.steps.iter().enumerate() {
            let decides = plan.gate.is_some();
            text += &if decides {
                format!("    s{step}{{{{\"{name}\"}}}}\n")
            } else {
                format!("    s{step}[\"{name}\"]\n")
            };
        }
        for (_, step) in self.stages() {
            text.extend(self.graph.needs(step).map(|need| format!("    s{need} --> s{step}\n")));
            text.extend(
                self.steps[step]
                    .redo
                    .map(|redo| format!("    s{step} -. redo .-> s{}\n", redo.from)),
            );
        }
        text
    }

    /// Its graph as data, by stage.
    pub fn nodes(&self) -> Vec<Node> {
        let node = |(stage, step)| Node {
            name: self.step_name(step).into(),
            kind: self.steps[step].kind.name,
            stage,
            needs: self.need_names(step).into_iter().map(String::from).collect(),
            always: self.steps[step].always,
        };
        self.stages().into_iter().map(node).collect()
    }
}
