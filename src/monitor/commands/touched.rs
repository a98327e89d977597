//! The bytes that a command has really read, or written, and whether two commands have any in common.

use std::ops::Range;
use std::sync::Arc;

use crate::abi::Site;
use crate::abi::zones::Purpose;
use crate::abi::zones::image::{ANY_TEXEL, FIRST_TEXEL, UNKNOWN_TEXEL};
use crate::monitor::ByteRanges;
use crate::monitor::byte_ranges::overlap;
use crate::monitor::facts::KernelFacts;
use crate::monitor::zones::CellLoan;

/// Cells are searched so many at a time for one that is marked.
const CHUNK: usize = 256;

const NO_TEXELS: &str = "a kernel's texels are known only by integer coordinates, and as far as `--max-shadow` allows";

pub struct Touched {
    known: Known,
    /// It has also touched at least one of these bytes, which are an image's.
    somewhere: Option<Run>,
    is_of_texels: bool,
    /// Why the command may have touched more.
    pub gap: Option<&'static str>,
    /// The kernel whose sites have left their labels.
    pub(super) kernel: Option<Arc<KernelFacts>>,
}

enum Known {
    /// They are sorted, and do not overlap.
    Ranges(Vec<Range<u64>>),
    Rows {
        origin: u64,
        bytes: ByteRanges,
    },
    Cells {
        first: u64,
        grain: u32,
        labels: Vec<u8>,
        _loan: Arc<CellLoan>,
    },
}

/// Bytes that one site has touched. The label is 0 where there is no site.
#[derive(Clone)]
struct Run {
    bytes: Range<u64>,
    label: u8,
}

pub(super) enum Comparison {
    Apart,
    Unknown(&'static str),
    /// The first bytes that both have touched, unless they are a kernel's texels, and the label of each.
    Collision(Option<Range<u64>>, [u8; 2]),
}

impl Touched {
    fn exactly(known: Known) -> Self {
        Touched { known, somewhere: None, is_of_texels: false, gap: None, kernel: None }
    }

    pub fn unknown(why: &'static str) -> Self {
        Self::at_least(Vec::new(), Some(why))
    }

    pub fn at_least(mut ranges: Vec<Range<u64>>, gap: Option<&'static str>) -> Self {
        ranges.sort_by_cached_key(|range| range.start);
        ranges.dedup_by(|next, merged| {
            let touches = next.start <= merged.end;
            if touches {
                merged.end = merged.end.max(next.end);
            }
            touches
        });
        Touched { gap, ..Self::exactly(Known::Ranges(ranges)) }
    }

    pub(super) fn rows(origin: u64, bytes: ByteRanges) -> Self {
        Self::exactly(Known::Rows { origin, bytes })
    }

    /// The cell of `labels[0]` starts at the position `first`.
    pub fn in_cells(kernel: &Arc<KernelFacts>, first: u64, grain: u32, labels: &[u8], loan: Arc<CellLoan>) -> Self {
        let is_marked = |chunk: &[u8]| chunk != &[0; CHUNK][..chunk.len()];
        let Some(start) = labels.chunks(CHUNK).position(is_marked) else { return Self::at_least(Vec::new(), None) };
        let end = labels.chunks(CHUNK).rposition(is_marked).unwrap_or(start) + 1;
        let first = first + ((start * CHUNK) << grain) as u64;
        let labels = labels[start * CHUNK..labels.len().min(end * CHUNK)].to_vec();
        Touched { kernel: Some(kernel.clone()), ..Self::exactly(Known::Cells { first, grain, labels, _loan: loan }) }
    }

    /// `labels` has the places of an image that has these bytes, or only the first place.
    pub fn in_image(
        kernel: &Arc<KernelFacts>,
        bytes: Range<u64>,
        grain: u32,
        labels: &[u8],
        loan: Arc<CellLoan>,
    ) -> Self {
        let label = *labels.get(UNKNOWN_TEXEL as usize).unwrap_or(&labels[ANY_TEXEL as usize]);
        let texels = labels.get(FIRST_TEXEL as usize..).unwrap_or_default();
        let known = Self::in_cells(kernel, bytes.start, grain, texels, loan);
        let somewhere = (label != 0).then_some(Run { bytes, label });
        Touched { somewhere, is_of_texels: true, kernel: Some(kernel.clone()), ..known }
    }

