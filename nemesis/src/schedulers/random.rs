//! Seeded random schedules: rounds of faults that overlap, with quiet between them in which the
//! cluster recovers and the clients get work done.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::sequence::{Retry, Sequence};
use crate::fault_spec::{FaultSpec, Labels};
use crate::scheduler::Scheduler;
use crate::spec::{Fields, Time, Under, format_time, list, mistake, parse};
use crate::step::{Action, Injection, Step, When};
use crate::target::Names;
use crate::{Length, Registry, Request, Setting, SpecError};

/// Plans are made of whole ticks, which keeps them easy to read.
const TICK: Duration = Duration::from_millis(100);

/// Parts of the quiet time to try, until every fault fits into the test.
const QUIET_SHARES: [f64; 4] = [1.0, 0.7, 0.4, 0.2];

/// How a random schedule spreads `faults` over the run.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map of `interval`, `duration` and `overlap`")]
pub struct Schedule {
    /// The quiet time between rounds.
    interval: Option<Time>,
    /// The length of faults that give none.
    duration: Option<Time>,
    /// The most faults at once; 2 by default.
    overlap: Option<u32>,
}

impl Schedule {
    pub(super) fn read(value: &Value) -> Result<Self, SpecError> {
        match parse::<Option<Self>>(value)?.unwrap_or_default() {
            Self { overlap: Some(0), .. } => Err(mistake(&["overlap"], "must be at least 1")),
            schedule => Ok(schedule),
        }
    }

    fn overlap(&self) -> u32 {
        self.overlap.unwrap_or(2)
    }
}

pub(super) fn read(
    request: &Request,
    registry: &Registry,
    setting: &Setting,
) -> Result<Option<Box<dyn Scheduler>>, SpecError> {
    let faults = list(&request.faults).under("faults")?;
    let schedule = Schedule::read(&request.schedule).under("schedule")?;
    Ok(Some(Box::new(plan(&faults, &schedule, registry, setting).under("faults")?)))
}

fn plan(
    faults: &[Value],
    schedule: &Schedule,
    registry: &Registry,
    setting: &Setting,
) -> Result<Sequence, SpecError> {
    let names = Names::new(setting);
    let mut labels = Labels::default();
    let mut read = |value| {
        let mut fields = Fields::new(value)?;
        let weight = fields.take_count("weight")?.unwrap_or(1);
        Ok((Arc::new(FaultSpec::read(fields, registry, &names, &mut labels)?), weight))
    };
    let specs = faults.iter().enumerate().map(|(index, value)| read(value).under(index));
    let specs: Vec<(Arc<FaultSpec>, _)> = specs.try_collect()?;
    let labels = specs.iter().map(|(spec, _)| &spec.label).enumerate();
    if let Some((index, label)) = labels.duplicates_by(|&(_, label)| label).next() {
        let message = format!("an earlier fault is labelled `{label}` too");
        return Err(SpecError::new(message).under("label").under(index));
    }
    let planner = Planner { specs, schedule, names };

    let interval = schedule.interval.map_or(setting.timing.detection.mul_f64(1.5), |it| it.0);
    let shares = if schedule.interval.is_some() { &QUIET_SHARES[..1] } else { &QUIET_SHARES };
    let rng = ChaCha8Rng::seed_from_u64(setting.seed);
    let (mut injections, mut quiet) = (Vec::new(), interval);
    for &share in shares {
        quiet = interval.mul_f64(share);
        injections = planner.rounds(quiet, &mut rng.clone());
        if end(&injections) <= setting.duration {
            break;
        }
    }
    // Restarts make any run overshoot by about a tenth, so less is not worth a warning.
    let is_late = !setting.duration.is_zero() && end(&injections) > setting.duration.mul_f64(1.1);
    let warning = is_late.then(|| {
        let (needed, given) = (format_time(end(&injections)), format_time(setting.duration));
        format!("the test runs for {needed}, not {given}, to fit every fault in")
    });
    let steps = injections.into_iter().zip(0..).map(|(injection, id)| Step {
        when: When::At(injection.expected_start),
        action: Action::Inject(Box::new(Injection { id, ..injection })),
    });
    let mut sequence = Sequence::new(steps.collect(), Retry::Any(ticks(quiet)), setting, rng);
    sequence.warnings.extend(warning);
    Ok(sequence)
}

struct Planner<'a> {
    /// Each with its weight.
    specs: Vec<(Arc<FaultSpec>, u32)>,
    schedule: &'a Schedule,
    names: Names<'a>,
}

impl Planner<'_> {
    /// Every spec once, whatever time that takes; then more by weight, while they fit.
    fn rounds(&self, quiet: Duration, rng: &mut ChaCha8Rng) -> Vec<Injection> {
        let Setting { duration, timing, .. } = self.names.setting;
        let mut unplaced: Vec<_> = self.specs.iter().map(|(spec, _)| spec).collect();
        unplaced.shuffle(rng);
        let mut injections = Vec::new();
        let mut start = ticks((timing.detection / 2).min(*duration / 10));
        loop {
            let mut round = Vec::new();
            unplaced.retain(|spec| !self.join(&mut round, spec, start, rng));
            let required = round.len();
            let size = rng.random_range(1..=self.schedule.overlap()) as usize;
            for _ in required..size.min(self.specs.len()) {
                if let Ok((spec, _)) = self.specs.choose_weighted(rng, |e| u64::from(e.1))
                    && self.join(&mut round, spec, start, rng)
                {
                    round.pop_if(|injection| injection.expected_end() > *duration);
                }
            }
            if round.is_empty() {
                return injections;
            }
            start = end(&round) + scale(quiet, 0.75..=1.25, rng).max(TICK);
            injections.append(&mut round);
        }
    }

    /// Adds an occurrence of `spec` to a round, if it can overlap with those that are there.
    fn join(
        &self,
        round: &mut Vec<Injection>,
        spec: &Arc<FaultSpec>,
        start: Duration,
        rng: &mut ChaCha8Rng,
    ) -> bool {
        let is_full = round.len() >= self.schedule.overlap() as usize;
        if is_full || round.iter().any(|other| other.spec.label == spec.label) {
            return false;
        }
        let mut injection = Injection::beside(&Vec::from_iter(&*round), spec, &self.names, rng);
        if round.iter().any(|other| injection.clashes(other, &self.names)) {
            return false;
        }
        let asked = spec.duration.or(self.schedule.duration.map(|it| it.0));
        let detection = self.names.setting.timing.detection;
        injection.length = match spec.length {
            Length::Outage => Some(asked.unwrap_or(scale(detection, 1.5..=2.0, rng))),
            Length::Usually(usual) => Some(asked.unwrap_or(usual)),
            Length::Once(_) => None,
        };
        injection.expected_length = injection.length.unwrap_or(injection.expected_length);
        injection.expected_start = round.last().map_or(start, |last| {
            last.expected_start + scale(last.expected_length.min(detection * 2), 0.1..=0.4, rng)
        });
        injection.overlap = Some(self.schedule.overlap());
        round.push(injection);
        true
    }
}

fn end(injections: &[Injection]) -> Duration {
    injections.iter().map(Injection::expected_end).max().unwrap_or_default()
}

fn scale(time: Duration, factor: RangeInclusive<f64>, rng: &mut ChaCha8Rng) -> Duration {
    ticks(time.mul_f64(rng.random_range(factor)))
}

fn ticks(time: Duration) -> Duration {
    TICK * time.as_millis().div_ceil(TICK.as_millis()) as u32
}
