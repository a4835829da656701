//! Lays a constant out as bytes and relocations.

use lowr_ir::{DataRelocation, Initializer, Type};

use super::{Cast, Class, Context, Form, Node, Operand, Operation};
use crate::{Error, Result};

/// For all variables together, apart from the zeros that each ends with.
const MAX_BYTES: u64 = 1 << 32;

pub fn flatten(context: &Context, constant: Operand) -> Result<Initializer> {
    flatten_as(context, constant, false, 0)
}

/// A list such as `llvm.used` may name globals whose generic address is no constant. It leaves those out.
/// Earlier variables have `taken` bytes.
pub fn flatten_as(context: &Context, constant: Operand, is_list: bool, taken: u64) -> Result<Initializer> {
    let mut writer = Writer { context, is_list, taken, out: Initializer::default() };
    writer.write(constant, 0)?;
    Ok(writer.out)
}

struct Writer<'a> {
    context: &'a Context,
    is_list: bool,
    taken: u64,
    out: Initializer,
}

fn not_relocatable() -> Error {
    Error::unsupported("an initializer that is neither a number nor an address or difference plus an offset")
}

impl Writer<'_> {
    fn write(&mut self, constant: Operand, offset: u64) -> Result<()> {
        let context = self.context;
        let info = &context.types[constant.ty];
        if constant.form == Form::Undef || constant.as_bits() == Some(0) {
            return Ok(());
        }
        if let Some(symbol) = context.symbol(constant) {
            let size = info.value.store_bytes();
            if !matches!(info.value.bits(), 8 | 16 | 32 | 64) {
                return Err(not_relocatable());
            }
            let (target, minus, addend) = (symbol.target, symbol.minus, symbol.addend);
            self.out.relocations.push(DataRelocation { offset, size: size as u8, target, minus, addend });
            return self.room(offset, size).map(drop);
        }
        match context.node(constant) {
            Some(Node::Bytes(bytes)) => self.put(offset, context.bytes_at(bytes)),
            Some(Node::Expression { operation, operands, .. }) => {
                let source = context.operands_at(operands)[0];
                let keeps_bits = matches!(
                    operation,
                    Operation::Cast(Cast::Bitcast | Cast::PtrToInt | Cast::IntToPtr | Cast::AddressSpace, _)
                );
                let from = context.types[source.ty].value;
                let fits = from.total_bits() == info.value.total_bits()
                    || !from.is_vector() && from.bits() < info.value.bits();
                let widens_space = matches!(operation, Operation::Cast(Cast::AddressSpace, _)) && from != info.value;
                if widens_space && self.is_list {
                    return Ok(());
                }
                if keeps_bits && fits && !widens_space { self.write(source, offset) } else { Err(not_relocatable()) }
            }
            _ if info.value.is_vector() && !info.value.bits().is_multiple_of(8) => {
                self.pack_lanes(constant, info.value, offset)
            }
            _ if info.value.is_vector() || info.class == Class::Aggregate => {
                for index in 0..context.types.member_count(constant.ty)? {
                    let element = context.element(constant, index)?.ok_or_else(not_relocatable)?;
                    self.write(element, offset + context.types.member(constant.ty, index)?.offset)?;
                }
                Ok(())
            }
            _ => {
                let bytes = constant.as_bits().ok_or_else(not_relocatable)?.to_le_bytes();
                self.put(offset, &bytes[..info.value.store_bytes().min(8) as usize])
            }
        }
    }

    /// Writes a vector whose lanes do not fill whole bytes.
    fn pack_lanes(&mut self, vector: Operand, ty: Type, offset: u64) -> Result<()> {
        let context = self.context;
        let bytes = self.room(offset, ty.store_bytes())?;
        let (bits, mut words) = (ty.bits() as usize, Vec::new());
        for index in 0..ty.lanes() as usize {
            let lane = context.element(vector, index as u64)?.ok_or_else(not_relocatable)?;
            words.clear();
            if context.append_words(lane, &mut words) {
                for (bit, place) in (index * bits..).take(bits).enumerate() {
                    bytes[place / 8] |= ((words[bit / 64] >> (bit % 64) & 1) as u8) << (place % 8);
                }
            } else if lane.form != Form::Undef {
                return Err(not_relocatable());
            }
        }
        Ok(())
    }

    fn put(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.room(offset, bytes.len() as u64).map(|room| room.copy_from_slice(bytes))
    }

    /// Constants are written in order, so this only ever grows the bytes.
    fn room(&mut self, offset: u64, size: u64) -> Result<&mut [u8]> {
        if offset.saturating_add(size) > MAX_BYTES - self.taken {
            return Err(Error::new("initializers exceed the limit of 4 GiB"));
        }
        let more = ((offset + size) as usize).saturating_sub(self.out.bytes.len());
        self.out.bytes.try_reserve(more).map_err(|_| Error::new("out of memory for an initializer"))?;
        self.out.bytes.resize((offset + size) as usize, 0);
        Ok(&mut self.out.bytes[offset as usize..])
    }
}
