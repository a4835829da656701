//! Gives the operands of inline assembly the places that their constraints ask for.

use lowr_ir::{AsmConstraint, AsmRole, InlineAsm, Inst, Op, Type, Value};

use super::{Selection, Selector};
use crate::Error;
use crate::mir::{AsmArgument, Assembly, Class, InstFlags, MInst, Operand, Reg, RegSet, Role, VReg};

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Any register of the bank, or the given one.
    Register(RegSet, Reg),
    /// A general register that the allocator does not have.
    Reserved(Reg),
    /// That of the output with this number.
    Tied(usize),
    Memory,
    Constant(AsmArgument),
    /// A condition of the target's flags.
    Flag(u8),
    /// At this depth of a stack of registers, or below all that state one.
    Stack(Option<u8>),
}

/// What is to be done with an output once the assembly has run.
pub struct Output {
    pub place: Place,
    pub vreg: VReg,
    pub ty: Type,
    /// The `Result`, or the address to store it at.
    target: Value,
    is_indirect: bool,
}

/// An input in a `Place::Stack`.
pub struct Stacked {
    pub depth: Option<u8>,
    pub value: Value,
    /// Indexes the arguments of the template.
    pub argument: usize,
}

/// What a function's inline assembly asks of its general registers.
#[derive(Default)]
pub(super) struct Demand {
    named: RegSet,
    /// The most that one statement needs.
    general: usize,
}

pub fn invalid(what: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("inline assembly: {what}"))
}

pub fn too_few_registers() -> Error {
    invalid("it needs more registers than there are")
}

/// What a target's constraints mean.
pub trait Constraints<'a>: Selector<'a> {
    const OPCODE: u16;
    const GENERAL: RegSet;
    /// The letters that allow a constant, and those that allow only memory.
    const CONSTANT_LETTERS: &'static str;
    const MEMORY_LETTERS: &'static str;

    /// The register that a code names, if writing to it matters to the allocator or to the frame.
    fn named_register(code: &str) -> Option<Reg>;

    /// The place for one alternative of a constraint, if it can hold the value. It may add to the `named` registers.
    fn place_for(&self, code: &str, constraint: &AsmConstraint, named: &mut RegSet) -> Result<Option<Place>, Error>;

    /// Whether the constant letter `code` allows `constant`.
    fn allows(_code: &str, _constant: AsmArgument) -> bool {
        true
    }

    fn class_in(&self, bank: RegSet, ty: Type) -> Class;

    /// The address of a copy of `value`.
    fn in_memory(&mut self, value: Value) -> VReg;

    /// `value`, or what it points to for an indirect constraint, in a register of `bank`.
    fn input(&mut self, constraint: &AsmConstraint, value: Value, bank: RegSet) -> VReg;

    /// Defines `target`, or stores at it, from a register of `bank`.
    fn output(&mut self, vreg: VReg, ty: Type, bank: RegSet, target: Value, is_indirect: bool);

    fn read_flag(&mut self, _condition: u8) -> VReg {
        unreachable!("the target gives no such place")
    }

    /// Pushes the inputs, and names their registers among the `arguments`, where the `outputs` come first.
    fn fill_stack(
        &mut self,
        _inputs: &mut [Stacked],
        _outputs: &[Output],
        _arguments: &mut [AsmArgument],
    ) -> Result<(), Error> {
        Ok(())
    }

    /// Gives the outputs in a `Place::Stack` their values, and leaves the stack empty.
    fn empty_stack(&mut self, _source: &InlineAsm, _inputs: &[Stacked], _outputs: &mut [Output]) -> Result<(), Error> {
        Ok(())
    }
}

