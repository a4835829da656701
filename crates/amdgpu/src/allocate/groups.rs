//! Joins cells into webs, which share a register, and webs into groups, which lie in consecutive registers.

use smallvec::SmallVec;

use crate::mir::{Bank, Body, Cell, Life, Lives, NO_REG, Operand, Part, Point, Role, pseudo};

/// Both ends count. Segments of one `value` may share a register.
#[derive(Clone, Copy)]
pub struct Segment {
    pub first: u32,
    pub last: u32,
    value: u32,
}

/// The first webs are the cells. The others stand for the registers of tuples and tied operands.
#[derive(Clone, Default)]
pub struct Web {
    parent: u32,
    /// In order, and disjoint.
    pub segments: SmallVec<[Segment; 2]>,
    /// Its place in its group, whose webs have consecutive numbers.
    pub offset: u8,
    /// For the first web of a group: its size, and the remainder that its first register leaves by the alignment.
    pub width: u8,
    pub alignment: u8,
    pub remainder: u8,
    pub reg: u16,
    /// The register of a fixed cell that it is copied from or to.
    pub hint: u16,
    pub is_fixed: bool,
    pub is_mask: bool,
    /// How often it would be loaded or stored if it were spilled. 0 if that would free nothing.
    pub weight: f32,
    pub is_spilled: bool,
}

/// Webs that are best joined, by frequency.
#[derive(Clone, Copy)]
struct Affinity {
    priority: u32,
    one: u32,
    other: u32,
}

#[derive(Default)]
pub struct Groups {
    pub webs: Vec<Web>,
    /// For each operand of the bank that lies in registers, its index and its first web.
    places: Vec<(u32, u32)>,
    affinities: Vec<Affinity>,
    /// For each cell, the one that it is a copy of.
    origins: Vec<u32>,
    pub points: u32,
}

impl Groups {
    pub fn compute(&mut self, code: &Body, lives: &Lives, bank: Bank) {
        self.places.clear();
        self.affinities.clear();
        self.webs.clear();
        self.webs.reserve(3 * code.cells.len() / 2);
        self.origins.clear();
        self.points = Point::Prepare.at(code.order.len() as u32);
        for (number, info) in (0..).zip(&code.cells) {
            let reg = if info.is_fixed { info.reg } else { NO_REG };
            let web = Web { parent: number, width: 1, alignment: 1, hint: NO_REG, reg, ..Web::default() };
            self.webs.push(Web { is_fixed: info.is_fixed, is_mask: info.is_mask, ..web });
            self.origins.push(number);
        }
        for (number, block) in (0..).zip(&code.blocks) {
            for position in block.nodes.start..block.nodes.end {
                self.scan(code, lives, bank, number, position);
            }
        }
        self.affinities.sort_by_key(|affinity| !affinity.priority);
        for index in 0..self.affinities.len() {
            let Affinity { one, other, .. } = self.affinities[index];
            self.try_join(one, other);
        }
    }

    fn scan(&mut self, code: &Body, lives: &Lives, bank: Bank, block: u32, position: u32) {
        let (node, frequency) = (code.order[position as usize], code.blocks[block as usize].frequency);
        let operands = code.operands_of(node);
        if operands.iter().all(|each| each.bank != bank) {
            return;
        }
        if code[node].opcode == pseudo::COPY {
            self.note_copy(code, lives, bank, block, position);
        }
        let first_place = self.places.len();
        let has_ties = operands.iter().any(|each| matches!(each.role, Role::TiedDef(_)));
        let is_tied = |index: usize| {
            let input = index - code[node].operands.start as usize;
            has_ties
                && operands.iter().any(|each| matches!(each.role, Role::TiedDef(tied) if usize::from(tied) == input))
        };
        let in_order =
            |is_use: bool| code[node].operands.range().zip(operands).filter(move |(_, each)| each.is_use() == is_use);
        for (index, operand) in in_order(true).chain(in_order(false)).filter(|(_, each)| each.bank == bank) {
            let parts = code.parts_of(operand.parts);
            for cell in parts.iter().filter_map(Part::cell).filter(|&cell| code[cell].bank == bank) {
                let (info, web) = (&code[cell], self.find(cell.0) as usize);
                if !info.is_fixed && info.life != Life::Brief {
                    self.webs[web].weight +=
                        frequency.max(1e-6) * if code.constant_of(cell).is_some() { 0.3 } else { 1.0 };
                }
                if self.webs[web].segments.is_empty() && !lives.is_piecewise(code, cell) {
                    let (first, last) = lives.of(cell);
                    self.webs[web].segments.push(Segment { first, last, value: self.origins[cell.index()] });
                }
            }
            let is_twin = |place: &&(u32, u32)| {
                let earlier = &code.operands[place.0 as usize];
                operand.is_use() && code.parts_of(earlier.parts) == parts && !is_tied(place.0 as usize)
            };
            let web = match operand.role {
                Role::Use if is_tied(index) => self.place_use(code, operand, position, frequency),
                Role::TiedDef(input) => {
                    let input = code[node].operands.start + u32::from(input);
                    let first =
                        self.places[first_place..].iter().find(|place| place.0 == input).expect("a tied input").1;
                    self.bind(first, parts)
                }
                _ if parts.iter().all(|part| matches!(part, Part::Const(_) | Part::Fixed(_) | Part::Symbol(_)))
                    && !operand.needs_register =>
                {
                    continue;
                }
                _ => match *parts {
                    [Part::Cell(cell)] if code[cell].bank == bank => cell.0,
                    [Part::Cell(cell), ..] if code[cell].is_fixed && code.is_run(parts) => cell.0,
                    _ if let Some(web) = self.in_place(code, operand) => web,
                    // Selection has counted a tuple that is read twice as one on the constant bus.
                    _ if let Some(&(_, web)) = self.places[first_place..].iter().find(is_twin) => web,
                    _ if operand.is_use() => self.place_use(code, operand, position, frequency),
                    _ => {
                        let first = self.create_group(code, operand);
                        self.bind(first, parts)
                    }
                },
            };
            self.places.push((index as u32, web));
        }
    }

