//! Holding trials that run side by side to one `--max-cost`.

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::AT_ONCE;
use crate::error::Result;
use crate::output::dollars;
use crate::terminal;

/// A trial may cost this many times what is expected of it, before it is cut short for the others' sake.
const MARGIN: f64 = 4.0;

/// Gives each item's result, in order, and what they cost. `work` is told the most that it may spend, and says what it did.
///
/// With nothing left it is told 0, and can still do what is free.
pub async fn spend_on<'a, I, T>(
    items: &'a [I],
    most: Option<f64>,
    expected: impl Fn(&I) -> f64,
    work: impl AsyncFn(&'a I, Option<f64>) -> Result<(T, f64)>,
) -> Result<(Vec<T>, f64)> {
    let (mut waiting, mut working) = (items.iter().enumerate().peekable(), FuturesUnordered::new());
    let (mut results, mut spent, mut reserved, work) = (Vec::new(), 0.0, 0.0, &work);
    loop {
        while let Some((index, item)) = waiting.peek().copied().filter(|_| working.len() < AT_ONCE) {
            let left = most.map(|most| f64::max(most - spent - reserved, 0.0));
            let wanted = most.map(|most| {
                if spent < most { f64::max(expected(item) * MARGIN, most / AT_ONCE as f64) } else { 0.0 }
            });
            if wanted > left && !working.is_empty() {
                break;
            }
            let allowed = left.zip(wanted).map(|(left, wanted)| left.min(wanted));
            reserved += allowed.unwrap_or_default();
            waiting.next();
            working.push(async move { (index, allowed, work(item, allowed).await) });
        }
        let Some((index, allowed, done)) = working.next().await else { break };
        let (result, cost) = done?;
        reserved -= allowed.unwrap_or_default();
        spent += cost;
        results.push((index, result));
        terminal::progress(format!("{} of {}, for {}", results.len(), items.len(), dollars(spent)));
    }
    terminal::progress("");
    results.sort_by_key(|(index, _)| *index);
    Ok((results.into_iter().map(|(_, result)| result).collect(), spent))
}
