//! `oa apis`, and APIs and OAuth's fields in a team's folder.

use super::*;

fn document(server: &str, operation: &str) -> String {
    format!(
        "openapi: 3.1.0\ninfo: {{title: Shop, version: '1'}}\nservers: [{{url: '{server}'}}]\npaths:\n  /orders:\n    \
         get:\n      operationId: {operation}\n      responses: {{'200': {{description: The orders.}}}}\n"
    )
}

const NOWHERE: &str = "http://127.0.0.1:1";
const SHOP: &str = "# The shop.\nopenapi: shop.openapi.yaml\n";

async fn changes(oa: &Oa, team: &Team, files: &TempDir, flags: &str) -> Vec<String> {
    let applied = cli(oa, team, &format!("apply TEAM -f . -o json {flags}")).dir(files).run().await;
    assert!(!applied.stderr.contains("skipped"), "{}", applied.stderr);
    let named = |it: &Value| format!("{} {} {}", text(&it["action"]), text(&it["kind"]), text(&it["name"]));
    applied.json()["changes"].as_array().unwrap().iter().map(named).collect()
}

#[tokio::test]
async fn a_folders_api_is_uploaded_once_called_and_pruned() {
    let (oa, shop) = (Oa::start().await, Site::start(|_| "two orders").await);
    let model = Model::replying([Reply::call("shop__orders", json!({})), Reply::text("done")]).await;
    let team = oa.team_with(&model).await;
    let agent = format!("name: a\nmodel: {MODEL}\nmemory: none\n");
    let files = folder(&[
        ("apis/shop.yaml", format!("{SHOP}auth: token\nscopes: []\nheaders: {{X-Region: north}}\n")),
        ("apis/shop.openapi.yaml", document(&shop.url, "orders")),
        ("agents/a.yaml", format!("{agent}apis: [{{name: shop, allow: ['*']}}]\n")),
    ]);
    assert_eq!(changes(&oa, &team, &files, "").await, ["create apis shop", "create agents a"]);
    assert_eq!(team.run("a", "go").await["output"], "done");
    assert_eq!((shop.hits()[0].uri.path(), shop.hits()[0].header("x-region")), ("/orders", "north"));

    write(files.path(), "apis/shop.openapi.yaml", on_windows(&document(&shop.url, "orders")));
    assert_eq!(changes(&oa, &team, &files, "").await, [""; 0]);
    write(files.path(), "apis/shop.openapi.yaml", document(&shop.url, "purchases"));
    assert_eq!(changes(&oa, &team, &files, "").await, ["update apis shop"]);
    assert_contains(cli(&oa, &team, "apis tools TEAM shop").run().await.ok().stdout, "purchases");

    std::fs::remove_dir_all(files.path().join("apis")).unwrap();
    cli(&oa, &team, "apply TEAM -f . --prune").dir(&files).run().await.failed("there is no API `shop`");
    write(files.path(), "agents/a.yaml", agent);
    let pruned = changes(&oa, &team, &files, "--prune").await;
    assert_eq!(pruned[..2], ["update agents a", "delete apis shop"]);
}

#[tokio::test]
async fn an_export_applies_without_a_change_however_the_document_was_uploaded() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let (team, files) = (oa.team().await, TempDir::new().unwrap());
    let api = async |operation: &str| {
        json!({
            "name": "shop", "openapi": {"sha256": team.upload(document(NOWHERE, operation)).await},
            "auth": "client_credentials", "client_id": "c", "client_secret": "hunter2", "scopes": ["read"],
            "token_url": NOWHERE,
        })
    };
    team.post("apis", api("orders").await).await.expect(201);
    let server = json!({"name": "s", "url": mcp.url, "auth": "caller", "user_header": "X-User"});
    team.post("mcp-servers", server).await.expect(201);
    team.patch("settings", json!({"end_users": {"origins": ["https://shop.example"]}})).await.expect(200);

    cli(&oa, &team, "export TEAM -f .").dir(&files).run().await.ok();
    let definition = format!("# Mine.\n{}", read(files.path(), "apis/shop.yaml"));
    assert_contains(&definition, "openapi: shop.openapi.yaml");
    assert_contains(&definition, "SHOP_CLIENT_SECRET");
    assert_contains(read(files.path(), "team.yaml"), "shop.example");
    assert_eq!(read(files.path(), "apis/shop.openapi.yaml"), document(NOWHERE, "orders"));
    assert_eq!(changes(&oa, &team, &files, "").await, [""; 0]);

    write(files.path(), "apis/shop.yaml", &definition);
    team.put("apis/shop", api("purchases").await).await.expect(200);
    cli(&oa, &team, "export TEAM -f .").dir(&files).run().await.failed("--force");
    cli(&oa, &team, "export TEAM -f . --force").dir(&files).run().await.ok();
    assert_eq!(read(files.path(), "apis/shop.openapi.yaml"), document(NOWHERE, "purchases"));
    assert_eq!(read(files.path(), "apis/shop.yaml"), definition);
}

