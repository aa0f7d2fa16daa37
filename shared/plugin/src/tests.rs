use std::sync::Arc;

use super::*;
use oa_domain::decision::{Answer, Question};
use oa_domain::model::{Media, MediaKind, Message, Params, Request, Stop, ToolSpec};

#[track_caller]
fn assert_rejected<T: std::fmt::Debug>(outcome: Result<T, Failure>, words: &str) {
    let failure = outcome.unwrap_err();
    assert!(
        failure.kind == FailureKind::RequestRejected && failure.message.contains(words),
        "{words}: {failure:?}"
    );
}

#[test]
fn a_request_has_exactly_the_published_shape_and_hands_thinking_back() {
    let call = json!({"id": "c1", "name": "look", "argumentsJson": "{\"q\": 1}"});
    let thinking = json!({"text": "hm", "replayJson": "{ \"sig\" : 1.0 }"});
    let reply = json!({"assistant": {"text": null, "toolCalls": [call], "thinking": thinking}, "usage": {}, "stopReason": "tool_calls"});
    let image = Media {
        kind: MediaKind::Image,
        name: None,
        pdf: None,
        content_type: "image/png".into(),
        content: oa_domain::model::Content::Data("AAAA".into()),
    };
    let messages = [
        Message::User { text: "see".into(), media: vec![image] },
        Message::Assistant(completion::reply(&reply).unwrap().assistant),
        Message::Tool {
            call_id: "c1".into(),
            name: "look".into(),
            text: "gone".into(),
            is_error: true,
            media: vec![],
        },
    ];
    let request = Request {
        model: "acme/large/v2".parse().unwrap(),
        params: Params { max_tokens: Some(100), ..Params::default() },
        system: "be brief".into(),
        tools: Arc::new([ToolSpec {
            name: "look".into(),
            description: "d".into(),
            parameters: json!({"type": "object"}),
        }]),
        messages: messages.map(Arc::new).into(),
        output_schema: None,
    };
    let media = json!([{"type": "image", "url": "data:image/png;base64,AAAA", "contentType": "image/png"}]);
    let expected = json!({
        "schemaVersion": 1,
        "model": "large/v2",
        "messages": [
            {"role": "system", "content": "be brief"},
            {"role": "user", "content": "see", "media": media},
            {"role": "assistant", "content": null, "toolCalls": [call], "thinking": thinking},
            {"role": "tool", "content": "Error: gone", "toolCallId": "c1"},
        ],
        "tools": [{"name": "look", "description": "d", "parametersJsonSchema": "{\"type\":\"object\"}"}],
        "params": {"temperature": null, "maxTokens": 100, "topP": null, "stop": null, "thinking": "default"},
    });
    assert_eq!(completion::request(&request), expected);
}

#[test]
fn a_reply_gives_its_tokens_and_why_it_stopped() {
    let usage = json!({"inputTokens": 9.25, "outputTokens": 2, "cachedTokens": null, "cacheWriteTokens": 4});
    for (reason, stop) in
        [("stop", Stop::Stop), ("length", Stop::Length), ("content_filter", Stop::ContentFilter)]
    {
        let reply =
            completion::reply(&json!({"assistant": {"text": "a"}, "usage": usage, "stopReason": reason}))
                .unwrap();
        let tokens = reply.tokens;
        assert_eq!(
            (reply.stop, tokens.input, tokens.output, tokens.cached, tokens.cache_write),
            (stop, 10, 2, 0, 4)
        );
    }
    assert_eq!(
        completion::reply(&json!({"stopReason": "error"})).unwrap_err().kind,
        FailureKind::Unavailable
    );
}

