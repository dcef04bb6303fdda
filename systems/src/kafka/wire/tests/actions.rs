//! Each action does only what TCP or a crash could do.

use std::time::Duration;

use shakedown_checker::traffic::Forwarding::{Held, Lost, Released};

use super::rig::{
    Rig, commit, end, filter, offset_commit, offsets_in_transaction, produce, produce_to, rule,
};
use crate::kafka::wire::control::{ProxyCommand, Release, Rule};
use crate::kafka::wire::tap::Direction::{Request, Response};
use crate::kafka::wire::tap::WireAction::*;

const DISARM: ProxyCommand = ProxyCommand::Disarm { fault: 0 };

#[tokio::test]
async fn what_is_behind_a_lost_request_is_lost_with_it() {
    let rig = Rig::armed(rule(LoseRequest, "EndTxn")).await;
    let mut ends = rig.connect("n1");
    let requests = [produce(1), commit(2), produce(3)].map(|call| call.request);
    ends.client.send(&requests.concat()).await;
    assert_eq!(ends.broker.rest().await, requests[0]);
    assert!(ends.client.rest().await.is_empty());
    assert_eq!(rig.status().await.fired.unwrap(), "lost EndTxn commit (v1) to n1");
    rig.connect("n1").pass(&commit(4)).await;
    assert_eq!(rig.hits().await, [(Request, Lost)]);
}

#[tokio::test]
async fn what_is_behind_a_lost_response_is_lost_with_it() {
    let rig = Rig::armed(rule(LoseResponse, "EndTxn")).await;
    let (mut ends, calls) = (rig.connect("n1"), [produce(1), commit(2), produce(3)]);
    for call in &calls {
        ends.ask(call).await;
    }
    assert_eq!(rig.status().await.fired, None);
    ends.broker.send(&calls.clone().map(|call| call.response).concat()).await;
    assert_eq!(ends.client.rest().await, calls[0].response);
    assert!(rig.status().await.fired.is_some());
    assert_eq!(rig.hits().await, [(Response, Lost)]);
}

#[tokio::test]
async fn a_stalled_connection_carries_nothing_ever_again() {
    let rig = Rig::armed(Rule { stall: true, ..rule(LoseRequest, "EndTxn") }).await;
    let mut ends = rig.connect("n1");
    ends.client.send(&[commit(1).request, produce(2).request].concat()).await;
    assert!(ends.client.is_silent().await);
    rig.command(DISARM).await;
    assert!(ends.client.rest().await.is_empty() && ends.broker.rest().await.is_empty());
}

#[tokio::test]
async fn nothing_overtakes_a_delayed_request() {
    let rig = Rig::armed(Rule { latency: Duration::from_hours(1), ..rule(Delay, "EndTxn") }).await;
    let mut ends = rig.connect("n1");
    let both = [commit(1).request, produce(2).request].concat();
    ends.client.send(&both).await;
    assert!(ends.broker.is_silent().await);
    rig.connect("n2").pass(&produce(3)).await;
    rig.command(DISARM).await;
    ends.broker.expect(&both).await;
    assert_eq!(rig.hits().await, [(Request, Held), (Request, Released)]);
}

#[tokio::test]
async fn a_held_request_arrives_once_between_a_later_one_and_the_news_of_that() {
    let release = Release::After(filter("Produce"));
    let rig = Rig::armed(Rule { release, ..rule(Hold, "EndTxn") }).await;
    let (mut old, mut new, late) = (rig.connect("n1"), rig.connect("n1"), end(1, true, 90));
    let earlier = produce(2);
    new.ask(&earlier).await;
    old.client.send(&[late.request.clone(), produce(9).request].concat()).await;
    assert!(old.client.rest().await.is_empty());
    new.broker.send(&earlier.response).await;
    new.client.expect(&earlier.response).await;
    new.pass(&commit(3)).await;
    new.ask(&produce(4)).await;
    assert!(old.broker.is_silent().await);

    new.broker.send(&produce(4).response).await;
    old.broker.expect(&late.request).await;
    assert!(new.client.is_silent().await && rig.status().await.fired.is_none());
    old.broker.send(&late.response).await;
    new.client.expect(&produce(4).response).await;
    assert!(old.broker.rest().await.is_empty());
    assert!(rig.status().await.fired.unwrap().ends_with("it got PRODUCER_FENCED"));
    assert_eq!(rig.hits().await, [(Request, Held), (Request, Released), (Response, Lost)]);
    // The tap has the true command: the later request was answered first.
    let frames = rig.frames().await;
    let last = frames[frames.len() - 4..].iter().map(|it| (it.correlation, it.forwarding));
    assert_eq!(Vec::from_iter(last), [(4, Held), (1, Released), (1, Lost), (4, Released)]);
}

#[tokio::test]
async fn a_held_request_can_arrive_just_ahead_of_a_later_one() {
    let release = Release::Before(filter("EndTxn abort"));
    let rig = Rig::armed(Rule { release, ..rule(Hold, "EndTxn commit") }).await;
    let (mut old, mut new, abort) = (rig.connect("n1"), rig.connect("n1"), end(3, false, 0));
    old.client.send(&commit(1).request).await;
    old.client.rest().await;
    new.pass(&commit(2)).await;
    new.client.send(&abort.request).await;
    old.broker.expect(&commit(1).request).await;
    assert!(new.broker.is_silent().await);
    old.broker.send(&commit(1).response).await;
    new.broker.expect(&abort.request).await;
}

