//! Reading fixed and variable-width numbers at any bit position.

/// The fewest bits of `Bits::peek` that come from the input.
const WINDOW: u32 = 57;

/// A position in the input. Zeros follow the input's end, so that no read fails and a record is checked only once.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub data: &'a [u8],
    pub position: usize,
}

impl Bits<'_> {
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        self.word() >> (self.position % 8)
    }

    /// The eight bytes that start with that of the position.
    #[inline(always)]
    fn word(&self) -> u64 {
        let byte = self.position / 8;
        match self.data.get(byte..byte + 8).and_then(<[u8]>::as_array) {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => last_word(self.data, byte),
        }
    }

    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// Reads chunks of `width` bits, of which the highest says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let (more, mut value, mut shift) = (1 << (width - 1), 0, 0u32);
        loop {
            let chunk = self.fixed(width);
            value |= (chunk & (more - 1)).unbounded_shl(shift);
            shift = shift.saturating_add(width - 1);
            if chunk & more == 0 {
                return value;
            }
        }
    }

    /// As `variable`, for a constant `width` of at most 14.
    #[inline(always)]
    pub fn narrow_variable(&mut self, width: u32) -> u64 {
        let Some((value, length)) = short_number(self.peek(), width) else { return self.variable(width) };
        self.position += length as usize;
        value
    }

    #[inline(always)]
    pub fn window(&self) -> Window {
        Window((self.word() | 1 << 63) >> (self.position % 8))
    }

    /// Moves past what was taken from the window at this position, which is not spent.
    #[inline(always)]
    pub fn advance(&mut self, window: Window) {
        self.position = (self.position & !7) + (window.0 | 1).leading_zeros() as usize;
    }

    /// Fills `values` with numbers in chunks of six bits, the form of every field of an unabbreviated record.
    #[inline(always)]
    pub fn fill_variable6(&mut self, values: &mut [u64]) {
        let mut window = self.window();
        for value in values {
            let before = window;
            *value = window.scattered(6);
            if window.is_spent() {
                self.advance(before);
                window = self.window();
                *value = window.scattered(6);
                if window.is_spent() {
                    (*value, self.position) = self.long_variable6();
                    window = self.window();
                }
            }
        }
        self.advance(window);
    }

    #[inline(always)]
    pub fn variables6<const N: usize>(&mut self) -> [u64; N] {
        let mut values = [0; N];
        self.fill_variable6(&mut values);
        values
    }

    /// Takes a copy, so that the caller's position can stay in a register.
    #[cold]
    fn long_variable6(mut self) -> (u64, usize) {
        (self.variable(6), self.position)
    }

    /// Fills `values` with numbers of `width` bits, as many from each word as it holds.
    #[inline(always)]
    pub fn fill_fixed(&mut self, width: u32, values: &mut [u64]) {
        for run in values.chunks_mut((WINDOW / width) as usize) {
            let mut word = self.peek();
            self.position += run.len() * width as usize;
            for value in run {
                *value = word & ((1 << width) - 1);
                word >>= width;
            }
        }
    }

    pub fn align_to_word(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

/// The next 56 bits or more, below a one that marks their end. Fields are taken without checks: if they were too many,
/// the mark is gone.
#[derive(Clone, Copy)]
pub struct Window(u64);

impl Window {
    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let value = self.0 & ((1 << width) - 1);
        self.0 >>= width;
        value
    }

    /// As `fixed`, where the mask of the width is at hand.
    #[inline(always)]
    pub fn masked(&mut self, width: u8, mask: u32) -> u64 {
        let value = self.0 & u64::from(mask);
        self.0 >>= width;
        value
    }

    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (self.0 & (more - 1), 0);
        if self.0 & more != 0 {
            self.0 >>= width;
            value |= (self.0 & (more - 1)) << (width - 1);
            while self.0 & more != 0 {
                self.0 >>= width;
                shift += width - 1;
                value |= (self.0 & (more - 1)) << (width - 1) << shift;
            }
        }
        self.0 >>= width;
        value
    }

    /// As `variable`, where the number of chunks is hard to predict.
    #[inline(always)]
    pub fn scattered(&mut self, width: u32) -> u64 {
        let Some((value, length)) = short_number(self.0, width) else { return self.variable(width) };
        self.0 >>= length;
        value
    }

    #[inline(always)]
    pub fn is_spent(self) -> bool {
        self.0 == 0
    }
}

/// The number of at most four chunks that starts `word`, and its length, found without a branch on that length.
#[inline(always)]
fn short_number(word: u64, width: u32) -> Option<(u64, u32)> {
    let more = 1u64 << (width - 1);
    let last_chunks = !word & (0..4).fold(0, |marks, chunk| marks | more << (chunk * width));
    let own = word & (last_chunks ^ last_chunks.wrapping_sub(1));
    let value = (0..4).fold(0, |value, chunk| value | own >> chunk & (more - 1) << (chunk * (width - 1)));
    (last_chunks != 0).then(|| (value, last_chunks.trailing_zeros() + 1))
}

#[cold]
fn last_word(data: &[u8], byte: usize) -> u64 {
    data.iter().skip(byte).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variable_numbers_of_every_width_are_read_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for width in 2..=32 {
            let values: Vec<u64> = (0..200).map(|_| rng.u64(..) >> rng.u32(..64)).collect();
            let mut stream = Vec::new();
            for &value in &values {
                let chunks = (64 - value.leading_zeros()).div_ceil(width - 1).max(1);
                for chunk in 0..chunks {
                    stream.extend((0..width - 1).map(|bit| value.unbounded_shr(chunk * (width - 1) + bit) as u8 & 1));
                    stream.push(u8::from(chunk + 1 < chunks));
                }
            }
            let data: Vec<u8> =
                stream.chunks(8).map(|bits| bits.iter().rfold(0, |byte, bit| byte << 1 | bit)).collect();
            let mut bits = Bits { data: &data, position: 0 };
            let mut read = vec![0; values.len()];
            match width {
                6 => bits.fill_variable6(&mut read),
                ..=14 => read.fill_with(|| bits.narrow_variable(width)),
                _ => read.fill_with(|| bits.variable(width)),
            }
            assert_eq!((read, bits.position), (values, stream.len()), "width {width}");
        }
    }
}
