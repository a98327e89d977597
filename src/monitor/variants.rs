//! Chooses the build for a launch: a variant without the tests that this launch cannot fail, if one is worth making.
//!
//! An analysis remembers what it assumed, so a like launch costs a comparison. Once a kernel has had its share of
//! analyses, each further one assumes less, until one covers whatever keeps changing.

use std::cell::RefCell;
use std::io::Write;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use crate::analysis::{Fact, LaunchInput};
use crate::checks::CheckSet;
use crate::passes::instrument::RequiredTests;

const MOST_VARIANTS: usize = 4;

/// A kernel gets so many exact analyses, of so many words in all, and then as many loosened ones.
const MOST_ANALYSES: usize = 16;
const MOST_ANALYSED_WORDS: usize = 1 << 22;

/// The work, as `LaunchRequest::work` counts it, that pays for the first variant of a module of up to as many words.
/// Each further variant is dearer.
const PRICE: u64 = 1 << 14;
const PRICE_RISE: u64 = 16;

/// `eager` makes variants free, to test the proofs on small launches. `log` tells of each analysis and build.
static SWITCHES: LazyLock<String> = LazyLock::new(|| std::env::var("SPIRV_SAN_VARIANTS").unwrap_or_default());

fn is_on(switch: &str) -> bool {
    SWITCHES.split(',').any(|given| given == switch)
}

pub fn log(line: impl FnOnce() -> String) {
    if is_on("log") {
        let _ = writeln!(std::io::stderr(), "spirv-san: {}", line());
    }
}

/// What it takes to make variants of one kernel.
pub trait Maker {
    type Build;

    /// `None` if the launch needs every test that the kernel has.
    fn prove(&self, ask: &dyn Fn(LaunchInput) -> Fact) -> Option<RequiredTests>;

    fn build(&self, needed: &RequiredTests) -> Option<Self::Build>;
}

pub struct Variants<Build> {
    module_words: usize,
    /// The work of all launches so far.
    work: u64,
    proofs: Vec<Proof>,
    built: Vec<Attempt<Build>>,
    pub sized: Vec<SizedBuild<Build>>,
}

/// A build with all the tests of some checks, for groups of one size. See `large_groups.rs`.
pub struct SizedBuild<Build> {
    pub checks: CheckSet,
    pub size: [u64; 3],
    /// `None` if the build failed. It is not tried again.
    pub build: Option<Arc<Build>>,
}

struct Attempt<Build> {
    tests: RequiredTests,
    /// `None` if the build failed. It is not tried again.
    build: Option<Arc<Build>>,
}

struct Proof {
    assumed: FxHashMap<LaunchInput, Fact>,
    needed: Option<RequiredTests>,
    /// The work of the launches that the proof covers, counted until a variant has just the tests that they need.
    work: u64,
    /// The variant with the fewest tests among those that have all that it needs.
    best: Option<usize>,
}

impl<Build> Variants<Build> {
    pub fn new(module_words: usize) -> Self {
        Self { module_words, work: 0, proofs: Vec::new(), built: Vec::new(), sized: Vec::new() }
    }

    /// `None` for the build with all the tests.
    pub fn choose(
        &mut self,
        maker: &impl Maker<Build = Build>,
        work: u64,
        ask: &dyn Fn(LaunchInput) -> Fact,
    ) -> Option<Arc<Build>> {
        self.work = self.work.saturating_add(work);
        if self.work < self.price(0) {
            return None;
        }
        let holds = |proof: &Proof| proof.assumed.iter().all(|(&input, fact)| fact.covers(ask(input)));
        let number = self.proofs.iter().position(holds).or_else(|| self.analyse(maker, ask))?;
        let price = self.price(self.built.len());
        let proof = &mut self.proofs[number];
        let needed = proof.needed.as_ref()?;
        let is_served = proof.best.is_some_and(|best| self.built[best].tests.count() == needed.count());
        if !is_served && self.built.len() < MOST_VARIANTS {
            proof.work = proof.work.saturating_add(work);
            if proof.work >= price {
                self.built.push(Attempt { tests: needed.clone(), build: maker.build(needed).map(Arc::new) });
                for proof in &mut self.proofs {
                    proof.best = best(&self.built, proof.needed.as_ref());
                }
            }
        }
        self.built[self.proofs[number].best?].build.clone()
    }

    fn price(&self, built: usize) -> u64 {
        if is_on("eager") { 0 } else { PRICE.max(self.module_words as u64) * PRICE_RISE.pow(built as u32) }
    }

    fn analyse(&mut self, maker: &impl Maker, ask: &dyn Fn(LaunchInput) -> Fact) -> Option<usize> {
        let share = (MOST_ANALYSED_WORDS / self.module_words.max(1)).clamp(2, MOST_ANALYSES);
        if self.proofs.len() >= 2 * share {
            return None;
        }
        let latest = if self.proofs.len() >= share { self.proofs.last() } else { None };
        let assumed = RefCell::new(FxHashMap::default());
        let needed = maker.prove(&|input| {
            let earlier = latest.and_then(|latest| latest.assumed.get(&input));
            let answer = || earlier.map_or_else(|| ask(input), |earlier| earlier.loosened(ask(input)));
            *assumed.borrow_mut().entry(input).or_insert_with(answer)
        });
        let best = best(&self.built, needed.as_ref());
        self.proofs.push(Proof { assumed: assumed.into_inner(), needed, work: 0, best });
        Some(self.proofs.len() - 1)
    }
}

fn best<T>(built: &[Attempt<T>], needed: Option<&RequiredTests>) -> Option<usize> {
    let needed = needed?;
    (0..built.len())
        .filter(|&variant| needed.is_within(&built[variant].tests))
        .min_by_key(|&variant| built[variant].tests.count())
}
