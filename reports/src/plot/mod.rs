//! Plots, as SVG. No meaning rests on colour alone.

mod axis;
mod canvas;
mod growth;
mod lanes;
mod latency;
mod picture;
mod scale;
mod sequence;
mod throughput;
mod trend;

use plotters::style::RGBColor;
use serde::Serialize;
use shakedown_checker::Timeline;
use shakedown_checker::event::Outcome;

use crate::run::RunResult;
use axis::TimeAxis;
use canvas::{AMBER, BLUE, Mark, RED};
pub(crate) use growth::growth;
pub(crate) use picture::picture;
pub(crate) use sequence::sequence;
pub(crate) use trend::{TrendPoint, trend};

#[derive(Serialize)]
pub(crate) struct Plot {
    /// The name of its file, without `.svg`.
    pub(crate) name: String,
    pub(crate) svg: String,
}

/// Those plots over time for which the run has data.
pub(crate) fn over_time(result: &RunResult, timeline: &Timeline) -> Vec<Plot> {
    if timeline.operations.is_empty() && timeline.faults.is_empty() {
        return Vec::new();
    }
    let axis = TimeAxis::new(timeline, result.fault_windows());
    let measures = result.measures.as_ref();
    let first_read = measures.and_then(|it| it.first_read);
    let plots = [
        ("anomalies", lanes::plot(&axis, timeline, result)),
        ("latency", measures.and_then(|it| latency::operations(&axis, timeline, it))),
        ("throughput", measures.and_then(|_| throughput::plot(&axis, timeline))),
        ("first-read", first_read.map(|it| latency::first_reads(&axis, timeline, &it))),
    ];
    let named = |(name, svg): (&str, Option<String>)| Some(Plot { name: name.into(), svg: svg? });
    plots.into_iter().filter_map(named).collect()
}

const OUTCOMES: [Outcome; 3] = [Outcome::Ok, Outcome::Fail, Outcome::Info];

fn style(outcome: Outcome) -> (&'static str, Mark, RGBColor) {
    match outcome {
        Outcome::Ok => ("ok", Mark::Dot, BLUE),
        Outcome::Fail => ("failed", Mark::Cross, RED),
        Outcome::Info => ("in doubt", Mark::Triangle, AMBER),
    }
}

/// The times at the left and right edges of a plot over time.
pub(crate) fn time_axis(timeline: &Timeline) -> [f64; 2] {
    let time = TimeAxis::new(timeline, &[]).time;
    let per_pixel = (time.high - time.low) / f64::from(axis::RIGHT - axis::LEFT);
    [0, axis::WIDTH].map(|x| time.low + f64::from(x - axis::LEFT) * per_pixel)
}
