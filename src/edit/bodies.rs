//! Holds the new code of functions in one buffer, which then grows into the edited module.
//!
//! The new code is most of that module. A copy of it would double the memory that an edit needs.

use std::ops::Range;

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Bodies {
    words: Vec<u32>,
    /// Where each function's words are, by its index.
    spans: FxHashMap<usize, Range<usize>>,
}

/// A stretch of the edited module.
pub enum Part<'w> {
    Words(&'w [u32]),
    Word(u32),
    /// The new code of the function with this index.
    Body(usize),
}

/// Lets a buffer grow by a quarter where a vector would double. New code takes the place of plans and blocks, and at
/// each step an allocator can give their memory back.
pub fn make_room(words: &mut Vec<u32>, more: usize) {
    const LEAST_STEP: usize = 1 << 10;
    if words.capacity() - words.len() < more {
        words.reserve_exact(more.max(words.len() / 4).max(LEAST_STEP));
    }
}

impl Bodies {
    /// No words remove the function.
    pub fn insert(&mut self, function: usize, words: Vec<u32>) {
        let start = self.words.len();
        if start == 0 {
            self.words = words;
        } else {
            make_room(&mut self.words, words.len());
            self.words.extend(words);
        }
        self.spans.insert(function, start..self.words.len());
    }

    pub fn has(&self, function: usize) -> bool {
        self.spans.contains_key(&function)
    }

    /// The words of each function.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.spans.values().map(|span| &self.words[span.clone()])
    }

    /// Joins the parts.
    pub fn into_module(self, parts: &[Part<'_>]) -> Vec<u32> {
        let Self { mut words, spans } = self;
        let length_of = |part: &Part<'_>| match part {
            Part::Words(words) => words.len(),
            Part::Word(_) => 1,
            Part::Body(function) => spans[function].len(),
        };

        // Filling the buffer from its end is safe if the bodies are in order, and each moves towards that end.
        let mut total = 0;
        let mut taken = 0;
        let mut is_in_order = true;
        for part in parts {
            if let Part::Body(function) = part
                && !spans[function].is_empty()
            {
                is_in_order &= (taken..=total).contains(&spans[function].start);
                taken = spans[function].end;
            }
            total += length_of(part);
        }
        let source = if is_in_order { None } else { Some(std::mem::take(&mut words)) };

        words.reserve_exact(total.saturating_sub(words.len()));
        words.resize(total, 0);
        let mut end = total;
        for part in parts.iter().rev() {
            let start = end - length_of(part);
            match (part, &source) {
                _ if start == end => {}
                (Part::Words(given), _) => words[start..end].copy_from_slice(given),
                (Part::Word(word), _) => words[start] = *word,
                (Part::Body(function), None) => words.copy_within(spans[function].clone(), start),
                (Part::Body(function), Some(old)) => words[start..end].copy_from_slice(&old[spans[function].clone()]),
            }
            end = start;
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const FUNCTIONS: usize = 4;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_module_is_its_parts_whatever_the_order_of_the_edits(
            edits in prop::collection::vec((0..FUNCTIONS, prop::collection::vec(any::<u32>(), 0..5)), 0..5),
            header in prop::collection::vec(any::<u32>(), 0..8),
        ) {
            let mut bodies = Bodies::default();
            let mut functions = vec![vec![7]; FUNCTIONS];
            for (function, words) in edits {
                bodies.insert(function, words.clone());
                functions[function] = words;
            }
            let mut parts = vec![Part::Words(&header)];
            parts.extend((0..FUNCTIONS).map(|index| if bodies.has(index) { Part::Body(index) } else { Part::Word(7) }));
            prop_assert_eq!(bodies.into_module(&parts), [header.clone(), functions.concat()].concat());
        }
    }
}
