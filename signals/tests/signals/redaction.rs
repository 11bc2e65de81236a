use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use mendloop_signals::{REDACTED, Redactor};
use serde_json::json;

pub const PLACES: &[&str] = &[
    "cannot reach amqp://app:§@mq.example.com:5672/jobs",
    "redis://:§@cache/0",
    "user=ana password=§ attempt=3",
    "PGPASSWORD=§ psql",
    "password: §",
    "api_key = \"§\"",
    "{'passwd': '§', 'port': 1}",
    r#"{"log":"body {\"apiKey\":\"§\",\"page\":2}"}"#,
    "{:secret_key_base=>\"§\"}",
    "Settings { token: Some(\"§\") }",
    "User(name=ana, password=§)",
    "Authorization: Bearer §",
    "map[Authorization:[Basic §]]",
    "Cookie: theme=dark; sid=§; lang=en",
    "X-Api-Key: § path=/",
    "GET /me?access_token=§&fields=id",
    "backup --password § --all",
    "['backup', '--db-password', '§']",
    "Command '['curl', '-u', 'ana:§', 'https://example.com']' returned 22",
    "curl -u ana:§ https://example.com",
    "Server=db;Pwd=§;Encrypt=true",
    "<password>§</password>",
    "dial app:§@tcp(db:3306)/shop",
    "mysqldump -u root -p§ shop",
    "sshpass -p § ssh host",
    "jdbc:oracle:thin:scott/§@db:1521/shop",
    "get(url, auth=('ana', '§'))",
    "[('x-api-key', '§'), ('accept', 'text/html')]",
    r#"{"name":"DB_PASSWORD","value":"§"}"#,
    "MAPS_KEY=§ PORT=80",
    "Incorrect API key provided: §",
];

pub fn random_secret(rng: &mut Rng) -> String {
    (0..rng.usize(20..40)).map(|_| rng.alphanumeric()).chain(['7']).collect()
}

pub fn streamed(redactor: &Redactor, text: &[u8], mut size: impl FnMut() -> usize) -> Vec<u8> {
    let mut stream = redactor.stream();
    let mut out = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (chunk, after) = rest.split_at(size().min(rest.len()));
        stream.push(chunk, &mut out);
        rest = after;
    }
    stream.finish(&mut out);
    out
}

fn private_key(prefix: &str, body: &[String]) -> String {
    let marker = |word| format!("-----{word} RSA {} KEY-----", "PRIVATE");
    let lines = [&[marker("BEGIN")], body, &[marker("END")]].concat();
    lines.iter().map(|line| format!("{prefix}{line}\n")).collect()
}

#[test]
fn secret_is_hidden_in_every_place_and_redacting_again_changes_nothing() {
    let redactor = Redactor::default();
    let mut rng = Rng::with_seed(1);
    for place in PLACES.iter().cycle().take(PLACES.len() * 30) {
        let secret = random_secret(&mut rng);
        let clean = redactor.redact(&place.replace('§', &secret)).into_owned();
        assert!(!clean.contains(&secret[..8]) && !clean.contains(&secret[12..]), "{clean}");
        assert_eq!(redactor.redact(&clean), clean);
    }
}

