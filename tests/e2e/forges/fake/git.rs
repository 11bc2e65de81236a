//! The repository itself, and git's protocol over HTTP.

use std::io::Write;
use std::process::{Command, Stdio};

use super::*;

impl Hub {
    fn command(&self) -> Command {
        let mut git = Command::new("git");
        git.env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .current_dir(self.folder.join("bot/app.git"));
        git.args(["-c", "user.name=Forge", "-c", "user.email=forge@localhost"]);
        git
    }

    pub(super) fn git(&self, arguments: &[&str]) -> Option<String> {
        let output = self.command().args(arguments).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().to_owned())
    }

    pub(super) fn serve_git(&self, request: &Request, user: &str) -> Response {
        let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
        let mut git = self.command();
        git.arg("http-backend").env("GIT_PROJECT_ROOT", &self.folder).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", user),
            ("REQUEST_METHOD", &request.method),
            ("PATH_INFO", &request.path),
            ("QUERY_STRING", &request.query),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("HTTP_GIT_PROTOCOL", header("git-protocol")),
        ]);
        let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        git.stdin.take().unwrap().write_all(&request.body).unwrap();
        let output = git.wait_with_output().unwrap().stdout;
        let (head, body) =
            output.split_at(output.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
        let lines =
            std::str::from_utf8(head).unwrap().lines().filter_map(|line| line.split_once(": "));
        let headers = lines.map(|(name, value)| (name.into(), value.into())).collect();
        Response { status: 200, headers, body: body.into() }
    }
}
