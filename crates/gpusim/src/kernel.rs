//! A kernel's descriptor and metadata, and the state in which they make a wave start.

use rmpv::Value;

use crate::chip::Chip;
use crate::float::Mode;
use crate::image::Image;
use crate::memory::{Memory, PRIVATE_APERTURE, SCRATCH_BASE, SCRATCH_WAVE_OFFSET, SHARED_APERTURE};
use crate::wave::{Budget, EXEC, TTMP0, V0, Wave};
use crate::{Argument, Launch, Result, field, little_endian, ones};

/// Scratch bytes per lane that a kernel with a dynamic stack gets beyond its fixed size.
const DYNAMIC_STACK: usize = 16 << 10;
const SCRATCH_LIMIT: usize = 1 << 18;
const LDS_LIMIT: u64 = 160 << 10;

pub struct Kernel<'a> {
    chip: Chip,
    metadata: &'a Value,
    address: u64,
    descriptor: &'a [u8],
}

/// What every wave of a launch is given.
pub struct Dispatch {
    user_sgprs: Vec<u32>,
    pub lds_size: usize,
    /// The address of each buffer argument.
    pub buffers: Vec<u64>,
}

fn put(bytes: &mut [u8], offset: usize, value: &[u8]) -> Result<()> {
    let place = bytes.get_mut(offset..).and_then(|tail| tail.get_mut(..value.len()));
    place.ok_or("an argument lies beyond the kernel argument segment")?.copy_from_slice(value);
    Ok(())
}

