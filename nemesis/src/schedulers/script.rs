//! Scripts: faults, waits and heals in the order that the suite gives.

use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use regex_lite::Regex;
use serde_json::Value;

use super::random::Schedule;
use super::sequence::{Retry, Sequence};
use crate::fault_spec::{FaultSpec, Labels};
use crate::scheduler::Scheduler;
use crate::spec::{Fields, Under, list, parse, time};
use crate::step::{Action, Condition, Injection, LogLine, Replicas, Step, Wait, When, injections};
use crate::target::{Aim, Names};
use crate::{Registry, Request, Role, Setting, Share, SpecError, Target};

pub(super) fn read(
    request: &Request,
    registry: &Registry,
    setting: &Setting,
) -> Result<Option<Box<dyn Scheduler>>, SpecError> {
    let script = list(&request.script).under("script")?;
    let Some(last) = script.last() else { return Ok(None) };
    Schedule::read(&request.schedule).under("schedule")?;
    if !list(&request.faults).under("faults")?.is_empty() {
        let message = "a test has `faults` or a `script`, not both; `faults: []` clears them";
        return Err(SpecError::new(message).under("script"));
    }
    let rng = ChaCha8Rng::seed_from_u64(setting.seed);
    let mut reader = Reader {
        registry,
        rng,
        names: Names::new(setting),
        labels: Labels::default(),
        steps: Vec::new(),
        held: Vec::new(),
        now: Duration::ZERO,
    };
    for (index, value) in script.iter().enumerate() {
        reader.step(value).under(index).under("script")?;
    }
    reader.now = reader.now.max(setting.duration);
    let held = reader.held.clone();
    reader.release(&held);

    // Waits are numbered after the faults, whose ids are their places in `Plan::fault_steps`.
    let faults = reader.injections().count() as u32;
    let mut id = faults;
    for step in &mut reader.steps {
        if let Action::Wait(wait) = &mut step.action {
            wait.id = id;
            id += 1;
        }
    }
    // A try out of order, or without the faults and conditions around it, would be another test.
    // So only the last step is tried again, if it ran alone and leaves its target to be chosen.
    let names_step = |target: &Target| reader.names.steps.contains_key(&target.to_string());
    let is_free =
        |aim: &Aim| aim.pin.is_none() && aim.except.is_none() && !aim.parts().any(names_step);
    let retry = match reader.steps.last().map(|step| &step.action) {
        Some(Action::Inject(it)) if id == faults && last["seed"].is_null() && is_free(&it.aim) => {
            Retry::Only(it.id)
        }
        _ => Retry::Never,
    };
    let mut sequence = Sequence::new(reader.steps, retry, setting, reader.rng);
    sequence.held = held;
    Ok(Some(Box::new(sequence)))
}

struct Reader<'a> {
    registry: &'a Registry,
    rng: ChaCha8Rng,
    names: Names<'a>,
    labels: Labels,
    steps: Vec<Step>,
    /// The faults that wait for a `heal`.
    held: Vec<u32>,
    /// When the step that is being read is expected to begin.
    now: Duration,
}

