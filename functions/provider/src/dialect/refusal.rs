//! From a vendor's refusal to the thing that oa can do without.
//!
//! Only what oa itself chose to send is given up, never an option that the agent set.

use oa_domain::model::Feature::{self, *};
use oa_domain::model::{
    CallIds, Dialect, Failure, FailureKind, MediaKind, Message, Request, ThinkingLevel, ThinkingOff,
};
use oa_plugin::kinds::BuiltIn;

use super::Rules;
use crate::vendor::CUT_BY_OLLAMA;

/// Each feature, what to make of it, and words of which any shows that. They are compared without `_`.
const SIGNS: [(Feature, bool, &[&str]); 13] = [
    (OllamaApi, true, &[CUT_BY_OLLAMA]),
    (MaxCompletionTokens, true, &["use 'maxcompletiontokens'"]),
    (StreamUsage, false, &["streamoptions", "includeusage"]),
    (CacheMarks, false, &["cachecontrol", "cachepoint", "prompt caching"]),
    (
        NativeSchema,
        false,
        &[
            "responseformat",
            "response format",
            "outputconfig.format",
            "textformat",
            "text.format",
            "responsejsonschema",
            "responsemimetype",
            "structured output",
            "outputconfig",
        ],
    ),
    (Patterns, false, &["regex", "parse grammar", ".pattern", "unsupported format"]),
    (UserAfterTool, false, &["after role 'tool'", "conversation blocks and tool result blocks"]),
    (
        ReasoningRequired,
        true,
        &["must be passed back", "reasoningcontent is missing", "missing `reasoningcontent`"],
    ),
    (
        ReasoningReplay,
        false,
        &[
            "reasoningcontent\"]",
            "'reasoningcontent' is unsupported",
            "property 'reasoning'",
            "reasoningdetails",
        ],
    ),
    (
        Images,
        false,
        &[
            "variant `imageurl`",
            "support image input",
            "image input is not supported",
            "no image input",
            "required for image input",
            "imageurl is only",
            "not a multimodal",
            "support the image content",
            "not support image",
            "content must be a string",
        ],
    ),
    (
        Pdfs,
        false,
        &[
            "variant `file`",
            "not support pdf",
            "support file",
            "support document",
            "content must be a string",
        ],
    ),
    (
        Audio,
        false,
        &[
            "variant `inputaudio`",
            "support audio",
            "audio input is not supported",
            "at most 0 audio",
            "either text or imageurl",
            "not a multimodal",
            "content must be a string",
        ],
    ),
    (ImagesInResults, false, &["image field", "image content in tool", "toolresult"]),
];

/// Adds to `learned` what the refusal asks for. False when it asks for nothing that `request` has.
pub(crate) fn concede(learned: &mut Dialect, failure: &Failure, request: &Request, rules: &Rules) -> bool {
    let words =
        failure.message.replace(&format!(" {}", request.model.id), "").to_lowercase().replace('_', "");
    let says = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
    // Bedrock refuses a cache mark as it does a key, and llama.cpp an image as if it were down.
    let is_about_the_request = match failure.kind {
        FailureKind::RequestRejected => true,
        FailureKind::KeyRejected => says(&["prompt caching"]),
        FailureKind::Unavailable => says(&["input is not supported", "parse grammar"]),
        FailureKind::NoCredit | FailureKind::RateLimited => false,
    };
    if rules.kind.is_none() || failure.stop.is_some() || !is_about_the_request {
        return false;
    }
    let sign = SIGNS.iter().find(|(feature, wanted, signs)| {
        rules.has(*feature) != *wanted && is_at_stake(*feature, request, rules) && says(signs)
    });
    let is_off =
        request.params.thinking == Some(ThinkingLevel::Off) && rules.thinking_off != ThinkingOff::Omit;
    if is_off && says(&["effort", "think", "'none'", "reasoning."]) && !says(&["reasoningcontent"]) {
        let offered = [("'minimal'", ThinkingOff::Minimal), ("'low'", ThinkingOff::Low)];
        let (_, list) = words.split_once("supported values").unwrap_or_default();
        let least = offered.into_iter().find(|(word, it)| list.contains(word) && *it != rules.thinking_off);
        learned.thinking_off = Some(least.map_or(ThinkingOff::Omit, |(_, effort)| effort));
    } else if let Some((feature, wanted, _)) = sign {
        learned.features.insert(*feature, *wanted);
    } else if says(&["with a length of 9"]) {
        learned.call_ids = Some(CallIds::Nine);
    } else if let Some(lower) =
        lower_limit(failure, &words, rules.max_tokens).filter(|_| request.params.max_tokens.is_none())
    {
        learned.max_tokens = lower.try_into().ok();
    } else {
        return false;
    }
    true
}

