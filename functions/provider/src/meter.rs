//! Every call's way past the team's budget and into its books.

use oa_domain::model::{Failure, ModelName, Tokens};
use oa_domain::provider::ModelType;
use oa_domain::usage::{Bill, Charge};
use oa_domain::{Name, Nonce, TeamId, Timestamp};
use oa_money::{Books, Budget, Pricing, Quantity, Room};
use oa_store::StoreError;
use oa_store::usage::Reservation;

use crate::account::Account;
use crate::size::Size;

/// One attempt, from before it begins until it is paid for.
pub(crate) struct Meter<'a> {
    pub pricing: Pricing,
    pub size: Size,
    /// The most that a call which is not charged by tokens could come to.
    pub most: Option<Quantity>,
    books: Books<'a>,
    team: TeamId,
    budget: Option<Budget<'a>>,
    model: ModelName,
    agent: Option<Name>,
    at: Timestamp,
    reservation: Option<Reservation>,
}

impl<'a> Meter<'a> {
    pub fn new(
        books: Books<'a>,
        account: &Account,
        model: &ModelName,
        agent: Option<Name>,
        size: Size,
    ) -> Self {
        Self {
            pricing: Pricing::of(&account.provider, &model.id),
            size,
            most: None,
            books,
            team: account.team,
            budget: account.budget.map(|dollars| Budget { books, team: account.team, dollars }),
            model: model.clone(),
            agent,
            at: books.ports.clock.now(),
            reservation: None,
        }
    }

    pub fn check_price(&self, kind: ModelType, needs_price: bool) -> Result<(), Failure> {
        let limit = match self.budget {
            _ if self.pricing.is_priced(kind, self.at) => return Ok(()),
            Some(_) => "the team's monthly_budget_usd",
            None if needs_price => "max_cost_usd",
            None => return Ok(()),
        };
        Err(Failure::of_setup(oa_money::unpriced(&self.model, kind, limit)))
    }

    /// After [`Room::Enough`] the call may begin, and must be closed by `deadline`.
    ///
    /// A call that has been held back before `looks_first`, which saves two writes when it still is.
    pub async fn open(&mut self, deadline: Timestamp, looks_first: bool) -> Result<Room, StoreError> {
        let Some(budget) = self.budget else { return Ok(Room::Enough) };
        self.at = self.books.ports.clock.now();
        let mut room = if looks_first { budget.room().await? } else { Room::Enough };
        if room == Room::Enough {
            let window = self.pricing.context_window.map_or(u64::MAX, |tokens| tokens.get().into());
            let input = self.size.most_input.min(window.max(self.size.likely_input));
            let most = match self.most {
                Some(quantity) => self.charge(quantity),
                None => Charge {
                    usage: self.pricing.most(input, self.size.most_output, self.at),
                    ..self.charge(Tokens::default().into())
                },
            };
            let reservation =
                Reservation { id: Nonce(self.books.ports.ids.fresh()), team: self.team, most, deadline };
            room = budget.reserve(&reservation).await?;
            self.reservation = (room == Room::Enough).then_some(reservation);
        }
        if room == Room::Spent {
            budget.announce_if_spent().await?;
        }
        Ok(room)
    }

    /// Only a look.
    pub async fn has_room(&self) -> Result<bool, StoreError> {
        let Some(budget) = self.budget else { return Ok(true) };
        Ok(budget.room().await? == Room::Enough)
    }

    pub fn has_reserved(&self) -> bool {
        self.reservation.is_some()
    }

    /// Books the attempt. `used` is none for one that the vendor did not accept.
    ///
    /// It never fails, since the reply is worth more: a reservation that is left is charged at its deadline.
    pub async fn close(&mut self, used: Option<Quantity>) -> Option<Bill> {
        let mut bill = used.map(|used| self.bill(used));
        let booked = match (self.reservation.take(), &bill) {
            (Some(reservation), _) => {
                let settled = self.settle(&reservation, bill.as_ref()).await;
                bill.iter_mut().for_each(|bill| bill.is_booked = true);
                settled
            }
            (None, Some(unbooked)) => {
                let charged = self.books.charge(self.team, &unbooked.charge).await;
                bill.iter_mut().for_each(|bill| bill.is_booked = charged.is_ok());
                charged
            }
            (None, None) => Ok(()),
        };
        if let Err(error) = booked {
            tracing::warn!(team = %self.team, %error, "a call was not booked");
        }
        bill
    }

    /// As [`Meter::close`], for a reply that goes to a run. With no budget, that books it along with others.
    pub async fn close_for_run(&mut self, tokens: Tokens) -> Option<Bill> {
        if self.reservation.is_some() {
            self.close(Some(tokens.into())).await
        } else {
            Some(self.bill(tokens.into()))
        }
    }

    async fn settle(&self, reservation: &Reservation, bill: Option<&Bill>) -> Result<(), StoreError> {
        self.books.settle(reservation, bill.map(|bill| bill.charge.usage)).await?;
        match self.budget.filter(|_| bill.is_some()) {
            Some(budget) => budget.announce_if_spent().await,
            None => Ok(()),
        }
    }

    /// A repeat of an attempt that left no trace is charged to the day on which that was asked for.
    pub fn dated(self, at: Timestamp) -> Self {
        Self { at, ..self }
    }

    fn bill(&self, used: Quantity) -> Bill {
        Bill { id: Nonce(self.books.ports.ids.fresh()), charge: self.charge(used), is_booked: false }
    }

    fn charge(&self, used: Quantity) -> Charge {
        let usage = self.pricing.usage(used, self.at);
        Charge { agent: self.agent.clone(), model: self.model.to_string(), at: self.at, usage }
    }
}
