//! Gives PoCL only the shapes of kernel that it compiles right.
//!
//! PoCL runs a group's items one after another, from barrier to barrier. Release 7.1 goes wrong on barriers in branches
//! and loops, repeats loads on the far side of a barrier, and adds barriers of its own to the loops that all items run
//! alike. Any change of shape moves which kernels it gets wrong, so a checked kernel gets one of two fixed shapes:
//!
//! - With barriers or group operations, it runs in stages, and no branch leads round a barrier (`edit/stages.rs`).
//! - Without, it starts with a return that no item takes, after which no loop looks alike for all.

use rustc_hash::FxHashSet;
use spirv::Op;

use crate::abi::SiteTable;
use crate::analysis::{Analysis, CallGraph, Cfg, Gathering, Stages, marked};
use crate::edit::{Body, Editor, without_debug};
use crate::error::Result;
use crate::ir::{Exit, Function, GroupScope, Id, Inst, Module, Type};
use crate::runtime::Library;

/// Each pass inlines one level of calls. Past these bounds a kernel keeps its shape.
const MOST_LEVELS: usize = 64;
const MOST_WORDS: usize = 1 << 20;

/// How likely it is that PoCL builds the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pocl {
    No,
    /// The output must still be right on any other driver.
    Maybe,
    Surely,
}

/// The kernels to reshape, each by its function.
pub struct Reshaping {
    kernels: FxHashSet<Id>,
}

impl Reshaping {
    /// It takes the kernels that reach a site of the table, or without a table all.
    pub fn new(module: &Module, table: Option<&SiteTable>, unfit: &FxHashSet<Id>) -> Self {
        let has_site =
            |name: &str| table.is_none_or(|table| table.sites.iter().any(|site| site.may_be_reached_by(name)));
        let mut entries: Vec<_> = module.entry_points().iter().collect();
        entries.retain(|entry| !unfit.contains(&entry.function) && has_site(&entry.name));
        let names: FxHashSet<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
        // A driver takes a function with a kernel's name for that kernel, in place of its entry point.
        let is_namesake = |id: &Id| module.name(*id).is_some_and(|name| names.contains(name.as_str()));
        let namesakes = module.functions().iter().map(|function| function.id).filter(is_namesake);
        Self { kernels: entries.iter().map(|entry| entry.function).chain(namesakes).collect() }
    }

    /// It takes the kernels with a barrier in a cycle that has several ways in, which votes can leave behind. Intel's
    /// CPU runtime miscompiles those too.
    pub fn of_irreducible(module: &Module, unfit: &FxHashSet<Id>) -> Self {
        let gathers = gathering_functions(module);
        let is_irreducible =
            |it: &Function| gathers[it.index] && Cfg::new(module, it).irreducible_edges().next().is_some();
        let reaches_one = CallGraph::new(module).with_callers(marked(&module.map_functions(is_irreducible)));
        let entries = module.entry_points().iter().filter_map(|entry| module.function(entry.function));
        let kernels = entries.filter(|kernel| reaches_one[kernel.index] && !unfit.contains(&kernel.id));
        Self { kernels: kernels.map(|kernel| kernel.id).collect() }
    }

    /// The kernels that stay as they are, because on a GPU stages would change which lanes take part in an operation. It goes by
    /// the module without checks, where fewer branches seem to differ between lanes.
    pub fn unfit_kernels(module: &Module) -> FxHashSet<Id> {
        let in_subgroup = |inst| module.group_scope(inst) == Some(GroupScope::Subgroup);
        if !module.insts(module.preamble_end()..module.words().len()).any(in_subgroup) {
            return FxHashSet::default();
        }
        let is_loose = Analysis::new(module).gathers_loosely();
        module.functions().iter().filter(|function| is_loose[function.index]).map(|function| function.id).collect()
    }

    pub fn apply(mut self, mut module: Module, warnings: &mut Vec<String>) -> Result<Module> {
        if let Some(words) = self.guard_loops(&module)? {
            module = module.edited(words)?;
        }
        let gathers = gathering_functions(&module);
        self.kernels.retain(|&kernel| module.function(kernel).is_some_and(|function| gathers[function.index]));
        if self.kernels.is_empty() {
            return Ok(module);
        }
        let words = without_debug(&module);
        module = module.edited(words)?;
        let (mut level, planned) = (0, self.kernels.len());
        while let Some(words) = self.inline_gatherings(&module, level < MOST_LEVELS)? {
            module = module.edited(words)?;
            level += 1;
        }
        if self.kernels.len() < planned {
            let why = "a kernel's barriers lie behind too many calls, or among unknown instructions";
            warnings.push(format!("{why}, so it keeps a shape that PoCL may miscompile"));
        }
        let words = self.write_in_stages(&module)?;
        module.edited(words)
    }

