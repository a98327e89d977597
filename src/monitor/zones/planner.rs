//! Decides which zones a launch gets. Most get none, and that is told from their arguments alone where it can be.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::budget::CellLoan;
use super::plan::{CellLayout, PlannedZone, Recording, ZonePlan};
use super::reachable::{Reachable, Way};
use super::uses::KernelUses;
use crate::abi::Lookups;
use crate::abi::ownership::SureAccess;
use crate::abi::zones::image::FIRST_TEXEL;
use crate::abi::zones::{Breach, Cells, Purpose, Rule, Zone};
use crate::checks::{CheckSet, Need};
use crate::monitor::byte_ranges::{hull, overlap};
use crate::monitor::commands::{MemoryId, MemoryUse, Touched};
use crate::monitor::fallback::quoted;
use crate::monitor::subject::Subject;
use crate::monitor::{Argument, LaunchRequest, Monitor, Permission, Signature};
use crate::text::demangled;

/// A kernel that may look up any address is recorded in so many allocations.
const MOST_FURTHER_ALLOCATIONS: usize = 256;

const NO_ROOM: &str = "the notes of what launches touch would take more memory than `--max-shadow` allows";

pub struct ZonePlanner<'a> {
    pub monitor: &'a Monitor,
    pub subject: &'a Subject,
    pub uses: &'a KernelUses,
    pub signature: &'a Signature,
    pub request: &'a LaunchRequest<'a>,
}

/// Cells over some positions.
#[derive(Clone)]
struct Covered {
    bytes: Range<u64>,
    cells: Cells,
    count: usize,
    loan: Arc<CellLoan>,
}

impl Covered {
    /// The positions and the cells of the grains that hold some of these bytes.
    fn part(&self, bytes: Range<u64>) -> (Range<u64>, Cells) {
        let Cells { first, grain } = self.cells;
        let skipped = (bytes.start - self.bytes.start) >> grain;
        (self.bytes.start + (skipped << grain)..bytes.end, Cells { first: first + skipped as usize, grain })
    }
}

