//! From a suite's keys to inputs, and from records to what they say.

use serde_json::{Value, json};
use shakedown_checker::event::app::{Content, Input, Output, Yield};
use shakedown_nemesis::parse;

use super::tally::{Missing, Tally};
use super::*;
use crate::{Binary, Kind, Message, StreamShape, Workload};

fn keys(input: Value, output: Value) -> Value {
    json!({ "kind": "app", "services": { "db": {} }, "input": input, "output": output })
}

fn orders() -> Value {
    json!({ "topic": "orders", "key": "c{{ id % 3 }}", "value": r#"{"id": {{ id }}, "amount": {{ id * 10 }}}"# })
}

fn records(lines: impl Fn(usize) -> String) -> Value {
    json!({ "topic": "orders", "records": String::from_iter((1..=100).map(lines)) })
}

fn app(input: Value, output: Value) -> App {
    parse(&keys(input, output)).unwrap()
}

fn read(output: Value, key: &[u8], value: &[u8]) -> Content {
    let app = app(orders(), output);
    let headers = vec![("order".into(), Binary(b"6".into()))];
    let message = Message {
        record_key: Some(Binary(key.into())),
        value: Some(Binary(value.into())),
        headers,
    };
    Outputs::new(&app, &Inputs::new(&app).unwrap()).read(0, &message)
}

#[test]
fn an_input_yields_what_its_expressions_say() {
    let app = app(
        orders(),
        json!([
            { "topic": "large", "id": "/id", "when": "value.amount > 20", "count": "id - 1" },
            { "topic": "sums", "total": "long", "adds": "value.amount" },
            { "topic": "dead", "id": "/id", "instead_of": "large", "when": "{{ id == 4 }}" },
        ]),
    );
    let inputs = Inputs::new(&app).unwrap();
    let yields = |id| inputs.make(id).unwrap().input.2;
    let adds = |key: &str, amount| Yield::Adds(key.into(), amount);
    assert_eq!(yields(2), [Yield::Records(0), adds("c2", 20), Yield::Records(0)]);
    assert_eq!(yields(3), [Yield::Records(2), adds("c0", 30), Yield::Records(0)]);
    assert_eq!(yields(4), [Yield::Records(0), adds("c1", 40), Yield::Records(1)]);
}

/// The partitions are those of Kafka's own test of `murmur2`, whose hashes are -973932308 and -790332482.
#[test]
fn a_key_gets_the_partition_that_java_s_producer_would_choose() {
    let streams = vec![StreamShape {
        name: Some("orders".into()),
        partitions: 251,
        ..StreamShape::default()
    }];
    for (key, hash) in [("21", -973_932_308_i64), ("foobar", -790_332_482)] {
        let app = app(json!({ "topic": "orders", "key": key, "value": "" }), json!([]));
        let (inputs, layout) = (
            Inputs::new(&app).unwrap(),
            app.layout(&Options { streams: streams.clone(), ..Options::default() }),
        );
        assert_eq!(
            inputs.key_of(&inputs.make(1).unwrap(), &layout).unwrap(),
            (hash & 0x7fff_ffff) % 251
        );
    }
}

#[test]
fn a_record_names_its_input_wherever_the_suite_says() {
    let id = |place, value: &str| {
        read(json!({ "topic": "out", "id": place }), br#"{"n": 5}"#, value.as_bytes())
    };
    assert_eq!(id(json!("/a/0"), r#"{"a": ["order-17"]}"#), Content::Of(17));
    assert_eq!(id(json!("/a"), r#"{"a": 17.0}"#), Content::Of(17));
    assert_eq!(id(json!("value"), "00000000-0000-4000-8000-000000000017"), Content::Of(17));
    assert_eq!(id(json!({ "pattern": r"order (\d+)" }), "2 items of order 17"), Content::Of(17));
    assert_eq!(
        [json!("key"), json!({ "key": "/n" }), json!({ "header": "order" })].map(|it| id(it, "")),
        [5, 5, 6].map(Content::Of)
    );
    let total = read(json!({ "topic": "out", "total": "long" }), b"c1", &300_i64.to_be_bytes());
    assert_eq!(total, Content::Total("c1".into(), 300));
}

#[test]
fn an_id_is_never_guessed() {
    let id = |value: &str| read(json!({ "topic": "out", "id": "/a" }), b"", value.as_bytes());
    for (value, why) in [
        (r#"{"a": "17-v2"}"#, "exactly one number"),
        (r#"{"b": 17}"#, r#"`{"b": 17}` has no text or number at /a"#),
    ] {
        assert!(
            matches!(id(value), Content::Unreadable(said) if said.contains(why)),
            "{:?}",
            id(value)
        );
    }
}

#[test]
fn the_user_s_records_are_read_as_people_save_them() {
    let line = |n| format!(r#"{{"id": "A-{n}-x9", "key": {n}, "value_base64": "AP8="}}"#);
    let saved = records(|n| format!("{}{}\r\n\r\n", if n == 1 { "\u{feff}" } else { "" }, line(n)));
    let app = app(saved, json!([]));
    let inputs = Inputs::new(&app).unwrap();
    assert_eq!((inputs.limit(), inputs.id_in("A-7-x9")), (Some(100), Ok(7)));
    assert_eq!(inputs.make(7).unwrap().message.value, Some(Binary(vec![0, 255])));
    assert!(inputs.id_in("7").is_err());
}

#[test]
fn a_mistake_names_its_key_and_its_cause() {
    let out = |more: Value| {
        Value::Object(
            json!({ "topic": "out", "id": "/id" })
                .as_object()
                .unwrap()
                .clone()
                .into_iter()
                .chain(more.as_object().unwrap().clone())
                .collect(),
        )
    };
    let mistakes = [
        (
            json!({ "topic": "in", "value": "{{ idd }}" }),
            out(json!({})),
            "input.value: undefined value",
        ),
        (json!({ "topic": "in", "value": "{{ id" }), out(json!({})), "input.value: syntax error"),
        (json!([{ "topic": "in" }]), out(json!({})), "input.0.value: give either"),
        (
            records(|n| format!("{{\"id\": {}, \"value\": 1}}\n", n % 50)),
            out(json!({})),
            "input.records: line 51: an earlier record",
        ),
        (
            orders(),
            out(json!({ "when": "value.amont > 1" })),
            "output.when: for input 1: undefined value",
        ),
        (
            orders(),
            out(json!({ "when": "id % 2" })),
            "output.when: for input 1: `1` is neither true nor false",
        ),
        (
            orders(),
            out(json!({ "count": "3 - id" })),
            "output.count: for input 4: `-1` is no whole number",
        ),
        (orders(), out(json!({ "id": "order" })), "output.id: expected a JSON pointer"),
        (orders(), out(json!({ "adds": 2 })), "output.total: `of`, `adds` and `to` need this"),
        (orders(), out(json!({ "topic": "orders" })), "output.topic: an input cannot be an output"),
        (
            orders(),
            out(json!({ "instead_of": "other" })),
            "output.instead_of: it must name other outputs",
        ),
        (
            orders(),
            json!([out(json!({})), out(json!({ "wen": 1 }))]),
            "output.1.wen: unknown field",
        ),
        (
            orders(),
            json!({ "service": "bd", "command": ["ls"] }),
            "output.service: `services` has none",
        ),
    ];
    for (input, output, start) in mistakes {
        let error = Workload::read(&keys(input, output), Kind::App).err().expect(start).to_string();
        assert!(error.starts_with(start), "{error}");
    }
    let error = Workload::read(&json!({ "consumer": { "a": 1 } }), Kind::App).err().unwrap();
    assert!(error.to_string().starts_with("consumer: it would have no effect"));
}

#[test]
fn the_tally_tells_a_gap_from_a_backlog_and_takes_no_repeat_for_progress() {
    let mut tally = Tally::new(vec![Output::default()]);
    for id in 1..=3 {
        let input = Input(id, None, vec![Yield::Records(1)]);
        tally.expect(0, &input);
        tally.sent(0, (id < 3).then_some(id), &input);
    }
    assert_eq!(tally.missing(), Missing::Latest);
    let after = [2, 2, 1].map(|id| (tally.saw(0, &Content::Of(id)), tally.missing()));
    assert_eq!(
        after,
        [(vec![0], Missing::Earlier), (vec![], Missing::Earlier), (vec![0], Missing::Nothing)]
    );
    assert_eq!((tally.progress, tally.ends()), (2, vec![(0, 3)]));
}

#[test]
fn the_tally_knows_a_record_that_no_input_explains_and_a_total_that_has_stopped_short() {
    let mut tally = Tally::new(vec![Output::default()]);
    tally.expect(0, &Input(1, None, vec![Yield::Adds("a".into(), 2)]));
    let total = |name: &str, total| Content::Total(name.into(), total);
    let records = [total("a", 1), total("b", 0), total("\"a\"", 1), Content::Of(1), Content::Of(2)];
    assert_eq!(records.map(|it| tally.misfit(0, &it).is_some()), [false, false, true, false, true]);
    assert_eq!(tally.missing(), Missing::Latest);
    tally.saw(0, &total("a", 1));
    assert_eq!(tally.missing(), Missing::Part);
}
