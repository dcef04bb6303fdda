//! The commands that need no Docker.

#[path = "support/command.rs"]
mod command;

use std::path::Path;

use command::{Desk, Ran};

const SEND: &str = r#"{"process":0,"type":"invoke","f":"send","value":[["send",1,7]]}
{"process":0,"type":"ok","f":"send","value":[["send",1,[0,7]]]}
"#;

fn read(records: &str) -> String {
    let poll = r#"{"process":1,"type":"invoke","f":"poll","value":[["poll"]]}"#;
    let polled = r#"{"process":1,"type":"ok","f":"poll","value":[["poll",{"1":RECORDS}]]}"#;
    format!("{SEND}{poll}\n{}\n", polled.replace("RECORDS", records))
}

fn without_docker(desk: &Desk, arguments: &str) -> Ran {
    let nowhere = format!("unix://{}", desk.path("no.sock").display());
    desk.command(arguments).env("DOCKER_HOST", nowhere).output().unwrap().into()
}

#[test]
fn check_gives_each_verdict_its_exit_code() {
    let desk = Desk::new();
    let cases = [
        (read("[[0,7]]"), 0, "valid"),
        (read("[[0,7],[1,7]]"), 1, "duplicate"),
        (format!("{SEND}nonsense\n{SEND}"), 2, "line 3"),
        (SEND.into(), 3, "unseen"),
    ];
    for (history, code, word) in cases {
        desk.write("history", &history);
        without_docker(&desk, "check history").assert(code, &[word]);
    }
}

#[test]
fn check_takes_a_guarantee_and_writes_json_and_a_report() {
    let desk = Desk::new();
    desk.write("history", &read("[[0,7],[1,7]]"));
    let ran = desk.run("check history --guarantee at-least-once --json --report out");
    let duplicate = &ran.assert(0, &[]).json()["anomalies"]["duplicate"];
    assert_eq!((&duplicate["count"], &duplicate["allowed"]), (&1.into(), &true.into()));
    assert!(desk.path("out/report.html").is_file());
}

#[test]
fn a_dry_run_prints_the_seed_s_plan_and_leaves_nothing() {
    let desk = Desk::new();
    let plan =
        |seed| without_docker(&desk, &format!("run suites/quick.yaml --dry-run --seed {seed}"));
    plan(1).assert(0, &["kafka 4.4.0 on n1 n2 n3", "kill leader"]);
    assert_eq!(plan(1).stdout, plan(1).stdout);
    assert_ne!(plan(1).stdout, plan(2).stdout.replace("seed 2", "seed 1"));
    assert!(!desk.path("results").exists());
}

#[test]
fn a_partition_too_short_to_be_noticed_gets_a_warning() {
    let slow = "--set system.config.replica.lag.time.max.ms=30000";
    let ran = Desk::new().run(&format!("run suites/known-bad.yaml --test acks-1 --dry-run {slow}"));
    ran.assert(0, &["warning", "replica.lag.time.max.ms"]);
}

#[test]
fn bad_input_is_exit_code_2_before_docker_is_needed() {
    let desk = Desk::new();
    let cases = [
        ("run missing.yaml", "missing.yaml"),
        ("run suites/quick.yaml --test cpy", "The nearest is `copy`"),
        ("run suites/quick.yaml --shard 0/2", "from 1"),
        ("run suites/quick.yaml --set faults=[zombie] --set workload.kind=log", "transactions"),
        ("try suites/quick.yaml kil", "kill"),
        ("replay suites", "no run's folder"),
        ("gate nowhere", "not a folder"),
    ];
    for (arguments, cause) in cases {
        without_docker(&desk, arguments).assert(2, &[cause]);
    }
}

#[test]
fn a_missing_engine_is_exit_code_4_and_doctor_says_so() {
    let desk = Desk::new();
    without_docker(&desk, "run suites/quick.yaml").assert(4, &["no.sock"]);
    without_docker(&desk, "doctor").assert(4, &["MISSING"]);
}

#[test]
fn an_empty_folder_does_not_pass_the_gate() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("results")).unwrap();
    desk.run("gate results").assert(3, &[]);
}

#[test]
fn every_listed_fault_is_in_the_example_that_claims_them_all() {
    let desk = Desk::new();
    let listed = desk.run("list faults").stdout;
    let plan = desk.run("run suites/examples/every-fault.yaml --dry-run --json").json();
    let runs = plan["runs"].as_array().unwrap().iter();
    let planned = Vec::from_iter(runs.flat_map(|run| run["faults"].as_array().unwrap()));
    let names = listed.lines().filter(|line| line.starts_with(|c: char| c.is_ascii_lowercase()));
    let names: Vec<_> = names.filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains(&"kill") && names.contains(&"elect-leader"), "{listed}");
    assert!(names.iter().all(|name| planned.iter().any(|step| step["kind"] == *name)));
}

#[test]
fn the_example_run_is_small_and_opens_in_every_command() {
    fn bytes_in(path: &Path) -> u64 {
        match path.read_dir() {
            Ok(entries) => entries.map(|entry| bytes_in(&entry.unwrap().path())).sum(),
            Err(_) => path.metadata().unwrap().len(),
        }
    }
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../results/example");
    assert!(bytes_in(&example) < 2_000_000);
    let desk = Desk::new();
    std::os::unix::fs::symlink(example, desk.path("example")).unwrap();
    desk.run("check example --report out").assert(1, &["632 cases of lost-write"]);
    assert!(desk.path("out/plots/anomalies.svg").is_file());
    let fixed = desk.run("replay example --dry-run --json --set workload.producer.acks=all");
    assert_eq!(fixed.assert(0, &[]).json()["runs"][0]["faults"].as_array().unwrap().len(), 9);
}

#[test]
fn help_has_examples_and_no_colour_turns_its_colours_off() {
    let desk = Desk::new();
    let help = |no_color| {
        let mut command = desk.command("run --help");
        Ran::from(command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().unwrap())
    };
    help("").assert(0, &["\x1b[", "shakedown run quick"]);
    assert!(!help("1").stdout.contains('\x1b'));
    desk.run("--version").assert(0, &[env!("CARGO_PKG_VERSION")]);
    desk.run("completions bash").assert(0, &["--dry-run"]);
}

#[test]
fn a_full_standard_error_changes_no_exit_code() {
    let (desk, full) = (Desk::new(), std::fs::File::create("/dev/full").unwrap());
    Ran::from(desk.command("run quick --shard 9/9 --dry-run").stderr(full).output().unwrap())
        .assert(0, &[]);
}

#[test]
fn kubernetes_needs_a_registry_and_a_context_that_exists() {
    let desk = Desk::new();
    desk.write("config", "current-context: gone\ncontexts: []");
    let run = |arguments: &str| -> Ran {
        let mut command = desk.command(&format!("run quick {arguments}"));
        command.env("KUBECONFIG", desk.path("config")).env_remove("SHAKEDOWN_REGISTRY");
        command.output().unwrap().into()
    };
    run("--engine kubernetes").assert(2, &["needs --registry"]);
    run("--engine kubernetes --registry you/images").assert(2, &["expected a host"]);
    run("--engine docker --context prod").assert(2, &["for --engine kubernetes"]);
    run("--engine kubernetes --registry localhost/a").assert(4, &["the context \"gone\""]);
    assert!(!desk.path("results").exists());
}
