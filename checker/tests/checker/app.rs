//! Applications: what each input should yield, against what came out.

use itertools::Itertools;
use shakedown_checker::Guarantee::{AtLeastOnce, AtMostOnce};

use crate::support::{analyse, judge, judge_as, refusal, story};

const ONE: &str = "{:name out}";
const WITH_LETTERS: &str = "{:name out} {:name dead :instead_of [0]}";

/// A whole run. Input N has the yields `yields[N - 1]`, the record key `k` and offset N - 1. Output N
/// has key N + 1, and the contents `outputs[N]`.
fn run(declared: &str, yields: &[&str], outputs: &[&[&str]]) -> String {
    let ids = || 1..=yields.len();
    let inputs = ids().map(|id| format!("[{id} \"k\" [{}]]", yields[id - 1])).join(" ");
    let sends = ids().map(|id| format!("[:send 0 [{} {id}]]", id - 1)).join(" ");
    let reads = ids().map(|id| format!("[{} {id}]", id - 1)).join(" ");
    let finals = outputs.iter().enumerate().map(|(output, contents)| {
        let records =
            contents.iter().enumerate().map(|(at, it)| format!("[{} {at} {it}]", output + 1));
        format!("note final-outputs {{:output {output} :records [{}]}}", { records }.join(" "))
    });
    format!(
        "header :model :app :transactions false
        note pipeline {{:topics [[\"in\" {{:start 0 :end 1}}]] :outputs [{}]}}
        note inputs [{inputs}]
        0 ok send [{sends}]
        note caught-up [[0 {}]]
        1 ok poll [[:poll {{0 [{reads}]}}]] :final true
        {}
        note final-read {{:complete true}}
        note end",
        declared.replace(":name ", ":name :"),
        yields.len(),
        { finals }.join("\n")
    )
}

fn ones(output: &[&str]) -> String {
    run(ONE, &["1", "1", "1"], &[output])
}

#[test]
fn each_input_has_exactly_its_one_output() {
    assert_eq!(judge(&ones(&["1", "3", "2"])), "valid");
    assert_eq!(judge(&ones(&["1", "3"])), "invalid lost-processing 1");
    assert_eq!(judge(&ones(&["1", "2", "2", "2", "3"])), "invalid duplicate-processing 1");
    assert_eq!(judge(&ones(&["1", "2", "3", "4"])), "invalid unexpected-output 1");
}

#[test]
fn a_weaker_guarantee_allows_only_its_own_flaw() {
    let (repeats, loses) = (&ones(&["1", "2", "2", "3"]), &ones(&["1", "3"]));
    assert_eq!(judge_as(AtLeastOnce, repeats), "valid (duplicate-processing 1)");
    assert_eq!(judge_as(AtLeastOnce, loses), "invalid lost-processing 1");
    assert_eq!(judge_as(AtMostOnce, loses), "valid (lost-processing 1)");
    assert_eq!(judge_as(AtMostOnce, repeats), "invalid duplicate-processing 1");
}

#[test]
fn a_filtered_input_is_not_lost_and_may_not_come_out() {
    assert_eq!(judge(&run(ONE, &["1", "0"], &[&["1"]])), "valid");
    assert_eq!(judge(&run(ONE, &["1", "0"], &[&["1", "2"]])), "invalid unexpected-output 1");
}

#[test]
fn with_parts_a_repeat_does_not_make_up_for_a_loss() {
    let parts = |parts: &str| {
        let contents = parts.chars().map(|it| format!("[1 \"{it}\"]")).collect_vec();
        judge_as(
            AtLeastOnce,
            &run(ONE, &["2"], &[&contents.iter().map(String::as_str).collect_vec()]),
        )
    };
    assert_eq!(parts("ab"), "valid");
    assert_eq!(parts("aa"), "invalid lost-processing 1");
    assert_eq!(parts("aba"), "valid (duplicate-processing 1)");
    assert_eq!(parts("abc"), "invalid unexpected-output 1");
}

#[test]
fn a_dead_letter_stands_in_for_an_output_but_not_beside_it() {
    let with = |out, dead| judge(&run(WITH_LETTERS, &["1 0", "1 0", "0 1"], &[out, dead]));
    assert_eq!(with(&["1", "2"], &["3"]), "valid");
    assert_eq!(with(&["1"], &["2", "3"]), "valid");
    assert_eq!(with(&["1", "2"], &["2", "3"]), "invalid duplicate-processing 1");
    assert_eq!(with(&["1"], &["2", "2", "3"]), "invalid duplicate-processing 1");
    assert_eq!(with(&["1", "2"], &[]), "invalid lost-processing 1");
    assert_eq!(with(&[], &["1", "2", "3"]), "unknown");
}

#[test]
fn order_counts_only_where_it_is_claimed_and_a_replay_keeps_it() {
    let ordered = |output| run("{:name out :ordered true}", &["1", "1", "1"], &[output]);
    assert_eq!(judge(&ordered(&["1", "3", "2"])), "invalid reordered-processing 1");
    assert_eq!(judge(&ordered(&["1", "3", "2"]).replace("[3 \"k\"", "[3 \"other\"")), "valid");
    assert_eq!(
        judge_as(AtLeastOnce, &ordered(&["1", "2", "1", "2", "3"])),
        "valid (duplicate-processing 2)"
    );
}

#[test]
fn a_total_ends_at_the_sum_of_its_inputs_and_never_goes_back() {
    let totals = |totals: &[i64]| {
        let contents = totals.iter().map(|it| format!("[\"a\" {it}]")).collect_vec();
        run(
            ONE,
            &["[\"a\" 5]", "0", "[\"a\" 2]"],
            &[&contents.iter().map(String::as_str).collect_vec()],
        )
    };
    assert_eq!(judge(&totals(&[5, 5, 7])), "valid");
    assert_eq!(judge(&totals(&[5])), "invalid undercount 1");
    assert_eq!(judge(&totals(&[5, 10, 12])), "invalid overcount 1");
    assert_eq!(judge(&totals(&[5, 7, 5, 7])), "invalid duplicate-processing 1");
    assert_eq!(judge_as(AtLeastOnce, &totals(&[12])), "valid (overcount 1)");
    assert_eq!(
        judge(&totals(&[7]).replace("[1 0 [\"a\" 7]]", "[1 0 [\"a\" 7]] [1 1 [\"b\" 1]]")),
        "invalid overcount 1"
    );
}

#[test]
fn what_the_broker_loses_or_repeats_is_not_put_down_to_the_application() {
    let lost = |output| ones(output).replace("[1 2] [2 3]]}", "[2 3]]}");
    assert_eq!(judge(&lost(&["1", "3"])), "invalid lost-write 1");
    assert_eq!(judge(&lost(&["1", "2", "3"])), "invalid lost-write 1");
    let repeated = ones(&["1", "2", "3", "3"]).replace("[2 3]]}", "[2 3] [3 3]]}");
    assert_eq!(judge(&repeated), "invalid duplicate 1");
}

#[test]
fn nothing_is_called_lost_unless_the_application_got_past_it_and_all_could_be_read() {
    let lacking = ones(&["1", "2"]);
    assert_eq!(judge(&lacking.replace("caught-up [[0 3]]", "caught-up [[0 2]]")), "unknown");
    assert_eq!(judge(&lacking.replace("note caught-up [[0 3]]", "")), "unknown");
    assert_eq!(judge(&lacking.replace(":complete true", ":complete false")), "unknown");
    assert_eq!(judge(&ones(&["1", "2", "\"it has no /order\""])), "unknown");
}

#[test]
fn a_pass_needs_a_catch_up_an_output_and_faults_with_inputs_in_flight() {
    let whole = ones(&["1", "2", "3"]);
    assert_eq!(judge(&whole.replace("note caught-up [[0 3]]", "")), "unknown");
    assert_eq!(judge(&run(ONE, &["0"], &[&[]])), "unknown");
    let fault = "fault start kill\nfault effect kill\nfault healed kill\n";
    assert_eq!(judge(&whole.replace("note inputs", &format!("{fault}note inputs"))), "unknown");
    let with = |events: &[&str]| {
        judge(&whole.replace("note caught-up", &(events.concat() + "note caught-up")))
    };
    let (output, other) =
        ("note outputs {:output 0 :records [[1 0 1]]}\n", &fault.replace("kill", "pause"));
    assert_eq!(with(&[fault]), "unknown");
    assert_eq!(with(&[output, fault]), "valid");
    assert_eq!(with(&[output, fault, other]), "unknown");
    assert_eq!(
        with(&[output, fault, "note group {:name :g :holders [] :offsets [[0 1]]}\n", other]),
        "valid"
    );
}

#[test]
fn a_record_that_was_seen_and_is_gone_is_the_store_s_loss() {
    let seen = "note outputs {:output 0 :records [[1 7 2]]}\nnote caught-up";
    assert_eq!(judge(&ones(&["1", "3"]).replace("note caught-up", seen)), "invalid lost-write 1");
    assert_eq!(judge(&ones(&["1", "3", "2"]).replace("note caught-up", seen)), "valid");
}

#[test]
fn an_application_that_ends_up_giving_up_every_input_has_not_recovered() {
    let late = |out, dead| {
        let fault = "0 ok send [[:send 0 [0 1]]]
            note outputs {:output 0 :records [[1 0 1]]}
            fault start kill\nfault effect kill\nfault healed kill
            0 ok send [";
        judge(
            &run(WITH_LETTERS, &["1 0"; 3], &[out, dead])
                .replace("0 ok send [[:send 0 [0 1]]", fault),
        )
    };
    assert_eq!(late(&["1", "3"], &["2"]), "valid");
    assert_eq!(late(&["1"], &["2", "3"]), "unknown");
}

#[test]
fn the_story_of_a_repeat_has_its_holders_its_fault_its_outputs_and_its_commits() {
    let group = |holder, offset| {
        format!("note group {{:name :g :holders [[0 :{holder}]] :offsets [[0 {offset}]]}}\n")
    };
    let output = |offset| format!("note outputs {{:output 0 :records [[1 {offset} 1]]}}\n");
    let during = [
        &output(0),
        "fault start kill\nfault effect kill\n",
        &group("app2", 0),
        &output(1),
        &group("app2", 1),
    ];
    let history = run(ONE, &["1"], &[&["1", "1"]])
        .replace("note inputs", &(group("app1", 0) + "note inputs"))
        .replace("note caught-up", &(during.concat() + "note caught-up"));
    let story = analyse(story(&history)).story.unwrap();
    assert_eq!(story.instance.as_deref(), Some("app1"));
    assert_eq!(
        story.moments.iter().map(|it| &it.text).collect_vec(),
        [
            "app1 holds in-0",
            "`g` has committed offset 0 of in-0, before this input",
            "it is written with the key \"k\" to in-0, and gets offset 0",
            "`out` has a record of it, at offset 0 of key 1",
            "fault `kill` on n1: it took effect",
            "app2 holds in-0",
            "`out` has another record of it, at offset 1 of key 1",
            "`g` has committed offset 1 of in-0, past this input",
        ]
    );
}

#[test]
fn a_repeat_is_put_down_to_the_last_fault_before_it() {
    let fault =
        |label| format!("fault start {label}\nfault effect {label}\nfault healed {label}\n");
    let output = |offset| format!("note outputs {{:output 0 :records [[1 {offset} 1]]}}\n");
    let during = [fault("early"), output(0), fault("cause"), output(1), fault("late")].concat();
    let history =
        run(ONE, &["1"], &[&["1", "1"]]).replace("note caught-up", &(during + "note caught-up"));
    let story = analyse(story(&history)).story.unwrap();
    let cause = story.moments.iter().find(|it| it.text.contains("`cause`")).unwrap();
    assert_eq!(story.time_ns, cause.time_ns);
}

#[test]
fn notes_that_do_not_fit_together_are_refused() {
    assert!(refusal(story(&run(ONE, &["1 1"], &[&[]]))).contains("one yield for each output"));
    assert!(refusal(story(&run(ONE, &["1"], &[&[], &[]]))).contains("there is no output 1"));
}
