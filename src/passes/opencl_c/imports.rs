//! Calls of functions that the module only declares, and that a driver's compiler has.

use spirv::BuiltIn;

use super::mangling::{Mangled, parameter_types};
use super::numeric::Class;
use super::printer::Printer;
use super::refusal::{Outcome, invalid, refuse};
use super::spelling::{is_identifier, is_reserved};
use super::types::declaration;
use crate::ir::{Id, Import, RawInst};

/// Functions that a compiler knows without a declaration.
const INTRINSICS: [&str; 2] = ["__builtin_", "__nvvm_"];
/// Functions of the vendors' own libraries, which their drivers link in.
const VENDOR_LIBRARIES: [&str; 3] = ["__nv_", "__ocml_", "__ockl_"];

fn points_to_64_bits(ty: &Mangled) -> bool {
    let Mangled::Pointer(pointee) = ty else { return false };
    pointee.name().is_some_and(|name| name.ends_with("long") || name.ends_with("double"))
}

impl Printer<'_> {
    /// `call` is the `OpFunctionCall`.
    pub fn imported_call(&mut self, import: &Import<'_>, call: RawInst<'_>) -> Outcome<String> {
        let name = import.name;
        let call = call.skip(1);
        let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        if matches!(name, "printf" | "__spirv_ocl_printf") {
            return self.printf(call);
        }
        if let Some(built_in) = name.strip_prefix("__spirv_BuiltIn").and_then(|name| name.parse::<BuiltIn>().ok()) {
            let lane = if call.count() == 0 { "0".into() } else { self.value(call.id(0))? };
            return self.built_in_lane(built_in, &lane);
        }
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            return self.llvm_intrinsic(intrinsic, call);
        }
        if is_identifier(name) && !is_reserved(name) && !name.starts_with("__spirv_") {
            if import.is_mangled()
                && let Some(types) = parameter_types(import.parameters).filter(|types| types.len() == call.count())
            {
                return self.overloaded_call(name, &types, call);
            }
            if starts_with(&VENDOR_LIBRARIES) {
                self.declare_import(name, call)?;
            }
            if starts_with(&VENDOR_LIBRARIES) || starts_with(&INTRINSICS) {
                return self.call_with_operands(name, call);
            }
        }
        refuse(format!("it calls `{name}`, which the module does not define; link it first"))
    }

    fn declare_import(&mut self, name: &str, call: RawInst<'_>) -> Outcome<()> {
        let mut params = Vec::new();
        for id in call.ids_from(0) {
            params.push(self.type_name(self.type_of(id)?)?);
        }
        let params = if params.is_empty() { "void".into() } else { params.join(", ") };
        let prototype = format!("{}({params});", declaration(&self.type_name(call.ty)?, name));
        self.file.declare(name, || prototype);
        Ok(())
    }

    /// Each argument gets the type that the name gives it, so that the compiler picks the same overload.
    fn overloaded_call(&mut self, name: &str, types: &[Mangled], call: RawInst<'_>) -> Outcome<String> {
        if name.contains("sub_group") {
            self.require_subgroups()?;
        }
        if name.starts_with("work_group_") {
            self.file.require_opencl_2();
        }
        if name.starts_with("atom") && types.first().is_some_and(points_to_64_bits) {
            self.enable_wide_atomics();
        }
        let mut args = Vec::new();
        for (ty, id) in types.iter().zip(call.ids_from(0)) {
            args.push(self.argument(ty, id)?);
        }
        let called = format!("{name}({})", args.join(", "));
        if self.module.is_pointer_type(call.ty) {
            return Ok(format!("({}){called}", self.type_name(call.ty)?));
        }
        if self.module.shape(call.ty).is_none() {
            return Ok(called);
        }
        let result = self.numeric(call.ty)?;
        Ok(if result.class == Class::Unsigned { result.reinterpret(&called) } else { called })
    }

    fn argument(&mut self, ty: &Mangled, id: Id) -> Outcome<String> {
        match ty {
            Mangled::Number(number) => Ok(number.read(&self.value(id)?)),
            Mangled::Pointer(pointee) => {
                let pointee = pointee.name().ok_or_else(invalid)?;
                if pointee.contains("atomic_") {
                    self.file.require_opencl_2();
                }
                self.typed_pointer(id, &pointee)
            }
            Mangled::Named(name) if name.starts_with("memory_") => {
                self.file.require_opencl_2();
                Ok(format!("({name}){}", self.value(id)?))
            }
            Mangled::Named(_) | Mangled::Qualified(..) => self.value(id),
        }
    }

    /// LLVM's backend leaves a few of its own functions in a module. `intrinsic` is such as `usub.sat.i32`.
    fn llvm_intrinsic(&mut self, intrinsic: &str, call: RawInst<'_>) -> Outcome<String> {
        let (function, is_signed) = match intrinsic.rsplit_once('.').map_or(intrinsic, |(stem, _)| stem) {
            "uadd.sat" => ("add_sat", false),
            "usub.sat" => ("sub_sat", false),
            "sadd.sat" => ("add_sat", true),
            "ssub.sat" => ("sub_sat", true),
            _ => return refuse(format!("it calls `llvm.{intrinsic}`, which the language lacks")),
        };
        let result = self.numeric(call.ty)?;
        let ty = result.signed_if(is_signed);
        let args: Vec<_> = self.values(call.ids_from(0))?.iter().map(|arg| ty.read(arg)).collect();
        Ok(result.reinterpret(&format!("{function}({})", args.join(", "))))
    }
}
