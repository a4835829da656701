//! The sizes of branches and padding.

use fastrand::Rng;
use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use lowr_x86::isa::{Cond, Emitter, Inst, Opcode, Size};

use crate::{assemble_by_llvm, emit};

const INT3: u8 = 0xCC;

/// Blocks of random length, each of which ends in a branch to a block that is often near.
fn random_blocks(emitter: &mut Emitter, seed: u64, aligns: bool) -> Vec<usize> {
    let mut rng = Rng::with_seed(seed);
    let labels: Vec<_> = (0..300).map(|_| emitter.new_label()).collect();
    let targets = labels.iter().enumerate().map(|(index, &label)| {
        if aligns && rng.u8(..4) == 0 {
            emitter.align(rng.u8(1..7), if rng.bool() { u32::MAX } else { rng.u32(1..12) });
        }
        emitter.bind(label);
        emitter.inst(&Inst::new(Opcode::HLT, Size::S32));
        emitter.bytes(&vec![INT3; rng.usize(..20)]);
        let target = (index + rng.usize(..24)).saturating_sub(12).min(labels.len() - 1);
        emitter.jump(Cond::ALL.get(rng.usize(..24)).copied(), labels[target]);
        target
    });
    targets.collect()
}

#[test]
fn branches_are_as_short_as_llvm_makes_them() {
    for seed in 0..5 {
        let [code, text] =
            [false, true].map(|as_text| emit(as_text, |emitter| _ = random_blocks(emitter, seed, false)));
        assert!(code.bytes == assemble_by_llvm(&text.bytes), "seed {seed}");
    }
}

#[test]
fn branches_reach_their_targets_across_padding() {
    for seed in 0..50 {
        let mut targets = Vec::new();
        let code = emit(false, |emitter| targets = random_blocks(emitter, seed, true));
        let decoded: Vec<_> = Decoder::new(64, &code.bytes, DecoderOptions::NONE).into_iter().collect();
        let starts: Vec<_> = decoded.iter().filter(|it| it.mnemonic() == Mnemonic::Hlt).map(|it| it.ip()).collect();
        let is_branch =
            |it: &&iced_x86::Instruction| !matches!(it.mnemonic(), Mnemonic::Hlt | Mnemonic::Int3 | Mnemonic::Nop);
        let reached = decoded.iter().filter(is_branch).map(|it| it.near_branch_target());
        assert!(reached.eq(targets.iter().map(|&target| starts[target])), "seed {seed}");
    }
}

#[test]
fn padding_respects_its_limit() {
    for (before, max_skip) in (0..40).flat_map(|before| [1, 7, 31].map(|max_skip| (before, max_skip))) {
        let code = emit(false, |emitter| {
            emitter.bytes(&vec![INT3; before]);
            emitter.align(5, max_skip);
        });
        let padding = before.next_multiple_of(32) - before;
        assert_eq!(code.bytes.len() - before, if padding <= max_skip as usize { padding } else { 0 });
        assert!(Decoder::new(64, &code.bytes[before..], 0).into_iter().all(|it| it.mnemonic() == Mnemonic::Nop));
        assert_eq!(code.align_log2, 5);
    }
}

/// Each branch just reaches until the next becomes long, so a pass for each would take 4·10¹⁰ steps.
#[test]
fn a_cascade_of_branches_settles_in_a_few_passes() {
    const COUNT: usize = 200_000;
    let code = emit(false, |emitter| {
        let labels: Vec<_> = (0..=COUNT).map(|_| emitter.new_label()).collect();
        for index in 0..COUNT {
            emitter.jump(None, labels[index + 1]);
            emitter.bind(labels[index]);
            emitter.bytes(&[INT3; 125]);
        }
        emitter.bytes(&[INT3; 3]);
        emitter.bind(labels[COUNT]);
    });
    assert_eq!(code.bytes.len(), COUNT * 130 + 3);
    assert!(code.bytes.chunks(130).take(COUNT - 1).all(|block| block[..5] == [0xE9, 130, 0, 0, 0]));
}