pub fn inline_assembly<'a, C: Constraints<'a>>(cx: &mut C, root: &Inst) -> Result<(), Error> {
    let Selection { function, root: statement, .. } = *cx.selection();
    let source = &function.pools.assembly[root.imm as usize];
    let registers = |constraints: &[&AsmConstraint]| {
        let codes = constraints.iter().flat_map(|constraint| &constraint.codes);
        codes.filter_map(|code| C::named_register(code)).fold(RegSet::EMPTY, |regs, reg| regs | reg)
    };
    let (clobbers, constraints): (Vec<_>, Vec<_>) =
        source.constraints.iter().partition(|each| each.role == AsmRole::Clobber);
    let clobbers = registers(&clobbers);
    let mut named = clobbers | registers(&constraints);

    let (mut inputs, mut result_number) = (function.operands(root).iter().copied(), 0);
    let (mut operands, mut arguments, mut outputs) = (Vec::<(Operand, RegSet)>::new(), Vec::new(), Vec::new());
    let mut stacked = Vec::new();
    for constraint in constraints {
        if constraint.role == AsmRole::Label {
            arguments.push(AsmArgument::Label);
            continue;
        }
        let is_output = constraint.role == AsmRole::Output;
        let value = if is_output && !constraint.indirect {
            result_number += 1;
            function.results(statement).find(|&result| function[result].imm + 1 == result_number)
        } else {
            inputs.next()
        };
        let (value, ty, operand) = (value.unwrap_or(Value::NONE), constraint.ty, operands.len() as u8);
        let mut place = choose_place(cx, constraint, value, &mut named)?;
        let mut here = AsmArgument::Register { operand, bytes: ty.store_bytes().next_power_of_two() as u8 };
        if let Place::Reserved(reg) = place {
            (place, here) = (Place::Register(C::GENERAL, Reg::NONE), AsmArgument::Reserved { operand, reg });
        }
        if let Place::Tied(number) = place
            && let Some(&Output { place: stack @ Place::Stack(_), .. }) = outputs.get(number)
        {
            place = stack;
        }
        let mut output = Output { place, vreg: VReg::NONE, ty, target: value, is_indirect: constraint.indirect };
        arguments.push(match place {
            Place::Constant(argument) => argument,
            Place::Stack(depth) => {
                stacked.extend((!is_output).then_some(Stacked { depth, value, argument: arguments.len() }));
                AsmArgument::Immediate(0)
            }
            Place::Flag(_) | Place::Reserved(_) => AsmArgument::Immediate(0),
            Place::Memory => {
                let address = if constraint.indirect { cx.reg(value) } else { cx.in_memory(value) };
                operands.push((Operand::new(Role::Use, address), C::GENERAL));
                AsmArgument::Memory { operand }
            }
            Place::Register(bank, reg) if is_output => {
                let class = cx.class_in(bank, ty);
                output.vreg = cx.selection().machine.create_vreg(class);
                let role = if constraint.early_clobber { Role::EarlyDef } else { Role::Def };
                operands.push((Operand::fixed(role, output.vreg, reg), bank));
                here
            }
            Place::Register(bank, reg) => {
                operands.push((Operand::fixed(Role::Use, cx.input(constraint, value, bank), reg), bank));
                here
            }
            Place::Tied(number) => {
                let tied = arguments.get(number).zip(outputs.get(number).map(|output: &Output| output.place));
                let Some((
                    &(AsmArgument::Register { operand: index, .. } | AsmArgument::Reserved { operand: index, .. }),
                    Place::Register(bank, reg),
                )) = tied
                else {
                    return Err(invalid(format_args!("operand {number} is no output in a register")));
                };
                let (output, _) = &mut operands[usize::from(index)];
                *output =
                    Operand { role: if reg.is_some() { Role::Def } else { Role::TiedDef }, detail: operand, ..*output };
                operands.push((Operand::fixed(Role::Use, cx.input(constraint, value, bank), reg), bank));
                if let AsmArgument::Reserved { reg, .. } = arguments[number] {
                    AsmArgument::Reserved { operand, reg }
                } else {
                    here
                }
            }
        });
        outputs.extend(is_output.then_some(output));
    }

    cx.fill_stack(&mut stacked, &outputs, &mut arguments)?;
    let selection = cx.selection();
    selection.demand.add(&operands, named, C::GENERAL)?;
    selection.machine.frame.has_calls |= source.align_stack;
    let flags = InstFlags::STRICT | InstFlags::UNIQUE | InstFlags::FRAMED | InstFlags::CONSTRAINED;
    let (clobbers, imm) = (selection.machine.clobber_set(clobbers), selection.machine.assembly.len() as i64);
    selection.machine.assembly.push(Assembly {
        template: source.template.clone(),
        intel_syntax: source.intel_syntax,
        arguments,
    });
    let operands: Vec<Operand> = operands.iter().map(|&(operand, _)| operand).collect();
    selection.emit(MInst { flags, clobbers, imm, ..MInst::new(C::OPCODE) }, &operands);
    take_outputs(cx, source, &stacked, outputs)
}

