//! Adds strings to a finished module as it becomes a file, without the cost of indexing it.

use spirv::Op;

use crate::ir::{BOUND_WORD, Revision, Section, encode, instructions, string_words};

/// How many words become bytes before their memory is given back.
const WORDS_AT_ONCE: usize = 1 << 20;

/// The module's file, with an `OpString` for each text, which must fit in one.
pub fn file_with_strings(module: Revision, texts: impl Iterator<Item = String>) -> Vec<u8> {
    let is_big_endian = module.is_big_endian();
    let bytes_of = move |word: u32| if is_big_endian { word.to_be_bytes() } else { word.to_le_bytes() };
    let mut words = module.into_words();
    let is_late = |op: Op| op == Op::Function || Section::of(op).is_some_and(|section| section >= Section::Strings);
    let place = instructions(&words).find(|inst| is_late(inst.op())).map_or(words.len(), |inst| inst.at());

    let mut file: Vec<_> = words[..place].iter().copied().map(bytes_of).collect();
    let mut bound = words[BOUND_WORD];
    let mut string = Vec::new();
    for text in texts {
        encode(&mut string, Op::String as u16, [bound].into_iter().chain(string_words(&text)));
        file.extend(string.drain(..).map(bytes_of));
        bound += 1;
    }
    file[BOUND_WORD] = bytes_of(bound);

    // A vector can only shrink at its end. Reversed, it shrinks as the file grows, so the module is never held twice.
    file.reserve_exact(words.len() - place);
    words.reverse();
    words.truncate(words.len() - place);
    while !words.is_empty() {
        file.extend(words.drain(words.len().saturating_sub(WORDS_AT_ONCE)..).rev().map(bytes_of));
        words.shrink_to_fit();
    }
    file.into_flattened()
}