    pub(super) fn site(&self, label: u8) -> Option<&Site> {
        self.kernel.as_ref()?.site_with_label(Purpose::Footprints, label)
    }

    /// Only the positions in `window` count.
    pub(super) fn compare(&self, other: &Self, window: &Range<u64>) -> Comparison {
        if let Some((bytes, labels)) = self.first_collision(other, window) {
            return Comparison::Collision((!self.is_of_texels && !other.is_of_texels).then_some(bytes), labels);
        }
        if let Some(labels) = self.collision_of_unknown_texel(other) {
            return Comparison::Collision(None, labels);
        }
        if let Some([others, own]) = other.collision_of_unknown_texel(self) {
            return Comparison::Collision(None, [own, others]);
        }
        // Doubt about one side hides nothing if the other has surely touched nothing.
        let doubt = |one: &Self, other: &Self| {
            one.doubt().filter(|_| other.doubt().is_some() || other.runs(window).next().is_some())
        };
        doubt(self, other).or_else(|| doubt(other, self)).map_or(Comparison::Apart, Comparison::Unknown)
    }

    /// Why it may have touched more than its runs.
    fn doubt(&self) -> Option<&'static str> {
        self.gap.or(self.somewhere.as_ref().map(|_| NO_TEXELS))
    }

    /// Some texel of an image collides for sure only with all of it. Gives the label of each side.
    fn collision_of_unknown_texel(&self, other: &Self) -> Option<[u8; 2]> {
        let Run { bytes, label } = self.somewhere.as_ref()?;
        let count: u64 = other.runs(bytes).map(|run| run.bytes.end - run.bytes.start).sum();
        let first = other.runs(bytes).next()?;
        (count == bytes.end - bytes.start).then_some([*label, first.label])
    }

    /// Two atomics do not race: kernels that run side by side may share a counter.
    fn first_collision(&self, other: &Self, window: &Range<u64>) -> Option<(Range<u64>, [u8; 2])> {
        let atomics = [self, other].map(Self::atomic_labels);
        let mut owns = self.runs(window).peekable();
        let mut others = other.runs(window).peekable();
        while let (Some(own), Some(other)) = (owns.peek(), others.peek()) {
            if let Some(bytes) = overlap(&own.bytes, &other.bytes)
                && !(atomics[0].contains(&own.label) && atomics[1].contains(&other.label))
            {
                return Some((bytes, [own.label, other.label]));
            }
            if own.bytes.end <= other.bytes.end {
                owns.next()
            } else {
                others.next()
            };
        }
        None
    }

    fn atomic_labels(&self) -> Vec<u8> {
        let sites = self.kernel.iter().flat_map(|kernel| kernel.labelled_sites(Purpose::Footprints));
        sites.filter(|(_, site)| crate::checks::is_atomic(site)).map(|(label, _)| label).collect()
    }

    /// They come in the order of their positions.
    fn runs<'a>(&'a self, window: &'a Range<u64>) -> Box<dyn Iterator<Item = Run> + 'a> {
        let clipped = |bytes: Range<u64>, label| Some(Run { bytes: overlap(&bytes, window)?, label });
        match &self.known {
            Known::Ranges(ranges) => Box::new(ranges.iter().filter_map(move |range| clipped(range.clone(), 0))),
            Known::Rows { origin, bytes } => {
                Box::new(bytes.rows().filter_map(move |row| {
                    clipped(origin.saturating_add(row.start)..origin.saturating_add(row.end), 0)
                }))
            }
            Known::Cells { first, grain, labels, .. } => {
                let cell_at = |position: u64| ((position.saturating_sub(*first) >> grain) as usize).min(labels.len());
                let start = cell_at(window.start);
                let end = labels.len().min(cell_at(window.end) + 1);
                let mut position = first + ((start as u64) << grain);
                Box::new(labels[start..end].chunk_by(u8::eq).filter_map(move |alike| {
                    let bytes = position..position + ((alike.len() as u64) << grain);
                    position = bytes.end;
                    clipped(bytes, alike[0]).filter(|run| run.label != 0)
                }))
            }
        }
    }
}
