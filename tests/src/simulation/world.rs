//! Chance, time and the record of what really happened.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use async_trait::async_trait;
use oa_domain::model::Request;
use oa_domain::team::Settings;
use oa_domain::tool::Scope;
use oa_domain::wait::WaitStatus;
use oa_domain::{RunId, RunRef, TeamId, Timestamp, WaitId};
use oa_journal::Resumption;
use oa_ports::{Clock, Delivery, Ids};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::model::Temper;

pub struct World {
    pub temper: Temper,
    inner: Mutex<Inner>,
}

struct Inner {
    chance: StdRng,
    now: Timestamp,
    ids: u128,
    timers: Vec<(Timestamp, Waker)>,
    queued: Vec<(Timestamp, Delivery)>,
    faults_left: u64,
    is_doomed: bool,
    log: Log,
}

impl Inner {
    fn note_fault(&mut self, name: &'static str) {
        self.log.faults.push(name);
        self.log.last_fault_at = Some(self.now);
    }
}

/// Kept apart from the journals, so that they can be checked against it.
#[derive(Default)]
pub struct Log {
    /// Where the clock jumped to the next message, over the sweeps that a real host would have made.
    pub unswept: Vec<(Timestamp, Timestamp)>,
    pub faults: Vec<&'static str>,
    pub last_fault_at: Option<Timestamp>,
    pub requests: Requests,
    /// Each tool call that reached its server, by tool and token.
    pub calls: Vec<(String, u64)>,
    /// The scope of each of those calls.
    pub scopes: BTreeMap<u64, Scope>,
    /// Each leg of each call, with whom it said that it was for.
    pub legs: Vec<Leg>,
    /// Each leg after the first of a call that its server suspended: its token, its state and its answers.
    pub resumptions: Vec<(u64, Resumption)>,
    /// The agent that each token was written for.
    pub tokens: BTreeMap<u64, String>,
    pub model_requests: BTreeMap<RunId, BTreeMap<u32, Request>>,
    pub notices: BTreeSet<String>,
    /// Each team's settings, with the highest limits that anybody has tried to give it.
    pub settings: BTreeMap<TeamId, Settings>,
    /// When the vendor took each request that it went on to answer, and so bills.
    pub served: Vec<(TeamId, Timestamp)>,
    /// How many requests to the vendor had a note in their system prompt.
    pub notes_read: usize,
    /// By retention.
    pub deleted: usize,
    /// The mark of the user who is to be erased.
    pub erased: Option<String>,
    /// Each that was written to, if there is such a user, since the store cannot be scanned.
    pub partitions: BTreeSet<String>,
    /// How many of their runs had not ended when they were.
    pub erased_live: usize,
    /// When the vendor answers nothing.
    pub outage: Option<Range<Timestamp>>,
    // What people were told had happened.
    pub started: Vec<RunRef>,
    /// Of whoever started each.
    pub marks: BTreeMap<RunId, String>,
    pub messages: Vec<(RunId, String)>,
    pub decisions: Vec<(WaitId, WaitStatus)>,
    /// Answers to questions, and results of clients' tools.
    pub answers: Vec<(WaitId, String)>,
    /// Each start in the thread: when it was sent, when it was answered, and its run.
    pub arrivals: Vec<(u128, u128, RunId)>,
    pub cancelled: Vec<RunId>,
}

#[derive(Debug)]
pub struct Leg {
    pub run: RunRef,
    pub user: Option<String>,
    pub bearer: Option<String>,
    /// Its arguments, and any answers.
    pub content: String,
    pub scope: Scope,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Requests {
    pub reads: u32,
    pub writes: u32,
    pub transactions: u32,
    pub sends: u32,
}

impl World {
    pub fn new(seed: u64, temper: Temper) -> Arc<Self> {
        let inner = Inner {
            chance: StdRng::seed_from_u64(seed),
            // Shortly before midnight, so that some runs see the date change.
            now: Timestamp(1_800_057_540_000),
            ids: 0,
            timers: Vec::new(),
            queued: Vec::new(),
            faults_left: 0,
            is_doomed: false,
            log: Log::default(),
        };
        Arc::new(Self { temper, inner: Mutex::new(inner) })
    }

