//! A test's hooks: its own beside its system's, and the nodes that need the Java agent.

use std::collections::BTreeMap;

use shakedown_nemesis::{Plan, Registry, SpecError, mistake};
use shakedown_systems::description::{NodeSpec, Payload};
use shakedown_systems::hooks::{self, HOLD, Hook, Hooks};

/// Adds the fault `hold`, if there is anywhere to hold.
pub(super) fn register(
    of_system: &Hooks,
    own: BTreeMap<String, Hook>,
    registry: &mut Registry,
) -> Result<(), SpecError> {
    let mut all = of_system.clone();
    for (name, hook) in own {
        let refuse = |why: String| mistake(&["hooks", &name], why);
        if name.is_empty() || !name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it)) {
            return Err(refuse("a hook's name has only letters, digits, `-` and `_`".into()));
        }
        hook.check().map_err(|error| refuse(format!("{error:#}")))?;
        all.known.insert(name, hook);
    }
    if !all.known.is_empty() {
        registry.add(all.fault());
    }
    Ok(())
}

/// Nodes that the plan cannot hold stay exactly as they are.
pub(super) fn attach<'a>(plan: &Plan, nodes: impl Iterator<Item = &'a mut NodeSpec>) {
    let held = plan.candidates(HOLD);
    for spec in nodes.filter(|it| held.contains(&it.node.name)) {
        if let Payload::Server(server) = &mut spec.payload {
            hooks::attach(server);
        }
    }
}
