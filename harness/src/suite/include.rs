//! The files that a test names become part of it, so that its `test.yaml` needs none of them.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value, json};
use shakedown_nemesis::{SpecError, mistake};
use shakedown_systems::{SYSTEMS, read_properties};
use shakedown_workloads::Properties;

use super::size::Size;
use super::source::{read_bytes, read_text};
use super::tree::is_property_map;

/// Reads in what `tree` names, with paths starting at `folder`:
///
/// - among properties, `file: PATH`, or a list of paths, becomes `file: { the files' properties }`;
/// - anywhere else, `{ file: PATH }` becomes the file's text;
/// - the path of a build, which is too large to hold, becomes absolute.
pub(super) fn files(tree: &mut Value, folder: &Path, size: &Size) -> Result<(), SpecError> {
    Reader { folder, size }.visit(tree, &[])
}

fn names_large_files(path: &[&str]) -> bool {
    let mut keys = SYSTEMS.iter().flat_map(|kind| kind.keys.paths);
    let is_build = matches!(
        path,
        [.., "app" | "to" | "encode" | "decode", "build"] | [.., "services", _, "build"]
    );
    is_build || keys.any(|key| path.last() == Some(key)) && !path.contains(&"files")
}

struct Reader<'a> {
    folder: &'a Path,
    size: &'a Size,
}

impl Reader<'_> {
    fn visit(&self, value: &mut Value, path: &[&str]) -> Result<(), SpecError> {
        let refuse = |message| mistake(&[path, &["file"]].concat(), message);
        match value {
            Value::Object(map) if is_property_map(path) => {
                let Some(files) = map.get_mut("file").filter(|it| it.is_string() || it.is_array())
                else {
                    return Ok(());
                };
                let mut all = Properties::default();
                for file in files.as_array().map_or(std::slice::from_ref(&*files), Vec::as_slice) {
                    let file = file.as_str().ok_or_else(|| refuse("expected a path".into()))?;
                    let read = |file: &Path| read_properties(file, path, read_plain_file);
                    all = all.overlaid(&self.read(file, read).map_err(refuse)?);
                }
                *files = json!(all);
            }
            Value::Object(map) => match lone_file(map, path) {
                Some(file) => *value = json!(self.read(file, read_text).map_err(refuse)?),
                None => {
                    for (key, value) in map {
                        self.visit(value, &[path, &[key]].concat())?;
                    }
                }
            },
            Value::Array(items) => {
                for (position, item) in items.iter_mut().enumerate() {
                    self.visit(item, &[path, &[&position.to_string()]].concat())?;
                }
            }
            Value::String(file) if names_large_files(path) => {
                let absolute = std::path::absolute(self.folder.join(&*file));
                *file = absolute.map_err(|error| mistake(path, error))?.to_string_lossy().into();
            }
            _ => {}
        }
        Ok(())
    }

    fn read<T: Serialize>(
        &self,
        file: &str,
        read: impl Fn(&Path) -> Result<T, String>,
    ) -> Result<T, String> {
        let path = self.folder.join(file);
        refuse_special(&path)?;
        let content = read(&path)?;
        self.size.add_tree(&json!(content))?;
        Ok(content)
    }
}

/// A pipe could be read for only one test, and might never end.
fn refuse_special(path: &Path) -> Result<(), String> {
    match path.exists() && !path.is_file() {
        true => Err(format!("{} is no plain file", path.display())),
        false => Ok(()),
    }
}

/// Reads a file of settings, or one that such a file names.
pub(crate) fn read_plain_file(path: &Path) -> Result<Vec<u8>, String> {
    refuse_special(path).and_then(|()| read_bytes(path))
}

fn lone_file<'a>(map: &'a Map<String, Value>, path: &[&str]) -> Option<&'a str> {
    // Among `files`, that key is the name of one.
    map.get("file")?.as_str().filter(|_| map.len() == 1 && !path.ends_with(&["files"]))
}
