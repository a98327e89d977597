//! A module on its way through the passes. Its words are indexed only when a pass asks for more than the words.

use std::ops::Range;

use super::Module;
use crate::error::Result;
use crate::ir::read::BOUND_WORD;

pub struct Revision {
    /// The module, if it has been indexed since its last edit. It then holds the words.
    indexed: Option<Module>,
    words: Vec<u32>,
    big_endian: bool,
}

impl From<Module> for Revision {
    fn from(module: Module) -> Self {
        Self { big_endian: module.big_endian, words: Vec::new(), indexed: Some(module) }
    }
}

impl Revision {
    pub fn module(&mut self) -> Result<&Module> {
        let module = match self.indexed.take() {
            Some(module) => module,
            None => Module::index(std::mem::take(&mut self.words), self.big_endian)?,
        };
        Ok(self.indexed.insert(module))
    }

    /// Runs a pass, which gives new words or `None`. Returns whether it has changed the module.
    pub fn edit(&mut self, pass: impl FnOnce(&Module) -> Result<Option<Vec<u32>>>) -> Result<bool> {
        let Some(words) = pass(self.module()?)? else { return Ok(false) };
        self.replace(words);
        Ok(true)
    }

    /// `words` are an edited form of the module.
    pub fn replace(&mut self, words: Vec<u32>) {
        self.indexed = None;
        self.words = words;
    }

    /// Puts whole instructions at a position between two others, in place.
    pub fn insert(&mut self, at: usize, instructions: &[u32]) {
        if !instructions.is_empty() {
            let words = self.words_mut();
            words.reserve_exact(instructions.len());
            words.splice(at..at, instructions.iter().copied());
        }
    }

    /// Takes whole instructions out, in place. The ranges must be in ascending order.
    pub fn remove(&mut self, ranges: &[Range<usize>]) {
        let Some(first) = ranges.first() else { return };
        let words = self.words_mut();
        let mut length = first.start;
        for (index, range) in ranges.iter().enumerate() {
            let kept = range.end..ranges.get(index + 1).map_or(words.len(), |next| next.start);
            words.copy_within(kept.clone(), length);
            length += kept.len();
        }
        words.truncate(length);
        words.shrink_to_fit();
    }

    pub fn words(&self) -> &[u32] {
        self.indexed.as_ref().map_or(&self.words, Module::words)
    }

    pub fn into_words(mut self) -> Vec<u32> {
        std::mem::take(self.words_mut())
    }

    pub fn bound(&self) -> u32 {
        self.words()[BOUND_WORD]
    }

    pub fn is_big_endian(&self) -> bool {
        self.big_endian
    }

    /// Drops the index, which a change of the words would outdate.
    fn words_mut(&mut self) -> &mut Vec<u32> {
        if let Some(module) = self.indexed.take() {
            self.words = module.words;
        }
        &mut self.words
    }
}
