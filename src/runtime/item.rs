//! The runtime's functions for the checks that keep state for each work-item, as typed calls.

use spirv::{BuiltIn, Capability, StorageClass};

use super::Library;
use crate::abi::layout::kernel::{ITEM_WORDS, MARK_BYTES};
use crate::edit::{Body, Builder, Editor};
use crate::ir::{GroupScope, Id, Ordering, Scalar, Word};

/// Some bytes of an object, all as `size_t`s. The length is 0 if the access does not happen.
#[derive(Clone, Copy)]
pub struct Span {
    pub object: Id,
    pub offset: Id,
    pub length: Id,
}

/// A site as a record names it, and its access as a stamp does.
#[derive(Clone, Copy)]
pub struct Watched {
    pub site: Id,
    pub access: Id,
}

/// What an atomic acts on.
#[derive(Clone, Copy)]
pub struct AtomicVariable {
    pub address: Id,
    pub is_local: bool,
}

/// One side of a copy of elements.
#[derive(Clone, Copy)]
pub struct Strided {
    pub span: Span,
    pub stride: Id,
}

/// The buffers behind a kernel's hidden arguments.
#[derive(Clone, Copy)]
pub struct HiddenArguments {
    pub block: Id,
    pub scratch: Id,
    pub arena: Id,
}

/// A pointer to a work-item's state, and what it does for the checks.
pub struct ItemState {
    pub item: Id,
    pub roles: Id,
}

/// The calls that take a pointer to the item's state.
pub struct ItemCalls<'l> {
    pub library: &'l mut Library,
    pub item: Id,
    pub roles: Id,
}

impl Library {
    pub fn item_type(editor: &mut Editor<'_>) -> Id {
        let long = editor.ty(Scalar::Int(64));
        editor.pointer_type(StorageClass::Function, long)
    }

    /// Starts the state of a kernel's item, with marks for so many bytes of private memory.
    pub fn begin_item(&mut self, body: &mut Body<'_, '_>, hidden: HiddenArguments, marked_bytes: u64) -> ItemState {
        let mut array = |bits, length| {
            let element = body.ty(Scalar::Int(bits));
            let ty = body.array_type(element, length);
            (body.variable(ty), element)
        };
        let arrays = [array(64, ITEM_WORDS), array(8 * MARK_BYTES as u32, marked_bytes.max(1) as u32)];
        body.in_prologue(|b| {
            let first = b.uint(0);
            let [item, marks] = arrays.map(|(array, element)| b.element(array, element, first));
            let roles = self.roles_of(b, item, hidden.block);
            self.invoke(b, "begin_item", &[item, roles, hidden.block, hidden.scratch, hidden.arena, marks]);
            ItemState { item, roles }
        })
    }

    /// What the item does for the checks.
    pub fn roles_of(&mut self, b: &mut Builder<'_, '_>, item: Id, block: Id) -> Id {
        self.invoke(b, "roles_of", &[item, block])
    }

    /// The unwritten tag of a scalar of `length` bytes once it is shifted up by `shift` bytes, of which only those in the
    /// mask `kept` come from it.
    pub fn moved_tag(&mut self, b: &mut Builder<'_, '_>, tag: Id, length: u32, shift: i32, kept: u32) -> Id {
        let [length, shift, kept] = [length, shift as u32, kept].map(|value| b.uint(value));
        self.invoke(b, "moved_tag", &[tag, length, shift, kept])
    }

    /// The unwritten tag of a scalar whose bytes are undefined where those of either are.
    pub fn joined_tag(&mut self, b: &mut Builder<'_, '_>, one: Id, other: Id) -> Id {
        self.invoke(b, "joined_tag", &[one, other])
    }
}

fn word_as_id(b: &mut Builder<'_, '_>, word: Word) -> Id {
    match word {
        Word::Known(known) => b.uint(known),
        Word::Value(value) => value,
    }
}

