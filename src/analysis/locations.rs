//! Where in the source an instruction comes from, by `OpLine` or by debug instructions.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Analysis;
use super::stale_lines::{Repair, file_of};
use crate::abi::names::before_renaming;
use crate::abi::{Frame, Location};
use crate::ir::{DebugInst, Function, Id, Inst, LineMark, Module};

/// These limits are needed because malformed debug information may loop.
const MOST_NESTED_SCOPES: usize = 256;
const MOST_INLINED_CALLS: usize = 64;

/// Follows the instructions of one function, a block after another.
pub struct Locations<'m> {
    module: &'m Module,
    line: Option<LineMark>,
    /// The scope in force, and the call through which it was inlined.
    scope: Option<(Id, Option<Id>)>,
    function: Arc<str>,
    /// It is there if a linker has damaged the lines or the scopes.
    repair: Option<Repair>,
    has_seen_line: bool,
    strings: FxHashMap<Id, Option<Arc<str>>>,
    inlinings: FxHashMap<Id, Arc<[Frame]>>,
}

/// A function's name without what the tools have added. LLVM's linker numbers the static functions that share a name.
fn name_in_source(name: &str) -> &str {
    let name = before_renaming(name).trim_start_matches("__clang_ocl_kern_imp_");
    match name.rsplit_once('.') {
        Some((stem, number)) if number.parse::<u32>().is_ok() => stem,
        _ => name,
    }
}

impl<'m> Locations<'m> {
    /// What reports call a function. `kernel` is the name that it has as an entry point.
    pub fn name_of(module: &Module, function: &Function, kernel: Option<&str>) -> Arc<str> {
        let name = module.name(function.id);
        let name = kernel.or(name.as_deref()).map(name_in_source);
        name.map_or_else(|| format!("%{}", function.id.0).into(), Arc::from)
    }

    /// `name` is from `name_of`.
    pub fn new(analysis: &Analysis<'m>, function: &Function, name: Arc<str>) -> Self {
        let module = analysis.module;
        Self {
            module,
            line: None,
            scope: None,
            function: name,
            repair: analysis.stale_lines.repair(module, function),
            has_seen_line: false,
            strings: FxHashMap::default(),
            inlinings: FxHashMap::default(),
        }
    }

    pub fn leave_block(&mut self) {
        self.line = None;
        self.scope = None;
    }

    /// Takes note of a debug instruction. Returns false for any other.
    pub fn follow(&mut self, inst: Inst<'_>) -> bool {
        match self.module.as_debug(inst) {
            Some(DebugInst::Line(line) | DebugInst::DebugLine(line)) => {
                self.line = line;
                self.has_seen_line |= line.is_some_and(|mark| mark.line > 0);
            }
            Some(DebugInst::Scope { scope, inlined_at }) => self.scope = Some((scope, inlined_at)),
            Some(DebugInst::NoScope) => self.scope = None,
            Some(_) => {}
            None => return false,
        }
        true
    }

    pub fn has_seen_line(&self) -> bool {
        self.has_seen_line
    }

    pub fn here(&mut self) -> Frame {
        let mut line = self.line;
        let mut inlined_scope = self.scope.filter(|(_, inlined_at)| inlined_at.is_some()).map(|(scope, _)| scope);
        if let Some(repair) = &self.repair {
            let is_inlined = inlined_scope.is_some();
            line = line.and_then(|mark| repair.line(mark, is_inlined));
            inlined_scope = line.and_then(|mark| repair.inlined_from(mark, is_inlined));
        }
        let location = line.and_then(|mark| self.location(mark.file, mark.line, mark.column));
        let function =
            inlined_scope.and_then(|scope| self.function_around(scope)).unwrap_or_else(|| self.function.clone());
        Frame { function, location }
    }

    /// The calls through which the code here was inlined, innermost first.
    pub fn inlined_at(&mut self) -> Arc<[Frame]> {
        let innermost = self.scope.filter(|_| self.repair.is_none()).and_then(|(_, inlined_at)| inlined_at);
        let Some(innermost) = innermost else { return Arc::default() };
        if let Some(known) = self.inlinings.get(&innermost) {
            return known.clone();
        }
        let mut frames = Vec::new();
        let mut next = Some(innermost);
        while let Some(DebugInst::InlinedAt { line, column, scope, inlined_at }) = next.and_then(|id| self.debug(id))
            && frames.len() < MOST_INLINED_CALLS
        {
            let location = match self.debug(scope) {
                Some(DebugInst::Function { source, .. } | DebugInst::LexicalBlock { source, .. }) => {
                    self.location(source, line, column)
                }
                _ => None,
            };
            frames.push(Frame {
                function: self.function_around(scope).unwrap_or_else(|| self.function.clone()),
                location,
            });
            next = inlined_at;
        }
        self.inlinings.entry(innermost).or_insert(frames.into()).clone()
    }

    fn debug(&self, id: Id) -> Option<DebugInst> {
        self.module.as_debug(self.module.def(id)?)
    }

    fn string(&mut self, id: Id) -> Option<Arc<str>> {
        let text = || self.module.string(id).filter(|text| !text.is_empty()).map(Arc::from);
        self.strings.entry(id).or_insert_with(text).clone()
    }

    fn location(&mut self, file: Id, line: u32, column: u32) -> Option<Location> {
        let file = file_of(self.module, file);
        // Line 0 marks code that belongs to no one line.
        if line == 0 {
            return None;
        }
        Some(Location { file: self.string(file)?, line, column })
    }

    fn function_around(&mut self, mut scope: Id) -> Option<Arc<str>> {
        for _ in 0..MOST_NESTED_SCOPES {
            match self.debug(scope)? {
                DebugInst::LexicalBlock { parent, .. } => scope = parent,
                DebugInst::Function { name, linkage_name, .. } => {
                    return self.string(linkage_name).or_else(|| self.string(name));
                }
                _ => return None,
            }
        }
        None
    }
}