#[tokio::test]
async fn a_folder_with_a_faulty_api_changes_nothing() {
    let oa = Oa::start().await;
    let (team, spec) = (oa.team().await, document(NOWHERE, "orders"));
    for (path, content, fault) in [
        ("team/apis/other.yaml", "openapi: ../../outside.yaml", "is outside"),
        ("team/apis/other.yaml", "openapi: ../notes.txt", "not an OpenAPI document"),
        ("team/apis/other.yaml", "openapi: missing.json", "missing.json"),
        ("team/apis/other.yaml", "auth: caller", "give `openapi`"),
        ("team/apis/other.yaml", "openapi: shop.openapi.yaml\nclient_secret: word", "is a secret"),
        ("team/mcp-servers/shop.yaml", "url: http://127.0.0.1:1/mcp", "there is an API `shop` too"),
    ] {
        let files = folder(&[
            ("outside.yaml", spec.as_str()),
            ("team/notes.txt", "private"),
            ("team/apis/shop.yaml", SHOP),
            ("team/apis/shop.openapi.yaml", spec.as_str()),
            (path, content),
        ]);
        cli(&oa, &team, "apply TEAM -f team").dir(&files).run().await.failed(fault);
    }
    assert_eq!(team.list("apis").await, [] as [Value; 0]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_document_cannot_be_a_link_out_of_the_folder() {
    let files =
        folder(&[("outside.yaml", document(NOWHERE, "orders").as_str()), ("team/apis/shop.yaml", SHOP)]);
    std::os::unix::fs::symlink("../../outside.yaml", files.path().join("team/apis/shop.openapi.yaml"))
        .unwrap();
    Command::new(["run", "-f", "team", "go"]).dir(&files).run().await.failed("is outside");
}

#[tokio::test]
async fn flags_create_change_and_grant_an_api() {
    let (oa, model) = (Oa::start().await, Model::replying([]).await);
    let team = oa.team_with(&model).await;
    let files = folder(&[("shop.openapi.yaml", document(NOWHERE, "orders").as_str()), ("twin.yaml", SHOP)]);
    let run = async |line: &str| cli(&oa, &team, line).dir(&files).env("KEY", "hunter2").run().await;
    run("apis create TEAM shop -f shop.openapi.yaml").await.failed("--openapi");
    assert_eq!(run("apis create TEAM -f twin.yaml").await.ok().stdout, "created API twin, with 1 tool\n");
    run("apis create TEAM shop --openapi shop.openapi.yaml --user-header X-User").await.ok();

    let oauth = format!("--auth client_credentials --client-id c --scopes a,b --token-url {NOWHERE}/token");
    run(&format!("apis update TEAM shop {oauth} --secret-env client_secret=KEY")).await.ok();
    let api = team.get("apis/shop").await.expect(200);
    assert_eq!([&api["scopes"], &api["secrets_set"]], [&json!(["a", "b"]), &json!(["client_secret"])]);
    assert_eq!(api["user_header"], "X-User");
    run("apis update TEAM shop --auth caller --user-header= --clear-secret client_secret").await.ok();
    let api = team.get("apis/shop").await.expect(200);
    assert!(api["auth"] == "caller" && api["client_id"].is_null() && api["user_header"].is_null(), "{api}");
    assert_eq!(run("apis discover TEAM shop").await.ok().stdout, "shop has 1 tool\n");

    run(&format!("agents create TEAM a --model {MODEL} --api shop")).await.failed("'shop=*'");
    run(&format!("agents create TEAM a --model {MODEL} --api shop=orders --memory user")).await.ok();
    let agent = run("agents update TEAM a --api shop=* -o json").await.json();
    assert_eq!([&agent["apis"][0]["allow"], &agent["memory"]], [&json!(["*"]), &json!("user")]);
    run("apis delete TEAM twin").await.ok();
    assert_eq!(each(&team.list("apis").await, "name"), ["shop"]);
}
