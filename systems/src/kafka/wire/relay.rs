//! Carries one connection's bytes both ways, and applies the faults.

use bytes::Bytes;
use futures::future::join_all;
use kafka_protocol::messages::ApiKey;
use shakedown_checker::traffic::Forwarding;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, split};
use tokio::time::sleep;

use super::connection::{Connection, Request};
use super::frames::{Frames, Piece};
use super::intercept::{Interception, Trigger};
use super::proxy::{HeldFrame, Proxy};
use super::tap::{ClosedBy, Frame, WireAction};

/// Why a connection ends before both sides have finished.
enum Disconnect {
    Broken(ClosedBy),
    /// A frame is lost, and so nothing after it may arrive.
    Lost(Box<Interception>),
    /// A request is held, and its client must go on without it.
    Held(Box<(Interception, Request, Bytes)>),
}

pub(super) async fn relay(
    proxy: &Proxy,
    node: &str,
    client: impl AsyncRead + AsyncWrite,
    broker: impl AsyncRead + AsyncWrite,
) {
    let connection = &Connection::new(proxy, node);
    let ((from_client, mut to_client), (from_broker, mut to_broker)) =
        (split(client), split(broker));
    let (mut from_client, mut from_broker) = (Frames::new(from_client), Frames::new(from_broker));
    let Err(disconnect) = tokio::try_join!(
        forward(connection, ClosedBy::Client, &mut from_client, &mut to_broker),
        forward(connection, ClosedBy::Broker, &mut from_broker, &mut to_client),
    ) else {
        return;
    };
    connection.cancel_interceptions();
    match disconnect {
        Disconnect::Broken(by) => connection.close(by),
        Disconnect::Lost(interception) => {
            drop_client(connection, &interception, from_client, to_client).await
        }
        Disconnect::Held(held) => {
            let dropped = drop_client(connection, &held.0, from_client, to_client);
            tokio::join!(deliver_late(connection, *held, from_broker, to_broker), dropped);
        }
    }
}

/// Carries what one side sends, until that side closes the connection.
async fn forward(
    connection: &Connection<'_>,
    sender: ClosedBy,
    from: &mut Frames<impl AsyncRead + Unpin>,
    to: &mut (impl AsyncWrite + Unpin),
) -> Result<(), Disconnect> {
    let is_client = sender == ClosedBy::Client;
    let receiver = if is_client { ClosedBy::Broker } else { ClosedBy::Client };
    while let Some((kind, bytes)) = from.next().await.map_err(|_| Disconnect::Broken(sender))? {
        match kind {
            Piece::Frame if is_client => on_request(connection, &bytes).await?,
            Piece::Frame => on_response(connection, &bytes).await?,
            Piece::Opaque if is_client => connection.mark_opaque(),
            Piece::Opaque | Piece::Truncated => {}
        }
        to.write_all(&bytes).await.map_err(|_| Disconnect::Broken(receiver))?;
    }
    connection.close(sender);
    to.shutdown().await.map_err(|_| Disconnect::Broken(receiver))
}

/// Returns when the request may go on.
async fn on_request(connection: &Connection<'_>, bytes: &Bytes) -> Result<(), Disconnect> {
    let (proxy, Some(mut request)) = (connection.proxy, connection.read_request(bytes)) else {
        return Ok(());
    };
    let (ahead, behind): (Vec<_>, _) =
        proxy.triggers(&request.frame).into_iter().partition(|it| it.is_before);
    request.triggers = behind;
    let mut forwarding = Forwarding::Passed;
    if !ahead.is_empty() {
        let held = HeldFrame::new(proxy, &request.frame);
        join_all(ahead.iter().map(Trigger::release)).await;
        held.dismiss();
        forwarding = Forwarding::Released;
    }
    if let Some(armed) = proxy.holder_of_writes().filter(|_| request.key == ApiKey::Produce) {
        let held = HeldFrame::new(proxy, &request.frame);
        if !armed.hold_write().await {
            return Err(Disconnect::Broken(ClosedBy::Fault));
        }
        held.dismiss();
        forwarding = Forwarding::Released;
    } else if let Some(armed) = proxy.holder_of_writes() {
        armed.await_write(&request.frame).await;
    }
    let interception =
        if connection.is_closed() { None } else { proxy.intercept(request.key, &request.frame) };
    let Some(mut interception) = interception else {
        proxy.record_frame(&request.frame, forwarding);
        connection.expect_answer(request);
        return Ok(());
    };
    let (armed, what) = (interception.armed.clone(), interception.what.clone());
    // The client or the request's own broker is killed after the request is carried out, and before
    // the response arrives. Any other node is killed first.
    let is_third_party = |node: &String| *node != proxy.client && *node != request.frame.broker;
    let hit = Frame { fault: Some(armed.rule.fault), ..request.frame.clone() };
    match armed.rule.action {
        WireAction::LoseRequest => {
            proxy.record_frame(&hit, Forwarding::Lost);
            interception.fire(format!("lost {what}"));
            return Err(Disconnect::Lost(interception.into()));
        }
        WireAction::Hold => {
            let request = Request { frame: hit, ..request };
            return Err(Disconnect::Held((interception, request, bytes.clone()).into()));
        }
        WireAction::Delay => {
            let (held, latency) = (HeldFrame::new(proxy, &hit), armed.rule.latency);
            if armed.over.run_until_cancelled(sleep(latency)).await.is_some() {
                interception
                    .fire(format!("delayed {what} by {}", humantime::format_duration(latency)));
            }
            held.end(Forwarding::Released);
        }
        WireAction::KillClient if armed.rule.early => {
            let (held, _frozen) = (HeldFrame::new(proxy, &hit), (proxy.freeze)());
            interception.fire(format!("before {what} arrived"));
            if armed.await_kill().await {
                return Err(Disconnect::Lost(interception.into()));
            }
            held.end(Forwarding::Released);
        }
        _ if interception.victim.as_ref().is_some_and(is_third_party) => {
            let held = HeldFrame::new(proxy, &hit);
            interception.fire(format!("while {what} was on its way"));
            armed.await_kill().await;
            held.end(Forwarding::Released);
        }
        _ => {
            proxy.record_frame(&request.frame, forwarding);
            request.interception = Some(interception);
        }
    }
    connection.expect_answer(request);
    Ok(())
}

