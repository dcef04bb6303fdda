//! From the user's folder with a Dockerfile to what the engine builds.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ignore::WalkBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use sha2::{Digest, Sha256};
use tar::HeaderMode;

const MAX_BYTES: u64 = 1 << 30;
const IGNORE_FILE: &str = ".dockerignore";

/// It follows the folder's path. What the folder holds shows in the image's id.
pub(super) fn tag(folder: &Path) -> String {
    let hash = format!("{:x}", Sha256::digest(folder.as_os_str().as_encoded_bytes()));
    format!("shakedown/build:{}", &hash[..12])
}

/// A tar archive of the folder, less what its `.dockerignore` names.
pub(super) fn context(folder: &Path) -> Result<Vec<u8>> {
    pack(folder, HeaderMode::Complete)
}

/// Of the same files, and alike in every checkout of them.
pub(super) fn hash(folder: &Path) -> Result<String> {
    Ok(format!("{:x}", Sha256::digest(pack(folder, HeaderMode::Deterministic)?)))
}

/// The images that a Dockerfile takes from. `None` if a variable names one, or if it
/// adds a file from the web.
pub(super) fn images_in(dockerfile: &str) -> Option<Vec<String>> {
    let (mut images, mut stages) = (Vec::new(), Vec::new());
    let text =
        dockerfile.trim_start_matches('\u{feff}').replace("\\\r\n", " ").replace("\\\n", " ");
    for line in text.lines() {
        let mut words = line.split_whitespace();
        match words.next().map(str::to_ascii_uppercase).as_deref() {
            Some("FROM") => {
                images.extend(words.find(|it| !it.starts_with("--")));
                stages.extend(words.nth(1));
            }
            Some("COPY") => images.extend(words.filter_map(|it| it.strip_prefix("--from="))),
            Some("ADD") if line.contains("://") => return None,
            _ => {}
        }
    }
    images.retain(|name| {
        name.parse::<u32>().is_err() && !stages.iter().any(|it| it.eq_ignore_ascii_case(name))
    });
    let is_plain = |name: &&str| !name.contains(['$', '\\', '"', '`']);
    images.iter().all(is_plain).then(|| images.into_iter().map(String::from).collect())
}

fn pack(folder: &Path, mode: HeaderMode) -> Result<Vec<u8>> {
    let pack = || {
        let (ignored, mut archive) = (ignored(folder)?, tar::Builder::new(Vec::new()));
        archive.follow_symlinks(false);
        let mut bytes = 0;
        for entry in WalkBuilder::new(folder)
            .standard_filters(false)
            .sort_by_file_path(Ord::cmp)
            .build()
            .skip(1)
        {
            let entry = entry?;
            let (name, metadata) = (entry.path().strip_prefix(folder)?, entry.metadata()?);
            let is_ignored =
                ignored.matched_path_or_any_parents(name, metadata.is_dir()).is_ignore();
            if name == "Dockerfile" || name == IGNORE_FILE || !is_ignored {
                bytes += metadata.len();
                ensure!(bytes <= MAX_BYTES, "it holds over 1 GiB; leave some out in {IGNORE_FILE}");
                let mut header = tar::Header::new_gnu();
                header.set_metadata_in_mode(&metadata, mode);
                // As in `docker build`, files belong to root.
                header.set_uid(0);
                header.set_gid(0);
                match metadata.file_type() {
                    it if it.is_symlink() => {
                        archive.append_link(&mut header, name, fs::read_link(entry.path())?)?
                    }
                    it if it.is_file() => {
                        archive.append_data(&mut header, name, fs::File::open(entry.path())?)?
                    }
                    it if it.is_dir() => {
                        archive.append_data(&mut header, name, std::io::empty())?
                    }
                    _ => {}
                }
            }
        }
        Ok(archive.into_inner()?)
    };
    pack().with_context(|| format!("cannot build from {}", folder.display()))
}

/// Docker's patterns are Git's, except that each starts at the folder.
fn ignored(folder: &Path) -> Result<Gitignore> {
    let (path, mut patterns) = (folder.join(IGNORE_FILE), GitignoreBuilder::new(""));
    let text = if path.exists() { fs::read_to_string(path)? } else { String::new() };
    for line in text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|it| !it.is_empty() && !it.starts_with('#'))
    {
        let (sign, pattern) = line.strip_prefix('!').map_or(("", line), |it| ("!", it.trim()));
        patterns.add_line(
            None,
            &format!("{sign}/{}", pattern.trim_start_matches("./").trim_matches('/')),
        )?;
    }
    Ok(patterns.build()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_images_of_a_dockerfile_are_found_unless_a_variable_names_one() {
        let text = "from --platform=linux/amd64 maven:3 AS Build\r\n# FROM old\nFROM \\\n jre\n\
                    COPY --from=BUILD /a /a\nCOPY --from=0 /b /b\ncopy --from=tools:1 /c /c";
        assert_eq!(images_in(text).unwrap(), ["maven:3", "jre", "tools:1"]);
        assert_eq!(images_in("FROM jre\nADD https://example.com/app.jar /"), None);
        assert_eq!(images_in("ARG BASE=a\nFROM $BASE"), None);
    }

    #[test]
    fn a_context_lacks_what_docker_would_ignore() {
        let folder = tempfile::tempdir().unwrap();
        let ignore =
            "\u{feff}# secrets\r\n.env\r\ntarget/\r\n!target/app.jar\r\n**/*.log\r\nDockerfile\r\n";
        for file in [
            ".dockerignore",
            ".env",
            "Dockerfile",
            "src/.env",
            "src/a.log",
            "target/app.jar",
            "target/junk",
        ] {
            let path = folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, ignore).unwrap();
        }
        let context = context(folder.path()).unwrap();
        let mut archive = tar::Archive::new(&context[..]);
        let names =
            archive.entries().unwrap().map(|it| it.unwrap().path().unwrap().display().to_string());
        assert_eq!(
            Vec::from_iter(names),
            [".dockerignore", "Dockerfile", "src", "src/.env", "target/app.jar"]
        );
    }
}
