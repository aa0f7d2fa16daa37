//! A run's or a thread's sessions with tool servers: where they are kept, and when they close.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use oa_domain::tool::{Scope, Session, ToolServer};
use oa_domain::{ResourceId, TeamId, ThreadId, ThreadRef, limits};
use oa_journal::State;
use oa_ports::PortError;
use oa_ports::message::Cause;
use oa_source::{Server, Sessions, ToolError};
use oa_store::{Expect, Key, Named, Resource, StoreError, Write, threads};

use crate::Worker;

/// Only for tidying, and past any wait.
const KEPT: Duration = limits::LONGEST_WAIT.saturating_mul(12);

pub struct StoredSession<'a> {
    worker: &'a Worker,
    scope: Scope,
    key: Key,
}

#[async_trait]
impl Sessions for StoredSession<'_> {
    fn scope(&self) -> Scope {
        self.scope
    }

    async fn load(&self) -> Result<Option<Session>, ToolError> {
        Ok(self.worker.store.get(&self.key).await.map_err(unavailable)?.map(|item| item.value))
    }

    async fn save(&self, session: Session) -> Result<(), ToolError> {
        self.worker.save_session(self.key.clone(), &session).await.map_err(unavailable)
    }
}

fn unavailable(error: StoreError) -> ToolError {
    tracing::warn!(%error, "a session with a server could not be read or kept");
    ToolError::Unavailable("oa had a fault of its own, so the call was not made; try it again".into())
}

fn own_scope(state: &State) -> Scope {
    state.place.map_or(Scope::Run(state.run.id), |place| Scope::Thread(place.thread))
}

impl Worker {
    pub(crate) fn session(&self, state: &State, id: ResourceId, server: &ToolServer) -> StoredSession<'_> {
        let scope = if server.shared { Scope::Team } else { own_scope(state) };
        StoredSession { worker: self, scope, key: threads::sessions(state.run.team, scope).key(id) }
    }

    pub(crate) async fn open_server(
        &self,
        team: TeamId,
        id: ResourceId,
        server: &ToolServer,
    ) -> Result<Server, PortError> {
        let opened = Server::new(id, server, self.ports.keys.open_endpoint(team, &server.endpoint).await?);
        // Under any other `auth` the stored token only lists tools.
        Ok(if server.auth.kind.is_default() { opened } else { opened.with_token(None) })
    }

    /// For a run that has ended. Its own sessions close now, and its thread's once that has been idle.
    pub(crate) async fn release_sessions(&self, state: &State, has_idled: bool) -> Result<(), StoreError> {
        if state.origin.bindings.servers.is_empty() || state.started_at.is_none() {
            return Ok(());
        }
        let Some(access) = self.access(state).await? else { return Ok(()) };
        if access.servers.values().all(|server| {
            server.shared || server.api.is_some() || oa_mcp::is_stateless(&server.endpoint, &server.protocol)
        }) {
            return Ok(());
        }
        let team = state.run.team;
        match own_scope(state) {
            Scope::Thread(_) if !has_idled => {
                self.runs.step_at(state.run, Cause::Idle, self.ports.clock.now() + limits::SESSION_IDLE).await
            }
            scope @ Scope::Thread(id) => {
                let head = self.runs.threads().head(ThreadRef { team, id }).await?;
                let is_idle = head.is_none_or(|head| head.value.last_run == state.run.id);
                if is_idle { self.close_sessions(team, &access.servers, scope).await } else { Ok(()) }
            }
            scope => self.close_sessions(team, &access.servers, scope).await,
        }
    }

    /// So that what a deleted thread was signed in to does not outlive it.
    pub(crate) async fn end_sessions(&self, team: TeamId, thread: ThreadId) -> Result<(), StoreError> {
        let servers = self.store.all::<Named<ToolServer>>(ToolServer::partition(team).query()).await?;
        let servers = servers.into_iter().map(|item| (item.value.id, item.value.body)).collect();
        self.close_sessions(team, &servers, Scope::Thread(thread)).await?;
        self.store.delete_all(threads::sessions(team, Scope::Thread(thread)).query()).await
    }

    async fn close_sessions(
        &self,
        team: TeamId,
        servers: &BTreeMap<ResourceId, ToolServer>,
        scope: Scope,
    ) -> Result<(), StoreError> {
        for item in self.store.all::<Session>(threads::sessions(team, scope).query()).await? {
            if let Some((id, server)) = item.key.sort.parse().ok().and_then(|id| servers.get_key_value(&id)) {
                self.servers.release(&self.open_server(team, *id, server).await?, scope, &item.value).await;
            }
            match scope {
                // What is left tells the thread's next call that there was one.
                Scope::Thread(_) => {
                    self.save_session(item.key, &Session { handshake: None, ..item.value }).await?
                }
                _ => drop(self.store.commit(Write::new().delete(item.key, Expect::Anything)).await?),
            }
        }
        Ok(())
    }

    async fn save_session(&self, key: Key, session: &Session) -> Result<(), StoreError> {
        let until = self.ports.clock.now() + KEPT;
        self.store.commit(Write::new().put_until(key, session, Expect::Anything, until)?).await.map(drop)
    }
}
