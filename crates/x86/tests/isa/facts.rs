//! What the table says that an instruction needs, reads and writes, beside what iced-x86 says.

use iced_x86::{CpuidFeature, Instruction, InstructionInfoFactory, OpAccess, Register};
use lowr_x86::features::{FeatureSet, Features};
use lowr_x86::isa::*;

use crate::assert_none;
use crate::rows::{bytes, decode, text};
use crate::samples::SAMPLES;

/// Checks the rows that the compiler may use.
fn check(problem: impl Fn(&Inst, &Instruction) -> Option<String>) {
    let is_compiled = |inst: &Inst| !needs(inst).contains(Features::ASSEMBLY_ONLY);
    assert_none(SAMPLES.iter().copied().filter(is_compiled).filter_map(|inst| {
        problem(&inst, &decode(&bytes(&inst))).map(|problem| (inst.opcode, format!("{}: {problem}", text(&inst))))
    }));
}

fn needs(inst: &Inst) -> Features {
    inst.opcode.needs(inst.scheme, inst.size).unwrap()
}

/// The name in `-mattr`, or nothing for what every processor has.
fn feature_name(feature: CpuidFeature) -> String {
    use CpuidFeature::*;
    match feature {
        INTEL8086 | INTEL186 | INTEL286 | INTEL386 | INTEL486 | X64 | FPU | FPU287 | FPU387 | MMX | CPUID | TSC => "",
        CX8 | SYSCALL | RDTSCP | PAUSE | MULTIBYTENOP | CET_IBT | CLFSH => "",
        BMI1 => "bmi",
        CMPXCHG16B => "cx16",
        PCLMULQDQ => "pclmul",
        PREFETCHW => "prfchw",
        RDRAND => "rdrnd",
        SSE4_1 => "sse4.1",
        SSE4_2 => "sse4.2",
        _ => return format!("{feature:?}").replace('_', ""),
    }
    .into()
}

#[test]
fn a_row_needs_the_features_of_its_encoding() {
    check(|inst, decoded| {
        let mut stated = Features::empty();
        for (name, _) in needs(inst).iter_names() {
            assert!(stated.apply(&name.replace('_', ".")).is_empty());
        }
        // LLVM has a feature for crc32 alone.
        stated.set(Features::SSE4_2, stated.intersects(Features::SSE4_2 | Features::CRC32));
        let is_missing = |&&feature: &&CpuidFeature| {
            let mut needed = Features::empty();
            assert!(needed.apply(&feature_name(feature)).is_empty(), "{feature:?}");
            !stated.contains(if inst.opcode == Opcode::CRC32_RM { needed & Features::SSE4_2 } else { needed })
        };
        decoded.cpuid_features().iter().find(is_missing).map(|feature| format!("needs {feature:?}"))
    });
}

#[test]
fn a_row_states_its_use_of_flags() {
    use iced_x86::RflagsBits as Flag;
    const STATUS: u32 = Flag::OF | Flag::SF | Flag::ZF | Flag::AF | Flag::CF | Flag::PF;
    check(|inst, decoded| {
        let row = inst.opcode.row();
        let (reads, writes) = (decoded.rflags_read() & STATUS != 0, decoded.rflags_modified() & STATUS != 0);
        let is_wrong = (reads && !row.has(Traits::READS_FLAGS)) || (writes && !row.has(Traits::WRITES_FLAGS));
        is_wrong.then(|| format!("reads {reads}, writes {writes}"))
    });
}

/// As the bit that stands for it in a set of implicit registers.
fn bit_of(register: Register) -> u64 {
    let number = register.full_register().number() as u8;
    match register {
        _ if register.is_gpr() => bit(Reg(number)),
        _ if register.is_vector_register() => bit(Reg::xmm(number)),
        _ if register.is_k() => bit(Reg::k(number)),
        _ => 0,
    }
}

fn bit(reg: Reg) -> u64 {
    1u64.checked_shl(if reg.is_high_byte() { reg.0 & 3 } else { reg.0 }.into()).unwrap_or(0)
}

/// The registers that the table says are read and written.
fn stated_registers(inst: &Inst) -> (u64, u64) {
    let row = inst.opcode.row();
    let address = inst.mem.map_or(0, |mem| bit(mem.base) | bit(mem.index));
    let mut reads = row.implicit_reads(inst.size) | address | bit(inst.source) | bit(inst.mask);
    let mut writes = row.implicit_writes(inst.size) | if row.has(Traits::NEEDS_MASK) { bit(inst.mask) } else { 0 };
    for (position, operand) in row.operands().iter().enumerate() {
        let reg = bit(if let Field::Fixed(reg) = operand.field { reg } else { inst.regs[position] });
        let access = row.access(position, inst.scheme != Scheme::Legacy);
        reads |= if access != Access::Write || (inst.mask.is_some() && !inst.zeroing) { reg } else { 0 };
        writes |= if access != Access::Read { reg } else { 0 };
    }
    (reads, writes)
}

#[test]
fn a_row_states_the_registers_that_it_uses() {
    check(|inst, decoded| {
        // The selector describes these itself.
        if [Opcode::CALL_M, Opcode::VZEROUPPER, Opcode::VZEROALL].contains(&inst.opcode) {
            return None;
        }
        let (reads, writes) = stated_registers(inst);
        let mut factory = InstructionInfoFactory::new();
        let unstated = factory.info(decoded).used_registers().iter().find(|used| {
            let stated = match used.access() {
                OpAccess::Read | OpAccess::CondRead => reads,
                OpAccess::Write => writes,
                _ => reads & writes,
            };
            bit_of(used.register()) & !stated != 0
        });
        unstated.map(|used| format!("uses {used:?}"))
    });
}

#[test]
fn a_row_states_how_it_uses_memory() {
    check(|inst, decoded| {
        let row = inst.opcode.row();
        let position = inst.mem.and(row.memory_operand())?;
        let operand = row.operands()[position];
        let is_by_element = inst.broadcast || operand.field == Field::VectorIndexed;
        let stated = if is_by_element { inst.opcode.element_bytes() } else { operand.bytes(inst.size) };
        let size = decoded.memory_size().size();
        let mut factory = InstructionInfoFactory::new();
        let memory = (0..decoded.op_count()).find(|&index| decoded.op_kind(index) == iced_x86::OpKind::Memory)?;
        let access = factory.info(decoded).op_access(memory);
        let writes = !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess | OpAccess::None);
        let is_wrong = (stated != 0 && size != stated.into()) || writes != (operand.access != Access::Read);
        is_wrong.then(|| format!("{access:?} of {size} bytes"))
    });
}
