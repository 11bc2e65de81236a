//! What applies to every request: other sites are refused, and every answer is inert in a browser.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header, uri::Authority};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{Answer, Api, Refusal};
use crate::config::ApiSettings;

/// No inline script or style, nothing from another host, and no way to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub(super) async fn guard(server: Api, request: Request, next: Next) -> Response {
    let mut response = match check(&server.app.config.api, request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn check(settings: &ApiSettings, headers: &HeaderMap) -> Answer<()> {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    if !host.parse().is_ok_and(|authority| is_ours(settings, &authority)) {
        let hint = "if that is this server's name, add it to `api.hosts` in mendloop.toml";
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            format!("the Host `{host}` is not known"),
            hint,
        ));
    }
    let Some(origin) = headers.get(header::ORIGIN) else {
        return Ok(());
    };
    let mut own =
        [format!("http://{host}"), format!("https://{host}")].into_iter().chain(settings.url());
    if own.any(|own| own.as_bytes().eq_ignore_ascii_case(origin.as_bytes())) {
        Ok(())
    } else {
        Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "requests from other sites are refused",
            "behind a proxy, set `api.url` in mendloop.toml to the address in the browser",
        ))
    }
}

/// Another site can point a name of its own at this server, but it cannot own an address.
fn is_ours(settings: &ApiSettings, authority: &Authority) -> bool {
    let host = authority.host();
    let mut names = (settings.hosts.iter().map(String::as_str))
        .chain(settings.url.as_ref().and_then(|url| url.host_str()))
        .chain(["localhost"]);
    let is_named = |name: &str| {
        [host, authority.as_str()].iter().any(|given| given.eq_ignore_ascii_case(name))
    };
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || names.any(is_named)
}
