//! Bounds across calls: more parameters on the way in, and cells of the caller's on the way out.

use spirv::StorageClass;

use super::{BoundsTracker, TrackedBounds, store_cells};
use crate::analysis::PointerSource;
use crate::edit::{Body, Builder, Editor};
use crate::ir::{Call, Exit, Function, Id, MOST_PARAMETERS};
use crate::runtime::{ObjectList, Reporter};
use crate::text::printable;

/// Parameters that may follow those for bounds: the result's cells, the launch block, the item, and its halt state.
const RESERVED: usize = 4;

impl<'m> BoundsTracker<'_, 'm> {
    fn bounded_params(&self, function: &Function) -> impl Iterator<Item = (usize, Id)> {
        let for_list = if self.takes_list(function) { ObjectList::PARTS } else { 0 };
        let room = MOST_PARAMETERS.saturating_sub(function.params.len() + for_list + RESERVED);
        self.params_with_bounds(function).take(room / self.width())
    }

    /// What to tell the user if the function has no room for the bounds of all its pointers.
    pub fn lost_params(&self, function: &Function) -> Option<String> {
        let lost = self.params_with_bounds(function).count() - self.bounded_params(function).count();
        if lost == 0 {
            return None;
        }
        let name = self.analysis.module.name(function.id).unwrap_or_default();
        Some(format!(
            "`{}` has too many parameters to take bounds for all, so accesses through its last {lost} pointers go unchecked",
            printable(&name)
        ))
    }

    fn params_with_bounds(&self, function: &Function) -> impl Iterator<Item = (usize, Id)> {
        let is_passed = |&(_, param): &(usize, Id)| {
            self.demand.wants(param) && matches!(self.analysis.source(param), PointerSource::Parameter)
        };
        function.params.iter().copied().enumerate().filter(is_passed)
    }

    /// The types of the parameters that the function needs for bounds.
    pub fn extra_params(&self, editor: &mut Editor<'_>, function: &Function) -> Vec<Id> {
        let count = self.bounded_params(function).count() * self.width();
        let mut types = Vec::new();
        if self.takes_list(function) {
            types.extend(ObjectList::types(editor));
        }
        types.extend((0..count).map(|_| editor.size_type()));
        if self.demand.wants(function.id) {
            let cells = self.cells_type(editor, self.width());
            types.push(editor.pointer_type(StorageClass::Function, cells));
        }
        types
    }

    /// The arguments for those parameters from a caller that knows no bounds.
    pub fn no_bounds(&self, b: &mut Builder<'_, '_>, function: &Function) -> Vec<Id> {
        let mut arguments = Vec::new();
        if self.takes_list(function) {
            let list = ObjectList::none(b);
            arguments.extend([list.first, list.count]);
        }
        for _ in self.bounded_params(function) {
            arguments.extend(self.parts(Self::unbounded(b)));
        }
        if self.demand.wants(function.id) {
            let cells = self.cells_type(b, self.width());
            arguments.push(b.variable(cells));
        }
        arguments
    }

    /// `params` are those that `extra_params` asked for.
    pub fn enter(&self, function: &Function, params: &[Id]) -> TrackedBounds<'m> {
        let (list, params) = match *params {
            [first, count, ref rest @ ..] if self.takes_list(function) => (Some(ObjectList { first, count }), rest),
            _ => (None, params),
        };
        let passed = self.bounded_params(function).zip(params.chunks_exact(self.width()));
        let known = passed.map(|((_, param), parts)| (param, Self::joined(parts))).collect();
        TrackedBounds {
            known,
            list,
            result: params.last().copied().filter(|_| self.demand.wants(function.id)),
            ..TrackedBounds::default()
        }
    }

    /// The extra arguments of a call.
    pub fn arguments(
        &mut self,
        tracked: &mut TrackedBounds<'m>,
        body: &mut Body<'_, 'm>,
        reporter: &mut Reporter,
        call: Call<'_>,
        callee: &Function,
    ) -> Vec<Id> {
        let mut arguments = Vec::new();
        if self.takes_list(callee) {
            let list = tracked.list.unwrap_or_else(|| ObjectList::none(body));
            arguments.extend([list.first, list.count]);
        }
        for (position, _) in self.bounded_params(callee).collect::<Vec<_>>() {
            // An invalid module's call may have too few arguments.
            let bounds = match call.arg(position) {
                Some(pointer) => self.bounds_of(tracked, body, reporter, pointer),
                None => Self::unbounded(body),
            };
            arguments.extend(self.parts(bounds));
        }
        if self.demand.wants(callee.id) {
            let cells = self.cells_type(body, self.width());
            arguments.push(*tracked.callee_result.get_or_insert_with(|| body.variable(cells)));
        }
        arguments
    }

    /// Hands the bounds of a returned pointer to the caller.
    pub fn before_exit(
        &mut self,
        tracked: &mut TrackedBounds<'m>,
        body: &mut Body<'_, 'm>,
        reporter: &mut Reporter,
        exit: &Exit,
    ) {
        if let (Some(cells), &Exit::Return(Some(pointer))) = (tracked.result, exit) {
            let bounds = self.bounds_of(tracked, body, reporter, pointer);
            let first = body.size(0);
            store_cells(body, cells, first, &self.parts(bounds));
        }
    }
}
