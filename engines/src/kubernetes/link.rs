//! The controller's end of the line to a supervisor.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{SinkExt, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use shakedown_nemesis::{Exec, Output};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::SetOnce;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};
use tokio_util::io::ReaderStream;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::supervisor::protocol::{Event, MOST_FRAME_BYTES, News, Order, Request, Spawn, Status};
use crate::cluster::{CALL_LIMIT, Input, Printed, Process, gather};

const BEAT: Duration = Duration::from_secs(1);
/// Counted in beats, so that a controller that stood still blames nobody.
const MOST_SILENT_BEATS: u64 = 20;

/// Dropping it ends the supervisor and its container, unless those were told to stay.
pub(super) struct Link {
    /// The supervisor's, as its pod sees it.
    pub(super) pid: u32,
    requests: UnboundedSender<Request>,
    line: Arc<Line>,
    _close: DropGuard,
}

#[derive(Default)]
struct Line {
    last_id: AtomicU64,
    /// Who waits for the news of each request.
    waiting: Mutex<HashMap<u64, UnboundedSender<News>>>,
    silent_beats: AtomicU64,
    close: CancellationToken,
    /// Why it has ended, once it has.
    ended: SetOnce<Option<String>>,
}

/// The news of one process.
type Story = UnboundedReceiver<News>;

impl Link {
    /// Waits for the supervisor's first word. `carrier` is what keeps the two streams open.
    pub(super) async fn open(
        output: impl AsyncRead + Send + Unpin + 'static,
        input: impl AsyncWrite + Send + Unpin + 'static,
        carrier: impl Send + 'static,
    ) -> Result<Self> {
        let codec =
            || LengthDelimitedCodec::builder().max_frame_length(MOST_FRAME_BYTES).new_codec();
        let frames = FramedRead::new(output, codec());
        let mut events = frames.map(|frame| anyhow::Ok(postcard::from_bytes::<Event>(&frame?)?));
        let Some(Event::Hello { pid }) = events.try_next().await? else {
            bail!("it said no hello")
        };
        let ((requests, mut queue), line) = (unbounded_channel(), Arc::new(Line::default()));
        let link = Self {
            pid,
            requests: requests.clone(),
            line: line.clone(),
            _close: line.close.clone().drop_guard(),
        };
        tokio::spawn(async move {
            let mut frames = FramedWrite::new(input, codec());
            let send = async {
                while let Some(request) = queue.recv().await {
                    frames.send(Bytes::from(postcard::to_stdvec(&request)?)).await?;
                }
                Ok(())
            };
            let receive = async {
                while let Some(event) = events.try_next().await? {
                    line.hear(event);
                }
                bail!("the connection to its container has ended")
            };
            let ended: Result<()> = tokio::select! {
                biased;
                () = line.close.cancelled() => Ok(()),
                failed = receive => failed,
                failed = send => failed,
                failed = line.beat(&requests) => failed,
            };
            let _ = line.ended.set(ended.err().map(|error| format!("{error:#}")));
            line.waiting.lock().clear();
            // The supervisor closes its end in turn. Until then, what it sends must be read.
            let _ = timeout(CALL_LIMIT, async {
                let _ = frames.get_mut().shutdown().await;
                events.count().await
            })
            .await;
            drop(carrier);
        });
        Ok(link)
    }

    pub(super) fn close(&self) {
        self.line.close.cancel();
    }

    /// Waits for its end, and says why unless it was closed on purpose.
    pub(super) fn breakage(&self) -> impl Future<Output = Option<String>> + use<> {
        let line = self.line.clone();
        async move { line.ended.wait().await.clone() }
    }

    fn ask(&self, request: impl FnOnce(u64) -> Request) -> (u64, Story) {
        let (id, (sender, story)) = (self.line.last_id.fetch_add(1, SeqCst), unbounded_channel());
        let mut waiting = self.line.waiting.lock();
        if !self.line.ended.initialized() {
            waiting.insert(id, sender);
            let _ = self.requests.send(request(id));
        }
        (id, story)
    }

    /// Carries out an order, and gives the state of the payload's process afterwards.
    pub(super) async fn order(&self, order: Order) -> Result<Status> {
        let (_, mut story) = self.ask(|id| Request::Order { id, order });
        match timeout(CALL_LIMIT, story.recv()).await.context("its supervisor is silent")? {
            Some(News::Done(status)) => Ok(status),
            Some(News::Failed(why)) => bail!(why),
            _ => Err(self.line.failure()),
        }
    }

