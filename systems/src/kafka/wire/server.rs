//! The proxy's sockets: the client's connections, which nftables redirects, and the commands.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use socket2::SockRef;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixListener, UnixStream};

use super::control::ProxyConfig;
use super::freeze;
use super::proxy::Proxy;
use super::relay::relay;

pub(super) const SOCKET: &str = "/tmp/shakedown-wire";
/// On the proxy's own connections, so that they are not redirected too.
const MARK: u32 = 0x5d;
/// Ends a whole answer, so that one from a proxy that died half way is not taken for it.
const END: u8 = 0;

/// Runs in an agent: the proxy itself, or one command to it.
pub(crate) fn tool(arguments: &[String]) -> Result<()> {
    match arguments {
        [tool, config] if tool == "proxy" => serve(serde_json::from_str(config)?),
        [tool, command] if tool == "ask" => ask(command),
        _ => bail!("no such tool: {arguments:?}"),
    }
}

/// Runs until the agent is removed. A panic ends the process, so that the next command fails.
fn serve(config: ProxyConfig) -> Result<()> {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1);
    }));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let clients = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        redirect(&config, clients.local_addr()?.port())?;
        let commands = UnixListener::bind(SOCKET)?;
        let proxy =
            Arc::new(Proxy { freeze: freeze::other_container, ..Proxy::new(&config.client) });
        let config = Arc::new(config);
        loop {
            tokio::select! {
                client = clients.accept() => {
                    drop(tokio::spawn(serve_client(proxy.clone(), config.clone(), client?.0)));
                }
                it = commands.accept() => drop(tokio::spawn(serve_command(proxy.clone(), it?.0))),
            }
        }
    })
}

/// Gives the proxy a command, and prints its answer.
fn ask(command: &str) -> Result<()> {
    let mut proxy = std::os::unix::net::UnixStream::connect(SOCKET).context("it has ended")?;
    proxy.write_all(command.as_bytes())?;
    proxy.shutdown(std::net::Shutdown::Write)?;
    let mut answer = Vec::new();
    proxy.read_to_end(&mut answer)?;
    ensure!(answer.pop() == Some(END), "it gave no answer");
    Ok(io::stdout().write_all(&answer)?)
}

fn redirect(config: &ProxyConfig, port: u16) -> Result<()> {
    let brokers = config.brokers.keys().join(",");
    let rules = format!(
        "add table ip shakedown_wire; \
         add chain ip shakedown_wire output {{ type nat hook output priority -100; }}; \
         add rule ip shakedown_wire output ip daddr {{ {brokers} }} meta l4proto tcp \
         meta mark != {MARK} redirect to :{port}"
    );
    let output = std::process::Command::new("nft").arg(rules).output().context("cannot run nft")?;
    ensure!(output.status.success(), "nft: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

async fn serve_client(
    proxy: Arc<Proxy>,
    config: Arc<ProxyConfig>,
    client: TcpStream,
) -> Result<()> {
    let address = SockRef::from(&client).original_dst_v4()?.as_socket();
    let Some((address, node)) = address.and_then(|it| Some((it, config.brokers.get(&it.ip())?)))
    else {
        return Ok(());
    };
    let Ok(broker) = connect(address).await else {
        // It is too late to refuse the client. A reset is the nearest thing.
        return Ok(SockRef::from(&client).set_linger(Some(Duration::ZERO))?);
    };
    client.set_nodelay(true)?;
    match &config.tls {
        None => relay(&proxy, node, client, broker).await,
        Some(tls) => {
            let (client, broker) = tls.open(node, client, broker).await?;
            relay(&proxy, node, client, broker).await;
        }
    }
    Ok(())
}

async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = TcpSocket::new_v4()?;
    SockRef::from(&socket).set_mark(MARK)?;
    socket.set_nodelay(true)?;
    socket.connect(address).await
}

async fn serve_command(proxy: Arc<Proxy>, mut sender: UnixStream) {
    let answered = async {
        let mut command = Vec::new();
        sender.read_to_end(&mut command).await?;
        let answer = proxy.execute(serde_json::from_slice(&command)?).await?;
        sender.write_all(answer.as_bytes()).await?;
        anyhow::Ok(sender.write_u8(END).await?)
    };
    if let Err(error) = answered.await {
        eprintln!("{error:#}");
    }
}
