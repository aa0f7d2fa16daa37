//! This process's connections: one for each server and scope, and a bounded number of a command's processes.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use lru::LruCache;
use oa_domain::ResourceId;
use oa_domain::limits::PROCESSES_OF_A_SERVER;
use oa_domain::tool::{Endpoint, Scope};
use oa_source::{Server, secrets};
use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};

use crate::connection::Connection;

/// A session outlives its connection, so dropping one of these loses nothing.
const HTTP_CONNECTIONS: NonZeroUsize = NonZeroUsize::new(256).expect("not zero");

/// With no scope, the connection that lists tools, and so holds nobody's state.
type Key = (ResourceId, Option<Scope>);

pub struct Pool {
    remote: Mutex<LruCache<Key, Arc<Slot>>>,
    processes: Mutex<LruCache<Key, Arc<Slot>>>,
    freed: Notify,
}

/// Calls that arrive together share one handshake. A connection closes when its last call has ended.
pub struct Slot {
    pub fingerprint: String,
    /// What was stored when it opened. Another process may since have discovered something else.
    protocol: Option<String>,
    pub connection: OnceCell<Arc<Connection>>,
    /// It took the place of an earlier session, and no call has reported that.
    pub is_replacement: AtomicBool,
}

/// While one is held, its slot is in a call.
pub struct Lease<'a> {
    key: Key,
    pub slot: Arc<Slot>,
    // Fields drop in order, so those who are woken find the slot idle.
    _freeing: Freeing<'a>,
}

struct Freeing<'a>(&'a Notify);

impl Drop for Freeing<'_> {
    fn drop(&mut self) {
        self.0.notify_waiters();
    }
}

impl Slot {
    fn serves(&self, server: &Server, fingerprint: &str) -> bool {
        self.fingerprint == fingerprint && (self.protocol.is_none() || self.protocol == server.protocol)
    }
}

impl Pool {
    pub fn new() -> Self {
        let remote = Mutex::new(LruCache::new(HTTP_CONNECTIONS));
        Self { remote, processes: Mutex::new(LruCache::unbounded()), freed: Notify::new() }
    }

    /// Waits only while every process that a command may have is in a call.
    pub async fn lease(&self, server: &Server, scope: Option<Scope>) -> Lease<'_> {
        let key = (server.id, scope);
        loop {
            let freed = self.freed.notified();
            match self.slot(server, key) {
                Some(slot) => return Lease { key, slot, _freeing: Freeing(&self.freed) },
                None => freed.await,
            }
        }
    }

    fn slot(&self, server: &Server, key: Key) -> Option<Arc<Slot>> {
        let fingerprint = secrets::fingerprint(server);
        let mut slots = self.slots(server).lock();
        if let Some(slot) = slots.get(&key).filter(|slot| slot.serves(server, &fingerprint)) {
            return Some(slot.clone());
        }
        slots.pop(&key);
        let mut own = slots.iter().filter(|((id, _), _)| *id == server.id);
        if matches!(server.endpoint, Endpoint::Command { .. }) && own.clone().count() >= PROCESSES_OF_A_SERVER
        {
            let longest_idle = *own.rfind(|(_, slot)| Arc::strong_count(slot) == 1)?.0;
            slots.pop(&longest_idle);
        }
        let (protocol, connection) = (server.protocol.clone(), OnceCell::new());
        let slot = Arc::new(Slot { fingerprint, protocol, connection, is_replacement: false.into() });
        slots.put(key, slot.clone());
        Some(slot)
    }

    /// The connection that listed the server's tools, for a scope to make its own.
    pub fn take_unused(&self, server: &Server, fingerprint: &str) -> Option<Arc<Connection>> {
        let slot = self.slots(server).lock().pop(&(server.id, None))?;
        slot.connection.get().filter(|_| slot.serves(server, fingerprint)).cloned()
    }

    pub fn http(&self, server: ResourceId, scope: Scope) -> Option<crate::http::Http> {
        self.remote.lock().peek(&(server, Some(scope)))?.connection.get()?.http.clone()
    }

    /// Leaves alone a newer connection that another call has already opened.
    pub fn discard(&self, server: &Server, lease: &Lease<'_>) {
        let mut slots = self.slots(server).lock();
        if slots.peek(&lease.key).is_some_and(|current| Arc::ptr_eq(current, &lease.slot)) {
            slots.pop(&lease.key);
        }
    }

    pub fn remove(&self, is_unwanted: impl Fn(&Key) -> bool) {
        for slots in [&self.remote, &self.processes] {
            let mut slots = slots.lock();
            let unwanted: Vec<_> = slots.iter().map(|(key, _)| *key).filter(&is_unwanted).collect();
            unwanted.iter().for_each(|key| drop(slots.pop(key)));
        }
        self.freed.notify_waiters();
    }

    fn slots(&self, server: &Server) -> &Mutex<LruCache<Key, Arc<Slot>>> {
        match server.endpoint {
            Endpoint::Http { .. } | Endpoint::Lambda { .. } => &self.remote,
            Endpoint::Command { .. } => &self.processes,
        }
    }
}
