//! `oa apply` and `oa update`, when a file is wrong or someone else writes too.

use std::sync::Arc;

use axum::response::IntoResponse;
use parking_lot::Mutex;

use super::*;

#[tokio::test]
async fn a_fault_in_any_file_is_found_before_the_first_write_and_by_a_dry_run() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let cut_short = "Post the summary to #releases and never to customers";
    let skill = |front: &str| format!("---\nname: second\n{front}---\nSteps.\n");
    for (path, content, words) in [
        ("skills/second/SKILL.md", skill(""), "missing field `description`"),
        (
            "agents/b.yaml",
            format!("name: b\nmodel: p/m\ninstructions: {cut_short}\n"),
            "put the text in quotes",
        ),
        ("agents/b.yaml", "name: b\nmodel: p/vectors\n".into(), "an agent needs a chat model"),
        ("triggers/t.yaml", "name: t\nagent: a\ninput: go\ncron: daily at nine\n".into(), "cron: "),
        ("triggers/t.yaml", "name: t\nagent: a\ninput: '{{evnt}}'\n".into(), "input: "),
        ("providers/q.yaml", "name: q\nkind: antropic\n".into(), "did you mean `anthropic`?"),
        ("providers/q.yaml", "name: q\nkind: openai-compatible\n".into(), "`baseUrl`"),
        ("notifications/n.yaml", "name: n\nurl: ftp://example.com\n".into(), "starts with http"),
        ("team.yaml", "retention_days: 0\n".into(), "retention_days: "),
        ("plugins/broken.ts", "const = ;".into(), "broken.ts"),
    ] {
        let files = folder(&[
            ("providers/p.yaml", "name: p\nkind: gemini\nmodels: [{id: vectors, type: embedding}]\n"),
            ("skills/pdf-processing/SKILL.md", SKILL),
            ("agents/a.yaml", "name: a\nmodel: p/m\n"),
            (path, &content),
        ]);
        for flags in ["--dry-run", ""] {
            let refused =
                cli(&oa, &team, &format!("apply TEAM -f . {flags}")).dir(&files).run().await.failed(words);
            assert_eq!(refused.stdout, "");
        }
    }
    for list in ["providers", "skills", "agents"] {
        assert!(team.list(list).await.is_empty(), "{list}");
    }
}

#[tokio::test]
async fn an_apply_that_stops_shows_only_the_changes_that_it_made() {
    let (oa, down) =
        (Oa::start().await, Site::start(|_| axum::http::StatusCode::BAD_GATEWAY.into_response()).await);
    let team = oa.team().await;
    let files = folder(&[
        ("providers/p.yaml", "name: p\nkind: gemini\n".into()),
        ("mcp-servers/down.yaml", format!("name: down\nurl: {}\n", down.url)),
        ("agents/a.yaml", "name: a\nmodel: p/m\n".into()),
    ]);
    let stopped = cli(&oa, &team, "apply TEAM -f .").dir(&files).run().await.failed("1 of 3 changes made");
    assert_eq!(stopped.stdout, "+ provider p\n");
}

#[tokio::test]
async fn prune_takes_away_things_that_need_each_other_in_an_order_that_works() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("ok")]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "helper"})).await;
    team.add_agent(json!({"name": "lead", "delegation": "listed", "delegates": ["helper"]})).await;
    team.patch("settings", json!({"default_model": MODEL})).await.expect(200);
    for agent in ["hub", "lead"] {
        team.post("triggers", json!({"name": agent, "agent": agent, "input": "go"})).await.expect(201);
    }
    let files = folder(&[("team.yaml", "default_model: null\n")]);
    cli(&oa, &team, "apply TEAM -f . --prune").dir(&files).run().await.ok();
    assert!(team.list("providers").await.is_empty() && team.list("agents").await.is_empty());
}

/// Passes requests on to oa. Just before the first write, it makes the one in `meanwhile`.
async fn interfering(team: &Team, meanwhile: (&'static str, Value)) -> Site {
    let (team, meanwhile) = (team.clone(), Arc::new(Mutex::new(Some(meanwhile))));
    Site::start_async(move |hit| {
        let (team, meanwhile) = (team.clone(), meanwhile.lock().take_if(|_| hit.method != "GET"));
        async move {
            if let Some((path, body)) = meanwhile {
                team.put(path, body).await.expect(200);
            }
            let mut request = team.request(hit.method.as_str(), &hit.uri.to_string()).body(hit.body.clone());
            if !hit.header("if-match").is_empty() {
                request = request.header("if-match", hit.header("if-match"));
            }
            let answer = Answer::of(request).await;
            let etag = answer.headers.get("etag").cloned().map(|etag| [("etag", etag)]);
            (axum::http::StatusCode::from_u16(answer.status).unwrap(), etag, answer.text).into_response()
        }
    })
    .await
}

#[tokio::test]
async fn neither_update_nor_apply_overwrites_what_someone_has_just_saved() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let trigger = |input: &str| json!({"name": "t", "agent": "hub", "input": input});
    let priced = |input: u32| json!({"id": "m", "prices": {"input": input}});
    team.post("triggers", trigger("first")).await.expect(201);
    team.post("providers", json!({"name": "p", "kind": "gemini"})).await.expect(201);
    team.post("providers/p/models", priced(1)).await.expect(201);
    let triggers = folder(&[("triggers/t.json", trigger("mine").to_string())]);
    let models = folder(&[(
        "providers/p.json",
        json!({"name": "p", "kind": "gemini", "models": [priced(2)]}).to_string(),
    )]);
    for (command, files, path, theirs) in [
        ("triggers update TEAM t --input mine", &triggers, "triggers/t", trigger("theirs")),
        ("apply TEAM -f .", &triggers, "triggers/t", trigger("theirs again")),
        ("apply TEAM -f . --prune", &models, "providers/p/models/m", priced(3)),
    ] {
        let proxy = interfering(&team, (path, theirs.clone())).await;
        cli(&oa, &team, command)
            .env("OA_SERVER", &proxy.url)
            .dir(files)
            .run()
            .await
            .failed("version_mismatch");
        let kept = team.get(path).await.expect(200);
        assert_eq!(
            (&kept["input"], kept["prices"]["input"].as_f64()),
            (&theirs["input"], theirs["prices"]["input"].as_f64())
        );
    }
}
