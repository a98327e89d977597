//! Names the functions and lines of a host's call stack, with `llvm-symbolizer` or `addr2line` if there is one.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::cache;
use super::compilers::output_within;
use crate::report::HostFrame;
use crate::text::bare_name;

const VARIABLE: &str = "SPIRV_SAN_SYMBOLIZER";
const PROGRAMS: [&str; 3] = ["llvm-symbolizer", "llvm-symbolizer-19", "addr2line"];

/// The program waits for the names, so frames go without any that take longer.
const MOST_TIME: Duration = Duration::from_secs(20);

/// It asks for each address only once.
#[derive(Default)]
pub struct Symbolizer {
    /// By module and offset, the function there and then those that it was inlined in.
    known: FxHashMap<(String, u64), Vec<Symbol>>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Symbol {
    function: Option<String>,
    place: Option<(String, u32)>,
}

impl Symbolizer {
    /// The frames up to `main` with their names, and with one more for each inlined call.
    pub fn named(&mut self, frames: &[HostFrame]) -> Vec<HostFrame> {
        let mut named = Vec::new();
        for frame in frames {
            let symbols = self.symbols_of(frame, frames);
            if symbols.is_empty() {
                named.push(frame.clone());
            }
            for Symbol { function, place } in symbols {
                let (file, line) = place.clone().unzip();
                named.push(HostFrame { function: function.clone(), file, line, ..frame.clone() });
            }
            if symbols.last().is_some_and(|outermost| outermost.function.as_deref() == Some("main")) {
                break;
            }
        }
        named
    }

    /// Starting the program costs more than an address does, so it is asked about the module's `other` frames too.
    fn symbols_of(&mut self, frame: &HostFrame, others: &[HostFrame]) -> &[Symbol] {
        let Some(key) = frame.module.clone().zip(frame.offset) else { return &[] };
        if !self.known.contains_key(&key) {
            let in_module = others.iter().filter(|other| other.module == frame.module);
            let offsets: Vec<_> = in_module.filter_map(|other| other.offset).collect();
            let mut answers = look_up(&key.0, &offsets).unwrap_or_default().into_iter();
            for offset in offsets {
                self.known.insert((key.0.clone(), offset), answers.next().unwrap_or_default());
            }
        }
        &self.known[&key]
    }
}

fn find_program() -> Option<PathBuf> {
    match env::var_os(VARIABLE) {
        Some(chosen) => (!chosen.is_empty()).then(|| chosen.into()),
        None => PROGRAMS.iter().find_map(|name| which::which(name).ok()),
    }
}

/// The symbols at each offset. The program may take a second over a large library, so its answers are cached.
fn look_up(module: &str, offsets: &[u64]) -> Option<Vec<Vec<Symbol>>> {
    let program = find_program()?;
    let file = fs::metadata(module).ok()?;
    let version = (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    let key = cache::key("symbols", &(program.as_os_str(), module, version, offsets));
    cache::load(&key).or_else(|| ask(&program, module, offsets).inspect(|answers| cache::store(&key, answers)))
}

fn ask(program: &Path, module: &str, offsets: &[u64]) -> Option<Vec<Vec<Symbol>>> {
    let is_llvm = program.file_name()?.to_string_lossy().contains("llvm");
    let mut command = Command::new(program);
    if is_llvm {
        command.args(["--output-style=GNU", "--no-demangle"]);
    }
    command.args(["-a", "-f", "-i", "-e", module]).args(offsets.iter().map(|offset| format!("{offset:#x}")));
    // A report is no reason to go to the network.
    command.env_remove("DEBUGINFOD_URLS");
    let mut answers = parse(&String::from_utf8_lossy(&output_within(&mut command, MOST_TIME)?));
    if !is_llvm {
        // Without lines, addr2line gives the nearest name before the address, which may be another function's.
        for symbols in &mut answers {
            symbols.retain(|symbol| symbol.place.is_some());
        }
    }
    (answers.len() == offsets.len()).then_some(answers)
}

/// Each address has a line of its own. Pairs of lines follow it, with a function and its place.
fn parse(output: &str) -> Vec<Vec<Symbol>> {
    let mut answers: Vec<Vec<Symbol>> = Vec::new();
    let mut lines = output.lines();
    while let Some(line) = lines.next() {
        if line.starts_with("0x") {
            answers.push(Vec::new());
        } else if let (Some(symbols), Some(place)) = (answers.last_mut(), lines.next()) {
            let function = (line != "??").then(|| without_long_arguments(&bare_name(line)));
            symbols.push(Symbol { function, place: parse_place(place) });
        }
    }
    answers
}

fn parse_place(text: &str) -> Option<(String, u32)> {
    let (file, line) = text.split(" (discriminator ").next()?.rsplit_once(':')?;
    let line = line.parse().ok().filter(|&line| line > 0)?;
    Some((Path::new(file).components().collect::<PathBuf>().to_string_lossy().into_owned(), line))
}

/// The instance of a C++ template may have a name of many kilobytes.
fn without_long_arguments(name: &str) -> String {
    const LONGEST_KEPT: usize = 80;
    if name.len() <= LONGEST_KEPT {
        return name.to_owned();
    }
    let mut short = String::new();
    let mut depth = 0;
    for letter in name.chars() {
        match letter {
            '<' if depth > 0 => depth += 1,
            '<' if !short.ends_with("operator") && !short.ends_with('<') => {
                short += "<...>";
                depth = 1;
            }
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => short.push(letter),
            _ => {}
        }
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn an_address_has_its_inlined_calls() {
        let output = "0x10\n_ZN2ns4fillEi\n/a:b/./fill.h:7 (discriminator 2)\nmain\nmain.c:30\n0x20\n??\n??:0\n";
        let symbol = |function: &str, file: &str, line| Symbol {
            function: Some(function.into()),
            place: Some((file.into(), line)),
        };
        let inlined = vec![symbol("ns::fill", "/a:b/fill.h", 7), symbol("main", "main.c", 30)];
        assert_eq!(parse(output), [inlined, vec![Symbol::default()]]);
    }

    #[test]
    fn only_long_names_lose_their_template_arguments() {
        assert_eq!(without_long_arguments("fill<int>"), "fill<int>");
        let long = format!("queue<{}>::submit<int>::operator<<", "list<int>, ".repeat(10));
        assert_eq!(without_long_arguments(&long), "queue<...>::submit<...>::operator<<");
    }
}
