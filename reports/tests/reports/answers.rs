//! The tables with which a suite answers its question.

use serde_json::json;
use shakedown_reports::*;

use crate::support::*;

fn asking(table: Table, dir: std::path::PathBuf) -> Shard {
    Shard::new(dir, 1).with(|shard| shard.record.table = Some(table))
}

#[test]
fn the_costs_say_which_faults_lost_data_and_give_no_zero_that_was_not_earned() {
    let dir = scratch();
    let shard = asking(Table::Costs, dir.path().join("one"));
    let shard =
        shard.run("kill", CLEAN).run("cut", LOSSY).run("pause", DOUBTFUL).plan("power").end();
    let lost = RunResult::load(&shard.dir.join("cut/1")).unwrap().analysis.anomalies;
    let lost = lost[&shakedown_checker::Anomaly::LostWrite].count.to_string();

    let markdown = read(shard.dir.join("summary.md"));
    let costs = |test: &str| -> Vec<_> {
        let row = markdown.lines().find(|line| line.starts_with(&format!("| {test} |"))).unwrap();
        row.split(" | ").skip(2).take(2).collect()
    };
    assert_eq!(costs("kill"), ["0", "0"]);
    assert_eq!(costs("cut"), [&lost, "0"]);
    assert_eq!([costs("pause"), costs("power")], [["?", "?"], ["?", "?"]]);

    let terminal = suite_summary(&shard.dir, &shard.record);
    for view in [&markdown, &terminal, &read(shard.dir.join("index.html"))] {
        assert_has(view, "Data was lost under cut.");
        assert_has(view, "Nothing was lost or duplicated under kill.");
        assert_has(view, "There is no answer for pause and power.");
    }
}

/// A shard with one run of the test `name`, and this `wire.json`.
fn swept(dir: &std::path::Path, name: &str, client: &str, wire: serde_json::Value) -> Shard {
    let shard =
        asking(Table::Sweep, dir.join(name)).with(|shard| shard.info.client = client.into());
    put(shard.dir.join(name).join("1/wire.json"), &wire.to_string());
    shard.run(name, if name == "hold" { LOSSY } else { CLEAN })
}

#[test]
fn the_sweep_joins_all_shards_in_the_order_of_its_ranks_and_outlasts_thinning() {
    let dir = scratch();
    let cells = [
        (
            "hold",
            "a",
            json!({ "order": [4, 0], "stage": "effect", "told": "failed", "seen": "once" }),
        ),
        ("lose", "a", json!({ "order": [2, 0], "stage": "effect", "told": "ok", "seen": "once" })),
        // The first release stored no ranks.
        ("delay", "b", json!({ "stage": "not-applicable", "told": null, "seen": null })),
    ];
    for (number, (name, client, mut fault)) in (1..).zip(cells) {
        (fault["action"], fault["api"]) = (name.into(), "Commit".into());
        let shard = swept(dir.path(), name, client, json!({ "format": 1, "faults": [fault] }));
        let shard = shard.with(|shard| {
            (shard.record.shard, shard.record.shards, shard.record.runs[0].shard) =
                (number, 4, number);
            shard.record.tests = ["hold", "lose", "delay", "other"].map(Into::into).into();
        });
        shard.end();
    }
    let tables = || {
        let site = read(&rebuild(&[dir.path().into()], NO_SYSTEM).unwrap()[0]);
        assert_has(&site, "report.html\">failed, once, invalid</a>");
        read(dir.path().join("shakedown-tables.md"))
    };
    let first = tables();
    assert_has(&first, "4 cells: 1 fired and valid, 1 fired and not valid, 1 n/a, 1 with no");
    assert_has(&first, "| b | Commit |\n| --- | --- |\n| delay | n/a |");
    assert_has(&first, "| lose | ok, once, valid |\n| hold | failed, once, invalid |");
    assert_eq!(prune(dir.path(), std::time::Duration::ZERO).unwrap().runs, 2);
    assert_eq!(tables(), first);
}

#[test]
fn the_sweep_names_a_damaged_file() {
    let dir = scratch();
    let fault = json!({ "action": "delay", "stage": "effect" });
    let wire = json!({ "format": 1, "faults": [fault], "warnings": ["line 24 is damaged"] });
    let shard = swept(dir.path(), "delay", "a", wire).end();
    let summary = read(shard.dir.join("summary.md"));
    assert_has(&summary, "In delay, line 24 is damaged.");
    assert_has(&summary, "?, ?, valid");

    put(shard.dir.join("delay/1/wire.json"), "{");
    assert_has(&suite_summary(&shard.dir, &shard.record), "wire.json cannot be read");
}

#[test]
fn a_report_lists_what_became_of_each_given_property_and_no_password() {
    let dir = scratch();
    let given = |name: &str, fate: &str, reason: Option<&str>| GivenProperty {
        section: "broker".into(),
        name: name.into(),
        value: Some("2".into()),
        treatment: fate.into(),
        reason: reason.map(Into::into),
    };
    let given = vec![
        given("min.insync.replicas", "kept", None),
        given("<b>", "replaced", Some("ssl.key.password=hunter2 is not needed")),
    ];
    finish(dir.path(), &CLEAN.history(), RunInfo { given, ..info() });
    let page = read(dir.path().join("report.html"));
    assert_has(&page, "kept</span></td><td>broker</td><td><code>min.insync.replicas=2</code>");
    assert_has(
        &page,
        "<code>&lt;b&gt;=2</code></td><td class=\"prose\">ssl.key.password=[hidden] is not needed",
    );
    assert!(!read(dir.path().join("result.json")).contains("hunter2"));
}

#[test]
fn every_verdict_has_a_line_on_what_was_not_tested() {
    let dir = scratch();
    let leaving_out = |subjects: &[&str]| {
        let subjects = subjects.iter().map(ToString::to_string).collect();
        |shard: &mut Shard| shard.info.not_tested = subjects
    };
    let shard = Shard::new(dir.path().join("night"), 1)
        .with(leaving_out(&["security", "plugins"]))
        .run("a", CLEAN)
        .with(leaving_out(&["security"]))
        .run("b", CLEAN)
        .end();
    let run = RunResult::load(&shard.dir.join("a/1")).unwrap();
    assert_has(&run.summary(), "Not tested: security; plugins.");

    let line = "Not tested: security; plugins (in some runs).";
    assert_has(&suite_summary(&shard.dir, &shard.record), line);
    assert_has(&read(shard.dir.join("summary.md")), line);
    let today = jiff::civil::date(2024, 1, 2);
    assert_has(&gate(&[dir.path().into()], None, None, today).unwrap().to_string(), line);
}
