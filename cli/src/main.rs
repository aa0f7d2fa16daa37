//! The `oa` command. Everything that it does to a team goes through the HTTP API.

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use crate::commands::Cli;
use crate::error::{Error, Result};
use crate::terminal::{BAD, PLAIN, Styled};

mod apply;
mod client;
mod commands;
mod context;
mod credentials;
mod error;
mod eval;
mod folder;
mod follow;
mod input;
mod kind;
mod output;
mod plugin_tools;
mod secret;
mod sign_in;
mod terminal;
mod typing;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        // The statuses of a process that SIGPIPE or SIGINT has ended.
        Err(Error::OutputClosed) => ExitCode::from(141),
        Err(Error::Interrupted) => ExitCode::from(130),
        Err(error) => {
            Styled::new(BAD.bold(), "error: ").then(PLAIN, error.to_string()).line().report();
            if matches!(error, Error::Incomplete(_)) { ExitCode::from(3) } else { ExitCode::FAILURE }
        }
    }
}

fn run() -> Result {
    // A confined child has a runtime of its own, and its standard output is not for people.
    match std::env::args_os().nth(1).as_ref().and_then(|word| word.to_str()) {
        Some(oa_sandbox::SUBCOMMAND) => {
            return oa_sandbox::serve().map_err(Error::io(Path::new("the sandbox")));
        }
        Some(oa_workspace::SUBCOMMAND) => {
            return oa_workspace::serve().map_err(Error::io(Path::new("the workspace")));
        }
        _ => {}
    }
    let cli = Cli::parse();
    let runtime = tokio::runtime::Runtime::new().map_err(Error::io(Path::new("the runtime")))?;
    let result = runtime.block_on(cli.run());
    // A question that was answered elsewhere leaves a thread reading standard input.
    runtime.shutdown_background();
    result
}
