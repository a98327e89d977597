//! Which function calls which. Functions are identified by their index in `Module::functions`.
//!
//! A call through a pointer counts as a call to each function that has a pointer constant and a fitting signature.

use std::sync::Arc;

use super::graph::{self, Edges, Graph};
use crate::ir::{Function, Id, Inst, Module, Type};

/// How many kernels a site names. The bound keeps the site table linear in the module's size.
const NAMED_KERNELS: usize = 16;

/// How many functions one call through a pointer may stand for. Each costs a comparison and a call there.
const MOST_TARGETS: usize = 128;

pub struct CallGraph {
    callees: Graph,
    callers: Graph,
    roles: Vec<Role>,
    /// The constants that point to functions, each with the index of its function.
    pointers: Vec<(Id, usize)>,
}

/// A function that a call through a pointer may run.
#[derive(Clone, Copy)]
pub struct IndirectCallee<'m> {
    pub function: &'m Function,
    /// A constant that points to the function.
    pub pointer: Id,
}

#[derive(Clone, Copy, Default)]
struct Role {
    entry: bool,
    kernel_body: bool,
    exported: bool,
    address_taken: bool,
}

/// The functions that some code names.
#[derive(Default)]
struct Mentions {
    /// In ascending order.
    called: Edges,
    /// Those whose address it takes.
    taken: Edges,
}

impl Mentions {
    fn among<'m>(module: &'m Module, pointers: &[(Id, usize)], insts: impl Iterator<Item = Inst<'m>>) -> Self {
        let index_of = |id: Id| module.function(id).map(|function| function.index);
        let mut found = Self::default();
        for inst in insts {
            if inst.may_take_function() {
                found.taken.extend(module.uses(inst.unwrapped()).iter().filter_map(|operand| index_of(operand.id)));
            }
            if let Some(callee) = inst.as_call().and_then(|call| index_of(call.callee.id)) {
                found.called.push(callee);
            } else if inst.as_indirect_call().is_some() {
                found.called.extend(targets(module, pointers, inst).iter().map(|target| target.function.index));
            }
        }
        found.called.sort_unstable();
        found.called.dedup();
        found
    }
}

/// The indices of the functions that are marked.
pub fn marked(marks: &[bool]) -> impl Iterator<Item = usize> {
    (0..marks.len()).filter(|&function| marks[function])
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let mut roles = vec![Role::default(); module.functions().len()];
        let index_of = |id: Id| module.function(id).map(|function| function.index);
        let pointers = function_pointers(module);
        let mut mentions =
            module.map_functions(|it| Mentions::among(module, &pointers, module.insts(it.range.clone())));
        let callees = Graph::new(mentions.iter().map(|found| found.called.iter().copied()));
        mentions.push(Mentions::among(module, &pointers, module.outside_functions()));
        for &function in mentions.iter().flat_map(|found| &found.taken) {
            roles[function].address_taken = true;
        }
        for function in module.functions() {
            roles[function.index].exported = module.linkage(function.id).is_some_and(|linkage| !linkage.imported);
        }
        for entry in module.entry_points() {
            let Some(index) = index_of(entry.function) else { continue };
            roles[index].entry = true;
            if let [callee] = callees[index] {
                let name = module.name(module.functions()[callee].id).unwrap_or_default();
                roles[callee].kernel_body |= name.trim_start_matches("__clang_ocl_kern_imp_") == entry.name;
            }
        }
        Self { callers: callees.reversed(), callees, roles, pointers }
    }

    /// The functions of this module that an instruction may call through a pointer.
    pub fn targets<'m>(&self, module: &'m Module, inst: Inst<'_>) -> Vec<IndirectCallee<'m>> {
        targets(module, &self.pointers, inst)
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

    /// Marks these functions, and all that call them directly or indirectly.
    pub fn with_callers(&self, functions: impl IntoIterator<Item = usize>) -> Vec<bool> {
        graph::reachable(self.roles.len(), functions, |function| self.callers[function].iter().copied())
    }

    /// Marks these functions, and all that they call directly or indirectly.
    pub fn with_callees(&self, functions: impl IntoIterator<Item = usize>) -> Vec<bool> {
        graph::reachable(self.roles.len(), functions, |function| self.callees[function].iter().copied())
    }

    /// Orders the functions so that each comes after all that call it. Those in or below a cycle are left out.
    pub fn callers_first(&self) -> Vec<usize> {
        let mut waiting: Vec<_> = self.callers.iter().map(<[usize]>::len).collect();
        let mut order: Vec<_> = (0..waiting.len()).filter(|&function| waiting[function] == 0).collect();
        let mut next = 0;
        while let Some(&function) = order.get(next) {
            next += 1;
            for &callee in &self.callees[function] {
                waiting[callee] -= 1;
                if waiting[callee] == 0 {
                    order.push(callee);
                }
            }
        }
        order
    }

    /// For each function, the names of the kernels that reach it; `...` stands for more.
    pub fn kernel_names(&self, module: &Module) -> Vec<Arc<[Arc<str>]>> {
        let mut names = vec![Vec::<Arc<str>>::new(); self.roles.len()];
        let mut last_visitor = vec![usize::MAX; self.roles.len()];
        let more: Arc<str> = "...".into();
        for (visitor, entry) in module.entry_points().iter().enumerate() {
            let name: Arc<str> = entry.name.as_str().into();
            let Some(kernel) = module.function(entry.function) else { continue };
            let mut pending = vec![kernel.index];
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

/// Finds one pointer constant for each function that has any, is defined and is no kernel.
fn function_pointers(module: &Module) -> Vec<(Id, usize)> {
    let mut pointers = Vec::new();
    for inst in module.preamble() {
        let Some(function) = inst.as_function_pointer().and_then(|id| module.function(id)) else { continue };
        let Some(pointer) = inst.result() else { continue };
        if function.is_defined() && module.entry_points().iter().all(|entry| entry.function != function.id) {
            pointers.push((pointer, function.index));
        }
    }
    pointers.sort_by_cached_key(|&(_, function)| function);
    pointers.dedup_by_key(|&mut (_, function)| function);
    pointers
}

fn targets<'m>(module: &'m Module, pointers: &[(Id, usize)], inst: Inst<'_>) -> Vec<IndirectCallee<'m>> {
    let (Some(call), Some(returns)) = (inst.as_indirect_call(), inst.result_type()) else { return Vec::new() };
    // Producers guess what a pointer points to, and may guess differently for a call and for its callee.
    let is_alike = |one: Id, other: Id| match (module.ty(one), module.ty(other)) {
        (Type::Pointer { class, .. }, Type::Pointer { class: other_class, .. }) => class == other_class,
        _ => one == other,
    };
    let takes = |(&param, arg): (&Id, Id)| {
        module.type_of(param).zip(module.type_of(arg)).is_some_and(|(param, arg)| is_alike(param, arg))
    };
    let fits = |target: &IndirectCallee<'_>| {
        let params = &target.function.params;
        is_alike(target.function.return_type, returns)
            && params.len() == call.args().count()
            && params.iter().zip(call.args()).all(takes)
    };
    let all = pointers.iter().map(|&(pointer, index)| IndirectCallee { function: &module.functions()[index], pointer });
    all.filter(fits).take(MOST_TARGETS).collect()
}