impl<'a> Kernel<'a> {
    pub fn find(name: &str, chip: Chip, metadata: &'a Value, image: &'a Image) -> Result<Kernel<'a>> {
        let mut kernels = metadata["amdhsa.kernels"].as_array().into_iter().flatten();
        let metadata = kernels.find(|kernel| kernel[".name"].as_str() == Some(name));
        let metadata = metadata.ok_or_else(|| format!("the metadata names no kernel {name}"))?;
        let symbol = metadata[".symbol"].as_str().and_then(|symbol| image.symbols.get(symbol));
        let address = *symbol.ok_or_else(|| format!("{name} has no kernel descriptor"))?;
        Ok(Kernel { chip, metadata, address, descriptor: image.slice(address, 64)? })
    }

    fn bits(&self, byte: usize, first: u32, count: u32) -> u64 {
        field(little_endian(&self.descriptor[byte..byte + 4]), first, count)
    }

    fn rsrc1(&self, first: u32, count: u32) -> u64 {
        self.bits(48, first, count)
    }

    fn rsrc2(&self, first: u32, count: u32) -> u64 {
        self.bits(52, first, count)
    }

    fn has_property(&self, bit: u32) -> bool {
        self.bits(56, bit, 1) == 1
    }

    /// The dwords of the arguments that arrive in SGPRs.
    fn preloaded(&self) -> std::ops::Range<usize> {
        let first = self.bits(56, 23, 9) as usize;
        first..first + self.bits(56, 16, 7) as usize
    }

    pub fn lanes(&self) -> usize {
        if self.chip.generation() >= 10 && self.has_property(10) { 32 } else { 64 }
    }

    fn scratch_size(&self) -> usize {
        let dynamic = if self.has_property(11) { DYNAMIC_STACK } else { 0 };
        if self.rsrc2(0, 1) == 1 { (self.bits(4, 0, 32) as usize + dynamic).next_multiple_of(4) } else { 0 }
    }

    fn budget(&self) -> Budget {
        let granule = if self.chip.has_unified_registers() || self.lanes() == 32 { 8 } else { 4 };
        let total = (self.rsrc1(0, 6) as usize + 1) * granule;
        let (vgprs, agprs) = if self.chip.has_unified_registers() {
            let vgprs = total.min((self.bits(44, 0, 6) as usize + 1) * 4);
            (vgprs, total - vgprs)
        } else {
            (total, if self.chip.0 == 0x908 { total } else { 0 })
        };
        let sgprs = (self.chip.generation() < 10).then(|| (self.rsrc1(6, 4) as usize + 1) * 8);
        Budget { sgprs, vgprs: vgprs.min(256), agprs: agprs.min(256) }
    }

    /// Checks the launch against the kernel, and maps its buffers, arguments and dispatch packet.
    pub fn dispatch(&self, launch: &Launch, memory: &mut Memory) -> Result<Dispatch> {
        let items = launch.group_size.iter().fold(1u64, |product, &size| product.saturating_mul(size.into()));
        let most = self.metadata[".max_flat_workgroup_size"].as_u64().unwrap_or(1024).min(1024);
        if !(1..=most).contains(&items) {
            return Err(format!("the kernel takes 1 to {most} work-items in a group, not {items}"));
        }
        let lds_size = self.bits(0, 0, 32) + u64::from(launch.dynamic_lds);
        if lds_size > LDS_LIMIT || self.scratch_size() > SCRATCH_LIMIT {
            return Err("the kernel needs more LDS or scratch than any processor has".into());
        }
        let mut queue = [0; 256];
        put(&mut queue, 64, &(PRIVATE_APERTURE << 32 | SHARED_APERTURE).to_le_bytes())?;
        let queue = memory.map(&queue, 1);
        let (arguments, buffers) = self.arguments(launch, queue, memory)?;
        let kernarg = memory.map(&arguments, 64);

        let [x, y, z] = launch.group_size;
        let grid = [0, 1, 2].map(|axis| launch.groups[axis].wrapping_mul(launch.group_size[axis]));
        let mut packet = vec![rank(launch) << 16 | 2, y << 16 | x, z, grid[0], grid[1], grid[2]];
        packet.extend([self.scratch_size() as u32, lds_size as u32]);
        packet.extend([self.address, kernarg, 0, 0].into_iter().flat_map(halves));
        let packet = memory.map(&packet.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>(), 1);

        let [base_low, base_high] = halves(SCRATCH_BASE);
        let flat_scratch =
            if self.chip.generation() <= 8 { [0, self.scratch_size() as u32] } else { [base_low, base_high] };
        let offered: [&[u32]; 7] = [
            &[base_low, base_high | 1 << 31, u32::MAX, crate::access::ADD_LANE_ID],
            &halves(packet),
            &halves(queue),
            &halves(kernarg),
            &[0, 0],
            &flat_scratch,
            &[self.scratch_size() as u32],
        ];
        let enabled = (0..).zip(offered).filter(|&(bit, _)| self.has_property(bit));
        let mut user_sgprs: Vec<u32> = enabled.flat_map(|(_, values)| values).copied().collect();
        for dword in self.preloaded() {
            user_sgprs.push(little_endian(memory.global(kernarg + 4 * dword as u64, 4, false)?) as u32);
        }
        if user_sgprs.len() as u64 > self.rsrc2(1, 5) {
            return Err("the descriptor enables more user SGPRs than it counts".into());
        }
        Ok(Dispatch { user_sgprs, lds_size: (lds_size as usize).next_multiple_of(4), buffers })
    }

    fn arguments(&self, launch: &Launch, queue: u64, memory: &mut Memory) -> Result<(Vec<u8>, Vec<u64>)> {
        let size = self.metadata[".kernarg_segment_size"].as_u64().filter(|&size| size <= 1 << 20);
        let mut bytes = vec![0; size.ok_or("the metadata lacks a valid .kernarg_segment_size")? as usize];
        let (mut given, mut buffers) = (launch.arguments.iter(), Vec::new());
        for (index, spec) in self.metadata[".args"].as_array().into_iter().flatten().enumerate() {
            let (Some(offset), Some(size), Some(kind)) =
                (spec[".offset"].as_u64(), spec[".size"].as_u64(), spec[".value_kind"].as_str())
            else {
                return Err(format!("the metadata of argument {index} is incomplete"));
            };
            let value = match kind.strip_prefix("hidden_") {
                Some(name) => hidden(name, launch, queue).to_le_bytes()[..size.min(8) as usize].to_vec(),
                None => match given.next() {
                    Some(Argument::Bytes(value)) => value.clone(),
                    Some(Argument::Buffer(contents)) => {
                        buffers.push(memory.map(contents, 16));
                        buffers[buffers.len() - 1].to_le_bytes().to_vec()
                    }
                    None => return Err(format!("the launch lacks argument {index}")),
                },
            };
            if value.len() as u64 != size && !kind.starts_with("hidden_") {
                return Err(format!("argument {index} takes {size} bytes, not {}", value.len()));
            }
            put(&mut bytes, offset as usize, &value)?;
        }
        match given.next() {
            Some(_) => Err("the launch has more arguments than the kernel".into()),
            None => Ok((bytes, buffers)),
        }
    }

    /// Wave `index` of the work-group `group`, about to run its first instruction.
    pub fn start_wave(&self, launch: &Launch, dispatch: &Dispatch, group: [u32; 3], index: usize) -> Wave {
        let (lanes, gfx12) = (self.lanes(), self.chip.generation() >= 12);
        let mut wave = Wave::new(self.chip, lanes, self.budget(), self.scratch_size());
        // Firmware that preloads arguments skips the 256 bytes of code that would load them.
        let skipped = if self.preloaded().is_empty() { 0 } else { 256 };
        wave.pc = self.address.wrapping_add(little_endian(&self.descriptor[16..24])).wrapping_add(skipped);
        let clamp_and_ieee = if gfx12 { 1 } else { self.rsrc1(21, 1) | self.rsrc1(23, 1) << 1 };
        wave.mode = Mode((self.rsrc1(12, 8) | clamp_and_ieee << 8) as u32);

        let [width, height, depth] = launch.group_size;
        let items = (width * height * depth) as usize;
        wave.scalars[..dispatch.user_sgprs.len()].copy_from_slice(&dispatch.user_sgprs);
        let info = u32::from(index == 0) << 31 | (index as u32) << 20 | items.div_ceil(lanes) as u32;
        let system = [
            (self.rsrc2(7, 1) == 1 && !gfx12, group[0]),
            (self.rsrc2(8, 1) == 1 && !gfx12, group[1]),
            (self.rsrc2(9, 1) == 1 && !gfx12, group[2]),
            (self.rsrc2(10, 1) == 1, info),
            (self.rsrc2(0, 1) == 1 && !self.chip.has_architected_scratch(), SCRATCH_WAVE_OFFSET as u32),
        ];
        for (register, (_, value)) in (self.rsrc2(1, 5) as usize..).zip(system.into_iter().filter(|each| each.0)) {
            wave.scalars[register] = value;
        }
        if gfx12 {
            let values = [group[2] << 16 | group[1], (index as u32) << 25, group[0]];
            wave.scalars[TTMP0 + 7..][..3].copy_from_slice(&values);
        }

        let active = lanes.min(items - index * lanes);
        wave.write(EXEC, 2, 0, ones(active as u32));
        for lane in 0..active {
            let item = (index * lanes + lane) as u32;
            let ids = [item % width, item / width % height, item / width / height];
            let enabled = ids.into_iter().take(self.rsrc2(11, 2) as usize + 1).enumerate();
            if self.chip.packs_item_ids() {
                wave.set(V0, lane, enabled.map(|(axis, id)| id << (10 * axis)).sum());
            } else {
                enabled.for_each(|(axis, id)| wave.set(V0 + axis, lane, id));
            }
        }
        wave
    }
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// The number of dimensions of the grid.
fn rank(launch: &Launch) -> u32 {
    (1..3).rfind(|&axis| launch.groups[axis] > 1 || launch.group_size[axis] > 1).map_or(1, |axis| axis as u32 + 1)
}

fn hidden(name: &str, launch: &Launch, queue: u64) -> u64 {
    let axis = ["_x", "_y", "_z"].iter().position(|suffix| name.ends_with(suffix));
    match (name, axis) {
        (_, Some(axis)) if name.starts_with("block_count") => launch.groups[axis].into(),
        (_, Some(axis)) if name.starts_with("group_size") => launch.group_size[axis].into(),
        ("grid_dims", _) => rank(launch).into(),
        ("dynamic_lds_size", _) => launch.dynamic_lds.into(),
        ("shared_base", _) => SHARED_APERTURE,
        ("private_base", _) => PRIVATE_APERTURE,
        ("queue_ptr", _) => queue,
        // Remainders and global offsets are zero, and there is no heap, host call or printf buffer.
        _ => 0,
    }
}
