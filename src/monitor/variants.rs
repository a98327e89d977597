//! Chooses among the builds of one kernel, and decides when another is worth making.
//!
//! A launch that no build serves gets a quick one, with only the tests that it can fail. A thorough build follows once
//! the launches have done enough work to pay for it. Work is counted in steps: instructions of unoptimised code, each of
//! which takes about a nanosecond.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::arguments::LaunchRequest;
use super::build::Build;
use super::fallback::Obstacle;
use super::maker::{Maker, Order};
use super::proofs::{Ask, Proofs};
use super::switches::is_eager;
use super::toolchain::Toolchain;
use crate::analysis::Steps;
use crate::passes::instrument::{Effort, RequiredTests};

/// The work that pays for a kernel's first thorough build. Its tests add the square of their number, times the second
/// figure, since compilers' time grows faster than the code.
const PRICE: u64 = 1 << 25;
const PRICE_FOR_TESTS: u64 = 1 << 21;
/// Each further one that is tailored to some launches is dearer, and a kernel has only so many.
const PRICE_RISE: u64 = 16;
const MOST_TAILORED: usize = 4;

/// Of a kernel with all its tests, this many are assumed.
const USUAL_TESTS: usize = 64;

/// A program may be far ahead of the device. After so many launches, loops of unknown length count as long unless
/// one launch has ended and been timed.
const MOST_UNTIMED_LAUNCHES: u64 = 32;

const MOST_GROUP_SIZES: usize = 16;

type Outcome<Binary> = Result<Arc<Build<Binary>>, Obstacle>;

pub struct Variants<Binary> {
    proofs: Proofs,
    /// One for each proof.
    accounts: Vec<Account>,
    attempts: Vec<Attempt<Binary>>,
    tailored: usize,
}

/// About the launches that one proof covers.
#[derive(Default)]
struct Account {
    work: u64,
    /// The best attempt that has all the tests that they need.
    served_by: Option<usize>,
    /// Whether a thorough build with just those tests has been tried.
    is_settled: bool,
}

/// A build that has failed is not tried again.
struct Attempt<Binary> {
    order: Order,
    outcome: Outcome<Binary>,
    /// Of the launches that a quick build has served.
    work: u64,
    launches: u64,
}

impl Order {
    fn new(tests: RequiredTests, effort: Effort) -> Self {
        Order { tests, effort, group_size: None }
    }
}

impl<Binary> Variants<Binary> {
    pub fn new(module_words: usize) -> Self {
        Self { proofs: Proofs::new(module_words), accounts: Vec::new(), attempts: Vec::new(), tailored: 0 }
    }

    /// The thorough build with all tests, which is the only one of a program whose kernels must share a build.
    pub fn whole(&mut self, maker: &Maker<'_, impl Toolchain<Binary = Binary>>) -> Outcome<Binary> {
        self.make(maker, Order::new(RequiredTests::All, Effort::Thorough))
    }

    pub fn has_only_failed(&self) -> bool {
        !self.attempts.is_empty() && self.attempts.iter().all(|attempt| attempt.outcome.is_err())
    }

    pub fn for_group_size(
        &mut self,
        maker: &Maker<'_, impl Toolchain<Binary = Binary>>,
        size: [u64; 3],
    ) -> Outcome<Binary> {
        let order = Order { tests: RequiredTests::All, effort: Effort::Thorough, group_size: Some(size) };
        let others = self.attempts.iter().filter(|it| it.order.group_size.is_some_and(|other| other != size));
        if others.count() >= MOST_GROUP_SIZES {
            return Err(Obstacle::Refused("it has been built for too many sizes of group".into()));
        }
        self.make(maker, order)
    }

    pub fn for_launch(
        &mut self,
        maker: &Maker<'_, impl Toolchain<Binary = Binary>>,
        request: &LaunchRequest<'_>,
        ask: Ask<'_>,
    ) -> Outcome<Binary> {
        let proof = self.proofs.covering(maker, ask);
        if proof == self.accounts.len() {
            self.accounts.push(Account::default());
            self.review();
            self.load_tailored(maker, proof);
        }
        let steps = self.proofs.all[proof].steps;
        let work =
            request.work(if steps.has_open_loop && maker.can_wait_for_times() { Steps::default() } else { steps });
        if !self.accounts[proof].is_settled {
            self.save_for_tailored(maker, proof, work);
        }
        if self.accounts[proof].served_by.is_none() {
            self.serve_quickly(maker, proof)?;
        }
        let attempt = self.serving(proof);
        if attempt.order.effort == Effort::Quick && attempt.has_earned_more(work, steps.has_open_loop) {
            let order = Order::new(attempt.order.tests.clone(), Effort::Thorough);
            // After a failure the quick build stays.
            let _ = self.make(maker, order);
        }
        self.serving(proof).outcome.clone()
    }

