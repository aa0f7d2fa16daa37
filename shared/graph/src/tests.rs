mod meaning;
mod notes;

use std::collections::HashMap;
use std::sync::Arc;

use oa_domain::agent::{Agent, Delegation, Grant};
use oa_domain::graph::{EdgeKind, Hit, Kind, NodeKind};
use oa_domain::model::ModelName;
use oa_domain::skill::Skill;
use oa_domain::tool::Tool;
use oa_domain::{Bound, ResourceId, RunId, Timestamp};

use crate::history::{TASKS_OF_A_SHARD, TASKS_OF_ONE};
use crate::{Edit, Graph, Query, Resource, Scope, Shard, Task, Vector, shard_of, words};

const AGENTS: Scope = Scope::Kind(Some(Kind::Agent));

fn bound(name: &str) -> Bound {
    Bound { id: ResourceId(words::hash(name.as_bytes()).into()), name: name.parse().unwrap() }
}

fn model(id: &str) -> ModelName {
    format!("local/{id}").parse().unwrap()
}

fn agent_with(name: &str, description: &str, change: impl FnOnce(&mut Agent)) -> Edit {
    let mut agent = Agent::hub(model("chat"));
    agent.definition.description = description.into();
    agent.definition.delegation = Delegation::Listed;
    change(&mut agent);
    Edit::Put(Resource::agent(bound(name), &agent))
}

fn agent(name: &str, description: &str) -> Edit {
    agent_with(name, description, |_| {})
}

fn holder(name: &str, allow: Option<&[&str]>) -> Edit {
    agent_with(name, "", |agent| {
        let allow = allow.map(|tools| tools.iter().map(|tool| tool.to_string()).collect());
        agent.definition.mcp_servers.push(Grant { name: bound("desk").name, allow, ask: Vec::new() });
        agent.bindings.servers.push(bound("desk"));
    })
}

fn desk() -> Edit {
    let tool = |name: &str, description: &str, set_aside: Option<&str>| Tool {
        name: name.into(),
        description: description.into(),
        input_schema: true.into(),
        repeatable: false,
        set_aside: set_aside.map(Into::into),
    };
    let tools = [
        tool("refund", "Returns a payment", None),
        tool("charge", "Takes a payment", None),
        tool("broken", "Loses a payment", Some("its schema is invalid")),
    ];
    Edit::Put(Resource::server(bound("desk"), &tools))
}

fn task(agent: &str, at: i64, input: &str) -> Task {
    Task::new(RunId(at as u128), Timestamp(at), &bound(agent), input, &[])
}

fn handled(agent: &str, at: i64, input: &str) -> Edit {
    Edit::Learn(bound(agent).name, task(agent, at, input))
}

fn graph(edits: impl IntoIterator<Item = Edit>) -> Graph {
    let mut graph = Graph::default();
    graph.apply(edits.into_iter().collect());
    graph
}

fn search(graph: &Graph, text: &str, scope: &Scope) -> Vec<Hit> {
    graph.search(&Query { text, meaning: None, scope, limit: 10 })
}

fn reasons(hits: &[Hit]) -> Vec<(&str, &str)> {
    hits.iter().map(|hit| (&*hit.name, &*hit.why)).collect()
}

fn embed<const N: usize>(graph: &mut Graph, vectors: &[(&str, [f32; N])]) {
    let known: HashMap<_, _> =
        vectors.iter().map(|(text, parts)| (*text, Arc::new(Vector::new(parts)))).collect();
    for shard in graph.shards.iter_mut().map(Arc::make_mut) {
        shard.use_model(Some(&model("small")));
        shard.fill(&known);
    }
}

fn unembedded(graph: &Graph) -> Vec<&str> {
    graph.shards.iter().flat_map(|shard| shard.unembedded()).collect()
}

