//! Terms of SMT-LIB, as text.

/// Applies a function to terms.
macro_rules! apply {
    ($function:expr $(, $operand:expr)+) => {
        format!("({} {})", $function, [$(&$operand[..]),+].join(" "))
    };
}
pub(crate) use apply;

pub const FALSE: &str = "false";

/// A scalar, or one lane of a vector. A float is held as its bits.
#[derive(Clone, Default)]
pub struct Lane {
    pub bits: String,
    pub poison: String,
    pub width: u32,
}

pub fn number(value: impl Into<u128>, width: u32) -> String {
    format!("(_ bv{} {width})", value.into())
}

pub fn ones(width: u32) -> String {
    apply!("bvnot", number(0u8, width))
}

/// The number with only its sign bit set.
pub fn lowest(width: u32) -> String {
    apply!("bvshl", number(1u8, width), number(width - 1, width))
}

pub fn field(term: &str, offset: u32, width: u32) -> String {
    format!("((_ extract {} {offset}) {term})", offset + width - 1)
}

pub fn extend(term: &str, added: u32, is_signed: bool) -> String {
    format!("((_ {}_extend {added}) {term})", if is_signed { "sign" } else { "zero" })
}

/// The first term is the highest.
pub fn concat(terms: impl Iterator<Item = String>) -> String {
    terms.reduce(|high, low| apply!("concat", high, low)).expect("there is a term")
}

pub fn any<T: AsRef<str>>(conditions: impl IntoIterator<Item = T>) -> String {
    let possible = conditions.into_iter().map(|each| each.as_ref().to_owned()).filter(|each| each != FALSE);
    possible.reduce(|one, other| apply!("or", one, other)).unwrap_or(FALSE.into())
}

pub fn as_bit(condition: &str) -> String {
    apply!("ite", condition, "#b1", "#b0")
}

impl Lane {
    pub fn is(&self, value: u32) -> String {
        apply!("=", self.bits, number(value, self.width))
    }

    pub fn is_negative(&self) -> String {
        apply!("bvslt", self.bits, number(0u8, self.width))
    }

    /// The `width` bits from `offset` on of lanes that lie side by side, the first lowest.
    pub fn cut(lanes: &[Self], offset: u32, width: u32) -> Self {
        let size = lanes[0].width;
        let touched = &lanes[(offset / size) as usize..(offset + width).div_ceil(size) as usize];
        let bits = field(&concat(touched.iter().rev().map(|lane| lane.bits.clone())), offset % size, width);
        Self { bits, poison: any(touched.iter().map(|lane| &lane.poison)), width }
    }
}
