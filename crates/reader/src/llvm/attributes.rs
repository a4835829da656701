//! The attributes that change the generated code. Both formats name them as the text does.

use lowr_ir::{AbiParam, Argument, ArgumentFlags, FunctionFlags, ParamFlags, Type};

use super::{Class, TypeId, Types};
use crate::error::ensure;
use crate::{Error, Result};

/// The keyword attributes of one function, result or parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AttributeSet {
    pub function: FunctionFlags,
    param: ParamFlags,
    argument: ArgumentFlags,
    pub align_log2: Option<u8>,
    pub stack_align_log2: Option<u8>,
    pub least_vscale_log2: u8,
    /// Has `inalloca` or `preallocated`.
    in_callers_frame: bool,
    /// The type of `byval`, `byref` or `elementtype`.
    pub pointee: TypeId,
}

/// The attributes of a function or a call. `params` may be shorter than the list of parameters.
#[derive(Clone, Copy, Debug, Default)]
pub struct AttributeList<'a> {
    pub function: AttributeSet,
    pub result: AttributeSet,
    pub params: &'a [AttributeSet],
}

impl AttributeList<'_> {
    #[inline]
    pub fn param(&self, index: usize) -> AttributeSet {
        self.params.get(index).copied().unwrap_or_default()
    }
}

/// The bits of a `memory` attribute that allow writing, one for each kind of location.
pub const MEMORY_WRITES: u64 = 0xaaaa_aaaa;

/// The logarithm of an alignment in bytes.
#[inline]
pub fn align_log2(bytes: u64) -> Result<u8> {
    ensure!(bytes.is_power_of_two() && bytes <= 1 << 32, "an alignment must be a power of two of at most 2^32");
    Ok(bytes.ilog2() as u8)
}

impl AttributeSet {
    /// Adds an attribute that takes no argument. Here and below, one that has no effect on the code is ignored.
    pub fn add(&mut self, name: &[u8]) {
        match name {
            b"zeroext" => self.param |= ParamFlags::ZERO_EXTEND,
            b"signext" => self.param |= ParamFlags::SIGN_EXTEND,
            b"inreg" => self.param |= ParamFlags::IN_REGISTER,
            b"noalias" => self.argument |= ArgumentFlags::NO_ALIAS,
            b"writeonly" => self.argument |= ArgumentFlags::WRITE_ONLY,
            b"nest" => self.param |= ParamFlags::NEST,
            b"swiftself" => self.param |= ParamFlags::SWIFT_SELF,
            b"swiftasync" => self.param |= ParamFlags::SWIFT_ASYNC,
            b"swifterror" => self.param |= ParamFlags::SWIFT_ERROR,
            b"noreturn" => self.function |= FunctionFlags::NO_RETURN,
            b"nounwind" => self.function |= FunctionFlags::NO_UNWIND,
            b"uwtable" => self.function |= FunctionFlags::UNWIND_TABLE,
            b"cold" => self.function |= FunctionFlags::COLD,
            b"optsize" => self.function |= FunctionFlags::OPTIMIZE_SIZE,
            b"minsize" => self.function |= FunctionFlags::MINIMIZE_SIZE,
            b"optnone" => self.function |= FunctionFlags::OPTIMIZE_NONE,
            b"naked" => self.function |= FunctionFlags::NAKED,
            b"noredzone" => self.function |= FunctionFlags::NO_RED_ZONE,
            b"returns_twice" => self.function |= FunctionFlags::RETURNS_TWICE,
            b"convergent" => self.function |= FunctionFlags::CONVERGENT,
            b"nobuiltin" => self.function |= FunctionFlags::NO_BUILTIN,
            b"readonly" | b"readnone" => self.function |= FunctionFlags::READ_ONLY,
            b"nonlazybind" => self.function |= FunctionFlags::NON_LAZY_BIND,
            b"noimplicitfloat" => self.function |= FunctionFlags::NO_IMPLICIT_FLOAT,
            b"strictfp" => self.function |= FunctionFlags::STRICT_FLOAT,
            b"ssp" => self.function |= FunctionFlags::STACK_PROTECT,
            b"sspstrong" => self.function |= FunctionFlags::STACK_PROTECT_STRONG,
            b"sspreq" => self.function |= FunctionFlags::STACK_PROTECT_ALWAYS,
            b"nocf_check" => self.function |= FunctionFlags::NO_BRANCH_CHECK,
            b"fn_ret_thunk_extern" => self.function |= FunctionFlags::RETURN_THUNK,
            b"safestack" => self.function |= FunctionFlags::SAFE_STACK,
            b"shadowcallstack" => self.function |= FunctionFlags::SHADOW_CALL_STACK,
            b"speculative_load_hardening" => self.function |= FunctionFlags::HARDEN_LOADS,
            _ => {}
        }
    }

