//! Parts that more than one system is built from.

mod api;
mod brokers;
mod clues;
pub(crate) mod jvm;
mod properties;
mod release;
mod replicas;
mod runtime;

pub(crate) use api::Api;
pub(crate) use brokers::{
    UniformSystem, broker_group, endpoints, those_that_apply, uniform_settings, version_warning,
};
pub(crate) use clues::read_clues;
pub(crate) use properties::{as_properties, read_properties, refuse_fixed, typed};
pub use release::Release;
pub(crate) use replicas::{
    check_one_broker, check_one_of_several_brokers, choose_key, replication_of,
};
pub(crate) use runtime::Runtime;
