//! Compiles the templates in one step, and checks its settings against its kind.

use std::collections::BTreeSet;

use serde_json::Value;

use super::file::{Run, StepFile, WorkflowFile};
use super::gate::{GATE_KEYS, Gate, GateFile, Rule};
use super::inputs::to_json;
use super::{Definition, Kind, Reads};
use crate::Problem;
use crate::problem::{explain, suggest};
use crate::template::{self, Expression, Template};

const OF_RUN: [&str; 13] = [
    "dir", "failed", "id", "workflow", "created", "status", "outcome", "unmet", "error", "note",
    "redo", "retry", "earlier",
];

/// Keys given to its methods are relative to `table`.
pub(super) struct Compiler<'a> {
    definition: &'a Definition,
    pub file: &'a WorkflowFile,
    /// Every name that a template may begin with.
    variables: Vec<&'a str>,
    pub table: Vec<&'a str>,
    /// Whether `this` exists, which it does in a gate's rules.
    in_gate: bool,
    /// Whether `item` exists, which it does in a `for_each` step.
    pub has_item: bool,
    /// Whether `secrets` exists, which it does where the result is neither stored nor shown.
    pub has_secrets: bool,
    pub reads: Reads,
    /// Steps that must be upstream, each with the key that names it.
    pub references: Vec<(usize, Vec<String>)>,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(
        definition: &'a Definition,
        file: &'a WorkflowFile,
        of_trigger: &[&'a str],
        table: &[&'a str],
    ) -> Self {
        Self {
            definition,
            file,
            variables: [&["inputs", "steps", "run"], of_trigger, &["item"]].concat(),
            table: table.to_vec(),
            in_gate: false,
            has_item: false,
            has_secrets: false,
            reads: Reads::default(),
            references: Vec::new(),
        }
    }

    pub(super) fn problem(
        &self,
        key: &[&str],
        cause: impl Into<String>,
        hint: impl Into<String>,
    ) -> Problem {
        Problem::in_file(&self.definition.file, cause, hint)
            .at_key(&self.definition.text, &[&self.table, key].concat())
    }

    /// Applies a rule. No rule binds a definition that a run already has, so a new one strands no run.
    pub(super) fn refuse(
        &self,
        key: &[&str],
        cause: impl Into<String>,
        hint: impl Into<String>,
    ) -> Result<(), Problem> {
        if self.definition.is_stored { Ok(()) } else { Err(self.problem(key, cause, hint)) }
    }

    pub(super) fn find_step(&self, key: &[&str], name: &str) -> Result<usize, Problem> {
        self.file.steps.get_index_of(name).ok_or_else(|| {
            let names = self.file.steps.keys().map(String::as_str);
            let hint = match names.clone().find(|other| other.starts_with(&format!("{name}-"))) {
                Some(other) => {
                    format!("did you mean `{other}`? In a template, write steps['{other}']")
                }
                None => suggest(name, names),
            };
            self.problem(key, format!("there is no step `{name}`"), hint)
        })
    }

    pub(super) fn refer(&mut self, key: &[&str], name: &str) -> Result<usize, Problem> {
        let step = self.find_step(key, name)?;
        self.references
            .push((step, self.table.iter().chain(key).map(|part| (*part).to_owned()).collect()));
        Ok(step)
    }

    pub(super) fn expression(&mut self, key: &[&str], source: &str) -> Result<Expression, Problem> {
        if source.trim_start().starts_with("{{") {
            self.refuse(
                key,
                "a condition is an expression, not a template",
                "remove the {{ and }}",
            )?;
        }
        self.checked(key, |names| Expression::compile(source, names))
    }

    /// An expression that sees the step's own output as `this`.
    pub(super) fn about_this(&mut self, key: &[&str], source: &str) -> Result<Expression, Problem> {
        self.in_gate = true;
        let expression = self.expression(key, source);
        self.in_gate = false;
        expression
    }

    pub(super) fn is_alone(&self) -> bool {
        self.file.steps.values().all(|step| step.on_failure)
    }

    pub(super) fn text(&mut self, key: &[&str], source: &str) -> Result<Template, Problem> {
        let source = self.definition.template(source);
        self.checked(key, |names| Template::text(source, names)).map_err(|problem| {
            if !source.contains("${#") || !problem.to_string().contains("comment") {
                return problem;
            }
            let hint =
                "write `run` as one string, which is no template, and pass values through `env`";
            self.problem(key, "`{#` in `${#…}` opens a template's comment", hint)
        })
    }

    /// Text that is rendered when the run is created.
    pub(super) fn before_steps(&mut self, key: &[&str], source: &str) -> Result<Template, Problem> {
        let template = self.text(key, source)?;
        if !self.references.is_empty() {
            self.refuse(
                key,
                format!("`{}` is written before any step runs", key.join(".")),
                "use `inputs` or `signal`",
            )?;
        }
        Ok(template)
    }

    /// `for_each`: an array, a table of them, or an expression with or without its braces.
    pub(super) fn items(&mut self, written: &toml::Value) -> Result<Template, Problem> {
        const KEY: &[&str] = &["for_each"];
        match to_json(written) {
            Value::String(source) if !source.contains("{{") => {
                self.expression(KEY, &source).map(Template::Typed)
            }
            value @ (Value::String(_) | Value::Array(_)) => self.value(KEY, &value),
            Value::Object(lists)
                if !lists.is_empty()
                    && lists.values().all(|it| it.is_array() || it.is_string()) =>
            {
                let list =
                    |(name, _): (String, _)| Ok((name.clone(), self.items(&written[&name])?));
                lists.into_iter().map(list).collect::<Result<_, _>>().map(Template::Map)
            }
            _ => Err(self.problem(
                KEY,
                "`for_each` is not a list",
                "give an array, a table of arrays, or an expression such as \"steps.list.json\"",
            )),
        }
    }

    fn value(&mut self, key: &[&str], value: &Value) -> Result<Template, Problem> {
        let mut child = |name: &str, item| self.value(&[key, &[name]].concat(), item);
        Ok(match value {
            Value::Array(items) => Template::List(
                items
                    .iter()
                    .enumerate()
                    .map(|(n, item)| child(&n.to_string(), item))
                    .collect::<Result<_, _>>()?,
            ),
            Value::Object(map) => Template::Map(
                map.iter()
                    .map(|(name, item)| Ok((name.clone(), child(name, item)?)))
                    .collect::<Result<_, Problem>>()?,
            ),
            Value::String(source) => {
                let source = self.definition.template(source);
                self.checked(key, |names| Template::typed(source, names))?
            }
            other => Template::Literal(other.clone()),
        })
    }

    /// Compiles something, then checks each name that it reads.
    fn checked<T>(
        &mut self,
        key: &[&str],
        compile: impl FnOnce(&mut BTreeSet<String>) -> Result<T, String>,
    ) -> Result<T, Problem> {
        let mut names = BTreeSet::new();
        let compiled = compile(&mut names).map_err(|cause| {
            self.problem(
                key,
                format!("the template does not compile: {cause}"),
                "see minijinja's syntax and filters; for a literal {{, write {{ '{{' }}",
            )
        })?;
        // Steps first: `steps.my-step` also reads a variable `step`, which is not the mistake.
        let (steps, others): (Vec<_>, Vec<_>) =
            names.iter().partition(|name| name.starts_with("steps."));
        for name in steps.into_iter().chain(others) {
            let mut parts = name.split('.');
            match (parts.next().unwrap_or_default(), parts.next()) {
                ("steps", Some(step)) => {
                    let step = self.refer(key, step)?;
                    self.reads.named.insert(step);
                }
                ("steps", None) => self.reads.all = true,
                ("inputs", Some(input)) if !self.file.inputs.contains_key(input) => {
                    let hint = suggest(input, self.file.inputs.keys().map(String::as_str));
                    self.refuse(
                        key,
                        format!("there is no input `{input}`"),
                        format!(
                            "{}, or declare `inputs.{input} = {{}}`",
                            hint.trim_end_matches('?')
                        ),
                    )?;
                }
                ("run", Some(field)) if !OF_RUN.contains(&field) => {
                    self.refuse(key, format!("`run` has no `{field}`"), suggest(field, OF_RUN))?;
                }
                ("this", _) if self.in_gate => {}
                ("item", _) if self.has_item => self.reads.item = true,
                ("item", _) => {
                    self.refuse(
                        key,
                        "there is no `item` here",
                        "it exists in a step that has `for_each`",
                    )?;
                }
                ("secrets", _) if !self.has_secrets => {
                    self.refuse(
                        key,
                        "a secret here would be stored or shown",
                        "use it in a `run` step's `env`, or in an `http` step",
                    )?;
                }
                ("secrets", Some(name))
                    if self.file.secrets.iter().any(|declared| declared == name) =>
                {
                    self.reads.secrets = true
                }
                ("secrets", name) => {
                    let name = name.unwrap_or("NAME");
                    self.refuse(
                        key,
                        format!("there is no secret `{name}`"),
                        format!("declare it above the steps: secrets = [\"{name}\"]"),
                    )?;
                }
                (root, _) if self.variables.contains(&root) || template::is_global(root) => {}
                (root, _) => {
                    self.refuse(
                        key,
                        format!("templates have no variable `{root}`"),
                        suggest(root, self.variables.clone()),
                    )?;
                }
            }
        }
        Ok(compiled)
    }

    pub(super) fn settings(
        &mut self,
        step: &StepFile,
        kind: &Kind,
    ) -> Result<(Template, Option<Gate>), Problem> {
        let of_run = [
            ("env", step.env.is_some()),
            ("cwd", step.cwd.is_some()),
            ("shell", !step.shell.is_empty()),
            ("exit_codes", step.exit_codes.is_some()),
        ];
        if let Some((key, _)) = of_run.iter().find(|(_, is_set)| *is_set) {
            self.refuse(
                &[key],
                format!("only a `run` step has `{key}`"),
                "put settings under `with`",
            )?;
        }
        let (gate, own): (toml::Table, toml::Table) = (step.with.iter().flatten())
            .map(|(key, value)| (key.clone(), value.clone()))
            .partition(|(key, _)| kind.is_gate && GATE_KEYS.contains(&key.as_str()));
        self.check_keys(&own, kind)?;
        self.has_secrets = kind.takes_secrets;
        let settings = self.value(&["with"], &to_json(&own.into()))?;
        self.has_secrets = false;
        if let Some((path, cause)) =
            super::shape::mistake(&settings, kind).filter(|_| !self.definition.is_stored)
        {
            return Err(self.misshapen(&path, &cause));
        }
        // A kind with no settings of its own is nothing without its rules.
        let has_gate = !gate.is_empty() || (kind.is_gate && kind.schema["properties"].is_null());
        let gate = has_gate.then(|| self.gate(&to_json(&gate.into()))).transpose()?;
        Ok((settings, gate))
    }

    fn misshapen(&self, path: &str, cause: &str) -> Problem {
        let key: Vec<&str> = ["with"]
            .into_iter()
            .chain(path.split(['.', '[', ']']).filter(|part| !part.is_empty()))
            .collect();
        let (cause, hint) = explain(cause);
        self.problem(&key, format!("in `{}`: {cause}", key.join(".")), hint)
    }

    /// Catches unknown and missing keys even where templates hide the values' types.
    fn check_keys(&self, with: &toml::Table, kind: &Kind) -> Result<(), Problem> {
        let schema = &*kind.schema;
        let mut known: Vec<&str> = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key.as_str())
            .collect();
        known.extend(GATE_KEYS.into_iter().filter(|_| kind.is_gate));
        if let Some(key) = with
            .keys()
            .find(|key| schema["additionalProperties"] == false && !known.contains(&key.as_str()))
        {
            self.refuse(
                &["with", key],
                format!("unknown key `{key}` for `{}`", kind.name),
                suggest(key, known),
            )?;
        }
        let mut required =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        match required.find(|key| !with.contains_key(*key)) {
            Some(key) => self.refuse(
                &["uses"],
                format!("`{}` needs `with.{key}`", kind.name),
                format!("add `with.{key}`"),
            ),
            None => Ok(()),
        }
    }

    /// A script that looks as if it expected to be rendered.
    pub(super) fn braces_in_script(&self, step: &StepFile) -> Option<Problem> {
        let Some(Run::Script(script)) = &step.run else { return None };
        let names_a_variable =
            |inside: &str| self.variables.iter().any(|name| inside.trim_start().starts_with(name));
        script.split("{{").skip(1).any(names_a_variable).then(|| {
            self.problem(
                &["run"],
                "a `run` string is not a template, so the shell gets these braces as they are",
                "pass the value through `env`, or write `run` as an array",
            )
        })
    }

    fn gate(&mut self, written: &Value) -> Result<Gate, Problem> {
        let file: GateFile = serde_path_to_error::deserialize(written).map_err(|error| {
            self.misshapen(&error.path().to_string(), &error.inner().to_string())
        })?;
        self.in_gate = true;
        let next = file.next.as_ref().map(|next| self.text(&["with", "next"], next)).transpose()?;
        let mut rules = Vec::new();
        for (position, rule) in file.rules.iter().enumerate() {
            let key = ["with", "rules", &position.to_string()];
            let mut text = |source: &Option<String>| {
                source.as_ref().map(|source| self.text(&key, source)).transpose()
            };
            rules.push(Rule {
                otherwise: text(&rule.otherwise)?.unwrap_or_else(|| {
                    Template::Literal(format!("not true: {}", rule.that).into())
                }),
                next: text(&rule.next)?.or_else(|| next.clone()),
                outcome: rule
                    .outcome
                    .as_deref()
                    .or(file.outcome.as_deref())
                    .unwrap_or("stopped")
                    .to_owned(),
                that: self.expression(&key, &rule.that)?,
            });
        }
        self.in_gate = false;
        Ok(Gate { rules, review: file.review })
    }
}
