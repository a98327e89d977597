//! The shape of the source tree that `docs/architecture.md` describes.

use std::path::PathBuf;

use regex::Regex;

use crate::support::{files_under, repository};

/// A module may import from the layers before its own.
const LAYERS: [&[&str]; 14] = [
    &["text", "files"],
    &["error"],
    &["abi"],
    &["ir"],
    &["target"],
    &["analysis"],
    &["edit"],
    &["runtime"],
    &["checks"],
    &["options"],
    &["passes"],
    &["pipeline", "report"],
    &["host"],
    &["cli"],
];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// Each file below a top-level module, with that module's name, and its code without comments and tests.
fn sources() -> Vec<(PathBuf, String, String)> {
    let root = repository().join("src");
    let read = |path: PathBuf| {
        let top = path.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
        let module = top.trim_end_matches(".rs").to_owned();
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code = lines.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n");
        (path, module, code)
    };
    files_under(&root, &["rs"])
        .into_iter()
        .map(read)
        .filter(|(_, module, _)| module != "lib" && module != "main")
        .collect()
}

#[test]
fn imports_run_one_way() {
    // A brace or a re-export right after `crate::` would hide the module, so both count as unknown.
    let import = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    let mut wrong = Vec::new();
    for (path, module, code) in sources() {
        let own = layer(&module).unwrap_or_else(|| panic!("{module} has no layer"));
        for found in import.captures_iter(&code) {
            if found[1] != module && layer(&found[1]).is_none_or(|other| other >= own) {
                wrong.push(format!("{} uses {}", path.display(), &found[0]));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn only_the_host_is_unsafe() {
    let keyword = Regex::new(r"\bunsafe\b").unwrap();
    for (path, module, code) in sources() {
        assert!(module == "host" || !keyword.is_match(&code), "{} has unsafe code", path.display());
    }
}
