//! `on.webhook`: each delivery starts one run. The caller has a token, or has signed the body as GitHub and Gitea do.

use axum::Extension;
use axum::http::{HeaderMap, StatusCode};
use mendloop_state::RunId;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::answer::Created;
use super::request::{At, Body, Key};
use super::{Answer, Api, Refusal};
use crate::app::tokens::Caller;

const FORGES: [&str; 3] = ["forgejo", "gitea", "github"];

#[derive(Serialize, JsonSchema)]
pub(super) struct Delivered {
    /// The run. A forge's ping has none.
    id: Option<RunId>,
}

pub(super) async fn deliver(
    server: Api,
    At(name): At<String>,
    caller: Option<Extension<Caller>>,
    Key(key): Key,
    headers: HeaderMap,
    Body(bytes): Body,
) -> Answer<Created<Delivered>> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let of_forge =
        |what: &str| FORGES.iter().find_map(|forge| header(&format!("x-{forge}-{what}")));
    let signature = header("x-hub-signature-256")
        .and_then(|it| it.strip_prefix("sha256="))
        .or_else(|| of_forge("signature"));
    if caller.is_none()
        && !signature.is_some_and(|signature| server.app.is_signed(&name, &bytes, signature))
    {
        let hint = "send an owner's or a source's token, or sign the body with the server's MENDLOOP_WEBHOOK_SECRET";
        return Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "the request has no token, and no right signature",
            hint,
        ));
    }
    if of_forge("event") == Some("ping") {
        server.app.workflow(&name)?;
        return Ok(Created {
            is_new: false,
            location: "/api/runs".into(),
            value: Delivered { id: None },
        });
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    let body: Value =
        serde_json::from_slice(if text.is_empty() { b"{}" } else { text }).map_err(|cause| {
            Refusal::new(
                StatusCode::BAD_REQUEST,
                format!("the body is not JSON: {cause}"),
                "at a forge, choose the content type application/json",
            )
        })?;
    let event = json!({"body": body, "name": of_forge("event"), "delivery": of_forge("delivery")});
    let (run, is_new) =
        server.app.deliver(&name, event, of_forge("delivery").map(String::from).or(key)).await?;
    Ok(Created { is_new, location: format!("/api/runs/{run}"), value: Delivered { id: Some(run) } })
}
