//! How an agent reaches its model: the variables, settings and login that it gets, and the hosts that follow.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use mendloop_steps::sandbox::Endpoint;
use mendloop_steps::text;
use serde_json::Value;

use super::{AgentKind, AgentSettings};
use crate::checkout::inherited;

#[derive(Default)]
pub(super) struct SignIn {
    pub variables: BTreeMap<String, String>,
    pub hosts: Vec<Endpoint>,
    pub home: Option<Home>,
    /// What it signs in with, in words.
    pub source: Option<String>,
    /// What will not work as the user expects, and the remedy.
    pub advice: Vec<(String, String)>,
}

/// A program's own folder of settings and sessions.
pub(super) struct Home {
    /// The variable that moves it.
    pub variable: &'static str,
    /// The user's file that holds a login, and that the program renews.
    pub login: PathBuf,
    /// The user's other files, by name, without credentials that are not the model's.
    pub settings: Vec<(&'static str, String)>,
}

fn json_in(file: &Path) -> Value {
    fs::read_to_string(file).ok().and_then(|whole| text::json(&whole).ok()).unwrap_or_default()
}

/// A program's folder, and whether its variable has moved it.
fn folder(variable: &str, default: &str) -> (PathBuf, bool) {
    let moved = std::env::var_os(variable).filter(|path| !path.is_empty());
    let usual = || std::env::home_dir().unwrap_or_default().join(default);
    (moved.clone().map_or_else(usual, PathBuf::from), moved.is_some())
}

impl SignIn {
    pub(super) fn of(agent: &AgentSettings) -> Self {
        let mut all: BTreeMap<String, String> = inherited().collect();
        let mut sign_in = Self::default();
        sign_in.pass(&all, |name| agent.env.iter().any(|passed| passed == name));
        all.retain(|_, value| !value.is_empty());
        match agent.kind {
            AgentKind::Claude => sign_in.claude(all),
            AgentKind::Codex => sign_in.codex(&all, agent),
            _ => {}
        }
        sign_in
    }

    /// The values among these that are secrets.
    pub(super) fn secrets(&self) -> Vec<String> {
        let named = self.variables.iter().filter(|(name, _)| text::names_secret(name));
        let mut secrets = Vec::from_iter(named.map(|(_, value)| value.clone()));
        let mut open =
            Vec::from_iter(self.home.iter().map(|home| (String::new(), json_in(&home.login))));
        while let Some((name, value)) = open.pop() {
            match value {
                Value::Object(fields) => open.extend(fields),
                Value::String(secret) if text::names_secret(&name) => secrets.push(secret),
                _ => {}
            }
        }
        secrets
    }

    fn pass(&mut self, all: &BTreeMap<String, String>, is_wanted: impl Fn(&str) -> bool) {
        self.variables.extend(all.clone().into_iter().filter(|(name, _)| is_wanted(name)));
    }

    fn first_set(&self, names: &[&str]) -> Option<String> {
        names.iter().find(|name| self.variables.contains_key(**name)).map(|name| (*name).to_owned())
    }

    /// Opens the host that a variable names, or else the usual ones.
    fn reach(&mut self, variable: &str, usual: &[&str]) {
        let given = self.variables.get(variable).map(|url| Endpoint::all_in(url));
        self.hosts.extend(
            given.unwrap_or_else(|| usual.iter().map(|host| Endpoint::https(host)).collect()),
        );
    }

    fn advise(&mut self, what: &str, remedy: &str) {
        self.advice.push((what.into(), remedy.into()));
    }