#[test]
fn a_hit_says_which_words_and_tasks_found_it() {
    let graph = graph([
        agent("billing", "Answers questions about invoices"),
        agent("support", "Helps customers"),
        agent("legal", "Reads contracts"),
        handled("support", 1, "Resend the invoice to Ada"),
    ]);
    let hits = search(&graph, "Where is my invoice?", &AGENTS);
    assert_eq!(reasons(&hits), [("billing", "matches invoice"), ("support", "handled a task with invoice")]);
    assert_eq!(hits[0].description, "Answers questions about invoices");
}

#[test]
fn an_exact_name_comes_first() {
    let graph = graph([agent("it", "Fixes laptops"), agent("refund-refunds", "Refunds refunds"), desk()]);
    let everything = Scope::Kind(None);
    assert_eq!(reasons(&search(&graph, "it", &everything)), [("it", "has this name")]);
    for name in ["refund", "desk__refund"] {
        assert_eq!(search(&graph, name, &everything)[0].name, "desk__refund");
    }
}

#[test]
fn an_agent_is_found_through_what_it_holds_and_nothing_else() {
    let skill = Skill { description: "How to write about a refund".into(), files: Default::default() };
    let graph = graph([
        desk(),
        Edit::Put(Resource::skill(bound("letters"), &skill)),
        holder("all", None),
        holder("clerk", Some(&["refund"])),
        holder("charger", Some(&["charge"])),
        agent_with("writer", "", |agent| agent.bindings.skills.push(bound("letters"))),
    ]);
    let mut hits = search(&graph, "refunding", &AGENTS);
    hits.sort_by(|a, b| a.name.cmp(&b.name));
    let tool = "has the tool desk__refund";
    assert_eq!(reasons(&hits), [("all", tool), ("clerk", tool), ("writer", "has the skill letters")]);
}

#[test]
fn an_agent_outside_the_scope_changes_no_score_and_is_in_no_reason() {
    let boss = || agent_with("boss", "Plans payroll", |agent| agent.bindings.delegates.push(bound("secret")));
    let scope = Scope::Agents(vec![bound("boss").id, bound("clerk").id]);
    let without = graph([boss(), agent("clerk", "Files taxes and payroll")]);
    let with = graph([boss(), agent("clerk", "Files taxes and payroll"), agent("secret", "Payroll taxes")]);
    assert_eq!(search(&with, "payroll taxes", &scope), search(&without, "payroll taxes", &scope));
    assert!(reasons(&search(&with, "taxes", &AGENTS)).contains(&("boss", "delegates to secret")));
    let others = search(&with, "taxes", &Scope::AgentsBut(bound("secret").id));
    assert_eq!(reasons(&others), [("clerk", "matches taxes")]);
}

#[test]
fn only_allowed_tools_that_are_not_set_aside_are_found() {
    let graph = graph([desk(), agent("payments", "Payments")]);
    let tools = |allowed: Option<Vec<String>>| -> Vec<_> {
        let hits = search(&graph, "payment", &Scope::Tools(vec![(bound("desk").id, allowed)]));
        hits.into_iter().map(|hit| format!("{} {}", hit.server.unwrap(), hit.tool.unwrap())).collect()
    };
    assert_eq!(tools(None), ["desk charge", "desk refund"]);
    assert_eq!(tools(Some(vec!["refund".into(), "broken".into()])), ["desk refund"]);
    assert!(tools(Some(Vec::new())).is_empty());
}

#[test]
fn meaning_finds_what_shares_no_word_and_a_new_agent_still_competes() {
    let mut graph = graph([agent("vet", "Animals"), agent("bank", "Money")]);
    embed(&mut graph, &[("vet: Animals", [1.0, 0.1]), ("bank: Money", [0.1, 1.0])]);
    graph.apply(vec![agent("walker", "Walks a dog")]);
    let vector = Vector::new(&[1.0, 0.0]);
    let by = |id| {
        graph.search(&Query { text: "dog", meaning: Some((&model(id), &vector)), scope: &AGENTS, limit: 5 })
    };
    assert_eq!(reasons(&by("small")), [("walker", "matches dog"), ("vet", "close in meaning")]);
    assert_eq!(reasons(&by("another")), [("walker", "matches dog")]);
}