/// What a run is told of the lessons that bear on `request`.
pub(crate) fn describe(learned: &Dialect, request: &Request, rules: &Rules) -> Vec<String> {
    let in_force = learned.features.iter().filter(|(feature, is_had)| rules.has(**feature) == **is_had);
    let features = in_force.filter(|(feature, _)| is_at_stake(**feature, request, rules));
    let mut changes =
        Vec::from_iter(features.map(|(feature, is_had)| format!("features.{feature}: {is_had}")));
    let off = learned.thinking_off.filter(|_| request.params.thinking == Some(ThinkingLevel::Off));
    changes.extend(off.filter(|how| *how == rules.thinking_off).map(|how| format!("thinking_off: {how}")));
    let limit =
        learned.max_tokens.filter(|it| request.params.max_tokens.is_none() && it.get() == rules.max_tokens);
    changes.extend(limit.map(|tokens| format!("max_tokens: {tokens}")));
    changes.extend(
        learned.call_ids.filter(|form| *form == rules.call_ids).map(|form| format!("call_ids: {form}")),
    );
    let said = |change| {
        format!(
            "{} did not take oa's usual request, so it is called in the dialect `{change}`",
            request.model
        )
    };
    changes.into_iter().map(said).collect()
}

fn is_at_stake(feature: Feature, request: &Request, rules: &Rules) -> bool {
    let messages = || request.messages.iter().map(|message| &**message);
    let has = |kind| messages().flat_map(Message::media).any(|medium| medium.kind == kind);
    match feature {
        NativeSchema => request.output_schema.is_some(),
        Patterns => request.tools.iter().any(|tool| {
            let schema = tool.parameters.to_string();
            schema.contains("\"pattern") || schema.contains("\"format\"")
        }),
        Images => has(MediaKind::Image),
        Pdfs => has(MediaKind::Pdf),
        Audio => has(MediaKind::Audio),
        ImagesInResults => {
            messages().any(|it| matches!(it, Message::Tool { media, .. } if !media.is_empty()))
        }
        UserAfterTool => messages().any(|message| matches!(message, Message::Tool { .. })),
        ReasoningReplay => {
            messages().any(|it| matches!(it, Message::Assistant(turn) if turn.thinking.is_some()))
        }
        StreamUsage | MaxCompletionTokens | OllamaApi => rules.kind == Some(BuiltIn::OpenAiCompatible),
        ReasoningRequired => messages().any(|it| matches!(it, Message::Assistant(_))),
        CacheMarks | FinishReason | UnopenedThinking => true,
    }
}

/// The limit for a reply that a refusal names, or that leaves room in the window that it names.
fn lower_limit(failure: &Failure, words: &str, sent: u32) -> Option<u32> {
    let about = [
        "maxtokens",
        "max tokens",
        "maximum tokens",
        "maxoutputtokens",
        "maxcompletiontokens",
        "maxnewtokens",
    ];
    let is_named = about.iter().any(|word| words.contains(word));
    // Limits are round, though some vendors give the first number that is too many.
    let limit = |text: &str| {
        let number: u32 = text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        (number >= 1_000 && (number % 512 <= 1 || number.is_multiple_of(1_000))).then_some(number & !1)
    };
    if !failure.context_overflow {
        return words
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(limit)
            .filter(|it| is_named && *it < sent)
            .max();
    }
    let counts_the_reply =
        is_named || ["in the completion", "output", "requested"].iter().any(|it| words.contains(it));
    let leads = ["length is ", "length of ", "limit: ", "limit of ", "limit ", "<= ", "> "];
    let window =
        leads.iter().find_map(|lead| limit(words.split_once(lead)?.1)).filter(|_| counts_the_reply)?;
    (window / 2 < sent).then_some(window / 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lower_limit_is_read_only_where_the_limit_is_the_cause() {
        for (is_overflow, words, lower) in [
            (
                true,
                "length is 131072 tokens. you requested 131900 (1024 in the functions, 8192 in the completion)",
                None,
            ),
            (
                false,
                "maxtokens is too large: 8192. this model supports at most 4096 completion tokens",
                Some(4096),
            ),
            (
                false,
                "a maxoutputtokens value of 8192 but the range is from 1 to 4097 (exclusive)",
                Some(4096),
            ),
            (false, "temperature must be under 2000", None),
            (
                true,
                "length is 8192 tokens. you requested 8292 tokens (100 in the messages, 8192 in the completion)",
                Some(2048),
            ),
            (true, "`inputs` tokens + `maxnewtokens` must be <= 4097. given: 85 and 8192", Some(1024)),
            (
                true,
                "length is 131072 tokens. you requested 139001 (130809 in the messages, 8192 in the completion)",
                None,
            ),
            (
                true,
                "maximum context length is 8192 tokens. however, your messages resulted in 9001 tokens",
                None,
            ),
        ] {
            let failure =
                Failure { context_overflow: is_overflow, ..FailureKind::RequestRejected.because(words) };
            assert_eq!(lower_limit(&failure, words, 8192), lower, "{words}");
        }
    }
}
