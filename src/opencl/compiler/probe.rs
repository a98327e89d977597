//! Asks a driver what its compiler defines, with a kernel that copies the macros' texts into a buffer.
//!
//! A build log would need no launch, but a driver that has the build in its cache gives none.

use std::collections::BTreeMap;

use super::error::{CompileError, Result};
use super::flags::BuildOptions;
use crate::monitor::Error;
use crate::opencl::calls::{Context, Device, Value, is_in_callback};
use crate::opencl::checked::{built, options_for_own_source};
use crate::system::cache;

/// What each name expands to, or `None` if it is no macro.
pub type Answers = BTreeMap<String, Option<String>>;

/// The room in the buffer for each answer, on average.
const ANSWER_BYTES: usize = 1024;

pub struct Probe<'a> {
    context: &'a Context,
    device: Device,
    /// The program's options that may change what is defined.
    options: String,
}

impl<'a> Probe<'a> {
    pub fn new(context: &'a Context, device: Device, program: &BuildOptions) -> Self {
        let mut options = options_for_own_source(&[&program.driver[..], &program.others].concat().join(" "));
        if let Some(standard) = program.given_standard() {
            options += &format!(" -cl-std={standard}");
        }
        Probe { context, device, options }
    }

    /// Gives the answers for at least these names. The driver is asked only for those that the cache lacks.
    pub fn answers(&self, names: &[&str]) -> Result<Answers> {
        let key = cache::key("macros", &(self.device.name(), self.device.driver_version(), &self.options));
        let mut answers: Answers = cache::load(&key).unwrap_or_default();
        let unknown: Vec<_> = names.iter().copied().filter(|name| !answers.contains_key(*name)).collect();
        if unknown.is_empty() {
            return Ok(answers);
        }
        if is_in_callback() {
            return Err(CompileError::ProbeInCallback);
        }
        let lines = self.ask(&unknown).map_err(CompileError::Probe)?;
        answers.extend(unknown.iter().map(|&name| (name.to_owned(), None)));
        for line in lines.lines() {
            if let Some((name, value)) = line.strip_suffix(')').and_then(|line| line.split_once('(')) {
                answers.insert(name.to_owned(), Some(value.trim().to_owned()));
            }
        }
        cache::store(&key, &answers);
        Ok(answers)
    }

    /// Gives a line `NAME(VALUE)` for each name that is a macro.
    fn ask(&self, names: &[&str]) -> std::result::Result<String, Error> {
        let Self { context, device, .. } = *self;
        let room = ANSWER_BYTES * (names.len() + 1);
        let program = built(context.program_of_source(&source(names, room))?, device, &self.options, "the probe")?;
        let mut kernel = program.kernel("spirv_san_probe")?;
        let buffer = context.buffer(&vec![u8::MAX; room])?;
        // SAFETY: the kernel's one parameter is a buffer.
        unsafe { kernel.set(0, Value::Buffer(&buffer)) }?;
        let queue = context.queue(device)?;
        queue.enqueue(&kernel, &[1], None, &[])?;
        let text = queue.read(&buffer, room)?;
        match text.iter().position(|&byte| byte == 0) {
            Some(end) => Ok(String::from_utf8_lossy(&text[..end]).into_owned()),
            None => Err(Error::Unsuitable("the probe's answer has no end".into())),
        }
    }
}

fn source(names: &[&str], room: usize) -> String {
    let mut lines = String::new();
    for name in names {
        // The inner parentheses keep a value with commas together.
        lines += &format!("#ifdef {name}\n\"{name}\" SPIRV_SAN_EXPAND(({name})) \"\\n\"\n#endif\n");
    }
    format!(
        "#define SPIRV_SAN_QUOTE(text) #text
        #define SPIRV_SAN_EXPAND(name) SPIRV_SAN_QUOTE(name)
        __constant char spirv_san_answers[] = \"\\n\"
        {lines};
        __kernel void spirv_san_probe(__global char *out) {{
            for (uint at = 0; at < sizeof spirv_san_answers && at < {room}; at++)
                out[at] = spirv_san_answers[at];
        }}\n"
    )
}
