//! A run's first entry: its prompt, its tools and the conversation that it takes over.

use std::sync::Arc;

use oa_domain::Name;
use oa_domain::agent::Definition;
use oa_domain::model::{Message, ToolSpec};
use oa_domain::run::ErrorCode;
use oa_journal::{Entry, Opening, Origin, Prefix, State};

use crate::builtins::Builtin;
use crate::patterns::{self, Pattern};
use crate::{Draft, Grants, Inheritance, Setup, Step};

pub fn start(draft: &mut Draft<'_>) -> Step {
    let (grants, origin) = (&draft.facts.grants, draft.state.origin.clone());
    if !grants.missing.is_empty() {
        let message = format!(
            "the agent is granted tools that their servers no longer list: {}; change its grants, or discover \
             the server again once they are back",
            grants.missing.join(", ")
        );
        return draft.fail(ErrorCode::ToolUnavailable, message);
    }
    let (setup, pattern) = (draft.facts.setup()?, patterns::of(&draft.state));
    let prefix = Prefix {
        system: system(&origin.definition, setup, pattern).into(),
        tools: tools(grants, setup, pattern).into(),
    };
    let inheritance = &setup.inheritance;
    let same_work =
        |from: &&State| inheritance.resumes && from.origin.definition.pattern == origin.definition.pattern;
    let resumed = inheritance.from.as_deref().filter(same_work);
    draft.push(Entry::Started(Opening {
        messages: messages(&origin, &prefix, inheritance),
        prefix,
        blobs: inheritance.blobs.clone(),
        stage: resumed.map_or(pattern.first_stage(), |from| from.stage),
        draft: resumed.and_then(|from| from.draft.clone()),
        rejected: resumed.map(|from| from.rejected.clone()).unwrap_or_default(),
    }))
}

fn system(agent: &Definition, setup: &Setup, pattern: &dyn Pattern) -> String {
    let schema = agent.output_schema.as_ref().map(|schema| match agent.parser {
        true => format!("Your final answer must give everything that this JSON Schema asks for:\n{schema}"),
        false => format!("Your final answer must be only JSON that fits this JSON Schema:\n{schema}"),
    });
    let sections = [
        agent.instructions.trim().to_owned(),
        pattern.guidance().to_owned(),
        listing("Skills. Read one with load_skill before a task that it covers:", &setup.skills),
        listing("Agents that you can delegate to:", &setup.delegates),
        schema.unwrap_or_default(),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn listing(heading: &str, items: &[(Name, String)]) -> String {
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let lines: String =
        items.iter().map(|(name, about)| format!("\n- {name}: {}", one_line(about))).collect();
    if items.is_empty() { lines } else { format!("{heading}{lines}") }
}

fn tools(grants: &Grants, setup: &Setup, pattern: &dyn Pattern) -> Vec<ToolSpec> {
    let builtins = Builtin::granted(grants).filter(|builtin| match builtin {
        Builtin::FindTools | Builtin::CallTool => setup.searches_tools,
        Builtin::ReadResult => false,
        _ => true,
    });
    let granted: Vec<_> = setup.tools.iter().cloned().chain(builtins.map(Builtin::spec)).collect();
    let can_have_results =
        !granted.is_empty() || pattern.makes_results() || !setup.inheritance.blobs.is_empty();
    let mut tools = pattern.offer(granted);
    tools.extend(can_have_results.then(|| Builtin::ReadResult.spec()));
    tools
}

fn messages(origin: &Origin, prefix: &Prefix, inheritance: &Inheritance) -> Vec<Arc<Message>> {
    let mut messages = Vec::new();
    if let Some(from) = &inheritance.from {
        messages = from.closed_conversation();
        if from.prefix != *prefix || from.origin.definition.model != origin.definition.model {
            messages = messages.iter().map(State::without_thinking).collect();
        }
    }
    messages.extend(inheritance.unread.iter().map(|text| Arc::new(Message::user(&**text))));
    if !inheritance.resumes {
        messages.push(Arc::new(Message::User { text: origin.input.clone(), media: origin.media.clone() }));
    } else if matches!(messages.last().map(|last| &**last), Some(Message::Assistant(_))) {
        messages
            .push(Arc::new(Message::user("That reply did not end the run. Go on, and give your answer.")));
    }
    messages
}
