//! Keeps the few of many designs that could still turn out best.

use primitives::Resources;

/// A design's size: its shares of the budget, added up.
pub fn size(cost: Resources, budget: Resources) -> f64 {
    cost.zip(budget, |used, allowed| used / allowed.max(0.5))
        .named()
        .iter()
        .map(|(_, share)| share)
        .sum()
}

/// At most about `most` of the items that no other beats on LUTs, DSPs and RAM at once, smallest
/// first. Those kept are spread along the front, and include the leanest in each resource.
pub fn front<T>(
    items: Vec<T>,
    cost: impl Fn(&T) -> Resources,
    budget: Resources,
    most: usize,
) -> Vec<T> {
    let mut items: Vec<_> = items
        .into_iter()
        .map(|item| (cost(&item), item))
        .map(|(cost, item)| (size(cost, budget), cost, item))
        .collect();
    items.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut kept: Vec<(Resources, T)> = Vec::new();
    for (_, cost, item) in items {
        let beats = |(other, _): &(Resources, T)| {
            other.lut <= cost.lut && other.dsp <= cost.dsp && other.bram <= cost.bram
        };
        if !kept.iter().any(beats) {
            kept.push((cost, item));
        }
    }
    let leanest =
        [|cost: Resources| cost.lut, |cost: Resources| cost.dsp, |cost: Resources| cost.bram]
            .map(|of| (0..kept.len()).min_by(|&a, &b| of(kept[a].0).total_cmp(&of(kept[b].0))));
    // Dense near the smallest, sparse among those that only a tight budget would call for.
    let (count, half) = (kept.len(), most / 2);
    let stride = count.saturating_sub(half).div_ceil(half).max(1);
    let is_kept =
        |n: usize| n < half || (n - half).is_multiple_of(stride) || leanest.contains(&Some(n));
    kept.into_iter().enumerate().filter(|&(n, _)| is_kept(n)).map(|(_, (_, item))| item).collect()
}
