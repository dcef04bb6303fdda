//! Commands in a node's containers.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bollard::container::LogOutput;
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use futures::TryStreamExt;
use shakedown_nemesis::{Exec, Output};
use tokio::time::{Instant, sleep, timeout};

use super::containers::variables;
use super::engine::{CALL_LIMIT, DockerEngine, call};

const DEFAULT_LIMIT: Duration = Duration::from_secs(30);
/// What a command prints to one stream beyond this is dropped.
pub(super) const OUTPUT_LIMIT_BYTES: usize = 64 << 20;
const KILLED: i64 = 137;

impl DockerEngine {
    /// Runs a command. One that outlasts its time is killed, which is an error.
    pub(super) async fn exec(&self, agent: &str, exec: Exec) -> Result<Output> {
        let program = exec.command.first().context("a command cannot be empty")?.clone();
        // To `timeout`, zero means never.
        let limit = exec.timeout.unwrap_or(DEFAULT_LIMIT).max(Duration::from_millis(1));
        // The engine cannot kill a command, so it runs under `timeout`.
        let bound = ["timeout".into(), "--signal=KILL".into(), limit.as_secs_f64().to_string()];
        let command = bound.into_iter().chain(exec.command).collect();
        let bounded = Exec { command, timeout: Some(limit.saturating_add(CALL_LIMIT)), ..exec };
        let began = Instant::now();
        let output = self.exec_bare(agent, bounded).await?;
        if output.code == KILLED && began.elapsed() >= limit {
            bail!("`{program}` in {agent} did not finish within {limit:?}");
        }
        Ok(output)
    }

    /// Runs a command in a container that may have no tools. One that outlasts its time is left.
    pub(super) async fn exec_bare(&self, container: &str, exec: Exec) -> Result<Output> {
        let config = ExecConfig {
            cmd: Some(exec.command),
            env: Some(variables(&exec.env)),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let made = call("run a command in", container, self.api.create_exec(container, config));
        let (id, limit) = (made.await?.id, exec.timeout.unwrap_or(DEFAULT_LIMIT));
        let finished = timeout(limit, self.finish_exec(container, &id)).await;
        finished
            .with_context(|| format!("a command in {container} did not end within {limit:?}"))?
    }

    async fn finish_exec(&self, agent: &str, id: &str) -> Result<Output> {
        let started = call("run a command in", agent, self.api.start_exec(id, None)).await?;
        let StartExecResults::Attached { mut output, .. } = started else {
            bail!("Docker gave no output of a command in {agent}");
        };
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        while let Some(frame) = output.try_next().await.context("a command's output broke off")? {
            let kept =
                if matches!(frame, LogOutput::StdErr { .. }) { &mut stderr } else { &mut stdout };
            if kept.len() < OUTPUT_LIMIT_BYTES {
                kept.extend_from_slice(frame.as_ref());
            }
        }
        loop {
            let found = call("inspect a command in", agent, self.api.inspect_exec(id)).await?;
            if let (Some(false), Some(code)) = (found.running, found.exit_code) {
                let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
                return Ok(Output { code, stdout: text(&stdout), stderr: text(&stderr) });
            }
            sleep(Duration::from_millis(10)).await;
        }
    }

    /// Runs a bash script that must succeed, and returns what it printed.
    pub(super) async fn script(&self, agent: &str, script: &str, args: &[&str]) -> Result<String> {
        let output = self.exec(agent, bash(script, args)).await?;
        ensure!(output.code == 0, "exit code {} in {agent}: {}", output.code, output.stderr.trim());
        Ok(output.stdout)
    }
}

pub(super) fn bash(script: &str, args: &[&str]) -> Exec {
    let words = ["bash", "-c", script, "shakedown"].into_iter().chain(args.iter().copied());
    Exec { command: words.map(str::to_owned).collect(), ..Exec::default() }
}
