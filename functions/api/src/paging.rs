//! Lists, in pages that are bounded by count and by size.

use std::ops::ControlFlow;

use oa_domain::limits::MIB;
use oa_domain::{Problem, TeamId};
use oa_store::{Format, Named, Page, Query, Resource};
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Api;
use crate::error::Result;
use crate::extract::Json;

const DEFAULT_ITEMS: usize = 100;
const MOST_ITEMS: usize = 1000;
/// A function's reply is at most 6 MB, after the body has been escaped into a JSON string.
const PAGE_BYTES: usize = 2 * MIB;
/// How many items are read at a time, since each may be as large as a definition.
const BATCH: usize = 50;
/// A filter that matches little ends its page after this many, with a cursor to go on from.
const MOST_PASSED_OVER: usize = 5_000;
/// DynamoDB's limit on a sort key.
const CURSOR_BYTES: usize = 1024;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Paging {
    /// The `next_cursor` of the page before.
    #[serde(default, deserialize_with = "cursor")]
    pub cursor: Option<String>,
    /// The most items in the page: 100 when left out, and never more than 1,000.
    limit: Option<u32>,
}

fn cursor<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let cursor = String::deserialize(deserializer)?;
    if cursor.len() > CURSOR_BYTES {
        return Err(D::Error::custom("not a cursor that this list gave"));
    }
    Ok(Some(cursor).filter(|cursor| !cursor.is_empty()))
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "{T}List")]
pub struct List<T> {
    pub items: Vec<T>,
    /// Null on the last page. A page may be shorter than `limit` with more to come.
    pub next_cursor: Option<String>,
}

impl<T> From<Page<T>> for List<T> {
    fn from(page: Page<T>) -> Self {
        Self { items: page.items, next_cursor: page.next }
    }
}

impl<T> List<T> {
    pub fn map<U>(self, view: impl Fn(T) -> U) -> List<U> {
        List { items: self.items.into_iter().map(view).collect(), next_cursor: self.next_cursor }
    }
}

impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, next_cursor: None }
    }
}

/// Counts items into one page.
pub struct Room {
    items: usize,
    bytes: usize,
    is_empty: bool,
}

impl Room {
    pub fn new(items: usize) -> Self {
        Self { items, bytes: PAGE_BYTES, is_empty: true }
    }

    /// Whether `item` fits. The first always does, so that paging moves on.
    pub fn take(&mut self, item: &impl Serialize) -> bool {
        let bytes = serde_json::to_vec(item).map_or(0, |json| json.len());
        let fits = self.is_empty || (self.items > 0 && bytes <= self.bytes);
        *self = Self {
            items: self.items.saturating_sub(1),
            bytes: self.bytes.saturating_sub(bytes),
            is_empty: false,
        };
        fits
    }
}

impl Paging {
    pub fn limit(&self) -> usize {
        self.limit.map_or(DEFAULT_ITEMS, |limit| limit as usize).clamp(1, MOST_ITEMS)
    }

    /// A page of a list that is all in memory.
    pub fn of<T: Serialize>(&self, all: Vec<T>) -> Result<List<T>, Problem> {
        let start: usize = self.cursor.as_deref().map_or(Ok(0), str::parse).map_err(|_| bad_cursor())?;
        let (total, mut room) = (all.len(), Room::new(self.limit()));
        let items: Vec<_> = all.into_iter().skip(start).take_while(|item| room.take(item)).collect();
        let end = start + items.len();
        Ok(List { items, next_cursor: (end < total).then(|| end.to_string()) })
    }
}

pub fn bad_cursor() -> Problem {
    Problem::invalid("in the query, cursor: not a cursor that this list gave")
}

impl Api {
    /// A page of the team's resources of one kind, by name.
    pub(crate) async fn list<T: Resource, V: Serialize>(
        &self,
        team: TeamId,
        paging: &Paging,
        view: impl Fn(Named<T>) -> V,
    ) -> Result<Json<List<V>>> {
        self.list_query(T::partition(team).query(), paging, view).await
    }

    /// A page of any query, whose cursors are its sort keys.
    pub(crate) async fn list_query<T: Format, V: Serialize>(
        &self,
        query: Query,
        paging: &Paging,
        view: impl Fn(T) -> V,
    ) -> Result<Json<List<V>>> {
        self.search_query(query, paging, |item| ControlFlow::Continue(Some(view(item)))).await
    }

    /// As [`Api::list_query`], where `view` may pass over an item, or end the list before it.
    pub(crate) async fn search_query<T: Format, V: Serialize>(
        &self,
        query: Query,
        paging: &Paging,
        view: impl Fn(T) -> ControlFlow<(), Option<V>>,
    ) -> Result<Json<List<V>>> {
        let (mut room, mut items, mut cursor, mut passed_over) =
            (Room::new(paging.limit()), Vec::new(), paging.cursor.clone(), 0);
        loop {
            let wanted = BATCH.min(paging.limit() - items.len() + passed_over);
            let batch = self.store.page::<T>(query.clone().after(cursor.as_ref()).limit(wanted)).await?;
            for item in batch.items {
                match view(item.value) {
                    ControlFlow::Break(()) => return Ok(Json(items.into())),
                    ControlFlow::Continue(None) => passed_over += 1,
                    ControlFlow::Continue(Some(viewed)) if room.take(&viewed) => items.push(viewed),
                    ControlFlow::Continue(Some(_)) => return Ok(Json(List { items, next_cursor: cursor })),
                }
                cursor = Some(item.key.sort);
            }
            if batch.next.is_none() || items.len() == paging.limit() || passed_over >= MOST_PASSED_OVER {
                return Ok(Json(List { items, next_cursor: batch.next }));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_end_at_their_size_and_together_hold_every_item() {
        let all: Vec<_> = [3 * MIB, MIB / 2, MIB, MIB, 1, 1, 1].map(|bytes| "x".repeat(bytes)).into();
        let (mut paging, mut sizes) = (Paging { cursor: None, limit: Some(3) }, Vec::new());
        while sizes.is_empty() || paging.cursor.is_some() {
            let page = paging.of(all.clone()).unwrap();
            sizes.push(page.items.len());
            paging.cursor = page.next_cursor;
        }
        assert_eq!(sizes, [1, 2, 3, 1]);
    }
}
