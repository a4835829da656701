//! Image accesses.

use lowr_codegen::Error;
use lowr_ir::Inst;
use smallvec::SmallVec;

use super::buffer::VOLATILE;
use super::model::Direction;
use super::{In, Selector};
use crate::features::{Features, Generation};
use crate::intrinsics::ImageCall;
use crate::isa::{Control, Flags, row};
use crate::mir::{Bank, Node, NodeFlags, Part, Parts, Role, piece};

/// From so many words on, an address is worth the longer instruction that lists its registers.
const LEAST_LISTED: usize = 3;

impl Selector<'_> {
    pub(super) fn select_image(&mut self, inst: &Inst) -> Result<Parts, Error> {
        let &[constants, resource, address, ref last @ ..] = self.function.operands(inst) else {
            return Err(self.unsupported(inst));
        };
        let ImageCall { opcode, mode, policy } = ImageCall::unpack(self.constant_operand(constants));
        if !self.chip.exists(opcode) {
            return Err(self.lacks_instruction(inst));
        }
        let (row, has_status) = (row(opcode), mode.tfe || mode.lwe);
        let direction = match (row.has(Flags::LOAD), row.has(Flags::STORE)) {
            (true, true) => Direction::Update,
            (true, false) => Direction::Load,
            _ => Direction::Store,
        };
        let mut node = Node { opcode, ..self.stated_node(policy, direction) };
        node.modifiers.control = Control::Image(mode);
        node.flags.set(NodeFlags::PINNED, row.has(Flags::SAMPLES));
        let (sampler, data) = last.split_at(usize::from(row.has(Flags::SAMPLES)));
        let descriptors: SmallVec<[_; 2]> = [resource].into_iter().chain(sampler.iter().copied()).collect();
        let (mut data, address) = (self.concatenated(data), self.parts(address));
        // Some processors take packed data to fill a register with each element.
        let is_padded = match direction {
            Direction::Store => self.chip.has(Features::IMAGE_STORE_D16_BUG),
            _ => row.has(Flags::GATHERS) && self.chip.has(Features::IMAGE_GATHER4_D16_BUG),
        };
        let width = mode.data_dwords(&self.chip, opcode) as usize;
        let room = if mode.d16 && is_padded { 2 * width } else { width };
        if direction == Direction::Store {
            data = self.build(room, |cx, index| cx.code.parts_of(data).get(index).copied().unwrap_or(Part::Undef));
        }
        Ok(self.with_volatility(policy & VOLATILE != 0, direction, node, |cx, node| {
            cx.with_scalars(&descriptors, |cx, scalars| {
                let second = if sampler.is_empty() { data } else { piece(scalars, 8, 4) };
                let mut inputs = SmallVec::<[In; 7]>::from_elem(piece(scalars, 0, 8).into(), 1);
                inputs.extend((!second.is_empty()).then_some(second.into()));
                inputs.extend(cx.address_operands(opcode, address).map(In::from));
                match direction {
                    Direction::Store => _ = cx.emit_into(node, &[], &inputs),
                    Direction::Update => {
                        let old = cx.emit_update(node, &inputs, width, cx.result().is_some());
                        return piece(old, 0, old.len() / last.len());
                    }
                    Direction::Load => {
                        let parts = cx.code.fresh(Bank::Vector, room + usize::from(has_status));
                        let id = cx.emit_into(node, &[parts], &inputs);
                        if has_status {
                            cx.clear_result(id);
                        } else if row.has(Flags::SAMPLES) && descriptors.iter().any(|&each| cx.flow.is_divergent(each))
                        {
                            // Later rounds take derivatives from the coordinates of the lanes that are done.
                            let result = cx.code[id].operands.start as usize;
                            cx.code.operands[result].role = Role::EarlyDef;
                        }
                        return piece(parts, 0, width + usize::from(has_status));
                    }
                }
                Parts::default()
            })
        }))
    }

    /// Single words, and then one tuple for the rest.
    fn address_operands(&self, opcode: u16, address: Parts) -> impl Iterator<Item = Parts> + use<> {
        let (most, takes_rest) = self.chip.image_address_operands(opcode);
        let is_listed = (address.len() >= LEAST_LISTED || self.chip.generation == Generation::Gfx12)
            && (takes_rest || address.len() <= most);
        let singles = if is_listed { most.min(address.len()) - 1 } else { 0 };
        (0..singles).map(move |index| piece(address, index, 1)).chain([piece(
            address,
            singles,
            address.len() - singles,
        )])
    }
}
