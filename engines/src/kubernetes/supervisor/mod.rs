//! The first process of each container in a pod. It runs what its controller asks for, and ends with it.

mod payload;
pub(crate) mod protocol;
mod tree;

use std::collections::HashMap;
use std::io::{Read, Write};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use nix::sys::prctl;
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::unistd::Pid;
use parking_lot::{Condvar, Mutex};

use payload::Payload;
use protocol::{Event, MOST_FRAME_BYTES, News, Order, Request, Spawn};

/// A controller that has said nothing for this long is dead.
const SILENCE_LIMIT: Duration = Duration::from_secs(120);

const BEAT: Duration = Duration::from_secs(1);
/// How long a command's children may hold its output open, as on Docker.
const OUTPUT_WAIT: Duration = Duration::from_secs(2);

pub(super) fn supervise(socket: &SocketAddr) -> Result<()> {
    // So that no process can leave the tree.
    prctl::set_child_subreaper(true)?;
    // It takes one connection, which comes before any payload runs.
    let listener = UnixListener::bind_addr(socket)?;
    let (accepted, connection) = mpsc::channel();
    thread::spawn(move || accepted.send(listener.accept()));
    let (mut line, _) = connection.recv_timeout(SILENCE_LIMIT).context("no controller came")??;
    line.set_read_timeout(Some(SILENCE_LIMIT))?;
    line.set_write_timeout(Some(SILENCE_LIMIT))?;

    let (children, spawned, payload) = Default::default();
    let supervisor: &'static _ = Box::leak(Box::new(Supervisor {
        line: line.try_clone()?.into(),
        children,
        spawned,
        payload,
    }));
    thread::spawn(|| supervisor.reap());
    thread::spawn(|| supervisor.payload.keep_limit());
    supervisor.say(&Event::Hello { pid: std::process::id() });
    // Reading never waits for writing, or both ends could wait for each other.
    let (replies, queue) = mpsc::channel();
    thread::spawn(move || {
        loop {
            match queue.recv_timeout(BEAT) {
                Err(RecvTimeoutError::Disconnected) => return,
                reply => supervisor.say(&reply.unwrap_or(Event::Beat)),
            }
        }
    });
    let failure = |error| News::Failed(format!("{error:#}"));
    let (mut inputs, mut stays) = (HashMap::new(), false);
    while let Ok(request) = read(&mut line) {
        match request {
            Request::Beat => replies.send(Event::Beat)?,
            Request::Spawn { id, spawn } => match supervisor.spawn(id, spawn) {
                Ok(input) => inputs.extend(input.map(|it| (id, it))),
                Err(error) => replies.send(Event::News { id, news: failure(error) })?,
            },
            Request::Input { id, bytes } => drop(inputs.get(&id).map(|it| it.send(bytes))),
            Request::CloseInput { id } => drop(inputs.remove(&id)),
            Request::Order { id, order } => {
                stays |= matches!(order, Order::Stay);
                replies.send(Event::News {
                    id,
                    news: supervisor.obey(order).unwrap_or_else(failure),
                })?;
            }
        }
    }
    drop((inputs, replies, line.shutdown(std::net::Shutdown::Both)));
    if stays {
        loop {
            thread::park();
        }
    }
    tree::end();
    Ok(())
}

fn read(line: &mut UnixStream) -> Result<Request> {
    let mut length = [0; 4];
    line.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    ensure!(length <= MOST_FRAME_BYTES, "a request of {length} bytes");
    let mut frame = vec![0; length];
    line.read_exact(&mut frame)?;
    Ok(postcard::from_bytes(&frame)?)
}

struct Supervisor {
    line: Mutex<UnixStream>,
    /// Who waits for each child's exit code.
    children: Mutex<HashMap<Pid, Sender<i64>>>,
    spawned: Condvar,
    payload: Payload,
}

impl Supervisor {
    fn say(&self, event: &Event) {
        let frame = postcard::to_stdvec(event).expect("events are plain data");
        let mut line = self.line.lock();
        if line.write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat()).is_err() {
            // Nothing may follow a gap.
            let _ = line.shutdown(std::net::Shutdown::Both);
        }
    }

    fn tell(&self, id: u64, news: News) {
        self.say(&Event::News { id, news });
    }

    fn obey(&self, order: Order) -> Result<News> {
        match order {
            Order::Report | Order::Stay => {}
            Order::Signal(name) => self.payload.signal(&name)?,
            Order::Pause => self.payload.pause()?,
            Order::Resume => self.payload.resume(),
            Order::LimitCpu(percent) => self.payload.limit_cpu(percent),
        }
        Ok(News::Done(self.payload.status()))
    }

    /// Gives the way to its input, if that stays open.
    fn spawn(&'static self, id: u64, spawn: Spawn) -> Result<Option<Sender<Bytes>>> {
        let Spawn { command, env, is_payload, input } = spawn;
        let (program, arguments) = command.split_first().context("there is no command")?;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .envs(env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // Locked first, so that it is not reaped before anybody waits for it.
        let mut children = self.children.lock();
        let mut child = command.spawn().with_context(|| format!("cannot run `{program}`"))?;
        let (pid, (exited, exit)) = (Pid::from_raw(child.id() as i32), mpsc::channel());
        children.insert(pid, exited);
        self.spawned.notify_one();
        drop(children);
        if is_payload {
            self.payload.started(pid);
        }

        let ((feed, fed), mut stdin) =
            (mpsc::channel::<Bytes>(), child.stdin.take().context("it has no input")?);
        thread::spawn(move || fed.iter().try_for_each(|bytes| stdin.write_all(&bytes)));
        thread::spawn(move || self.follow(id, child, &exit, is_payload));
        Ok(match input {
            Some(bytes) => feed.send(bytes).ok().and(None),
            None => Some(feed),
        })
    }

    /// Passes on all of a process's output, and then its exit code.
    fn follow(&'static self, id: u64, child: Child, exit: &Receiver<i64>, is_payload: bool) {
        self.tell(id, News::Started);
        let (passing, passed) = mpsc::channel::<()>();
        let pass = |mut stream: Box<dyn Read + Send>, news: fn(Bytes) -> News| {
            let passing = passing.clone();
            thread::spawn(move || {
                let mut buffer = vec![0; 32 << 10];
                while let Ok(count @ 1..) = stream.read(&mut buffer) {
                    self.tell(id, news(Bytes::copy_from_slice(&buffer[..count])));
                }
                drop(passing);
            })
        };
        child.stdout.map(|it| pass(Box::new(it), News::Out));
        child.stderr.map(|it| pass(Box::new(it), News::Err));
        drop(passing);
        let code = exit.recv().expect("the reaper never ends");
        if is_payload {
            self.payload.ended(code);
            let _ = passed.recv();
        } else {
            let _ = passed.recv_timeout(OUTPUT_WAIT);
        }
        self.tell(id, News::Exited { code });
    }

    /// For ever: waits for each child, orphans among them.
    fn reap(&self) {
        loop {
            let ended = waitid(Id::All, WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT);
            let mut children = self.children.lock();
            let Some(pid) = ended.ok().and_then(|it| it.pid()) else {
                self.spawned.wait_while(&mut children, |it| it.is_empty());
                continue;
            };
            let code = match waitpid(pid, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(_, code)) => code,
                Ok(WaitStatus::Signaled(_, signal, _)) => 128 + signal as i32,
                _ => continue,
            };
            children.remove(&pid).iter().for_each(|it| _ = it.send(code.into()));
        }
    }
}
