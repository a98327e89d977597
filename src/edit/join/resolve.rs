//! Rewrites concatenated modules so that each thing has one id.
//!
//! A producer guesses what a pointer points to, and guesses differently for an import and for its definition. Such
//! pointers are cast.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use spirv::{Op, StorageClass};

use super::ids_in;
use super::merges::Merges;
use crate::error::{Error, Result};
use crate::ir::{BOUND_WORD, EntryPoint, Function, Id, Inst, Module, Section, Type, encode};
use crate::text::{demangled, printable};

struct Resolver<'m> {
    module: &'m Module,
    merges: Merges,
    /// The imported variables that become casts of their definitions, and so keep their ids.
    cast_variables: FxHashSet<Id>,
    /// The ids whose definitions go, and with them their names and decorations.
    dropped: FxHashSet<Id>,
    next_id: u32,
}

/// A type, a constant or a variable, ready to be written.
struct Global {
    words: SmallVec<[u32; 8]>,
    defines: Option<Id>,
    needs: Vec<Id>,
}

pub fn resolve(module: &Module) -> Result<Vec<u32>> {
    let mut resolver = Resolver {
        module,
        merges: Merges::of(module)?,
        cast_variables: FxHashSet::default(),
        dropped: FxHashSet::default(),
        next_id: module.bound(),
    };
    resolver.find_dropped()?;
    let mut out = module.header(0).to_vec();
    resolver.write_preamble(&mut out)?;
    for function in module.functions() {
        if !resolver.dropped.contains(&function.id) {
            resolver.write_function(function, &mut out)?;
        }
    }
    out[BOUND_WORD] = resolver.next_id;
    Ok(out)
}

