//! The machines that pods can be placed on, and their zones.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, ensure};
use itertools::Itertools;
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use shakedown_systems::description::NodeSpec;

use super::api::{Kubernetes, call};
use crate::Room;

pub(super) const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// The labels of a machine on which this executable runs.
pub(super) const PLATFORM: [(&str, &str); 2] = [
    ("kubernetes.io/os", "linux"),
    ("kubernetes.io/arch", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" }),
];

struct Machine {
    zone: Option<String>,
    room: Room,
}

pub(super) struct Machines(Vec<Machine>);

impl Kubernetes {
    pub(super) async fn machines(&self) -> Result<Machines> {
        let platform = PLATFORM.iter().map(|(label, value)| format!("{label}={value}")).join(",");
        let (nodes, fitting) =
            (Api::<Node>::all(self.client.clone()), ListParams::default().labels(&platform));
        let listed = call("list", "its machines", nodes.list(&fitting)).await?;
        let machines = Vec::from_iter(listed.iter().filter_map(usable));
        ensure!(!machines.is_empty(), "no machine with {platform} is ready and free of taints");
        Ok(Machines(machines))
    }
}

/// Kubernetes also taints a machine that is cordoned or not ready.
fn usable(node: &Node) -> Option<Machine> {
    let mut taints = node.spec.iter().flat_map(|it| it.taints.iter().flatten());
    let allocatable = node.status.as_ref()?.allocatable.as_ref()?;
    let [cores, bytes] = ["cpu", "memory"].map(|it| quantity(&allocatable.get(it)?.0));
    let room = Room { millicores: (cores? * 1000.0).round() as u64, mib: bytes? as u64 >> 20 };
    let zone = node.labels().get(ZONE_LABEL).cloned();
    taints.all(|it| it.effect == "PreferNoSchedule").then_some(Machine { zone, room })
}

fn quantity(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = |unit: &str| Some("KMGTPE".find(&unit.to_uppercase())? as i32 + 1);
    let factor = match &text[number.len()..] {
        "" => 1.0,
        "m" => 0.001,
        unit => match unit.strip_suffix('i') {
            Some(unit) => 1024_f64.powi(power(unit)?),
            None => 1000_f64.powi(power(unit)?),
        },
    };
    Some(number.parse::<f64>().ok()? * factor)
}

impl Machines {
    /// A quarter is left for the system's own pods, and for gaps that no pod fits.
    pub(super) fn room(&self) -> Room {
        let Room { millicores, mib } = self.0.iter().map(|it| it.room).sum();
        Room { millicores: millicores * 3 / 4, mib: mib * 3 / 4 }
    }

    fn zones(&self) -> Vec<&String> {
        self.0.iter().filter_map(|it| it.zone.as_ref()).sorted().dedup().collect()
    }

    /// The zone of each rack: the one of its name if all have one, and else each zone in turn.
    pub(super) fn zones_of_racks(&self, nodes: &[NodeSpec]) -> BTreeMap<String, String> {
        let racks = Vec::from_iter(nodes.iter().filter_map(|it| it.node.rack.as_ref()).unique());
        let zones = self.zones();
        let zones = if racks.iter().all(|it| zones.contains(it)) { racks.clone() } else { zones };
        racks.into_iter().cloned().zip(zones.into_iter().cloned().cycle()).collect()
    }
}

impl fmt::Display for Machines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, with {} for clusters; zones: {}",
            self.0.len(),
            self.room(),
            self.zones().len()
        )
    }
}

#[cfg(test)]
mod tests {
    use shakedown_nemesis::{NodeKind, NodeName};
    use shakedown_systems::description::Payload;

    use super::*;

    #[test]
    fn quantities_are_read_in_every_unit_that_machines_report() {
        let read = ["2", "1500m", "3Ki", "1Gi", "2k", "1G", "1e3"].map(|it| quantity(it).unwrap());
        assert_eq!(read, [2.0, 1.5, 3072.0, 1_073_741_824.0, 2000.0, 1e9, 1000.0]);
        assert_eq!(quantity("plenty"), None);
    }

    #[test]
    fn racks_take_the_zones_of_their_names_or_else_each_in_turn() {
        let placed = |zones: &[&str], racks: &[&str]| {
            let machine = |it: &&str| Machine { zone: Some(it.to_string()), room: Room::SERVER };
            let node = |rack: &&str| NodeSpec {
                node: shakedown_nemesis::Node {
                    name: NodeName("n".into()),
                    kind: NodeKind::Broker,
                    group: String::new(),
                    rack: Some(rack.to_string()),
                    data: None,
                },
                payload: Payload::Own(Vec::new()),
            };
            let machines = Machines(zones.iter().map(machine).collect());
            machines.zones_of_racks(&Vec::from_iter(racks.iter().map(node))).into_values().join(" ")
        };
        assert_eq!(placed(&["x", "y", "x"], &["a", "b", "c", "a"]), "x y x");
        assert_eq!(placed(&["x", "y", "z"], &["z", "y"]), "y z");
        assert_eq!(placed(&[], &["a"]), "");
    }
}
