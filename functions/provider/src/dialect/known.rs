//! What oa knows of hosts and families. docs/dialects.md says where each fact is from.

use oa_domain::model::Feature::{self, *};
use oa_domain::model::{CallIds, ThinkingOff};
use oa_plugin::kinds::BuiltIn::{self, Anthropic, Bedrock, Ollama, OpenAiCompatible as Chat};

use self::Fact::{Has, Ids, ImageSide, Lacks, MaxTokens, Off};
use super::Rules;

#[derive(Clone, Copy)]
enum Fact {
    Has(Feature),
    Lacks(Feature),
    MaxTokens(u32),
    Off(ThinkingOff),
    Ids(CallIds),
    ImageSide(u32),
}

/// The kinds, the end of the host's name and the families that some facts hold for. An empty one means all.
///
/// A family is whole words of a model's name, whatever stands between them: `gpt-5-1` is in `openai/gpt-5.1-codex`.
type Row = (&'static [BuiltIn], &'static str, &'static str, &'static [Fact]);

/// Reasoning comes out of the limit. This is within every such model's own.
const THINKS: Fact = MaxTokens(32_000);
const LOCAL_THINKERS: &str = "qwen3 qwq r1 gpt-oss magistral glm-4-5 glm-4-6 glm-4-7 glm-5";
const MISTRAL: &str = "mistral ministral magistral devstral codestral pixtral mixtral voxtral";

/// A later row wins.
const ROWS: &[Row] = &[
    // The formats.
    (&[Chat, Ollama, Bedrock], "", "", &[Lacks(ImagesInResults)]),
    (&[Anthropic], "", "", &[Has(CacheMarks), ImageSide(8_000)]),
    (&[Bedrock], "", "", &[Lacks(NativeSchema), ImageSide(8_000)]),
    // PDFs.
    (&[Chat, Bedrock], "", "", &[Lacks(Pdfs)]),
    (&[Chat], "api.openai.com", "", &[Has(Pdfs), Lacks(Audio)]),
    (&[Chat], "api.openai.com", "audio", &[Has(Audio)]),
    (&[Chat], "openrouter.ai", "claude gemini gpt-4o gpt-4-1 gpt-5 gpt-6", &[Has(Pdfs)]),
    (&[Bedrock], "", "claude nova-lite nova-pro nova-premier nova-2", &[Has(Pdfs)]),
    // Other makers serve these on Anthropic's or OpenAI's API, and some drop a document unsaid.
    (&[], "", "deepseek kimi glm minimax qwen3 gpt-oss gpt-3-5 claude-3-haiku claude-3-opus", &[Lacks(Pdfs)]),
    // The limit of a reply.
    (
        &[],
        "",
        "o1 o3 o4 gpt-5 gpt-6 gemini-2-5 gemini-3 gemini-4 grok-4 deepseek-reasoner deepseek-v4 deepseek-flash",
        &[THINKS],
    ),
    (
        &[],
        "",
        "sonnet-4 opus-4 haiku-4 3-7-sonnet sonnet-5 opus-5 haiku-5 fable mythos kimi-k2 kimi-k3",
        &[THINKS],
    ),
    (&[], "", LOCAL_THINKERS, &[THINKS]),
    // There the limit is memory that the server must set aside.
    (&[Ollama], "", LOCAL_THINKERS, &[MaxTokens(16_384)]),
    (&[], "", "gpt-5-chat gpt-5-1-chat gpt-5-2-chat gpt-5-3-chat", &[MaxTokens(16_384)]),
    (&[], "", "gpt-3-5 gpt-4-turbo claude-3-opus claude-3-haiku", &[MaxTokens(4_096)]),
    (&[Bedrock], "", "llama3", &[MaxTokens(4_096)]),
    (&[Chat], "api.groq.com", "qwen3", &[MaxTokens(16_384)]),
    // The least effort that each takes.
    (&[], "", "gpt-5", &[Off(ThinkingOff::Minimal)]),
    (&[], "", "gpt-5-1 gpt-5-2 gpt-5-3 gpt-5-4 gpt-5-5 gpt-5-6", &[Off(ThinkingOff::None)]),
    (&[], "", "o1 o3 o4 codex astra gpt-6-1-sol gpt-6-2-sol gpt-oss kimi-k3", &[Off(ThinkingOff::Low)]),
    (
        &[],
        "",
        "grok-build-latest grok-4-5 grok-4-6 grok-4-7 gemini-2-5-pro gemini-3 gemini-4",
        &[Off(ThinkingOff::Low)],
    ),
    (&[], "", "gpt-5-2-pro gpt-5-4-pro gpt-5-5-pro", &[Off(ThinkingOff::Medium)]),
    (
        &[],
        "",
        "gpt-3-5 gpt-4 gpt-4o gpt-5-pro gpt-5-chat gpt-5-1-chat gpt-5-2-chat gpt-5-3-chat",
        &[Off(ThinkingOff::Omit)],
    ),
    (
        &[],
        "",
        "gpt-5-search grok-build-0-1 grok-4-20 grok-code magistral gemini-1-5 gemini-2-0 gemma-3",
        &[Off(ThinkingOff::Omit)],
    ),
    (&[Chat], "api.deepseek.com", "", &[Off(ThinkingOff::Disabled)]),
    (&[Chat], "api.moonshot.ai", "kimi-k2-5 kimi-k2-6", &[Off(ThinkingOff::Disabled)]),
    // Claude.
    (&[Anthropic, Bedrock], "", "opus-5 sonnet-5 haiku-5-5", &[Off(ThinkingOff::Disabled)]),
    (&[Anthropic, Bedrock], "", "opus-5-5 opus-5-6 sonnet-5-5 sonnet-5-6", &[Off(ThinkingOff::Low)]),
    (&[], "", "claude", &[ImageSide(8_000)]),
    (&[Chat], "", "anthropic-claude", &[Has(CacheMarks)]),
    (&[Bedrock], "", "claude nova", &[Has(CacheMarks), Has(ImagesInResults)]),
    (
        &[Bedrock],
        "",
        "claude-3-haiku claude-3-sonnet claude-3-opus claude-3-5 claude-v2",
        &[Lacks(CacheMarks)],
    ),
    (&[Bedrock], "", "haiku-4-5 sonnet-4-5 sonnet-4-6 opus-4-5 opus-4-6", &[Has(NativeSchema)]),
    // It does not say what is behind it, and most are Claude.
    (&[Bedrock], "", "application-inference-profile", &[Has(CacheMarks)]),
    // Snowflake serves Claude under its bare name.
    (&[Chat], "", "claude", &[Lacks(FinishReason)]),
    (&[Chat], "", "anthropic-claude", &[Has(FinishReason)]),
    (&[Chat], "snowflakecomputing.com", "", &[Lacks(FinishReason)]),
    // The others.
    (&[], "", MISTRAL, &[Lacks(UserAfterTool), Ids(CallIds::Nine)]),
    (&[Chat], "api.mistral.ai", "", &[Lacks(UserAfterTool), Lacks(ReasoningReplay), Ids(CallIds::Nine)]),
    (&[Bedrock], "", "llama3 llama4", &[Lacks(UserAfterTool)]),
    (&[Chat], "api.deepseek.com", "", &[Lacks(NativeSchema), Lacks(Images), Has(ReasoningRequired)]),
    (&[Chat], "", "deepseek-chat deepseek-reasoner", &[Lacks(NativeSchema), Lacks(Images)]),
    (&[Chat], "api.deepseek.com", "vision", &[Has(Images)]),
    (&[Chat], "", "r1 qwq", &[Has(UnopenedThinking)]),
    (&[Chat], "", "kimi", &[Ids(CallIds::Unchanged)]),
    (&[Chat], "api.openai.com", "", &[Has(MaxCompletionTokens)]),
];

