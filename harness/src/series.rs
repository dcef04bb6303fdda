//! The runs of one `shakedown run`: which tests, with which seeds, on which shard, and for how long.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use itertools::Itertools;
use parking_lot::Mutex;
use shakedown_engines::{ENGINES, Engine};
use shakedown_reports::{FORMAT, PlannedRun, RunInfo, RunResult, Status, SuiteRecord, write_suite};

use crate::run::Runner;
use crate::suite::{Suite, Test};

/// After this many errors in a row, the machine is broken, and more rounds would only spin.
const MAX_ERRORS_IN_A_ROW: usize = 5;

/// One part of a suite that is spread over machines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shard {
    pub(crate) number: u32,
    pub(crate) of: u32,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { number: 1, of: 1 };
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/');
        match parts.and_then(|(number, of)| number.parse().ok().zip(of.parse().ok())) {
            Some((number, of)) if (1..=of).contains(&number) && of <= 1000 => {
                Ok(Self { number, of })
            }
            _ => Err("expected I/N, with I from 1 to N and N at most 1000"),
        }
    }
}

/// What to run. A round is one run of each test, and each round has the next seed.
pub(crate) struct Series<'a> {
    pub(crate) suite: &'a Suite,
    pub(crate) tests: Vec<&'a Test>,
    /// The first round's seed, which wins over a test's own.
    pub(crate) seed: Option<u64>,
    pub(crate) rounds: u32,
    /// After `rounds`, more runs start until this much time has passed.
    pub(crate) at_least: Duration,
    pub(crate) shard: Shard,
    pub(crate) retries: u32,
    /// The most clusters that run at once.
    pub(crate) jobs: u32,
}

impl<'a> Series<'a> {
    /// Every test of a suite, once.
    pub(crate) fn once(suite: &'a Suite) -> Self {
        let tests = suite.tests.iter().collect();
        Self {
            suite,
            tests,
            seed: None,
            rounds: 1,
            at_least: Duration::ZERO,
            shard: Shard::WHOLE,
            retries: 0,
            jobs: 1,
        }
    }

