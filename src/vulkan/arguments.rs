//! Matches a case against a shader. Drivers check nothing, and crash on what does not fit.

use std::collections::BTreeMap;

use ash::vk::PhysicalDeviceLimits;
use rustc_hash::FxHashMap;
use spirv::{Decoration, ExecutionModel, StorageClass};

use super::error::refuse;
use super::pipeline::BoundBuffer;
use crate::abi::SiteTable;
use crate::analysis::{CallGraph, marked};
use crate::case::{Argument, Case, Constant};
use crate::ir::{Id, MemberInfo, Module, Type};
use crate::monitor::Error;
use crate::report::count;

pub const DEEPEST_TYPE: u32 = 16;

pub fn entry_point<'m>(module: &'m Module, wanted: Option<&str>) -> Result<(&'m str, Id), Error> {
    let all: Vec<_> =
        module.entry_points().iter().filter(|entry| entry.model == Some(ExecutionModel::GLCompute)).collect();
    let matching: Vec<_> = all.iter().filter(|entry| wanted.is_none_or(|wanted| entry.name == wanted)).collect();
    let names = || all.iter().map(|entry| format!("`{}`", entry.name.escape_debug())).collect::<Vec<_>>().join(", ");
    match matching[..] {
        [only] => Ok((&only.name, only.function)),
        _ if all.is_empty() => refuse("the module has no compute shader".into()),
        _ => refuse(format!("choose an entry point with --kernel; the module has {}", names())),
    }
}

pub fn check_constants(module: &Module, constants: &[Constant]) -> Result<(), Error> {
    for (index, Constant { id, bytes: value }) in constants.iter().enumerate() {
        if constants[..index].iter().any(|earlier| earlier.id == *id) {
            return refuse(format!("specialisation constant {id} is given twice"));
        }
        let constant = module
            .preamble()
            .filter_map(|inst| inst.result())
            .find(|&it| module.decoration_value(it, Decoration::SpecId) == Some(*id));
        // A Boolean takes four bytes.
        match constant
            .and_then(|it| module.shape_of(it))
            .map(|shape| if shape.bits() == 1 { 4 } else { shape.bits() as usize / 8 })
        {
            Some(size) if size == value.len() => {}
            Some(size) => {
                return refuse(format!("specialisation constant {id} has {size} bytes, but was given {}", value.len()));
            }
            None => return refuse(format!("the shader has no specialisation constant {id}")),
        }
    }
    Ok(())
}

/// No number that a case can state is the address of a buffer.
pub fn check_addresses(module: &Module, entry: Id) -> Result<(), Error> {
    let reached = CallGraph::new(module).with_callees(module.function(entry).map(|function| function.index));
    let is_address = |id| module.storage_class(id) == Some(StorageClass::PhysicalStorageBuffer);
    for function in marked(&reached) {
        for inst in module.insts(module.functions()[function].range.clone()) {
            let is_accessed = module.accesses(inst).iter().any(|access| is_address(access.pointer));
            let may_be_accessed =
                inst.opaque_access().is_some() && module.uses(inst).iter().any(|it| is_address(it.id));
            if is_accessed || may_be_accessed {
                return refuse(
                    "the shader accesses memory through a device address, and `launch` can give it only \
                    buffers in descriptors; rewrite it, and run it in its own program"
                        .into(),
                );
            }
        }
    }
    Ok(())
}

/// The size of a group, and the number of groups.
pub fn sizes(module: &Module, entry: Id, case: &Case) -> Result<([u32; 3], [u32; 3]), Error> {
    let in_three = |sizes: &[usize]| {
        std::array::from_fn(|axis| sizes.get(axis).map_or(1, |&size| u32::try_from(size).unwrap_or(u32::MAX)))
    };
    let stated = case.local.as_ref().map(|sizes| in_three(&sizes.0));
    let local: [u32; 3] =
        match (module.local_size(entry, |id, default| given_word(&case.constants, id).or(Some(default))), stated) {
            (Some(own), Some(stated)) if own != stated => {
                return refuse(format!("the shader's local size is {own:?}, not {stated:?}"));
            }
            (Some(local), _) | (None, Some(local)) => local,
            (None, None) => return refuse("the shader does not state one local size; give it with --local".into()),
        };
    let global = in_three(case.global_size()?);
    if global.iter().zip(local).any(|(global, local): (&u32, _)| global.checked_rem(local) != Some(0)) {
        return refuse(format!("the local size {local:?} does not divide the global size {global:?}"));
    }
    Ok((local, std::array::from_fn(|axis| global[axis] / local[axis])))
}

/// The value of a specialisation constant of 32 bits.
pub fn given_word(constants: &[Constant], id: u32) -> Option<u32> {
    Some(u32::from_ne_bytes(constants.iter().find(|given| given.id == id)?.bytes[..].try_into().ok()?))
}

