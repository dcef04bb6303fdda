//! A cluster's own network.
//!
//! Addresses are fixed beforehand and written to every node's `/etc/hosts`, so that names resolve
//! before their nodes exist and under any partition.

use std::net::Ipv4Addr;

use anyhow::{Result, bail};
use bollard::models::{Ipam, IpamConfig, NetworkCreateRequest};

use super::bodies::RunId;
use super::engine::{DockerEngine, call};
use crate::cluster::MOST_NODES;

const FIRST_HOST: u32 = 11;
const ATTEMPTS: usize = 20;

/// One of the 512 small subnets in 198.18.0.0/15, the range that is set aside for tests.
#[derive(Clone, Copy, Debug)]
pub(super) struct Subnet(Ipv4Addr);

impl Subnet {
    fn random() -> Self {
        Self(Ipv4Addr::new(198, rand::random_range(18..=19), rand::random(), 0))
    }

    pub(super) fn gateway(self) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.0.to_bits() + 1)
    }

    /// The address of the node at this place in the roster.
    pub(super) fn address(self, index: usize) -> Ipv4Addr {
        assert!(index < MOST_NODES);
        Ipv4Addr::from_bits(self.0.to_bits() + FIRST_HOST + index as u32)
    }
}

impl DockerEngine {
    /// Makes a network with no way out, on a subnet that no other network of this engine has.
    pub(super) async fn create_network(&self, run: &RunId) -> Result<Subnet> {
        let name = run.network();
        for _ in 0..ATTEMPTS {
            let subnet = Subnet::random();
            let pool =
                IpamConfig { subnet: Some(format!("{}/24", subnet.0)), ..Default::default() };
            // With no address on the bridge, the host gains no route and the nodes cannot reach it.
            let no_address = ("com.docker.network.bridge.inhibit_ipv4".into(), "true".into());
            let request = NetworkCreateRequest {
                name: name.clone(),
                internal: Some(true),
                ipam: Some(Ipam { config: Some(vec![pool]), ..Default::default() }),
                options: Some([no_address].into()),
                labels: Some(run.labels()),
                ..Default::default()
            };
            match call("create the network", &name, self.api.create_network(request)).await {
                Err(error) if format!("{error:#}").contains("overlap") => {}
                created => return created.map(|_| subnet),
            }
        }
        bail!("other Docker networks fill 198.18.0.0/15; `shakedown clean` removes Shakedown's")
    }
}
