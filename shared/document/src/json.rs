//! Parses JSON within the limits on nesting, size and numbers, with no key repeated.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::{VALUES, too_deep, too_many_values};
use oa_domain::limits::NESTING;
use oa_domain::text::clip;
use oa_domain::{Problem, ProblemCode, number};

/// `serde_json` hands a visitor the digits of a number as a map with this one key.
const NUMBER_KEY: &str = "$serde_json::private::Number";

/// Measures the text before it builds anything from it.
pub(super) fn parse(bytes: &[u8]) -> Result<Value, Problem> {
    let (values, refusal) = (Cell::new(0), RefCell::new(None));
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    let measured = Bounded { depth: 0, values: &values, refusal: &refusal }.deserialize(&mut parser);
    let value = measured.and_then(|()| serde_json::from_slice(bytes)).map_err(|error| {
        refusal.take().unwrap_or_else(|| ProblemCode::Malformed.because(format!("not valid JSON: {error}")))
    })?;
    number::check_range(&value).map_err(|error| Problem::invalid(error.to_string()))?;
    Ok(value)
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
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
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
        fn $visit<E>(self, _: $type) -> Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        let inside = self.inside::<A::Error>()?;
        while seq.next_element_seed(inside)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut next = map.next_key::<String>()?;
        if next.as_deref() == Some(NUMBER_KEY) {
            return map.next_value::<String>().map(drop);
        }
        let (inside, mut keys) = (self.inside::<A::Error>()?, HashSet::new());
        while let Some(key) = next {
            if let Some(key) = keys.replace(key) {
                return self.refuse(Problem::invalid(format!("the key `{}` is given twice", clip(&key, 80))));
            }
            map.next_value_seed(inside)?;
            next = map.next_key()?;
        }
        Ok(())
    }
}
