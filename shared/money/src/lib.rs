//! Prices, and the cap on what a team spends in a month.

mod budget;
mod catalogue;
mod pricing;

pub use budget::{Books, Budget, Room};
pub use pricing::{Pricing, Quantity, entry, is_operators, unpriced};
