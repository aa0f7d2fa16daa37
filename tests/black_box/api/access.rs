//! Teams, tokens and roles.

use super::*;

const ROLES: [&str; 5] = ["viewer", "runner", "approver", "editor", "admin"];

/// What a route needs, written apart from the route table so that a slip there shows here.
/// Gives how many of [`ROLES`] are too small, and the words of their refusal.
fn needs(method: &str, path: &str) -> (usize, &'static str) {
    let segments: Vec<_> = path.split('/').skip(3).collect();
    match (method, &segments[..]) {
        ("GET", _) => (0, ""),
        (_, []) => (5, "operator"),
        ("DELETE", ["runs" | "users", _]) => (4, "team:write"),
        (_, ["users" | "memories" | "trials", ..]) => (1, "run:write"),
        (_, ["runs" | "waits" | "files" | "decide" | "mcp", ..] | ["triggers", _, "fire"]) => {
            (1, "run:write")
        }
        (_, ["approvals", ..]) => (2, "approval:decide"),
        (_, ["agents" | "overlays", ..]) => (3, "agent:write"),
        (_, ["mcp-servers" | "apis", ..]) => (3, "tool:write"),
        (_, ["skills", ..]) => (3, "skill:write"),
        (_, ["triggers" | "notifications", ..]) => (3, "trigger:write"),
        (_, ["providers" | "plugins", ..]) => (4, "provider:write"),
        (_, ["members" | "threads" | "settings" | "graph", ..]) => (4, "team:write"),
        _ => panic!("say here what {method} {path} needs"),
    }
}

#[tokio::test]
async fn every_route_refuses_no_token_another_teams_token_and_too_small_a_role() {
    let oa = Oa::start().await;
    let (team, stranger) = (oa.team().await, oa.team().await.member("admin", "admin").await);
    let mut members = Vec::new();
    for role in ROLES {
        members.push(team.member(role, role).await);
    }
    let document = oa.with_token("").get("/openapi.json").await.expect(200);
    let (mut public, mut walked) = (Vec::new(), 0);
    for (template, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            if operation["x-access"] == "public" {
                public.push(template.as_str());
                continue;
            }
            let (method, path) =
                (method.to_uppercase(), template.replace("{team}", &team.name).replace(['{', '}'], ""));
            let call = async |api: &Api| Answer::of(api.request(&method, &path)).await;
            assert_eq!(call(&oa.with_token("")).await.expect(401)["code"], "unauthenticated");
            call(&oa.with_token("oa_unknown")).await.refused(401, "not known");
            if template.contains("{team}") {
                call(&stranger).await.refused(404, &format!("there is no team `{}`", team.name));
            }
            let (too_small, words) = needs(&method, template);
            for member in &members[..too_small] {
                call(member).await.refused(403, words);
            }
            if let Some(enough) = members.get(too_small) {
                let answer = call(enough).await;
                assert!(![401, 403].contains(&answer.status) && answer.status < 500, "{method} {answer:?}");
            }
            walked += 1;
        }
    }
    assert_eq!(
        public,
        ["/healthz", "/openapi.json", "/agent.schema.json", "/teams/{team}/triggers/{name}/webhook"]
    );
    assert!(walked > 70, "{walked}");
}

#[tokio::test]
async fn another_teams_things_read_exactly_like_things_that_do_not_exist() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("done")]).await);
    let (team, other) = (oa.team_with(&model).await, oa.team().await);
    team.add_agent(json!({"name": "a"})).await;
    let (run, file) = (team.start("a", "go").await, team.upload("private").await);
    let stranger = other.member("admin", "admin").await;
    let run = format!("runs/{}", text(&run["id"]));
    for path in ["agents/a", "providers/test", &format!("files/{file}"), &run, &format!("{run}/events")] {
        team.get(path).await.expect(200);
        stranger.get(path).await.expect(404);
    }
    stranger.post(&format!("{run}/cancel"), json!({})).await.expect(404);
    assert_eq!(each(&stranger.list("/teams").await, "name"), [json!(other.name)]);

    let path = format!("/teams/{}", team.name);
    let hidden = stranger.get(&path).await.expect(404);
    oa.delete(&path).await.expect(204);
    assert_eq!(stranger.get(&path).await.expect(404), hidden);
    assert_eq!(oa.get(&path).await.expect(404), hidden);
}

#[tokio::test]
async fn a_token_is_shown_once_and_follows_its_member_at_once() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let old = team.member("ci", "viewer").await;
    assert!(!team.get("members").await.text.contains(&old.token));
    assert_eq!(team.get("members/CI").await.expect(200).get("token"), None);

    team.put("members/ci", json!({"name": "ci", "role": "editor"})).await.expect(200);
    assert_eq!(old.get("/whoami").await.expect(200)["role"], "editor");
    assert_eq!(old.add_agent(json!({"name": "a"})).await["changed_by"], "ci");

    let new = team.with_token(text(&team.post("members/ci/rotate", json!({})).await.expect(200)["token"]));
    old.get("agents").await.expect(401);
    assert_eq!(new.get("/whoami").await.expect(200)["role"], "editor");
    team.delete("members/ci").await.expect(204);
    team.member("ci", "admin").await;
    new.get("agents").await.expect(401);
}

#[tokio::test]
async fn a_name_is_unique_ignoring_case_and_operator_is_nobody_elses() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    team.member("ci", "viewer").await;
    oa.post("/teams", json!({"name": team.name.to_uppercase()})).await.refused(409, "already exists");
    team.post("members", json!({"name": "CI", "role": "admin"})).await.refused(409, "`ci`");
    team.post("members", json!({"name": "Operator", "role": "admin"})).await.refused(422, "reserved");
    team.post("members", json!({"name": "a__b", "role": "admin"})).await.refused(422, "not a valid name");
}

#[tokio::test]
async fn a_team_under_a_deleted_teams_name_inherits_nothing() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let admin = team.member("admin", "admin").await;
    team.add_agent(json!({"name": "a"})).await;
    oa.delete(&format!("/teams/{}", team.name)).await.expect(204);
    oa.post("/teams", json!({"name": team.name})).await.expect(201);
    admin.get("agents").await.expect(401);
    assert!(team.list("agents").await.is_empty() && team.list("members").await.is_empty());
}

#[tokio::test]
async fn no_token_or_secret_is_on_disk_or_in_the_log() {
    let (oa, mcp) = (Oa::dev().await, Mcp::builder().echo().start().await);
    let team = oa.team().await;
    let member = team.member("ci", "admin").await;
    let server =
        json!({"name": "findable", "url": mcp.url, "token": "hush-1", "headers": {"X-Key": "hush-2"}});
    member.post("mcp-servers", server).await.expect(201);
    member
        .post("providers", json!({"name": "p", "kind": "gemini", "settings": {"apiKey": "hush-3"}}))
        .await
        .expect(201);
    member.patch("settings", json!({"search": {"kind": "brave", "api_key": "hush-4"}})).await.expect(200);

    let files = walkdir::WalkDir::new(oa.data())
        .into_iter()
        .filter_map(|entry| std::fs::read(entry.ok()?.path()).ok());
    let mut everything =
        files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect::<String>() + &oa.log();
    assert_contains(&everything, "findable");
    for path in ["mcp-servers", "providers", "settings"] {
        everything += &team.get(path).await.expect(200).to_string();
    }
    assert!(!everything.contains("hush-") && !everything.contains(&member.token));
}
