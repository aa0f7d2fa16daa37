//! Every route, with tokens that are not the user's own.

use super::issuer::Issuer;
use super::*;

const OWNER: &str = "owner-5d1c";
/// In all that the owner wrote.
const PRIVATE: &str = "private-88e0";

/// What the owner has: a run in a thread that waits for an answer and an approval, its child, a file and a note.
struct Belongings {
    run: Value,
    child: String,
    question: String,
    approval: String,
    file: String,
    note: String,
}

/// One request to one route.
struct Probe {
    method: String,
    template: String,
    path: String,
    body: Value,
    is_public: bool,
    is_for_users: bool,
}

impl Belongings {
    async fn make(team: &Team, owner: &Team) -> Self {
        let calls = json!([
            ["delegate", {"agent": "a", "task": asking(PRIVATE)}],
            ["s__echo", {"text": PRIVATE}],
            ["bash", {"command": format!("echo {PRIVATE} > outputs/made")}],
        ]);
        let file = owner.upload(PRIVATE).await;
        output(owner, PRIVATE, json!({"thread": PRIVATE})).await;
        let fields = json!({"thread": PRIVATE, "metadata": {"order": PRIVATE}});
        let run = begin(owner, &calls.to_string(), fields).await;
        let question = team.waiting_for(&run, "question").await;
        let approval = team.waiting_for(&run, "approval").await;
        eventually("it has a file", async || {
            (team.get(&run_path(&run, "/files/made")).await.status == 200).then_some(())
        })
        .await;
        let note = team.post("memories", json!({"user": OWNER, "text": PRIVATE})).await.expect(201);
        Self {
            child: text(&question["run"]).into(),
            question: text(&question["id"]).into(),
            approval: text(&approval["id"]).into(),
            note: text(&note["id"]).into(),
            run,
            file,
        }
    }

    fn secrets(&self) -> [&str; 9] {
        let (run, thread) = (text(&self.run["id"]), text(&self.run["thread_id"]));
        [PRIVATE, OWNER, run, thread, &self.child, &self.question, &self.approval, &self.file, &self.note]
    }

    /// All of it, as the operator sees it.
    async fn snapshot(&self, team: &Team) -> Vec<String> {
        let mut seen = Vec::new();
        for path in [
            run_path(&self.run, ""),
            run_path(&self.run, "/events"),
            thread_path(&self.run, ""),
            thread_path(&self.run, "/messages"),
            format!("runs?user={OWNER}"),
            format!("memories?user={OWNER}"),
            format!("users/{OWNER}"),
            format!("files/{}?user={OWNER}", self.file),
            "waits".into(),
            "audit".into(),
        ] {
            let answer = team.get(&path).await;
            assert_eq!(answer.status, 200, "{answer:?}");
            seen.push(answer.text);
        }
        seen
    }

    /// A request to each route for each of the owner's ids that fits it, with a body that would do something.
    async fn probes(&self, team: &Team) -> Vec<Probe> {
        let (document, mut probes) = (team.get("/openapi.json").await.expect(200), Vec::new());
        for (template, operations) in document["paths"].as_object().unwrap() {
            let collection = template.split('/').nth(3).unwrap_or_default();
            let ids: Vec<&str> = match collection {
                _ if !template.contains("{id}") => vec![""],
                "runs" => vec![text(&self.run["id"]), &self.child],
                "waits" | "approvals" => vec![&self.question, &self.approval],
                "threads" => vec![text(&self.run["thread_id"])],
                "memories" => vec![&self.note],
                "users" => vec![OWNER],
                "providers" => vec!["scripted"],
                _ => panic!("say here which id fits {template}"),
            };
            let name = match collection {
                "agents" => "a",
                "providers" => "test",
                _ => "s",
            };
            let body = match (collection, template.rsplit('/').next().unwrap()) {
                ("runs", "runs") => json!({"agent": "a", "input": "hello", "thread": "elsewhere"}),
                ("runs", "messages") => json!({"text": "an intrusion"}),
                ("files", "files") => json!({"sha256": self.file, "size": 1}),
                ("waits", _) => json!({"answer": "an intrusion"}),
                ("approvals", _) => json!({"approve": true}),
                ("users", "tokens") => json!({"agents": ["a"]}),
                ("memories", _) => json!({"user": OWNER, "text": "an intrusion"}),
                _ => json!({}),
            };
            let filled = template.replace("{team}", &team.name).replace("{sha256}", &self.file);
            let filled = filled
                .replace("{name}", name)
                .replace("{server}", "s")
                .replace("{version}", "1")
                .replace("{path}", "made")
                .replace("{number}", "1");
            for (method, operation) in operations.as_object().unwrap() {
                let mut paths = Vec::from_iter(ids.iter().map(|id| filled.replace("{id}", id)));
                if operation["parameters"]
                    .as_array()
                    .is_some_and(|all| all.iter().any(|it| it["name"] == "user"))
                {
                    paths.push(format!("{}?user={OWNER}", paths[0]));
                }
                probes.extend(paths.into_iter().map(|path| Probe {
                    method: method.to_uppercase(),
                    template: template.clone(),
                    path,
                    body: body.clone(),
                    is_public: operation["x-access"] == "public",
                    is_for_users: operation["x-end-users"] == true,
                }));
            }
        }
        probes
    }

