//! Signs mendloop's commits as the user's own would be. That is done by mendloop's git, outside the sandbox.

use mendloop_engine::StepError;
use mendloop_steps::error::Result;

use super::Mirror;
use crate::git::{AUTHOR, Git};

impl Mirror<'_> {
    /// The same commit with a signature, if `commit.gpgsign` is set. One commit is signed once.
    pub async fn signed(&self, commit: &str) -> Result<String> {
        let project = self.env.project;
        let theirs = Git::new(self.env, &project.root);
        if theirs.run(&["config", "--type=bool", "--default=false", "commit.gpgsign"]).await?
            != "true"
        {
            return Ok(commit.into());
        }
        let name = format!("refs/mendloop/signed/{commit}");
        let ids = [name.clone(), commit.to_owned()];
        let found = self.objects(move |objects| {
            let plain = objects.commit(&ids[1])?;
            Ok((
                objects.find(&ids[0])?,
                Vec::from_iter(plain.parent_ids().map(|id| id.to_string())),
                plain.message_bytes().to_vec(),
            ))
        });
        let (known, parents, message) = found.await?;
        if let Some(known) = known {
            return Ok(known.to_string());
        }
        let mut config = theirs.settings(&["gpg.", "user."]).await?;
        let value =
            |key: &str| config.iter().rfind(|(own, _)| own == key).map(|(_, value)| value.clone());
        // A forge calls a signature verified only if the committer's address is the key's.
        let email = value("user.email").unwrap_or_else(|| AUTHOR.1.into());
        if value("user.signingkey").is_none()
            && value("gpg.format").is_none_or(|format| format != "ssh")
        {
            config.push(("user.signingkey".into(), email.clone()));
        }
        let git = theirs.with_git_dir(&self.path).with_config(&config);
        let git = git
            .with_variable("GIT_AUTHOR_NAME", AUTHOR.0)
            .with_variable("GIT_AUTHOR_EMAIL", AUTHOR.1)
            .with_variable("GIT_COMMITTER_EMAIL", email);
        let tree = format!("{commit}^{{tree}}");
        let arguments = ["commit-tree", "-S", &tree]
            .into_iter()
            .chain(parents.iter().flat_map(|parent| ["-p", parent]));
        let signed = git.pipe(&Vec::from_iter(arguments), message).await.map_err(|cause| {
            StepError::fatal(format!("`commit.gpgsign` is set, and the commit cannot be signed: {cause}; unlock the key, then retry"))
        })?;
        let signed = String::from_utf8_lossy(&signed).trim().to_owned();
        self.set_ref(&name, &signed).await.map(|()| signed)
    }
}
