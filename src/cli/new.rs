//! `mendloop new`.

use std::io::Write;
use std::path::PathBuf;

use serde_json::json;

use super::{Exit, Failure, Result, Ui};
use crate::app::catalog::{BUILT_IN, Catalog, built_in};
use crate::config::Config;

const SCHEMA: &str = "schema.json";

/// Start a workflow of your own in workflows/, with test cases
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop new feedback --from request")]
pub(super) struct Args {
    /// A built-in's name replaces that built-in
    #[arg(value_parser = name)]
    name: String,
    /// Copy this built-in workflow and its prompts
    #[arg(long, value_name = "BUILTIN")]
    from: Option<String>,
}

fn name(text: &str) -> Result<String, &'static str> {
    let usable = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if (1..=100).contains(&text.len()) && text.chars().all(usable) && text != "tests" {
        Ok(text.to_owned())
    } else {
        Err("use up to 100 letters, digits, `-` and `_`, and not `tests`")
    }
}

impl Args {
    /// Each file's path from `workflows/`, and its text. The workflow comes first.
    fn files(&self) -> Result<Vec<(String, String)>> {
        let name = &self.name;
        let (workflow, cases, from) = match self.from.as_deref() {
            None => (include_str!("new.toml"), Some(include_str!("new.test.toml")), "NAME"),
            Some(from) => {
                let text = built_in(&format!("{from}.toml")).filter(|_| !from.contains('/'));
                (text.ok_or_else(|| unknown(from))?, built_in(&format!("tests/{from}.toml")), from)
            }
        };
        let text = workflow
            .replacen(&format!("name = \"{from}\""), &format!("name = \"{name}\""), 1)
            .replace(&format!("include '{from}/"), &format!("include '{name}/"));
        let mut files = vec![(format!("{name}.toml"), format!("#:schema ./{SCHEMA}\n{text}"))];
        files.extend(cases.map(|cases| (format!("tests/{name}.toml"), cases.to_owned())));
        for prompt in BUILT_IN.get_dir(from).into_iter().flat_map(|folder| folder.files()) {
            let file = prompt.path().file_name().unwrap_or_default().to_string_lossy();
            files.push((
                format!("{name}/{file}"),
                prompt.contents_utf8().unwrap_or_default().into(),
            ));
        }
        Ok(files)
    }

    pub(super) fn run(self, ui: &Ui) -> Result<Exit> {
        let config = Config::here()?;
        let project = &config.project;
        let files = self.files()?;
        let name = &self.name;
        let shown = |file: &str| PathBuf::from("workflows").join(file);
        let whole = |file: &str| project.root.join(shown(file));
        if let Some((file, _)) =
            files.iter().find(|(file, _)| whole(file).symlink_metadata().is_ok())
        {
            let cause = format!("{} exists already", shown(file).display());
            return Err(Failure::input(cause, "choose another name, or move that file away"));
        }
        // The workflow goes last, so that a server never sees it without its prompts.
        for (file, text) in files.iter().rev() {
            let path = whole(file);
            std::fs::create_dir_all(path.parent().unwrap_or(&project.root))
                .and_then(|()| std::fs::File::create_new(&path)?.write_all(text.as_bytes()))
                .map_err(Failure::at(&path))?;
        }
        let schema = mendloop_repair::kinds(project).workflow_schema();
        let is_ours = |text: String| text.contains(schema["title"].as_str().unwrap_or_default());
        if std::fs::read_to_string(whole(SCHEMA)).map_or(true, is_ours) {
            std::fs::write(whole(SCHEMA), format!("{schema:#}\n"))
                .map_err(Failure::at(&whole(SCHEMA)))?;
        }

        let paths: Vec<PathBuf> = files.iter().map(|(file, _)| shown(file)).collect();
        let mut lines: Vec<String> =
            paths.iter().map(|path| format!("Wrote {}.", path.display())).collect();
        let workflow = Catalog::new(&config).load(&whole(&files[0].0))?;
        let kinds = workflow.triggers().signal.join(", ");
        if let Some(from) = self.from.as_ref().filter(|from| *from != name && !kinds.is_empty()) {
            lines.push(format!(
                "Signals of kind {kinds} now start both it and {from}: change its `on.signal`."
            ));
        }
        lines.push(format!(
            "Next: edit it, then `mendloop check {name}` and `mendloop test {name}`."
        ));
        ui.result(&json!({"name": name, "files": paths}), || lines.join("\n"))
    }
}

fn unknown(from: &str) -> Failure {
    let names: Vec<&str> =
        BUILT_IN.files().filter_map(|file| file.path().file_stem()?.to_str()).collect();
    Failure::input(
        format!("there is no built-in workflow `{from}`"),
        format!("choose from {}", names.join(", ")),
    )
}
