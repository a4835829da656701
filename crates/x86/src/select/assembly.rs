//! What the constraints of inline assembly mean.

use lowr_codegen::Error;
use lowr_codegen::mir::{Anchor, AsmArgument, Class, Reg, RegSet, VReg};
use lowr_codegen::select::Selector as _;
use lowr_codegen::select::assembly::{Constraints, Output, Place, Stacked, invalid, too_few_registers};
use lowr_ir::{AsmConstraint, AsmRole, InlineAsm, Type, Value};

use super::address::Address;
use super::{Selector, wide};
use crate::features::Features;
use crate::isa::{self, Cond, Opcode, Size};
use crate::machine::{Mode, instruction, pseudo};
use crate::registers::*;

/// Those that have a second byte register.
const WITH_HIGH_BYTE: RegSet = RegSet::of(&[RAX, RCX, RDX, RBX]);

fn named_register(code: &str) -> Option<Reg> {
    let name = match code {
        "a" | "b" | "c" | "d" => &format!("{code}x"),
        "A" => "ax",
        "S" => "si",
        "D" => "di",
        "Yz" => "xmm0",
        _ => &code.strip_prefix('{')?.strip_suffix('}')?.to_ascii_lowercase(),
    };
    isa::Reg::parse(name).map(|(reg, _)| Reg(reg.0))
}

fn stack_depth(code: &str) -> Option<u8> {
    named_register(code)?.0.checked_sub(isa::Reg::ST0.0).filter(|&depth| depth < 8)
}

fn on_stack(depth: u8) -> AsmArgument {
    AsmArgument::Implicit(Reg(isa::Reg::st(depth).0))
}

fn bank_of(reg: Reg) -> RegSet {
    [VECTOR, MASKS].into_iter().find(|bank| bank.contains(reg)).unwrap_or(GENERAL)
}

