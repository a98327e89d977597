//! Makes findings of what a device recorded or printed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use super::Monitor;
use super::geometry::Geometry;
use super::shadows::Followed;
use crate::abi::conflict::{Conflict, DivergentBarrier, OtherItem, RaceCause, Reach};
use crate::abi::launch_block::{LaunchBlock, Object, Record, RecordArea, UnwrittenTag};
use crate::abi::record_buffer::RecordBuffer;
use crate::abi::{Kind, ReportLine, Site, SiteTable};
use crate::host::locked;
use crate::host::signature::Signature;
use crate::report::{Cause, Finding, Note, OtherSide, SourceFiles};
use crate::text::demangled;

pub(super) const RACE_CHECKS: [&str; 2] = ["race", "concurrency"];

const LEGACY_HINT: &str = "compilers also give work-group scope to `atomic_add` and its like from OpenCL C 1.x, \
    which reach the whole device; if that is what this is, pass `--legacy-atomics`";

/// The sites of one build.
pub struct Sites {
    /// No other build of this process has it.
    pub(super) id: u64,
    pub table: SiteTable,
    /// What we compiled the module from, if we did.
    pub(super) sources: Option<SourceFiles>,
    /// For `race` and `concurrency`, their sites in the order of their numbers.
    accesses: [Vec<usize>; 2],
    /// By caller. A fault comes back with every launch, and its source line may be on disk.
    placed: Mutex<HashMap<u64, Finding>>,
}

pub struct KernelFacts {
    /// Demangled.
    pub name: String,
    pub signature: Signature,
    pub sites: Arc<Sites>,
}

/// What is needed to word a launch's findings.
pub struct LaunchFacts {
    pub kernel: Arc<KernelFacts>,
    pub number: u64,
    pub geometry: Geometry,
    /// It must live until the launch has ended.
    pub followed: Vec<Followed>,
    pub may_be_held_back: bool,
    /// Whether it comes from a ledger, which does not know what was `followed`.
    pub is_salvaged: bool,
}

impl Sites {
    pub fn new(table: SiteTable, sources: Option<SourceFiles>) -> Self {
        static BUILDS: AtomicU64 = AtomicU64::new(0);
        let id = BUILDS.fetch_add(1, Ordering::Relaxed);
        let of_check =
            |check: &str| (0..table.sites.len()).filter(|&site| *table.sites[site].check == *check).collect();
        Sites { id, accesses: RACE_CHECKS.map(of_check), table, sources, placed: Mutex::default() }
    }

    pub fn race_sites(&self) -> usize {
        self.accesses[0].len()
    }

    fn finding_at(&self, site: &Site) -> Finding {
        let place = || Finding::at(site, self.sources.as_ref().unwrap_or(&SourceFiles::default()));
        let placed = locked(&self.placed).entry(site.caller).or_insert_with(place).clone();
        Finding { check: site.check.to_string(), ..placed }
    }

    /// The second site and item of a fault that has two.
    fn other_side(&self, site: &Site, record: &Record) -> Option<(Option<&Site>, OtherItem)> {
        let (other, item) = if *site.kind == *Kind::BARRIER_DIVERGENCE.name() {
            DivergentBarrier::decode(record).map(|parting| (parting.other_site, parting.other_item))?
        } else {
            let accesses = &self.accesses[RACE_CHECKS.iter().position(|&check| *check == *site.check)?];
            let conflict = Conflict::decode(record).filter(|conflict| conflict.missing != RaceCause::Change)?;
            (conflict.other_access.and_then(|number| accesses.get(number).copied()), conflict.other_item)
        };
        Some((other.and_then(|other| self.table.sites.get(other)), item))
    }
}

impl KernelFacts {
    pub fn new(signature: Signature, sites: Arc<Sites>) -> Self {
        KernelFacts { name: demangled(&signature.name).into_owned(), signature, sites }
    }

