//! Readies a module that has checks for more of them, where its original cannot be had.

use crate::abi::SiteTable;
use crate::abi::names::{EARLIER_RUNTIME_PREFIX, RUNTIME_PREFIX};
use crate::edit::Editor;
use crate::error::Result;
use crate::ir::Module;

/// The module without its site table, and with names for its runtime by which a rewrite knows to leave that alone.
/// Its tests stay, and print as before.
pub fn set_checks_aside(module: &Module) -> Result<Vec<u8>> {
    let mut editor = Editor::new(module);
    for inst in module.preamble() {
        if inst.as_string().is_some_and(|string| SiteTable::is_part(&string)) {
            // A stale `OpLine` may name the string, so its id must stay.
            editor.replace_string(inst, "");
        }
    }
    for id in module.named_from(RUNTIME_PREFIX) {
        if let Some(name) = module.name(id) {
            editor.rename(id, &name.replacen(RUNTIME_PREFIX, EARLIER_RUNTIME_PREFIX, 1));
        }
    }
    Ok(module.bytes_of(&editor.finish()?))
}