    fn serving(&mut self, proof: usize) -> &mut Attempt<Binary> {
        &mut self.attempts[self.accounts[proof].served_by.expect("a build that was made for a proof serves it")]
    }

    /// A thorough build that an earlier run has paid for is free.
    fn load_tailored(&mut self, maker: &Maker<'_, impl Toolchain<Binary = Binary>>, proof: usize) {
        let order = Order::new(self.proofs.all[proof].needed.clone(), Effort::Thorough);
        if !self.accounts[proof].is_settled
            && let Some(build) = maker.load(&order)
        {
            self.add(order, Ok(Arc::new(build)));
        }
    }

    /// Counts a launch towards a thorough build with just the tests of its proof, and makes that once it is paid for.
    fn save_for_tailored(&mut self, maker: &Maker<'_, impl Toolchain<Binary = Binary>>, proof: usize, work: u64) {
        let needed = &self.proofs.all[proof].needed;
        let saved = &mut self.accounts[proof].work;
        *saved = saved.saturating_add(work);
        if !maker.is_idle(needed) {
            if self.tailored == MOST_TAILORED
                || *saved < price_of(needed).saturating_mul(PRICE_RISE.pow(self.tailored as u32))
            {
                return;
            }
            self.tailored += 1;
        }
        // After a failure the launches get another build.
        let _ = self.make(maker, Order::new(needed.clone(), Effort::Thorough));
    }

    /// Makes a build for launches that have none. Launches may keep changing, so the second has the first one's tests
    /// too, and the third has all.
    fn serve_quickly(&mut self, maker: &Maker<'_, impl Toolchain<Binary = Binary>>, proof: usize) -> Outcome<Binary> {
        let needed = &self.proofs.all[proof].needed;
        let earlier: Vec<_> = self.attempts.iter().filter(|attempt| attempt.order.effort == Effort::Quick).collect();
        if earlier.iter().any(|attempt| attempt.outcome.is_err()) {
            return self.whole(maker);
        }
        let tests = match earlier[..] {
            [] => needed.clone(),
            [first] => needed.union(&first.order.tests),
            _ => RequiredTests::All,
        };
        self.make(maker, Order::new(tests, Effort::Quick)).or_else(|_| self.whole(maker))
    }

    fn make(&mut self, maker: &Maker<'_, impl Toolchain<Binary = Binary>>, order: Order) -> Outcome<Binary> {
        if let Some(known) = self.attempts.iter().find(|attempt| attempt.order == order) {
            return known.outcome.clone();
        }
        let outcome = maker.make(&order).map(Arc::new);
        // A launch from elsewhere may build what a callback could not.
        if !matches!(outcome, Err(Obstacle::InCallback)) {
            self.add(order, outcome.clone());
        }
        outcome
    }

    fn add(&mut self, order: Order, outcome: Outcome<Binary>) {
        self.attempts.push(Attempt { order, outcome, work: 0, launches: 0 });
        self.review();
    }

    /// Finds the best build for each proof: a thorough one if there is any, and then the one with the fewest tests.
    fn review(&mut self) {
        let general = || self.attempts.iter().enumerate().filter(|(_, attempt)| attempt.order.group_size.is_none());
        for (account, proof) in self.accounts.iter_mut().zip(&self.proofs.all) {
            let serving = general().filter(|(_, it)| it.outcome.is_ok() && proof.needed.is_within(&it.order.tests));
            let rank = |order: &Order| (order.effort == Effort::Quick, order.tests.count().unwrap_or(usize::MAX));
            account.served_by = serving.min_by_key(|(_, attempt)| rank(&attempt.order)).map(|(number, _)| number);
            account.is_settled =
                general().any(|(_, it)| it.order.effort == Effort::Thorough && it.order.tests == proof.needed);
        }
    }
}

impl<Binary> Attempt<Binary> {
    /// Counts a launch of a quick build, and says whether it is time for a thorough one with the same tests.
    fn has_earned_more(&mut self, work: u64, has_open_loop: bool) -> bool {
        self.work = self.work.saturating_add(work);
        self.launches += 1;
        let Ok(build) = &self.outcome else { return false };
        let timed = build.nanoseconds();
        let is_unknown = build.is_timed && has_open_loop && timed == 0;
        self.work.max(timed) >= price_of(&self.order.tests)
            || (is_unknown && self.launches > MOST_UNTIMED_LAUNCHES)
            || build.wants_better.load(Ordering::Relaxed)
    }
}

fn price_of(tests: &RequiredTests) -> u64 {
    let tests = tests.count().unwrap_or(USUAL_TESTS) as u64;
    if is_eager() { 0 } else { PRICE.saturating_add(PRICE_FOR_TESTS.saturating_mul(tests * tests)) }
}
