//! The records of instructions.

use lowr_ir::{Block, CallFlags, Convention, Flags, GlobalId, Ordering, RmwOp};

use super::body::BodyReader;
use super::debug::{LOCATION, SAME_LOCATION, VALUE_RECORD};
use super::operators::{self, FlagKind};
use super::stream::{Fields, signed};
use super::{damaged, look_up};
use crate::body::{Builder, Call, MemoryAccess, PadClause};
use crate::llvm::{Class, Form, Intrinsic, Operand, Operation, TypeId};
use crate::{Error, Result};

const DECLARE_BLOCKS: u32 = 1;
pub const BINARY: u32 = 2;
pub const CAST: u32 = 3;
const EXTRACT_ELEMENT: u32 = 6;
const INSERT_ELEMENT: u32 = 7;
const SHUFFLE: u32 = 8;
const RETURN: u32 = 10;
pub const BRANCH: u32 = 11;
const SWITCH: u32 = 12;
const INVOKE: u32 = 13;
const UNREACHABLE: u32 = 15;
const PHI: u32 = 16;
const ALLOCA: u32 = 19;
pub const LOAD: u32 = 20;
const VA_ARG: u32 = 23;
const EXTRACT_VALUE: u32 = 26;
const INSERT_VALUE: u32 = 27;
pub const COMPARE: u32 = 28;
const SELECT: u32 = 29;
const INDIRECT_BRANCH: u32 = 31;
const CALL: u32 = 34;
const FENCE: u32 = 36;
const RESUME: u32 = 39;
const ATOMIC_LOAD: u32 = 41;
pub const GEP: u32 = 43;
pub const STORE: u32 = 44;
const ATOMIC_STORE: u32 = 45;
const COMPARE_EXCHANGE: u32 = 46;
const LANDING_PAD: u32 = 47;
const OPERAND_BUNDLE: u32 = 55;
const UNARY: u32 = 56;
const CALL_AND_BRANCH: u32 = 57;
const FREEZE: u32 = 58;
const ATOMIC_RMW: u32 = 59;
const BLOCK_ADDRESS_USERS: u32 = 60;
const LAST_DEBUG_RECORD: u32 = 66;

const UNSUPPORTED: [(u32, &str); 5] =
    [(48, "cleanupret"), (49, "catchret"), (50, "catchpad"), (51, "cleanuppad"), (52, "catchswitch")];

#[inline(always)]
pub fn block(field: u64) -> Block {
    Block(field as u32)
}

fn ordering(field: u64) -> Result<Ordering> {
    look_up(Ordering::ALL, field, "ordering").copied()
}

