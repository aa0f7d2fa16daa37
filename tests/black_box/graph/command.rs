//! `oa graph`.

use super::*;

async fn front_desk(oa: &Oa) -> Team {
    let (team, mcp) = (oa.team().await, serving([("refund", "Returns a payment")]).await);
    team.add_server("desk", &mcp).await;
    let grant = json!({"name": "desk", "allow": ["refund"]});
    let description = "Sends\ninvoices \"] \u{1b}[2J";
    team.add_agent(json!({"name": "billing", "description": description, "mcp_servers": [grant]})).await;
    team.add_agent(json!({"name": "triage", "delegation": "listed", "delegates": ["billing"]})).await;
    team
}

#[tokio::test]
async fn search_prints_each_hit_with_its_reason() {
    let oa = Oa::start().await;
    let team = front_desk(&oa).await;
    let search = oa.command(["graph", "search", &team.name, "my", "payment & more", "--kind", "tool"]);
    let expected = "KIND  NAME          SCORE  WHY\ntool  desk__refund  1.0    matches payment\n";
    assert_eq!(search.run().await.ok().stdout, expected);
}

#[tokio::test]
async fn show_draws_the_graph_as_text_and_as_mermaid() {
    let oa = Oa::start().await;
    let team = front_desk(&oa).await;
    let outline = r#"agent billing: Sends invoices "] \u001b[2J
  has tool desk__refund
agent triage
  delegates to agent billing
server desk
  provides tool desk__refund
"#;
    assert_eq!(oa.command(["graph", "show", &team.name]).run().await.ok().stdout, outline);

    let mermaid = r#"flowchart LR
  n0(["billing"])
  n1(["triage"])
  n2[("desk")]
  n3["desk#95;#95;refund"]
  n0 -- has --> n3
  n1 -- delegates to --> n0
  n2 --- n3
"#;
    assert_eq!(
        oa.command(["graph", "show", &team.name, "--format", "mermaid"]).run().await.ok().stdout,
        mermaid
    );
}

#[tokio::test]
async fn rebuild_leaves_a_change_for_the_drain() {
    let oa = draining_every("0").await;
    let team = oa.team().await;
    oa.command(["graph", "rebuild", &team.name]).run().await.ok();
    assert_eq!(team.get("graph").await.expect(200)["undrained"], 1);
}
