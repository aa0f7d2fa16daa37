//! What one call may use. A handler's time comes with its call.

use std::time::Duration;

use oa_domain::limits::MIB;

pub const MEMORY: usize = 64 * MIB;
/// A recording crosses the bridge as base64, in several copies.
pub const SPEECH_MEMORY: usize = 192 * MIB;
/// Half of the smallest stack that a thread of ours has.
pub const STACK: usize = MIB;

/// The compiler recurses over a plugin's syntax tree, and bundled code nests deeply.
pub const THREAD_STACK: usize = 16 * MIB;

/// For one replay of a script. Its tool calls happen between replays, and take none of it.
pub const SCRIPT_TIME: Duration = Duration::from_secs(10);
/// For a plugin's top-level code when it is published.
pub const PUBLISH_TIME: Duration = Duration::from_secs(5);

/// For what a script returns, and for what it prints.
pub const SCRIPT_OUTPUT: usize = MIB;
/// For a handler's reply, and for the calls that a script awaits together. A Lambda's reply is 6 MB.
pub const REPLY: usize = 4 * MIB;
/// As much as a fetch can give, in base64.
pub const SPEECH_REPLY: usize = 12 * MIB;
pub const PLUGIN_PRINTED: usize = MIB / 16;
pub const ERROR_MESSAGE: usize = 2_000;

pub const FETCHES: usize = 100;
/// Bodies being read are outside the interpreter's memory, so few are read at once.
pub const FETCHES_AT_ONCE: usize = 8;