#[test]
fn only_the_value_is_replaced() {
    for (text, expected) in [
        ("a password=p&ss;w0rd b=2", "a password=§ b=2"),
        (r#"password="two \" words" b=2"#, r#"password="§" b=2"#),
        ("postgres://app:p@ss@db/shop", "postgres://app:§@db/shop"),
        ("postgres://app:p/ss@db/shop", "postgres://app:§@db/shop"),
        ("password: swordfish", "password: §"),
    ] {
        assert_eq!(Redactor::default().redact(text), expected.replace('§', REDACTED));
    }
}

#[test]
fn issued_tokens_are_hidden_without_a_name() {
    let body = "Ab1".repeat(12);
    for prefix in ["ghp", "github_pat", "sk_live", "npm", "hf"] {
        let text = format!("refused {prefix}_{body}.");
        assert_eq!(Redactor::default().redact(&text), format!("refused {REDACTED}."));
    }
}

#[test]
fn code_and_ordinary_output_stay_readable() {
    for text in [
        "token = next(tokens)",
        "token = tokens[0]",
        "def login(user: str, password: str) -> None:",
        "connect(password=password, token=self.token)",
        "password = os.environ['DB_PASSWORD']",
        "secret: Option<String>,",
        "if token == expected {",
        "let t = Token::Number(12345678);",
        "failed to refresh token: connection refused",
        "cannot hash password: context canceled",
        "unexpected token: '}'",
        "prompt_tokens=9120 max_tokens=8192",
        "--- PASS: TestLogin (0.00s)",
        "pass=12 fail=0",
        "PWD=/home/ana",
        "IDEMPOTENCY_KEY=7c9e6679-7425-40de-944b-e07fc1f90ae7",
        "API key: missing",
        "mkdir -p build && mysql -u root -p",
        "headers.get('Authorization', '')",
        "usage: backup --password PASSWORD",
        "commit 3f2a9c1d7e5b48a06c91d2e3f4a5b6c7d8e9f012",
        "request_id=7c9e6679-7425-40de-944b-e07fc1f90ae7",
        "http://localhost:4873/@scope/name",
        "ssh://git@example.com/repo.git",
    ] {
        assert_eq!(Redactor::default().redact(text), text);
    }
}

#[test]
fn configured_secret_is_hidden_in_each_spelling() {
    let secret = "blue/\"horse\" é&42";
    let redactor = Redactor::new([secret.to_owned(), String::new()]);
    for spelling in [
        secret,
        "blue%2F%22horse%22%20%C3%A9%2642",
        "blue/%22horse%22+%c3%a9%2642",
        r#"blue\/\"horse\" \u00e9\u002642"#,
        &STANDARD.encode(secret),
    ] {
        assert_eq!(redactor.redact_configured(&format!("<{spelling}>")), format!("<{REDACTED}>"));
    }
    for user in ["a:", "an:", "ana:"] {
        assert!(redactor.holds_configured(STANDARD.encode(format!("{user}{secret}!")).as_bytes()));
    }
    assert_eq!(redactor.redact_configured("password=other1"), "password=other1");
}

#[test]
fn overlapping_secrets_leave_no_part_behind() {
    let redactor = Redactor::new(["abcdef", "defghi", "abcd"].map(String::from));
    assert_eq!(redactor.redact("<abcdefghi>"), format!("<{REDACTED}>"));
}

#[test]
fn json_is_redacted_by_key_and_by_content() {
    let mut value = json!({"db": {"password": 1234}, "max_tokens": 5, "set-cookie": ["a=b"], "note": "secret=abc123"});
    Redactor::default().redact_json(&mut value);
    let note = format!("secret={REDACTED}");
    assert_eq!(
        value,
        json!({"db": {"password": REDACTED}, "max_tokens": 5, "set-cookie": [REDACTED], "note": note})
    );
}

#[test]
fn stream_equals_whole_text_redaction_however_it_is_split() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let secrets: Vec<String> = (0..5).map(|_| random_secret(&mut rng)).collect();
        let redactor = Redactor::new([secrets[0].clone()]);
        let mut text = format!("plain é {}\n", secrets[0]);
        text += &PLACES[rng.usize(..PLACES.len())].replace('§', &secrets[1]);
        text += "\r\n";
        text += &private_key(["", "web-1 | "][rng.usize(..2)], &secrets[2..]);
        text += "the end";
        let out = streamed(&redactor, text.as_bytes(), || rng.usize(1..40));
        let out = String::from_utf8(out).unwrap();
        assert_eq!(out, redactor.redact(&text), "seed {seed}");
        assert!(out.ends_with("the end") && !secrets.iter().any(|s| out.contains(s)), "{out}");
    }
}

#[test]
fn stream_passes_other_bytes_through() {
    let mut rng = Rng::with_seed(2);
    let bytes: Vec<u8> = (0..100_000).map(|_| rng.u8(..)).collect();
    assert_eq!(streamed(&Redactor::default(), &bytes, || 999), bytes);
}

#[test]
fn stream_releases_lines_at_once_and_an_endless_line_in_pieces() {
    let mut stream = Redactor::default().stream();
    let mut out = Vec::new();
    stream.push(b"one\ntw", &mut out);
    assert_eq!(out, b"one\n");
    stream.push(&vec![0; 8 << 20], &mut out);
    assert!(out.len() > 7 << 20);
}

#[test]
fn stream_hides_secrets_all_along_an_endless_line() {
    let text = "a blue-horse-42 b password=green-7-mule ".repeat(40_000);
    let redactor = Redactor::new(["blue-horse-42".to_owned()]);
    let out = streamed(&redactor, text.as_bytes(), || 4099);
    assert!(out == format!("a {REDACTED} b password={REDACTED} ").repeat(40_000).as_bytes());
}

#[test]
fn the_cause_of_a_failure_to_read_a_secret_is_kept() {
    for text in ["cannot read secret: timeout", "cannot read secret: Forbidden"] {
        assert_eq!(Redactor::default().redact(text), text);
    }
}