impl Reader<'_> {
    fn step(&mut self, value: &Value) -> Result<(), SpecError> {
        let mut fields = Fields::new(value)?;
        let when = match (fields.take_time("at")?, fields.take_time("after")?) {
            (Some(_), Some(_)) => return Err(SpecError::new("give `at` or `after`, not both")),
            (Some(at), None) => When::At(at),
            (None, after) => When::After(after.unwrap_or_default()),
        };
        self.now = match when {
            When::At(at) => self.now.max(at),
            When::After(after) => self.now + self.last_step_length() + after,
        };
        let action = if let Some(what) = value.get("wait") {
            self.wait(what, fields)?
        } else if value.get("heal").is_some() {
            self.heal(fields)?
        } else if value.is_string() || value.get("kind").is_some() {
            Action::Inject(Box::new(self.injection(fields)?))
        } else {
            fields.finish(&["kind", "wait", "heal"])?;
            return Err(SpecError::new("a step needs `kind`, `wait` or `heal`"));
        };
        self.steps.push(Step { when, action });
        Ok(())
    }

    fn injection(&mut self, mut fields: Fields) -> Result<Injection, SpecError> {
        let name: Option<String> = fields.take("name")?;
        let pin: Option<String> = fields.take("pin")?;
        let except =
            fields.take("except")?.map(|it| self.only_names(it).under("except")).transpose()?;
        let seed = fields.take("seed")?;
        let overlap = fields.take_count("overlap")?;
        let spec = Arc::new(FaultSpec::read(fields, self.registry, &self.names, &mut self.labels)?);

        let is_held = |other: &Injection| self.held.contains(&other.id);
        let is_active = |other: &&Injection| is_held(other) || other.expected_end() > self.now;
        let active: Vec<_> = injections(&self.steps).filter(is_active).collect();
        let mut injection = Injection::beside(&active, &spec, &self.names, &mut self.rng);
        if except.is_some() {
            let is_several =
                |it: &&Target| matches!(it, Target::Share(share, _) if *share != Share::One);
            if spec.aim.target.parts().iter().any(is_several) {
                let message = "the target must be `one`, a role, or names such as `brokers`";
                return Err(SpecError::new(message).under("except"));
            }
            // What it spares is known only as it starts, so the choice waits until then.
            (injection.aim.target, injection.aim.except) = (spec.aim.target.clone(), except);
        }
        let mut held = active.iter().filter(|other| is_held(other));
        if let Some(other) = held.find(|other| injection.clashes(other, &self.names)) {
            let label = &other.spec.label;
            return Err(SpecError::new(format!("`{label}` still holds this node; heal it first")));
        }
        injection.id = self.injections().count() as u32;
        injection.expected_start = self.now;
        injection.seed = seed.unwrap_or(injection.seed);
        injection.overlap = overlap;
        injection.aim.pin = pin;
        self.stand_alone(&mut injection, name.as_deref());
        if let Some(name) = &name {
            let follows_one = self.names.narrowed.contains(&injection.aim.target.to_string());
            let is_narrowed = follows_one || spec.fault().strikes_first();
            self.name(name, injection.standalone.target.clone(), is_narrowed)?;
        }
        if injection.is_held() {
            self.held.push(injection.id);
        }
        Ok(Injection { name, ..injection })
    }

    fn name(&mut self, name: &str, target: Target, is_narrowed: bool) -> Result<(), SpecError> {
        if self.names.known().contains(name) || Target::new(name) != Target::Named(name.into()) {
            return Err(SpecError::new(format!("`{name}` is already a target")).under("name"));
        }
        self.names.steps.insert(name.into(), target);
        self.names.narrowed.extend(is_narrowed.then(|| name.into()));
        Ok(())
    }

    /// Aims a fault so that it needs no other step: a pin keeps it with the step that it names.
    fn stand_alone(&self, injection: &mut Injection, name: Option<&str>) {
        let is_target = |other: &&Injection| {
            other.name.clone().is_some_and(|name| injection.aim.target == Target::Named(name))
        };
        let named = self.injections().find(is_target).map(|other| &other.standalone);
        let (aim, alone) = (&injection.aim, &mut injection.standalone);
        alone.target = self.names.inline(&aim.target);
        alone.from = aim.from.as_ref().map(|from| self.names.inline(from));
        alone.key = aim.key.or(named.and_then(|named| named.key));
        alone.pin = (aim.pin.clone())
            .or(named.and_then(|named| named.pin.clone()))
            .or(name.map(String::from));
    }

    fn heal(&mut self, mut fields: Fields) -> Result<Action, SpecError> {
        let names = match fields.take("heal")? {
            Some(Value::String(name)) => vec![name],
            other => parse(&other.unwrap_or_default()).under("heal")?,
        };
        fields.finish(&[])?;
        let mut ids = Vec::new();
        for name in &names {
            let is_meant =
                |injection: &&Injection| name == "all" || injection.name.as_ref() == Some(name);
            if name != "all" && !self.names.steps.contains_key(name) {
                let known = self.names.steps.keys().map(String::as_str).chain(["all"]);
                return Err(SpecError::unknown("variant", name, known).under("heal"));
            }
            ids.extend(self.injections().filter(is_meant).map(|injection| injection.id));
        }
        self.release(&ids);
        Ok(Action::Heal(ids, names))
    }

    /// Notes that these faults end now, if they have not yet.
    fn release(&mut self, ids: &[u32]) {
        for step in &mut self.steps {
            if let Action::Inject(injection) = &mut step.action
                && ids.contains(&injection.id)
                && (self.held.contains(&injection.id) || injection.expected_end() > self.now)
            {
                injection.expected_length = self.now - injection.expected_start;
            }
        }
        self.held.retain(|id| !ids.contains(id));
    }

    fn wait(&mut self, what: &Value, mut fields: Fields) -> Result<Action, SpecError> {
        fields.take::<Value>("wait")?;
        let (condition, label) = match what.as_str() {
            Some("leader") => (self.replicas(Replicas::Leader, &mut fields)?, "leader".into()),
            Some("new-leader") => {
                (self.replicas(Replicas::NewLeader, &mut fields)?, "new-leader".into())
            }
            Some("in-sync") => {
                let size = fields.require("size")?;
                (self.replicas(Replicas::InSync(size), &mut fields)?, format!("in-sync {size}"))
            }
            Some("effect") => {
                let name: String = fields.require("of")?;
                (
                    Condition::Effect(self.fault_named(&name).under("of")?),
                    format!("effect of {name}"),
                )
            }
            Some("log") => {
                let line = self.log_line(&mut fields)?;
                let label = format!("log {:.30}", line.pattern.as_str());
                (Condition::Log(line), label.trim_end().into())
            }
            Some(word) if word.starts_with(char::is_alphabetic) => {
                let known = ["effect", "in-sync", "leader", "log", "new-leader"];
                return Err(SpecError::unknown("variant", word, known).under("wait"));
            }
            _ => {
                fields.finish(&[])?;
                return time(what).under("wait").map(Action::Sleep);
            }
        };
        let timing = &self.names.setting.timing;
        let limit = fields.take_time("limit")?.unwrap_or(timing.detection * 2 + timing.recovery);
        fields.finish(&[])?;
        let label = self.labels.unique(format!("wait {label}"));
        Ok(Action::Wait(Wait { id: 0, label, condition, limit }))
    }

    fn replicas(&self, wanted: Replicas, fields: &mut Fields) -> Result<Condition, SpecError> {
        if !self.names.setting.roles.contains(&Role::Leader) {
            return Err(SpecError::new("this system does not tell who holds a key").under("wait"));
        }
        Ok(Condition::Replicas(wanted, fields.take_key(self.names.setting)?))
    }

    fn fault_named(&self, name: &str) -> Result<u32, SpecError> {
        let found = self.injections().find(|it| it.name.as_deref() == Some(name));
        let known = self.injections().filter_map(|it| it.name.as_ref());
        found.map(|it| it.id).ok_or_else(|| SpecError::unknown("variant", name, known))
    }

    fn log_line(&mut self, fields: &mut Fields) -> Result<LogLine, SpecError> {
        let pattern = Regex::new(&fields.require::<String>("pattern")?);
        let pattern = pattern.map_err(SpecError::new).under("pattern")?;
        let target = fields.take("target")?.unwrap_or(Target::new("servers"));
        let target = self.only_names(target).under("target")?;
        let (count, name) = (fields.take_count("count")?, fields.take::<String>("name")?);
        if let Some(name) = &name {
            self.name(name, self.names.inline(&target), true)?;
        }
        Ok(LogLine { pattern, target, count: count.unwrap_or(1), name })
    }

    fn only_names(&self, target: Target) -> Result<Target, SpecError> {
        let target = self.names.with_roles(target);
        self.names.reach(&target)?;
        match target.has_only_names() {
            true => Ok(target),
            false => Err(SpecError::new("this takes nodes, groups, or what a named step hit")),
        }
    }

    /// About how long the last step takes before the next can follow it.
    fn last_step_length(&self) -> Duration {
        match self.steps.last().map(|step| &step.action) {
            Some(Action::Inject(injection)) if injection.is_once() => injection.expected_length,
            Some(Action::Wait(wait)) => wait.limit.min(self.names.setting.timing.detection * 2),
            Some(Action::Sleep(time)) => *time,
            _ => Duration::ZERO,
        }
    }

    fn injections(&self) -> impl Iterator<Item = &Injection> {
        injections(&self.steps)
    }
}
