//! A running platform: the functions, their queues and timers, and the HTTP listener.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use oa_child::Launcher;
use oa_embedded::{Consumer, LocalFeed, LocalInvoker, LocalQueue, LocalTransfers, dynamo};
use oa_net::{Guard, IpNet};
use oa_ports::{Clock, Function, Ports, QueueName, SystemClock, SystemIds};
use oa_store::Store;
use secrecy::{ExposeSecret, SecretString};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::data::{self, DataFolder};
use crate::keeping::{Forgetting, KeepingQueue, NoBus};
use crate::{Functions, Parts, StartError, http, links, supplied, timers};

/// How long a stop waits for tool calls under way, whose outcome would otherwise be unknown.
const GRACE: Duration = Duration::from_secs(5);
/// Each model call and each follower holds a socket, and the usual limit is 256 or 1,024.
const OPEN_FILES: u64 = 16_384;
const FEWEST_FILES: u64 = 256;

pub struct Options {
    pub data: PathBuf,
    pub listen: SocketAddr,
    /// Where browsers reach it, if not at `listen`.
    pub public_url: Option<url::Url>,
    pub allow_net: Vec<IpNet>,
    /// Without one, the token saved in the folder is used, or made.
    pub admin_token: Option<SecretString>,
    /// Zero stops the drain.
    pub drain_every: Duration,
    pub system: System,
}

/// What a host takes from the machine that it runs on.
pub struct System {
    pub clock: Arc<dyn Clock>,
    /// Reads an environment variable.
    pub variable: fn(&str) -> Option<String>,
    /// A program that serves [`oa_sandbox::SUBCOMMAND`] and [`oa_workspace::SUBCOMMAND`].
    pub sandbox: PathBuf,
}

impl System {
    /// The real clock and environment, with this program as the sandbox.
    pub fn current() -> Result<Self, StartError> {
        let sandbox = std::env::current_exe().map_err(StartError::Program)?;
        Ok(Self { clock: Arc::new(SystemClock), variable: |name| std::env::var(name).ok(), sandbox })
    }
}

/// Dropping it is as safe as a crash. [`Host::stop`] also lets tool calls finish.
pub struct Host {
    address: SocketAddr,
    token: SecretString,
    token_file: Option<PathBuf>,
    stopping: CancellationToken,
    /// Work with effects outside oa.
    awaited: JoinSet<()>,
    /// Work that the next start simply does again.
    abandoned: JoinSet<()>,
    invoker: Arc<LocalInvoker>,
    _folder: DataFolder,
}

