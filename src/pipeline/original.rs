//! Keeps a kernel module's original inside its rewritten form, so that a host can give it all checks.
//!
//! Checks that are added to checked code see less: its barriers may have been reshaped, and its lines stripped. The
//! original may only stand in while nobody has changed the module, which a fingerprint tells. See docs/formats.md.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};

use crate::abi::SiteTable;
use crate::abi::pieces::{PIECE_BYTES, Pieces};
use crate::checks::CheckSet;
use crate::edit::file_with_strings;
use crate::ir::{Environment, Module, Revision, fingerprint};
use crate::options::{CheckAt, Options};
use crate::passes::instrument::Job;

const ORIGINAL: Pieces = Pieces { prefix: "spirv-san.original ", version: 1 };
const FINGERPRINT: &str = "spirv-san.fingerprint ";

/// Base64 makes four characters of three bytes.
const BYTES_IN_A_PIECE: usize = PIECE_BYTES / 4 * 3;

/// What the user chose for the rewrite, and a host is to respect.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct EarlierOptions {
    checks: Vec<String>,
    ignorelists: Vec<String>,
    checks_at_use: bool,
    checks_at_operation: bool,
}

/// A module as it was before its rewrite.
pub struct Original {
    pub module: Module,
    pub options: EarlierOptions,
}

/// What a rewrite has to add to its output.
pub enum Keepsake<'i> {
    Nothing,
    /// The input, little-endian.
    Original(Cow<'i, [u8]>, EarlierOptions),
    /// The input has checks, and this fingerprint. Its original is to stay as valid as it is.
    Correction(u64),
}

impl<'i> Keepsake<'i> {
    /// `input` is the file that `module` was read from.
    pub fn plan(module: &Module, input: &'i [u8], job: &Job<'_>) -> Self {
        if job.target.environment != Environment::OpenCl || job.target.has_launch_block() {
            Self::Nothing
        } else if job.options.checks != CheckSet::NONE {
            let bytes = if input.starts_with(&spirv::MAGIC_NUMBER.to_le_bytes()) {
                Cow::Borrowed(input)
            } else {
                module.words().iter().flat_map(|word| word.to_le_bytes()).collect()
            };
            Self::Original(bytes, EarlierOptions::of(job.options))
        } else if SiteTable::is_in(module) {
            Self::Correction(fingerprint(module.words()))
        } else {
            Self::Nothing
        }
    }

    /// Makes the output's file.
    pub fn add_to(self, output: Revision) -> Vec<u8> {
        let stated = |number: u64| format!("{FINGERPRINT}{number:016x}");
        match self {
            Self::Nothing => file_with_strings(output, std::iter::empty()),
            Self::Correction(before) => {
                let difference = fingerprint(output.words()).wrapping_sub(before);
                file_with_strings(output, (difference != 0).then(|| stated(difference)).into_iter())
            }
            Self::Original(input, options) => {
                let mut line = serde_json::to_vec(&options).expect("names and flags always serialise");
                // At a multiple of three bytes, the pieces can be encoded one by one and decoded as a whole.
                line.resize((line.len() + 1).next_multiple_of(3) - 1, b' ');
                line.push(b'\n');
                let chunks: Vec<_> = line.chunks(BYTES_IN_A_PIECE).chain(input.chunks(BYTES_IN_A_PIECE)).collect();
                let piece = |(chunk, number)| ORIGINAL.piece(number, chunks.len(), &BASE64.encode(chunk));
                let last = stated(fingerprint(output.words()));
                file_with_strings(output, chunks.iter().zip(1..).map(piece).chain([last]))
            }
        }
    }
}

impl Original {
    /// `None` unless the module has its original whole, and nobody has changed or linked it since its rewrite.
    pub fn of(module: &Module) -> Option<Self> {
        let mut stated = 0_u64;
        for string in module.strings() {
            if let Some(number) = string.strip_prefix(FINGERPRINT) {
                stated = stated.wrapping_add(u64::from_str_radix(number, 16).ok()?);
            }
        }
        match &ORIGINAL.documents(module.strings()).ok()?[..] {
            [document] if stated == fingerprint(module.words()) => Self::decode(document),
            _ => None,
        }
    }

    fn decode(document: &str) -> Option<Self> {
        let bytes = BASE64.decode(document).ok()?;
        let (line, module) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')? + 1);
        Some(Self { module: Module::parse(module).ok()?, options: serde_json::from_slice(line).ok()? })
    }
}

impl EarlierOptions {
    fn of(options: &Options) -> Self {
        Self {
            checks: options.checks.names().map(String::from).collect(),
            ignorelists: options.ignorelist.texts.clone(),
            checks_at_use: options.check_at == CheckAt::Use,
            checks_at_operation: options.check_at == CheckAt::Operation,
        }
    }

    /// Adds those of another part.
    pub fn merge(&mut self, other: Self) {
        self.checks.extend(other.checks);
        self.ignorelists.extend(other.ignorelists);
        self.checks_at_use |= other.checks_at_use;
        self.checks_at_operation |= other.checks_at_operation;
    }

    pub fn checks(&self) -> CheckSet {
        CheckSet::among(&self.checks)
    }

    /// Adds the ignore lists to a host's options, and fills in what those leave open.
    pub fn apply_to(&self, options: &mut Options) {
        // The host's own list comes last, so that it can take an entry back.
        let own = std::mem::take(&mut options.ignorelist);
        for list in self.ignorelists.iter().filter_map(|text| text.parse().ok()) {
            options.ignorelist.append(list);
        }
        options.ignorelist.append(own);
        if options.check_at == CheckAt::Auto && self.checks_at_use {
            options.check_at = CheckAt::Use;
        } else if options.check_at == CheckAt::Auto && self.checks_at_operation {
            options.check_at = CheckAt::Operation;
        }
    }
}
