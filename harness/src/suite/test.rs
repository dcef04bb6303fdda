//! One test: its keys, and the nodes and fault plans that follow from them.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use shakedown_checker::{Anomaly, Guarantee};
use shakedown_engines::Variant;
use shakedown_nemesis::{
    Definition, FaultStep, NodeKind, NodeName, Plan, Registry, Request, Schedule, Setting,
    SpecError, Text, Time, Timing, mistake,
};
use shakedown_reports::Budgets;
use shakedown_systems::description::NodeSpec;
use shakedown_systems::hooks::Hook;
use shakedown_systems::{Release, SYSTEMS, Setup, System, SystemKind};
use shakedown_workloads::{Client, Layout, Workload};

use super::{app, hooks, name, schema, system, tree};
use crate::bugs::Bug;

const DURATIONS: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_hours(7 * 24);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Test", extend("required" = []))]
pub(super) struct Keys {
    /// Its folder's name.
    #[schemars(with = "Text")]
    name: String,
    #[serde(default, rename = "description")]
    _description: String,
    /// Used unless `--seed` is given.
    seed: Option<u64>,
    #[serde(default)]
    #[schemars(schema_with = "schema::system")]
    system: Map<String, Value>,
    #[serde(default, rename = "workload")]
    #[schemars(schema_with = "schema::workload")]
    _workload: Value,
    /// How long the load runs, at least.
    #[serde(default, with = "humantime_serde")]
    #[schemars(with = "Option<Time>")]
    duration: Option<Duration>,
    guarantee: Option<Guarantee>,
    /// Spread over the run at random.
    #[serde(default)]
    #[schemars(schema_with = "schema::steps")]
    faults: Value,
    #[serde(default)]
    #[schemars(with = "Option<Schedule>")]
    schedule: Value,
    /// Steps to take in order.
    #[serde(default)]
    #[schemars(schema_with = "schema::steps")]
    script: Value,
    /// Faults made of commands, by name.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, Definition>>")]
    define: Value,
    /// Methods of your own at which `hold` can stop a thread, by name.
    #[serde(default)]
    hooks: BTreeMap<String, Hook>,
    /// Anomalies that must occur.
    #[serde(default)]
    expect: Vec<Anomaly>,
    /// Forbidden anomalies that may occur.
    #[serde(default)]
    tolerate: Vec<Anomaly>,
    /// The bug that it sets off. What it expects then counts only with that bug's signature.
    bug: Option<Bug>,
    /// Regular expressions that no server may log.
    #[serde(default)]
    forbid_logs: Vec<String>,
    #[serde(default)]
    budgets: Budgets,
    /// Lists of values by path: a test for each combination.
    // Taken out by now; here so that a misspelling of it is recognised.
    #[serde(default, rename = "matrix")]
    #[schemars(with = "Option<BTreeMap<String, Vec<Value>>>")]
    _matrix: (),
}

/// A test that has passed every check that needs no cluster.
pub(crate) struct Test {
    /// With `@` and its matrix cell, if it has one.
    pub(crate) name: String,
    /// Its keys, after defaults, matrix and `--set`.
    pub(crate) tree: Map<String, Value>,
    pub(crate) seed: Option<u64>,
    pub(crate) kind: SystemKind,
    pub(crate) system: System,
    pub(crate) workload: Workload,
    pub(crate) layout: Layout,
    /// Servers, clients, the probe and the auditor.
    pub(crate) nodes: Vec<NodeSpec>,
    /// The servers after each upgrade.
    pub(crate) variants: Vec<Variant>,
    pub(crate) timing: Timing,
    pub(crate) duration: Duration,
    pub(crate) guarantee: Guarantee,
    pub(crate) expect: Vec<Anomaly>,
    pub(crate) tolerate: Vec<Anomaly>,
    pub(crate) bug: Option<Bug>,
    pub(crate) forbid_logs: Vec<Regex>,
    pub(crate) budgets: Budgets,
    request: Request,
    registry: Registry,
}

