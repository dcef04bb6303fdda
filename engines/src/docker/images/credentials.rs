//! What `docker login` has stored for an image's registry.

use anyhow::{Context, Result, bail};
use bollard::auth::DockerCredentials;
use docker_credential::{CredentialRetrievalError as Error, DockerCredential};
use tokio::time::timeout;

use crate::cluster::CALL_LIMIT;

/// Docker Hub, as `docker login` names it.
const HUB: &str = "https://index.docker.io/v1/";

fn registry(image: &str) -> &str {
    match image.split_once('/') {
        Some(("docker.io" | "index.docker.io", _)) => HUB,
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => host,
        _ => HUB,
    }
}

/// With them comes what to add to an error, if the lookup failed. A helper also fails when it merely
/// has nothing, and a public image needs nothing.
pub(super) async fn look_up(image: &str) -> Result<(Option<DockerCredentials>, String)> {
    let image = image.to_owned();
    let lookup = tokio::task::spawn_blocking(move || stored_for(&image));
    let stored = timeout(CALL_LIMIT, lookup).await.context("the credential helper is silent")??;
    let lack = stored.as_ref().err().map(|error| format!(" ({error})")).unwrap_or_default();
    Ok((stored.unwrap_or_default(), lack))
}

/// It may run the user's credential helper, and so block.
fn stored_for(image: &str) -> Result<Option<DockerCredentials>> {
    let server = registry(image);
    let mut stored = DockerCredentials { serveraddress: Some(server.into()), ..Default::default() };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::IdentityToken(token)) => stored.identitytoken = Some(token),
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            (stored.username, stored.password) = (Some(user), Some(password));
        }
        Err(Error::NoCredentialConfigured | Error::ConfigNotFound | Error::ConfigReadError) => {
            return Ok(None);
        }
        Err(error) => bail!("there are no credentials for {server}: {error}"),
    }
    Ok(Some(stored))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_only_to_the_images_own_registry() {
        for image in ["debian:12", "apache/kafka:4.1.1", "docker.io/apache/kafka"] {
            assert_eq!(registry(image), HUB);
        }
        assert_eq!(registry("127.0.0.1:5000/a/b:1"), "127.0.0.1:5000");
        assert_eq!(registry("quay.io/coreos/etcd"), "quay.io");
        assert_eq!(registry("localhost/kafka"), "localhost");
    }
}
