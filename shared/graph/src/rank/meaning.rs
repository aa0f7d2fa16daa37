//! How well each candidate fits a query by its embeddings, from 0 to 1 for the best.

use super::corpus::Candidate;
use crate::Vector;
use crate::centre::Centre;
use crate::score::{self, mean};

/// A specialist's tasks all lie close together, so a query must be closer to count as one of them
/// than it need be to a generalist's: by this share of its likeness above the usual.
const SPECIALIST_HANDICAP: f32 = 0.5;

/// A candidate that has vectors from the query's model.
struct Embedded<'a> {
    /// The query's cosine with its description.
    described: f32,
    centre: Option<&'a Centre>,
    /// The query's closeness to that centre.
    closeness: Option<f32>,
}

/// What is usual among the candidates.
struct Usual {
    described: f32,
    likeness: f32,
    /// Near 0 where most have no past tasks, and near 1 where all have many.
    trust: f32,
}

/// None for a candidate that is not embedded yet. The candidates' mean scores 0.
pub(super) fn scores<'a>(candidates: &[Candidate<'a>], query: &Vector) -> Vec<Option<f32>> {
    let embedded = |one: &Candidate<'a>| {
        let (pack, centre) = (one.vectors?, one.row.centre.as_ref());
        let described = pack.cosine(query, one.row.vector.as_ref()?)?;
        Some(Embedded {
            described,
            centre,
            closeness: centre.and_then(|centre| centre.closeness(query, pack)),
        })
    };
    let all: Vec<_> = candidates.iter().map(embedded).collect();
    let known = || all.iter().flatten();
    let usual = Usual {
        described: mean(known().map(|one| (one.described, 1.0))),
        likeness: mean(known().filter_map(|one| one.centre).map(|centre| (centre.likeness, centre.tasks))),
        trust: mean(known().map(|one| (one.centre.map_or(0.0, Centre::trust), 1.0))),
    };
    let best_idle = known().filter(|one| one.centre.is_none()).map(|one| one.described).reduce(f32::max);
    let fit = |one: &Embedded| one.with_tasks(&usual, best_idle).unwrap_or(one.described);
    let fits: Vec<_> = all.iter().map(|one| one.as_ref().map(fit)).collect();
    score::above(mean(fits.iter().flatten().map(|fit| (*fit, 1.0))), &fits)
}

impl Embedded<'_> {
    /// A tool's tasks are whole runs, and say little about the tool, so the description is a floor.
    /// It gives way only to tasks that agree with it, and only as far as rivals have tasks too. Trust
    /// is below 1, so a lead over the best description without tasks is never all lost.
    fn with_tasks(&self, usual: &Usual, best_idle: Option<f32>) -> Option<f32> {
        let centre = self.centre?;
        let handicap = SPECIALIST_HANDICAP * centre.trust() * (centre.likeness - usual.likeness);
        let lead = best_idle.map(|idle| self.described - idle).filter(|lead| *lead >= 0.0);
        let give = (centre.agreement - usual.described).max(0.0).min(lead.unwrap_or(f32::INFINITY));
        let floor = self.described - usual.trust * give;
        Some(floor.max(self.closeness? - handicap))
    }
}
