//! Kafka's hooks, as far as the release under test has them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::spec::Spec;
use super::topics::Topics;
use crate::common::Release;
use crate::hooks::{Hook, Hooks};

/// By the first release that has them.
static CATALOGUE: LazyLock<BTreeMap<String, BTreeMap<String, Hook>>> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("files/hooks.yaml")).expect("the catalogue is valid")
});

pub(super) fn of(spec: &Spec, topics: &Topics) -> Hooks {
    let partition = |key| {
        let (topic, number) = topics.partition(key);
        (key, format!("{topic}-{number}"))
    };
    let mut hooks =
        Hooks { partitions: topics.keys().map(partition).collect(), ..Hooks::default() };
    for (since, added) in &*CATALOGUE {
        if spec.is_before(Release::parse(since).expect("the catalogue is by release")) {
            let lack = |name: &String| (name.clone(), format!("it needs Kafka {since} or later"));
            hooks.absent.extend(added.keys().map(lack));
        } else {
            hooks.known.extend(added.clone());
        }
    }
    hooks
}
