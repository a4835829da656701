//! Where each lane of a vector comes from.

use smallvec::SmallVec;

/// A value of a plan: an input, a constant or a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node(pub u16);

impl Node {
    pub const ZERO: Self = Self(0);
    pub const ANY: Self = Self(u16::MAX);

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// Whether it matters which of its lanes is taken.
    #[inline]
    pub fn is_source(self) -> bool {
        self != Self::ZERO && self != Self::ANY
    }

    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self == Self::ANY { other } else { self }
    }

    /// Settles an open choice on `wanted`, and tells whether the two now agree.
    #[inline]
    pub fn unify(&mut self, wanted: Self) -> bool {
        *self = self.or(wanted);
        *self == wanted || wanted == Self::ANY
    }

    #[inline]
    pub fn lane(self, index: usize) -> Lane {
        Lane(u32::from(self.0) << 16 | if self.is_source() { index as u32 & 0xffff } else { 0 })
    }
}

/// A node in the upper half and an index in the lower, so that loops over lanes vectorize.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane(u32);

impl Lane {
    pub const ZERO: Self = Self(0);
    pub const ANY: Self = Self(0xffff_0000);

    #[inline]
    pub fn node(self) -> Node {
        Node((self.0 >> 16) as u16)
    }

    #[inline]
    pub fn index(self) -> usize {
        (self.0 & 0xffff) as usize
    }

    #[inline]
    pub fn is_defined(self) -> bool {
        self != Self::ANY
    }

    #[inline]
    pub fn is_source(self) -> bool {
        self.0.wrapping_sub(1) < Self::ANY.0 - 1
    }

    /// Whether `given` will do for this lane.
    #[inline]
    pub fn accepts(self, given: Self) -> bool {
        self == given || !self.is_defined()
    }

    /// As `Node::unify`.
    #[inline]
    pub fn unify(&mut self, wanted: Self) -> bool {
        if !self.is_defined() {
            *self = wanted;
        }
        wanted.accepts(*self)
    }
}

pub type Nodes = SmallVec<[Node; 16]>;

const MOST_LANES: usize = 64;

/// It dereferences to its lanes.
#[derive(Clone)]
pub struct Mask {
    /// The bytes of a lane.
    pub width: usize,
    count: usize,
    lanes: [Lane; MOST_LANES],
}

impl std::ops::Deref for Mask {
    type Target = [Lane];

    #[inline]
    fn deref(&self) -> &[Lane] {
        &self.lanes[..self.count]
    }
}

impl std::ops::DerefMut for Mask {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Lane] {
        &mut self.lanes[..self.count]
    }
}

impl Mask {
    #[inline]
    pub fn undefined(width: usize, count: usize) -> Self {
        Self { width, count, lanes: [Lane::ANY; MOST_LANES] }
    }

    #[inline]
    pub fn from_fn(width: usize, count: usize, mut lane: impl FnMut(usize) -> Lane) -> Self {
        let mut mask = Self::undefined(width, count);
        mask.iter_mut().enumerate().for_each(|(position, slot)| *slot = lane(position));
        mask
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.width * self.count
    }

    /// How many lanes make `bytes`.
    #[inline]
    pub fn per(&self, bytes: usize) -> usize {
        bytes >> self.width.trailing_zeros()
    }

    /// The lanes that come from a source, with their positions.
    #[inline]
    pub fn taken(&self) -> impl DoubleEndedIterator<Item = (usize, Lane)> + Clone {
        self.iter().copied().enumerate().filter(|(_, lane)| lane.is_source())
    }

    /// In the order in which they first occur.
    #[inline]
    pub fn sources(&self) -> Nodes {
        let (mut sources, mut rest) = (Nodes::new(), &self[..]);
        // Most masks have no more than two, which stay in registers here.
        let mut recent = [Node::ZERO; 2];
        while let Some(next) =
            rest.iter().position(|lane| lane.node() != recent[0] && lane.node() != recent[1] && lane.is_source())
        {
            (recent, rest) = ([rest[next].node(), recent[0]], &rest[next + 1..]);
            if sources.len() < 2 || !sources.contains(&recent[0]) {
                sources.push(recent[0]);
            }
        }
        sources
    }

    /// The bits in any index or defined position, those in which an index differs from its position, and whether a
    /// lane is zero.
    #[inline]
    pub fn survey(&self) -> (usize, usize, bool) {
        let (mut reach, mut moved, mut has_zeros) = (0, 0, 0);
        for (&lane, position) in self.iter().zip(0u32..) {
            reach |= lane.0 | if lane.is_defined() { position } else { 0 };
            moved |= if lane.is_source() { lane.0 ^ position } else { 0 };
            has_zeros |= u32::from(lane == Lane::ZERO);
        }
        (reach as usize & 0xffff, moved as usize & 0xffff, has_zeros != 0)
    }

    /// Changes the lanes that come from a source.
    #[inline]
    pub fn map(&self, mut change: impl FnMut(usize, Lane) -> Lane) -> Self {
        let mut mask = self.clone();
        self.taken().for_each(|(position, lane)| mask[position] = change(position, lane));
        mask
    }

    /// Keeps the defined lanes that are `wanted`, and puts `filler` in place of the others.
    #[inline]
    pub fn keep(&self, filler: Lane, wanted: impl Fn(usize, Lane) -> bool) -> Self {
        let mut mask = self.clone();
        for (position, lane) in mask.iter_mut().enumerate() {
            *lane = if !lane.is_defined() || wanted(position, *lane) { *lane } else { filler };
        }
        mask
    }

