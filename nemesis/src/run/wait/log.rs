//! Waits for a line that a node logs.

use regex_lite::Regex;
use tokio::sync::watch;

use crate::cluster::NodeName;
use crate::plan::Plan;
use crate::scheduler::Observation;
use crate::step::{Condition, LogLine, conditions};

#[derive(Clone)]
pub(in crate::run) struct LogWatch {
    /// Those of all the plan's waits.
    patterns: Vec<Regex>,
    /// The lines that match any of them, and still count.
    lines: watch::Sender<Vec<(NodeName, String)>>,
}

impl LogWatch {
    pub(super) fn new(plan: &Plan) -> Self {
        let patterns = conditions(&plan.steps).filter_map(|it| match it {
            Condition::Log(wanted) => Some(wanted.pattern.clone()),
            _ => None,
        });
        Self { patterns: patterns.collect(), lines: watch::Sender::default() }
    }

    pub(in crate::run) fn observe(&self, observation: &Observation) {
        if let Observation::Logged { node, line } = observation
            && self.patterns.iter().any(|it| it.is_match(line))
        {
            self.lines.send_modify(|lines| lines.push((node.clone(), line.clone())));
        }
    }

    /// From now on, only later lines count.
    pub(in crate::run) fn mark(&self) {
        self.lines.send_replace(Vec::new());
    }

    /// Gives the node that logged the last of the lines. Its earlier lines then count no more.
    pub(super) async fn until(
        &self,
        wanted: &LogLine,
        nodes: &[NodeName],
        seen: &mut String,
    ) -> NodeName {
        let mut changes = self.lines.subscribe();
        loop {
            let mut lines = changes.borrow_and_update().clone();
            let fits = |&at: &usize| {
                let (node, line) = &lines[at];
                nodes.contains(node) && wanted.pattern.is_match(line)
            };
            let found = Vec::from_iter((0..lines.len()).filter(fits));
            if let Some(&last) = found.get(wanted.count as usize - 1) {
                let (node, line) = lines[last].clone();
                *seen = format!("{node} logged: {line:.500}");
                lines.extract_if(..=last, |it| it.0 == node).for_each(drop);
                self.lines.send_replace(lines);
                return node;
            }
            let found = found.len();
            *seen = format!("{found} of {} lines matched `{}`", wanted.count, wanted.pattern);
            changes.changed().await.expect("we hold the sender");
        }
    }
}
