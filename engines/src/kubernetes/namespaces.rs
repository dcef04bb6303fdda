//! A cluster's namespace: all that the run makes is in it, and goes with it.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Namespace, Pod, Secret};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::api::{Kubernetes, Refusal, call};
use super::manifests::{LEASE, PULL_SECRET};
use crate::Owner;
use crate::cluster::RUN_LABEL;

const KEPT_LABEL: &str = "shakedown.kept";
/// A lease that has not run within this time never will.
const LEASE_START_LIMIT: SignedDuration = SignedDuration::from_mins(15);

pub(super) fn name(id: &str) -> String {
    format!("shakedown-{id}")
}

impl Kubernetes {
    fn namespaces(&self) -> Api<Namespace> {
        Api::all(self.client.clone())
    }

    pub(super) async fn create_namespace(&self, id: &str, pull_secret: Option<&str>) -> Result<()> {
        // Agents have capabilities that the level `baseline` does not allow.
        let labels = json!({ RUN_LABEL: id, "pod-security.kubernetes.io/enforce": "privileged" });
        let (name, params) = (&name(id), &PostParams::default());
        let namespace =
            serde_json::from_value(json!({ "metadata": { "name": name, "labels": labels } }))?;
        call("create the namespace", name, self.namespaces().create(params, &namespace)).await?;
        if let Some(config) = pull_secret {
            let secret: Secret = serde_json::from_value(json!({
                "metadata": { "name": PULL_SECRET },
                "type": "kubernetes.io/dockerconfigjson",
                "stringData": { ".dockerconfigjson": config },
            }))?;
            let secrets = Api::namespaced(self.client.clone(), name);
            call("create", "the pull secret", secrets.create(params, &secret)).await?;
        }
        Ok(())
    }

    pub(super) async fn keep_namespace(&self, id: &str) -> Result<()> {
        let (name, patch) =
            (&name(id), Patch::Merge(json!({ "metadata": { "labels": { KEPT_LABEL: "true" } } })));
        call("label", name, self.namespaces().patch(name, &PatchParams::default(), &patch))
            .await
            .map(drop)
    }

    /// Kubernetes does the rest in its own time.
    pub(super) async fn remove_namespace(&self, id: &str) -> Result<()> {
        let name = &name(id);
        match call(
            "delete the namespace",
            name,
            self.namespaces().delete(name, &DeleteParams::default()),
        )
        .await
        {
            Err(error) if matches!(error.downcast_ref(), Some(Refusal(404 | 409, _))) => Ok(()),
            deleted => deleted.map(drop),
        }
    }

    /// Every cluster that is not yet being removed.
    pub(super) async fn runs(&self) -> Result<Vec<(String, Owner)>> {
        let ours = ListParams::default().labels(RUN_LABEL);
        let mut runs = Vec::new();
        for namespace in call("list", "namespaces", self.namespaces().list(&ours)).await? {
            let id = &namespace.labels()[RUN_LABEL];
            if namespace.metadata.deletion_timestamp.is_none() && namespace.name_any() == name(id) {
                runs.push((id.clone(), self.owner(&namespace).await?));
            }
        }
        Ok(runs)
    }

    async fn owner(&self, namespace: &Namespace) -> Result<Owner> {
        if namespace.labels().contains_key(KEPT_LABEL) {
            return Ok(Owner::User);
        }
        let pods = Api::<Pod>::namespaced(self.client.clone(), &namespace.name_any());
        let lease = call("look for", "a lease", pods.get_opt(LEASE)).await?;
        let age = namespace.creation_timestamp().map(|it| Timestamp::now().duration_since(it.0));
        Ok(match lease.and_then(|it| it.status?.phase).as_deref() {
            Some("Running") => Owner::Controller,
            Some("Pending") | None if age < Some(LEASE_START_LIMIT) => Owner::Controller,
            _ => Owner::Nobody,
        })
    }
}
