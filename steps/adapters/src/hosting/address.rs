//! Where a hosted forge is, from `[forge]` and `origin`. The token goes to no other host.

use std::path::Path;
use std::time::Duration;

use mendloop_engine::StepError;
use mendloop_state::Timestamp;
use mendloop_steps::Project;
use mendloop_steps::error::Result;
use url::Url;

use super::settings::{ForgeKind, ForgeSettings, is_repository, safe_url};
use crate::git::setting;

const GITHUB: &str = "https://api.github.com";
const LOOK_AGAIN: Duration = Duration::from_secs(60);

/// Trouble that passes, or that a person can cure. The step waits, and uses up no attempt.
pub(crate) fn unavailable(why: impl Into<String>) -> StepError {
    StepError::poll("forge", why, Timestamp::now() + LOOK_AGAIN)
}

#[derive(Debug, PartialEq)]
pub(crate) struct Address {
    pub(crate) kind: ForgeKind,
    /// Without a last slash.
    pub(crate) api: String,
    pub(crate) repo: String,
}

impl Address {
    pub(crate) fn of(project: &Project) -> Result<Self> {
        Self::new(
            project.settings::<ForgeSettings>(),
            setting(project, "remote.origin.url").as_deref(),
        )
        .map_err(StepError::fatal)
    }

    fn new(settings: &ForgeSettings, origin: Option<&str>) -> std::result::Result<Self, String> {
        let kind = settings.kind;
        let origin = origin.and_then(Origin::parse);
        let repo = settings.repo.clone().or(origin.as_ref().map(|origin| origin.repo.clone()));
        let repo = repo.ok_or(
            "`origin` does not name a repository on a forge; set `forge.repo` to \"owner/name\" in mendloop.toml",
        )?;
        let host = origin.as_ref().map(|origin| origin.host.as_str());
        let api = match (&settings.api, kind, host) {
            (Some(api), ..) => api.clone(),
            (None, ForgeKind::Github, None | Some("github.com" | "ssh.github.com")) => GITHUB.into(),
            (None, ForgeKind::Github, Some(host)) => {
                return Err(format!(
                    "`origin` is on {host}, so the token is not sent anywhere until you set `forge.api`: \
                     \"https://{host}/api/v3\" for GitHub Enterprise Server, or \"{GITHUB}\""
                ));
            }
            (None, ..) => origin.and_then(|origin| origin.site).ok_or(
                "`origin` has no web address; set `forge.api` to \"https://HOST/api/v1\" in mendloop.toml",
            )?,
        };
        let mut api = safe_url(&api)?.as_str().trim_end_matches('/').to_owned();
        if kind == ForgeKind::Gitea && !api.ends_with("/api/v1") {
            api += "/api/v1";
        }
        Ok(Self { kind, api, repo })
    }

    pub(crate) fn name(&self) -> &'static str {
        if self.kind == ForgeKind::Gitea { "Gitea" } else { "GitHub" }
    }

    /// The forge's own address, under which git finds its repositories.
    fn site(&self) -> String {
        match self.api.strip_suffix("/api/v1").or(self.api.strip_suffix("/api/v3")) {
            Some(site) => site.to_owned(),
            None => self.api.replacen("://api.", "://", 1),
        }
    }

    /// What git pushes to: `origin`, unless that is another repository than ours.
    pub(crate) fn git_url(&self, project: &Project) -> String {
        let is_ours = setting(project, "remote.origin.url")
            .and_then(|origin| Origin::parse(&origin))
            .is_none_or(|origin| origin.repo.eq_ignore_ascii_case(&self.repo));
        // Unlike the setting, this has been through `insteadOf`.
        let origin = git2::Repository::open(&project.root).ok().and_then(|repository| {
            Some(repository.find_remote("origin").ok()?.url().ok()?.to_owned())
        });
        match origin.filter(|_| is_ours) {
            Some(path) if !path.contains(':') => {
                project.root.join(Path::new(&path)).to_string_lossy().into_owned()
            }
            Some(url) => url,
            None => format!("{}/{}.git", self.site(), self.repo),
        }
    }

    /// `url` without its user and password, if the token may be sent there.
    pub(crate) fn trusted(&self, url: &str) -> Option<Url> {
        let mut url = Url::parse(url).ok()?;
        let site = Url::parse(&self.site()).ok()?;
        url.set_username("").and(url.set_password(None)).ok()?;
        safe_url(url.as_str()).ok().filter(|url| url.host() == site.host())
    }
}

struct Origin {
    host: String,
    repo: String,
    /// What stands before the repository in an HTTP address.
    site: Option<String>,
}

impl Origin {
    fn parse(origin: &str) -> Option<Self> {
        let url = match origin.contains("://") {
            true => Url::parse(origin).ok()?,
            false => Url::parse(&format!(
                "ssh://{}",
                origin.split_once(':').map(|(host, path)| { format!("{host}/{path}") })?
            ))
            .ok()?,
        };
        let path = url.path().trim_end_matches('/').trim_end_matches(".git");
        let (above, name) = path.rsplit_once('/')?;
        let (prefix, owner) = above.rsplit_once('/')?;
        let is_web = matches!(url.scheme(), "http" | "https");
        Some(Self {
            host: url.host_str()?.to_lowercase(),
            repo: Some(format!("{owner}/{name}")).filter(|repo| is_repository(repo))?,
            site: is_web.then(|| url.origin().ascii_serialization() + prefix),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(settings: &str, origin: &str) -> std::result::Result<Address, String> {
        Address::new(&toml::from_str(settings).unwrap(), Some(origin))
    }

    #[test]
    fn the_repository_comes_from_origin_however_it_is_spelled() {
        for origin in [
            "https://github.com/own-er/na.me",
            "https://user:secret@GitHub.com/own-er/na.me.git/",
            "git@github.com:own-er/na.me.git",
            "ssh://git@ssh.github.com:443/own-er/na.me.git",
        ] {
            let found = address("kind = 'github'", origin).unwrap();
            assert_eq!((&*found.api, &*found.repo), (GITHUB, "own-er/na.me"), "{origin}");
        }
        assert!(address("kind = 'github'", "/srv/a/b.git").unwrap_err().contains("forge.repo"));
    }

    #[test]
    fn gitea_is_found_under_its_prefix() {
        let found = address("kind = 'forgejo'", "https://git.example:3000/code/a/b.git").unwrap();
        assert_eq!((&*found.api, &*found.repo), ("https://git.example:3000/code/api/v1", "a/b"));
        assert!(
            address("kind = 'gitea'", "git@git.example:a/b").unwrap_err().contains("forge.api")
        );
    }

    #[test]
    fn the_token_goes_only_to_the_forge_and_never_in_plain_text() {
        assert!(address("kind = 'github'", "https://other.example/a/b").is_err());
        assert!(address("kind = 'gitea'", "http://git.example/a/b").is_err());
        let github = address("kind = 'github'", "git@github.com:a/b").unwrap();
        let trusted = |url| github.trusted(url).map(String::from);
        assert_eq!(trusted("https://me:old@github.com/a/b").unwrap(), "https://github.com/a/b");
        for url in ["https://other.example/a/b", "http://github.com/a/b", "git@github.com:a/b"] {
            assert_eq!(trusted(url), None, "{url}");
        }
    }
}
