//! `power`, `wipe`, `disk-full`, `slow-disk` and `corrupt`.

use std::path::Path;

use serde_json::{Value, json};
use shakedown_checker::event::{ExitCause, FaultStage};
use shakedown_nemesis::{Needs, State};
use tokio::time::{Duration, sleep, timeout};

use crate::rig::Faults;
use crate::support::{Fixture, PATIENCE, name, server, server_running};

const OWN_DISK: Needs = Needs { disk_mib: Some(8192), clock: false };

/// A server that runs each line it is sent, so that tests see files as the server does.
async fn obedient(nodes: &[&str], start_check: &str, needs: Needs) -> Fixture {
    let script =
        format!("cd /data; {start_check}; exec socat TCP-LISTEN:7000,fork,reuseaddr EXEC:sh");
    Fixture::launch(nodes.iter().map(|node| server_running(node, &script)).collect(), needs).await
}

async fn ask(it: &Fixture, node: &str, command: &str) -> String {
    it.sh(node, &format!("socat -t 30 - TCP:{node}:7000 <<'END'\n{{ {command}; }} 2>&1\nEND")).await
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn power_loses_what_a_kill_keeps_and_leaves_a_partition_in_force() {
    let nodes = ["n1", "n2"];
    let it = obedient(&nodes, "true", OWN_DISK).await;
    let write = "echo safe >log; sync log .; echo appended >>log; echo new >other";
    // The journal may have recorded a file's new length, though not its data.
    let read = "cat log other 2>/dev/null | tr -d '\\0'";
    ask(&it, "n1", write).await;
    Faults::hold(&it, json!([{"kind": "kill", "target": "all"}])).await.heal().await;
    assert_eq!(ask(&it, "n1", read).await, "safe\nappended\nnew");

    let partition = Faults::hold(&it, json!([{"kind": "partition", "target": "n1"}])).await;
    // Afresh, since on cgroup v2 the end of a container writes its files out.
    for node in nodes {
        ask(&it, node, &format!("rm -f log other; {write}")).await;
    }
    let power = Faults::hold(&it, json!([{"kind": "power", "target": "all"}])).await;
    for node in nodes {
        assert_eq!(it.cluster.state(&name(node)).await.unwrap(), State::Exited { code: 137 });
    }
    power.heal().await;
    for node in nodes {
        assert_eq!(ask(&it, node, read).await, "safe");
    }
    let connect = "socat /dev/null TCP:n2:7000,connect-timeout=1";
    assert_ne!(it.try_sh("n1", connect).await.code, 0);
    partition.heal().await;
    it.sh("n1", connect).await;

    ask(&it, "n1", "echo later >late").await;
    it.cluster.sync_disks().await.unwrap();
    Faults::hold(&it, json!([{"kind": "power", "target": "n1"}])).await.heal().await;
    assert_eq!(ask(&it, "n1", "cat late").await, "later");
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn no_loop_device_outlives_its_cluster_however_that_ends() {
    let launch = || Fixture::launch(vec![server("n1")], OWN_DISK);
    let (removed, abandoned) = tokio::join!(launch(), launch());
    // A device's name is soon taken again, but its sequence number changes when it is detached.
    let mut disks = Vec::new();
    for it in [&removed, &abandoned] {
        let device = it.sh("n1", "readlink /dev/own-disk").await;
        let folder = Path::new("/sys/block").join(device.trim_start_matches("/dev/"));
        disks.push(folder.join("diskseq"));
    }
    let read = |path| std::fs::read_to_string(path).ok();
    let attached: Vec<_> = disks.iter().map(|path| (path, read(path).unwrap())).collect();

    // Removal in the middle of a cut: the server is frozen, and its filesystem is shut down.
    removed.cluster.pause(&name("n1")).await.unwrap();
    removed.sh("n1", "shakedown internal tool shut-down /data").await;
    assert!(removed.try_sh("n1", "touch /data/file").await.stderr.contains("Input/output error"));
    removed.remove().await;
    let engine = abandoned.engine.clone();
    drop(abandoned);

    let detached = async {
        while attached.iter().any(|(path, was)| read(path).as_ref() == Some(was)) {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(PATIENCE, detached).await.unwrap();
    engine.clean(false).await.unwrap();
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_full_disk_refuses_writes_and_excuses_an_exit_only_if_the_log_says_so() {
    let give_up = "socat TCP-LISTEN:7000,fork,reuseaddr EXEC:sh & \
                   trap 'head -c 9999 /dev/zero >last; exit 1' USR1; trap 'exit 1' USR2; wait";
    let mut it = obedient(&["n1"], give_up, OWN_DISK).await;
    let write = "head -c 100000 /dev/zero >file && echo written";

    let fault = Faults::hold(&it, json!([{"kind": "disk-full"}])).await;
    fault.reached(0, FaultStage::Effect).await;
    assert!(ask(&it, "n1", write).await.contains("No space left on device"));
    fault.heal().await;
    assert_eq!(ask(&it, "n1", write).await, "written");
    assert_eq!(ask(&it, "n1", "ls -A").await, "file");

    // With the first signal, the server tries to write, and prints why it cannot.
    for (signal, cause) in [("USR1", ExitCause::Fault), ("USR2", ExitCause::Unexplained)] {
        let fault = Faults::hold(&it, json!([{"kind": "disk-full"}])).await;
        let server = "ps -o ppid= -p $(pgrep -ox socat)";
        it.sh("n1", &format!("kill -{signal} $({server})")).await;
        assert_eq!(it.next_exit().await.cause, cause);
        fault.heal().await;
        assert_eq!(ask(&it, "n1", write).await, "written");
    }
    assert!(it.exits.try_recv().is_err());
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_wiped_server_returns_empty_and_its_neighbour_loses_nothing() {
    let it = obedient(&["n1", "n2"], "true", Needs::default()).await;
    for node in ["n1", "n2"] {
        ask(&it, node, "mkdir folder; echo a >folder/a; echo b >.hidden").await;
    }
    let proofs = Faults::hold(&it, json!([{"kind": "wipe", "target": "n1"}])).await.heal().await;
    assert_eq!(proofs, ["n1 lost all 2 files"]);
    assert_eq!(ask(&it, "n1", "ls -A; echo c >c; cat c").await, "c");
    assert_eq!(ask(&it, "n2", "cat folder/a .hidden").await, "a\nb");
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn corruption_is_just_what_was_asked_and_a_server_that_refuses_it_is_wiped() {
    let start_check = "if [ -e meta ] && [ \"$(cat meta)\" != good ]; then exit 1; fi";
    let mut it = obedient(&["n1"], start_check, Needs::default()).await;
    ask(&it, "n1", "mkdir t; head -c 5000 /dev/zero | tee t/0.log >twin; printf good >meta").await;
    let corrupt = async |mut options: Value| {
        options["kind"] = "corrupt".into();
        Faults::hold(&it, json!([options])).await.heal().await
    };

    corrupt(json!({"files": "*.log", "bits": 3})).await;
    let differences = ask(&it, "n1", "cmp -l t/0.log twin").await;
    let byte = |line: &str| u8::from_str_radix(line.split_whitespace().nth(1).unwrap(), 8).unwrap();
    let bits: Vec<_> = differences.lines().map(|line| byte(line).count_ones()).collect();
    assert_eq!(bits, [1, 1, 1], "{differences}");

    let proofs = corrupt(json!({"files": "*.log", "mode": "truncate"})).await;
    let size: usize = ask(&it, "n1", "stat -c %s t/0.log").await.parse().unwrap();
    assert!(size < 5000);
    assert_eq!(proofs, [format!("cut t/0.log on n1 to {size} bytes")]);

    let script = json!([{"kind": "corrupt", "files": "absent", "duration": "1s"}]);
    let (result, events) = Faults::start(&it, script).end().await;
    result.unwrap();
    assert_eq!(events[1].stage, FaultStage::Missed);

    let script = json!([{"kind": "corrupt", "files": "meta", "duration": "1s"}]);
    let (result, events) = Faults::start(&it, script).end().await;
    result.unwrap();
    let told = "n1 did not start on its files, and was wiped; \
 n1 exited with code 1, since it refused its damaged files";
    assert_eq!((events[2].stage, events[2].detail.as_deref()), (FaultStage::Healed, Some(told)));
    assert_eq!(ask(&it, "n1", "ls -A").await, "");
    let exits: Vec<_> = std::iter::from_fn(|| it.exits.try_recv().ok()).collect();
    assert_eq!(exits.iter().map(|exit| exit.code).collect::<Vec<_>>(), [137, 137, 137, 137, 1]);
    assert!(exits.iter().all(|exit| exit.cause == ExitCause::Fault));
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_slow_disk_holds_a_server_s_writes_until_it_is_healed() {
    let writer = "exec 3>>file; while sleep 0.1; do echo >&3; done & true";
    let it = obedient(&["n1"], writer, Needs::default()).await;
    let fault = Faults::hold(&it, json!([{"kind": "slow-disk", "latency": "200ms"}])).await;
    fault.reached(0, FaultStage::Effect).await;
    assert!(fault.heal().await[0].starts_with("calls held for 200ms"));
    it.sh("n1", "! grep -qE 'TracerPid:.[1-9]' /proc/[0-9]*/status").await;
    it.sh("n1", "a=$(wc -l </data/file); until [ $(wc -l </data/file) != $a ]; do sleep 0.1; done")
        .await;
    it.remove().await;
}
