//! The faults, one to a file.

mod clock;
pub(crate) mod commands;
mod corrupt;
mod cpu_limit;
mod delay;
mod disk_full;
mod kill;
mod loss;
mod partition;
mod pause;
mod power;
mod redeploy;
mod reset;
mod rolling_restart;
mod scale;
mod slow_disk;
mod stop;
mod throttle;
mod upgrade;
mod wipe;

use crate::registry::Registry;

impl Registry {
    /// The faults that work on any system.
    pub fn builtin() -> Self {
        let kinds = vec![
            kill::kind(),
            stop::kind(),
            pause::kind(),
            cpu_limit::kind(),
            rolling_restart::kind(),
            upgrade::kind(),
            redeploy::kind(),
            scale::kind(),
            partition::kind(),
            loss::kind(),
            delay::kind(),
            throttle::kind(),
            reset::kind(),
            power::kind(),
            wipe::kind(),
            disk_full::kind(),
            slow_disk::kind(),
            corrupt::kind(),
            clock::kind(),
        ];
        Self { kinds }
    }
}
