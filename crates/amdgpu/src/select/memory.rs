//! Plain loads and stores. Whole dwords wait as pseudo instructions, for `access.rs`.

use lowr_codegen::Error;
use lowr_ir::{Flags, Inst};

use super::Selector;
use super::address::{Address, Path};
use super::words::{Logic, Shift};
use crate::abi::space;
use crate::features::Features;
use crate::flow::is_scalar_load;
use crate::isa::op;
use crate::mir::{Bank, Known, Memory, Node, NodeFlags, Operand, Part, Parts, Role, Spaces, piece, pseudo};

macro_rules! by_path {
    ($($flat:ident $global:ident $scratch:ident $buffer:ident $lds:ident;)*) => {
        [$([op::$flat, op::$global, op::$scratch, op::$buffer, op::$buffer, op::$lds]),*]
    };
}

/// By the size of 1 or 2 bytes, and by `Path`. Then the same with a sign, or for the high half of a part.
pub const NARROW_LOADS: [[u16; 6]; 4] = by_path! {
    FLAT_LOAD_U8 GLOBAL_LOAD_U8 SCRATCH_LOAD_U8 BUFFER_LOAD_U8 DS_LOAD_U8;
    FLAT_LOAD_U16 GLOBAL_LOAD_U16 SCRATCH_LOAD_U16 BUFFER_LOAD_U16 DS_LOAD_U16;
    FLAT_LOAD_I8 GLOBAL_LOAD_I8 SCRATCH_LOAD_I8 BUFFER_LOAD_I8 DS_LOAD_I8;
    FLAT_LOAD_I16 GLOBAL_LOAD_I16 SCRATCH_LOAD_I16 BUFFER_LOAD_I16 DS_LOAD_I16;
};
const NARROW_STORES: [[u16; 6]; 4] = by_path! {
    FLAT_STORE_B8 GLOBAL_STORE_B8 SCRATCH_STORE_B8 BUFFER_STORE_B8 DS_STORE_B8;
    FLAT_STORE_B16 GLOBAL_STORE_B16 SCRATCH_STORE_B16 BUFFER_STORE_B16 DS_STORE_B16;
    FLAT_STORE_D16_HI_B8 GLOBAL_STORE_D16_HI_B8 SCRATCH_STORE_D16_HI_B8 BUFFER_STORE_D16_HI_B8 DS_STORE_B8_D16_HI;
    FLAT_STORE_D16_HI_B16 GLOBAL_STORE_D16_HI_B16 SCRATCH_STORE_D16_HI_B16 BUFFER_STORE_D16_HI_B16 DS_STORE_B16_D16_HI;
};
/// By the number of dwords.
pub const LOADS: [[u16; 6]; 4] = by_path! {
    FLAT_LOAD_B32 GLOBAL_LOAD_B32 SCRATCH_LOAD_B32 BUFFER_LOAD_B32 DS_LOAD_B32;
    FLAT_LOAD_B64 GLOBAL_LOAD_B64 SCRATCH_LOAD_B64 BUFFER_LOAD_B64 DS_LOAD_B64;
    FLAT_LOAD_B96 GLOBAL_LOAD_B96 SCRATCH_LOAD_B96 BUFFER_LOAD_B96 DS_LOAD_B96;
    FLAT_LOAD_B128 GLOBAL_LOAD_B128 SCRATCH_LOAD_B128 BUFFER_LOAD_B128 DS_LOAD_B128;
};
pub const STORES: [[u16; 6]; 4] = by_path! {
    FLAT_STORE_B32 GLOBAL_STORE_B32 SCRATCH_STORE_B32 BUFFER_STORE_B32 DS_STORE_B32;
    FLAT_STORE_B64 GLOBAL_STORE_B64 SCRATCH_STORE_B64 BUFFER_STORE_B64 DS_STORE_B64;
    FLAT_STORE_B96 GLOBAL_STORE_B96 SCRATCH_STORE_B96 BUFFER_STORE_B96 DS_STORE_B96;
    FLAT_STORE_B128 GLOBAL_STORE_B128 SCRATCH_STORE_B128 BUFFER_STORE_B128 DS_STORE_B128;
};

impl Address {
    pub fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as i32, ..self }
    }
}

