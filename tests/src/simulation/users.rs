//! Who people are. All that is written by or for one user has their mark, so it shows wherever it gets to.

use oa_domain::TeamId;
use oa_domain::user::{Credentials, UserId};
use oa_ports::Ids;

use super::cast::TOOLS_ORIGIN;
use super::world::World;

/// Each team has the same.
pub const USERS: [Option<&str>; 3] = [Some("user-one"), Some("user-two"), None];
/// Begins each note.
pub const NOTE: &str = "jotting";
/// Begins each token.
pub const BEARER: &str = "bearer-";

pub struct Person {
    pub team: TeamId,
    pub number: u64,
    pub user: Option<UserId>,
    /// For their start. Different users have the same.
    pub key: u64,
    /// Empty in a world without users.
    pub mark: String,
}

impl Person {
    pub fn new(world: &World, team: TeamId, number: u64) -> Self {
        if !world.has_users() {
            return Self { team, number, user: None, key: number, mark: String::new() };
        }
        let (user, key) = [(USERS[0], 0), (USERS[1], 0), (USERS[0], 1), (USERS[2], 0)][number as usize];
        Self { team, number, user: user.map(|id| id.parse().unwrap()), key, mark: mark(team, user) }
    }

    /// A new token each time.
    pub fn credentials(&self, world: &World) -> Credentials {
        let token = || (TOOLS_ORIGIN.to_owned(), format!("{BEARER}{}{}", world.fresh(), self.mark));
        Credentials(world.has_users().then(token).into_iter().collect())
    }
}

pub fn mark(team: TeamId, user: Option<&str>) -> String {
    format!("<<{}-{}>>", team.0, user.unwrap_or("nobody"))
}

pub fn marks_in(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("<<").filter_map(|(start, _)| {
        let length = text[start + 2..].find(|it: char| !it.is_ascii_alphanumeric() && it != '-')? + 4;
        text.get(start..start + length).filter(|mark| mark.ends_with(">>"))
    })
}

/// The first, or nothing.
pub fn mark_in(text: &str) -> &str {
    marks_in(text).next().unwrap_or_default()
}
