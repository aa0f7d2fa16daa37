//! The bearer tokens that callers give a run. They are sealed, kept beside its root, and deleted with its end.

use oa_domain::user::Credentials;
use oa_domain::{Purpose, RunRef, TeamId};
use oa_journal::{Entry, State};
use oa_store::{Expect, StoreError, Write, runs};
use secrecy::SecretString;

use crate::{Change, RACES, Runs, RunsError, contended};

impl Runs {
    pub(crate) async fn seal(
        &self,
        team: TeamId,
        given: &Credentials,
    ) -> Result<runs::Credentials, RunsError> {
        let mut sealed = runs::Credentials::default();
        for (origin, token) in given.checked()? {
            sealed.0.insert(origin, self.ports.keys.seal_parts(team, Purpose::User, token).await?);
        }
        Ok(sealed)
    }

    /// Adds them to those of the run's tree, in place of any for the same origins. One that has ended takes none.
    pub async fn give_credentials(&self, run: RunRef, given: &Credentials) -> Result<(), RunsError> {
        if given.is_empty() {
            return Ok(());
        }
        let (new, root) = (self.seal(run.team, given).await?, run.sibling(self.require(run).await?.root()));
        let key = runs::credentials(root.team).key(root.id);
        for _ in 0..RACES {
            // Read after the journal, whose next record guards them too.
            let Some(before) = self.load(root).await?.filter(|state| !state.is_finished()) else {
                return Ok(());
            };
            let mut all =
                self.store.get::<runs::Credentials>(&key).await?.map(|item| item.value).unwrap_or_default();
            all.0.extend(new.0.clone());
            Credentials::check_count(all.0.len())?;
            let (change, mut write) = (Change::of(self.ports.clock.now(), Entry::Credentialed), Write::new());
            write.put(key.clone(), &all, Expect::Anything)?;
            if let Some(after) = self.commit_with(&before, change, write).await? {
                self.send_or_leave(Some(&before), &after).await;
                return Ok(());
            }
        }
        Err(contended())
    }

    /// The token that the run's tree holds for the origin of `url`.
    pub async fn credential(
        &self,
        state: &State,
        url: &url::Url,
    ) -> Result<Option<SecretString>, StoreError> {
        let team = state.run.team;
        let held = self.store.get::<runs::Credentials>(&runs::credentials(team).key(state.root())).await?;
        let Some(sealed) = held.and_then(|mut held| held.value.0.remove(&url.origin().ascii_serialization()))
        else {
            return Ok(None);
        };
        Ok(Some(self.ports.keys.open_parts(team, Purpose::User, &sealed).await?))
    }
}
