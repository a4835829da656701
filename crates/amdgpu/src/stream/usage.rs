//! What an instruction reads, writes and is, in the form that the passes ask for.

use crate::features::{Chip, Features, Generation};
use crate::isa::{Arg, Control, Flags, Inst, Kind, MAX_ARGS, Role, Select, Unit, Unused, op, reg};

lowr_codegen::feature_set! {
    Traits: u32 {
        // Labels, marks, requests and the second half of a dual instruction take no time.
        EMPTY SALU VALU SMEM LDS VMEM EXPORT LDS_DIRECT STORE
        TRANSCENDENTAL MFMA WMMA DOT DPP PERMLANE ONE_LANE
        // It writes only a part of its result.
        PARTIAL
        // It reads a lane mask.
        MASKED
        FLOAT_ATOMIC MAY_BE_SCRATCH
        // It goes to `Usage::target`; control never falls through it; it may run unknown code; it leaves the function.
        JUMP FINAL CALL RETURN
        // Not every pass treats it like others of its unit.
        SPECIAL
        // It is from inline assembly, and stays in its place.
        FIXED
    }
}

pub const VCC: u128 = 3 << reg::VCC;
pub const EXEC: u128 = 3 << reg::EXEC;
pub const M0: u128 = 1 << reg::M0;

/// The flags that imply nothing about an instruction's registers or hazards.
const USUAL: Flags = Flags::READS_SCC
    .union(Flags::WRITES_SCC)
    .union(Flags::CLAMPS)
    .union(Flags::NEGATES)
    .union(Flags::TRANSCENDENTAL)
    .union(Flags::LOAD)
    .union(Flags::TWO_OFFSETS);

/// VGPRs, AGPRs or both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: u16,
    pub end: u16,
}

impl Span {
    pub const ALL: Self = Self { start: reg::V0, end: reg::LIMIT };

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// Empty unless the operand `index` is a VGPR or an AGPR.
    pub fn of(inst: &Inst, index: usize, chip: &Chip) -> Self {
        match inst.args[index] {
            Arg::Reg(start @ reg::V0..) => Self { start, end: start + inst.dwords(index, chip) as u16 },
            _ => Self::default(),
        }
    }
}

/// The totals of a function.
#[derive(Default)]
pub struct Totals {
    pub traits: Traits,
    pub scalars: u128,
    /// One more than the highest VGPR, and AGPR.
    pub vectors: [u16; 2],
    pub has_flat_scratch: bool,
    /// Between `s_set_gpr_idx_on` and `s_set_gpr_idx_off`.
    is_indexing: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// The scalar registers below 128. The exec that every vector instruction reads is left out.
    pub scalars_read: u128,
    pub scalars_written: u128,
    pub traits: Traits,
    /// The label of a `JUMP`.
    pub target: u32,
    spans: [Span; 9],
    /// Where the written spans end, and the read ones.
    ends: [u8; 2],
}

impl Usage {
    #[inline]
    pub fn has(&self, any_of: Traits) -> bool {
        self.traits.intersects(any_of)
    }

    #[inline]
    pub fn written(&self) -> &[Span] {
        &self.spans[..self.ends[0].into()]
    }

    #[inline]
    pub fn read(&self) -> &[Span] {
        &self.spans[self.ends[0].into()..self.ends[1].into()]
    }

    #[inline]
    pub fn touched(&self) -> &[Span] {
        &self.spans[..self.ends[1].into()]
    }

    #[inline]
    pub fn writes_any(&self, spans: &[Span]) -> bool {
        self.written().iter().any(|written| spans.iter().any(|span| span.overlaps(*written)))
    }

    #[inline]
    fn add(&mut self, span: Span) {
        self.spans[usize::from(self.ends[1])] = span;
        self.ends[1] += 1;
    }

    /// Both halves of a dual instruction.
    pub fn joined(&self, other: &Self) -> Self {
        let mut both = Self {
            scalars_read: self.scalars_read | other.scalars_read,
            traits: self.traits | other.traits,
            ends: [2, 0],
            ..Self::default()
        };
        [self.written(), other.written(), self.read(), other.read()]
            .into_iter()
            .flatten()
            .for_each(|&span| both.add(span));
        both
    }

