//! A run's model request, from the queue to the step that carries its outcome back.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use oa_domain::limits::{MODEL_CALL, MODEL_SILENCE, TOOL_CALL};
use oa_domain::model::{Dialect, Failure, MediaKind, Reply, Tokens, Unsent};
use oa_domain::provider::ModelType;
use oa_domain::usage::Bill;
use oa_domain::{Backoff, RunRef};
use oa_money::Room;
use oa_ports::message::{self, Cause, ModelCall, Step};
use oa_ports::provider::Terms;
use oa_ports::{Delivery, Handler, Retry};
use oa_store::StoreError;
use oa_store::runs::{self, Live as LiveRun};

use crate::Providers;
use crate::account::Account;
use crate::alerts::Try;
use crate::completion::{Completion, Unmade};
use crate::dialect::Rules;
use crate::live::Live;
use crate::media::{Fitter, Owner, Refused};
use crate::meter::Meter;
use crate::size::Size;

/// A younger request is taken to be wanted, which spares an ordinary turn a read.
const JUST_ASKED: Duration = Duration::from_millis(250);
/// Between looks at whether the run has ended. A reply that comes meanwhile is charged exactly.
const LOOK_EVERY: Duration = Duration::from_secs(5);
/// Begun later, a call could still be under way when its run gives it up.
const LATEST_START: Duration = MODEL_SILENCE.saturating_sub(MODEL_CALL);
/// For reading its files and settling, beyond the call's own limit.
const SLACK: Duration = Duration::from_secs(60);
const SHORTEST_HOLD: Duration = Duration::from_millis(50);
const LONGEST_HOLD: Duration = Duration::from_secs(20);

#[async_trait]
impl Handler for Providers {
    async fn handle(&self, delivery: Delivery) -> Result<(), Retry> {
        let mut call: ModelCall = message::decode(&delivery.body)?;
        call.was_lost |= delivery.receive_count > 1;
        drop(delivery);
        let run = call.run;
        match self.serve(call).await? {
            Some(cause) => Ok(self.tell(run, cause).await?),
            None => Ok(()),
        }
    }
}

impl Providers {
    /// Gives what the run is to hear.
    async fn serve(&self, mut call: ModelCall) -> Result<Option<Cause>, StoreError> {
        let ModelCall { run, request, .. } = call;
        let refused = |failure| Ok(Some(Cause::Model { request, outcome: Err(failure), bill: None }));
        let (mut since, mut is_fresh) = (run.id.0, false);
        loop {
            let account = match self.accounts.get(run.team, &call.body.model.provider, since).await? {
                Ok(account) => account,
                Err(failure) => return refused(failure),
            };
            // Under a budget, a lost attempt has left its reservation to be charged.
            if std::mem::take(&mut call.was_lost) && account.budget.is_none() {
                self.charge_lost_attempt(&account, &call).await?;
            }
            let now = self.ports.clock.now();
            let age = now.since(call.at);
            if age > JUST_ASKED && self.has_ended(run).await? {
                return Ok(None);
            }
            if age > LATEST_START {
                return Ok(Some(Cause::Unsent { request, why: Unsent::Stale }));
            }
            let mut meter = self.meter(&account, &call);
            // Its tree may have reached its max_cost_usd meanwhile, which only the engine can tell.
            if call.was_held && call.needs_price && meter.has_room().await? {
                return Ok(Some(Cause::Unsent { request, why: Unsent::Stale }));
            }
            let learned = self.dialects.recall(&account, &call.body.model.id).await?;
            let rules = Rules::of(&account, &call.body.model.id, meter.pricing.context_window, &learned);
            meter.size.most_output = call.body.params.max_tokens.unwrap_or(rules.max_tokens).into();
            // Under a budget, the chat's own reservation could leave no room for a transcription.
            let has_audio =
                call.body.messages.iter().flat_map(|it| it.media()).any(|it| it.kind == MediaKind::Audio);
            if has_audio && account.budget.is_some() && meter.has_room().await? {
                let owner = owner(&call);
                if let Err(failure) = Fitter::new(self, &account, &rules, &owner, Refused::default())
                    .fit(&mut call.body.clone())
                    .await
                {
                    return refused(failure);
                }
            }
            let refusal = match meter.check_price(ModelType::Chat, call.needs_price) {
                Err(failure) => Cause::Model { request, outcome: Err(failure), bill: None },
                Ok(()) => match meter.open(now + MODEL_CALL + SLACK, age > JUST_ASKED).await? {
                    Room::Enough => return self.make(&account, call, meter, learned, rules).await,
                    Room::Reserved => return self.hold_back(call, age).await.map(|()| None),
                    Room::Spent => Cause::Unsent { request, why: Unsent::Budget { until: now.next_month() } },
                },
            };
            // A price or a budget may have been saved a moment ago.
            if std::mem::replace(&mut is_fresh, true) {
                return Ok(Some(refusal));
            }
            since = u128::MAX;
        }
    }

