//! `run` and the keys that go with it, as the settings of the `run` kind. A script is never a template.

use serde_json::{Value, json};

use super::file::{Run, StepFile};
use super::inputs::to_json;
use super::settings::Compiler;
use crate::Problem;
use crate::template::Template;

impl Compiler<'_> {
    pub(super) fn command(&mut self, step: &StepFile) -> Result<Template, Problem> {
        if step.with.is_some() {
            self.refuse(&["with"], "a `run` step has no `with`", "pass values through `env`")?;
        }
        let mut settings = Vec::new();
        let mut literal =
            |key: &str, value: Value| settings.push((key.to_owned(), Template::Literal(value)));
        let argv = match &step.run {
            Some(Run::Script(script)) => {
                literal("shell", json!(step.shell));
                Template::Literal(["sh", "-c", script].as_slice().into())
            }
            Some(Run::Argv(argv)) if !argv.is_empty() => {
                if !step.shell.is_empty() {
                    self.refuse(
                        &["shell"],
                        "an array is a program and its arguments, and has no shell",
                        "write `run` as one string",
                    )?;
                }
                let items = argv
                    .iter()
                    .enumerate()
                    .map(|(n, item)| self.text(&["run", &n.to_string()], item));
                Template::List(items.collect::<Result<_, _>>()?)
            }
            _ => {
                return Err(self.problem(
                    &["run"],
                    "the step has no command",
                    "set `run` to a string or an array",
                ));
            }
        };
        if let Some(codes) = &step.exit_codes {
            let ok = codes
                .ok
                .clone()
                .unwrap_or_else(|| Vec::from_iter(Some(0).filter(|it| !codes.skip.contains(it))));
            if let Some(code) = ok.iter().find(|code| codes.skip.contains(code)) {
                self.refuse(
                    &["exit_codes"],
                    format!("{code} is in both `ok` and `skip`"),
                    "keep it in one",
                )?;
            }
            literal("exit_codes", json!({"ok": ok, "skip": codes.skip}));
        }
        if !self.file.env_file.is_empty() {
            // A clean-up must run even without them.
            let needed = if step.is_always() { &[][..] } else { &self.file.secrets };
            literal(
                "env_file",
                json!({"paths": self.file.env_file, "secrets": self.file.secrets, "needed": needed}),
            );
        }
        if let Some(folder) = &step.cwd {
            settings.push(("cwd".into(), self.text(&["cwd"], folder)?));
        }
        self.has_secrets = true;
        let own = self.variables(step.env.as_ref(), None)?;
        // The workflow's are read in each step's place, and their mistakes shown in their own.
        let table = std::mem::take(&mut self.table);
        let referred = self.references.len();
        let mut env = self.variables(self.file.env.as_ref(), step.env.as_ref())?;
        if self.references.len() > referred {
            self.refuse(
                &["env"],
                "the workflow's `env` is for every step, so it can read none",
                "move this to a step's own `env`",
            )?;
        }
        self.table = table;
        self.has_secrets = false;
        env.extend(own);
        settings.extend([("argv".into(), argv), ("env".into(), Template::Map(env))]);
        Ok(Template::Map(settings))
    }

    fn variables(
        &mut self,
        env: Option<&toml::Table>,
        but: Option<&toml::Table>,
    ) -> Result<Vec<(String, Template)>, Problem> {
        let kept = env
            .into_iter()
            .flatten()
            .filter(|(name, _)| !but.is_some_and(|it| it.contains_key(*name)));
        kept.map(|(name, value)| {
            Ok((
                name.clone(),
                match to_json(value) {
                    Value::String(source) => self.text(&["env", name], &source)?,
                    other => Template::Literal(other.to_string().into()),
                },
            ))
        })
        .collect()
    }
}
