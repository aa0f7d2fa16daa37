//! The table's definition. A test holds template.yaml to it.

use serde_json::{Value, json};

use crate::item::{EXPIRES, PARTITION, SORT};

/// The properties that `CreateTable` and CloudFormation spell alike.
pub fn definition() -> Value {
    json!({
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": [
            {"AttributeName": PARTITION, "AttributeType": "S"},
            {"AttributeName": SORT, "AttributeType": "S"},
        ],
        "KeySchema": [
            {"AttributeName": PARTITION, "KeyType": "HASH"},
            {"AttributeName": SORT, "KeyType": "RANGE"},
        ],
    })
}

/// The table's `TimeToLiveSpecification`.
pub fn time_to_live() -> Value {
    json!({"AttributeName": EXPIRES, "Enabled": true})
}
