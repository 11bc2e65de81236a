//! A host that a command may reach, as the configuration names it or a variable holds it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::text::pattern;

pub(super) const LOCALHOST: &str = "localhost";
pub(super) const WEB_PORTS: [u16; 2] = [80, 443];

#[rustfmt::skip]
const USUAL_PORTS: [(&str, u16); 15] = [
    ("http", 80), ("https", 443), ("ws", 80), ("wss", 443), ("postgres", 5432), ("postgresql", 5432),
    ("mysql", 3306), ("mysql2", 3306), ("mariadb", 3306), ("redis", 6379), ("rediss", 6379),
    ("mongodb", 27017), ("amqp", 5672), ("amqps", 5671), ("nats", 4222),
];

static URL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"([A-Za-z][A-Za-z0-9+]*)://(?:[^/ \t\n"'<>]*@)?(\[[0-9a-fA-F:]+\]|[0-9A-Za-z_.-]+)(?::([0-9]+))?"#,
    )
});

/// A host, `*.domain` or `*`, with one port or all of them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint {
    pub(super) host: String,
    pub(super) port: Option<u16>,
}

impl Endpoint {
    pub(super) fn new(host: &str, port: Option<u16>) -> Self {
        let host = host.trim_matches(['[', ']']).trim_end_matches('.');
        let host = match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
            Ok(IpAddr::V4(Ipv4Addr::LOCALHOST | Ipv4Addr::UNSPECIFIED)) => LOCALHOST.into(),
            Ok(IpAddr::V6(own)) if own.is_loopback() || own.is_unspecified() => LOCALHOST.into(),
            Ok(address) => address.to_string(),
            Err(_) => host.to_owned(),
        };
        Self { host, port }
    }

    pub fn https(host: &str) -> Self {
        Self::new(host, Some(443))
    }

    /// Those of the URLs in a text, or of a list of `host:port`.
    pub fn all_in(text: &str) -> Vec<Self> {
        let urls = URL.captures_iter(text).filter_map(|url| {
            let scheme = url[1].to_lowercase();
            let usual =
                USUAL_PORTS.iter().find(|(name, _)| scheme.split('+').any(|it| it == *name));
            let given = url.get(3).and_then(|port| port.as_str().parse().ok());
            Some(Self::new(&url[2], Some(given.or(usual.map(|(_, port)| *port))?)))
        });
        let pairs = text.split(',').filter_map(|pair| Self::plain(pair.trim()));
        urls.chain(pairs.filter(|pair| pair.port.is_some() && !pair.is_pattern())).collect()
    }

    fn plain(text: &str) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok().filter(|port| *port > 0)?)),
            None => (text, None),
        };
        let is_address =
            host.starts_with('[') && host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        (text == "*" || is_address || is_name(host.strip_prefix("*.").unwrap_or(host)))
            .then(|| Self::new(host, port))
    }

    pub fn is_everything(&self) -> bool {
        self.host == "*"
    }

    pub(super) fn is_pattern(&self) -> bool {
        self.host.starts_with('*')
    }

    /// `asked` without a port means any one port.
    pub(super) fn covers(&self, asked: &Self) -> bool {
        let host = asked.host.to_lowercase();
        let own = self.host.to_lowercase();
        own.strip_prefix('*').map_or(own == host, |end| host.ends_with(end))
            && self.port.zip(asked.port).is_none_or(|(own, asked)| own == asked)
    }
}

pub(super) fn is_name(host: &str) -> bool {
    (1..=253).contains(&host.len())
        && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Self::plain(&text).or_else(|| Self::all_in(&text).pop()) {
            Some(Self { host, port: None }) if host == LOCALHOST => {
                Err(format!("`{text}` needs a port, as in \"localhost:5432\""))
            }
            found => found.ok_or_else(|| {
                format!(
                    "`{text}` is not a host; write \"example.org\", \"*.example.org\", \"localhost:5432\" or \"*\""
                )
            }),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]", self.host)?,
            false => f.write_str(&self.host)?,
        }
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_s_hosts_are_found_with_their_usual_ports() {
        for (value, expected) in [
            ("postgresql+psycopg://app:p%40ss@db.internal/shop", "db.internal:5432"),
            ("jdbc:mysql://127.0.0.1:3307/shop", "localhost:3307"),
            ("sparse+https://crates.example/index/,direct", "crates.example:443"),
            ("a.example:9092, [::1]:9093", "a.example:9092 localhost:9093"),
            ("example.org", ""),
            ("*.example.org:443", ""),
            ("sqlite:///tmp/db", ""),
        ] {
            let found = Vec::from_iter(Endpoint::all_in(value).iter().map(Endpoint::to_string));
            assert_eq!(found.join(" "), expected, "{value}");
        }
    }

    #[test]
    fn a_pattern_covers_only_names_under_it() {
        let covers = |entry: &str, host| {
            Endpoint::try_from(entry.to_owned()).unwrap().covers(&Endpoint::https(host))
        };
        assert!(
            covers("*.example.org", "A.b.example.org.") && covers("example.org", "example.org")
        );
        assert!(
            !covers("*.example.org", "example.org") && !covers("*.example.org", "anexample.org")
        );
        assert!(
            !covers("example.org:80", "example.org") && !covers("example.org", "a.example.org")
        );
        for entry in ["localhost", "*example.org", "example.org/path", "a:0", "", "*:80"] {
            assert!(Endpoint::try_from(entry.to_owned()).is_err(), "{entry}");
        }
    }
}
