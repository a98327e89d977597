//! The edits that only shaders need: structured control flow, logical pointers, and a buffer of our own.

use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, MemoryAccess, Op, SelectionControl, StorageClass};

use super::{Builder, Editor};
use crate::abi::Descriptor;
use crate::abi::sum::Sum;
use crate::ir::{
    Block, Exit, Id, Inst, Module, Operand, PartCount, PathLevel, Scalar, Section, Shape, encode, string_words,
};

const LONG: Shape = Shape { scalar: Scalar::Int(64), lanes: 1 };
const TWO_WORDS: Shape = Shape { scalar: Scalar::Int(32), lanes: 2 };

/// Returns the module's words with one variable for each built-in, or `None` if it has no duplicates. Linked shaders
/// each bring their own variable, and an entry point may list only one. No instruction moves.
pub fn merge_built_ins(module: &Module) -> Option<Vec<u32>> {
    let (own, others): (Vec<_>, Vec<_>) = module.entry_points().iter().partition(|entry| entry.computes());
    let mut first = FxHashMap::default();
    let mut merged = FxHashMap::default();
    for &variable in own.iter().flat_map(|entry| &entry.interface) {
        let is_shared = others.iter().any(|entry| entry.interface.contains(&variable));
        if !is_shared && let Some(built_in) = module.built_in(variable) {
            let kept = *first.entry((built_in, module.type_of(variable))).or_insert(variable);
            if kept != variable {
                merged.insert(variable, kept);
            }
        }
    }
    if merged.is_empty() {
        return None;
    }
    let mut words = module.words().to_vec();
    let listed = own.iter().flat_map(|entry| {
        let end = module.inst(entry.at).end();
        end - entry.interface.len()..end
    });
    let code = module.code();
    for at in listed.chain(code.flat_map(|inst| module.uses(inst).into_iter().map(move |used| inst.at() + used.word))) {
        words[at] = merged.get(&Id(words[at])).map_or(words[at], |kept| kept.0);
    }
    Some(words)
}

impl Editor<'_> {
    /// A storage buffer of words, as a struct around a runtime array.
    pub fn word_buffer(&mut self, at: Descriptor) -> (Id, StorageClass) {
        self.integer_buffer(at, 32, false)
    }

    /// As `word_buffer`, with integers of any width. Several may have one descriptor, and be views of one buffer.
    pub fn integer_buffer(&mut self, at: Descriptor, bits: u32, is_constant: bool) -> (Id, StorageClass) {
        let (class, block) = match self.module.version() {
            version if version < (1, 3) => (StorageClass::Uniform, Decoration::BufferBlock),
            _ => (StorageClass::StorageBuffer, Decoration::Block),
        };
        let uint = self.ty(Scalar::Int(bits));
        let words = self.id();
        self.add(Section::Globals, Op::TypeRuntimeArray, [words.0, uint.0]);
        self.decorate(words, Decoration::ArrayStride, [bits / 8]);
        let ty = self.laid_out_struct(&[(words, 0)]);
        self.decorate(ty, block, []);
        let variable = self.global_variable(class, ty, None);
        self.decorate(variable, Decoration::DescriptorSet, [at.set]);
        self.decorate(variable, Decoration::Binding, [at.binding]);
        if is_constant {
            // A driver may then keep what it has loaded, across the shader's own stores.
            self.add(Section::Annotations, Op::MemberDecorate, [ty.0, 0, Decoration::NonWritable as u32]);
            self.decorate(variable, Decoration::Restrict, []);
        }
        (variable, class)
    }

    /// A new struct type, from its members and their offsets.
    pub fn laid_out_struct(&mut self, members: &[(Id, u32)]) -> Id {
        let ty = self.id();
        self.add(
            Section::Globals,
            Op::TypeStruct,
            [ty.0].into_iter().chain(members.iter().map(|(member, _)| member.0)),
        );
        for (&(_, offset), number) in members.iter().zip(0..) {
            self.add(Section::Annotations, Op::MemberDecorate, [ty.0, number, Decoration::Offset as u32, offset]);
        }
        ty
    }

    /// A constant with the bytes of a terminated string, and their number. It is made of words, because an array of
    /// bytes would need `shaderInt8`.
    pub fn laid_out_string(&mut self, text: &str) -> (Id, u32) {
        let words: Vec<_> = string_words(text).into_iter().map(|word| self.uint(word).0).collect();
        let uint = self.ty(Scalar::Int(32));
        let length = self.uint(words.len() as u32);
        let ty = self.id();
        self.add(Section::Globals, Op::TypeArray, [ty.0, uint.0, length.0]);
        self.decorate(ty, Decoration::ArrayStride, [4]);
        (self.intern(Op::ConstantComposite, Some(ty), &words), 4 * words.len() as u32)
    }

    pub fn debug_printf_set(&mut self) -> Id {
        if self.module.version() < (1, 6) {
            self.require_extension("SPV_KHR_non_semantic_info");
        }
        let set = self.id();
        self.add(
            Section::Imports,
            Op::ExtInstImport,
            [set.0].into_iter().chain(string_words("NonSemantic.DebugPrintf")),
        );
        set
    }
}

