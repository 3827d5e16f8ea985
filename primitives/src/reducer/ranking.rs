//! One lane of a reducer that keeps the few greatest of its terms, or where they lay.

use hdl::{Builder, Expr, Module, Result, bits_for, cat};

use super::Reducer;
use crate::parts::counter::Counter;
use crate::parts::tree;
use crate::{Resources, Site};

/// The comparisons that [`merge`] makes of lists of these lengths.
fn comparisons(a: usize, b: usize, count: usize) -> usize {
    let at = |rank: usize| {
        let pairs = (0..rank).filter(|&i| i < a && rank - 1 - i < b).count();
        2 * pairs + usize::from(rank < a) + usize::from(rank < b) - 1
    };
    (0..count.min(a + b)).map(at).sum()
}

/// The greatest `count` of two lists, each with its greatest first. The one at a rank is the most
/// that any share of the ranks so far between the lists can promise.
fn merge(m: &mut Builder, name: &str, a: &[Expr], b: &[Expr], count: usize) -> Vec<Expr> {
    let at = |rank: usize| {
        let mut options: Vec<_> =
            [a, b].iter().filter_map(|list| list.get(rank)).cloned().collect();
        for (i, x) in a.iter().take(rank).enumerate() {
            if let Some(y) = b.get(rank - 1 - i) {
                options
                    .push(m.wire(&format!("{name}_{rank}_less{i}"), x.less_than(y).select(x, y)));
            }
        }
        let first = options.swap_remove(0);
        options.iter().enumerate().fold(first, |best, (n, option)| {
            m.wire(&format!("{name}_{rank}_best{n}"), tree::greater(&best, option))
        })
    };
    (0..count.min(a.len() + b.len())).map(at).collect()
}

impl Reducer {
    fn place_bits(self, places: bool) -> usize {
        if places { bits_for(self.terms * self.steps - 1) } else { 0 }
    }

    pub(super) fn ranking_cost(self, count: usize, places: bool) -> Resources {
        let bits = self.term.bits + self.place_bits(places);
        let merges = (0..tree::levels(self.terms)).map(|level| {
            let length = count.min(1 << level);
            (self.terms.div_ceil(1 << level) / 2, [length, length])
        });
        let running = (self.steps > 1).then_some((1, [count, count.min(self.terms)]));
        let cost = |(nodes, [a, b]): (usize, [usize; 2])| {
            Resources::logic(comparisons(a, b, count) * 2 * bits, count.min(a + b) * bits) * nodes
        };
        merges.chain(running).map(cost).sum::<Resources>()
            + Resources::logic(self.place_bits(places) * self.terms, count * self.result.bits)
    }

    pub(super) fn ranking(self, site: &Site, count: usize, places: bool) -> Result<Module> {
        let purpose = format!(
            "One lane's {count} greatest terms{}, greatest first.",
            if places {
                ", by their places. Of equal ones, the earlier counts as greater"
            } else {
                ""
            }
        );
        let mut m = site.module(&purpose, &[]);
        let flags = self.lane_flags(&mut m);
        let terms = m.input("terms", self.terms * self.term.bits);
        let result = m.output("result", count * self.result.bits);

        m.section(
            "Unsigned keys that order as the terms do. Any place is inverted below its term.",
        );
        let (place_bits, sign) = (self.place_bits(places), -self.term.min());
        let arriving =
            if places && self.steps > 1 { m.input("arriving", 1) } else { Expr::bool(false) };
        let turns = if places { self.steps } else { 1 };
        let first = Counter::strided(&mut m, "first", turns, self.terms, &arriving).value;
        let keys = (0..self.terms).map(|n| {
            let code = terms.lane(n, self.term.bits) ^ Expr::literal(self.term.bits, sign);
            let place = match place_bits {
                0 => Expr::zeros(0),
                bits if turns == 1 => Expr::literal(bits, ((1 << bits) - 1 - n) as i128),
                bits => !(first.resize(bits) + n),
            };
            vec![m.wire(&format!("key{n}"), cat([place, code]))]
        });
        let mut lists: Vec<Vec<Expr>> = keys.collect();

        for level in 1..=tree::levels(self.terms) {
            m.section(format!("Level {level}: sorted lists, merged in pairs."));
            let merged = lists.chunks(2).enumerate().map(|(n, pair)| {
                let name = format!("level{level}_{n}");
                let list = merge(&mut m, &name, &pair[0], pair.get(1).map_or(&[], |b| b), count);
                let ranks = list.into_iter().enumerate();
                ranks.map(|(rank, key)| m.reg(&format!("{name}_{rank}"), key)).collect()
            });
            lists = merged.collect();
        }

        m.section("");
        let mut best = lists.swap_remove(0);
        let mut finish = Expr::bool(true);
        if let Some([take, last, restart]) = flags {
            let so_far: Vec<_> =
                (0..count).map(|rank| m.net(&format!("so_far{rank}"), best[0].width())).collect();
            (best, finish) = (merge(&mut m, "total", &so_far, &best, count), last);
            for (kept, next) in so_far.iter().zip(&best) {
                m.register(kept).when(&restart, 0).when(&take, next);
            }
        }
        for (rank, key) in best.iter().enumerate() {
            let value = match places {
                true => !key.slice(0, place_bits),
                false => key ^ Expr::literal(self.term.bits, sign),
            };
            let value =
                m.wire(&format!("rank{rank}"), value.with_sign(!places && self.term.signed));
            m.register(&result.lane(rank, self.result.bits))
                .when(&finish, value.resize(self.result.bits).with_sign(false));
        }
        m.finish()
    }
}