/// Returns when the response may go on.
async fn on_response(connection: &Connection<'_>, bytes: &Bytes) -> Result<(), Disconnect> {
    let (proxy, Some((request, response))) = (connection.proxy, connection.read_response(bytes))
    else {
        return Ok(());
    };
    // A refused request has changed nothing, so the fault waits for the next one.
    let was_done = error(&response).is_none();
    let applies = |interception: &Interception| {
        was_done && !connection.is_closed() && !interception.armed.over.is_cancelled()
    };
    let (mut interception, triggers) =
        (request.interception.filter(applies), if was_done { &request.triggers[..] } else { &[] });
    let response = Frame { fault: interception.as_ref().map(|it| it.armed.rule.fault), ..response };
    let waits = !triggers.is_empty() || interception.as_ref().is_some_and(|it| it.victim.is_some());
    let held = waits.then(|| HeldFrame::new(proxy, &response));
    join_all(triggers.iter().map(Trigger::release)).await;
    let is_lost = match &mut interception {
        None => false,
        Some(interception) if interception.victim.is_none() => {
            interception.fire(format!("lost the response to {}", interception.what));
            true
        }
        Some(interception) => {
            let what = &interception.what;
            let _frozen =
                (interception.armed.rule.action == WireAction::KillClient).then(proxy.freeze);
            interception
                .fire(format!("after {what} was carried out, and before the response arrived"));
            interception.armed.await_kill().await
        }
    };
    let lost = (is_lost || connection.is_closed()).then_some(Forwarding::Lost);
    match held {
        Some(held) => held.end(lost.unwrap_or(Forwarding::Released)),
        None => proxy.record_frame(&response, lost.unwrap_or(Forwarding::Passed)),
    }
    interception.filter(|_| is_lost).map_or(Ok(()), |it| Err(Disconnect::Lost(it.into())))
}

/// Closes the client's side: at once, or after the silence that the fault asks for.
fn drop_client<'a, R: AsyncRead + Unpin, W>(
    connection: &'a Connection<'a>,
    interception: &Interception,
    mut from_client: Frames<R>,
    to_client: W,
) -> impl Future<Output = ()> + use<'a, R, W> {
    let (stalls, over) = (interception.armed.rule.stall, interception.armed.over.clone());
    async move {
        let gave_up = stalls && over.run_until_cancelled(from_client.drain()).await.is_some();
        connection.close(if gave_up { ClosedBy::Client } else { ClosedBy::Fault });
        drop((from_client, to_client));
    }
}

/// Sends a held request on at its trigger, long after its client has gone on without it. If the
/// fault ends first, the request is lost, and the fault has not fired.
async fn deliver_late(
    connection: &Connection<'_>,
    (mut interception, request, bytes): (Interception, Request, Bytes),
    mut from_broker: Frames<impl AsyncRead + Unpin>,
    mut to_broker: impl AsyncWrite + Unpin,
) -> Option<()> {
    let held = HeldFrame::new(connection.proxy, &request.frame);
    let (armed, trigger) = (interception.armed.clone(), interception.trigger.clone()?);
    let answered = async {
        trigger.due.cancelled().await;
        sleep(armed.rule.latency).await;
        let correlation = request.frame.correlation;
        connection.expect_answer(request);
        held.end(Forwarding::Released);
        to_broker.write_all(&bytes).await.ok()?;
        while let (Piece::Frame, bytes) = from_broker.next().await.ok()?? {
            let (_, response) = connection.read_response(&bytes)?;
            connection.proxy.record_frame(&response, Forwarding::Lost);
            if response.correlation == correlation {
                return Some(response);
            }
        }
        None
    };
    let response = armed.over.run_until_cancelled(answered).await??;
    let (when, later) = (if trigger.is_before { "just before" } else { "after" }, trigger.filter);
    let (what, answer) = (&interception.what, error(&response).unwrap_or("no error"));
    interception.fire(format!("held {what} until {when} a later {later}, and it got {answer}"));
    Some(())
}

fn error(response: &Frame) -> Option<&str> {
    response.fields.as_ref()?.error.as_deref()
}
