//! Builds a JSON value within the limits on nesting and size, with no key repeated.

use std::cell::{Cell, RefCell};
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::{VALUES, too_deep, too_many_values};
use crate::limits::NESTING;
use crate::text::clip;
use crate::{Problem, ProblemCode};

pub(super) fn parse(bytes: &[u8]) -> Result<Value, Problem> {
    let (values, refusal) = (Cell::new(0), RefCell::new(None));
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    let parsed = Bounded { depth: 0, values: &values, refusal: &refusal }.deserialize(&mut parser);
    parsed.and_then(|value| parser.end().map(|()| value)).map_err(|error| {
        refusal.take().unwrap_or_else(|| ProblemCode::Malformed.because(format!("not valid JSON: {error}")))
    })
}

#[derive(Clone, Copy)]
struct Bounded<'a> {
    depth: usize,
    values: &'a Cell<usize>,
    /// Carries a problem past the parser, whose own errors are only text.
    refusal: &'a RefCell<Option<Problem>>,
}

impl Bounded<'_> {
    fn refuse<T, E: de::Error>(self, problem: Problem) -> Result<T, E> {
        self.refusal.replace(Some(problem));
        Err(E::custom("refused"))
    }

    fn inside<E: de::Error>(self) -> Result<Self, E> {
        if self.depth < NESTING {
            Ok(Self { depth: self.depth + 1, ..self })
        } else {
            self.refuse(too_deep())
        }
    }
}

impl<'de> DeserializeSeed<'de> for Bounded<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.values.update(|count| count + 1);
        if self.values.get() > VALUES {
            self.refuse(too_many_values())
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

macro_rules! scalars {
    ($($visit:ident: $type:ty),+) => {$(
        fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )+};
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let (inside, mut items) = (self.inside::<A::Error>()?, Vec::new());
        while let Some(item) = seq.next_element_seed(inside)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let (inside, mut fields) = (self.inside::<A::Error>()?, Map::new());
        while let Some(key) = map.next_key::<String>()? {
            if fields.contains_key(&key) {
                return self.refuse(Problem::invalid(format!("the key `{}` is given twice", clip(&key, 80))));
            }
            fields.insert(key, map.next_value_seed(inside)?);
        }
        Ok(fields.into())
    }
}
