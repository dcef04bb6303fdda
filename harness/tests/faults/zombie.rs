//! `zombie`, with a stand-in for the workload's clients.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};
use shakedown_nemesis::{Needs, NodeName, Plan, Registry, Request, Setting};
use shakedown_systems::SYSTEMS;

use crate::rig::{Faults, setting};
use crate::support::{Fixture, client};

fn registry() -> Registry {
    let zombie = (SYSTEMS[0].faults)().into_iter().find(|kind| kind.name == "zombie");
    Registry::default().add(zombie.unwrap()).clone()
}

#[test]
fn it_is_refused_for_a_client_that_runs_no_transactions() {
    let refusal = |fault: Value, transactional: &[&str]| {
        let roster = ["c1", "c2"].map(|name| client(name, "").node).into();
        let transactional = transactional.iter().map(|&name| NodeName(name.into())).collect();
        let request = Request { faults: json!([fault]), ..Request::default() };
        let setting = Setting { transactional, ..setting(roster) };
        Plan::new(&request, &registry(), &setting).unwrap_err().message
    };
    let any_client = json!({"kind": "zombie", "target": "client"});
    assert!(
        refusal(any_client.clone(), &["c1"]).ends_with("may hit c2, which runs no transactions")
    );
    assert!(refusal(any_client, &[]).ends_with("the workload has no transactions"));
}

/// That the system then fences the zombie is for the system's own tests.
#[tokio::test]
#[ignore = "needs Docker"]
async fn a_zombie_is_frozen_from_the_takeover_until_it_is_told_to_commit() {
    let busy = client("c1", "while :; do read -rt 0.01 <> <(:); done");
    let fixture = Fixture::create(vec![busy], Needs::default()).await;
    let fixture = fixture.ready().await;
    let runs = async || {
        let script = r#"status=/proc/$(pgrep -of 'read -r[t]')/status
            before=$(grep ctxt "$status"); sleep 0.5; [ "$(grep ctxt "$status")" != "$before" ]"#;
        fixture.try_sh("c1", script).await.code == 0
    };
    let request = Request { script: json!(["zombie"]), ..Request::default() };
    let faults = Faults::hold_with(&fixture, request, &registry()).await;
    let puppet = faults.puppet.clone();
    assert!(!runs().await);
    assert_eq!(*puppet.orders.lock().unwrap(), ["hold c1", "take over c1"]);

    faults.heal().await;
    assert!(runs().await);
    assert_eq!(*puppet.orders.lock().unwrap(), ["hold c1", "take over c1", "release c1"]);

    let script = json!([{"kind": "zombie", "target": "c1"}]);
    let faults =
        Faults::start_with(&fixture, &Request { script, ..Request::default() }, &registry());
    faults.puppet.never_commits.store(true, Ordering::SeqCst);
    let (result, events) = faults.end().await;
    result.unwrap();
    assert_eq!(events[1].detail.as_deref(), Some("c1 came to no commit"));
    fixture.remove().await;
}