impl Selector<'_> {
    /// What the nodes of an access have in common.
    pub fn access_node(&self, inst: &Inst) -> Node {
        let (access, writes) = (inst.access(), inst.op != lowr_ir::Op::Load);
        let spaces = match access.address_space {
            _ if !writes && inst.flags.contains(Flags::INVARIANT) => Spaces::empty(),
            space::CONSTANT => Spaces::empty(),
            space::FLAT => Spaces::all(),
            space::LOCAL => Spaces::LDS,
            space::PRIVATE => Spaces::PRIVATE,
            _ => Spaces::GLOBAL,
        };
        let mut node = Node {
            memory: Memory { spaces, object: access.object, writes, align: inst.aux },
            ..Node::new(pseudo::MARK)
        };
        node.flags.set(NodeFlags::KEPT, writes);
        if inst.flags.contains(Flags::VOLATILE) {
            node.flags |= NodeFlags::KEPT | NodeFlags::PINNED;
            node.memory = Memory { align: inst.aux, ..Memory::ORDERED };
        }
        node
    }

    pub fn plain_address(&mut self, inst: &Inst, may_be_scalar: bool) -> Result<Address, Error> {
        let space = inst.access().address_space;
        let address = self.address(inst.args[inst.op.arity() - 1], space, may_be_scalar);
        address.ok_or_else(|| {
            Error::Unsupported(format!("a {} in address space {space} on {}", inst.op.name(), self.chip.name()))
        })
    }

    /// The most bytes, up to a dword, that one instruction moves at this alignment.
    pub fn grain(&self, address: Address, node: &Node) -> usize {
        let needs = match address.path {
            Path::Lds => Features::UNALIGNED_DS,
            Path::Scratch | Path::Swizzled => Features::UNALIGNED_SCRATCH,
            Path::Flat if node.memory.spaces == Spaces::all() => {
                Features::UNALIGNED_BUFFER | Features::UNALIGNED_SCRATCH
            }
            _ => Features::UNALIGNED_BUFFER,
        };
        if self.chip.has(needs | Features::UNALIGNED_ACCESS_MODE) && address.path != Path::Swizzled {
            4
        } else {
            1 << node.memory.align.min(2)
        }
    }

    pub fn select_load(&mut self, inst: &Inst) -> Result<Parts, Error> {
        if let Some(parts) = self.take_fetched() {
            return Ok(parts);
        }
        let address = self.plain_address(inst, inst.op == lowr_ir::Op::Load && is_scalar_load(inst))?;
        Ok(self.with_policy(inst, address.path, |cx, node| {
            let merged = cx.load_with_neighbours(inst, node, address);
            merged.unwrap_or_else(|| cx.load(node, address, inst.ty.store_bytes() as usize))
        }))
    }

    pub fn select_store(&mut self, inst: &Inst) -> Result<(), Error> {
        let (address, parts) = (self.plain_address(inst, false)?, self.parts(inst.args[0]));
        let bytes = self.function.ty(inst.args[0]).store_bytes() as usize;
        self.with_policy(inst, address.path, |cx, node| cx.store(node, address, parts, bytes));
        Ok(())
    }

    fn push_access(&mut self, node: Node, address: Address, data: Parts) {
        let (role, bank) = (if node.opcode == pseudo::LOAD { Role::Def } else { Role::Use }, Bank::Vector);
        let operands = [
            Operand::new(role, bank, data),
            Operand::new(Role::Use, bank, address.base),
            Operand::new(Role::Use, bank, address.index),
        ];
        self.push(Node { target: address.path as u32, offset: address.offset, ..node }, &operands);
    }

    /// `bytes` is 1, 2 or a multiple of 4.
    pub fn load(&mut self, node: Node, address: Address, bytes: usize) -> Parts {
        let grain = self.grain(address, &node).min(bytes);
        if grain == 4 || address.path == Path::Scalar {
            let parts = self
                .code
                .fresh(if address.path == Path::Scalar { Bank::Scalar } else { Bank::Vector }, bytes.div_ceil(4));
            self.push_access(Node { opcode: pseudo::LOAD, ..node }, address, parts);
            return parts;
        }
        self.build(bytes.div_ceil(4), |cx, index| {
            (0..bytes.min(4)).step_by(grain).fold(Part::ZERO, |part, byte| {
                let mut node = Node { opcode: NARROW_LOADS[grain / 2][address.path as usize], ..node };
                let inputs = cx.reach(address.plus(4 * index + byte), &mut node);
                let [loaded, _] = cx.emit(node, &inputs);
                let loaded = cx.learn(cx.code.part(loaded, 0), 32 - 8 * grain as u8, 0, 0);
                let shifted = cx.shift(Shift::Left, loaded, Part::Const(8 * byte as u32));
                cx.logic(Logic::Or, part, shifted)
            })
        })
    }

    /// Has the load that gives `part`, which nothing has used, extend the sign.
    pub fn load_with_sign(&mut self, part: Part) {
        let (Some(node), Part::Cell(cell)) = (self.definition(part), part) else { return };
        for (size, opcodes) in NARROW_LOADS[..2].iter().enumerate() {
            if let Some(path) = opcodes.iter().position(|&opcode| opcode == self.code[node].opcode) {
                self.code[node].opcode = NARROW_LOADS[2 + size][path];
                return self.code[cell].known = Known { signs: 25 - 8 * size as u8, ..Known::default() };
            }
        }
    }

    /// The instruction that stores the low 1 or 2 bytes of a part, and its data.
    pub fn narrow_store(&mut self, path: Path, data: Part, bytes: usize) -> (u16, Part) {
        let field = self.as_field(data);
        let has_high_form = self.chip.exists(NARROW_STORES[2][path as usize]) && !self.is_scalar(data);
        if usize::from(field.width) >= 8 * bytes && (field.offset == 0 || field.offset == 16 && has_high_form) {
            return (NARROW_STORES[bytes / 2 + usize::from(field.offset / 8)][path as usize], field.of);
        }
        (NARROW_STORES[bytes / 2][path as usize], data)
    }

    pub fn store(&mut self, node: Node, address: Address, parts: Parts, bytes: usize) {
        let grain = self.grain(address, &node).min(bytes);
        if grain == 4 {
            return self.push_access(Node { opcode: pseudo::STORE, ..node }, address, parts);
        }
        for byte in (0..bytes).step_by(grain) {
            let (part, offset) = (self.code.part(piece(parts, byte / 4, 1), 0), 8 * (byte % 4) as u32);
            let data = if part == Part::Undef { part } else { self.shift(Shift::Right, part, Part::Const(offset)) };
            let (opcode, data) = self.narrow_store(address.path, data, grain);
            let mut node = Node { opcode, ..node };
            let mut inputs = self.reach(address.plus(byte), &mut node);
            inputs.push(data.into());
            self.emit(node, &inputs);
        }
    }
}
