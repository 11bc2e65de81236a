//! Through a real PgBouncer in transaction mode, with one server connection for all of its clients.

use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::cluster::Cluster;
use crate::project::{Background, Ran, text, wait_for};
use crate::web::server::Server;

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn runs_go_through_a_pooler_and_leave_its_session_as_it_was() {
    for isolation in ["read committed", "repeatable read"] {
        let cluster = Cluster::started();
        cluster.sql(&format!(
            "alter database postgres set default_transaction_isolation = '{isolation}'"
        ));
        let workflow = "steps.a.run = 'seq 2000'\nsteps.b = { uses = 'approval', needs = ['a'] }";
        let mut project = cluster.machine("30s", &[("w", workflow)]);
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        project.write(
            "../pgbouncer.ini",
            &format!(
                "[databases]\npostgres = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
                 listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n",
                cluster.port
            ),
        );
        let as_user = if project.sh("id -u") == "0" { "-u nobody" } else { "" };
        let start = format!("PATH=$PATH:/usr/sbin exec pgbouncer -q {as_user} ../pgbouncer.ini");
        let _pooler = Background(project.command("sh").args(["-c", &start]).spawn().unwrap());
        wait_for("the pooler", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        let url = format!("postgres://postgres@127.0.0.1:{port}/postgres");
        project.set("MENDLOOP_STORE", &url);

        let server = Server::start(&project);
        let asking = server.post("/api/runs?wait=30s", json!({"workflow": "w"})).is(201);
        let id = text(&asking["id"]);
        project.mendloop(&format!("approve {id}")).exits(0);
        server.until(&format!("/api/runs/{id}"), "status", "succeeded");
        project.mendloop(&format!("logs {id}")).says("2000");
        project.mendloop("export ../backup").exits(0);
        project.mendloop("gc").exits(0);

        let left = "select name from pg_settings where source = 'session' and name <> 'application_name'
            union all select pg_listening_channels() union all select name from pg_prepared_statements";
        assert_eq!(
            Ran::of(project.command("psql").args(["-XAtc", left, &url])).exits(0).stdout,
            ""
        );
    }
}
