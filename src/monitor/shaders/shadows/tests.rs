//! The layouts of dispatches that `launch` cannot make.

use pretty_assertions::assert_eq;
use zerocopy::FromBytes;

use super::*;
use crate::monitor::Settings;
use crate::monitor::shaders::{Binding, BufferRange};
use crate::report::Format;
use crate::target::Quirks;

const WRITES: Accesses = Accesses { grain: 4, writes: true, is_narrow: true, ..Accesses::NONE };
const READS: Accesses = Accesses { grain: 2, reads: true, is_narrow: true, ..Accesses::NONE };

fn device() -> ShaderDevice {
    ShaderDevice {
        name: "an example".into(),
        is_cpu: false,
        quirks: Quirks::NONE,
        spirv_version: (1, 6),
        shared_memory_bytes: 1 << 15,
        largest_range_bytes: 1 << 30,
        memory_bytes: 1 << 30,
        has_wide_atomics: true,
    }
}

fn object(home: Home, accesses: Accesses) -> ShaderObject {
    ShaderObject { home, accesses, indexed: None, has_atomics: false, has_spared_reads: accesses == Accesses::NONE }
}

/// Lays out an indirect dispatch of a shader with these buffers. Returns their shadows, and the report.
fn lay_out(buffers: &[(Accesses, Bound)]) -> (Vec<ObjectShadow>, String) {
    let at = |binding| Descriptor { set: 0, binding };
    let numbered = || buffers.iter().cloned().zip(0..);
    let objects = numbered().map(|((accesses, _), binding)| object(Home::Buffer(at(binding)), accesses)).collect();
    let bindings: Vec<_> = numbered().map(|((_, bound), binding)| Binding::new(at(binding), vec![bound])).collect();
    let footprint = ShaderFootprint { objects, watched_accesses: 2, ..ShaderFootprint::default() };
    let plan =
        ShadowPlan::new(footprint, Shadows { cells: true, ..Shadows::default() }, Specialised::default(), [64, 1, 1]);
    let request =
        DispatchRequest { groups: None, first_group: [0; 3], bindings: &bindings, push_constants: &[], labels: &[] };
    let monitor = Monitor::in_memory(Settings::default());
    let (_, bytes) = plan.lay_out(&monitor, &device(), &request, "main");
    let shadows = bytes[size_of::<ShadowLayout>()..].chunks(size_of::<ObjectShadow>());
    (shadows.flat_map(ObjectShadow::read_from_bytes).collect(), monitor.take_report().render(Format::Text))
}

fn range(memory: u64, offset: u64) -> Bound {
    Bound::Buffer(BufferRange { memory, offset, size: 256 })
}

#[test]
fn descriptors_that_overlap_share_their_cells() {
    let (shadows, _) =
        lay_out(&[(WRITES, range(1, 64)), (READS, range(1, 0)), (READS, range(1, 128)), (READS, range(2, 64))]);
    let start = shadows[0].cells;
    let parts: Vec<_> = shadows[..3].iter().map(|it| (it.first, it.covered, it.cells - start, it.grain)).collect();
    let words_per_cell = 2 * shadows[0].stamps;
    assert_eq!(parts, [(0, 256, 0, 2), (64, 192, 0, 2), (0, 192, 16 * words_per_cell, 2)]);
    assert_eq!(shadows[3].covered, 0);
    assert_eq!(shadows[1].address + 64, shadows[0].address);
}

#[test]
fn what_cannot_be_watched_is_warned_of() {
    let report = |other| lay_out(&[(WRITES, range(1, 0)), other]).1;
    assert!(!report((Accesses::NONE, range(1, 256))).contains("not checked"));
    assert!(report((Accesses::NONE, range(1, 252))).contains("overlaps the one at set 0, binding 1, whose many reads"));
    assert!(report((READS, Bound::Unknown)).contains("at set 0, binding 1, whose buffer is not known"));
}

#[test]
fn a_device_without_wide_atomics_keeps_the_other_checks() {
    let mut checks: CheckSet = "race,barrier".parse().unwrap();
    assert_eq!(drop_race_if_unable(&mut checks, &device()), None);
    let warning = drop_race_if_unable(&mut checks, &ShaderDevice { has_wide_atomics: false, ..device() });
    assert!(warning.unwrap().contains("run without `race`"));
    assert_eq!(checks.names().collect::<Vec<_>>(), ["barrier"]);
}
