//! What an approval rule asks of one argument.

use std::cmp::Ordering;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Number, Value};

use super::shape::{Shape, Type};
use crate::number;
use crate::text::clip;

/// A list of values, or one of `{gt}`, `{gte}`, `{lt}`, `{lte}` and `{not: [values]}`.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Gt(Number),
    Gte(Number),
    Lt(Number),
    Lte(Number),
    Not(Vec<Value>),
    #[serde(untagged)]
    OneOf(Vec<Value>),
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(Value::deserialize(deserializer)?).ok_or_else(|| {
            D::Error::custom(
                "write a list of values, such as [main], or just one of {gt: NUMBER}, {gte: NUMBER}, \
                 {lt: NUMBER}, {lte: NUMBER} and {not: [values]}",
            )
        })
    }
}

/// A comparison with a number: the side of it that holds, and whether the number itself does.
struct Threshold<'a> {
    number: &'a Number,
    side: Ordering,
    inclusive: bool,
}

enum Test<'a> {
    Beyond(Threshold<'a>),
    Listed(&'a [Value]),
    Unlisted(&'a [Value]),
}

impl Condition {
    fn read(written: Value) -> Option<Self> {
        let (operator, operand) = match written {
            Value::Array(values) => return Some(Self::OneOf(values)),
            Value::Object(fields) if fields.len() == 1 => fields.into_iter().next()?,
            _ => return None,
        };
        match (operator.as_str(), operand) {
            ("gt", Value::Number(number)) => Some(Self::Gt(number)),
            ("gte", Value::Number(number)) => Some(Self::Gte(number)),
            ("lt", Value::Number(number)) => Some(Self::Lt(number)),
            ("lte", Value::Number(number)) => Some(Self::Lte(number)),
            ("not", Value::Array(values)) => Some(Self::Not(values)),
            _ => None,
        }
    }

    fn test(&self) -> Test<'_> {
        let beyond = |number, side, inclusive| Test::Beyond(Threshold { number, side, inclusive });
        match self {
            Self::Gt(number) => beyond(number, Ordering::Greater, false),
            Self::Gte(number) => beyond(number, Ordering::Greater, true),
            Self::Lt(number) => beyond(number, Ordering::Less, false),
            Self::Lte(number) => beyond(number, Ordering::Less, true),
            Self::OneOf(values) => Test::Listed(values),
            Self::Not(values) => Test::Unlisted(values),
        }
    }

    /// False only when the condition is sure not to hold for `given`.
    pub(super) fn may_hold(&self, given: &Value) -> bool {
        let items = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
        match self.test() {
            Test::Beyond(threshold) => given.as_number().is_none_or(|given| threshold.may_hold(given)),
            Test::Listed(listed) => items.iter().any(|item| may_be_listed(item, listed)),
            Test::Unlisted(listed) => {
                let is_listed =
                    |item: &Value| !item.is_null() && listed.iter().any(|it| number::equal(item, it));
                items.is_empty() || !items.iter().all(is_listed)
            }
        }
    }

    /// What is wrong with the condition, whatever the tool.
    pub fn fault(&self) -> Option<&'static str> {
        match self.test() {
            Test::Listed([]) | Test::Unlisted([]) => Some("lists no values"),
            Test::Listed(listed) | Test::Unlisted(listed)
                if listed.iter().any(|it| it.is_array() || it.is_object()) =>
            {
                Some("lists a list or a mapping; name a value inside it with a dotted path")
            }
            _ => None,
        }
    }

    /// Why no value of this shape can meet the condition as it is written.
    pub(super) fn obstacle(&self, shape: &Shape<'_>) -> Option<String> {
        if let Some(fault) = self.fault() {
            return Some(fault.into());
        }
        let or_items = shape.clone().or(shape.items());
        match self.test() {
            Test::Beyond(_) if !shape.allows(Type::Number) => Some("is never a number".into()),
            Test::Beyond(threshold)
                if shape.allowing(Type::Number).all(|it| threshold.is_past_the_range_of(it)) =>
            {
                Some(format!("can never be on that side of {}", threshold.number))
            }
            Test::Beyond(_) => None,
            Test::Unlisted(listed) => mistyped(listed, &or_items),
            Test::Listed(listed) => written_comparison(listed, &or_items)
                .or_else(|| mistyped(listed, &or_items))
                .or_else(|| never_offered(listed, &or_items)),
        }
    }
}

