//! The integer operations, with `checked_*` of the same width as their oracle.

use super::{Expected, Row, all_pairs, kernel};
use crate::element::Element;

const SIGNED: &str = "NoSignedWrap";
const UNSIGNED: &str = "NoUnsignedWrap";

/// `None` where the operation is undefined: for the ones that can wrap, under `decoration`.
fn checked(element: Element, opcode: &str, decoration: &str, a: u64, b: u64) -> Option<u64> {
    macro_rules! evaluate {
        ($signed:ty, $unsigned:ty) => {{
            let sa = a as $signed;
            let sb = b as $signed;
            let ua = a as $unsigned;
            let ub = b as $unsigned;
            let count = u32::try_from(b).unwrap_or(u32::MAX);
            let signed = |result: Option<$signed>| result.map(|value| value as $unsigned);
            match (opcode, decoration) {
                ("OpIAdd", SIGNED) => signed(sa.checked_add(sb)),
                ("OpIAdd", UNSIGNED) => ua.checked_add(ub),
                ("OpIAdd", _) => Some(ua.wrapping_add(ub)),
                ("OpISub", SIGNED) => signed(sa.checked_sub(sb)),
                ("OpISub", UNSIGNED) => ua.checked_sub(ub),
                ("OpISub", _) => Some(ua.wrapping_sub(ub)),
                ("OpIMul", SIGNED) => signed(sa.checked_mul(sb)),
                ("OpIMul", UNSIGNED) => ua.checked_mul(ub),
                ("OpIMul", _) => Some(ua.wrapping_mul(ub)),
                ("OpSNegate", SIGNED) => signed(sa.checked_neg()),
                ("OpSNegate", _) => Some(ua.wrapping_neg()),
                ("OpShiftLeftLogical", SIGNED) => signed(sa.checked_shl(count).filter(|value| value >> count == sa)),
                ("OpShiftLeftLogical", UNSIGNED) => ua.checked_shl(count).filter(|value| value >> count == ua),
                ("OpShiftLeftLogical", _) => ua.checked_shl(count),
                ("OpShiftRightLogical", _) => ua.checked_shr(count),
                ("OpShiftRightArithmetic", _) => signed(sa.checked_shr(count)),
                ("OpUDiv", _) => ua.checked_div(ub),
                ("OpUMod", _) => ua.checked_rem(ub),
                ("OpSDiv", _) => signed(sa.checked_div(sb)),
                ("OpSRem", _) => signed(sa.checked_rem(sb)),
                ("OpSMod", _) => {
                    signed(sa.checked_rem(sb).map(|r| if r != 0 && (r < 0) != (sb < 0) { r + sb } else { r }))
                }
                _ => panic!("no oracle for {opcode}"),
            }
            .map(|value| value as u64)
        }};
    }
    match element.bits() {
        8 => evaluate!(i8, u8),
        16 => evaluate!(i16, u16),
        32 => evaluate!(i32, u32),
        _ => evaluate!(i64, u64),
    }
}

/// Zero, the limits, and the factors whose products straddle them.
fn edge_values(element: Element) -> Vec<u64> {
    let limit = 1_i128 << (element.bits() - 1);
    let root = (limit - 1).isqrt();
    let half_width = 1 << (element.bits() / 2);
    let magnitudes = [1, 2, root, root + 1, half_width / 2, half_width, limit / 2, limit - 1];
    let values =
        magnitudes.into_iter().flat_map(|value| [value, -value]).chain([0, -limit, half_width - 1, half_width + 1]);
    values.map(|value| element.truncate(value)).collect()
}

pub fn rows(element: Element, lanes: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    let flags: [&[&str]; 4] = [&[], &[SIGNED], &[UNSIGNED], &[SIGNED, UNSIGNED]];
    for opcode in ["OpIAdd", "OpISub", "OpIMul", "OpShiftLeftLogical"] {
        rows.extend(flags.map(|flags| arithmetic(element, opcode, flags)));
    }
    for opcode in ["OpShiftRightLogical", "OpShiftRightArithmetic", "OpUDiv", "OpUMod", "OpSDiv", "OpSRem", "OpSMod"] {
        rows.push(arithmetic(element, opcode, &[]));
    }
    let negation = |code: String| Row {
        code,
        inputs: all_pairs(&edge_values(element), &[1]),
        ..arithmetic(element, "OpSNegate", &[SIGNED])
    };
    rows.push(negation("OpSNegate %T %a".into()));
    rows.push(negation(format!("OpISub %T %{}_null %a", kernel::type_name(element, lanes))));
    rows.extend([true, false].map(|signed| clamp(element, signed)));
    if element.bits() == 32 {
        rows.extend([true, false].map(|signed| product_of_24_bits(element, signed)));
    }
    if lanes == 1 {
        rows.extend(with_constant_operands(element));
        rows.extend([2, 3, 16].map(|lanes| vector_index(element, lanes)));
        rows.push(array_index(element));
    }
    rows
}

