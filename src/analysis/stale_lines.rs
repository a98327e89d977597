//! Finds the right files in a module from spirv-link, which does not renumber the ids in `OpLine`, and drops most
//! `DebugScope`s or leaves them stale too.
//!
//! In every part but the first, those ids name whatever now has their number, often the first part's file. Line numbers
//! and `DebugFunction`s are sound, and equal ids still mean equal files. Where that is not enough, code has no location.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use crate::ir::{DebugInst, Function, Id, LineMark, Module};

/// Malformed debug information may loop.
const MOST_STEPS: usize = 256;

/// What a module's `DebugFunction`s say. It is empty unless the module was linked.
#[derive(Default)]
pub struct StaleLines {
    /// By the id of the `DebugFunction`.
    described: FxHashMap<Id, Described>,
    /// The ids of the `DebugFunction`s of each compilation unit.
    units: Vec<Vec<Id>>,
    /// The `DebugFunction` of each function that has one.
    descriptions: FxHashMap<Id, Id>,
    /// With no `DebugFunction` to go by, only the first function is sure to be of the first part.
    doubts_from: Option<usize>,
}

#[derive(Clone, Copy)]
struct Described {
    /// An `OpString`.
    file: Id,
    line: u32,
    unit: usize,
}

/// Stands in for the stale ids and the lost scopes of one function.
#[derive(Default)]
pub struct Repair {
    /// Whether the function is of the first part, and has only lost its scopes.
    has_right_files: bool,
    own: Option<Described>,
    /// The stale id of the function's own file.
    own_mark: Option<Id>,
    /// The file of the code that was inlined from elsewhere, if only one is possible.
    other_file: Option<Id>,
    /// Without scopes, inlined code shows only by its place.
    has_scopes: bool,
    /// The functions that may have been inlined.
    neighbours: Vec<(Id, Described)>,
}

impl StaleLines {
    pub fn of(module: &Module) -> Self {
        let mut found = Self::default();
        if module.part_count() == 1 {
            return found;
        }
        if module.is_from_spirv_link() {
            found.doubts_from = module.functions().iter().position(Function::is_defined).map(|first| first + 1);
        }
        for inst in module.preamble().chain(module.code()) {
            match (module.as_debug(inst), inst.result()) {
                (Some(DebugInst::CompilationUnit), _) => found.units.push(Vec::new()),
                (Some(DebugInst::Function { source, line, function, .. }), Some(id)) => {
                    let Some(unit) = found.units.len().checked_sub(1) else { continue };
                    found.units[unit].push(id);
                    found.described.insert(id, Described { file: file_of(module, source), line, unit });
                    if let Some(function) = function {
                        found.descriptions.entry(function.id).or_insert(id);
                    }
                }
                (Some(DebugInst::FunctionDefinition { description, function }), _) => {
                    found.descriptions.insert(function.id, description);
                }
                _ => {}
            }
        }
        found
    }

    /// `None` if the function's lines and scopes can be believed.
    pub fn repair(&self, module: &Module, function: &Function) -> Option<Repair> {
        let description = self.descriptions.get(&function.id).and_then(|id| self.described.get_key_value(id));
        let Some((&description, &own)) = description else {
            return self.doubts_from.is_some_and(|first| function.index >= first).then(Repair::default);
        };
        let marks = Marks::of(module, function, description);
        let has_right_files = marks.has_own_scopes && marks.files.iter().any(|&file| file_of(module, file) == own.file);
        if has_right_files && marks.has_scopes {
            return None;
        }
        let neighbours: Vec<_> = self.units[own.unit].iter().map(|&id| (id, self.described[&id])).collect();
        let mut other_files: FxHashSet<Id> = neighbours.iter().map(|(_, described)| described.file).collect();
        other_files.remove(&own.file);
        let own_mark = marks.of_own_code.or(only(&marks.files).filter(|_| !marks.has_scopes));
        Some(Repair {
            has_right_files,
            own: Some(own),
            own_mark,
            other_file: only(&other_files).filter(|_| own_mark.is_some()),
            has_scopes: marks.has_scopes,
            neighbours,
        })
    }
}

impl Repair {
    /// The mark with its right file. `is_inlined` is what the scope says.
    pub fn line(&self, mark: LineMark, is_inlined: bool) -> Option<LineMark> {
        let file = if self.has_right_files {
            mark.file
        } else if self.own_mark == Some(mark.file) {
            self.own?.file
        } else {
            self.other_file.filter(|_| is_inlined || !self.has_scopes)?
        };
        Some(LineMark { file, ..mark })
    }

    /// The `DebugFunction` from which the code at a repaired line was inlined, if it surely was.
    pub fn inlined_from(&self, mark: LineMark, is_inlined: bool) -> Option<Id> {
        let own = self.own?;
        if !is_inlined && mark.file == own.file && mark.line >= own.line {
            return None;
        }
        let ahead = self.neighbours.iter().filter(|(_, it)| it.file == mark.file && it.line <= mark.line);
        Some(ahead.max_by_key(|(_, described)| described.line)?.0)
    }
}

/// What a function's lines and scopes claim.
struct Marks {
    files: FxHashSet<Id>,
    /// The file of the first code that is surely the function's own: its scope says so, or it is a return.
    of_own_code: Option<Id>,
    has_scopes: bool,
    /// Whether every scope leads to the function's own `DebugFunction`.
    has_own_scopes: bool,
}

impl Marks {
    fn of(module: &Module, function: &Function, description: Id) -> Self {
        let mut marks =
            Self { files: FxHashSet::default(), of_own_code: None, has_scopes: false, has_own_scopes: true };
        for block in &function.blocks {
            let mut file = None;
            let mut is_own_code = false;
            for inst in module.insts(block.range.clone()) {
                match module.as_debug(inst) {
                    Some(DebugInst::Line(mark) | DebugInst::DebugLine(mark)) => {
                        file = mark.filter(|mark| mark.line > 0).map(|mark| mark.file);
                        marks.files.extend(file);
                    }
                    Some(DebugInst::Scope { scope, inlined_at }) => {
                        is_own_code = inlined_at.is_none();
                        marks.has_scopes = true;
                        marks.has_own_scopes &= outermost(module, inlined_at.unwrap_or(scope)) == description;
                    }
                    Some(DebugInst::NoScope) => is_own_code = false,
                    None if is_own_code || matches!(inst.op(), Op::Return | Op::ReturnValue) => {
                        marks.of_own_code = marks.of_own_code.or(file);
                    }
                    _ => {}
                }
            }
        }
        marks
    }
}

/// Follows a scope or an inlined call outwards, as far as it leads.
fn outermost(module: &Module, mut id: Id) -> Id {
    for _ in 0..MOST_STEPS {
        id = match module.def(id).and_then(|def| module.as_debug(def)) {
            Some(DebugInst::LexicalBlock { parent, .. }) => parent,
            Some(DebugInst::InlinedAt { scope, inlined_at, .. }) => inlined_at.unwrap_or(scope),
            _ => break,
        };
    }
    id
}

/// The `OpString` behind a `DebugSource`. Any other id stays.
pub(super) fn file_of(module: &Module, source: Id) -> Id {
    match module.def(source).and_then(|def| module.as_debug(def)) {
        Some(DebugInst::Source { file }) => file,
        _ => source,
    }
}

fn only(ids: &FxHashSet<Id>) -> Option<Id> {
    ids.iter().next().copied().filter(|_| ids.len() == 1)
}
