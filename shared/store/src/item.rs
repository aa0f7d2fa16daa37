//! The one shape that every item has.
//!
//! A value is JSON in a single attribute, so DynamoDB's limits on nesting and on numbers never
//! meet what users wrote.

use std::collections::HashMap;

use aws_sdk_dynamodb::primitives::Blob;
use aws_sdk_dynamodb::types::AttributeValue;
use oa_domain::Nonce;
use oa_domain::limits::KIB;

use crate::{Format, Key, Partition, StoreError, format};

pub(crate) const PARTITION: &str = "pk";
pub(crate) const SORT: &str = "sk";
pub(crate) const FORMAT: &str = "format";
pub(crate) const REVISION: &str = "rev";
/// Seconds since the epoch, for DynamoDB's time to live.
pub(crate) const EXPIRES: &str = "expires";
const TEXT: &str = "json";
const PACKED: &str = "lz4";

/// Writes are billed by the KiB, so below this compression saves nothing.
const PACK_ABOVE: usize = 800;
const MAX_VALUE: usize = 390 * KIB;

pub(crate) type Attributes = HashMap<String, AttributeValue>;

#[derive(Debug, Clone, PartialEq)]
pub struct Item<T> {
    pub key: Key,
    /// Names the write that last put it.
    pub revision: Nonce,
    pub value: T,
}

impl Key {
    pub(crate) fn attributes(&self) -> Attributes {
        HashMap::from([
            (PARTITION.into(), AttributeValue::S(self.partition.0.clone())),
            (SORT.into(), AttributeValue::S(self.sort.clone())),
        ])
    }

    pub(crate) fn of(attributes: &Attributes) -> Self {
        let part = |name| text(attributes, name).unwrap_or_default().to_owned();
        Self { partition: Partition(part(PARTITION)), sort: part(SORT) }
    }

    pub(crate) fn corrupt(&self, cause: impl ToString) -> StoreError {
        StoreError::Corrupt { key: self.to_string(), cause: cause.to_string() }
    }
}

pub(crate) fn encode<T: Format>(key: &Key, value: &T) -> Result<Attributes, StoreError> {
    let json = serde_json::to_string(value).map_err(|error| key.corrupt(error))?;
    let packed = (json.len() > PACK_ABOVE).then(|| lz4_flex::compress_prepend_size(json.as_bytes()));
    // Bytes travel, and are kept locally, in base64, so a smaller saving than a quarter is a loss.
    let (name, value) =
        match packed.filter(|packed| packed.len() * 4 < json.len() * 3 || json.len() > MAX_VALUE) {
            Some(packed) if packed.len() > MAX_VALUE => {
                return Err(StoreError::TooLarge { key: key.to_string(), bytes: packed.len() });
            }
            Some(packed) => (PACKED, AttributeValue::B(Blob::new(packed))),
            None => (TEXT, AttributeValue::S(json)),
        };
    let mut attributes = key.attributes();
    attributes.insert(FORMAT.into(), AttributeValue::N(T::CURRENT.to_string()));
    attributes.insert(name.into(), value);
    Ok(attributes)
}

pub(crate) fn decode<T: Format>(attributes: &Attributes) -> Result<Item<T>, StoreError> {
    let key = Key::of(attributes);
    let format = format_up_to(T::CURRENT, &key, attributes)?;
    let value = match (attributes.get(TEXT), attributes.get(PACKED)) {
        (Some(AttributeValue::S(json)), _) => format::read(&key, format, json.as_bytes())?,
        (_, Some(AttributeValue::B(packed))) => {
            let json =
                lz4_flex::decompress_size_prepended(packed.as_ref()).map_err(|error| key.corrupt(error))?;
            format::read(&key, format, &json)?
        }
        _ => return Err(key.corrupt("it has no value")),
    };
    let revision = revision(attributes).ok_or_else(|| key.corrupt("it has no revision"))?;
    Ok(Item { key, revision, value })
}

pub(crate) fn format_up_to(newest: u32, key: &Key, attributes: &Attributes) -> Result<u32, StoreError> {
    match number(attributes, FORMAT) {
        Some(format) if format > newest => Err(StoreError::TooNew { key: key.to_string(), format }),
        Some(format) => Ok(format),
        None => Err(key.corrupt("it has no format")),
    }
}

pub(crate) fn revision(attributes: &Attributes) -> Option<Nonce> {
    text(attributes, REVISION)?.parse().ok()
}

pub(crate) fn number<N: std::str::FromStr>(attributes: &Attributes, name: &str) -> Option<N> {
    attributes.get(name)?.as_n().ok()?.parse().ok()
}

fn text<'a>(attributes: &'a Attributes, name: &str) -> Option<&'a str> {
    attributes.get(name)?.as_s().ok().map(String::as_str)
}
