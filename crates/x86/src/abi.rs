//! Where each calling convention puts arguments and results.

use lowr_codegen::Error;
use lowr_codegen::mir::{Reg, RegSet};
use lowr_ir::{AbiParam, CallFlags, Convention, ParamFlags, Signature, Type};
use smallvec::SmallVec;

use crate::registers::*;

/// How one convention differs from the others.
pub struct Rules {
    pub general: &'static [Reg],
    pub vectors: std::ops::Range<u8>,
    /// What a function keeps, unless it returns something there.
    pub preserved: RegSet,
    /// Of the vector registers among those, it keeps more than 128 bits.
    pub preserves_long: bool,
    /// Neither preserved nor an argument.
    pub scratch: Reg,
    /// The n-th argument takes the n-th register of its kind, or the n-th word of the stack, which is always there.
    pub is_positional: bool,
    /// The callee takes its arguments off the stack.
    pops: bool,
    is_swift: bool,
}

pub const C: Rules = Rules {
    general: &[RDI, RSI, RDX, RCX, R8, R9],
    vectors: 0..8,
    preserved: RegSet::of(&[RBX, RBP, R12, R13, R14, R15]),
    preserves_long: false,
    scratch: R11,
    is_positional: false,
    pops: false,
    is_swift: false,
};
const PRESERVE_MOST: Rules = Rules { preserved: RegSet(GENERAL.0 & !RegSet::of(&[R11]).0), ..C };
const PRESERVE_ALL: Rules =
    Rules { preserved: RegSet(PRESERVE_MOST.preserved.0 | VECTOR.0), preserves_long: true, ..C };
const PRESERVE_NONE: Rules = Rules {
    general: &[R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX],
    preserved: RegSet::of(&[RBP]),
    scratch: R10,
    ..C
};
const GHC: Rules =
    Rules { general: &[R13, RBP, R12, RBX, R14, RSI, RDI, R8, R9, R15], vectors: 1..7, preserved: RegSet::EMPTY, ..C };
const WIN64: Rules = Rules {
    general: &[RCX, RDX, R8, R9],
    vectors: 0..4,
    preserved: RegSet(C.preserved.0 | RegSet::of(&[RSI, RDI]).0 | RegSet::run(xmm(6), 10).0),
    is_positional: true,
    ..C
};

impl Rules {
    #[inline]
    pub fn of(convention: Convention) -> Result<&'static Self, Error> {
        Ok(match convention {
            Convention::C | Convention::FAST | Convention::COLD | Convention::X86_64_SYSV => &C,
            Convention::PRESERVE_MOST => &PRESERVE_MOST,
            Convention::PRESERVE_ALL => &PRESERVE_ALL,
            Convention::PRESERVE_NONE => &PRESERVE_NONE,
            Convention::GHC => &GHC,
            Convention::WIN64 => &WIN64,
            Convention::TAIL => &Rules { pops: true, ..C },
            Convention::SWIFT => &Rules { is_swift: true, ..C },
            Convention(number) => return Err(Error::Unsupported(format!("calling convention {number}"))),
        })
    }

    /// The room on the stack for the arguments that come in registers.
    #[inline]
    pub fn home_bytes(&self) -> u32 {
        if self.is_positional { 8 * self.general.len() as u32 } else { 0 }
    }

    /// What a call destroys. It counts on no vector register, of which only a part may survive.
    #[inline]
    pub fn clobbered(&self) -> RegSet {
        ALL - (self.preserved & GENERAL)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Reg(Reg),
    /// An offset among the arguments on the stack, or in the memory for the results.
    Memory(u32),
    /// The next register of the x87's stack.
    X87,
}

/// Hands out the places of one call's arguments, in order.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub rules: &'static Rules,
    /// Where the address for results in memory goes.
    pub result_pointer: Reg,
    /// How many registers of each kind are taken.
    pub general: u8,
    pub vector: u8,
    pub stack_bytes: u32,
    pub stack_align_log2: u8,
    /// How many parts are left of a value that did not fit the registers as a whole.
    parts_on_stack: u32,
    is_variadic: bool,
}

