//! Reading what users name on the command line: files, or standard input for `-`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use oa_domain::Timestamp;
use oa_domain::limits::{FILE_BYTES, MIB};
use serde_json::Value;

use crate::error::{About, Error, Result};
use crate::terminal::{BOLD, Styled};

static STDIN_IS_SPENT: AtomicBool = AtomicBool::new(false);

pub fn stdin() -> &'static Path {
    Path::new("-")
}

/// What a message calls the file.
pub fn label(path: &Path) -> String {
    if path == stdin() { "standard input".into() } else { path.display().to_string() }
}

/// Stops reading at `limit`, which is a whole number of MiB.
pub fn bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if path != stdin() {
        Box::new(File::open(path).map_err(Error::io(path))?)
    } else if STDIN_IS_SPENT.swap(true, Ordering::Relaxed) {
        return Err(Error::invalid(
            "standard input can supply only one thing; take the other from elsewhere",
        ));
    } else {
        Box::new(io::stdin())
    };
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(Error::io(path))?;
    if bytes.len() > limit {
        return Err(
            Error::invalid(format!("it is larger than the limit of {} MiB", limit / MIB)).about(label(path))
        );
    }
    Ok(bytes)
}

pub fn text(path: &Path, limit: usize) -> Result<String> {
    decode(&bytes(path, limit)?).about(label(path))
}

/// Text without its byte-order mark and with Unix line ends, so that every checkout has one digest.
pub fn decode(bytes: &[u8]) -> Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        (_, _, true) => Err(Error::invalid("this is not UTF-8 text; save it as UTF-8")),
    }
}

/// The argument itself, or standard input when it is `-`.
pub fn argument(text_or_dash: String, limit: usize) -> Result<String> {
    if text_or_dash == "-" { text(stdin(), limit) } else { Ok(text_or_dash) }
}

pub fn document(path: &Path) -> Result<Value> {
    oa_document::parse(&bytes(path, FILE_BYTES)?).about(label(path))
}

pub fn mapping(path: &Path) -> Result<Value> {
    match document(path)? {
        Value::Null => Err(Error::invalid("it is empty")),
        fields @ Value::Object(_) => Ok(fields),
        _ => Err(Error::invalid("expected one mapping of fields, with lines such as `name: triage`")),
    }
    .about(label(path))
}

/// A day in UTC, a time, or so long ago.
pub fn time(text: &str) -> Result<Timestamp, &'static str> {
    let ago = [("d", 86_400), ("h", 3_600), ("m", 60)].into_iter().find_map(|(unit, seconds)| {
        Some(Duration::from_secs(u64::from(text.strip_suffix(unit)?.parse::<u16>().ok()?) * seconds))
    });
    let parsed = ago.map_or_else(
        || text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()),
        |ago| Ok(Timestamp(0) + UNIX_EPOCH.elapsed().unwrap_or_default() - ago),
    );
    parsed.map_err(|_| "expected 7d, 12h, 30m, 2026-12-01 or 2026-12-01T09:30:00Z")
}

pub fn will_confirm(yes: bool) -> bool {
    !yes && io::stdin().is_terminal()
}

/// Asks a person before something is destroyed. A script is taken at its word.
pub fn confirm(question: &str, yes: bool) -> Result {
    if !will_confirm(yes) {
        return Ok(());
    }
    Styled::new(BOLD, format!("{question} [y/N] ")).report();
    let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::invalid("nothing was changed")),
    }
}
