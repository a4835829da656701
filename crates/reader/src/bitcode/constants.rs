//! Blocks of constants, of the module or of a function.

use lowr_ir::{Address, GlobalId, Label, Span};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::stream::{Fields, Record, Stream, signed};
use super::types::TypeTable;
use super::{damaged, look_up, operators, undefined};
use crate::error::ensure;
use crate::llvm::{AssemblyFlags, Class, Context, Form, Operand, Operation, TypeId};
use crate::{Error, MAX_NESTING, Result};

const SET_TYPE: u32 = 1;
const NULL: u32 = 2;
const UNDEF: u32 = 3;
const INTEGER: u32 = 4;
const WIDE_INTEGER: u32 = 5;
const FLOAT: u32 = 6;
const AGGREGATE: u32 = 7;
const STRING: u32 = 8;
const C_STRING: u32 = 9;
const BINARY: u32 = 10;
const CAST: u32 = 11;
const OLD_GEP: u32 = 12;
const SELECT: u32 = 13;
const EXTRACT_ELEMENT: u32 = 14;
const INSERT_ELEMENT: u32 = 15;
const SHUFFLE: u32 = 16;
const COMPARE: u32 = 17;
const RESIZING_SHUFFLE: u32 = 19;
const OLD_INBOUNDS_GEP: u32 = 20;
const BLOCK_ADDRESS: u32 = 21;
const DATA: u32 = 22;
const OLD_INRANGE_GEP: u32 = 24;
const UNARY: u32 = 25;
const POISON: u32 = 26;
const LOCAL_EQUIVALENT: u32 = 27;
const UNTYPED_ASSEMBLY: u32 = 28;
const NO_CFI: u32 = 29;
const ASSEMBLY: u32 = 30;
const INRANGE_GEP: u32 = 31;
const GEP: u32 = 32;
const SIGNED_POINTER: u32 = 33;
const SIGNED_POINTER_WITH_SYMBOL: u32 = 34;

/// The labels of blocks. Those that the module's constants name, as jump tables do, get the lowest, without gaps.
/// Any other follows from the number of its block, so that all bodies agree on it without seeing each other.
#[derive(Default)]
pub struct Labels {
    listed: FxHashMap<(GlobalId, u32), Label>,
    counts: FxHashMap<GlobalId, u32>,
}

impl Labels {
    pub fn list(&mut self, function: GlobalId, block: u32) -> Label {
        *self.listed.entry((function, block)).or_insert_with(|| {
            let count = self.counts.entry(function).or_default();
            *count += 1;
            Label(*count - 1)
        })
    }

    pub fn get(&self, function: GlobalId, block: u32) -> Label {
        let unlisted = || Label(block.saturating_add(self.counts.get(&function).copied().unwrap_or(0)));
        self.listed.get(&(function, block)).copied().unwrap_or_else(unlisted)
    }
}

#[derive(Default)]
pub struct Buffers {
    /// The records that name other constants, which may come later: the value's number, the code and the fields.
    deferred: Vec<(usize, u32, Span)>,
    fields: Vec<u64>,
    /// A stack of the operands of the constants that are being made.
    operands: Vec<Operand>,
    bytes: Vec<u8>,
}

/// Appends the constants of a block to `values`. There, a deferred one is a `Form::Forward` until the block's end.
pub struct ConstantReader<'r> {
    pub types: &'r TypeTable,
    pub context: &'r mut Context,
    pub values: &'r mut Vec<Operand>,
    pub label: &'r mut dyn FnMut(GlobalId, u32) -> Label,
    pub buffers: &'r mut Buffers,
}

