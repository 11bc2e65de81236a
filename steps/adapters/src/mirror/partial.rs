//! A partial clone lacks the files of old commits. They come from where it was cloned, in one fetch.

use mendloop_steps::error::Result;

use super::Mirror;
use crate::git::{Git, setting};
use crate::hosting::Remote;

const EVERYTHING: &str = "+refs/heads/*:refs/mendloop/origin/*";

impl Mirror<'_> {
    /// If that fails, the project's own git is left to fetch each file as it is needed, or to say why it cannot.
    pub(super) async fn fetch_withheld(&self) -> Result<()> {
        let project = self.env.project;
        if setting(project, "remote.origin.promisor").is_none() {
            return Ok(());
        }
        let fetched = match Remote::of(project)? {
            Some(remote) => remote.fetch(self.git(), EVERYTHING).await,
            None => {
                let url =
                    Git::new(self.env, &project.root).run(&["remote", "get-url", "origin"]).await?;
                let git = Git::new(self.env, &project.root).with_git_dir(&self.path);
                git.run(&[
                    "fetch",
                    "--quiet",
                    "--no-tags",
                    "--no-recurse-submodules",
                    "--",
                    &url,
                    EVERYTHING,
                ])
                .await
                .map(drop)
            }
        };
        fetched.or_else(|cause| {
            tracing::debug!(cause = %project.redactor.redact(&cause.to_string()), "cannot fetch from origin");
            if self.env.cancel.is_cancelled() { Err(cause) } else { Ok(()) }
        })
    }
}
