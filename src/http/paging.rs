//! A page is a plain array, as the command line prints it. `Link` names the next one.

use axum::Json;
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Refusal};

const DEFAULT: usize = 50;
const MOST: usize = 500;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Paging {
    /// How many, from 1 to 500. The default is 50.
    limit: Option<usize>,
    /// Where to go on from, as the last page's `Link` header has it.
    pub after: Option<String>,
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
    pub(super) fn part<T>(&self, all: Vec<T>) -> Answer<(Vec<T>, Option<String>)> {
        let start = self.position()?;
        let limit = self.limit()?;
        let next = (all.len().saturating_sub(start) > limit).then(|| (start + limit).to_string());
        Ok((all.into_iter().skip(start).take(limit).collect(), next))
    }
}

/// Some of a list.
pub(super) struct Page<T> {
    items: Vec<T>,
    link: Option<String>,
    /// How long the whole list is, if that is cheap to know.
    pub total: Option<usize>,
}

impl<T> Page<T> {
    /// The next cursor must need no escaping in a query.
    pub(super) fn new(uri: &Uri, (items, next): (Vec<T>, Option<String>)) -> Self {
        let kept = uri.query().unwrap_or_default().split('&');
        let kept = kept.filter(|pair| !pair.is_empty() && !pair.starts_with("after="));
        let query: String = kept.flat_map(|pair| [pair, "&"]).collect();
        let link = next.map(|next| format!("<{}?{query}after={next}>; rel=\"next\"", uri.path()));
        Self { items, link, total: None }
    }
}

impl<T: Serialize> IntoResponse for Page<T> {
    fn into_response(self) -> Response {
        let link = self.link.map(|link| [(header::LINK, link)]);
        let total = self.total.map(|total| [("x-total-count", total)]);
        (link, total, Json(self.items)).into_response()
    }
}