/// Of a plugin oa knows nothing but its entry.
pub(super) fn rules(kind: Option<BuiltIn>, host: &str, family: &str) -> Rules {
    let usual = [
        NativeSchema,
        Patterns,
        StreamUsage,
        ReasoningReplay,
        Images,
        Pdfs,
        Audio,
        ImagesInResults,
        UserAfterTool,
        FinishReason,
    ];
    let mut rules = Rules {
        kind,
        family: family.into(),
        max_tokens: oa_domain::model::Params::default().max_tokens(),
        thinking_off: ThinkingOff::None,
        call_ids: CallIds::Portable,
        image_side: None,
        context_window: None,
        is_hosted_only: false,
        features: usual.into(),
    };
    let words =
        format!("-{}-", family.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let is_of = |name: &str| {
        words
            .match_indices(name)
            .any(|(at, _)| words[..at].ends_with('-') && words[at + name.len()..].starts_with('-'))
    };
    rules.is_hosted_only = "claude gemini grok gpt-4 gpt-4o gpt-5 gpt-6 o1 o3 o4".split(' ').any(is_of);
    let holds = |(kinds, domain, families, _): &&Row| {
        kind.is_some_and(|kind| kinds.is_empty() || kinds.contains(&kind))
            && host.ends_with(domain)
            && (families.is_empty() || families.split(' ').any(is_of))
    };
    for fact in ROWS.iter().filter(holds).flat_map(|(.., facts)| *facts) {
        match *fact {
            Has(feature) => rules.set(feature, true),
            Lacks(feature) => rules.set(feature, false),
            MaxTokens(tokens) => rules.max_tokens = tokens,
            Off(how) => rules.thinking_off = how,
            Ids(form) => rules.call_ids = form,
            ImageSide(pixels) => rules.image_side = Some(pixels),
        }
    }
    rules
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_is_found_by_whole_words() {
        for (model, off) in [
            ("gpt-5-2025-08-07", ThinkingOff::Minimal),
            ("openai/gpt-5.2", ThinkingOff::None),
            ("gpt-5.1-codex-max", ThinkingOff::Low),
            ("o3-mini", ThinkingOff::Low),
            ("gpt-4o-mini", ThinkingOff::Omit),
            ("solo1", ThinkingOff::None),
        ] {
            assert_eq!(rules(Some(Chat), "", model).thinking_off, off, "{model}");
        }
    }
}