    async fn make(
        &self,
        account: &Arc<Account>,
        call: ModelCall,
        mut meter: Meter<'_>,
        learned: Dialect,
        rules: Rules,
    ) -> Result<Option<Cause>, StoreError> {
        let owner = owner(&call);
        let ModelCall { run, request, attempt, stream, body, is_for_a_trial, .. } = call;
        let answer = |outcome: Result<Reply, Failure>, bill: Option<Bill>| {
            Ok(Some(Cause::Model { request, outcome: outcome.map(Box::new), bill }))
        };
        let mut live = Live::new(&self.ports, stream.then_some((run, request)));
        let completion = Completion::new(self, account, body, Some(owner), learned, rules, meter.size);
        let outcome = tokio::select! {
            biased;
            outcome = completion.make(&mut live) => Some(outcome),
            () = self.until_ended(run) => None,
            // Without a reservation, the next start charges it as lost.
            () = self.stopping.cancelled() => if meter.has_reserved() { None } else { return Ok(None) },
        };
        let so_far = meter.size.estimate(live.reported, live.written);
        let outcome = match outcome {
            None => return Ok(meter.close(Some(so_far.into())).await.map(Cause::Billed)),
            Some(Err(Unmade::Unprepared(failure))) => return answer(Err(failure), meter.close(None).await),
            Some(outcome) => outcome.map_err(Failure::from),
        };
        match self.publish(account, outcome, (!is_for_a_trial).then_some(Try::Number(attempt))).await {
            Ok(mut reply) => {
                let bill = meter.close_for_run(reply.tokens).await;
                reply.cost_usd = bill.as_ref().and_then(|bill| bill.charge.usage.cost_usd);
                reply.context_window = reply.context_window.or(meter.pricing.context_window.map(Into::into));
                answer(Ok(reply), bill)
            }
            Err(failure) => {
                let bill = meter.close(failure.was_accepted.then_some(so_far.into())).await;
                answer(Err(failure), bill)
            }
        }
    }

    /// It goes back to the queue, for longer the longer it has been held.
    async fn hold_back(&self, call: ModelCall, age: Duration) -> Result<(), StoreError> {
        let backoff = Backoff { first: (age / 4).max(SHORTEST_HOLD), longest: LONGEST_HOLD };
        Ok(self
            .ports
            .queue
            .post_after(&ModelCall { was_held: true, ..call }, backoff.after(1, self.ports.ids.fresh()))
            .await?)
    }

    /// Whoever had the request before may have sent it, and nobody knows what came back.
    async fn charge_lost_attempt(&self, account: &Account, call: &ModelCall) -> Result<(), StoreError> {
        // Its alert may have been raised, too.
        self.alerts.forget(account);
        // A request from format 1 does not say when it was made.
        let made = if call.agent.is_some() { call.at } else { self.ports.clock.now() };
        let mut meter = self.meter(account, call).dated(made);
        match meter.close(Some(meter.size.estimate(Tokens::default(), 0).into())).await {
            Some(bill) => self.tell(call.run, Cause::Billed(bill)).await,
            None => Ok(()),
        }
    }

    fn meter(&self, account: &Account, call: &ModelCall) -> Meter<'_> {
        Meter::new(self.books(), account, &call.body.model, call.agent.clone(), Size::of(&call.body))
    }

    async fn has_ended(&self, run: RunRef) -> Result<bool, StoreError> {
        Ok(self.store.get::<LiveRun>(&runs::live_key(run)).await?.is_none_or(|live| live.value.has_ended))
    }

    /// A look that fails ends nothing.
    async fn until_ended(&self, run: RunRef) {
        loop {
            self.ports.clock.sleep(LOOK_EVERY).await;
            if self.has_ended(run).await == Ok(true) {
                return;
            }
        }
    }

    pub(crate) async fn tell(&self, run: RunRef, cause: Cause) -> Result<(), StoreError> {
        Ok(self.ports.queue.post(&Step { run, cause, sent_at: self.ports.clock.now() }).await?)
    }
}

fn owner(call: &ModelCall) -> Owner {
    Owner {
        run: call.run,
        terms: Terms {
            agent: call.agent.clone(),
            needs_price: call.needs_price,
            is_for_a_trial: call.is_for_a_trial,
            patience: TOOL_CALL,
        },
    }
}
