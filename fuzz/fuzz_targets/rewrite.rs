//! Read, rewrite and write arbitrary bytes. Any input may be refused, but none may panic or hang,
//! and whatever is written must be readable again.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use spirv_san::{AbortMode, CheckAt, Driver, Emit, HostedForm, OnError, Options, SiteTable, rewrite, rewrite_as_host};

const HEADER_WORDS: usize = 5;
/// The header's generator word means nothing to a reader, so a saved input stays a plain module.
const OPTIONS_BYTE: usize = 8;
const DRIVER_BYTE: usize = 9;
const FORMS: [Option<HostedForm>; 4] = [None, Some(HostedForm::Full), None, Some(HostedForm::Variant)];
const DRIVERS: [Driver; 6] =
    [Driver::Any, Driver::Pocl, Driver::IntelCpu, Driver::IntelGpu, Driver::Rusticl, Driver::Nvidia];
/// With this bit in the driver's byte, any driver gets OpenCL C.
const AS_OPENCL_C: u8 = 128;

fuzz_target!(|input: &[u8]| {
    let _ = SiteTable::read(input);
    let choice = input.get(OPTIONS_BYTE).copied().unwrap_or(0);
    let driver = input.get(DRIVER_BYTE).copied().unwrap_or(0);
    let mut options = options(choice, DRIVERS[usize::from(driver & !AS_OPENCL_C) % DRIVERS.len()]);
    if driver & AS_OPENCL_C != 0 {
        options.emit = Emit::OpenClC;
    }
    let output = match FORMS[usize::from(choice >> 6)] {
        Some(form) => {
            let checks = if options.program_scope_variables { "all" } else { "undefined,address,concurrency" };
            options.checks = checks.parse().expect("these are checks");
            rewrite_as_host(input, &options, form)
        }
        None => rewrite(input, &options),
    };
    let Ok(output) = output else { return };
    SiteTable::read(&output.bytes).expect("the output should be readable");
});

fn options(choice: u8, driver: Driver) -> Options {
    let mut options = Options::for_driver(driver);
    options.on_error = [OnError::Abort, OnError::Print, OnError::Trap, OnError::Abort][usize::from(choice & 3)];
    options.check_at = [CheckAt::Auto, CheckAt::Operation, CheckAt::Use, CheckAt::Auto][usize::from(choice >> 2 & 3)];
    options.abort = if choice & 16 == 0 { AbortMode::Emulate } else { AbortMode::Khr };
    options.program_scope_variables = choice & 32 == 0;
    options
}

// Most changes of bytes break the word counts and never get past the reader.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut state = u64::from(seed);
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    };
    let words: Vec<u32> = data[..size].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let Some(mut body) = instructions(&words).filter(|body| !body.is_empty() && below(4) != 0) else {
        return fuzzer_mutate(data, size, max_size);
    };
    mutate(&mut body, &mut below);
    let bytes = words[..HEADER_WORDS].iter().chain(body.iter().flatten()).flat_map(|word| word.to_le_bytes());
    let size = data[..max_size].iter_mut().zip(bytes).map(|(slot, byte)| *slot = byte).count();
    if below(4) == 0 && size > DRIVER_BYTE {
        data[OPTIONS_BYTE] = below(256) as u8;
        data[DRIVER_BYTE] = below(256) as u8;
    }
    size
});

fn instructions(words: &[u32]) -> Option<Vec<Vec<u32>>> {
    let mut found = Vec::new();
    let mut rest = words.get(HEADER_WORDS..)?;
    while let Some(first) = rest.first() {
        let (instruction, after) = rest.split_at_checked((*first as usize >> 16).max(1))?;
        found.push(instruction.to_vec());
        rest = after;
    }
    Some(found)
}

fn mutate(body: &mut Vec<Vec<u32>>, below: &mut impl FnMut(usize) -> usize) {
    let at = below(body.len());
    let other = below(body.len());
    let donor = body[other].clone();
    let operand = below(body[at].len());
    match below(8) {
        0 => return drop(body.remove(at)),
        1 => body.insert(at, donor),
        2 => body.swap(at, other),
        3 => body[at][0] = donor[0],
        4 => body[at].truncate(operand.max(1)),
        5 => body[at].push(donor[below(donor.len())]),
        6 => body[at][operand] = [0, 1, 64, u32::MAX, 1 << 31, body[at][operand] ^ 1][below(6)],
        _ => body[at][operand] = donor[below(donor.len())],
    }
    body[at][0] = (body[at].len() as u32) << 16 | body[at][0] & 0xffff;
}
