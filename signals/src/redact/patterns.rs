//! The known kinds of secret. All are sought in one pass, and no match crosses a line end.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use regex_automata::{Input, Match};

use super::assignment::{self, Key};
use super::private_key::KeyBlock;
use super::{REDACTED, Span, compile};

/// Endings of names whose value is a secret whatever it looks like.
const PASSWORD: &str = r"(?:(?i:pass(?:word|wd|phrase|code)(?:[_-]?(?:hash|confirm(?:ation)?)|[12])?|[_.-](?:pass|pwd?)|secret(?:[_-]?(?:key(?:[_-]?base)?|value|string))?|(?:api|access|private|signing|encryption|master|account|license|auth|app|subscription)[_-]?key)|\b[Pp]wd)";
/// Endings of names that are also common in prose and code.
const TOKEN: &str = r"(?:(?i:token|credentials?|sess(?:ion)?id|session[_-]?key|x-(?:amz|goog)-signature|jwt|[_-]auth|(?:api|secret|access) key(?: provided)?)|\b(?:auth|pass))";
const HEADER: &str = r"(?i:authorization|cookie)";
const ASSIGN: &str = r#"(?:\\*["'])?\]?[ \t]*(?:=>|:=|[:=]|%3[Dd])[ \t]*"#;
const WEBHOOK: &str =
    r"(?:hooks\.slack\.com/services/\w+/\w+|discord(?:app)?\.com/api/webhooks/[0-9]+)/[\w-]+";
const PRIVATE_KEY: &str = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----";

const ISSUED: &[&str] = &[
    r"gh[pousr]_[A-Za-z0-9]{20,}",
    r"github_pat_\w{20,}",
    r"gl(?:pat|rt|dt|ptt|cbt|sa)[-_][\w-]{20,}",
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    r"(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{10,}",
    r"sk-(?:ant|proj|svcacct|or)-[\w-]{20,}",
    r"\bsk-[A-Za-z0-9]{20,}[\w-]*",
    r"\b(?:whsec|npm|hf|gsk|r8|dop_v1|shp(?:at|ss|ca)|lin_api|sntry[su])_[A-Za-z0-9]{28,}",
    r"(?:dckr_pat_|pypi-AgE|GOCSPX-|ya29\.|hv[sb]\.|AGE-SECRET-KEY-)[\w-]{20,}",
    r"mendloop_[0-9a-f]{40}\b",
    r"AIza[\w-]{30,}",
    r"\bSG\.[\w-]{16,}\.[\w-]{16,}",
    r"eyJ[\w-]{8,}(?:\.[\w-]*){2,4}",
    r"[0-9]{8,10}:AA[\w-]{30,}",
];

#[derive(Clone, Copy)]
enum Kind {
    /// The match is the secret.
    Issued,
    /// The match ends where a value starts.
    Assigned(Key),
    Flag,
    Header,
    Url,
    Dsn,
    /// The match ends where a quoted value may start.
    Quoted,
    /// `MAPS_KEY=…`, unless the value is a UUID or reads as words.
    ServiceKey,
    /// The secret is what follows the match's last such byte.
    After(u8),
    PrivateKey,
}

