//! Gives each group the lowest registers that are free throughout its life.

use super::groups::{Groups, Segment, Web};
use crate::isa::reg;
use crate::mir::{Bank, Body, NO_REG, Point, RegSet};

/// A mask that lives no longer than this many points tries vcc, which gives shorter encodings.
const BRIEF_MASK: u32 = 36;

/// So many registers lie side by side, and are tested together.
const RUN: usize = 8;

/// A bit for each register at each point.
#[derive(Default)]
pub struct Occupancy {
    /// Each run of registers that has been reached has a tile for each 64 points.
    tiles: Vec<[u64; RUN]>,
    words: usize,
    base: u16,
    /// The key and the first web of each group to place.
    queue: Vec<(u64, u32)>,
}

/// The words that a segment touches, each with its bits.
fn words(first: u32, last: u32) -> impl Iterator<Item = (usize, u64)> {
    let (low, high) = (first as usize / 64, last as usize / 64);
    (low..high + 1).map(move |word| {
        let above = if word == low { u64::MAX << (first % 64) } else { u64::MAX };
        (word, if word == high { above & u64::MAX >> (63 - last % 64) } else { above })
    })
}

impl Occupancy {
    /// Returns whether all groups found room. The others are marked as spilled, as far as that helps.
    pub fn assign(&mut self, code: &Body, groups: &mut Groups, bank: Bank) -> bool {
        self.tiles.clear();
        (self.words, self.base) = (groups.points as usize / 64 + 1, bank.first_register());
        if !code.clobbers.is_empty() {
            self.take_clobbered(code, bank);
        }
        self.queue.clear();
        for (number, web) in
            groups.webs.iter().enumerate().filter(|(number, web)| web.offset == 0 && groups.is_root(*number))
        {
            let Some(first) = web.segments.first().map(|segment| segment.first) else { continue };
            match web.is_fixed {
                true => self.take(web.reg, &web.segments),
                false => self.queue.push((u64::from(!web.width) << 32 | u64::from(first), number as u32)),
            }
        }

        let usable = code.registers.usable & bank.registers();
        let [free, costly] = [usable - code.registers.preserved, usable];
        let (mut queue, mut all_fit) = (std::mem::take(&mut self.queue), true);
        for is_hinted in [true, false] {
            // Arguments have the first claim to their registers.
            queue
                .sort_unstable_by_key(|&(key, first)| (if is_hinted { key & u64::from(u32::MAX) } else { key }, first));
            for &(_, first) in &queue {
                let width = usize::from(groups.webs[first as usize].width);
                let group = &mut groups.webs[first as usize..][..width];
                let found = match is_hinted {
                    _ if group[0].reg != NO_REG => continue,
                    true => self.hinted(group, usable),
                    false => self
                        .vcc(code, group)
                        .or_else(|| self.lowest(group, free))
                        .or_else(|| self.lowest(group, costly)),
                };
                for (offset, web) in (0..).zip(group) {
                    match found {
                        Some(first) => {
                            web.reg = first + offset;
                            self.take(web.reg, &web.segments);
                        }
                        None if is_hinted => {}
                        None => (web.is_spilled, all_fit) = (web.weight > 0.0, false),
                    }
                }
            }
        }
        self.queue = queue;
        all_fit
    }

    /// A value that outlives a call holds the point at which the call writes. Its results are fixed, and not checked.
    fn take_clobbered(&mut self, code: &Body, bank: Bank) {
        for (position, &node) in (0..).zip(&code.order) {
            let Some(&clobbered) = code.clobbers.get(code[node].clobbers as usize) else { continue };
            let first = if code[node].is_assembly() { Point::Prepare } else { Point::Write };
            for reg in (clobbered & bank.registers()).iter() {
                self.take_points(reg, first.at(position), Point::Write.at(position));
            }
        }
    }

    fn take(&mut self, reg: u16, segments: &[Segment]) {
        segments.iter().for_each(|segment| self.take_points(reg, segment.first, segment.last));
    }

    fn take_points(&mut self, reg: u16, first: u32, last: u32) {
        let (start, lane) = self.place(reg);
        if self.tiles.len() <= start {
            self.tiles.resize(start + self.words, [0; RUN]);
        }
        words(first, last).for_each(|(word, bits)| self.tiles[start + word][lane] |= bits);
    }

    /// The first tile of a register, and its place in each.
    #[inline]
    fn place(&self, reg: u16) -> (usize, usize) {
        let number = usize::from(reg - self.base);
        (number / RUN * self.words, number % RUN)
    }

    #[inline]
    fn is_free(&self, group: &[Web], first: u16) -> bool {
        group.iter().zip(first..).all(|(web, reg)| {
            let (start, lane) = self.place(reg);
            let is_clear = |(word, bits): (usize, u64)| self.tiles[start + word][lane] & bits == 0;
            self.tiles.len() <= start || web.segments.iter().all(|each| words(each.first, each.last).all(is_clear))
        })
    }

    #[inline]
    fn fits(&self, group: &[Web], first: u16, within: &RegSet) -> bool {
        first as u8 & (group[0].alignment - 1) == group[0].remainder
            && (first..).take(group.len()).all(|reg| within.contains(reg))
            && self.is_free(group, first)
    }

    fn hinted(&self, group: &[Web], usable: RegSet) -> Option<u16> {
        let hints = (0..).zip(group).filter(|(_, web)| web.hint != NO_REG);
        hints.filter_map(|(offset, web)| web.hint.checked_sub(offset)).find(|&first| self.fits(group, first, &usable))
    }

    fn vcc(&self, code: &Body, group: &[Web]) -> Option<u16> {
        let is_brief = || group[0].segments.iter().map(|each| each.last - each.first).sum::<u32>() <= BRIEF_MASK;
        let is_mask = group[0].is_mask && group.len() as u32 * 32 == code.wave_size && group[0].remainder == 0;
        (is_mask && is_brief() && self.is_free(group, reg::VCC)).then_some(reg::VCC)
    }

    fn lowest(&self, group: &[Web], within: RegSet) -> Option<u16> {
        // Most registers are ruled out by the first word of points alone.
        let Segment { first, last, .. } = group[0].segments[0];
        let (word, bits) = words(first, last).next()?;
        (self.base..self.base + 256).step_by(RUN).find_map(|run| {
            let tile = self.tiles.get(self.place(run).0 + word).unwrap_or(&[0; RUN]);
            let mut open = (0..RUN).fold(0u32, |open, lane| open | u32::from(tile[lane] & bits == 0) << lane);
            while open != 0 {
                let reg = run + open.trailing_zeros() as u16;
                if self.fits(group, reg, &within) {
                    return Some(reg);
                }
                open &= open - 1;
            }
            None
        })
    }
}
