//! The checks that a module came with and keeps, and which others can be added to them.

use super::error::Error;
use super::fallback::quoted;
use crate::abi::{ONLY_HOST_KNOWS, OnError, SiteTable};
use crate::checks::{CheckSet, Need};
use crate::ir::{ABORT_CAPABILITY, Module};

pub struct OwnChecks {
    pub table: SiteTable,
    /// The checks of any of its parts.
    pub present: CheckSet,
    /// The checks of all its parts.
    everywhere: CheckSet,
    /// The checks that would take the earlier ones' code for the program's.
    pub unfit: CheckSet,
}

impl OwnChecks {
    /// `None` if the module has no checks.
    pub fn of(module: &Module, has_plain_part: bool) -> Result<Option<Self>, Error> {
        let Some(table) = SiteTable::of(module)? else { return Ok(None) };
        if table.on_error == OnError::Trap {
            let why = "the module was rewritten with `--on-error trap`, which reports nothing; give the original";
            return Err(Error::Unsuitable(why.into()));
        }
        let present = CheckSet::among(table.coverage.checks.keys());
        let mut everywhere = if has_plain_part { CheckSet::NONE } else { present };
        for part in SiteTable::each_in(module.strings())? {
            everywhere = everywhere.intersection(CheckSet::among(part.coverage.checks.keys()));
        }
        let mut unfit = CheckSet::NONE;
        if !table.sites.is_empty() {
            // A test branches on values that the program may never use.
            unfit = CheckSet::needing(Need::WrittenMarks);
            // Halts and workarounds add barriers, and lead all items to the same ones.
            let gathers = module.code().any(|inst| module.group_scope(inst).is_some());
            if gathers && !module.has_capability(ABORT_CAPABILITY) {
                unfit = unfit.with(CheckSet::needing(Need::Votes));
            }
        }
        Ok(Some(Self { table, present, everywhere, unfit }))
    }

    /// The counts of the table, without the gaps that the `added` checks close.
    pub fn with_gaps_left_by(&self, added: CheckSet) -> SiteTable {
        let mut coverage = self.table.coverage.clone();
        if added.needs(Need::BufferSizes) {
            for tally in coverage.checks.values_mut() {
                tally.unchecked.remove(ONLY_HOST_KNOWS);
            }
        }
        SiteTable { coverage, ..SiteTable::default() }
    }

    /// A warning if some parts have a `wanted` check and others do not. Adding it would test the first ones twice.
    pub fn unevenness(&self, wanted: CheckSet) -> Option<String> {
        let uneven = wanted.intersection(self.present).without(self.everywhere);
        (uneven != CheckSet::NONE).then(|| {
            let missing = quoted(uneven, ", ");
            format!(
                "some parts of a linked module ran without {missing}, which others came with; rewrite all parts alike"
            )
        })
    }
}
