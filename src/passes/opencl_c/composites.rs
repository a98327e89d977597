//! Builds vectors, arrays and structs, and takes them apart.

use spirv::Op;

use super::numeric::Numeric;
use super::printer::{Code, Printer};
use super::refusal::{Outcome, invalid};
use crate::ir::{Id, RawInst, Type};

/// The way from a composite to one of its parts.
struct Part {
    /// What follows the composite's name, such as `.m1.e[2]`.
    path: String,
    /// The vector, if the part is a lane.
    lane_of: Option<Numeric>,
}

impl Printer<'_> {
    pub fn composite(&mut self, inst: RawInst<'_>) -> Outcome<Option<String>> {
        Ok(Some(match inst.op {
            Op::CopyObject | Op::ExpectKHR | Op::ArithmeticFenceEXT => self.value(inst.id(0))?,
            Op::CompositeConstruct => self.construct(inst)?,
            Op::CompositeExtract => {
                let part = self.part(self.type_of(inst.id(0))?, inst.literals_from(1))?;
                self.value(inst.id(0))? + &part.path
            }
            Op::VectorExtractDynamic => format!("{}[{}]", self.value(inst.id(0))?, self.value(inst.id(1))?),
            Op::VectorShuffle => self.shuffle(inst)?,
            _ => return Ok(None),
        }))
    }

    /// A copy of a composite with one part replaced.
    pub fn insertion(&mut self, inst: RawInst<'_>) -> Outcome<Option<Code>> {
        let (whole, new, part) = match inst.op {
            Op::CompositeInsert => (inst.id(1), inst.id(0), self.part(inst.ty, inst.literals_from(2))?),
            Op::VectorInsertDynamic => {
                let path = format!("[{}]", self.value(inst.id(2))?);
                (inst.id(0), inst.id(1), Part { path, lane_of: Some(self.numeric(inst.ty)?) })
            }
            _ => return Ok(None),
        };
        let result = self.name(inst.result);
        let mut new = self.value(new)?;
        if let Some(vector) = part.lane_of {
            new = vector.to_lane(&new);
        }
        Ok(Some(Code::Statements(format!("{result} = {}; {result}{} = {new};", self.value(whole)?, part.path))))
    }

    fn part(&mut self, mut ty: Id, indices: &[u32]) -> Outcome<Part> {
        let mut part = Part { path: String::new(), lane_of: None };
        for &index in indices {
            ty = match self.module.ty(ty) {
                &Type::Vector { element, lanes } if index < lanes => {
                    part.path += &format!(".s{index:x}");
                    part.lane_of = Some(self.numeric(ty)?);
                    element
                }
                &Type::Array { element, .. } => {
                    part.path += &format!(".e[{index}]");
                    element
                }
                Type::Struct { members, .. } => {
                    part.path += &format!(".m{index}");
                    *members.get(index as usize).ok_or_else(invalid)?
                }
                _ => return Err(invalid()),
            };
            if self.is_padded_member(ty) {
                part.path += ".p";
            }
        }
        Ok(part)
    }

    fn construct(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let name = self.type_name(inst.ty)?;
        let mut parts = Vec::new();
        if self.is_aggregate(inst.ty) {
            for id in inst.ids_from(0) {
                let part = self.value(id)?;
                parts.push(if self.is_padded_member(self.type_of(id)?) { format!("{{{part}}}") } else { part });
            }
            return Ok(format!("({name}){}", self.braces(inst.ty, &parts)));
        }
        let vector = self.numeric(inst.ty)?;
        for id in inst.ids_from(0) {
            let (part, ty) = self.number(id)?;
            parts.push(if ty.is_vector() { part } else { vector.to_lane(&part) });
        }
        Ok(format!("({name})({})", parts.join(", ")))
    }

    fn shuffle(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let (first, first_type) = self.number(inst.id(0))?;
        let (second, second_type) = self.number(inst.id(1))?;
        let ty = self.numeric(inst.ty)?;
        let mut lanes = Vec::new();
        for &lane in inst.literals_from(2) {
            lanes.push(match lane.checked_sub(first_type.lanes) {
                None => format!("{first}.s{lane:x}"),
                Some(lane) if lane < second_type.lanes => format!("{second}.s{lane:x}"),
                // The module leaves this lane undefined.
                Some(_) => "0".into(),
            });
        }
        Ok(format!("({ty})({})", lanes.join(", ")))
    }
}
