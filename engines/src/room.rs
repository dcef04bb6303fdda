//! How much of an engine a cluster takes, and how many fit.

use std::fmt;

use anyhow::{Result, ensure};
use shakedown_systems::description::NodeSpec;

/// Processor time and memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Room {
    pub millicores: u64,
    pub mib: u64,
}

impl Room {
    pub(crate) const SERVER: Self = Self { millicores: 200, mib: 768 };
    pub(crate) const CLIENT: Self = Self { millicores: 50, mib: 192 };

    pub(crate) fn for_node(node: &NodeSpec) -> Self {
        if node.payload.server().is_some() { Self::SERVER } else { Self::CLIENT }
    }

    pub fn for_cluster(nodes: &[NodeSpec]) -> Self {
        nodes.iter().map(Self::for_node).sum()
    }

    /// Refuses more such clusters than fit. One alone may always try.
    pub fn admit(self, jobs: u32, cluster: Self) -> Result<()> {
        let most = (self.millicores / cluster.millicores).min(self.mib / cluster.mib).max(1);
        ensure!(
            u64::from(jobs) <= most,
            "--jobs {jobs} is too many: a cluster takes {cluster}, and the engine has {self}, \
             which is room for {most}"
        );
        Ok(())
    }
}

impl std::iter::Sum for Room {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            millicores: a.millicores + b.millicores,
            mib: a.mib + b.mib,
        })
    }
}

impl fmt::Display for Room {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cores, gib) = (self.millicores as f64 / 1000.0, self.mib as f64 / 1024.0);
        write!(f, "{cores} cores and {gib:.1} GiB")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scarcer_resource_sets_the_limit_and_one_cluster_may_always_try() {
        let cluster = Room { millicores: 850, mib: 2176 };
        let admits = |millicores, mib, jobs| Room { millicores, mib }.admit(jobs, cluster);
        assert!(admits(2000, 24_000, 2).is_ok() && admits(500, 1000, 1).is_ok());
        assert!(admits(64_000, 4096, 2).is_err());
        assert_eq!(
            admits(2000, 24_576, 3).unwrap_err().to_string(),
            "--jobs 3 is too many: a cluster takes 0.85 cores and 2.1 GiB, and the engine has \
             2 cores and 24.0 GiB, which is room for 2"
        );
    }
}
