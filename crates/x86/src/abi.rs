//! Where the System V ABI puts arguments and results.

use lowr_codegen::Error;
use lowr_codegen::mir::{Reg, RegSet};
use lowr_ir::{AbiParam, Convention, ParamFlags, Type};
use smallvec::SmallVec;

use crate::registers::*;

pub const GENERAL_ARGUMENTS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub const VECTOR_ARGUMENTS: u8 = 8;
const GENERAL_RESULTS: [Reg; 3] = [RAX, RDX, RCX];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Reg(Reg),
    /// An offset among the arguments on the stack, or in the memory for the results.
    Memory(u32),
    /// The next register of the x87's stack.
    X87,
}

/// The registers that a function of the convention keeps, unless it returns something in them.
pub fn preserved(convention: Convention) -> Result<RegSet, Error> {
    match convention {
        Convention::C | Convention::FAST | Convention::COLD | Convention::X86_64_SYSV => {
            Ok(RegSet::of(&[RBX, RBP, R12, R13, R14, R15]))
        }
        Convention::PRESERVE_MOST => Ok(GENERAL - R11),
        Convention(number) => Err(Error::Unsupported(format!("calling convention {number}"))),
    }
}

/// Hands out the places of one call's arguments, in order.
#[derive(Clone, Copy, Default)]
pub struct Arguments {
    pub general: u8,
    pub vector: u8,
    pub stack_bytes: u32,
    pub stack_align_log2: u8,
    /// How many parts are left of a value that did not fit the registers as a whole.
    parts_on_stack: u32,
}

impl Arguments {
    /// The address for results in memory takes the first register.
    pub fn after(results: &Results) -> Self {
        Self { general: u8::from(results.memory.is_some()), ..Self::default() }
    }

    #[inline]
    pub fn place(&mut self, param: &AbiParam) -> Result<Location, Error> {
        const SWIFT: ParamFlags = ParamFlags::SWIFT_SELF.union(ParamFlags::SWIFT_ASYNC).union(ParamFlags::SWIFT_ERROR);
        if param.flags.intersects(SWIFT) {
            return Err(Error::Unsupported("Swift's parameter attributes".into()));
        }
        if param.flags.contains(ParamFlags::BY_VALUE) {
            return self.on_stack(param.size, param.align_log2);
        }
        if param.flags.contains(ParamFlags::NEST) {
            return Ok(Location::Reg(R10));
        }
        if param.ty.is_scalar_int() {
            return self.place_integer(param);
        }
        let bytes = (param.ty.store_bytes() as u32).next_power_of_two();
        let is_unnamed_and_wide = bytes > 16 && param.flags.contains(ParamFlags::VARIADIC);
        if param.ty == Type::F80 || self.vector == VECTOR_ARGUMENTS || is_unnamed_and_wide {
            return self.on_stack(bytes, bytes.ilog2() as u8);
        }
        self.vector += 1;
        Ok(Location::Reg(xmm(self.vector - 1)))
    }

    #[inline]
    fn place_integer(&mut self, param: &AbiParam) -> Result<Location, Error> {
        let free = &GENERAL_ARGUMENTS[self.general.into()..];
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
    pub fn new(results: &[AbiParam]) -> Self {
        let (mut general, mut vector, mut x87) = (0, 0, 0);
        let mut placed = Self::default();
        for &AbiParam { ty, .. } in results {
            let takes_any_vector = ty.is_vector() || ty.bits() == 16;
            let reg = if ty.is_scalar_int() {
                general += 1;
                GENERAL_RESULTS.get(general - 1).copied()
            } else if ty != Type::F80 && vector < if takes_any_vector { 4 } else { 2 } {
                vector += 1;
                Some(xmm(vector - 1))
            } else if !takes_any_vector && ty != Type::F128 && x87 < 2 {
                x87 += 1;
                placed.locations.push(Location::X87);
                continue;
            } else {
                None
            };
            let Some(reg) = reg else { return Self::in_memory(results) };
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
