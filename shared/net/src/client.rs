//! Sending, with the guard applied to every connection.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::Certificate;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::time::Instant;
use url::{Host, Url};

use crate::{Guard, NetError, Request, Response};

const REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Under the 5 s after which Node and uvicorn close a connection. A request sent just as the server
/// closes is lost, and may not be sent again.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// Clones share their connections.
#[derive(Clone)]
pub struct Client {
    guard: Guard,
    extra_roots: Arc<[Certificate]>,
    /// Made at first use, because reading the system's certificates would slow every start.
    pool: Arc<OnceLock<Result<reqwest::Client, NetError>>>,
}

impl Client {
    pub fn new(guard: Guard) -> Self {
        Self { guard, extra_roots: Arc::default(), pool: Arc::default() }
    }

    /// Trusts these certificate authorities as well as the system's.
    pub fn with_ca_bundle(self, pem: &[u8]) -> Result<Self, NetError> {
        match Certificate::from_pem_bundle(pem) {
            Ok(roots) if !roots.is_empty() => Ok(Self { extra_roots: roots.into(), ..Self::new(self.guard) }),
            _ => Err(NetError::Invalid("the CA bundle must be one or more certificates in PEM form".into())),
        }
    }

    /// Does now what the first request would otherwise wait for.
    pub fn warm(&self) -> Result<(), NetError> {
        self.pool().map(drop)
    }

    /// Refuses what can be refused without looking up a name. [`Client::send`] does this too.
    pub fn check(&self, url: &Url) -> Result<(), NetError> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(NetError::Invalid("a URL must start with http:// or https://".into()));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(NetError::Invalid("a URL may not hold a user name or password".into()));
        }
        let address = match url.host() {
            Some(Host::Ipv4(address)) => IpAddr::V4(address),
            Some(Host::Ipv6(address)) => IpAddr::V6(address),
            _ => return Ok(()),
        };
        if self.guard.allows(address) {
            Ok(())
        } else {
            Err(NetError::Blocked { host: url.authority().into(), address })
        }
    }

    /// Any status is a success here. The body has not been read yet.
    pub async fn send(&self, mut request: Request) -> Result<Response, NetError> {
        request.fault.take().map_or(Ok(()), Err)?;
        let started = Instant::now();
        for _ in 0..=REDIRECTS {
            let host = request.url.authority();
            self.check(&request.url)?;
            if request
                .hosts
                .as_ref()
                .is_some_and(|rules| !rules.iter().any(|rule| rule.matches(&request.url)))
            {
                return Err(NetError::HostNotListed(host.into()));
            }
            let mut wire = request.wire();
            *wire.timeout_mut() = Some(request.timeout.saturating_sub(started.elapsed()));
            let reply = self.pool()?.execute(wire).await.map_err(|error| NetError::of(error, host))?;
            match location(&reply) {
                Some(to) if request.follows(reply.status(), &to) => {
                    request = request.redirected(reply.status(), to)?
                }
                _ => return Ok(Response::new(reply, request.limit)),
            }
        }
        Err(NetError::Redirect(format!("the server redirected more than {REDIRECTS} times")))
    }

    fn pool(&self) -> Result<&reqwest::Client, NetError> {
        let builder = || {
            reqwest::Client::builder()
                .dns_resolver(Resolver(self.guard.clone()))
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .connect_timeout(CONNECT_TIMEOUT)
                .pool_idle_timeout(IDLE_TIMEOUT)
                .user_agent(concat!("oa/", env!("CARGO_PKG_VERSION")))
        };
        let pool = self.pool.get_or_init(|| {
            let with_system_roots = builder().tls_certs_merge(self.extra_roots.to_vec()).build();
            // A machine with no certificates can still speak plain HTTP to a local model.
            with_system_roots
                .or_else(|_| builder().tls_certs_only(self.extra_roots.to_vec()).build())
                .map_err(|error| NetError::Invalid(format!("TLS cannot be set up: {error}")))
        });
        pool.as_ref().map_err(Clone::clone)
    }
}

fn location(reply: &reqwest::Response) -> Option<Url> {
    let location = reply.headers().get(http::header::LOCATION)?;
    let redirects = matches!(reply.status().as_u16(), 301..=303 | 307 | 308);
    reply.url().join(&String::from_utf8_lossy(location.as_bytes())).ok().filter(|_| redirects)
}

/// The connector sees only the addresses that passed, so a name cannot change its answer after the check.
struct Resolver(Guard);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let (allowed, refused): (Vec<SocketAddr>, _) = found.partition(|found| guard.allows(found.ip()));
            match refused.first() {
                Some(first) if allowed.is_empty() => {
                    Err(NetError::Blocked { host: name.as_str().into(), address: first.ip() }.into())
                }
                _ => Ok(Box::new(allowed.into_iter()) as Addrs),
            }
        })
    }
}

#[cfg(test)]
mod tests;
