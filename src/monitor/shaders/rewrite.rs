//! Rewrites a shader for a host, or takes the result from the cache.

use serde::{Deserialize, Serialize};

use crate::abi::shader_footprint::ShaderFootprint;
use crate::error::Result;
use crate::ir::Module;
use crate::options::Options;
use crate::pipeline::rewrite_hosted;
use crate::system::cache;
use crate::target::Quirks;

/// The lanes of a subgroup are compared by instructions of this version.
const SUBGROUP_VERSION: (u8, u8) = (1, 3);

#[derive(Serialize, Deserialize)]
pub struct RewrittenShader {
    /// It has its site table.
    #[serde(with = "serde_bytes")]
    pub module: Vec<u8>,
    pub footprint: Option<ShaderFootprint>,
    pub warnings: Vec<String>,
}

impl RewrittenShader {
    /// `identity` must cover the module and the options.
    pub fn new(module: &Module, options: &Options, quirks: Quirks, identity: &str) -> Result<Self> {
        let key = cache::key("shader", &(identity, quirks));
        if let Some(stored) = cache::load(&key) {
            return Ok(stored);
        }
        let least_version = if options.checks.shadows().samples { SUBGROUP_VERSION } else { module.version() };
        let input = module.bytes_in_version(module.version().max(least_version));
        let output = rewrite_hosted(&input, options, quirks, None)?;
        let rewritten = Self { module: output.bytes, footprint: output.shader_footprint, warnings: output.warnings };
        cache::store(&key, &rewritten);
        Ok(rewritten)
    }
}
