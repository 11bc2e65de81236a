//! Git over the network, to a hosted forge. The token travels in the environment, never in an
//! argument or a file.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use mendloop_engine::StepError;
use mendloop_steps::error::Result;
use mendloop_steps::{Project, web};

use super::ForgeSettings;
use super::address::{Address, unavailable};
use super::settings::ForgeKind;
use crate::git::{Git, setting};

const TRIES: u32 = 3;

pub struct Remote<'a> {
    project: &'a Project,
    address: Address,
}

impl<'a> Remote<'a> {
    /// The project's remote, which the local forge does not have.
    pub fn of(project: &'a Project) -> Result<Option<Self>> {
        let is_hosted = project.settings::<ForgeSettings>().kind != ForgeKind::Local;
        is_hosted.then(|| Ok(Self { project, address: Address::of(project)? })).transpose()
    }

    /// The address as git is to have it, and git's settings for that.
    async fn access(&self, url: &str) -> Result<(String, Vec<(String, String)>)> {
        let token = self.address.token(self.project).await?;
        let pair = |key: &str, value: &str| (key.to_owned(), value.to_owned());
        let mut config = vec![pair("http.lowSpeedLimit", "1"), pair("http.lowSpeedTime", "120")];
        config.extend(
            setting(self.project, "core.sshCommand").map(|ssh| pair("core.sshCommand", &ssh)),
        );
        let Some(trusted) = self.address.trusted(url) else { return Ok((url.into(), config)) };
        let key = format!("http.{trusted}.extraHeader");
        let basic = BASE64_STANDARD.encode(format!("x-access-token:{token}"));
        // The empty value drops any such header of the user's. Git would repeat ours after a redirect.
        config.extend([
            pair(&key, ""),
            pair(&key, &format!("Authorization: Basic {basic}")),
            pair("http.followRedirects", "false"),
        ]);
        Ok((trusted.into(), config))
    }

    /// Where a renamed repository is now, if that is on the same host.
    async fn moved(&self, url: &str) -> Option<String> {
        const PROBE: &str = "/info/refs?service=git-upload-pack";
        let url = self.address.trusted(url)?;
        let client = web::client().redirect(reqwest::redirect::Policy::none()).build().ok()?;
        let token = self.address.token(self.project).await.ok();
        let reply = client
            .get(format!("{url}{PROBE}"))
            .basic_auth("x-access-token", token)
            .send()
            .await
            .ok()?;
        let next = url.join(reply.headers().get("location")?.to_str().ok()?).ok()?;
        Some(
            next.as_str()
                .split_once("/info/refs")
                .filter(|_| next.origin() == url.origin())?
                .0
                .to_owned(),
        )
    }

    async fn run(&self, git: Git<'_>, command: &[&str], refs: &[&str]) -> Result<String> {
        self.pipe(git, command, refs, Vec::new()).await
    }

    /// Runs `git COMMAND… URL REFS…`. Only a refusal fails the step; other trouble makes it wait.
    pub(crate) async fn pipe(
        &self,
        git: Git<'_>,
        command: &[&str],
        refs: &[&str],
        input: Vec<u8>,
    ) -> Result<String> {
        let mut place = self.address.git_url(self.project);
        let mut tries = 0;
        loop {
            let (url, config) = self.access(&place).await?;
            let git = git.clone().with_config(&config).with_variable("LC_ALL", "C");
            let args = [command, &["--", url.as_str()], refs].concat();
            let cause = match git.pipe(&args, input.clone()).await {
                Ok(output) => return Ok(String::from_utf8_lossy(&output).into_owned()),
                Err(cause) => self.project.redactor.redact(&cause.to_string()).into_owned(),
            };
            tries += 1;
            let is_unknown = cause.contains("could not read Username")
                || cause.contains("Authentication failed");
            if cause.contains("[remote rejected]") || cause.contains("not our ref") {
                return Err(StepError::fatal(cause));
            } else if tries == TRIES && is_unknown && self.address.trusted(&place).is_some() {
                let token = self.address.variable();
                return Err(unavailable(format!("{cause}; {token} is wrong or has expired")));
            } else if tries == TRIES {
                return Err(unavailable(cause));
            } else if cause.contains("error: 30")
                && let Some(moved) = self.moved(&place).await
            {
                place = moved;
            } else {
                if is_unknown {
                    self.address.renew().await;
                }
                tokio::time::sleep(Duration::from_millis(250) * tries).await;
            }
        }
    }

    /// Gives a shallow clone all of a commit's history.
    pub async fn deepen(&self, git: Git<'_>, commit: &str) -> Result<()> {
        self.run(
            git,
            &["fetch", "--quiet", "--no-tags", "--unshallow", "--no-recurse-submodules"],
            &[commit],
        )
        .await
        .map(drop)
    }

    /// Moves a branch forward, and in no other way.
    pub(crate) async fn advance(&self, git: Git<'_>, branch: &str, to: &str) -> Result<()> {
        let push = ["push", "--quiet", "--no-follow-tags", "--no-recurse-submodules"];
        self.run(git, &push, &[&format!("{to}:refs/heads/{branch}")]).await.map(drop)
    }

    pub async fn tip(&self, git: Git<'_>, branch: &str) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        let listed = self.run(git, &["ls-remote", "--heads"], &[&name]).await?;
        let mut refs = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.find(|(_, listed)| *listed == name).map(|(commit, _)| commit.to_owned()))
    }

    pub async fn fetch(&self, git: Git<'_>, refspec: &str) -> Result<()> {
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
