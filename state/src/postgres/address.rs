//! A database's URL, with the meaning that `psql` gives it. Its password is never shown.

use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::describe;
use super::tls::{Tls, Verify};

/// Where a PostgreSQL database is, and how to reach it.
#[derive(Clone)]
pub struct PostgresAddress {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl PostgresAddress {
    /// Reads a `postgres://` URL. `password` is used if the URL has none. The error is the cause.
    pub fn parse(url: &str, password: Option<&str>) -> Result<Self, String> {
        let rest = match url.trim().split_once("://") {
            Some((scheme, rest))
                if ["postgres", "postgresql"].contains(&scheme.to_lowercase().as_str()) =>
            {
                rest
            }
            _ => return Err("it does not start with `postgres://`".into()),
        };
        // The rest of such a password would be taken for the host, and shown in messages.
        if rest.matches('@').count() > 1 {
            return Err("it has more than one `@`; write the others as `%40`".into());
        }
        let (user, rest) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut tls = Tls::default();
        let mut mode = SslMode::Prefer;
        let mut others = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match name {
                "sslmode" => (mode, tls.verify) = ssl_mode(&value)?,
                "sslrootcert" => tls.roots = Some(value),
                "sslcert" => tls.certificate = Some(value),
                "sslkey" => tls.key = Some(value),
                _ => others.push(pair),
            }
        }
        let mut config: Config = format!("postgres://{user}{place}?{}", others.join("&"))
            .parse()
            .map_err(|cause| describe(&cause))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("it names no host".into());
        }
        config.ssl_mode(mode);
        if let (None, Some(password)) = (config.get_password(), password) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("mendloop");
        }
        notice_silence(&mut config);
        Ok(Self { config, tls: tls.connector()? })
    }

    /// The password, for keeping it out of what is stored and shown.
    pub fn password(&self) -> Option<String> {
        self.config.get_password().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }
}

fn ssl_mode(name: &str) -> Result<(SslMode, Verify), String> {
    Ok(match name.to_lowercase().as_str() {
        "disable" => (SslMode::Disable, Verify::Nothing),
        "allow" | "prefer" => (SslMode::Prefer, Verify::Nothing),
        "require" => (SslMode::Require, Verify::Nothing),
        "verify-ca" => (SslMode::Require, Verify::Issuer),
        "verify-full" => (SslMode::Require, Verify::IssuerAndName),
        _ => {
            return Err(format!(
                "`sslmode={name}` is none of disable, prefer, require, verify-ca and verify-full"
            ));
        }
    })
}

/// Left to itself, TCP takes hours to notice that the other machine has gone.
fn notice_silence(config: &mut Config) {
    const PROBE: Duration = Duration::from_secs(5);
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(PROBE);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(4 * PROBE);
    }
    if config.get_keepalives_interval().is_none() {
        config.keepalives_idle(PROBE).keepalives_interval(PROBE);
    }
}

impl fmt::Display for PostgresAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let config = &self.config;
        let names = config.get_hosts().iter().map(|host| match host {
            Host::Tcp(name) => name.clone(),
            Host::Unix(folder) => folder.display().to_string(),
        });
        let hosts = names.chain(config.get_hostaddrs().iter().map(ToString::to_string));
        let ports = config.get_ports().iter().chain([&5432]).cycle();
        let hosts: Vec<_> = hosts.zip(ports).map(|(host, port)| format!("{host}:{port}")).collect();
        write!(f, "{}/{}", hosts.join(","), config.get_dbname().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_without_its_password() {
        let url = " PostgreSQL://ann:p%40ss?word@a:1,b/work?sslmode=Require&connect_timeout=9\n";
        let address = PostgresAddress::parse(url, Some("unused")).unwrap();
        assert_eq!(address.to_string(), "a:1,b:5432/work");
        assert_eq!(address.config.get_password(), Some(&b"p@ss?word"[..]));
        assert_eq!(address.config.get_ssl_mode(), SslMode::Require);
    }

    #[test]
    fn a_bad_url_is_refused_with_its_cause_and_without_its_password() {
        for (url, cause) in [
            ("mysql://ann:hunter2@db/x", "does not start with"),
            ("postgres://ann:x@hunter2@db/x", "%40"),
            ("postgres://ann:hunter2@db:port/x", "port"),
            ("postgres://ann:hunter2@db/x?sslmode=yes", "verify-full"),
            ("postgres://ann:hunter2@db/x?colour=red", "colour"),
            ("postgres://ann:hunter2@db/x?sslrootcert=/no/such.pem", "/no/such.pem"),
            ("postgres:///x", "no host"),
        ] {
            let refusal = PostgresAddress::parse(url, None).err().unwrap();
            assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{refusal}");
        }
    }
}
