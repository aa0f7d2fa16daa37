//! The guarded, size-capped HTTP client, through which every URL from a team, a model or a plugin goes.
//!
//! Build a [`Request`], give it to [`Client::send`], and read the [`Response`] whole or as a stream.
//! The client connects only to addresses that its [`Guard`] allows, uses no proxy, and never sends
//! a request again on its own.

mod client;
mod decoding;
mod error;
mod guard;
mod payload;
mod request;
mod response;
mod scrub;

pub use client::Client;
pub use error::NetError;
pub use guard::Guard;
pub use ipnet::IpNet;
pub use payload::{Chunks, Payload};
pub use request::{HostRule, Request};
pub use response::Response;
pub use scrub::{names_a_credential, scrub};
