//! Hosts every function in one process.
//!
//! [`Functions`] wires the handlers over any store and ports. [`Host`] runs them on a data folder.

mod data;
mod error;
mod functions;
mod host;
mod http;
mod keeping;
mod links;
mod supplied;
mod timers;

pub use error::StartError;
pub use functions::{Functions, Parts};
pub use host::{Host, Options, System};