    /// The secrets in a reply, less those that the request itself gave.
    fn told(&self, probe: &Probe, answer: &Answer) -> Vec<&str> {
        let (given, reply) =
            (format!("{} {}", probe.path, probe.body), format!("{:?} {}", answer.headers, answer.text));
        self.secrets().into_iter().filter(|it| reply.contains(it) && !given.contains(it)).collect()
    }
}

impl Probe {
    async fn send(&self, caller: &Team) -> Answer {
        let request = caller.request(&self.method, &self.path);
        Answer::of(if ["GET", "DELETE"].contains(&self.method.as_str()) {
            request
        } else {
            request.json(&self.body)
        })
        .await
    }

    /// What a user other than the owner must get.
    fn statuses_for_a_neighbour(&self) -> &'static [u16] {
        let names_a_thing = self.template.contains("{id}") || self.template.contains("{sha256}");
        match self.method.as_str() {
            _ if !self.template.contains("{team}") => &[401, 403],
            _ if !self.is_for_users => &[403],
            _ if self.path.contains("?user=") => &[200, 403, 404, 422],
            "PUT" => &[422],
            _ if names_a_thing => &[404],
            "POST" => &[201, 202, 409],
            _ => &[200],
        }
    }
}

#[tokio::test]
async fn no_route_shows_or_changes_a_users_things_for_a_token_that_is_not_theirs() {
    let (oa, model, mcp) =
        (Oa::start().await, Model::scripted(obey).await, Mcp::builder().echo().start().await);
    let (team, issuer, other_issuer) =
        (oa.team_with(&model).await, Issuer::start().await, Issuer::start().await);
    team.add_server("s", &mcp).await;
    let grants = json!([{"name": "s", "ask": ["*"]}]);
    team.add_agent(json!({"name": "a", "mcp_servers": grants, "ask_user": true, "delegation": "team", "workspace": true})).await;
    issuer.trusted_by(&team).await;
    let brief = team.post(&format!("users/{OWNER}/tokens"), json!({"agents": ["a"], "ttl_seconds": 1})).await;
    let expired = team.bearing(text(&brief.expect(201)["token"]));
    let owner = team.end_user(OWNER, &["a"]).await;
    let things = Belongings::make(&team, &owner).await;
    eventually("the token expires", async || (expired.get("runs").await.status == 401).then_some(())).await;

    let elsewhere = oa.team().await;
    elsewhere.add_agent(json!({"name": "a"})).await;
    let namesake = team.bearing(&elsewhere.end_user(OWNER, &["a"]).await.token);
    let neighbours =
        [team.end_user("minted", &["a"]).await, team.bearing(&issuer.sign(&issuer.claims("signed")))];
    let mut refused = issuer.bad_tokens(&other_issuer, OWNER);
    refused.push(("expired, and minted", expired.token.clone()));
    let (probes, before) = (things.probes(&team).await, things.snapshot(&team).await);
    assert!(probes.len() > 110, "{}", probes.len());

    for probe in &probes {
        let check = async |who: &str, caller: &Team, statuses: &[u16]| {
            let answer = probe.send(caller).await;
            assert_eq!(things.told(probe, &answer), [""; 0], "{who}: {} {answer:?}", probe.method);
            assert!(
                probe.is_public || statuses.contains(&answer.status),
                "{who}: {} {answer:?}",
                probe.method
            );
        };
        for neighbour in &neighbours {
            check("another user", neighbour, probe.statuses_for_a_neighbour()).await;
        }
        check("another team's user", &namesake, &[401, 403, 404]).await;
        for (fault, token) in &refused {
            check(fault, &team.bearing(token), &[401]).await;
        }
    }
    assert_eq!(things.snapshot(&team).await, before);
    assert!(mcp.calls().is_empty() && other_issuer.site.hits().is_empty());

    // The same requests do find it for its owner, by either kind of token.
    let signed_in = team.bearing(&issuer.sign(&issuer.claims(OWNER)));
    let reads = probes.iter().filter(|probe| probe.is_for_users && probe.method == "GET");
    for probe in reads.filter(|probe| !probe.path.contains("?user=")) {
        for caller in [&owner, &signed_in] {
            let answer = probe.send(caller).await;
            if probe.template.contains("/runs/") && probe.path.contains(&things.child) {
                answer.expect(404);
            } else {
                assert!(answer.status == 200 && !things.told(probe, &answer).is_empty(), "{answer:?}");
            }
        }
    }
    signed_in.post(&format!("waits/{}", things.question), json!({"answer": "mine"})).await.expect(200);
    assert_ne!(things.snapshot(&team).await, before);
}

#[tokio::test]
async fn the_routes_that_are_open_to_end_users_are_these() {
    let document = Oa::start().await.get("/openapi.json").await.expect(200);
    let mut open = Vec::new();
    for (template, operations) in document["paths"].as_object().unwrap() {
        let for_users = operations.as_object().unwrap().iter().filter(|(_, it)| it["x-end-users"] == true);
        open.extend(
            for_users.map(|(method, _)| format!("{method} {}", template.replace("/teams/{team}/", ""))),
        );
    }
    open.sort();
    let expected = [
        "delete threads/{id}",
        "get files/{sha256}",
        "get runs",
        "get runs/{id}",
        "get runs/{id}/events",
        "get runs/{id}/files/{path}",
        "get threads",
        "get threads/{id}",
        "get threads/{id}/messages",
        "get waits/{id}",
        "post files",
        "post runs",
        "post runs/{id}/cancel",
        "post runs/{id}/messages",
        "post waits/{id}",
        "put files/{sha256}",
    ];
    assert_eq!(open, expected);
}
