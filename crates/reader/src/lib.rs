//! Readers of LLVM text and bitcode.
//!
//! The two formats only differ in syntax. Both describe the module to `llvm::ModuleBuilder` and each function to
//! `body::Builder`, which hold all of LLVM's meaning.

mod bitcode;
mod body;
mod error;
mod llvm;
mod text;

use lowr_ir::{Function, GlobalId, Module, Type, Value};

use error::Result;
pub use error::{Error, Location};

/// How deep types and constants may nest.
pub const MAX_NESTING: usize = 256;

/// An intrinsic that the target knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TargetIntrinsic {
    pub id: u32,
    /// Whether it gives one value that depends on its operands alone.
    pub pure: bool,
}

/// What the readers need to know of the target.
pub trait Platform: Sync {
    /// In LLVM's syntax. It overrides the module's.
    fn data_layout(&self) -> &str;

    /// Is asked for the whole name, such as `llvm.x86.sse2.pause`, and then for the name without its type suffixes.
    fn intrinsic(&self, name: &[u8]) -> Option<TargetIntrinsic>;

    /// The address spaces in which the generic null pointer has every bit set.
    fn spaces_with_all_ones_null(&self) -> &'static [u32] {
        &[]
    }

    /// Whether functions need their `Function::header`.
    fn wants_headers(&self) -> bool {
        false
    }

    /// Says what is wrong with a call of one of those intrinsics. An aggregate counts as its leaves.
    fn check_intrinsic(
        &self,
        _id: u32,
        _function: &Function,
        _operands: &[Value],
        _results: &[Type],
    ) -> std::result::Result<(), String> {
        Ok(())
    }
}

/// Takes the `id`, arguments and result types of a call of a target's intrinsic. It may append code of its own in place
/// of the call and give the results, or refuse the call.
pub type Expand<'a> =
    dyn Fn(u32, &mut Function, &[Value], &[Type]) -> Option<std::result::Result<Vec<Value>, String>> + 'a;

/// A function body that has not been decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Body {
    pub global: GlobalId,
    /// The bytes that it takes in the input.
    pub size: usize,
}

/// The buffers that one thread reuses from body to body.
#[derive(Default)]
pub struct Scratch {
    body: body::Buffers,
    bitcode: bitcode::Buffers,
    text: text::Buffers,
}

enum Format<'a> {
    Bitcode(Box<bitcode::Index<'a>>),
    Text(Box<text::Index<'a>>),
}

/// A module whose bodies are decoded on demand, by any number of threads.
pub struct Reader<'a> {
    unit: llvm::Unit<'a>,
    format: Format<'a>,
}

/// Whether `bytes` start as bitcode does.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bitcode::is_bitcode(bytes)
}

/// The target triple that a module states.
pub fn triple(bytes: &[u8]) -> Result<Option<String>> {
    if bitcode::is_bitcode(bytes) { bitcode::triple(bytes) } else { text::triple(bytes) }
}

impl<'a> Reader<'a> {
    /// Reads everything but the function bodies.
    pub fn new(bytes: &'a [u8], platform: &'a dyn Platform) -> Result<Self> {
        let mut builder = llvm::ModuleBuilder::new(platform)?;
        let format = if bitcode::is_bitcode(bytes) {
            Format::Bitcode(Box::new(bitcode::read_module(bytes, &mut builder)?))
        } else {
            Format::Text(Box::new(text::read_module(bytes, &mut builder)?))
        };
        Ok(Self { unit: builder.finish()?, format })
    }

    /// Fills in `Module::debug`. Bodies then come with their debug info, unless this fails.
    pub fn read_debug_info(&mut self) -> Result<()> {
        const VERSION: u64 = 3;
        error::ensure!(self.module().flag("Debug Info Version") == Some(VERSION), "its version is not {VERSION}");
        self.unit.module.debug = Some(match &self.format {
            Format::Bitcode(bitcode) => bitcode.read_debug_info(&self.unit)?,
            Format::Text(text) => text.read_debug_info(&self.unit)?,
        });
        Ok(())
    }

    pub fn module(&self) -> &Module {
        &self.unit.module
    }

    /// For changes to linkage and flags, before any body is read.
    pub fn module_mut(&mut self) -> &mut Module {
        &mut self.unit.module
    }

    /// In the order of the module.
    pub fn bodies(&self) -> &[Body] {
        &self.unit.bodies
    }

    /// Replaces `function` with the body `self.bodies()[index]`.
    pub fn read_body(&self, index: usize, scratch: &mut Scratch, function: &mut Function) -> Result<()> {
        self.read_body_with(index, scratch, function, &|_, _, _, _| None)
    }

    pub fn read_body_with(
        &self,
        index: usize,
        scratch: &mut Scratch,
        function: &mut Function,
        expand: &Expand,
    ) -> Result<()> {
        let builder =
            body::Builder::new(&self.unit, self.unit.bodies[index].global, &mut scratch.body, function, expand);
        match &self.format {
            Format::Bitcode(bitcode) => bitcode.read_body(index, builder, &mut scratch.bitcode),
            Format::Text(text) => text.read_body(index, builder, &mut scratch.text),
        }
    }
}
