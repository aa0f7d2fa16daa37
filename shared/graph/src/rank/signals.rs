//! How well each candidate fits a query by its words and its neighbours, from 0 to 1 for the best.

use std::collections::HashMap;

use super::corpus::{Candidate, Corpus};
use crate::history::TASK_WEIGHT;
use crate::index::{Key, Link};
use crate::score::Bm25;
use crate::words::Term;

const BM25: Bm25 = Bm25 { saturation: 2.0, length_penalty: 0.75 };
/// The share of its best tool's or skill's score that an agent borrows, and of its best delegate's.
const HELD_SHARE: f32 = 0.5;
const DELEGATE_SHARE: f32 = 0.25;

/// BM25F over two fields: the name with the description, and the tasks handled.
pub(super) fn words(corpus: &Corpus, terms: impl Iterator<Item = Term>) -> Vec<f32> {
    let all = &corpus.candidates;
    let weights =
        |field: usize, weight| BM25.weights(all.iter().map(|one| one.row.lengths[field] as f32), weight);
    let (described, handled) = (weights(0, 1.0), weights(1, TASK_WEIGHT));
    let weighted = |(at, [in_description, in_tasks]): (usize, [u16; 2])| {
        (at, f32::from(in_description) * described[at] + f32::from(in_tasks) * handled[at])
    };
    BM25.scores(all.len(), terms.map(|term| corpus.postings(term).into_iter().map(weighted)))
}

/// For each candidate, the neighbour that lends it most of its own score, and how much.
pub(super) fn neighbours(candidates: &[Candidate], alone: &[f32]) -> Vec<Option<(usize, f32)>> {
    let mut best: HashMap<Key, usize> = HashMap::with_capacity(candidates.len());
    for (at, candidate) in candidates.iter().enumerate().filter(|(at, _)| alone[*at] > 0.0) {
        for key in candidate.row.keys {
            let best = best.entry(key).or_insert(at);
            *best = if alone[at] > alone[*best] { at } else { *best };
        }
    }
    let offer = |link: &Link| {
        let (key, share) = match link {
            Link::Holds(key) => (key, HELD_SHARE),
            Link::DelegatesTo(key) => (key, DELEGATE_SHARE),
        };
        best.get(key).map(|neighbour| (*neighbour, share * alone[*neighbour]))
    };
    let best_offer = |(at, candidate): (usize, &Candidate)| {
        let offers = candidate.links.iter().filter_map(offer).filter(|(neighbour, _)| *neighbour != at);
        offers.max_by(|(_, a), (_, b)| a.total_cmp(b))
    };
    candidates.iter().enumerate().map(best_offer).collect()
}
