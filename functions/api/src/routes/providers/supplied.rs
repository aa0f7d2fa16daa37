//! The providers that the operator gives to each team that has none of their name.

use oa_domain::TeamId;
use oa_domain::provider::Provider;
use oa_plugin::kinds;

use super::{ProviderRequest, build};
use crate::SuppliedProvider;
use crate::prelude::*;

impl Api {
    /// Brings every team's supplied providers into line with the operator's, whose keys may have changed.
    /// A host calls it as it starts; teams created later get them with the team.
    pub async fn supply_providers(&self) -> Result<(), ApiError> {
        for team in self.store.teams().await? {
            self.retrying(|| async { Ok(self.store.commit(&self.supply(team.id).await?).await?) }).await?;
        }
        Ok(())
    }

    pub(crate) async fn supply(&self, team: TeamId) -> Result<Write> {
        let (stored, mut write) =
            (self.store.all::<Named<Provider>>(Provider::partition(team).query()).await?, Write::new());
        for SuppliedProvider { name, kind, settings } in self.supplied.iter().cloned() {
            let old = stored.iter().find(|old| old.value.name.is(&name));
            if old.is_some_and(|old| !old.value.body.supplied) {
                continue;
            }
            let timeouts = old.map(|old| old.value.body.timeouts).unwrap_or_default();
            let models = old.map(|old| old.value.body.models.clone()).unwrap_or_default();
            let request = ProviderRequest { name, kind, settings, timeouts };
            let body = Provider { models, supplied: true, ..build(self, team, &request, None).await? };
            let provider = self.named(old.map(|old| &old.value), request.name, body);
            write.put(Provider::key(team, &provider.name), &provider, Expect::unchanged(old))?;
        }
        // A key that the operator has withdrawn is not kept; the team's models and prices are.
        for old in stored.iter().filter(|old| old.value.body.supplied && !old.value.body.secrets.is_empty()) {
            if !self.supplied.iter().any(|supplied| supplied.name.is(&old.value.name)) {
                let mut provider = old.value.clone();
                provider.body.secrets.clear();
                write.put(old.key.clone(), &provider, Expect::Revision(old.revision))?;
            }
        }
        Ok(write)
    }
}

pub(super) fn check_stays(old: &Provider, request: &ProviderRequest) -> Result<(), Problem> {
    let same_endpoint =
        |kind: &oa_plugin::manifest::Manifest| kind.reach(&request.settings) == kind.reach(&old.settings);
    if old.kind.is(&request.kind) && kinds::find(&old.kind).is_some_and(same_endpoint) {
        return Ok(());
    }
    Err(ProblemCode::Forbidden.because(
        "the operator supplied this provider, so its kind and endpoint are fixed; create your own of the same name",
    ))
}
