//! The HTTP API, and the console's files.
//!
//! A handler that starts or steers a run only records the request. The worker acts on it.

mod access;
mod console;
mod events;
mod guard;
mod idempotency;
mod incidents;
mod lessons;
mod linger;
mod logs;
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
mod signals;
mod timeline;
pub(crate) mod tokens;
mod upkeep;
mod workflows;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::failure::{Failure, Result};

use refusal::{Answer, Refusal};
pub(crate) use settings::{ApiSettings, web_address};
use tokens::Keys;

/// How long requests in progress get to finish after a stop.
const GRACE: Duration = Duration::from_secs(5);
const MAX_LONG_WORK: usize = 2;
const MAX_STREAMS: usize = 128;
const MAX_STRANGERS: usize = 8;

/// What every handler shares.
struct Server {
    app: Arc<App>,
    keys: Keys,
    stop: CancellationToken,
    requests: metrics::Requests,
    /// How many have been counted.
    signals: AtomicU64,
    /// Sources and people have room of their own, so a flood of signals cannot hold up an approval.
    room_for_people: Semaphore,
    room_for_sources: Semaphore,
    /// For requests whose secret is in their body.
    room_for_strangers: Semaphore,
    room_for_streams: Arc<Semaphore>,
    room_for_long_work: Arc<Semaphore>,
}

impl Server {
    /// Begins long work in a task of its own, so that it tidies up even if its caller hangs up.
    fn apart<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Answer<JoinHandle<T>> {
        let place = Arc::clone(&self.room_for_long_work).try_acquire_owned();
        let place = place.map_err(|_| Refusal::busy("long requests"))?;
        Ok(tokio::spawn(async move {
            let _place = place;
            work.await
        }))
    }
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
    let link = keys.announce(&url).await?;
    app.ui.say(match app.ui.log_json {
        // These lines are kept and shipped, and the link is as good as the owner's token.
        true => "`mendloop token link` prints a link that signs you in.".into(),
        false => format!("Sign in, once and within an hour: {link}"),
    });

    let server = Arc::new(Server {
        room_for_people: Semaphore::new(app.api.max_requests.get().into()),
        room_for_sources: Semaphore::new(app.api.max_requests.get().into()),
        room_for_streams: Arc::new(Semaphore::new(MAX_STREAMS)),
        room_for_long_work: Arc::new(Semaphore::new(MAX_LONG_WORK)),
        room_for_strangers: Semaphore::new(MAX_STRANGERS),
        requests: metrics::Requests::default(),
        signals: AtomicU64::default(),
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
