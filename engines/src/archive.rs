//! Tar archives, the form in which files reach the engine.

use anyhow::{Context, Result};

/// An archive of these paths and contents, in which scripts and programs are executable. It names
/// no folders, so unpacking leaves the modes of existing ones alone.
pub(crate) fn archive(
    files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>,
) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let (path, content) = (path.as_ref(), content.as_ref());
        let executable = content.starts_with(b"#!") || content.starts_with(b"\x7fELF");
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(if executable { 0o755 } else { 0o644 });
        header.set_uid(0);
        header.set_gid(0);
        archive
            .append_data(&mut header, path.trim_start_matches('/'), content)
            .with_context(|| format!("`{path}` cannot be the path of a file in a container"))?;
    }
    Ok(archive.into_inner()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_climbs_is_refused_by_name() {
        let error = archive([("/etc/../../x", "")]).unwrap_err();
        assert!(error.to_string().contains("/etc/../../x"));
    }
}
