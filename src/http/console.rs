//! The console's files, from the binary. They hold no data, so they take no token.

use axum::http::{Method, StatusCode, Uri, header};
use axum::response::IntoResponse;
use include_dir::{Dir, include_dir};

use super::{Answer, Refusal};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/console");

pub(super) async fn file(method: Method, uri: Uri) -> Answer {
    let path = Some(uri.path().trim_start_matches('/')).filter(|path| !path.is_empty());
    let found = FILES.get_file(path.unwrap_or("index.html")).and_then(|file| {
        let kind = match file.path().extension()?.to_str()? {
            "html" => "text/html; charset=utf-8",
            "js" => "text/javascript; charset=utf-8",
            "css" => "text/css; charset=utf-8",
            "svg" => "image/svg+xml",
            _ => return None,
        };
        Some(([(header::CONTENT_TYPE, kind)], file.contents()).into_response())
    });
    found.filter(|_| matches!(method, Method::GET | Method::HEAD)).ok_or_else(|| {
        let cause = format!("there is nothing at {}", uri.path());
        Refusal::new(StatusCode::NOT_FOUND, cause, "/api/openapi.json lists the paths")
    })
}
