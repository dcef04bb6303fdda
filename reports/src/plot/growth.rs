//! A count that grows over time.

use itertools::Itertools;

use super::canvas::{BLUE, Canvas, INK, MUTED, Pen, RULE};
use super::scale::Scale;
use crate::text;

const SIZE: (i32, i32) = (900, 240);
const LEFT: i32 = 60;
const RIGHT: i32 = 870;
const BOTTOM: i32 = 206;

/// Each point is seconds and a count. `None` if there is no point.
pub(crate) fn growth(title: &str, points: &[(f64, usize)]) -> Option<String> {
    let &(seconds, count) = points.last()?;
    let across = Scale::linear(0.0, seconds / 60.0, (LEFT, RIGHT));
    let up = Scale::linear(0.0, count as f64 * 1.1, (BOTTOM, 30));
    Some(Canvas::svg(SIZE, |canvas| {
        canvas.text((LEFT, 12), title, Pen::left(INK).bold());
        for tick in up.ticks(5) {
            let y = up.pixel(tick);
            canvas.line([(LEFT, y), (RIGHT, y)], RULE, 1);
            canvas.text((LEFT - 6, y), &text::number(tick), Pen::right(MUTED));
        }
        for tick in across.ticks(8) {
            let label = format!("{} min", text::number(tick));
            canvas.text((across.pixel(tick), BOTTOM + 16), &label, Pen::centre(MUTED));
        }
        let line =
            points.iter().map(|&(time, count)| (across.pixel(time / 60.0), up.pixel(count as f64)));
        canvas.line([(LEFT, BOTTOM)].into_iter().chain(line).dedup().collect_vec(), BLUE, 2);
    }))
}
