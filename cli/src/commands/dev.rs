//! `oa dev`: the whole platform in this process.

use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use oa_local::{Host, Options, System};
use oa_net::IpNet;
use secrecy::ExposeSecret;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use url::Url;

use crate::context::{self, Context, Contexts, DEV_ADDRESS};
use crate::error::{About, Error, Result};
use crate::terminal;

const CONTEXT: &str = "dev";

#[derive(clap::Args)]
#[command(
    after_help = "The operator's token is OA_ADMIN_TOKEN. Without that, one is made, kept in the data \
    folder, and saved as the context `dev`. OA_LOG=info logs every request and step."
)]
pub struct Dev {
    /// The address to serve on; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", env = "OA_LISTEN", default_value = DEV_ADDRESS)]
    listen: SocketAddr,
    /// The address at which browsers reach it, for OAuth [default: http://ADDRESS]
    #[arg(long, value_name = "URL", env = "OA_PUBLIC_URL", value_parser = context::server_url)]
    public_url: Option<Url>,
    /// Where teams and runs are kept [default: ~/.local/share/oa/dev]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// A range of private addresses that plugins and web_fetch may reach
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    allow_net: Vec<IpNet>,
    /// How often changes are taken into the graph; 0 for never
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    drain_every: u32,
}

impl Dev {
    pub async fn run(self) -> Result {
        log_to_stderr(LevelFilter::WARN)?;
        let data = match self.data {
            Some(data) => data,
            None => context::user_folder("XDG_DATA_HOME", ".local/share")?.join("dev"),
        };
        let stop = stop_signal()?;
        let options = Options {
            data: data.clone(),
            listen: self.listen,
            public_url: self.public_url,
            allow_net: self.allow_net,
            admin_token: context::variable("OA_ADMIN_TOKEN").map(|token| token.trim().into()),
            drain_every: Duration::from_secs(self.drain_every.into()),
            system: System::current().map_err(Error::invalid)?,
        };
        let host = Host::start(options).await.map_err(Error::invalid)?;
        // Scripts go on when they see the address, so the context must be there by then.
        let saved = host.token_file().map(|file| (file, save_context(&host)));
        terminal::note(format!("listening on http://{}", host.address()));
        terminal::note(format!("data is in {}", data.display()));
        if let Some((file, saved)) = saved {
            terminal::note(format!("the operator's token is in {}", file.display()));
            match saved {
                Ok(true) => {
                    terminal::note("`oa` now talks to this server, and the console is at its address")
                }
                Ok(false) => terminal::note(format!("to talk to this server: oa contexts use {CONTEXT}")),
                Err(error) => terminal::warn(format!("no context was saved, so set OA_TOKEN: {error}")),
            }
        }
        stop.await;
        host.stop().await;
        Ok(())
    }
}

/// Returns whether it is the current context. One that the user chose stays so.
fn save_context(host: &Host) -> Result<bool> {
    let mut saved = Contexts::load()?;
    let context = Context { server: url_of(host)?, token: host.token().expose_secret().into() };
    saved.contexts.insert(CONTEXT.into(), context);
    let is_current = saved.current.get_or_insert(CONTEXT.into()) == CONTEXT;
    saved.save().map(|()| is_current)
}

pub fn url_of(host: &Host) -> Result<Url> {
    let mut address = host.address();
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Url::parse(&format!("http://{address}")).map_err(Error::invalid)
}

pub fn log_to_stderr(unless_set: LevelFilter) -> Result {
    let level = context::variable("OA_LOG").map_or(Ok(unless_set), |level| level.parse());
    let lines = tracing_subscriber::fmt::layer().with_writer(|| terminal::Log).with_ansi(false);
    let lines = if io::stderr().is_terminal() { lines.compact().boxed() } else { lines.json().boxed() };
    // Other crates log what they carry, which can be a prompt or a key.
    let targets = Targets::new().with_target("oa", level.map_err(Error::invalid).about("OA_LOG")?);
    tracing_subscriber::registry().with(lines).with(targets).try_init().map_err(Error::invalid)
}

/// Listens from now on, and resolves at Ctrl-C or SIGTERM.
#[cfg(unix)]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let listen = |kind| signal(kind).map_err(Error::io("signals".as_ref()));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