pub fn buffer_positions(arguments: &[Argument]) -> impl Iterator<Item = usize> {
    (0..arguments.len()).filter(|&index| matches!(arguments[index], Argument::Buffer { .. }))
}

/// Buffers go to the descriptors in their order, and values to the members of the push constants.
pub fn bind(
    module: &Module,
    arguments: &[Argument],
    limits: &PhysicalDeviceLimits,
) -> Result<(Vec<BoundBuffer>, Vec<u8>), Error> {
    let records_at = SiteTable::of(module)?.and_then(|table| table.record_buffer);
    let descriptors: BTreeMap<_, _> =
        module.descriptors().filter(|&(_, at)| Some(at) != records_at).map(|(variable, at)| (at, variable)).collect();
    let given = buffer_positions(arguments).count();
    if given != descriptors.len() {
        return refuse(format!(
            "the shader has {}, but was given {}",
            count(descriptors.len(), "descriptor"),
            count(given, "buffer")
        ));
    }
    let mut descriptors = descriptors.into_iter();
    let mut offsets = push_constant_offsets(module).into_iter();
    let members = module.members();
    let mut buffers = Vec::new();
    let mut pushed = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        match argument {
            &Argument::Buffer { element, count, ref fill } => {
                let Some((at, variable)) = descriptors.next() else { continue };
                let is_block = module.pointee(variable).is_some_and(|ty| matches!(module.ty(ty), Type::Struct { .. }));
                if !is_block {
                    return refuse(format!("`launch` cannot bind {at}: it takes only single buffers"));
                }
                let is_storage = module.is_storage_buffer(variable);
                let size = count.saturating_mul(element.size);
                let limit = if is_storage { limits.max_storage_buffer_range } else { limits.max_uniform_buffer_range };
                if size > limit as usize {
                    return refuse(format!(
                        "a buffer of {count} {element} is over the device's limit of {limit} bytes"
                    ));
                }
                let aliases = module.descriptors().filter(|&(_, other)| other == at);
                let blocks = aliases.filter_map(|(alias, _)| module.pointee(alias));
                let needed = blocks.map(|block| least_size(module, &members, block, DEEPEST_TYPE)).max().unwrap_or(0);
                if (size as u64) < needed {
                    return refuse(format!("the block at {at} has {needed} bytes or more, but its buffer has {size}"));
                }
                buffers.push(BoundBuffer {
                    at,
                    is_storage,
                    starts_anew: false,
                    contents: fill.contents(element, count).unwrap_or_else(|| vec![0; size]),
                });
            }
            Argument::Value { bytes, .. } => {
                let fits = |&offset: &usize| {
                    offset >= pushed.len() && offset + bytes.len() <= limits.max_push_constants_size as usize
                };
                let Some(offset) = offsets.next().filter(fits) else {
                    return refuse(format!("argument {index} fits no further member of the shader's push constants"));
                };
                pushed.resize(offset, 0);
                pushed.extend(bytes);
            }
            Argument::Local { .. } => {
                return refuse(format!("argument {index} is local memory, which a shader declares itself"));
            }
        }
    }
    if let missing @ 1.. = offsets.len() {
        return refuse(format!("the shader's push constants need {}", count(missing, "more value")));
    }
    pushed.resize(pushed.len().next_multiple_of(4), 0);
    Ok((buffers, pushed))
}

/// The bytes that a shader may access without a test. It follows the last member of each struct.
fn least_size(module: &Module, members: &FxHashMap<(Id, u32), MemberInfo>, ty: Id, depth: u32) -> u64 {
    let (start, last) = match module.ty(ty) {
        Type::Struct { members: parts, .. } => {
            let offset = |number| members.get(&(ty, number)).and_then(|member| member.offset).unwrap_or(0);
            let last = parts.iter().zip(0..).map(|(&part, number)| (u64::from(offset(number)), part)).max();
            let Some(last) = last else { return 0 };
            last
        }
        &Type::Array { element, length } => {
            let stride = module.decoration_value(ty, Decoration::ArrayStride).unwrap_or(0);
            (module.constant(length).unwrap_or(0).saturating_sub(1).saturating_mul(stride.into()), element)
        }
        _ => return module.shape(ty).map_or(0, |shape| u64::from(shape.lanes) * u64::from(shape.bits() / 8)),
    };
    start.saturating_add(depth.checked_sub(1).map_or(0, |depth| least_size(module, members, last, depth)))
}

fn push_constant_offsets(module: &Module) -> Vec<usize> {
    let is_pushed = |&id: &Id| module.storage_class(id) == Some(StorageClass::PushConstant);
    let block = module
        .preamble()
        .filter_map(|inst| inst.result())
        .find(is_pushed)
        .and_then(|variable| module.pointee(variable));
    let members = module.members().into_iter().filter(|&((of, _), _)| Some(of) == block);
    let mut offsets: Vec<_> = members.filter_map(|(_, member)| Some(member.offset? as usize)).collect();
    offsets.sort_unstable();
    offsets
}