impl ItemCalls<'_> {
    fn call(&mut self, b: &mut Builder<'_, '_>, name: &'static str, args: &[Id]) -> Id {
        self.library.invoke(b, name, &[&[self.item, self.roles], args].concat())
    }

    fn call_ordered(&mut self, b: &mut Builder<'_, '_>, name: &'static str, first: &[Id], ordering: Ordering) {
        let ordering = [ordering.scope, ordering.semantics].map(|part| word_as_id(b, part));
        self.call(b, name, &[first, &ordering].concat());
    }

    fn call_watching(
        &mut self,
        b: &mut Builder<'_, '_>,
        name: &'static str,
        span: Span,
        watched: Watched,
        last: &[Id],
    ) {
        b.require(Capability::Int64Atomics as u32);
        self.call(b, name, &[&[span.object, span.offset, span.length, watched.site, watched.access], last].concat());
    }

    pub fn join_subgroup(&mut self, b: &mut Builder<'_, '_>) {
        let ids = [BuiltIn::SubgroupLocalInvocationId, BuiltIn::SubgroupSize];
        let ids = ids.map(|built_in| b.load_built_in(built_in, Scalar::Int(32).into()));
        self.call(b, "join_subgroup", &ids);
    }

    /// Gives the group room for the shadow memory of its local memory. All its items must call this together.
    pub fn begin_group(&mut self, b: &mut Builder<'_, '_>) {
        let shared = self.library.local_words(b, "slot", 1);
        self.call(b, "begin_group", &[shared]);
    }

    pub fn end_item(&mut self, b: &mut Builder<'_, '_>) {
        self.call(b, "end_item", &[]);
    }

    pub fn pass_barrier(&mut self, b: &mut Builder<'_, '_>, scope: GroupScope, ordering: Ordering) {
        let is_subgroup = b.uint((scope == GroupScope::Subgroup).into());
        self.call_ordered(b, "pass_barrier", &[is_subgroup], ordering);
    }

    pub fn pass_fence(&mut self, b: &mut Builder<'_, '_>, ordering: Ordering) {
        self.call_ordered(b, "pass_fence", &[], ordering);
    }

    pub fn pass_wait(&mut self, b: &mut Builder<'_, '_>) {
        self.call(b, "pass_wait", &[]);
    }

    pub fn pass_unknown(&mut self, b: &mut Builder<'_, '_>) {
        self.call(b, "pass_unknown", &[]);
    }

    pub fn before_atomic(&mut self, b: &mut Builder<'_, '_>, variable: AtomicVariable, ordering: Ordering) {
        let is_local = b.uint(variable.is_local.into());
        self.call_ordered(b, "before_atomic", &[variable.address, is_local], ordering);
    }

    /// An atomic of OpenCL C 1.x acquires only if it `is_handover`.
    pub fn after_atomic(
        &mut self,
        b: &mut Builder<'_, '_>,
        variable: AtomicVariable,
        ordering: Ordering,
        is_handover: bool,
    ) {
        let is_local = b.uint(variable.is_local.into());
        let is_handover = b.uint(is_handover.into());
        self.call_ordered(b, "after_atomic", &[variable.address, is_local, is_handover], ordering);
    }

    /// Adds an atomic's scope to its access.
    pub fn atomic_access(&mut self, b: &mut Builder<'_, '_>, access: Id, scope: Word) -> Id {
        let scope = word_as_id(b, scope);
        self.call(b, "atomic_access", &[access, scope])
    }

    /// `value` is what a plain store writes, folded into 64 bits.
    pub fn watch(&mut self, b: &mut Builder<'_, '_>, span: Span, watched: Watched, value: Option<Id>) {
        self.call_watching(b, if value.is_some() { "watch_store" } else { "watch" }, span, watched, value.as_slice());
    }

    /// The span's length is one element's.
    pub fn watch_copy(&mut self, b: &mut Builder<'_, '_>, side: Strided, count: Id, watched: Watched) {
        self.call_watching(b, "watch_copy", side.span, watched, &[count, side.stride]);
    }

    /// The item's time, which travels beside a speculated load's value until `watch_late` gets it.
    pub fn load_time(&mut self, b: &mut Builder<'_, '_>) -> Id {
        self.call(b, "load_time", &[])
    }

    pub fn watch_late(&mut self, b: &mut Builder<'_, '_>, span: Span, watched: Watched, load_time: Id) {
        self.call_watching(b, "watch_late", span, watched, &[load_time]);
    }

    pub fn sample(&mut self, b: &mut Builder<'_, '_>, span: Span, watched: Watched, address: Id, space: Id) {
        self.call_watching(b, "sample", span, watched, &[address, space]);
    }

    pub fn stop_comparing_lanes(&mut self, b: &mut Builder<'_, '_>) {
        self.call(b, "stop_comparing_lanes", &[]);
    }

    pub fn loaded_tag(&mut self, b: &mut Builder<'_, '_>, span: Span) -> Id {
        self.call(b, "loaded_tag", &[span.object, span.offset, span.length])
    }

    pub fn store_tag(&mut self, b: &mut Builder<'_, '_>, span: Span, tag: Id) {
        self.call(b, "store_tag", &[span.object, span.offset, span.length, tag]);
    }

    /// The target's length is one element's. Of an async copy, one item does the work of all.
    pub fn copy_marks(&mut self, b: &mut Builder<'_, '_>, [target, source]: [Strided; 2], count: Id, is_async: bool) {
        let [to, from] = [target, source].map(|side| [side.span.object, side.span.offset, side.stride]);
        let is_async = b.uint(is_async.into());
        self.call(b, "copy_marks", &[to, from, [target.span.length, count, is_async]].concat());
    }

    pub fn forget_marks(&mut self, b: &mut Builder<'_, '_>, (start, length): (u64, u64)) {
        let extent = [start, length].map(|value| b.size(value));
        self.call(b, "forget_marks", &extent);
    }

    pub fn pass_tag(&mut self, b: &mut Builder<'_, '_>, place: u32, tag: Id) {
        let place = b.uint(place);
        self.call(b, "pass_tag", &[place, tag]);
    }

    pub fn passed_tag(&mut self, b: &mut Builder<'_, '_>, place: u32) -> Id {
        let place = b.uint(place);
        self.call(b, "passed_tag", &[place])
    }

    /// Makes the item's marks visible to whoever it synchronises with next; with `waits`, to its group at once.
    pub fn flush_marks(&mut self, b: &mut Builder<'_, '_>, waits: bool) {
        self.library.invoke(b, if waits { "await_shadows" } else { "flush_shadows" }, &[]);
    }
}
