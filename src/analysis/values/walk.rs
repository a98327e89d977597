//! The state of the interpreter. The files that add methods to `Walk` share only the types here.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::BuiltIn;

use super::fact::Fact;
use super::interval::Interval;
use super::launch::{KnownLaunch, LaunchSizes};
use super::notes::Notes;
use super::outline::Outline;
use super::registers::ValueNames;
use super::state::State;
use crate::analysis::{Analysis, Cfg};
use crate::ir::{Function, Module};

/// One run of the interpreter, from some roots through all that they call.
pub struct Walk<'a, 'm> {
    pub analysis: &'a Analysis<'m>,
    pub module: &'m Module,
    pub launch: Option<&'a KnownLaunch<'a>>,
    pub names: ValueNames,
    pub state: State,
    /// The fixed memories met so far. A pointer's fact refers to one by its index here.
    pub memories: Vec<FixedMemory>,
    pub calls: Calls,
    pub frame: Activation<'a>,
    /// How much more the condition being assumed may narrow.
    pub effort: Option<u32>,
}

/// One walk of one function.
pub struct Activation<'a> {
    pub function: &'a Function,
    pub cfg: &'a Cfg,
    pub outline: Rc<Outline>,
    pub geometry: LaunchSizes,
    /// By block and edge: `None` if the edge is not taken, or else what it gives each phi.
    pub arrivals: Vec<Vec<Option<Box<[Fact]>>>>,
    pub assumed: FxHashMap<usize, Assumed>,
    pub returned: Option<Fact>,
    pub notes: Notes,
}

impl<'a> Activation<'a> {
    pub fn new(function: &'a Function, cfg: &'a Cfg, outline: Rc<Outline>, geometry: LaunchSizes) -> Self {
        Self {
            function,
            cfg,
            outline,
            geometry,
            arrivals: cfg.predecessors.iter().map(|edges| vec![None; edges.len()]).collect(),
            assumed: FxHashMap::default(),
            returned: None,
            notes: Notes::new(function),
        }
    }

    pub fn is_taken(&self, block: usize, edge: usize) -> bool {
        self.arrivals[block][edge].is_some()
    }

    pub fn arrival(&self, block: usize, edge: usize, phi: usize) -> Option<Fact> {
        Some(self.arrivals[block][edge].as_ref()?[phi])
    }
}

/// All that the walk of a function depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CallContext {
    pub function: usize,
    pub geometry: LaunchSizes,
    pub arguments: SmallVec<[Fact; 4]>,
}

/// What is known of the module's functions so far. The vectors of options and flags are indexed by function.
pub struct Calls {
    /// The outlines made so far. The inner `None` is for a function that cannot be walked.
    pub outlines: Vec<Option<Option<Rc<Outline>>>>,
    pub notes: Vec<Option<Notes>>,
    /// What each walk returned, and whether it took notes.
    pub walked: FxHashMap<CallContext, (Option<Fact>, bool)>,
    /// Whether a function has been or will be walked knowing nothing.
    pub is_general: Vec<bool>,
    /// Whether a function may return 0 to an item that has halted.
    pub may_halt: Vec<bool>,
    /// The functions that are still to be walked knowing nothing.
    pub pending: Vec<usize>,
    /// The call stack.
    pub active: Vec<usize>,
    /// How many more words may be walked a second time.
    pub budget: usize,
}

impl Calls {
    /// Schedules a walk of the function that knows nothing of its arguments.
    pub fn generalise(&mut self, function: usize) {
        if !std::mem::replace(&mut self.is_general[function], true) {
            self.pending.push(function);
        }
    }
}

/// Memory that does not change during a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FixedMemory {
    /// A constant that holds nothing but integers of this interval.
    Table(Interval),
    /// A built-in variable, with the width of a lane.
    BuiltIn(BuiltIn, u32),
    /// The kernel's by-value argument at this position.
    Argument(usize),
}

/// What is assumed of a header's phis. It is kept while outer loops settle, so that the work does not multiply.
#[derive(Default)]
pub struct Assumed {
    pub facts: Vec<Fact>,
    pub widenings: u32,
}

/// Through how many instructions a new condition reaches the values that were computed before it.
pub const REACH: u32 = 6;
