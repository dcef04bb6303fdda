//! What a hunt may do to the real systems. No cluster is started.

use shakedown_reports::hunt::Attempt;

use super::ground::Choices;
use super::repertoire::Repertoire;
use super::script::Script;
use super::search::Search;
use super::*;
use crate::suite::{Suite, Test};

fn ground(keys: &str) -> Result<Ground> {
    Ground::new(
        &Suite::from_text(&format!("tests: [{{ name: t, {keys} }}]")).tests[0],
        &Registry::builtin(),
    )
}

/// A cluster with these options, as far as they fit.
fn chosen(keys: &str, wanted: &[&str]) -> (Choices, Test, Repertoire) {
    let ground = ground(keys).unwrap();
    let (choices, test) = ground.choose(|_, option| (!wanted.contains(&option)).into()).unwrap();
    let repertoire = ground.repertoire(&choices, &test, |_| true);
    (choices, test, repertoire)
}

#[test]
fn what_a_suite_fixes_stays_and_the_rest_varies() {
    let fixed = "system: { version: 3.9.2, config: { default.replication.factor: 3 } }, workload: { kind: log }";
    let (choices, test, _) = chosen(fixed, &["one", "copy", "separate"]);
    assert_eq!((&test.system.version[..], test.workload.kind.to_string()), ("3.9.2", "log".into()));
    assert!(["replicas", "workload"].iter().all(|&it| !choices.contains_key(it)), "{choices:?}");
    assert!(test.servers().any(|it| it.0 == "controller1"));
}

#[test]
fn a_disk_is_wiped_only_where_others_have_all_that_it_held() {
    let wipes = |wanted: &[&str]| chosen("", wanted).2.actions.contains_key("wipe");
    assert!(wipes(&["three", "separate"]));
    assert!(!wipes(&["one", "separate"]) && !wipes(&["three", "combined"]));
    assert!(chosen("", &["one"]).2.actions.contains_key("kill"));
}

#[test]
fn settings_that_promise_nothing_are_refused_unless_the_guarantee_allows_it() {
    let refusal = |keys| ground(keys).err().map(|it| it.to_string()).unwrap_or_default();
    assert!(refusal("workload: { kind: log, producer: { acks: 1 } }").contains("`acks=1`"));
    assert!(
        refusal("system: { config: { unclean.leader.election.enable: true } }").contains("unclean")
    );
    assert!(
        refusal("workload: { kind: log, producer: { enable.idempotence: false } }")
            .contains("idempotence")
    );
    assert_eq!(
        refusal(
            "guarantee: at-least-once, workload: { kind: log, producer: { enable.idempotence: false } }"
        ),
        ""
    );
}

#[test]
fn no_workload_is_chosen_under_which_a_fixed_setting_promises_nothing() {
    let (choices, ..) = chosen("workload: { producer: { message.timeout.ms: 1000 } }", &["log"]);
    assert_ne!(choices["workload"], "log");
}

#[test]
fn every_option_fits_some_cluster_and_every_episode_is_a_legal_script() {
    for system in ["kafka", "nats", "rabbitmq"] {
        let (ground, mut rng) = (
            ground(&format!("system: {{ kind: {system} }}")).unwrap(),
            ChaCha8Rng::seed_from_u64(1),
        );
        let (mut memory, mut chosen) = (Memory::default(), std::collections::BTreeSet::new());
        let entry =
            |event| Entry { time: Default::default(), seconds: 0.0, run: String::new(), event };
        for round in 0..8 {
            let (choices, test) =
                ground.choose(|name, option| memory.cost_of(name, option, &mut rng)).unwrap();
            chosen.extend(choices.clone());
            memory.learn(&entry(HuntEvent::Start { settings: choices.clone() }));
            let all = ground.repertoire(&choices, &test, |_| true);
            let ready = ground.ready_for(&test, &all).unwrap();
            ground.unguided(&test, &all, cluster::LIFE).unwrap();
            let mut whole = Vec::new();
            for number in 0..25 {
                let moves =
                    Search { memory: &memory, all: &all, shard: Shard::WHOLE, rng: &mut rng }
                        .episode();
                let script = Script { moves: &moves, all: &all, number }.steps();
                let plan = ready
                    .plan_of(&script, 1)
                    .unwrap_or_else(|error| panic!("{error}: {script:#?}"));
                whole.extend(plan.script_with_only(&Vec::from_iter(0..50)));
                assert!(moves.len() == 1 || moves.iter().all(|it| it.action != "wipe"));
                let states = vec![format!("{round} {number}")];
                memory.learn(&entry(HuntEvent::Episode(Episode {
                    attempts: moves
                        .into_iter()
                        .map(|planned| Attempt { planned, took_effect: true, ..Attempt::default() })
                        .collect(),
                    faults: 1,
                    commits: 1,
                    states,
                    ..Episode::default()
                })));
            }
            ready.plan_of(&whole, 1).unwrap();
        }
        let kind = shakedown_systems::SYSTEMS.iter().find(|it| it.name == system).unwrap();
        let variety: Value = serde_yaml::from_str(kind.hunt).unwrap();
        let options = variety["settings"]
            .as_object()
            .unwrap()
            .values()
            .map(|it| it["options"].as_object().unwrap().len());
        assert_eq!(chosen.len(), options.filter(|&it| it > 1).sum::<usize>(), "{chosen:?}");
    }
}
