//! What the constraints of inline assembly mean.

use lowr_codegen::Error;
use lowr_codegen::mir::{Anchor, AsmArgument, Class, Reg, RegSet, VReg};
use lowr_codegen::select::Selector as _;
use lowr_codegen::select::assembly::{Constraints, Place, too_few_registers};
use lowr_ir::{AsmConstraint, Type, Value};

use super::address::Address;
use super::{Form, Selector};
use crate::isa::Opcode;
use crate::isa::immediate::is_i12;
use crate::machine::pseudo;
use crate::registers::{self, ALL, COMPACT, FLOAT, GENERAL, RA, V0, VECTOR};

fn parse_register(code: &str) -> Option<Reg> {
    registers::parse(&code.strip_prefix('{')?.strip_suffix('}')?.to_ascii_lowercase())
}

/// The type that stands for `ty` in a register of `bank`.
fn held_as(ty: Type, bank: RegSet) -> Type {
    match bank == FLOAT {
        _ if ty.is_vector() => ty,
        true if !ty.is_float() => Type::float(ty.bits()),
        true => ty,
        false => ty.as_int(),
    }
}

impl Selector<'_> {
    /// Each vector gets registers of its own here, so that groups which do not fit are an error.
    fn vector_place(&self, code: &str, ty: Type, named: &mut RegSet) -> Result<Option<Place>, Error> {
        let class = &registers::CLASSES[usize::from(self.class(ty).0)];
        let reg = match (code, parse_register(code)) {
            ("vm", _) if ty.bits() == 1 => V0,
            ("vr" | "vd", _) => {
                let free = (VECTOR - V0 - *named).starts_of_runs(class.width) & class.starts;
                free.avoiding(registers::SAVED_VECTOR).first().ok_or_else(too_few_registers)?
            }
            (_, Some(reg)) if class.starts.contains(reg) => reg,
            _ => return Ok(None),
        };
        *named |= class.span(reg);
        Ok(Some(Place::Register(VECTOR, reg)))
    }
}

impl<'a> Constraints<'a> for Selector<'a> {
    const OPCODE: u16 = pseudo::ASSEMBLY;
    const GENERAL: RegSet = GENERAL;
    const CONSTANT_LETTERS: &'static str = "insSIJKXg";
    const MEMORY_LETTERS: &'static str = "moA";

    fn named_register(code: &str) -> Option<Reg> {
        parse_register(code).filter(|&reg| (ALL | RA).contains(reg))
    }

    fn allows(code: &str, constant: AsmArgument) -> bool {
        match (code, constant) {
            ("I", AsmArgument::Immediate(number)) => is_i12(number),
            ("J", AsmArgument::Immediate(number)) => number == 0,
            ("K", AsmArgument::Immediate(number)) => (0..32).contains(&number),
            _ => !matches!(code, "I" | "J" | "K"),
        }
    }

    fn place_for(&self, code: &str, constraint: &AsmConstraint, named: &mut RegSet) -> Result<Option<Place>, Error> {
        let (ty, code) = (constraint.ty, code.trim_start_matches('^'));
        if ty.is_vector() {
            return self.vector_place(code, ty, named);
        }
        let (bank, mut reg) = match (code, parse_register(code)) {
            (_, Some(reg)) => (if FLOAT.contains(reg) { FLOAT } else { GENERAL }, reg),
            ("r" | "cr" | "g" | "p", _) => (GENERAL, Reg::NONE),
            ("f" | "cf", _) => (FLOAT, Reg::NONE),
            ("X", _) => (if ty.is_float() { FLOAT } else { GENERAL }, Reg::NONE),
            _ => return Ok(None),
        };
        let widths = if bank == FLOAT { 16..=self.features.flen() } else { 1..=self.abi.xlen };
        let crosses = ty.is_float() != (bank == FLOAT);
        if !widths.contains(&ty.bits()) || crosses && ty.bits() > self.abi.xlen || VECTOR.contains(reg) {
            return Ok(None);
        }
        if matches!(code, "cr" | "cf") {
            reg = ((bank & COMPACT) - *named)
                .avoiding(registers::SAVED_GENERAL | registers::SAVED_FLOAT)
                .first()
                .ok_or_else(too_few_registers)?;
            *named |= reg;
        }
        Ok(Some(if reg.is_some() && !bank.contains(reg) { Place::Reserved(reg) } else { Place::Register(bank, reg) }))
    }

    fn class_in(&self, bank: RegSet, ty: Type) -> Class {
        match bank {
            VECTOR => self.class(ty),
            FLOAT => self.float,
            _ => self.general,
        }
    }

    fn in_memory(&mut self, value: Value) -> VReg {
        let size = self.ty(value).store_bytes().next_power_of_two();
        let address = Address::anchored(Anchor::Slot(self.selection.machine.create_slot(size, size.ilog2() as u8)), 0);
        self.store_to(address, value.into(), self.ty(value));
        self.address_in_register(address)
    }

    /// As in the calling convention, 32 bits come with their sign extended.
    fn input(&mut self, constraint: &AsmConstraint, value: Value, bank: RegSet) -> VReg {
        let ty = constraint.ty;
        let vreg = match () {
            _ if constraint.indirect => {
                let address = self.address(value);
                self.load_from(address, ty, Form::empty())
            }
            _ if ty.is_scalar_int() && ty != Type::I1 => {
                self.extended_reg(value, Form::for_sign(ty.bits() >= 32 || self.signed(value).is_some()))
            }
            _ => self.reg(value),
        };
        self.change_bank(vreg, ty, held_as(ty, bank))
    }

    fn output(&mut self, vreg: VReg, ty: Type, bank: RegSet, target: Value, is_indirect: bool) {
        let mut vreg = self.change_bank(vreg, held_as(ty, bank), ty);
        if ty == Type::I1 {
            vreg = self.op(Opcode::ANDI, vreg, 1);
        }
        if is_indirect {
            let address = self.address(target);
            return self.store_to(address, vreg.into(), ty);
        }
        let vreg = self.keep_promise(target, vreg);
        self.selection.define(target, vreg);
    }
}
