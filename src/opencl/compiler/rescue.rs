//! Compiles what it can of source that clang has refused, and that its driver may well take.
//!
//! Such source has a vendor's assembly or built-ins, or uses more than its device announces. It is preprocessed with
//! the driver's macros, which keeps its branches, and then compiled with ours. A function that still has an error loses its
//! body, which costs only the kernels that reach it. Lines stay as they are, but columns may shift.

use std::collections::BTreeMap;
use std::ops::Range;

use super::clang::{Clang, Setup, TO_ASSEMBLY};
use super::error::Result;
use super::inline_assembly::{with_general_outputs, with_own_outputs};
use super::refusals::Refusals;
use super::source::SourceFile;
use super::tokens::{TokenKind, tokens};
use super::vendor_built_ins;
use crate::system::compilers::CompilerError;

/// Errors then name the lines of the text that we give, whatever its `#line` directives say.
const ALL_ERRORS: [&str; 4] =
    ["-ferror-limit=0", "-fno-caret-diagnostics", "-Xclang", "-fno-diagnostics-use-presumed-location"];

/// One of clang's errors.
struct Diagnostic<'a> {
    offset: usize,
    message: &'a str,
}

/// Gives the file's LLVM assembly. `lenient` has more features than the device announces.
pub fn rescue(clang: &Clang, file: &SourceFile, lenient: &Setup) -> Result<(Vec<u8>, Refusals)> {
    let preprocessed = &clang.preprocessed(lenient, file)?;
    let mut prelude = lenient.prelude.clone();
    prelude += &vendor_built_ins::declarations(clang.tools, preprocessed)?;
    // The program's macros have done their work, and must not do it twice.
    for name in lenient.options.macro_names() {
        prelude += &format!("#undef {name}\n");
    }
    let mut text = [prelude.into_bytes(), with_general_outputs(&without_loop_hints(preprocessed))].concat();
    let mut refusals = Refusals::default();
    let mut emptied = Vec::new();
    // Some errors show only once the others are gone.
    loop {
        let run = clang.run(lenient, &[&TO_ASSEMBLY[..], &ALL_ERRORS].concat(), &text)?;
        let messages = run.messages();
        let errors: Vec<_> = messages.lines().filter_map(|line| Diagnostic::parse(line, &text)).collect();
        if errors.is_empty() {
            let assembly = with_own_outputs(&String::from_utf8_lossy(&run.into_output()?));
            return Ok((assembly.into_bytes(), refusals));
        }
        let bodies = outermost_blocks(&text);
        let mut new_bodies = BTreeMap::new();
        for error in errors {
            let diagnostic = format!("{}: error: {}", place(&text, error.offset), error.message);
            let refused = CompilerError::Refused { program: run.program.clone(), diagnostic };
            // A block that has an error even when it is emptied is no function.
            let body = bodies.iter().position(|body| body.contains(&error.offset) || body.end == error.offset);
            let Some(body) = body.filter(|body| !emptied.iter().any(|(known, _)| known == body)) else {
                let first = emptied.into_iter().find(|(known, _)| Some(*known) == body);
                return Err(first.map_or(refused, |(_, first)| first).into());
            };
            new_bodies.entry(body).or_insert(refused);
        }
        for (number, refused) in new_bodies.into_iter().rev() {
            let statements = refusals.add(refused.to_string());
            let body = bodies[number].clone();
            let replacement = [statements.into_bytes(), lasting_lines(&text[body.clone()])].concat();
            text.splice(body, replacement);
            emptied.push((number, refused));
        }
    }
}

impl<'a> Diagnostic<'a> {
    fn parse(line: &'a str, text: &[u8]) -> Option<Self> {
        let (place, message) = line.strip_prefix("<stdin>:")?.split_once(": error: ")?;
        let (line, column) = place.split_once(':')?;
        let lines_before = text.split_inclusive(is_newline).take(line.parse::<usize>().ok()?.checked_sub(1)?);
        let offset = lines_before.map(<[u8]>::len).sum::<usize>() + column.parse::<usize>().ok()?.checked_sub(1)?;
        Some(Diagnostic { offset: offset.min(text.len()), message })
    }
}

fn is_newline(byte: &u8) -> bool {
    *byte == b'\n'
}

/// The insides of the braces that are in no others. Most are the bodies of functions.
fn outermost_blocks(text: &[u8]) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut open = Vec::new();
    for token in tokens(text).iter().filter(|token| token.directive.is_none()) {
        if token.is("{") {
            open.push(token.end());
        } else if token.is("}")
            && let Some(start) = open.pop()
            && open.is_empty()
        {
            blocks.push(start..token.start);
        }
    }
    blocks
}

/// The lines of a body, empty but for the directives that also hold after it.
fn lasting_lines(body: &[u8]) -> Vec<u8> {
    let is_lasting = |line: &[u8]| line_marker(line).is_some() || line.starts_with(b"#pragma OPENCL EXTENSION");
    let lines: Vec<_> = body.split(is_newline).map(|line| if is_lasting(line) { line } else { &[] }).collect();
    lines.join(&b'\n')
}

/// The preprocessor leaves the macros in `#pragma unroll N` as they are, and nothing would define them now.
fn without_loop_hints(text: &[u8]) -> Vec<u8> {
    let has_macro = |line: &[u8]| match line.strip_prefix(b"#pragma unroll") {
        Some(count) => tokens(count).iter().any(|token| token.kind == TokenKind::Name),
        None => line.starts_with(b"#pragma clang loop"),
    };
    let lines: Vec<_> = text.split(is_newline).map(|line| if has_macro(line) { &[] } else { line }).collect();
    lines.join(&b'\n')
}

/// The file and the line that the text at `offset` came from.
fn place(text: &[u8], offset: usize) -> String {
    for (distance, line) in text[..offset].rsplit(is_newline).skip(1).enumerate() {
        if let Some((number, file)) = line_marker(line) {
            return format!("{file}:{}", number + distance);
        }
    }
    "the prelude".into()
}

/// Reads a line such as `# 12 "fill.cl" 2`, which says where the next one came from.
fn line_marker(line: &[u8]) -> Option<(usize, &str)> {
    let (number, rest) = str::from_utf8(line).ok()?.strip_prefix("# ")?.split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0))
}
