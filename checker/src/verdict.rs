//! From what a model found, and what the harness saw, to a verdict.

use crate::analysis::Findings;
use crate::event::{Activity, Guarantee, Model, Outcome};
use crate::history::History;
use crate::text::plural;
use crate::{Analysis, Anomaly, Blame, Counts, Doubt, Options, Story, Verdict, run};

/// What a model makes of the clients' operations.
pub(crate) struct Conclusion {
    pub(crate) findings: Findings,
    /// Why they do not earn a pass.
    pub(crate) reasons: Vec<String>,
    /// The kinds of work that succeeded.
    pub(crate) activities: Vec<Activity>,
    pub(crate) values_committed: u64,
    pub(crate) values_read: u64,
    pub(crate) story: Option<Story>,
}

impl Conclusion {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            findings: Findings::new(options),
            reasons: Vec::new(),
            activities: Vec::new(),
            values_committed: 0,
            values_read: 0,
            story: None,
        }
    }

    /// Notes that `activity` succeeded, if it is not yet known to have and `succeeded` says so.
    pub(crate) fn note_activity(&mut self, activity: Activity, succeeded: impl FnOnce() -> bool) {
        if !self.activities.contains(&activity) && succeeded() {
            self.activities.push(activity);
        }
    }

    pub(crate) fn into_analysis(
        mut self,
        history: &History,
        model: Model,
        guarantee: Guarantee,
    ) -> Analysis {
        if history.ops.is_empty() {
            self.reasons = vec!["the history has no operations".into()];
        }
        let mut doubts = run::check(history, &mut self.findings);
        self.reasons.extend(run::missing_work(history, model, &self.activities));
        let mut anomalies = self.findings.finish(history, guarantee);
        if run::ended_at_its_start(history) && !doubts.is_empty() {
            self.reasons.clear();
            anomalies.remove(&Anomaly::Unseen);
        }
        if let Some(unseen) = anomalies.get(&Anomaly::Unseen).filter(|it| !it.allowed) {
            let values = plural(unseen.count as usize, "committed value");
            self.reasons.push(format!("{values} went unread, and may or may not be lost"));
        }
        // Work that is missing is the system's failing, unless the environment alone cut it off.
        let causes = doubts.iter().map(|doubt| doubt.blame).filter(|&blame| blame != Blame::Test);
        let blame = causes.max().unwrap_or(Blame::System);
        doubts.extend(self.reasons.into_iter().map(|reason| Doubt { blame, reason }));
        let doubts = run::abridge(doubts);
        let count = |outcome| history.ops.iter().filter(|op| op.outcome == outcome).count() as u64;
        let mut analysis = Analysis {
            verdict: if doubts.is_empty() { Verdict::Valid } else { Verdict::Unknown },
            model,
            guarantee,
            reasons: doubts.iter().map(|doubt| doubt.reason.clone()).collect(),
            doubts,
            warnings: history.warnings.clone(),
            anomalies,
            story: self.story,
            counts: Counts {
                ok: count(Outcome::Ok),
                fail: count(Outcome::Fail),
                info: count(Outcome::Info),
                values_committed: self.values_committed,
                values_read: self.values_read,
            },
        };
        if analysis.forbidden().next().is_some() {
            analysis.verdict = Verdict::Invalid;
        }
        analysis
    }
}
