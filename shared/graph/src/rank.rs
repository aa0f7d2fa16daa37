//! Search: narrow to the scope, score each thing alone, then let agents borrow from what they hold.

mod signals;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use oa_domain::ResourceId;
use oa_domain::graph::{Hit, Kind, NodeKind};
use oa_domain::model::ModelName;
use oa_domain::tool::offered_name;

use crate::resource::Entry;
use crate::words::{self, Term};
use crate::{Graph, Resource, Task, Vector};

/// The share of a score that meaning gives, where there are embeddings. Words give the rest.
const MEANING_SHARE: f32 = 0.7;
/// The share of its best tool's or skill's score that an agent borrows, and of its best delegate's.
const HELD_SHARE: f32 = 0.5;
const DELEGATE_SHARE: f32 = 0.25;
const WORDS_IN_A_REASON: usize = 6;

/// What a search may find.
#[derive(Debug, Clone, PartialEq)]
pub enum Scope {
    /// Everything of one kind, or of every kind.
    Kind(Option<Kind>),
    Agents(Vec<ResourceId>),
    AgentsBut(ResourceId),
    /// Servers, each with its allowed tools when that is not all of them.
    Tools(Vec<(ResourceId, Option<Vec<String>>)>),
}

impl Scope {
    fn covers(&self, resource: &Resource) -> bool {
        let id = resource.bound.id;
        match self {
            Self::Kind(kind) => kind.is_none_or(|kind| kind == kind_of(resource)),
            Self::Agents(agents) => resource.kind == NodeKind::Agent && agents.contains(&id),
            Self::AgentsBut(agent) => resource.kind == NodeKind::Agent && *agent != id,
            Self::Tools(servers) => servers.iter().any(|(server, _)| *server == id),
        }
    }

    /// None when all of a covered resource is in scope.
    fn allowed_tools(&self, resource: &Resource) -> Option<HashSet<&str>> {
        let Self::Tools(servers) = self else { return None };
        let (_, allowed) = servers.iter().find(|(server, _)| *server == resource.bound.id)?;
        Some(allowed.as_ref()?.iter().map(String::as_str).collect())
    }
}

pub struct Query<'a> {
    pub text: &'a str,
    /// The text's vector and the model that made it.
    pub meaning: Option<(&'a ModelName, &'a Vector)>,
    pub scope: &'a Scope,
    pub limit: usize,
}

/// An agent, tool or skill that takes part in a search.
struct Row<'a> {
    resource: &'a Resource,
    entry: &'a Entry,
    tasks: &'a [Arc<Task>],
    /// False for one that is here only because an agent in scope holds it.
    in_scope: bool,
    /// Its vectors are from the query's model.
    embedded: bool,
}

struct Scored {
    row: usize,
    score: f32,
    /// The neighbour that lent the most.
    through: Option<usize>,
}

impl Graph {
    /// Best first. Ties go by name, so that equal graphs give equal answers.
    pub fn search(&self, query: &Query) -> Vec<Hit> {
        let rows = self.rows(query);
        let mut words: Vec<(&str, Term)> = words::words(query.text).collect();
        let mut terms = BTreeSet::new();
        words.retain(|(_, term)| terms.insert(*term));

        let by_words = signals::words(&rows, &Vec::from_iter(terms));
        let by_meaning = query.meaning.map(|(_, vector)| signals::meaning(&rows, vector));
        let meaning = |row: usize| by_meaning.as_ref().and_then(|all| all[row]);
        let alone = |row: usize| match meaning(row) {
            Some(meaning) => MEANING_SHARE * meaning + (1.0 - MEANING_SHARE) * by_words[row],
            None => by_words[row],
        };
        let mut scored = with_neighbours(&rows, &(0..rows.len()).map(alone).collect::<Vec<_>>());
        let named = |scored: &Scored| rows[scored.row].is_named(query.text.trim());
        scored.iter_mut().filter(|scored| named(scored)).for_each(|scored| scored.score = 1.0);
        scored.retain(|scored| scored.score > 0.0);

        let order = |a: &Scored, b: &Scored| {
            let tie = |one: &Scored| (!named(one), rows[one.row].place());
            b.score.total_cmp(&a.score).then_with(|| tie(a).cmp(&tie(b)))
        };
        if scored.len() > query.limit {
            scored.select_nth_unstable_by(query.limit, order);
            scored.truncate(query.limit);
        }
        scored.sort_by(order);

        let hit = |scored: &Scored| {
            let row = &rows[scored.row];
            let mut reasons = Vec::from_iter(named(scored).then(|| "has this name".to_owned()));
            reasons.extend(row.word_reasons(&words));
            reasons.extend(
                meaning(scored.row).filter(|meaning| *meaning > 0.0).map(|_| "close in meaning".into()),
            );
            reasons.extend(scored.through.map(|neighbour| rows[neighbour].as_neighbour()));
            row.hit(scored.score, reasons.join("; "))
        };
        scored.iter().map(hit).collect()
    }

