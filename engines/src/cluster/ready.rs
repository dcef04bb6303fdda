//! Waits for a server to be ready, and sets it up.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use shakedown_nemesis::{Exec, NodeName, Output, State};
use shakedown_systems::description::{Command, Place, Ready};
use tokio::time::{Instant, sleep};

use super::ContainerCluster;
use super::exec::{OUTPUT_LIMIT_BYTES, bash};
use crate::log;

/// How long a group may take to be ready at the start, and each of its set-up commands.
pub(super) const START_LIMIT: Duration = Duration::from_secs(120);
const RETRY_DELAY: Duration = Duration::from_millis(250);

/// Waits for port `$2` of host `$1`.
const AWAIT_PORT: &str = r#"until : <>"/dev/tcp/$1/$2"; do sleep 0.1; done 2>/dev/null"#;
/// Waits for the URL `$1`.
const AWAIT_PAGE: &str = r#"until curl -fsg -m 2 -o /dev/null --url "$1"; do sleep 0.2; done"#;

impl ContainerCluster {
    /// Fails if the payload exits, unless it does so by design.
    pub(super) async fn until_ready(&self, node: &NodeName, limit: Duration) -> Result<()> {
        let payload = self.payload(node)?;
        match payload.server() {
            Some(server) if server.restarts => return self.check(node, &server.ready, limit).await,
            Some(server) => tokio::select! {
                checked = self.check(node, &server.ready, limit) => checked?,
                () = payload.ended() => {}
            },
            None => {}
        }
        match payload.state().await? {
            State::Exited { code } => bail!("{node} exited with code {code} before it was ready"),
            State::Running | State::Paused => Ok(()),
        }
    }

    async fn check(&self, node: &NodeName, ready: &Ready, limit: Duration) -> Result<()> {
        let (script, problem) = match ready {
            Ready::Started => return Ok(()),
            Ready::Port(port) => (
                bash(AWAIT_PORT, &[&node.0, &port.to_string()]),
                format!("{node} does not accept connections on port {port}"),
            ),
            Ready::Http { port, path } => (
                bash(AWAIT_PAGE, &[&format!("http://{node}:{port}{path}")]),
                format!("{node} does not answer {path} on port {port} with success"),
            ),
            Ready::Command(command) => {
                let deadline = Instant::now() + limit;
                loop {
                    match self.command(node, command, deadline - Instant::now()).await {
                        Err(_) if Instant::now() + RETRY_DELAY * 4 < deadline => {}
                        checked => {
                            return checked
                                .map(drop)
                                .with_context(|| format!("{node} is not ready"));
                        }
                    }
                    sleep(RETRY_DELAY).await;
                }
            }
        };
        let output =
            self.containers().in_agent(node, Exec { timeout: Some(limit), ..script }).await;
        ensure!(output.context(problem.clone())?.code == 0, problem);
        Ok(())
    }

    pub(super) async fn set_up(&self, node: &NodeName, commands: &[Command]) -> Result<()> {
        for command in commands {
            let done = self.command(node, command, START_LIMIT).await;
            done.with_context(|| format!("cannot set up {node}"))?;
        }
        Ok(())
    }

    /// Gives all that it printed to its standard output.
    pub(super) async fn command(
        &self,
        node: &NodeName,
        command: &Command,
        limit: Duration,
    ) -> Result<String> {
        let exec = Exec { command: command.words.clone(), timeout: Some(limit), ..Exec::default() };
        let Output { code, stdout, stderr } = match command.place {
            Place::Agent => self.containers().in_agent(node, exec).await?,
            Place::Image => self.containers().bounded(node, Place::Image, exec).await?,
        };
        let (program, said) = (&command.words[0], || log::tail(&(stdout.clone() + &stderr), 10));
        ensure!(code == 0, "`{program}` exited with code {code}: {}", said().trim());
        ensure!(
            stdout.len() < OUTPUT_LIMIT_BYTES,
            "`{program}` printed over {} MiB",
            OUTPUT_LIMIT_BYTES >> 20
        );
        Ok(stdout)
    }
}
