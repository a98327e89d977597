//! The functions of `runtime-glsl/`, and the ones that they leave to the rewriter.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, MemorySemantics, Op, Scope, StorageClass};

use crate::abi::record_buffer::Descriptor;
use crate::edit::{Builder, Editor, Linked, Linker};
use crate::ir::{Id, Module, Scalar, Shape};

static LIBRARY: LazyLock<Module> = LazyLock::new(|| {
    Module::parse(include_bytes!("../../runtime-cl/compiled/shader.spv"))
        .expect("the embedded runtime is a valid module")
});

/// Must agree with runtime-glsl/runtime.comp.
const STUBS: &[&str] = &[
    "word_count",
    "load_word",
    "store_word",
    "add_to_word",
    "compare_exchange",
    "fence",
    "group_id",
    "local_id",
    "global_id",
    "group_count",
    "local_number",
    "subgroup_size",
];

pub struct ShaderLibrary {
    linker: Linker,
    linked: FxHashMap<&'static str, Linked>,
    imports: Imports,
}

struct Imports {
    records_at: Option<Descriptor>,
    buffer: Option<(Id, StorageClass)>,
    defined: FxHashMap<String, Id>,
}

impl ShaderLibrary {
    pub fn new(records_at: Option<Descriptor>) -> Self {
        let imports = Imports { records_at, buffer: None, defined: FxHashMap::default() };
        let mut linker = Linker::new(&LIBRARY);
        linker.stubs = STUBS;
        Self { linker, linked: FxHashMap::default(), imports }
    }

    pub fn call(&mut self, b: &mut Builder<'_, '_>, name: &'static str, args: &[Id]) -> Id {
        let linked = self.linked.entry(name).or_insert_with(|| {
            self.linker.link(b, name, None, &mut |editor, import| self.imports.function(editor, import))
        });
        let args: Vec<_> = args.iter().zip(&linked.params).map(|(&arg, &ty)| b.as_type(arg, ty)).collect();
        b.call(linked.returns, linked.function, &args)
    }
}

/// Three ids, as scalars.
pub(super) fn ids(b: &mut Builder<'_, '_>, built_in: BuiltIn) -> [Id; 3] {
    let (vector, uint) =
        (b.load_built_in(built_in, Shape { scalar: Scalar::Int(32), lanes: 3 }), b.ty(Scalar::Int(32)));
    [0, 1, 2].map(|lane| {
        let id = b.lane(vector, lane);
        b.as_type(id, uint)
    })
}

impl Imports {
    fn function(&mut self, editor: &mut Editor<'_>, name: &str) -> Id {
        if let Some(&known) = self.defined.get(name) {
            return known;
        }
        let function = editor.id();
        let built_in = match name {
            "group_id" => Some((BuiltIn::WorkgroupId, 3)),
            "local_id" => Some((BuiltIn::LocalInvocationId, 3)),
            "global_id" => Some((BuiltIn::GlobalInvocationId, 3)),
            "group_count" => Some((BuiltIn::NumWorkgroups, 3)),
            "local_number" => Some((BuiltIn::LocalInvocationIndex, 1)),
            "subgroup_size" => Some((BuiltIn::SubgroupSize, 1)),
            _ => None,
        };
        match built_in {
            Some((built_in, lanes)) => {
                let shape = Shape { scalar: Scalar::Int(32), lanes };
                let ty = editor.ty(shape);
                editor.define(function, ty, &[], |b, _| {
                    let value = b.load_built_in(built_in, shape);
                    let value = b.as_type(value, ty);
                    b.ret(Some(value));
                });
            }
            None => self.define_access(editor, function, name),
        }
        *self.defined.entry(name.to_owned()).or_insert(function)
    }

    fn define_access(&mut self, editor: &mut Editor<'_>, function: Id, name: &str) {
        let at = self.records_at.expect("only the functions that record use the buffer");
        let (buffer, class) = *self.buffer.get_or_insert_with(|| editor.word_buffer(at));
        // Under Vulkan's memory model, the device's scope needs a feature, and this one is as wide for one dispatch.
        let has_memory_model = editor.module.has_capability(Capability::VulkanMemoryModel as u32);
        let scope = editor.uint(if has_memory_model { Scope::QueueFamily } else { Scope::Device } as u32);
        let (uint, void, zero) = (editor.ty(Scalar::Int(32)), editor.void(), editor.uint(0));
        let (returns, count) = match name {
            "fence" => (void, 0),
            "word_count" => (uint, 0),
            "load_word" => (uint, 1),
            "store_word" => (void, 2),
            "add_to_word" => (uint, 2),
            _ => (uint, 3),
        };
        editor.define(function, returns, &vec![uint; count], |b, params| {
            let word = |b: &mut Builder<'_, '_>, op, rest: &[Id]| {
                let ty = b.pointer_type(class, uint);
                let word = b.op(Op::AccessChain, ty, &[buffer, zero, params[0]]);
                b.op(op, uint, &[&[word, scope, zero], rest].concat())
            };
            let result = match (name, params) {
                ("fence", _) => {
                    let semantics = b.uint((MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::UNIFORM_MEMORY).bits());
                    b.fence(scope, semantics);
                    zero
                }
                ("store_word", &[_, value]) => word(b, Op::AtomicExchange, &[value]),
                (_, &[_, value]) => word(b, Op::AtomicIAdd, &[value]),
                (_, &[_, expected, desired]) => word(b, Op::AtomicCompareExchange, &[zero, desired, expected]),
                (_, &[_]) => word(b, Op::AtomicLoad, &[]),
                _ => b.op_with(Op::ArrayLength, uint, [buffer.0, 0]),
            };
            b.ret((returns != void).then_some(result));
        });
    }
}
