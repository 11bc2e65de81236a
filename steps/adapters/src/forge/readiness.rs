//! Whether the forge can be worked with: its token, and what that may do.

use mendloop_engine::StepError;
use mendloop_steps::Project;
use mendloop_steps::error::Result;
use mendloop_steps::health::{Checkup, Health};

use super::hosted::Hosted;
use super::{Forge, Pulls};
use crate::hosting::settings::ForgeKind;

/// An error's message has its way out after its last semicolon.
fn check(name: &'static str, result: Result<String>) -> Checkup {
    const ELSE: &str = "check `[forge]` in mendloop.toml, and that the forge is up";
    match result.map_err(|error| error.to_string()) {
        Ok(detail) => Checkup::ok(name, detail),
        Err(error) => {
            let (cause, remedy) = error.rsplit_once("; ").unwrap_or((&error, ELSE));
            Checkup::failed(name, cause, remedy)
        }
    }
}

/// Checks the forge, with reads only. It stops at a fault that the later checks would repeat.
pub async fn diagnose(project: &Project) -> Vec<Checkup> {
    if super::is_local(project) {
        let folder = project.shown_data().join("forge");
        return vec![check("forge", Ok(format!("local, in {}", folder.display())))];
    }
    let forge = match Hosted::new(project) {
        Ok(forge) => forge,
        Err(error) => return vec![check("forge", Err(error))],
    };
    let address = forge.address();
    let user = forge.me().await.map(|me| {
        let me = me.map(|me| format!(", as {me}")).unwrap_or_default();
        format!("{} on {}{me}", address.repo, address.api)
    });
    let mut checks = vec![check("forge", user)];
    if checks[0].status == Health::Ok {
        checks.push(check("access", access(&forge).await));
    }
    checks
}

async fn access(forge: &Hosted<'_>) -> Result<String> {
    let address = forge.address();
    let repository = forge.repository().await?;
    let repo = &address.repo;
    let is_gitea = address.kind == ForgeKind::Gitea;
    let scopes = match is_gitea {
        true => "write:repository, write:issue and read:user",
        false => {
            "write on Contents, Issues and Pull requests, and read on Actions and Commit statuses"
        }
    };
    let fault = match &repository.permissions {
        _ if repository.archived == Some(true) => "is archived; unarchive it",
        _ if repository.has_issues == Some(false) => {
            "has issues turned off; turn them on in its settings"
        }
        // An app has no user, and GitHub says that it may do nothing.
        Some(may) if !may.push && forge.me().await?.is_some() => {
            "is read-only for the token's user; give that user write access"
        }
        Some(may) if is_gitea && !may.admin => {
            "tells only its administrators who may write, which labels and approvals rest on; make the token's user one"
        }
        _ => {
            let reads =
                async { forge.latest_own_issues().await.and(forge.pulls(Pulls::Latest).await) };
            return match reads.await {
                Ok(_) => Ok(format!(
                    "its user can write; a read cannot show that the token has {scopes}"
                )),
                Err(cause) => Err(StepError::fatal(format!("{cause}; the token needs {scopes}"))),
            };
        }
    };
    Err(StepError::fatal(format!("{repo} {fault}")))
}
