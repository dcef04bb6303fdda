//! The connection to a Kubernetes API server.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::api::PostParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::cluster::CALL_LIMIT;
use crate::docker::choose_tls_provider;

const PING_LIMIT: Duration = Duration::from_secs(15);
/// The verbs that a run needs on each resource.
const RIGHTS: [(&str, &[&str]); 5] = [
    ("namespaces", &["create", "delete", "list", "patch"]),
    ("nodes", &["list"]),
    ("pods", &["create", "get"]),
    ("pods/exec", &["create", "get"]),
    ("pods/ephemeralcontainers", &["patch"]),
];

/// An API server that has answered.
#[derive(Clone)]
pub(super) struct Kubernetes {
    pub(super) client: Client,
    pub(super) context: String,
    server: String,
    /// Held while a cluster's pods are placed, or two could each hold half of what the other needs.
    pub(super) placing: Arc<Mutex<()>>,
}

impl Kubernetes {
    /// Connects as `kubectl --context` would.
    pub(super) async fn connect(context: Option<String>) -> Result<Self> {
        choose_tls_provider();
        let kubeconfig =
            Kubeconfig::read().context("cannot read the kubeconfig: set KUBECONFIG")?;
        let context = context.or(kubeconfig.current_context.clone()).filter(|it| !it.is_empty());
        let context = context.context("the kubeconfig has no current context: give --context")?;
        let options = KubeConfigOptions { context: Some(context.clone()), ..Default::default() };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        let config = config.with_context(|| format!("cannot use the context {context:?}"))?;
        let server = config.cluster_url.to_string();
        let this = Self { client: config.try_into()?, context, server, placing: Arc::default() };
        this.ping().await.with_context(|| format!("cannot reach {this}"))?;
        Ok(this)
    }

    pub(super) async fn ping(&self) -> Result<()> {
        let answer = timeout(PING_LIMIT, self.client.apiserver_version()).await;
        answer.context("Kubernetes is silent")?.map(drop).context("Kubernetes does not answer")
    }

    /// Fails with those that the user lacks.
    pub(super) async fn rights(&self) -> Result<String> {
        let (reviews, mut lacking) =
            (Api::<SelfSubjectAccessReview>::all(self.client.clone()), Vec::new());
        for (name, verbs) in RIGHTS {
            let (resource, subresource) = name.split_once('/').unwrap_or((name, ""));
            for verb in verbs {
                let asked =
                    json!({ "verb": verb, "resource": resource, "subresource": subresource });
                let review = serde_json::from_value(
                    json!({ "metadata": {}, "spec": { "resourceAttributes": asked } }),
                )?;
                let answer =
                    call("review", "a right", reviews.create(&PostParams::default(), &review))
                        .await?;
                if !answer.status.is_some_and(|it| it.allowed) {
                    lacking.push(format!("{verb} {name}"));
                }
            }
        }
        ensure!(lacking.is_empty(), "you may not {}", lacking.join(", "));
        Ok("all that a run needs".into())
    }
}

impl fmt::Display for Kubernetes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the Kubernetes context {:?}, at {}", self.context, self.server)
    }
}

/// Bounds one call to the API, and says in its error what it was for.
pub(super) async fn call<T>(
    verb: &str,
    object: &str,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T> {
    let failed = || format!("Kubernetes could not {verb} {object}");
    match timeout(CALL_LIMIT, request).await {
        Ok(Err(kube::Error::Api(status))) => {
            Err(Refusal(status.code, status.message)).with_context(failed)
        }
        Ok(answer) => answer.with_context(failed),
        Err(_) => bail!("Kubernetes did not {verb} {object} within {CALL_LIMIT:?}"),
    }
}

/// The HTTP status and the message with which the API refused a call.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub(super) struct Refusal(pub(super) u16, pub(super) String);
