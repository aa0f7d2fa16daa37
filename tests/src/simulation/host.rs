//! Runs the real handlers one pause at a time, in an order that chance picks, and kills them.

use std::collections::BTreeMap;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use oa_domain::auth::AuthKind;
use oa_domain::team::Settings;
use oa_domain::{RunId, Timestamp};
use oa_embedded::dynamo::{self, Database};
use oa_embedded::{LocalFeed, LocalKeys, MemoryBlobs, RecordingBus};
use oa_journal::{Entry, State};
use oa_net::Guard;
use oa_ports::message::is_irreplaceable;
use oa_ports::{Clock, Delivery, Handler, NothingToShred, Ports, QueueName};
use oa_provider::Providers;
use oa_runs::Runs;
use oa_store::Store;
use oa_store::runs::{self, Due, Stored};
use oa_store::usage::{self, Reservation};
use oa_worker::{Reach, Worker};
use serde_json::Value;

use super::cast::{self, TEAMS};
use super::model::{Temper, Vendor};
use super::ports::Unreliable;
use super::promises::{self, Ended};
use super::world::World;

const VISIBILITY: Duration = Duration::from_secs(30);
const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MOST_TICKS: u32 = 200_000;

pub struct Host {
    pub world: Arc<World>,
    pub store: Store,
    /// The runs that had ended when retention last began, since it may have deleted them.
    pub archive: BTreeMap<RunId, Ended>,
    next_retention: Timestamp,
    /// For reservations whose holders have died.
    next_look: Timestamp,
    ports: Ports,
    pub tools: Arc<Unreliable>,
    /// Like `oa dev`: a crash takes every task and every message that it does not keep. Otherwise it takes one invocation.
    is_one_process: bool,
    workers: Vec<Arc<Worker>>,
    provider: Arc<Providers>,
    tasks: Vec<Task>,
    /// Without a schedule the sweep runs only when nothing else can, so that needing it shows.
    next_sweep: Option<Timestamp>,
    /// A fault struck outside a queue's handler, which leaves messages to the sweep.
    sweep_is_owed: bool,
}