    pub fn has_users(&self) -> bool {
        self.temper == Temper::Wayward { has_users: true }
    }

    /// From 0 to below `sides`.
    pub fn roll(&self, sides: u64) -> u64 {
        self.inner.lock().chance.random_range(0..sides)
    }

    pub fn one_in(&self, sides: u64) -> bool {
        self.roll(sides) == 0
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.roll(choices.len() as u64) as usize].clone()
    }

    /// Faults are few, so that every run can be required to end without a dead letter.
    /// Gives how many were left.
    pub fn allow_faults(&self, count: u64) -> u64 {
        std::mem::replace(&mut self.inner.lock().faults_left, count)
    }

    pub fn fault(&self, name: &'static str, one_in: u64) -> bool {
        let mut inner = self.inner.lock();
        let strikes = inner.faults_left > 0 && inner.chance.random_range(0..one_in) == 0;
        if strikes {
            inner.faults_left -= 1;
            inner.note_fault(name);
        }
        strikes
    }

    /// Has the next task crash, in a seed that has faults. Chance alone spends them before most tool calls.
    pub fn doom(&self) {
        let mut inner = self.inner.lock();
        inner.is_doomed = !inner.log.faults.is_empty();
    }

    pub fn take_doom(&self) -> bool {
        let mut inner = self.inner.lock();
        let is_doomed = std::mem::take(&mut inner.is_doomed);
        if is_doomed {
            inner.note_fault("crash");
        }
        is_doomed
    }

    pub fn log(&self) -> MappedMutexGuard<'_, Log> {
        MutexGuard::map(self.inner.lock(), |inner| &mut inner.log)
    }

    /// Each message, with the time from which it can be received.
    pub fn queued(&self) -> MappedMutexGuard<'_, Vec<(Timestamp, Delivery)>> {
        MutexGuard::map(self.inner.lock(), |inner| &mut inner.queued)
    }

    pub fn enqueue(&self, delivery: Delivery, delay: Duration) {
        let at = self.now() + delay;
        self.queued().push((at, delivery));
    }

    /// Where another task may run, or this one crash. One stands on each side of every effect.
    pub async fn pause(&self) {
        if self.fault("stall", 400) {
            return self.sleep(Duration::from_secs(self.roll(100))).await;
        }
        let mut yielded = false;
        let pause = poll_fn(|context| {
            context.waker().wake_by_ref();
            if std::mem::replace(&mut yielded, true) { Poll::Ready(()) } else { Poll::Pending }
        });
        pause.await;
    }

    /// The next time at which a sleep ends or a message shows.
    pub fn next_due(&self) -> Option<Timestamp> {
        let inner = self.inner.lock();
        inner.timers.iter().map(|timer| timer.0).chain(inner.queued.iter().map(|queued| queued.0)).min()
    }

    pub fn pass(&self, time: Duration) {
        let mut inner = self.inner.lock();
        let now = inner.now + time;
        inner.now = now;
        inner.timers.extract_if(.., |(at, _)| *at <= now).for_each(|(_, waker)| waker.wake());
    }
}

#[async_trait]
impl Clock for World {
    fn now(&self) -> Timestamp {
        self.inner.lock().now
    }

    async fn sleep(&self, duration: Duration) {
        let until = self.now() + duration;
        let sleep = poll_fn(|context| {
            let mut inner = self.inner.lock();
            if inner.now >= until {
                return Poll::Ready(());
            }
            inner.timers.push((until, context.waker().clone()));
            Poll::Pending
        });
        sleep.await;
    }
}

impl Ids for World {
    fn fresh(&self) -> u128 {
        let mut inner = self.inner.lock();
        inner.ids += 1;
        inner.ids << 16
    }
}
