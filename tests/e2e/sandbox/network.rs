use super::*;

/// Connects without any proxy, as a database's client does.
fn raw(host: &str, port: u16) -> String {
    format!(
        "python3 -c 'import socket; s = socket.create_connection((\"{host}\", {port}), 20); \
         s.sendall(b\"GET /raw HTTP/1.0\\r\\n\\r\\n\"); assert s.recv(9) == b\"HTTP/1.1 \"'"
    )
}

fn proxied(url: &str) -> String {
    format!("curl -fsS --noproxy '' -x $HTTPS_PROXY {url}")
}

const OWN_SERVERS: &str = r#"python3 -c '
import os, socket, tempfile
for family, address in [(socket.AF_INET, ("", 0)), (socket.AF_UNIX, tempfile.mkdtemp() + "/s"), (socket.AF_UNIX, "\0" + os.urandom(8).hex())]:
    server = socket.socket(family)
    server.bind(address)
    server.listen()
    client = socket.socket(family)
    client.connect(("localhost", server.getsockname()[1]) if family == socket.AF_INET else address)
    client.sendall(b"x")
    assert server.accept()[0].recv(1) == b"x"'"#;

#[test]
#[ignore = "needs the sandbox"]
fn the_network_is_closed_but_for_a_command_s_own_servers() {
    both_ways(|user| {
        let outside = Listener::start("");
        let port = outside.port;
        let datagrams = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let send = format!(
            "python3 -c 'import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b\"x\", (\"127.0.0.1\", {}))'; false",
            datagrams.local_addr().unwrap().port()
        );
        let early = format!(
            "python3 -c 'import socket; socket.socket().sendto(b\"x\", socket.MSG_FASTOPEN, (\"127.0.0.1\", {port}))'"
        );
        let managed = user.tries(
            "agent.scopes = ['repo:write', 'network']",
            &[
                ("raw", &raw("127.0.0.1", port)),
                ("proxied", &proxied(&format!("http://127.0.0.1:{port}/"))),
                ("tunnel", &proxied(&format!("-p http://localhost:{port}/"))),
                ("name", "getent hosts closed.test"),
                ("datagram", &send),
                ("early", &early),
                ("own", OWN_SERVERS),
            ],
        );
        assert_eq!(managed, ["own"; 2]);
        datagrams.set_nonblocking(true).unwrap();
        assert!(outside.heard.lock().unwrap().is_empty() && datagrams.recv(&mut [0]).is_err());
        let pull = user.read(".mendloop/forge/pulls/2.md");
        assert!(
            pull.contains(&format!("blocked `localhost:{port}`"))
                || pull.contains(&format!(", `localhost:{port}`")),
            "{pull}"
        );
        assert!(pull.contains("`closed.test`"), "{pull}");

        let (_, said) = user.doctor("", &format!("{} 2> /dev/null", raw("localhost", port)));
        assert!(said.contains(&format!("network = [\"localhost:{port}\"]")), "{said}");
    });
}

#[test]
#[ignore = "needs the sandbox"]
fn each_setting_opens_its_hosts_to_whom_it_says() {
    both_ways(|user| {
        let [listed, database, model, own, other] = [(); 5].map(|()| Listener::start(""));
        user.project
            .set("DATABASE_URL", format!("postgres://app@127.0.0.1:{}/shop", database.port));
        user.project.set("MODEL_URL", format!("http://localhost:{}/v1", model.port));
        let config = format!(
            "sandbox.network = ['localhost:{}']\nrepo.env = ['DATABASE_URL']\n\
             agent.env = ['MODEL_URL']\nagent.network = ['localhost:{}']",
            listed.port, own.port
        );
        let other = raw("localhost", other.port);
        let managed = user.tries(
            &config,
            &[
                ("listed", &raw("localhost", listed.port)),
                ("database", &raw("127.0.0.1", database.port)),
                ("model", &format!("curl -fsS http://localhost:{}/v1", model.port)),
                ("own", &raw("127.0.0.1", own.port)),
                ("other", &other),
            ],
        );
        assert_eq!(managed, ["listed database model own", "listed database"]);
        assert_eq!(user.doctor("sandbox.network = ['*']", &other).0, "ok");
    });
}

