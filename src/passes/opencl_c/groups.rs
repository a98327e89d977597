//! What the items of a work-group or a subgroup do together: copies, votes, shuffles and sums.

use spirv::{GroupOperation, Op};

use super::numeric::{Class, Numeric};
use super::printer::{Code, Printer};
use super::refusal::{Outcome, invalid, refuse};
use super::types::Space;
use crate::ir::{GroupScope, Id, RawInst};
use crate::target::Quirk;

/// Every driver has its group functions for scalars of 32 bits and more, so other values go as those.
fn widened(ty: Numeric) -> Numeric {
    match ty.class {
        Class::Bool => Numeric::unsigned(32).signed(),
        Class::Float => ty.scalar(),
        _ => Numeric { bits: ty.bits.max(32), ..ty.scalar() },
    }
}

/// The operation of a reduction or a scan, as the functions' names end.
fn combiner(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupFAdd | GroupNonUniformIAdd | GroupNonUniformFAdd => "add",
        GroupIMulKHR | GroupFMulKHR | GroupNonUniformIMul | GroupNonUniformFMul => "mul",
        GroupSMin | GroupUMin | GroupFMin | GroupNonUniformSMin | GroupNonUniformUMin | GroupNonUniformFMin => "min",
        GroupSMax | GroupUMax | GroupFMax | GroupNonUniformSMax | GroupNonUniformUMax | GroupNonUniformFMax => "max",
        GroupBitwiseAndKHR | GroupNonUniformBitwiseAnd => "and",
        GroupBitwiseOrKHR | GroupNonUniformBitwiseOr => "or",
        GroupBitwiseXorKHR | GroupNonUniformBitwiseXor => "xor",
        GroupLogicalAndKHR | GroupNonUniformLogicalAnd => "logical_and",
        GroupLogicalOrKHR | GroupNonUniformLogicalOr => "logical_or",
        GroupLogicalXorKHR | GroupNonUniformLogicalXor => "logical_xor",
        _ => return None,
    })
}

