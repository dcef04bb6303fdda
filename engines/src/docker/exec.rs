//! Commands in containers.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use bollard::query_parameters::AttachContainerOptions;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use shakedown_nemesis::{Exec, Output};
use tokio::time::sleep;

use super::bodies::variables;
use super::engine::{DockerEngine, call};
use crate::cluster::{Printed, gather};

impl DockerEngine {
    pub(super) async fn exec(&self, container: &str, exec: Exec) -> Result<Output> {
        let config = ExecConfig {
            cmd: Some(exec.command),
            env: Some(variables(&exec.env)),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let made = call("run a command in", container, self.api.create_exec(container, config));
        let id = &made.await?.id;
        let started = call("run a command in", container, self.api.start_exec(id, None)).await?;
        let StartExecResults::Attached { output, .. } = started else {
            bail!("Docker gave no output of a command in {container}");
        };
        let output = gather(printed(output)).await?;
        loop {
            let found = call("inspect a command in", container, self.api.inspect_exec(id)).await?;
            if let (Some(false), Some(code)) = (found.running, found.exit_code) {
                return Ok(Output { code, ..output });
            }
            sleep(Duration::from_millis(10)).await;
        }
    }

    /// What a container prints from its next start until it ends.
    pub(super) async fn output(
        &self,
        container: &str,
    ) -> Result<BoxStream<'static, Result<Printed>>> {
        let options = AttachContainerOptions {
            stdout: true,
            stderr: true,
            stream: true,
            ..Default::default()
        };
        let attach = self.api.attach_container(container, Some(options));
        Ok(printed(call("attach to", container, attach).await?.output).boxed())
    }
}

fn printed(
    frames: impl Stream<Item = Result<LogOutput, Error>>,
) -> impl Stream<Item = Result<Printed>> {
    frames.map(|frame| match frame? {
        LogOutput::StdOut { message } => Ok(Printed::Out(message)),
        LogOutput::StdErr { message } => Ok(Printed::Err(message)),
        _ => Err(anyhow!("it ended in the middle of a frame")),
    })
}
