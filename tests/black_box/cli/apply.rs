//! `oa apply` and `oa export`.

use super::*;

const PLUGIN: &str = include_str!("../../../docs/examples/support/plugins/offline.ts");
const SIGNING_SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

/// A team with one of everything, and agents that name each other.
fn everything(model: &Model, mcp: &Mcp) -> Vec<(&'static str, String)> {
    let provider = format!(
        "name: test\nkind: openai-compatible\nsettings:\n  baseUrl: {}\n  apiKey: {{env: KEY}}\n\
         models: [{{id: scripted, prices: {{input: 3, output: 15}}}}]\n",
        model.url
    );
    let lead = "name: lead\nmodel: test/scripted\ninstructions: |\n  One.\n  Zwölf.\ndelegation: listed\n\
                delegates: [Helper]\nskills: [pdf-processing]\nmcp_servers: [{name: tools, ask: [echo]}]\n";
    vec![
        ("team.yaml", "default_model: test/scripted\nsearch: {kind: brave, api_key: {env: KEY}}\n".into()),
        ("plugins/offline.ts", PLUGIN.into()),
        ("providers/offline.yaml", "name: offline\nkind: offline\n".into()),
        ("providers/test.yaml", provider),
        (
            "mcp-servers/tools.yaml",
            format!("name: tools\nurl: {}\nheaders: {{X-Key: {{env: KEY}}}}\n", mcp.url),
        ),
        ("skills/pdf-processing/SKILL.md", SKILL.into()),
        ("agents/lead.yaml", lead.into()),
        (
            "agents/helper.yaml",
            "name: helper\nmodel: test/scripted\ndelegation: listed\ndelegates: [lead, helper]\n".into(),
        ),
        (
            "triggers/daily.yaml",
            "name: daily\nagent: lead\ninput: '{{event.date}}'\ncron: 0 9 1 1 *\nenabled: true\n".into(),
        ),
        ("notifications/ops.yaml", format!("name: ops\nurl: {}\nsecret: {{env: SIGNING}}\n", mcp.url)),
    ]
}

async fn peers() -> (Oa, Model, Mcp) {
    (Oa::start().await, Model::replying([Reply::text("ok")]).await, Mcp::builder().echo().start().await)
}

fn apply(oa: &Oa, team: &Team, files: &TempDir, flags: &str) -> Command {
    cli(oa, team, &format!("apply TEAM -f . {flags}")).dir(files)
}

fn with_secrets(command: Command) -> Command {
    command.env("KEY", "hush-key").env("SIGNING", SIGNING_SECRET)
}

async fn changes(command: Command) -> Vec<String> {
    let describe =
        |it: &Value| format!("{} {} {}", text(&it["action"]), text(&it["kind"]), text(&it["name"]));
    command.run().await.json()["changes"].as_array().unwrap().iter().map(describe).collect()
}

#[tokio::test]
async fn applying_twice_changes_nothing_and_needs_no_secret_the_second_time() {
    let (oa, model, mcp) = peers().await;
    let (team, files) = (oa.team().await, folder(&everything(&model, &mcp)));

    let first = with_secrets(apply(&oa, &team, &files, "")).run().await.ok();
    assert_contains(&first.stdout, "10 changes made");
    assert!(!(first.stdout + &first.stderr).contains("hush"));
    assert_eq!(team.get("agents/helper").await.expect(200)["delegates"], json!(["lead", "helper"]));
    assert_eq!(team.run("lead", "go").await["status"], "succeeded");
    assert_eq!(model.last().hit.header("authorization"), "Bearer hush-key");

    assert_eq!(changes(apply(&oa, &team, &files, "--prune -o json")).await, [""; 0]);
    let resent = changes(with_secrets(apply(&oa, &team, &files, "--resend-secrets -o json"))).await;
    assert_eq!(
        resent,
        ["update providers test", "update settings ", "update mcp-servers tools", "update notifications ops"]
    );
}

