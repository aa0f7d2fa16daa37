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
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result {
    // The sandbox's child process has a runtime of its own, and its standard output is not for people.
    if std::env::args_os().nth(1).is_some_and(|word| word == oa_sandbox::SUBCOMMAND) {
        return oa_sandbox::serve().map_err(Error::io(Path::new("the sandbox")));
    }
    let cli = Cli::parse();
    let runtime = tokio::runtime::Runtime::new().map_err(Error::io(Path::new("the runtime")))?;
    let result = runtime.block_on(cli.run());
    // A question that was answered elsewhere leaves a thread reading standard input.
    runtime.shutdown_background();
    result
}
