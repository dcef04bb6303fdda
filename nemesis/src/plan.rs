//! What is known of a run's faults before the cluster starts. One seed gives one plan.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use crate::cluster::{Ability, Needs, NodeKind, NodeName};
use crate::fault::Fault;
use crate::faults::commands;
use crate::registry::Registry;
use crate::scheduler::Scheduler;
use crate::schedulers;
use crate::spec::{Request, Setting, SpecError, Under};
use crate::step::{Action, Condition, FaultStep, Injection, Step, Wait, conditions, injections};

/// Which faults will come, when and on whom.
#[derive(Clone, Debug)]
pub struct Plan {
    request: Request,
    registry: Registry,
    pub(crate) setting: Setting,
    pub(crate) steps: Vec<Step>,
    warnings: Vec<String>,
}

impl Plan {
    /// Reads a request, and refuses what is wrong or cannot work.
    pub fn new(
        request: &Request,
        registry: &Registry,
        setting: &Setting,
    ) -> Result<Self, SpecError> {
        let registry = commands::extend(registry, &request.define).under("define")?;
        let scheduler = schedulers::read(request, &registry, setting)?;
        let (steps, warnings) = (scheduler.planned().into(), scheduler.warnings());
        Ok(Self { request: request.clone(), registry, setting: setting.clone(), steps, warnings })
    }

    /// A scheduler that is at the start of this plan.
    pub fn scheduler(&self) -> Box<dyn Scheduler> {
        let scheduler = schedulers::read(&self.request, &self.registry, &self.setting);
        scheduler.expect("this request has been read before")
    }

    /// What each node must be given before it first starts.
    pub fn needs(&self) -> BTreeMap<NodeName, Needs> {
        let mut all = BTreeMap::<NodeName, Needs>::new();
        for Injection { spec, .. } in injections(&self.steps) {
            let needs = spec.fault().needs();
            for node in spec.candidates.iter().filter(|_| needs != Needs::default()) {
                let sum = all.entry(node.clone()).or_default();
                sum.disk_mib = sum.disk_mib.max(needs.disk_mib);
                sum.clock |= needs.clock;
            }
        }
        all
    }

    /// What its faults ask of the engine, each with the kind of a fault that does.
    pub fn abilities(&self) -> BTreeMap<Ability, &str> {
        let mut all = BTreeMap::new();
        for Injection { spec, .. } in injections(&self.steps) {
            let fault = spec.fault();
            let asked =
                fault.needs().disk_mib.map(|_| Ability::Disk).into_iter().chain(fault.takes());
            all.extend(asked.map(|it| (it, spec.kind.name.as_str())));
        }
        all
    }

    /// How many faults, and waits, of each label are planned.
    pub fn planned(&self) -> BTreeMap<String, u32> {
        let mut counts = BTreeMap::new();
        for label in self.steps.iter().filter_map(Step::label) {
            *counts.entry(label.into()).or_default() += 1;
        }
        counts
    }

    /// What is legal, but probably not meant.
    pub fn warnings(&self) -> Vec<String> {
        let Setting { roster, timing, .. } = &self.setting;
        let mut warnings = self.warnings.clone();
        // Such a script's lengths are only guesses, and a short fault may be just what it needs.
        if self.follows_events() {
            return warnings;
        }
        for Injection { spec, expected_length, .. } in injections(&self.steps) {
            // The cluster's time-outs say nothing of when a client is missed.
            let mut servers = roster.iter().filter(|node| node.kind != NodeKind::Client);
            let warning = spec.fault().warning(*expected_length, timing);
            if let Some(warning) = warning.map(|warning| format!("`{}` {warning}", spec.label))
                && servers.any(|node| spec.candidates.contains(&node.name))
                && !warnings.contains(&warning)
            {
                warnings.push(warning);
            }
        }
        warnings
    }

    /// The plan as steps of a `script`: one for each fault, in the order of their ids, with every
    /// random choice fixed. Any subset of them is a legal script.
    ///
    /// The waits of a script are left out, and `at` and `duration` allow for them by an estimate.
    /// The history of a run has the true times.
    pub fn fault_steps(&self) -> Vec<FaultStep> {
        injections(&self.steps).map(Injection::to_step).collect()
    }

    /// Whether its faults' times and lengths depend on what the cluster does.
    pub fn has_conditions(&self) -> bool {
        conditions(&self.steps).next().is_some() || self.follows_events()
    }

    /// Whether it is a script whose steps follow events that no fixed time can stand in for.
    pub fn follows_events(&self) -> bool {
        let is_script = self.request.script.as_array().is_some_and(|it| !it.is_empty());
        let is_aimed_late =
            |it: &Injection| it.spec.fault().strikes_first() || it.aim.except.is_some();
        conditions(&self.steps).any(|it| !matches!(it, Condition::Replicas(..)))
            || (is_script && injections(&self.steps).any(is_aimed_late))
    }

    /// Its script with only the faults of these ids, and with every random choice fixed. That is no
    /// legal script if a step that stays is aimed at one that goes.
    pub fn script_with_only(&self, ids: &[u32]) -> Vec<Value> {
        let gone = injections(&self.steps).filter(|it| !ids.contains(&it.id));
        let gone: Vec<_> = gone.filter_map(|it| it.name.as_ref()).collect();
        let written = self.request.script.as_array().into_iter().flatten();
        written.zip(&self.steps).map(|(written, step)| step.rewrite(written, ids, &gone)).collect()
    }

    /// Its script up to the fault of this id, with every random choice fixed.
    pub fn script_before(&self, id: u32) -> Vec<Value> {
        let is_earlier = |it: &&Step| !matches!(&it.action, Action::Inject(it) if it.id >= id);
        let mut script = self.script_with_only(&Vec::from_iter(0..id));
        script.truncate(self.steps.iter().take_while(is_earlier).count());
        script
    }

    /// The name that a script gives the fault or wait of this id.
    pub fn name_of(&self, id: u32) -> Option<&str> {
        self.steps.iter().find_map(|step| match &step.action {
            Action::Inject(it) if it.id == id => it.name.as_deref(),
            Action::Wait(Wait { id: own, condition: Condition::Log(line), .. }) if *own == id => {
                line.name.as_deref()
            }
            _ => None,
        })
    }

    /// Every node that a fault of this kind may hit.
    pub fn candidates(&self, kind: &str) -> BTreeSet<NodeName> {
        let specs = injections(&self.steps).map(|it| &it.spec).filter(|it| it.kind.name == kind);
        specs.flat_map(|it| it.candidates.clone()).collect()
    }

    /// The first fault of each kind, by the kind's name.
    pub(crate) fn one_of_each_kind(&self) -> BTreeMap<&str, Box<dyn Fault>> {
        let mut firsts = BTreeMap::new();
        for Injection { spec, .. } in injections(&self.steps) {
            firsts.entry(spec.kind.name.as_str()).or_insert_with(|| spec.fault());
        }
        firsts
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.steps.is_empty() {
            return writeln!(f, "no faults");
        }
        self.steps.iter().try_for_each(|step| writeln!(f, "{step}"))
    }
}
