//! A page is a plain array, as the command line prints it. `Link` names the next one.

use axum::Json;
use axum::http::{HeaderValue, Uri, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::refusal::{Answer, Refusal};

const DEFAULT: usize = 50;
const MOST: usize = 500;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Paging {
    /// How many, from 1 to 500. The default is 50.
    limit: Option<usize>,
    /// Where to go on from, as the last page's `Link` header has it.
    pub(super) after: Option<String>,
}

impl Paging {
    pub(super) fn limit(&self) -> Answer<usize> {
        match self.limit.unwrap_or(DEFAULT) {
            limit @ 1..=MOST => Ok(limit),
            _ => Err(Refusal::bad(format!("`limit` must be from 1 to {MOST}"))),
        }
    }

    /// The cursor of a list whose cursors are positions.
    pub(super) fn position(&self) -> Answer<usize> {
        (self.after.as_deref().unwrap_or("0").parse())
            .map_err(|_| Refusal::bad("`after` is not from this list's Link header"))
    }

    /// How much of a list it takes to fill this page, and to know whether there is another.
    pub(super) fn reach(&self) -> Answer<usize> {
        Ok(self.position()?.saturating_add(self.limit()? + 1))
    }

    /// The part of a list in memory that is asked for, and the next cursor.
    pub(super) fn part<'a, T>(&self, all: &'a [T]) -> Answer<(&'a [T], Option<String>)> {
        let start = self.position()?;
        let (rest, limit) = (all.get(start..).unwrap_or_default(), self.limit()?);
        let next = (rest.len() > limit).then(|| (start + limit).to_string());
        Ok((&rest[..limit.min(rest.len())], next))
    }
}

/// `next` must need no escaping in a query.
pub(super) fn page<T: Serialize>(uri: &Uri, items: &[T], next: Option<String>) -> Response {
    let mut response = Json(items).into_response();
    let link = next.and_then(|next| {
        let kept = uri.query().unwrap_or_default().split('&');
        let kept = kept.filter(|pair| !pair.is_empty() && !pair.starts_with("after="));
        let query: String = kept.flat_map(|pair| [pair, "&"]).collect();
        HeaderValue::try_from(format!("<{}?{query}after={next}>; rel=\"next\"", uri.path())).ok()
    });
    response.headers_mut().extend(link.map(|link| (header::LINK, link)));
    response
}
