//! A suite's files, and the site.

use shakedown_reports::*;

use crate::support::*;

#[test]
fn a_retry_stands_in_for_an_unknown_run_and_never_for_a_failure() {
    let dir = scratch();
    let overall =
        |first| Shard::new(dir.path(), 1).run("a", first).retry("a", CLEAN).record.overall();
    assert_eq!([DOUBTFUL, LOSSY].map(overall), [Status::Passed, Status::Failed]);
    assert_eq!(
        Shard::new(dir.path(), 1).run("a", CLEAN).plan("b").record.overall(),
        Status::Unknown
    );
}

#[test]
fn a_suite_is_readable_before_its_first_run() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("one"), 1).plan("a").save();
    assert_eq!(SuiteRecord::load(&shard.dir).unwrap(), shard.record);
    assert_has(&read(shard.dir.join("index.html")), "Unfinished");
    assert_has(&read(shard.dir.join("junit.xml")), "<skipped");
    assert_has(&read(shard.dir.join("summary.md")), "1 not run");
}

#[test]
fn failures_are_grouped_by_anomaly_and_fault_and_marked_new_or_recurring() {
    let dir = scratch();
    let paused = Scenario { fault: Some("pause"), ..LOSSY };
    Shard::new(dir.path().join("1"), 1).run("a", LOSSY).run("b", CLEAN).end();
    Shard::new(dir.path().join("3"), 3).run("b", paused).end();
    let shard =
        Shard::new(dir.path().join("2"), 2).run("a", LOSSY).run("a", LOSSY).run("b", paused).end();
    let summary = suite_summary(&shard.dir, &shard.record);
    let expected = "FAILED nightly: 3 failed
  lost-write from pause (new): b #1
  lost-write from kill leader (recurring since 2024-01-01): a #1 and a #2\n";
    assert!(summary.starts_with(expected), "{summary}");
    assert_has(&read(shard.dir.join("summary.md")), "| lost-write from pause | new | b #1 |");
}

#[test]
fn junit_shows_a_failure_as_one_and_an_unearned_pass_as_an_error() {
    let dir = scratch();
    let shard =
        Shard::new(dir.path().join("one"), 1).run("a", CLEAN).run("b", LOSSY).run("c", DOUBTFUL);
    let shard = shard.run("d", DOUBTFUL).retry("d", CLEAN).end();
    let junit = read(shard.dir.join("junit.xml"));
    let report = quick_junit::Report::deserialize_from_str(&junit).unwrap();
    assert_eq!((report.tests, report.failures, report.errors), (5, 1, 1));
    assert_has(&junit, "Retried after unknown");
}

#[test]
fn control_characters_and_markup_stay_text_in_junit_markdown_and_the_terminal() {
    let dir = scratch();
    let error = "a\0b\x1b[2Jc\u{ffff}d ]]> <script> | [x](y)";
    let shard = Shard::new(dir.path().join("one"), 1).with(|it| it.info.error = Some(error.into()));
    let shard = shard.run("a", CLEAN).end();
    let [junit, markdown] = ["junit.xml", "summary.md"].map(|name| read(shard.dir.join(name)));
    for text in [&junit, &markdown, &suite_summary(&shard.dir, &shard.record)] {
        assert!(!text.contains(['\0', '\x1b', '\u{ffff}']), "{text:?}");
    }
    assert_has(&junit, "a�b�[2Jc�d ]]&gt; &lt;script&gt;");
    assert_has(&markdown, r"&lt;script&gt; \| \[x\](y)");
}

#[test]
fn a_secret_given_with_set_is_not_stored() {
    let dir = scratch();
    let overrides = vec!["system.config.sasl.jaas.config=M user_a=\"hunter2\";".into()];
    let shard =
        Shard::new(dir.path().join("one"), 1).with(|it| it.record.overrides = overrides).save();
    assert_eq!(
        SuiteRecord::load(&shard.dir).unwrap().overrides,
        ["system.config.sasl.jaas.config=[hidden]"]
    );
}

