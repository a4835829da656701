//! Assembles every vector row, and the aliases, as llvm-mc does.

use fastrand::Rng;
use lowr_riscv::isa::{GROUPS, Kind, Opcode, Traits};

use crate::{Bench, LOWR};

const ALIASES: &str = "vneg.v v1, v2; vneg.v v1, v2, v0.t; vnot.v v1, v2; vnot.v v1, v2, v0.t; vwcvt.x.x.v v2, v4;\
    vwcvtu.x.x.v v2, v4, v0.t; vncvt.x.x.w v2, v4; vfneg.v v1, v2; vfabs.v v1, v2, v0.t; vmsgt.vv v1, v2, v3;\
    vmsgtu.vv v1, v2, v3, v0.t; vmsge.vv v1, v2, v3; vmsgeu.vv v1, v2, v3; vmfgt.vv v1, v2, v3; vmfge.vv v1, v2, v3;\
    vmslt.vi v1, v2, 16; vmsge.vi v1, v2, -3, v0.t; vmsltu.vi v1, v2, 3; vmsgeu.vi v1, v2, 3; vmsltu.vi v1, v2, 0; vmmv.m v1, v2;\
    vmnot.m v1, v2; vmclr.m v1; vmset.m v1; vl1r.v v1, (a0); vl8r.v v8, 0(a0); vsetvli a0, a1, 3";

fn spell(opcode: Opcode, random: &mut Rng) -> String {
    let mut groups = [8, 16, 24];
    random.shuffle(&mut groups);
    let mut groups = groups.into_iter();
    let is_group = opcode.row().traits.intersects(Traits::WHOLE) || opcode.row().name.contains("seg");
    let operands = opcode.row().operands.iter().filter_map(|operand| {
        Some(match operand.kind {
            Kind::Vector => format!("v{}", groups.next()? + if is_group { 0 } else { random.u32(..7) }),
            Kind::General => format!("x{}", random.u32(..32)),
            Kind::Float => format!("f{}", random.u32(..32)),
            Kind::Base => format!("(x{})", random.u32(..32)),
            Kind::Signed => random.i32(-16..16).to_string(),
            Kind::Mask => random.bool().then_some("v0.t")?.into(),
            Kind::Carry => "v0".into(),
            Kind::VectorType => {
                let (group, policy) = (GROUPS[(5 + random.usize(..7)) % 8], ["ta, ma", "tu, ma", "ta, mu", "tu, mu"]);
                format!("e{}, {group}, {}", 8 << random.u32(..4), policy[random.usize(..4)])
            }
            _ => random.u32(..1 << operand.bits).to_string(),
        })
    });
    format!("{} {}", opcode.row().name, operands.collect::<Vec<_>>().join(", "))
}

#[test]
fn rows_encode_as_in_llvm_mc() {
    let (bench, mut random) = (Bench::new(64), Rng::with_seed(1));
    let rows: Vec<Opcode> = Opcode::all().filter(|opcode| opcode.row().name.starts_with('v')).collect();
    assert!(rows.len() > 640, "{}", rows.len());
    let mut lines: Vec<String> = rows.iter().flat_map(|&row| [(); 4].map(|()| spell(row, &mut random))).collect();
    lines.extend(ALIASES.split(';').map(String::from));
    let source =
        format!("define void @f() {{\n call void asm sideeffect \"{}\", \"\"()\n unreachable\n}}", lines.join("\\0A"));
    let ours = bench.code(&bench.object(LOWR, &[], &bench.file("rows.ll", &source), "ours.o"));
    let theirs = bench.code(&bench.object("llvm-mc-22", &[], &bench.file("rows.s", &lines.join("\n")), "theirs.o"));
    assert_eq!((ours.len(), theirs.len()), (4 * lines.len(), 4 * lines.len()));
    for ((ours, theirs), line) in ours.chunks(4).zip(theirs.chunks(4)).zip(&lines) {
        assert_eq!(ours, theirs, "{line}");
    }
}
