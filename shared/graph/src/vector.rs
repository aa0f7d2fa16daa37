//! Embeddings, at one byte a dimension.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use wide::{i8x16, i16x16, i32x8};

/// More than any model gives, and few enough that a dot product fits in 32 bits.
const MAX_DIMENSIONS: usize = 16_384;

/// A direction. The default has no dimensions, and stands for a text that cannot be embedded.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Vector {
    parts: Box<[i8]>,
    /// Brings `parts` to unit length.
    scale: f32,
}

impl Vector {
    pub fn new(values: &[f32]) -> Self {
        let values = &values[..values.len().min(MAX_DIMENSIONS)];
        let largest = values.iter().fold(0.0, |largest: f32, value| largest.max(value.abs()));
        Self::of(values.iter().map(|value| (value / largest * 127.0).round() as i8).collect())
    }

    /// Each dimension in two's complement, and nothing else. Notes are stored with these, so the
    /// form can never change.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.parts.iter().map(|part| *part as u8).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::of(bytes.iter().take(MAX_DIMENSIONS).map(|byte| *byte as i8).collect())
    }

    fn of(parts: Box<[i8]>) -> Self {
        match dot(&parts, &parts) {
            0 => Self::default(),
            square => Self { scale: (square as f32).sqrt().recip(), parts },
        }
    }

    /// 0 for values that have no direction.
    pub fn dimensions(&self) -> usize {
        self.parts.len()
    }

    /// Its sum with `others`, each at `weight`.
    pub(crate) fn plus(&self, others: &[&Self], weight: f32) -> Vec<f32> {
        let mut sum: Vec<f32> = self.parts.iter().map(|part| self.scale * f32::from(*part)).collect();
        for other in others {
            let factor = weight * other.scale;
            sum.iter_mut().zip(&other.parts).for_each(|(sum, part)| *sum += factor * f32::from(*part));
        }
        sum
    }

    /// None when the two cannot come from one model.
    pub(crate) fn cosine(&self, other: &Self) -> Option<f32> {
        self.cosine_with(&other.parts, other.scale)
    }

    fn cosine_with(&self, parts: &[i8], scale: f32) -> Option<f32> {
        (!parts.is_empty() && parts.len() == self.parts.len())
            .then(|| dot(&self.parts, parts) as f32 * self.scale * scale)
    }
}

/// Vectors end to end. A search reads them all in turn, and would wait on memory for each one that
/// had an allocation of its own.
#[derive(Debug, Default)]
pub(crate) struct Pack {
    parts: Vec<i8>,
    dimensions: BTreeSet<usize>,
}

/// A vector in the [`Pack`] that it was added to.
#[derive(Debug)]
pub(crate) struct Packed {
    parts: Range<usize>,
    scale: f32,
}

impl Pack {
    pub fn add(&mut self, vector: &Vector) -> Packed {
        let start = self.parts.len();
        self.parts.extend_from_slice(&vector.parts);
        self.dimensions.insert(vector.dimensions());
        Packed { parts: start..self.parts.len(), scale: vector.scale }
    }

    pub fn dimensions(&self) -> impl Iterator<Item = usize> {
        self.dimensions.iter().copied().filter(|dimensions| *dimensions > 0)
    }

    pub fn shrink_to_fit(&mut self) {
        self.parts.shrink_to_fit();
    }

    pub fn cosine(&self, query: &Vector, Packed { parts, scale }: &Packed) -> Option<f32> {
        query.cosine_with(&self.parts[parts.clone()], *scale)
    }
}

/// The lanes are explicit, because a build for size vectorises nothing.
fn dot(a: &[i8], b: &[i8]) -> i32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks(), b.as_chunks());
    let widen = |lanes: &[i8; 16]| i16x16::from(i8x16::from(*lanes));
    let lanes = a.iter().zip(b).fold(i32x8::ZERO, |sum, (a, b)| sum + widen(a).dot(widen(b)));
    lanes.reduce_add() + a_rest.iter().zip(b_rest).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum::<i32>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cosine_survives_quantising_whatever_the_length() {
        let cosine = Vector::new(&[3e-4, 4e-4]).cosine(&Vector::new(&[400.0, 300.0])).unwrap();
        assert!((cosine - 0.96).abs() < 0.005, "{cosine}");
    }

    #[test]
    fn a_dot_product_takes_in_every_dimension() {
        for size in [1, 15, 16, 17, 384, 1_000, MAX_DIMENSIONS] {
            let (mut a, b) = (vec![-127; size], vec![127; size]);
            a[size - 1] = 2;
            assert_eq!(dot(&a, &b), 2 * 127 - (size as i32 - 1) * 127 * 127, "{size}");
        }
    }

    #[test]
    fn bytes_are_the_same_in_every_release_and_lose_nothing() {
        let vector = Vector::new(&[0.5, -1.0, 0.0, 1.0]);
        assert_eq!(vector.to_bytes(), [64, 0x81, 0, 127]);
        assert_eq!(Vector::from_bytes(&vector.to_bytes()), vector);
    }

    #[test]
    fn any_bytes_are_a_vector() {
        assert_eq!(Vector::from_bytes(&[]), Vector::default());
        assert_eq!(Vector::from_bytes(&[0, 0]), Vector::default());
        let largest = Vector::from_bytes(&vec![0x80; 10 * MAX_DIMENSIONS]);
        assert_eq!(largest.cosine(&largest), Some(1.0));
    }

    #[test]
    fn packing_changes_no_cosine() {
        let vectors = [&[3.0, 4.0][..], &[], &[1.0, 2.0, 3.0], &[-1.0, 0.5]].map(Vector::new);
        let (mut pack, query) = (Pack::default(), Vector::new(&[1.0, 3.0]));
        let packed = vectors.each_ref().map(|vector| pack.add(vector));
        let cosines = packed.map(|packed| pack.cosine(&query, &packed));
        assert_eq!(cosines, vectors.map(|vector| query.cosine(&vector)));
        assert_eq!(cosines.map(|cosine| cosine.is_some()), [true, false, false, true]);
    }

    #[test]
    fn what_has_no_direction_or_another_size_compares_with_nothing() {
        for odd in [&[][..], &[0.0, 0.0], &[f32::NAN, f32::NAN], &[f32::INFINITY, 1.0], &[1.0, 2.0, 3.0]] {
            assert_eq!(Vector::new(odd).cosine(&Vector::new(&[1.0, 2.0])), None, "{odd:?}");
        }
    }
}
