//! What a run's conversation takes from its thread, and from the run that it retries.

use std::collections::BTreeSet;
use std::sync::Arc;

use oa_domain::files::Node;
use oa_domain::model::Media;
use oa_domain::team::Team;
use oa_domain::{ThreadRef, Timestamp};
use oa_engine::Inheritance;
use oa_journal::{Place, Predecessor, State};
use oa_ports::BlobKey;
use oa_store::StoreError;

use crate::Worker;

impl Worker {
    pub(crate) async fn inherit(&self, state: &State, team: &Team) -> Result<Inheritance, StoreError> {
        let Some(Place { thread, turn: Some(turn) }) = state.place else {
            return self.inherit_copy(state).await;
        };
        let cutoff = self.ports.clock.now() - team.settings.retention();
        let retried = match state.origin.follows {
            Some(Predecessor::Retry(failed)) => self.runs.load(state.run.sibling(failed)).await?,
            _ => None,
        };
        let previous = turn.checked_sub(1).map(|turn| Place { thread, turn: Some(turn) });
        // A run of format 1 has no place of its own. The thread bears the id of the last of them.
        let is_previous = |failed: &State| {
            failed.place == previous
                || (failed.place.is_none() && failed.run.id.0 == thread.0 && turn == Place::LAST_OLD_TURN + 1)
        };
        let mut inheritance = Inheritance::default();
        let mut to = turn;
        if let Some(failed) =
            retried.filter(|failed| previous.is_some() && is_previous(failed) && can_go_on(failed, cutoff))
        {
            // A failed run that was itself a retry holds the turns that it replaced.
            to = failed.conversation.history.as_ref().map_or(turn - 1, |history| history.span.to);
            if failed.started_at.is_some() {
                inheritance = self.take_over(failed.clone(), state, true).await?;
            } else {
                inheritance.unread = failed.conversation.inbox.clone();
            }
            inheritance.replaces_turn = true;
            if failed.started_at.is_some() && failed.conversation.history.is_none() {
                return Ok(inheritance);
            }
        }
        if let Some(context) =
            self.runs.threads().context(ThreadRef { team: team.id, id: thread }, to, cutoff).await?
        {
            inheritance.span = Some(context.span);
            inheritance.since = Some(context.since);
            inheritance.fill = context.fill;
            inheritance.has_results |= context.has_results;
        }
        Ok(inheritance)
    }

    /// Passes over predecessors that ended before they started, keeping only their unread messages.
    async fn inherit_copy(&self, state: &State) -> Result<Inheritance, StoreError> {
        let (mut follows, mut resumes, mut unread) = (state.origin.follows, true, Vec::new());
        while let Some(link @ (Predecessor::Thread(id) | Predecessor::Retry(id))) = follows {
            // Retention may have taken it.
            let Some(from) = self.runs.load(state.run.sibling(id)).await? else { break };
            resumes &= matches!(link, Predecessor::Retry(_));
            if from.started_at.is_some() {
                return Ok(Inheritance { unread, ..self.take_over(from, state, resumes).await? });
            }
            unread.splice(..0, from.conversation.inbox.iter().cloned());
            follows = from.origin.follows;
        }
        Ok(Inheritance { unread, ..Inheritance::default() })
    }

    /// Copies the blobs of its own that its conversation and its files name, so that each run can be deleted alone.
    async fn take_over(
        &self,
        from: Arc<State>,
        to: &State,
        resumes: bool,
    ) -> Result<Inheritance, StoreError> {
        let (messages, results) = (from.closed_conversation(), from.conversation.results.to_vec());
        let media = messages
            .iter()
            .chain(&from.conversation.task)
            .flat_map(|message| message.media())
            .flat_map(Media::blobs);
        let files = from.files.changes.values().flatten().filter_map(Node::extent).map(|extent| &extent.blob);
        let all = media.chain(results.iter().map(|it| &it.blob).chain(files).cloned());
        let own: BTreeSet<_> = all.filter(|blob| blob.owner.is_none()).map(|blob| blob.name).collect();
        for name in &own {
            self.ports
                .blobs
                .copy(&BlobKey::run(from.run).join(name), &BlobKey::run(to.run).join(name))
                .await?;
        }
        Ok(Inheritance {
            since: from.conversation.since.filter(|_| from.conversation.history.is_none()),
            has_results: !results.is_empty(),
            from: Some(from),
            results,
            resumes,
            ..Inheritance::default()
        })
    }
}

/// A summary of its own may cover what has since passed the team's retention.
fn can_go_on(failed: &State, cutoff: Timestamp) -> bool {
    failed.conversation.history.is_some() || failed.conversation.since.is_none_or(|since| since >= cutoff)
}
