//! The meaning of scalable vectors.

use crate::{Function, Inst, Op, Span, Type};

/// Rewrites a function into the fixed-length vectors that it has for one value of `vscale`.
pub fn fix_vscale(function: &mut Function, vscale: u32) {
    let fixed = |ty: Type| if ty.is_scalable() { ty.vector(ty.lanes() * vscale) } else { ty };
    function.pools.abi_params.iter_mut().for_each(|param| param.ty = fixed(param.ty));
    for slot in function.pools.slots.iter_mut().filter(|slot| slot.is_scalable) {
        (slot.size, slot.is_scalable) = (slot.size * u64::from(vscale), false);
    }
    for index in 0..function.insts.len() {
        let inst = function.insts[index];
        let (ty, source) = (fixed(inst.ty), inst.args[0]);
        let mask: Vec<i32> = match inst.op {
            Op::Shuffle if inst.ty.is_scalable() => {
                let run = |&first: &i32| (0..vscale as i32).map(move |lane| (first * vscale as i32 + lane).max(-1));
                function.shuffle_mask(&inst).iter().flat_map(run).collect()
            }
            Op::Reshape => {
                let kept = fixed(function.ty(source)).lanes();
                (0..ty.lanes()).map(|lane| if lane < kept { lane as i32 } else { -1 }).collect()
            }
            Op::VectorLength => {
                let most = function.push(Inst::constant(ty, inst.imm * u64::from(vscale)));
                function.insts[index] = Inst::new(Op::UMin, ty, [source, most]);
                continue;
            }
            _ => {
                function.insts[index] =
                    if inst.op == Op::VScale { Inst::constant(ty, vscale.into()) } else { Inst { ty, ..inst } };
                continue;
            }
        };
        let second = if inst.op == Op::Shuffle { inst.args[1] } else { source };
        let mask = Span::append(&mut function.pools.masks, mask);
        function.insts[index] = Inst::new(Op::Shuffle, ty, [source, second]).with_imm(mask.pack());
    }
}