    fn claude(&mut self, mut all: BTreeMap<String, String>) {
        const VARIABLE: &str = "CLAUDE_CONFIG_DIR";
        let (own, is_moved) = folder(VARIABLE, ".claude");
        let mut settings = json_in(&own.join("settings.json"));
        let in_settings = settings["env"].as_object().into_iter().flatten();
        all.extend(in_settings.map(|(name, value)| {
            (name.clone(), value.as_str().map_or(value.to_string(), String::from))
        }));
        let uses = |cloud: &str| {
            all.get(&format!("CLAUDE_CODE_USE_{cloud}"))
                .is_some_and(|on| !["0", "false"].contains(&on.as_str()))
        };
        let starts = [
            "ANTHROPIC_",
            "CLAUDE_CODE_USE_",
            "CLAUDE_CODE_SKIP_",
            "CLAUDE_CODE_OAUTH_TOKEN",
            VARIABLE,
        ];
        self.pass(&all, |name| {
            starts.iter().any(|start| name.starts_with(start)) && !name.contains("ADMIN")
        });
        let login = own.join(".credentials.json");
        if uses("BEDROCK") {
            self.bedrock(&all);
        } else if uses("VERTEX") {
            self.vertex(&all);
        } else if uses("FOUNDRY") {
            let resource = all
                .get("ANTHROPIC_FOUNDRY_RESOURCE")
                .map(|name| format!("{name}.services.ai.azure.com"));
            self.reach("ANTHROPIC_FOUNDRY_BASE_URL", &Vec::from_iter(resource.as_deref()));
            self.source = self.first_set(&["ANTHROPIC_FOUNDRY_API_KEY"]);
            if self.source.is_none() {
                self.advise(
                    "Foundry is on, and the sandbox hides your Azure login",
                    "set ANTHROPIC_FOUNDRY_API_KEY",
                );
            }
        } else {
            let state =
                if is_moved { own.join(".claude.json") } else { own.with_extension("json") };
            self.anthropic(&login, &state, settings["apiKeyHelper"].is_string());
        }
        if let Some(Value::Object(variables)) = settings.get_mut("env") {
            variables.retain(|name, _| !text::names_secret(name));
        }
        let notes = fs::read_to_string(own.join("CLAUDE.md")).map(|notes| ("CLAUDE.md", notes));
        let settings = settings.is_object().then(|| ("settings.json", settings.to_string()));
        self.home = Some(Home {
            variable: VARIABLE,
            login,
            settings: settings.into_iter().chain(notes).collect(),
        });
    }

