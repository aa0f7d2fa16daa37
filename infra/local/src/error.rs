//! Why a host did not start.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use oa_ports::PortError;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("another `oa dev` is using {}; stop it, or choose another folder with --data", .0.display())]
    InUse(PathBuf),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot use {}: {cause}", path.display())]
    Database { path: PathBuf, cause: PortError },
    #[error(
        "{} is missing or damaged, and this folder's secrets are sealed with it; \
         restore it, or write 64 new hexadecimal digits there and set each secret again",
        .0.display()
    )]
    Key(PathBuf),
    #[error("the operator's token in {0} must be visible ASCII characters, at least one")]
    Token(String),
    #[error("cannot listen on {address}: {cause}; choose another address with --listen")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("OLLAMA_HOST must be a host, a host and port, or a URL, such as 127.0.0.1:11434")]
    OllamaHost,
    #[error(transparent)]
    Traces(oa_domain::Problem),
    #[error("cannot find the oa program, which runs the sandbox: {0}")]
    Program(io::Error),
    #[error("cannot take up the folder's earlier work: {0}")]
    Resume(Box<dyn std::error::Error + Send + Sync>),
}