impl ConstantReader<'_> {
    pub fn read(mut self, mut stream: Stream, record: &mut Record) -> Result<()> {
        self.buffers.deferred.clear();
        self.buffers.fields.clear();
        self.buffers.operands.clear();
        let mut ty = TypeId::I32;
        while let Some(code) = stream.next_record(record)? {
            let mut fields = record.fields();
            let constant = match code {
                SET_TYPE => {
                    ty = self.types.next(&mut fields)?;
                    continue;
                }
                NULL => Operand::zero(ty),
                UNDEF | POISON => Operand::undef(ty),
                INTEGER => self.context.int(ty, signed(fields.next()?) as i64)?,
                WIDE_INTEGER => {
                    let words: SmallVec<[u64; 4]> = fields.0.iter().map(|&word| signed(word)).collect();
                    self.context.words(ty, &words, false)?
                }
                FLOAT if self.context.types.scalar(ty) == TypeId::X86_FP80 => {
                    let [high, low] = fields.array()?;
                    self.context.words(ty, &[high << 16 | low & 0xffff, high >> 48], false)?
                }
                FLOAT => self.context.words(ty, fields.0, false)?,
                STRING | C_STRING | DATA => self.data(ty, fields.0, code == C_STRING)?,
                ASSEMBLY | UNTYPED_ASSEMBLY => self.assembly(code, fields)?,
                _ => self.defer(ty, code, fields),
            };
            self.values.push(constant);
        }
        let fields = std::mem::take(&mut self.buffers.fields);
        for index in 0..self.buffers.deferred.len() {
            self.resolve(self.buffers.deferred[index].0 as u64, &fields, 0)?;
        }
        self.buffers.fields = fields;
        Ok(())
    }

    fn defer(&mut self, ty: TypeId, code: u32, fields: Fields) -> Operand {
        let fields = Span::append(&mut self.buffers.fields, fields.0.iter().copied());
        self.buffers.deferred.push((self.values.len(), code, fields));
        Operand { ty, form: Form::Forward, data: self.buffers.deferred.len() as u64 - 1 }
    }

    fn data(&mut self, ty: TypeId, elements: &[u64], is_terminated: bool) -> Result<Operand> {
        let (types, bytes) = (&self.context.types, &mut self.buffers.bytes);
        bytes.clear();
        match types[types.member(ty, 0)?.ty].value.bits() {
            8 => bytes.extend(elements.iter().map(|&element| element as u8)),
            16 => bytes.extend(elements.iter().flat_map(|&element| (element as u16).to_le_bytes())),
            32 => bytes.extend(elements.iter().flat_map(|&element| (element as u32).to_le_bytes())),
            _ => bytes.extend(elements.iter().flat_map(|element| element.to_le_bytes())),
        }
        bytes.extend(is_terminated.then_some(0));
        self.context.data(ty, bytes)
    }

    fn assembly(&mut self, code: u32, mut fields: Fields) -> Result<Operand> {
        fields.take((code == ASSEMBLY).into())?;
        let bits = fields.next()?;
        let flags = AssemblyFlags {
            side_effects: bits & 1 != 0,
            align_stack: bits & 2 != 0,
            intel_syntax: bits & 4 != 0,
            unwinds: bits & 8 != 0,
        };
        let mut text = || fields.next().and_then(|length| fields.take(length)).map(Fields::bytes);
        Ok(self.context.assembly(&text()?, &text()?, flags))
    }

    /// The constant `number`, which is made now if it was deferred. The bound on `depth` also ends cycles.
    fn resolve(&mut self, number: u64, pool: &[u64], depth: usize) -> Result<Operand> {
        let value = *look_up(self.values, number, "constant")?;
        if value.form != Form::Forward {
            return Ok(value);
        }
        ensure!(depth <= MAX_NESTING, "constants nest more than {MAX_NESTING} deep");
        let deferred = self.buffers.deferred.get(value.data as usize).filter(|&&(own, ..)| own as u64 == number);
        let &(_, code, fields) = deferred.ok_or_else(|| undefined("constant", number))?;
        let (recipe, numbers) = self.recipe(value.ty, code, Fields(&pool[fields.range()]))?;
        let start = self.buffers.operands.len();
        for &number in &numbers {
            let operand = self.resolve(number, pool, depth + 1)?;
            self.buffers.operands.push(operand);
        }
        let operands = &self.buffers.operands[start..];
        let constant = match recipe {
            Recipe::Aggregate => self.context.aggregate(value.ty, operands)?,
            Recipe::Expression(operation) => self.context.expression(operation, operands)?,
            Recipe::Same => operands[0],
            Recipe::LocalEquivalent => {
                self.context.address(value.ty, Address::LocalEquivalent(global(operands[0])?))?
            }
            Recipe::Block(block) => {
                let function = global(operands[0])?;
                self.context.address(value.ty, Address::Block(function, (self.label)(function, block)))?
            }
        };
        self.context.types.expect(constant.ty, value.ty)?;
        self.buffers.operands.truncate(start);
        self.values[number as usize] = constant;
        Ok(constant)
    }

    /// How a record's constant is made, and from which others.
    fn recipe(&self, ty: TypeId, code: u32, mut fields: Fields) -> Result<(Recipe, Numbers)> {
        let expression = |operation, numbers: &[u64]| Ok((Recipe::Expression(operation), numbers.into()));
        match (code, fields.0) {
            (AGGREGATE, numbers) => Ok((Recipe::Aggregate, numbers.into())),
            (NO_CFI, &[_, function]) => Ok((Recipe::Same, [function][..].into())),
            (LOCAL_EQUIVALENT, &[_, function]) => Ok((Recipe::LocalEquivalent, [function][..].into())),
            (BLOCK_ADDRESS, &[_, function, block]) => Ok((Recipe::Block(block as u32), [function][..].into())),
            (BINARY, &[operator, left, right, ..]) => {
                let is_float = self.context.types[ty].class == Class::Float;
                expression(operators::binary(operator, is_float)?.0, &[left, right])
            }
            (UNARY, &[operator, value, ..]) => expression(operators::unary(operator)?, &[value]),
            (CAST, &[operator, _, value, ..]) => expression(operators::cast(operator, ty)?.0, &[value]),
            (COMPARE, &[_, left, right, predicate]) => expression(operators::comparison(predicate)?, &[left, right]),
            (SELECT, numbers) => expression(Operation::Select, numbers),
            (EXTRACT_ELEMENT, &[_, vector, _, index]) => expression(Operation::ExtractElement, &[vector, index]),
            (INSERT_ELEMENT, &[vector, lane, _, index]) => expression(Operation::InsertElement, &[vector, lane, index]),
            (SHUFFLE, numbers) | (RESIZING_SHUFFLE, [_, numbers @ ..]) => expression(Operation::ShuffleVector, numbers),
            (OLD_GEP | OLD_INBOUNDS_GEP | OLD_INRANGE_GEP | INRANGE_GEP | GEP, _) => {
                let source = self.types.next(&mut fields)?;
                fields.take((!matches!(code, OLD_GEP | OLD_INBOUNDS_GEP)).into())?;
                if code == INRANGE_GEP {
                    fields.skip_ranges(1)?;
                }
                let numbers = fields.0.as_chunks().0.iter().map(|&[_, number]| number).collect();
                Ok((Recipe::Expression(Operation::GetElementPtr(source)), numbers))
            }
            (SIGNED_POINTER | SIGNED_POINTER_WITH_SYMBOL, _) => Err(Error::unsupported("ptrauth constants")),
            (..=GEP, _) => Err(damaged(format_args!("bad constant record {code}"))),
            _ => Err(Error::unsupported(format_args!("the constant record {code}"))),
        }
    }
}

type Numbers = SmallVec<[u64; 16]>;

enum Recipe {
    Aggregate,
    Expression(Operation),
    Same,
    LocalEquivalent,
    Block(u32),
}

fn global(operand: Operand) -> Result<GlobalId> {
    if operand.form == Form::Global { Ok(GlobalId(operand.data as u32)) } else { Err(damaged("expected a global")) }
}
