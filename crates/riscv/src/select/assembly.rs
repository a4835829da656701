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
use crate::registers::{self, ALL, COMPACT, FLOAT, GENERAL, RA};

fn parse_register(code: &str) -> Option<Reg> {
    registers::parse(&code.strip_prefix('{')?.strip_suffix('}')?.to_ascii_lowercase())
}

/// The type that stands for `ty` in a register of `bank`.
fn held_as(ty: Type, bank: RegSet) -> Type {
    match bank == FLOAT {
        true if !ty.is_float() => Type::float(ty.bits()),
        true => ty,
        false => ty.as_int(),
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
        let (bank, mut reg) = match (code, parse_register(code)) {
            (_, Some(reg)) => (if FLOAT.contains(reg) { FLOAT } else { GENERAL }, reg),
            ("r" | "cr" | "g" | "p", _) => (GENERAL, Reg::NONE),
            ("f" | "cf", _) => (FLOAT, Reg::NONE),
            ("X", _) => (if ty.is_float() { FLOAT } else { GENERAL }, Reg::NONE),
            _ => return Ok(None),
        };
        let widths = if bank == FLOAT { 16..=self.features.flen() } else { 1..=self.abi.xlen };
        let crosses = ty.is_float() != (bank == FLOAT);
        if ty.is_vector()
            || !widths.contains(&ty.bits())
            || crosses && ty.bits() > self.abi.xlen
            || registers::VECTOR.contains(reg)
        {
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

    fn class_in(&self, bank: RegSet, _: Type) -> Class {
        if bank == FLOAT { self.float } else { self.general }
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
