//! The kernels. Each declares its local memory and calls the function of its entry point.

use spirv::{ExecutionMode, ExecutionModel, FunctionParameterAttribute, Op};

use super::numeric::{Class, Numeric};
use super::printer::Printer;
use super::refusal::{Outcome, invalid, refuse};
use super::spelling::{is_identifier, is_reserved};
use super::types::Space;
use crate::error::Result;
use crate::ir::{EntryPoint, Function, Id, RawInst, Scalar, Section, Shape};

/// A kernel's parameter.
struct Parameter {
    declaration: String,
    /// What the entry point's function gets for it.
    argument: String,
}

/// An integer or a vector whose size and alignment are `align`, or as near as there is one.
fn aligned_to(align: u64) -> Numeric {
    let align = align.clamp(1, 128) as u32;
    Numeric { lanes: align.div_ceil(8), ..Numeric::unsigned(8 * align.min(8)) }
}

impl<'m> Printer<'m> {
    pub fn print_kernel(&mut self, entry: &'m EntryPoint) -> Result<()> {
        let inst = self.module.inst(entry.at);
        let function = self.function_of(entry).map_err(|refusal| refusal.at(inst))?;
        let local_variables = self.print_with_callees(function)?;
        let mut attributes = String::new();
        let modes = self.module.preamble().take_while(|inst| Section::of(inst.op()) <= Some(Section::EntryPoints));
        for mode in modes.filter(|mode| mode.op() != Op::EntryPoint && mode.entry_point() == Some(entry.function)) {
            if let Some(attribute) = self.attribute(mode.raw()).map_err(|refusal| refusal.at(mode))? {
                attributes += &format!("__attribute__(({attribute}))\n");
            }
        }
        let mut declarations = Vec::new();
        let mut arguments = Vec::new();
        for &param in &function.params {
            let def = self.module.def(param).unwrap_or(inst);
            let parameter = self.parameter(param).map_err(|refusal| refusal.at(def))?;
            declarations.push(parameter.declaration);
            arguments.push(parameter.argument);
        }
        let mut body = String::new();
        for variable in local_variables {
            let def = self.module.def(variable).unwrap_or(inst);
            body += &format!("    {}\n", self.declare_local(variable).map_err(|refusal| refusal.at(def))?);
            arguments.push(format!("(local uchar *)&{}", self.name(variable)));
        }
        body += &format!("    {}({});\n", self.function_name(function.id), arguments.join(", "));
        let name = &entry.name;
        let declarations = if declarations.is_empty() { "void".into() } else { declarations.join(", ") };
        self.file.kernels +=
            &format!("\n#undef {name}\n{attributes}kernel void {name}({declarations})\n{{\n{body}}}\n");
        Ok(())
    }