impl Threshold<'_> {
    fn may_hold(&self, given: &Number) -> bool {
        let holds = |order: Ordering| order == self.side || (self.inclusive && order.is_eq());
        number::compare(given, self.number).is_none_or(holds)
            || rounded(given, self.number).is_some_and(holds)
    }

    fn is_past_the_range_of(&self, schema: &Value) -> bool {
        let (closed, open) = match self.side {
            Ordering::Greater => (&schema["maximum"], &schema["exclusiveMaximum"]),
            _ => (&schema["minimum"], &schema["exclusiveMinimum"]),
        };
        let falls_short = |end: &Number| number::compare(end, self.number).is_some_and(|it| it != self.side);
        closed.as_number().is_some_and(|end| !self.may_hold(end)) || open.as_number().is_some_and(falls_short)
    }
}

/// The order as a tool sees it, which reads a decimal as the nearest float.
fn rounded(given: &Number, other: &Number) -> Option<Ordering> {
    given.as_f64().filter(|_| given.is_f64())?.partial_cmp(&other.as_f64()?)
}

fn may_be_listed(given: &Value, listed: &[Value]) -> bool {
    let is_comparable = matches!(Type::of(given), Type::Boolean | Type::Number | Type::String)
        && (listed.iter().any(|it| Type::of(it) == Type::of(given)) || listed.iter().all(Value::is_null));
    !is_comparable || listed.iter().any(|it| resembles(given, it))
}

/// Whether a tool could take one for the other. Tools ignore case and space, and read `"5"` as `5`.
fn resembles(given: &Value, listed: &Value) -> bool {
    let text =
        |value: &Value| value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    let (given, listed) = (text(given), text(listed));
    if let (Ok(given), Ok(listed)) = (given.parse::<Number>(), listed.parse::<Number>()) {
        return number::compare(&given, &listed).is_none_or(Ordering::is_eq)
            || rounded(&given, &listed).is_some_and(Ordering::is_eq);
    }
    given.to_lowercase() == listed.to_lowercase() || given.to_uppercase() == listed.to_uppercase()
}

fn shown(value: &Value) -> String {
    clip(&value.to_string(), 80).into_owned()
}

fn is_offered(value: &Value, shape: &Shape<'_>) -> Option<bool> {
    Some(shape.choices(Type::of(value))?.into_iter().any(|choice| resembles(choice, value)))
}

/// `">100"` is text, and would match nothing but itself.
fn written_comparison(listed: &[Value], shape: &Shape<'_>) -> Option<String> {
    let operand = |value: &Value| {
        let operand = value.as_str()?.trim().strip_prefix(['<', '>'])?.trim_start_matches('=');
        operand.trim().parse::<Number>().ok()
    };
    let found = listed.iter().find(|it| operand(it).is_some() && is_offered(it, shape) != Some(true))?;
    Some(format!(
        "lists the text {}; to compare a number, use `gt`, `gte`, `lt` or `lte`, as in {{gt: 100}}",
        shown(found)
    ))
}

fn mistyped(listed: &[Value], shape: &Shape<'_>) -> Option<String> {
    let found = listed.iter().find(|value| !value.is_null() && !shape.allows(Type::of(value)))?;
    Some(format!("is never {}, which {} is", Type::of(found).noun(), shown(found)))
}

fn never_offered(listed: &[Value], shape: &Shape<'_>) -> Option<String> {
    let is_refused = |value: &Value| !value.is_null() && is_offered(value, shape) == Some(false);
    listed.iter().all(is_refused).then(|| "takes none of the values that are listed".into())
}