#[tokio::test]
async fn a_folder_with_other_line_ends_or_in_utf16_is_the_same_team() {
    let (oa, model, mcp) = peers().await;
    let (team, clean) = (oa.team().await, everything(&model, &mcp));
    with_secrets(apply(&oa, &team, &folder(&clean), "")).run().await.ok();
    for save in [
        |text: &str| on_windows(text).into_bytes(),
        in_utf16,
        |text: &str| text.replace('\n', "\r").into_bytes(),
    ] {
        let files = folder(&Vec::from_iter(clean.iter().map(|(path, text)| (*path, save(text)))));
        for litter in [
            "agents/desktop.ini",
            "agents/._lead.yaml",
            "agents/lead.yaml~",
            "skills/pdf-processing/Thumbs.db",
        ] {
            write(files.path(), litter, [0xff, 0]);
        }
        assert_eq!(changes(apply(&oa, &team, &files, "-o json")).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_dry_run_shows_the_difference_and_makes_none() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    team.add_agent(json!({"name": "a", "max_steps": 5})).await;
    team.add_agent(json!({"name": "old"})).await;
    let files = folder(&[
        ("agents/a.yaml", "name: a\nmodel: test/scripted\nmax_steps: 6"),
        ("agents/b.json", r#"{"name": "b", "model": "p/m"}"#),
    ]);

    let shown = apply(&oa, &team, &files, "--dry-run --prune").run().await.ok().stdout;
    let expected = "~ agent a\n      name: a\n      model: test/scripted\n    - max_steps: 5\n    + max_steps: 6\n\
                    + agent b\n- agent old\n3 changes to make, 0 unchanged; this was a dry run\n";
    assert_eq!(shown, expected);
    assert_eq!(each(&team.list("agents").await, "version"), [1, 1]);

    apply(&oa, &team, &files, "").run().await.ok();
    assert_eq!(each(&team.list("agents").await, "name"), ["a", "b", "old"]);
    apply(&oa, &team, &files, "--prune").run().await.ok();
    assert_eq!(each(&team.list("agents").await, "name"), ["a", "b"]);
}

#[tokio::test]
async fn a_changed_skill_or_plugin_is_shown_by_its_lines() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let files = folder(&[("skills/s/SKILL.md", SKILL), ("skills/s/old.txt", ""), ("plugins/p.ts", PLUGIN)]);
    apply(&oa, &team, &files, "").run().await.ok();
    let files = folder(&[
        ("skills/s/SKILL.md", SKILL.replace("each", "every")),
        ("skills/s/new.txt", String::new()),
        ("plugins/p.ts", format!("// Mine.\n{PLUGIN}")),
    ]);

    let shown = apply(&oa, &team, &files, "--prune").run().await.ok().stdout;

    assert_contains(&shown, "~ plugin p.ts\n    + // Mine.\n");
    assert_contains(
        &shown,
        "    - Read each field.\n    + Read every field.\n  + new.txt\n  - old.txt\n2 changes made",
    );
    assert_eq!(each(&team.list("plugins").await, "version"), [2]);
}

#[tokio::test]
async fn an_apply_that_the_server_stops_says_how_far_it_got_and_can_be_taken_up() {
    let (oa, model, mcp) = peers().await;
    let (team, files) = (oa.team().await, folder(&everything(&model, &mcp)));
    let lead = read(files.path(), "agents/lead.yaml");
    write(files.path(), "agents/lead.yaml", lead.replace("[echo]", "[ehco]"));
    let stopped = with_secrets(apply(&oa, &team, &files, "")).run().await.failed("lead.yaml: mcp_servers");
    assert_contains(stopped.stderr, "6 of 10 changes made");

    write(files.path(), "agents/lead.yaml", lead);
    assert_contains(with_secrets(apply(&oa, &team, &files, "")).run().await.ok().stdout, "4 changes made");
    assert_eq!(changes(apply(&oa, &team, &files, "-o json")).await, [""; 0]);
}

#[tokio::test]
async fn pruning_deletes_in_an_order_that_the_server_accepts() {
    let (oa, model, mcp) = peers().await;
    let team = oa.team().await;
    with_secrets(apply(&oa, &team, &folder(&everything(&model, &mcp)), "")).run().await.ok();
    apply(&oa, &team, &folder(&[("team.yaml", "default_model:")]), "--prune").run().await.ok();
    for kind in ["agents", "skills", "mcp-servers", "providers", "plugins", "triggers", "notifications"] {
        assert_eq!(team.list(kind).await.len(), 0, "{kind}");
    }
}

#[tokio::test]
async fn a_mistake_in_any_file_stops_the_apply_before_its_first_write() {
    let (oa, model, mcp) = peers().await;
    let team = oa.team().await;
    for (path, content, words) in [
        (
            "agents/z.yaml",
            "name: z\nmodel: p/m\nskils: []",
            "agents/z.yaml: skils: unknown field `skils`; did you mean `skills`?",
        ),
        (
            "agents/z.yaml",
            "name: z\nmodel: p/m\nmcp_servers: [{name: tool}]",
            "no MCP server `tool`; did you mean `tools`?",
        ),
        ("agents/z.yaml", "name: LEAD\nmodel: p/m", "both define agent"),
        (
            "triggers/z.yaml",
            "name: z\nagent: nobody\ninput: x",
            "triggers/z.yaml: there is no agent `nobody`",
        ),
        ("triggers/z.yaml", "name: z\nagent: lead\ninput: x\ntimezone: UTC", "did you mean `time_zone`?"),
        ("providers/z.yaml", "name: z\nkind: openai\nsettings: {apiKey: hush}", "`apiKey` is a secret"),
        (
            "providers/z.yaml",
            "name: z\nkind: openai\nsettings: {apiKey: {env: UNSET}}",
            "UNSET, which is not set",
        ),
        ("mcp-servers/z.yaml", "name: z\nurl: http://127.0.0.1\ntoken: hush", "`token` is a secret"),
        ("skills/z/README.md", "", "SKILL.md"),
        ("team.yaml", "default_modle: a/b", "did you mean `default_model`?"),
    ] {
        let files = folder(&everything(&model, &mcp));
        write(files.path(), path, content);
        let refused = with_secrets(apply(&oa, &team, &files, "")).run().await.failed(words);
        assert!(!(refused.stdout + &refused.stderr).contains("hush"));
    }
    assert_eq!(team.list("plugins").await.len(), 0);
}

#[tokio::test]
async fn a_file_that_is_skipped_for_its_name_is_mentioned() {
    let oa = Oa::start().await;
    let files =
        folder(&["agents/a.yaml", "agents/b.yaml.txt", "skill/x"].map(|path| (path, "name: a\nmodel: p/m")));
    let warnings = apply(&oa, &oa.team().await, &files, "--dry-run").run().await.ok().stderr;
    assert_contains(&warnings, "b.yaml.txt is skipped");
    assert_contains(&warnings, "skill is skipped; did you mean skills?");
}

#[tokio::test]
async fn an_export_applies_to_its_team_without_a_change_and_to_another_as_a_copy() {
    let (oa, model, mcp) = peers().await;
    let (team, copy, files) = (oa.team().await, oa.team().await, folder(&everything(&model, &mcp)));
    write(files.path(), "skills/pdf-processing/forms/a.bin", [0, 0xff, b'\r', b'\n']);
    with_secrets(apply(&oa, &team, &files, "")).run().await.ok();

    let exported = TempDir::new().unwrap();
    cli(&oa, &team, "export TEAM -f .").dir(&exported).run().await.ok();
    assert_eq!(changes(apply(&oa, &team, &exported, "--prune -o json")).await, [""; 0]);
    assert_contains(read(exported.path(), "providers/test.yaml"), "env: TEST_API_KEY");

    let variables = ["TEST_API_KEY", "SEARCH_API_KEY", "TOOLS_X_KEY", "OPS_SECRET"];
    let copying = variables
        .iter()
        .fold(apply(&oa, &copy, &exported, ""), |command, name| command.env(name, SIGNING_SECRET));
    copying.run().await.ok();
    assert_eq!(changes(apply(&oa, &copy, &files, "--prune -o json")).await, [""; 0]);
}

#[tokio::test]
async fn an_export_overwrites_only_what_differs_and_only_when_told_to() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let (one, two) = ("# Kept.\nname: a\nmodel: p/m\n", "name: b\nmodel: p/m\n");
    let files = folder(&[("agents/one.yaml", one), ("agents/two.yaml", two)]);
    apply(&oa, &team, &files, "").run().await.ok();
    cli(&oa, &team, "agents update TEAM b --model p/new").run().await.ok();

    cli(&oa, &team, "export TEAM -f .").dir(&files).run().await.failed("two.yaml: it differs");
    assert_eq!(read(files.path(), "agents/two.yaml"), two);
    cli(&oa, &team, "export TEAM -f . --force").dir(&files).run().await.ok();
    assert_eq!(
        ["agents/one.yaml", "agents/two.yaml"].map(|path| read(files.path(), path)),
        [one, "name: b\nmodel: p/new\n"]
    );
}

#[tokio::test]
async fn an_export_leaves_alone_files_that_spell_out_a_default() {
    let oa = Oa::start().await;
    let files = folder(&[
        ("team.yaml", "retention_days: 90\ndefault_model:\n"),
        ("plugins/offline.ts", PLUGIN),
        ("providers/offline.yaml", "name: offline\nkind: offline\nmodels: []\n"),
    ]);
    let team = oa.team().await;
    apply(&oa, &team, &files, "").run().await.ok();
    let export = |flags: &str| cli(&oa, &team, &format!("export TEAM -f . {flags}")).dir(&files);
    assert_eq!(export("-o json").run().await.json()["written"], json!([]));

    cli(&oa, &team, "settings set TEAM max_live_runs=3").run().await.ok();
    export("").run().await.failed("team.yaml: it differs");
}

#[tokio::test]
async fn a_plugin_that_mentions_anothers_kind_is_not_taken_for_it() {
    let oa = Oa::start().await;
    let other = PLUGIN.replace("kindId: \"offline\"", "kindId: \"offline-eu\"");
    let (team, files) = (oa.team().await, folder(&[("plugins/a.ts", &*other), ("plugins/b.ts", PLUGIN)]));
    apply(&oa, &team, &files, "").run().await.ok();

    let exported = cli(&oa, &team, "export TEAM -f . --force -o json").dir(&files).run().await.json();
    assert_eq!(exported["written"], json!([]));
    std::fs::remove_file(files.path().join("plugins/b.ts")).unwrap();
    assert_eq!(changes(apply(&oa, &team, &files, "--prune -o json")).await, ["delete plugins offline"]);
}

#[tokio::test]
async fn a_folder_can_price_a_supplied_provider_without_losing_its_key() {
    let model = Model::replying([Reply::text("ok")]).await;
    let oa = Oa::dev_with(&[], &[("OPENAI_API_KEY", "supplied"), ("OPENAI_BASE_URL", &model.url)]).await;
    let file =
        format!("name: openai\nkind: openai\nsettings: {{baseUrl: '{}'}}\nmodels: [{{id: m}}]", model.url);
    let (team, files) = (oa.team().await, folder(&[("providers/openai.yaml", file)]));
    apply(&oa, &team, &files, "").run().await.ok();
    let provider = team.get("providers/openai").await.expect(200);
    assert_eq!((&provider["secrets_set"], text(&provider["models"][0]["id"])), (&json!(["apiKey"]), "m"));
}

#[tokio::test]
async fn a_limit_in_a_file_is_compared_with_its_authors_own() {
    let oa = Oa::start().await;
    let operators = oa.team().await;
    let admins = operators.member("admin", "admin").await;
    for (team, figure) in [(&admins, 20), (&operators, 20), (&operators, 100), (&operators, 10)] {
        let files = folder(&[("team.yaml", format!("max_live_runs: {figure}\n"))]);
        let as_its_member = || apply(&oa, team, &files, "-o json").env("OA_TOKEN", &team.token);
        assert_eq!(changes(as_its_member()).await, ["update settings "]);
        assert_eq!(changes(as_its_member()).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_skill_as_published_and_a_url_from_the_environment_apply() {
    let (oa, _model, mcp) = peers().await;
    let description = format!("Drafts notes. Use when: {}", "tagged ".repeat(150).trim());
    let files = folder(&[
        ("skills/notes/SKILL.md", format!("---\ndescription: {description}\n---\nWrite.")),
        ("mcp-servers/tools.yaml", "type: http\nurl: {env: URL}\n".into()),
    ]);
    let team = oa.team().await;
    assert_contains(
        apply(&oa, &team, &files, "").env("URL", &mcp.url).run().await.ok().stderr,
        "1073 characters",
    );
    assert_eq!(team.get("skills/notes").await.expect(200)["description"], description);
    assert_eq!(team.get("mcp-servers/tools").await.expect(200)["url"], mcp.url);
}
