//! Several clusters at once.

use std::thread;

use anyhow::Result;
use tokio::runtime::Handle;

use super::{Progress, Runner};

impl Runner {
    /// Does the same work so many times at once, each with a runner of its own.
    ///
    /// Each has a thread, since checking one history must not hold up the clients of another cluster.
    pub(crate) async fn at_once(
        &self,
        jobs: u32,
        work: impl AsyncFn(&Self) -> Result<()> + Sync,
    ) -> Result<()> {
        if jobs == 1 {
            return work(self).await;
        }
        // One job's failure ends the others too.
        let (runtime, interrupt) = (Handle::current(), self.interrupt.child_token());
        let job = &|number| {
            let (engine, progress) = (self.engine.clone(), Progress::of_job(number));
            let runner =
                Self { engine, progress, interrupt: interrupt.clone(), keep: self.keep, jobs };
            let stop_others = interrupt.clone().drop_guard();
            runtime.block_on(work(&runner)).inspect(|()| _ = stop_others.disarm())
        };
        tokio::task::block_in_place(|| {
            thread::scope(|threads| {
                // As much stack as a lone job has, on the main thread.
                let spawn = |number| {
                    thread::Builder::new()
                        .stack_size(8 << 20)
                        .spawn_scoped(threads, move || job(number))
                };
                let running: Vec<_> = (1..=jobs).map(spawn).collect::<Result<_, _>>()?;
                running.into_iter().try_for_each(|it| it.join().expect("a job panicked"))
            })
        })
    }
}
