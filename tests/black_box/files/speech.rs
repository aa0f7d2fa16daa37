//! Recordings in and out, on the OpenAI kinds and through the example plugin.

use axum::response::IntoResponse;

use super::samples::wav;
use super::*;

fn spoken(words: &str) -> Vec<u8> {
    [wav(), words.into()].concat()
}

async fn voice_vendor() -> Site {
    Site::start(|hit| match (hit.uri.path(), hit.json()["input"] == "fail") {
        ("/v1/audio/transcriptions", _) => {
            axum::Json(json!({"text": "Call me back.", "usage": {"type": "duration", "seconds": 30}}))
                .into_response()
        }
        (_, true) => "<html>Sign in</html>".into_response(),
        _ => ([("content-type", "audio/mpeg")], spoken(text(&hit.json()["input"]))).into_response(),
    })
    .await
}

async fn add_voices(team: &Team, kind: &str, vendor: &Site) {
    if kind == "voice" {
        team.post("plugins", json!({"source": include_str!("../../../docs/examples/plugins/voice.ts")}))
            .await
            .expect(201);
    }
    let settings = json!({"baseUrl": format!("{}/v1", vendor.url), "apiKey": "voice-key"});
    let models = json!([{"id": "ears", "type": "transcription", "prices": {"minute": 0.5}}, {"id": "mouth", "type": "speech", "prices": {"characters": 1e5}}]);
    team.post("providers", json!({"name": "v", "kind": kind, "settings": settings})).await.expect(201);
    for model in models.as_array().unwrap() {
        team.post("providers/v/models", model.clone()).await.expect(201);
    }
    team.patch("settings", json!({"transcription_model": "v/ears", "speech_model": "v/mouth"}))
        .await
        .expect(200);
}

#[tokio::test]
async fn a_recording_is_transcribed_once_and_speech_is_a_file_and_both_are_charged() {
    let oa = Oa::start().await;
    for kind in ["openai", "openai-compatible", "voice"] {
        let (desk, vendor) = (Desk::on(&oa, json!({"speak": true})).await, voice_vendor().await);
        let deaf = json!({"id": "scripted", "media": [], "prices": {"input": 0, "output": 0}});
        desk.team.post("providers/test/models", deaf).await.expect(201);
        desk.team.patch("settings", json!({"monthly_budget_usd": 100})).await.expect(200);
        add_voices(&desk.team, kind, &vendor).await;
        let speak = |text: &str| json!([["speak", {"text": text}]]);
        let run = desk
            .run(
                json!({"input": json!([speak("Tschüß"), speak("Again")]).to_string()}),
                &[("voicemail", &wav())],
            )
            .await;

        assert!(
            desk.model
                .requests()
                .iter()
                .all(|turn| turn.input().contains("<transcript of=\"voicemail\">\nCall me back."))
        );
        let hits = vendor.hits();
        assert_eq!(
            Vec::from_iter(hits.iter().map(|hit| hit.header("authorization"))),
            ["Bearer voice-key"; 3],
            "{kind}"
        );
        let boundary = hits[0].header("content-type").strip_prefix("multipart/form-data; boundary=").unwrap();
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\nears\r\n--{boundary}\r\n\
            Content-Disposition: form-data; name=\"file\"; filename=\"audio.wav\"\r\nContent-Type: audio/wav\r\n\r\n"
        );
        assert!(
            hits[0].body == [head.into_bytes(), wav(), format!("\r\n--{boundary}--\r\n").into()].concat(),
            "{kind}"
        );
        assert_eq!(hits[1].json(), json!({"model": "mouth", "input": "Tschüß", "voice": "alloy"}));
        assert_eq!(
            run["files"][1],
            json!({"path": "speech.wav", "size": spoken("Tschüß").len(), "content_type": "audio/wav"})
        );
        assert_eq!(download(&desk.team, &run, "speech-2.wav").await, spoken("Again"));
        // Half a minute, and eleven characters.
        let is_whole = |run: &Value| (run["usage"]["cost_usd"].as_f64().unwrap() - 1.35).abs() < 1e-9;
        eventually("the run has both costs", async || Some(desk.team.finished(&run).await).filter(is_whole))
            .await;
    }
}

#[tokio::test]
async fn a_model_that_turns_out_not_to_hear_gets_a_transcript_or_else_a_warning() {
    let (oa, vendor) = (Oa::start().await, voice_vendor().await);
    let model = Model::scripted(|turn| match turn.body.to_string().contains("input_audio") {
        true => Reply::error(
            400,
            "invalid_request_error",
            "Content blocks are expected to be either text or image_url type.",
        ),
        false => Reply::text("done"),
    });
    let desk = Desk { model: model.await, team: oa.team().await };
    desk.team.add_provider("test", &desk.model).await;
    desk.team.add_agent(json!({"name": "a"})).await;
    let run = desk.run(json!({"input": "listen"}), &[("a.wav", &wav())]).await;
    assert_contains(
        run["warnings"].to_string(),
        "a.wav left out: this model cannot take it, and the team has no transcription_model",
    );
    add_voices(&desk.team, "openai", &vendor).await;
    desk.run(json!({"input": "listen"}), &[("a.wav", &wav())]).await;
    assert_contains(desk.model.last().input(), "Call me back.");
}

#[tokio::test]
async fn speech_needs_a_model_a_price_under_a_limit_and_a_reply_that_is_audio() {
    let (oa, vendor) = (Oa::start().await, voice_vendor().await);
    let desk = Desk::on(&oa, json!({"speak": true, "max_cost_usd": 10})).await;
    desk.team
        .post("providers/test/models", json!({"id": "scripted", "prices": {"input": 0, "output": 0}}))
        .await
        .expect(201);
    let speak = async || {
        let run = desk.run(json!({"input": json!([[["speak", {"text": "fail"}]]]).to_string()}), &[]).await;
        assert_eq!(run["files"], json!([]));
        desk.last_results(1).remove(0)
    };
    // Each worker has a cache of its own, so one run that saw the setting says nothing of the next.
    let speak_with_a_model = async || {
        eventually("the setting has reached the run's worker", async || {
            Some(speak().await).filter(|result| !result.contains("no speech model"))
        })
        .await
    };
    assert_contains(speak().await, "no speech model");
    add_voices(&desk.team, "openai", &vendor).await;
    assert_contains(speak_with_a_model().await, "the reply is not speech");
    assert_eq!(vendor.hits().len(), 1);
    desk.team.put("providers/v/models/mouth", json!({"id": "mouth", "type": "speech"})).await.expect(200);
    assert_contains(speak_with_a_model().await, "--characters-price");
    assert_eq!(vendor.hits().len(), 1);
}
