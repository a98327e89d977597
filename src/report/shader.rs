//! What tells one shader of a program from the others, although nearly all are called `main`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::SourceFiles;
use crate::ir::Module;
use crate::text::lines;

/// A `#line` may name any number, and each line before it takes memory.
const MOST_LINES: usize = 1 << 20;
const SHORT_DIGEST: usize = 8;

/// The shader and the dispatch of a finding. The fields are those of the JSON report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShaderOrigin {
    pub entry: String,
    /// The debug name of the pipeline or the shader object.
    pub pipeline: Option<String>,
    /// The debug name of the shader module.
    pub module: Option<String>,
    /// The main source file.
    pub file: Option<String>,
    /// The module's SHA-256.
    pub digest: String,
    /// The file in which the module is kept, for a finding that has no line.
    pub kept_module: Option<String>,
    /// `None` if the process did not live to tell.
    pub dispatch: Option<Dispatch>,
    /// The module, until it is kept.
    #[serde(skip)]
    pub code: Option<Arc<[u8]>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    /// `None` for an indirect dispatch.
    pub groups: Option<[u32; 3]>,
    /// The debug labels of the regions around it, outermost first.
    pub labels: Vec<Arc<str>>,
}

impl ShaderOrigin {
    /// What reports, suppressions and `--kernel` call the shader. A digest changes with every edit, so it comes last.
    pub fn name(&self) -> String {
        let file_name = self.file.as_deref().and_then(|file| file.rsplit(['/', '\\']).next());
        let is_telling = |name: &&str| !["", "main", "dawn_entry_point"].contains(name);
        let [pipeline, module] = [&self.pipeline, &self.module].map(|name| name.as_deref().map(users_label));
        let names = [pipeline, Some(self.entry.as_str()), module, file_name];
        match names.into_iter().flatten().find(is_telling) {
            Some(name) => name.to_owned(),
            None => format!("{}-{}", self.entry, self.short_digest()),
        }
    }

    fn short_digest(&self) -> &str {
        self.digest.get(..SHORT_DIGEST).unwrap_or(&self.digest)
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let module = self.module.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
        let mut shader =
            format!("the entry point is `{}`, in the module{module} with digest {}", self.entry, self.short_digest());
        if let Some(path) = &self.kept_module {
            shader += &format!(", which is kept in {path}");
        }
        [shader].into_iter().chain(self.dispatch.as_ref().map(Dispatch::note)).collect()
    }
}

/// Dawn names each object `DawnDbg=DEVICE;Dawn_TYPE`, and adds `_LABEL` if the user has given it one.
fn users_label(name: &str) -> &str {
    match name.strip_prefix("DawnDbg=").and_then(|rest| rest.split_once(";Dawn_")) {
        Some((_, typed)) => typed.split_once('_').map_or("", |(_, label)| label),
        None => name,
    }
}

impl Dispatch {
    fn note(&self) -> String {
        let mut dispatch = match self.groups {
            Some([x, y, z]) => format!("the dispatch has [{x},{y},{z}] groups"),
            None => "the dispatch is indirect".to_owned(),
        };
        if !self.labels.is_empty() {
            dispatch += &format!(", and is inside `{}`", self.labels.join("` > `"));
        }
        dispatch
    }
}

impl SourceFiles {
    /// The text that a module carries is what was compiled, so it goes before a file of the same name.
    pub fn embedded_in(module: &Module) -> Self {
        let mut sources = Self::default();
        for source in module.embedded_sources().iter().filter(|source| !source.text.is_empty()) {
            let file = source.file.trim_start_matches("./");
            sources.insert(file, by_line_numbers(&source.text, &source.file).as_bytes());
        }
        sources
    }
}

/// Moves each line to the number that `#line` gives it. glslang puts its options and a `#line 1` ahead of the source.
fn by_line_numbers(text: &str, file: &str) -> String {
    let mut numbered: Vec<&str> = Vec::new();
    let mut next = 0;
    let mut is_own = true;
    for line in lines(text) {
        if let Some((number, named)) = line_directive(line) {
            next = number.saturating_sub(1);
            is_own = named.map_or(is_own, |named| named == file);
            continue;
        }
        if is_own && next < MOST_LINES {
            numbered.resize(numbered.len().max(next + 1), "");
            numbered[next] = line;
        }
        next = next.saturating_add(1);
    }
    numbered.join("\n")
}

/// The number of the next line, and the file if one is named.
fn line_directive(line: &str) -> Option<(usize, Option<&str>)> {
    let operands = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("line")?;
    Some((operands.split_whitespace().next()?.parse().ok()?, operands.split('"').nth(1)))
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn a_shader_gets_the_most_telling_name_that_it_has() {
        let mut shader = ShaderOrigin { entry: "main".into(), digest: "0123456789abcdef".into(), ..Default::default() };
        assert_eq!(shader.name(), "main-01234567");
        shader.file = Some("shaders/blur.comp".into());
        shader.pipeline = Some(String::new());
        assert_eq!(shader.name(), "blur.comp");
        shader.module = Some("filters".into());
        assert_eq!(shader.name(), "filters");
        shader.entry = "blur".into();
        assert_eq!(shader.name(), "blur");
        shader.pipeline = Some("wide blur".into());
        assert_eq!(shader.name(), "wide blur");
    }

    #[test]
    fn dawns_own_names_tell_nothing() {
        let mut shader = ShaderOrigin {
            entry: "dawn_entry_point".into(),
            pipeline: Some("DawnDbg=1;Dawn_ComputePipeline".into()),
            module: Some("DawnDbg=1;Dawn_ShaderModule_".into()),
            digest: "0123456789abcdef".into(),
            ..Default::default()
        };
        assert_eq!(shader.name(), "dawn_entry_point-01234567");
        shader.pipeline = Some("DawnDbg=1;Dawn_ComputePipeline_wide_blur".into());
        assert_eq!(shader.name(), "wide_blur");
    }

    #[test]
    fn embedded_lines_follow_their_directives() {
        let text = "// options\n#line 1\na\n#line 1 \"other.h\"\nb\nc\n# line 4 \"own\"\nd\n#line 99999999999\ne";
        assert_eq!(by_line_numbers(text, "own"), "a\n\n\nd");
    }
}
