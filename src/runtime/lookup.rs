//! The runtime's functions that find an object by its address, as typed calls. See runtime-cl/regions.cl.

use spirv::StorageClass;

use super::{Library, Span};
use crate::abi::launch_block::Space;
use crate::abi::layout::kernel::LISTED_WORDS;
use crate::edit::{Body, Builder, Editor};
use crate::ir::{Id, Scalar};

/// The variables and local arguments that an item can find by their address. It grows and shrinks as a stack does.
#[derive(Clone, Copy)]
pub struct ObjectList {
    pub first: Id,
    pub count: Id,
}

/// One object of the list. The ids are `size_t`s.
pub struct Listed {
    pub space: Space,
    pub address: Id,
    pub size: Id,
    pub object: Id,
    pub start: Id,
    pub has_loose_end: bool,
}

impl ObjectList {
    pub const PARTS: usize = 2;

    /// The types of `first` and `count`, as parameters.
    pub fn types(editor: &mut Editor<'_>) -> [Id; Self::PARTS] {
        let size = editor.size_type();
        [editor.pointer_type(StorageClass::Function, size), editor.ty(Scalar::Int(32))]
    }

    /// An empty list without room, for code that has no launch block or needs no list.
    pub fn none(editor: &mut Editor<'_>) -> Self {
        let [pointer, _] = Self::types(editor);
        Self { first: editor.zero(pointer), count: editor.uint(0) }
    }

    /// An empty list in a new private variable.
    pub fn with_room(body: &mut Body<'_, '_>, objects: usize) -> Self {
        let size = body.size_type();
        let array = body.array_type(size, objects.max(1) as u32 * LISTED_WORDS);
        let variable = body.variable(array);
        let zero = body.uint(0);
        Self { first: body.in_prologue(|b| b.element(variable, size, zero)), count: zero }
    }
}

impl Library {
    /// Writes an object just behind the list's last.
    pub fn list_object(&mut self, b: &mut Builder<'_, '_>, block: Id, list: ObjectList, listed: &Listed) {
        let &Listed { address, size, object, start, .. } = listed;
        let space = b.uint(listed.space as u32);
        let has_loose_end = b.uint(listed.has_loose_end.into());
        self.invoke(
            b,
            "list_object",
            &[block, list.first, list.count, space, address, size, object, start, has_loose_end],
        );
    }

    /// The offset, size, object and start of whatever holds an address, as a vector. Where the condition `is_known`
    /// holds, it does not search.
    pub fn address_bounds(
        &mut self,
        b: &mut Builder<'_, '_>,
        block: Id,
        list: ObjectList,
        space: Space,
        address: Id,
        is_known: Id,
    ) -> Id {
        let [space, one, zero] = [space as u32, 1, 0].map(|value| b.uint(value));
        let is_known = b.select(is_known, one, zero);
        self.invoke(b, "address_bounds", &[block, list.first, list.count, space, address, is_known])
    }

    /// The same bytes in the object that they belong to, if their pointer's bounds span two.
    pub fn settle_span(
        &mut self,
        b: &mut Builder<'_, '_>,
        block: Id,
        list: ObjectList,
        space: Space,
        span: Span,
    ) -> Span {
        let space = b.uint(space as u32);
        let position = self.invoke(
            b,
            "shadow_position",
            &[block, list.first, list.count, space, span.object, span.offset, span.length],
        );
        Span { object: b.lane(position, 0), offset: b.lane(position, 1), length: span.length }
    }

    /// Keeps lookups from trusting the address, if its offset is outside its size.
    pub fn note_loosened(&mut self, b: &mut Builder<'_, '_>, block: Id, address: Id, [offset, size, object]: [Id; 3]) {
        self.invoke(b, "note_loosened", &[block, address, offset, size, object]);
    }

    /// Counts the launch as not checked in full.
    pub fn note_unknown_callee(&mut self, b: &mut Builder<'_, '_>, block: Id) {
        self.invoke(b, "note_unknown_callee", &[block]);
    }
}