impl Printer<'_> {
    pub fn require_subgroups(&mut self) -> Outcome<()> {
        if self.quirks.has(Quirk::NoSubgroupFunctions) {
            return refuse("this driver has no subgroup functions");
        }
        self.file.require_opencl_2();
        self.file.enable("cl_khr_subgroups");
        Ok(())
    }

    pub fn group(&mut self, inst: RawInst<'_>) -> Outcome<Option<Code>> {
        let call = match inst.op {
            Op::GroupAsyncCopy => return self.async_copy(inst).map(Some),
            Op::GroupWaitEvents => {
                format!(
                    "wait_group_events({}, {})",
                    self.signed(inst.id(1))?,
                    self.typed_pointer(inst.id(2), "event_t")?
                )
            }
            Op::SubgroupShuffleINTEL => self.exchange("intel_sub_group_shuffle", inst, 1)?,
            Op::SubgroupShuffleXorINTEL => self.exchange("intel_sub_group_shuffle_xor", inst, 1)?,
            Op::SubgroupShuffleUpINTEL => self.exchange("intel_sub_group_shuffle_up", inst, 2)?,
            Op::SubgroupShuffleDownINTEL => self.exchange("intel_sub_group_shuffle_down", inst, 2)?,
            Op::SubgroupBlockReadINTEL
            | Op::SubgroupBlockWriteINTEL
            | Op::SubgroupImageBlockReadINTEL
            | Op::SubgroupImageBlockWriteINTEL => self.block_access(inst)?,
            Op::GroupAll => self.vote("all", inst)?,
            Op::GroupAny => self.vote("any", inst)?,
            Op::GroupBroadcast => {
                let function = format!("{}_broadcast", self.group_prefix(inst)?);
                self.each_lane(&function, inst.skip(1), 1)?
            }
            op => match combiner(op) {
                Some(combiner) => self.combination(combiner, inst)?,
                None => return Ok(self.non_uniform(inst)?.map(Code::Value)),
            },
        };
        Ok(Some(Code::Value(call)))
    }

    fn non_uniform(&mut self, inst: RawInst<'_>) -> Outcome<Option<String>> {
        let operands = inst.skip(1);
        let call = match inst.op {
            Op::GroupNonUniformElect => "sub_group_elect()".into(),
            Op::GroupNonUniformAll => self.vote("non_uniform_all", inst)?,
            Op::GroupNonUniformAny => self.vote("non_uniform_any", inst)?,
            Op::GroupNonUniformBallot => self.vote("ballot", inst)?,
            Op::GroupNonUniformAllEqual => {
                let (value, ty) = self.number(inst.id(1))?;
                let test = |lane| {
                    format!("!!sub_group_non_uniform_all_equal({})", widened(ty).convert(&ty.lane(&value, lane)))
                };
                (0..ty.lanes).map(test).collect::<Vec<_>>().join(" & ")
            }
            Op::GroupNonUniformBroadcast => self.exchange("sub_group_non_uniform_broadcast", operands, 1)?,
            Op::GroupNonUniformBroadcastFirst => self.exchange("sub_group_broadcast_first", operands, 1)?,
            Op::GroupNonUniformShuffle => self.exchange("sub_group_shuffle", operands, 1)?,
            Op::GroupNonUniformShuffleXor => self.exchange("sub_group_shuffle_xor", operands, 1)?,
            Op::GroupNonUniformShuffleUp => self.exchange("sub_group_shuffle_up", operands, 1)?,
            Op::GroupNonUniformShuffleDown => self.exchange("sub_group_shuffle_down", operands, 1)?,
            Op::GroupNonUniformRotateKHR if operands.count() == 2 => self.exchange("sub_group_rotate", operands, 1)?,
            Op::GroupNonUniformRotateKHR => self.exchange("sub_group_clustered_rotate", operands, 1)?,
            Op::GroupNonUniformInverseBallot => self.call_with_operands("sub_group_inverse_ballot", operands)?,
            Op::GroupNonUniformBallotBitExtract => self.call_with_operands("sub_group_ballot_bit_extract", operands)?,
            Op::GroupNonUniformBallotFindLSB => self.call_with_operands("sub_group_ballot_find_lsb", operands)?,
            Op::GroupNonUniformBallotFindMSB => self.call_with_operands("sub_group_ballot_find_msb", operands)?,
            Op::GroupNonUniformBallotBitCount => {
                let function = match GroupOperation::from_u32(inst.literal(1)) {
                    Some(GroupOperation::Reduce) => "sub_group_ballot_bit_count",
                    Some(GroupOperation::InclusiveScan) => "sub_group_ballot_inclusive_scan",
                    Some(GroupOperation::ExclusiveScan) => "sub_group_ballot_exclusive_scan",
                    _ => return Err(invalid()),
                };
                self.call_with_operands(function, inst.skip(2))?
            }
            _ => return Ok(None),
        };
        if self.execution_scope(inst.id(0))? != GroupScope::Subgroup {
            return refuse("the language has this operation only for subgroups");
        }
        Ok(Some(call))
    }

    fn group_prefix(&mut self, inst: RawInst<'_>) -> Outcome<&'static str> {
        self.file.require_opencl_2();
        Ok(match self.execution_scope(inst.id(0))? {
            GroupScope::Workgroup => "work_group",
            GroupScope::Subgroup => "sub_group",
        })
    }

    fn vote(&mut self, name: &str, inst: RawInst<'_>) -> Outcome<String> {
        Ok(format!("{}_{name}((int){})", self.group_prefix(inst)?, self.value(inst.id(1))?))
    }

    fn exchange(&mut self, function: &str, operands: RawInst<'_>, data: usize) -> Outcome<String> {
        self.require_subgroups()?;
        self.each_lane(function, operands, data)
    }

    /// Calls a function for each lane of the first `data` operands. The others say which item's value is meant.
    fn each_lane(&mut self, function: &str, operands: RawInst<'_>, data: usize) -> Outcome<String> {
        let ty = self.numeric(operands.ty)?;
        let values = self.values(operands.ids_from(0).take(data))?;
        let mut ids = String::new();
        for id in operands.ids_from(data) {
            let (value, id_type) = self.number(id)?;
            for lane in 0..id_type.lanes {
                ids += &format!(", {}", id_type.lane(&value, lane));
            }
        }
        Ok(ty.build(|lane| {
            let lanes: Vec<_> = values.iter().map(|value| widened(ty).convert(&ty.lane(value, lane))).collect();
            format!("{function}({}{ids})", lanes.join(", "))
        }))
    }

    /// A reduction or a scan.
    fn combination(&mut self, combiner: &str, inst: RawInst<'_>) -> Outcome<String> {
        use Op::{GroupNonUniformSMax, GroupNonUniformSMin, GroupSMax, GroupSMin};
        let prefix = self.group_prefix(inst)?;
        let is_basic = matches!(combiner, "add" | "min" | "max");
        let is_uniform = !format!("{:?}", inst.op).starts_with("GroupNonUniform");
        if !is_uniform && prefix == "work_group" {
            return refuse("the language has this operation only for subgroups");
        }
        let family = if prefix == "sub_group" && !(is_basic && is_uniform) { "sub_group_non_uniform" } else { prefix };
        let mut cluster = String::new();
        let function = match GroupOperation::from_u32(inst.literal(1)) {
            Some(GroupOperation::Reduce) => format!("{family}_reduce_{combiner}"),
            Some(GroupOperation::InclusiveScan) => format!("{family}_scan_inclusive_{combiner}"),
            Some(GroupOperation::ExclusiveScan) => format!("{family}_scan_exclusive_{combiner}"),
            Some(GroupOperation::ClusteredReduce) => {
                cluster = format!(", {}", self.value(inst.id(3))?);
                format!("sub_group_clustered_reduce_{combiner}")
            }
            _ => return refuse("the language has no such group operation"),
        };
        let (value, ty) = self.number(inst.id(2))?;
        let is_signed = matches!(inst.op, GroupSMin | GroupSMax | GroupNonUniformSMin | GroupNonUniformSMax);
        let narrow = ty.scalar().signed_if(is_signed);
        let wide = widened(narrow);
        // Clang does not declare those of cl_khr_work_group_uniform_arithmetic.
        if prefix == "work_group" && !is_basic {
            let prototype = format!("{wide} __attribute__((overloadable, convergent)) {function}({wide});");
            self.file.declare(&prototype, || prototype.clone());
        }
        Ok(ty.build(|lane| {
            let call = format!("{function}({}{cluster})", wide.convert(&narrow.read(&ty.lane(&value, lane))));
            // The first item of an exclusive scan gets the limit of the type.
            if is_signed && wide != narrow { format!("convert_{narrow}_sat({call})") } else { call }
        }))
    }

    fn block_access(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        self.require_subgroups()?;
        let writes = matches!(inst.op, Op::SubgroupBlockWriteINTEL | Op::SubgroupImageBlockWriteINTEL);
        let data = inst.id(inst.count().saturating_sub(1));
        let ty = self.numeric(if writes { self.type_of(data)? } else { inst.ty })?;
        let words = ty.with_class(Class::Unsigned);
        let width = match ty.bits {
            8 => "_uc",
            16 => "_us",
            32 => "",
            _ => "_ul",
        };
        let place = if self.module.is_pointer(inst.id(0)) {
            self.typed_pointer(inst.id(0), &words.scalar().to_string())?
        } else {
            format!("{}, {}", self.value(inst.id(0))?, self.signed(inst.id(1))?)
        };
        let lanes = ty.suffix();
        Ok(if writes {
            format!("intel_sub_group_block_write{width}{lanes}({place}, as_{words}({}))", self.value(data)?)
        } else {
            format!("as_{ty}(intel_sub_group_block_read{width}{lanes}({place}))")
        })
    }

    fn async_copy(&mut self, inst: RawInst<'_>) -> Outcome<Code> {
        let [scope, target, source, count, stride, event] = [0, 1, 2, 3, 4, 5].map(|index| inst.id(index));
        let spaces = [self.space_of(target)?, self.space_of(source)?];
        let is_between = spaces.contains(&Space::Local) && spaces.contains(&Space::Global);
        if !is_between || self.execution_scope(scope)? != GroupScope::Workgroup {
            return refuse("only a work-group can copy, and only between local and global memory");
        }
        let element = self.copied_element(target)?.to_string();
        let mut args = vec![self.typed_pointer(target, &element)?];
        args.push(self.typed_pointer(source, &format!("const {element}"))?);
        args.push(self.value(count)?);
        let mut function = "async_work_group_copy";
        if self.module.constant(stride) != Some(1) {
            function = "async_work_group_strided_copy";
            args.push(self.value(stride)?);
        }
        let size = self.size_type();
        let word = self.in_memory(&size.to_string(), u64::from(size.bits / 8));
        Ok(Code::Statements(format!(
            "{{ {word} earlier = {}; event_t event = {function}({}, *(private event_t *)&earlier); {} = *(private {word} *)&event; }}",
            self.value(event)?,
            args.join(", "),
            self.name(inst.result),
        )))
    }

    /// Integers of the element's size, which need no extension. A vector of three is copied as one of four.
    fn copied_element(&mut self, pointer: Id) -> Outcome<Numeric> {
        let Some(shape) = self.module.pointee(pointer).and_then(|element| self.module.shape(element)) else {
            return refuse("the language copies only numbers and their vectors");
        };
        let ty = Numeric::of(shape)?;
        Ok(Numeric { class: Class::Unsigned, lanes: ty.lanes.next_power_of_two(), ..ty })
    }
}