    /// The runs of all shards, round after round, without end.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (&'a Test, PlannedRun)> {
        // Small enough to type, and to survive JSON readers that have only floats.
        let random = rand::random_range(0..1_000_000);
        let rounds = (0..).flat_map(|round| self.tests.iter().map(move |&test| (round, test)));
        rounds.zip((1..=self.shard.of).cycle()).map(move |((round, test), shard)| {
            let seed = self.seed.or(test.seed).unwrap_or(random).wrapping_add(u64::from(round));
            let name = test.name.clone();
            (
                test,
                PlannedRun {
                    test: name,
                    number: round + 1,
                    seed,
                    shard,
                    retry_of: None,
                    accepts: test
                        .expect
                        .iter()
                        .chain(&test.tolerate)
                        .map(ToString::to_string)
                        .collect(),
                    status: None,
                },
            )
        })
    }

    /// What to tell the user if the other shards take every planned run.
    pub(crate) fn idle_notice(&self) -> Option<String> {
        let (Shard { number, of }, count) = (self.shard, self.planned_count());
        (number as usize > count).then(|| {
            format!("shard {number}/{of} has no planned run: the suite has only {count} to share")
        })
    }

    pub(crate) fn planned_count(&self) -> usize {
        self.tests.len() * self.rounds as usize
    }

    /// What to tell the user of the tests that this engine cannot run.
    pub(crate) fn refusals(&self, engine: &dyn Engine) -> impl Iterator<Item = String> {
        let refusal = |(test, run): (&Test, PlannedRun)| {
            Some(format!(
                "{} will not run, as {}",
                test.name,
                engine.refusal(&test.plan(run.seed).ok()?)?
            ))
        };
        self.runs().take(self.tests.len()).filter_map(refusal).collect_vec().into_iter()
    }

    /// Runs this shard in a new folder under `out`, and shows each result as it comes.
    pub(crate) async fn run(
        &self,
        runner: &Runner,
        out: &Path,
        show: impl FnMut(&RunResult, &Path) + Send,
    ) -> Result<(PathBuf, SuiteRecord)> {
        let began = Instant::now();
        let mut runs = self.runs();
        let planned: Vec<_> = runs.by_ref().take(self.planned_count()).collect();
        let record = self.record(planned.iter().map(|(_, run)| run.clone()).collect());
        let folder = make_folder(out, &record)?;
        write_suite(&folder, &record)?;

        let is_own = |(_, run): &(&Test, PlannedRun)| run.shard == self.shard.number;
        let extra = runs.filter(is_own).take_while(|_| began.elapsed() < self.at_least);
        let planned: Vec<_> = planned.into_iter().filter(is_own).collect();
        let ledger = Mutex::new(Ledger {
            planned: Box::new(planned.into_iter()),
            extra: Box::new(extra),
            show: Box::new(show),
            record,
            statuses: Vec::new(),
        });
        runner.at_once(self.jobs, async |runner| self.work(runner, &ledger, &folder).await).await?;

        let mut record = ledger.into_inner().record;
        let interrupted = runner.interrupt.is_cancelled();
        record.status = Some(if interrupted { Status::Interrupted } else { record.overall() });
        write_suite(&folder, &record)?;
        Ok((folder, record))
    }

    /// Makes one run after another, until none is left.
    async fn work(&self, runner: &Runner, ledger: &Mutex<Ledger<'_>>, folder: &Path) -> Result<()> {
        let next = || ledger.lock().next(runner);
        while let Some((test, mut run)) = next() {
            for retries_left in (0..=self.retries).rev() {
                let (position, origin) = {
                    let record = &mut ledger.lock().record;
                    let position = enlist(record, &mut run);
                    write_suite(folder, record)?;
                    (position, self.origin(record, &run, runner))
                };
                runner
                    .progress
                    .say(&format!("{}, run {}, seed {}", test.name, run.number, run.seed));
                let run_folder = folder.join(run.folder());
                let result = runner.run(test, &run_folder, origin).await;

                let mut ledger = ledger.lock();
                let (status, may_be_retried) = match result {
                    Ok(result) => {
                        (ledger.show)(&result, &run_folder);
                        (result.status, result.may_be_retried())
                    }
                    Err(error) => {
                        runner.progress.say(&format!("error: {error:#}"));
                        // The result may have been saved before its page could not be.
                        match RunResult::load(&run_folder) {
                            Ok(it) if it.status != Status::Passed => {
                                (it.status, it.may_be_retried())
                            }
                            _ => (Status::Error, true),
                        }
                    }
                };
                ledger.record.runs[position].status = Some(status);
                write_suite(folder, &ledger.record)?;
                ledger.statuses.push(status);
                if leaves_cluster(runner.keep, status) {
                    runner.progress.say("no more runs: a kept cluster would starve them");
                    ledger.stop();
                    return Ok(());
                }
                if retries_left == 0 || !may_be_retried || runner.interrupt.is_cancelled() {
                    break;
                }
                run.retry_of = Some(run.number);
            }
            if runner.interrupt.is_cancelled() {
                break;
            }
        }
        Ok(())
    }

    fn record(&self, runs: Vec<PlannedRun>) -> SuiteRecord {
        SuiteRecord {
            format: FORMAT,
            name: self.suite.name.clone(),
            started: jiff::Timestamp::now(),
            harness_version: crate::VERSION.into(),
            suite_hash: self.suite.hash(),
            file_hash: self.suite.file_hash.clone(),
            overrides: self.suite.overrides.iter().map(|it| it.text.clone()).collect(),
            at_least: self.at_least,
            images: shakedown_engines::image_tags(
                self.suite.tests.iter().flat_map(Test::all_specs),
            ),
            waivers: self.suite.waivers.clone(),
            table: self.suite.table,
            tests: self.suite.tests.iter().map(|test| test.name.clone()).collect(),
            shard: self.shard.number,
            shards: self.shard.of,
            status: None,
            runs,
        }
    }

    fn origin(&self, record: &SuiteRecord, run: &PlannedRun, runner: &Runner) -> RunInfo {
        let mut command = self.suite.command(&run.test, run.seed);
        if let Some(engine) = ENGINES[1..].iter().find(|it| it.name == runner.engine.name()) {
            command += &format!(" --engine {}", engine.name);
        }
        let (suite, suite_hash) = (record.name.clone(), record.suite_hash.clone());
        RunInfo { suite, suite_hash, seed: run.seed, command, ..RunInfo::default() }
    }
}

type Runs<'a> = Box<dyn Iterator<Item = (&'a Test, PlannedRun)> + Send + 'a>;
type Show<'a> = Box<dyn FnMut(&RunResult, &Path) + Send + 'a>;

/// What the jobs of a series share.
struct Ledger<'a> {
    planned: Runs<'a>,
    /// The runs that fill the time.
    extra: Runs<'a>,
    show: Show<'a>,
    record: SuiteRecord,
    statuses: Vec<Status>,
}