#[test]
fn a_completion_of_the_wrong_shape_is_rejected_by_its_field() {
    for (reply, named) in [
        (json!(null), "expected {schemaVersion, assistant"),
        (json!({"usage": {}}), "`assistant`"),
        (json!({"assistant": {}}), "`usage`"),
        (json!({"assistant": {}, "usage": null}), "`usage`"),
        (json!({"assistant": {}, "usage": {"inputTokens": -1}}), "`usage.inputTokens`"),
        (json!({"assistant": {}, "usage": {}, "stopReason": "stop", "schemaVersion": 2}), "`schemaVersion`"),
        (json!({"assistant": {"text": "Half of"}, "usage": {}}), "`stopReason`"),
        (json!({"assistant": {}, "usage": {}, "stopReason": "done"}), "`stopReason`"),
        (
            json!({"assistant": {"toolCalls": [{"name": "a", "argumentsJson": {}}]}, "usage": {}}),
            "[0].argumentsJson`",
        ),
        (json!({"assistant": "sk-hush", "usage": {}}), "invalid type: string, expected {text, toolCalls}"),
    ] {
        assert_rejected(completion::reply(&reply), named);
    }
}

fn question(kind: &str) -> Question {
    let mut question = match kind {
        "choose" => json!({"options": [{"key": "a", "description": "first"}, {"key": "b"}]}),
        "score" => json!({"levels": ["low", "high"]}),
        _ => json!({"trueMeans": "yes"}),
    };
    (question["type"], question["instructions"]) = (kind.into(), "i".into());
    serde_json::from_value(question).unwrap()
}

#[test]
fn a_question_has_no_type_and_no_unused_field() {
    let request = decision::request("m", &json!(["s"]), &[&question("noul")]);
    assert_eq!(
        request,
        json!({"model": "m", "state": ["s"], "questions": [{"instructions": "i", "trueMeans": "yes"}]})
    );
    let options = json!([{"key": "a", "description": "first"}, {"key": "b"}]);
    assert_eq!(
        decision::request("m", &json!("s"), &[&question("choose")])["questions"][0]["options"],
        options
    );
}

#[test]
fn answers_must_fit_their_questions_in_count_and_range() {
    let read = |kind, answers| {
        decision::reply(kind, &[&question(kind)], &json!({"answers": answers, "inputTokens": 5}))
    };
    assert_eq!(read("noul", json!([{"probability": 1}])), Ok((vec![Answer::Noul { probability: 1.0 }], 5)));
    for (kind, answers, named) in [
        ("noul", json!([]), "0 answers to 1"),
        ("noul", json!([{"probability": 1.2}]), "from 0 to 1"),
        ("noul", json!([{"choice": "a"}]), "`probability`"),
        ("choose", json!([{"choice": "c", "probabilities": {}}]), "keys of the options"),
        ("choose", json!([{"choice": "a", "probabilities": {"a": -1}}]), "from 0 to 1"),
        ("score", json!([{"score": 2, "probabilities": [0, 1]}]), "`score` is 2"),
        ("score", json!([{"score": 1, "probabilities": [1]}]), "1 probabilities for 2 levels"),
    ] {
        assert_rejected(read(kind, answers), named);
    }
}

#[test]
fn there_is_one_vector_of_one_length_for_each_input() {
    let read = |vectors| embed_reply(&json!({"vectors": vectors, "inputTokens": 3}), 2);
    assert_eq!(read(json!([[1], [0.5]])), Ok((vec![vec![1.0], vec![0.5]], 3)));
    assert_rejected(read(json!([[1]])), "1 vectors for 2");
    assert_rejected(read(json!([[1], [1, 2]])), "the same number");
    assert_rejected(read(json!([[1], [1e300]])), "finite");
}

#[test]
fn an_egress_entry_is_a_host_with_or_without_a_port() {
    assert_eq!(split_host("API.Example.com"), Some(("api.example.com".into(), None)));
    assert_eq!(split_host("[::1]"), Some(("[::1]".into(), None)));
    assert_eq!(split_host("[::1]:80"), Some(("[::1]".into(), Some(80))));
    for bad in ["", "a:", "a:99999", "https://a", "a/b", "me@a", "*.a", "a b"] {
        assert_eq!(split_host(bad), None, "{bad}");
    }
}

proptest::proptest! {
    #[test]
    fn a_host_that_was_read_reads_back_as_itself(entry in r"[a-c0-9.:\[\]-]{0,12}") {
        if let Some((host, port)) = split_host(&entry) {
            let written = port.map_or_else(|| host.clone(), |port| format!("{host}:{port}"));
            assert_eq!(split_host(&written), Some((host, port)));
        }
    }
}
