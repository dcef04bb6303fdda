//! Removes a cluster by its label: our own, or one whose controller has died.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;
use bollard::models::ContainerStateStatusEnum as Status;
use bollard::query_parameters::{
    ListContainersOptions, ListNetworksOptions, ListVolumesOptions, RemoveContainerOptions,
    RemoveVolumeOptions,
};
use futures::future::{FutureExt, join_all};
use jiff::SignedDuration;
use tokio::time::{Instant, sleep};

use super::bodies::{PART_LABEL, Part, RunId};
use super::engine::{DockerEngine, call, if_exists, settled};
use crate::Owner;
use crate::cluster::RUN_LABEL;

/// A lease that was made this recently, and has not run, may be about to.
const LEASE_START_LIMIT: SignedDuration = SignedDuration::from_mins(3);
/// How long an object may be busy, as it is while another process removes it or its users.
const BUSY_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
enum Kind {
    Container,
    Network,
    Volume,
}

struct Object {
    kind: Kind,
    id: String,
    labels: HashMap<String, String>,
}

impl DockerEngine {
    /// Every cluster of which anything is left.
    pub(super) async fn runs(&self) -> Result<Vec<(String, Owner)>> {
        let all = self.objects(RUN_LABEL).await?.into_iter();
        let ids: BTreeSet<_> = all.filter_map(|mut it| it.labels.remove(RUN_LABEL)).collect();
        let mut runs = Vec::new();
        for run in ids.into_iter().map(RunId) {
            let owner = self.owner(&run).await?;
            runs.push((run.0, owner));
        }
        Ok(runs)
    }

    async fn owner(&self, run: &RunId) -> Result<Owner> {
        let lease = if_exists(self.inspect(&run.lease()).await)?;
        if if_exists(self.inspect(&run.kept_lease()).await)?.is_some() {
            return Ok(Owner::User);
        }
        let Some(lease) = lease else { return Ok(Owner::Nobody) };
        Ok(match lease.state.and_then(|state| state.status) {
            Some(Status::RUNNING | Status::PAUSED) => Owner::Controller,
            Some(Status::CREATED) if self.time_since(lease.created).await? < LEASE_START_LIMIT => {
                Owner::Controller
            }
            _ => Owner::Nobody,
        })
    }

    async fn objects(&self, label: &str) -> Result<Vec<Object>> {
        let filters = || Some([("label".to_owned(), vec![label.to_owned()])].into());
        let options = ListContainersOptions { all: true, filters: filters(), ..Default::default() };
        let containers =
            call("list", "containers", settled(|| self.api.list_containers(Some(options.clone()))))
                .await?;
        let options = ListNetworksOptions { filters: filters() };
        let networks = call("list", "networks", self.api.list_networks(Some(options))).await?;
        let options = ListVolumesOptions { filters: filters() };
        let volumes = call("list", "volumes", self.api.list_volumes(Some(options))).await?.volumes;

        let containers = containers.into_iter().map(|it| (Kind::Container, it.id, it.labels));
        let networks = networks.into_iter().map(|it| (Kind::Network, it.id, it.labels));
        let volumes = volumes.into_iter().flatten();
        let volumes = volumes.map(|it| (Kind::Volume, Some(it.name), Some(it.labels)));
        let all = containers.chain(networks).chain(volumes);
        Ok(all
            .filter_map(|(kind, id, labels)| Some(Object { kind, id: id?, labels: labels? }))
            .collect())
    }

    /// Removes all it can of one cluster, and returns the first error.
    pub(super) async fn remove_run(&self, run: &RunId) -> Result<()> {
        let objects = self.objects(&format!("{RUN_LABEL}={}", run.0)).await?;
        let is = |it: &Object, part: Part| it.labels.get(PART_LABEL) == Some(&part.to_string());
        // Payloads go first: an agent cannot end while a frozen process is in its namespace.
        // The lease goes last, so that another run does not take the rest for leftovers.
        let stages: [Vec<_>; 4] = [
            objects.iter().filter(|it| is(it, Part::Payload)).collect(),
            objects.iter().filter(|it| is(it, Part::Agent)).collect(),
            objects.iter().filter(|it| it.kind != Kind::Container).collect(),
            objects.iter().filter(|it| is(it, Part::Lease)).collect(),
        ];
        let mut outcomes = Vec::new();
        for stage in stages {
            outcomes.extend(join_all(stage.into_iter().map(|it| self.remove(it))).await);
        }
        outcomes.into_iter().collect()
    }

    /// Asks until the object is gone, whoever removes it.
    async fn remove(&self, Object { kind, id, .. }: &Object) -> Result<()> {
        let began = Instant::now();
        loop {
            let forced = RemoveContainerOptions { force: true, v: true, link: false };
            let request = match kind {
                Kind::Container => self.api.remove_container(id, Some(forced)).boxed(),
                Kind::Network => self.api.remove_network(id).boxed(),
                Kind::Volume => self.api.remove_volume(id, None::<RemoveVolumeOptions>).boxed(),
            };
            match if_exists(call(&format!("remove the {kind}"), id, request).await) {
                Err(_) if began.elapsed() < BUSY_LIMIT => sleep(Duration::from_millis(200)).await,
                outcome => return outcome.map(drop),
            }
        }
    }
}