    pub fn of(inst: &Inst, chip: &Chip, totals: &mut Totals) -> Self {
        let (row, mut usage) = (inst.row(), Self::default());
        let (operands, results) = (row.operands(), usize::from(row.results));
        let (column, is_fixed) = (chip.width_column(), !row.has_varying_widths());
        for (index, operand) in operands.iter().enumerate().take(MAX_ARGS) {
            let at = match operand.role {
                Role::Tied => usize::from(operands[index - 1].role == Role::Tied),
                _ => index,
            };
            if let Arg::Reg(start) = inst.args[at] {
                let dwords = if is_fixed { operand.widths[column].into() } else { inst.dwords(index, chip) as u16 };
                usage.add_register(start, dwords, index < results, totals);
                if operand.kind == Kind::Mask && index >= results {
                    usage.traits |= Traits::MASKED;
                }
            }
        }
        if row.unit == Unit::Image {
            for index in operands.len()..MAX_ARGS {
                if let Arg::Reg(start) = inst.args[index] {
                    usage.add_register(start, inst.dwords(index, chip) as u16, false, totals);
                }
            }
        }
        totals.scalars |= usage.scalars_read | usage.scalars_written;
        usage.traits |= match row.unit {
            Unit::Pseudo => Traits::EMPTY,
            Unit::Salu | Unit::Branch => Traits::SALU,
            Unit::Valu => Traits::VALU,
            Unit::Transcendental => Traits::VALU | Traits::TRANSCENDENTAL,
            Unit::Matrix => Traits::VALU | if row.has(Flags::WMMA) { Traits::WMMA } else { Traits::MFMA },
            Unit::Smem => Traits::SMEM,
            Unit::Lds => Traits::LDS,
            Unit::LdsDirect => Traits::LDS_DIRECT,
            Unit::Export => Traits::EXPORT,
            Unit::Scratch => Traits::VMEM | Traits::MAY_BE_SCRATCH,
            Unit::Flat if inst.mods.control != Control::Global => Traits::VMEM | Traits::MAY_BE_SCRATCH,
            _ => Traits::VMEM,
        };
        let is_usual = USUAL.contains(row.flags)
            && match row.unit {
                Unit::Valu | Unit::Transcendental => {
                    matches!(inst.mods.control, Control::None) && inst.mods.op_sel == 0 && !totals.is_indexing
                }
                Unit::Salu => (results != 0 || row.has(Flags::WRITES_SCC)) && inst.op != op::S_GETREG_B32,
                Unit::Lds => matches!(inst.mods.control, Control::None) && chip.generation >= Generation::Gfx9,
                Unit::Pseudo => inst.op != op::ASSEMBLY,
                _ => results != 0 && !inst.buffer_mode().lds,
            };
        if !is_usual {
            usage.add_implicit(inst, chip, totals);
        }
        totals.traits |= usage.traits;
        usage
    }

    #[inline(always)]
    fn add_register(&mut self, start: u16, dwords: u16, is_result: bool, totals: &mut Totals) {
        if start >= reg::V0 {
            // The encoder refuses what lies beyond.
            let span = Span { start: start.min(reg::LIMIT - 1), end: start.saturating_add(dwords).min(reg::LIMIT) };
            let highest = &mut totals.vectors[usize::from(start >= reg::A0)];
            *highest = (span.end - (span.start & !255)).max(*highest);
            self.add(span);
            self.ends[0] += u8::from(is_result);
        } else if start >= reg::FLAT_SCRATCH {
            totals.has_flat_scratch |= start <= reg::FLAT_SCRATCH_HI;
        } else if start != reg::NULL {
            let mask = u128::from((1u32 << dwords.min(16)) - 1) << start;
            *(if is_result { &mut self.scalars_written } else { &mut self.scalars_read }) |= mask;
        }
    }

