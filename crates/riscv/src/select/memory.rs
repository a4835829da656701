//! Loads and stores. One that may be misaligned goes piece by piece, unless the processor is fast at those.

use lowr_codegen::mir::{Anchor, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{GlobalId, Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::address::Address;
use super::{Arg, Form, Selector};
use crate::features::Features;
use crate::isa::Opcode;

impl Selector<'_> {
    /// The most bytes that one instruction may move for `access`, which is to `address`.
    #[inline]
    fn piece_bytes(&self, access: &Inst, address: Value, bytes: u32) -> u32 {
        if access.align() >= bytes.into() || self.has(Features::UNALIGNED_SCALAR) {
            return bytes;
        }
        let inst = self.look(address);
        let start_log2 = match inst.op {
            Op::Slot => self.selection.machine.slots[inst.raw() as usize].align_log2,
            Op::Global => self.known_align_log2(GlobalId(inst.raw())),
            _ => 0,
        };
        bytes.min(1 << access.aux.max(start_log2.min(inst.imm.trailing_zeros() as u8)).min(3))
    }

    #[inline]
    pub(super) fn load(&mut self, root: &Inst) -> VReg {
        let (address, bytes) = (self.address(root.args[0]), root.ty.store_bytes() as u32);
        let (piece, form) = (self.piece_bytes(root, root.args[0], bytes), self.forms.natural(self.selection.root));
        if piece == bytes {
            return self.load_from(address, root.ty, form);
        }
        let address = self.shareable(address);
        if bytes > self.abi.word_bytes() {
            let upper = self.beyond(address, 4);
            let halves = [address, upper].map(|half| self.load_pieces(half, 4, piece, form));
            return self.join_double(halves);
        }
        let bits = self.load_pieces(address, bytes, piece, form);
        self.change_bank(bits, root.ty.as_int(), root.ty)
    }

    #[inline]
    pub(super) fn load_from(&mut self, address: Address, ty: Type, form: Form) -> VReg {
        if ty.is_vector() {
            return self.load_whole_vector(address, ty);
        }
        let bytes = ty.store_bytes() as u32;
        if ty.is_float() && (bytes > 2 || self.moves_halves()) {
            return self.op(Opcode::float_accesses(bytes)[0], address, 0);
        }
        let is_signed = form == Form::SIGN || form.is_empty() && bytes >= 4 || bytes == self.abi.word_bytes();
        let bits = self.op(Opcode::load(bytes, is_signed), address, 0);
        match ty {
            Type::I1 => self.op(Opcode::ANDI, bits, 1),
            _ => self.change_bank(bits, ty.as_int(), ty),
        }
    }

    /// An address to which small offsets can be added for nothing.
    fn shareable(&mut self, address: Address) -> Address {
        let is_fit = !matches!(address.anchor, Anchor::Symbol(_)) && address.offset < 2040;
        if is_fit { address } else { Address::at(self.address_in_register(address), 0) }
    }

    fn load_pieces(&mut self, address: Address, bytes: u32, piece: u32, form: Form) -> VReg {
        let mut whole = VReg::NONE;
        for offset in (0..bytes).step_by(piece as usize) {
            let (at, is_top) = (self.beyond(address, offset), offset + piece == bytes);
            let part = self.load_from(at, Type::int(8 * piece), if is_top { form } else { Form::ZERO });
            whole = if offset == 0 {
                part
            } else {
                let raised = self.op(Opcode::SLLI, part, i64::from(8 * offset));
                self.op(Opcode::OR, raised, whole)
            };
        }
        whole
    }

    /// The size of the pieces of a misaligned load that the root may do itself, so that they need not be joined.
    fn pieces_of_load(&self, value: Value) -> Option<u32> {
        let load = self.selection.is_foldable_load(value).then(|| self.look(value))?;
        let bytes = load.ty.store_bytes() as u32;
        Some(self.piece_bytes(load, load.args[0], bytes)).filter(|&piece| piece < bytes)
    }

    fn shareable_source(&mut self, load: Value) -> Address {
        let address = self.address(self.look(load).args[0]);
        self.shareable(address)
    }

    fn load_piece(&mut self, address: Address, offset: u32, piece: u32) -> VReg {
        let at = self.beyond(address, offset);
        self.load_from(at, Type::int(8 * piece), Form::empty())
    }

    /// What is zero just if two misaligned loads give the same.
    pub(super) fn compare_pieces(&mut self, loads: [Value; 2]) -> Option<VReg> {
        let piece = self.pieces_of_load(loads[0]).filter(|&piece| self.pieces_of_load(loads[1]) == Some(piece))?;
        let (bytes, sources) = (self.ty(loads[0]).store_bytes() as u32, loads.map(|load| self.shareable_source(load)));
        (0..bytes).step_by(piece as usize).fold(None, |before, offset| {
            let [one, other] = sources.map(|source| self.load_piece(source, offset, piece));
            let difference = self.op(Opcode::XOR, one, other);
            Some(before.map_or(difference, |before: VReg| self.op(Opcode::OR, before, difference)))
        })
    }

    #[inline]
    pub(super) fn store(&mut self, root: &Inst) {
        let (mut value, address) = (root.args[0], self.address(root.args[1]));
        // The bits can be stored from the bank that they are in.
        if let &Inst { op: Op::Bitcast, args: [source, ..], ty, .. } = self.look(value)
            && !self.ty(source).is_vector()
            && ty.bits() > 16
        {
            value = source;
        }
        let (inst, bytes) = (self.look(value), self.ty(value).store_bytes() as u32);
        let (source, ty) = match inst.op {
            Op::Const if inst.ty.is_float() && bytes <= self.abi.word_bytes() => {
                (Arg::Immediate(inst.ty.sign_extend(inst.imm)), inst.ty.as_int())
            }
            _ => (value.into(), inst.ty),
        };
        let piece = self.piece_bytes(root, root.args[1], bytes);
        if piece == bytes {
            return self.store_to(address, source, ty);
        }
        let address = self.shareable(address);
        if self.pieces_of_load(value) == Some(piece) {
            let from = self.shareable_source(value);
            let offsets = (0..bytes).step_by(piece as usize);
            // The two places may overlap.
            let parts: SmallVec<[VReg; 8]> =
                offsets.clone().map(|offset| self.load_piece(from, offset, piece)).collect();
            for (offset, part) in offsets.zip(parts) {
                let at = self.beyond(address, offset);
                self.op(Opcode::store(piece), part, at);
            }
            return;
        }
        if bytes > self.abi.word_bytes() {
            let ([low, high], upper) = (self.split_double(value), self.beyond(address, 4));
            self.store_pieces(address, low.into(), 4, piece);
            return self.store_pieces(upper, high.into(), 4, piece);
        }
        let bits = self.as_bits(source, ty);
        self.store_pieces(address, bits, bytes, piece);
    }

    fn as_bits(&mut self, source: Arg, ty: Type) -> Arg {
        if !ty.is_float() {
            return source;
        }
        let float = self.in_register(source);
        self.change_bank(float, ty, ty.as_int()).into()
    }

    #[inline]
    pub(super) fn store_to(&mut self, address: Address, source: Arg, ty: Type) {
        if ty.is_vector() {
            let vreg = self.in_register(source);
            return self.store_whole_vector(address, vreg, ty);
        }
        let bytes = ty.store_bytes() as u32;
        if ty.is_float() && (bytes > 2 || self.moves_halves()) {
            self.op(Opcode::float_accesses(bytes)[1], source, address);
        } else {
            let bits = self.as_bits(source, ty);
            self.op(Opcode::store(bytes), bits, address);
        }
    }

    fn store_pieces(&mut self, address: Address, bits: Arg, bytes: u32, piece: u32) {
        for offset in (0..bytes).step_by(piece as usize) {
            let part = match self.number(bits) {
                Some(number) => Type::int(8 * piece).sign_extend((number >> (8 * offset)) as u64).into(),
                None if offset == 0 => bits,
                None => self.op(Opcode::SRLI, bits, i64::from(8 * offset)).into(),
            };
            let at = self.beyond(address, offset);
            self.op(Opcode::store(piece), part, at);
        }
    }

    pub(super) fn prefetch(&mut self, root: &Inst) {
        if self.has(Features::ZICBOP) {
            let kind = if root.imm & 8 == 0 { 0 } else { 1 + (root.imm >> 2 & 1) as u32 };
            self.op(Opcode::PREFETCH_I.plus(kind), root.args[0], 0);
        }
    }
}
