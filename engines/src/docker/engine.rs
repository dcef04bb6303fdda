//! The connection to a Docker engine.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bollard::errors::Error;
use bollard::models::{ContainerInspectResponse, ContainerState};
use bollard::query_parameters::{AttachContainerOptions, UploadToContainerOptions};
use bollard::{API_DEFAULT_VERSION, Docker};
use futures::{Stream, StreamExt};
use jiff::{SignedDuration, Timestamp};
use reqwest::StatusCode;
use tokio::time::{Instant, sleep, timeout};

use super::context::{self, Choice};
use super::machine::Machine;
use crate::cluster::{CALL_LIMIT, Input};

/// The system's engine, then the one that `scripts/engine` starts.
const SOCKETS: [&str; 2] = ["unix:///var/run/docker.sock", "unix:///run/shakedown/docker.sock"];
const POLL: Duration = Duration::from_millis(20);
const PING_LIMIT: Duration = Duration::from_secs(10);
/// How long a pull, a download or a step of a build may take.
pub(super) const STEP_LIMIT: Duration = Duration::from_secs(20 * 60);

/// A Docker engine that has answered.
#[derive(Clone, Debug)]
pub struct DockerEngine {
    pub(super) api: Docker,
    host: String,
    pub(super) machine: Machine,
    /// The program that clients run.
    pub(super) executable: PathBuf,
}

impl DockerEngine {
    /// Connects to `DOCKER_HOST` or the Docker context, else to the first usual socket that answers.
    pub async fn connect() -> Result<Self> {
        if let Some(choice) = context::chosen(|name| std::env::var(name).ok())? {
            let Choice { host, certificates, origin } = choice;
            return Self::connect_to(&host, certificates.as_deref()).await.with_context(|| {
                format!("no Docker engine answers at {origin}: start it, or choose another")
            });
        }
        let mut refusals = String::new();
        for host in SOCKETS {
            match Self::connect_to(host, None).await {
                Ok(engine) => return Ok(engine),
                Err(error) => refusals += &format!("\n  {host}: {}", error.root_cause()),
            }
        }
        bail!(
            "no Docker engine answers:{refusals}\n\
             Start Docker and get access to its socket (the `docker` group), or set DOCKER_HOST. \
             In a checkout, `make engine` installs and starts a private engine."
        )
    }

    pub(crate) async fn connect_for(executable: &Path) -> Result<Self> {
        Ok(Self { executable: executable.into(), ..Self::connect().await? })
    }

    /// Where it answers, in the form of `DOCKER_HOST`.
    pub fn host(&self) -> &str {
        &self.host
    }

    async fn connect_to(host: &str, certificates: Option<&Path>) -> Result<Self> {
        ensure!(!host.starts_with("ssh://"), "SSH is not spoken; forward its socket with `ssh -L`");
        choose_tls_provider();
        let api = match certificates.filter(|_| host.starts_with("tcp://")) {
            None => Docker::connect_with_host(host)?,
            Some(folder) => {
                let [key, cert, ca] = ["key.pem", "cert.pem", "ca.pem"].map(|it| folder.join(it));
                let seconds = 2 * CALL_LIMIT.as_secs();
                Docker::connect_with_ssl(host, &key, &cert, &ca, seconds, API_DEFAULT_VERSION)?
            }
        };
        let negotiation = api.negotiate_version();
        let api = timeout(PING_LIMIT, negotiation).await.context("it is silent")??;
        let machine = Machine::new(&call("describe", "itself", api.info()).await?);
        Ok(Self { api, host: host.to_owned(), machine, executable: PathBuf::new() })
    }

    pub(super) async fn ping(&self) -> Result<()> {
        let answer = timeout(PING_LIMIT, self.api.ping()).await;
        answer.context("Docker is silent")?.map(drop).context("Docker does not answer")
    }

    pub(super) async fn start(&self, container: &str) -> Result<()> {
        call("start", container, self.api.start_container(container, None)).await
    }

