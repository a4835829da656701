//! Random machine functions on a small bank with register groups, allocated and then proved by the checker.

use fastrand::Rng;
use lowr_codegen::Upkeep;
use lowr_codegen::allocate::{Allocator, check};
use lowr_codegen::mir::*;
use lowr_ir::{Function, Span};

const SCALARS: RegSet = RegSet::run(Reg(0), 6);
const VECTORS: RegSet = RegSet::run(Reg(32), 32);
const MASK: Reg = Reg(32);

const fn group(width: u8, starts: u32) -> ClassInfo {
    ClassInfo { bank: 1, size_log2: 4, is_scalable: false, width, starts: RegSet((starts as u128) << 32) }
}

const CLASSES: &[ClassInfo] = &[
    ClassInfo::single(0, 3),
    ClassInfo::single(0, 2),
    group(1, u32::MAX),
    group(1, !1),
    group(2, 0x5555_5554),
    group(3, !1),
    group(4, 0x1111_1110),
    group(8, 0x0101_0100),
];

struct Generator {
    rng: Rng,
    function: MFunction,
    /// The values that dominate the present point.
    known: Vec<VReg>,
}

impl Generator {
    fn any(&mut self, class: Class) -> VReg {
        let alike: Vec<VReg> = self.known.iter().copied().filter(|&vreg| self.function.class(vreg) == class).collect();
        self.rng.choice(alike).expect("the entry defines each class")
    }

    fn class(&mut self) -> Class {
        Class(self.rng.u8(..CLASSES.len() as u8))
    }

    fn push(&mut self, inst: MInst, operands: &[Operand]) {
        let inst = self.function.with_operands(inst, operands);
        self.function.insts.push(inst);
        self.known.extend(operands.iter().filter(|operand| !operand.is_use()).map(|operand| operand.vreg));
    }

    fn instruction(&mut self) {
        let (class, first, second) = (self.class(), self.class(), self.class());
        let (result, mut inst) = (self.function.create_vreg(class), MInst::new(0));
        let uses = [first, second].map(|class| Operand::new(Role::Use, self.any(class)));
        let mut operands = match self.rng.u8(..8) {
            0..3 => vec![Operand::new(Role::Def, result), uses[0], uses[1]],
            3..5 => vec![Operand::tied(result, 1), Operand::new(Role::Use, self.any(class)), uses[0], uses[1]],
            5..7 => vec![Operand::new(Role::EarlyDef, result), uses[0], uses[1]],
            _ => {
                inst.flags = InstFlags::CALL | InstFlags::CONSTRAINED;
                inst.clobbers = self.function.clobber_set((SCALARS | VECTORS) - self.function.registers.callee_saved);
                let fixed = |role, vreg, class: Class, offset| {
                    Operand::fixed(role, vreg, if class.0 < 2 { Reg(offset) } else { Reg(40 + 8 * offset) })
                };
                vec![
                    fixed(Role::Def, result, class, 0),
                    fixed(Role::Use, uses[0].vreg, first, 0),
                    fixed(Role::Use, uses[1].vreg, second, 1),
                ]
            }
        };
        if self.rng.u8(..4) == 0 {
            operands.push(Operand::fixed(Role::Use, self.any(Class(2)), MASK));
            inst.flags |= InstFlags::CONSTRAINED;
        }
        self.push(inst, &operands);
    }

    /// A chain of blocks, each of which may also loop to itself.
    fn function(&mut self) {
        let count = self.rng.u32(2..6);
        let params: Vec<Span> = (0..count)
            .map(|block| {
                let start = self.function.vregs.len();
                for _ in 0..if block == 0 { 0 } else { self.rng.u8(..8) } {
                    let class = self.class();
                    self.function.create_vreg(class);
                }
                Span::new(start, self.function.vregs.len())
            })
            .collect();
        for block in 0..count {
            let (start, first_edge) = (self.function.insts.len(), self.function.edges.len());
            self.known.extend(params[block as usize].range().map(VReg::new));
            for class in (0..CLASSES.len() as u8).filter(|_| block == 0) {
                let vreg = self.function.create_vreg(Class(class));
                self.push(MInst::new(0), &[Operand::new(Role::Def, vreg)]);
            }
            (0..self.rng.u8(..12)).for_each(|_| self.instruction());
            self.push(MInst::new(1), &[]);
            let loops = block > 0 && self.rng.bool();
            for target in (block + u32::from(!loops)..=block + 1).filter(|&target| target < count) {
                let args: Vec<VReg> =
                    params[target as usize].range().map(|param| self.any(self.function.vregs[param].class)).collect();
                let args = Span::append(&mut self.function.args, args);
                self.function.edges.push(MEdge { source: block, target, args, probability: 0.5 });
            }
            self.function.blocks.push(MBlock {
                insts: Span::new(start, self.function.insts.len()),
                params: params[block as usize],
                edges: Span::new(first_edge, self.function.edges.len()),
                frequency: if loops { 8.0 } else { 1.0 },
                header: if loops { block } else { NO_BLOCK },
                loop_end: if loops { block + 1 } else { 0 },
                ..MBlock::default()
            });
        }
    }
}

#[test]
fn every_allocation_is_proved() {
    let mut allocator = Allocator::default();
    for seed in 0..800 {
        let mut generator = Generator { rng: Rng::with_seed(seed), function: MFunction::default(), known: Vec::new() };
        generator.function.reset(&Function::default());
        let callee_saved = RegSet::run(Reg(4), 2) | RegSet::run(Reg(56), if seed % 2 == 0 { 8 } else { 0 });
        let banks = [SCALARS, VECTORS, RegSet::EMPTY, RegSet::EMPTY];
        generator.function.registers =
            RegisterFile { classes: CLASSES, banks, callee_saved, ..RegisterFile::default() };
        generator.function();
        let (mut function, optimize) = (generator.function, seed % 5 != 0);
        let before = function.operands.clone();
        allocator.run(&mut function, optimize, if seed % 7 == 0 { Upkeep::Free } else { Upkeep::Keep });
        assert_eq!(check(&function, &before), Ok(()), "seed {seed}");
    }
}
