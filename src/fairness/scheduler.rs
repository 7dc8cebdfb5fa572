//! Decides who gets a pool's next units. It has no clock and no lock, so it can be tested alone.

use std::collections::{BTreeMap, HashMap};

use super::key::CallerKey;

/// `W` is how a waiting request is told of its grant.
pub(super) struct Scheduler<W> {
    free: u64,
    per_caller: u64,
    accounts: HashMap<CallerKey, Account<W>>,
    /// The callers who wait, by `Account::rank`.
    queue: BTreeMap<(u64, u64), CallerKey>,
    /// Numbers the requests and the moments of service.
    sequence: u64,
}

struct Account<W> {
    held: u64,
    /// When the caller arrived, or last got or returned something.
    served: u64,
    /// Each request's amount and waiter, oldest first.
    requests: BTreeMap<RequestId, (u64, W)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RequestId(u64);

impl<W> Account<W> {
    fn rank(&self) -> (u64, u64) {
        (self.held, self.served)
    }
}

impl<W> Scheduler<W> {
    pub fn new(capacity: u64, per_caller: u64) -> Self {
        Self {
            free: capacity,
            per_caller,
            accounts: HashMap::new(),
            queue: BTreeMap::new(),
            sequence: 0,
        }
    }

    pub fn free(&self) -> u64 {
        self.free
    }

    /// Grants at once, unless a rule forbids it or a waiting caller ranks higher.
    pub fn try_grant(&mut self, caller: &CallerKey, amount: u64) -> bool {
        let account = self.accounts.get(caller);
        let held = account.map_or(0, |account| account.held);
        let is_next = account.is_none_or(|account| account.requests.is_empty())
            && self.queue.keys().next().is_none_or(|first| held < first.0);
        let granted = is_next && self.allows(caller, held, amount);
        if granted {
            self.grant(caller, amount);
        }
        granted
    }

    /// Adds to a grant of `own` units, as if the whole had been asked for at once. It passes the
    /// queue, because the holder can return nothing until it has finished.
    pub fn try_grow(&mut self, caller: &CallerKey, own: u64, more: u64) -> bool {
        let held = self.accounts.get(caller).map_or(0, |account| account.held);
        let granted = self.allows(caller, if held == own { 0 } else { held }, more);
        if granted {
            self.grant(caller, more);
        }
        granted
    }

    pub fn enqueue(&mut self, caller: &CallerKey, amount: u64, waiter: W) -> RequestId {
        self.update(caller, |account, now| {
            account.requests.insert(RequestId(now), (amount, waiter));
            RequestId(now)
        })
    }

    /// Does nothing to a request that has been granted.
    pub fn withdraw(&mut self, caller: &CallerKey, request: RequestId) {
        self.update(caller, |account, _| account.requests.remove(&request));
    }

    pub fn release(&mut self, caller: &CallerKey, amount: u64) {
        self.free += amount;
        self.update(caller, |account, now| {
            (account.held, account.served) = (account.held - amount, now);
        });
    }

    /// Grants the first waiting request if the rules allow it. No later request passes it, or small
    /// ones could keep a large one waiting for good.
    pub fn grant_next(&mut self) -> Option<(CallerKey, u64, W)> {
        let caller = self.queue.values().next()?.clone();
        let account = self.accounts.get(&caller)?;
        let (&request, &(amount, _)) = account.requests.first_key_value()?;
        if !self.allows(&caller, account.held, amount) {
            return None;
        }
        let (_, waiter) = self.update(&caller, |account, _| account.requests.remove(&request))?;
        self.grant(&caller, amount);
        Some((caller, amount, waiter))
    }

    fn allows(&self, caller: &CallerKey, held: u64, amount: u64) -> bool {
        let Some(left) = self.free.checked_sub(amount) else {
            return false;
        };
        held == 0 || *caller == CallerKey::Local || held + amount <= left.min(self.per_caller)
    }

    fn grant(&mut self, caller: &CallerKey, amount: u64) {
        self.free -= amount;
        self.update(caller, |account, now| {
            (account.held, account.served) = (account.held + amount, now);
        });
    }

