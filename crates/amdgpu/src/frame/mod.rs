//! The stack frame, and the registers that the allocator may use.
//!
//! The stack grows upward. A frame holds the arguments that came on the stack, the slots, the spilled VGPRs and the saved
//! ones, in that order. Through a buffer resource, the stack and frame pointers count the bytes of the whole wave.

mod called;
mod entry;

use lowr_codegen::Error;
use lowr_ir::{CallFlags, Convention, Function, Op, SlotId, Value};
use lowr_output::Code;

use crate::Subtarget;
use crate::abi::{FRAME_POINTER, Interface, RETURN_ADDRESS, Resources, SCRATCH_RESOURCE, STACK_POINTER};
use crate::features::Features;
use crate::flow::Flow;
use crate::isa::{Arg, Control, Inst, op, reg};
use crate::mir::{Bank, Body, NO_REG, RegSet, Registers};

pub const STACK_ALIGN: u32 = 16;
const LARGEST_FRAME: u64 = 1 << 24;

// No convention passes anything in s40 to s47, or expects a callee to keep them.
/// The address that a tail call jumps to.
pub const TAIL_CALLEE: u16 = 40;
/// The frame pointer of the caller, on its way to or from a lane.
const OUTER_FRAME: u16 = 42;
/// Where the prologue of a realigned frame leaves the stack pointer that it found.
pub const OUTER_STACK: u16 = 43;
const SPARE: u16 = 44;
/// Every convention keeps these four, so an entry function that builds its stack's resource has it here during calls.
const KEPT_RESOURCE: u16 = 64;

/// Enough VGPRs for all the SGPRs that a function may have to save, in waves of 32.
const MOST_KEEPERS: usize = 3;

#[derive(Default)]
pub struct Frame {
    /// The register that offsets count from. An entry function's frame starts at zero.
    pub base: Option<u16>,
    /// The first register of the stack's buffer resource.
    pub resource: u16,
    /// The call that takes the place of the return, if there is one.
    pub tail_call: Value,
    /// Apart from that one.
    has_calls: bool,
    pub has_dynamic_slots: bool,
    /// The alignment of the most demanding slot.
    align: u32,
    offsets: Vec<u32>,
    /// Where the slots end, and spilled VGPRs begin.
    slot_bytes: u32,
    /// The first of two SGPRs that the allocator leaves alone, for far offsets and long branches.
    pub spare: u16,
    /// VGPRs that the allocator leaves alone, in case no others are left for the saved SGPRs.
    spare_keepers: RegSet,
    /// Those that the function must leave as it found them.
    preserved: RegSet,
    prologue: Vec<Inst>,
    epilogue: Vec<Inst>,
}

/// The registers that a function of the convention keeps for its caller.
fn preserved(subtarget: &Subtarget, convention: Convention) -> RegSet {
    let stripes = |first: u16, end| (first..end).step_by(16).flat_map(|start| start..start + 8).collect::<RegSet>();
    let end = subtarget.chip.addressable_sgprs() as u16;
    let scalars = match convention {
        Convention::AMDGPU_GFX => RegSet::range(4..RETURN_ADDRESS) | RegSet::range(64..end),
        _ => RegSet::range(34..40) | stripes(48, 96) | RegSet::range(96..end),
    };
    let first_accumulator = if subtarget.chip.has(Features::GFX90A) { reg::A0 + 32 } else { reg::LIMIT };
    scalars | stripes(reg::V0 + 40, reg::A0) | RegSet::range(first_accumulator..reg::LIMIT)
}

/// The registers that a call of the convention may change.
pub fn clobbered(subtarget: &Subtarget, convention: Convention) -> RegSet {
    let first = if subtarget.uses_flat_scratch() { 0 } else { SCRATCH_RESOURCE + 4 };
    let scalars = RegSet::range(first..reg::TTMP0) - RegSet::range(STACK_POINTER..FRAME_POINTER + 1);
    (scalars | RegSet::range(reg::V0..reg::LIMIT)) - preserved(subtarget, convention)
}

/// The logarithm of what the stack pointer counts for each byte of a lane.
pub fn scale_log2(subtarget: &Subtarget) -> u32 {
    if subtarget.uses_flat_scratch() { 0 } else { subtarget.chip.wave_size().ilog2() }
}

fn registers_of(function: &Function, params: lowr_ir::Span) -> RegSet {
    function.abi_params(params).iter().filter_map(|param| param.fixed_register()).collect()
}

