//! Read-only facts about a module. Nothing here recurses on the module's structure without a small bound.

mod call_graph;
mod cfg;
mod derivation;
mod dominators;
mod doom;
mod graph;
mod halting;
mod helpers;
mod inputs;
mod locations;
mod origins;
mod poison;
mod range;
mod slice;
mod source;
mod unswitching;
mod variables;

pub use call_graph::CallGraph;
pub use cfg::Cfg;
pub use derivation::{Derivation, Narrowing};
pub use dominators::Dominators;
pub use halting::{Halting, Stops, Treatment};
pub use locations::Locations;
pub use origins::{Demand, Origin, Origins};
pub use poison::{Decisive, Poison, Spread};
pub use range::Range;
pub use source::{Extent, Holder, Source};
pub use variables::Variables;

use crate::ir::{Function, Id, Module};

/// What every pass needs to know.
pub struct Analysis<'m> {
    pub module: &'m Module,
    pub calls: CallGraph,
    pub variables: Variables,
    pub origins: Origins,
    cfgs: Vec<Cfg>,
    helpers: Vec<bool>,
}

impl<'m> Analysis<'m> {
    pub fn new(module: &'m Module) -> Self {
        let cfgs: Vec<_> = module.functions().iter().map(|function| Cfg::new(module, function)).collect();
        let mut analysis = Self {
            module,
            calls: CallGraph::new(module),
            variables: Variables::new(module, &cfgs),
            origins: Origins::empty(),
            helpers: module.functions().iter().map(|function| helpers::is_helper(module, function)).collect(),
            cfgs,
        };
        analysis.origins = Origins::new(&analysis);
        analysis
    }

    pub fn cfg(&self, function: &Function) -> &Cfg {
        &self.cfgs[function.index]
    }

    /// Whether a producer wrote the function to stand for an LLVM intrinsic.
    pub fn is_helper(&self, function: Id) -> bool {
        self.module.function(function).is_some_and(|function| self.helpers[function.index])
    }
}
