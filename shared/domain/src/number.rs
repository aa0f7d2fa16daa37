//! JSON numbers, which keep the digits that they were written with.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};

/// Bounds both a number's length and its exponent, since exact arithmetic takes time in each.
const DIGITS: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a number is out of range: the limits are {DIGITS} digits and a size of 1e308")]
pub struct OutOfRange;

/// Checks every number in `value`.
pub fn check_range(value: &Value) -> Result<(), OutOfRange> {
    match value {
        Value::Number(number) if !is_in_range(number) => Err(OutOfRange),
        Value::Array(items) => items.iter().try_for_each(check_range),
        Value::Object(fields) => fields.values().try_for_each(check_range),
        _ => Ok(()),
    }
}

fn is_in_range(number: &Number) -> bool {
    let text = number.as_str();
    let exponent = text.split_once(['e', 'E']).map_or("0", |(_, exponent)| exponent);
    text.len() <= DIGITS
        && exponent.parse::<isize>().is_ok_and(|exponent| exponent.unsigned_abs() <= DIGITS)
        && number.as_f64().is_some()
}

fn exact(number: &Number) -> Option<BigDecimal> {
    if is_in_range(number) { number.as_str().parse().ok() } else { None }
}

/// Compares without rounding. None when either is out of range.
pub fn compare(left: &Number, right: &Number) -> Option<Ordering> {
    Some(exact(left)?.cmp(&exact(right)?))
}

/// Equality under which `5`, `5.0` and `5e0` are one number.
pub fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => compare(left, right) == Some(Ordering::Equal),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| equal(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, left)| right.get(key).is_some_and(|right| equal(left, right)))
        }
        _ => left == right,
    }
}

/// `1024.0` or `1e6` as an integer. None for a number with a fraction.
pub fn whole(number: &Number) -> Option<Number> {
    exact(number).filter(BigDecimal::is_integer)?.with_scale(0).to_plain_string().parse().ok()
}

/// Reads a field that holds floats and lies inside a tagged or flattened type. Serde buffers those,
/// and a buffered number can only be read as a [`Value`].
pub fn buffered<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: serde::de::DeserializeOwned,
{
    T::deserialize(Value::deserialize(deserializer)?).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(json: &str) -> Value {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn numbers_are_equal_by_value_to_the_last_digit() {
        assert!(equal(&value(r#"{"a": [5, 0.000001]}"#), &value(r#"{"a": [5.00, 1e-6]}"#)));
        assert!(!equal(&value("123456789012345678901234567890"), &value("123456789012345678901234567891")));
    }

    #[test]
    fn a_number_that_would_take_long_to_work_with_is_out_of_range() {
        for json in ["1e309", "1e-999999999", "0e99999999999999999999", &format!("0.{}", "1".repeat(400))] {
            assert_eq!(check_range(&value(&format!("[{{\"n\": {json}}}]"))), Err(OutOfRange), "{json}");
        }
        assert_eq!(check_range(&value("[-1.5e+300, 5e-324, 123456789012345678901234567890]")), Ok(()));
    }
}
