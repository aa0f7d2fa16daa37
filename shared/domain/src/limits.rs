//! Every published limit.

use std::time::Duration;

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

pub const DEFINITION_BYTES: usize = 256 * KIB;
pub const NESTING: usize = 64;
/// For each of an agent's servers, skills and delegates.
pub const GRANTS_OF_A_KIND: usize = 30;
pub const TOOLS_OF_A_SERVER: usize = 2_000;
pub const AGENTS_OF_A_TEAM: usize = 10_000;

pub const INPUT_BYTES: usize = MIB;
/// A file that passes through the API itself. A larger one goes by a signed URL.
pub const FILE_BYTES: usize = 4 * MIB;
pub const ATTACHMENTS: usize = 20;
pub const ATTACHMENT_BYTES: usize = 32 * MIB;
/// Of a run's attachments together, unless none is over [`FILE_BYTES`].
pub const ATTACHED_BYTES: usize = 64 * MIB;
/// The text that a model is given of a run's attachments together. It reads the rest in parts.
pub const ATTACHED_TEXT_BYTES: usize = 256 * KIB;
pub const WORKSPACE_BYTES: usize = 256 * MIB;
/// Files, folders and links.
pub const WORKSPACE_ENTRIES: usize = 10_000;
pub const COMMAND: Duration = Duration::from_secs(120);
pub const SPOKEN_CHARACTERS: usize = 4_096;
pub const SKILL_FILES: usize = 500;
pub const SKILL_BYTES: usize = 32 * MIB;
pub const PLUGIN_BYTES: usize = MIB;

pub const TOOL_RESULT_BYTES: usize = 8 * MIB;
/// A larger result is stored whole, and the model reads it in parts of this size.
pub const INLINE_RESULT_BYTES: usize = 32 * KIB;
pub const TOOL_CALL: Duration = Duration::from_secs(5 * 60);
pub const MODEL_CALL: Duration = Duration::from_secs(14 * 60);
/// The call's own limit and its time in the queue. A request that is silent for longer counts as lost.
pub const MODEL_SILENCE: Duration = Duration::from_secs(30 * 60);
/// After this many an outage raises its alert, and a failure that may be lasting ends the run.
pub const MODEL_ATTEMPTS: u32 = 5;
pub const DEFAULT_RETRY: Duration = Duration::from_secs(15 * 60);
pub const LONGEST_RETRY: Duration = Duration::from_secs(24 * 60 * 60);
/// The text, reasoning and calls of one reply.
pub const REPLY_BYTES: usize = 8 * MIB;
/// For a model call that a request waits for, under the 30 s that API Gateway allows.
pub const DIRECT_CALL: Duration = Duration::from_secs(25);
pub const DEFAULT_WAIT: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// For a sleep, and for an agent's `wait_seconds`.
pub const LONGEST_WAIT: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// The media of one model request. Past it, the oldest are left out.
pub const REQUEST_MEDIA_BYTES: usize = ATTACHMENTS * FILE_BYTES;

pub const STEPS: u32 = 1_000;
pub const CALLS_OF_A_TURN: usize = 128;
pub const CALLS_OF_A_SCRIPT: usize = 1_000;
pub const UNREAD_MESSAGES: usize = 100;
pub const QUEUED_RUNS: i64 = 10_000;
pub const QUEUED_RUNS_OF_A_USER: usize = 10;
pub const HOURLY_UPLOADS_OF_A_USER: u32 = 200;
pub const NOTE_BYTES: usize = 2 * KIB;
pub const NOTES_OF_AN_OWNER: usize = 10_000;
pub const CLIENT_TOOLS: usize = 128;
pub const PROCESSES_OF_A_SERVER: usize = 16;
/// How long a thread keeps its sessions with tool servers after a run.
pub const SESSION_IDLE: Duration = Duration::from_secs(15 * 60);
pub const DEPTH: u32 = 3;
pub const RUNS_OF_A_TREE: u32 = 50;

/// How long grants, settings and secrets are cached. A change must reach live runs within 5 s.
pub const CACHE_AGE: Duration = Duration::from_secs(3);