#[test]
fn a_secret_that_the_suite_has_is_hidden_under_any_name() {
    let dir = scratch();
    shakedown_secrets::learn_text("password=Sesame-1");
    let shard = Shard::new(dir.path().join("one"), 1).with(|it| {
        it.record.overrides = vec!["system.vars.word=Sesame-1".into()];
        it.info.error = Some("login as Sesame-1 was refused".into());
    });
    let dir = shard.run("a", CLEAN).end().dir;
    for file in ["suite.json", "index.html", "summary.md", "junit.xml", "a/1/result.json"] {
        let text = read(dir.join(file));
        assert!(text.contains("hidden") && !text.contains("Sesame"), "{file}");
    }
}

#[test]
fn a_stored_test_name_cannot_lead_out_of_its_folder() {
    let dir = scratch();
    for name in ["..", "../other", "/etc", ""] {
        let record = Shard::new(dir.path(), 1).plan(name).record;
        put(dir.path().join("suite.json"), &serde_json::to_string(&record).unwrap());
        assert_has(
            &SuiteRecord::load(dir.path()).unwrap_err().to_string(),
            "not the name of a folder",
        );
    }
}

#[test]
fn the_site_merges_shards_into_nights_and_dates_each_anomaly() {
    let dir = scratch();
    let shard = |day, number| {
        Shard::new(dir.path().join(format!("ci/{day}/{number}")), day)
            .with(|it| (it.record.shard, it.record.shards) = (number, 2))
    };
    for (day, scenario) in [(1, CLEAN), (2, LOSSY), (3, LOSSY)] {
        shard(day, 1).run("a", CLEAN).end();
        shard(day, 2).run("b", scenario).end();
    }
    shard(4, 1).run("a", CLEAN).end();
    put(dir.path().join("torn/suite.json"), "{");

    assert_eq!(rebuild(&[dir.path().into()], NO_SYSTEM).unwrap(), [dir.path().join("index.html")]);
    let page = read(dir.path().join("index.html")).replace("&#x2f;", "/");
    assert_has(&page, "Every night (4)");
    assert_has(&page, "? Unknown</span> nightly");
    assert_has(&page, "Runs: 1 passed. Gate: unknown (no results from shard 2 of 2)");
    assert_has(&page, r#"<td>b</td><td><a href="ci/2/2/b/1/report.html">2024-01-02</a>"#);
    assert_has(&page, "torn/suite.json");
    assert_has(&read(dir.path().join("ci/3/2/summary.md")), "recurring since 2024-01-02");
}

#[test]
fn the_site_does_not_replace_a_page_that_is_not_ours() {
    let dir = scratch();
    Shard::new(dir.path().join("results/x"), 1).run("a", CLEAN).end();
    put(dir.path().join("index.html"), "my home page");
    assert_has(&rebuild(&[dir.path().into()], NO_SYSTEM).unwrap_err().to_string(), "left alone");
    assert_eq!(read(dir.path().join("index.html")), "my home page");

    // Nor one that cannot be read.
    std::fs::remove_file(dir.path().join("index.html")).unwrap();
    std::fs::create_dir(dir.path().join("index.html")).unwrap();
    assert_has(&rebuild(&[dir.path().into()], NO_SYSTEM).unwrap_err().to_string(), "left alone");
}

#[test]
fn a_folder_without_results_gets_no_site() {
    assert_has(
        &rebuild(&[scratch().path().into()], NO_SYSTEM).unwrap_err().to_string(),
        "no results",
    );
}

#[test]
fn a_night_of_some_tests_has_not_passed() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("x"), 1).run("a", CLEAN);
    shard.with(|it| it.record.tests.extend(["b".into(), "c".into()])).end();
    let page = read(&rebuild(&[dir.path().into()], NO_SYSTEM).unwrap()[0]);
    for page in [page, read(dir.path().join("x/index.html"))] {
        assert_has(&page, "? Unknown</span> nightly");
        assert_has(&page, "Runs: 1 passed. Gate: unknown (no run of b and c)");
    }
}