impl ZonePlanner<'_> {
    /// `None` for a launch that none of the checks has to do with.
    pub fn plan(&self) -> Option<ZonePlan> {
        let monitor = self.monitor;
        let has_limits = monitor.has_zones_for(Purpose::Permissions) && self.may_meet_limits();
        let may_alias = monitor.has_zones_for(Purpose::Aliases) && self.may_repeat_memory();
        let may_race = monitor.commands.may_race();
        if !has_limits && !may_alias && !may_race {
            return None;
        }
        let is_recorded = may_race && monitor.commands.order().may_overlap();
        let mut reaches = self.reaches(is_recorded)?;
        if may_alias || may_race {
            for reach in &mut reaches {
                reach.narrow(self.request);
            }
        }
        let mut plan = ZonePlan::empty();
        if has_limits {
            for reach in &reaches {
                self.forbid(&mut plan, reach);
            }
        }
        if may_alias {
            self.separate(&mut plan, &reaches);
        }
        if may_race {
            for reach in &reaches {
                self.describe(&mut plan, reach, is_recorded);
            }
        }
        for purpose in Purpose::ALL {
            // A program that can have only one build gets its checks from its first launch.
            if plan.has_zone(None, purpose.accesses(true, true)) || (is_recorded && purpose == Purpose::Footprints) {
                plan.checks = plan.checks.with(CheckSet::needing(Need::Zones(purpose)));
            }
        }
        (plan.checks != CheckSet::NONE || may_race).then_some(plan)
    }

    fn may_meet_limits(&self) -> bool {
        let is_limited = |argument: &Argument| {
            argument.view().is_some_and(|view| {
                view.permission != Permission::ReadWrite || view.contents.limits().forbid_anything()
            })
        };
        self.request.arguments.iter().any(is_limited) || !self.monitor.allocations().limited().is_empty()
    }

    fn may_repeat_memory(&self) -> bool {
        if self.signature.exclusive.is_empty() {
            return false;
        }
        let allocations = self.monitor.allocations();
        let memory_of = |argument: &Argument| match argument.address() {
            Some(address) => allocations.contents(address).map(|(contents, _)| Arc::as_ptr(contents)),
            None => argument.view().map(|view| Arc::as_ptr(&view.contents)),
        };
        let mut memories: Vec<_> = self.request.arguments.iter().filter_map(memory_of).collect();
        memories.sort_unstable();
        memories.windows(2).any(|pair| pair[0] == pair[1])
    }

    fn reaches(&self, is_recorded: bool) -> Option<Vec<Reachable<'_>>> {
        let Some(kernel) = self.uses.of(self.subject, &self.signature.name) else {
            let checks = self.monitor.settings.options.checks.intersection(CheckSet::with_zones());
            self.warn(checks, "its use of its arguments could not be analysed");
            return None;
        };
        let allocations = self.monitor.allocations();
        let mut reaches = Vec::new();
        for (index, argument) in self.request.arguments.iter().enumerate() {
            let reach = Reachable::of_argument(index, argument, &allocations);
            reaches.extend(reach.map(|reach| reach.in_kernel(self.signature, kernel, self.request)));
        }
        let mut further = Vec::new();
        let mut has_too_many = false;
        if is_recorded && kernel.lookups == Lookups::Anything {
            let mut live = allocations.all().map(|known| known.allocation).filter(|allocation| !allocation.freed);
            further.extend(live.by_ref().take(MOST_FURTHER_ALLOCATIONS).map(|allocation| allocation.address));
            has_too_many = live.next().is_some();
            if has_too_many && !self.request.declared.is_empty() {
                // Where not all can be followed, the program's own list is a better choice than the lowest addresses.
                further = self.request.declared.iter().copied().take(MOST_FURTHER_ALLOCATIONS).collect();
            }
        }
        reaches.extend(Reachable::looked_up(kernel, self.request, &allocations, further));
        drop(allocations);
        if has_too_many {
            let why = format!("it may look up any allocation, and at most {MOST_FURTHER_ALLOCATIONS} are followed");
            self.warn(CheckSet::needing(Need::Zones(Purpose::Footprints)), &why);
        }
        Some(reaches)
    }

    fn warn(&self, checks: CheckSet, why: &str) {
        let kernel = demangled(&self.signature.name);
        let checks = quoted(checks, ", ");
        self.monitor.warn(format!("a launch of `{kernel}` was not checked in full by {checks}: {why}"));
    }

    /// Adds the zones of `buffer-access`.
    fn forbid(&self, plan: &mut ZonePlan, reach: &Reachable<'_>) {
        let purpose = Purpose::Permissions;
        let mut forbid = |bytes, reads: bool, writes: bool, breach| {
            let accesses = purpose.accesses(reads && reach.may(false), writes && reach.may(true));
            if accesses != 0 {
                add_zone(plan, reach, Zone { bytes: reach.places_of(bytes), accesses, rule: Rule::Forbid(breach) });
            }
        };
        match reach.permission {
            Permission::ReadWrite => {}
            Permission::ReadOnly => forbid(reach.bytes.clone(), false, true, Breach::ReadOnly),
            Permission::WriteOnly => forbid(reach.bytes.clone(), true, false, Breach::WriteOnly),
        }
        let mappings = reach.contents.limits().mappings();
        for mapping in mappings.iter().filter(|mapping| mapping.is_for_writing || reach.may(true)) {
            let Some(bytes) = overlap(&mapping.positions(), &reach.bytes) else { continue };
            let checks = CheckSet::needing(Need::Zones(purpose));
            if reach.is_image && bytes != reach.bytes {
                self.warn(checks, "a part of an image was mapped, and texels are not told apart");
            } else if self.monitor.user_events.may_hold_back() {
                self.warn(checks, "its memory was mapped, but a user event may have held it back until the unmapping");
            } else if mapping.is_for_writing {
                forbid(bytes, true, true, Breach::MappedForWriting);
            } else {
                forbid(bytes, false, true, Breach::MappedForReading);
            }
        }
    }

    /// Adds the zones of `aliasing`: each argument marks cells of its own, and searches those of its rivals.
    fn separate(&self, plan: &mut ZonePlan, reaches: &[Reachable<'_>]) {
        let mut searches = Vec::new();
        for reach in reaches {
            let Way::Argument(argument) = reach.way else { continue };
            for writes in [false, true].into_iter().filter(|&writes| reach.may(writes)) {
                let mut rivals = Vec::new();
                let mut shared = None;
                for rival in reaches.iter().filter(|rival| (writes && rival.may(false)) || rival.may(true)) {
                    if let Some(bytes) = self.contested(reach, rival) {
                        shared = Some(hull(shared.as_ref().unwrap_or(&bytes), &bytes));
                        rivals.push((rival, bytes));
                    }
                }
                let Some(shared) = shared else { continue };
                let Some(covered) = self.cover(plan, reach, shared) else {
                    self.warn(CheckSet::needing(Need::Zones(Purpose::Aliases)), NO_ROOM);
                    continue;
                };
                let accesses = Purpose::Aliases.accesses(!writes, writes);
                add_zone(plan, reach, Zone { bytes: covered.bytes.clone(), accesses, rule: Rule::Mark(covered.cells) });
                let breach = if writes { Breach::WrittenThrough(argument) } else { Breach::ReadThrough(argument) };
                let accesses = Purpose::Aliases.accesses(writes, true);
                for (rival, contested) in rivals {
                    // A zone must start within its object, and the other rivals may start ahead of this one.
                    let (bytes, cells) = covered.part(rival.places_of(contested));
                    searches.push((rival, Zone { bytes, accesses, rule: Rule::Search(cells, breach) }));
                }
            }
        }
        // Of two accesses at the same time, one finds the other only if each marks before it searches.
        for (rival, zone) in searches {
            add_zone(plan, rival, zone);
        }
    }

    /// The positions that two arguments may both touch, if one of them was promised that to itself.
    fn contested(&self, one: &Reachable<'_>, other: &Reachable<'_>) -> Option<Range<u64>> {
        let are_rivals = one.way != other.way
            && Arc::ptr_eq(&one.contents, &other.contents)
            && (one.is_exclusive || other.is_exclusive);
        let bytes = overlap(&one.bytes, &other.bytes).filter(|_| are_rivals)?;
        let are_apart = self
            .request
            .with_grid(|grid| Some(grid.keeps_apart([(one.indexed?, one.pointer), (other.indexed?, other.pointer)])));
        (are_apart != Some(true)).then_some(bytes)
    }

    /// Tells `command-race` what the launch may touch. If it `is_recorded`, it gets zones that note what it does touch.
    fn describe(&self, plan: &mut ZonePlan, reach: &Reachable<'_>, is_recorded: bool) {
        if reach.bytes.is_empty() {
            return;
        }
        let argument = if let Way::Argument(index) = reach.way { Some(index) } else { None };
        let use_of = |writes, touched| {
            let memory = MemoryId::of(&reach.contents);
            MemoryUse { memory, bytes: reach.bytes.clone(), writes, argument, touched }
        };
        if reach.usage.is_hidden {
            let unseen = Touched::unknown("a kernel passes its memory to code that the checks do not see");
            plan.uses.push(use_of(true, Arc::new(unseen.into())));
        }
        for writes in [false, true].into_iter().filter(|&writes| reach.may(writes)) {
            let outcome = Arc::new(OnceLock::new());
            plan.uses.push(use_of(writes, outcome.clone()));
            let covered = if is_recorded { self.cover_whole(plan, reach) } else { None };
            let Some(Covered { bytes, cells, count, loan }) = covered else {
                let why = if is_recorded { NO_ROOM } else { "a kernel was launched while there was only one queue" };
                let _ = outcome.set(self.foreseen(reach, writes, why));
                continue;
            };
            let accesses = Purpose::Footprints.accesses(!writes, writes);
            add_zone(plan, reach, Zone { bytes: bytes.clone(), accesses, rule: Rule::Mark(cells) });
            let fallback = Some(self.foreseen(reach, writes, "a launch did not report what it touched"));
            let layout = match reach.is_image {
                true => CellLayout::Image { bytes: reach.bytes.clone(), grain: reach.texel_grain.unwrap_or(0) },
                false => CellLayout::Bytes { first: bytes.start },
            };
            plan.recordings.push(Recording { cells, count, layout, loan, outcome, fallback });
        }
    }

    /// The bytes that the launch is sure to read or write. `why` says why the others are not known.
    fn foreseen(&self, reach: &Reachable<'_>, writes: bool, why: &'static str) -> Touched {
        let Some(accesses) = reach.indexed else { return Touched::unknown(why) };
        let other = if writes { SureAccess::Read } else { SureAccess::Write };
        let mut ranges = Vec::new();
        let mut gap = None;
        for access in accesses.iter().filter(|access| access.sure != Some(other)) {
            let sweep = self.request.with_grid(|grid| grid.sweep(access, reach.pointer));
            match sweep.filter(|sweep| sweep.is_dense && access.sure.is_some()) {
                Some(sweep) => ranges.extend(overlap(&sweep.bytes, &reach.bytes)),
                None => gap = Some(why),
            }
        }
        Touched::at_least(ranges, gap)
    }

    /// An image gets a cell for each texel, or if there is no room for those, one for all.
    fn cover_whole(&self, plan: &mut ZonePlan, reach: &Reachable<'_>) -> Option<Covered> {
        let texels = reach.texel_grain.map(|grain| (reach.bytes.end - reach.bytes.start) >> grain);
        let of_texels = texels.and_then(|texels| self.set_aside(plan, 0..FIRST_TEXEL + texels, 0));
        of_texels.or_else(|| self.cover(plan, reach, reach.bytes.clone()))
    }

    fn cover(&self, plan: &mut ZonePlan, reach: &Reachable<'_>, bytes: Range<u64>) -> Option<Covered> {
        self.set_aside(plan, reach.places_of(bytes), if reach.is_image { 0 } else { reach.usage.grain })
    }

    /// Sets cells aside for some positions, unless there is no room.
    fn set_aside(&self, plan: &mut ZonePlan, bytes: Range<u64>, grain: u32) -> Option<Covered> {
        let bytes = bytes.start >> grain << grain..bytes.end;
        let count = (bytes.end - bytes.start).div_ceil(1 << grain);
        let budget = &self.monitor.cell_budget;
        if plan.cell_count as u64 + count > budget.for_one_launch.min(self.subject.device.largest_buffer_bytes / 4) {
            return None;
        }
        let loan = Arc::new(budget.lend(count)?);
        let cells = Cells { first: plan.cell_count, grain };
        plan.cell_count += count as usize;
        plan.loans.push(loan.clone());
        Some(Covered { bytes, cells, count: count as usize, loan })
    }
}

fn add_zone(plan: &mut ZonePlan, reach: &Reachable<'_>, zone: Zone) {
    plan.zones.push(PlannedZone { way: reach.way, pointer: reach.pointer, zone });
}
