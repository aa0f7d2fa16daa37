//! The cap on a team's month.
//!
//! A call first writes its reservation and then reads everybody's. Of two that race, at least one so
//! sees the other, and no item has to be locked.

use oa_domain::team::Team;
use oa_domain::usage::{Charge, Usage};
use oa_domain::{Problem, ProblemCode, TeamId, Timestamp};
use oa_ports::Ports;
use oa_ports::message::{Notice, NoticeKind};
use oa_store::usage::{self, Announced, Month, Reservation};
use oa_store::{Expect, Store, StoreError, Write};
use serde_json::json;

/// Every team's books.
#[derive(Clone, Copy)]
pub struct Books<'a> {
    pub store: &'a Store,
    pub ports: &'a Ports,
}

/// One team's `monthly_budget_usd`.
#[derive(Clone, Copy)]
pub struct Budget<'a> {
    pub books: Books<'a>,
    pub team: TeamId,
    pub dollars: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Room {
    Enough,
    /// The calls under way could use up what is left.
    Reserved,
    Spent,
}

impl<'a> Books<'a> {
    pub fn budget(self, team: &Team) -> Option<Budget<'a>> {
        Some(Budget { books: self, team: team.id, dollars: team.settings.quota().monthly_budget_usd? })
    }

    /// For a call that had no reservation.
    pub async fn charge(self, team: TeamId, charge: &Charge) -> Result<(), StoreError> {
        self.store.commit(Write::new().charge(team, charge, self.ports.ids.fresh())).await.map(drop)
    }

    /// Settling twice changes nothing. `usage` is none for a call that cost nothing.
    pub async fn settle(self, reservation: &Reservation, usage: Option<Usage>) -> Result<(), StoreError> {
        match self.store.commit(Write::new().settle(reservation, usage)).await {
            Ok(_) | Err(StoreError::Refused) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Nobody saw how such a call ended, so it is charged the most that it could have cost.
    pub async fn settle_lost(self, deadline_before: Timestamp) -> Result<(), StoreError> {
        for query in usage::reservations_before(deadline_before) {
            for item in self.store.all::<Reservation>(query).await? {
                self.settle(&item.value, Some(item.value.most.usage)).await?;
                if let Some(budget) =
                    self.store.team(item.value.team).await?.and_then(|team| self.budget(&team.value))
                {
                    budget.announce_if_spent().await?;
                }
            }
        }
        Ok(())
    }
}

impl Budget<'_> {
    /// Why no more work is taken on, once the month's spend is at the cap.
    pub async fn refusal(self) -> Result<Option<Problem>, StoreError> {
        let spent = self.month().await?.spent;
        Ok((spent >= self.dollars).then(|| {
            ProblemCode::MonthlyBudget.because(format!(
                "the team has spent ${spent:.2} this month, and its monthly_budget_usd is {}; raise it, or wait for the next month",
                self.dollars
            ))
        }))
    }

    /// Only a look, which writes nothing and promises nothing.
    pub async fn room(self) -> Result<Room, StoreError> {
        Ok(self.room_in(self.month().await?))
    }

    /// With [`Room::Enough`] the call may begin, and its caller must settle the reservation.
    pub async fn reserve(self, reservation: &Reservation) -> Result<Room, StoreError> {
        let room = async {
            self.books.store.commit(Write::new().reserve(reservation)?).await?;
            let month = self.books.store.month(self.team, reservation.most.at).await?;
            Ok(self.room_in(Month { reserved: (month.reserved - reservation.dollars()).max(0.0), ..month }))
        };
        let room = room.await;
        if room != Ok(Room::Enough) {
            self.books.settle(reservation, None).await?;
        }
        room
    }

    /// Once for a month and a figure, so that a raised budget is announced in its turn.
    pub async fn announce_if_spent(self) -> Result<(), StoreError> {
        let Self { books: Books { store, ports }, team, dollars } = self;
        let (now, spent) = (ports.clock.now(), self.month().await?.spent);
        let key = usage::announcements(team).key(format_args!("{}_{dollars}", now.month()));
        if spent < dollars || store.get::<Announced>(&key).await?.is_some() {
            return Ok(());
        }
        // A webhook's id may not hold a dot.
        let id = format!("budget_{team}_{}", key.sort.replace('.', "_"));
        let data = json!({"month": now.month(), "monthly_budget_usd": dollars, "month_cost_usd": spent});
        ports
            .queue
            .post(&Notice { id, kind: NoticeKind::BudgetReached, at: now, team, data, leg: None })
            .await?;
        store
            .commit(Write::new().put_until(key, &Announced, Expect::Anything, now.next_month())?)
            .await
            .map(drop)
    }

    async fn month(self) -> Result<Month, StoreError> {
        self.books.store.month(self.team, self.books.ports.clock.now()).await
    }

    fn room_in(self, Month { spent, reserved }: Month) -> Room {
        if spent >= self.dollars {
            Room::Spent
        } else if spent + reserved >= self.dollars {
            Room::Reserved
        } else {
            Room::Enough
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use oa_domain::Nonce;
    use oa_embedded::Rig;
    use oa_ports::Clock;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn dollars(cost: f64) -> Usage {
        Usage { cost_usd: Some(cost), ..Usage::default() }
    }

    fn one_dollar(rig: &Rig) -> Budget<'_> {
        Budget { books: Books { store: &rig.store, ports: &rig.ports }, team: TeamId(1), dollars: 1.0 }
    }

    fn call(rig: &Rig, id: u128, most: f64) -> Reservation {
        let most = Charge { agent: None, model: "p/m".into(), at: rig.clock.now(), usage: dollars(most) };
        Reservation { id: Nonce(id), team: TeamId(1), most, deadline: rig.clock.now() + MINUTE }
    }

    #[tokio::test]
    async fn a_call_begins_only_while_spend_and_reservations_are_below_the_cap() {
        let rig = Rig::new().unwrap();
        let (budget, calls) = (one_dollar(&rig), [1, 2, 3].map(|id| call(&rig, id, 0.6)));
        for (call, room) in calls.iter().zip([Room::Enough, Room::Enough, Room::Reserved]) {
            assert_eq!(budget.reserve(call).await, Ok(room));
        }
        for _ in 0..2 {
            budget.books.settle(&calls[0], Some(dollars(0.3))).await.unwrap();
        }
        assert_eq!(budget.month().await, Ok(Month { spent: 0.3, reserved: 0.6 }));
        assert_eq!(budget.reserve(&calls[2]).await, Ok(Room::Enough));
    }

    #[tokio::test]
    async fn a_lost_call_costs_its_most_at_its_deadline_and_the_cap_is_announced_once() {
        let rig = Rig::new().unwrap();
        let budget = one_dollar(&rig);
        budget.reserve(&call(&rig, 1, 1.0)).await.unwrap();
        for (room, notices) in [(Room::Reserved, 0), (Room::Spent, 1), (Room::Spent, 0)] {
            rig.clock.advance(MINUTE * 2 / 3);
            budget.books.settle_lost(rig.clock.now()).await.unwrap();
            budget.announce_if_spent().await.unwrap();
            assert_eq!((budget.room().await, rig.queue.take::<Notice>().len()), (Ok(room), notices));
        }
        rig.clock.set(rig.clock.now().next_month());
        assert_eq!(budget.room().await, Ok(Room::Enough));
    }
}