impl Resolver<'_> {
    fn find_dropped(&mut self) -> Result<()> {
        let module = self.module;
        for id in module.preamble().filter_map(Inst::result) {
            if self.merges.goes(id) {
                self.dropped.insert(id);
                let definition = self.merges.kept(id);
                if self.needs_cast(module.type_of(id), module.type_of(definition), definition)? {
                    self.cast_variables.insert(id);
                }
            }
        }
        for function in module.functions().iter().filter(|function| self.merges.goes(function.id)) {
            self.dropped.extend(module.insts(function.range.clone()).filter_map(Inst::result));
        }
        Ok(())
    }

    fn kept(&self, id: Id) -> Id {
        if self.cast_variables.contains(&id) { id } else { self.merges.kept(id) }
    }

    fn renumbered(&self, inst: Inst<'_>) -> Result<SmallVec<[u32; 8]>> {
        Ok(inst.with(ids_in(self.module, inst)?.into_iter().map(|operand| (operand, self.kept(operand.id)))))
    }

    /// Fails if no cast can make one type of the other. `symbol` is the function or the variable concerned.
    fn needs_cast(&self, one: Option<Id>, other: Option<Id>, symbol: Id) -> Result<bool> {
        let (Some(one), Some(other)) = (one, other) else { return Ok(false) };
        match (self.module.ty(one), self.module.ty(other)) {
            _ if self.kept(one) == self.kept(other) => Ok(false),
            (Type::Pointer { class, .. }, Type::Pointer { class: other_class, .. }) if class == other_class => Ok(true),
            _ => Err(self.mismatch(symbol)),
        }
    }

    fn mismatch(&self, symbol: Id) -> Error {
        let name = self.module.name(symbol).unwrap_or_default();
        Error::Unsupported(format!("the modules disagree on the type of `{}`", printable(&demangled(&name))))
    }

    fn write_preamble(&self, out: &mut Vec<u32>) -> Result<()> {
        let module = self.module;
        let interface = self.interface();
        let mut entry_points = module.entry_points().iter();
        let mut section = Section::Capabilities;
        let mut globals = Vec::new();
        for inst in module.preamble() {
            section = Section::of(inst.op()).unwrap_or(section);
            if let Some(variable) = inst.result().filter(|id| self.cast_variables.contains(id)) {
                globals.push(self.cast_of_definition(variable, inst));
            } else if inst.annotated().or(inst.result()).is_some_and(|id| self.dropped.contains(&id)) {
                continue;
            } else if let Some((group, targets)) = inst.as_group_decorate() {
                let staying = targets.filter(|target| !self.dropped.contains(target));
                encode(out, inst.opcode(), [group].into_iter().chain(staying).map(|id| id.0));
            } else if inst.op() == Op::EntryPoint
                && let Some(entry) = entry_points.next()
            {
                self.write_entry_point(entry, &interface, out)?;
            } else if section == Section::Globals {
                let needs = module.uses(inst.unwrapped()).into_iter().map(|used| used.id).chain(inst.result_type());
                let needs = needs.map(|id| self.kept(id)).collect();
                globals.push(Global { words: self.renumbered(inst)?, defines: inst.result(), needs });
            } else {
                out.extend(self.renumbered(inst)?);
            }
        }
        self.write_in_order(globals, out);
        Ok(())
    }

    /// A kernel may now reach any part's variables, and may list those that it does not use.
    fn interface(&self) -> Vec<u32> {
        let module = self.module;
        let mut listed = Vec::new();
        for inst in module.preamble().filter(|&inst| module.as_variable(inst).is_some()) {
            if let Some(variable) = inst.result().filter(|id| !self.dropped.contains(id))
                && (module.version() >= (1, 4) || module.storage_class(variable) == Some(StorageClass::Input))
            {
                listed.push(variable.0);
            }
        }
        listed
    }

    fn write_entry_point(&self, entry: &EntryPoint, interface: &[u32], out: &mut Vec<u32>) -> Result<()> {
        let words = self.renumbered(self.module.inst(entry.at))?;
        let before_interface = &words[1..words.len() - entry.interface.len()];
        if encode(out, Op::EntryPoint as u16, before_interface.iter().chain(interface).copied()) {
            return Ok(());
        }
        Err(Error::Unsupported("the modules have more variables than a kernel can list".into()))
    }

    fn cast_of_definition(&self, variable: Id, inst: Inst<'_>) -> Global {
        let ty = self.kept(inst.result_type().unwrap_or(Id::MISSING));
        let definition = self.merges.kept(variable);
        let mut words = Vec::new();
        encode(&mut words, Op::SpecConstantOp as u16, [ty.0, variable.0, Op::Bitcast as u32, definition.0]);
        Global { words: words.into(), defines: Some(variable), needs: vec![ty, definition] }
    }

    /// An initialiser may hold the address of a variable that a later part defines, and then has to wait for it.
    fn write_in_order(&self, mut globals: Vec<Global>, out: &mut Vec<u32>) {
        let mut unwritten: FxHashSet<Id> = globals.iter().filter_map(|global| global.defines).collect();
        for announced in self.module.preamble().filter_map(Inst::as_forward_pointer) {
            unwritten.remove(&announced);
        }
        loop {
            let mut waiting = Vec::new();
            let count = globals.len();
            for global in globals {
                if global.needs.iter().any(|id| unwritten.contains(id)) {
                    waiting.push(global);
                    continue;
                }
                out.extend(global.words);
                if let Some(id) = global.defines {
                    unwritten.remove(&id);
                }
            }
            globals = waiting;
            if globals.len() == count {
                break;
            }
        }
        // These refer to each other in a circle.
        out.extend(globals.into_iter().flat_map(|global| global.words));
    }

    fn write_function(&mut self, function: &Function, out: &mut Vec<u32>) -> Result<()> {
        let module = self.module;
        for inst in module.insts(function.range.clone()) {
            match inst.as_call().filter(|call| self.merges.goes(call.callee.id)) {
                Some(call) => self.write_call(inst, self.kept(call.callee.id), call.args().collect(), out)?,
                None => out.extend(self.renumbered(inst)?),
            }
        }
        Ok(())
    }

    fn write_call(&mut self, call: Inst<'_>, callee: Id, args: Vec<Id>, out: &mut Vec<u32>) -> Result<()> {
        let module = self.module;
        let function = module.function(callee).filter(|function| function.params.len() == args.len());
        let (Some(function), Some(expected), Some(result)) = (function, call.result_type(), call.result()) else {
            return Err(self.mismatch(callee));
        };
        let casts_result = self.needs_cast(Some(expected), Some(function.return_type), callee)?;
        let returned = if casts_result { self.new_id() } else { result };
        let mut operands = vec![self.kept(function.return_type), returned, callee];
        for (arg, &param) in args.into_iter().zip(&function.params) {
            let mut value = self.kept(arg);
            if let Some(wanted) = module.type_of(param)
                && self.needs_cast(module.type_of(arg), Some(wanted), callee)?
            {
                let cast = self.new_id();
                encode(out, Op::Bitcast as u16, [self.kept(wanted).0, cast.0, value.0]);
                value = cast;
            }
            operands.push(value);
        }
        encode(out, Op::FunctionCall as u16, operands.iter().map(|id| id.0));
        if casts_result {
            encode(out, Op::Bitcast as u16, [self.kept(expected).0, result.0, returned.0]);
        }
        Ok(())
    }

    fn new_id(&mut self) -> Id {
        self.next_id += 1;
        Id(self.next_id - 1)
    }
}
