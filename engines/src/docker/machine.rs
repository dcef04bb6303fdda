//! What an engine says of itself and its machine, and what follows from that.

use bollard::models::{SystemInfo, SystemInfoCgroupDriverEnum, SystemInfoCgroupVersionEnum};
use shakedown_nemesis::Ability;

use crate::Room;

#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub(super) room: Room,
    /// Root in a container is some other user outside, by `userns-remap`. No build can then use the
    /// host's network.
    pub(super) is_remapped: bool,
    /// Its AppArmor profile lets no container start with `no-new-privileges`.
    pub(super) is_snap: bool,
    is_rootless: bool,
    has_cgroups: bool,
    has_quotas: bool,
}

impl Machine {
    pub(super) fn new(info: &SystemInfo) -> Self {
        let has = |option: &str| info.security_options.iter().flatten().any(|it| it == option);
        let is_rootless = has("name=rootless");
        let is_v1 = info.cgroup_version == Some(SystemInfoCgroupVersionEnum::_1);
        let has_driver = info.cgroup_driver != Some(SystemInfoCgroupDriverEnum::NONE);
        let [cores, bytes] = [info.ncpu, info.mem_total].map(|it| it.unwrap_or(0).unsigned_abs());
        Self {
            room: Room { millicores: cores * 1000, mib: bytes >> 20 },
            is_remapped: has("name=userns"),
            is_snap: info.docker_root_dir.as_ref().is_some_and(|it| it.starts_with("/var/snap/")),
            is_rootless,
            has_cgroups: has_driver && !(is_rootless && is_v1),
            has_quotas: info.cpu_cfs_quota != Some(false),
        }
    }

    pub(super) fn lacks(&self, ability: Ability) -> Option<&'static str> {
        match ability {
            Ability::Disk if self.is_rootless || self.is_remapped => {
                Some("it takes a loop device, and containers in a user namespace get none")
            }
            Ability::Pause | Ability::LimitCpu if !self.has_cgroups => {
                Some("it takes cgroups, which a rootless engine has only on cgroup v2 with systemd")
            }
            Ability::LimitCpu if !self.has_quotas => {
                Some("it takes the cgroup controller `cpu`, which the engine does not have")
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn machine(info: Value) -> Machine {
        Machine::new(&serde_json::from_value(info).unwrap())
    }

    #[test]
    fn an_engine_lacks_only_what_its_own_words_rule_out() {
        let lacking = |info| {
            let all = [Ability::Pause, Ability::LimitCpu, Ability::Disk];
            let machine = machine(info);
            all.map(|it| machine.lacks(it).is_some())
        };
        let rootless =
            |version| json!({ "SecurityOptions": ["name=rootless"], "CgroupVersion": version });
        assert_eq!(lacking(json!({ "CgroupVersion": "1" })), [false; 3]);
        assert_eq!(lacking(rootless("1")), [true; 3]);
        assert_eq!(lacking(rootless("2")), [false, false, true]);
        assert_eq!(lacking(json!({ "SecurityOptions": ["name=userns"] })), [false, false, true]);
        assert_eq!(lacking(json!({ "CpuCfsQuota": false })), [false, true, false]);
    }

    #[test]
    fn a_snap_is_known_by_its_folder() {
        assert!(
            machine(json!({ "DockerRootDir": "/var/snap/docker/common/var-lib-docker" })).is_snap
        );
        assert!(!machine(json!({ "DockerRootDir": "/var/lib/docker" })).is_snap);
    }
}
