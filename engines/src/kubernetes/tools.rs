//! What runs inside pods, as `shakedown internal engine NAME ARGS`.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use shakedown_nemesis::SUPERVISOR;

use super::supervisor::supervise;

pub fn tool(args: &[String]) -> Result<()> {
    nix::sys::prctl::set_name(&CString::new(SUPERVISOR)?)?;
    let socket = |container| SocketAddr::from_abstract_name(format!("shakedown-{container}"));
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["supervise", container] => supervise(&socket(container)?),
        ["relay", container] => relay(&socket(container)?),
        ["unpack", pid] => unpack(pid.parse()?),
        _ => bail!("no such tool: {args:?}"),
    }
}

/// Joins its standard streams to a supervisor, once that listens.
fn relay(socket: &SocketAddr) -> Result<()> {
    let line = loop {
        match UnixStream::connect_addr(socket) {
            Ok(line) => break line,
            Err(_) => thread::sleep(Duration::from_millis(50)),
        }
    };
    let onward = line.try_clone()?;
    thread::spawn(move || pass(io::stdin(), &onward).and(onward.shutdown(Shutdown::Write)));
    // Not `io::stdout`, which holds back what follows a line break.
    Ok(pass(line, File::from(io::stdout().as_fd().try_clone_to_owned()?))?)
}

/// `io::copy` would splice, which keeps a pipe locked while it waits for the socket.
fn pass(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            count => to.write_all(&buffer[..count])?,
        }
    }
}

/// Unpacks its input among the files of another container, whose links are followed as that sees them.
fn unpack(pid: u32) -> Result<()> {
    std::os::unix::fs::chroot(format!("/proc/{pid}/root"))?;
    Ok(tar::Archive::new(io::stdin()).unpack("/")?)
}
