//! One round of inlining, for the passes that need barriers in the function that they reshape.

use crate::edit::Editor;
use crate::error::Result;
use crate::ir::{Function, Id, Inst, Module};

/// How many words one function may copy in a round.
const MOST_WORDS: usize = 1 << 20;

/// A call, and its callee.
pub type CallSite<'m> = (Inst<'m>, &'m Function);

pub struct Inliner<'m> {
    module: &'m Module,
    /// Whether the pass has rounds left.
    may_go_on: bool,
    /// There is none until something is inlined.
    editor: Option<Editor<'m>>,
}

impl<'m> Inliner<'m> {
    pub fn new(module: &'m Module, may_go_on: bool) -> Self {
        Self { module, may_go_on, editor: None }
    }

    /// Whether a function may take in these callees, if the pass copies `own_words` of its own code as well.
    pub fn has_room(&self, calls: &[CallSite<'m>], own_words: usize) -> bool {
        let words = own_words + calls.iter().map(|(_, callee)| callee.range.len()).sum::<usize>();
        words <= MOST_WORDS && (self.may_go_on || calls.is_empty())
    }

    /// Returns each copied id with its copy.
    pub fn inline(&mut self, function: &Function, calls: &[CallSite<'m>]) -> Vec<(Id, Id)> {
        if calls.is_empty() {
            return Vec::new();
        }
        let editor = self.editor.get_or_insert_with(|| Editor::new(self.module));
        editor.inline(function, &calls.iter().map(|(call, _)| call.at()).collect())
    }

    /// The new words, or `None` if nothing was inlined.
    pub fn finish(self) -> Result<Option<Vec<u32>>> {
        self.editor.map(Editor::finish).transpose()
    }
}
