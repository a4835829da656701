//! Random instructions of every row, size and scheme.

use std::sync::LazyLock;

use fastrand::Rng;
use lowr_x86::isa::*;

const PER_FORM: usize = 10;

pub fn forms() -> impl Iterator<Item = Inst> {
    Opcode::all().flat_map(|opcode| {
        let sizes = opcode.sizes().chain(opcode.sizes().next().is_none().then_some(Size::S128));
        let forms = sizes.flat_map(move |size| Scheme::ALL.map(|scheme| Inst { scheme, ..Inst::new(opcode, size) }));
        forms.filter(|form| form.opcode.needs(form.scheme, form.size).is_some())
    })
}

/// Prefixes, which are no instruction by themselves.
pub fn is_prefix(opcode: Opcode) -> bool {
    use Opcode::*;
    [LOCK, REP, REPNE, DATA16, REX64, ADDR32, CS, DS, ES, FS, GS, SS].contains(&opcode)
}

/// Leaves out prefixes and direct branches, which have tests of their own.
pub static SAMPLES: LazyLock<Vec<Inst>> = LazyLock::new(samples);

fn samples() -> Vec<Inst> {
    let mut rng = Rng::with_seed(1);
    let is_branch = |form: &Inst| form.opcode.row().operands().iter().any(|operand| operand.field == Field::Relative);
    let mut samples = Vec::new();
    for form in forms().filter(|form| !is_prefix(form.opcode) && !is_branch(form)) {
        let count = if form.opcode.row().operands().is_empty() { 1 } else { PER_FORM };
        let before = samples.len();
        samples.extend((0..100 * count).map(|_| vary(form, &mut rng)).filter(is_valid).take(count));
        assert_eq!(samples.len() - before, count, "{form:?}");
    }
    samples
}

fn is_valid(inst: &Inst) -> bool {
    // The vectors of a gather must differ.
    let is_gather = inst.opcode.name().contains("GATHER");
    let [destination, _, mask, _] = inst.regs;
    let index = inst.mem.map_or(Reg::NONE, |mem| mem.index);
    let overlaps = is_gather && (destination == index || destination == mask || mask == index);
    // A doubleword always fits in a double.
    let is_exact = inst.opcode.name().contains("SI2SD") && inst.size == Size::S32 && inst.rounding != Rounding::None;
    inst.is_encodable() && !overlaps && !is_exact
}

fn vary(mut inst: Inst, rng: &mut Rng) -> Inst {
    let (row, is_evex) = (inst.opcode.row(), inst.scheme == Scheme::Evex);
    let vector = |rng: &mut Rng| Reg::xmm(rng.u8(..if is_evex { 32 } else { 16 }));
    for (position, &operand) in row.operands().iter().enumerate() {
        match (operand.field, operand.bank) {
            (Field::Immediate, _) => inst.imm = number(rng) >> if operand.bytes(inst.size) == 8 { 0 } else { 32 },
            (Field::Fixed(_), _) => {}
            _ if operand.may_be_memory() && (!operand.may_be_register() || rng.bool()) => {
                let index = (operand.field == Field::VectorIndexed).then(|| vector(rng));
                inst.mem = Some(address(index, rng));
            }
            (_, Bank::General) => inst.regs[position] = general(operand, inst, rng),
            (_, Bank::Vector) => inst.regs[position] = vector(rng),
            (_, Bank::Mask) => inst.regs[position] = Reg::k(rng.u8(..8)),
            (_, Bank::X87) => inst.regs[position] = Reg::st(rng.u8(1..8)),
        }
    }
    if inst.opcode == Opcode::MOVABS_RI || (inst.opcode, inst.size) == (Opcode::MOV_RI, Size::S64) {
        inst.imm = rng.i64(..) >> rng.u8(..64);
    }
    if inst.scheme != Scheme::Legacy && row.has(Traits::SPLITS) {
        inst.source = vector(rng);
    }
    if is_evex {
        inst.mask = if rng.bool() { Reg::k(rng.u8(1..8)) } else { Reg::NONE };
        inst.zeroing = rng.u8(..3) == 0;
        inst.broadcast = inst.mem.is_some() && rng.bool();
        if row.has(Traits::ROUNDS | Traits::SUPPRESSES) && rng.bool() {
            inst.rounding = if row.has(Traits::ROUNDS) { Rounding::ALL[rng.usize(..4)] } else { Rounding::Current };
        }
    }
    if [Opcode::XADD_MR, Opcode::ADD_MI, Opcode::CMPXCHG16B_M].contains(&inst.opcode)
        && inst.mem.is_some()
        && rng.bool()
    {
        inst.prefix = Prefix::Lock;
    }
    Inst { cond: Cond::ALL[rng.usize(..16)], ..inst }
}

fn general(operand: Operand, inst: Inst, rng: &mut Rng) -> Reg {
    match operand.system_bank() {
        Some(SystemBank::Segment) => Reg(rng.u8(2..6)),
        Some(_) => Reg(rng.u8(2..5)),
        None if inst.opcode.row().register_bytes(operand, inst.size) == 1 && rng.u8(..6) == 0 => {
            Reg(Reg::AH.0 + rng.u8(..4))
        }
        None if rng.u8(..6) == 0 => Reg::RAX,
        None => Reg(rng.u8(..16)),
    }
}

/// Its upper half is often near a limit of a short form.
fn number(rng: &mut Rng) -> i64 {
    let edges = [0, 1, 2, -1, 127, 128, -128, -129, 255, 0x7FFF, i32::MAX, i32::MIN];
    i64::from(if rng.bool() { edges[rng.usize(..edges.len())] } else { rng.i32(..) >> rng.u8(..32) }) << 32
}

fn address(vector_index: Option<Reg>, rng: &mut Rng) -> Mem {
    let base = match rng.u8(..20) {
        16 if vector_index.is_none() => return Mem::at(Reg::RIP, (number(rng) >> 32) as i32),
        number @ ..16 => Reg(number),
        _ => Reg::NONE,
    };
    let index = vector_index.or(Some(Reg(rng.u8(..16))).filter(|&index| index != Reg::RSP && rng.bool()));
    let displacement = if rng.bool() { (number(rng) >> 32) as i32 } else { rng.i32(-130..130) << rng.u8(..7) };
    Mem {
        segment: [Segment::Fs, Segment::Gs].get(rng.usize(..16)).copied().unwrap_or(Segment::None),
        narrow: base.is_some() && rng.u8(..10) == 0,
        ..index.map_or(Mem::at(base, displacement), |index| Mem::indexed(base, index, rng.u8(..4), displacement))
    }
}
