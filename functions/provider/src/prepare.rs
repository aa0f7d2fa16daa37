//! Fits a request to the model that gets it.

mod arguments;

use std::collections::BTreeMap;
use std::sync::Arc;

use oa_domain::model::{Assistant, CallIds, Feature, Message, Request};
use oa_domain::text::head;
use oa_domain::tool::{is_portable_char, sha256_hex};

pub(crate) use self::arguments::Aliases;
use crate::account::Account;
use crate::dialect::Rules;

/// For a request whose media have been gathered.
pub(crate) fn fit(request: &mut Request, account: &Account, rules: &Rules) -> Aliases {
    request.params.max_tokens.get_or_insert(rules.max_tokens);
    request.output_schema.take_if(|_| !rules.has(Feature::NativeSchema));
    fit_turns(&mut request.messages, &account.origin(&request.model.id), rules);
    if !rules.has(Feature::ImagesInResults) {
        move_out_of_results(&mut request.messages);
    }
    if !rules.has(Feature::UserAfterTool) {
        answer_results(&mut request.messages);
    }
    // A plugin is promised each schema as its author wrote it.
    if rules.kind.is_some() { arguments::fit(request, rules) } else { Aliases::default() }
}

pub(crate) fn id_fits(id: &str, form: CallIds) -> bool {
    match form {
        CallIds::Unchanged => true,
        CallIds::Portable => id.len() <= 40 && id.chars().all(is_portable_char),
        CallIds::Nine => id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()),
    }
}

/// A model gets back the reasoning and the call ids that it wrote, and of other models' only what it can take.
fn fit_turns(messages: &mut [Arc<Message>], origin: &str, rules: &Rules) {
    let mut renamed = BTreeMap::new();
    for message in messages {
        match &**message {
            Message::Assistant(Assistant { thinking, tool_calls, .. }) => {
                let is_own = thinking.as_ref().is_some_and(|thinking| thinking.origin == origin);
                let is_kept = |id: &str| id_fits(id, rules.call_ids) || (is_own && !id.starts_with("oa_"));
                let misfits = tool_calls.iter().map(|call| &call.id).filter(|id| !is_kept(id));
                renamed = misfits.map(|id| (id.clone(), head(&sha256_hex(id), 9).to_owned())).collect();
                let drops_thinking = thinking.is_some() && !(is_own && rules.has(Feature::ReasoningReplay));
                if (drops_thinking || !renamed.is_empty())
                    && let Message::Assistant(turn) = Arc::make_mut(message)
                {
                    turn.thinking.take_if(|_| drops_thinking);
                    for call in &mut turn.tool_calls {
                        call.id = renamed.get(&call.id).unwrap_or(&call.id).clone();
                    }
                }
            }
            Message::Tool { call_id, .. } => {
                if let Some(new) = renamed.get(call_id)
                    && let Message::Tool { call_id, .. } = Arc::make_mut(message)
                {
                    call_id.clone_from(new);
                }
            }
            Message::User { .. } => {}
        }
    }
}

/// Puts a word of the model's between a tool's result and a user's message.
fn answer_results(messages: &mut Vec<Arc<Message>>) {
    for message in std::mem::take(messages) {
        if let (Some(Message::Tool { .. }), Message::User { .. }) =
            (messages.last().map(|it| &**it), &*message)
        {
            messages
                .push(Arc::new(Message::Assistant(Assistant { text: "OK.".into(), ..Assistant::default() })));
        }
        messages.push(message);
    }
}

/// The media of a turn's results then follow them all.
fn move_out_of_results(messages: &mut Vec<Arc<Message>>) {
    let (mut all, mut media) = (std::mem::take(messages).into_iter().peekable(), Vec::new());
    while let Some(mut message) = all.next() {
        if !message.media().is_empty()
            && let Message::Tool { media: own, .. } = Arc::make_mut(&mut message)
        {
            media.append(own);
        }
        messages.push(message);
        if !media.is_empty() && !all.peek().is_some_and(|next| matches!(**next, Message::Tool { .. })) {
            let text = "The media in the tool results above:".into();
            messages.push(Arc::new(Message::User { text, media: std::mem::take(&mut media) }));
        }
    }
}
