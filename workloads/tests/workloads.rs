//! The workloads' options and operations.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use shakedown_checker::event::{Action, Step};
use shakedown_workloads::protocol::{Done, Ending, Request};
use shakedown_workloads::{Completion, Generator, Kind, Workload};
use strum::IntoEnumIterator;

/// What each client is offered while all its operations succeed, and then how it would reopen.
fn offered(keys: &Value, seed: u64) -> Vec<(Duration, Request)> {
    let workload = Workload::try_from(keys.clone()).unwrap();
    let mut offers = Vec::new();
    for (index, client) in workload.layout().clients.iter().enumerate() {
        let mut generator = Generator::new(&workload, client, index, seed);
        for turn in 0..300 {
            let (gap, request) = generator.offer();
            let polled = serde_json::from_value(json!({ "1": [[turn, 1]] })).unwrap();
            let (action, key) = match request {
                Request::Write { key, value } => (Action::Write(value), Some(key)),
                _ => (Action::Poll(vec![Step::Poll(polled)]), None),
            };
            generator.observe(&Completion {
                action,
                key,
                done: Done::ok(),
                messages: Vec::new(),
                rebalances: Default::default(),
            });
            offers.push((gap, request));
        }
        offers.extend(generator.opening().map(|it| (Duration::ZERO, it)));
    }
    offers
}

/// The checksums are those of release 0.1.0, whose stored runs must replay.
#[test]
fn a_seed_gives_the_operations_that_it_always_gave() {
    let checksums = [
        (json!({ "kind": "transactions" }), 3610330953),
        (json!({ "kind": "transactions", "read": "subscribe", "rate": 0, "steps": 7 }), 4062952415),
        (json!({ "kind": "copy", "aborts": 0.5 }), 2904096859),
        (json!({ "kind": "copy", "transactions": false, "input_gap": "1s" }), 5492572),
        (json!({ "kind": "copy", "input_gap": "1s" }), 3917402582),
        (json!({ "kind": "log" }), 1983635188),
        (json!({ "kind": "queue" }), 3103596579),
        (json!({ "kind": "register" }), 1154921994),
    ];
    for (keys, checksum) in checksums {
        let with = |seed| crc32fast::hash(json!(offered(&keys, seed)).to_string().as_bytes());
        assert_eq!(with(1), checksum, "{keys}");
        assert_ne!(with(2), checksum, "{keys}");
    }
}

#[test]
fn no_value_is_offered_twice() {
    for kind in Kind::iter().filter(|&it| !Workload::of(it).layout().clients.is_empty()) {
        let mut seen = BTreeSet::new();
        let keys = json!({ "kind": kind.to_string(), "clients": 32, "readers": 32 });
        for (_, request) in offered(&keys, 1) {
            let values = match request {
                Request::Copy { values, .. } => values,
                Request::Run { steps, .. } => steps
                    .into_iter()
                    .filter_map(|step| match step {
                        Step::Send { value, .. } => Some(value),
                        Step::Poll(_) => None,
                    })
                    .collect(),
                Request::Enqueue { value, .. }
                | Request::Write { value, .. }
                | Request::Cas { new: value, .. } => vec![value],
                _ => Vec::new(),
            };
            assert!(values.into_iter().all(|value| seen.insert(value)), "{kind}");
        }
        assert!(seen.len() > 1000, "{kind}");
    }
}

#[test]
fn only_transactions_are_aborted() {
    let aborts = |kind| {
        let offers = offered(&json!({ "kind": kind, "aborts": 0.5 }), 1);
        offers.iter().any(|it| it.1.ending() == Some(Ending::Abort))
    };
    assert!(aborts("transactions") && !aborts("log"));
}

#[test]
fn a_kind_takes_another_kind_s_option_only_at_its_default() {
    let (logs, copy) = (&[Kind::Transactions, Kind::Copy, Kind::Log][..], &[Kind::Copy][..]);
    let options = [
        ("steps", json!(4), json!(5), logs),
        ("aborts", json!(0.1), json!(0), logs),
        ("read", json!("assign"), json!("subscribe"), logs),
        ("renew", json!(true), json!(false), &logs[..2]),
        ("send_gap", json!("0ms"), json!("1s"), &[Kind::Log]),
        ("transactions", json!(true), json!(false), copy),
        ("offsets", json!("in-transaction"), json!("after-transaction"), copy),
        ("rewind", json!(true), json!(false), copy),
        ("commit_gap", json!("0s"), json!("1s"), copy),
        ("input_gap", json!("0 min"), json!("1s"), copy),
    ];
    for (name, default, other, owners) in options {
        for kind in Kind::iter() {
            let refusal = |value| Workload::read(&json!({ name: value }), kind).err();
            assert!(refusal(&default).is_none(), "{kind} {name}");
            let expected = (!owners.contains(&kind)).then(|| name.to_owned());
            assert_eq!(refusal(&other).map(|it| it.path.join(".")), expected, "{kind}");
        }
    }
}

#[test]
fn a_mistake_names_its_option_and_its_cause() {
    let mistakes = [
        (json!({ "kind": "cpy" }), "kind: unknown variant `cpy`"),
        (json!({ "clinets": 2 }), "clinets: unknown field `clinets`"),
        (json!({ "clients": 33 }), "clients: must be from 1 to 32, not 33"),
        (json!({ "rate": 0.001 }), "rate: must be from 0.01 to"),
        (json!({ "steps": 0 }), "steps: must be from 1 to"),
        (json!({ "steps": "many" }), "steps: invalid type"),
        (json!({ "kind": "log", "aborts": 2 }), "aborts: must be from 0 to 1"),
        (json!({ "kind": "log", "send_gap": "8s" }), "send_gap: must be from 0 to 7.5"),
        (json!({ "kind": "copy", "transactions": false, "renew": false }), "renew: only trans"),
        (json!({ "rewind": false }), "rewind: the `transactions` workload does not have this"),
    ];
    for (keys, start) in mistakes {
        let error = Workload::try_from(keys).err().expect(start).to_string();
        assert!(error.starts_with(start), "{error}");
    }
}
