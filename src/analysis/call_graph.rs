//! Who calls whom. Functions go by their place in the module.

use std::sync::Arc;

use spirv::Op;

use super::graph::{self, Edges};
use crate::ir::{Function, Id, Module};

/// How many kernels a site names. The bound keeps the site table linear in the module's size.
const NAMED_KERNELS: usize = 16;

pub struct CallGraph {
    callees: Vec<Edges>,
    callers: Vec<Edges>,
    roles: Vec<Role>,
}

#[derive(Clone, Copy, Default)]
struct Role {
    entry: bool,
    kernel_body: bool,
    exported: bool,
    address_taken: bool,
}

/// The places of the functions that are marked.
pub fn marked(marks: &[bool]) -> impl Iterator<Item = usize> {
    (0..marks.len()).filter(|&function| marks[function])
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let mut roles = vec![Role::default(); module.functions().len()];
        let mut callees = vec![Edges::new(); roles.len()];
        let index_of = |id: Id| module.function(id).map(|function| function.index);
        for inst in module.preamble().chain(module.insts(module.preamble_end()..module.words().len())) {
            if inst.may_take_function() {
                let named = module.uses(inst.unwrapped()).into_iter().filter_map(|operand| index_of(operand.id));
                named.for_each(|function| roles[function].address_taken = true);
            }
        }
        for function in module.functions() {
            let calls = module.insts(function.range.clone()).filter(|inst| inst.op() == Op::FunctionCall);
            let called = &mut callees[function.index];
            called.extend(calls.filter_map(|inst| index_of(inst.as_call()?.callee.id)));
            called.sort_unstable();
            called.dedup();
            roles[function.index].exported = module.linkage(function.id).is_some_and(|linkage| !linkage.imported);
        }
        for entry in module.entry_points() {
            let Some(index) = index_of(entry.function) else { continue };
            roles[index].entry = true;
            if let &[callee] = callees[index].as_slice() {
                let name = module.name(module.functions()[callee].id).unwrap_or_default();
                roles[callee].kernel_body |= name.trim_start_matches("__clang_ocl_kern_imp_") == entry.name;
            }
        }
        Self { callers: graph::reversed(&callees), callees, roles }
    }

    pub fn is_entry(&self, function: &Function) -> bool {
        self.roles[function.index].entry
    }

    /// Whether the function is an entry point, or holds the code of one that only calls it.
    pub fn is_kernel(&self, function: &Function) -> bool {
        self.is_entry(function) || self.roles[function.index].kernel_body
    }

    pub fn is_address_taken(&self, function: &Function) -> bool {
        self.roles[function.index].address_taken
    }

    /// Whether anything but a call in this module may run the function.
    pub fn has_other_callers(&self, function: &Function) -> bool {
        let role = self.roles[function.index];
        role.entry || role.exported || role.address_taken
    }

    pub fn callers(&self, function: usize) -> &[usize] {
        &self.callers[function]
    }

    pub fn callees(&self, function: usize) -> &[usize] {
        &self.callees[function]
    }

    pub fn with_callers(&self, functions: impl IntoIterator<Item = usize>) -> Vec<bool> {
        graph::reachable(self.roles.len(), functions, |function| self.callers[function].iter().copied())
    }

    pub fn with_callees(&self, functions: impl IntoIterator<Item = usize>) -> Vec<bool> {
        graph::reachable(self.roles.len(), functions, |function| self.callees[function].iter().copied())
    }

    /// For each function, the names of the kernels that reach it; `...` stands for more.
    pub fn kernel_names(&self, module: &Module) -> Vec<Arc<[Arc<str>]>> {
        let mut names = vec![Vec::<Arc<str>>::new(); self.roles.len()];
        let mut last_visitor = vec![usize::MAX; self.roles.len()];
        let more: Arc<str> = "...".into();
        for (visitor, entry) in module.entry_points().iter().enumerate() {
            let name: Arc<str> = entry.name.as_str().into();
            let mut pending: Vec<_> =
                module.function(entry.function).map(|function| function.index).into_iter().collect();
            while let Some(function) = pending.pop() {
                let known = names[function].len();
                if std::mem::replace(&mut last_visitor[function], visitor) != visitor && known <= NAMED_KERNELS {
                    names[function].push(if known < NAMED_KERNELS { name.clone() } else { more.clone() });
                    pending.extend(&self.callees[function]);
                }
            }
        }
        names.into_iter().map(Arc::from).collect()
    }
}
