//! What only a host can ask of the printer. tests/contract/opencl_c.rs has the rest.

use std::collections::BTreeMap;

use pretty_assertions::assert_eq;
use spirv::{Decoration, Op};

use super::{print, print_printable};
use crate::ir::{Module, encode, string_words};
use crate::target::Quirks;

/// The kernel `stores` writes specialisation constant 7, and `recurses` does that with a double and calls itself.
fn module() -> Module {
    let [void, uint, double, pointer, signature, constant, undefined] = [1, 2, 3, 4, 5, 6, 7];
    let kernels = [(10, "recurses"), (20, "stores")];
    let mut words = vec![spirv::MAGIC_NUMBER, 0x1_0000, 0, 30, 0];
    let mut add = |op: Op, operands: &[u32]| assert!(encode(&mut words, op as u16, operands.iter().copied()));
    add(Op::Capability, &[spirv::Capability::Kernel as u32]);
    add(Op::MemoryModel, &[spirv::AddressingModel::Physical64 as u32, spirv::MemoryModel::OpenCL as u32]);
    for (id, name) in kernels {
        add(Op::EntryPoint, &[vec![spirv::ExecutionModel::Kernel as u32, id], string_words(name)].concat());
    }
    add(Op::Decorate, &[constant, Decoration::SpecId as u32, 7]);
    add(Op::TypeVoid, &[void]);
    add(Op::TypeInt, &[uint, 32, 0]);
    add(Op::TypeFloat, &[double, 64]);
    add(Op::TypePointer, &[pointer, spirv::StorageClass::CrossWorkgroup as u32, uint]);
    add(Op::TypeFunction, &[signature, void, pointer]);
    add(Op::SpecConstant, &[uint, constant, 41]);
    add(Op::Undef, &[double, undefined]);
    for (id, name) in kernels {
        add(Op::Function, &[void, id, 0, signature]);
        add(Op::FunctionParameter, &[pointer, id + 1]);
        add(Op::Label, &[id + 2]);
        add(Op::Store, &[id + 1, constant]);
        if name == "recurses" {
            add(Op::FNegate, &[double, id + 3, undefined]);
            add(Op::FunctionCall, &[void, id + 4, id, id + 1]);
        }
        add(Op::Return, &[]);
        add(Op::FunctionEnd, &[]);
    }
    Module::parse(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()).unwrap()
}

#[test]
fn a_kernel_that_cannot_be_printed_is_left_out_with_all_that_it_needs() {
    let (printed, left_out) = print_printable(&module(), Quirks::NONE, &BTreeMap::new()).unwrap();
    assert!(printed.source.contains("kernel void stores(") && printed.source.contains("= 41u;"), "{}", printed.source);
    assert!(!printed.source.contains("recurses") && !printed.source.contains("fp64"), "{}", printed.source);
    let [only] = &left_out[..] else { panic!("{} kernels are left out", left_out.len()) };
    assert_eq!(only.kernel, "recurses");
    assert!(only.cause.to_string().contains("no recursion"), "{}", only.cause);
    assert_eq!(print(&module(), Quirks::NONE, &BTreeMap::new()).err().as_ref(), Some(&only.cause));
}

#[test]
fn a_specialisation_constant_gets_its_value() {
    let printed = |value: &[u8]| print_printable(&module(), Quirks::NONE, &[(7, value.to_vec())].into());
    assert!(printed(&[2, 1, 0, 0]).unwrap().0.source.contains("= 258u;"));
    assert_eq!(printed(&[2]).err().unwrap().to_string(), "specialisation constant 7 has 4 bytes, but its value 1");
}
