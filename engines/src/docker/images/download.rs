//! Files from the web, checked and cached by their SHA-256.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Response, StatusCode};
use sha2::{Digest, Sha256};
use shakedown_systems::description::Download;
use tokio::time::sleep;

use super::mirror::Mirror;
use crate::Progress;
use crate::docker::engine::{STEP_LIMIT, choose_tls_provider};

const AT_ONCE: usize = 8;
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];
/// For a server that is busy and does not say for how long. Maven Central can be for over a minute.
const BUSY_PAUSE: Duration = Duration::from_secs(20);
/// The most that one file waits for a busy server.
const PATIENCE: Duration = Duration::from_mins(5);
const SILENCE_LIMIT: Duration = Duration::from_secs(60);

/// Shakedown's folder in the user's cache, made if need be.
pub(crate) fn cache_folder() -> Result<PathBuf> {
    let folder = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .context("there is no cache folder: set HOME or XDG_CACHE_HOME")?
        .join("shakedown");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

/// Each download's path and content, in order.
pub(super) async fn fetch<'a>(
    downloads: &'a [Download],
    mirror: Option<&Mirror>,
    progress: Progress<'_>,
) -> Result<Vec<(&'a str, Bytes)>> {
    if downloads.is_empty() {
        return Ok(Vec::new());
    }
    let cache = cache_folder()?.join("downloads");
    progress(&format!("fetching {} files into {}", downloads.len(), cache.display()));
    let client = client()?;
    let redirected = Vec::from_iter(downloads.iter().map(|it| {
        let url = mirror.and_then(|mirror| mirror.redirect(&it.url));
        Download { url: url.unwrap_or(it.url.clone()), ..it.clone() }
    }));
    let jobs: Vec<_> = redirected.iter().map(|it| fetch_one(&client, it, &cache)).collect();
    let contents: Vec<_> = stream::iter(jobs).buffered(AT_ONCE).try_collect().await?;
    Ok(downloads.iter().map(|it| it.path.as_str()).zip(contents).collect())
}

fn client() -> Result<Client> {
    choose_tls_provider();
    Client::builder()
        .user_agent(concat!("shakedown/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(SILENCE_LIMIT)
        .read_timeout(SILENCE_LIMIT)
        .timeout(STEP_LIMIT)
        .build()
        .context("cannot set up HTTPS")
}

async fn fetch_one(client: &Client, download: &Download, cache: &Path) -> Result<Bytes> {
    let Download { url, sha256, .. } = download;
    let wanted = sha256.to_ascii_lowercase();
    let well_formed = wanted.len() == 64 && wanted.bytes().all(|it| it.is_ascii_hexdigit());
    ensure!(well_formed, "{sha256:?}, given for {url}, is not a SHA-256");
    let hash = |content: &[u8]| format!("{:x}", Sha256::digest(content));

    let path = cache.join(&wanted);
    if let Some(cached) = tokio::fs::read(&path).await.ok().filter(|it| hash(it) == wanted) {
        return Ok(cached.into());
    }
    let content = get(client, url).await.with_context(|| format!("cannot download {url}"))?;
    let found = hash(&content);
    ensure!(found == wanted, "{url} has the SHA-256 {found}, and should have {wanted}");

    let save = || -> Result<()> {
        fs::create_dir_all(cache)?;
        let mut file = tempfile::NamedTempFile::new_in(cache)?;
        file.write_all(&content)?;
        Ok(file.persist(&path).map(drop)?)
    };
    save().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(content)
}

async fn get(client: &Client, url: &str) -> Result<Bytes> {
    let (mut pauses, mut patience) = (RETRY_PAUSES.into_iter(), PATIENCE);
    loop {
        let answer = client.get(url).send().await;
        if let Some(pause) = answer.as_ref().ok().and_then(busy_for) {
            patience = patience.checked_sub(pause).with_context(|| {
                format!("the server is busy for more than {} s", PATIENCE.as_secs())
            })?;
            tracing::warn!("waiting {} s for {url}, whose server is busy", pause.as_secs());
            sleep(pause).await;
            continue;
        }
        match (async { answer?.error_for_status()?.bytes().await }.await, pauses.next()) {
            (Err(error), Some(pause)) if error.status() != Some(StatusCode::NOT_FOUND) => {
                sleep(pause).await;
            }
            (outcome, _) => return Ok(outcome?),
        }
    }
}

/// How long to wait, if the server asks for that. `Retry-After` has seconds or a date.
fn busy_for(answer: &Response) -> Option<Duration> {
    let asked = answer.headers().get(RETRY_AFTER).and_then(|it| {
        let text = it.to_str().ok()?;
        text.parse().ok().map(Duration::from_secs).or_else(|| {
            let until = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
            Some(Timestamp::now().duration_until(until).try_into().unwrap_or_default())
        })
    });
    let pause = match answer.status() {
        StatusCode::TOO_MANY_REQUESTS => asked.or(Some(BUSY_PAUSE)),
        StatusCode::SERVICE_UNAVAILABLE => asked,
        _ => None,
    };
    pause.map(|it| it.max(Duration::from_secs(1)))
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    /// A download of `expected`, from a server that answers one request with each status and body.
    async fn served(replies: Vec<(&'static str, &'static str)>, expected: &str) -> Download {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/file", listener.local_addr().unwrap());
        tokio::spawn(async move {
            for (status, body) in replies {
                let (mut socket, _) = listener.accept().await.unwrap();
                assert!(socket.read(&mut [0; 4096]).await.unwrap() > 0);
                let reply = format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}");
                socket.write_all(reply.as_bytes()).await.unwrap();
            }
        });
        Download { url, sha256: format!("{:x}", Sha256::digest(expected)), path: "/file".into() }
    }

    async fn served_once(body: &'static str, expected: &str) -> Download {
        served(vec![("200 OK", body)], expected).await
    }

    #[tokio::test]
    async fn a_busy_server_is_waited_for_beyond_the_usual_tries_unless_it_asks_too_much() {
        let (cache, client) = (tempfile::tempdir().unwrap(), client().unwrap());
        for status in [
            "429 Busy\r\nretry-after: 301",
            "503 Busy\r\nretry-after: Fri, 01 Jan 2100 00:00:00 GMT",
        ] {
            let download = served(vec![(status, "")], "jar").await;
            let error = fetch_one(&client, &download, cache.path()).await.unwrap_err();
            assert!(format!("{error:#}").contains("busy for more than 300 s"), "{error:#}");
        }
        let mut replies = vec![("429 Busy\r\nretry-after: 0", ""); RETRY_PAUSES.len() + 1];
        replies.push(("200 OK", "jar"));
        let download = served(replies, "jar").await;
        assert_eq!(fetch_one(&client, &download, cache.path()).await.unwrap(), "jar");
    }

    #[tokio::test]
    async fn a_damaged_cache_is_refilled_and_then_serves_alone() {
        let (cache, client) = (tempfile::tempdir().unwrap(), client().unwrap());
        let download = served_once("jar", "jar").await;
        std::fs::write(cache.path().join(&download.sha256), "rot").unwrap();
        for _ in 0..2 {
            assert_eq!(fetch_one(&client, &download, cache.path()).await.unwrap(), "jar");
        }
    }

    #[tokio::test]
    async fn other_content_than_was_pinned_is_refused_and_not_kept() {
        let cache = tempfile::tempdir().unwrap();
        let download = served_once("other", "jar").await;
        let error = fetch_one(&client().unwrap(), &download, cache.path()).await.unwrap_err();
        assert!(error.to_string().contains("should have"), "{error}");
        assert_eq!(cache.path().read_dir().unwrap().count(), 0);
    }
}