    /// A parameter's cell lives only from each edge's copy to the end of that block, and at the start of its own.
    fn note_copy(&mut self, code: &Body, lives: &Lives, bank: Bank, block: u32, position: u32) {
        let (node, data) = (code.order[position as usize], &code.blocks[block as usize]);
        let (Part::Cell(to), from) = code.copied(node) else { return };
        let source = from.cell().filter(|&cell| code[cell].bank == bank);
        let is_value = |cell: Cell| matches!(code[cell].life, Life::Value | Life::Brief);
        let origin = source.filter(|&cell| is_value(cell)).map_or(!position, |cell| self.origins[cell.index()]);
        if code[to].bank != bank {
            return;
        }
        if lives.is_piecewise(code, to) {
            let segment =
                Segment { first: Point::Write.at(position), last: Point::Write.at(data.nodes.end - 1), value: origin };
            insert(&mut self.webs[to.index()].segments, segment);
        } else if is_value(to) {
            self.origins[to.index()] = origin;
        }
        let Some(from) = source else { return };
        if lives.is_piecewise(code, from) {
            let segment =
                Segment { first: Point::Prepare.at(data.nodes.start), last: Point::Read.at(position), value: origin };
            insert(&mut self.webs[from.index()].segments, segment);
        }
        self.affinities.push(Affinity { priority: data.frequency.to_bits(), one: to.0, other: from.0 });
    }

    /// The first web of a tuple whose cells already lie together as it needs them.
    fn in_place(&mut self, code: &Body, operand: &Operand) -> Option<u32> {
        let parts = code.parts_of(operand.parts);
        let first = self.find(parts[0].cell().filter(|&cell| code[cell].bank == operand.bank)?.0);
        let offset = self.webs[first as usize].offset;
        let (group, alignment) = (&self.webs[(first - u32::from(offset)) as usize], code.alignment(operand));
        let fits = usize::from(offset) + parts.len() <= usize::from(group.width)
            && group.alignment >= alignment
            && (group.remainder + offset).is_multiple_of(alignment);
        (fits && (first..).zip(parts).all(|(web, part)| part.cell().is_some_and(|cell| self.find(cell.0) == web)))
            .then_some(first)
    }

    fn create_group(&mut self, code: &Body, operand: &Operand) -> u32 {
        let (first, width, alignment) = (self.webs.len() as u32, operand.parts.len() as u8, code.alignment(operand));
        let web = |offset: u8| Web {
            parent: first + u32::from(offset),
            offset,
            width,
            alignment,
            reg: NO_REG,
            hint: NO_REG,
            ..Web::default()
        };
        self.webs.extend((0..width).map(web));
        first
    }

    /// Registers into which the parts are copied just before the instruction, unless they come to lie there anyway.
    fn place_use(&mut self, code: &Body, operand: &Operand, position: u32, frequency: f32) -> u32 {
        let first = self.create_group(code, operand);
        for (web, part) in (first..).zip(code.parts_of(operand.parts)) {
            let source = part.cell().filter(|&cell| code[cell].bank == operand.bank);
            let value = source.map_or(web, |cell| self.origins[cell.index()]);
            let segment = Segment { first: Point::Prepare.at(position), last: Point::Read.at(position), value };
            self.webs[web as usize].segments.push(segment);
            self.affinities.extend(source.map(|cell| Affinity {
                priority: frequency.to_bits(),
                one: web,
                other: cell.0,
            }));
        }
        first
    }