impl<'m> Builder<'_, 'm> {
    /// Says where the ways of the branch that follows meet again. Kernels need not say.
    pub(super) fn merge_at(&mut self, label: Id) {
        if self.module.environment().has_structured_flow() {
            self.effect(Op::SelectionMerge, [label.0, SelectionControl::NONE.bits()]);
        }
    }

    /// Ends a loop's header that has become several blocks. Its merge instruction must stand in the first, which the
    /// back edge leads to. Returns the block that stands for the header's own back edge, if it has one.
    /// `control` changes the loop control.
    pub(super) fn end_split_header(
        &mut self,
        block: &Block,
        merge: Inst<'m>,
        control: Option<(Operand, Id)>,
    ) -> Option<Id> {
        let module = self.module;
        let found = merge.as_loop_merge()?;
        let terminator = module.inst(block.terminator);
        let body = self.id();
        let Exit::Branch { targets, .. } = module.exit(block) else { return None };
        let latch = targets.iter().any(|target| target.id == block.label).then(|| self.id());
        let continue_target =
            if found.continue_target.id == block.label { latch.unwrap_or(body) } else { found.continue_target.id };

        let mut head = merge.with([(found.continue_target, continue_target)].into_iter().chain(control)).into_vec();
        encode(&mut head, Op::Branch as u16, [body.0]);
        encode(&mut head, Op::Label as u16, [body.0]);
        self.code.splice(0..0, head);

        let leaves = |id: Id| [found.merge, found.continue_target.id, block.label].contains(&id);
        // A branch that stays inside the loop's body needs a merge block of its own, which nothing reaches.
        let nowhere = (targets.len() > 1 && !targets.iter().any(|target| leaves(target.id))).then(|| self.id());
        if let Some(label) = nowhere {
            self.merge_at(label);
        }
        let back_edges =
            targets.iter().filter(|target| target.id == block.label).filter_map(|&target| Some((target, latch?)));
        self.keep_as(terminator, &terminator.with(back_edges));
        if let Some(label) = nowhere {
            self.start(label);
            self.unreachable();
        }
        if let Some(latch) = latch {
            self.start(latch);
            self.branch(block.label);
        }
        latch
    }

    /// The length of the runtime array that `pointer` goes through at a level.
    pub fn buffer_length(&mut self, pointer: Id, depth: usize) -> Id {
        let uint = self.ty(Scalar::Int(32));
        let path = self.module.path(pointer);
        let Some((path, outer)) = path.zip(depth.checked_sub(1)) else { return self.uint(u32::MAX) };
        let PartCount::Member(member) = path.levels[outer].count else { return self.uint(u32::MAX) };
        let block = self.chain_along(path.root, &path.levels[..outer], None);
        self.op_with(Op::ArrayLength, uint, [block.0, member])
    }

    /// Rewrites a load to read the first element of each array when `is_bad` holds. This serves the types that have no
    /// zero or no phi, whose loads cannot be skipped. Returns `None` for any other instruction.
    pub(super) fn redirected(&mut self, load: Inst<'m>, is_bad: Id) -> Option<smallvec::SmallVec<[u32; 8]>> {
        let module = self.module;
        if load.op() != Op::Load || !module.environment().has_logical_pointers() {
            return None;
        }
        let ty = load.result_type()?;
        if module.has_null(ty) && !module.is_storage_only(ty) {
            return None;
        }
        let pointer = *module.uses(load).first()?;
        let path = module.path(pointer.id).filter(|_| !module.is_device_address(pointer.id))?;
        Some(load.with([(pointer, self.chain_along(path.root, &path.levels, Some(is_bad)))]))
    }

    /// A pointer along some levels, with index 0 in each array if `is_bad` holds.
    fn chain_along(&mut self, root: Id, levels: &[PathLevel<'_>], is_bad: Option<Id>) -> Id {
        let module = self.module;
        let (Some(last), Some(class)) = (levels.last(), module.storage_class(root)) else { return root };
        let mut operands = vec![root];
        for level in levels {
            let index = match is_bad {
                Some(is_bad) if !matches!(level.count, PartCount::Member(_)) => {
                    let first = self.like(level.index, 0);
                    self.select(is_bad, first, level.index)
                }
                _ => level.index,
            };
            operands.push(index);
        }
        let ty = self.pointer_type(class, last.part);
        let pointer = self.op(Op::AccessChain, ty, &operands);
        if module.is_non_uniform(levels) {
            self.decorate(pointer, Decoration::NonUniform, []);
        }
        pointer
    }

    /// Runs `compute` unless `skip` holds, and gives its scalars, or else zeros. A constant stays as it is.
    pub fn unless<T: AsMut<[Id]>>(&mut self, skip: Id, compute: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.label();
        let [computing, after] = [self.id(), self.id()];
        self.merge_at(after);
        self.branch_if(skip, after, computing);
        self.start(computing);
        let mut values = compute(self);
        let [before, computed] = [before, self.label()].map(|label| self.sure(label, "an open block"));
        self.branch(after);
        self.start(after);
        for value in values.as_mut() {
            if self.known(*value).is_none() {
                let ty = self.type_of(*value);
                let zero = self.constant(ty, 0);
                let joined = self.value(ty);
                self.raw(Op::Phi, [ty, joined, zero, before, *value, computed].map(|id| id.0));
                *value = joined;
            }
        }
        values
    }

    /// The result of a skipped instruction, for the types that have no `OpConstantNull` which all drivers take.
    pub fn made_up_result(&mut self, inst: Inst<'_>) -> Option<Id> {
        let module = self.module;
        let ty = inst.result_type()?;
        if let Some(component) = module.matrix_component(ty) {
            let zero = self.zero(component);
            return Some(self.op(Op::CompositeConstruct, ty, &[zero]));
        }
        let result = inst.result()?;
        if !module.is_device_address(result) || !module.can_convert_address(result) {
            return None;
        }
        let has_longs = module.has_capability(Capability::Int64 as u32);
        let (op, number) = if has_longs { (Op::ConvertUToPtr, LONG) } else { (Op::Bitcast, TWO_WORDS) };
        let number = self.ty(number);
        let zero = self.constant(number, 0);
        Some(self.op(op, ty, &[zero]))
    }

    /// A device address as a pair of words. It may be a pointer, or be a number already.
    pub fn address_words(&mut self, mut address: Id) -> Id {
        if self.module.is_pointer(address) && self.module.has_capability(Capability::Int64 as u32) {
            let long = self.ty(LONG);
            address = self.op(Op::ConvertPtrToU, long, &[address]);
        }
        let pair = self.ty(TWO_WORDS);
        self.as_type(address, pair)
    }

    /// Loads an image through an original pointer, which may differ between invocations.
    pub fn load_image(&mut self, pointer: Id) -> Id {
        let module = self.module;
        let ty = self.sure(module.pointee(pointer), "a pointer's pointee");
        let image = self.op(Op::Load, ty, &[pointer]);
        if module.path(pointer).is_some_and(|path| module.is_non_uniform(&path.levels)) {
            self.decorate(image, Decoration::NonUniform, []);
        }
        image
    }

    /// One of the `OpImageQuery` instructions, whose answer has so many words.
    pub fn ask_image(&mut self, query: Op, lanes: u32, operands: &[Id]) -> Id {
        // Kernels can always ask.
        if self.module.environment().has_logical_pointers() {
            self.require(Capability::ImageQuery as u32);
        }
        let ty = self.ty(Shape { scalar: Scalar::Int(32), lanes });
        self.op(query, ty, operands)
    }

    /// A scalar's bits as its low and its high word. Shaders need not have integers of 64 bits.
    pub fn two_words(&mut self, value: Id) -> [Id; 2] {
        let shape = self.shape_of(value);
        let uint = self.ty(Scalar::Int(32));
        let zero = self.uint(0);
        let low = match (shape.scalar, shape.bits()) {
            (Scalar::Bool, _) => {
                let one = self.uint(1);
                self.select(value, one, zero)
            }
            (_, 64) => {
                let pair = self.ty(TWO_WORDS);
                let pair = self.op(Op::Bitcast, pair, &[value]);
                return [0, 1].map(|lane| self.lane(pair, lane));
            }
            (Scalar::Float(16), _) => {
                let pair = self.splat(value, 2);
                let both = self.op(Op::Bitcast, uint, &[pair]);
                self.binary_with(Op::BitwiseAnd, both, u16::MAX)
            }
            (_, 32) => self.as_type(value, uint),
            _ => self.resize(value, 32, false),
        };
        [low, zero]
    }

    /// Computes an offset or a size as an unsigned word.
    pub fn word_of_sum(&mut self, sum: &Sum<Id>) -> Id {
        let mut total = self.uint(sum.constant as u32);
        for (factor, values) in &sum.products {
            let mut product = self.uint(*factor as u32);
            for &value in values {
                let value = self.resize(value, 32, true);
                let value = self.as_type(value, self.type_of(total));
                product = self.binary(Op::IMul, value, product);
            }
            total = self.binary(Op::IAdd, total, product);
        }
        total
    }

    /// The same bits in another type.
    pub fn as_type(&mut self, value: Id, ty: Id) -> Id {
        if self.type_of(value) == ty { value } else { self.op(Op::Bitcast, ty, &[value]) }
    }

    pub fn atomic_store(&mut self, pointer: Id, scope: Id, semantics: Id, value: Id) {
        self.effect(Op::AtomicStore, [pointer.0, scope.0, semantics.0, value.0]);
    }

    pub fn fence(&mut self, scope: Id, semantics: Id) {
        self.effect(Op::MemoryBarrier, [scope.0, semantics.0]);
    }

    /// Loads through an original pointer, in a way that no driver may merge with an earlier load.
    pub fn load_anew(&mut self, pointer: Id) -> Id {
        let pointee = self.module.pointee(pointer);
        let ty = self.sure(pointee, "a pointer's pointee");
        self.load(ty, pointer, MemoryAccess::VOLATILE)
    }
}