impl Frame {
    /// Runs before selection.
    pub fn plan(
        &mut self,
        subtarget: &Subtarget,
        interface: &Interface,
        function: &Function,
        flow: &Flow,
    ) -> Result<Registers, Error> {
        let is_entry = interface.convention.is_entry();
        self.place_slots(interface, function)?;
        self.preserved = match is_entry {
            true => RegSet::default(),
            false => preserved(subtarget, interface.convention) - registers_of(function, function.signature.results),
        };
        self.survey(interface, function, flow)?;
        let has_own_frame = self.has_stack_pointer() || self.is_realigned();
        self.base = (!is_entry).then_some(if has_own_frame { FRAME_POINTER } else { STACK_POINTER });

        // The conventions need some of the registers that callees keep, whatever the budget.
        let (mut scalars, mut vectors) = (interface.budget.sgprs as u16, interface.budget.vgprs.min(256) as u16);
        if self.has_calls {
            (scalars, vectors) = (scalars.max(KEPT_RESOURCE + 6), vectors.max(48));
        } else if self.has_dynamic_slots {
            scalars = scalars.max(STACK_POINTER + 2);
        }
        let results = registers_of(function, function.signature.results) & Bank::Scalar.registers();
        scalars = scalars.max(interface.entry_sgprs.max(results.len() as u16) + 12);
        if self.has_stack_pointer() && interface.entry_sgprs >= STACK_POINTER {
            return Err(Error::Unsupported("a shader with calls or dynamic allocas and an argument in s32".into()));
        }
        self.spare = if is_entry { (scalars - 2) & !1 } else { SPARE };
        self.resource = match () {
            _ if !is_entry || interface.has_scratch_resource => SCRATCH_RESOURCE,
            _ if self.has_calls => KEPT_RESOURCE,
            _ => (self.spare - 4) & !3,
        };
        let mut reserved = RegSet::range(self.spare..self.spare + 2);
        if !subtarget.uses_flat_scratch() {
            reserved = reserved | RegSet::range(self.resource..self.resource + 4);
        }
        if !is_entry || self.has_stack_pointer() {
            reserved = reserved | RegSet::range(RETURN_ADDRESS..FRAME_POINTER + 1);
        }
        let vgprs = RegSet::range(reg::V0..reg::V0 + vectors);
        let candidates = if self.has_calls { vgprs & self.preserved } else { vgprs };
        let spares = candidates.iter().skip((candidates.len() as usize).saturating_sub(MOST_KEEPERS));
        self.spare_keepers = spares.filter(|&keeper| !is_entry && keeper >= reg::V0 + 32).collect();
        let usable = RegSet::range(0..scalars) | vgprs | RegSet::range(reg::A0..reg::A0 + vectors);
        Ok(Registers { usable: usable - reserved - self.spare_keepers, preserved: self.preserved })
    }

    fn place_slots(&mut self, interface: &Interface, function: &Function) -> Result<(), Error> {
        self.offsets.clear();
        self.align = 1;
        let mut end = u64::from(interface.incoming_bytes);
        for slot in &function.pools.slots {
            let align = if slot.size == 0 { 1 } else { 1u64 << slot.align_log2 };
            self.offsets.push(end.next_multiple_of(align) as u32);
            end = end.next_multiple_of(align).saturating_add(slot.size).min(LARGEST_FRAME);
            self.align = self.align.max(align.min(LARGEST_FRAME) as u32);
        }
        if end.max(self.align.into()) >= LARGEST_FRAME {
            return Err(Error::Invalid("the stack frame is larger than a lane can have".into()));
        }
        self.slot_bytes = end.next_multiple_of(4) as u32;
        Ok(())
    }

    /// Finds the calls and the dynamic slots.
    fn survey(&mut self, interface: &Interface, function: &Function, flow: &Flow) -> Result<(), Error> {
        (self.tail_call, self.has_calls, self.has_dynamic_slots) = (Value::NONE, false, false);
        for place in &flow.places {
            for value in function.values(place.block) {
                let inst = &function[value];
                self.has_dynamic_slots |= matches!(inst.op, Op::DynAlloca | Op::StackRestore);
                if inst.op != Op::Call {
                    continue;
                }
                let signature = function.call_signature(inst);
                let is_tail = signature.flags.contains(CallFlags::TAIL)
                    && function[function.terminator(place.block)].op == Op::Return
                    && !flow.is_divergent(function.operands(inst)[0])
                    && (registers_of(function, signature.params) & self.preserved).len() == 0;
                if is_tail {
                    self.tail_call = value;
                } else if signature.flags.contains(CallFlags::MUST_TAIL) {
                    let name = "a musttail call that is divergent, or is not the only way out of its function";
                    return Err(Error::Unsupported(name.into()));
                }
                self.has_calls |= !is_tail;
            }
        }
        if interface.convention.is_entry() {
            self.align = 1;
        }
        Ok(())
    }

