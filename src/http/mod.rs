//! The HTTP API, and the console's files.
//!
//! A handler that starts or steers a run only records the request. The worker acts on it.

mod access;
mod answer;
mod console;
mod events;
mod guard;

mod hooks;
mod incidents;
mod lessons;
mod linger;
mod logs;
mod metrics;
mod openapi;
mod otlp;
mod output;
mod paging;
mod refusal;
mod request;
mod routes;
mod runs;
mod session;

mod signals;

mod upkeep;
mod workflows;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use crate::app::App;
use crate::failure::{Failure, Result};

use refusal::{Answer, Refusal};

use crate::app::tokens::Keys;

/// How long requests in progress get to finish after a stop.
const GRACE: Duration = Duration::from_secs(5);
const MAX_LONG_WORK: usize = 2;
const MAX_STREAMS: usize = 128;
const MAX_WAITING: usize = 512;
const MAX_STRANGERS: usize = 32;

/// What every handler shares.
struct Server {
    app: Arc<App>,
    keys: Keys,

    requests: metrics::Requests,
    /// How many have been counted.
    signals: AtomicU64,
    /// Sources and people have room of their own, so a flood of signals cannot hold up an approval.
    room_for_people: Semaphore,
    room_for_sources: Semaphore,
    /// Nor can callers who wait for their runs.
    room_for_waiting: Semaphore,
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

    /// The same, for a caller who waits for the answer.
    async fn at_length<T: serde::Serialize + Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Answer<answer::Object> {
        answer::reshaped(self.apart(work)?.await.map_err(Failure::broken)??)
    }
}

type Api = axum::extract::State<Arc<Server>>;

/// Says where the console is, and answers requests until the server stops.
pub(crate) async fn serve(app: Arc<App>, listener: TcpListener, prints_link: bool) -> Result<()> {
    let keys = Keys::open(&app)?;
    let address = listener.local_addr().map_err(Failure::broken)?;
    let url = app.config.api.url().unwrap_or_else(|| format!("http://{}", reachable(address)));
    if !address.ip().is_loopback() && !url.starts_with("https:") {
        app.say("Tokens will cross the network in the clear. Put a TLS proxy in front, and set `api.url`.");
    }
    app.say(format!("Listening on http://{address}."));
    let link = keys.announce(&url).await?;
    app.say(if prints_link {
        format!("Sign in, once and within an hour: {link}")
    } else {
        "`mendloop token link` prints a link that signs you in.".into()
    });

    let server = Arc::new(Server {
        room_for_people: Semaphore::new(app.config.api.max_requests.get().into()),
        room_for_sources: Semaphore::new(app.config.api.max_requests.get().into()),
        room_for_waiting: Semaphore::new(MAX_WAITING),
        room_for_streams: Arc::new(Semaphore::new(MAX_STREAMS)),
        room_for_long_work: Arc::new(Semaphore::new(MAX_LONG_WORK)),
        room_for_strangers: Semaphore::new(MAX_STRANGERS),
        requests: metrics::Requests::default(),
        signals: AtomicU64::default(),

        app: Arc::clone(&app),
        keys,
    });
    let serving = axum::serve(listener, routes::router(server))
        .with_graceful_shutdown(app.shutdown.clone().cancelled_owned());
    let out_of_grace = async {
        app.shutdown.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        result = serving.into_future() => result.map_err(Failure::broken),
        () = out_of_grace => Ok(()),
    }
}

/// A browser cannot open "every address".
fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        (Ipv4Addr::LOCALHOST, address.port()).into()
    } else {
        address
    }
}
