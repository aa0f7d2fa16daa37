//! What each system is asked to enforce.

#[cfg(target_os = "linux")]
mod linux;

use std::io;
use std::path::Path;

use tokio::process::Command;

use crate::{Confinement, Terms};

/// macOS confines a process from outside, as it starts.
pub fn command(program: &Path, confinement: Confinement) -> Command {
    if !cfg!(target_os = "macos") || confinement == Confinement::Networked {
        return Command::new(program);
    }
    let profile = r#"(version 1) (deny default) (import "system.sb") (deny network*)
        (allow sysctl-read) (allow process-exec file-read* (literal (param "PROGRAM")))"#;
    let (mut command, mut parameter) =
        (Command::new("/usr/bin/sandbox-exec"), std::ffi::OsString::from("PROGRAM="));
    let program = program.canonicalize().unwrap_or_else(|_| program.into());
    parameter.push(&program);
    command.arg("-p").arg(profile).arg("-D").arg(parameter).arg(program);
    command
}

#[cfg(target_os = "linux")]
pub fn this_process(Terms { confinement, memory_bytes, .. }: Terms) -> io::Result<()> {
    use rlimit::Resource;
    // A core would put what it was given on the disk.
    Resource::CORE.set(0, 0)?;
    if let Some(bytes) = memory_bytes {
        // Not the address space, of which WebAssembly reserves far more than it uses. A file in memory counts apart.
        for resource in [Resource::DATA, Resource::FSIZE] {
            let bytes = bytes.min(resource.get_hard()?);
            resource.set(bytes, bytes)?;
        }
    }
    match confinement {
        Confinement::Sealed => linux::seal(),
        Confinement::Networked => linux::restrict(),
    }
}

#[cfg(not(target_os = "linux"))]
pub fn this_process(_: Terms) -> io::Result<()> {
    if cfg!(target_os = "macos") { Ok(()) } else { Err(io::Error::other("it takes Linux or macOS")) }
}