    /// Whether the stack pointer lies beyond the frame.
    pub fn has_stack_pointer(&self) -> bool {
        self.has_calls || self.has_dynamic_slots
    }

    pub fn offset_of(&self, slot: SlotId) -> u32 {
        self.offsets[slot.index()]
    }

    /// Whether the frame starts above the stack pointer that the function was called with.
    pub fn is_realigned(&self) -> bool {
        self.align > STACK_ALIGN
    }

    /// Runs after allocation. `written` are the registers that the body changes.
    pub fn settle(
        &mut self,
        (subtarget, interface): (&Subtarget, &Interface),
        code: &mut Body,
        output: &mut Code,
        written: RegSet,
    ) -> Result<Resources, Error> {
        self.prologue.clear();
        self.epilogue.clear();
        let own_bytes = self.slot_bytes + 4 * code.spills.vectors;
        let bytes = match interface.convention.is_entry() {
            true => self.start_wave((subtarget, interface), code, output, own_bytes),
            false => self.enter_and_leave(subtarget, code, written, own_bytes)?,
        };
        Ok(Resources {
            // A callee counts its arguments itself, but one that is not known has no count.
            stack_bytes: bytes + interface.outgoing_bytes,
            has_dynamic_stack: self.has_dynamic_slots,
            spilled_sgprs: code.spills.scalars,
            spilled_vgprs: code.spills.vectors,
            ..Resources::default()
        })
    }

    pub fn prologue(&self, insts: &mut Vec<Inst>) {
        insts.extend_from_slice(&self.prologue);
    }

    /// Ends with the instruction that leaves. A shader with results runs on into the code that its driver appends.
    pub fn epilogue(&self, interface: &Interface, has_results: bool, insts: &mut Vec<Inst>) {
        insts.extend_from_slice(&self.epilogue);
        let target = if self.tail_call.is_some() { TAIL_CALLEE } else { RETURN_ADDRESS };
        match interface.convention.is_entry() {
            true if has_results => {}
            true => insts.push(Inst::new(op::S_ENDPGM, &[])),
            false => insts.push(Inst::new(op::S_SETPC_B64, &[Arg::Reg(target)])),
        }
    }

    /// Stores or loads a spilled VGPR. It keeps scc.
    pub fn transfer(&self, subtarget: &Subtarget, stores: bool, vgpr: u16, slot: u32, insts: &mut Vec<Inst>) {
        let is_flat = subtarget.uses_flat_scratch();
        let opcode = [[op::BUFFER_LOAD_B32, op::BUFFER_STORE_B32], [op::SCRATCH_LOAD_B32, op::SCRATCH_STORE_B32]]
            [usize::from(is_flat)][usize::from(stores)];
        let whole = (self.slot_bytes + 4 * slot) as i32;
        let (offset, spare) = (whole & *subtarget.chip.offsets(opcode).end(), Arg::Reg(self.spare));
        let rest = Arg::Imm(((whole - offset) as u32) << scale_log2(subtarget));
        let base = match self.base.map(Arg::Reg) {
            Some(base) if whole == offset => base,
            Some(base) => {
                // The sum is aligned, so its lowest bit can carry scc across the addition.
                insts.push(Inst::new(op::S_ADDC_U32, &[spare, base, rest]));
                insts.push(Inst::new(op::S_BITCMP1_B32, &[spare, Arg::Imm(0)]));
                insts.push(Inst::new(op::S_BITSET0_B32, &[spare, Arg::Imm(0)]));
                spare
            }
            None if whole == offset && (!is_flat || subtarget.chip.has(Features::ARCHITECTED_FLAT_SCRATCH)) => {
                Arg::None
            }
            None => {
                insts.push(Inst::new(op::S_MOV_B32, &[spare, rest]));
                spare
            }
        };
        let address = if is_flat { &[Arg::None, base][..] } else { &[Arg::None, Arg::Reg(self.resource), base] };
        let data = &[Arg::Reg(vgpr)][..];
        let mut inst =
            Inst { offset, ..Inst::new(opcode, &if stores { [address, data] } else { [data, address] }.concat()) };
        if !is_flat {
            inst.mods.control = Control::Buffer(Default::default());
        }
        insts.push(inst);
    }
}

/// The registers of `bank` that any operand lies in.
fn mentioned(code: &Body, bank: Bank) -> RegSet {
    let operands = code.order.iter().flat_map(|&node| code.operands_of(node));
    let operands = operands.filter(|operand| operand.bank == bank && operand.reg != NO_REG);
    operands.flat_map(|operand| (operand.reg..).take(operand.parts.len())).collect()
}
