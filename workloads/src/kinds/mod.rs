//! The workloads, one to a module.

mod app;
mod copy;
mod log;
mod queue;
mod register;
mod share;
mod transactions;

use schemars::{Schema, SchemaGenerator};
use serde::Deserialize;
use shakedown_checker::event::{Guarantee, Model};
use strum::{Display, EnumIter};

pub use app::Application;

use crate::definition::Entry;

macro_rules! registry {
    ($($kind:ident => $module:ident,)*) => {
        /// A workload's name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Display, EnumIter)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum Kind { $($kind,)* }

        impl Kind {
            pub(crate) fn entry(self) -> Entry {
                match self { $(Self::$kind => $module::entry(),)* }
            }
        }
    };
}

registry! {
    Transactions => transactions,
    Copy => copy,
    Log => log,
    Queue => queue,
    Register => register,
    Share => share,
    App => app,
}

impl Kind {
    pub fn summary(self) -> &'static str {
        self.entry().summary
    }

    /// The options that only it has.
    pub fn schema(self, generator: &mut SchemaGenerator) -> Schema {
        (self.entry().schema)(generator)
    }

    /// What its history is checked against.
    pub fn model(self) -> Model {
        self.entry().model
    }

    /// The guarantee of a test that names none.
    pub fn guarantee(self) -> Guarantee {
        self.entry().guarantee
    }
}
