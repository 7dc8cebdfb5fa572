//! Long work cannot be paused, so its thread gives way to others instead. Only Linux has a priority
//! for each thread; elsewhere these functions just run the work.

#[cfg(target_os = "linux")]
pub use linux::{giving_way, giving_way_after};

#[cfg(not(target_os = "linux"))]
pub fn giving_way<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    work()
}

#[cfg(not(target_os = "linux"))]
pub fn giving_way_after<T>(_: std::time::Duration, work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_os = "linux")]
mod linux {
    use std::thread;
    use std::time::Duration;

    use rustix::process::{Pid, getpriority_process, setpriority_process};
    use rustix::thread::gettid;
    use rustix::time::{ClockId, clock_gettime};

    /// Leaves a worker a quarter of a core that it shares with one other, since it has a time limit.
    const WORKER_NICENESS: i32 = 5;
    /// Leaves a short job a tenth, so that it does not starve either.
    const JOB_NICENESS: i32 = 10;
    const SHORTEST_SLEEP: Duration = Duration::from_millis(10);

    /// Runs `work` on a thread of its own, since a priority that was lowered cannot be raised again.
    pub fn giving_way<T: Send>(work: impl FnOnce() -> T + Send) -> T {
        let lowered = || {
            lower(gettid(), JOB_NICENESS);
            work()
        };
        let outcome = thread::scope(|scope| scope.spawn(lowered).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// For the one job of a process: lowers this thread once the process has used its `head_start`.
    pub fn giving_way_after<T>(head_start: Duration, work: impl FnOnce() -> T) -> T {
        let worker = gettid();
        let _ = thread::Builder::new().stack_size(64 << 10).spawn(move || {
            let used = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
            while let Some(left) = used().ok().and_then(|used| head_start.checked_sub(used)) {
                thread::sleep(left.max(SHORTEST_SLEEP));
            }
            lower(worker, WORKER_NICENESS);
        });
        work()
    }

    fn lower(thread: Pid, by: i32) {
        if let Ok(niceness) = getpriority_process(Some(thread)) {
            let _ = setpriority_process(Some(thread), niceness + by);
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_the_works_own_thread_is_lowered() {
        let niceness = || rustix::process::getpriority_process(None).unwrap();
        let before = niceness();
        assert_eq!(giving_way(niceness), (before + 10).min(19));
        assert_eq!(niceness(), before);
    }
}
