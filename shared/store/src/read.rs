//! Gets and queries.

use aws_sdk_dynamodb::types::AttributeValue;
use oa_ports::PortError;

use crate::item::{self, Attributes, PARTITION, SORT};
use crate::{Format, Item, Key, Partition, Store, StoreError};

/// A run of one partition's items, in the order of their sort keys.
#[derive(Debug, Clone)]
pub struct Query {
    partition: Partition,
    after: Option<String>,
    descending: bool,
    limit: usize,
}

impl Partition {
    pub fn query(self) -> Query {
        Query { partition: self, after: None, descending: false, limit: usize::MAX }
    }
}

impl Query {
    /// Starts beyond this sort key, which need not exist. It cannot lead out of the partition.
    pub fn after(self, sort: Option<impl ToString>) -> Self {
        Self { after: sort.map(|sort| sort.to_string()).filter(|sort| !sort.is_empty()), ..self }
    }

    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }

    pub fn limit(self, limit: usize) -> Self {
        Self { limit: limit.max(1), ..self }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// For [`Query::after`]; none on the last page.
    pub next: Option<String>,
}

impl Store {
    pub async fn get<T: Format>(&self, key: &Key) -> Result<Option<Item<T>>, StoreError> {
        self.get_attributes(key).await?.as_ref().map(item::decode).transpose()
    }

    /// Everything that the query covers, up to its limit, however DynamoDB pages it.
    pub async fn all<T: Format>(&self, query: Query) -> Result<Vec<Item<T>>, StoreError> {
        self.query_attributes(query).await?.iter().map(item::decode).collect()
    }

    /// As [`Store::all`], and says whether more follows.
    pub async fn page<T: Format>(&self, query: Query) -> Result<Page<Item<T>>, StoreError> {
        let limit = query.limit;
        let mut items = self.all(query.limit(limit.saturating_add(1))).await?;
        let more = items.len() > limit;
        items.truncate(limit);
        let next = items.last().filter(|_| more).map(|last| last.key.sort.clone());
        Ok(Page { items, next })
    }

    /// The keys alone, whatever the items hold.
    pub async fn keys(&self, query: Query) -> Result<Vec<Key>, StoreError> {
        Ok(self.query_attributes(query).await?.iter().map(Key::of).collect())
    }

    pub(crate) async fn get_attributes(&self, key: &Key) -> Result<Option<Attributes>, StoreError> {
        let get = self.client.get_item().table_name(&*self.table).set_key(Some(key.attributes()));
        let output =
            get.consistent_read(true).send().await.map_err(|e| PortError::new("reading the store", &e))?;
        Ok(output.item)
    }

    pub(crate) async fn query_attributes(&self, mut query: Query) -> Result<Vec<Attributes>, StoreError> {
        let mut items = Vec::new();
        loop {
            let mut request = self
                .client
                .query()
                .table_name(&*self.table)
                .consistent_read(true)
                .scan_index_forward(!query.descending)
                .set_limit(i32::try_from(query.limit - items.len()).ok())
                .expression_attribute_values(":pk", AttributeValue::S(query.partition.0.clone()));
            let mut condition = format!("{PARTITION} = :pk");
            if let Some(after) = query.after {
                condition += &format!(" AND {SORT} {} :after", if query.descending { '<' } else { '>' });
                request = request.expression_attribute_values(":after", AttributeValue::S(after));
            }
            let sent = request.key_condition_expression(condition).send().await;
            let output = sent.map_err(|error| PortError::new("reading the store", &error))?;
            items.extend(output.items.unwrap_or_default());
            match output.last_evaluated_key {
                Some(last) if items.len() < query.limit => query.after = Some(Key::of(&last).sort),
                _ => return Ok(items),
            }
        }
    }
}
