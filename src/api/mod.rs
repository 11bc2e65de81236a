//! The HTTP API, and the console's files.
//!
//! A handler only reads or records. Whatever it records, the worker then drives.

mod access;
mod console;
mod events;
mod guard;
mod idempotency;
mod metrics;
mod openapi;
mod output;
mod paging;
mod refusal;
mod request;
mod routes;
mod runs;
mod session;
mod settings;
mod timeline;
pub(crate) mod tokens;
mod workflows;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::failure::{Failure, Result};

pub(crate) use settings::{ApiSettings, web_address};
use tokens::Keys;

/// How long requests in progress get to finish after a stop.
const GRACE: Duration = Duration::from_secs(5);
const MAX_STREAMS: usize = 128;
const MAX_STRANGERS: usize = 8;

/// What every handler shares.
struct Server {
    app: Arc<App>,
    keys: Keys,
    stop: CancellationToken,
    requests: metrics::Requests,
    /// Sources and people have room of their own, so a flood of signals cannot hold up an approval.
    room_for_people: Semaphore,
    room_for_sources: Semaphore,
    /// For requests whose secret is in their body.
    room_for_strangers: Semaphore,
    room_for_streams: Arc<Semaphore>,
    room_for_proofs: Arc<Semaphore>,
}

type Api = axum::extract::State<Arc<Server>>;

/// Says where the console is, and answers requests until `stop`.
pub(crate) async fn serve(
    app: Arc<App>,
    listener: TcpListener,
    stop: CancellationToken,
) -> Result<()> {
    let (keys, address) = (Keys::open(&app)?, listener.local_addr().map_err(Failure::broken)?);
    let url = app.api.url().unwrap_or_else(|| format!("http://{}", reachable(address)));
    if !address.ip().is_loopback() && !url.starts_with("https:") {
        app.ui.say("Tokens will cross the network in the clear. Put a TLS proxy in front, and set `api.url`.");
    }
    app.ui.say(format!("Listening on http://{address}."));
    app.ui.say(format!("Sign in, once and within an hour: {}", keys.announce(&url).await?));

    let server = Arc::new(Server {
        room_for_people: Semaphore::new(app.api.max_requests.get().into()),
        room_for_sources: Semaphore::new(app.api.max_requests.get().into()),
        room_for_streams: Arc::new(Semaphore::new(MAX_STREAMS)),
        room_for_proofs: Arc::new(Semaphore::new(1)),
        room_for_strangers: Semaphore::new(MAX_STRANGERS),
        requests: metrics::Requests::default(),
        stop: stop.clone(),
        app: Arc::clone(&app),
        keys,
    });
    let serving = axum::serve(listener, routes::router(server))
        .with_graceful_shutdown(stop.clone().cancelled_owned());
    let out_of_grace = async {
        stop.run_until_cancelled(idempotency::expire(app.store())).await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        result = serving.into_future() => result.map_err(Failure::broken),
        () = out_of_grace => Ok(()),
    }
}

/// A browser cannot open "every address".
fn reachable(address: SocketAddr) -> SocketAddr {
    match address.ip().is_unspecified() {
        true => (Ipv4Addr::LOCALHOST, address.port()).into(),
        false => address,
    }
}
