//! Reading what the engine must know.

use std::collections::HashSet;
use std::sync::Arc;

use oa_domain::RunId;
use oa_domain::files::{Extent, Node, NodeKind, OUTPUTS};
use oa_domain::model::BlobRef;
use oa_domain::tool::ToolOutput;
use oa_engine::{Arrival, Decision, Facts, Halt, Input, Need, Report};
use oa_journal::{Ending, Outcome, Spent, State, Used};
use oa_ports::message::Cause;
use oa_ports::{BlobKey, Retry};
use oa_store::StoreError;
use oa_tools::Access;

use crate::Worker;
use crate::jobs::Work;

impl Worker {
    /// The one place that tells a trial from a real run, and so what a worker may be asked to do for it.
    pub(crate) async fn decide(
        &self,
        state: &State,
        access: &Access,
        inputs: &[Input],
        facts: Facts,
    ) -> Result<Decision<Work>, Retry> {
        Ok(match &state.origin.trial {
            Some(trial) => self.decide_trial(state, trial, access, inputs, facts).await?.map(Work::Trial),
            None => self
                .with_facts(state, access, facts, |facts| oa_engine::decide(state, inputs, facts))
                .await?
                .map(Work::Real),
        })
    }

    pub(crate) async fn with_facts<T>(
        &self,
        state: &State,
        access: &Access,
        mut facts: Facts,
        decide: impl Fn(&Facts) -> Result<T, Halt>,
    ) -> Result<T, Retry> {
        loop {
            match decide(&facts) {
                Ok(decision) => return Ok(decision),
                Err(Halt::Illegal(fault)) => {
                    return Err(Retry::Failed(format!("the engine went wrong: {fault}")));
                }
                Err(Halt::Needs(Need::Setup)) => facts.setup = Some(self.setup(state, access).await?),
                Err(Halt::Needs(Need::Seats)) => facts.seats = Some(self.runs.seats(state).await?),
                Err(Halt::Needs(Need::Past(history))) => {
                    facts.past = Some(self.runs.threads().past_of(state.run, &history).await?)
                }
                Err(Halt::Needs(Need::Files(since))) => {
                    facts.files = Some(self.runs.threads().files(state, since).await?)
                }
                Err(Halt::Needs(Need::Agent(name))) => {
                    let agent = access.agent(&self.store, &name).await?;
                    facts.agents.insert(name, agent);
                }
                Err(Halt::Needs(Need::Result(blob))) => {
                    let text = self.toolbox.results.whole(state.run, &blob).await?;
                    facts.results.insert(blob.name, text);
                }
            }
        }
    }

    pub(crate) async fn inputs(&self, state: &State, cause: &Cause) -> Result<Vec<Input>, StoreError> {
        Ok(match cause {
            Cause::Advance
            | Cause::Call
            | Cause::Idle
            | Cause::ThreadDeleted
            | Cause::Book
            | Cause::Billed(_) => Vec::new(),
            Cause::Model { request, outcome, bill } => {
                vec![Input::Model {
                    request: *request,
                    outcome: outcome.clone(),
                    receipt: bill.as_ref().map(Into::into),
                }]
            }
            Cause::Unsent { request, why } => vec![Input::Unsent { request: *request, why: *why }],
            Cause::Cancel => vec![Input::ParentEnded],
            Cause::Child { child } => self.child(state, *child).await?.into_iter().collect(),
            Cause::Sweep => self.with_family(state, Input::Swept).await?,
            Cause::Restart { at } => self.with_family(state, Input::Restarted { at: *at }).await?,
        })
    }

    /// Messages between parent and child may have been lost, so this looks for itself.
    async fn with_family(&self, state: &State, input: Input) -> Result<Vec<Input>, StoreError> {
        if let Some(parent) = state.origin.parent()
            && self.runs.load(state.run.sibling(parent)).await?.is_none_or(|parent| parent.is_finished())
        {
            return Ok(vec![Input::ParentEnded]);
        }
        let mut inputs = vec![input];
        for (_, child) in state.live_children() {
            inputs.extend(self.child(state, child).await?);
        }
        Ok(inputs)
    }

    async fn child(&self, parent: &State, id: RunId) -> Result<Option<Input>, StoreError> {
        if parent.live_children().all(|(_, child)| child != id) {
            return Ok(None);
        }
        let Some(child) = self.runs.load(parent.run.sibling(id)).await? else { return Ok(None) };
        let agent = child.origin.agent();
        let output = match child.ending() {
            None => return Ok(Some(Input::Child { child, report: None })),
            Some(Ending::Succeeded { output, .. }) => ToolOutput::text(output),
            Some(Ending::Failed { error, .. }) => {
                ToolOutput::error(format!("`{}` failed with {}: {}", agent.name, error.code, error.message))
            }
            Some(Ending::Cancelled { by }) => {
                ToolOutput::error(format!("`{}` was cancelled by {by}.", agent.name))
            }
        };
        let (charged, spared) =
            (self.runs.view(&child).await?.tree_usage, child.replay.spared + child.replay.spared_below);
        let spent = Some(if child.is_a_trial() {
            Spent::TrialTree { charged, spared }
        } else {
            Spent::Tree(charged)
        });
        let kept = self.toolbox.results.keep(parent, output, false).await;
        let outcome = Outcome { spent, used: Some(Used::Agent(agent)), ..kept.outcome };
        let report = Report { outcome, arrivals: self.outputs_of(&child, parent).await?, ..kept };
        Ok(Some(Input::Child { child, report: Some(Arc::new(report)) }))
    }

    /// As the parent's own, since a child ends first and so is deleted first.
    async fn outputs_of(&self, child: &State, parent: &State) -> Result<Vec<Arrival>, StoreError> {
        let (mut arrivals, mut copied) = (Vec::new(), HashSet::new());
        for (name, node) in child.files.outputs() {
            let mut node = Node { stored_at: self.ports.clock.now(), ..node.clone() };
            if let NodeKind::File(Extent { blob, size, .. }) = &mut node.kind {
                let own = BlobRef::own(blob.name.clone());
                if *size > 0 && copied.insert(blob.clone()) {
                    self.ports
                        .blobs
                        .copy(&BlobKey::of(child.run, blob), &BlobKey::of(parent.run, &own))
                        .await?;
                }
                *blob = own;
            }
            arrivals.push(Arrival { path: format!("{OUTPUTS}/{name}"), node, original: None });
        }
        Ok(arrivals)
    }
}
