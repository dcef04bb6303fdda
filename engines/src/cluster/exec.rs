//! Commands in a node's containers.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::{Stream, TryStreamExt};
use shakedown_nemesis::{Exec, NodeName, Output};
use shakedown_systems::description::Place;
use tokio::time::{Instant, timeout};

use super::{CALL_LIMIT, Containers, Printed};

const DEFAULT_LIMIT: Duration = Duration::from_secs(30);
/// What a command prints to one stream beyond this is dropped.
pub(super) const OUTPUT_LIMIT_BYTES: usize = 64 << 20;
const KILLED: i64 = 137;

impl dyn Containers + '_ {
    /// Runs a command in an agent. One that outlasts its time is killed, which is an error.
    pub(crate) async fn in_agent(&self, node: &NodeName, exec: Exec) -> Result<Output> {
        let program = exec.command.first().context("a command cannot be empty")?.clone();
        // To `timeout`, zero means never.
        let limit = exec.timeout.unwrap_or(DEFAULT_LIMIT).max(Duration::from_millis(1));
        let bound = ["timeout".into(), "--signal=KILL".into(), limit.as_secs_f64().to_string()];
        let command = bound.into_iter().chain(exec.command).collect();
        let bounded = Exec { command, timeout: Some(limit.saturating_add(CALL_LIMIT)), ..exec };
        let began = Instant::now();
        let output = self.bounded(node, Place::Agent, bounded).await?;
        if output.code == KILLED && began.elapsed() >= limit {
            bail!("`{program}` in {node} did not finish within {limit:?}");
        }
        Ok(output)
    }

    /// Runs a command where there may be no tools. One that outlasts its time is left.
    pub(super) async fn bounded(
        &self,
        node: &NodeName,
        place: Place,
        exec: Exec,
    ) -> Result<Output> {
        let limit = exec.timeout.unwrap_or(DEFAULT_LIMIT);
        let finished = timeout(limit, self.exec(node, place, exec)).await;
        finished.with_context(|| format!("a command in {node} did not end within {limit:?}"))?
    }

    /// Runs a bash script that must succeed in an agent, and returns what it printed.
    pub(crate) async fn script(
        &self,
        node: &NodeName,
        script: &str,
        args: &[&str],
    ) -> Result<String> {
        let output = self.in_agent(node, bash(script, args)).await?;
        ensure!(output.code == 0, "exit code {} in {node}: {}", output.code, output.stderr.trim());
        Ok(output.stdout)
    }
}

pub(crate) fn bash(script: &str, args: &[&str]) -> Exec {
    let words = ["bash", "-c", script, "shakedown"].into_iter().chain(args.iter().copied());
    Exec { command: words.map(str::to_owned).collect(), ..Exec::default() }
}

/// Reads a command's output to its end. The caller fills in the exit code.
pub(crate) async fn gather(
    mut printed: impl Stream<Item = Result<Printed>> + Unpin,
) -> Result<Output> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    while let Some(piece) = printed.try_next().await.context("a command's output broke off")? {
        let (kept, bytes) = match piece {
            Printed::Out(bytes) => (&mut stdout, bytes),
            Printed::Err(bytes) => (&mut stderr, bytes),
        };
        if kept.len() < OUTPUT_LIMIT_BYTES {
            kept.extend_from_slice(&bytes);
        }
    }
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ok(Output { stdout: text(&stdout), stderr: text(&stderr), ..Output::default() })
}
