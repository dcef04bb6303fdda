//! How defaults, a test, a matrix cell and `--set` become one tree.

use serde_json::{Map, Value};
use shakedown_nemesis::SpecError;
use shakedown_systems::SYSTEMS;

/// Whether the keys of the map at `path` are properties, whose names have dots in them.
/// Every system has a say, since a suite is read before its tests' systems are known.
pub(super) fn is_property_map(path: &[&str]) -> bool {
    let keys = || SYSTEMS.iter().map(|kind| kind.keys);
    match path {
        [.., "files", _] => false,
        [.., "producer" | "consumer"] => true,
        [.., map, _] if keys().any(|it| it.node_properties.contains(map)) => true,
        [.., last] => keys().any(|it| it.properties.contains(last)),
        [] => false,
    }
}

/// Maps merge deeply; anything else replaces, and so do the properties of a file.
pub(crate) fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                match base.get_mut(key).filter(|_| key != "file") {
                    Some(base) => merge(base, value),
                    None => drop(base.insert(key.clone(), value.clone())),
                }
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// The keys in a dotted path. All that follows a property map's name is one property name.
pub(super) fn split_path(path: &str) -> Vec<String> {
    let keys: Vec<_> = path.split('.').collect();
    let map = (0..keys.len()).find(|&depth| is_property_map(&keys[..depth]));
    let parts = map.map_or(usize::MAX, |depth| depth + 1);
    path.splitn(parts, '.').map(str::to_owned).collect()
}

/// Merges `value` in at `path`, making maps on the way. A number picks an item of a list.
pub(super) fn set(tree: &mut Value, path: &[String], value: &Value) -> Result<(), SpecError> {
    let refuse = |message| SpecError { path: path.into(), message };
    let mut place = tree;
    for key in path {
        if place.is_null() {
            *place = Value::Object(Map::new());
        }
        place = match place {
            Value::Object(map) => map.entry(key).or_insert(Value::Null),
            Value::Array(list) => (key.parse().ok())
                .and_then(|position: usize| list.get_mut(position))
                .ok_or_else(|| refuse(format!("the list has no item `{key}`")))?,
            other => return Err(refuse(format!("{other} is no map, so it has no `{key}`"))),
        };
    }
    merge(place, value);
    Ok(())
}
