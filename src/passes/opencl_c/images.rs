//! The types of images, and their reads, writes and queries.

use spirv::{AccessQualifier, Dim, ImageOperands, Op};

use super::numeric::{Class, Numeric};
use super::printer::{Code, Printer};
use super::refusal::{Outcome, invalid, refuse};
use crate::ir::{Id, RawInst};

/// SPIR-V numbers channel orders and types from 0, and OpenCL C from these.
const FIRST_ORDER: &str = "CLK_R";
const FIRST_FORMAT: &str = "CLK_SNORM_INT8";

struct ImageType {
    dim: Dim,
    is_depth: bool,
    is_array: bool,
    is_multisampled: bool,
    access: AccessQualifier,
}

/// What an image instruction's optional operands say.
struct Extras {
    mask: ImageOperands,
    /// The level, the gradients or the sample, each behind a comma.
    args: String,
}

impl Printer<'_> {
    fn image_type(&self, ty: Id) -> Outcome<ImageType> {
        let def = self.module.raw_def(ty).filter(|def| def.op == Op::TypeImage).ok_or_else(invalid)?;
        Ok(ImageType {
            dim: Dim::from_u32(def.literal(1)).ok_or_else(invalid)?,
            is_depth: def.literal(2) == 1,
            is_array: def.literal(3) == 1,
            is_multisampled: def.literal(4) == 1,
            access: AccessQualifier::from_u32(def.literal(7)).ok_or_else(invalid)?,
        })
    }

    pub fn image_type_name(&mut self, ty: Id) -> Outcome<String> {
        let image = self.image_type(ty)?;
        let mut name = String::from(match image.access {
            AccessQualifier::ReadOnly => "read_only ",
            AccessQualifier::WriteOnly => "write_only ",
            AccessQualifier::ReadWrite => {
                self.file.require_opencl_2();
                "read_write "
            }
        });
        name += match image.dim {
            Dim::Dim1D => "image1d",
            Dim::Dim2D => "image2d",
            Dim::Dim3D => "image3d",
            Dim::DimBuffer => "image1d_buffer",
            other => return refuse(format!("the language has no image of the kind {other:?}")),
        };
        if image.dim == Dim::Dim3D && image.access != AccessQualifier::ReadOnly {
            self.file.enable("cl_khr_3d_image_writes");
        }
        if image.is_array {
            name += "_array";
        }
        if image.is_multisampled {
            self.file.enable("cl_khr_gl_msaa_sharing");
            name += "_msaa";
        }
        if image.is_depth {
            self.file.enable("cl_khr_depth_images");
            name += "_depth";
        }
        Ok(name + "_t")
    }

    pub fn image(&mut self, inst: RawInst<'_>) -> Outcome<Option<Code>> {
        let image = inst.id(0);
        Ok(Some(Code::Value(match inst.op {
            Op::ImageRead | Op::ImageFetch => self.read_image(inst, image, None)?,
            Op::ImageSampleExplicitLod => {
                let pair = self.origin(image)?;
                if pair.op != Op::SampledImage {
                    return refuse("the language has no type for an image with its sampler");
                }
                self.read_image(inst, pair.id(0), Some(pair.id(1)))?
            }
            Op::ImageWrite => self.write_image(inst)?,
            Op::ImageQuerySize | Op::ImageQuerySizeLod => self.image_size(inst)?,
            Op::ImageQueryFormat => format!("get_image_channel_data_type({}) - {FIRST_FORMAT}", self.value(image)?),
            Op::ImageQueryOrder => format!("get_image_channel_order({}) - {FIRST_ORDER}", self.value(image)?),
            Op::ImageQuerySamples => self.call_with_operands("get_image_num_samples", inst)?,
            Op::ImageQueryLevels => {
                self.file.enable("cl_khr_mipmap_image");
                self.call_with_operands("get_image_num_mip_levels", inst)?
            }
            _ => return Ok(None),
        })))
    }

    fn extras(&mut self, operands: RawInst<'_>) -> Outcome<Extras> {
        let mask = ImageOperands::from_bits_retain(operands.literal(0));
        let with_args = ImageOperands::LOD | ImageOperands::GRAD | ImageOperands::SAMPLE;
        let others =
            mask - with_args - ImageOperands::SIGN_EXTEND - ImageOperands::ZERO_EXTEND - ImageOperands::NONTEMPORAL;
        if !others.is_empty() {
            return refuse(format!("the language has nothing for {others:?}"));
        }
        let mut args = String::new();
        // A read without a level has level 0 in SPIR-V.
        if mask & with_args != ImageOperands::LOD || self.module.constant(operands.id(1)) != Some(0) {
            for id in operands.ids_from(1) {
                args += &format!(", {}", self.signed(id)?);
            }
            if mask.intersects(ImageOperands::LOD | ImageOperands::GRAD) {
                self.file.enable("cl_khr_mipmap_image");
            }
        }
        Ok(Extras { mask, args })
    }

    /// OpenCL C has four coordinates where three would do.
    fn coordinates(&mut self, id: Id) -> Outcome<String> {
        let (value, ty) = self.number(id)?;
        let ty = ty.signed();
        let value = ty.read(&value);
        Ok(if ty.lanes == 3 { format!("({})({value}, 0)", Numeric { lanes: 4, ..ty }) } else { value })
    }

    fn read_image(&mut self, inst: RawInst<'_>, image: Id, sampler: Option<Id>) -> Outcome<String> {
        let is_depth = self.image_type(self.type_of(image)?)?.is_depth;
        let image = self.value(image)?;
        let mut args = image.clone();
        if let Some(sampler) = sampler {
            args += &format!(", {}", self.value(sampler)?);
        }
        let extras = self.extras(inst.skip(2))?;
        args += &format!(", {}{}", self.coordinates(inst.id(1))?, extras.args);
        let ty = self.numeric(inst.ty)?;
        let texel = by_channel_type(&image, ty, extras.mask, |suffix, class| match class {
            Class::Signed => format!("as_uint4(read_imagei({args}))"),
            _ => format!("read_image{suffix}({args})"),
        });
        Ok(match (is_depth, ty.lanes) {
            (true, _) => ty.convert(&format!("({ty})({texel})")),
            (false, 4) => texel,
            (false, lanes) => format!("({texel}).s{}", "0123".get(..lanes as usize).ok_or_else(invalid)?),
        })
    }

    fn write_image(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let image = self.value(inst.id(0))?;
        let extras = self.extras(inst.skip(3))?;
        if !extras.args.is_empty() {
            self.file.enable("cl_khr_mipmap_image_writes");
        }
        let place = format!("{image}, {}{}", self.coordinates(inst.id(1))?, extras.args);
        let (texel, ty) = self.number(inst.id(2))?;
        Ok(by_channel_type(&image, ty, extras.mask, |suffix, class| {
            format!("write_image{suffix}({place}, {})", ty.with_class(class).read(&texel))
        }))
    }

    fn image_size(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        if inst.op == Op::ImageQuerySizeLod && self.module.constant(inst.id(1)) != Some(0) {
            return refuse("the language gives only the size of an image's first level");
        }
        let image_type = self.image_type(self.type_of(inst.id(0))?)?;
        let mut queries = match image_type.dim {
            Dim::Dim2D => vec!["width", "height"],
            Dim::Dim3D => vec!["width", "height", "depth"],
            _ => vec!["width"],
        };
        if image_type.is_array {
            queries.push("array_size");
        }
        let image = self.value(inst.id(0))?;
        Ok(self.numeric(inst.ty)?.build(|lane| match queries.get(lane as usize) {
            Some(query) => format!("get_image_{query}({image})"),
            None => "0".into(),
        }))
    }
}

/// Chooses among the functions for floats and for signed and unsigned integers. `call` gets the ending of the name.
/// Before SPIR-V 1.4 a module cannot say which sign it means, so the image is asked.
fn by_channel_type(image: &str, texel: Numeric, mask: ImageOperands, call: impl Fn(&str, Class) -> String) -> String {
    if texel.class == Class::Float {
        return call(if texel.is_half() { "h" } else { "f" }, Class::Float);
    }
    let signed = call("i", Class::Signed);
    let unsigned = call("ui", Class::Unsigned);
    if mask.contains(ImageOperands::SIGN_EXTEND) {
        signed
    } else if mask.contains(ImageOperands::ZERO_EXTEND) {
        unsigned
    } else {
        format!("(uint)(get_image_channel_data_type({image}) - CLK_SIGNED_INT8) < 3 ? {signed} : {unsigned}")
    }
}
