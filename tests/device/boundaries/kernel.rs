//! Writes the kernel of a table: `results[i] = used ? row(left[i], right[i]) : 0; finished[i] = 1;`.

use std::collections::BTreeSet;

use regex::Regex;

use super::Table;
use crate::element::Element;

const ELEMENTS: [&str; 7] = ["char", "short", "int", "long", "half", "float", "double"];

/// Such as `i32`, or `f16x4`.
pub fn type_name(element: Element, lanes: usize) -> String {
    let letter = if let Element::Float { .. } = element { 'f' } else { 'i' };
    let scalar = format!("{letter}{}", element.bits());
    if lanes == 1 { scalar } else { format!("{scalar}x{lanes}") }
}

pub fn text(table: &Table) -> String {
    let operand = type_name(table.operand, table.lanes);
    let mut decorations = String::new();
    let mut targets = String::new();
    let mut blocks = String::new();
    for (n, row) in table.rows.iter().enumerate() {
        let result = type_name(row.result, table.lanes);
        let code = row.code.replace("%T", &format!("%{result}")).replace("%temporary", &format!("%temporary{n}"));
        let (preparation, operation) = code.rsplit_once('\n').unwrap_or(("", &code));
        decorations.extend(row.decorations.iter().map(|decoration| format!("OpDecorate %result{n} {decoration}\n")));
        targets += &format!(" {n} %row{n}");
        blocks += &format!(
            "%row{n} = OpLabel
            {preparation}
            %result{n} = {operation}
            %kept{n} = OpSelect %{result} %is_used %result{n} %{result}_null
            %typed{n} = OpBitcast %{result}_pointer %results
            %slot{n} = OpPtrAccessChain %{result}_pointer %typed{n} %item
            OpStore %slot{n} %kept{n}
            OpBranch %end\n"
        );
    }
    let body = format!(
        "%signature = OpTypeFunction %void %{operand}_pointer %{operand}_pointer %bytes %bytes %i32 %i32
        %array = OpTypeArray %i8 %i32_is_5
        %array_pointer = OpTypePointer UniformConstant %array
        %element_pointer = OpTypePointer UniformConstant %i8
        %sevens = OpConstantComposite %array %i8_is_7 %i8_is_7 %i8_is_7 %i8_is_7 %i8_is_7
        %five_sevens = OpVariable %array_pointer UniformConstant %sevens
        %id_pointer = OpTypePointer Input %i64x3
        %global_id = OpVariable %id_pointer Input
        %table = OpFunction %void None %signature
        %left = OpFunctionParameter %{operand}_pointer
        %right = OpFunctionParameter %{operand}_pointer
        %results = OpFunctionParameter %bytes
        %finished = OpFunctionParameter %bytes
        %row = OpFunctionParameter %i32
        %used = OpFunctionParameter %i32
        %entry = OpLabel
        %ids = OpLoad %i64x3 %global_id
        %item = OpCompositeExtract %i64 %ids 0
        %a_at = OpPtrAccessChain %{operand}_pointer %left %item
        %b_at = OpPtrAccessChain %{operand}_pointer %right %item
        %a = OpLoad %{operand} %a_at
        %b = OpLoad %{operand} %b_at
        %is_used = OpINotEqual %bool %used %i32_null
        OpSwitch %row %end{targets}
        {blocks}%end = OpLabel
        %marker = OpPtrAccessChain %bytes %finished %item
        OpStore %marker %i8_is_1
        OpReturn
        OpFunctionEnd"
    );
    let declarations = declarations(&body);
    let float_capability = match table.operand {
        Element::Float { bits: bits @ (16 | 64) } => format!("OpCapability Float{bits}"),
        _ => String::new(),
    };
    format!(
        "OpCapability Addresses
        OpCapability Kernel
        OpCapability Int8
        OpCapability Int16
        OpCapability Int64
        OpCapability Vector16
        {float_capability}
        %opencl = OpExtInstImport \"OpenCL.std\"
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %table \"table\" %global_id %five_sevens
        OpDecorate %global_id BuiltIn GlobalInvocationId
        OpDecorate %global_id Constant
        OpDecorate %five_sevens Constant
        {decorations}
        %void = OpTypeVoid
        %bool = OpTypeBool
        {declarations}
        %bytes = OpTypePointer CrossWorkgroup %i8
        {body}"
    )
    .replace("%i8_pointer = OpTypePointer CrossWorkgroup %i8\n", "")
    .replace("%i8_pointer", "%bytes")
}

/// Declares what the body names: `%i8`, `%i8x4`, `%i8_pointer`, `%i8_null` and `%i8_is_7`.
fn declarations(body: &str) -> String {
    let mention = Regex::new(r"%([if][0-9]+)(x[0-9]+)?(_pointer|_null|_is_[0-9]+)?\b").unwrap();
    let mut scalars = BTreeSet::new();
    let mut vectors = BTreeSet::new();
    let mut others = BTreeSet::new();
    for found in mention.captures_iter(body) {
        let scalar = &found[1];
        let lanes = found.get(2).map_or("", |lanes| lanes.as_str());
        let element = ELEMENTS.map(Element::named).into_iter().find(|&element| type_name(element, 1) == scalar);
        scalars.insert(match element.unwrap() {
            Element::Integer { bits } => format!("%{scalar} = OpTypeInt {bits} 0\n"),
            Element::Float { bits } => format!("%{scalar} = OpTypeFloat {bits}\n"),
        });
        if let Some(count) = lanes.strip_prefix('x') {
            vectors.insert(format!("%{scalar}{lanes} = OpTypeVector %{scalar} {count}\n"));
        }
        others.extend(found.get(3).map(|suffix| match suffix.as_str() {
            "_pointer" => format!("{} = OpTypePointer CrossWorkgroup %{scalar}{lanes}\n", &found[0]),
            "_null" => format!("{} = OpConstantNull %{scalar}{lanes}\n", &found[0]),
            value => format!("{} = OpConstant %{scalar} {}\n", &found[0], value.trim_start_matches("_is_")),
        }));
    }
    scalars.into_iter().chain(vectors).chain(others).collect()
}
