//! Keeps a function's failures in private variables, and reports them with one call when it returns.
//!
//! A call in a loop costs a CPU driver its vectorisation even if it never runs, whereas these notes are a few
//! selects, or for a GPU's kernel a few stores behind a branch. The reports come later, so the item must be sure to
//! return.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{BuiltIn, MemoryAccess, Op};

use super::library::ItemIds;
use super::{Library, Values};
use crate::edit::{Body, Builder};
use crate::ir::{Environment, Id, Scalar};
use crate::target::Quirk;

/// With more sites the notes outgrow the registers, and the call its limit of 255 arguments.
const MOST_WITH_VALUES: usize = 24;
const MOST_WITHOUT_VALUES: usize = 256;

#[derive(Default)]
pub struct DeferredReports {
    keeps_values: bool,
    sites: usize,
    /// A 0 that the driver must take to differ between items, once a tally needs it.
    own_zero: Option<Id>,
    variables: Vec<KeptVariable>,
    /// Without values, each site has one bit in these.
    masks: Vec<Kept>,
    notes: Vec<DeferredReport>,
    by_key: FxHashMap<u32, usize>,
}

#[derive(Clone, Copy)]
struct KeptVariable {
    pointer: Id,
    ty: Id,
}

/// Where a number is until it is reported.
#[derive(Clone, Copy)]
enum Kept {
    Constant(Id),
    /// It is in the variable with this index.
    Variable(usize),
    /// It is in the variable with this index, which is set once, ahead of every test.
    Fixed(usize),
}

#[derive(Clone)]
pub struct DeferredReport {
    site: usize,
    key: u32,
    /// The site's count of failures or, if it has a `bit`, the mask with that bit.
    tally: Kept,
    bit: Option<u32>,
    /// The operands, then the object if there is one.
    values: SmallVec<[Kept; 4]>,
    has_object: bool,
}

/// One site's failures, inside the function that reports them.
pub struct Failures<'a> {
    pub site: usize,
    pub key: u32,
    pub count: Id,
    pub values: &'a Values,
    /// Only a kernel that prints has these. Other reports read the ids where they need them.
    pub item: Option<&'a ItemIds>,
}

impl DeferredReports {
    /// Returns `None` if there are too many sites.
    pub fn new(sites: usize, keeps_values: bool) -> Option<Self> {
        let most = if keeps_values { MOST_WITH_VALUES } else { MOST_WITHOUT_VALUES };
        (sites <= most).then(|| Self { keeps_values, sites, ..Self::default() })
    }

    /// A variable that starts as `first`, or as 0.
    fn variable(&mut self, body: &mut Body<'_, '_>, ty: Id, first: Option<Id>) -> usize {
        let place = self.unset_variable(body, ty);
        body.in_prologue(|b| {
            let first = first.unwrap_or_else(|| b.constant(ty, 0));
            b.store(self.variables[place].pointer, first, MemoryAccess::NONE);
        });
        place
    }

    fn unset_variable(&mut self, body: &mut Body<'_, '_>, ty: Id) -> usize {
        self.variables.push(KeptVariable { pointer: body.variable(ty), ty });
        self.variables.len() - 1
    }

    /// Under `Quirk::VolatileFlags` a tally starts from a 0 that the driver must take to differ between items.
    fn tally(&mut self, body: &mut Body<'_, '_>, library: &mut Library) -> Kept {
        let uint = body.ty(Scalar::Int(32));
        if !body.quirks.has(Quirk::VolatileFlags) {
            return Kept::Variable(self.variable(body, uint, None));
        }
        let first = *self.own_zero.get_or_insert_with(|| {
            let opaque = body.variable(uint);
            body.in_prologue(|b| {
                let zero = b.uint(0);
                b.store(opaque, zero, MemoryAccess::NONE);
                let zero = b.load(uint, opaque, MemoryAccess::VOLATILE);
                let ids = library.ids(b, BuiltIn::LocalInvocationId, "local_id");
                let id = b.lane(ids, 0);
                let id = b.resize(id, 32, false);
                b.binary(Op::BitwiseAnd, zero, id)
            })
        });
        Kept::Variable(self.variable(body, uint, Some(first)))
    }

