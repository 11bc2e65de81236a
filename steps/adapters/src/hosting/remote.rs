//! Git over the network, to a hosted forge. The token travels in the environment, never in an
//! argument or a file.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use mendloop_engine::StepError;
use mendloop_steps::Project;
use mendloop_steps::error::Result;

use super::ForgeSettings;
use super::address::{Address, unavailable};
use super::settings::ForgeKind;
use crate::git::{Git, setting};

const TRIES: u32 = 3;

pub struct Remote<'a> {
    project: &'a Project,
    url: String,
    config: Vec<(String, String)>,
}

impl<'a> Remote<'a> {
    /// The project's remote, which the local forge does not have.
    pub fn of(project: &'a Project) -> Result<Option<Self>> {
        if project.settings::<ForgeSettings>().kind == ForgeKind::Local {
            return Ok(None);
        }
        let address = Address::of(project)?;
        let mut url = address.git_url(project);
        let token = address.token()?;
        let pair = |key: &str, value: &str| (key.to_owned(), value.to_owned());
        let mut config = vec![pair("http.lowSpeedLimit", "1"), pair("http.lowSpeedTime", "120")];
        config.extend(setting(project, "core.sshCommand").map(|ssh| pair("core.sshCommand", &ssh)));
        if let Some(trusted) = address.trusted(&url) {
            let key = format!("http.{trusted}.extraHeader");
            let basic = BASE64_STANDARD.encode(format!("x-access-token:{token}"));
            // The empty value drops any such header of the user's. Git would repeat ours after a redirect.
            config.extend([
                pair(&key, ""),
                pair(&key, &format!("Authorization: Basic {basic}")),
                pair("http.followRedirects", "false"),
            ]);
            url = trusted.into();
        }
        Ok(Some(Self { project, url, config }))
    }

    /// Runs `git COMMAND… URL REFS…`. Only a refusal fails the step; other trouble makes it wait.
    async fn run(&self, git: Git<'_>, command: &[&str], refs: &[&str]) -> Result<String> {
        let git = git.with_config(&self.config).with_variable("LC_ALL", "C");
        let args = [command, &["--", self.url.as_str()], refs].concat();
        let mut tries = 0;
        loop {
            let cause = match git.run(&args).await {
                Ok(output) => return Ok(output),
                Err(cause) => self.project.redactor.redact(&cause.to_string()).into_owned(),
            };
            tries += 1;
            if cause.contains("[remote rejected]") || cause.contains("not our ref") {
                return Err(StepError::fatal(cause));
            } else if tries == TRIES {
                return Err(unavailable(cause));
            }
            tokio::time::sleep(Duration::from_millis(250) * tries).await;
        }
    }

    pub async fn tip(&self, git: Git<'_>, branch: &str) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        let listed = self.run(git, &["ls-remote", "--heads"], &[&name]).await?;
        let mut refs = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.find(|(_, listed)| *listed == name).map(|(commit, _)| commit.to_owned()))
    }

    pub(crate) async fn fetch(&self, git: Git<'_>, refspec: &str) -> Result<()> {
        let fetch =
            ["fetch", "--quiet", "--no-tags", "--update-shallow", "--no-recurse-submodules"];
        self.run(git, &fetch, &[refspec]).await.map(drop)
    }

    /// Moves a branch from exactly `from` to `to`, where `None` is no branch.
    pub(crate) async fn swap(
        &self,
        git: Git<'_>,
        branch: &str,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<()> {
        let lease = format!("--force-with-lease=refs/heads/{branch}:{}", from.unwrap_or_default());
        let refspec = format!("{}:refs/heads/{branch}", to.unwrap_or_default());
        let push = ["push", "--quiet", "--no-follow-tags", "--no-recurse-submodules", &lease];
        self.run(git, &push, &[&refspec]).await.map(drop)
    }
}
