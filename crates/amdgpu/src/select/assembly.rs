//! What the constraints of inline assembly mean.

use lowr_codegen::Error;
use lowr_ir::{AsmConstraint, AsmRole, GlobalId, Inst, Op, Type, Value};
use lowr_output::Symbol;
use smallvec::SmallVec;

use super::Selector;
use crate::assembler::{Argument, named_register};
use crate::features::Features;
use crate::isa::{self, reg};
use crate::mir::{Bank, Mention, Node, NodeFlags, Operand, Part, Parts, RegSet, Role, Statement, pseudo};

#[derive(Clone, Copy)]
enum Place {
    Anywhere(Bank),
    /// The first register, and the dwords.
    Named(u16, usize),
    /// The number of an output.
    Tied(usize),
    Constant(Argument),
}

fn invalid(what: String) -> Error {
    Error::Invalid(format!("inline assembly: {what}"))
}

impl Selector<'_> {
    fn in_braces(&self, code: &str) -> Option<(u16, usize)> {
        let (first, dwords) = named_register(&self.chip, code.strip_prefix('{')?.strip_suffix('}')?)?;
        (dwords != 0).then_some((first, dwords as usize))
    }

    fn constant_for(&self, code: &str, value: Value) -> Option<Argument> {
        let inst = self.function[value];
        if inst.op == Op::Global && matches!(code, "i" | "X") {
            return Some(Argument::Symbol(Symbol::Global(GlobalId(inst.raw())), inst.ty.sign_extend(inst.imm)));
        }
        let bits =
            (inst.op == Op::Const && (!inst.ty.is_vector() || inst.ty.total_bits() == 32)).then_some(inst.imm)?;
        let number = if inst.ty == Type::I1 { bits as i64 } else { inst.ty.sign_extend(bits) };
        let is_inline = |bits, ty| self.chip.is_inline(bits, ty);
        let is_small = (-16..=64).contains(&number);
        let fits = match code {
            "i" | "n" | "X" => return Some(Argument::Immediate(number)),
            "I" => is_small,
            "J" => i16::try_from(number).is_ok(),
            "A" | "DA" if inst.ty.bits() == 16 => is_inline(bits, isa::Type::F16),
            "A" => is_inline(bits, if inst.ty.bits() == 64 { isa::Type::B64 } else { isa::Type::B32 }),
            "B" => i32::try_from(number).is_ok(),
            "C" => is_small || u32::try_from(bits).is_ok(),
            "DA" => is_inline(bits, isa::Type::B32) && is_inline(bits >> 32, isa::Type::B32),
            "DB" => true,
            _ => false,
        };
        fits.then_some(Argument::Immediate(if is_small { number } else { bits as i64 }))
    }

    fn place_for(&self, constraint: &AsmConstraint, value: Option<Value>) -> Result<Place, Error> {
        let (ty, has_agprs) = (constraint.ty, self.chip.has(Features::MAI));
        let codes = || constraint.codes.iter().map(|code| code.trim_start_matches('^'));
        let constant = codes().find_map(|code| self.constant_for(code, value?).map(Place::Constant));
        let is_divergent = value.is_some_and(|value| self.flow.is_divergent(value));
        let mut places = codes().filter_map(|code| match (code, self.in_braces(code)) {
            (_, Some((first, _))) if reg::is_agpr(first) && !has_agprs => None,
            (_, Some((first, dwords))) => {
                let width = ty.total_bits().div_ceil(32) as usize;
                // The first register may stand for a tuple, and vcc for a mask of either width.
                let is_loose = dwords == 1 && !(reg::SGPRS..reg::V0).contains(&first) || first == reg::VCC;
                let width = if ty == Type::I1 && first == reg::VCC { self.mask_width } else { width };
                let fits = usize::from(first % 256) + width <= if first < reg::SGPRS { reg::SGPRS.into() } else { 256 };
                (fits && (dwords == width || is_loose && (first != reg::VCC || width <= 2)))
                    .then_some(Place::Named(first, width))
            }
            ("s" | "r", _) => Some(Place::Anywhere(Bank::Scalar)),
            ("v" | "X", _) => Some(Place::Anywhere(Bank::Vector)),
            ("VA", _) if self.chip.has(Features::GFX90A) => Some(Place::Anywhere(Bank::Vector)),
            ("a", _) if has_agprs => Some(Place::Anywhere(Bank::Accumulator)),
            _ => code.parse().ok().filter(|_| value.is_some()).map(Place::Tied),
        });
        let first = places.next();
        let vector = places.find(|place| is_divergent && matches!(place, Place::Anywhere(Bank::Vector)));
        constant.or(vector).or(first).filter(|_| !constraint.indirect).ok_or_else(|| {
            invalid(format!(
                "the constraint '{}' does not take this {ty} on {}",
                constraint.codes.concat(),
                self.chip.name()
            ))
        })
    }

    pub(super) fn select_assembly(&mut self, inst: &Inst) -> Result<Parts, Error> {
        let assembly = &self.function.pools.assembly[inst.imm as usize];
        let (mut values, mut clobbered) = (self.function.operands(inst).iter().copied(), RegSet::default());
        let mut node = Node::new(pseudo::ASSEMBLY);
        let mut has_effect = assembly.side_effects;
        let mut given = SmallVec::<[(&AsmConstraint, Place, Parts); 8]>::new();
        for constraint in &assembly.constraints {
            match constraint.role {
                AsmRole::Clobber => {
                    has_effect |= constraint.codes.iter().any(|code| code == "{memory}");
                    let named = constraint.codes.iter().filter_map(|code| self.in_braces(code));
                    named.flat_map(|(first, dwords)| (first..).take(dwords)).for_each(|reg| clobbered.insert(reg));
                }
                AsmRole::Label => return Err(Error::Unsupported("inline assembly with labels on a GPU".into())),
                AsmRole::Output => given.push((constraint, self.place_for(constraint, None)?, Parts::default())),
                AsmRole::Input => {
                    let value = values.next().ok_or_else(|| invalid("an operand is missing".into()))?;
                    let place = self.place_for(constraint, Some(value))?;
                    let own = match place {
                        Place::Tied(output) => {
                            given.get(output).filter(|each| each.0.role == AsmRole::Output).map(|each| each.1)
                        }
                        _ => Some(place),
                    };
                    let own = own.ok_or_else(|| invalid("an input is tied to no output".into()))?;
                    given.push((constraint, place, self.assembly_input(value, own)));
                }
            }
        }

        let (mut operands, mut mentions) = (SmallVec::<[Operand; 8]>::new(), Vec::new());
        for &(constraint, place, parts) in &given {
            let own = if let Place::Tied(output) = place { given[output].1 } else { place };
            let is_input = constraint.role == AsmRole::Input;
            let width = if is_input { parts.len() } else { constraint.ty.total_bits().div_ceil(32) as usize };
            let (bank, parts) = match own {
                Place::Constant(argument) => {
                    mentions.push(Mention::Constant(argument));
                    continue;
                }
                Place::Named(first, _) if is_input => {
                    let is_glued = node.has(NodeFlags::GLUED);
                    node.flags |= NodeFlags::GLUED;
                    (Bank::of(first), self.put_in_fixed(first, parts, is_glued))
                }
                Place::Named(first, dwords) => (Bank::of(first), self.code.fixed(first, dwords)),
                Place::Anywhere(bank) => (bank, if is_input { parts } else { self.code.fresh(bank, width) }),
                Place::Tied(_) => unreachable!("no output is tied"),
            };
            if let Place::Tied(output) = place {
                let tied: &mut Operand = &mut operands[output];
                if tied.parts.len() != parts.len() || matches!(tied.role, Role::TiedDef(_)) {
                    return Err(invalid("an output must be tied to one input of its size".into()));
                }
                if let Place::Anywhere(_) = own {
                    let input = u8::try_from(operands.len()).map_err(|_| invalid("too many operands".into()))?;
                    operands[output].role = Role::TiedDef(input);
                }
            }
            let role = match () {
                _ if is_input => Role::Use,
                _ if constraint.early_clobber => Role::EarlyDef,
                _ => Role::Def,
            };
            mentions.push(Mention::Operand(operands.len()));
            operands.push(Operand { needs_register: is_input, ..Operand::new(role, bank, parts) });
        }

        let says = |word: &[u8]| assembly.template.windows(word.len()).any(|window| window == word);
        if has_effect {
            node = Node::ordered(pseudo::ASSEMBLY).with(node.flags);
            node.flags.set(NodeFlags::BARRIER, says(b"exec") || says(b"s_set") || says(b"_mode"));
        }
        if clobbered != RegSet::default() {
            node.clobbers = self.code.clobbers.len() as u32;
            self.code.clobbers.push(clobbered);
        }
        node.target = self.code.statements.len() as u32;
        self.code.statements.push(Statement { template: assembly.template.clone(), mentions });
        self.push(node.with(NodeFlags::PINNED), &operands);

        let outputs = operands.iter().zip(&given).take_while(|(operand, _)| !operand.is_use());
        let outputs: SmallVec<[(Parts, Place); 4]> = outputs
            .map(|(operand, &(_, place, _))| match place {
                Place::Named(..) => (self.take_from_fixed(operand.parts), place),
                _ => (operand.parts, place),
            })
            .collect();
        for result in self.function.results(self.root) {
            let (mut parts, place) = outputs[self.function[result].imm as usize];
            if self.function.ty(result) == Type::I1 && !matches!(place, Place::Named(reg::VCC, _)) {
                parts = self.low_bit_to_mask(self.code.part(parts, 0));
            }
            self.define(result, parts);
        }
        Ok(Parts::default())
    }

    /// An `i1` is a number, except in vcc.
    fn assembly_input(&mut self, value: Value, place: Place) -> Parts {
        let bank = match place {
            Place::Anywhere(bank) => bank,
            Place::Named(first, _) => Bank::of(first),
            _ => return Parts::default(),
        };
        let mut parts = self.parts(value);
        if self.function.ty(value) == Type::I1 && !matches!(place, Place::Named(reg::VCC, _)) {
            let number = self.mask_to_number(parts, Part::Const(1), false);
            parts = self.code.list([number]);
        }
        if bank == Bank::Scalar { self.in_bank(parts, bank) } else { parts }
    }
}