struct Task {
    work: Pin<Box<dyn Future<Output = bool>>>,
    woken: Arc<Woken>,
    delivery: Option<Delivery>,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Host {
    pub fn new(world: &Arc<World>, agents: Vec<Value>) -> Self {
        let mut host = Self::warm(world, agents);
        host.is_one_process = world.one_in(3);
        host.next_sweep = world.one_in(3).then(|| world.now() + MINUTE);
        if !host.is_one_process {
            host.workers.push(worker(&host.store, &host.ports, &host.tools));
        }
        host
    }

    /// With a single worker, which so has every run in its cache.
    pub fn warm(world: &Arc<World>, agents: Vec<Value>) -> Self {
        let (database, blobs) = (Database::in_memory().unwrap(), MemoryBlobs::default());
        let store_on =
            |transport| Store::new(dynamo::client(transport), dynamo::TABLE, world.clone(), world.clone());
        for id in TEAMS {
            let settings = if matches!(world.temper, Temper::Wayward { .. }) {
                cast::random_settings(world)
            } else {
                Settings::default()
            };
            world.log().settings.insert(id, settings.clone());
            let (store, team) = (store_on(Arc::new(database.clone())), cast::team(id, settings));
            let auth = if world.has_users() { AuthKind::Caller } else { AuthKind::Token };
            futures::executor::block_on(cast::install(&store, &blobs, &team, agents.clone(), auth));
        }
        let unreliable =
            Arc::new(Unreliable { world: world.clone(), database, blobs, script: Default::default() });
        let ports = Ports {
            clock: world.clone(),
            ids: world.clone(),
            queue: unreliable.clone(),
            blobs: unreliable.clone(),
            transfers: Arc::new(oa_embedded::LocalTransfers::new(unreliable.clone(), world.clone())),
            keys: Arc::new(LocalKeys::new([0; 32])),
            invoker: unreliable.clone(),
            feed: Arc::new(LocalFeed::default()),
            bus: Arc::new(RecordingBus::default()),
            shredder: Arc::new(NothingToShred),
        };
        let store = store_on(unreliable.clone());
        Self {
            world: world.clone(),
            workers: vec![worker(&store, &ports, &unreliable)],
            provider: Arc::new(Providers::new(store.clone(), ports.clone(), Arc::new(Vendor(world.clone())))),
            archive: BTreeMap::new(),
            next_look: world.now() + MINUTE * 15,
            next_retention: world.now() + DAY,
            store,
            ports,
            tools: unreliable,
            is_one_process: false,
            tasks: Vec::new(),
            next_sweep: None,
            sweep_is_owed: false,
        }
    }

    /// No run passes retention from now on.
    pub fn keep_everything(&mut self) {
        self.next_retention = Timestamp(i64::MAX);
    }

    pub fn runs(&self) -> Runs {
        Runs::new(self.store.clone(), self.ports.clone())
    }

    pub fn spawn_person(&mut self, person: impl Future<Output = ()> + 'static) {
        self.spawn(None, async {
            person.await;
            true
        });
    }

    /// Runs `work` alone and without faults.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let spared = self.world.allow_faults(0);
        let mut work = pin!(work);
        loop {
            if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                self.world.allow_faults(spared);
                return result;
            }
        }
    }

    /// Until no run is live or waiting, with nobody left to answer.
    pub fn run_to_rest(&mut self) {
        for _ in 0..1_000 {
            self.run_until_idle();
            let live = TEAMS.map(|team| self.block_on(self.store.live_runs(team)).unwrap()).concat();
            let Some(due) = live.iter().map(|live| live.due).chain(self.next_due()).min() else { return };
            for live in live.iter().filter(|_| !self.sweep_is_owed) {
                let state = self.block_on(self.runs().require(live.run)).unwrap();
                let is_excused =
                    state.is_idle() || state.next_timer().is_some() || self.lost_its_start(&state);
                assert!(is_excused, "{} was left to the sweep for no reason", live.run.id);
            }
            self.world.pass(due.since(self.world.now() + MINUTE).max(MINUTE));
            self.sweep();
        }
        panic!("a run never ended");
    }

    /// A queued run is begun by another run's step, whose redelivery cannot tell which run it began.
    fn lost_its_start(&self, state: &State) -> bool {
        let last = self.block_on(self.store.get::<Stored>(&runs::record_key(state.run, state.records - 1)));
        let Stored::Inline(record) = last.unwrap().unwrap().value else { return false };
        matches!(record.entries[..], [Entry::Dequeued | Entry::Admitted { .. }])
            && self.world.log().last_fault_at >= Some(record.at)
    }

    fn next_due(&self) -> Option<Timestamp> {
        let shards = runs::due_before(self.world.now() + MINUTE * 1_000_000);
        let all = shards.flat_map(|query| self.block_on(self.store.all::<Due>(query)).unwrap());
        let reserved = usage::reservations_before(self.world.now() + DAY);
        let reserved =
            reserved.flat_map(|query| self.block_on(self.store.all::<Reservation>(query)).unwrap());
        all.map(|item| item.value.at()).chain(reserved.map(|item| item.value.deadline + MINUTE)).min()
    }

    fn has_lost_reservation(&mut self) -> bool {
        let now = self.world.now();
        if self.world.log().faults.is_empty() || now < self.next_look {
            return false;
        }
        self.next_look = now + MINUTE * 5;
        usage::reservations_before(now)
            .any(|query| !self.block_on(self.store.keys(query)).unwrap().is_empty())
    }

    /// As `kill -9` and a new start of `oa dev`.
    pub fn restart(&mut self) {
        let is_kept = |delivery: &Delivery| is_irreplaceable(delivery.queue, &delivery.body);
        self.world.queued().retain(|(_, delivery)| is_kept(delivery));
        for delivery in self.tasks.drain(..).filter_map(|task| task.delivery).filter(is_kept) {
            self.world.enqueue(Delivery { receive_count: 1, ..delivery }, Duration::ZERO);
        }
        self.world.pass(Duration::from_secs(1));
        self.block_on(self.runs().upkeep().recover()).unwrap();
    }

    /// Until no task or message is left.
    pub fn run_until_idle(&mut self) {
        let world = self.world.clone();
        for _ in 0..MOST_TICKS {
            let now = world.now();
            let woken = Vec::from_iter(
                (0..self.tasks.len()).filter(|i| self.tasks[*i].woken.0.load(Ordering::Relaxed)),
            );
            let visible =
                Vec::from_iter(world.queued().iter().enumerate().filter(|(_, m)| m.0 <= now).map(|(i, _)| i));
            match woken.len() + visible.len() {
                0 => {
                    let Some(due) = world.next_due() else {
                        return assert!(self.tasks.is_empty(), "a task hangs");
                    };
                    world.log().unswept.push((now, due));
                    world.pass(due.since(now));
                    // A call that a dead one's reservation holds back is never idle, and only the sweep ends that.
                    let is_held_back = world.queued().iter().any(|(_, it)| it.queue == QueueName::Models);
                    let may_need_it =
                        self.next_sweep.is_none() && is_held_back && self.has_lost_reservation();
                    if may_need_it {
                        self.sweep();
                    } else if self.next_sweep.is_some_and(|at| at <= due) {
                        self.next_sweep = Some(due + MINUTE);
                        self.sweep();
                    }
                }
                choices => match world.roll(choices as u64) as usize {
                    choice if choice < woken.len() => self.resume(woken[choice]),
                    choice => {
                        let (_, delivery) = world.queued().remove(visible[choice - woken.len()]);
                        self.deliver(delivery);
                    }
                },
            }
        }
        panic!("the runs never came to rest");
    }

    fn resume(&mut self, index: usize) {
        let faults_before = self.world.log().faults.len();
        let mut task = self.tasks.remove(index);
        if self.world.take_doom() || self.world.fault("crash", 70) {
            return self.crash(task);
        }
        task.woken.0.store(false, Ordering::Relaxed);
        let polled = task.work.as_mut().poll(&mut Context::from_waker(&task.woken.clone().into()));
        self.sweep_is_owed |= task.delivery.is_none() && self.world.log().faults.len() > faults_before;
        match polled {
            Poll::Pending => self.tasks.insert(index, task),
            Poll::Ready(true) if !self.world.fault("acknowledgement lost", 40) => {}
            Poll::Ready(_) => self.redeliver(task),
        }
    }

    fn crash(&mut self, task: Task) {
        let victim = self.world.roll(self.workers.len() as u64) as usize;
        self.workers[victim] = worker(&self.store, &self.ports, &self.tools);
        if !self.is_one_process {
            self.sweep_is_owed |= task.delivery.is_none();
            return self.redeliver(task);
        }
        self.tasks.push(task);
        self.restart();
    }

    fn redeliver(&self, task: Task) {
        if let Some(delivery) = task.delivery {
            assert!(delivery.receive_count < 12, "a message fails every time");
            self.world
                .enqueue(Delivery { receive_count: delivery.receive_count + 1, ..delivery }, VISIBILITY);
        }
    }

    fn deliver(&mut self, delivery: Delivery) {
        let handler: Arc<dyn Handler> = match delivery.queue {
            QueueName::Models => self.provider.clone(),
            _ => self.world.pick::<Arc<Worker>>(&self.workers),
        };
        self.spawn(Some(delivery.clone()), async move { handler.handle(delivery).await.is_ok() });
    }

    fn sweep(&mut self) {
        let runs = self.runs();
        self.spawn(None, async move { runs.upkeep().sweep().await.is_ok() });
        let settings = self.world.log().settings.clone();
        let forgetful = Vec::from_iter(settings.into_iter().filter(|(_, it)| it.retention() == DAY));
        if self.world.now() < self.next_retention || forgetful.is_empty() {
            return;
        }
        self.next_retention = self.world.now() + DAY;
        let ended = promises::listed(self).into_iter().filter(|it| it.run.status.is_finished());
        self.archive.extend(ended.map(|it| (it.run.id, it)).collect::<Vec<_>>());
        for (id, settings) in forgetful {
            let runs = self.runs();
            self.spawn(None, async move {
                runs.upkeep().expire(&cast::team(id, settings), Timestamp(i64::MAX)).await.is_ok()
            });
        }
    }

    fn spawn(&mut self, delivery: Option<Delivery>, work: impl Future<Output = bool> + 'static) {
        self.tasks.push(Task { work: Box::pin(work), woken: Arc::new(Woken(true.into())), delivery });
    }
}

fn worker(store: &Store, ports: &Ports, tools: &Arc<Unreliable>) -> Arc<Worker> {
    let (net, public_url) = (oa_net::Client::new(Guard::new([])), "http://oa.invalid".parse().unwrap());
    let reach = Reach { servers: tools.clone(), nearby: net.clone(), net, public_url };
    Arc::new(Worker::new(store.clone(), ports.clone(), reach))
}