    fn kernels_in<'m>(&self, module: &'m Module) -> Vec<&'m Function> {
        let can_be_kernel = |it: &Function| it.is_defined() && *module.ty(it.return_type) == Type::Void;
        module.functions().iter().filter(|it| self.kernels.contains(&it.id) && can_be_kernel(it)).collect()
    }

    /// `None` if no kernel needs it.
    fn guard_loops(&self, module: &Module) -> Result<Option<Vec<u32>>> {
        let has_loop = module.map_functions(|function| Cfg::new(module, function).loops().next().is_some());
        let loops = CallGraph::new(module).with_callers(marked(&has_loop));
        let gathers = gathering_functions(module);
        let mut kernels = self.kernels_in(module);
        kernels.retain(|kernel| loops[kernel.index] && !gathers[kernel.index]);
        if kernels.is_empty() {
            return Ok(None);
        }
        let mut editor = Editor::new(module);
        let mut library = Library::for_pass(module, "guard");
        for kernel in kernels {
            let mut body = Body::new(&mut editor, kernel);
            for (index, block) in kernel.blocks.iter().enumerate() {
                body.enter(index);
                if index == 0 {
                    // The largest `size_t` is past the end of any launch.
                    let id = library.first_global_id(&mut body);
                    let never = body.compare_with(Op::IEqual, id, -1);
                    body.if_then(never, |b| b.ret_zero(kernel));
                }
                module.insts(block.body..block.exit).for_each(|inst| body.keep(inst));
                body.keep_exit(index);
                body.leave(index);
            }
            body.finish();
        }
        editor.finish().map(Some)
    }

    /// `None` once no kernel calls a function that gathers. It drops the kernels in which that cannot be had.
    fn inline_gatherings(&mut self, module: &Module, may_go_on: bool) -> Result<Option<Vec<u32>>> {
        let gathers = gathering_functions(module);
        let mut editor = Editor::new(module);
        let mut has_changed = false;
        for kernel in self.kernels_in(module) {
            let calls =
                module.insts(kernel.range.clone()).filter_map(|inst| Some((inst, module.defined_callee(inst)?)));
            let (calls, callees): (Vec<_>, Vec<_>) = calls.filter(|(_, callee)| gathers[callee.index]).unzip();
            let all = || callees.iter().chain([&kernel]);
            let fits = all().map(|function| function.range.len()).sum::<usize>() <= MOST_WORDS && may_go_on;
            if !(calls.is_empty() || fits) || !all().all(|function| can_move(module, function)) {
                self.kernels.remove(&kernel.id);
            } else if !calls.is_empty() {
                editor.inline(kernel, &calls.iter().map(|call| call.at()).collect());
                has_changed = true;
            }
        }
        has_changed.then(|| editor.finish()).transpose()
    }

    fn write_in_stages(&self, module: &Module) -> Result<Vec<u32>> {
        let analysis = Analysis::new(module);
        let mut editor = Editor::new(module);
        for kernel in self.kernels_in(module) {
            let invariants = analysis.invariants(kernel, |function| Library::is_fixed(module, function));
            editor.write_in_stages(kernel, &Stages::new(module, kernel, analysis.cfg(kernel)), &invariants);
        }
        editor.finish()
    }
}

/// For each function, whether it or one that it calls has a `Gathering`.
fn gathering_functions(module: &Module) -> Vec<bool> {
    let gathers =
        |function: &&Function| module.insts(function.range.clone()).any(|inst| Gathering::at(module, inst).is_some());
    CallGraph::new(module).with_callers(module.functions().iter().filter(gathers).map(|function| function.index))
}

/// An unknown instruction may name any id, and an array on the stack does not outlive a stage.
fn can_move(module: &Module, function: &Function) -> bool {
    let is_plain = |inst: Inst<'_>| inst.is_known() && module.as_variable_length_array(inst).is_none();
    module.insts(function.range.clone()).all(is_plain)
        && function.blocks.iter().all(|block| !matches!(module.exit(block), Exit::Abort | Exit::Other))
}