    /// Makes room for a site. Sites of one key share it, and must have the same values or print none.
    pub fn prepare(&mut self, body: &mut Body<'_, '_>, library: &mut Library, key: u32, site: usize, values: &Values) {
        if self.by_key.contains_key(&key) {
            return;
        }
        let number = self.notes.len();
        let note = if self.keeps_values {
            let mut kept = SmallVec::<[Kept; 4]>::new();
            let all: SmallVec<[Id; 5]> = values.operands.iter().copied().chain(values.object).collect();
            for (index, &value) in all.iter().enumerate() {
                let whole = body.type_of(value);
                let earlier = all[..index].iter().position(|&other| other == value);
                let ty = if body.shape(whole).lanes > 1 { body.element_of(whole) } else { whole };
                kept.push(match earlier {
                    Some(earlier) => kept[earlier],
                    None if value == values.when => Kept::Constant(body.boolean(true)),
                    None if body.known(value).is_some() => Kept::Constant(value),
                    None if body.is_from_prologue(value) => Kept::Fixed(self.variable(body, ty, Some(value))),
                    // Only a site that has failed is asked for its values.
                    None if body.quirks.has(Quirk::DeferRecords) => Kept::Variable(self.unset_variable(body, ty)),
                    None => Kept::Variable(self.variable(body, ty, None)),
                });
            }
            DeferredReport {
                site,
                key,
                tally: self.tally(body, library),
                bit: None,
                values: kept,
                has_object: values.object.is_some(),
            }
        } else {
            while self.masks.len() < self.sites.div_ceil(32) {
                let mask = self.tally(body, library);
                self.masks.push(mask);
            }
            let bit = Some(1 << (number % 32));
            DeferredReport {
                site,
                key,
                tally: self.masks[number / 32],
                bit,
                values: SmallVec::new(),
                has_object: false,
            }
        };
        self.by_key.insert(key, number);
        self.notes.push(note);
    }

    /// The fault tag that `note_tag` takes for a site that has been prepared: its bit, or its number from 1.
    pub fn fault_tag(&self, key: u32) -> Option<u32> {
        let number = *self.by_key.get(&key)?;
        self.notes[number].bit.map(|bit| if self.masks.len() == 1 { bit } else { number as u32 + 1 })
    }

    pub fn takes_tags(&self) -> bool {
        !self.keeps_values
    }

    /// Whether `note_tag` costs no more than a note of a known site.
    pub fn has_cheap_tags(&self) -> bool {
        self.masks.len() == 1
    }

    /// Notes a failure at the site that a fault tag names. A tag of 0 notes nothing.
    pub fn note_tag(&self, b: &mut Builder<'_, '_>, tag: Id) {
        if let [mask] = self.masks[..] {
            return self.update(b, mask, |b, bits| b.binary(Op::BitwiseOr, bits, tag));
        }
        let number = b.binary_with(Op::ISub, tag, 1);
        let one = b.uint(1);
        let zero = b.uint(0);
        let word = b.binary_with(Op::ShiftRightLogical, number, u32::BITS.ilog2());
        let place = b.binary_with(Op::BitwiseAnd, number, u32::BITS - 1);
        let bit = b.binary(Op::ShiftLeftLogical, one, place);
        for (&mask, index) in self.masks.iter().zip(0..) {
            let is_here = b.compare_with(Op::IEqual, word, index);
            let bit = b.select(is_here, bit, zero);
            self.update(b, mask, |b, bits| b.binary(Op::BitwiseOr, bits, bit));
        }
    }

    fn update(&self, b: &mut Builder<'_, '_>, kept: Kept, change: impl FnOnce(&mut Builder<'_, '_>, Id) -> Id) {
        let Kept::Variable(place) = kept else { return };
        let KeptVariable { pointer, ty } = self.variables[place];
        let old = b.load(ty, pointer, MemoryAccess::NONE);
        let new = change(b, old);
        b.store(pointer, new, MemoryAccess::NONE);
    }