fn arithmetic(element: Element, opcode: &'static str, flags: &'static [&'static str]) -> Row {
    let kind = match opcode {
        "OpIAdd" => "add-overflow",
        "OpISub" => "sub-overflow",
        "OpIMul" => "mul-overflow",
        "OpSNegate" => "negate-overflow",
        shift if shift.starts_with("OpShift") => "shift-out-of-bounds",
        _ => "divrem-overflow",
    };
    let values = edge_values(element);
    let bits = i128::from(element.bits());
    let counts = [0, 1, bits / 2, bits - 2, bits - 1, bits, bits + 1, -1, 1 << (bits - 1)].map(|n| element.truncate(n));
    let divides = kind == "divrem-overflow";
    let oracle = move |a, b| {
        let plain = checked(element, opcode, "", a, b);
        let faults = plain.is_none() || flags.iter().any(|flag| checked(element, opcode, flag, a, b).is_none());
        Expected { faults, value: if divides && faults { checked(element, opcode, "", a, 1) } else { plain } }
    };
    Row {
        code: format!("{opcode} %T %a %b"),
        decorations: flags.iter().map(|&flag| flag.into()).collect(),
        result: element,
        inputs: all_pairs(&values, if kind == "shift-out-of-bounds" { &counts } else { &values }),
        kind,
        only_poisons: !divides,
        oracle: Box::new(oracle),
    }
}

/// A known operand is what lets the rewriter simplify a check or prove it needless.
fn with_constant_operands(element: Element) -> Vec<Row> {
    let limit = 1_i128 << (element.bits() - 1);
    let bits = i128::from(element.bits());
    let operations: [(&str, &[&str], &[i128]); 9] = [
        ("OpIAdd", &[SIGNED], &[1, -1, -limit]),
        ("OpIAdd", &[UNSIGNED], &[-1]),
        ("OpISub", &[SIGNED], &[-1, -limit]),
        ("OpISub", &[UNSIGNED], &[1]),
        ("OpIMul", &[SIGNED], &[-1, 2, -2, -limit]),
        ("OpIMul", &[UNSIGNED], &[2, -1]),
        ("OpShiftLeftLogical", &[SIGNED], &[1, bits - 1]),
        ("OpSDiv", &[], &[-1, -limit]),
        ("OpUDiv", &[], &[-1]),
    ];
    let mut rows = Vec::new();
    for (opcode, flags, constants) in operations {
        for constant in constants.iter().map(|&constant| element.truncate(constant)) {
            let name = format!("%{}_is_{constant}", kernel::type_name(element, 1));
            let values = edge_values(element);
            let general = || arithmetic(element, opcode, flags);
            let on_the_right = all_pairs(&values, &[constant]);
            let on_the_left = all_pairs(&[constant], &values);
            rows.push(Row { code: format!("{opcode} %T %a {name}"), inputs: on_the_right, ..general() });
            rows.push(Row { code: format!("{opcode} %T {name} %b"), inputs: on_the_left, ..general() });
        }
    }
    rows
}

fn interpret(element: Element, signed: bool, raw: u64) -> i128 {
    if signed { element.signed(raw).into() } else { raw.into() }
}

fn built_in(element: Element, code: String, values: &[u64], oracle: impl Fn(u64, u64) -> Option<u64> + 'static) -> Row {
    Row {
        code,
        decorations: Vec::new(),
        result: element,
        inputs: all_pairs(values, values),
        kind: "invalid-builtin",
        only_poisons: false,
        oracle: Box::new(move |a, b| Expected { faults: oracle(a, b).is_none(), value: oracle(a, b) }),
    }
}

fn clamp(element: Element, signed: bool) -> Row {
    let code = format!("OpExtInst %T %opencl {}_clamp %b %a %b", if signed { 's' } else { 'u' });
    built_in(element, code, &edge_values(element), move |low, high| {
        (interpret(element, signed, low) <= interpret(element, signed, high)).then_some(high)
    })
}

fn product_of_24_bits(element: Element, signed: bool) -> Row {
    let values = [0, 1, -1, (1 << 23) - 1, 1 << 23, -(1 << 23), -(1 << 23) - 1, (1 << 24) - 1, 1 << 24, 1 << 31];
    let range = if signed { -(1 << 23)..1 << 23 } else { 0..1 << 24 };
    let code = format!("OpExtInst %T %opencl {}_mul24 %a %b", if signed { 's' } else { 'u' });
    built_in(element, code, &values.map(|value| element.truncate(value)), move |a, b| {
        let [a, b] = [a, b].map(|raw| interpret(element, signed, raw));
        (range.contains(&a) && range.contains(&b)).then(|| element.truncate(a * b))
    })
}

fn indices(element: Element, length: u64) -> Vec<[u64; 2]> {
    all_pairs(&[edge_values(element), vec![length - 1, length, length + 1]].concat(), &[1])
}

fn vector_index(element: Element, lanes: u64) -> Row {
    let vector = format!("%i8x{lanes}");
    let sevens = " %i8_is_7".repeat(lanes as usize);
    Row {
        code: format!("%temporary = OpCompositeConstruct {vector}{sevens}\nOpVectorExtractDynamic %T %temporary %a"),
        decorations: Vec::new(),
        result: Element::Integer { bits: 8 },
        inputs: indices(element, lanes),
        kind: "vector-index-out-of-bounds",
        only_poisons: true,
        oracle: Box::new(move |index, _| Expected { faults: index >= lanes, value: (index < lanes).then_some(7) }),
    }
}

fn array_index(element: Element) -> Row {
    Row {
        code: "%temporary = OpAccessChain %element_pointer %five_sevens %a\nOpLoad %T %temporary".into(),
        decorations: Vec::new(),
        result: Element::Integer { bits: 8 },
        inputs: indices(element, 5),
        kind: "out-of-bounds",
        only_poisons: false,
        oracle: Box::new(|index, _| Expected { faults: index >= 5, value: Some(if index < 5 { 7 } else { 0 }) }),
    }
}