impl<'a> Constraints<'a> for Selector<'a> {
    const OPCODE: u16 = pseudo::ASSEMBLY;
    const GENERAL: RegSet = GENERAL;
    const CONSTANT_LETTERS: &'static str = "insIJKLMNOeZXg";
    const MEMORY_LETTERS: &'static str = "moV";

    fn named_register(code: &str) -> Option<Reg> {
        named_register(code).filter(|&reg| ALL.contains(reg))
    }

    fn place_for(&self, code: &str, constraint: &AsmConstraint, named: &mut RegSet) -> Result<Option<Place>, Error> {
        let (ty, is_input) = (constraint.ty, constraint.role == AsmRole::Input);
        let fits = |bank: RegSet| match bank {
            GENERAL => (1..=8).contains(&ty.store_bytes()),
            MASKS if !ty.is_scalar_int() || ty.bits() > 64 => false,
            MASKS => self.has(if ty.bits() > 16 { Features::AVX512BW } else { Features::AVX512F }),
            _ => !ty.is_void() && ty != Type::F80,
        };
        let suits_x87 = matches!(ty, Type::F32 | Type::F64 | Type::F80) && !(is_input && constraint.indirect);
        if suits_x87 && (stack_depth(code).is_some() || code == "f" && is_input) {
            return Ok(Some(Place::Stack(stack_depth(code))));
        }
        let flag = code.strip_prefix("{@cc").and_then(|name| Cond::parse(name.strip_suffix('}')?));
        let place = match (code, named_register(code), flag) {
            (_, _, Some(cond)) if !is_input => return Ok(Some(Place::Flag(cond as u8))),
            (_, Some(reg), _) if (GENERAL | VECTOR | MASKS).contains(reg) => Place::Register(bank_of(reg), reg),
            ("r" | "q" | "l" | "g" | "p", ..) => Place::Register(GENERAL, Reg::NONE),
            ("x" | "v" | "Yi" | "Yt" | "Y2", ..) => Place::Register(VECTOR, Reg::NONE),
            ("k" | "Yk", ..) => Place::Register(MASKS, Reg::NONE),
            ("X", ..) => Place::Register(if ty.is_scalar_int() { GENERAL } else { VECTOR }, Reg::NONE),
            ("Q" | "R", ..) => {
                let choice = if code == "Q" { WITH_HIGH_BYTE } else { WITH_HIGH_BYTE | RSI | RDI };
                let reg = (choice - *named).first().ok_or_else(too_few_registers)?;
                *named |= reg;
                Place::Register(GENERAL, reg)
            }
            _ => return Ok(None),
        };
        Ok(matches!(place, Place::Register(bank, _) if fits(bank)).then_some(place))
    }

    fn class_in(&self, bank: RegSet, ty: Type) -> Class {
        match bank {
            GENERAL => general_class(ty.store_bytes() as u8),
            MASKS if self.has(Features::AVX512BW) => MASK_64,
            MASKS => MASK_16,
            _ => vector_class(ty.store_bytes() as u8),
        }
    }

    fn in_memory(&mut self, value: Value) -> VReg {
        let size = self.ty(value).store_bytes().next_power_of_two();
        let address = Address::anchored(Anchor::Slot(self.selection.machine.create_slot(size, size.ilog2() as u8)), 0);
        self.store_to(address, value);
        self.address_recipe(Opcode::LEA_RM, address, self.selection.local_scope())
    }

    fn input(&mut self, constraint: &AsmConstraint, value: Value, bank: RegSet) -> VReg {
        let vreg = if constraint.indirect {
            let address = self.address(value);
            self.load_from(address, constraint.ty)
        } else {
            self.reg(value)
        };
        match bank {
            MASKS => self.integer_to_mask(vreg, constraint.ty),
            _ => self.change_bank(vreg, constraint.ty, constraint.ty.is_scalar_int(), bank == GENERAL),
        }
    }

    fn output(&mut self, vreg: VReg, ty: Type, bank: RegSet, target: Value, is_indirect: bool) {
        let vreg = match bank {
            MASKS => self.mask_to_integer(vreg, ty),
            _ => self.change_bank(vreg, ty, bank == GENERAL, ty.is_scalar_int()),
        };
        if is_indirect {
            let address = self.address(target);
            self.store_register(address, vreg, ty);
        } else {
            self.define_received(target, vreg, lowr_ir::ParamFlags::empty());
        }
    }

    fn fill_stack(
        &mut self,
        inputs: &mut [Stacked],
        outputs: &[Output],
        arguments: &mut [AsmArgument],
    ) -> Result<(), Error> {
        for (output, argument) in outputs.iter().zip(&mut *arguments) {
            if let Place::Stack(Some(depth)) = output.place {
                *argument = on_stack(depth);
            }
        }
        inputs.sort_by_key(|input| input.depth.unwrap_or(u8::MAX));
        for (depth, input) in inputs.iter().enumerate().rev() {
            if depth >= 8 || input.depth.is_some_and(|stated| usize::from(stated) != depth) {
                return Err(invalid("its inputs must lie at the top of the x87's stack"));
            }
            arguments[input.argument] = on_stack(depth as u8);
            self.push_x87_alone(input.value);
        }
        Ok(())
    }

    /// The assembly has popped the inputs whose registers it clobbers or has outputs in.
    fn empty_stack(&mut self, source: &InlineAsm, inputs: &[Stacked], outputs: &mut [Output]) -> Result<(), Error> {
        for depth in 0..outputs.iter().filter(|output| matches!(output.place, Place::Stack(_))).count() {
            let output = outputs.iter_mut().find(|output| output.place == Place::Stack(Some(depth as u8)));
            let output = output.ok_or_else(|| invalid("its outputs must lie at the top of the x87's stack"))?;
            output.vreg = self.pop_x87(output.ty);
        }
        let written = source.constraints.iter().filter(|each| each.role != AsmRole::Input);
        let popped = written.flat_map(|each| &each.codes).filter_map(|code| stack_depth(code));
        for _ in inputs.iter().filter(|input| popped.clone().all(|depth| input.depth != Some(depth))) {
            self.discard_x87();
        }
        Ok(())
    }

    fn read_flag(&mut self, condition: u8) -> VReg {
        let byte = self.build(
            instruction(Opcode::SET_M, Size::S8).with_test(Cond::ALL[usize::from(condition)].into()),
            &[],
            &[],
        );
        self.machine(Opcode::MOVZXB_RM, Type::I32, &[byte.into()])
    }
}

impl Selector<'_> {
    fn change_bank(&mut self, vreg: VReg, ty: Type, is_general: bool, wants_general: bool) -> VReg {
        if is_general == wants_general {
            return vreg;
        }
        let opcode = if wants_general { Opcode::MOVD_MR } else { Opcode::MOVD_RM };
        self.machine(opcode, wide(Type::int(ty.total_bits().min(64) as u32)), &[vreg.into()])
    }
}