    /// Runs a command with this input. One that cannot start ends as it would under a shell.
    pub(super) async fn run(&self, exec: Exec, input: Vec<u8>) -> Result<Output> {
        let code = Arc::new(SetOnce::new());
        let output = gather(self.stream(exec, input, code.clone())).await?;
        Ok(Output { code: *code.get().ok_or_else(|| self.line.failure())?, ..output })
    }

    /// The same, as it goes. `code` is set before the output ends.
    pub(super) fn stream(
        &self,
        Exec { command, env, .. }: Exec,
        input: Vec<u8>,
        code: Arc<SetOnce<i64>>,
    ) -> BoxStream<'static, Result<Printed>> {
        let spawn = Spawn { command, env, is_payload: false, input: Some(input.into()) };
        self.printed(self.ask(|id| Request::Spawn { id, spawn }).1, code)
    }

    /// Starts the payload's process.
    pub(super) async fn start(
        &self,
        Exec { command, env, .. }: Exec,
        has_input: bool,
    ) -> Result<Process> {
        let spawn = Spawn { command, env, is_payload: true, input: (!has_input).then(Bytes::new) };
        let (id, mut story) = self.ask(|id| Request::Spawn { id, spawn });
        match story.recv().await {
            Some(News::Started) => {}
            Some(News::Failed(why)) => bail!(why),
            _ => return Err(self.line.failure()),
        }
        Ok(Process {
            output: self.printed(story, Arc::default()),
            input: has_input.then(|| self.input(id)),
        })
    }

    fn printed(
        &self,
        mut story: Story,
        code: Arc<SetOnce<i64>>,
    ) -> BoxStream<'static, Result<Printed>> {
        let line = self.line.clone();
        let mut has_ended = false;
        let pieces = stream::poll_fn(move |context| {
            while !has_ended {
                let news = std::task::ready!(story.poll_recv(context));
                has_ended = news.as_ref().is_none_or(News::is_last);
                let piece = match news {
                    Some(News::Out(bytes)) => Ok(Printed::Out(bytes)),
                    Some(News::Err(bytes)) => Ok(Printed::Err(bytes)),
                    Some(News::Failed(why)) => {
                        let _ = code.set(127);
                        Ok(Printed::Err(why.into()))
                    }
                    Some(News::Exited { code: exited }) => {
                        let _ = code.set(exited);
                        continue;
                    }
                    Some(News::Started | News::Done(_)) => continue,
                    None => Err(line.failure()),
                };
                return Some(piece).into();
            }
            None.into()
        });
        pieces.boxed()
    }

    fn input(&self, id: u64) -> Input {
        let ((ours, theirs), requests) = (tokio::io::duplex(64 << 10), self.requests.clone());
        tokio::spawn(async move {
            let mut pieces = ReaderStream::with_capacity(theirs, 64 << 10);
            while let Some(Ok(bytes)) = pieces.next().await {
                let _ = requests.send(Request::Input { id, bytes });
            }
            let _ = requests.send(Request::CloseInput { id });
        });
        Box::pin(ours)
    }
}

impl Line {
    fn hear(&self, event: Event) {
        self.silent_beats.store(0, SeqCst);
        if let Event::News { id, news } = event {
            let (mut waiting, is_last) = (self.waiting.lock(), news.is_last());
            let is_heard = waiting.get(&id).is_some_and(|it| it.send(news).is_ok());
            if is_last || !is_heard {
                waiting.remove(&id);
            }
        }
    }

    async fn beat(&self, requests: &UnboundedSender<Request>) -> Result<()> {
        let mut beats = interval(BEAT);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while self.silent_beats.fetch_add(1, SeqCst) < MOST_SILENT_BEATS {
            let _ = requests.send(Request::Beat);
            beats.tick().await;
        }
        bail!("its machine, or the way to it, has been silent for {MOST_SILENT_BEATS} s")
    }

    fn failure(&self) -> anyhow::Error {
        anyhow!(self.ended.get().cloned().flatten().unwrap_or("its container was let go".into()))
    }
}
