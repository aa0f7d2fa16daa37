//! Firing the crons that are due.

use oa_domain::trigger::{Overlap, Source, Trigger};
use oa_domain::{ProblemCode, RunId, RunRef, Timestamp};
use oa_firing::{Arrival, Fired, Schedule};
use oa_ports::do_all;
use oa_store::triggers::{self, Alarm};
use oa_store::{Expect, Item, Key, StoreError, Write};

use crate::{AT_ONCE, TriggerError, Triggers};

impl Triggers {
    /// Call it about once a minute. Calls may overlap, repeat, be missed or die midway.
    pub async fn fire_crons(&self) -> Result<(), TriggerError> {
        let now = self.ports.clock.now();
        let alarms = self.store.all::<Alarm>(triggers::alarms().query()).await?;
        do_all(
            AT_ONCE,
            alarms.iter().filter(|alarm| alarm.value.due <= now).map(|alarm| self.ring(alarm, now)).collect(),
        )
        .await
    }

    /// The run starts before the alarm moves on, so a crash between the two repeats a start that
    /// is idempotent and loses none.
    async fn ring(&self, item: &Item<Alarm>, now: Timestamp) -> Result<(), TriggerError> {
        let alarm = &item.value;
        let team = self.store.team(alarm.team).await?;
        let trigger = self.store.find_bound::<Trigger>(alarm.team, &alarm.trigger).await?;
        // Whoever deletes either, or takes the cron away, removes the alarm.
        let (Some(team), Some(trigger)) = (team, trigger) else { return Ok(()) };
        let Some(schedule) = Schedule::of(&trigger.body)? else { return Ok(()) };
        // Of several times that were missed, only the last is fired. A time before `due` means that
        // the cron was replaced after the alarm was read.
        let Some(time) = schedule.latest(now).filter(|time| *time >= alarm.due) else { return Ok(()) };

        let firing = self.firing(&team.value, &trigger);
        let arrival = Arrival::new(Source::Cron, time.to_string(), schedule.event(time));
        let mut started = None;
        match self.overlapping(alarm, trigger.body.overlap).await? {
            Some(reason) => firing.skip(&arrival, reason).await?,
            None => match firing.fire(&arrival).await? {
                Fired::Started(run, _) => started = Some(run.id),
                // Room may have been made by the next tick.
                Fired::Refused(problem) if is_passing(problem.code) => return Ok(()),
                Fired::Refused(_) | Fired::Passed => {}
            },
        }
        Ok(self.move_on(&item.key, time, schedule.after(time), started).await?)
    }

    /// Why this time is skipped. A cron keeps one queued time, however slow its thread is.
    async fn overlapping(&self, alarm: &Alarm, overlap: Overlap) -> Result<Option<String>, StoreError> {
        let Some(id) = alarm.last_run else { return Ok(None) };
        let last = self.runs.load(RunRef { team: alarm.team, id }).await?.filter(|run| !run.is_finished());
        Ok(last.and_then(|last| match overlap {
            Overlap::Skip => Some(format!("{id} is still live, and `overlap` is skip")),
            Overlap::Allow => last.is_held().then(|| format!("{id} is still queued")),
        }))
    }

    /// Another tick, or a replace, may have moved the alarm already. It must still learn of the run.
    async fn move_on(
        &self,
        key: &Key,
        fired: Timestamp,
        next: Option<Timestamp>,
        started: Option<RunId>,
    ) -> Result<(), StoreError> {
        while let Some(Item { value: mut alarm, revision, .. }) = self.store.get::<Alarm>(key).await? {
            if alarm.due <= fired {
                alarm.due = next.unwrap_or(Timestamp(i64::MAX));
            }
            alarm.last_run = alarm.last_run.max(started);
            match self.store.commit(Write::new().put(key.clone(), &alarm, Expect::Revision(revision))?).await
            {
                Err(StoreError::Refused) => {}
                outcome => return outcome.map(drop),
            }
        }
        Ok(())
    }
}

/// Whether the same start could be taken soon with nothing changed.
pub(crate) fn is_passing(code: ProblemCode) -> bool {
    matches!(code, ProblemCode::QueueFull | ProblemCode::Conflict | ProblemCode::Unavailable)
}
