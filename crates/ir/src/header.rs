//! What a GPU needs to know of a function's arguments and metadata, beyond its signature.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ArgumentFlags: u8 {
        const NO_ALIAS = 1;
        const READ_ONLY = 1 << 1;
        const WRITE_ONLY = 1 << 2;
        /// The value is the address of the argument, whose size and alignment are those of what it points to.
        const BY_REFERENCE = 1 << 3;
        const IN_REGISTER = 1 << 4;
    }
}

/// One argument as the source states it. It has an entry parameter for each leaf.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    /// Empty if it has none.
    pub name: Vec<u8>,
    pub flags: ArgumentFlags,
    pub size: u64,
    pub align_log2: u8,
    /// If it is a pointer.
    pub address_space: Option<u32>,
    pub pointee_align_log2: u8,
    /// The offset of each leaf.
    pub leaves: Vec<u64>,
}

/// An operand of a metadata tuple.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attached {
    Number(u64),
    Text(Vec<u8>),
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub arguments: Vec<Argument>,
    /// The tuples of the function whose kinds are among `Header::KINDS`.
    pub metadata: Vec<(&'static str, Vec<Attached>)>,
}

impl Header {
    pub const KINDS: [&str; 7] = [
        "reqd_work_group_size",
        "work_group_size_hint",
        "kernel_arg_name",
        "kernel_arg_type",
        "kernel_arg_base_type",
        "kernel_arg_type_qual",
        "kernel_arg_access_qual",
    ];

    pub fn kind_named(name: &[u8]) -> Option<&'static str> {
        Self::KINDS.into_iter().find(|kind| kind.as_bytes() == name)
    }

    fn tuple(&self, kind: &str) -> &[Attached] {
        self.metadata.iter().find(|(known, _)| *known == kind).map_or(&[], |(_, operands)| operands)
    }

    /// A tuple of three sizes.
    pub fn dimensions(&self, kind: &str) -> Option<[u32; 3]> {
        let &[Attached::Number(x), Attached::Number(y), Attached::Number(z)] = self.tuple(kind) else { return None };
        Some([x.try_into().ok()?, y.try_into().ok()?, z.try_into().ok()?])
    }

    /// What a tuple of strings says of one argument, or nothing.
    pub fn text(&self, kind: &str, argument: usize) -> &[u8] {
        match self.tuple(kind).get(argument) {
            Some(Attached::Text(text)) => text,
            _ => &[],
        }
    }
}
