//! What a hunt may do to the real systems. No cluster is started.

use shakedown_checker::Anomaly;
use shakedown_checker::event::FaultStage::{Effect, Missed, Start};
use shakedown_reports::hunt::{Attempt, Move, Scene};
use shakedown_reports::{Case, trace_cases};

use super::ground::Choices;
use super::repertoire::Repertoire;
use super::script::Script;
use super::search::Search;
use super::*;
use crate::suite::{READERS, Suite, Test};

fn ground(keys: &str) -> Result<Ground> {
    Ground::new(
        &Suite::from_text(&format!("tests: [{{ name: t, {keys} }}]")).tests[0],
        &Registry::builtin(),
    )
}

/// A cluster with these options, as far as they fit.
fn chosen(keys: &str, wanted: &[&str]) -> (Choices, Test, Repertoire) {
    let ground = ground(keys).unwrap();
    let (choices, test) =
        ground.choose(|_, option| if wanted.contains(&option) { 0 } else { 100 }).unwrap();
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
        for round in 0..12 {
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

/// Moves as a hunt prints them, such as `cut at txn-end; heal, pause`.
fn moves(text: &str) -> Vec<Move> {
    let read = |text: &str| {
        let (in_recovery, lingers) = (text.starts_with("heal, "), text.ends_with(" until noticed"));
        let text = text.trim_start_matches("heal, ").trim_end_matches(" until noticed");
        let (action, hooks) = text.split_once(" at ").unwrap_or((text, ""));
        let hooks = hooks.split(" + ").filter(|it| !it.is_empty()).map(String::from).collect();
        Move { hooks, action: action.into(), lingers, in_recovery }
    };
    text.split("; ").map(read).collect()
}

#[test]
fn a_move_finds_the_scene_that_those_before_it_have_left() {
    let all = chosen("", &["transactions"]).2;
    let scene = |earlier, in_recovery| all.scene(&moves(earlier), in_recovery);
    assert_eq!([scene("cut", false), scene("cut", true)], [Scene::Faulty, Scene::Calm]);
    assert_eq!(scene("cut until noticed", true), Scene::Recovering);
    assert_eq!(scene("kill a client until noticed", false), Scene::Calm);
    assert_eq!(scene("bounce; heal, kill a client", false), Scene::Restarting);
}

#[test]
fn no_move_is_aimed_at_a_node_that_another_has() {
    let all = chosen("", &["transactions"]).2;
    let is_free = |text| {
        let moves = moves(text);
        let (next, earlier) = moves.split_last().unwrap();
        all.is_free(earlier, next)
    };
    for free in [
        "pause the rest; bounce",
        "pause; heal, kill",
        "bounce; heal, cut at truncated",
        "kill; pause the rest",
    ] {
        assert!(is_free(free), "{free}");
    }
    let taken = [
        "pause; kill",
        "bounce; cut",
        "cut; cut from brokers",
        "bounce; heal, pause",
        "kill the rest; cut another",
        "bounce; heal, kill at truncated",
    ];
    for taken in taken {
        assert!(!is_free(taken), "{taken}");
    }
}

#[test]
fn only_the_hooks_that_were_reached_and_the_faults_with_an_effect_count() {
    let all = chosen("", &["transactions"]).2;
    let moves =
        moves("cut at txn-end + markers-send; bounce; heal, pause another at truncate; cut");
    let stages = [
        ("hook-1-1-1", Effect),
        ("hook-1-1-2", Missed),
        ("fault-1-1", Start),
        ("fault-1-1", Effect),
        ("fault-1-2", Missed),
        ("hook-1-3-1", Missed),
    ];
    let stages = stages.map(|(name, stage)| (name.to_owned(), stage));
    let attempts = Script { moves: &moves, all: &all, number: 1 }.attempts(&stages);
    assert_eq!(
        attempts.iter().join("; "),
        "cut at txn-end; bounce (missed); truncate was not reached"
    );
    let attempts = Script { moves: &moves, all: &all, number: 1 }.attempts(&[]);
    assert_eq!(attempts.iter().join("; "), "txn-end was not reached");
}

/// Such a step would keep every fault in force until the episode's time is up.
#[test]
fn no_step_asks_who_has_a_role_while_a_server_is_under_a_fault() {
    let all = chosen("", &["transactions", "combined"]).2;
    for text in [
        "pause the rest; cut",
        "pause the rest; heal, cut at controller-in-sync",
        "pause the rest; cut at txn-end",
    ] {
        let steps = Script { moves: &moves(text), all: &all, number: 1 }.steps();
        let targets = Vec::from_iter(
            steps
                .iter()
                .filter(|it| it["kind"].is_string())
                .skip(1)
                .map(|it| it["target"].as_str()),
        );
        let is_hold_of_controller = text.contains("controller") && targets.contains(&None);
        let has_role = ["leader", "txn-coordinator"].iter().any(|it| targets.contains(&Some(it)));
        assert!(!is_hold_of_controller && !has_role, "{text}: {targets:?}");
    }
}

#[test]
fn a_fault_counts_as_tried_at_each_hook_of_its_wave_and_more_so_after_a_finding() {
    let (mut memory, all) = (Memory::default(), chosen("", &["transactions"]).2);
    let played = moves("cut at txn-end + markers-send; bounce");
    let attempt = |(at, planned): (usize, &Move)| {
        let scene = all.scene(&played[..at], false);
        Attempt { planned: planned.clone(), scene, unreached: Vec::new(), took_effect: true }
    };
    let attempts = played.iter().enumerate().map(attempt).collect();
    let entry = |event| Entry { time: Default::default(), seconds: 0.0, run: "r".into(), event };
    memory.learn(&entry(HuntEvent::Episode(Episode {
        attempts,
        commits: 1,
        ..Episode::default()
    })));
    let tries = |memory: &Memory, text| memory.tries(&moves(text), Scene::Faulty);
    assert_eq!(tries(&memory, "cut at markers-send; bounce"), 1.0);
    assert_eq!(tries(&memory, "cut at txn-complete; bounce"), 0.5);
    assert_eq!(tries(&memory, "pause at markers-send; bounce"), 0.0);

    let findings = [("f".into(), Some(0))].into();
    memory.learn(&entry(HuntEvent::End { status: Status::Failed, findings }));
    assert_eq!(tries(&memory, "cut at markers-send; bounce"), 3.0);
}

#[test]
fn moves_at_the_hooks_of_transactions_are_not_grown_under_a_workload_without_any() {
    let kept = moves("cut; heal, pause at txn-end + markers-send");
    assert!(chosen("", &["transactions"]).2.has(&kept) && !chosen("", &["log"]).2.has(&kept));
}

/// A stored run of a real hunt, and its cases.
fn hunted(name: &str) -> (RunResult, Vec<Case>) {
    let dir = tempfile::tempdir().unwrap();
    let runs = zstd::Decoder::new(&include_bytes!("../../tests/causes/hunted.tar.zst")[..]);
    tar::Archive::new(runs.unwrap()).unpack(dir.path()).unwrap();
    let run = dir.path().join(name);
    let suite = Suite::load(&run.join(TEST_FILE), &[], &Registry::builtin()).unwrap();
    let result = finish_killed(&suite.tests[0], &run, RunInfo::default()).unwrap();
    (result, trace_cases(&run, READERS).unwrap())
}

/// Without the hashes.
fn names(cases: &[Case], result: &RunResult) -> String {
    let name = |it: HuntFinding| if it.is_known { it.name } else { it.anomaly.to_string() };
    naming::of_cases(cases, result).into_iter().map(|it| name(it.0)).join(" ")
}

/// Its client did not log the line of `librdkafka-offset-reset`, and its first cases fit another bug.
#[test]
fn a_later_case_with_no_evidence_of_its_own_does_not_hide_behind_a_known_bug() {
    let (result, cases) = hunted("hidden-reset");
    assert_eq!(names(&cases[..1], &result), "kafka-21349");
    assert_eq!(names(&cases, &result), "kafka-21349 duplicate-processing");
}

#[test]
fn only_what_readers_meet_on_a_known_bug_s_own_key_is_put_down_to_it() {
    let with = |anomaly, key: Option<&str>| {
        let (result, mut cases) = hunted("aborted-output");
        let key = key.map(String::from).or(cases[0].key.clone());
        cases.push(Case { anomaly, key, cause: cases[0].cause.clone() });
        names(&cases, &result)
    };
    assert_eq!(with(Anomaly::PollSkip, None), "kafka-20734");
    assert_eq!(with(Anomaly::PollSkip, Some("other")), "kafka-20734 poll-skip");
    assert_eq!(with(Anomaly::InconsistentOffsets, None), "kafka-20734 inconsistent-offsets");
}

#[test]
fn a_known_bug_excuses_neither_a_doubt_nor_more_cases_than_are_traced() {
    let (mut result, _) = hunted("aborted-output");
    result.analysis.reasons.clear();
    assert_eq!(naming::status_besides(&result), Status::Passed);
    let (mut doubtful, mut flooded) = (result.clone(), result);
    doubtful.analysis.reasons.push("the replicas could not be compared".into());
    flooded.analysis.anomalies.get_mut(&Anomaly::AbortedRead).unwrap().count = 501;
    assert_eq!([doubtful, flooded].map(|it| naming::status_besides(&it)), [Status::Unknown; 2]);
}

/// The coordinator also skipped a marker of the lost value's writer, for a later transaction.
#[test]
fn a_value_that_compaction_replaced_with_an_aborted_one_is_put_down_to_that_one_s_bug() {
    let (result, cases) = hunted("overwritten");
    assert_eq!(names(&cases, &result), "kafka-17754");
}
