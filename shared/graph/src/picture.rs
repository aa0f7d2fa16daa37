//! The graph as nodes and edges, for people.

use std::collections::{BTreeSet, HashMap};

use oa_domain::graph::{Edge, EdgeKind, Node, NodeKind, Picture};
use oa_domain::text::clip;
use oa_domain::{Name, ResourceId};

use crate::{Graph, Resource, Shard};

/// With these, the largest picture fits in a function's reply.
const DESCRIPTION_BYTES: usize = 160;
const MAX_EDGES: usize = 10_000;

/// A resource, or one of a server's tools.
type Place<'a> = (ResourceId, Option<&'a str>);

struct Dot<'a> {
    kind: NodeKind,
    place: Place<'a>,
    shard: &'a Shard,
    resource: &'a Resource,
    description: &'a str,
}

impl Graph {
    /// At most `limit` nodes: all, or one agent and its neighbours. None when there is no such agent.
    pub fn picture(&self, around: Option<&Name>, limit: usize) -> Option<Picture> {
        let dots = self.dots();
        let mut links = links(&dots);
        let mut shown: Vec<usize> = (0..dots.len()).collect();
        let named: BTreeSet<usize> =
            links.iter().filter(|(kind, ..)| *kind != EdgeKind::Provides).map(|(.., to)| *to).collect();
        shown.sort_by_key(|dot| dots[*dot].kind == NodeKind::Tool && !named.contains(dot));
        if let Some(name) = around {
            let is_it = |dot: &Dot| dot.kind == NodeKind::Agent && dot.resource.bound.name.is(name);
            let centre = dots.iter().position(is_it)?;
            let near = neighbourhood(centre, &links);
            shown.retain(|dot| near.contains(dot));
            shown.sort_by_key(|dot| *dot != centre);
        }
        let too_many = shown.len() > limit;
        let shown: BTreeSet<usize> = shown.into_iter().take(limit).collect();
        links.retain(|(_, from, to)| shown.contains(from) && shown.contains(to));
        let edge = |&(kind, from, to): &Link| Edge { from: dots[from].id(), to: dots[to].id(), kind };
        Some(Picture {
            nodes: shown.iter().map(|dot| dots[*dot].node()).collect(),
            edges: links.iter().take(MAX_EDGES).map(edge).collect(),
            truncated: too_many || links.len() > MAX_EDGES,
            ..Picture::default()
        })
    }

    /// By kind, then by name.
    fn dots(&self) -> Vec<Dot<'_>> {
        let mut dots = Vec::new();
        for (shard, resource) in self.resources() {
            let dot = |kind, tool, description| Dot {
                kind,
                place: (resource.bound.id, tool),
                shard,
                resource,
                description,
            };
            if resource.kind == NodeKind::Server {
                dots.push(dot(NodeKind::Server, None, ""));
            }
            for entry in &resource.entries {
                let kind = if entry.tool.is_some() { NodeKind::Tool } else { resource.kind };
                dots.push(dot(kind, entry.tool.as_deref(), entry.text.description()));
            }
        }
        dots.sort_by_cached_key(|dot| (dot.kind, dot.resource.bound.name.key()));
        dots
    }
}

type Link = (EdgeKind, usize, usize);

/// A link to or from something that is gone is left out.
fn links(dots: &[Dot]) -> BTreeSet<Link> {
    let index: HashMap<Place, usize> = dots.iter().enumerate().map(|(at, dot)| (dot.place, at)).collect();
    let mut links = BTreeSet::new();
    let mut link = |kind, from: Place, to: Place| {
        if let (Some(from), Some(to)) = (index.get(&from), index.get(&to)) {
            links.insert((kind, *from, *to));
        }
    };
    for Dot { place, shard, resource, .. } in dots {
        let grants = &resource.grants;
        for (server, allowed) in &grants.servers {
            match allowed {
                None => link(EdgeKind::Grant, *place, (*server, None)),
                Some(all) => all.iter().for_each(|tool| link(EdgeKind::Grant, *place, (*server, Some(tool)))),
            }
        }
        grants.skills.iter().for_each(|skill| link(EdgeKind::Grant, *place, (*skill, None)));
        grants.delegates.iter().for_each(|agent| link(EdgeKind::Delegation, *place, (*agent, None)));
        if place.1.is_some() {
            link(EdgeKind::Provides, (place.0, None), *place);
        }
        for task in shard.history.of(place.0, place.1) {
            if task.agent != place.0 {
                link(EdgeKind::Use, (task.agent, None), *place);
            }
            task.delegates.iter().for_each(|agent| link(EdgeKind::Use, *place, (*agent, None)));
        }
    }
    links
}

/// What is one edge from `centre`, the tools of its servers, and the servers of its tools.
fn neighbourhood(centre: usize, links: &BTreeSet<Link>) -> BTreeSet<usize> {
    let touching = links.iter().filter(|(_, from, to)| *from == centre || *to == centre);
    let near: BTreeSet<usize> = touching.flat_map(|(_, from, to)| [*from, *to]).chain([centre]).collect();
    let provided = links.iter().filter(|(kind, ..)| *kind == EdgeKind::Provides);
    let provided = provided.filter(|(_, server, tool)| near.contains(server) || near.contains(tool));
    provided.flat_map(|(_, server, tool)| [*server, *tool]).chain(near.iter().copied()).collect()
}

impl Dot<'_> {
    fn name(&self) -> String {
        self.resource.name_of(self.place.1)
    }

    fn id(&self) -> String {
        format!("{}:{}", self.kind, self.name())
    }

    fn node(&self) -> Node {
        Node {
            id: self.id(),
            kind: self.kind,
            name: self.name(),
            description: clip(self.description, DESCRIPTION_BYTES).into(),
            handled: self.shard.history.of(self.place.0, self.place.1).len(),
            delegates_to_team: self.resource.grants.whole_team,
        }
    }
}
