//! The user's encoder or decoder: a process that answers each line with one line.

use std::pin::Pin;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use shakedown_engines::Connection;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, LinesCodec};

const MAX_LINE_BYTES: usize = 16 << 20;
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
/// The most lines that wait for an answer, so that its output never piles up unread.
const WINDOW: usize = 500;

pub(super) struct Codec {
    input: Pin<Box<dyn AsyncWrite + Send>>,
    output: FramedRead<Pin<Box<dyn AsyncRead + Send>>, LinesCodec>,
}

impl Codec {
    pub(super) fn new(Connection { input, output }: Connection) -> Self {
        Self {
            input,
            output: FramedRead::new(output, LinesCodec::new_with_max_length(MAX_LINE_BYTES)),
        }
    }

    pub(super) async fn convert(&mut self, lines: &[String]) -> Result<Vec<String>> {
        let mut answers = Vec::new();
        let silent = || {
            format!(
                "it printed no line in {SILENCE_LIMIT:?}; it must flush one line for each that it reads"
            )
        };
        for lines in lines.chunks(WINDOW) {
            let text = lines.join("\n") + "\n";
            let write =
                async { self.input.write_all(text.as_bytes()).await.and(self.input.flush().await) };
            timeout(SILENCE_LIMIT, write).await.with_context(silent)?.context("it has ended")?;
            for _ in lines {
                let answer =
                    timeout(SILENCE_LIMIT, self.output.next()).await.with_context(silent)?;
                answers.push(answer.context("it has ended")??);
            }
        }
        Ok(answers)
    }
}
