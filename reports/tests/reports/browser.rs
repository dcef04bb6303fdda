//! The pages, in a real browser.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;
use shakedown_checker::event::Note;
use shakedown_reports::*;

use crate::support::*;

const MARKUP: &str = "<script>console.error(1)</script><img src=x>";
const AS_TEXT: &str = "&lt;script&gt;console.error(1)&lt;/script&gt;&lt;img src=x&gt;";

/// What the browser made of a page.
struct Visit {
    dom: String,
    console: Vec<String>,
    /// What the page asked of the network.
    requests: Vec<String>,
}

fn visit(page: &Path) -> Visit {
    let dir = scratch();
    let file = |name| dir.path().join(name);
    let mut command = Command::new(browser());
    command.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    command.args(["--disable-background-networking", "--disable-component-update"]);
    // No name resolves, so that the browser's own calls home stay on this machine.
    command.args([
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--enable-logging=stderr",
        "--virtual-time-budget=20000",
        "--dump-dom",
    ]);
    if dir.path().metadata().unwrap().uid() == 0 {
        command.arg("--no-sandbox");
    }
    command.arg(format!("--user-data-dir={}", file("profile").display()));
    command.arg(format!("--log-net-log={}", file("network").display())).arg(page);
    command.stdout(File::create(file("dom")).unwrap()).stderr(File::create(file("log")).unwrap());
    let mut child = command.spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(50));
    }
    child.kill().unwrap();
    let log = read(file("log"));
    assert!(child.wait().unwrap().success(), "{log}");

    let network: Value = serde_json::from_str(&read(file("network"))).unwrap();
    let events = network["events"].as_array().unwrap().iter().map(|event| &event["params"]);
    // The browser's own requests have no page behind them.
    let by_page = events
        .filter(|it| it["network_isolation_key"].as_str().is_some_and(|it| it.contains("file:")));
    Visit {
        dom: read(file("dom")),
        console: log.lines().filter(|line| line.contains(":CONSOLE")).map(Into::into).collect(),
        requests: by_page.filter_map(|it| it["url"].as_str()).map(Into::into).collect(),
    }
}

fn browser() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let candidates = std::env::split_paths(&path).flat_map(|dir| names.map(|name| dir.join(name)));
    candidates.into_iter().find(|it| it.is_file()).expect("Chromium is not on the PATH")
}

