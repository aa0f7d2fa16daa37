//! The `oa` command.

use std::path::Path;

use tempfile::TempDir;

use crate::support::*;

mod apis;
mod apply;
mod apply_faults;
mod chat;
mod contexts;
mod follow;
#[cfg(unix)]
mod manual;
mod resources;
mod run;
mod sign_in;
mod users;

const SKILL: &str = "---\nname: pdf-processing\ndescription: Reads PDF forms.\n---\n\nRead each field.\n";

fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(path, content)| write(folder.path(), path, content));
    folder
}

fn write(folder: &Path, path: &str, content: impl AsRef<[u8]>) {
    let path = folder.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

fn read(folder: &Path, path: &str) -> String {
    std::fs::read_to_string(folder.join(path)).unwrap()
}

/// A command whose arguments have no spaces, with the team's name for `TEAM`.
fn cli(oa: &Oa, team: &Team, line: &str) -> Command {
    oa.command(line.split_whitespace().map(|word| if word == "TEAM" { &team.name } else { word }))
}

/// As Notepad saves it.
fn on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

/// As Windows PowerShell's `>` saves it.
fn in_utf16(text: &str) -> Vec<u8> {
    on_windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect()
}
