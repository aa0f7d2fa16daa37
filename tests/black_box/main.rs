//! Tests that use oa as its users do: through the `oa` binary and the HTTP API.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod api;
mod cli;
mod doors;
mod files;
mod graph;
mod host;
mod money;
mod plugins;
mod providers;
mod replay;
mod runs;
mod support;
mod tools;
mod triggers;
mod users;
