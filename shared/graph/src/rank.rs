//! Search: narrow to the scope, score each thing alone, then let agents borrow from their neighbours.

mod corpus;
mod meaning;
mod signals;

use std::collections::HashSet;

use oa_domain::graph::{Hit, Kind};
use oa_domain::model::ModelName;

use crate::words::{self, Term};
use crate::{Graph, Vector, index, score};
use corpus::{Candidate, Corpus};

pub use corpus::Scope;

/// The share of a score that meaning gives, where there are embeddings. Words give the rest.
const MEANING_SHARE: f32 = 0.7;
const WORDS_IN_A_REASON: usize = 6;

pub struct Query<'a> {
    pub text: &'a str,
    /// The text's vector and the model that made it.
    pub meaning: Option<(&'a ModelName, &'a Vector)>,
    pub scope: &'a Scope,
    pub limit: usize,
}

impl Graph {
    /// Best first. Ties go by name, so that equal graphs give equal answers.
    pub fn search(&self, query: &Query) -> Vec<Hit> {
        let corpus = Corpus::new(self, query);
        let all = &corpus.candidates;
        let mut seen = HashSet::new();
        let words: Vec<(&str, Term)> =
            words::words(query.text).filter(|(_, term)| seen.insert(*term)).collect();

        let by_words = signals::words(&corpus, words.iter().map(|(_, term)| *term));
        let by_meaning =
            query.meaning.map_or(vec![None; all.len()], |(_, vector)| meaning::scores(all, vector));
        let alone = score::blend(&by_words, &by_meaning, MEANING_SHARE);
        let borrowed = signals::neighbours(all, &alone);
        let name = index::name_key(query.text.trim());
        let is_named = |at: usize| all[at].row.names.contains(&name);
        let score = |at: usize| match borrowed[at] {
            _ if is_named(at) => 1.0,
            Some((_, lent)) => score::helped(alone[at], lent),
            None => alone[at],
        };

        let scored = (0..all.len()).filter(|at| all[*at].in_scope).map(|at| (at, score(at)));
        let best = score::best(scored, query.limit, |at| (!is_named(at), all[at].place()));

        let hit = |(at, score): (usize, f32)| {
            let mut reasons = Vec::from_iter(is_named(at).then(|| "has this name".to_owned()));
            reasons.extend(all[at].word_reasons(&words));
            reasons
                .extend(by_meaning[at].filter(|meaning| *meaning > 0.0).map(|_| "close in meaning".into()));
            reasons.extend(borrowed[at].map(|(neighbour, _)| all[neighbour].as_neighbour()));
            all[at].hit(score, reasons.join("; "))
        };
        best.into_iter().map(hit).collect()
    }
}

impl Candidate<'_> {
    fn tool(&self) -> Option<&str> {
        self.row.entry().tool.as_deref()
    }

    fn name(&self) -> String {
        self.row.resource.name_of(self.tool())
    }

    fn place(&self) -> impl Ord {
        (self.row.kind, &self.row.resource.bound.name, self.tool())
    }

    fn word_reasons(&self, words: &[(&str, Term)]) -> impl Iterator<Item = String> {
        let listed = |has: &dyn Fn(&Term) -> bool| {
            let found = words.iter().filter(|(_, term)| has(term)).take(WORDS_IN_A_REASON);
            Some(found.map(|(word, _)| *word).collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
        };
        let own = listed(&|term| self.row.entry().text.terms.contains(term));
        let tasks = self.shard.history.of(self.row.id, self.tool());
        let alike = tasks.iter().filter(|task| words.iter().any(|(_, term)| task.text.terms.contains(term)));
        let handled = listed(&|term| tasks.iter().any(|task| task.text.terms.contains(term)));
        own.map(|list| format!("matches {list}")).into_iter().chain(handled.map(|list| match alike.count() {
            1 => format!("handled a task with {list}"),
            count => format!("handled {count} tasks with {list}"),
        }))
    }

    fn as_neighbour(&self) -> String {
        match self.row.kind {
            Kind::Agent => format!("delegates to {}", self.name()),
            kind => format!("has the {kind} {}", self.name()),
        }
    }

    fn hit(&self, score: f32, why: String) -> Hit {
        Hit {
            kind: self.row.kind,
            name: self.name(),
            description: self.row.entry().text.description().into(),
            score: (f64::from(score) * 1e4).round() / 1e4,
            why,
            server: self.tool().map(|_| self.row.resource.bound.name.clone()),
            tool: self.tool().map(Into::into),
        }
    }
}