    /// Adds an attribute with a number, which is encoded as in bitcode.
    pub fn add_int(&mut self, name: &[u8], value: u64) -> Result<()> {
        match name {
            b"align" => self.align_log2 = Some(align_log2(value)?),
            b"alignstack" => self.stack_align_log2 = Some(align_log2(value)?),
            b"vscale_range" => {
                let (least, most) = ((value >> 32) as u32, value as u32);
                ensure!(least.is_power_of_two(), "the least vscale must be a power of two");
                ensure!(most == 0 || most >= least, "the greatest vscale must be 0 or no less than the least");
                self.least_vscale_log2 = least.ilog2() as u8;
                self.function.set(FunctionFlags::EXACT_VSCALE, most == least);
            }
            b"memory" if value & MEMORY_WRITES == 0 => self.add(b"readonly"),
            b"uwtable" if value != 0 => self.add(name),
            _ => {}
        }
        Ok(())
    }

    pub fn add_type(&mut self, name: &[u8], ty: TypeId) {
        match name {
            b"byval" => (self.param, self.pointee) = (self.param | ParamFlags::BY_VALUE, ty),
            b"byref" => (self.argument, self.pointee) = (self.argument | ArgumentFlags::BY_REFERENCE, ty),
            b"sret" => self.param |= ParamFlags::STRUCT_RETURN,
            b"elementtype" => self.pointee = ty,
            b"inalloca" | b"preallocated" => self.in_callers_frame = true,
            _ => {}
        }
    }

    /// The attributes of both. Where they differ, those of `self` count.
    #[inline(always)]
    pub fn union(self, other: Self) -> Self {
        Self {
            function: self.function | other.function,
            param: self.param | other.param,
            argument: self.argument | other.argument,
            align_log2: self.align_log2.or(other.align_log2),
            stack_align_log2: self.stack_align_log2.or(other.stack_align_log2),
            least_vscale_log2: self.least_vscale_log2.max(other.least_vscale_log2),
            in_callers_frame: self.in_callers_frame || other.in_callers_frame,
            pointee: if self.pointee.is_some() { self.pointee } else { other.pointee },
        }
    }

    /// The description of an argument of type `ty` with these attributes, but for its name.
    pub fn argument(&self, types: &Types, ty: TypeId) -> Result<Argument> {
        let (mut flags, mut leaves) = (self.argument, Vec::new());
        flags.set(ArgumentFlags::READ_ONLY, self.function.contains(FunctionFlags::READ_ONLY));
        flags.set(ArgumentFlags::IN_REGISTER, self.param.contains(ParamFlags::IN_REGISTER));
        types.for_each_leaf(ty, &mut |_, offset| leaves.push(offset))?;
        let is_pointer = types[ty].class == Class::Pointer && !types[ty].value.is_vector();
        let by_reference = flags.contains(ArgumentFlags::BY_REFERENCE);
        ensure!(is_pointer || !by_reference, "a byref argument must be a pointer");
        let held = if by_reference { self.pointee } else { ty };
        Ok(Argument {
            name: Vec::new(),
            flags,
            size: types.size(held)?,
            align_log2: self.align_log2.filter(|_| by_reference).unwrap_or(types[held].align.abi),
            address_space: is_pointer.then_some(types[ty].address_space),
            pointee_align_log2: self.align_log2.unwrap_or(0),
            leaves,
        })
    }

    /// How each leaf of a parameter with these attributes is passed, but for its type.
    #[inline(always)]
    pub fn abi_param(&self, types: &Types) -> Result<AbiParam> {
        if self.in_callers_frame {
            return Err(Error::unsupported("inalloca and preallocated arguments"));
        }
        let mut param = AbiParam { flags: self.param, ..AbiParam::new(Type::VOID) };
        if self.param.contains(ParamFlags::BY_VALUE) {
            let size = types.size(self.pointee)?.try_into();
            param.size = size.map_err(|_| Error::unsupported("byval arguments of 4 GiB or more"))?;
            param.align_log2 = self.stack_align_log2.or(self.align_log2).unwrap_or(types[self.pointee].align.abi);
        }
        Ok(param)
    }
}
