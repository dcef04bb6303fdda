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
