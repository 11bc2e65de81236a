//! A project on one of the forges, and what people can do there.

use std::ops::Deref;

use serde_json::{Value, json};

use super::fake::{self, Fake};
use super::http::{Request, forward};
use super::proxy::Proxy;
use crate::project::{Project, text, wait_for};

pub const FIX: &str = "fix --yes --no-bisect -- sh tests/add.sh";

pub struct Site {
    pub project: Project,
    pub host: Option<Host>,
    /// The top of `[forge]`.
    pub forge: String,
}

pub struct Host {
    pub address: String,
    pub prefix: &'static str,
    pub repo: String,
    pub proxy: Proxy,
    pub fake: Option<Fake>,
}

/// An issue or a pull request as a person sees it.
#[derive(Debug)]
pub struct Item {
    pub title: String,
    pub body: String,
    /// `open`, `closed` or `merged`.
    pub state: String,
    pub labels: Vec<String>,
    pub draft: bool,
}

impl Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if let Some(fake) = self.host.as_ref().and_then(|host| host.fake.as_ref())
            && !std::thread::panicking()
        {
            assert_eq!(fake.hub().misfits, [""; 0]);
        }
    }
}

impl Host {
    pub fn is_gitea(&self) -> bool {
        self.prefix == "/api/v1"
    }

    pub fn token(&self, user: &str) -> String {
        match self.is_gitea() {
            true => std::env::var(format!("MENDLOOP_TEST_GITEA_{}", user.to_uppercase())).unwrap(),
            false => fake::token(user),
        }
    }

    /// A request as `user`, such as `POST issues`. A path with no first slash is the repository's.
    fn send(&self, user: &str, line: &str, body: &Value) -> Result<Value, String> {
        let (method, target) = line.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let under =
            if path.starts_with('/') { String::new() } else { format!("/repos/{}/", self.repo) };
        let headers = [
            ("authorization", format!("Bearer {}", self.token(user))),
            ("content-type", "application/json".into()),
        ];
        let request = Request {
            method: method.into(),
            path: format!("{}{under}{path}", self.prefix),
            query: query.into(),
            headers: headers.map(|(name, value)| (name.into(), value)).into(),
            body: if body.is_null() { Vec::new() } else { body.to_string().into() },
        };
        match forward(&self.address, &request) {
            reply if reply.status < 300 => {
                Ok(serde_json::from_slice(&reply.body).unwrap_or_default())
            }
            reply => {
                Err(format!("{line}: {} {}", reply.status, String::from_utf8_lossy(&reply.body)))
            }
        }
    }

    #[track_caller]
    pub fn call(&self, user: &str, line: &str, body: Value) -> Value {
        self.send(user, line, &body).unwrap()
    }
}

impl Site {
    fn new(host: impl FnOnce(&Project) -> Option<Host>) -> Self {
        let (mut project, _) = Project::broken(0);
        project.sh("echo mendloop.toml >> .git/info/exclude; git config receive.denyCurrentBranch updateInstead");
        let host = host(&project);
        let mut forge = String::new();
        // Where people push, and where the project's `origin` is.
        let mut urls = [project.root.display().to_string(), String::new()];
        if let Some(host) = &host {
            let (kind, variable) =
                if host.is_gitea() { ("gitea", "GITEA_TOKEN") } else { ("github", "GITHUB_TOKEN") };
            project.set(variable, host.token("bot"));
            forge = format!("kind = '{kind}'\n");
            if !host.is_gitea() {
                forge += &format!("api = '{}{}'\n", host.proxy.address, host.prefix);
            }
            let direct = host
                .address
                .replace("://", &format!("://x-access-token:{}@", host.token("writer")));
            urls = [direct, host.proxy.address.clone()]
                .map(|site| format!("{site}/{}.git", host.repo));
            if host.prefix.is_empty() {
                // The emulator serves no git.
                forge += &format!("repo = '{}'\n", host.repo);
                project.sh("git init -q --bare -b main ../remote.git");
                urls.fill(project.home.join("remote.git").display().to_string());
            }
            project.sh(&format!("git remote add origin {}; git push -q {} main", urls[1], urls[0]));
        }
        project.sh(&format!("git clone -q -b main {} ../person", urls[0]));
        if let Some(host) = &host {
            // Gitea has no pull requests until it has digested the first push.
            wait_for("the repository", || host.send("bot", "GET pulls", &Value::Null).is_ok());
        }
        let site = Self { project, host, forge };
        site.configure(crate::repairs::HONEST, "");
        site
    }