impl BodyReader<'_, '_> {
    #[inline(always)]
    pub fn record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        match code {
            SAME_LOCATION | LOCATION | VALUE_RECORD..=LAST_DEBUG_RECORD => self.debug_record(code, fields),
            BLOCK_ADDRESS_USERS => Ok(()),
            DECLARE_BLOCKS => self.declare_blocks(fields.next_u32()?),
            OPERAND_BUNDLE => fields.next().map(|tag| self.bundles.push(tag)),
            CALL => self.begin_instruction().and_then(|()| self.call(fields)),
            PHI => self.begin_instruction().and_then(|()| self.phi(fields)),
            ALLOCA => self.begin_instruction().and_then(|()| self.alloca(&mut fields)),
            _ => self.instruction(code, fields),
        }
    }

    #[inline(never)]
    fn instruction(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        self.begin_instruction()?;
        let fields = &mut fields;
        let result = match code {
            LOAD | ATOMIC_LOAD => self.operand(fields).and_then(|address| self.load(address, *fields, code != LOAD))?,
            STORE | ATOMIC_STORE => {
                let operands = [self.operand(fields)?, self.operand(fields)?];
                return self.store(operands, *fields, code != STORE);
            }
            BINARY => self.pair(fields).and_then(|operands| self.binary(operands, *fields))?,
            COMPARE => self.pair(fields).and_then(|operands| self.compare(operands, *fields))?,
            CAST => self.operand(fields).and_then(|value| self.cast(value, *fields))?,
            GEP => {
                let head = fields.array()?;
                self.tables.operands.clear();
                self.remaining_operands(fields)?;
                let operands = std::mem::take(&mut self.tables.operands);
                let result = self.element_address(head, &operands);
                self.tables.operands = operands;
                result?
            }
            BRANCH => return self.branch(fields),
            RETURN => {
                let value = if fields.is_empty() { Operand::VOID } else { self.operand(fields)? };
                return self.builder.ret(value);
            }
            UNREACHABLE => {
                self.builder.unreachable();
                return Ok(());
            }
            RESUME => return self.operand(fields).and_then(|exception| self.builder.resume(exception)),
            INVOKE => return self.invoke(fields),
            CALL_AND_BRANCH => return self.call_and_branch(fields),
            LANDING_PAD => self.landing_pad(fields)?,
            SWITCH => return self.switch(fields),
            INDIRECT_BRANCH => return self.indirect_branch(fields),
            FENCE => return self.builder.fence(ordering(fields.next()?)?, self.scope(fields.next()?)?),
            ATOMIC_RMW => self.atomic_rmw(fields)?,
            COMPARE_EXCHANGE => self.compare_exchange(fields)?,
            VA_ARG => {
                let list = self.typed_operand(fields)?;
                self.builder.va_arg(self.index.types.next(fields)?, list)?
            }
            FREEZE => self.operand(fields).and_then(|value| self.builder.freeze(value))?,
            EXTRACT_VALUE => self.operand(fields).and_then(|whole| self.builder.extract_value(whole, fields.0))?,
            INSERT_VALUE => {
                let (whole, member) = (self.operand(fields)?, self.operand(fields)?);
                self.builder.insert_value(whole, member, fields.0)?
            }
            _ => self.rare_operation(code, fields)?,
        };
        self.define(result)
    }

    fn rare_operation(&mut self, code: u32, fields: &mut Fields) -> Result<Operand> {
        let (operation, operands): (_, &[Operand]) = match code {
            UNARY => {
                let value = self.operand(fields)?;
                (operators::unary(fields.next()?)?, &[value])
            }
            SELECT => {
                let [yes, no] = self.pair(fields)?;
                (Operation::Select, &[self.operand(fields)?, yes, no])
            }
            EXTRACT_ELEMENT => (Operation::ExtractElement, &[self.operand(fields)?, self.operand(fields)?]),
            INSERT_ELEMENT => {
                let vector = self.operand(fields)?;
                let lane = self.builder.context().types.scalar(vector.ty);
                (Operation::InsertElement, &[vector, self.operand_of(fields, lane)?, self.operand(fields)?])
            }
            SHUFFLE => {
                let [first, second] = self.pair(fields)?;
                (Operation::ShuffleVector, &[first, second, self.operand(fields)?])
            }
            _ => {
                return Err(match UNSUPPORTED.iter().find(|&&(known, _)| known == code) {
                    Some((_, name)) => Error::unsupported(format_args!("the instruction {name}")),
                    None => Error::unsupported(format_args!("the instruction record {code}")),
                });
            }
        };
        self.fast_math(operation, fields.optional(), operands)
    }

    #[inline(never)]
    fn fast_math(&mut self, operation: Operation, flags: u64, operands: &[Operand]) -> Result<Operand> {
        self.builder.operation(operation, FlagKind::FastMath.decode(flags), operands)
    }

    /// Takes two operands of one type.
    #[inline(always)]
    fn pair(&mut self, fields: &mut Fields) -> Result<[Operand; 2]> {
        let first = self.operand(fields)?;
        Ok([first, self.operand_of(fields, first.ty)?])
    }

    /// Takes a type and then an operand.
    fn typed_operand(&mut self, fields: &mut Fields) -> Result<Operand> {
        let ty = self.index.types.next(fields)?;
        self.operand_of(fields, ty)
    }

    #[inline(always)]
    pub fn binary(&mut self, operands: [Operand; 2], mut fields: Fields) -> Result<Operand> {
        let is_float = self.builder.context().types[operands[0].ty].class == Class::Float;
        let (operation, kind) = operators::binary(fields.next()?, is_float)?;
        self.builder.operation(operation, kind.decode(fields.optional()), &operands)
    }

    #[inline(always)]
    pub fn compare(&mut self, operands: [Operand; 2], mut fields: Fields) -> Result<Operand> {
        match operators::comparison(fields.next()?)? {
            Operation::ICmp(condition) => self.builder.operation(Operation::ICmp(condition), Flags::empty(), &operands),
            float => self.fast_math(float, fields.optional(), &{ operands }),
        }
    }

    #[inline(always)]
    pub fn cast(&mut self, value: Operand, mut fields: Fields) -> Result<Operand> {
        let ty = self.index.types.next(&mut fields)?;
        let (operation, kind) = operators::cast(fields.next()?, ty)?;
        self.builder.operation(operation, kind.decode(fields.optional()), &[value])
    }

    #[inline(always)]
    pub fn element_address(&mut self, [flags, ty]: [u64; 2], operands: &[Operand]) -> Result<Operand> {
        let operation = Operation::GetElementPtr(self.index.types.get(ty)?);
        self.builder.operation(operation, operators::address_flags(flags), operands)
    }

    #[inline(always)]
    fn remaining_operands(&mut self, fields: &mut Fields) -> Result<()> {
        while !fields.is_empty() {
            let operand = self.operand(fields)?;
            self.tables.operands.push(operand);
        }
        Ok(())
    }

    fn branch(&mut self, fields: &mut Fields) -> Result<()> {
        let yes = block(fields.next()?);
        if fields.is_empty() {
            self.builder.jump(yes);
            return Ok(());
        }
        let (no, condition) = (block(fields.next()?), self.operand_of(fields, TypeId::I1)?);
        self.builder.branch(condition, yes, no)
    }

    fn switch(&mut self, fields: &mut Fields) -> Result<()> {
        let (selector, default) = (self.typed_operand(fields)?, block(fields.next()?));
        self.tables.pairs.clear();
        for &[case, target] in fields.0.as_chunks().0 {
            self.tables.pairs.push((*look_up(&self.tables.values, case, "constant")?, block(target)));
        }
        self.builder.switch(selector, default, &self.tables.pairs)
    }

    fn indirect_branch(&mut self, fields: &mut Fields) -> Result<()> {
        let (address, function) = (self.typed_operand(fields)?, self.builder.global());
        let labelled = |&target: &u64| (block(target), self.index.labels.get(function, target as u32));
        self.builder.indirect_branch(address, &fields.0.iter().map(labelled).collect::<Vec<_>>())
    }

    #[inline(never)]
    fn phi(&mut self, mut fields: Fields) -> Result<()> {
        let ty = self.index.types.next(&mut fields)?;
        self.tables.pairs.clear();
        // A field that is left over holds fast-math flags, which block parameters do not have.
        for &[distance, source] in fields.0.as_chunks().0 {
            let value = self.numbered(self.absolute(signed(distance)), ty)?;
            self.tables.pairs.push((value, block(source)));
        }
        let result = self.builder.phi(ty, &self.tables.pairs)?;
        self.define(result)
    }

    #[inline(never)]
    fn call(&mut self, mut fields: Fields) -> Result<()> {
        const TAIL: u64 = 1;
        const MUST_TAIL: u64 = 1 << 14;
        const STATES_TYPE: u64 = 1 << 15;
        const HAS_FLAGS: u64 = 1 << 17;
        let [attributes, bits] = fields.array()?;
        if bits & STATES_TYPE == 0 {
            return Err(damaged("a call does not state its type"));
        }
        let flags = if bits & HAS_FLAGS != 0 { FlagKind::FastMath.decode(fields.next()?) } else { Flags::empty() };
        let mut flow = CallFlags::empty();
        flow.set(CallFlags::TAIL, bits & (TAIL | MUST_TAIL) != 0);
        flow.set(CallFlags::MUST_TAIL, bits & MUST_TAIL != 0);
        self.call_then([attributes, bits >> 1], flow, &mut fields, |builder, call| {
            builder.call(&Call { flags, ..call })
        })
    }

    fn invoke(&mut self, fields: &mut Fields) -> Result<()> {
        let [attributes, convention, normal, unwind] = fields.array()?;
        self.call_then([attributes, convention], CallFlags::INVOKED, fields, |builder, call| {
            builder.invoke(&call, block(normal), block(unwind))
        })
    }

    fn call_and_branch(&mut self, fields: &mut Fields) -> Result<()> {
        let [attributes, bits, default, count] = fields.array()?;
        let targets: Vec<_> = fields.take(count)?.0.iter().copied().map(block).collect();
        self.call_then([attributes, bits >> 1], CallFlags::empty(), fields, |builder, call| {
            builder.call_and_branch(&call, block(default), &targets)
        })
    }

    /// Takes the type, the callee and the arguments, which end all kinds of call, and leaves the rest to `finish`.
    #[inline(always)]
    fn call_then(
        &mut self,
        [attributes, convention]: [u64; 2],
        flow: CallFlags,
        fields: &mut Fields,
        finish: impl FnOnce(&mut Builder, Call) -> Result<Operand>,
    ) -> Result<()> {
        let index = self.index;
        let (ty, callee) = (index.types.next(fields)?, self.operand(fields)?);
        self.arguments(ty, callee, fields)?;
        while let Some(tag) = self.bundles.pop() {
            self.builder.operand_bundle(callee, look_up(&index.bundle_tags, tag, "operand bundle")?)?;
        }
        let (convention, attributes) = (Convention(convention as u16 & 0x3ff), index.attributes.get(attributes)?.0);
        let (arguments, flags) = (&self.tables.operands, Flags::empty());
        let result = finish(&mut self.builder, Call { ty, callee, arguments, convention, flow, flags, attributes })?;
        if result.ty == TypeId::VOID { Ok(()) } else { self.define(result) }
    }

    fn landing_pad(&mut self, fields: &mut Fields) -> Result<Operand> {
        let (ty, [is_cleanup, count]) = (self.index.types.next(fields)?, fields.array()?);
        let clause = |_| {
            let clause = if fields.next()? == 0 { PadClause::Catch } else { PadClause::Filter };
            self.operand(fields).map(clause)
        };
        let clauses = (0..count).map(clause).collect::<Result<smallvec::SmallVec<[_; 4]>>>()?;
        self.builder.landing_pad(ty, is_cleanup != 0, &clauses)
    }

    #[inline(always)]
    fn arguments(&mut self, ty: TypeId, callee: Operand, fields: &mut Fields) -> Result<()> {
        let unit = self.builder.unit;
        let is_ignored = || {
            callee.form == Form::Global
                && matches!(unit.declaration(GlobalId(callee.data as u32)).intrinsic, Some(Intrinsic::Ignored))
        };
        if self.debug.is_some() && is_ignored() {
            self.debug_call(&unit.module[GlobalId(callee.data as u32)].name, *fields)?;
        }
        self.tables.operands.clear();
        for &param in unit.context.types.function(ty)?.1 {
            let argument = match param {
                TypeId::METADATA if is_ignored() => fields.next().map(|_| Operand::METADATA)?,
                TypeId::METADATA => self.metadata_operand(fields.next()?)?,
                TypeId::LABEL => return Err(Error::unsupported("labels as arguments")),
                _ => self.operand_of(fields, param)?,
            };
            self.tables.operands.push(argument);
        }
        self.remaining_operands(fields)
    }

    #[inline(always)]
    fn alloca(&mut self, fields: &mut Fields) -> Result<()> {
        const STATES_TYPE: u64 = 1 << 6;
        let (ty, count_type) = (self.index.types.next(fields)?, self.index.types.next(fields)?);
        let (count, bits) = (self.numbered(fields.next_u32()? as usize, count_type)?, fields.next()?);
        if bits & STATES_TYPE == 0 {
            return Err(damaged("an alloca does not state its type"));
        }
        let align = operators::align(bits & 31 | (bits >> 8 & 7) << 5)?;
        let result = self.builder.alloca(ty, count, align, fields.0.first().map(|&space| space as u32))?;
        self.define(result)
    }

    #[inline(always)]
    pub fn load(&mut self, address: Operand, mut fields: Fields, is_atomic: bool) -> Result<Operand> {
        let ty = self.index.types.next(&mut fields)?;
        self.builder.load(ty, address, self.access(&mut fields, is_atomic)?)
    }

    #[inline(always)]
    pub fn store(&mut self, [address, value]: [Operand; 2], mut fields: Fields, is_atomic: bool) -> Result<()> {
        self.builder.store(value, address, self.access(&mut fields, is_atomic)?)
    }

    fn scope(&self, field: u64) -> Result<u8> {
        look_up(&self.index.scopes, field, "synchronization scope").copied()
    }

    #[inline(always)]
    fn access(&self, fields: &mut Fields, is_atomic: bool) -> Result<MemoryAccess> {
        let [align, volatile] = fields.array()?;
        let mut access =
            MemoryAccess { align_log2: operators::align(align)?, volatile: volatile != 0, ..MemoryAccess::PLAIN };
        if is_atomic {
            (access.ordering, access.scope) = (ordering(fields.next()?)?, self.scope(fields.next()?)?);
        }
        Ok(access)
    }

    fn atomic_rmw(&mut self, fields: &mut Fields) -> Result<Operand> {
        let (address, value) = (self.operand(fields)?, self.operand(fields)?);
        let [operator, volatile, order, scope, align] = fields.array()?;
        let access = self.access(&mut Fields(&[align, volatile, order, scope]), true)?;
        self.builder.atomic_rmw(*look_up(RmwOp::ALL, operator, "atomic operator")?, address, value, access)
    }

    fn compare_exchange(&mut self, fields: &mut Fields) -> Result<Operand> {
        let (address, [expected, new]) = (self.operand(fields)?, self.pair(fields)?);
        let [volatile, success, scope, failure, _weak, align] = fields.array()?;
        let access = self.access(&mut Fields(&[align, volatile, success, scope]), true)?;
        self.builder.compare_exchange([address, expected, new], access, ordering(failure)?)
    }
}