    /// Keeps the queue in step with a change to an account, and forgets an idle caller.
    fn update<T>(
        &mut self,
        caller: &CallerKey,
        change: impl FnOnce(&mut Account<W>, u64) -> T,
    ) -> T {
        self.sequence += 1;
        let account = self.accounts.entry(caller.clone()).or_insert(Account {
            held: 0,
            served: self.sequence,
            requests: BTreeMap::new(),
        });
        self.queue.remove(&account.rank());
        let outcome = change(account, self.sequence);
        if !account.requests.is_empty() {
            self.queue.insert(account.rank(), caller.clone());
        } else if account.held == 0 {
            self.accounts.remove(caller);
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn user(number: usize) -> CallerKey {
        CallerKey::User(number.to_string().into())
    }

    #[derive(Debug, Clone)]
    enum Step {
        Ask { caller: usize, amount: u64 },
        Grow(Index, u64),
        Release(Index),
        Withdraw(Index),
    }

    fn steps() -> impl Strategy<Value = Vec<Step>> {
        let step = prop_oneof![
            5 => (0..5usize, 1..5u64).prop_map(|(caller, amount)| Step::Ask { caller, amount }),
            1 => (any::<Index>(), 1..3u64).prop_map(|(grant, more)| Step::Grow(grant, more)),
            3 => any::<Index>().prop_map(Step::Release),
            1 => any::<Index>().prop_map(Step::Withdraw),
        ];
        prop::collection::vec(step, 0..80)
    }

    /// A scheduler, and its own record of what was granted and what waits.
    struct Model {
        scheduler: Scheduler<usize>,
        capacity: u64,
        per_caller: u64,
        grants: Vec<(usize, u64)>,
        waiting: Vec<(usize, u64, RequestId)>,
    }

    impl Model {
        fn held_by(&self, caller: usize) -> u64 {
            let own = self.grants.iter().filter(|grant| grant.0 == caller);
            own.map(|grant| grant.1).sum()
        }

        fn free(&self) -> u64 {
            let held = self.grants.iter().map(|grant| grant.1).sum();
            self.capacity.checked_sub(held).expect("over capacity")
        }

        fn check_share(&self, caller: usize) {
            let permits = self.grants.iter().filter(|grant| grant.0 == caller);
            let limit = self.free().min(self.per_caller);
            assert!(permits.count() == 1 || self.held_by(caller) <= limit);
        }

        fn record(&mut self, caller: usize, amount: u64) {
            let held = self.held_by(caller);
            let passed_over = |other: &(usize, u64, RequestId)| self.held_by(other.0) < held;
            assert!(!self.waiting.iter().any(passed_over));
            self.grants.push((caller, amount));
            self.check_share(caller);
        }

        fn take(&mut self, step: Step) {
            match step {
                Step::Ask { caller, amount } if self.scheduler.try_grant(&user(caller), amount) => {
                    assert!(self.waiting.iter().all(|request| request.0 != caller));
                    self.record(caller, amount);
                }
                Step::Ask { caller, amount } => {
                    let request = self.scheduler.enqueue(&user(caller), amount, caller);
                    self.waiting.push((caller, amount, request));
                }
                Step::Grow(index, more) if !self.grants.is_empty() => {
                    let (caller, own) = *index.get(&self.grants);
                    if self.scheduler.try_grow(&user(caller), own, more) {
                        index.get_mut(&mut self.grants).1 += more;
                        self.check_share(caller);
                    }
                }
                Step::Release(index) if !self.grants.is_empty() => {
                    let (caller, amount) = self.grants.remove(index.index(self.grants.len()));
                    self.scheduler.release(&user(caller), amount);
                }
                Step::Withdraw(index) if !self.waiting.is_empty() => {
                    let (caller, _, request) = self.waiting.remove(index.index(self.waiting.len()));
                    self.scheduler.withdraw(&user(caller), request);
                }
                _ => {}
            }
            self.serve();
        }

        fn serve(&mut self) {
            while let Some((_, amount, caller)) = self.scheduler.grant_next() {
                let oldest = self.waiting.iter().position(|request| request.0 == caller);
                assert_eq!(self.waiting.remove(oldest.unwrap()).1, amount);
                self.record(caller, amount);
            }
            // Newcomers wait only while one of them asks for more than is free.
            let newcomers = self.waiting.iter().filter(|w| self.held_by(w.0) == 0);
            let largest = newcomers.map(|request| request.1).max();
            assert!(largest.is_none_or(|amount| amount > self.free()));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn the_rules_hold_and_every_request_is_served(
            capacity in 4..24u64, per_caller in 1..16u64, steps in steps(),
        ) {
            let scheduler = Scheduler::new(capacity, per_caller);
            let mut model = Model { scheduler, capacity, per_caller, grants: vec![], waiting: vec![] };
            steps.into_iter().for_each(|step| model.take(step));
            while let Some((caller, amount)) = model.grants.pop() {
                model.scheduler.release(&user(caller), amount);
                model.serve();
            }
            prop_assert!(model.waiting.is_empty());
            prop_assert_eq!(model.scheduler.free, capacity);
            prop_assert!(model.scheduler.accounts.is_empty() && model.scheduler.queue.is_empty());
        }

        #[test]
        fn callers_take_turns_however_much_each_has_queued(
            backlogs in prop::collection::vec(1..12usize, 1..6),
        ) {
            let mut scheduler = Scheduler::new(1, u64::MAX);
            for (caller, backlog) in backlogs.iter().enumerate() {
                for _ in 0..*backlog {
                    scheduler.enqueue(&user(caller), 1, caller);
                }
            }
            let mut served = Vec::new();
            while let Some((key, amount, caller)) = scheduler.grant_next() {
                served.push(caller);
                scheduler.release(&key, amount);
            }
            let backlogs = &backlogs;
            let round = |round| (0..backlogs.len()).filter(move |caller| backlogs[*caller] > round);
            prop_assert_eq!(served, (0..12).flat_map(round).collect::<Vec<_>>());
        }
    }

    #[test]
    fn each_greedy_caller_gets_half_of_what_is_left_and_the_local_user_all() {
        let greedy = |scheduler: &mut Scheduler<()>, caller| {
            (0..).find(|_| !scheduler.try_grant(&caller, 1)).unwrap()
        };
        let mut scheduler = Scheduler::new(16, u64::MAX);
        let shares = [0, 1, 2, 3, 4, 5].map(|caller| greedy(&mut scheduler, user(caller)));
        assert_eq!(shares, [8, 4, 2, 1, 1, 0]);
        assert_eq!(greedy(&mut Scheduler::new(16, 2), CallerKey::Local), 16);
    }
}