impl<'a> Ledger<'a> {
    fn next(&mut self, runner: &Runner) -> Option<(&'a Test, PlannedRun)> {
        self.planned.next().or_else(|| {
            let extra = self.extra.next()?;
            if keeps_breaking(&self.statuses) {
                let reason = format!("the last {MAX_ERRORS_IN_A_ROW} runs ended in error");
                runner.progress.say(&format!("no more rounds: {reason}"));
                self.stop();
                return None;
            }
            Some(extra)
        })
    }

    fn stop(&mut self) {
        (self.planned, self.extra) = (Box::new(std::iter::empty()), Box::new(std::iter::empty()));
    }
}

fn keeps_breaking(statuses: &[Status]) -> bool {
    statuses.ends_with(&[Status::Error; MAX_ERRORS_IN_A_ROW])
}

fn leaves_cluster(keep: bool, status: Status) -> bool {
    keep && !matches!(status, Status::Passed | Status::Interrupted)
}

/// Finds a planned run in the record. Any other is added, with its test's next free number.
fn enlist(record: &mut SuiteRecord, run: &mut PlannedRun) -> usize {
    record.runs.iter().position(|planned| planned == run).unwrap_or_else(|| {
        let numbers = record.runs.iter().filter(|it| it.test == run.test).map(|it| it.number);
        run.number = numbers.max().unwrap_or(0) + 1;
        record.runs.push(run.clone());
        record.runs.len() - 1
    })
}

fn make_folder(out: &Path, record: &SuiteRecord) -> Result<PathBuf> {
    let time = record.started.strftime("%Y%m%dT%H%M%SZ");
    let folder = out.join(format!("{}-{time}-{:06x}", record.name, rand::random_range(0..1 << 24)));
    std::fs::create_dir_all(out)
        .and_then(|()| std::fs::create_dir(&folder))
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn suite() -> Suite {
        Suite::from_text("tests: [{ name: a }, { name: b, seed: 50 }, { name: c }]")
    }

    fn planned(series: &Series) -> Vec<PlannedRun> {
        series.runs().take(series.planned_count()).map(|(_, run)| run).collect()
    }

    #[test]
    fn shards_agree_on_the_plan_and_share_it_evenly() {
        let suite = suite();
        let shard = |number| Series {
            seed: Some(1),
            rounds: 2,
            shard: Shard { number, of: 2 },
            ..Series::once(&suite)
        };
        assert_eq!(planned(&shard(1)), planned(&shard(2)));
        let shards: Vec<_> = planned(&shard(1)).iter().map(|run| run.shard).collect();
        assert_eq!(shards, [1, 2, 1, 2, 1, 2]);
    }

    #[test]
    fn each_round_has_the_next_seed_and_the_flag_wins_over_the_test() {
        let suite = suite();
        let seeds = |seed| -> Vec<_> {
            let runs = planned(&Series { seed, rounds: 2, ..Series::once(&suite) });
            runs.iter().filter(|run| run.test == "b").map(|run| run.seed).collect()
        };
        assert_eq!((seeds(None), seeds(Some(7))), (vec![50, 51], vec![7, 8]));
    }

    #[test]
    fn a_retry_takes_no_planned_run_s_folder() {
        let suite = suite();
        let series = Series { rounds: 2, ..Series::once(&suite) };
        let mut record = series.record(planned(&series));
        let mut run = record.runs[0].clone();
        assert_eq!(enlist(&mut record, &mut run), 0);
        run.retry_of = Some(1);
        assert_eq!((enlist(&mut record, &mut run), run.number), (6, 3));
    }

    #[test]
    fn only_five_errors_in_a_row_end_the_extra_rounds() {
        let errors = |count| vec![Status::Error; count];
        assert!(keeps_breaking(&errors(5)) && !keeps_breaking(&errors(4)));
        assert!(!keeps_breaking(&[errors(5), vec![Status::Failed], errors(4)].concat()));
    }

    #[test]
    fn only_a_kept_cluster_ends_the_series() {
        assert!(leaves_cluster(true, Status::Failed) && leaves_cluster(true, Status::Unknown));
        assert!(!leaves_cluster(true, Status::Passed) && !leaves_cluster(false, Status::Failed));
    }

    #[test]
    fn a_shard_with_no_run_says_so() {
        let suite = suite();
        let notice = |number| {
            Series { shard: Shard { number, of: 4 }, ..Series::once(&suite) }.idle_notice()
        };
        assert_eq!(notice(3), None);
        assert!(notice(4).unwrap().starts_with("shard 4/4 has no planned run"));
    }

    #[test]
    fn shards_count_from_one() {
        assert_eq!("2/3".parse(), Ok(Shard { number: 2, of: 3 }));
        assert!(["0/3", "4/3", "3", "1/0"].iter().all(|text| text.parse::<Shard>().is_err()));
    }
}