/// Opens a page, holds it to what every page must keep, and returns its DOM.
fn open(page: &Path) -> String {
    let Visit { dom, console, requests } = visit(page);
    assert_eq!((console, requests), (vec![], vec![]));
    let own_scripts = if dom.contains(r#"id="explorer""#) { 2 } else { 0 };
    assert!(dom.matches("<script").count() == own_scripts && !dom.contains("<img"));
    let links: Vec<_> =
        dom.split(" href=\"").skip(1).map(|it| it.split('"').next().unwrap()).collect();
    assert!(links.len() > 3);
    let pictures = dom.split(" role=\"img\"").skip(1).map(|it| it.split_once('>').unwrap().0);
    let named = pictures.filter(|it| !between(it, "aria-label=\"", "\"").is_empty());
    assert_eq!(named.count(), dom.matches("<svg").count() + dom.matches("<canvas").count());
    for link in links.into_iter().filter(|&link| link != "data:,") {
        match link.strip_prefix('#') {
            Some(id) => assert_has(&dom, &format!(" id=\"{id}\"")),
            None => assert!(page.with_file_name(decoded(link)).is_file(), "{link} leads nowhere"),
        }
    }
    dom
}

/// What a script gives for a page at a phone's width, once the page's own script has shown its part.
/// It has the page as `page`. With `scripts` off, only it runs.
fn ask_on_a_phone<T: serde::de::DeserializeOwned>(page: &Path, scripts: bool, script: &str) -> T {
    let dir = scratch();
    let quoted = |text: &str| text.replace('&', "&amp;").replace('"', "&quot;");
    let script = quoted(&format!(
        "const page = this.contentDocument;
        const ask = () => {{
            if ({scripts} && page.querySelector('#explorer[hidden]')) return setTimeout(ask, 1);
            document.title = JSON.stringify((() => {{ {script} }})());
            this.remove();
        }};
        ask()"
    ));
    let sandbox = if scripts { "" } else { r#"sandbox="allow-same-origin""# };
    let (phone, text) = (dir.path().join("phone.html"), quoted(&read(page)));
    put(
        &phone,
        &format!(r#"<iframe width="375" {sandbox} onload="{script}" srcdoc="{text}"></iframe>"#),
    );
    serde_json::from_str(between(&visit(&phone).dom, "<title>", "</title>")).unwrap()
}

/// How wide the page is, and how wide the narrowest quoted line.
fn widths_on_a_phone(page: &Path) -> (u64, Option<u64>) {
    let script = "const lines = [...page.querySelectorAll('details[open] .lines td:last-child, #lines td:last-child')];
        return [page.documentElement.scrollWidth, Math.min(...lines.map(it => it.offsetWidth))]";
    ask_on_a_phone(page, true, script)
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

fn decoded(link: &str) -> String {
    let mut parts = link.split('%');
    let mut bytes = Vec::from(parts.next().unwrap());
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend(part[2..].bytes());
    }
    String::from_utf8(bytes).unwrap()
}

fn assert_plots(dom: &str, names: &[&str]) {
    for name in names {
        let figure = dom.split_once(&format!(r#"<figure id="plot-{name}">"#)).unwrap().1;
        assert_has(figure.split_once("</figure>").unwrap().0, "<svg");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn these_tests_would_notice_a_console_error_and_a_request() {
    let dir = scratch();
    let page = dir.path().join("noisy.html");
    put(
        &page,
        r#"<script>console.error("oops")</script><img src="http://localhost.invalid/x.png">"#,
    );
    let Visit { console, requests, .. } = visit(&page);
    assert_has(&console.concat(), "oops");
    assert_has(&requests.concat(), "x.png");
}

#[test]
#[ignore = "needs Chromium"]
fn a_passing_report_opens_with_every_plot() {
    let dir = scratch();
    let shard = Shard::new(dir.path().join("x"), 1).run("a", CLEAN).end();
    let dom = open(&shard.dir.join("a/1/report.html"));
    assert_has(&dom, "✓ Passed");
    assert_plots(&dom, &["anomalies", "latency", "throughput", "first-read"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_failing_report_explains_itself_and_shows_markup_as_text() {
    let dir = scratch();
    let stamp = Timestamp::from_millisecond(EPOCH_MS as i64 + 4100).unwrap();
    put(dir.path().join("logs/n1.log"), &format!("{stamp} WARN {MARKUP}\n"));
    let mut script = LOSSY.script();
    script.fault(MARKUP, MARKUP, (1000, 2000));
    script.note(9000, Note::Stalled(MARKUP.into()));
    let settings = [("topic".into(), [("name".into(), MARKUP.into())].into())].into();
    finish(dir.path(), &script.finish(12_000), RunInfo { test: MARKUP.into(), settings, ..info() });

    let dom = open(&dir.path().join("report.html"));
    assert_has(&dom, &format!("✕ Failed</span> {AS_TEXT}"));
    assert_has(&dom, "The fault was <code>kill leader</code> on n1 at 4.00 s");
    assert_has(&dom, &format!("WARN {AS_TEXT}"));
    assert_has(&dom, &format!("{AS_TEXT}\n</text>"));
    assert_plots(&dom, &["anomalies", "latency", "throughput", "first-read", "lost-write-1"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_reader_can_zoom_and_go_from_a_point_or_a_value_to_the_logs_and_needs_no_script_for_the_verdict()
 {
    let dir = scratch();
    for (node, millis) in [("n1", 4100), ("n2", 4050), ("n3", 9000)] {
        let stamp = Timestamp::from_millisecond(EPOCH_MS as i64 + millis).unwrap();
        put(dir.path().join(format!("logs/{node}.log")), &format!("{stamp} INFO said by {node}\n"));
    }
    finish(dir.path(), &LOSSY.history(), info());
    let page = dir.path().join("report.html");
    let script = "const get = id => page.getElementById(id), chart = get('chart');
        const point = (type, x, y) => {
            const { left, top } = chart.getBoundingClientRect();
            chart.dispatchEvent(new PointerEvent(type, { clientX: left + x, clientY: top + y }));
        };
        const seen = [get('range').textContent];
        point('pointerdown', 130, 100); point('pointerup', 190, 100);
        seen.push(get('range').textContent);
        for (let y = 20; y < chart.clientHeight && !get('operations').textContent; y += 10) {
            point('pointerdown', 200, y); point('pointerup', 200, y);
        }
        seen.push(get('operations').textContent);
        get('value').value = '7'; get('value').dispatchEvent(new Event('input'));
        return [...seen, get('operations').textContent, get('lines').textContent]";
    let [whole, zoomed, clicked, found, logs]: [String; 5] = ask_on_a_phone(&page, true, script);
    let count = |range: &str| range.split(' ').next().unwrap().parse::<u32>().unwrap();
    assert!((1..count(&whole) / 3).contains(&count(&zoomed)), "{whole} {zoomed}");
    assert_has(&clicked, "(line ");
    for part in ["sent 7 of key 0 at offset 7", "read 7 of key 0 at offset 7"] {
        assert_has(&found, part);
    }
    assert_eq!(logs, "4.050 sn2INFO said by n24.100 sn1INFO said by n19.000 sn3INFO said by n3");

    let script = "return [page.querySelector('.cause').innerText, page.querySelector('#plots svg').clientHeight, page.getElementById('explorer').offsetHeight]";
    let (cause, plot, explorer): (String, u32, u32) = ask_on_a_phone(&page, false, script);
    assert!(
        cause.contains("kill leader") && plot > 100 && explorer == 0,
        "{cause} {plot} {explorer}"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn an_anomaly_that_a_wire_fault_caused_opens_with_its_diagram() {
    use shakedown_checker::traffic::{
        Diagram, FaultOutcome, Forwarding, Lane, Row, Shape, Traffic,
    };
    use shakedown_checker::{Anomaly, Example};

    struct OneArrow;
    impl Traffic for OneArrow {
        fn warnings(&self) -> Vec<String> {
            Vec::new()
        }

        fn first_diagram(&self) -> Option<Diagram> {
            let lane =
                |name: &str| Lane { name: name.into(), role: name.into(), nodes: Vec::new() };
            let (from, to, forwarding) = ("a".into(), "b".into(), Forwarding::Lost);
            let shape = Shape::Arrow { from, to, forwarding, is_response: false };
            let row =
                Row { at: Some(0), shape, text: "commit".into(), inferred: false, state: None };
            Some(Diagram {
                lanes: ["a", "b"].map(lane).into(),
                rows: vec![row],
                ..Diagram::default()
            })
        }

        fn diagram_of(&self, _: Anomaly, _: &Example) -> Option<Diagram> {
            self.first_diagram()
        }

        fn faults(&self) -> Vec<FaultOutcome> {
            Vec::new()
        }
    }
    let dir = scratch();
    put(dir.path().join("history.jsonl"), &LOSSY.history());
    finish_run(
        dir.path(),
        info(),
        Readers { traffic: |_, _| Ok(Some(Box::new(OneArrow))), ..NO_SYSTEM },
    )
    .unwrap();
    assert_plots(&open(&dir.path().join("report.html")), &["lost-write-1-wire", "wire"]);
}

#[test]
#[ignore = "needs Chromium"]
fn the_site_and_a_suite_open_with_every_link() {
    let dir = scratch();
    let odd = "b@<script>\"x\" #1?%é";
    for (day, scenario) in [(1, CLEAN), (2, LOSSY)] {
        let shard = Shard::new(dir.path().join(format!("night {day}")), day);
        shard.run("a", CLEAN).run(odd, scenario).plan("c").end();
    }
    let site = open(&rebuild(&[dir.path().into()], NO_SYSTEM).unwrap()[0]);
    assert_has(&site, "b@&lt;script&gt;\"x\" #1?%é");
    assert_eq!(site.matches("<svg").count(), 6);
    assert_has(&open(&dir.path().join("night 2/index.html")), "lost-write from kill leader");
}

#[test]
#[ignore = "needs Chromium"]
fn every_page_leads_back_and_fits_a_phone() {
    let dir = scratch();
    let test =
        "a-test-with-a-long-name@workload.producer.enable.idempotence=false,system.version=4";
    let shard = Shard::new(dir.path().join("nights/1"), 1).run(test, LOSSY).end();
    let run = shard.dir.join(test).join("1");
    let stamp = Timestamp::from_millisecond(EPOCH_MS as i64 + 4100).unwrap();
    put(run.join("logs/n1.log"), &format!("{stamp} WARN {}\n", "a.long.logger.name ".repeat(9)));
    let site = rebuild(&[dir.path().into()], NO_SYSTEM).unwrap().remove(0);

    let pages = [run.join("report.html"), shard.dir.join("index.html"), site];
    let back = |page: &Path, name| {
        let dom = open(page);
        let link = dom.split_once(&format!("\">← {name}")).unwrap().0.rsplit('"').next().unwrap();
        page.with_file_name(link).canonicalize().unwrap()
    };
    let [_, suite, site] = pages.clone().map(|it| it.canonicalize().unwrap());
    assert_eq!(back(&pages[0], "Suite"), suite);
    assert_eq!([&pages[0], &pages[1]].map(|it| back(it, "All results")), [site.clone(), site]);

    let widths = pages.map(|page| widths_on_a_phone(&page));
    assert!(widths.iter().all(|(page, _)| *page <= 375), "{widths:?}");
    assert!(widths[0].1.unwrap() > 280, "{widths:?}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_site_of_shards_and_nights_with_thinned_unknown_and_interrupted_runs_has_no_dead_link() {
    let dir = scratch();
    let mut shards = Vec::new();
    for (day, number, scenario) in [(1, 1, CLEAN), (1, 2, CLEAN), (2, 1, DOUBTFUL), (2, 2, CLEAN)] {
        let shard = Shard::new(dir.path().join(format!("{day}-{number}")), day).with(|it| {
            (it.record.shard, it.record.shards) = (number, 2);
            it.info.interrupted = (day, number) == (2, 2);
        });
        shards.push(shard.run(&format!("test-{number}"), scenario).end().dir);
    }
    assert_eq!(prune(dir.path(), Duration::ZERO).unwrap().runs, 2);
    let site = open(&rebuild(&[dir.path().into()], NO_SYSTEM).unwrap()[0]);
    assert_has(&site, "Runs: 1 interrupted, 1 unknown. Gate: unknown");
    assert_has(&site, "Runs: 2 passed. Gate: passed");
    assert_has(&open(&shards[3].join("index.html")), "? Unknown</span> nightly, shard 2 of 2");
    assert_has(&open(&shards[0].join("test-1/1/report.html")), "no plots");
}
