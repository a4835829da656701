//! What every target writes alike, as bytes or as a listing: labels, data, padding and unwind rules.

use lowr_output::{Cfi, Code, LinkerAlignment, Names, Relocation, Symbol, Text, UnwindRow};

use super::buffer::{Buffer, CodeLabel, Forms};

/// Gives a target's emitter the methods of the stream in its field.
#[macro_export]
macro_rules! wraps_stream {
    ($emitter:ident, $field:tt) => {
        impl<'a> std::ops::Deref for $emitter<'a> {
            type Target = $crate::emit::Stream<'a>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.$field
            }
        }

        impl std::ops::DerefMut for $emitter<'_> {
            #[inline]
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.$field
            }
        }
    };
}

/// The positions that the caller puts in `code.tables` and `code.labels` are the numbers of labels.
pub struct Stream<'a> {
    pub code: &'a mut Code,
    /// Not for a listing.
    pub buffer: &'a mut Buffer,
    pub linker_alignment: Option<LinkerAlignment>,
    /// Present for a listing.
    names: Option<&'a Names<'a>>,
}

impl<'a> Stream<'a> {
    /// Writes a listing if `names` are given. `CodeLabel(0)` up to `labels` exist from the start, for the blocks.
    pub fn new(buffer: &'a mut Buffer, code: &'a mut Code, names: Option<&'a Names<'a>>, labels: usize) -> Self {
        buffer.reset(labels);
        Self { code, buffer, linker_alignment: None, names }
    }

    /// The same stream, for a shorter time.
    pub fn reborrow(&mut self) -> Stream<'_> {
        Stream { code: self.code, buffer: self.buffer, ..*self }
    }

    #[inline]
    pub fn is_listing(&self) -> bool {
        self.names.is_some()
    }

    /// The text, if this is a listing.
    #[inline]
    pub fn text(&mut self) -> Option<Text<'_>> {
        self.names.map(|names| Text::new(self.code, names))
    }

    #[inline]
    pub fn new_label(&mut self) -> CodeLabel {
        self.buffer.new_label()
    }

    #[inline]
    pub fn bind(&mut self, label: CodeLabel) {
        match self.text() {
            None => self.buffer.bind(label),
            Some(mut text) => text.position(label.0),
        }
    }

    /// A new label at the present place.
    #[inline]
    pub fn here(&mut self) -> CodeLabel {
        let label = self.new_label();
        self.bind(label);
        label
    }

    /// Tells debug info that the code of the next machine instruction starts here.
    #[inline]
    pub fn mark(&mut self) {
        if self.buffer.survey.is_some() {
            self.add_mark();
        }
    }

    #[inline(never)]
    fn add_mark(&mut self) {
        let mark = if self.is_listing() { self.code.bytes.len() as u32 } else { self.here().0 };
        self.buffer.survey.iter_mut().for_each(|survey| survey.marks.push(mark));
    }

    /// Pads with nops to a multiple of `1 << log2`, unless that takes more than `max_skip` bytes.
    pub fn align(&mut self, log2: u8, max_skip: u32) {
        self.align_with(log2, max_skip, None);
    }

    pub fn align_with(&mut self, log2: u8, max_skip: u32, fill: Option<u8>) {
        if max_skip == 0 {
            return;
        }
        self.code.align_log2 = self.code.align_log2.max(log2);
        let Some(mut text) = self.text() else { return self.pad(log2, max_skip, fill) };
        let max_skip = (max_skip < (1 << log2) - 1).then_some(max_skip);
        match (fill, max_skip) {
            (None, None) => writeln!(text, "\t.p2align\t{log2}"),
            (None, Some(max_skip)) => writeln!(text, "\t.p2align\t{log2}, , {max_skip}"),
            (Some(fill), None) => writeln!(text, "\t.p2align\t{log2}, {fill}"),
            (Some(fill), Some(max_skip)) => writeln!(text, "\t.p2align\t{log2}, {fill}, {max_skip}"),
        }
    }

    fn pad(&mut self, log2: u8, max_skip: u32, fill: Option<u8>) {
        match self
            .linker_alignment
            .filter(|alignment| fill.is_none() && (1..=max_skip).contains(&alignment.padding(log2)))
        {
            Some(alignment) => {
                self.buffer.align(alignment.least_log2, u32::MAX, None);
                self.buffer.allow_shrinking(alignment.r_type, alignment.padding(log2).into());
                self.buffer.nops(alignment.padding(log2));
            }
            None => self.buffer.align(log2, max_skip, fill),
        }
    }

    /// Changes the unwind rules from here on, if the function has any: that is, if `code.unwind` is set.
    pub fn cfi(&mut self, cfi: Cfi) {
        if self.code.unwind.is_none() {
            return;
        }
        if let Some(mut text) = self.text() {
            return text.cfi(cfi);
        }
        let offset = self.here().0;
        self.code.unwind.get_or_insert_default().push(UnwindRow { offset, cfi });
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        let Some(mut text) = self.text() else { return self.buffer.extend(bytes) };
        for line in bytes.chunks(16) {
            for (index, byte) in line.iter().enumerate() {
                write!(text, "{}{byte}", if index == 0 { "\t.byte\t" } else { ", " });
            }
            text.push("\n");
        }
    }

    /// Writes `width` bytes for the linker to fill in. Not for a listing.
    pub fn relocated(&mut self, width: u8, r_type: u32, symbol: Symbol, addend: i64) {
        self.buffer.relocate(Relocation { offset: 0, r_type, symbol, addend });
        self.buffer.extend(&[0; 8][..width.into()]);
    }

    /// Makes the entries of a jump table, which are numbers of `edges`, the labels of their targets.
    pub fn settle_table(&mut self, number: usize, edges: &[crate::mir::MEdge]) {
        self.code.tables[number].iter_mut().for_each(|entry| *entry = edges[*entry as usize].target);
    }

    /// Writes `plus - minus + addend` as data of 1, 2, 4 or 8 bytes.
    pub fn difference(&mut self, width: u8, plus: CodeLabel, minus: CodeLabel, addend: i64) {
        let Some(mut text) = self.text() else { return self.buffer.difference(width.into(), plus, minus, addend) };
        text.push(data_directive(width));
        text.symbol(plus.symbol());
        if addend != 0 {
            write!(text, "{addend:+}");
        }
        text.push("-");
        text.symbol(minus.symbol());
        text.push("\n");
    }

    /// Completes `code`. Every label in use must be bound by now.
    pub fn finish<F: Forms>(self) {
        if self.names.is_none() {
            self.buffer.finish::<F>(self.code);
        }
    }
}

pub fn data_directive(width: u8) -> &'static str {
    ["\t.byte\t", "\t.short\t", "\t.long\t", "\t.quad\t"][width.ilog2() as usize]
}