    /// Notes a failure if `fails` holds. Returns false, and does nothing, for a site that has not been prepared.
    pub fn note(&self, b: &mut Builder<'_, '_>, key: u32, fails: Id, values: &Values) -> bool {
        let Some(note) = self.by_key.get(&key).map(|&number| &self.notes[number]) else { return false };
        if self.keeps_values && b.quirks.has(Quirk::DeferRecords) {
            self.note_behind_branch(b, note, fails, values);
            return true;
        }
        let zero = b.uint(0);
        let step = b.uint(note.bit.unwrap_or(1));
        let step = b.select(fails, step, zero);
        self.update(b, note.tally, |b, tally| {
            // The last failure's values are kept, which costs a GPU less than the first one's.
            let all = || values.operands.iter().chain(&values.object);
            for (index, (&kept, &value)) in note.values.iter().zip(all()).enumerate() {
                if !all().take(index).any(|&earlier| earlier == value) {
                    self.update(b, kept, |b, old| {
                        let lane = b.first_lane_where(values.when, value);
                        b.select(fails, lane, old)
                    });
                }
            }
            b.binary(if note.bit.is_some() { Op::BitwiseOr } else { Op::IAdd }, tally, step)
        });
        true
    }

    /// Keeps the last failure's values. The stores are volatile, or the driver would turn the branch into selects.
    fn note_behind_branch(&self, b: &mut Builder<'_, '_>, note: &DeferredReport, fails: Id, values: &Values) {
        b.if_seldom(fails, |b| {
            for (&kept, &value) in note.values.iter().zip(values.operands.iter().chain(&values.object)) {
                if let Kept::Variable(place) = kept {
                    let lane = b.first_lane_where(values.when, value);
                    b.store(self.variables[place].pointer, lane, MemoryAccess::VOLATILE);
                }
            }
            self.update(b, note.tally, |b, count| b.binary_with(Op::IAdd, count, 1));
        });
    }

    /// Reports what has been noted, through a function of its own in which `report` emits each site's report.
    pub fn flush(
        &self,
        b: &mut Builder<'_, '_>,
        library: &mut Library,
        mut report: impl FnMut(&mut Builder<'_, '_>, &mut Library, Failures<'_>),
    ) {
        let load_all = |b: &mut Builder<'_, '_>| -> Vec<Id> {
            self.variables.iter().map(|variable| b.load(variable.ty, variable.pointer, MemoryAccess::NONE)).collect()
        };
        let held = load_all(b);
        let value_among = |all: &[Id], kept| match kept {
            Kept::Constant(constant) => constant,
            Kept::Variable(place) | Kept::Fixed(place) => all[place],
        };
        let counts = self.notes.iter().filter(|note| note.bit.is_none()).map(|note| note.tally);
        let tallies = self.masks.iter().copied().chain(counts).map(|tally| value_among(&held, tally));
        let Some(any) = tallies.reduce(|any, next| b.binary(Op::BitwiseOr, any, next)) else { return };
        let any = b.compare_with(Op::INotEqual, any, 0);
        let mut report_all = |b: &mut Builder<'_, '_>, library: &mut Library, held: &[Id], item: Option<&ItemIds>| {
            for note in &self.notes {
                let tally = value_among(held, note.tally);
                let count = note.bit.map_or(tally, |bit| b.binary_with(Op::BitwiseAnd, tally, bit));
                let when = b.compare_with(Op::INotEqual, count, 0);
                let mut values = Values::of(when, note.values.iter().map(|&kept| value_among(held, kept)));
                if note.has_object {
                    values.object = values.operands.pop();
                }
                let failures = Failures { site: note.site, key: note.key, count, values: &values, item };
                b.if_then(when, |b| report(b, library, failures));
            }
        };
        b.if_seldom(any, |b| {
            if self.keeps_values || b.module.environment() == Environment::Vulkan {
                // The values may lie in memory, so they are read only here.
                let held = load_all(b);
                return report_all(b, library, &held, None);
            }
            // The ids are arguments because CPU drivers inline every function that asks for them.
            let item = item_ids(b, library);
            let arguments: Vec<_> = held.iter().chain(&item).copied().collect();
            let types: Vec<_> = arguments.iter().map(|&argument| b.type_of(argument)).collect();
            let void = b.void();
            let function = b.id();
            b.define_out_of_line(function, void, &types, |b, params| {
                let item = &std::array::from_fn(|index| params[held.len() + index]);
                report_all(b, library, params, Some(item));
                b.ret(None);
            });
            b.call(void, function, &arguments);
        });
    }
}

fn item_ids(b: &mut Builder<'_, '_>, library: &mut Library) -> ItemIds {
    let group = library.ids(b, BuiltIn::WorkgroupId, "group_id");
    let local = library.ids(b, BuiltIn::LocalInvocationId, "local_id");
    std::array::from_fn(|index| {
        let id = b.lane([group, local][index / 3], index as u32 % 3);
        b.resize(id, 32, false)
    })
}
