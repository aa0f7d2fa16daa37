//! Following a run for a caller, for as long as they may see it.

use std::time::Duration;

use oa_domain::RunRef;
use oa_domain::limits::CACHE_AGE;
use oa_runs::{Events, Follower, Live, Position};

use crate::prelude::*;

pub struct Following {
    pub api: Api,
    pub caller: Caller,
    pub run: RunRef,
    headers: HeaderMap,
    follower: Follower,
    checked_at: Timestamp,
}

impl Following {
    pub fn new(
        api: Api,
        caller: Caller,
        headers: HeaderMap,
        run: RunRef,
        position: Position,
        live: Live,
    ) -> Self {
        let follower = api.runs.reader().follow(run, caller.viewer.clone(), position, live);
        Self { checked_at: api.ports.clock.now(), api, caller, run, headers, follower }
    }

    /// A stream can outlast its token, which is therefore checked again before news is passed on.
    pub async fn next(&mut self, patience: Duration) -> Result<Events> {
        let page = self.follower.next(patience).await?;
        let now = self.api.ports.clock.now();
        if now.since(self.checked_at) >= CACHE_AGE {
            self.api.identify(&self.headers, Some(self.caller.team.name.as_str())).await?;
            self.api.run(&self.caller, self.run.id).await?;
            self.checked_at = now;
        }
        Ok(page)
    }
}
