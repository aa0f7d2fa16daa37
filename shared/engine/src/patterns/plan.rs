//! One turn writes a plan and runs nothing; then react, working to that plan.

use oa_journal::{Entry, Stage};

use crate::{Draft, Step, answer};

pub struct Plan;

impl super::Pattern for Plan {
    fn guidance(&self) -> &'static str {
        "Your first reply to a task is only a short numbered plan: call no tool in it. You will then be asked to \
         carry the plan out."
    }

    fn first_stage(&self) -> Stage {
        Stage::Plan
    }

    fn on_text(&self, draft: &mut Draft<'_>, text: &str) -> Step {
        match draft.state.drafts.stage {
            Stage::Plan => begin_work(draft),
            _ => answer::conclude(draft, text),
        }
    }

    fn on_calls(&self, draft: &mut Draft<'_>) -> Step {
        if draft.state.drafts.stage != Stage::Plan {
            return Ok(());
        }
        draft
            .refuse_rest("Not run: nothing runs in the planning turn. Call it again if the plan needs it.")?;
        begin_work(draft)
    }
}

fn begin_work(draft: &mut Draft<'_>) -> Step {
    draft.tell(
        "Now carry out the plan, changing it where the results call for that, and then give your answer.",
    )?;
    draft.push(Entry::Staged(Stage::Work))
}
