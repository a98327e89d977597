//! A reader of little-endian SPIR-V that knows word counts and nothing else.

pub const HEADER_WORDS: usize = 5;

/// The opcodes that tests look for.
pub mod op {
    pub const NAME: u16 = 5;
    pub const STRING: u16 = 7;
    pub const LINE: u16 = 8;
    pub const EXTENSION: u16 = 10;
    pub const EXT_INST_IMPORT: u16 = 11;
    pub const EXT_INST: u16 = 12;
    pub const ENTRY_POINT: u16 = 15;
    pub const CAPABILITY: u16 = 17;
    pub const FUNCTION: u16 = 54;
    pub const VARIABLE: u16 = 59;
    pub const NO_LINE: u16 = 317;
    pub const ABORT: u16 = 5121;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// In bytes from the start of the module, as in a report's `by 0x…`.
    pub offset: usize,
    pub opcode: u16,
    pub operands: Vec<u32>,
}

impl Instruction {
    pub fn words(&self) -> Vec<u32> {
        let first = (self.operands.len() as u32 + 1) << 16 | u32::from(self.opcode);
        [&[first], &self.operands[..]].concat()
    }

    /// The literal string that starts at an operand.
    pub fn string_at(&self, operand: usize) -> String {
        let bytes = to_bytes(&self.operands[operand..]);
        String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap()).into_owned()
    }
}

pub fn to_words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

pub fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn instructions(bytes: &[u8]) -> Vec<Instruction> {
    let words = to_words(bytes);
    let mut found = Vec::new();
    let mut at = HEADER_WORDS;
    while at < words.len() {
        let end = at + (words[at] >> 16) as usize;
        found.push(Instruction { offset: at * 4, opcode: words[at] as u16, operands: words[at + 1..end].to_vec() });
        at = end;
    }
    found
}