    pub fn local() -> Self {
        Self::new(|_| None)
    }

    pub fn github() -> Self {
        Self::new(|project| {
            project.sh("git init -q --bare -b main ../hub/bot/app.git");
            let fake = Fake::start(&project.home.join("hub"));
            let address = fake.address.clone();
            let proxy = Proxy::before(&fake.address);
            Some(Host {
                address,
                prefix: "/api/v3",
                repo: "bot/app".into(),
                proxy,
                fake: Some(fake),
            })
        })
    }

    pub fn gitea() -> Self {
        Self::on(crate::needs::variable("MENDLOOP_TEST_GITEA"), "/api/v1")
    }

    pub fn emulator() -> Self {
        Self::on(crate::needs::variable("MENDLOOP_TEST_GITHUB_EMULATOR"), "")
    }

    /// A new repository on a server that the tests share.
    fn on(address: String, prefix: &'static str) -> Self {
        let name = format!("app-{:x}", fastrand::u64(..));
        let host = Host {
            proxy: Proxy::before(&address),
            address,
            prefix,
            repo: format!("bot/{name}"),
            fake: None,
        };
        host.call(
            "bot",
            "POST /user/repos",
            json!({"name": name, "default_branch": "main", "auto_init": prefix.is_empty()}),
        );
        let access = if host.is_gitea() { "write" } else { "push" };
        host.call("bot", "PUT collaborators/writer", json!({"permission": access}));
        Self::new(|_| Some(host))
    }

