//! `llvm.riscv.segN` and `llvm.riscv.ssegN`, the segment accesses to vectors of fixed length. Each field becomes a
//! gather or scatter, which the selector makes strided.

use lowr_ir::{Flags, Function, Inst, Op, Type, Value};

/// The number of the first. It lies between those of the scalar intrinsics and those of the table.
const FIRST: u32 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Segments {
    fields: usize,
    is_strided: bool,
    is_store: bool,
}

impl Segments {
    pub fn number(name: &[u8]) -> Option<u32> {
        let (is_strided, rest) = match name.strip_prefix(b"llvm.riscv.s")? {
            [b's', rest @ ..] => (true, rest),
            rest => (false, rest),
        };
        let (&digit @ b'2'..=b'8', kind) = rest.strip_prefix(b"eg")?.split_first()? else { return None };
        let is_store = [&b".load.mask"[..], b".store.mask"].iter().position(|&known| known == kind)? as u32;
        Some(FIRST + (u32::from(digit - b'0') << 2 | u32::from(is_strided) << 1 | is_store))
    }

    pub fn numbered(id: u32) -> Option<Self> {
        let bits = id.checked_sub(FIRST).filter(|&bits| bits < 64)?;
        Some(Self { fields: bits as usize >> 2, is_strided: bits & 2 != 0, is_store: bits & 1 != 0 })
    }

    pub fn expand(
        self,
        word: Type,
        function: &mut Function,
        arguments: &[Value],
        results: &[Type],
    ) -> Result<Vec<Value>, String> {
        let (stored, rest) = arguments.split_at(if self.is_store { self.fields.min(arguments.len()) } else { 0 });
        let types: Vec<Type> = stored.iter().map(|&field| function.ty(field)).chain(results.iter().copied()).collect();
        let is_vector = |ty: &Type| ty.is_vector() && ty.bits() >= 8 && ty.bits().is_power_of_two();
        let ty = types.first().copied().filter(|ty| is_vector(ty) && types == vec![*ty; self.fields]);
        let ty = ty.ok_or_else(|| format!("expected {} vectors of one type", self.fields))?;
        let (base, stride, mask, length) = match (self.is_strided, rest) {
            (false, &[base, mask, length]) => (base, None, mask, length),
            (true, &[base, stride, mask, length]) => (base, Some(stride), mask, length),
            _ => return Err("wrong number of operands".into()),
        };
        let is_word = |value: &Value| function.ty(*value) == word;
        if ![base, length].iter().chain(&stride).all(is_word) || function.ty(mask) != ty.as_bool() {
            return Err(format!("expected an address, a mask for each segment, and numbers of type '{word}'"));
        }

        let (bytes, addresses) = (ty.element().store_bytes(), ty.with_element(word));
        let stride = match stride {
            Some(stride) => function.push(Inst::new(Op::Splat, addresses, [stride])),
            None => function.push(Inst::constant(addresses, bytes * self.fields as u64)),
        };
        let steps = function.push(Inst::new(Op::StepVector, addresses, []));
        let offsets = function.push(Inst::new(Op::Mul, addresses, [steps, stride]));
        let mut lanes = function.push(Inst::constant(word, ty.lanes().into()));
        if ty.is_scalable() {
            let vscale = function.push(Inst::new(Op::VScale, word, []));
            lanes = function.push(Inst::new(Op::Mul, word, [vscale, lanes]));
        }
        let length = function.push(Inst::new(Op::UMin, word, [length, lanes]));
        let first_lanes = function.push(Inst::new(Op::FirstLanes, ty.as_bool(), [length]));
        let mask = function.push(Inst::new(Op::And, ty.as_bool(), [mask, first_lanes]));
        let mut loaded = Vec::new();
        for field in 0..self.fields {
            let distance = function.push(Inst::constant(word, bytes * field as u64));
            let start = function.push(Inst::new(Op::Add, word, [base, distance]).with_flags(Flags::POINTER));
            let start = function.push(Inst::new(Op::Splat, addresses, [start]));
            let places = function.push(Inst::new(Op::Add, addresses, [start, offsets]).with_flags(Flags::POINTER));
            let access = match stored.get(field) {
                Some(&value) => Inst::new(Op::Scatter, Type::VOID, [value, places, mask]),
                None => Inst::new(Op::Gather, ty, [places, mask, function.push(Inst::new(Op::Undef, ty, []))]),
            };
            let value = function.push(access.with_aux(bytes.ilog2() as u8));
            loaded.extend((!self.is_store).then_some(value));
        }
        Ok(loaded)
    }
}