#[test]
fn only_text_that_changed_needs_a_vector() {
    let mut graph = graph([agent("vet", "Animals"), handled("vet", 1, "Ill cat"), handled("vet", 2, " ")]);
    embed(&mut graph, &[("vet: Animals", [1.0, 0.0]), ("Ill cat", [0.0, 1.0])]);
    graph.apply(vec![agent("vet", "Animals"), handled("vet", 3, "Ill cat")]);
    assert!(unembedded(&graph).is_empty());
    graph.apply(vec![agent("vet", "Pets")]);
    assert_eq!(unembedded(&graph), ["vet: Pets"]);
}

#[test]
fn a_name_used_again_inherits_no_task() {
    let mut graph = graph([agent("vet", ""), handled("vet", 1, "Ill cat")]);
    let successor = Bound { id: ResourceId(1), ..bound("vet") };
    graph.apply(vec![Edit::Put(Resource::agent(successor, &Agent::hub(model("chat"))))]);
    assert_eq!(search(&graph, "cat", &AGENTS), []);
}

#[test]
fn history_is_bounded_and_the_same_in_any_order() {
    let names = (0..).map(|n| format!("a{n}")).filter(|name| shard_of(&name.parse().unwrap()) == 0);
    let names: Vec<_> = names.take(100).collect();
    let edit = |n: usize| {
        handled(&names[if n.is_multiple_of(2) { 0 } else { n / 2 % 100 }], n as i64, &(n % 3_000).to_string())
    };
    let at_once = graph((0..4_000).map(edit));
    assert_eq!(at_once.shards[0].history.of(bound(&names[0]).id, None).len(), TASKS_OF_ONE);
    assert_eq!(at_once.shards[0].history.0.len(), TASKS_OF_A_SHARD);

    let mut shuffled = Graph::default();
    for batch in 0..24 {
        shuffled.apply((0..200).map(|n| edit((batch * 200 + n) * 1_237 % 4_000)).collect());
    }
    assert!(shuffled == at_once);
}

#[test]
fn a_shard_reads_back_as_it_was_written() {
    let mut graph = graph([desk(), holder("all", Some(&["refund"])), handled("all", 1, "Pay Ada back")]);
    embed(&mut graph, &[("Pay Ada back", [1.0, 0.5])]);
    for shard in &graph.shards {
        assert_eq!(Shard::decode(&shard.encode().unwrap()).unwrap(), **shard);
    }
}

#[test]
fn a_picture_has_no_edge_to_what_is_gone_or_left_out() {
    let used = task("clerk", 1, "Pay back").helped_by(&bound("desk"), Some("refund"));
    let mut graph = graph([
        desk(),
        holder("clerk", Some(&["refund"])),
        agent_with("boss", "", |agent| agent.bindings.delegates = vec![bound("clerk"), bound("gone")]),
        agent("gone", ""),
        Edit::Learn(bound("desk").name, used),
    ]);
    graph.apply(vec![Edit::Remove(NodeKind::Agent, bound("GONE").name)]);

    let around = graph.picture(Some(&bound("clerk").name), 100).unwrap();
    let edges: Vec<_> = around.edges.iter().map(|edge| (&*edge.from, edge.kind, &*edge.to)).collect();
    let expected = [
        ("agent:clerk", EdgeKind::Grant, "tool:desk__refund"),
        ("agent:boss", EdgeKind::Delegation, "agent:clerk"),
        ("agent:clerk", EdgeKind::Use, "tool:desk__refund"),
        ("server:desk", EdgeKind::Provides, "tool:desk__refund"),
    ];
    assert_eq!((&edges[..], around.truncated), (&expected[..], false));

    let cut = graph.picture(None, 4).unwrap();
    assert_eq!((&cut.nodes, &cut.edges, cut.truncated), (&around.nodes, &around.edges, true));
    assert_eq!(graph.picture(Some(&bound("gone").name), 100), None);
}
