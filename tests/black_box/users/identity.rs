//! Whose run it is, and what is each user's own.

use super::issuer::{AUDIENCE, Issuer};
use super::*;

async fn setup() -> (Oa, Model, Team) {
    let (oa, model) = (Oa::start().await, Model::scripted(obey).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a", "delegation": "team"})).await;
    team.add_agent(json!({"name": "b"})).await;
    (oa, model, team)
}

#[tokio::test]
async fn a_child_has_its_parents_user_and_lists_filter_by_user() {
    let (_oa, _model, team) = setup().await;
    let fields = json!({"user": "one", "metadata": {"plan": "gold"}, "thread": "t"});
    let run = team.finished(&begin(&team, &delegating("b", "help"), fields).await).await;
    let (other, nobodys) = (begin(&team, "go", json!({"user": "two"})).await, team.run("a", "go").await);
    let child = team.list(&run_path(&run, "/children")).await.remove(0);
    let shown = |run: &Value| json!([run["user"], run["metadata"]]);
    assert_eq!(shown(&run), json!(["one", {"plan": "gold"}]));
    assert_eq!((shown(&child), shown(&nobodys)), (json!(["one", {}]), json!([null, {}])));

    assert_eq!(each(&team.list("runs?user=one&root=true").await, "id"), [run["id"].clone()]);
    assert_eq!(each(&team.list("runs?user=two&limit=1").await, "id"), [other["id"].clone()]);
    assert_eq!(each(&team.list("threads?user=one").await, "user"), ["one"]);
    assert!(team.list("threads?user=two").await.is_empty() && team.list("runs?user=three").await.is_empty());
    let user = team.get("users/one").await.expect(200);
    assert_eq!(json!([user["id"], user["notes"], user["sign_ins"]]), json!(["one", 0, []]));
    team.get("users/three").await.expect(404);
}

#[tokio::test]
async fn a_bad_user_metadata_or_credential_is_refused() {
    let (_oa, model, team) = setup().await;
    let many =
        |value: &str| Value::from_iter((0..17).map(|n| (format!("http://127.0.0.1:{}", 9_000 + n), value)));
    let mut faults = Vec::from_iter(
        ["", " one", "one\n", "..", "a?b", "a/sign-ins/b", &"x".repeat(257)].map(|id| json!({"user": id})),
    );
    faults.extend([
        json!({"metadata": many("x")}),
        json!({"metadata": {"n": 1}}),
        json!({"metadata": {"long": "x".repeat(513)}}),
        json!({"credentials": many("x")}),
        json!({"credentials": {"http://127.0.0.1:9000/path": "hush"}}),
        json!({"credentials": {"shop": "hush"}}),
    ]);
    for fault in faults {
        let answer = team.post("runs", with(json!({"agent": "a", "input": "go"}), fault.clone())).await;
        assert!([413, 422].contains(&answer.status), "{fault}: {answer:?}");
        assert_lacks(answer.text, "hush");
    }
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_token_is_for_its_agents_alone() {
    let (_oa, _model, team) = setup().await;
    for request in [
        json!({"agents": []}),
        json!({"agents": ["nobody"]}),
        json!({"agents": ["a"], "ttl_seconds": 0}),
        json!({"agents": ["a"], "ttl_seconds": 86_401}),
    ] {
        team.post("users/one/tokens", request).await.expect(422);
    }
    let user = team.member("app", "runner").await.end_user("one", &["a"]).await;
    assert!(user.token.starts_with("oau_"));
    user.post("runs", json!({"agent": "b", "input": "go"})).await.expect(404);
    user.post("runs", json!({"agent": "a", "input": "go", "user": "two"})).await.expect(403);

    let of_b =
        team.finished(&begin(&team, "go", json!({"agent": "b", "user": "one", "thread": "t"})).await).await;
    let own = user.finished(&begin(&user, &delegating("a", "help"), json!({})).await).await;
    let child = team.list(&run_path(&own, "/children")).await.remove(0);
    for path in
        [run_path(&of_b, ""), thread_path(&of_b, ""), run_path(&child, ""), run_path(&child, "/events")]
    {
        user.get(&path).await.expect(404);
    }
    user.delete(&thread_path(&of_b, "")).await.expect(404);
    assert_eq!(each(&user.list("runs?limit=1").await, "id"), [own["id"].clone()]);
    assert!(user.list("threads").await.is_empty());
    assert_eq!(team.get(&run_path(&own, "")).await.expect(200)["started_by"], "user:one");
}

#[tokio::test]
async fn a_jwt_is_its_subjects_token_while_the_team_trusts_its_issuer() {
    let ((_oa, _model, team), issuer) = (setup().await, Issuer::start().await);
    let user = team.bearing(&issuer.sign(&issuer.claims("idp|one")));
    user.get("runs").await.expect(401);
    team.patch("settings", json!({"end_users": {"issuer": issuer.site.url}})).await.expect(422);
    issuer.trusted_by(&team).await;
    let run = user.run("a", "go").await;
    assert_eq!([&run["user"], &run["output"]], ["idp|one", "heard go"]);
    user.post("runs", json!({"agent": "b", "input": "go"})).await.expect(404);

    let listed = with(issuer.claims("idp|one"), json!({"aud": ["another-app", AUDIENCE]}));
    let mut by_client = with(issuer.claims("idp|one"), json!({"client_id": AUDIENCE}));
    by_client.as_object_mut().unwrap().remove("aud");
    let logout = with(issuer.claims("idp|one"), json!({"events": {"backchannel-logout": {}}}));
    team.bearing(&issuer.sign(&logout)).get("runs").await.expect(401);
    for claims in [listed, with(by_client.clone(), json!({"aud": []})), by_client] {
        team.bearing(&issuer.sign(&claims)).get(&run_path(&run, "")).await.expect(200);
    }
    assert_eq!(
        team.patch("settings", json!({"end_users": null})).await.expect(200)["end_users"],
        Value::Null
    );
    eventually("the token is refused", async || (user.get("runs").await.status == 401).then_some(())).await;
}

#[tokio::test]
async fn a_thread_name_is_each_users_own() {
    let (_oa, model, team) = setup().await;
    let (one, two) = (team.end_user("one", &["a"]).await, team.end_user("two", &["a"]).await);
    for (caller, words) in [(&one, "first"), (&two, "second"), (&team, "third")] {
        output(caller, words, json!({"thread": "t"})).await;
        assert_eq!(model.last().said_by("user"), [words]);
    }
    output(&team, "again", json!({"thread": "t", "user": "one"})).await;
    assert_eq!(model.last().said_by("user"), ["first", "again"]);
    assert_eq!(each(&team.list("threads?agent=a&name=t").await, "user"), [Value::Null]);
    assert_eq!(each(&team.list("threads?agent=a&name=t&user=two").await, "user"), ["two"]);
    assert_eq!(each(&one.list("threads?agent=a&name=t").await, "user"), ["one"]);
}

#[tokio::test]
async fn an_idempotency_key_is_each_users_own() {
    let (_oa, model, team) = setup().await;
    let (one, two) = (team.end_user("one", &["a"]).await, team.end_user("two", &["a"]).await);
    let start = async |caller: &Team, fields: Value| {
        let request = caller.request("POST", "runs").header("idempotency-key", "1");
        let run = Answer::of(request.json(&with(json!({"agent": "a", "input": "go"}), fields))).await;
        team.finished(&run.expect(202)).await
    };
    let (for_three, for_four) = (json!({"user": "three"}), json!({"user": "four"}));
    for _ in 0..2 {
        assert_eq!(start(&one, json!({})).await["user"], "one");
        assert_eq!(start(&two, json!({})).await["user"], "two");
        assert_eq!(start(&team, for_three.clone()).await["user"], "three");
        assert_eq!(start(&team, for_four.clone()).await["user"], "four");
        assert_eq!(model.requests().len(), 4);
    }
}

#[tokio::test]
async fn an_upload_is_each_users_own() {
    let (_oa, model, team) = setup().await;
    let (one, two) = (team.end_user("one", &["a"]).await, team.end_user("two", &["a"]).await);
    let (own, teams) = (one.upload("a receipt").await, team.upload("a price list").await);
    let start = async |caller: &Team, sha256: &str, fields: Value| {
        let attachments = json!([{"sha256": sha256, "content_type": "image/png"}]);
        caller
            .post("runs", with(json!({"agent": "a", "input": "go", "attachments": attachments}), fields))
            .await
    };
    start(&two, &own, json!({})).await.expect(422);
    start(&two, &teams, json!({})).await.expect(422);
    start(&team, &own, json!({"user": "two"})).await.expect(422);
    one.get(&format!("files/{teams}")).await.expect(404);
    team.get(&format!("files/{own}")).await.expect(404);
    assert!(model.requests().is_empty());

    assert_eq!(team.get(&format!("files/{own}?user=one")).await.text, "a receipt");
    start(&one, &own, json!({})).await.expect(202);
    start(&team, &own, json!({"user": "one"})).await.expect(202);
    start(&team, &teams, json!({"user": "one"})).await.expect(202);
}

#[tokio::test]
async fn a_triggers_user_is_a_template_and_an_event_without_it_is_refused() {
    let (_oa, _model, team) = setup().await;
    let trigger = json!({"name": "t", "agent": "a", "input": "go", "user": "mail:{{event.from}}"});
    team.post("triggers", with(trigger, json!({"webhook_secret": super::erasure::HOOK_KEY})))
        .await
        .expect(201);
    super::erasure::deliver(&team, "1", &json!({"to": "x"})).await.expect(422);
    super::erasure::deliver(&team, "3", &json!({"from": {"name": "one"}})).await.expect(422);
    super::erasure::deliver(&team, "2", &json!({"from": "one"})).await.expect(202);
    assert_eq!(each(&team.list("runs").await, "user"), ["mail:one"]);
}

#[tokio::test]
async fn a_run_that_has_a_user_teaches_the_graph_nothing() {
    let (_oa, _model, team) = setup().await;
    output(&team, &delegating("b", "zeppelin"), json!({"user": "one"})).await;
    output(&team, &delegating("b", "walrus"), json!({})).await;
    assert!(!team.list("graph/search?q=walrus").await.is_empty());
    assert!(team.list("graph/search?q=zeppelin").await.is_empty());
}