    /// Puts the cells that an instruction defines into the group at `first`.
    fn bind(&mut self, first: u32, parts: &[Part]) -> u32 {
        for (web, part) in (first..).zip(parts) {
            self.absorb(web, part.cell().expect("a tuple defines cells").0);
        }
        first
    }

    pub fn find(&mut self, mut web: u32) -> u32 {
        while self.webs[web as usize].parent != web {
            let parent = self.webs[web as usize].parent;
            self.webs[web as usize].parent = self.webs[parent as usize].parent;
            web = parent;
        }
        web
    }

    pub fn is_root(&self, web: usize) -> bool {
        self.webs[web].parent as usize == web
    }

    /// Puts the narrower group into the other, if it fits there with the two webs in one place.
    fn try_join(&mut self, one: u32, other: u32) {
        let mut pair = [self.find(one), self.find(other)];
        if let Some(side) = pair.iter().position(|&web| self.webs[web as usize].is_fixed) {
            self.webs[pair[1 - side] as usize].hint = self.webs[pair[side] as usize].reg;
            return;
        }
        let group_of = |web: u32| web - u32::from(self.webs[web as usize].offset);
        pair.sort_by_key(|&web| self.webs[group_of(web) as usize].width);
        let [guest, host] = pair.map(group_of);
        let (narrow, wide) = (&self.webs[guest as usize], &self.webs[host as usize]);
        let Some(shift) = (pair[1] - host).checked_sub(pair[0] - guest).filter(|_| guest != host) else { return };
        let (width, common) = (u32::from(narrow.width), narrow.alignment.min(wide.alignment));
        let fits = shift + width <= u32::from(wide.width)
            && (wide.remainder + shift as u8) % common == narrow.remainder % common
            && (0..width).all(|offset| {
                let [one, other] =
                    [guest + offset, host + shift + offset].map(|web| &self.webs[web as usize].segments[..]);
                !interfere(one, other)
            });
        if !fits {
            return;
        }
        if narrow.alignment > wide.alignment {
            let (alignment, remainder) =
                (narrow.alignment, narrow.remainder.wrapping_sub(shift as u8) % narrow.alignment);
            (self.webs[host as usize].alignment, self.webs[host as usize].remainder) = (alignment, remainder);
        }
        (0..width).for_each(|offset| self.absorb(host + shift + offset, guest + offset));
    }

    fn absorb(&mut self, host: u32, guest: u32) {
        let mut guest = std::mem::replace(&mut self.webs[guest as usize], Web { parent: host, ..Web::default() });
        let host = &mut self.webs[host as usize];
        if guest.segments.len() > host.segments.len() {
            std::mem::swap(&mut guest.segments, &mut host.segments);
        }
        guest.segments.iter().for_each(|&segment| insert(&mut host.segments, segment));
        host.weight += guest.weight;
        host.is_mask |= guest.is_mask;
        host.hint = host.hint.min(guest.hint);
    }

    pub fn write_back(&mut self, code: &mut Body, bank: Bank) {
        for (cell, info) in (0..).zip(&mut code.cells).filter(|(_, info)| info.bank == bank) {
            let web = self.find(cell);
            info.reg = self.webs[web as usize].reg;
        }
        for index in 0..self.places.len() {
            let (operand, web) = self.places[index];
            let web = self.find(web);
            code.operands[operand as usize].reg = self.webs[web as usize].reg;
        }
    }
}

/// The segments that overlap `segment`.
fn overlapping(segments: &[Segment], segment: Segment) -> std::ops::Range<usize> {
    let start = segments.partition_point(|each| each.last < segment.first);
    start..start + segments[start..].iter().take_while(|each| each.first <= segment.last).count()
}

fn interfere(one: &[Segment], other: &[Segment]) -> bool {
    let (few, many) = if one.len() < other.len() { (one, other) } else { (other, one) };
    few.iter().any(|&segment| many[overlapping(many, segment)].iter().any(|each| each.value != segment.value))
}

fn insert(segments: &mut SmallVec<[Segment; 2]>, mut segment: Segment) {
    let mut met = overlapping(segments, segment);
    // An argument ends just where its parameter starts. Joining the two spares moving the rest of a long list.
    let goes_on = |next: &Segment| next.first == segment.last + 1 && next.value == segment.value;
    met.end += usize::from(segments.get(met.end).is_some_and(goes_on));
    for each in &segments[met.clone()] {
        (segment.first, segment.last) = (segment.first.min(each.first), segment.last.max(each.last));
    }
    if met.is_empty() {
        return segments.insert(met.start, segment);
    }
    segments[met.start] = segment;
    segments.drain(met.start + 1..met.end);
}
