//! The roles of an intrinsic's operands.

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elements {
    Int,
    Float,
    BFloat,
    /// Whatever the intrinsic's other such operands have.
    Any,
    Bits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Same,
    Double,
    Sixteen,
}

/// A type, relative to SEW and LMUL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vector {
    pub elements: Elements,
    pub scale: Scale,
    /// Fills one register, whatever LMUL is.
    pub is_single: bool,
}

impl Vector {
    pub fn bits(self, sew: u32) -> u32 {
        match self.scale {
            _ if self.elements == Elements::Bits => 1,
            Scale::Same => sew,
            Scale::Double => 2 * sew,
            Scale::Sixteen => 16,
        }
    }

    fn parse(word: &str) -> Self {
        let (word, is_single) = word.strip_suffix(".m1").map_or((word, false), |word| (word, true));
        let scaled = [("*2", Scale::Double), ("16", Scale::Sixteen)];
        let scaled = scaled.iter().find_map(|&(mark, scale)| Some((word.strip_suffix(mark)?, scale)));
        let (word, scale) = scaled.unwrap_or((word, Scale::Same));
        let elements = match word {
            "int" => Elements::Int,
            "float" => Elements::Float,
            "bfloat" => Elements::BFloat,
            "any" => Elements::Any,
            "bits" => Elements::Bits,
            _ => panic!("the table has the unknown word {word}"),
        };
        Self { elements, scale, is_single }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Vector(Vector),
    /// The vector, or an element scalar: one of exactly its element's type.
    Element(Vector),
    /// Only an element scalar.
    Scalar(Vector),
    /// A shift amount: the vector, or a scalar of XLEN bits.
    Shift(Vector),
    /// The elements of the result that the policy keeps.
    Passthru,
    /// A passthru that counts whatever the policy.
    Kept,
    /// A tuple.
    Fields,
    /// Offsets of any width.
    Index,
    /// Integers of a half, a quarter or an eighth of SEW.
    Fraction,
    Address,
    Stride,
    /// A number of elements.
    Offset,
    Mask,
    /// Goes in v0 without masking.
    Carry,
    Vxrm,
    Frm,
    /// The AVL, and any result of XLEN bits.
    Length,
    Policy,
    /// The logarithm of SEW, which a tuple's type leaves open.
    Width,
}

impl Role {
    fn parse(word: &str) -> Self {
        match word.split_once(':').unwrap_or((word, "")) {
            ("element", ty) => Self::Element(Vector::parse(ty)),
            ("scalar", ty) => Self::Scalar(Vector::parse(ty)),
            ("shift", ty) => Self::Shift(Vector::parse(ty)),
            ("passthru", _) => Self::Passthru,
            ("kept", _) => Self::Kept,
            ("fields", _) => Self::Fields,
            ("index", _) => Self::Index,
            ("fraction", _) => Self::Fraction,
            ("address", _) => Self::Address,
            ("stride", _) => Self::Stride,
            ("offset", _) => Self::Offset,
            ("mask", _) => Self::Mask,
            ("carry", _) => Self::Carry,
            ("vxrm", _) => Self::Vxrm,
            ("frm", _) => Self::Frm,
            ("length", _) => Self::Length,
            ("policy", _) => Self::Policy,
            ("width", _) => Self::Width,
            (ty, _) => Self::Vector(Vector::parse(ty)),
        }
    }
}

#[derive(Default)]
pub struct Signature {
    pub results: SmallVec<[Role; 2]>,
    pub operands: SmallVec<[Role; 8]>,
}

impl Signature {
    pub(super) fn parse(class: &str, is_masked: bool) -> Self {
        let (results, operands) = class.split_once('=').unwrap_or_default();
        let present = operands.split_whitespace().filter(|word| is_masked || !word.ends_with('?'));
        Self {
            results: results.split_whitespace().map(Role::parse).collect(),
            operands: present.map(|word| Role::parse(word.trim_end_matches('?'))).collect(),
        }
    }

    pub fn vectors(&self) -> impl Iterator<Item = Vector> {
        let roles = self.results.iter().chain(&self.operands);
        roles.filter_map(|role| if let Role::Vector(vector) = role { Some(*vector) } else { None })
    }
}
