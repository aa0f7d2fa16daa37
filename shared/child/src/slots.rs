//! How many children may be busy, and for whom. A call that waits for its turn loses none of its own time.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use oa_domain::TeamId;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Slots {
    shared: Arc<Semaphore>,
    of_a_team: usize,
    own: Mutex<HashMap<Option<TeamId>, Weak<Semaphore>>>,
}

impl Slots {
    /// No other team can take a team's own, so a crowd of slow calls holds up only its own team.
    pub fn new(shared: usize, of_a_team: usize) -> Self {
        Self { shared: Arc::new(Semaphore::new(shared)), of_a_team, own: Mutex::default() }
    }

    pub async fn take(&self, team: Option<TeamId>) -> Option<OwnedSemaphorePermit> {
        tokio::select! {
            biased;
            slot = self.own(team).acquire_owned() => slot.ok(),
            slot = self.shared.clone().acquire_owned() => slot.ok(),
        }
    }

    fn own(&self, team: Option<TeamId>) -> Arc<Semaphore> {
        let mut own = self.own.lock();
        own.get(&team).and_then(Weak::upgrade).unwrap_or_else(|| {
            let slots = Arc::new(Semaphore::new(self.of_a_team));
            own.retain(|_, slots| slots.strong_count() > 0);
            own.insert(team, Arc::downgrade(&slots));
            slots
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const SHARED: usize = 3;
    const OF_A_TEAM: usize = 2;

    #[test]
    fn a_team_that_has_every_shared_slot_keeps_no_other_waiting() {
        let slots = Slots::new(SHARED, OF_A_TEAM);
        let take = |team| slots.take(Some(TeamId(team))).now_or_never();
        let mut taken = Vec::from_iter(std::iter::from_fn(|| take(1)));
        assert_eq!((taken.len(), take(2).is_some()), (SHARED + OF_A_TEAM, true));
        taken.pop();
        assert!(take(1).is_some());
    }
}
