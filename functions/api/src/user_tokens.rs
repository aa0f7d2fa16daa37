//! The tokens that a team's backend mints for its users. Only their hashes are stored.

use oa_domain::tool::sha256_hex;
use oa_domain::{AccountId, TeamId};
use oa_store::users::{self, Account, Token};

use crate::access::EndUser;
use crate::prelude::*;

/// After it come the team, the account and the secret, so that a token is kept among its user's own items.
pub const PREFIX: &str = "oau_";

impl Api {
    pub(crate) async fn mint(&self, team: TeamId, token: &Token) -> Result<String> {
        let (account, secret) = (token.user.account, hex::encode(rand::random::<[u8; 32]>()));
        let (text, mut write) = (format!("{PREFIX}{:032x}{:032x}{secret}", team.0, account.0), Write::new());
        write.put_until(
            users::token_key(team, account, &sha256_hex(&text)),
            token,
            Expect::Absent,
            token.expires_at,
        )?;
        self.store.commit(write.check(users::account_key(team, account), Expect::Present)).await?;
        Ok(text)
    }

    pub(crate) async fn holder_of(&self, text: &str) -> Result<Option<EndUser>> {
        let id = |at: usize| u128::from_str_radix(text.strip_prefix(PREFIX)?.get(at..at + 32)?, 16).ok();
        let (Some(team), Some(account)) = (id(0).map(TeamId), id(32).map(AccountId)) else { return Ok(None) };
        let (of_token, of_account) =
            (users::token_key(team, account, &sha256_hex(text)), users::account_key(team, account));
        let found = futures::try_join!(
            self.store.get::<Token>(&of_token),
            self.store.get::<Account>(&of_account),
            self.store.team(team)
        )?;
        let (Some(token), Some(_), Some(team)) = found else { return Ok(None) };
        let Token { user, agents, expires_at } = token.value;
        Ok((self.ports.clock.now() < expires_at).then_some(EndUser { team: team.value, user, agents }))
    }
}
