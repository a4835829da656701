//! Gives the operands of inline assembly the places that their constraints ask for.

use lowr_codegen::Error;
use lowr_codegen::mir::{Anchor, AsmArgument, Assembly, InstFlags, MInst, Operand, Reg, RegSet, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{AsmConstraint, AsmRole, GlobalId, Inst, Label, Op, Type, Value};
use lowr_output::Symbol;

use super::address::Address;
use super::{Selector, wide};
use crate::isa::{self, Cond, Opcode, Size};
use crate::machine::{Mode, instruction, pseudo};
use crate::registers::*;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Any register of the bank, or the given one.
    Register(RegSet, Reg),
    /// That of the output with this number.
    Tied(usize),
    Memory,
    Constant(AsmArgument),
    Flag(Cond),
}

/// What is to be done with an output once the assembly has run.
struct Output {
    place: Place,
    vreg: VReg,
    ty: Type,
    /// The `Result`, or the address to store it at.
    target: Value,
    is_indirect: bool,
}

/// Those that have a second byte register.
const WITH_HIGH_BYTE: RegSet = RegSet::of(&[RAX, RCX, RDX, RBX]);

fn invalid(what: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("inline assembly: {what}"))
}

fn named_register(code: &str) -> Option<Reg> {
    let name = match code {
        "a" | "b" | "c" | "d" => &format!("{code}x"),
        "S" => "si",
        "D" => "di",
        "Yz" => "xmm0",
        _ => &code.strip_prefix('{')?.strip_suffix('}')?.to_ascii_lowercase(),
    };
    isa::Reg::parse(name).map(|(reg, _)| Reg(reg.0))
}

fn bank_of(reg: Reg) -> RegSet {
    if VECTOR.contains(reg) { VECTOR } else { GENERAL }
}

