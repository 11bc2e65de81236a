//! A gate's rules, and the verdict that they give on a step's output.
//!
//! A rule that cannot be evaluated is an error, so a broken gate stays shut.

use mendloop_state::Stop;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::template::{Expression, Scope, Template};

/// The keys of `with` that belong to the gate, and not to the step's kind.
pub(super) const GATE_KEYS: [&str; 4] = ["rules", "outcome", "next", "review"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GateFile {
    /// What must hold. `this` is the step's own output.
    pub rules: Vec<RuleFile>,
    /// How the run ends if a rule is unmet.
    pub outcome: Option<String>,
    /// What a person can do then.
    pub next: Option<String>,
    /// An unmet rule asks a person, and does not end the run.
    #[serde(default)]
    pub review: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { that = \"…\", else = \"…\" }")]
pub(super) struct RuleFile {
    pub that: String,
    #[serde(rename = "else")]
    pub otherwise: Option<String>,
    pub outcome: Option<String>,
    pub next: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Gate {
    pub(super) rules: Vec<Rule>,
    /// An unmet rule asks a person, and does not end the run.
    pub review: bool,
}

#[derive(Debug)]
pub(super) struct Rule {
    pub that: Expression,
    pub otherwise: Template,
    pub outcome: String,
    pub next: Option<Template>,
}

impl Gate {
    /// Checks every rule, and adds `rules` and `unmet` to the output. The first unmet rule names the outcome.
    pub(crate) fn judge(&self, scope: &Scope, output: &mut Value) -> Result<Option<Stop>, String> {
        let mut results = Vec::new();
        let mut unmet = Vec::new();
        let mut next = Vec::new();
        let mut outcome = None;
        for rule in &self.rules {
            let met = rule.that.holds(scope)?;
            results.push(json!({"that": rule.that.source(), "met": met}));
            if !met {
                unmet.push(rule.otherwise.render_text(scope)?);
                outcome.get_or_insert(&rule.outcome);
                let advice = rule.next.as_ref().map(|next| next.render_text(scope)).transpose()?;
                next.extend(advice.filter(|advice| !next.contains(advice)));
            }
        }
        let fields = output.as_object_mut().ok_or("a gate's output must be an object")?;
        fields.insert("rules".into(), results.into());
        fields.insert("unmet".into(), unmet.clone().into());
        let next = (!next.is_empty()).then(|| next.join("\n"));
        Ok(outcome.map(|outcome| Stop { outcome: outcome.clone(), unmet, next }))
    }
}
