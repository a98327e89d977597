//! Damaged fixtures: any may be refused, but none may panic, and a valid one must stay valid.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use spirv_san::{AbortMode, CheckSet, Driver, Emit, OnError, Options, SiteTable, rewrite};

use crate::support::{Instruction, Module, Producer, files_under, fixture, op, to_bytes};
use crate::{MODES, minimal};

static SEEDS: LazyLock<Vec<Module>> = LazyLock::new(|| {
    let assembled = files_under(&fixture(""), &["spvasm"]).into_iter();
    let assembled = assembled.map(|path| Module::assemble(&std::fs::read_to_string(path).unwrap()));
    let compiled = ["checks/null/accesses.cl", "halting/value-faults.cl", "checks/bounds/async-copies.cl"]
        .into_iter()
        .flat_map(|name| [Producer::TranslatorO0, Producer::TranslatorO2].map(|it| it.compile(&fixture(name), &[])));
    assembled.chain(compiled).collect()
});

#[derive(Clone, Debug)]
enum Change {
    Remove,
    Repeat,
    Swap,
    TakeOpcode,
    TakeOperand(Index, Index),
    SetOperand(Index, u32),
    DropOperand,
}

#[derive(Clone, Debug)]
struct Mutation {
    change: Change,
    /// The instruction that is changed.
    at: Index,
    /// The instruction that some changes take their words from.
    donor: Index,
}

fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let number = prop_oneof![0..70_u32, Just(u32::MAX), Just(1 << 31), any::<u32>()];
    let change = prop_oneof![
        1 => proptest::sample::select(&[Change::Remove, Change::Repeat, Change::Swap, Change::TakeOpcode, Change::DropOperand][..]),
        1 => any::<(Index, Index)>().prop_map(|(to, from)| Change::TakeOperand(to, from)),
        1 => (any::<Index>(), number).prop_map(|(to, value)| Change::SetOperand(to, value)),
    ];
    let mutation =
        (change, any::<Index>(), any::<Index>()).prop_map(|(change, at, donor)| Mutation { change, at, donor });
    proptest::collection::vec(mutation, 1..4)
}

fn mutate(module: &Module, mutations: &[Mutation]) -> Vec<u8> {
    let mut body = module.instructions();
    for Mutation { change, at, donor } in mutations {
        let at = at.index(body.len());
        let other = donor.index(body.len());
        let donor = body[other].clone();
        match change {
            Change::Remove => drop(body.remove(at)),
            Change::Repeat => body.insert(at, donor),
            Change::Swap => body.swap(at, other),
            Change::TakeOpcode => body[at].opcode = donor.opcode,
            Change::DropOperand => drop(body[at].operands.pop()),
            _ if body[at].operands.is_empty() => body[at].operands = donor.operands,
            Change::TakeOperand(to, from) => *to.get_mut(&mut body[at].operands) = *from.get(&donor.words()),
            Change::SetOperand(to, value) => *to.get_mut(&mut body[at].operands) = *value,
        }
    }
    [&module.bytes()[..20], &to_bytes(&body.iter().flat_map(Instruction::words).collect::<Vec<_>>())].concat()
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn damaged_modules_never_panic(seed: Index, mutations in mutations(), halt: bool) {
        let mut options = Options::default();
        options.abort = AbortMode::Emulate;
        options.on_error = if halt { OnError::Abort } else { OnError::Print };
        if let Ok(output) = rewrite(&mutate(seed.get(&SEEDS), &mutations), &options) {
            prop_assert!(SiteTable::read(&output.bytes).is_ok());
        }
    }

    #[test]
    fn damaged_modules_never_panic_the_printer(seed: Index, mutations in mutations(), has_checks: bool) {
        let mut options = Options::for_driver(if has_checks { Driver::Nvidia } else { Driver::Any });
        options.emit = Emit::OpenClC;
        if !has_checks {
            options.checks = CheckSet::NONE;
        }
        if let Ok(output) = rewrite(&mutate(seed.get(&SEEDS), &mutations), &options) {
            prop_assert!(output.bytes.is_ascii() || has_checks);
            prop_assert_eq!(SiteTable::read(&output.bytes).map(|table| table.is_some()), Ok(output.sites.is_some()));
        }
    }

    #[test]
    fn damaged_site_tables_never_panic(at: Index, byte in 0x20..0x7f_u8) {
        static CHECKED: LazyLock<Module> = LazyLock::new(|| minimal().rewrite(&[]));
        let strings = CHECKED.instructions().into_iter().filter(|found| found.opcode == op::STRING);
        let table = strings.max_by_key(|found| found.operands.len()).unwrap();
        let mut bytes = CHECKED.bytes().to_vec();
        bytes[table.offset + 8 + at.index(table.string_at(1).len())] = byte;
        if let Ok(Some(table)) = SiteTable::read(&bytes) {
            prop_assert!(table.sites.iter().all(|site| !site.to_string().is_empty()));
        }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn damaged_modules_that_are_valid_stay_valid(seed: Index, mutations in mutations(), mode: Index) {
        let mutant = Module::from_bytes(mutate(seed.get(&SEEDS), &mutations[..1]));
        if mutant.validate().is_ok() {
            prop_assert_eq!(mutant.try_rewrite(MODES[mode.index(MODES.len())]).err(), None);
        }
    }
}

#[test]
fn every_truncation_is_refused() {
    let module = minimal();
    let first_entry_point = module.instructions().iter().find(|it| it.opcode == op::ENTRY_POINT).unwrap().offset;
    // Up to its entry point, the module is a whole library that happens to be empty.
    for length in (0..module.bytes().len()).filter(|&length| length != first_entry_point) {
        assert!(rewrite(&module.bytes()[..length], &Options::default()).is_err(), "{length} bytes were accepted");
    }
}
