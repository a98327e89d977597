//! The functions that the shader runtime leaves to the rewriter, because the record buffer's binding, its storage class
//! and the scope of atomics depend on the module. GLSL cannot declare an import, so each gets an empty body.

pub struct Stub {
    pub name: &'static str,
    /// Each parameter is a `uint`.
    pub parameters: &'static [&'static str],
    pub returns: Returns,
    pub primitive: Primitive,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Returns {
    Nothing,
    Word,
    ThreeWords,
}

/// What the rewriter puts in a stub's place. All accesses to the record buffer are atomic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Primitive {
    WordCount,
    Load,
    Store,
    Add,
    CompareExchange,
    Fence,
    GroupId,
    LocalId,
    GlobalId,
    GroupCount,
    LocalNumber,
    SubgroupSize,
}

pub const STUBS: &[Stub] = &[
    stub("word_count", &[], Returns::Word, Primitive::WordCount),
    stub("load_word", &["index"], Returns::Word, Primitive::Load),
    stub("store_word", &["index", "value"], Returns::Nothing, Primitive::Store),
    stub("add_to_word", &["index", "value"], Returns::Word, Primitive::Add),
    stub("compare_exchange", &["index", "expected", "desired"], Returns::Word, Primitive::CompareExchange),
    stub("fence", &[], Returns::Nothing, Primitive::Fence),
    stub("group_id", &[], Returns::ThreeWords, Primitive::GroupId),
    stub("local_id", &[], Returns::ThreeWords, Primitive::LocalId),
    stub("global_id", &[], Returns::ThreeWords, Primitive::GlobalId),
    stub("group_count", &[], Returns::ThreeWords, Primitive::GroupCount),
    stub("local_number", &[], Returns::Word, Primitive::LocalNumber),
    stub("subgroup_size", &[], Returns::Word, Primitive::SubgroupSize),
];

const fn stub(name: &'static str, parameters: &'static [&'static str], returns: Returns, primitive: Primitive) -> Stub {
    Stub { name, parameters, returns, primitive }
}