impl Test {
    /// `faults` are those that work on any system; the test's own system adds to them.
    pub(crate) fn new(tree: Map<String, Value>, faults: &Registry) -> Result<Self, SpecError> {
        let whole = Value::Object(tree.clone());
        shakedown_secrets::learn(&whole);
        let mut keys: Keys = shakedown_nemesis::parse(&whole)?;
        name::check(&keys.name)?;
        if keys.duration.is_some_and(|it| !DURATIONS.contains(&it)) {
            return Err(mistake(&["duration"], "must be from a second to a week"));
        }
        // So that a test can unset a default that only another system has.
        keys.system.retain(|_, value| !value.is_null());
        let kind = system::take_kind(&mut keys.system)?;
        let mut workload = system::workload(kind, tree.get("workload"))?;
        let system_keys = &Value::Object(keys.system);
        let guarantee = keys.guarantee.unwrap_or(workload.kind.guarantee());
        let mut system =
            (kind.configure)(&Setup { guarantee, ..Setup::new(system_keys, &workload) })?;
        workload.options.streams = system.streams.clone();
        let layout = workload.layout();
        let mut registry = faults.clone();
        for fault in (kind.faults)().into_iter().chain(system.faults.clone()) {
            registry.add(fault);
        }
        hooks::register(&system.hooks, keys.hooks, &mut registry)?;
        let pattern = |(position, pattern): (usize, &String)| {
            Regex::new(pattern)
                .map_err(|error| mistake(&["forbid_logs", &position.to_string()], error))
        };
        let Keys { faults, schedule, script, define, .. } = keys;
        let mut request = Request { faults, schedule, script, define };
        refuse_foreign_faults(&request, &registry)?;
        let setup = Setup { guarantee, ..Setup::new(system_keys, &workload) };
        let (mut variants, mut timing) = system::variants(kind, &setup, &system, &request)?;
        let (mut of_app, mut usual_duration) = (Vec::new(), Duration::from_secs(30));
        if let Some(app) = &workload.application() {
            let partitions =
                workload.layout().streams.iter().map(|it| it.keys.clone().count()).max();
            of_app = app::nodes(app, partitions.unwrap_or(0), &system, &request)?;
            if request.script.is_null() && request.faults != json!([]) {
                // Each fault waits for the application, so one of each is a whole test.
                usual_duration = Duration::ZERO;
            }
            // An upgrade of all servers leaves the services as they are.
            let services = of_app.iter().filter(|it| it.node.kind == NodeKind::Support);
            variants.iter_mut().for_each(|it| it.nodes.extend(services.clone().cloned()));
            variants.extend(app::variants(app, &system, &request)?);
            timing.recovery = timing.recovery.max(app.recovery);
            if request.faults.is_null() && request.script.is_null() {
                request.faults = app::default_faults(&system, &of_app);
                system.settings.omitted.push(
                    "zombies, redeploys and broker faults (`init --app` writes tests of those)",
                );
                // A library may not commit during the rebalance that another kill sets off.
                let mut schedule = json!({ "overlap": 1 });
                tree::merge(
                    &mut schedule,
                    Some(&request.schedule).filter(|it| !it.is_null()).unwrap_or(&json!({})),
                );
                request.schedule = schedule;
            }
        }
        if tree.get("workload").and_then(|it| it.get("timeout")).is_none() {
            workload.options.timeout = system.write_timeout.unwrap_or(workload.timeout);
        }
        let mut test = Self {
            name: keys.name,
            tree,
            seed: keys.seed,
            nodes: system::nodes(kind, &system, &workload, &of_app)?,
            variants,
            timing,
            kind,
            system,
            guarantee,
            workload,
            layout,
            duration: keys.duration.unwrap_or(usual_duration),
            expect: keys.expect,
            tolerate: keys.tolerate,
            bug: keys.bug,
            forbid_logs: keys.forbid_logs.iter().enumerate().map(pattern).try_collect()?,
            budgets: keys.budgets,
            request,
            registry,
        };
        if whole["system"].get("vars").is_some() {
            // A template may put a var of any name where a secret goes.
            shakedown_secrets::learn(&json!(test.all_specs()));
        }
        let plan = test.plan(0)?;
        let variants = test.variants.iter_mut().flat_map(|it| &mut it.nodes);
        hooks::attach(&plan, test.nodes.iter_mut().chain(variants));
        Ok(test)
    }

    /// The faults that a seed gives.
    pub(crate) fn plan(&self, seed: u64) -> Result<Plan, SpecError> {
        self.plan_for(&self.request, self.duration, seed)
    }

    /// The plan of another script on the same cluster.
    pub(crate) fn plan_of(&self, script: &[Value], seed: u64) -> Result<Plan, SpecError> {
        let request = Request {
            script: json!(script),
            define: self.request.define.clone(),
            ..Request::default()
        };
        self.plan_for(&request, Duration::ZERO, seed)
    }

    fn plan_for(
        &self,
        request: &Request,
        duration: Duration,
        seed: u64,
    ) -> Result<Plan, SpecError> {
        let transactional = self.layout.clients.iter().filter(|it| it.transactional_id.is_some());
        let setting = Setting {
            roster: self.nodes.iter().map(|spec| spec.node.clone()).collect(),
            timing: self.timing.clone(),
            roles: self.system.roles.clone(),
            keys: self.layout.keys(),
            transactional: transactional.map(|it| NodeName(it.name.clone())).collect(),
            duration,
            seed,
        };
        let plan = Plan::new(request, &self.registry, &setting)?;
        for FaultStep { kind: fault, .. } in &plan.fault_steps() {
            if let Some(reason) = self.system.refusals.get(&fault[..]) {
                let key = if self.item_of_fault(fault).is_some() { "faults" } else { "script" };
                return Err(mistake(&[key], format!("`{fault}` cannot work here: {reason}")));
            }
        }
        Ok(plan)
    }

    /// What is legal in it, but probably not meant.
    pub(crate) fn warnings(&self, plan: &Plan) -> Vec<String> {
        [self.system.warnings.clone(), plan.warnings()].concat()
    }

