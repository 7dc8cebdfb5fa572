//! Shares the processor's time. A caller who has used more than their part waits between pieces of
//! work, but only while somebody else is active.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::key::CallerKey;

/// A caller's part is one in this many of the machine's time.
const PARTS: u32 = 4;
/// What a caller may use at once without waiting. A message with attachments takes about 10 ms.
const BURST: Duration = Duration::from_millis(20);
/// The longest wait. One long piece of work must not silence its caller for many times as long.
pub(super) const MAX_WAIT: Duration = Duration::from_millis(500);
/// A caller counts as active for this long after asking for something.
const ACTIVE: Duration = Duration::from_secs(1);
/// The ledger's lock would be a large part of a token's cost. So a thread saves up this much work,
/// and the caller who completes the lump pays for it, which is fair on average.
const LUMP: Duration = Duration::from_micros(200);

/// How long a caller's workers run before they give way. Shrinking a photo or reading a usual
/// document takes less.
const HEAD_START: Duration = Duration::from_millis(100);
/// How long a caller's workers give way from their start, at most, after one of them ran for long.
const MAX_WORKER_DEBT: Duration = Duration::from_secs(3);

thread_local! {
    static UNCHARGED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

static LEDGER: LazyLock<Mutex<Ledger>> = LazyLock::new(|| Ledger::shared(MAX_WAIT));
/// A worker's time costs its caller priority and no wait, which would be wasted while cores are idle.
static WORKER_LEDGER: LazyLock<Mutex<Ledger>> = LazyLock::new(|| Ledger::shared(MAX_WORKER_DEBT));

/// The cores that this process may use.
pub fn cores() -> u64 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64)
}

/// Counts `work` that has just ended against `caller`.
pub(super) fn charge(caller: &CallerKey, work: Duration) {
    if !caller.is_paced() {
        return;
    }
    match UNCHARGED.take() + work {
        little if little < LUMP => UNCHARGED.set(little),
        lump => LEDGER.lock().charge(caller, lump, Instant::now()),
    }
}

/// How long `caller` must wait before more work.
pub(super) fn wait(caller: &CallerKey) -> Option<Duration> {
    let wait = caller
        .is_paced()
        .then(|| LEDGER.lock().wait(caller, Instant::now()));
    wait.filter(|wait| !wait.is_zero())
}

pub(super) fn is_busy(caller: &CallerKey) -> bool {
    caller.is_paced() && LEDGER.lock().is_busy(caller, Instant::now())
}

/// Counts the time until it is dropped against the current caller's next workers.
pub struct WorkerTime {
    caller: CallerKey,
    began: Instant,
}

impl WorkerTime {
    pub fn start() -> Self {
        Self {
            caller: CallerKey::current(),
            began: Instant::now(),
        }
    }

    /// How long this worker may run before it gives way.
    pub fn head_start(&self) -> Duration {
        let used = WORKER_LEDGER.lock().debt(&self.caller, self.began);
        HEAD_START.saturating_sub(used)
    }
}

impl Drop for WorkerTime {
    fn drop(&mut self) {
        if self.caller.is_paced() {
            let now = Instant::now();
            (WORKER_LEDGER.lock()).charge(&self.caller, now - self.began, now);
        }
    }
}

/// It is told the time, so it can be tested alone.
struct Ledger {
    cores: u32,
    /// Work that would take longer than this to make up for is forgiven.
    max_excess: Duration,
    /// When each caller's part will have made up for their work so far.
    settled_at: HashMap<CallerKey, Instant>,
    /// The last two callers who were active, the latest first.
    latest: [Option<(CallerKey, Instant)>; 2],
}

impl Ledger {
    fn shared(max_excess: Duration) -> Mutex<Self> {
        Mutex::new(Self::new(cores() as u32, max_excess))
    }

    fn new(cores: u32, max_excess: Duration) -> Self {
        Self {
            cores,
            max_excess,
            settled_at: HashMap::new(),
            latest: [None, None],
        }
    }

    /// How long a caller's part takes to add up to this much work.
    fn time_to_earn(&self, work: Duration) -> Duration {
        work * PARTS / self.cores
    }

    fn charge(&mut self, caller: &CallerKey, work: Duration, now: Instant) {
        if self.settled_at.len() == self.settled_at.capacity() {
            self.settled_at.retain(|_, at| *at > now);
            self.settled_at.reserve(self.settled_at.len());
        }
        let (cost, last) = (
            self.time_to_earn(work),
            now + self.time_to_earn(BURST) + self.max_excess,
        );
        let at = self.settled_at.entry(caller.clone()).or_insert(now);
        *at = (now.max(*at) + cost).min(last);
    }

