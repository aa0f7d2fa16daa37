//! Token budgets: the run's own, its tree's, and those of the trees that it is in.

use oa_domain::run::{ErrorCode, RunError};

use crate::{Draft, Halt};

pub fn overspend(draft: &Draft<'_>) -> Result<Option<RunError>, Halt> {
    let (state, agent) = (&draft.state, &draft.state.origin.definition);
    let own = state.usage();
    if own.tokens() > agent.token_budget {
        let estimate = if own.estimated { " (an estimate: the vendor reported no usage)" } else { "" };
        return Ok(Some(ErrorCode::TokenBudget.because(format!(
            "the run used {} tokens{estimate}, and its token_budget is {}",
            own.tokens(),
            agent.token_budget
        ))));
    }
    let mut trees = vec![(state.run.id, state.tree_usage().tokens(), agent.tree_token_budget())];
    for ancestor in &state.origin.ancestors {
        let others = draft.facts.seats()?.iter().filter(|seat| {
            seat.lineage.contains(&ancestor.run) && seat.lineage.last() != Some(&state.run.id)
        });
        let spent = others.fold(own, |spent, seat| spent + seat.usage);
        trees.push((ancestor.run, spent.tokens(), ancestor.tree_token_budget));
    }
    Ok(trees.into_iter().find(|(_, spent, budget)| spent > budget).map(|(top, spent, budget)| {
        ErrorCode::TreeTokenBudget.because(format!(
            "{top} and its descendants used {spent} tokens, and its tree_token_budget is {budget}"
        ))
    }))
}
