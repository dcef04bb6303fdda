//! What every engine must do, against real containers. `SHAKEDOWN_ENGINE` and `DOCKER_HOST` choose one.

mod outside;
#[path = "../support/mod.rs"]
mod support;

use std::time::Duration;

use outside::Outside;
use shakedown_checker::event::ExitCause;
use shakedown_engines::{Connection, Exit, Owner};
use shakedown_nemesis::{Excuse, Exec, Needs, State};
use shakedown_systems::description::{Image, NodeSpec, Payload};
use support::{Fixture, PATIENCE, client, name, server, server_running};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

async fn create(nodes: Vec<NodeSpec>) -> Fixture {
    Fixture::create(nodes, Needs::default()).await
}

async fn until(is_so: impl AsyncFn() -> bool) {
    let wait = async {
        while !is_so().await {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap();
}

fn exit(node: &str, code: i64, cause: ExitCause) -> Exit {
    Exit { node: name(node), code, cause }
}

#[tokio::test]
#[ignore = "needs an engine"]
async fn a_server_keeps_its_address_data_and_log_through_every_kind_of_end() {
    let mut first = server_running("n1", "getent hosts c1; cat /etc/greeting >&2; exec /serve");
    let Payload::Server(server) = &mut first.payload else { unreachable!() };
    let config = &mut server.program;
    config.files.insert("/etc/greeting".into(), "hello\n".into());
    let serve = "#!/bin/sh\nexec socat TCP-LISTEN:7000,fork,reuseaddr PIPE\n";
    config.files.insert("/serve".into(), serve.into());
    let mut it = create(vec![first, client("c1", "cat")]).await.ready().await;
    let (n1, cluster) = (name("n1"), it.cluster.clone());
    it.sh("n1", "echo kept >/data/file").await;

    cluster.pause(&n1).await.unwrap();
    assert_eq!(cluster.state(&n1).await.unwrap(), State::Paused);
    assert!(!it.echoes("c1", "n1").await);
    cluster.kill(&n1).await.unwrap();
    assert_eq!(cluster.state(&n1).await.unwrap(), State::Exited { code: 137 });
    assert_eq!(it.next_exit().await, exit("n1", 137, ExitCause::Fault));

    let restart = async || {
        cluster.start(&n1).await.unwrap();
        cluster.await_ready(&n1, PATIENCE).await.unwrap();
    };
    restart().await;
    cluster.stop(&n1, PATIENCE).await.unwrap();
    assert_eq!(it.next_exit().await, exit("n1", 143, ExitCause::Fault));

    restart().await;
    let excuse = cluster.excuses(&n1).unwrap().declare(Excuse::any_exit("the test kills it"));
    it.sh("n1", "pkill -KILL -x socat").await;
    assert_eq!(it.next_exit().await, exit("n1", 137, ExitCause::Fault));
    drop(excuse);

    restart().await;
    it.sh("n1", "pkill -KILL -x socat").await;
    assert_eq!(it.next_exit().await, exit("n1", 137, ExitCause::Unexplained));

    restart().await;
    assert!(it.echoes("c1", &cluster.address(&n1).unwrap().to_string()).await);
    assert_eq!(it.sh("n1", "cat /data/file").await, "kept");
    cluster.pause(&n1).await.unwrap();
    cluster.remove().await.unwrap();
    Outside::of(&it).await.await_removal().await;
    assert!(it.exits.try_recv().is_err());
    let log = cluster.log_tail(&n1, 100).await;
    let c1 = cluster.address(&name("c1")).unwrap();
    assert_eq!(log.matches("Z hello").count(), 5, "{log}");
    assert_eq!(log.matches(&format!("Z {c1} ")).count(), 5, "{log}");
}

#[tokio::test]
#[ignore = "needs an engine"]
async fn each_life_of_a_client_is_heard_to_its_last_byte() {
    let script =
        "echo aside >&2; while read -r count; do seq $count; kill -KILL $$; done; echo bye";
    let mut it = create(vec![client("c1", script)]).await.ready().await;
    let c1 = name("c1");

    let Connection { mut input, mut output } = it.cluster.connection(&c1).await.unwrap();
    input.write_all(b"200000\n").await.unwrap();
    let mut said = String::new();
    output.read_to_string(&mut said).await.unwrap();
    assert_eq!((said.lines().count(), said.lines().last()), (200_000, Some("200000")));
    assert_eq!(it.next_exit().await, exit("c1", 137, ExitCause::Unexplained));

    it.cluster.start(&c1).await.unwrap();
    let Connection { input, mut output } = it.cluster.connection(&c1).await.unwrap();
    drop(input);
    said.clear();
    output.read_to_string(&mut said).await.unwrap();
    assert_eq!(said, "bye\n");
    assert_eq!(it.next_exit().await, exit("c1", 0, ExitCause::Unexplained));
    assert_eq!(it.cluster.log_tail(&c1, 9).await.matches("Z aside").count(), 2);
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs an engine"]
async fn a_server_that_cannot_start_is_reported_in_its_own_words() {
    let mut it = create(vec![server_running("n1", "printf 'bad setting' >&2; exit 3")]).await;
    it.cluster.launch().await.unwrap();
    let error = it.cluster.await_ready(&name("n1"), PATIENCE).await.unwrap_err();
    assert_eq!(error.to_string(), "n1 exited with code 3 before it was ready");
    assert_eq!(it.next_exit().await, exit("n1", 3, ExitCause::Unexplained));
    assert!(it.cluster.log_tail(&name("n1"), 1).await.ends_with("Z bad setting"));

    assert!(it.sh("n1", "shakedown --version").await.starts_with("shakedown "));
    assert_eq!(it.sh("n1", "sleep 100 & echo left").await, "left");
    let command = vec!["sleep".into(), "1000".into()];
    let slow = Exec { command, timeout: Some(Duration::from_millis(200)), ..Exec::default() };
    let error = it.cluster.exec(&name("n1"), slow).await.unwrap_err();
    assert!(error.to_string().contains("did not finish within 200ms"), "{error}");
    assert_eq!(it.try_sh("n1", "pgrep -fx 'sleep 1000'").await.code, 1);
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs an engine"]
async fn a_launch_that_is_given_up_leaves_nothing() {
    for patience_ms in [0, 150, 900] {
        let it = create(vec![server("n1"), client("c1", "cat")]).await;
        let _ = timeout(Duration::from_millis(patience_ms), it.cluster.launch()).await;
        it.cluster.remove().await.unwrap();
        sleep(Duration::from_millis(300)).await;
        Outside::of(&it).await.await_removal().await;
    }
}

#[tokio::test]
#[ignore = "needs an engine"]
async fn an_abandoned_cluster_stops_and_is_cleaned_but_live_and_kept_ones_stay() {
    let launch = async || create(vec![server("n1"), server("n2")]).await.ready().await;
    let (live, kept, abandoned) = tokio::join!(launch(), launch(), launch());

    kept.sh("n1", "echo evidence >/data/file").await;
    let hint = kept.cluster.keep(kept.logs.path()).await.unwrap();
    assert!(hint.contains(kept.cluster.id()), "{hint}");
    let saved = std::fs::read(kept.logs.path().join("n1.tar")).unwrap();
    assert!(String::from_utf8_lossy(&saved).contains("evidence"));

    // To the engine, a dropped cluster and a killed controller are the same: closed connections.
    let (id, outside) = (abandoned.cluster.id().to_owned(), Outside::of(&abandoned).await);
    abandoned.cluster.pause(&name("n2")).await.unwrap();
    drop(abandoned);
    until(async || outside.running().await <= outside.held_by_a_frozen_node()).await;
    until(async || live.engine.clusters().await.unwrap().contains(&(id.clone(), Owner::Nobody)))
        .await;

    live.engine.clean(false).await.unwrap();
    outside.await_removal().await;
    assert!(live.echoes("n1", "n2").await);
    assert!(kept.echoes("n1", "n2").await);
    tokio::join!(live.remove(), kept.remove());
}

#[tokio::test]
#[ignore = "needs an engine"]
async fn a_server_whose_node_is_taken_away_is_not_blamed() {
    let mut it = create(vec![server("n1")]).await.ready().await;
    let words = Outside::of(&it).await.take_away("n1").await;
    let trouble = timeout(PATIENCE, it.cluster.troubled()).await.unwrap();
    assert!(trouble.contains(words), "{trouble}");
    assert!(it.exits.try_recv().is_err());
    it.cluster.remove().await.unwrap();
}

#[tokio::test]
#[ignore = "needs an engine"]
async fn nodes_reach_each_other_and_neither_their_machine_nor_another_cluster() {
    let (ours, theirs) = tokio::join!(Fixture::servers(2), Fixture::servers(2));
    let address = |it: &Fixture| it.cluster.address(&name("n2")).unwrap().to_string();
    for (from, other) in [(&ours, &theirs), (&theirs, &ours)] {
        assert!(from.echoes("n1", &address(from)).await);
        assert!(from.echoes("n1", "n2.shakedown.test").await);
        assert!(!from.echoes("n1", &address(other)).await);
    }
    let gateway = format!("{}.1", address(&ours).rsplit_once('.').unwrap().0);
    let pings = async |to: &str| ours.try_sh("n2", &format!("ping -c 1 -W 1 {to}")).await.code == 0;
    assert_eq!((pings("n1").await, pings(&gateway).await), (true, false));
    assert!(ours.cluster.cpu_share().await.unwrap() > 0.0);
    let machines = Vec::from_iter(ours.cluster.machines().into_values());
    assert!(machines.is_empty() || machines[0] != machines[1], "{machines:?}");
    tokio::join!(ours.remove(), theirs.remove());
}

#[tokio::test]
#[ignore = "needs an engine"]
async fn a_kill_leaves_no_process_of_the_payload_not_even_a_daemon() {
    let script = "(setsid sleep 987 &); exec socat TCP-LISTEN:7000,fork,reuseaddr PIPE";
    let it = create(vec![server_running("n1", script)]).await.ready().await;
    it.sh("n1", "until pgrep -fx 'sleep 987'; do sleep 0.05; done").await;
    it.cluster.kill(&name("n1")).await.unwrap();
    assert_eq!(it.try_sh("n1", "pgrep -fx 'sleep 987'").await.code, 1);
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs an engine"]
async fn output_that_waited_for_a_frozen_controller_is_not_taken_for_whole_unless_that_is_known() {
    // It waits for a line, since a launch may take any time.
    let it = create(vec![client("c1", "read -r; echo; sleep 1; echo last")]).await.ready().await;
    let Connection { mut output, mut input } = it.cluster.connection(&name("c1")).await.unwrap();
    input.write_all(b"\n").await.unwrap();
    input.flush().await.unwrap();
    output.read_u8().await.unwrap();
    // The test has one thread, so this holds up all that reads.
    std::thread::sleep(Duration::from_secs(4));
    let mut said = Vec::new();
    let is_whole = output.read_to_end(&mut said).await.is_ok();
    assert_eq!((&said[..], is_whole), (&b"last\n"[..], it.engine.name() == "kubernetes"));
    it.remove().await;
}

/// A server from a folder with this Dockerfile, which runs as its image says.
fn built_from(folder: &std::path::Path, dockerfile: &str) -> NodeSpec {
    std::fs::write(folder.join("Dockerfile"), dockerfile).unwrap();
    let mut node = server("n1");
    let Payload::Server(server) = &mut node.payload else { unreachable!() };
    (server.program.image, server.program.command) = (Image::Folder(folder.into()), Vec::new());
    server.program.files.insert("/etc/word".into(), "given".into());
    node
}

#[tokio::test]
#[ignore = "needs an engine"]
async fn an_image_runs_as_it_says_and_is_built_again_only_if_its_sources_change() {
    let (engine, folder) = (support::engine().await, tempfile::tempdir().unwrap());
    engine.prepare_images(&[server("n1")], &|_| ()).await.unwrap();
    let dockerfile = r#"FROM shakedown/echo
        RUN mkdir /data && echo seed >/data/said && chown -R 1234 /data
        USER 1234
        WORKDIR /etc
        ENTRYPOINT ["sh", "-c"]
        CMD ["echo $(id -u) $(cat word) >>/data/said; exec socat TCP-LISTEN:7000,fork PIPE"]"#;
    let builds = async |dockerfile: &str| {
        let said = std::sync::Mutex::new(String::new());
        let (node, note) =
            (built_from(folder.path(), dockerfile), |it: &str| said.lock().unwrap().push_str(it));
        engine.prepare_images(&[node], &note).await.unwrap();
        said.into_inner().unwrap().contains("building")
    };
    let changed = format!("{dockerfile}\nENV A=1");
    assert_eq!(
        [builds(&changed).await, builds(&changed).await, builds(dockerfile).await],
        [true, false, true]
    );

    let it = create(vec![built_from(folder.path(), dockerfile)]).await.ready().await;
    assert_eq!(it.sh("n1", "cat /data/said").await, "seed\n1234 given");
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs an engine"]
async fn a_clock_is_refused_for_an_image_that_cannot_load_it() {
    let folder = tempfile::tempdir().unwrap();
    let node = built_from(folder.path(), "FROM scratch\nCOPY Dockerfile /\nCMD [\"/server\"]");
    let it = Fixture::create(vec![node], Needs { clock: true, ..Needs::default() }).await;
    let error = it.cluster.launch().await.unwrap_err().to_string();
    assert!(error.contains("the clock of n1 cannot be moved: that takes glibc 2.34"), "{error}");
    it.sh("n1", r"! grep -aE 'GLIBC_2\.(3[5-9]|4[0-9])' /opt/clock/libfaketime.so").await;
    it.remove().await;
}