#[test]
fn a_shard_that_is_run_again_joins_its_night_and_hides_no_failure() {
    for (first, banner) in [(LOSSY, "Failed</span> nightly"), (DOUBTFUL, "Passed</span> nightly")] {
        let dir = scratch();
        for (hour, number, test, scenario) in
            [(0, 1, "a", CLEAN), (1, 2, "b", first), (2, 2, "b", CLEAN)]
        {
            let shard = Shard::new(dir.path().join(hour.to_string()), 1).with(|it| {
                (it.record.shard, it.record.shards) = (number, 2);
                it.record.started += jiff::SignedDuration::from_hours(hour);
            });
            shard.run(test, scenario).end();
        }
        let page = read(&rebuild(&[dir.path().into()], NO_SYSTEM).unwrap()[0]);
        assert_has(&page, "Every night (1)");
        assert_has(&page, banner);
    }
}

/// The first page of the site, and that of its suite folder `x`.
fn both_pages(dir: &std::path::Path) -> [String; 2] {
    rebuild(&[dir.into()], NO_SYSTEM).unwrap();
    ["index.html", "x/index.html"].map(|name| read(dir.join(name)))
}

#[test]
fn a_night_that_broke_a_budget_has_failed_and_comes_before_a_later_suite_that_passed() {
    let dir = scratch();
    let budgets = serde_json::from_str(r#"{"p99": "5ms"}"#).unwrap();
    Shard::new(dir.path().join("x"), 1).with(|it| it.info.budgets = budgets).run("a", CLEAN).end();
    let later = Shard::new(dir.path().join("y"), 2).with(|it| it.record.name = "later".into());
    later.with(|it| it.info.suite = "later".into()).run("a", CLEAN).end();
    let pages = both_pages(dir.path());
    for page in &pages {
        assert_has(page, "Failed</span> nightly");
        assert_has(page, "; the budget is 5 ms");
    }
    let place = |banner| pages[0].find(banner).unwrap();
    assert!(place("Failed</span> nightly") < place("Passed</span> later"));
}

#[test]
fn every_page_says_beside_its_verdict_what_was_not_tested() {
    let dir = scratch();
    let shard =
        Shard::new(dir.path().join("x"), 1).with(|it| it.info.not_tested = vec!["TLS".into()]);
    let run = read(shard.run("a", CLEAN).end().dir.join("a/1/report.html"));
    for page in both_pages(dir.path()).iter().chain([&run]) {
        assert_has(page, "<li>Not tested: TLS.</li>");
    }
}

#[test]
fn the_pages_show_a_waiver_that_only_the_gate_was_given() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("x"), 1).run("a", LOSSY).end();
    assert_has(&both_pages(dir.path())[0], "Failed</span> nightly");
    let waiver = r#"{"test":"a","anomaly":"lost-write","reason":"known","expires":"2024-06-01"}"#;
    let suite = GateSuite {
        name: shard.record.name,
        hash: shard.record.suite_hash,
        waivers: vec![serde_json::from_str(waiver).unwrap()],
        ..GateSuite::default()
    };
    gate(&[shard.dir], Some(suite), None, jiff::civil::date(2024, 1, 2)).unwrap();
    for page in both_pages(dir.path()) {
        assert_has(&page, "Passed</span> nightly");
        assert_has(&page, "Runs: 1 failed. Gate: passed (");
        assert_has(&page, "2024-06-01: known");
    }
}

#[test]
fn a_run_that_tested_little_says_so_on_the_suite_s_page_unless_it_found_an_anomaly() {
    let dir = scratch();
    let shard = Shard::new(dir.path(), 1).run("a", CLEAN).end();
    assert_has(&read(shard.dir.join("index.html")), "tested little");
    let mut script = CLEAN.script();
    script.lose(7, (100, 110));
    assert!(!finish(scratch().path(), &script.finish(12_000), info()).summary().contains("little"));
}

#[test]
fn a_run_is_repeated_from_its_own_folder_and_links_to_no_empty_log() {
    let dir = scratch();
    for (name, text) in [("test.yaml", "name: a"), ("logs/c1.log", ""), ("logs/n1.log", "up")] {
        put(dir.path().join(name), text);
    }
    finish(dir.path(), &CLEAN.history(), info());
    let page = read(dir.path().join("report.html"));
    for part in ["shakedown replay .", "n1.log", "<b>1 fault</b>"] {
        assert_has(&page, part);
    }
    assert!(!page.contains("c1.log"));
}
