//! Lets a caller finish sending a body that has been refused.
//!
//! Most clients read no answer until they have sent everything. If the connection closed under
//! them, they would see a broken pipe, and not the 413 or 429 that says what to do.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::Request;
use axum::http::header;
use futures_util::{StreamExt, stream};
use tokio::runtime::Handle;

const PATIENCE: Duration = Duration::from_secs(5);

/// What is left of a body. Dropping it discards that in the background.
struct Rest(Option<BodyDataStream>);

impl Drop for Rest {
    fn drop(&mut self) {
        if let (Some(mut rest), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            let discard = async move { while let Some(Ok(_)) = rest.next().await {} };
            runtime.spawn(async { tokio::time::timeout(PATIENCE, discard).await });
        }
    }
}

pub(super) async fn linger(request: Request) -> Request {
    // A client that asks first sends nothing once it is refused.
    if request.body().is_end_stream() || request.headers().contains_key(header::EXPECT) {
        return request;
    }
    request.map(|body| {
        Body::from_stream(
            stream::unfold(Rest(Some(body.into_data_stream())), async |mut rest| {
                match rest.0.as_mut()?.next().await {
                    Some(chunk) => Some((chunk, rest)),
                    None => rest.0.take().and(None),
                }
            })
            .fuse(),
        )
    })
}