    pub(super) fn name_of(&self, object: &Object) -> String {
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
    pub fn new(kernel: Arc<KernelFacts>, number: u64, geometry: Geometry) -> Self {
        LaunchFacts { kernel, number, geometry, followed: Vec::new(), may_be_held_back: false, is_salvaged: false }
    }

    /// Such a launch has the number 0.
    pub fn unchecked(kernel: &str) -> Self {
        static NO_SITES: LazyLock<Arc<Sites>> = LazyLock::new(|| Sites::new(SiteTable::default(), None).into());
        let signature = Signature { name: kernel.to_owned(), ..Signature::default() };
        Self::new(KernelFacts::new(signature, NO_SITES.clone()).into(), 0, Geometry::default())
    }

    pub fn report_records(&self, monitor: &Monitor, bytes: &[u8], area: RecordArea) {
        if LaunchBlock::is_quiet(bytes) {
            return;
        }
        for gap in LaunchBlock::gaps(bytes) {
            monitor.warn(format!("a launch of `{}` was not checked in full: {gap}", self.kernel.name));
        }
        let (records, dropped) = LaunchBlock::decode(bytes, area, &self.kernel.sites.table);
        self.report(monitor, &records, dropped);
    }

    pub fn report_shader_records(&self, monitor: &Monitor, bytes: &[u8]) -> crate::error::Result<()> {
        let (mut records, dropped) = RecordBuffer::decode(bytes, &self.kernel.sites.table)?;
        for record in &mut records {
            record.group_size = self.geometry.most_items().map(|size| size as u32);
            record.groups = self.geometry.most_groups().map(|count| count as u32);
        }
        self.report(monitor, &records, dropped);
        Ok(())
    }

    fn report(&self, monitor: &Monitor, records: &[Record], dropped: u64) {
        if dropped > 0 {
            let name = &self.kernel.name;
            let message = format!("a launch of `{name}` had more faults, whose records did not fit or were damaged");
            monitor.note(Note::lapse(Cause::DroppedRecords, message));
        }
        let findings = records.iter().filter_map(|record| self.recorded_finding(monitor, record));
        monitor.found(findings.filter(|finding| self.is_credible(monitor, finding)).collect());
    }

    /// A work-item that the launch does not have cannot be the program's fault. Such a finding is noted as the driver's.
    fn is_credible(&self, monitor: &Monitor, finding: &Finding) -> bool {
        let is_credible = self.geometry.has_item(finding.group, finding.local, finding.global);
        if !is_credible {
            let Finding { kernel, kind, site, .. } = finding;
            let message = format!(
                "kernel `{kernel}` recorded `{kind}` at {site:#x} for a work-item outside its launch; \
                 that is the driver's fault, not the program's, and the kernel's results may be wrong"
            );
            monitor.note(Note::lapse(Cause::DriverFault, message));
        }
        is_credible
    }

    fn recorded_finding(&self, monitor: &Monitor, record: &Record) -> Option<Finding> {
        let sites = &self.kernel.sites;
        let site = sites.table.sites.get(record.site)?;
        let mut object = record.object.clone();
        if *site.kind == *Kind::UNINITIALIZED_READ.name() {
            object = UnwrittenTag::object(record.values.unwrap_or_default()[0], &sites.table);
            if self.may_have_been_written(&object) {
                let kernel = &self.kernel.name;
                monitor.warn(format!(
                    "`uninit` cannot tell whether a write that was enqueued after a launch of `{kernel}` ran first"
                ));
                return None;
            }
        }
        let name = match (record.in_member, &object) {
            (true, Object::Unknown) => crate::checks::inner_array(site).to_owned(),
            (true, _) if *site.kind != *Kind::DATA_RACE.name() => {
                format!("{} of {}", crate::checks::inner_array(site), self.kernel.name_of(&object))
            }
            _ => self.kernel.name_of(&object),
        };
        let other = sites.other_side(site, record);
        let (kind, message) = crate::checks::describe(site, other.and_then(|(other, _)| other), record, &name);
        let conflict = Conflict::decode(record).filter(|_| *site.kind == *Kind::DATA_RACE.name());
        let has_group_scope =
            |conflict: &Conflict| [conflict.own, conflict.other].iter().any(|side| side.reach == Some(Reach::Group));
        let may_be_legacy = kind == Kind::SCOPE_RACE.name()
            && sites.sources.is_none()
            && conflict.as_ref().is_some_and(has_group_scope);
        Some(Finding {
            kind,
            check: crate::checks::check_of(site, record).to_owned(),
            message,
            kernel: self.kernel.name.clone(),
            count: record.count,
            launch: self.number,
            group: record.group.map(u64::from),
            local: record.local.map(u64::from),
            global: Some(record.global),
            other: other.map(|(other, OtherItem { group, local, global })| {
                let placed = other.map(|other| sites.finding_at(other));
                let (location, operation) =
                    (placed.map(|placed| placed.location), other.map(|other| other.operation.to_string()));
                OtherSide { location, operation, group, local, global }
            }),
            equal_values: conflict.is_some_and(|conflict| conflict.has_equal_values),
            help: may_be_legacy.then(|| LEGACY_HINT.to_owned()),
            ..sites.finding_at(site)
        })
    }

    /// Through a user event, a write can be enqueued after a launch and still run before it.
    fn may_have_been_written(&self, object: &Object) -> bool {
        let place = match *object {
            Object::Argument(index) => index,
            Object::Allocation(index) => index.saturating_add(self.kernel.signature.parameters.len()),
            Object::Variable(_) | Object::Unknown => return false,
        };
        let has_changed =
            |followed: &Followed| followed.objects.contains(&place) && followed.contents.written() != followed.written;
        self.may_be_held_back && (self.is_salvaged || self.followed.iter().any(has_changed))
    }

    pub fn can_print(&self, line: &ReportLine) -> bool {
        let site = self.kernel.sites.table.find(&line.kind, line.caller);
        site.is_some_and(|site| site.may_be_reached_by(&self.kernel.signature.name))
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
                .geometry
                .local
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
        let kinds = [Kind::DATA_RACE, Kind::BARRIER_DIVERGENCE, Kind::UNINITIALIZED_READ, Kind::ADD_OVERFLOW];
        let site = |(check, operation): (&str, &str)| Site {
            kind: kinds[operation.len() % kinds.len()].name().into(),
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
        let signature = Signature { name: "k".into(), parameter_names: vec![None], ..Signature::default() };
        LaunchFacts::new(
            KernelFacts::new(signature, Sites::new(table, None).into()).into(),
            1,
            Geometry::of_groups([u32::MAX; 3], [u32::MAX; 3]),
        )
    }

    fn area() -> RecordArea {
        LaunchBlock::finish(&mut LaunchBlock::encode(&[], &[], &[]), 0)
    }

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        /// Small words name real sites and objects, and the others make extreme values.
        #[test]
        fn a_block_that_the_kernel_scribbled_on_is_reported_and_survived(
            words in prop::collection::vec(
                prop_oneof![0..128u32, Just(0), Just(u32::MAX), Just(1 << 31), any::<u32>()],
                area().length / 4,
            )
        ) {
            let monitor = Monitor::new(Settings::default(), Sink::Memory(Default::default()));
            let bytes: Vec<_> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
            prop_assume!(!LaunchBlock::is_quiet(&bytes));
            launch().report_records(&monitor, &bytes, area());
            let report = monitor.take_report();
            prop_assert!(report.render(Format::Text).contains("were damaged"));
            prop_assert!(report.render(Format::Sarif).contains("were damaged"));
        }
    }
}
