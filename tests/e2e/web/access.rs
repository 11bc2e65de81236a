//! Tokens, roles, and the checks of Host and Origin.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::server::{Server, asking, token};
use crate::project::{output, text};

#[test]
fn every_operation_refuses_all_but_the_roles_that_it_names() {
    let project = asking();
    let server = Server::start(&project);
    let tokens = ["approver", "reader", "source"].map(|role| (role, token(&project, role, role)));
    let mut allowed = Vec::new();
    for (path, methods) in server.description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let name = text(&operation["operationId"]);
            let roles = operation["x-roles"].as_array().unwrap();
            if name == "signIn" {
                continue;
            }
            let request = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            server.send(server.bare(&request)).refuses(401, "no token");
            server
                .send(server.bare(&request).bearer_auth("mendloop_guess"))
                .refuses(401, "not known");
            for (role, token) in &tokens {
                if !roles.contains(&json!(role)) {
                    server.send(server.bare(&request).bearer_auth(token)).refuses(403, role);
                } else if method != "get" || *role == "source" {
                    allowed.push(format!("{role} {name}"));
                }
            }
        }
    }
    allowed.sort();
    assert_eq!(
        allowed,
        [
            "approver approveRun",
            "approver rejectRun",
            "approver signOut",
            "reader signOut",
            "source deliverHook",
            "source ingestLog",
            "source submitAlerts",
            "source submitEnvelope",
            "source submitLogs",
            "source submitSignals",
            "source submitTraces",
        ]
    );
}

#[test]
fn an_approvers_decision_has_their_name_until_their_token_is_removed() {
    let project = asking();
    let server = Server::start(&project);
    let approver = token(&project, "Release Manager", "Approver");
    let run = server.run("ask", json!({}));
    server.until(&run, "waiting_for", "approval");
    let approve = || server.bare(&format!("POST {run}/approve")).bearer_auth(&approver);
    server.send(approve().json(&json!({"by": "someone else"}))).refuses(400, "unknown field `by`");
    server.send(approve()).is(200);
    assert_eq!(
        output(&server.until(&run, "status", "succeeded"), "decide")["by"],
        "Release Manager"
    );

    project.mendloop("token add 'release manager' --role reader").exits(2).says("already");
    project.mendloop("token add 'policy: --yes' --role approver").exits(2).says("cannot be");
    project.mendloop("token list").exits(0).says("Release Manager");
    project.mendloop("token remove 'release manager'").exits(0);
    project.mendloop("token remove 'release manager'").exits(2).says("no token");
    server.send(approve()).is(401);
    server.post("/api/signals", json!({"reason": format!("{approver} was refused")})).is(200);
    assert!(!project.has_stored(&approver));
}

#[test]
fn the_owners_token_is_private_and_never_printed_and_replacing_it_ends_every_session() {
    let mut project = asking();
    project.mendloop("token link").exits(2).says("mendloop serve");
    let server = Server::start(&project);
    let file = project.root.join(".mendloop/token");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!server.link.contains(&server.token) && !server.said().contains(&server.token));

    let ticket = server.link.split_once("#ticket=").unwrap().1;
    server.send(server.bare("GET /api/runs").bearer_auth(ticket)).is(401);
    let sign_in = || server.send(server.bare("POST /api/session").json(&json!({"ticket": ticket})));
    let session = text(&sign_in().is(200)["token"]).to_owned();
    sign_in().refuses(401, "has been used");
    let whoami =
        |server: &Server| server.send(server.bare("GET /api/session").bearer_auth(&session));
    drop(server);
    assert_eq!(whoami(&Server::start(&project)).is(200)["role"], "owner");
    project.set("MENDLOOP_TOKEN", "another-token-from-the-environment");
    whoami(&Server::start(&project)).is(401);
    project.set("MENDLOOP_TOKEN", "short");
    project.mendloop("serve --listen 127.0.0.1:0").exits(2).says("MENDLOOP_TOKEN must hold");
}

#[test]
fn other_hosts_and_origins_are_refused_even_with_a_token() {
    let project = asking();
    project
        .write("mendloop.toml", "[api]\nurl = 'https://fix.example.com'\nhosts = ['mendloop']\n");
    let server = Server::start(&project);
    assert!(server.link.starts_with("https://fix.example.com/#ticket="));
    let with =
        |name: &str, value: &str| server.send(server.owner("GET /api/runs").header(name, value));
    for host in ["localhost:9", "[::1]:7411", "FIX.example.com", "mendloop:7411"] {
        with("host", host).is(200);
    }
    for host in ["other.example.com", "localhost.example.com", "127.0.0.1.example.com", ""] {
        with("host", host).refuses(403, "Host");
    }
    for origin in [&format!("http://{}", server.address), "https://fix.example.com"] {
        with("origin", origin).is(200);
    }
    for origin in ["null", "http://127.0.0.1:9", "https://fix.example.com.example.org"] {
        with("origin", origin).refuses(403, "other sites");
    }
    server.send(server.bare("GET /").header("host", "other.example.com")).is(403);
    assert_eq!(
        server.send(server.bare("GET /healthz").header("host", "probe")).is(200),
        json!({"status": "ok"})
    );

    let page = server.send(server.bare("GET /"));
    assert!(
        page.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'")
    );
    server.get("/api/nothing").refuses(404, "nothing at");
    server.send(server.owner("PUT /api/runs")).refuses(405, "method");
    project.write("mendloop.toml", "[api]\nurl = 'fix.example.com'\n");
    project.mendloop("check").exits(2).says("mendloop.toml:2").says("http://");
}