struct Patterns {
    regex: Regex,
    kinds: Vec<Kind>,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let flag =
        r"--(?i:[a-z-]*(?:password|passwd|passphrase|secret|token|(?:api|access|secret)-?key))";
    let (kinds, patterns): (Vec<Kind>, Vec<String>) = [
        (Kind::Issued, ISSUED.join("|")),
        // A user and a password, as Python's HTTP clients take them.
        (Kind::Quoted, r#"(?:\bauth ?= ?|Auth)\(["'][^"'\n]*["'], ?"#.into()),
        (Kind::Assigned(Key::Password), format!("{PASSWORD}{ASSIGN}")),
        (Kind::Assigned(Key::Token), format!("{TOKEN}{ASSIGN}")),
        (Kind::Flag, format!(r#"{flag}(?:[ \t]+|["'], ?)"#)),
        (Kind::Header, format!("{HEADER}{ASSIGN}")),
        (Kind::Url, r#"://(?:[^\s/:"]*:(?:[^\s/"]+|[0-9]*[^\s/"0-9][^\s"@]*)|[\w-]{20,})@"#.into()),
        (
            Kind::After(b' '),
            r"\b(?i:bearer) +(?:[\w.~+/-]{20,}|[\w.~+/-]{7,}[0-9][\w.~+/-]*)=*".into(),
        ),
        (Kind::After(b'='), r"[?&](?i:key|sig|signature|code)=[\w%.~+/-]{16,}".into()),
        (Kind::After(b'>'), r"<(?i:password|secret|token|api_?key)>[^<\s]+".into()),
        (
            Kind::After(b':'),
            r#"[ "'](?:-u|--user)(?:[ =]|["'], ?)["']?[\w.@-]*[A-Za-z][\w.@-]*:[^\s"':]+"#.into(),
        ),
        (Kind::After(b'\''), r"(?:PASSWORD|(?i:identified by)) '[^'\n]+".into()),
        (Kind::After(b'/'), WEBHOOK.into()),
        // Oracle's `user/password@host`.
        (Kind::After(b'/'), r"jdbc:oracle:\w+:[\w$#]+/[^\s@/]+".into()),
        // Go's `user:password@tcp(host)/db`.
        (Kind::Dsn, r"[\w-]:[^\s:@]+@(?:tcp|unix)\(".into()),
        (
            Kind::Flag,
            r"\b(?:mysql|mysqldump|mariadb)(?: +-[\w=.-]+(?: [\w.]+)?){0,6} +-p|\bsshpass +-p *"
                .into(),
        ),
        // A pair in a list, and an entry of a container's environment.
        (Kind::Quoted, format!(r#"\(b?["'][\w-]*(?:{PASSWORD}|{HEADER}|(?i:token))["'], ?"#)),
        (
            Kind::Quoted,
            format!(r#""[Nn]ame": ?"[\w-]*(?:{PASSWORD}|{TOKEN}|{HEADER})", ?"[Vv]alue": ?"#),
        ),
        (Kind::ServiceKey, r"[A-Z]_KEY=[\w+/=-]{20,}".into()),
        (Kind::PrivateKey, PRIVATE_KEY.into()),
    ]
    .into_iter()
    .unzip();
    Patterns { regex: compile(&patterns), kinds }
});

/// Whether the value under this JSON key is a secret.
pub(super) fn names_a_secret(key: &str) -> bool {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| compile(&[format!("(?:{PASSWORD}|{TOKEN}|{HEADER}|(?i:cookies))$")]));
    // Alone, `pass` is more often a count of tests and `auth` a section of settings.
    !matches!(key, "pass" | "auth") && NAME.is_match(key)
}

pub(super) fn find(text: &[u8], key: &mut KeyBlock, spans: &mut Vec<Span>) {
    let mut key_end = key.resume(text, spans);
    let mut at = 0;
    while let Some(found) = PATTERNS.regex.search(&Input::new(text).range(at..)) {
        at = found.end();
        let kind = PATTERNS.kinds[found.pattern().as_usize()];
        if matches!(kind, Kind::PrivateKey) && at >= key_end {
            key_end = key.begin(text, found.range(), spans);
        }
        let Some(secret) = secret_of(kind, text, found) else {
            continue;
        };
        at = at.max(secret.end);
        if !secret.is_empty() && &text[secret.clone()] != REDACTED.as_bytes() {
            spans.push(Span { context: found.start(), secret });
        }
    }
}

/// Only the secrets that their own form gives away, wherever they stand.
pub(super) fn find_issued(text: &[u8], spans: &mut Vec<Span>) {
    static ALONE: LazyLock<Regex> = LazyLock::new(|| {
        compile(&[format!(r"\b(?:{}|{WEBHOOK})", ISSUED.join("|")), PRIVATE_KEY.into()])
    });
    for found in ALONE.find_iter(text) {
        match found.pattern().as_usize() {
            0 => spans.push(Span::bare(found.range())),
            _ => _ = KeyBlock::default().begin(text, found.range(), spans),
        }
    }
}

fn secret_of(kind: Kind, text: &[u8], found: Match) -> Option<Range<usize>> {
    let matched = &text[found.range()];
    match kind {
        Kind::Issued => Some(found.range()),
        Kind::Assigned(key) => assignment::value(text, found.range(), key),
        Kind::Flag => assignment::flag_value(text, found.end()),
        Kind::Header => assignment::header_value(text, found.range()),
        Kind::Url => {
            let user = memchr::memchr(b':', &matched[3..]).map_or(0, |colon| colon + 1);
            Some(found.start() + 3 + user..found.end() - 1)
        }
        Kind::Dsn => Some(found.start() + 2..found.start() + memchr::memrchr(b'@', matched)?),
        Kind::Quoted => assignment::quoted(text, found.end()).filter(|value| value.len() >= 6),
        Kind::ServiceKey => {
            let value = &matched[6..];
            let mut pieces = value.split(|byte| b"-_/".contains(byte));
            pieces.any(|piece| piece.len() >= 16).then(|| found.start() + 6..found.end())
        }
        Kind::After(mark) => {
            let mark = memchr::memrchr(mark, matched)?;
            Some(found.start() + mark + 1..found.end())
        }
        Kind::PrivateKey => None,
    }
}
