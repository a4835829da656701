//! Global memory and the address map.

use crate::Result;

/// The high halves of flat addresses in LDS and in scratch.
pub const SHARED_APERTURE: u64 = 0x1_0000;
pub const PRIVATE_APERTURE: u64 = 0x2_0000;
/// What a kernel is told about its scratch memory: a base, and an offset for the wave that it must add.
pub const SCRATCH_BASE: u64 = 0x7b00_ffff_0000;
pub const SCRATCH_WAVE_OFFSET: u64 = 0x2_0000;

/// What memory holds before it is written.
pub const GARBAGE: u8 = 0xcd;

/// The memory that a work-group can reach, but for its waves' scratch.
#[derive(Default)]
pub struct Memory {
    regions: Vec<Region>,
    pub lds: Vec<u8>,
}

struct Region {
    base: u64,
    size: usize,
    /// Padded beyond `size`, since a compiler may widen an aligned load.
    bytes: Vec<u8>,
}

impl Memory {
    pub fn map_at(&mut self, base: u64, contents: &[u8], granule: usize) {
        let mut bytes = contents.to_vec();
        bytes.resize(contents.len().next_multiple_of(granule), GARBAGE);
        self.regions.push(Region { base, size: contents.len(), bytes });
    }

    /// Places a buffer far from the others and across a 4 GiB boundary, so that a lost carry is a stray access.
    pub fn map(&mut self, contents: &[u8], granule: usize) -> u64 {
        let base = ((self.regions.len() as u64 + 1) << 36) - 256;
        self.map_at(base, contents, granule);
        base
    }

    pub fn global(&mut self, address: u64, size: usize, writing: bool) -> Result<&mut [u8]> {
        for region in &mut self.regions {
            let limit = if writing { region.size } else { region.bytes.len() };
            if let Some(bytes) = within(&mut region.bytes[..limit], address.wrapping_sub(region.base), size) {
                return Ok(bytes);
            }
        }
        Err(format!("stray {} of {size} bytes at {address:#x}", if writing { "write" } else { "read" }))
    }
}

fn within(bytes: &mut [u8], offset: u64, size: usize) -> Option<&mut [u8]> {
    bytes.get_mut(offset as usize..)?.get_mut(..size)
}

/// Part of the LDS or of a lane's scratch.
pub fn segment<'a>(name: &str, bytes: &'a mut [u8], offset: u64, size: usize) -> Result<&'a mut [u8]> {
    let limit = bytes.len();
    within(bytes, offset, size)
        .ok_or_else(|| format!("stray access of {size} bytes at {offset:#x} in {limit} bytes of {name}"))
}