#[tokio::test]
async fn a_write_to_another_partition_is_no_resend() {
    let rig = Rig::armed(rule(Hold, "Produce")).await;
    let (mut old, mut new) = (rig.connect("n1"), rig.connect("n1"));
    old.client.send(&produce(1).request).await;
    old.client.rest().await;
    rig.connect("n2").pass(&produce_to(2, 1)).await;
    assert!(old.broker.is_silent().await);
    new.ask(&produce(3)).await;
    new.broker.send(&produce(3).response).await;
    old.broker.expect(&produce(1).request).await;
}

#[tokio::test]
async fn the_tap_does_not_say_that_a_client_heard_what_came_after_it_had_hung_up() {
    let rig = Rig::new();
    let mut ends = rig.connect("n1");
    ends.ask(&commit(1)).await;
    drop(ends.client);
    ends.broker.rest().await;
    ends.broker.send(&commit(1).response).await;
    assert_eq!(rig.frames().await[1].forwarding, Lost);
}

#[tokio::test]
async fn a_held_request_whose_cue_never_comes_is_lost_and_proves_nothing() {
    let rig = Rig::armed(rule(Hold, "EndTxn")).await;
    let mut ends = rig.connect("n1");
    ends.client.send(&commit(1).request).await;
    assert_eq!(rig.status().await.fired, None);
    rig.command(DISARM).await;
    assert!(ends.broker.rest().await.is_empty());
    assert_eq!(rig.hits().await, [(Request, Held), (Request, Lost)]);
}

#[tokio::test]
async fn an_end_of_the_connection_dies_between_the_deed_and_the_news() {
    for (action, node) in [(KillClient, "c1"), (KillCoordinator, "n1")] {
        let rig = Rig::armed(rule(action, "EndTxn")).await;
        let mut ends = rig.connect("n1");
        ends.ask(&commit(1)).await;
        assert_eq!(rig.status().await.victim, None);
        ends.broker.send(&commit(1).response).await;
        assert_eq!(rig.status().await.victim.unwrap(), node);
        assert!(ends.client.is_silent().await);
        rig.command(ProxyCommand::Killed { fault: 0, node: node.into() }).await;
        assert!(ends.client.rest().await.is_empty());
    }
}

#[tokio::test]
async fn any_other_node_dies_while_the_request_is_on_its_way() {
    let rig = Rig::armed(rule(KillLeader, "EndTxn")).await;
    let mut ends = rig.connect("n1");
    // No leader is known yet.
    ends.pass(&commit(1)).await;
    rig.connect("n2").pass(&produce(2)).await;
    ends.client.send(&commit(3).request).await;
    assert_eq!(rig.status().await.victim.unwrap(), "n2");
    assert!(ends.broker.is_silent().await);
    rig.command(ProxyCommand::Killed { fault: 0, node: "n2".into() }).await;
    ends.broker.expect(&commit(3).request).await;
}

#[tokio::test]
async fn an_early_kill_comes_before_the_request_that_makes_offsets_count() {
    for (before, last) in [(commit(1), offset_commit(2)), (offsets_in_transaction(1), commit(2))] {
        let rig = Rig::armed(Rule { early: true, ..rule(KillClient, "commit") }).await;
        let mut ends = rig.connect("n1");
        ends.pass(&before).await;
        ends.client.send(&last.request).await;
        assert_eq!(rig.status().await.victim.unwrap(), "c1");
        rig.command(ProxyCommand::Killed { fault: 0, node: "c1".into() }).await;
        assert!(ends.broker.rest().await.is_empty());
    }
}

#[tokio::test]
async fn a_held_write_dies_with_a_client_that_commits_past_it() {
    let rig =
        Rig::armed(Rule { hold_writes: Duration::from_hours(1), ..rule(KillClient, "commit") })
            .await;
    let (mut leader, mut coordinator) = (rig.connect("n1"), rig.connect("n2"));
    coordinator.pass(&offset_commit(1)).await;
    leader.client.send(&produce(2).request).await;
    assert!(leader.broker.is_silent().await);
    coordinator.ask(&offset_commit(3)).await;
    coordinator.broker.send(&offset_commit(3).response).await;
    assert_eq!(rig.status().await.victim.unwrap(), "c1");
    rig.command(ProxyCommand::Killed { fault: 0, node: "c1".into() }).await;
    assert!(leader.broker.rest().await.is_empty());
}

#[tokio::test]
async fn a_commit_that_overtakes_its_write_is_hit_all_the_same() {
    let rig =
        Rig::armed(Rule { hold_writes: Duration::from_hours(1), ..rule(KillClient, "commit") })
            .await;
    let (mut leader, mut coordinator) = (rig.connect("n1"), rig.connect("n2"));
    coordinator.client.send(&offset_commit(1).request).await;
    assert!(coordinator.broker.is_silent().await);
    leader.client.send(&produce(2).request).await;
    coordinator.broker.expect(&offset_commit(1).request).await;
    coordinator.broker.send(&offset_commit(1).response).await;
    assert_eq!(rig.status().await.victim.unwrap(), "c1");
}
