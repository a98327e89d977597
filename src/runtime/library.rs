//! The functions of `runtime-cl/`, as typed calls. Each is linked on first use.
//!
//! `tools/build-runtime` makes the embedded modules.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, StorageClass};

use crate::abi::Kind;
use crate::edit::{Builder, Editor, Linker};
use crate::ir::{Id, Module, Scalar, Shape};

static NARROW: LazyLock<Module> = LazyLock::new(|| parse(include_bytes!("../../runtime-cl/compiled/runtime32.spv")));
static WIDE: LazyLock<Module> = LazyLock::new(|| parse(include_bytes!("../../runtime-cl/compiled/runtime64.spv")));

fn parse(bytes: &[u8]) -> Module {
    Module::parse(bytes).expect("the embedded runtime is a valid module")
}

pub struct Library {
    linker: Linker,
    linked: FxHashMap<(&'static str, Option<Kind>), Id>,
    id_readers: FxHashMap<BuiltIn, Id>,
    ballot: Option<Id>,
}

impl Library {
    pub fn new(module: &Module) -> Self {
        let library = if module.pointer_bits() == 64 { &WIDE } else { &NARROW };
        Self {
            linker: Linker::new(library),
            linked: FxHashMap::default(),
            id_readers: FxHashMap::default(),
            ballot: None,
        }
    }

    fn call(
        &mut self,
        b: &mut Builder<'_, '_>,
        name: &'static str,
        kind: Option<&Kind>,
        returns: Id,
        args: &[Id],
    ) -> Id {
        let function = *self.linked.entry((name, kind.cloned())).or_insert_with(|| {
            self.linker.link(b, name, kind.map(Kind::name), &mut |editor, import| {
                let built_in = match import {
                    "group_id" => BuiltIn::WorkgroupId,
                    "local_id" => BuiltIn::LocalInvocationId,
                    "global_id" => BuiltIn::GlobalInvocationId,
                    _ => return editor.c_string(kind.map_or("", Kind::name)),
                };
                *self.id_readers.entry(built_in).or_insert_with(|| define_id_reader(editor, built_in, import))
            })
        });
        b.call(returns, function, args)
    }

    /// Prints the line for a site's key; with `once`, only the first time.
    pub fn print(&mut self, b: &mut Builder<'_, '_>, kind: &Kind, key: Id, once: bool) {
        let void = b.void();
        self.call(b, if once { "report_once" } else { "report_always" }, Some(kind), void, &[key]);
    }

    pub fn caller_of(&mut self, b: &mut Builder<'_, '_>, key: Id) -> Id {
        self.call(b, "caller_of", None, b.type_of(key), &[key])
    }

    /// Whether `halted` is not 0 for some item of the group. All of them must ask together.
    pub fn any_halted(&mut self, b: &mut Builder<'_, '_>, halted: Id) -> Id {
        let uint = b.type_of(halted);
        let ballot = *self.ballot.get_or_insert_with(|| {
            let ballot = b.global_variable(StorageClass::Workgroup, uint, None);
            b.name(ballot, "__spirv_san.ballot");
            ballot
        });
        self.call(b, "any_halted", None, uint, &[ballot, halted])
    }

    /// The type of a hosted kernel's hidden argument.
    pub fn block_type(editor: &mut Editor<'_>) -> Id {
        let long = editor.ty(Scalar::Int(64));
        editor.pointer_type(StorageClass::CrossWorkgroup, long)
    }

    /// `values` are four operands and the object, 64 bits each.
    pub fn record(&mut self, b: &mut Builder<'_, '_>, block: Id, site: Id, values: [Id; 5]) {
        let void = b.void();
        self.call(b, "record", None, void, &[&[block, site][..], &values].concat());
    }

    /// The offset, size and object of a kernel argument, as a vector.
    pub fn argument_bounds(&mut self, b: &mut Builder<'_, '_>, block: Id, argument: usize) -> Id {
        let (ty, argument) = (bounds_type(b), b.uint(argument as u32));
        self.call(b, "argument_bounds", None, ty, &[block, argument])
    }

    /// Lets `address_bounds` find the buffer of a kernel argument.
    pub fn publish_argument(&mut self, b: &mut Builder<'_, '_>, block: Id, argument: usize, address: Id) {
        let (void, argument) = (b.void(), b.uint(argument as u32));
        self.call(b, "publish_argument", None, void, &[block, argument, address]);
    }

    /// The offset, size and object of whatever holds an address, as a vector.
    pub fn address_bounds(&mut self, b: &mut Builder<'_, '_>, block: Id, address: Id) -> Id {
        let ty = bounds_type(b);
        self.call(b, "address_bounds", None, ty, &[block, address])
    }
}

fn size3(module: &Module) -> Shape {
    Shape { scalar: Scalar::Int(module.pointer_bits()), lanes: 3 }
}

/// Must agree with `Bounds` in runtime-cl/regions.cl.
fn bounds_type(editor: &mut Editor<'_>) -> Id {
    editor.ty(Shape { lanes: 4, ..size3(editor.module) })
}

fn size3_type(editor: &mut Editor<'_>) -> Id {
    editor.ty(size3(editor.module))
}

fn define_id_reader(editor: &mut Editor<'_>, built_in: BuiltIn, name: &str) -> Id {
    let (function, returns) = (editor.id(), size3_type(editor));
    editor.name(function, &format!("__spirv_san.{name}"));
    editor.define(function, returns, &[], |b, _| {
        let ids = b.load_built_in(built_in, size3(b.module));
        b.ret(Some(ids));
    });
    function
}
