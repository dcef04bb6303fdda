//! `cpu-limit`: a process gets only a share of one core, as under a container's quota.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use itertools::Itertools;
use serde::Deserialize;
use smart_default::SmartDefault;

use crate::{Ability, Fault, FaultKind, Hit, Proof, Scope};

pub(crate) fn kind() -> FaultKind {
    FaultKind::new::<CpuLimit>("cpu-limit", "Gives a process only a share of one core")
        .option("percent", "that share, from 1 to 100 (default: 2)")
}

#[derive(Deserialize, SmartDefault)]
#[serde(default)]
struct CpuLimit {
    #[default(2)]
    percent: u32,
    /// How often each target had been throttled before.
    #[serde(skip)]
    before: Vec<u64>,
}

#[async_trait]
impl Fault for CpuLimit {
    async fn inject(&mut self, hit: &Hit) -> Result<()> {
        self.before = hit.each(|node| hit.nodes.times_throttled(node)).await?;
        hit.each(|node| hit.nodes.limit_cpu(node, Some(self.percent))).await.map(drop)
    }

    async fn verify(&mut self, hit: &Hit) -> Result<Proof> {
        let now = hit.each(|node| hit.nodes.times_throttled(node)).await?;
        let times = now.iter().zip(&self.before).map(|(now, before)| now.saturating_sub(*before));
        let times = times.collect_vec();
        let seen = hit.targets.iter().zip(&times).map(|(node, times)| format!("{times} on {node}"));
        let seen = format!("periods in which the limit was reached: {}", seen.format(", "));
        Ok(if times.contains(&0) { Proof::Pending(seen) } else { Proof::Effect(seen) })
    }

    async fn heal(&mut self, hit: &Hit) -> Result<()> {
        hit.each(|node| hit.nodes.limit_cpu(node, None)).await.map(drop)
    }

    fn check(&self, _: &Scope) -> Result<()> {
        ensure!((1..=100).contains(&self.percent), "`percent` must be from 1 to 100");
        Ok(())
    }

    fn takes(&self) -> Option<Ability> {
        Some(Ability::LimitCpu)
    }
}
