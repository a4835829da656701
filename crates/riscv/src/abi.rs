//! Where the ilp32 and lp64 ABIs, with their e, f and d forms, put arguments and results.

use lowr_codegen::Error;
use lowr_codegen::mir::{Reg, RegSet};
use lowr_ir::{AbiParam, Convention, ParamFlags, Type};
use smallvec::SmallVec;

use crate::features::Features;
use crate::registers::*;
use crate::vector::Shape;

const RESULT_REGISTERS: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abi {
    pub xlen: u32,
    /// The widest float that goes in a float register, or 0.
    pub flen: u32,
    /// ilp32e or lp64e, which use only x0 to x15.
    pub is_embedded: bool,
    /// The features that say which register group holds a vector.
    pub(crate) vectors: Features,
}

impl Abi {
    pub fn named(name: &str) -> Option<Self> {
        let (xlen, rest) =
            name.strip_prefix("lp64").map(|rest| (64, rest)).or(name.strip_prefix("ilp32").map(|rest| (32, rest)))?;
        let flen = [("", 0), ("e", 0), ("f", 32), ("d", 64)].iter().find(|&&(suffix, _)| suffix == rest)?.1;
        Some(Self { xlen, flen, is_embedded: rest == "e", vectors: Features::empty() })
    }

    /// The one that makes most of the features.
    pub fn default_for(features: Features) -> Self {
        let is_embedded = features.contains(Features::E);
        let flen = if is_embedded { 0 } else { features.flen() };
        Self { xlen: features.xlen(), flen, is_embedded, vectors: Features::empty() }
    }

    /// How many general registers take arguments.
    #[inline]
    pub fn argument_registers(self) -> u8 {
        if self.is_embedded { 6 } else { 8 }
    }

    #[inline]
    pub fn stack_align(self) -> u32 {
        if self.is_embedded { self.word_bytes() } else { 16 }
    }

    /// Frames keep this alignment if they find it. In lp64e, `va_arg` counts on more than the ABI promises.
    #[inline]
    pub(crate) fn frame_align(self) -> u32 {
        if self.aligns_pairs() { 16 } else { self.stack_align() }
    }

    /// Whether an argument of two words may start at an even one.
    pub(crate) fn aligns_pairs(self) -> bool {
        !self.is_embedded || self.xlen == 64
    }

    /// Says why a function with these features cannot follow the ABI.
    pub(crate) fn check(self, features: Features) -> Result<(), Error> {
        Err(Error::Invalid(String::from(match () {
            _ if self.flen > features.flen() => "the ABI passes floats in registers that the function's features lack",
            _ if features.contains(Features::E) && !self.is_embedded => "the base E needs the ABI ilp32e or lp64e",
            _ if features.flen() > 8 * self.stack_align() => "the ABI ilp32e cannot be used with the extension D",
            _ => return Ok(()),
        })))
    }

    #[inline]
    pub fn word_bytes(self) -> u32 {
        self.xlen / 8
    }

