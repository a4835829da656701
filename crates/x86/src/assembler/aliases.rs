//! Other names of instructions, and the operands that may be left out or spelled out.

use super::operands::Operand;
use super::{Dialect, Value};
use crate::isa::{Mem, Reg, Segment, Size};

/// A name, and the names in the table that it stands for.
const NAMES: &[(&str, &str)] = &[
    ("ret", "retq"),
    ("retn", "retq"),
    ("retf", "lretl"),
    ("retfq", "lretq"),
    ("callq", "call"),
    ("jmpq", "jmp"),
    ("leaveq", "leave"),
    ("movzx", "movzb movzw"),
    ("movsx", "movsb movsw movsl"),
    ("movsxd", "movsl"),
    ("cbw", "cbtw"),
    ("cwde", "cwtl"),
    ("cdqe", "cltq"),
    ("cwd", "cwtd"),
    ("cdq", "cltd"),
    ("cqo", "cqto"),
    ("movd", "movd movq"),
    ("vmovd", "vmovd vmovq"),
    ("pushf", "pushfq"),
    ("popf", "popfq"),
    ("sgdtq", "sgdt"),
    ("sidtq", "sidt"),
    ("lgdtq", "lgdt"),
    ("lidtq", "lidt"),
    ("xlat", "xlatb"),
    ("ud2a", "ud2"),
    ("fwait", "wait"),
    ("fildq", "fildll"),
    ("fistpq", "fistpll"),
    ("fisttpq", "fisttpll"),
    ("fcompi", "fcomip"),
    ("fucompi", "fucomip"),
    ("fxsaveq", "fxsave64"),
    ("fxrstorq", "fxrstor64"),
    ("xsaveq", "xsave64"),
    ("xrstorq", "xrstor64"),
];

/// By the value of the immediate. Without VEX there are only the first eight.
const FLOAT_PREDICATES: &str = "eq/eq_oq lt/lt_os le/le_os unord/unord_q neq/neq_uq nlt/nlt_us nle/nle_us ord/ord_q \
    eq_uq nge/nge_us ngt/ngt_us false/false_oq neq_oq ge/ge_os gt/gt_os true/true_uq eq_os lt_oq le_oq unord_s neq_us \
    nlt_uq nle_uq ord_s eq_us nge_uq ngt_uq false_os neq_os ge_oq gt_oq true_us";
const INTEGER_PREDICATES: &str = "eq lt le false neq nlt nle true";
const STRINGS: [&str; 7] = ["movs", "cmps", "stos", "scas", "lods", "ins", "outs"];
const TOP: Operand = Operand::Register(Reg::ST0, 10);

/// Whether `name` is `stem`, with or without a size.
fn is_sized(name: &str, stem: &str) -> bool {
    matches!(name.strip_prefix(stem), Some("" | "b" | "w" | "l" | "q"))
}

/// The instruction that does not wait, if `name` waits for the x87 unit first.
pub fn without_wait(name: &str) -> Option<String> {
    matches!(name, "finit" | "fclex" | "fsave" | "fstenv" | "fstcw" | "fstsw").then(|| format!("fn{}", &name[1..]))
}

/// The names to look for, with `operands` changed to suit them.
pub fn resolve(name: &str, operands: &mut Vec<Operand>, dialect: Dialect) -> Vec<String> {
    if let Some(string) = string_instruction(name, operands) {
        operands.clear();
        return vec![string];
    }
    if let Some((name, immediate)) = with_predicate(name) {
        operands.push(Operand::Immediate(Value::constant(immediate as i64)));
        return vec![name];
    }
    let names = NAMES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, names)| names);
    if names.starts_with('f') && !names.starts_with("fx") || names == "fxch" {
        return x87(names, operands, dialect);
    }
    complete(name, operands);
    match name.strip_prefix("sal") {
        Some(suffix) => vec![format!("shl{suffix}")],
        // The alias of `movd` is only for a general register.
        None if name.ends_with("movd") && !operands.iter().any(|it| matches!(it, Operand::Register(_, 8))) => {
            vec![name.into()]
        }
        None if is_sized(name, "mov") && matches!(operands[..], [Operand::System(..), _]) => vec!["mov".into()],
        None => names.split(' ').map(str::to_owned).collect(),
    }
}

fn complete(name: &str, operands: &mut Vec<Operand>) {
    let is = |stems: &[&str]| stems.iter().any(|stem| is_sized(name, stem));
    let accumulator = || {
        Operand::Register(
            Reg::RAX,
            if name.ends_with('b') {
                1
            } else if name.ends_with('w') {
                2
            } else {
                4
            },
        )
    };
    match operands[..] {
        [_] if is(&["rol", "ror", "rcl", "rcr", "shl", "sal", "shr", "sar"]) => {
            operands.push(Operand::Immediate(Value::constant(1)))
        }
        [Operand::Memory(table)] if name.starts_with("xlat") && table.mem == Mem::at(Reg::RBX, 0) => operands.clear(),
        [_, _] if is(&["shld", "shrd"]) => operands.push(Operand::Register(Reg::RCX, 1)),
        [register, Operand::Immediate(_)] if is(&["imul"]) => operands.insert(1, register),
        [_] if is(&["in"]) && name != "in" => operands.insert(0, accumulator()),
        [_] if is(&["out"]) && name != "out" => operands.push(accumulator()),
        [_, _, Operand::Register(Reg::XMM0, 16)]
            if matches!(name, "pblendvb" | "blendvps" | "blendvpd" | "sha256rnds2") =>
        {
            operands.pop();
        }
        _ => {}
    }
}