    fn wait(&mut self, caller: &CallerKey, now: Instant) -> Duration {
        if self.latest[0]
            .as_ref()
            .is_some_and(|(latest, _)| latest != caller)
        {
            self.latest.swap(0, 1);
        }
        self.latest[0] = Some((caller.clone(), now));
        let is_alone = self.latest[1]
            .as_ref()
            .is_none_or(|(_, at)| now > *at + ACTIVE);
        match is_alone {
            true => Duration::ZERO,
            false => self.excess(caller, BURST, now),
        }
    }

    /// Whether `caller` has used up half of their burst. A wait ends when they are within the whole
    /// of it, so nobody would be busy by that measure.
    fn is_busy(&self, caller: &CallerKey, now: Instant) -> bool {
        !self.excess(caller, BURST / 2, now).is_zero()
    }

    /// The work that the caller's part has not made up for yet.
    fn debt(&self, caller: &CallerKey, now: Instant) -> Duration {
        self.excess(caller, Duration::ZERO, now) * self.cores / PARTS
    }

    /// How long it will be until the caller is no more than `allowed` ahead of their part.
    fn excess(&self, caller: &CallerKey, allowed: Duration, now: Instant) -> Duration {
        let settled_at = self.settled_at.get(caller).unwrap_or(&now);
        settled_at.saturating_duration_since(now + self.time_to_earn(allowed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn user(name: impl ToString) -> CallerKey {
        CallerKey::User(name.to_string().into())
    }

    /// The milliseconds of work that a greedy caller gets done in ten seconds.
    fn greedy_work(cores: u32, has_company: bool) -> u32 {
        let (mut ledger, began) = (Ledger::new(cores, MAX_WAIT), Instant::now());
        let (mut now, mut work) = (began, 0);
        while now < began + 10_000 * MS {
            if has_company {
                assert_eq!(ledger.wait(&user("quiet"), now), Duration::ZERO);
            }
            now += ledger.wait(&user("greedy"), now) + 10 * MS;
            ledger.charge(&user("greedy"), 10 * MS, now);
            work += 10;
        }
        work
    }

    #[test]
    fn a_greedy_caller_gets_a_quarter_of_the_cores_in_company_and_all_alone() {
        assert!((2500..2600).contains(&greedy_work(1, true)));
        assert!((5000..5100).contains(&greedy_work(2, true)));
        assert_eq!(greedy_work(8, true), 10_000);
        assert_eq!(greedy_work(1, false), 10_000);
    }

    #[test]
    fn a_wait_is_bounded_and_ends_when_the_others_leave() {
        let (mut ledger, now) = (Ledger::new(1, MAX_WAIT), Instant::now());
        ledger.wait(&user("quiet"), now);
        ledger.charge(&user("greedy"), 60_000 * MS, now);
        assert_eq!(ledger.wait(&user("greedy"), now), MAX_WAIT);
        let later = now + ACTIVE + MS;
        ledger.charge(&user("greedy"), 60_000 * MS, later);
        assert_eq!(ledger.wait(&user("greedy"), later), Duration::ZERO);
    }

    #[test]
    fn a_caller_who_has_just_waited_is_still_busy() {
        let (mut ledger, now) = (Ledger::new(1, MAX_WAIT), Instant::now());
        ledger.wait(&user("quiet"), now);
        ledger.charge(&user("greedy"), 100 * MS, now);
        let later = now + ledger.wait(&user("greedy"), now);
        assert!(later > now && ledger.is_busy(&user("greedy"), later));
        assert!(!ledger.is_busy(&user("quiet"), later));
    }

    #[test]
    fn a_long_worker_costs_only_its_own_caller_the_next_head_start() {
        let start = |name| WorkerTime {
            caller: user(name),
            began: Instant::now(),
        };
        let mut long = start("has long jobs");
        assert_eq!(long.head_start(), HEAD_START);
        long.began -= 1000 * MS;
        let next = start("has long jobs");
        drop(long);
        assert_eq!(next.head_start(), Duration::ZERO);
        assert_eq!(start("has no jobs").head_start(), HEAD_START);
    }

    #[test]
    fn a_debt_shrinks_by_the_callers_part() {
        let (mut ledger, now) = (Ledger::new(2, MAX_WORKER_DEBT), Instant::now());
        ledger.charge(&user("a"), 100 * MS, now);
        let debts = [0, 100, 200].map(|later| ledger.debt(&user("a"), now + later * MS));
        assert_eq!(debts, [100 * MS, 50 * MS, Duration::ZERO]);
    }

    #[test]
    fn callers_who_owe_nothing_are_forgotten() {
        let (mut ledger, now) = (Ledger::new(1, MAX_WAIT), Instant::now());
        for number in 0..10_000 {
            ledger.charge(&user(number), MS, now + number * MS);
        }
        assert!(ledger.settled_at.capacity() < 100);
    }
}