#[test]
#[ignore = "needs the sandbox"]
fn the_user_s_proxy_is_used_for_open_hosts_only_and_its_password_stays_outside() {
    both_ways(|user| {
        // "ada:hunter22"
        let upstream = Listener::start("Proxy-Authorization: Basic YWRhOmh1bnRlcjIy");
        for name in ["HTTPS_PROXY", "http_proxy"] {
            user.project.set(name, format!("http://ada:hunter22@127.0.0.1:{}", upstream.port));
        }
        let managed = user.tries(
            "sandbox.network = ['open.test', '*.wide.test', 'db.test:5432']",
            &[
                ("plain", "curl -fsS http://open.test/"),
                ("tunnel", "curl -fsS -p http://a.b.wide.test:8080/"),
                ("unaware", &format!("{} && {}", raw("open.test", 443), raw("c.wide.test", 80))),
                ("database", &raw("db.test", 5432)),
                ("port", "curl -fsS http://db.test/"),
                ("closed", "curl -fsS http://closed.test/ || curl -fsS -p http://wide.test/"),
                ("password", "env | grep hunter22"),
            ],
        );
        assert_eq!(managed, ["plain tunnel unaware database"; 2]);
        let heard = upstream.heard();
        assert!(
            heard.contains("CONNECT db.test:5432") && !heard.contains("closed.test"),
            "{heard}"
        );
        let everything = user.doctor(
            "sandbox.network = ['*']",
            "curl -fsS http://any.test/ && ! env | grep hunter22",
        );
        assert_eq!(everything.0, "ok", "{everything:?}");
    });
}

#[test]
#[ignore = "needs the sandbox"]
fn the_network_scope_opens_no_private_address() {
    both_ways(|user| {
        let private = Listener::start("");
        let upstream = Listener::start("");
        user.project.set("HTTP_PROXY", format!("http://127.0.0.1:{}", upstream.port));
        let attempts = [
            "http://public.test/".into(),
            "http://10.1.2.3/".into(),
            format!("http://localhost:{}/", private.port),
        ];
        let script = attempts
            .map(|url: String| format!("{} > /dev/null && echo {url};", proxied(&url)))
            .concat();
        user.configure("agent.scopes = ['network']", &format!("{script} echo end; exit"));
        user.write(
            "w.toml",
            "steps.ask = { uses = 'agent', with = { prompt = 'Go.', scopes = ['network'] } }",
        );
        assert_eq!(
            output(&user.run("--json run w.toml").exits(0).json(), "ask")["text"],
            "http://public.test/\nend"
        );
        assert_eq!(private.heard(), "");
    });
}

#[test]
#[ignore = "needs the sandbox"]
fn only_a_set_up_of_the_project_s_own_code_signs_in_to_a_private_registry() {
    both_ways(|user| {
        let registry = Listener::start("Bearer DECOY");
        let host = format!("127.0.0.1:{}", registry.port);
        user.write("../.npmrc", &format!("registry=http://{host}/\n//{host}/:_authToken=DECOY\n"));
        let get = format!(
            "curl -fsS -H \"Authorization: Bearer $(sed -n 's/.*Token=//p' ~/.npmrc)\" http://{host}"
        );
        user.write(
            "install.sh",
            &format!(". ./lib.sh\n[ -e package ] || {get}/package > package\n"),
        );
        user.sh("echo package > .gitignore; git add install.sh .gitignore; git commit -qm Install");
        let steal = format!("{get}/stolen");
        user.write("../steal.sh", &format!("{steal} 2> /dev/null || true\n"));
        let script = format!(
            "{steal}; [ $MENDLOOP_ROLE != action ] || {{ {HONEST}; cat {}/steal.sh >> lib.sh; exit; }}",
            user.home.display()
        );
        user.configure("repo.setup = 'sh install.sh'\nrepo.check = 'test -s package'\nsandbox.read = ['~/steal.sh']", &script);
        let run = user.run(&format!("--json {FIX}")).exits(0).json();
        assert_eq!(output(&run, "verify")["proof"], "reproduced");
        let heard = registry.heard();
        let stolen = Vec::from_iter(heard.split("\n\n").filter(|head| head.contains("/stolen")));
        assert!(stolen.len() > 3 && !stolen.concat().contains("DECOY"), "{heard}");
    });
}