/// The name with its size, if this is a string instruction and any operands are the implicit ones.
fn string_instruction(name: &str, operands: &[Operand]) -> Option<String> {
    let (stem, suffix) = STRINGS.iter().find_map(|stem| Some((stem, name.strip_prefix(stem)?)))?;
    let mut size = match suffix {
        "" => None,
        "d" => Some(Size::S32),
        _ => Some(Size::ALL[..4].iter().copied().find(|size| size.suffix() == suffix)?),
    };
    for operand in operands {
        let bytes = match *operand {
            Operand::Register(Reg::RDX, 2) if matches!(*stem, "ins" | "outs") => None,
            Operand::Register(Reg::RAX, bytes) if matches!(*stem, "stos" | "scas" | "lods") => Some(bytes),
            Operand::Memory(address) => {
                let mem = address.mem;
                let is_implicit = matches!(
                    (mem.base, mem.segment),
                    (Reg::RSI, Segment::None | Segment::Ds) | (Reg::RDI, Segment::None | Segment::Es)
                );
                (is_implicit && !mem.index.is_some() && !mem.narrow && address.displacement.known() == Some(0))
                    .then_some(address.bytes)?
            }
            _ => return None,
        };
        size = size.or(bytes.map(|bytes| Size::from_bits(8 * u32::from(bytes))));
    }
    Some(format!("{stem}{}", size.map_or("", Size::suffix)))
}

/// The name and the immediate of an instruction such as `cmpltps`.
fn with_predicate(name: &str) -> Option<(String, usize)> {
    let find = |predicates: &str, name| predicates.split(' ').position(|names| names.split('/').any(|it| it == name));
    let (vex, rest) = name.strip_prefix('v').map_or(("", name), |rest| ("v", rest));
    if let Some(halves) = rest.strip_prefix("pclmul") {
        let index = find("lqlqdq hqlqdq lqhqdq hqhqdq", halves)?;
        return Some((format!("{vex}pclmulqdq"), [0x00, 0x01, 0x10, 0x11][index]));
    }
    if let Some(rest) = rest.strip_prefix("cmp") {
        let (predicate, kind) = rest.split_at_checked(rest.len().checked_sub(2)?)?;
        let index = find(FLOAT_PREDICATES, predicate).filter(|&index| index < 8 || vex == "v")?;
        return matches!(kind, "ps" | "pd" | "ss" | "sd").then(|| (format!("{vex}cmp{kind}"), index));
    }
    let rest = name.strip_prefix("vpcmp")?;
    let predicate = rest.strip_suffix(['b', 'w', 'd', 'q']).filter(|&predicate| predicate != "eq")?;
    let found = [Some(predicate), predicate.strip_suffix('u')].into_iter().flatten();
    { found }.find_map(|it| Some((format!("vpcmp{}", &rest[it.len()..]), find(INTEGER_PREDICATES, it)?)))
}

fn x87(name: &str, operands: &mut Vec<Operand>, dialect: Dialect) -> Vec<String> {
    const ARITHMETIC: [&str; 6] = ["fadd", "fmul", "fsub", "fsubr", "fdiv", "fdivr"];
    let mut name = name.to_owned();
    if operands.is_empty() && ARITHMETIC.contains(&&*name) {
        name.push('p');
    }
    let pops = name.strip_suffix('p').is_some_and(|stem| ARITHMETIC.contains(&stem));
    let takes_top = ARITHMETIC.contains(&&*name) || matches!(&*name, "fcomi" | "fcomip" | "fucomi" | "fucomip");
    if operands.is_empty() && (pops || takes_top || matches!(&*name, "fxch" | "fcom" | "fcomp" | "fucom" | "fucomp")) {
        operands.push(Operand::Register(Reg::st(1), 10));
    }
    match operands[..] {
        [] if name == "fnstsw" => operands.push(Operand::Register(Reg::RAX, 2)),
        [Operand::Register(..)] if pops => operands.push(TOP),
        [Operand::Register(..)] if takes_top => operands.insert(0, TOP),
        [Operand::Memory(_)] if !name.ends_with('l') || name.ends_with("mul") => {
            return ["", "s", "l", "t", "ll"].map(|suffix| format!("{name}{suffix}")).into();
        }
        _ => {}
    }
    // When the destination is not the top of the stack, the two syntaxes disagree on which form is reversed.
    let is_exchanged =
        dialect == Dialect::Intel && (pops || !matches!(operands.first(), Some(Operand::Register(Reg::ST0, _))));
    match name.split_at_checked(4) {
        Some((stem @ ("fsub" | "fdiv"), rest)) if is_exchanged => {
            vec![rest.strip_prefix('r').map_or_else(|| format!("{stem}r{rest}"), |rest| format!("{stem}{rest}"))]
        }
        _ => vec![name],
    }
}
