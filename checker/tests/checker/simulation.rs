//! The checker catches every bug of the simulated log, and never blames the correct one.

use shakedown_checker::{Anomaly, Verdict};

use crate::simulator::Plan;
use crate::support::{analyse, summary};

#[test]
fn a_correct_log_is_valid_under_aborts_doubt_and_crashes() {
    for seed in 0..100 {
        let analysis = analyse(Plan::correct(seed).history());
        assert_eq!(analysis.verdict, Verdict::Valid, "seed {seed}: {analysis:#?}");
        assert!(analysis.counts.fail > 0 && analysis.counts.info > 0, "seed {seed} was too easy");
    }
}

#[test]
fn a_correct_log_whose_transactions_take_turns_has_no_anomaly_at_all() {
    for seed in 0..20 {
        let plan = Plan { interleaves: false, ..Plan::correct(seed) };
        assert_eq!(summary(&analyse(plan.history())), "valid", "seed {seed}");
    }
}

#[test]
fn a_correct_log_without_transactions_is_valid() {
    for seed in 0..40 {
        let analysis = analyse(Plan { transactions: false, ..Plan::correct(seed) }.history());
        assert_eq!(analysis.verdict, Verdict::Valid, "seed {seed}: {analysis:#?}");
        assert!(analysis.anomalies.keys().all(|&it| it == Anomaly::DuplicateProcessing));
    }
}

#[test]
fn a_correct_log_is_valid_without_the_header_and_notes() {
    for seed in 0..20 {
        let history = Plan::correct(seed).history();
        let bare: String =
            history.split_inclusive('\n').skip(1).filter(|it| !it.contains("harness")).collect();
        assert_eq!(analyse(bare).verdict, Verdict::Valid, "seed {seed}");
    }
}

#[test]
fn a_correct_run_that_is_cut_short_anywhere_is_unknown() {
    for (seed, transactions) in (0..6).zip([true, false].into_iter().cycle()) {
        let history = Plan { events: 200, transactions, ..Plan::correct(seed) }.history();
        for cut in (0..history.len() - 1).rev().step_by(131) {
            let analysis = analyse(&history[..cut]);
            assert_eq!(
                analysis.verdict,
                Verdict::Unknown,
                "seed {seed}, byte {cut}: {analysis:#?}"
            );
        }
    }
}

#[test]
fn every_bug_is_caught_under_its_own_name() {
    // The tests of registers, compaction, share groups and applications plant these.
    let elsewhere = [
        Anomaly::Undercount,
        Anomaly::Overcount,
        Anomaly::UnexpectedOutput,
        Anomaly::ReorderedProcessing,
        Anomaly::Nonlinearizable,
        Anomaly::Resurrection,
        Anomaly::Redelivery,
    ];
    for bug in Anomaly::all().filter(|it| !elsewhere.contains(it)) {
        for seed in 0..5 {
            let analysis =
                analyse(Plan { bug: Some(bug), events: 1000, ..Plan::correct(seed) }.history());
            let context = format!("{bug}, seed {seed}: {}", summary(&analysis));
            let finding = analysis.anomalies.get(&bug).expect(&context);
            let verdict = match bug {
                Anomaly::G0 | Anomaly::IntSendSkip => Verdict::Valid,
                Anomaly::Unseen => Verdict::Unknown,
                _ => Verdict::Invalid,
            };
            assert_eq!(
                (analysis.verdict, finding.allowed),
                (verdict, verdict == Verdict::Valid),
                "{context}"
            );
            assert!(finding.examples.iter().all(|example| !example.events.is_empty()), "{context}");
        }
    }
}