impl Arguments {
    #[inline]
    pub fn new(signature: &Signature, results: &Results) -> Result<Self, Error> {
        let rules = Rules::of(signature.convention)?;
        let taken = u8::from(results.memory.is_some() && !rules.is_swift);
        Ok(Self {
            rules,
            result_pointer: if rules.is_swift { RAX } else { rules.general[0] },
            general: taken,
            vector: if rules.is_positional { taken } else { 0 },
            stack_bytes: rules.home_bytes(),
            stack_align_log2: 0,
            parts_on_stack: 0,
            is_variadic: signature.flags.contains(CallFlags::VARIADIC),
        })
    }

    /// What the callee takes off the stack. With the return address, that keeps the stack aligned.
    #[inline]
    pub fn popped_bytes(&self) -> u32 {
        if self.rules.pops && !self.is_variadic { (self.stack_bytes + 8).next_multiple_of(16) - 8 } else { 0 }
    }

    /// Whether the place of the parameter holds the address of a copy.
    #[inline]
    pub fn is_indirect(&self, param: &AbiParam) -> bool {
        self.rules.is_positional && (param.flags.contains(ParamFlags::BY_VALUE) || param.ty.total_bits() > 64)
    }

    /// The registers that further arguments may take.
    pub fn free_registers(&self) -> impl Iterator<Item = Reg> + use<> {
        let rules = self.rules;
        rules.general[self.general.into()..]
            .iter()
            .copied()
            .chain(rules.vectors.clone().skip(self.vector.into()).map(xmm))
    }

    /// The offset at which `va_arg` first looks on the stack.
    pub fn next_unnamed(&self) -> u32 {
        self.stack_bytes - self.rules.home_bytes().saturating_sub(8 * u32::from(self.general))
    }

    #[inline]
    pub fn place(&mut self, param: &AbiParam) -> Result<Location, Error> {
        const PLAIN: ParamFlags = ParamFlags::ZERO_EXTEND.union(ParamFlags::SIGN_EXTEND).union(ParamFlags::VARIADIC);
        if (!PLAIN.contains(param.flags) || self.rules.is_positional)
            && let Some(location) = self.place_special(param)?
        {
            return Ok(location);
        }
        if param.ty.is_scalar_int() {
            return self.place_integer(param);
        }
        let bytes = (param.ty.store_bytes() as u32).next_power_of_two();
        let is_unnamed_and_wide = bytes > 16 && param.flags.contains(ParamFlags::VARIADIC);
        let number = self.rules.vectors.start + self.vector;
        if param.ty == Type::F80 || number == self.rules.vectors.end || is_unnamed_and_wide {
            return self.on_stack(bytes, bytes.ilog2() as u8);
        }
        self.vector += 1;
        Ok(Location::Reg(xmm(number)))
    }

    fn place_special(&mut self, param: &AbiParam) -> Result<Option<Location>, Error> {
        let has = |flag| param.flags.intersects(flag);
        Ok(Some(match () {
            _ if has(ParamFlags::SWIFT_ASYNC | ParamFlags::SWIFT_ERROR) => {
                return Err(Error::Unsupported("swiftasync and swifterror".into()));
            }
            _ if has(ParamFlags::NEST) && self.rules.scratch == R10
                || has(ParamFlags::SWIFT_SELF) && self.rules.general.contains(&R13) =>
            {
                return Err(Error::Unsupported("nest or swiftself in this calling convention".into()));
            }
            _ if has(ParamFlags::NEST) => Location::Reg(R10),
            _ if has(ParamFlags::SWIFT_SELF) => Location::Reg(R13),
            _ if has(ParamFlags::STRUCT_RETURN) && self.rules.is_swift => Location::Reg(RAX),
            _ if self.rules.is_positional => {
                let Some(&general) = self.rules.general.get(usize::from(self.general)) else {
                    return self.on_stack(8, 3).map(Some);
                };
                let is_general = param.ty.is_scalar_int() || self.is_indirect(param);
                (self.general, self.vector) = (self.general + 1, self.vector + 1);
                Location::Reg(if is_general { general } else { xmm(self.vector - 1) })
            }
            _ if has(ParamFlags::BY_VALUE) => self.on_stack(param.size, param.align_log2)?,
            _ => return Ok(None),
        }))
    }