    pub fn hub(&self) -> std::sync::MutexGuard<'_, fake::Hub> {
        self.host().fake.as_ref().unwrap().hub()
    }

    pub fn host(&self) -> &Host {
        self.host.as_ref().unwrap()
    }

    /// Sets an agent that runs `action`. `more` goes on in `[forge]`.
    pub fn configure(&self, action: &str, more: &str) {
        let check = if more.contains("[repo]") { "" } else { "repo.check = 'true'" };
        self.agent(&["lib.sh"], action, &format!("{check}\n[forge]\n{}{more}", self.forge));
    }

    pub fn issues(&self) -> Vec<Item> {
        self.items("issues")
    }

    pub fn pulls(&self) -> Vec<Item> {
        self.items("pulls")
    }

    /// The states of the issues and then of the pull requests, as in `closed open / merged`.
    pub fn states(&self) -> String {
        let states = |items: Vec<Item>| {
            items.into_iter().map(|item| item.state).collect::<Vec<_>>().join(" ")
        };
        format!("{} / {}", states(self.issues()), states(self.pulls())).trim().to_owned()
    }

    fn items(&self, shelf: &str) -> Vec<Item> {
        let mut all: Vec<Value> = Vec::new();
        if let Some(host) = &self.host {
            for page in 1.. {
                let size = if host.is_gitea() { "limit" } else { "per_page" };
                let found = host.call(
                    "writer",
                    &format!("GET {shelf}?state=all&{size}=50&page={page}"),
                    Value::Null,
                );
                all.extend(
                    found
                        .as_array()
                        .unwrap()
                        .iter()
                        .filter(|item| item["pull_request"].is_null())
                        .cloned(),
                );
                if found.as_array().unwrap().len() < 50 {
                    break;
                }
            }
        }
        for file in self.root.join(".mendloop/forge").join(shelf).read_dir().into_iter().flatten() {
            let path = file.unwrap().path();
            let whole = std::fs::read_to_string(&path).unwrap();
            let (head, body) = whole[4..].split_once("\n+++").unwrap();
            let mut item: Value = toml::from_str(head).unwrap();
            item["number"] = path.file_stem().unwrap().to_str().unwrap().parse().unwrap();
            item["body"] = body.into();
            all.push(item);
        }
        all.sort_by_key(|item| item["number"].as_u64());
        let item = |item: &Value| Item {
            title: text(&item["title"]).into(),
            body: item["body"].as_str().unwrap_or_default().into(),
            state: if item["merged_at"].is_string() { "merged" } else { text(&item["state"]) }
                .to_lowercase(),
            labels: (item["labels"].as_array().into_iter().flatten())
                .map(|label| text(label.get("name").unwrap_or(label)).into())
                .collect(),
            draft: item["draft"] == true,
        };
        all.iter().map(item).collect()
    }

    /// Opens an issue as `user`, on which `labeller` puts our label.
    pub fn open_issue(&self, user: &str, title: &str, body: &str, labeller: Option<&str>) -> u64 {
        let Some(host) = &self.host else {
            let number = self.issues().len() + self.pulls().len() + 1;
            let labels = Vec::from_iter(labeller.map(|_| "mendloop"));
            self.write(&format!(".mendloop/forge/issues/{number}.md"), &format!("+++\r\ntitle = {title:?}\r\nstate = 'open'\r\nlabels = {labels:?}\n+++\r\n{body}"));
            self.write(".mendloop/.gitignore", "*\n");
            return number as u64;
        };
        let number =
            host.call(user, "POST issues", json!({"title": title, "body": body}))["number"]
                .as_u64()
                .unwrap();
        if let Some(labeller) = labeller {
            if host.is_gitea() {
                host.call("bot", "POST labels", json!({"name": "mendloop", "color": "#000000"}));
            }
            host.call(
                labeller,
                &format!("POST issues/{number}/labels"),
                json!({"labels": ["mendloop"]}),
            );
        }
        number
    }

    pub fn comment(&self, user: &str, number: u64, words: &str) {
        let file = format!(".mendloop/forge/comments/{number}.toml");
        match &self.host {
            Some(host) => drop(host.call(
                user,
                &format!("POST issues/{number}/comments"),
                json!({"body": words}),
            )),
            None => self.write(
                &file,
                &format!("{}\n[[comment]]\nby = {user:?}\ntext = {words:?}\n", self.read(&file)),
            ),
        }
    }

    /// Every comment on an issue, as one text.
    pub fn comments(&self, number: u64) -> String {
        self.host.as_ref().map_or_else(
            || self.read(&format!(".mendloop/forge/comments/{number}.toml")),
            |host| {
                host.call("writer", &format!("GET issues/{number}/comments"), Value::Null)
                    .to_string()
            },
        )
    }

    pub fn close(&self, shelf: &str, number: u64) {
        let file = format!(".mendloop/forge/{shelf}/{number}.md");
        match &self.host {
            Some(host) => drop(host.call(
                "writer",
                &format!("PATCH {shelf}/{number}"),
                json!({"state": "closed"}),
            )),
            None => self.write(&file, &self.read(&file).replacen("\"open\"", "\"Closed\"", 1)),
        }
    }

    /// Merges a pull request from `branch`, and pulls that into the project.
    pub fn merge(&self, number: u64, branch: &str) {
        let Some(host) = &self.host else {
            return drop(self.sh(&format!("git merge -q --no-edit {branch}")));
        };
        let (method, body) =
            if host.is_gitea() { ("POST", json!({"Do": "squash"})) } else { ("PUT", json!({})) };
        // Gitea refuses until it has looked for conflicts.
        wait_for("the merge", || {
            host.send("writer", &format!("{method} pulls/{number}/merge"), &body).is_ok()
        });
        self.pull();
    }

    pub fn pull(&self) {
        self.sh("git pull -q --ff-only $(git -C ../person remote get-url origin) main");
    }

    /// Reports a check of a commit as `passed`, `failed` or `pending`.
    pub fn check(&self, commit: &str, state: &str, log: &str) {
        let Some(host) = &self.host else {
            let check = format!("[[check]]\nname = 'ci'\nstate = '{state}'\nlog = {log:?}");
            return self.write(&format!(".mendloop/forge/checks/{commit}.toml"), &check);
        };
        let state = state.replace("passed", "success").replace("failed", "failure");
        host.call(
            "writer",
            &format!("POST statuses/{commit}"),
            json!({"state": state, "context": "ci", "description": log}),
        );
    }

    /// Runs git in a person's own clone, once that is up to date.
    pub fn git(&self, script: &str) -> String {
        self.sh(&format!("cd ../person; git fetch -q --prune; git {script}"))
    }

    pub fn tip(&self, branch: &str) -> String {
        self.git(&format!("rev-parse origin/{branch}"))
    }

    /// Pushes what `script` changes to a branch as a person, and gives the commit.
    pub fn push(&self, branch: &str, script: &str) -> String {
        self.git(&format!(
            "checkout -q --detach origin/{branch}; {script}; git add -A; git commit -qm Theirs; git push -q origin HEAD:{branch}; git rev-parse HEAD"
        ))
    }

    /// How often the agent was called to edit.
    pub fn actions(&self) -> usize {
        self.read("../calls").matches("action").count()
    }
}
