//! The token for a hosted forge: from its variable, or else one of a GitHub App's, which lasts an hour.

use std::time::Duration;

use jiff::SignedDuration;
use mendloop_steps::error::Result;
use mendloop_steps::{Project, web};
use octocrab::{
    DefaultOctocrabBuilderConfig, NoAuth, NoSvc, NotLayerReady, Octocrab, OctocrabBuilder,
};
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::sync::Mutex;

use super::address::{Address, unavailable};
use super::settings::ForgeKind;

const APP_ID: &str = "GITHUB_APP_ID";
pub const APP_KEY: &str = "GITHUB_APP_PRIVATE_KEY";
/// A push that begins with a token must be able to finish with it.
const SPARE: SignedDuration = SignedDuration::from_mins(5);
pub(crate) const DEADLINE: Duration = Duration::from_secs(60);

type Builder = OctocrabBuilder<NoSvc, DefaultOctocrabBuilderConfig, NoAuth, NotLayerReady>;

/// Keeps its token, and gets the next when that is due.
static INSTALLATION: Mutex<Option<Octocrab>> = Mutex::const_new(None);

/// An error's first cause, without octocrab's backtrace.
pub(crate) fn root(error: &(dyn std::error::Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    cause.to_string().lines().next().unwrap_or_default().to_owned()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Address {
    /// Octocrab's own `retry` feature is off, because it would send a POST again.
    pub(crate) fn client(&self, builder: Builder) -> std::result::Result<Octocrab, String> {
        let accept = if self.kind == ForgeKind::Gitea {
            "application/json"
        } else {
            "application/vnd.github+json"
        };
        // A redirect could lead the token to another host.
        let client = web::client()
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .map_err(|cause| root(&cause))?;
        let builder = builder
            .add_header(http::header::ACCEPT, accept.into())
            .add_header(http::header::USER_AGENT, web::USER_AGENT.into());
        builder
            .base_uri(self.api.as_str())
            .and_then(|it| it.build_with_reqwest(client))
            .map_err(|cause| root(&cause))
    }

    pub(crate) fn is_app(&self) -> bool {
        self.kind == ForgeKind::Github
            && (variable(APP_ID).is_some() || variable(APP_KEY).is_some())
    }

    pub(crate) fn variable(&self) -> &'static str {
        match self.kind {
            ForgeKind::Gitea => "GITEA_TOKEN",
            _ if self.is_app() => APP_KEY,
            _ => "GITHUB_TOKEN",
        }
    }

    pub(crate) async fn token(&self, project: &Project) -> Result<String> {
        if self.is_app() {
            let token = tokio::time::timeout(DEADLINE, self.app_token())
                .await
                .unwrap_or(Err("it did not answer".into()));
            let hint = format!(
                "check {APP_ID} and {APP_KEY}, and that the app is installed on {}",
                self.repo
            );
            let token = token.map_err(|why| {
                unavailable(format!("cannot sign in to GitHub as an app: {why}; {hint}"))
            })?;
            project.hide(token.clone());
            return Ok(token);
        }
        let fault = match variable(self.variable()) {
            None => "is not set",
            Some(token) if !token.chars().all(|c| c.is_ascii_graphic()) => {
                "holds more than a token"
            }
            Some(token) => return Ok(token),
        };
        Err(unavailable(format!(
            "{} {fault}; set it to a token that can write to {}",
            self.variable(),
            self.repo
        )))
    }

    /// Drops an app's token that the forge has refused. Says whether there may be a better one.
    pub(crate) async fn renew(&self) -> bool {
        INSTALLATION.lock().await.take().is_some()
    }

    async fn app_token(&self) -> std::result::Result<String, String> {
        let mut known = INSTALLATION.lock().await;
        let installation = match known.take() {
            Some(installation) => installation,
            None => self.installation().await?,
        };
        let token = installation
            .installation_token_with_buffer(SPARE)
            .await
            .map_err(|cause| root(&cause))?;
        *known = Some(installation);
        Ok(token.expose_secret().to_owned())
    }

    async fn installation(&self) -> std::result::Result<Octocrab, String> {
        let id: u64 =
            variable(APP_ID).and_then(|id| id.parse().ok()).ok_or("its id is not a number")?;
        // A key that was put on one line has its line breaks written out.
        let key = variable(APP_KEY).unwrap_or_default().replace("\\n", "\n");
        let app = self.client(
            Octocrab::builder()
                .app_from_rsa_pem(id.into(), key)
                .map_err(|_| "its key is not an RSA key in PEM")?,
        )?;
        let found: Value = app
            .get(format!("{}/repos/{}/installation", self.api, self.repo), None::<&()>)
            .await
            .map_err(|cause| root(&cause))?;
        app.installation(found["id"].as_u64().ok_or("it has no installation")?.into())
            .map_err(|cause| root(&cause))
    }
}