    fn rows<'a>(&'a self, query: &Query) -> Vec<Row<'a>> {
        let scope = query.scope;
        let covered = self.resources().filter(|(_, resource)| scope.covers(resource));
        let held: HashSet<&ResourceId> = covered
            .flat_map(|(_, agent)| agent.grants.servers.iter().map(|(id, _)| id).chain(&agent.grants.skills))
            .collect();
        let mut rows = Vec::new();
        for (shard, resource) in self.resources() {
            let in_scope = scope.covers(resource);
            if !in_scope && !held.contains(&resource.bound.id) {
                continue;
            }
            let embedded = query.meaning.is_some_and(|(model, _)| shard.model() == Some(model));
            let allowed = scope.allowed_tools(resource);
            for entry in &resource.entries {
                let tool = entry.tool.as_deref();
                if allowed.as_ref().is_none_or(|allowed| tool.is_some_and(|tool| allowed.contains(tool))) {
                    let tasks = shard.history.of(resource.bound.id, tool);
                    rows.push(Row { resource, entry, tasks, in_scope, embedded });
                }
            }
        }
        rows
    }
}

/// The rows in scope. A neighbour closes part of the gap to 1, so it never outweighs a perfect fit.
fn with_neighbours(rows: &[Row], alone: &[f32]) -> Vec<Scored> {
    // A resource's rows are together, and all present wherever there is an agent to hold it.
    let mut first_and_best: HashMap<ResourceId, (usize, usize)> = HashMap::with_capacity(rows.len());
    for (at, row) in rows.iter().enumerate() {
        let (_, best) = first_and_best.entry(row.resource.bound.id).or_insert((at, at));
        if alone[at] > alone[*best] {
            *best = at;
        }
    }
    let best_of = |id: &ResourceId| first_and_best.get(id).map(|(_, best)| *best);
    let score = |(at, row): (usize, &Row)| {
        let (mut lent, mut through) = (0.0, None);
        let mut offer = |share: f32, neighbour: Option<usize>| {
            if let Some(offered) = neighbour.map(|row| share * alone[row]).filter(|offered| *offered > lent) {
                (lent, through) = (offered, neighbour);
            }
        };
        let grants = &row.resource.grants;
        for (server, allowed) in &grants.servers {
            let Some(&(first, best)) = first_and_best.get(server) else { continue };
            let Some(allowed) = allowed else {
                offer(HELD_SHARE, Some(best));
                continue;
            };
            for tool in allowed {
                offer(HELD_SHARE, rows[first].resource.position(tool).map(|tool| first + tool));
            }
        }
        grants.skills.iter().for_each(|skill| offer(HELD_SHARE, best_of(skill)));
        for delegate in grants.delegates.iter().filter(|delegate| **delegate != row.resource.bound.id) {
            offer(DELEGATE_SHARE, best_of(delegate));
        }
        Scored { row: at, score: alone[at] + (1.0 - alone[at]) * lent, through }
    };
    rows.iter().enumerate().filter(|(_, row)| row.in_scope).map(score).collect()
}

fn kind_of(resource: &Resource) -> Kind {
    match resource.kind {
        NodeKind::Agent => Kind::Agent,
        NodeKind::Skill => Kind::Skill,
        NodeKind::Server | NodeKind::Tool => Kind::Tool,
    }
}

impl Row<'_> {
    fn name(&self) -> String {
        let name = &self.resource.bound.name;
        self.entry.tool.as_ref().map_or_else(|| name.to_string(), |tool| offered_name(name, tool))
    }

    fn place(&self) -> impl Ord {
        (self.resource.kind, &self.resource.bound.name, &self.entry.tool)
    }

    /// A tool is named with or without its server.
    fn is_named(&self, text: &str) -> bool {
        let name = &self.resource.bound.name;
        let Some(tool) = &self.entry.tool else { return name.is(text) };
        let server = text.strip_suffix(tool.as_str()).and_then(|start| start.strip_suffix("__"));
        tool.eq_ignore_ascii_case(text) || server.is_some_and(|server| name.is(server))
    }

    fn word_reasons(&self, words: &[(&str, Term)]) -> impl Iterator<Item = String> {
        let listed = |has: &dyn Fn(&Term) -> bool| {
            let found = words.iter().filter(|(_, term)| has(term)).take(WORDS_IN_A_REASON);
            Some(found.map(|(word, _)| *word).collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
        };
        let own = listed(&|term| self.entry.text.terms.contains(term)).map(|list| format!("matches {list}"));
        let alike =
            self.tasks.iter().filter(|task| words.iter().any(|(_, term)| task.text.terms.contains(term)));
        let handled = listed(&|term| self.tasks.iter().any(|task| task.text.terms.contains(term)));
        own.into_iter().chain(handled.map(|list| match alike.count() {
            1 => format!("handled a task with {list}"),
            count => format!("handled {count} tasks with {list}"),
        }))
    }

    fn as_neighbour(&self) -> String {
        match kind_of(self.resource) {
            Kind::Agent => format!("delegates to {}", self.name()),
            kind => format!("has the {kind} {}", self.name()),
        }
    }

    fn hit(&self, score: f32, why: String) -> Hit {
        Hit {
            kind: kind_of(self.resource),
            name: self.name(),
            description: self.entry.text.description().into(),
            score: (f64::from(score) * 1e4).round() / 1e4,
            why,
            server: self.entry.tool.as_ref().map(|_| self.resource.bound.name.clone()),
            tool: self.entry.tool.clone(),
        }
    }
}
