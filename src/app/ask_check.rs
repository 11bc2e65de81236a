//! Asks a project's owner, once, for the command that every fix must pass. It is never guessed.

use mendloop_adapters::target::Target;
use mendloop_state::{Commit, Table};

use super::App;
use crate::config;
use crate::failure::{Failure, Result};

/// The row of [`Table::Notes`] that says that the answer was no.
const DECLINED: &str = "check-declined";

/// Whoever is at the terminal, if anyone is. Each gives `None` if there is no answer for now.
pub(crate) trait Person {
    async fn approves(&self, summary: &str) -> Result<Option<bool>>;
    async fn answers(&self, question: &str) -> Result<Option<String>>;
}

/// For a repair that asks nothing, even at a terminal.
pub(crate) struct Nobody;

impl Person for Nobody {
    async fn approves(&self, _: &str) -> Result<Option<bool>> {
        Ok(None)
    }

    async fn answers(&self, _: &str) -> Result<Option<String>> {
        Ok(None)
    }
}

/// The check that the person names, which is then in `mendloop.toml` too.
pub(super) async fn ask(
    app: &App,
    person: &impl Person,
    target: &Target,
) -> Result<Option<String>> {
    if app.store().read::<bool>(Table::Notes, DECLINED).await?.is_some() {
        return Ok(None);
    }
    let mut offered = target.command_line().unwrap_or_default();
    if !target.folder.is_empty() {
        let folder = shlex::try_quote(&target.folder).map_err(Failure::broken)?;
        offered = format!("cd {folder} && {offered}");
    }
    let question = format!(
        "\nWhich command checks the whole project? Without one, nothing shows that a fix breaks nothing else,\n\
         and its pull request is a draft. Your answer goes into {} as `repo.check`.\n\n\
         Type the check, press Enter to use `{offered}`, or type n for none: ",
        config::FILE
    );
    let Some(answer) = person.answers(&question).await? else {
        return Ok(None);
    };
    let check = match answer.to_lowercase().as_str() {
        "" | "y" | "yes" => offered,
        "n" | "no" | "none" => {
            let mut commit = Commit::default();
            commit.put(Table::Notes, DECLINED, &true)?;
            app.store().commit(commit).await?;
            return Ok(None);
        }
        _ => answer,
    };
    app.refuse_secret("the check", &check)?;
    let path = app.project.root.join(config::FILE);
    let text = if path.exists() { std::fs::read_to_string(&path) } else { Ok(String::new()) };
    let text = with_check(&text.map_err(Failure::at(&path))?, &check).ok_or_else(|| {
        let hint = "write `check` under [repo] there yourself, or pass --check";
        Failure::input(format!("{} has no place for the check", path.display()), hint)
    })?;
    std::fs::write(&path, text).map_err(Failure::at(&path))?;
    Ok(Some(check))
}

/// The configuration with one line more. The parser says which place for that line is right.
fn with_check(text: &str, check: &str) -> Option<String> {
    let (bom, text) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let line = format!("check = {}{end}", toml::Value::from(check));
    let below_headers = text.match_indices('\n').map(|(at, _)| text.split_at(at + 1));
    let below_headers = below_headers.map(|(above, below)| format!("{above}{line}{below}"));
    let gap = if text.is_empty() { "" } else { end };
    let others = [
        format!("{text}{gap}[repo]{end}{line}"),
        format!("{text}{gap}{line}"),
        format!("repo.{line}{text}"),
    ];
    let has_check = |text: &String| {
        let table = text.parse::<toml::Table>().unwrap_or_default();
        table.get("repo").and_then(|repo| repo.get("check")?.as_str()) == Some(check)
    };
    below_headers.chain(others).find(has_check).map(|text| format!("{bom}{text}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_joins_a_file_however_that_is_laid_out() {
        for (before, after) in [
            ("", "[repo]\ncheck = \"x\"\n"),
            (
                "\u{feff}[repo] # ours\r\n[agent]\r\n",
                "\u{feff}[repo] # ours\r\ncheck = \"x\"\r\n[agent]\r\n",
            ),
            ("repo.setup = 'y'", "repo.check = \"x\"\nrepo.setup = 'y'"),
            ("[agent]\n", "[agent]\n\n[repo]\ncheck = \"x\"\n"),
        ] {
            assert_eq!(with_check(before, "x").as_deref(), Some(after));
        }
    }
}
