//! A registry and an engine on loopback, reached as remote ones would be.

use std::net::SocketAddr;

use bollard::Docker;
use bollard::auth::DockerCredentials;
use bollard::models::{ContainerCreateBody, HostConfig};
use bollard::query_parameters::{BuildImageOptions, PushImageOptions, RemoveImageOptions};
use futures::TryStreamExt;
use serde_json::json;
use sha2::{Digest, Sha256};
use shakedown_engines::Engine;
use shakedown_engines::docker::DockerEngine;
use shakedown_systems::description::{Image, Recipe};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Duration, sleep, timeout};

use crate::changed;
use crate::command::{Desk, Ran};
use crate::relay::Relay;
use crate::support::{PATIENCE, server};

/// One login: as its parts, as the registry stores it, and as `docker login` does.
const LOGIN: (&str, &str) = ("tester", "open sesame");
const HASHED: &str = "tester:$2y$04$QEWnpnU04I9zIl.SPMTOTeX/a/RAEfDKmyzmJaLGqcT1UbayoeQYq";
const ENCODED: &str = "dGVzdGVyOm9wZW4gc2VzYW1l";

const TOOLS: &str = "shakedown/registry-and-etcd:latest";

async fn build_tools(engine: &DockerEngine) {
    let programs = "/usr/bin/etcd /usr/bin/etcdctl";
    let recipe = Recipe {
        name: "registry-and-etcd".into(),
        packages: ["docker-registry", "etcd-client", "etcd-server"].map(String::from).into(),
        files: [("/logins".into(), HASHED.into())].into(),
        commands: vec![format!(
            "mkdir /bare; cp --parents -L {programs} $(ldd /usr/bin/etcd | grep -o '/[^ ]*') /bare"
        )],
        ..Recipe::default()
    };
    let node = changed(server("n1"), |it| it.program.image = Image::Built(recipe));
    engine.prepare_images(&[node], &|step| eprintln!("{step}")).await.unwrap();
}

/// Its container and address. It ends by itself if the test panics.
async fn start_registry(api: &Docker) -> (String, SocketAddr) {
    let address = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    let command = "timeout 600 docker-registry serve /etc/docker/registry/config.yml";
    let body = ContainerCreateBody {
        image: Some(TOOLS.into()),
        cmd: shlex::split(command),
        env: Some(vec![
            format!("REGISTRY_HTTP_ADDR={address}"),
            "REGISTRY_AUTH_HTPASSWD_PATH=/logins".into(),
            "OTEL_TRACES_EXPORTER=none".into(),
        ]),
        host_config: Some(HostConfig {
            network_mode: Some("host".into()),
            auto_remove: Some(true),
            ..Default::default()
        }),
        ..Default::default()
    };
    let id = api.create_container(None, body).await.unwrap().id;
    api.start_container(&id, None).await.unwrap();
    let listens = async {
        while TcpStream::connect(address).await.is_err() {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(PATIENCE, listens).await.unwrap();
    (id, address)
}

/// Leaves an image of etcd and nothing else in the registry, and not in the engine.
async fn publish_bare_etcd(api: &Docker, image: &str) {
    let recipe = format!("FROM scratch\nCOPY --from={TOOLS} /bare /\n");
    let (mut context, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(recipe.len() as u64);
    context.append_data(&mut header, "Dockerfile", recipe.as_bytes()).unwrap();
    let options = BuildImageOptions { t: Some(image.into()), rm: true, ..Default::default() };
    let context = bollard::body_full(context.into_inner().unwrap().into());
    api.build_image(options, None, Some(context)).try_collect::<Vec<_>>().await.unwrap();

    let (username, password) = (Some(LOGIN.0.into()), Some(LOGIN.1.into()));
    let login = DockerCredentials { username, password, ..Default::default() };
    let push = api.push_image(image, Some(PushImageOptions::default()), Some(login));
    push.try_collect::<Vec<_>>().await.unwrap();
    api.remove_image(image, None::<RemoveImageOptions>, None).await.unwrap();
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_side_service_with_no_shell_is_pulled_with_a_login_and_run_over_tcp() {
    let engine = DockerEngine::connect().await.unwrap();
    let api = Docker::connect_with_host(engine.host()).unwrap();
    build_tools(&engine).await;
    let (registry, address) = start_registry(&api).await;
    let image = format!("{address}/etcd");
    publish_bare_etcd(&api, &image).await;

    let (desk, relay) = (Desk::new(), Relay::start());
    let run = || {
        let example = "suites/examples/side-service.yaml";
        let mut command =
            desk.command(&format!("run {example} --set system.groups.0.image={image}"));
        command.env("DOCKER_HOST", &relay.host).env("DOCKER_CONFIG", desk.path(""));
        Ran::from(command.output().unwrap())
    };
    run().assert(4, &["cannot pull the image", "auth"]);
    let logins = json!({ "auths": { address.to_string(): { "auth": ENCODED } } });
    desk.write("config.json", &logins.to_string());
    run().assert(0, &[&format!("pulling {image}"), "kill store: 1 of 1 took effect"]);

    api.remove_image(&image, None::<RemoveImageOptions>, None).await.unwrap();
    api.kill_container(&registry, None).await.unwrap();
}

#[test]
#[ignore = "needs Docker"]
fn doctor_follows_the_current_context_and_tries_the_faults() {
    let (desk, relay) = (Desk::new(), Relay::start());
    let folder = format!("contexts/meta/{:x}", Sha256::digest("far"));
    std::fs::create_dir_all(desk.path(&folder)).unwrap();
    let context = json!({ "Name": "far", "Endpoints": { "docker": { "Host": relay.host } } });
    desk.write(&format!("{folder}/meta.json"), &context.to_string());
    desk.write("config.json", r#"{ "currentContext": "far" }"#);
    desk.run("clean").assert(0, &[]);

    let mut doctor = desk.command("doctor");
    doctor.env_remove("DOCKER_HOST").env_remove("DOCKER_CONTEXT");
    let ran = Ran::from(doctor.env("DOCKER_CONFIG", desk.path("")).output().unwrap());
    ran.assert(
        0,
        &[
            &relay.host,
            "ok      kill: n1 exited with code 137",
            "ok      power: ",
            "ok      kafka: ",
        ],
    );
    assert_eq!(ran.stdout.lines().find(|line| line.starts_with("NO")), None);
}