    fn anthropic(&mut self, login: &Path, state: &Path, has_helper: bool) {
        const KEY: &str = "ANTHROPIC_API_KEY";
        self.reach("ANTHROPIC_BASE_URL", &["api.anthropic.com"]);
        self.source = self.first_set(&[KEY, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"]);
        if self.source.is_some() {
            return;
        }
        // A Console login is a key, in a file that also holds every project's history.
        if let Some(key) = json_in(state)["primaryApiKey"].as_str() {
            self.variables.insert(KEY.into(), key.into());
            self.source = Some(format!("the Console login in {}", state.display()));
        } else if login.is_file() {
            self.hosts
                .extend(["platform.claude.com", "console.anthropic.com"].map(Endpoint::https));
            self.source = Some(login.display().to_string());
        } else if has_helper {
            let remedy = "set ANTHROPIC_API_KEY, or name what the helper needs in `sandbox.read` and `agent.network`";
            self.advise("`apiKeyHelper` runs inside the sandbox", remedy);
        } else {
            self.advise(
                "no key or login file was found",
                "set ANTHROPIC_API_KEY, or log in with `claude`",
            );
        }
    }

    fn bedrock(&mut self, all: &BTreeMap<String, String>) {
        let keys = [
            "AWS_BEARER_TOKEN_BEDROCK",
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
        ];
        // A key for Bedrock alone makes the account's wider ones needless.
        let keys = if all.contains_key(keys[0]) { &keys[..1] } else { &keys[1..] };
        self.pass(all, |name| {
            keys.contains(&name) || ["AWS_REGION", "AWS_DEFAULT_REGION"].contains(&name)
        });
        let region = all
            .get("AWS_REGION")
            .or(all.get("AWS_DEFAULT_REGION"))
            .map_or("us-east-1", String::as_str);
        let hosts = ["bedrock-runtime", "bedrock"]
            .map(|service| format!("{service}.{region}.amazonaws.com"));
        self.reach("ANTHROPIC_BEDROCK_BASE_URL", &[&hosts[0], &hosts[1]]);
        self.source = self
            .first_set(&[keys[0], "CLAUDE_CODE_SKIP_BEDROCK_AUTH"])
            .map(|key| format!("{key}, at Bedrock"));
        if self.source.is_none() {
            self.advise(
                "Bedrock is on, and the sandbox hides ~/.aws with its profiles",
                "set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            );
        }
    }

    fn vertex(&mut self, all: &BTreeMap<String, String>) {
        const KEY: &str = "GOOGLE_APPLICATION_CREDENTIALS";
        let is_region =
            |name: &str| name == "CLOUD_ML_REGION" || name.starts_with("VERTEX_REGION_");
        self.pass(all, |name| {
            is_region(name) || [KEY, "GCLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT"].contains(&name)
        });
        let regions =
            all.iter().filter(|(name, _)| is_region(name)).map(|(_, region)| region.as_str());
        let usual = (!all.contains_key("CLOUD_ML_REGION")).then_some("us-east5");
        let hosts = Vec::from_iter(regions.chain(usual).map(|region| match region {
            "global" => "aiplatform.googleapis.com".into(),
            "us" | "eu" => format!("aiplatform.{region}.rep.googleapis.com"),
            _ => format!("{region}-aiplatform.googleapis.com"),
        }));
        self.reach("ANTHROPIC_VERTEX_BASE_URL", &Vec::from_iter(hosts.iter().map(String::as_str)));
        if all.contains_key(KEY) {
            let services = ["oauth2", "www", "sts", "iamcredentials"];
            self.hosts.extend(
                services.map(|service| Endpoint::https(&format!("{service}.googleapis.com"))),
            );
        }
        self.source = self
            .first_set(&[KEY, "CLAUDE_CODE_SKIP_VERTEX_AUTH"])
            .map(|key| format!("{key}, at Vertex AI"));
        if self.source.is_none() {
            self.advise(
                "Vertex AI is on, and the sandbox hides your gcloud login",
                "set GOOGLE_APPLICATION_CREDENTIALS to the file of an account that can only call the model",
            );
        }
    }

    fn codex(&mut self, all: &BTreeMap<String, String>, agent: &AgentSettings) {
        const VARIABLE: &str = "CODEX_HOME";
        const KEY: &str = "CODEX_API_KEY";
        let (own, _) = folder(VARIABLE, ".codex");
        let login = own.join("auth.json");
        let config = fs::read_to_string(own.join("config.toml")).unwrap_or_default();
        let mut config: toml::Table =
            config.trim_start_matches('\u{feff}').parse().unwrap_or_default();
        // Servers' tokens are not the model's, and other projects' names are not this one's business.
        config.retain(|key, _| !["mcp_servers", "projects", "notify"].contains(&key));
        let settings = serde_json::json!(config);
        let provider =
            &settings["model_providers"][settings["model_provider"].as_str().unwrap_or_default()];
        let key = provider["env_key"].as_str();
        self.pass(all, |name| {
            [KEY, "OPENAI_API_KEY", VARIABLE].contains(&name) || Some(name) == key
        });
        self.source = self
            .first_set(&[key.unwrap_or(KEY)])
            .or(login.is_file().then(|| login.display().to_string()));
        // `codex exec` itself reads only its own variable.
        if let Some(key) = all.get("OPENAI_API_KEY").filter(|_| self.source.is_none()) {
            self.variables.insert(KEY.into(), key.clone());
            self.source = Some("OPENAI_API_KEY".into());
        }
        if self.source.is_none() && (key.is_some() || provider.is_null()) {
            self.advise(
                "no key or login file was found",
                &format!("set {}, or log in with `codex`", key.unwrap_or(KEY)),
            );
        }
        let given = all.get("OPENAI_BASE_URL").map(String::as_str);
        let url = provider["base_url"].as_str().or(given).or(settings["openai_base_url"].as_str());
        let usual = ["api.openai.com", "chatgpt.com", "auth.openai.com"];
        let usual =
            usual[..if login.is_file() { 3 } else { 1 }].iter().map(|host| Endpoint::https(host));
        self.hosts.extend(url.map_or_else(|| usual.collect(), Endpoint::all_in));
        self.hosts.extend(agent.args.iter().flat_map(|argument| Endpoint::all_in(argument)));
        let notes = fs::read_to_string(own.join("AGENTS.md")).map(|notes| ("AGENTS.md", notes));
        let settings = [("config.toml", config.to_string())].into_iter().chain(notes).collect();
        self.home = Some(Home { variable: VARIABLE, login, settings });
    }
}