impl Selector<'_> {
    pub(super) fn inline_assembly(&mut self, root: &Inst) -> Result<(), Error> {
        let function = self.selection.function;
        let source = &function.pools.assembly[root.imm as usize];
        let registers = |constraint: &AsmConstraint| {
            constraint.codes.iter().filter_map(|code| named_register(code)).collect::<Vec<_>>()
        };
        let in_use = |regs: RegSet, reg: Reg| if ALL.contains(reg) { regs | reg } else { regs };
        let (clobbers, constraints): (Vec<_>, Vec<_>) =
            source.constraints.iter().partition(|each| each.role == AsmRole::Clobber);
        let clobbers = clobbers.into_iter().flat_map(registers).fold(RegSet::EMPTY, in_use);
        let mut named = constraints.iter().copied().flat_map(registers).fold(clobbers, in_use);

        let (mut inputs, mut result_number) = (function.operands(root).iter().copied(), 0);
        let (mut operands, mut arguments, mut outputs) = (Vec::<Operand>::new(), Vec::new(), Vec::new());
        for constraint in constraints {
            if constraint.role == AsmRole::Label {
                arguments.push(AsmArgument::Label);
                continue;
            }
            let is_output = constraint.role == AsmRole::Output;
            let value = if is_output && !constraint.indirect {
                result_number += 1;
                function.results(self.selection.root).find(|&result| function[result].imm + 1 == result_number)
            } else {
                inputs.next()
            };
            let (value, ty) = (value.unwrap_or(Value::NONE), constraint.ty);
            let place = self.choose_place(constraint, value, &mut named)?;
            let here = AsmArgument::Register {
                operand: operands.len() as u8,
                bytes: ty.store_bytes().next_power_of_two() as u8,
            };
            let mut output = Output { place, vreg: VReg::NONE, ty, target: value, is_indirect: constraint.indirect };
            arguments.push(match place {
                Place::Constant(argument) => argument,
                Place::Flag(_) => AsmArgument::Immediate(0),
                Place::Memory => {
                    let address = if constraint.indirect { self.reg(value) } else { self.in_memory(value) };
                    operands.push(Operand::new(Role::Use, address));
                    AsmArgument::Memory { operand: operands.len() as u8 - 1 }
                }
                Place::Register(bank, reg) if is_output => {
                    let bytes = ty.store_bytes() as u8;
                    output.vreg = self.vreg(if bank == GENERAL { general_class(bytes) } else { vector_class(bytes) });
                    operands.push(Operand::fixed(
                        if constraint.early_clobber { Role::EarlyDef } else { Role::Def },
                        output.vreg,
                        reg,
                    ));
                    here
                }
                Place::Register(bank, reg) => {
                    operands.push(Operand::fixed(Role::Use, self.input(constraint, value, bank), reg));
                    here
                }
                Place::Tied(number) => {
                    let tied = arguments.get(number).zip(outputs.get(number).map(|output: &Output| output.place));
                    let Some((&AsmArgument::Register { operand, .. }, Place::Register(bank, reg))) = tied else {
                        return Err(invalid(format_args!("operand {number} is no output in a register")));
                    };
                    let output = &mut operands[usize::from(operand)];
                    *output = if reg.is_some() {
                        Operand::fixed(Role::Def, output.vreg, reg)
                    } else {
                        Operand::tied(output.vreg, 0)
                    };
                    operands[usize::from(operand)].detail = operands.len() as u8;
                    operands.push(Operand::fixed(Role::Use, self.input(constraint, value, bank), reg));
                    here
                }
            });
            outputs.extend(is_output.then_some(output));
        }

        self.check_demand(&operands, clobbers, named)?;
        let machine = &mut *self.selection.machine;
        machine.frame.has_calls |= source.align_stack;
        let flags = InstFlags::STRICT | InstFlags::UNIQUE | InstFlags::FRAMED | InstFlags::CONSTRAINED;
        let (clobbers, imm) = (machine.clobber_set(clobbers), machine.assembly.len() as i64);
        machine.assembly.push(Assembly {
            template: source.template.clone(),
            intel_syntax: source.intel_syntax,
            arguments,
        });
        self.selection.emit(MInst { flags, clobbers, imm, ..MInst::new(pseudo::ASSEMBLY) }, &operands);
        self.take_outputs(outputs);
        Ok(())
    }

    /// A constant is best, then memory for what is there already, then a register.
    fn choose_place(&self, constraint: &AsmConstraint, value: Value, named: &mut RegSet) -> Result<Place, Error> {
        let (ty, is_input) = (constraint.ty, constraint.role == AsmRole::Input);
        let has =
            |letters: &str| constraint.codes.iter().any(|code| code.len() == 1 && letters.contains(code.as_str()));
        if is_input
            && !constraint.indirect
            && has("insIJKLMNOeZXg")
            && let Some(constant) = self.constant_argument(value)
        {
            return Ok(Place::Constant(constant));
        }
        if constraint.indirect && has("moVgX") {
            return Ok(Place::Memory);
        }
        let fits = |bank: RegSet| {
            if bank == GENERAL { (1..=8).contains(&ty.store_bytes()) } else { !ty.is_void() && ty != Type::F80 }
        };
        for code in &constraint.codes {
            let flag = code.strip_prefix("{@cc").and_then(|name| Cond::parse(name.strip_suffix('}')?));
            let place = match (code.as_str(), named_register(code), flag) {
                (_, _, Some(cond)) if !is_input => return Ok(Place::Flag(cond)),
                (_, Some(reg), _) if (GENERAL | VECTOR).contains(reg) => Place::Register(bank_of(reg), reg),
                ("r" | "q" | "l" | "g" | "p", ..) => Place::Register(GENERAL, Reg::NONE),
                ("x" | "v" | "Yi" | "Yt" | "Y2", ..) => Place::Register(VECTOR, Reg::NONE),
                ("X", ..) => Place::Register(if ty.is_scalar_int() { GENERAL } else { VECTOR }, Reg::NONE),
                ("Q" | "R", ..) => {
                    let choice = if code == "Q" { WITH_HIGH_BYTE } else { WITH_HIGH_BYTE | RSI | RDI };
                    let reg =
                        (choice - *named).first().ok_or_else(|| invalid("it needs more registers than there are"))?;
                    *named |= reg;
                    Place::Register(GENERAL, reg)
                }
                _ => match code.parse() {
                    Ok(number) if is_input => return Ok(Place::Tied(number)),
                    _ => continue,
                },
            };
            if matches!(place, Place::Register(bank, _) if fits(bank)) {
                return Ok(place);
            }
        }
        if is_input && has("moV") {
            return Ok(Place::Memory);
        }
        Err(Error::Unsupported(format!("the inline assembly constraint '{}' for this {ty}", constraint.codes.concat())))
    }

    fn constant_argument(&self, value: Value) -> Option<AsmArgument> {
        let inst = self.look(value);
        Some(match inst.op {
            Op::Const if inst.ty == Type::I1 => AsmArgument::Immediate(inst.imm as i64),
            Op::Const if inst.ty.is_scalar_int() => AsmArgument::Immediate(inst.ty.sign_extend(inst.imm)),
            Op::Global => AsmArgument::Symbol(Symbol::Global(GlobalId(inst.raw())), inst.imm as i64),
            Op::BlockAddress => AsmArgument::Symbol(Symbol::Block(GlobalId(inst.raw()), Label(inst.imm as u32)), 0),
            _ => return None,
        })
    }

    /// The address of a copy of `value`.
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
        self.change_bank(vreg, constraint.ty, constraint.ty.is_scalar_int(), bank == GENERAL)
    }

    fn change_bank(&mut self, vreg: VReg, ty: Type, is_general: bool, wants_general: bool) -> VReg {
        if is_general == wants_general {
            return vreg;
        }
        let opcode = if wants_general { Opcode::MOVD_MR } else { Opcode::MOVD_RM };
        self.machine(opcode, wide(Type::int(ty.total_bits().min(64) as u32)), &[vreg.into()])
    }

    fn check_demand(&mut self, operands: &[Operand], clobbers: RegSet, named: RegSet) -> Result<(), Error> {
        let registers = lowr_codegen::mir::RegisterFile { classes: CLASSES, ..Default::default() };
        let [general, vector] = [(GENERAL, GENERAL_BANK), (VECTOR, VECTOR_BANK)].map(|(regs, bank)| {
            let is_in_bank = |operand: &&Operand| {
                let pending = self.selection.pending_type(operand.vreg).map(class_of);
                registers.info(pending.unwrap_or_else(|| self.selection.machine.class(operand.vreg))).bank == bank
            };
            let free = operands.iter().filter(|operand| !operand.reg.is_some()).filter(is_in_bank);
            let count = |role: Role| free.clone().filter(|operand| operand.role == role).count();
            let late = count(Role::Def) + count(Role::TiedDef);
            ((named | clobbers) & regs).len() as usize + count(Role::EarlyDef) + count(Role::Use).max(late)
        });
        let fixed =
            |is_use: bool| operands.iter().filter(move |operand| operand.reg.is_some() && operand.is_use() == is_use);
        let is_repeated = |is_use: bool| {
            fixed(is_use).fold(RegSet::EMPTY, |regs, operand| regs | operand.reg).len() as usize
                != fixed(is_use).count()
        };
        if is_repeated(true) || is_repeated(false) {
            return Err(invalid("two inputs or two outputs name the same register"));
        }
        if vector > VECTOR.len() as usize || operands.len() > u8::MAX.into() {
            return Err(invalid("it needs more registers than there are"));
        }
        self.assembly_registers |= named;
        self.assembly_demand = self.assembly_demand.max(general);
        Ok(())
    }

    fn take_outputs(&mut self, mut outputs: Vec<Output>) {
        for output in &mut outputs {
            if let Place::Flag(cond) = output.place {
                let byte = self.build(instruction(Opcode::SET_M, Size::S8).with_test(cond.into()), &[], &[]);
                output.vreg = self.machine(Opcode::MOVZXB_RM, Type::I32, &[byte.into()]);
            }
        }
        for Output { place, vreg, ty, target, is_indirect } in outputs {
            if vreg.is_none() || target.is_none() {
                continue;
            }
            let vreg = self.change_bank(vreg, ty, !matches!(place, Place::Register(VECTOR, _)), ty.is_scalar_int());
            if is_indirect {
                let address = self.address(target);
                self.store_register(address, vreg, ty);
            } else {
                self.define_received(target, vreg, lowr_ir::ParamFlags::empty());
            }
        }
    }
}
