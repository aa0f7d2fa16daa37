//! A run's limits in tokens and dollars: its own, its tree's, and those of the trees that it is in.

use oa_domain::run::{ErrorCode, RunError};
use oa_domain::usage::Usage;
use oa_journal::Ancestor;

use crate::{Draft, Halt};

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    BeforeACall,
    AfterAReply,
}

pub fn overspend(draft: &Draft<'_>, moment: Moment) -> Result<Option<RunError>, Halt> {
    let (state, agent) = (&draft.state, &draft.state.origin.definition);
    let (mut own, mut below) = (state.usage(), state.spend.delegated);
    if draft.facts.counts_spared {
        own += state.replay.spared;
        below += state.replay.spared_below;
    }
    if own.tokens() > agent.token_budget {
        let estimate = if own.estimated { " (an estimate: the vendor reported no usage)" } else { "" };
        return Ok(Some(ErrorCode::TokenBudget.because(format!(
            "the run used {} tokens{estimate}, and its token_budget is {}",
            own.tokens(),
            agent.token_budget
        ))));
    }
    let mut trees = vec![(state.as_ancestor(), own + below)];
    for ancestor in &state.origin.ancestors {
        let others = draft.facts.seats()?.iter().filter(|seat| {
            seat.lineage.contains(&ancestor.run) && seat.lineage.last() != Some(&state.run.id)
        });
        trees.push((*ancestor, others.fold(own, |spent, seat| spent + seat.usage)));
    }
    Ok(trees.into_iter().find_map(|(top, spent)| of_tree(top, spent, moment)))
}

fn of_tree(top: Ancestor, spent: Usage, moment: Moment) -> Option<RunError> {
    let Ancestor { run, tree_token_budget, max_cost_usd } = top;
    if spent.tokens() > tree_token_budget {
        return Some(ErrorCode::TreeTokenBudget.because(format!(
            "{run} and its descendants used {} tokens, and its tree_token_budget is {tree_token_budget}",
            spent.tokens()
        )));
    }
    let (cost, most) = spent.cost_usd.zip(max_cost_usd)?;
    (cost > most || (cost == most && moment == Moment::BeforeACall)).then(|| {
        ErrorCode::MaxCost
            .because(format!("{run} and its descendants cost ${cost:.4}, and its max_cost_usd is {most}"))
    })
}