impl Host {
    /// When it returns, the API is being served and every run that was at work has been woken.
    pub async fn start(options: Options) -> Result<Self, StartError> {
        let System { clock, variable, sandbox } = options.system;
        let supplied = supplied::providers(variable)?;
        let folder = DataFolder::open(&options.data)?;
        let (token, token_file) = match options.admin_token {
            Some(token) => (data::checked_token(token.expose_secret(), "OA_ADMIN_TOKEN")?, None),
            None => folder.token().map(|(token, file)| (token, Some(file)))?,
        };
        let cannot_listen = |cause| StartError::Listen { address: options.listen, cause };
        let listener = TcpListener::bind(options.listen).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let files = rlimit::increase_nofile_limit(OPEN_FILES).unwrap_or_else(|error| {
            tracing::warn!(%error, "the limit on open files was not raised");
            FEWEST_FILES
        });
        // Half is for clients, and the rest for what runs call.
        let half = files.min(OPEN_FILES) as usize / 2;

        let ids = Arc::new(SystemIds);
        let client = dynamo::client(Arc::new(folder.database.clone()));
        let store = Store::new(client, dynamo::TABLE, clock.clone(), ids.clone());
        let queue = Arc::new(LocalQueue::new(clock.clone()).with_open_files(half));
        let keeping =
            Arc::new(KeepingQueue { store: store.clone(), queue: Arc::clone(&queue), clock: clock.clone() });
        let invoker = Arc::new(LocalInvoker::default());
        let transfers = Arc::new(LocalTransfers::new(folder.blobs.clone(), clock.clone()));
        let shredder = Arc::new(timers::LocalShredder::default());
        let own = || {
            format!("http://{address}")
                .parse()
                .map_err(|error| cannot_listen(std::io::Error::other::<url::ParseError>(error)))
        };
        let public_url = options.public_url.map_or_else(own, Ok)?;
        let guard = Guard::new(options.allow_net.iter().copied());
        let nearby = oa_net::Client::new(guard.clone().allowing_local());
        let collector =
            oa_trigger::Collector::from_env(variable, nearby.clone()).map_err(StartError::Traces)?;
        let functions = Functions::assemble(Parts {
            store: store.clone(),
            ports: Ports {
                clock: clock.clone(),
                ids,
                queue: keeping.clone(),
                blobs: folder.blobs.clone(),
                transfers: transfers.clone(),
                keys: folder.keys.clone(),
                invoker: invoker.clone(),
                feed: Arc::new(LocalFeed::default()),
                bus: Arc::new(NoBus),
                shredder: shredder.clone(),
            },
            operator_token: token.clone(),
            models: Arc::new(nearby.clone()),
            tools: Arc::new(oa_mcp::Client::new(nearby.clone()).with_commands()),
            nearby,
            public_url,
            net: oa_net::Client::new(guard),
            supplied,
        })
        .with_traces(collector);
        resume(&functions, &keeping).await.map_err(StartError::Resume)?;
        serve_confined(&invoker, Launcher::new(sandbox), options.allow_net, transfers.clone());
        functions.answer_calls(&invoker);

        let (stopping, mut awaited, mut abandoned) =
            (CancellationToken::new(), JoinSet::new(), JoinSet::new());
        let consume =
            |name, consumer| Arc::clone(&queue).consume(name, consumer, stopping.clone().cancelled_owned());
        let forgetting = |handler| Arc::new(Forgetting { store: store.clone(), handler });
        for queue in [QueueName::Steps, QueueName::Calls, QueueName::Notices] {
            let Consumer { handler, dead_letters } = functions.consumer(queue);
            awaited.spawn(consume(
                queue,
                Consumer { handler: forgetting(handler), dead_letters: forgetting(dead_letters) },
            ));
        }
        awaited.spawn(consume(QueueName::Models, functions.consumer(QueueName::Models)));
        let (providers, stop) = (functions.providers.clone(), stopping.clone());
        awaited.spawn(async move {
            stop.cancelled().await;
            providers.hang_up();
        });
        abandoned.spawn(http::serve(
            listener,
            functions.api.router().merge(links::router(transfers)),
            half,
            stopping.clone(),
        ));
        abandoned.spawn(timers::fire_crons(functions.triggers, Arc::clone(&clock)));
        abandoned.spawn(timers::keep_house(functions.housekeeping, clock));
        abandoned.spawn(timers::shred(shredder.clone(), folder.database.clone()));
        abandoned.spawn(timers::tidy(folder.database.clone(), folder.blobs.clone(), shredder));
        if !options.drain_every.is_zero() {
            abandoned.spawn(timers::drain(functions.drain, options.drain_every));
        }
        Ok(Self { address, token, token_file, stopping, awaited, abandoned, invoker, _folder: folder })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn token(&self) -> &SecretString {
        &self.token
    }

    /// Where the operator's token is saved, unless it was given.
    pub fn token_file(&self) -> Option<&Path> {
        self.token_file.as_deref()
    }

    /// Takes no more work, and gives what is under way a few seconds. Live runs go on at the next start.
    pub async fn stop(mut self) {
        self.stopping.cancel();
        let settled = async { while self.awaited.join_next().await.is_some() {} };
        if tokio::time::timeout(GRACE, settled).await.is_err() {
            tracing::warn!("stopped with calls under way; their outcome will be reported as unknown");
        }
        self.awaited.shutdown().await;
        self.abandoned.shutdown().await;
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.stopping.cancel();
        self.invoker.close();
    }
}

async fn resume(
    functions: &Functions,
    kept: &KeepingQueue,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    functions.api.supply_providers().await?;
    functions.runs.upkeep().recover().await?;
    Ok(kept.resume().await?)
}

fn serve_confined(
    invoker: &LocalInvoker,
    launcher: Launcher,
    allow_net: Vec<IpNet>,
    links: Arc<LocalTransfers>,
) {
    let supervisor = Arc::new(oa_workspace::Supervisor::new(launcher.clone(), links));
    invoker.serve(Function::Workspace, move |payload| {
        let supervisor = Arc::clone(&supervisor);
        async move { supervisor.answer(payload).await }
    });
    let pool = Arc::new(oa_sandbox::Pool::new(launcher, allow_net));
    invoker.serve(Function::Sandbox, move |payload| {
        let pool = Arc::clone(&pool);
        async move { pool.answer(payload).await }
    });
}
