//! Members and their tokens. Only a token's hash is stored.

use oa_domain::team::Role;
use oa_domain::{Name, Nonce, TeamId};
use serde::{Deserialize, Serialize};

use crate::{Expect, Item, Key, Named, Partition, Resource, Store, StoreError, Write};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub role: Role,
    pub token_sha256: String,
}

/// Whose a token is. It changes in the same transaction as its member.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bearer {
    pub team: TeamId,
    pub name: Name,
    pub role: Role,
}

fn token_key(token_sha256: &str) -> Key {
    Partition::global("TOKEN").within(token_sha256).key("token")
}

impl Store {
    pub async fn bearer(&self, token_sha256: &str) -> Result<Option<Bearer>, StoreError> {
        Ok(self.get(&token_key(token_sha256)).await?.map(|item| item.value))
    }

    /// A token that `previous` had and `member` has not stops working. Refused unless `previous` is current.
    pub async fn save_member(
        &self,
        team: TeamId,
        previous: Option<&Item<Named<Member>>>,
        member: &Named<Member>,
        also: Write,
    ) -> Result<Nonce, StoreError> {
        let (mut write, Member { role, token_sha256 }) = (Write::new(), &member.body);
        write.put(Member::key(team, &member.name), member, Expect::unchanged(previous))?;
        let bearer = Bearer { team, name: member.name.clone(), role: *role };
        write.put(token_key(token_sha256), &bearer, Expect::Anything)?;
        if let Some(old) =
            previous.map(|item| &item.value.body.token_sha256).filter(|old| *old != token_sha256)
        {
            write.delete(token_key(old), Expect::Anything);
        }
        self.commit(write.extend(also)).await
    }

    pub async fn delete_member(
        &self,
        member: &Item<Named<Member>>,
        mut write: Write,
    ) -> Result<(), StoreError> {
        write.delete(member.key.clone(), Expect::Revision(member.revision));
        write.delete(token_key(&member.value.body.token_sha256), Expect::Anything);
        self.commit(&write).await.map(drop)
    }

    pub(crate) async fn purge_members(&self, team: TeamId) -> Result<(), StoreError> {
        for member in self.all(Member::partition(team).query()).await? {
            self.delete_member(&member, Write::new()).await?;
        }
        Ok(())
    }
}