    /// Every node as it starts, and as each upgrade makes it.
    pub(crate) fn all_specs(&self) -> Vec<NodeSpec> {
        self.nodes.iter().chain(self.variants.iter().flat_map(|it| &it.nodes)).cloned().collect()
    }

    /// The system's release at the start, and after each upgrade that changes it. That of the user's
    /// own build is unknown, whatever its label.
    pub(crate) fn releases(&self) -> Vec<Option<Release>> {
        let is_own =
            |keys: &Value| ["image", "jars", "groups"].iter().any(|&it| !keys[it].is_null());
        let starts_as_own = self.tree.get("system").is_some_and(is_own);
        let mut releases = vec![Release::parse(&self.system.version).filter(|_| !starts_as_own)];
        for to in self.variants.iter().map(|it| Value::Object(it.to.clone())) {
            if is_own(&to) || !to["version"].is_null() {
                let named = to["version"].as_str().and_then(Release::parse);
                releases.push(named.filter(|_| !starts_as_own && !is_own(&to)));
            }
        }
        releases
    }

    /// Whether an application has any is not known.
    pub(crate) fn may_have_transactions(&self) -> bool {
        self.workload.application().is_some()
            || self.layout.clients.iter().any(|it| it.transactional_id.is_some())
    }

    pub(crate) fn system_name(&self) -> &str {
        self.system.name.as_deref().unwrap_or(self.kind.name)
    }

    pub(crate) fn client_name(&self) -> String {
        match self.workload.client {
            Some(Client::Own(_)) => "own".into(),
            _ if self.layout.clients.is_empty() => "own".into(),
            _ => self.system.library.into(),
        }
    }

    /// The nodes of the system under test, and of the application.
    pub(crate) fn servers(&self) -> impl Iterator<Item = &NodeName> {
        let servers = self.nodes.iter().filter(|it| it.payload.server().is_some());
        servers.map(|spec| &spec.node.name)
    }

    /// The same test, with these steps in place of its faults.
    pub(crate) fn scripted(
        &self,
        steps: &[impl Serialize],
        length: Duration,
    ) -> Result<Self, SpecError> {
        let mut tree = self.tree.clone();
        tree.retain(|key, _| !["faults", "schedule"].contains(&key.as_str()));
        tree.insert(
            "duration".into(),
            json!(humantime::format_duration(length.max(*DURATIONS.start())).to_string()),
        );
        tree.insert("script".into(), json!(steps));
        Self::new(tree, &self.registry)
    }

    /// A short test like this one with just one fault, and its options here if it has any.
    pub(crate) fn with_only(&self, fault: &str) -> Result<Self, SpecError> {
        let mut step = self.item_of_fault(fault).cloned().filter(Value::is_object);
        let step = step.get_or_insert_with(|| json!({ "kind": fault }));
        if let Some(keys) = step.as_object_mut() {
            keys.shift_remove("weight");
        }
        step["at"] = json!("2s");
        let mut test =
            self.scripted(&[step], self.timing.detection * 2 + Duration::from_secs(2))?;
        test.expect.clear();
        test.tree.shift_remove("expect");
        Ok(test)
    }

    /// Its item in `faults` for a kind of fault.
    pub(crate) fn item_of_fault(&self, fault: &str) -> Option<&Value> {
        self.request.faults.as_array()?.iter().find(|it| *it == fault || it["kind"] == fault)
    }

    /// As [`Self::resolved`], with another script.
    pub(crate) fn with_script(&self, script: &[Value], seed: u64) -> Value {
        let mut keys = self.resolved(seed);
        keys["script"] = shakedown_secrets::refer(&json!(script));
        keys
    }

    /// The keys of `test.yaml`: what a later version needs to run the same test.
    pub(crate) fn resolved(&self, seed: u64) -> Value {
        let mut tree = json!({ "name": self.name, "seed": seed });
        let system = json!({ "kind": self.kind.name, "version": self.system.version });
        tree::merge(&mut tree, &json!({ "system": system }));
        tree::merge(&mut tree, &Value::Object(self.tree.clone()));
        tree["seed"] = json!(seed);
        shakedown_secrets::refer(&tree)
    }
}

/// Another system's own fault is no misspelling, so it gets a reason and not the nearest name.
fn refuse_foreign_faults(request: &Request, registry: &Registry) -> Result<(), SpecError> {
    for (list, position, step) in system::steps(request) {
        let Some(fault) = step.as_str().or(step["kind"].as_str()) else { continue };
        let owns = |it: &&SystemKind| (it.faults)().iter().any(|own| own.name == fault);
        let is_known = registry.get(fault).is_some() || !request.define[fault].is_null();
        if !is_known && let Some(owner) = SYSTEMS.iter().find(owns) {
            let message = format!("`{fault}` cannot work here: it is only for {}", owner.name);
            return Err(mistake(&[list, &position], message));
        }
    }
    Ok(())
}
