//! `power`: a machine loses power, and what it had not synced is lost.
//!
//! A kill alone loses nothing, since the page cache outlives the process. Here the node's own
//! filesystem is shut down with nothing written out, and is then mounted afresh.

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;

use crate::disk::{self, Size};
use crate::process::freeze;
use crate::{Ability, Claim, Fault, FaultKind, Hit, Needs, NodeName, Proof, Scope};

pub(crate) fn kind() -> FaultKind {
    FaultKind::new::<Power>("power", "Cuts the power: the process dies and unsynced data is lost")
        .option("size", Size::DOC)
}

/// Prints the KiB in use, leaves a canary that is not synced, and stops the filesystem.
const CUT: &str = r#"du -sk "$1" | cut -f1
echo unsynced >"$1/.canary" || true
shakedown internal tool shut-down "$1""#;

/// The page cache goes only with the filesystem's last mount, and the engine's may linger.
const REMOUNT: &str = r#"device=$(readlink "$2") tries=0
while [ -e "/sys/fs/ext4/${device#/dev/}" ]; do
    ! mountpoint -q "$1" || umount "$1" || true
    [ $((tries += 1)) -lt 400 ] || { echo "$device is still mounted" >&2; exit 1; }
    sleep 0.05
done
mount -t ext4 "$device" "$1""#;

/// Prints the KiB in use, unless the canary has survived. It also shows that the disk works.
const SURVEY: &str = r#"grep -qs unsynced "$1/.canary" || du -sk "$1" | cut -f1
: >"$1/.canary"
rm "$1/.canary""#;

#[derive(Deserialize)]
struct Power {
    #[serde(default)]
    size: Size,
    /// For each target, the KiB in use before and after. `None` until the disks are back.
    #[serde(skip)]
    used: Option<Vec<(String, String)>>,
}

#[async_trait]
impl Fault for Power {
    async fn inject(&mut self, hit: &Hit) -> Result<()> {
        // All stand still before any dies, so that none can react to another's end.
        hit.each(|node| freeze(hit, node)).await?;
        let before = hit.each(|node| disk::shell(hit, node, CUT, &[])).await?;
        let after = hit.each(|node| reboot_disk(hit, node)).await?;
        self.used = Some(before.into_iter().zip(after).collect());
        Ok(())
    }

    async fn verify(&mut self, hit: &Hit) -> Result<Proof> {
        let mut losses = Vec::new();
        for (node, (before, after)) in hit.targets.iter().zip(self.used.iter().flatten()) {
            if after.is_empty() {
                return Ok(Proof::Missed(format!("an unsynced file survived on {node}")));
            }
            losses.push(format!("{node} lost unsynced data ({before} KiB before, {after} after)"));
        }
        Ok(Proof::Effect(losses.join(", ")))
    }

    async fn heal(&mut self, hit: &Hit) -> Result<()> {
        if self.used.is_none() {
            hit.each(|node| reboot_disk(hit, node)).await?;
        }
        hit.restart_targets().await
    }

    fn check(&self, scope: &Scope) -> Result<()> {
        disk::check(scope)
    }

    fn claims(&self) -> &'static [Claim] {
        disk::CLAIMS
    }

    fn needs(&self) -> Needs {
        self.size.needs()
    }

    fn takes(&self) -> Option<Ability> {
        Some(Ability::Pause)
    }
}

async fn reboot_disk(hit: &Hit, node: &NodeName) -> Result<String> {
    hit.nodes.kill(node).await?;
    disk::shell(hit, node, REMOUNT, &[Needs::DISK_DEVICE]).await?;
    disk::shell(hit, node, SURVEY, &[]).await
}
