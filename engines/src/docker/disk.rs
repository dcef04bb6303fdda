//! A filesystem of a node's own: ext4 on a loop device, over a sparse file in its agent.
//!
//! The device detaches itself once nothing has it open. So it goes when the node's containers do,
//! however they end.

use anyhow::{Context, Result};
use bollard::models::VolumeCreateRequest;
use shakedown_nemesis::{Needs, Node};

use super::containers::DockerContainers;
use super::engine::call;
use crate::cluster::Containers;

const SCRIPT: &str = include_str!("disk.sh");

impl DockerContainers {
    /// Makes a disk in a node's running agent, and the volume by which its payload mounts it.
    pub(super) async fn create_disk(&self, node: &Node, mib: u32) -> Result<()> {
        let (engine, name) = (&self.engine, &node.name);
        let data = node.data.as_ref().with_context(|| format!("{name} has no data folder"))?;
        let arguments = [data, &mib.to_string(), Needs::DISK_DEVICE];
        let device =
            <dyn Containers>::script(self, name, SCRIPT, &arguments).await.with_context(|| {
                format!("this host cannot give {name} the loop device that disk faults need")
            })?;
        // An engine that runs in a container has no new devices in its own `/dev`.
        let agent = engine.state(&self.id.agent(name)).await?.pid;
        let agent = agent.context("the engine gives no process id")?;
        let options =
            [("type", "ext4".into()), ("device", format!("/proc/{agent}/root{}", device.trim()))];
        let volume = self.id.data_volume(name);
        let request = VolumeCreateRequest {
            name: Some(volume.clone()),
            driver_opts: Some(options.map(|(key, it)| (key.to_owned(), it)).into()),
            labels: Some(self.id.labels()),
            ..Default::default()
        };
        call("create the volume", &volume, engine.api.create_volume(request)).await.map(drop)
    }
}
