//! A fresh, read-only call that reads the diff against the failure. It can add doubts, and that is all.

use mendloop_adapters::agent::{Call, Schema};
use mendloop_adapters::checkout::Checkout;
use mendloop_adapters::mirror::Mirror;
use mendloop_engine::Context;
use mendloop_steps::error::Result;
use serde::Deserialize;
use serde_json::json;

use super::Verification;
use super::shortcuts::Doubt;

const MOST_OBJECTIONS: usize = 5;
/// How each doubt of the model's starts.
pub(super) const OBJECTS: &str = "draws an objection from the model's review";

#[derive(Deserialize)]
struct Answer {
    objections: Vec<Objection>,
}

#[derive(Deserialize)]
struct Objection {
    file: String,
    line: usize,
    reason: String,
}

impl Verification {
    /// Has the agent review the commit. Whatever goes wrong with the call leaves the proof as it was.
    pub(crate) async fn review(&mut self, mirror: &Mirror<'_>, context: &Context) -> Result<()> {
        let env = mirror.env;
        let objection = json!({
            "type": "object",
            "required": ["file", "line", "reason"],
            "properties": {"file": {"type": "string"}, "line": {"type": "integer", "minimum": 0}, "reason": {"type": "string"}},
        });
        let schema = json!({"required": ["objections"], "properties": {"objections": {"type": "array", "items": objection}}});
        let schema = Schema::new(&schema)?;
        let parts = [
            (
                "The command",
                self.target.command_line().or(self.target.check.clone()).unwrap_or_default(),
            ),
            ("Its failure", self.failure.clone().unwrap_or_default()),
            ("The patch", mirror.excerpt(&self.target.base, &self.commit).await?),
        ];
        // Indented text is a code block that nothing in it can close.
        let parts = parts.map(|(title, text)| {
            format!("\n## {title}\n\n    {}\n", text.trim_end().replace('\n', "\n    "))
        });
        let prompt = format!("{}{}", include_str!("review.md"), parts.concat());
        env.say("Asking the agent for a review.");
        let checkout = Checkout::fresh(mirror, &self.target, &self.commit).await?;
        let answer = match Call::new(env, context, &checkout, "review").ask(&prompt, &schema).await
        {
            Err(cause) if env.cancel.is_cancelled() => return Err(cause),
            Err(cause) => {
                Err(format!("{:.200}", cause.to_string().lines().next().unwrap_or_default()))
            }
            Ok(answer) => answer
                .ok()
                .and_then(|answer| Answer::deserialize(answer).ok())
                .ok_or_else(|| "the agent gave no answer that fits".to_owned()),
        };
        match answer {
            Err(why) => self.not_reviewed(&why),
            Ok(Answer { objections }) if objections.is_empty() => {
                self.model_review = Some("A model reviewed the diff, and had no objection.".into());
            }
            Ok(Answer { objections }) => {
                self.model_review = Some("A model reviewed the diff, and objected.".into());
                let doubts = objections.into_iter().take(MOST_OBJECTIONS).map(|it| Doubt {
                    path: format!("{:.200}", it.file.replace('`', "")),
                    line: it.line,
                    why: format!("{OBJECTS} ({:.400})", it.reason.trim().trim_end_matches('.')),
                    code: String::new(),
                });
                self.doubt(&env.project.redactor, doubts);
            }
        }
        Ok(())
    }

    pub(crate) fn not_reviewed(&mut self, why: &str) {
        self.model_review = Some(format!("No model reviewed the diff: {why}."));
    }
}