    fn function_of(&mut self, entry: &'m EntryPoint) -> Outcome<&'m Function> {
        let name = &entry.name;
        if entry.model != Some(ExecutionModel::Kernel) {
            return refuse(format!("`{name}` is not a kernel"));
        }
        if !is_identifier(name) || is_reserved(name) {
            return refuse(format!("the language does not allow `{name}` as the name of a kernel"));
        }
        if !self.kernel_names.insert(name) {
            return refuse(format!("two kernels have the name `{name}`"));
        }
        self.module.function(entry.function).filter(|function| function.is_defined()).ok_or_else(invalid)
    }

    fn attribute(&mut self, inst: RawInst<'_>) -> Outcome<Option<String>> {
        let mut numbers = Vec::new();
        for id in inst.ids_from(2) {
            let number = if inst.op == Op::ExecutionModeId { self.module.constant(id) } else { Some(id.0.into()) };
            numbers.push(number.ok_or_else(invalid)?.to_string());
        }
        let numbers = numbers.join(", ");
        let Some(mode) = ExecutionMode::from_u32(inst.literal(1)) else { return refuse("the mode is not known") };
        Ok(match mode {
            ExecutionMode::LocalSize | ExecutionMode::LocalSizeId => Some(format!("reqd_work_group_size({numbers})")),
            ExecutionMode::LocalSizeHint | ExecutionMode::LocalSizeHintId => {
                Some(format!("work_group_size_hint({numbers})"))
            }
            ExecutionMode::SubgroupSize => {
                self.require_subgroups()?;
                Some(format!("intel_reqd_sub_group_size({numbers})"))
            }
            ExecutionMode::VecTypeHint => Some(format!("vec_type_hint({})", self.hinted_type(inst.literal(2))?)),
            ExecutionMode::ContractionOff | ExecutionMode::FPFastMathDefault => {
                self.file.forbids_contraction = true;
                None
            }
            // These ask for nothing that OpenCL C does not do by itself.
            ExecutionMode::RoundingModeRTE
            | ExecutionMode::SignedZeroInfNanPreserve
            | ExecutionMode::MaxWorkgroupSizeINTEL
            | ExecutionMode::MaxWorkDimINTEL
            | ExecutionMode::NoGlobalOffsetINTEL => None,
            _ => return refuse(format!("the language has no attribute for the mode {mode:?}")),
        })
    }

    fn hinted_type(&mut self, hint: u32) -> Outcome<Numeric> {
        let scalar = match hint & 0xffff {
            code @ 0..=3 => Scalar::Int(8 << code),
            code @ 4..=6 => Scalar::Float(16 << (code - 4)),
            _ => return Err(invalid()),
        };
        let ty = Numeric::of(Shape { scalar, lanes: (hint >> 16).max(1) })?;
        self.enable_type(ty);
        Ok(ty.signed())
    }

    fn parameter(&mut self, param: Id) -> Outcome<Parameter> {
        let ty = self.type_of(param)?;
        let name = self.name(param);
        if self.module.is_by_value(param) {
            let contents = self.module.pointee(param).ok_or_else(invalid)?;
            let declaration = format!("{} {name}", self.bytes_by_value(contents, self.stated_alignment(param))?);
            return Ok(Parameter { declaration, argument: format!("({})&{name}", self.type_name(ty)?) });
        }
        if self.is_aggregate(ty) {
            let declaration = format!("{} {name}", self.bytes_by_value(ty, 1)?);
            let contents = self.type_name(ty)?;
            return Ok(Parameter {
                declaration,
                argument: format!("*(private {} *)&{name}", self.in_memory(&contents, 1)),
            });
        }
        if self.module.is_pointer_type(ty) {
            return self.pointer_parameter(param, &name);
        }
        let type_name = if self.is_handle(ty) { self.handle_type(ty)? } else { self.type_name(ty)? };
        if type_name == "bool" {
            return refuse("a kernel cannot take a Boolean");
        }
        Ok(Parameter { declaration: format!("{type_name} {name}"), argument: name })
    }

    /// A struct that a kernel takes may hold no pointer in OpenCL C 1.2, so it is only so many bytes.
    fn bytes_by_value(&mut self, ty: Id, stated_align: u64) -> Outcome<String> {
        let size = self.size_of(ty)?;
        let natural = self.module.layout(ty).ok_or_else(invalid)?.align;
        let align = if size.is_multiple_of(stated_align) { natural.max(stated_align) } else { natural };
        Ok(self.block_type(aligned_to(align), size))
    }

    /// A driver aligns an argument in local memory by the type that it points to.
    fn pointer_parameter(&mut self, param: Id, name: &str) -> Outcome<Parameter> {
        let space = self.space_of(param)?;
        if matches!(space, Space::Private | Space::Generic) {
            return refuse(format!("a kernel cannot take a pointer to {space} memory"));
        }
        let pointee = self.module.pointee(param);
        let natural = pointee.and_then(|ty| self.module.layout(ty)).map_or(1, |layout| layout.align);
        let align = natural.max(self.stated_alignment(param));
        let numeric = pointee.and_then(|ty| Numeric::of(self.module.shape(ty)?).ok());
        // The other types would need an extension, which the kernel may not need otherwise.
        let plain = numeric.filter(|ty| ty.class == Class::Unsigned || (ty.class == Class::Float && ty.bits == 32));
        let pointee = plain.filter(|_| align == natural).unwrap_or(aligned_to(align));
        let is_read_only = space == Space::Global && self.has_attribute(param, FunctionParameterAttribute::NoWrite);
        let qualifier = if is_read_only { "const " } else { "" };
        Ok(Parameter {
            declaration: format!("{qualifier}{space} {pointee} *{}{name}", self.restriction(param)),
            argument: format!("({space} uchar *){name}"),
        })
    }
}