    /// The registers that a function of the convention keeps. Of a float register, that is the low `flen` bits.
    pub fn preserved(self, convention: Convention) -> Result<RegSet, Error> {
        match convention {
            Convention::C | Convention::FAST | Convention::COLD if self.is_embedded => {
                Ok(SAVED_GENERAL - UPPER_GENERAL)
            }
            Convention::C | Convention::FAST | Convention::COLD => {
                Ok(if self.flen == 0 { SAVED_GENERAL } else { SAVED_GENERAL | SAVED_FLOAT })
            }
            Convention::RISCV_VECTOR if self.vectors.elen() == 0 => self.preserved(Convention::C),
            Convention::RISCV_VECTOR => Ok(self.preserved(Convention::C)? | SAVED_VECTOR),
            Convention(number) => Err(Error::Unsupported(format!("calling convention {number}"))),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Reg(Reg),
    /// An offset among the arguments on the stack.
    Stack(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Whole(Location),
    /// The low and the high word of a double on RV32.
    Halves(Location, Location),
    /// The first of several parts in `bytes` of the caller's memory, and where the address of that goes.
    Behind {
        pointer: Location,
        bytes: u32,
    },
    /// At this offset in the memory of the last `Behind`, or in that for the results. `vscale` multiplies that of a scalable vector.
    Within(u32),
}

/// The places of one call's arguments, or of its results.
#[derive(Clone)]
pub struct Places {
    pub all: SmallVec<[Place; 8]>,
    /// How many registers of each bank are taken.
    pub general: u8,
    float: u8,
    /// A bit for each vector register that is taken.
    vectors: u32,
    pub stack_bytes: u32,
    /// The size of the caller's memory, for results that do not fit the registers. Its address is the first argument.
    pub memory: Option<u32>,
    abi: Abi,
    limit: u8,
}

/// A scalable vector takes whole registers in memory.
fn room_for(ty: Type) -> u32 {
    (ty.store_bytes() as u32).max(if ty.is_scalable() { 8 } else { 1 })
}

impl Places {
    fn new(abi: Abi, limit: u8) -> Self {
        Self { all: SmallVec::new(), general: 0, float: 0, vectors: 0, stack_bytes: 0, memory: None, abi, limit }
    }

    pub fn of_arguments(abi: Abi, params: &[AbiParam], results: &Self) -> Self {
        let mut places =
            Self { general: u8::from(results.memory.is_some()), ..Self::new(abi, abi.argument_registers()) };
        places.add_all(params);
        places
    }

    pub fn of_results(abi: Abi, results: &[AbiParam]) -> Self {
        let mut places = Self::new(abi, RESULT_REGISTERS);
        places.add_all(results);
        if places.stack_bytes == 0 && !places.all.iter().any(|place| matches!(place, Place::Behind { .. })) {
            return places;
        }
        let (mut end, mut all) = (0u32, places.all);
        // Scalable vectors go last, since their offsets grow with `vscale`.
        for is_scalable in [false, true] {
            for (result, place) in
                results.iter().zip(&mut all).filter(|(result, _)| result.ty.is_scalable() == is_scalable)
            {
                let bytes = room_for(result.ty);
                let align = match () {
                    _ if is_scalable => 8,
                    _ if result.flags.contains(ParamFlags::SPLIT) => 1 << result.align_log2,
                    _ => bytes.next_power_of_two().min(16),
                };
                end = end.next_multiple_of(align) + bytes;
                *place = Place::Within(end - bytes);
            }
        }
        Self { all, memory: Some(end), ..Self::new(abi, RESULT_REGISTERS) }
    }

    #[inline]
    fn add_all(&mut self, params: &[AbiParam]) {
        let word = self.abi.word_bytes();
        while let Some(param) = params.get(self.all.len()) {
            if param.ty.is_vector() {
                self.add_vectors(param.ty, if param.flags.contains(ParamFlags::SPLIT) { param.size } else { 1 });
                continue;
            }
            let parts =
                if param.flags.contains(ParamFlags::SPLIT) && param.ty.is_scalar_int() { param.size } else { 1 };
            if parts > 2 {
                let pointer = self.word();
                self.all.push(Place::Behind { pointer, bytes: parts * word });
                self.all.extend((1..parts).map(|part| Place::Within(part * word)));
                continue;
            }
            let is_variadic = param.flags.contains(ParamFlags::VARIADIC);
            let is_wide_double = param.ty == Type::F64 && word == 4;
            let place = if param.flags.contains(ParamFlags::NEST) {
                Place::Whole(Location::Reg(T2))
            } else if param.ty.is_float() && param.ty.bits() <= self.abi.flen && !is_variadic && self.float < self.limit
            {
                self.float += 1;
                Place::Whole(Location::Reg(Reg(FA0.0 + self.float - 1)))
            } else {
                if (is_wide_double || parts == 2 && 1 << param.align_log2 >= 2 * word) && self.abi.aligns_pairs() {
                    self.align_pair(is_variadic);
                }
                if is_wide_double { Place::Halves(self.word(), self.word()) } else { Place::Whole(self.word()) }
            };
            self.all.push(place);
        }
    }

    /// The first mask goes in v0. Any other vector or tuple takes the first room in v8 to v23, or goes by reference.
    fn add_vectors(&mut self, ty: Type, count: u32) {
        let width = if ty.bits() == 1 { 1 } else { Shape::of(ty, self.abi.vectors).registers() };
        let span = |first: u32| ((1 << (width * count)) - 1) << first;
        let starts = (ty.bits() == 1 && count == 1).then_some(0).into_iter().chain((8..24).step_by(width as usize));
        match starts.filter(|first| first + width * count <= 24).find(|&first| self.vectors & span(first) == 0) {
            Some(first) => {
                self.vectors |= span(first);
                let place = |field: u32| Place::Whole(Location::Reg(Reg(V0.0 + (first + field * width) as u8)));
                self.all.extend((0..count).map(place));
            }
            None => {
                let pointer = self.word();
                self.all.push(Place::Behind { pointer, bytes: count * room_for(ty) });
                self.all.extend((1..count).map(|field| Place::Within(field * room_for(ty))));
            }
        }
    }

    /// Two words are aligned on the stack, and also in registers if they are unnamed.
    fn align_pair(&mut self, is_variadic: bool) {
        self.general += u8::from(is_variadic) & self.general;
        if self.general >= self.limit {
            self.stack_bytes = self.stack_bytes.next_multiple_of(2 * self.abi.word_bytes());
        }
    }

    #[inline]
    fn word(&mut self) -> Location {
        if self.general < self.limit {
            self.general += 1;
            return Location::Reg(Reg(A0.0 + self.general - 1));
        }
        self.stack_bytes += self.abi.word_bytes();
        Location::Stack(self.stack_bytes - self.abi.word_bytes())
    }
}