/// A constant is best, then memory for what is there already, then a register.
fn choose_place<'a, C: Constraints<'a>>(
    cx: &mut C,
    constraint: &AsmConstraint,
    value: Value,
    named: &mut RegSet,
) -> Result<Place, Error> {
    let is_input = constraint.role == AsmRole::Input;
    let among = |letters: &'static str| {
        constraint.codes.iter().filter(move |code| code.len() == 1 && letters.contains(code.as_str()))
    };
    if is_input
        && !constraint.indirect
        && let Some(constant) = cx.selection().constant_argument(value)
        && among(C::CONSTANT_LETTERS).any(|code| C::allows(code, constant))
    {
        return Ok(Place::Constant(constant));
    }
    let allows_memory = among(C::MEMORY_LETTERS).next().is_some();
    if constraint.indirect && (allows_memory || among("gX").next().is_some()) {
        return Ok(Place::Memory);
    }
    for code in &constraint.codes {
        let tied = code.parse().ok().filter(|_| is_input).map(Place::Tied);
        if let Some(place) = cx.place_for(code, constraint, named)?.or(tied) {
            return Ok(place);
        }
    }
    if is_input && allows_memory {
        return Ok(Place::Memory);
    }
    let (codes, ty) = (constraint.codes.concat(), constraint.ty);
    Err(Error::Unsupported(format!("the inline assembly constraint '{codes}' for this {ty}")))
}

/// The flags are read first, since other code may change them.
fn take_outputs<'a, C: Constraints<'a>>(
    cx: &mut C,
    source: &InlineAsm,
    stacked: &[Stacked],
    mut outputs: Vec<Output>,
) -> Result<(), Error> {
    for output in &mut outputs {
        if let Place::Flag(condition) = output.place {
            output.vreg = cx.read_flag(condition);
        }
    }
    cx.empty_stack(source, stacked, &mut outputs)?;
    for Output { place, vreg, ty, target, is_indirect } in outputs {
        let bank = match place {
            Place::Register(bank, _) => bank,
            Place::Stack(_) => RegSet::EMPTY,
            _ => C::GENERAL,
        };
        if vreg.is_some() && target.is_some() {
            cx.output(vreg, ty, bank, target, is_indirect);
        }
    }
    Ok(())
}

impl Demand {
    /// Each of `operands` comes with its bank.
    fn add(&mut self, operands: &[(Operand, RegSet)], named: RegSet, general: RegSet) -> Result<(), Error> {
        let needed = |bank: RegSet| {
            let free = operands.iter().filter(|(operand, own)| !operand.reg.is_some() && !(*own & bank).is_empty());
            let count = |role: Role| free.clone().filter(|(operand, _)| operand.role == role).count();
            let late = count(Role::Def) + count(Role::TiedDef);
            (named & bank).len() as usize + count(Role::EarlyDef) + count(Role::Use).max(late)
        };
        let is_repeated = |is_use: bool| {
            let fixed = operands.iter().filter(|(operand, _)| operand.reg.is_some() && operand.is_use() == is_use);
            fixed.clone().fold(RegSet::EMPTY, |regs, (operand, _)| regs | operand.reg).len() as usize != fixed.count()
        };
        if operands.len() > u8::MAX.into() || operands.iter().any(|&(_, bank)| needed(bank) > bank.len() as usize) {
            return Err(too_few_registers());
        }
        if is_repeated(true) || is_repeated(false) {
            return Err(invalid("two inputs or two outputs name the same register"));
        }
        (self.named, self.general) = (self.named | named, self.general.max(needed(general)));
        Ok(())
    }
}

impl Selection<'_> {
    fn constant_argument(&mut self, value: Value) -> Option<AsmArgument> {
        let inst = &self.function[value];
        match inst.op {
            Op::Const if inst.ty == Type::I1 => Some(AsmArgument::Immediate(inst.imm as i64)),
            Op::Const if inst.ty.is_scalar_int() => Some(AsmArgument::Immediate(inst.ty.sign_extend(inst.imm))),
            _ => self.symbol(value).map(|(symbol, offset)| AsmArgument::Symbol(symbol, offset)),
        }
    }

    /// Checks that inline assembly can do without the registers that the frame has `reserved` of the `general` ones.
    pub fn check_assembly(&self, general: RegSet, reserved: RegSet) -> Result<(), Error> {
        if self.machine.frame.has_frame_pointer && !(self.demand.named & reserved).is_empty() {
            return Err(Error::Unsupported("inline assembly that uses a register which the frame needs".into()));
        }
        if self.demand.general > (general - (reserved - self.demand.named)).len() as usize {
            return Err(too_few_registers());
        }
        Ok(())
    }
}