    /// `count` lanes from `start` on. Those beyond the end are undefined.
    #[inline]
    pub fn slice(&self, start: usize, count: usize) -> Self {
        Self::from_fn(self.width, count, |position| self.get(start + position).copied().unwrap_or(Lane::ANY))
    }

    /// Cuts lanes off the end, or adds undefined ones.
    #[inline]
    pub fn resize(&mut self, count: usize) {
        if count > self.count {
            self.lanes[self.count..count].fill(Lane::ANY);
        }
        self.count = count;
    }

    /// Joins each pair of lanes, if all pairs move together.
    #[inline]
    pub fn widen(&mut self) -> bool {
        let joined = |pair: &[Lane]| {
            let wide = if pair[0].is_defined() { pair[0] } else { pair[1] };
            let (node, index) = (wide.node(), wide.index() / 2);
            (pair[0].accepts(node.lane(2 * index)) && pair[1].accepts(node.lane(2 * index + 1)))
                .then(|| node.lane(index))
        };
        if self.count < 2 || !self.chunks_exact(2).all(|pair| joined(pair).is_some()) {
            return false;
        }
        for position in 0..self.count / 2 {
            self.lanes[position] = joined(&self.lanes[2 * position..][..2]).unwrap_or(Lane::ANY);
        }
        (self.width, self.count) = (2 * self.width, self.count / 2);
        true
    }

    /// The same with lanes of at most `width`.
    pub fn narrowed(&self, width: usize) -> Self {
        if self.width <= width {
            return self.clone();
        }
        let shift = self.width.trailing_zeros() - width.trailing_zeros();
        Self::from_fn(self.width >> shift, self.count << shift, |position| {
            let lane = self[position >> shift];
            lane.node().lane(lane.index() << shift | position & ((1 << shift) - 1))
        })
    }

    pub fn at_width(&self, width: usize) -> Option<Self> {
        let mut mask = self.narrowed(width);
        while mask.width < width {
            mask.widen().then_some(())?;
        }
        Some(mask)
    }

    /// Whether a lane leaves its part of `bytes`.
    #[inline]
    pub fn crosses(&self, bytes: usize) -> bool {
        self.survey().1 >= self.per(bytes)
    }

    /// The mask that each part of `bytes` applies to the same part of the sources, if all have the same.
    pub fn repeated(&self, bytes: usize) -> Option<Self> {
        let per = self.per(bytes);
        let mut part = Self::undefined(self.width, per);
        let agrees = |(position, lane): (usize, &Lane)| {
            (!lane.is_source() || position ^ lane.index() < per)
                && part[position & (per - 1)].unify(lane.node().lane(lane.index() & (per - 1)))
        };
        self.iter().enumerate().all(agrees).then_some(part)
    }

    /// Applies this mask to each part of a vector of `bytes`.
    pub fn tiled(&self, bytes: usize) -> Self {
        Self::from_fn(self.width, self.per(bytes), |position| {
            let lane = self[position & (self.count - 1)];
            lane.node().lane(position & !(self.count - 1) | lane.index())
        })
    }

    /// The operands with which an instruction gives this mask, if `pattern` tells for each position which of its two
    /// operands it reads, and which lane of that.
    #[inline]
    pub fn bind(&self, pattern: impl Fn(usize) -> (usize, usize)) -> Option<[Node; 2]> {
        let mut operands = [Node::ANY; 2];
        for (position, lane) in self.iter().enumerate() {
            let (side, index) = pattern(position);
            if lane.is_source() && lane.index() != index || !operands[side].unify(lane.node()) {
                return None;
            }
        }
        Some([operands[0].or(operands[1]), operands[1].or(operands[0])])
    }

    /// The same for an instruction that can take any lane of the operand.
    #[inline]
    pub fn bind_sides(&self, side: impl Fn(usize) -> usize) -> Option<[Node; 2]> {
        self.bind(|position| (side(position), self[position].index()))
    }

    /// The immediate that has the low `bits` of the index of each lane.
    #[inline]
    pub fn selector(lanes: &[Lane], bits: usize) -> usize {
        let field = |(position, lane): (usize, &Lane)| {
            (if lane.is_source() { lane.index() } else { position } & ((1 << bits) - 1)) << (bits * position)
        };
        lanes.iter().enumerate().map(field).sum()
    }

    /// A bit for each byte of the lanes that are `wanted`.
    #[inline]
    pub fn bytes_where(&self, wanted: impl Fn(Lane) -> bool) -> u64 {
        let bits = |(position, &lane): (usize, &Lane)| if wanted(lane) { self.bytes_of(position) } else { 0 };
        self.iter().enumerate().map(bits).fold(0, |all, bits| all | bits)
    }

    /// A bit for each byte of one lane.
    #[inline]
    pub fn bytes_of(&self, index: usize) -> u64 {
        (u64::MAX >> (64 - self.width)) << (index * self.width)
    }

    /// Takes the lanes of `node` from where `inner`, which describes it, takes them.
    pub fn substitute(&self, node: Node, inner: &Self) -> Self {
        let (outer, inner) = (self.narrowed(inner.width), inner.narrowed(self.width));
        outer.map(
            |_, lane| if lane.node() == node { inner.get(lane.index()).copied().unwrap_or(Lane::ANY) } else { lane },
        )
    }
}
