//! HTTP requests that workflows make. A URL that came from data can be kept to public addresses:
//! the check is on the addresses that are connected to, at every redirect.

use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use mendloop_engine::StepError;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response};
use url::{Host, Url};

use crate::error::Result;

pub const USER_AGENT: &str = concat!("mendloop/", env!("CARGO_PKG_VERSION"));
const SILENCE: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;

/// Which addresses a request may reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Any,
    Public,
}

/// Where a redirect may lead. A request that carries a secret must stay with its origin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Redirects {
    Anywhere,
    SameOrigin,
    Nowhere,
}

/// What every HTTP client of mendloop's starts from.
pub fn client() -> ClientBuilder {
    Client::builder().user_agent(USER_AGENT).connect_timeout(SILENCE).read_timeout(SILENCE)
}

/// Begins a request to an `http` or `https` URL.
pub fn request(
    method: Method,
    url: &str,
    reach: Reach,
    redirects: Redirects,
) -> Result<RequestBuilder> {
    let url = Url::parse(url)
        .map_err(|cause| StepError::fatal(format!("the URL is not valid: {cause}")))?;
    check(&url, reach).map_err(StepError::fatal)?;
    let origin = url.origin();
    let policy = Policy::custom(move |next| match check(next.url(), reach) {
        _ if redirects == Redirects::Nowhere => next.stop(),
        Err(cause) => next.error(cause),
        Ok(()) if next.previous().len() > MAX_REDIRECTS => next.error("too many redirects"),
        Ok(()) if redirects == Redirects::SameOrigin && next.url().origin() != origin => {
            next.stop()
        }
        Ok(()) => next.follow(),
    });
    let mut client = client().redirect(policy);
    if reach == Reach::Public {
        // A proxy would resolve the name out of our sight.
        client = client.no_proxy().dns_resolver(Arc::new(PublicOnly));
    }
    Ok(client.build().map_err(failure)?.request(method, url))
}

/// A response's body, which is refused as soon as it passes `limit` bytes.
pub async fn bytes(response: &mut Response, limit: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            return Err(StepError::fatal(format!(
                "the response is over the limit of {} KiB",
                limit >> 10
            )));
        }
    }
    Ok(body)
}

/// The same as text, in the encoding that it names.
pub async fn text(mut response: Response, limit: usize) -> Result<String> {
    let mut whole = http::Response::new(bytes(&mut response, limit).await?);
    *whole.headers_mut() = response.headers().clone();
    Response::from(whole).text().await.map_err(failure)
}

/// A failure with its causes, and without its URL, which may hold a secret.
pub fn failure(error: reqwest::Error) -> StepError {
    let is_ours = error.is_builder();
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    if is_ours { StepError::fatal(message) } else { StepError::new(message) }
}

fn check(url: &Url, reach: Reach) -> std::result::Result<(), String> {
    let address = match url.host() {
        Some(Host::Ipv4(address)) => Some(IpAddr::V4(address)),
        Some(Host::Ipv6(address)) => Some(IpAddr::V6(address)),
        _ => None,
    };
    match (url.scheme(), address) {
        ("http" | "https", Some(address)) if reach == Reach::Public && !is_public(address) => {
            Err(format!("{address} is a private address"))
        }
        ("http" | "https", _) => Ok(()),
        (scheme, _) => Err(format!("only http and https URLs are fetched, not {scheme}")),
    }
}

struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            match addresses.iter().find(|address| !is_public(address.ip())) {
                Some(private) => {
                    Err(format!("{} has the private address {}", name.as_str(), private.ip())
                        .into())
                }
                None => Ok(Box::new(addresses.into_iter()) as Addrs),
            }
        })
    }
}

pub(crate) fn is_public(address: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| {
        IpAddr::V4(Ipv4Addr::from_bits((u32::from(high) << 16) | u32::from(low)))
    };
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_special = matches!(
                address.octets(),
                [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            !(is_special
                || address.is_private()
                || address.is_loopback()
                || address.is_link_local()
                || address.is_documentation())
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(embedded(high, low))
            }
            [0x2001, ..0x200 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_address_is_refused_in_any_spelling() {
        let verdict =
            |host: &str| check(&Url::parse(&format!("http://{host}/")).unwrap(), Reach::Public);
        for host in [
            "127.0.0.1",
            "2130706433",
            "0x7f.1",
            "0.0.0.0",
            "10.1.2.3",
            "169.254.0.9",
            "100.64.0.1",
            "[::1]",
            "[::ffff:10.0.0.1]",
            "[fd00::1]",
            "[64:ff9b::a00:1]",
        ] {
            assert!(verdict(host).unwrap_err().contains("private"), "{host}");
        }
        for host in ["93.184.216.34", "[2606:2800::1]", "example.org"] {
            assert_eq!(verdict(host), Ok(()));
        }
    }
}
