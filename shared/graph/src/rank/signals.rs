//! How well each row fits a query by its words and by its meaning, from 0 to 1 for the best.

use super::Row;
use crate::Vector;
use crate::words::Term;

/// BM25's `k1` and `b`.
const SATURATION: f32 = 2.0;
const LENGTH_PENALTY: f32 = 0.75;
/// What a past task counts for beside a description, in words and in meaning alike.
const TASK_WEIGHT: f32 = 0.5;
const SIEVE: usize = 4_096;

/// BM25F over two fields: the name with the description, and the tasks handled. `terms` is sorted.
///
/// It scans the rows, since an inverted index would count what the caller may not reach.
pub(super) fn words(rows: &[Row], terms: &[Term]) -> Vec<f32> {
    let mut sieve = [false; SIEVE];
    terms.iter().for_each(|term| sieve[*term as usize % SIEVE] = true);
    let own_length = |row: &Row| row.entry.text.terms.len();
    let task_length = |row: &Row| row.tasks.iter().map(|task| task.text.terms.len()).sum::<usize>();
    let (usual_own, usual_tasks) = (usual(rows.iter().map(own_length)), usual(rows.iter().map(task_length)));

    let (mut matches, mut rows_with) = (Vec::new(), vec![0.0; terms.len()]);
    let (mut counts, mut met) = (vec![0.0; terms.len()], Vec::new());
    for (at, row) in rows.iter().enumerate() {
        let mut count = |text: &[Term], weight: f32| {
            let passed = text.iter().filter(|term| sieve[**term as usize % SIEVE]);
            for slot in passed.filter_map(|term| terms.binary_search(term).ok()) {
                if counts[slot] == 0.0 {
                    met.push(slot);
                }
                counts[slot] += weight;
            }
        };
        count(&row.entry.text.terms, 1.0 / dilution(own_length(row), usual_own));
        let weight = TASK_WEIGHT / dilution(task_length(row), usual_tasks);
        row.tasks.iter().for_each(|task| count(&task.text.terms, weight));
        for slot in met.drain(..) {
            rows_with[slot] += 1.0;
            matches.push((at, slot, std::mem::take(&mut counts[slot])));
        }
    }

    let rarity = |with: &f32| ((rows.len() as f32 - with + 0.5) / (with + 0.5)).ln_1p();
    let rarities: Vec<f32> = rows_with.iter().map(rarity).collect();
    let mut scores = vec![0.0; rows.len()];
    for (at, slot, count) in matches {
        scores[at] += rarities[slot] * count / (count + SATURATION);
    }
    let best = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    scores.into_iter().map(|score| score / best).collect()
}

/// The mean length of the fields that are not empty.
fn usual(lengths: impl Iterator<Item = usize>) -> f32 {
    let (count, total) =
        lengths.filter(|length| *length > 0).fold((0, 0), |(n, sum), one| (n + 1, sum + one));
    total.max(1) as f32 / count.max(1) as f32
}

fn dilution(length: usize, usual: f32) -> f32 {
    1.0 - LENGTH_PENALTY + LENGTH_PENALTY * length as f32 / usual
}

/// The cosine with the centre of each row's description and tasks; none for a row not yet embedded.
///
/// Models differ in the cosine that they give unrelated texts, so 0 is the rows' mean.
pub(super) fn meaning(rows: &[Row], query: &Vector) -> Vec<Option<f32>> {
    let mut scratch = Vec::new();
    let cosine = |row: &Row| {
        let own = row.entry.text.vector.as_deref().filter(|_| row.embedded)?;
        if row.tasks.is_empty() {
            return query.cosine(own);
        }
        let tasks = row.tasks.iter().filter_map(|task| Some((TASK_WEIGHT, task.text.vector.as_deref()?)));
        query.cosine_with_sum(tasks.chain([(1.0, own)]), &mut scratch)
    };
    let cosines: Vec<_> = rows.iter().map(cosine).collect();
    let known = || cosines.iter().flatten().map(|cosine| f64::from(*cosine));
    let (mean, best) = (known().sum::<f64>() / known().count() as f64, known().fold(f64::MIN, f64::max));
    let scaled = |cosine: f32| match best - mean {
        spread if spread > 1e-6 => ((f64::from(cosine) - mean) / spread).max(0.0) as f32,
        _ => cosine.clamp(0.0, 1.0),
    };
    cosines.iter().map(|cosine| cosine.map(scaled)).collect()
}
