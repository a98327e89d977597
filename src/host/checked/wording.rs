//! Makes findings of what a device recorded or printed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::Monitor;
use crate::abi::launch_block::{LaunchBlock, Object, Record};
use crate::abi::{ReportLine, Site, SiteTable};
use crate::host::locked;
use crate::host::signature::Signature;
use crate::report::{Finding, SourceFiles};
use crate::text::demangled;

/// The sites of one build.
pub struct Sites {
    pub table: SiteTable,
    sources: SourceFiles,
    /// By caller. A fault comes back with every launch, and its source line may be on disk.
    placed: Mutex<HashMap<u64, Finding>>,
}

pub struct KernelFacts {
    /// Demangled.
    pub name: String,
    pub signature: Signature,
    pub sites: Arc<Sites>,
}

/// What is needed to word a launch's findings. It holds no OpenCL object, so any thread may drop it.
pub struct LaunchFacts {
    pub kernel: Arc<KernelFacts>,
    pub number: u64,
    local_size: Option<[u64; 3]>,
}

impl Sites {
    pub fn new(table: SiteTable, sources: SourceFiles) -> Self {
        Sites { table, sources, placed: Mutex::default() }
    }

    fn finding_at(&self, site: &Site) -> Finding {
        let placed =
            locked(&self.placed).entry(site.caller).or_insert_with(|| Finding::at(site, &self.sources)).clone();
        Finding { check: site.check.to_string(), ..placed }
    }
}

impl KernelFacts {
    pub fn new(signature: Signature, sites: Arc<Sites>) -> Self {
        KernelFacts { name: demangled(&signature.name).into_owned(), signature, sites }
    }

    fn name_of(&self, object: &Object) -> String {
        match object {
            Object::Argument(index) => match self.signature.parameter_names.get(*index) {
                // SYCL names a kernel's parameters after what its lambda captures.
                Some(Some(name)) => format!("argument {index} (`{}`)", name.strip_prefix("_arg_").unwrap_or(name)),
                _ => format!("argument {index}"),
            },
            Object::Allocation(_) => "an SVM or USM allocation".to_owned(),
            Object::Variable(name) => name.to_string(),
            Object::Unknown => "its object".to_owned(),
        }
    }
}

impl LaunchFacts {
    pub fn new(kernel: Arc<KernelFacts>, number: u64, local: &[usize]) -> Self {
        let local_size =
            (!local.is_empty()).then(|| std::array::from_fn(|axis| local.get(axis).map_or(1, |size| *size as u64)));
        LaunchFacts { kernel, number, local_size }
    }

    pub fn report_records(&self, monitor: &Monitor, bytes: &[u8]) {
        let (records, dropped) = LaunchBlock::decode(bytes, &self.kernel.sites.table);
        if dropped > 0 {
            monitor.warn(format!(
                "a launch of `{}` had more faults, whose records did not fit or were damaged",
                self.kernel.name
            ));
        }
        monitor.found(records.iter().filter_map(|record| self.recorded_finding(record)).collect());
    }

    fn recorded_finding(&self, record: &Record) -> Option<Finding> {
        let site = self.kernel.sites.table.sites.get(record.site)?;
        let (kind, message) = crate::checks::describe(site, record, &self.kernel.name_of(&record.object));
        Some(Finding {
            kind,
            message,
            kernel: self.kernel.name.clone(),
            count: record.count,
            launch: self.number,
            group: record.group.map(u64::from),
            local: record.local.map(u64::from),
            global: Some(record.global),
            ..self.kernel.sites.finding_at(site)
        })
    }

    pub fn can_print(&self, line: &ReportLine) -> bool {
        let reaches = |site: &Site| site.kernels.iter().any(|kernel| **kernel == self.kernel.signature.name);
        self.kernel.sites.table.find(&line.kind, line.caller).is_some_and(reaches)
    }

    pub fn printed_finding(&self, line: &ReportLine) -> Finding {
        let (group, local) = (line.group.map(u64::from), line.local.map(u64::from));
        let site = self.kernel.sites.table.find(&line.kind, line.caller);
        let failed = |site: &Site| format!("`{}` failed the `{}` check", site.operation, site.check);
        Finding {
            kind: line.kind.clone(),
            message: site.map_or("a check failed".into(), failed),
            kernel: self.kernel.name.clone(),
            count: 1,
            launch: self.number,
            site: line.caller,
            group,
            local,
            global: self
                .local_size
                .map(|size| std::array::from_fn(|axis| group[axis].wrapping_mul(size[axis]).wrapping_add(local[axis]))),
            ..site.map(|site| self.kernel.sites.finding_at(site)).unwrap_or_default()
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::host::Settings;
    use crate::host::checked::Sink;
    use crate::report::Format;

    fn launch() -> LaunchFacts {
        let operations = ["i32 +", "i64 /", "u8 <<", "f32 to i32", "i32 clamp", "write", ""];
        let site = |(check, operation): (&str, &str)| Site {
            kind: "kind".into(),
            caller: 0,
            function: "f".into(),
            location: None,
            inlined_at: [].into(),
            kernels: [].into(),
            check: check.into(),
            operation: operation.into(),
        };
        let pairs = crate::checks::ALL.iter().flat_map(|check| operations.map(|operation| (check.name, operation)));
        let table = SiteTable { sites: pairs.map(site).collect(), ..SiteTable::default() };
        let signature = Signature { name: "k".into(), parameters: Vec::new(), parameter_names: vec![None] };
        LaunchFacts::new(KernelFacts::new(signature, Sites::new(table, SourceFiles::default()).into()).into(), 1, &[])
    }

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        /// Small words name real sites and objects, and the others make extreme values.
        #[test]
        fn a_block_that_the_kernel_scribbled_on_is_reported_and_survived(
            words in prop::collection::vec(
                prop_oneof![0..128u32, Just(0), Just(u32::MAX), Just(1 << 31), any::<u32>()],
                LaunchBlock::RECORDS.len() / 4,
            )
        ) {
            let monitor = Monitor::new(Settings::default(), Sink::Memory(Default::default()));
            launch().report_records(&monitor, &words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>());
            let report = monitor.take_report();
            prop_assert!(report.render(Format::Text).contains("were damaged"));
            prop_assert!(report.render(Format::Sarif).contains("were damaged"));
        }
    }
}
