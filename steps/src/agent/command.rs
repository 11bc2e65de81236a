//! Drives any program as an agent: the prompt on stdin, and an answer in a file.

use std::fs;
use std::io::Read;

use mendloop_engine::{Context, StepError};
use serde_json::Value;

use crate::bench::Bench;
use crate::checkout::{Checkout, inherited};
use crate::error::{Blame, Result, if_exists};
use crate::process::{self, Process};

const ANSWER_BYTES: u64 = 256 << 10;

pub(crate) struct Call<'a> {
    pub(crate) bench: &'a Bench<'a>,
    pub(crate) context: &'a Context,
    pub(crate) checkout: &'a Checkout<'a>,
    pub(crate) role: &'a str,
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        bench: &'a Bench<'a>,
        context: &'a Context,
        checkout: &'a Checkout<'a>,
        role: &'a str,
    ) -> Self {
        Self { bench, context, checkout, role }
    }

    /// Has the agent work in the checkout.
    pub(crate) async fn work(&self, prompt: &str) -> Result<()> {
        self.finish(self.process(prompt)).await
    }

    /// Has the agent answer. The inner error says why the answer does not fit `schema`.
    pub(crate) async fn ask(
        &self,
        prompt: &str,
        schema: &Value,
    ) -> Result<std::result::Result<Value, String>> {
        let validator = jsonschema::validator_for(schema)
            .map_err(|cause| StepError::fatal(format!("the schema is invalid: {cause}")))?;
        let (schema_file, result_file) =
            (self.checkout.slot.join("schema.json"), self.checkout.slot.join("result.json"));
        fs::write(&schema_file, schema.to_string())
            .and_then(|()| if_exists(fs::remove_file(&result_file)))
            .at(&self.checkout.slot)?;
        let mut process = self.process(prompt);
        process.command.env("MENDLOOP_SCHEMA", &schema_file).env("MENDLOOP_RESULT", &result_file);
        self.finish(process).await?;

        let mut text = String::new();
        if let Err(cause) = fs::File::open(&result_file)
            .and_then(|file| file.take(ANSWER_BYTES + 1).read_to_string(&mut text))
        {
            return Ok(Err(format!("the file named by MENDLOOP_RESULT cannot be read: {cause}")));
        }
        let mut answer: Value = match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
            _ if text.len() as u64 > ANSWER_BYTES => {
                return Ok(Err("the answer is over the limit of 256 KiB".into()));
            }
            Ok(answer) => answer,
            Err(cause) => return Ok(Err(format!("the answer is not JSON: {cause}"))),
        };
        self.bench.project.redactor.redact_json(&mut answer);
        let misfits: Vec<String> = validator
            .iter_errors(&answer)
            .take(10)
            .map(|misfit| format!("{misfit} (at \"{}\")", misfit.instance_path()))
            .collect();
        Ok(if misfits.is_empty() { Ok(answer) } else { Err(misfits.join("; ")) })
    }

    fn process(&self, prompt: &str) -> Process {
        let (project, agent) = (self.bench.project, &self.bench.project.settings.agent);
        // The agent's own script is the user's copy, which need not be committed and cannot be edited from here.
        let own_copy = |(position, word): (usize, &String)| match project.root.join(word) {
            file if file.is_file() && (position == 1 || (position == 0 && word.contains('/'))) => {
                file.to_string_lossy().into_owned()
            }
            _ => word.clone(),
        };
        let argv: Vec<String> = agent.command.iter().enumerate().map(own_copy).collect();
        let mut process = Process {
            input: project.redactor.redact(prompt).into_owned().into_bytes(),
            timeout: Some(agent.timeout.0),
            heading: Some(format!("{}: {}", self.role, process::display(&agent.command))),
            ..self.checkout.process(&argv, "")
        };
        process.command.envs(inherited().filter(|(name, _)| agent.env.contains(name)));
        process.command.env("MENDLOOP_ROLE", self.role).envs(process::step_variables(self.context));
        process
    }

    async fn finish(&self, process: Process) -> Result<()> {
        let finished = process.run(self.bench).await?;
        match finished.unstarted {
            Some(why) => Err(StepError::fatal(format!("{why} (`agent.command` in mendloop.toml)"))),
            None if finished.exit.passed() => Ok(()),
            None => Err(StepError::new(format!(
                "the agent ended with {}{}",
                finished.exit,
                finished.last_words()
            ))),
        }
    }
}