    fn add_implicit(&mut self, inst: &Inst, chip: &Chip, totals: &mut Totals) {
        let (row, control) = (inst.row(), inst.mods.control);
        let lanes = |pair: u128| if chip.is_wave64() { pair } else { pair & pair >> 1 };
        let reads_m0 = row.has(Flags::READS_M0)
            || row.unit == Unit::Lds && chip.generation < Generation::Gfx9
            || matches!(control, Control::Gds | Control::Export(crate::isa::ExportMode { row: true, .. }))
            || inst.buffer_mode().lds;
        let when = |condition: bool, mask: u128| if condition { mask } else { 0 };
        self.scalars_read |= when(reads_m0, M0)
            | when(row.has(Flags::READS_VCC), lanes(VCC))
            | when(row.has(Flags::READS_EXEC), lanes(EXEC));
        self.scalars_written |= when(row.has(Flags::WRITES_M0), M0) | when(row.has(Flags::WRITES_EXEC), lanes(EXEC));
        totals.scalars |= self.scalars_read & VCC;

        let (is_partial, keeps_old) = match control {
            Control::Sdwa(sdwa) => (sdwa.result != Select::Dword, sdwa.unused == Unused::Preserve),
            Control::Dpp(_) | Control::Dpp8 { .. } => (false, true),
            _ => {
                let is_merged = row.tied().is_some() && row.has(Flags::MIXES | Flags::SELECTS | Flags::BYTES);
                (is_merged || inst.mods.op_sel & 8 != 0, inst.mods.op_sel & 8 != 0)
            }
        };
        if keeps_old && self.ends[0] == 1 {
            self.add(self.spans[0]);
        }
        let is_atomic = row.flags.contains(Flags::LOAD | Flags::STORE) && row.unit.is_vmem();
        let mut note = |is_true: bool, fact| self.traits |= if is_true { fact } else { Traits::empty() };
        note(is_partial, Traits::PARTIAL);
        note(matches!(control, Control::Dpp(_) | Control::Dpp8 { .. }), Traits::DPP);
        note(row.has(Flags::STORE), Traits::STORE);
        note(row.has(Flags::DOT), Traits::DOT);
        note(row.has(Flags::PERMUTES), Traits::PERMLANE);
        note(row.has(Flags::READS_VCC) && row.unit.is_valu(), Traits::MASKED);
        note(matches!(inst.op, op::V_READFIRSTLANE_B32..=op::V_WRITELANE_B32), Traits::ONE_LANE);
        note(is_atomic && chip.generation == Generation::Gfx10 && row.name().contains("_f"), Traits::FLOAT_ATOMIC);
        note(row.unit.is_salu() && row.results == 0 && !row.has(Flags::WRITES_SCC), Traits::SPECIAL);
        note(row.has(Flags::MESSAGE | Flags::CALL) || inst.op == op::S_GETREG_B32, Traits::SPECIAL);

        if totals.is_indexing && row.unit.is_valu() || row.has(Flags::INDEXES) && row.unit.is_valu() {
            (self.spans[0], self.spans[1], self.ends) = (Span::ALL, Span::ALL, [1, 2]);
        } else if row.has(Flags::INDEXES) {
            let sgprs = (1 << reg::SGPRS) - 1;
            let is_source = matches!(inst.op, op::S_MOVRELS_B32 | op::S_MOVRELS_B64);
            *(if is_source { &mut self.scalars_read } else { &mut self.scalars_written }) |= sgprs;
        }
        match (inst.op, inst.args[0], inst.reference) {
            (op::S_SET_GPR_IDX_ON | op::S_SET_GPR_IDX_OFF, ..) => totals.is_indexing = inst.op == op::S_SET_GPR_IDX_ON,
            // gfx90a reads the register after the amount, which must therefore exist.
            (op::V_LSHLREV_B64 | op::V_LSHRREV_B64 | op::V_ASHRREV_I64, ..) => {
                if let Arg::Reg(amount @ reg::V0..reg::A0) = inst.args[1]
                    && amount % 8 == 7
                    && chip.features & (Features::GFX90A | Features::GFX940) == Features::GFX90A
                {
                    let highest = &mut totals.vectors[usize::from(amount + 1 == reg::A0)];
                    *highest = ((amount + 1) % 256 + 1).max(*highest);
                }
            }
            (op::ASSEMBLY, ..) => self.traits = Traits::CALL | Traits::SPECIAL,
            _ if row.has(Flags::CALL) => self.traits |= Traits::CALL,
            _ if row.unit != Unit::Branch => {}
            (_, Arg::Block(label), _) => {
                self.target = label;
                self.traits |= Traits::JUMP;
                self.traits.set(Traits::FINAL, inst.op == op::S_BRANCH);
            }
            (op::S_SETPC_B64, _, Some(crate::isa::Reference { symbol: lowr_output::Symbol::Offset(label), .. })) => {
                self.target = label;
                self.traits |= Traits::JUMP | Traits::FINAL;
            }
            (op::S_SETPC_B64 | op::S_RFE_B64, ..) => self.traits |= Traits::RETURN | Traits::FINAL,
            _ => self.traits.set(Traits::FINAL, row.operands().is_empty()),
        }
    }
}