    #[inline]
    fn place_integer(&mut self, param: &AbiParam) -> Result<Location, Error> {
        let free = &self.rules.general[self.general.into()..];
        if param.flags.contains(ParamFlags::SPLIT) && free.len() < param.size as usize {
            self.parts_on_stack = param.size - 1;
            return self.on_stack(8, param.align_log2);
        }
        if self.parts_on_stack > 0 || free.is_empty() {
            self.parts_on_stack = self.parts_on_stack.saturating_sub(1);
            return self.on_stack(8, 3);
        }
        self.general += 1;
        Ok(Location::Reg(free[0]))
    }

    fn on_stack(&mut self, bytes: u32, align_log2: u8) -> Result<Location, Error> {
        let offset = u64::from(self.stack_bytes).next_multiple_of(1 << align_log2);
        let end = offset + u64::from(bytes.max(1)).next_multiple_of(8);
        if end > 1 << 30 {
            return Err(Error::Unsupported("more than 1 GiB of arguments".into()));
        }
        (self.stack_bytes, self.stack_align_log2) = (end as u32, self.stack_align_log2.max(align_log2));
        Ok(Location::Memory(offset as u32))
    }
}

#[derive(Default)]
pub struct Results {
    pub locations: SmallVec<[Location; 4]>,
    /// The size and the logarithm of the alignment of the caller's memory, if the results do not fit the registers.
    pub memory: Option<(u32, u8)>,
    pub registers: RegSet,
}

impl Results {
    /// Beyond the ABI's two registers of each kind, this follows llc.
    #[inline]
    pub fn new(convention: Convention, results: &[AbiParam]) -> Self {
        let is_swift = convention == Convention::SWIFT;
        let general_results = &[RAX, RDX, RCX, R8][..3 + usize::from(is_swift)];
        let (mut general, mut vector, mut x87) = (0, 0, 0);
        let mut placed = Self::default();
        for &AbiParam { ty, flags, .. } in results {
            let takes_any_vector = ty.is_vector() || ty.bits() == 16;
            let reg = if ty.is_scalar_int() {
                general += 1;
                general_results.get(general - 1).copied()
            } else if ty != Type::F80 && vector < if takes_any_vector || is_swift { 4 } else { 2 } {
                vector += 1;
                Some(xmm(vector - 1))
            } else if !takes_any_vector && ty != Type::F128 && x87 < 2 {
                x87 += 1;
                placed.locations.push(Location::X87);
                continue;
            } else {
                None
            };
            let Some(reg) = reg.filter(|_| !flags.contains(ParamFlags::IN_MEMORY)) else {
                return Self::in_memory(results);
            };
            placed.locations.push(Location::Reg(reg));
            placed.registers |= reg;
        }
        placed
    }

    fn in_memory(results: &[AbiParam]) -> Self {
        let (mut end, mut align) = (0u32, 16);
        let place = |result: &AbiParam| {
            let bytes = (result.ty.store_bytes() as u32).next_power_of_two();
            (end, align) = (end.next_multiple_of(bytes) + bytes, align.max(bytes));
            Location::Memory(end - bytes)
        };
        let locations = results.iter().map(place).collect();
        Self { locations, memory: Some((end.next_multiple_of(align), align.ilog2() as u8)), registers: RAX.into() }
    }
}
