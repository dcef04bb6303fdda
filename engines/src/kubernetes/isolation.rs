//! Cuts each node off from all but the other nodes, and proves it, before any payload exists.
//!
//! The rules are in each pod's own network, since not every cluster enforces network policies. The
//! lease pod is no node, and stands for the world outside.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use itertools::Itertools;
use shakedown_nemesis::{Exec, NodeName};

use super::link::Link;
use crate::cluster::{Containers, bash};

const PORT: &str = "7000";
const LIMIT: Duration = Duration::from_secs(120);

pub(super) async fn isolate(
    containers: &dyn Containers,
    nodes: &[(NodeName, Ipv4Addr)],
    (outside, lease): (Ipv4Addr, &Link),
) -> Result<()> {
    let listen = r#"setsid socat -u "TCP4-LISTEN:$1,fork" /dev/null </dev/null &>/dev/null &"#;
    lease.run(bash(listen, &[PORT]), Vec::new()).await?;
    let (outside, addresses) = (&outside.to_string(), &nodes.iter().map(|it| it.1).join(","));
    let isolate = async |node: &NodeName| {
        let script = bash(include_str!("isolation.sh"), &[addresses, outside, PORT]);
        let output = containers.in_agent(node, Exec { timeout: Some(LIMIT), ..script }).await?;
        ensure!(output.code == 0, "{node}: {}", output.stderr.trim());
        Ok(())
    };
    let isolated = try_join_all(nodes.iter().map(|it| isolate(&it.0))).await;
    isolated
        .map(drop)
        .context("no payload was started, as it is not proved that nodes reach only each other")
}

/// Fails unless the lease reaches one of these pods. No fault stands between them.
pub(super) async fn confirm_reach(lease: &Link, machine: &str, pods: &[Ipv4Addr]) -> Result<()> {
    let script = r#"for pod in $1; do
        [[ $(socat -u /dev/null "TCP4:$pod:1,connect-timeout=4" 2>&1) != *refused* ]] || exit 0
    done; exit 1"#;
    let output = lease.run(bash(script, &[&pods.iter().take(4).join(" ")]), Vec::new()).await?;
    ensure!(output.code == 0, "the network between Kubernetes's machines has cut off {machine}");
    Ok(())
}
