//! Each limit takes what is at it, and refuses what is past it by name.

use oa_domain::limits::{KIB, MIB};
use oa_domain::tool::sha256_hex;

use super::*;

#[tokio::test]
async fn a_definition_is_limited_in_size_nesting_steps_and_grants() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let names: Vec<_> = (0..31).map(|n| format!("n{n}")).collect();
    let servers: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
    let nested = |depth| (1..depth).fold(json!({}), |inner, _| json!({"items": inner}));
    for (fields, status, words) in [
        (json!({"instructions": "x".repeat(256 * KIB)}), 413, "256 KiB"),
        (json!({"instructions": "x".repeat(2 * MIB)}), 413, "256 KiB"),
        (json!({"output_schema": nested(64)}), 422, "limit of 64"),
        (json!({"max_steps": 1001}), 422, "1000"),
        (json!({"mcp_servers": servers}), 422, "limit is 30"),
        (json!({"skills": names}), 422, "limit is 30"),
        (json!({"delegates": names}), 422, "limit is 30"),
    ] {
        team.post("agents", agent("a", fields)).await.refused(status, words);
    }
    let largest =
        json!({"instructions": "x".repeat(254 * KIB), "output_schema": nested(63), "max_steps": 1000});
    team.add_agent(agent("a", largest)).await;
    assert_eq!(team.list("agents").await[0]["output_schema"], nested(63));
    oa.assert_memory_stayed_bounded();
}

#[tokio::test]
async fn a_schemas_reference_is_never_fetched() {
    let (oa, site) = (Oa::start().await, Site::start(|_| "{}").await);
    let schema = json!({"output_schema": {"$ref": format!("{}/schema.json", site.url)}});
    oa.team().await.post("agents", agent("a", schema)).await.refused(422, "output_schema");
    assert!(site.hits().is_empty());
}

#[tokio::test]
async fn a_runs_input_is_limited_by_its_own_size_and_not_by_its_escapes() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("done")]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    team.post("runs", json!({"agent": "a", "input": "x".repeat(MIB + 1)})).await.refused(413, "1 MiB");
    team.start("a", &"\"x".repeat(MIB / 2)).await;
    oa.assert_memory_stayed_bounded();
}

#[tokio::test]
async fn a_file_and_a_skill_are_limited() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let over = vec![b'x'; 4 * MIB + 1];
    Answer::of(team.request("PUT", &format!("files/{}", sha256_hex(&over))).body(over))
        .await
        .refused(413, "4 MiB");

    let (entry, largest) = (team.upload(&skill_file("s")[0].1).await, team.upload(vec![b'x'; 4 * MIB]).await);
    let skill = |others: usize, sha256: &str| {
        let mut files = Value::from_iter((0..others).map(|n| (format!("f{n}"), sha256)));
        files["SKILL.md"] = entry.as_str().into();
        json!({"files": files})
    };
    team.post("skills", skill(500, &entry)).await.refused(422, "limit is 500");
    team.post("skills", skill(8, &largest)).await.refused(413, "32 MiB");
    team.post("skills", skill(7, &largest)).await.expect(201);
    team.put("skills/s", skill(499, &entry)).await.expect(200);
    oa.assert_memory_stayed_bounded();
}

#[tokio::test]
async fn a_server_a_secret_and_a_plugin_are_limited() {
    let tool = |n| json!({"name": format!("t{n}"), "inputSchema": {"type": "object"}});
    let mcp = Mcp::builder().pages(move |_| json!({"tools": Vec::from_iter((0..2001).map(tool))}));
    let (oa, mcp) = (Oa::start().await, mcp.start().await);
    let team = oa.team().await;
    team.post("mcp-servers", json!({"name": "s", "url": mcp.url})).await.refused(422, "000");
    let long_token = json!({"name": "s", "url": mcp.url, "token": "x".repeat(4 * KIB + 1)});
    team.post("mcp-servers", long_token).await.refused(413, "4 KiB");
    team.post("plugins", json!({"source": " ".repeat(MIB + 1)})).await.refused(413, "1 MiB");
    oa.assert_memory_stayed_bounded();
}

#[tokio::test]
async fn a_body_that_would_expand_is_refused_in_bounded_memory() {
    let oa = Oa::dev().await;
    let team = oa.team().await;
    let mut aliases = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..20 {
        aliases += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
    }
    for (path, body, status, words) in [
        ("agents", "[".repeat(200_000), 422, "limit of 64"),
        ("agents", "- ".repeat(100_000), 422, "limit of 64"),
        ("agents", aliases, 413, "150000 values"),
        ("agents", format!("a: &a {}\nb: [{}]", "x".repeat(120_000), "*a,".repeat(30_000)), 413, "8 MiB"),
        ("runs", format!("[{}0]", r#"{"":0},"#.repeat(700_000)), 413, "150000 values"),
        ("runs", " ".repeat(15 * MIB), 413, "1 MiB"),
        ("plugins", " ".repeat(15 * MIB), 413, "1 MiB"),
    ] {
        let post = team.request("POST", path).header("content-type", "application/yaml").body(body);
        Answer::of(post).await.refused(status, words);
    }
    oa.assert_memory_stayed_bounded();
}
