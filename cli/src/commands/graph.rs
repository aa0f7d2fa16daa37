//! `oa graph`.

use std::collections::HashMap;

use clap::{Subcommand, ValueEnum};
use oa_domain::Name;
use oa_domain::graph::{Edge, EdgeKind, Node, NodeKind, Picture, RebuildRequest};

use super::Session;
use crate::error::Result;
use crate::output::{Column, Format, count, elements};
use crate::terminal::{self, ACCENT, BOLD, DIM, PLAIN, Styled, one_line};

#[derive(Subcommand)]
pub enum Graph {
    /// Find the agents, tools and skills that fit a task
    Search {
        team: Name,
        /// A task, or a few words
        #[arg(required = true)]
        query: Vec<String>,
        #[arg(long, value_parser = ["agent", "tool", "skill"])]
        kind: Option<String>,
        /// The most hits [default: 10]
        #[arg(long)]
        limit: Option<u32>,
    },
    /// Show what each agent is granted, delegates to and has used
    Show {
        team: Name,
        /// Only this agent and its neighbours
        #[arg(long)]
        agent: Option<Name>,
        /// The most agents, servers, skills and tools [default: 1000]
        #[arg(long)]
        limit: Option<u32>,
        /// How to draw it, unless -o asks for JSON or YAML
        #[arg(long = "format", value_name = "FORMAT", value_enum, default_value_t)]
        drawing: Drawing,
    },
    /// Have the next drain make the graph again from definitions and runs
    Rebuild {
        team: Name,
        /// Also pay to embed every description and task again
        #[arg(long)]
        embed_again: bool,
    },
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Drawing {
    #[default]
    Text,
    Mermaid,
}

const HITS: [Column; 4] = [("KIND", "/kind"), ("NAME", "/name"), ("SCORE", "/score"), ("WHY", "/why")];
const DESCRIPTION_WIDTH: usize = 72;
/// A server's tools beyond these are only counted in text.
const TOOLS_LISTED: usize = 12;

impl Graph {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::Search { team, query, kind, limit } => {
                let route = session.team(&team)?.at("graph").at("search").with("q", query.join(" "));
                let reply = route.with_some("kind", kind).with_some("limit", limit).get().await?;
                reply["warning"].as_str().into_iter().for_each(terminal::warn);
                session.format.list(elements(&reply["items"]), &HITS, "nothing fits; try other words")
            }
            Self::Show { team, agent, limit, drawing } => {
                let route = session.team(&team)?.at("graph").with_some("agent", agent);
                let reply = route.with_some("limit", limit).get().await?;
                if session.format != Format::Table {
                    return session.format.one(&reply);
                }
                let picture: Picture = serde_json::from_value(reply)?;
                if picture.truncated {
                    terminal::warn("this is only part of the graph; raise --limit, or choose an --agent");
                }
                if picture.nodes.is_empty() {
                    terminal::note("the team has no agents, servers or skills yet");
                }
                match drawing {
                    Drawing::Text => outline(&picture).print(),
                    Drawing::Mermaid => terminal::print(mermaid(&picture)),
                }
            }
            Self::Rebuild { team, embed_again } => {
                let route = session.team(&team)?.at("graph").at("rebuild");
                let reply = route.post(&RebuildRequest { embed_again }).await?;
                session.format.changed(&reply, format!("the next drain will rebuild the graph of {team}"))
            }
        }
    }
}

fn verb(kind: EdgeKind) -> &'static str {
    match kind {
        EdgeKind::Grant => "has",
        EdgeKind::Delegation => "delegates to",
        EdgeKind::Use => "used",
        EdgeKind::Provides => "provides",
    }
}

/// Each agent, server and skill, with a line for each kind of edge that leaves it.
fn outline(picture: &Picture) -> Styled {
    let mut leaving: HashMap<&str, Vec<&Edge>> = HashMap::new();
    picture.edges.iter().for_each(|edge| leaving.entry(&edge.from).or_default().push(edge));
    let mut text = Styled::default();
    for node in picture.nodes.iter().filter(|node| node.kind != NodeKind::Tool) {
        text = text.then(DIM, format!("{} ", node.kind)).then(BOLD, &node.name);
        if !node.description.is_empty() {
            text = text.then(PLAIN, format!(": {}", one_line(&node.description, DESCRIPTION_WIDTH)));
        }
        let mut facts =
            Vec::from_iter(node.delegates_to_team.then(|| ("delegates to", "the whole team".into())));
        for edges in leaving.get(&*node.id).into_iter().flat_map(|all| all.chunk_by(|a, b| a.kind == b.kind))
        {
            let listed = if edges[0].kind == EdgeKind::Provides { TOOLS_LISTED } else { edges.len() };
            let mut targets =
                Vec::from_iter(edges.iter().take(listed).map(|edge| edge.to.replacen(':', " ", 1)));
            targets.extend((edges.len() > listed).then(|| format!("and {} more", edges.len() - listed)));
            facts.push((verb(edges[0].kind), targets.join(", ")));
        }
        facts.extend((node.handled > 0).then(|| ("handled", count(node.handled, "recent task"))));
        for (label, fact) in facts {
            text = text.line().then(ACCENT, format!("  {label} ")).then(PLAIN, fact);
        }
        text = text.line();
    }
    text
}

/// Labels are names alone, so no description can be read as Mermaid.
fn mermaid(picture: &Picture) -> String {
    let numbers: HashMap<&str, usize> = picture.nodes.iter().map(|node| &*node.id).zip(0..).collect();
    let node = |(number, Node { kind, name, delegates_to_team, .. }): (usize, &Node)| {
        // Mermaid reads a label as Markdown, where a pair of underscores is emphasis.
        let name = name.replace('_', "#95;");
        let (open, close) = match kind {
            NodeKind::Agent => ("([", "])"),
            NodeKind::Server => ("[(", ")]"),
            NodeKind::Skill => ("{{", "}}"),
            NodeKind::Tool => ("[", "]"),
        };
        let team = format!("\n  n{number} -- delegates to --> team((\"the whole team\"))");
        format!("  n{number}{open}\"{name}\"{close}{}", if *delegates_to_team { &team } else { "" })
    };
    let edge = |edge: &Edge| {
        let arrow = match edge.kind {
            EdgeKind::Provides => "---".into(),
            EdgeKind::Use => "-. used .->".into(),
            kind => format!("-- {} -->", verb(kind)),
        };
        Some(format!("  n{} {arrow} n{}", numbers.get(&*edge.from)?, numbers.get(&*edge.to)?))
    };
    let lines = picture.nodes.iter().enumerate().map(node).chain(picture.edges.iter().filter_map(edge));
    Vec::from_iter(["flowchart LR".into()].into_iter().chain(lines)).join("\n")
}