    pub(super) async fn inspect(&self, container: &str) -> Result<ContainerInspectResponse> {
        call("inspect", container, settled(|| self.api.inspect_container(container, None))).await
    }

    pub(super) async fn state(&self, container: &str) -> Result<ContainerState> {
        let state = self.inspect(container).await?.state;
        state.with_context(|| format!("the engine gives no state for {container}"))
    }

    /// The state of a container whose output has ended.
    pub(super) async fn ended_state(&self, container: &str) -> Result<ContainerState> {
        // Podman closes the stream before it records the exit.
        let began = Instant::now();
        loop {
            let state = self.state(container).await?;
            if state.running == Some(false) {
                return Ok(state);
            }
            ensure!(began.elapsed() < PING_LIMIT, "its output broke off while it ran");
            sleep(POLL).await;
        }
    }

    /// Judges by the engine's clock, since ours may be another host's.
    pub(super) async fn time_since(&self, time: Option<String>) -> Result<SignedDuration> {
        let now = call("tell", "its time", self.api.info()).await?.system_time;
        let parse = |time: Option<String>| time?.parse::<Timestamp>().ok();
        let (now, then) = parse(now).zip(parse(time)).context("the engine gives no times")?;
        Ok(now.duration_since(then))
    }

    /// Takes a container's standard input, on a connection that carries nothing else.
    pub(super) async fn input(&self, container: &str) -> Result<Input> {
        let options = AttachContainerOptions { stdin: true, stream: true, ..Default::default() };
        let attach = self.api.attach_container(container, Some(options));
        Ok(call("attach to", container, attach).await?.input)
    }

    /// Unpacks a tar archive into a container's folder.
    pub(super) async fn upload(&self, container: &str, folder: &str, tar: Vec<u8>) -> Result<()> {
        let options = UploadToContainerOptions { path: folder.to_owned(), ..Default::default() };
        let body = bollard::body_full(tar.into());
        let upload = self.api.upload_to_container(container, Some(options), body);
        call("copy files into", container, upload).await
    }
}

/// Bounds one call to the engine, and says in its error what it was for.
pub(super) async fn call<T>(
    verb: &str,
    object: &str,
    request: impl Future<Output = Result<T, Error>>,
) -> Result<T> {
    match timeout(CALL_LIMIT, request).await {
        Ok(answer) => answer.with_context(|| format!("Docker could not {verb} {object}")),
        Err(_) => bail!("Docker did not {verb} {object} within {CALL_LIMIT:?}"),
    }
}

/// Asks again while Podman tells of a passing state that Docker's API does not have, such as `stopped`.
pub async fn settled<T, F>(request: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    loop {
        match request().await {
            Err(Error::JsonDataError { message, .. }) if message.contains("unknown variant") => {
                sleep(POLL).await
            }
            answer => return answer,
        }
    }
}

/// The HTTP status with which the engine refused a call, if it did.
pub(super) fn status(error: &anyhow::Error) -> Option<StatusCode> {
    match error.downcast_ref()? {
        Error::DockerResponseServerError { status_code, .. } => (*status_code).try_into().ok(),
        _ => None,
    }
}

/// Turns the error that there is no such object into `None`.
pub(super) fn if_exists<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if status(&error) == Some(StatusCode::NOT_FOUND) => Ok(None),
        answer => answer.map(Some),
    }
}

/// Reads the engine's reports on a long job, to their end.
pub(super) async fn follow<T>(
    reports: impl Stream<Item = Result<T, Error>>,
    mut each: impl FnMut(T),
) -> Result<()> {
    let mut reports = pin!(reports);
    loop {
        match timeout(STEP_LIMIT, reports.next()).await.context("Docker is silent")? {
            None => return Ok(()),
            Some(Err(Error::DockerStreamError { error })) => bail!(error),
            Some(report) => each(report?),
        }
    }
}

/// Chooses the cryptography for every TLS connection of this process. It may be called again.
pub(crate) fn choose_tls_provider() {
    // This fails only if a provider is in place already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
