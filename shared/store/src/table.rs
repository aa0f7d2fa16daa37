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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_template_defines_the_same_table() {
        let template = include_str!("../../../template.yaml");
        // Only this resource is plain YAML; the others use CloudFormation's tags.
        let resource = template.split("\n\n").find(|block| block.starts_with("  Table:")).unwrap();
        let mut resource = oa_document::parse(resource.as_bytes()).unwrap();
        let properties = resource["Table"]["Properties"].as_object_mut().unwrap();
        assert_eq!(properties.remove("TimeToLiveSpecification"), Some(time_to_live()));
        assert_eq!(properties.remove("DeletionProtectionEnabled"), Some(true.into()));
        properties.remove("PointInTimeRecoverySpecification");
        assert_eq!(resource["Table"]["Properties"], definition());
    }
}
