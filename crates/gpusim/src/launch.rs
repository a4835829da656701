//! Loading a program and running a grid of work-groups.

use std::path::Path;

use crate::chip::Chip;
use crate::decode::{Decoded, Instruction, decode};
use crate::image::{self, Image};
use crate::kernel::Kernel;
use crate::listing::{self, Line};
use crate::memory::{GARBAGE, Memory};
use crate::wave::{Status, Wave};
use crate::{Result, read_file};

/// Instructions that a wave runs before the next has its turn, so that one may spin on another's store.
const TURN: usize = 4096;
/// A wave that runs more instructions than this is taken to be stuck.
const WAVE_LIMIT: u64 = 20_000_000;

pub enum Argument {
    /// Global memory, passed by address. It holds the kernel's results after the launch.
    Buffer(Vec<u8>),
    /// Passed by value.
    Bytes(Vec<u8>),
}

pub struct Launch {
    pub kernel: String,
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub dynamic_lds: u32,
    pub arguments: Vec<Argument>,
}

/// A loaded code object.
pub struct Program {
    chip: Chip,
    image: Image,
    metadata: rmpv::Value,
    lines: Vec<Line>,
    stalls: [u64; 2],
    /// The image as the launches so far have left it.
    variables: Vec<u8>,
}

impl Program {
    /// Loads an object. gfx6 and gfx7, which LLVM cannot disassemble, also need its `assembly`.
    pub fn load(object: &Path, assembly: Option<&Path>) -> Result<Program> {
        let bytes = read_file(object)?;
        let elf = image::parse(&bytes)?;
        let (metadata, image) = (image::metadata(&elf)?, Image::load(&elf)?);
        let chip = Chip::from_target(metadata["amdhsa.target"].as_str().ok_or("the metadata lacks amdhsa.target")?)?;
        let mut lines = if chip.generation() >= 8 {
            listing::disassemble(object, &elf, &image, chip)?
        } else {
            listing::read_assembly(assembly.ok_or("gfx6 and gfx7 need the `assembly`")?, &elf, &image, chip)?
        };
        lines.sort_by_key(|line| line.address);
        Ok(Program { chip, variables: image.bytes.clone(), image, metadata, lines, stalls: [0; 2] })
    }

    /// How often the waves of the last launch stalled: on vector memory, and on LDS or a scalar load.
    pub fn stalls(&self) -> [u64; 2] {
        self.stalls
    }

    /// Runs a launch and returns the number of wave instructions executed.
    pub fn run(&mut self, launch: &mut Launch) -> Result<u64> {
        let kernel = Kernel::find(&launch.kernel, self.chip, &self.metadata, &self.image)?;
        let mut memory = Memory::default();
        let dispatch = kernel.dispatch(launch, &mut memory)?;
        memory.map_at(image::BASE, &self.variables, 16);
        let mut run = Run { program: self, memory, decoded: Vec::new() };
        run.decoded.resize_with(self.lines.len(), || None);

        let wave_count = (launch.group_size.iter().product::<u32>() as usize).div_ceil(kernel.lanes());
        let [width, height, depth] = launch.groups;
        let (mut executed, mut stalls) = (0, [0; 2]);
        for group in (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z]))) {
            let mut waves: Vec<_> =
                (0..wave_count).map(|index| kernel.start_wave(launch, &dispatch, group, index)).collect();
            run.memory.lds = vec![GARBAGE; dispatch.lds_size];
            run.group(&mut waves).map_err(|error| format!("{error} of group {group:?}"))?;
            executed += waves.iter().map(|wave| wave.executed).sum::<u64>();
            stalls = waves.iter().fold(stalls, |sum, wave| [0, 1].map(|kind| sum[kind] + wave.waits.stalls[kind]));
        }

        let mut memory = run.memory;
        let buffers = launch.arguments.iter_mut().filter_map(|argument| match argument {
            Argument::Buffer(bytes) => Some(bytes),
            Argument::Bytes(_) => None,
        });
        for (bytes, address) in buffers.zip(dispatch.buffers).chain([(&mut self.variables, image::BASE)]) {
            let size = bytes.len();
            bytes.copy_from_slice(memory.global(address, size, false)?);
        }
        self.stalls = stalls;
        Ok(executed)
    }
}

struct Run<'a> {
    program: &'a Program,
    memory: Memory,
    /// Each line, once it has been reached.
    decoded: Vec<Option<Box<Instruction>>>,
}

impl Run<'_> {
    fn group(&mut self, waves: &mut [Wave]) -> Result<()> {
        let live = |wave: &&Wave| wave.status != Status::Ended;
        while let Some(passed) = waves.iter().filter(live).map(|wave| wave.barriers).min() {
            for (index, wave) in waves.iter_mut().enumerate() {
                if wave.status == Status::AtBarrier && wave.barriers <= passed {
                    wave.status = Status::Running;
                }
                self.turn(wave).map_err(|error| format!("{error}, in wave {index}"))?;
            }
        }
        Ok(())
    }

    fn turn(&mut self, wave: &mut Wave) -> Result<()> {
        let lines = &self.program.lines;
        let mut index = 0;
        for _ in 0..TURN {
            if wave.status != Status::Running {
                break;
            }
            if lines.get(index).is_none_or(|line| line.address != wave.pc) {
                let found = lines.binary_search_by_key(&wave.pc, |line| line.address);
                index = found.map_err(|_| format!("stray jump to {:#x}, where no instruction starts", wave.pc))?;
            }
            let line = &lines[index];
            self.step(index, wave)
                .map_err(|error| format!("{error}: `{}` at {:#x}", line.text, line.address - image::BASE))?;
            index += 1;
        }
        Ok(())
    }

    fn step(&mut self, index: usize, wave: &mut Wave) -> Result<()> {
        let line = &self.program.lines[index];
        let fresh;
        let instruction = match &mut self.decoded[index] {
            Some(instruction) if wave.indexed_operands == 0 => &**instruction,
            slot => match decode(line, &self.program.image, wave)? {
                Decoded::Fixed(instruction) => slot.insert(Box::new(instruction)),
                Decoded::Indexed(instruction) => {
                    fresh = instruction;
                    &fresh
                }
            },
        };
        wave.executed += 1;
        if wave.executed > WAVE_LIMIT {
            return Err(format!("still running after {WAVE_LIMIT} instructions"));
        }
        wave.pc += line.size;
        wave.check_sgpr_budget(&instruction.usage)?;
        wave.waits.check(&instruction.usage)?;
        wave.hazards.step(&instruction.usage)?;
        (instruction.action)(wave, &mut self.memory)
    }
}
